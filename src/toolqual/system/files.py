"""File access in output directories: one writer at a time, and atomic replacement."""

import fcntl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson

from toolqual import jsontext
from toolqual.errors import InputError, ToolqualError
from toolqual.jsontext import Json

LOCK_FILE = ".lock"


def read_json(path: Path) -> Json:
    """Raises OSError or ValueError."""
    return jsontext.loads(path.read_text("utf-8-sig"), jsontext.MAX_STORED_DEPTH)


def dump_indented_json(value: object) -> bytes:
    return jsontext.dumps(value, orjson.OPT_INDENT_2) + b"\n"


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace `path` atomically."""
    temporary_path = path.with_name(f".{path.name}.part")
    try:
        with temporary_path.open("wb") as output:
            output.writelines(chunks)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def translate_write_errors(directory: Path) -> Iterator[None]:
    """Convert an OSError, such as a full disk, to a ToolqualError."""
    try:
        yield
    except OSError as error:
        raise ToolqualError(
            f"Cannot write to output directory {directory}: {error.strerror}. "
            "Stored results are kept; fix the cause and run the same command to resume."
        ) from None


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Create `directory` and lock it exclusively. The kernel releases the lock if the process dies."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock_file = (directory / LOCK_FILE).open("ab")  # "wb" would truncate a file that the user owns
    except OSError as error:
        message = f"Cannot write to output directory {directory}: {error.strerror}. Choose another `out`."
        raise InputError(message, parameters=["out"]) from None
    with lock_file, translate_write_errors(directory):
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            message = f"Another process is writing to {directory}. Wait for it, or choose another `out`."
            raise InputError(message, parameters=["out"]) from None
        yield
