"""The cache of imported models."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.engine import MockSource
from toolqual.serving.engine import cache

pytestmark = pytest.mark.usefixtures("empty_engine_cache")


def ensure_entry(source, log_message=print):
    return cache.ensure_entry(source, has_template=False, log_message=log_message)


def test_interrupted_fetch_leaves_no_entry():
    source = MockSource(interruption_count=1)
    with pytest.raises(KeyboardInterrupt):
        ensure_entry(source)
    assert cache.get_download_size(source) == 7
    assert ensure_entry(source) == cache.find_entry(source)
    assert cache.get_download_size(source) == 0


def test_concurrent_starts_fetch_once():
    # One thread logs from inside the fetch, and the other that it is waiting for the lock.
    source, barrier = MockSource(), threading.Barrier(2, timeout=20)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: ensure_entry(source, lambda _: barrier.wait()), range(2))
    assert (first, source.fetch_count) == (second, 1)


def test_cache_keeps_only_manifest_blobs(empty_engine_cache):
    ensure_entry(MockSource())
    assert sorted(file.name for file in empty_engine_cache.rglob("sha256-*")) == ["sha256-c", "sha256-w"]


def test_entry_with_missing_blob_is_fetched_again():
    source = MockSource()
    (ensure_entry(source) / "sha256-w").unlink()
    assert (ensure_entry(source) / "sha256-w").read_text() == "weights"


def test_entry_matches_only_its_resolved_commit():
    ensure_entry(MockSource("main"))
    assert cache.get_download_size(MockSource("c0ffee")) == 0
    assert cache.get_download_size(MockSource("decade")) == 7
