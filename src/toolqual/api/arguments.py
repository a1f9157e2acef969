"""Argument types that the API functions share."""

import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from toolqual.platform.artifacts.results import open_run
from toolqual.platform.tracking.tracker import Tracker
from toolqual.redaction import Redactor
from toolqual.results.evaluation import Evaluation
from toolqual.results.reader import StoredRun

type StrPath = str | os.PathLike[str]
# An evaluation, a result directory, or a Polyaxon run: its UUID, OWNER/PROJECT/UUID or its URL in the UI.
type RunLike = Evaluation | StrPath


def _print_warning(message: str) -> None:
    print(message, file=sys.stderr)


@dataclass(frozen=True, slots=True, kw_only=True)
class Tracking:
    """Where in Polyaxon to log an operation. By default nothing is logged.

    Args:
        project: The project in which to create a run, as NAME or OWNER/NAME.
        job: Whether to log to the Polyaxon run that this process belongs to.
        ui_url: The URL of Polyaxon's UI, if it differs from that of its API.
    """

    project: str | None = None
    job: bool = False
    ui_url: str | None = None

    def create_tracker(self, name: str, output_directory: Path, redactor: Redactor, *, show: bool = False) -> Tracker:
        loggers: dict[str, Any] = {"log_message": print, "log_warning": _print_warning} if show else {}
        return Tracker(**asdict(self) | loggers, name=name, output_directory=output_directory, redactor=redactor)

    def restore_job_outputs(self, output_directory: Path, *, show: bool) -> None:
        if self.job:
            from toolqual.platform.artifacts.restore import restore_outputs

            restore_outputs(output_directory, _print_warning if show else None)


UNTRACKED = Tracking()


def resolve_run(source: RunLike, project: str | None) -> tuple[str, StoredRun]:
    """Return the reference to display for `source`, and its run."""
    if isinstance(source, Evaluation):
        return source.run.reference, source.run
    run = open_run(os.fspath(source), project)
    return run.origin or os.fspath(source), run
