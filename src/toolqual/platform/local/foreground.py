"""Run the stack in a terminal: print usage instructions, then wait for a signal."""

import shlex
import sysconfig
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from toolqual.platform.local.stack import Stack, local_stack
from toolqual.system.peers import is_peer_check_enabled
from toolqual.system.polling import wait_until
from toolqual.system.signals import interrupt_on_signals
from toolqual.text import LogMessage


def run_in_foreground(directory: Path, *, port: int, pass_env: Collection[str], log_message: LogMessage) -> None:
    with suppress(KeyboardInterrupt):
        interrupt_on_signals(include_sighup=True)
        log_message("Starting Polyaxon...")
        with local_stack(directory, port=port, pass_env=pass_env) as stack:
            log_message(_format_banner(stack))
            wait_until(stack.check_processes, interval_s=0.5)  # Ends only with an exception.


def _format_banner(stack: Stack) -> str:
    exports = "\n".join(f"  export {name}={shlex.quote(value)}" for name, value in stack.variables.items())
    cache, warning = Path.cwd() / ".polyaxon", ""
    if (cache / ".project").exists() or (cache / ".run").exists():
        warning = (
            f"Warning: a job that calls tracking.init() with no arguments prefers the project and run cached in {cache}"
            " to its own. Start the stack in another directory, or run `polyaxon config purge --cache-only`.\n"
        )
    access = "other users' connections are refused" if is_peer_check_enabled() else "any user can run commands as you"
    return f"""\
Polyaxon is ready: {stack.ui_url()}
Its runs are kept in {stack.directory.root}, and jobs start in {Path.cwd()}.

In another terminal:
  export PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH"
{exports}
  polyaxon run -p {stack.owner}/{stack.project} -f FILE --log

Not emulated:
  - images and isolation: commands run as you, on this machine's disk and network
  - resource limits, GPU scheduling, volumes, connections, replicas and probes
  - distributed jobs, and init containers that do more than copy an upload: a run that has them fails
  - a sandbox's image: a directory replaces it
  - cluster DNS and the service proxy: a service is on 127.0.0.1, and its status gives the port if it was remapped

{warning}There is no login: {access}. Ctrl-C stops everything."""
