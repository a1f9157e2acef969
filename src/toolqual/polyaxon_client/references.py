"""Parse references to Polyaxon runs."""

import os
import re
from dataclasses import dataclass
from typing import Self

from toolqual.errors import InputError

RUN_REFERENCE_FORMATS = "UUID, OWNER/PROJECT/UUID or the run's URL in the UI"
_UUID = r"(?P<uuid>[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12})"
_PROJECT = r"(?P<project>[\w-]+/[\w-]+)"
_NAME_PATTERN = re.compile(rf"(?:{_PROJECT}/)?{_UUID}")
_URL_PATTERN = re.compile(rf"https?://[^?#]+?/ui/{_PROJECT}/runs/{_UUID}(?:[/?#].*)?")


@dataclass(frozen=True, slots=True)
class RunReference:
    project: str  # NAME or OWNER/NAME
    uuid: str

    def __str__(self) -> str:
        return f"{self.project}/{self.uuid}"

    @classmethod
    def parse(cls, text: str, project: str | None) -> Self | None:
        """Return None if `text` matches no format. A bare UUID is in `project`, or else in the current job's project.

        The host of a URL is ignored, so that it never receives credentials meant for another host.
        """
        if not (match := _NAME_PATTERN.fullmatch(text) or _URL_PATTERN.fullmatch(text)):
            return None
        job = get_current_run()
        if not (project := match["project"] or project or (job.project if job else None)):
            message = f"The run {text} needs a project. Give `project`, or write it as OWNER/PROJECT/UUID."
            raise InputError(message, parameters=["project"])
        return cls(project, match["uuid"].replace("-", "").lower())


def require_run_reference(text: str, project: str | None) -> RunReference:
    if not (reference := RunReference.parse(text, project)):
        raise InputError(f"{text!r} does not name a Polyaxon run. Give {RUN_REFERENCE_FORMATS}.")
    return reference


def get_run_uuid(reference: str) -> str:
    return reference.rpartition("/")[2]


def get_current_run() -> RunReference | None:
    """Return the job that runs this process. Polyaxon's client would prefer the CLI's last cached run."""
    project, separator, uuid = os.environ.get("POLYAXON_RUN_INSTANCE", "").rpartition(".runs.")
    return RunReference(project.replace(".", "/", 1), uuid) if separator else None
