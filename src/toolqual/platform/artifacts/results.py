"""Open a run from a result directory or from Polyaxon. Only the latter imports Polyaxon's client."""

from pathlib import Path

from toolqual import jsontext
from toolqual.errors import InputError
from toolqual.platform.artifacts.transcript_archive import extract_transcripts
from toolqual.polyaxon_client.references import RUN_REFERENCE_FORMATS, RunReference
from toolqual.redaction import strip_url_credentials
from toolqual.results.reader import StoredRun, read_run
from toolqual.results.schema import RESULTS_FILE


def open_run(reference: str, project: str | None = None) -> StoredRun:
    """Read a run. A Polyaxon run is downloaded to a temporary directory, which is removed at exit.

    Args:
        reference: A result directory or, if no such path exists, a Polyaxon run.
        project: The project of a bare UUID.

    Raises:
        InputError: `reference` has no readable results.
        ToolqualError: Polyaxon does not respond, or the run has not ended.
    """
    is_url = reference.startswith(("http://", "https://"))
    if is_url or not Path(reference).exists():
        if remote := RunReference.parse(reference, project):
            from toolqual.platform.artifacts.download import download_run

            return download_run(remote)
        if is_url:
            url = strip_url_credentials(reference)
            raise InputError(f"{url} is not the URL of one Polyaxon run. Give {RUN_REFERENCE_FORMATS}.")
    extract_transcripts(Path(reference))  # the directory may come from `polyaxon ops artifacts`
    return read_run(Path(reference))


def compute_results_digest(run: StoredRun) -> str:
    """Detects changes by `polyaxon ops resume`. Lines are sorted, because resuming may only reorder the trials."""
    return jsontext.compute_digest(sorted((run.folder / RESULTS_FILE).read_text("utf-8-sig").split("\n")))
