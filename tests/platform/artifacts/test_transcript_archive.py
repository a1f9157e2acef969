import gzip
import os
import resource
import shutil
from types import SimpleNamespace

import pytest

from tests.support.suites import build_weather_case, invoke_cli, respond_correctly, write_manifest
from toolqual import InputError, RunSettings, ToolqualError, run
from toolqual.platform.artifacts import transcript_archive
from toolqual.platform.artifacts.download import download_outputs
from toolqual.platform.artifacts.results import open_run
from toolqual.report import packs
from toolqual.report.run.files import write_reports
from toolqual.results.reader import read_run

pytestmark = pytest.mark.integration
CITIES = ["Oslo", "Lima\n\r\u2028</script>", "secret-city-name"]


@pytest.fixture
def directory(tmp_path, endpoint, monkeypatch):
    """A result directory that also has a transcript archive of several blocks."""
    endpoint.handler = respond_correctly
    monkeypatch.setattr(transcript_archive, "_MAX_UNARCHIVED_TRIALS", 1)
    monkeypatch.setattr(packs, "_BLOCK_BYTES", 3000)
    monkeypatch.setenv("CITY_TOKEN", CITIES[-1])
    manifest = write_manifest(tmp_path / "suite.json", list(map(build_weather_case, CITIES)))
    stored_run = run(manifest, RunSettings(base_url=endpoint.url, model="good"), out=tmp_path / "out").run
    transcript_archive.stage_upload(stored_run.folder, "cases", stored_run.folder, stored_run.trials)
    return stored_run.folder


def read_transcripts(directory):
    return {file.name: file.read_bytes() for file in (directory / "cases").iterdir()}


def test_open_run_extracts_every_transcript_unchanged(directory, tmp_path):
    expected = read_transcripts(directory)
    shutil.rmtree(directory / "cases")

    assert invoke_cli("rescore", directory, tmp_path / "suite.json", "--out", tmp_path / "again").exit_code == 0
    assert (read_transcripts(directory), len(expected)) == (expected, 3)


def test_extraction_keeps_newer_transcripts(directory):
    deleted, newer, _ = (directory / "cases").iterdir()
    deleted.unlink()
    newer.write_text(text := f"{newer.read_text()}\n")

    opened_run = open_run(str(directory))

    assert [opened_run.has_transcript(trial) for trial in opened_run.trials] == [True] * 3
    assert newer.read_text() == text


@pytest.mark.parametrize(
    "corrupt", [lambda data: data[:-30], lambda _: b"", lambda _: gzip.compress(b'["cases/../../out.json"]\n{}\n')]
)
def test_corrupt_archive_is_rejected_and_writes_nothing_outside(directory, tmp_path, corrupt):
    shutil.rmtree(directory / "cases")
    file = directory / "cases.jsonl.gz"
    file.write_bytes(corrupt(file.read_bytes()))

    with pytest.raises(InputError, match="Download the run again"):
        open_run(str(directory))
    assert not (tmp_path / "out.json").exists()


def test_archive_with_wrong_checksum_leaves_no_transcript(directory):
    expected = read_transcripts(directory)
    shutil.rmtree(directory / "cases")
    file = directory / "cases.jsonl.gz"
    original = file.read_bytes()
    file.write_bytes(gzip.compress(gzip.decompress(original), 0).replace(b"verdict", b"damaged"))

    with pytest.raises(InputError, match="CRC check failed"):
        open_run(str(directory))
    file.write_bytes(original)
    open_run(str(directory))

    assert read_transcripts(directory) == expected


def test_extraction_on_full_disk_fails_and_can_be_retried(directory):
    expected = read_transcripts(directory)
    shutil.rmtree(directory / "cases")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(ToolqualError, match="Cannot write to output directory"):
            open_run(str(directory))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    open_run(str(directory))

    assert read_transcripts(directory) == expected
    assert not list(directory.glob(".unpacking-*"))


def test_open_run_writes_nothing_if_missing_transcript_is_not_archived(directory):
    next((directory / "cases").iterdir()).unlink()
    write_reports(stored_run := read_run(directory))
    transcript_archive.stage_upload(directory, "cases", directory, stored_run.trials)
    os.utime(directory, (0, 0))

    opened_run = open_run(str(directory))

    assert (sum(map(opened_run.has_transcript, opened_run.trials)), directory.stat().st_mtime) == (2, 0)


def test_download_with_corrupt_archive_raises_os_error(directory):
    (directory / "cases.jsonl.gz").write_bytes(b"cut")
    client = SimpleNamespace(
        run_uuid="u", download_artifacts=lambda path, path_to: shutil.copytree(directory, f"{path_to}/{path}/outputs")
    )

    with pytest.raises(OSError, match="transcript archive is corrupt"):
        download_outputs(client)
