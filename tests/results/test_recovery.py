import os
import shutil

import pytest

from tests.support.suites import build_weather_case, respond_correctly
from toolqual.results.recovery import copy_missing_files, is_missing_trials, make_writable, move_orphaned_files
from toolqual.results.schema import get_transcript_path

CASES = [build_weather_case(city) for city in ("Oslo", "Lima", "Cairo")]


@pytest.fixture
def stored_directory(endpoint, run_suite):
    endpoint.handler = respond_correctly
    directory = run_suite(CASES).run.folder
    endpoint.requests.clear()
    return directory


@pytest.mark.parametrize("name", ["summary.json", "results.jsonl", get_transcript_path("Lima", 1)])
@pytest.mark.parametrize("kept_bytes", [None, 40], ids=["missing", "truncated"])
def test_missing_or_truncated_file_is_restored_from_store(
    stored_directory, run_suite, endpoint, tmp_path, name, kept_bytes
):
    sizes = {file.name: file.stat().st_size for file in stored_directory.iterdir() if file.is_file()}
    local_directory = shutil.copytree(stored_directory, tmp_path / "disk")
    assert not is_missing_trials(local_directory, sizes)
    os.truncate(local_directory / name, kept_bytes) if kept_bytes else (local_directory / name).unlink()

    assert is_missing_trials(local_directory, sizes)
    copy_missing_files(local_directory, stored_directory)
    assert move_orphaned_files(local_directory) is None
    assert (len(run_suite(CASES, out=local_directory).run.trials), endpoint.requests) == (3, [])


def test_trials_with_truncated_summary_are_moved_and_rerun(stored_directory, run_suite):
    results = (stored_directory / "results.jsonl").read_bytes()
    os.truncate(stored_directory / "summary.json", 40)

    assert (move_orphaned_files(stored_directory) / "results.jsonl").read_bytes() == results
    assert run_suite(CASES, out=stored_directory).run.summary.outcomes["pass"] == 3


def test_make_writable_replaces_unwritable_directory_with_copy(stored_directory, monkeypatch):
    original_files = {file.name: file.read_bytes() for file in (stored_directory / "cases").iterdir()}
    inode = (stored_directory / "cases").stat().st_ino
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions would not restrict a test that runs as root.

    make_writable(stored_directory / "cases")
    assert (stored_directory / "cases").stat().st_ino != inode
    assert {file.name: file.read_bytes() for file in (stored_directory / "cases").iterdir()} == original_files
