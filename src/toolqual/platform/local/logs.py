"""Write a run's redacted output to the store, in the log format of Polyaxon's server."""

import re
import shutil
import time
from collections import deque
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path

import orjson

from toolqual.platform.local.container import NODE_NAME
from toolqual.platform.local.directory import StackDirectory
from toolqual.platform.private_api import MAIN_CONTAINER
from toolqual.redaction import redact_process_output

_CHUNK_BYTES = 256 * 1024
# The server reads every chunk for every request, so the total is capped at the kubelet's log rotation size.
_MAX_CHUNK_COUNT = 40
_MAX_LINE_BYTES = 64 * 1024
_LINE_END = re.compile(rb"[\r\n]+")


class RunLog:
    def __init__(self, directory: StackDirectory, uuid: str, secrets: Collection[str]) -> None:
        self.last_lines: deque[str] = deque(maxlen=5)
        self._source = {"node": NODE_NAME, "pod": f"plx-operation-{uuid}", "container": MAIN_CONTAINER}
        self._directory = directory.store / uuid / "plxlogs"
        self._cache_directory = directory.archives / uuid / "plxlogs"
        self._temporary_path = directory.store / uuid / ".plxlogs-draft"
        self._secrets = [secret.encode(errors="surrogateescape") for secret in secrets]
        self._buffer = b""
        self._records: list[bytes] = []
        self._size = self._flushed_size = 0
        self._chunks: deque[Path] = deque()
        self._timestamp = datetime.now(UTC)
        self._directory.mkdir(parents=True, exist_ok=True)
        # With no new lines, the server checks this directory and restarts log streams unless it contains a file.
        marker = directory.store / uuid / ".tmpplxlogs" / "empty"
        marker.parent.mkdir(exist_ok=True)
        marker.touch()

    def write(self, data: bytes) -> None:
        *lines, self._buffer = _LINE_END.split(redact_process_output(self._buffer + data, self._secrets))
        # The end of an oversized line stays buffered, because it may be the start of a secret.
        max_secret_length = max(map(len, self._secrets), default=0)
        if len(self._buffer) > _MAX_LINE_BYTES + max_secret_length:
            lines.append(self._buffer[:_MAX_LINE_BYTES])
            self._buffer = self._buffer[_MAX_LINE_BYTES:]
        for line in filter(None, lines):
            self._append_record(line.decode(errors="replace"))

    def flush(self) -> None:
        """Replace the current chunk atomically, because the server may be reading it."""
        if self._size == self._flushed_size:
            return
        if not self._flushed_size:
            self._chunks.append(self._directory / f"{time.time_ns()}.json")
        self._temporary_path.write_bytes(b'{"logs":[' + b",".join(self._records) + b"]}")
        self._temporary_path.replace(self._chunks[-1])
        self._flushed_size = self._size
        if len(self._chunks) > _MAX_CHUNK_COUNT:
            self._chunks.popleft().unlink(missing_ok=True)

    def close(self) -> None:
        self.write(b"\n")
        self.flush()
        # Otherwise the server keeps serving the copy that it cached while the run was active.
        shutil.rmtree(self._cache_directory, ignore_errors=True)

    def _append_record(self, line: str) -> None:
        # The server sorts and paginates by timestamp, so each must be unique.
        self._timestamp = max(datetime.now(UTC), self._timestamp + timedelta(microseconds=1))
        self._records.append(orjson.dumps({"timestamp": self._timestamp, **self._source, "value": line}))
        self._size += len(self._records[-1])
        self.last_lines.append(line)
        if self._size >= _CHUNK_BYTES:
            self.flush()
            self._records.clear()
            self._size = self._flushed_size = 0
