"""Run a coroutine from a command, a script, a notebook or a test."""

import asyncio
import signal
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import uvloop

# A wrapper such as `timeout` forwards a signal that its child has already received.
_DUPLICATE_SIGNAL_WINDOW_S = 0.5


class _NonBlockingExecutor(ThreadPoolExecutor):
    """Does not join its threads, so that a hung backend cannot keep the results from being written."""

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=True)


def run_interruptibly(coroutine: Coroutine[object, object, None]) -> None:
    """Run `coroutine`, and restore the caller's signal handlers afterwards.

    Raises:
        CancelledError: On the first SIGINT or SIGTERM.
        KeyboardInterrupt: On a later signal, because code that blocks the event loop cannot be cancelled.
    """
    loop = uvloop.new_event_loop()
    loop.set_default_executor(_NonBlockingExecutor())
    task = loop.create_task(coroutine)
    cancelled_at: float | None = None

    def handle_signal(*_: object) -> None:
        nonlocal cancelled_at
        if cancelled_at is None:
            cancelled_at = time.monotonic()
            loop.set_exception_handler(lambda *_: None)  # Errors of abandoned tasks are irrelevant.
            if not task.done():
                loop.call_soon_threadsafe(task.cancel)
        elif time.monotonic() - cancelled_at > _DUPLICATE_SIGNAL_WINDOW_S:
            raise KeyboardInterrupt

    def run_loop() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(task)

    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                cleanup.callback(signal.signal, signal_number, signal.signal(signal_number, handle_signal))
        if _is_loop_running():  # As in a notebook. A thread can run only one event loop.
            cleanup.enter_context(ThreadPoolExecutor(1)).submit(run_loop).result()
        else:
            run_loop()


def _is_loop_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
