"""The cache of imported models.

An entry is created by one atomic rename and never modified. Each server uses symlinks to its blobs, so neither an
interrupted start nor a second server can corrupt it.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

import platformdirs
from filelock import FileLock, Timeout

from toolqual.text import LogMessage

CACHED_MODEL_NAME = "stored"


@dataclass(frozen=True, kw_only=True)
class ModelOrigin:
    """The content of an entry's `origin.json`. `imported` is False for a pulled model, which has its own template."""

    revision: str
    family: str | None = None
    imported: bool = True


class ModelSource(Protocol):
    """`version` is the requested revision, known offline. An entry that resolved to that revision also matches."""

    name: str
    version: str

    def get_download_size(self, work_directory: Path) -> int: ...

    def fetch_model(self, work_directory: Path, has_template: bool, log_message: LogMessage) -> ModelOrigin:
        """Write one model to the Ollama store `work_directory/store`. An interrupted download may be present."""


def get_cache_directory() -> Path:
    return platformdirs.user_cache_path("toolqual").absolute() / "engine"


@contextmanager
def lock_cache_directory(directory: Path, log_message: LogMessage) -> Iterator[None]:
    """Hold an exclusive lock for `directory`. The kernel releases it if the process dies."""
    lock = FileLock(f"{directory}.lock")
    try:
        acquired = lock.acquire(blocking=False)
    except Timeout:
        log_message(f"Waiting for another toolqual process that is preparing {directory}.")
        acquired = lock.acquire()
    with acquired:
        yield


def find_entry(source: ModelSource) -> Path | None:
    """Return the directory of a complete entry for `source`. A cache cleaner may have deleted files from others."""
    exact_entry, _ = _get_directories(source)
    for entry in sorted(exact_entry.parent.glob("*/")):
        try:
            revision, blob_sizes = read_origin(entry).revision, _read_blob_sizes(entry / "manifest.json")
            is_complete = all((entry / name).stat().st_size == size for name, size in blob_sizes.items())
        except OSError, ValueError:
            continue
        if is_complete and (entry == exact_entry or revision == source.version):
            return entry
    return None


def get_download_size(source: ModelSource) -> int:
    return 0 if find_entry(source) else source.get_download_size(_get_directories(source)[1])


def ensure_entry(source: ModelSource, has_template: bool, log_message: LogMessage) -> Path:
    if entry := find_entry(source):
        return entry
    entry, work_directory = _get_directories(source)
    store, staged_entry = work_directory / "store", work_directory / "entry"
    with lock_cache_directory(entry, log_message):
        if concurrent_entry := find_entry(source):
            return concurrent_entry
        for incomplete in (entry, store, staged_entry):
            shutil.rmtree(incomplete, ignore_errors=True)
        try:
            origin = source.fetch_model(work_directory, has_template, log_message)
            [manifest] = store.glob("manifests/*/*/*/*")
            staged_entry.mkdir()
            # Only the manifest's blobs: an import also leaves the unquantised weights in the store.
            for name in _read_blob_sizes(manifest):
                (store / "blobs" / name).rename(staged_entry / name)
            manifest.rename(staged_entry / "manifest.json")
            (staged_entry / "origin.json").write_text(json.dumps(asdict(origin)))
            staged_entry.rename(entry)
        finally:
            # After a failure, completed downloads are kept and the partial conversion is not.
            shutil.rmtree(store, ignore_errors=True)
        shutil.rmtree(work_directory)
    return entry


def read_origin(entry: Path) -> ModelOrigin:
    return ModelOrigin(**json.loads((entry / "origin.json").read_bytes()))


def link_entry(entry: Path, store: Path) -> None:
    """Add `entry` to the empty Ollama store `store`, as CACHED_MODEL_NAME."""
    manifest = store / "manifests/registry.ollama.ai/library" / CACHED_MODEL_NAME / "latest"
    manifest.parent.mkdir(parents=True)
    shutil.copyfile(entry / "manifest.json", manifest)
    (store / "blobs").mkdir()
    for name in _read_blob_sizes(manifest):
        (store / "blobs" / name).symlink_to(entry / name)


def _read_blob_sizes(manifest: Path) -> dict[str, int]:
    content = json.loads(manifest.read_bytes())
    return {layer["digest"].replace(":", "-"): layer["size"] for layer in (content["config"], *content["layers"])}


def _get_directories(source: ModelSource) -> tuple[Path, Path]:
    """Return the entry's directory and the work directory in which it is built."""
    entry = get_cache_directory() / "models" / _to_file_name(source.name) / _to_file_name(source.version)
    return entry, Path(f"{entry}.partial")


def _to_file_name(text: str) -> str:
    slug = re.sub(r"[^A-Za-z0-9.]+", "-", text)[-48:].strip("-.")
    return f"{slug}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
