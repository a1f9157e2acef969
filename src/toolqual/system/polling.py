"""Blocking polling and retry loops."""

import math
import time
from collections.abc import Callable, Iterable


def wait_until[T](condition: Callable[[], T], *, timeout_s: float = math.inf, interval_s: float = 0.1) -> T | None:
    """Call `condition` every `interval_s`, at least once. Its exceptions propagate.

    Returns:
        Its first truthy result, or None after `timeout_s`.
    """
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() >= deadline:
            return None
        time.sleep(interval_s)
    return result


def retry_call[T](
    function: Callable[[], T], delays_s: Iterable[float], should_retry: Callable[[Exception], bool] = lambda _: True
) -> T:
    """Call `function`, and again after each of `delays_s` while it raises an exception that `should_retry` accepts.

    Raises:
        Exception: That of the last attempt.
    """
    for delay_s in delays_s:
        try:
            return function()
        except Exception as error:
            if not should_retry(error):
                raise
        time.sleep(delay_s)
    return function()
