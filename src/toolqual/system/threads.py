"""Run a blocking function that the caller may abandon."""

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future


def run_in_thread[T](function: Callable[[], T]) -> Future[T]:
    """Use a daemon thread, because an executor's thread would block process exit if `function` never returns."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except StopIteration as error:  # An asyncio future cannot hold StopIteration.
            future.set_exception(RuntimeError(error))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(resolve_future,), daemon=True).start()
    return future
