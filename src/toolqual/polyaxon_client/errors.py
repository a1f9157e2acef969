"""Inspect the exceptions of Polyaxon's client, which come from four different libraries."""

from collections.abc import Callable

from toolqual.text import truncate_text


def get_http_status(error: Exception) -> int | None:
    return getattr(error, "status", None) or None


def describe_api_error(error: Exception) -> str:
    status = get_http_status(error)
    return f"HTTP {status}" if status else truncate_text(f"{type(error).__name__}: {error}", 240)


def fetch_optional[T](request: Callable[[], T]) -> T | None:
    """Return the result of `request`, or None on HTTP 404."""
    try:
        return request()
    except Exception as error:
        if get_http_status(error) != 404:
            raise
    return None
