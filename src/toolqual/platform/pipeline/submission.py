"""Submit a polyaxonfile with `polyaxon run`."""

import io
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from polyaxon.client import RunClient

from toolqual.errors import InputError, ToolqualError
from toolqual.polyaxon_client.connection import create_client, get_project_name, translate_api_errors, validate_project
from toolqual.text import LogMessage

_RUN_URL = re.compile(r"Polyaxon UI: \S+/runs/([0-9a-f]{32})")


@contextmanager
def submit_run(project: str, arguments: Sequence[str], log_message: LogMessage) -> Iterator[RunClient]:
    """Yield the client of the run that `polyaxon run` creates from `arguments`.

    KeyboardInterrupt at any point stops the run, so that a cancelled CI job holds no GPU.
    """
    if conflicting := {"--watch", "-w", "--log", "-l"}.intersection(arguments):
        raise InputError(f"Omit {conflicting.pop()}: `toolqual submit` follows the run itself.")
    validate_project(client := create_client(project))
    project = get_project_name(client)
    process = subprocess.Popen(
        [sys.executable, "-u", "-P", "-m", "polyaxon", "run", "-p", project, *arguments],
        env={**os.environ, "COLUMNS": "1000"},  # keeps the run's URL on one line
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,  # SIGINT could end it after it creates a run but before it prints the UUID
    )
    output = io.StringIO()
    with process:
        assert process.stdout
        try:
            uuid = _read_run_uuid(process.stdout, output)
            output.write(process.stdout.read())
            if process.wait() or not uuid:
                raise InputError(f"`polyaxon run` failed:\n{output.getvalue()}".rstrip())
            yield create_client(project, uuid)
        except KeyboardInterrupt:
            if uuid := _read_run_uuid(process.stdout, output):
                with suppress(ToolqualError), translate_api_errors(f"run {uuid}"):
                    create_client(project, uuid).stop()
                    log_message(f"Asked Polyaxon to stop the run {uuid}.")
            raise
        finally:
            process.kill()


def _read_run_uuid(stdout: IO[str], output: io.StringIO) -> str | None:
    """Copy `stdout` to `output` until that contains the UUID, which is printed before any upload."""
    while not (match := _RUN_URL.search(output.getvalue())) and (line := stdout.readline()):
        output.write(line)
    return match[1] if match else None
