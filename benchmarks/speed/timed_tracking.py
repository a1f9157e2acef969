"""The `toolqual` command, which also prints the seconds spent in its tracker, including Polyaxon's import.

Subtracting the durations of two commands would not work, because the variance of a large run exceeds the difference.
"""

import atexit
import sys
import time

from toolqual.cli.main import main
from toolqual.platform.tracking.tracker import Tracker

durations_s = []


def wrap_with_timer(method):
    def wrapper(*arguments, **options):
        started_at = time.perf_counter()
        result = method(*arguments, **options)
        durations_s.append(time.perf_counter() - started_at)
        return result

    return wrapper


for name in ("__init__", "log_inputs", "log_results", "__exit__"):
    setattr(Tracker, name, wrap_with_timer(getattr(Tracker, name)))
atexit.register(lambda: print(sum(durations_s)))
main(sys.argv[1:])
