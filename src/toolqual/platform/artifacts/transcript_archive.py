"""Upload a large run's transcripts as one archive, because Polyaxon's server stores files one at a time.

The archive is gzipped JSON Lines. The first line lists the paths of the transcripts on the following lines.
"""

import gzip
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import msgspec

from toolqual.errors import InputError
from toolqual.report.packs import read_pack_blocks
from toolqual.report.run.html import TRANSCRIPT_PACK
from toolqual.results.schema import CASES_DIRECTORY, REPORT_FILE, get_transcript_path
from toolqual.scoring.trial_result import TrialResult
from toolqual.system.files import replace_file, translate_write_errors

_MAX_UNARCHIVED_TRIALS = 1000
_ARCHIVE_FILE = f"{CASES_DIRECTORY}.jsonl.gz"
_TRANSCRIPT_PATH = re.compile(rf"{CASES_DIRECTORY}/[\w.-]+\.json")


def stage_upload(directory: Path, name: str, staging_directory: Path, trials: Sequence[TrialResult]) -> Path:
    """Create the symlink or archive to upload for `directory / name`. `trials` are those in the run's report."""
    staging_directory.mkdir(parents=True, exist_ok=True)
    if name != CASES_DIRECTORY or len(trials) <= _MAX_UNARCHIVED_TRIALS:
        (staging_directory / name).symlink_to(directory / name)
        return staging_directory / name
    paths = msgspec.json.encode([get_transcript_path(trial.case, trial.trial) for trial in trials])
    # Reuse the report's compressed blocks: reading every transcript again would double the tracking time.
    blocks = read_pack_blocks(directory / REPORT_FILE, TRANSCRIPT_PACK)
    replace_file(staging_directory / _ARCHIVE_FILE, [gzip.compress(paths + b"\n", 1), *blocks])
    return staging_directory / _ARCHIVE_FILE


def extract_transcripts(directory: Path) -> None:
    """Existing transcripts are kept, because the run may have been resumed since the upload."""
    if not (archive := directory / _ARCHIVE_FILE).is_file():
        return
    with gzip.open(archive) as lines, translate_write_errors(directory):
        try:
            _extract_missing(directory, lines)
        except (gzip.BadGzipFile, zlib.error, EOFError, ValueError) as error:
            raise InputError(f"Cannot read {archive} ({error}). Download the run again.") from None


def _extract_missing(directory: Path, lines: Iterator[bytes]) -> None:
    paths = msgspec.json.decode(next(lines, b""), type=list[str])
    if not all(map(_TRANSCRIPT_PATH.fullmatch, paths)):
        raise ValueError("it lists an invalid transcript path")
    (directory / CASES_DIRECTORY).mkdir(exist_ok=True)
    existing = {f"{CASES_DIRECTORY}/{file.name}" for file in (directory / CASES_DIRECTORY).iterdir()}
    if existing.issuperset(paths):
        return
    missing = (pair for pair in zip(paths, lines, strict=True) if pair[0] not in existing and not pair[1].isspace())
    if not (first := next(missing, None)):  # the directory then need not be writable
        return
    # Rename only after the gzip checksum is verified, because a corrupt transcript would never be overwritten.
    with tempfile.TemporaryDirectory(dir=directory, prefix=".unpacking-") as temporary_directory:
        (extracted := Path(temporary_directory, CASES_DIRECTORY)).mkdir()
        for path, line in chain([first], missing):
            Path(temporary_directory, path).write_bytes(line.removesuffix(b"\n"))
        for file in extracted.iterdir():
            if not (target := directory / CASES_DIRECTORY / file.name).exists():
                file.replace(target)
