"""Reduce the time that a command spends in Python's cycle collector."""

import atexit
import gc

# Only for commands that send no requests: a failed request leaves reference cycles that hold whole responses.
BATCH_GC_THRESHOLD = 2_000_000


def set_gc_threshold(allocation_count: int = 50_000) -> None:
    """Modules, cases and trials live until exit, so frequent collections are slow and free little."""
    gc.set_threshold(allocation_count)
    atexit.register(gc.freeze)  # Excludes them from the final collection.
