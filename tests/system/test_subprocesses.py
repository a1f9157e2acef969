"""The supervisor process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from toolqual.system import subprocesses

pytestmark = pytest.mark.integration


def start_script(script, grace_period_s=0.3):
    options = {"environment": os.environ, "directory": Path.cwd(), "stdout": subprocess.PIPE}
    return subprocesses.start_process(["sh", "-c", script], grace_period_s=grace_period_s, **options)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reparents orphans to the supervisor")
def test_supervisor_kills_daemon_that_ignores_sigterm():
    process = start_script("trap '' TERM; setsid sleep 300 & echo $!; exit 7")
    daemon_pid = int(process.stdout.readline())

    assert process.wait(30) == 7
    assert not psutil.pid_exists(daemon_pid)
    subprocesses.stop_process(process)


def test_supervisor_waits_for_cleanup_within_grace_period():
    process = start_script(
        "trap 'sleep 0.2; echo cleaned; exit 0' TERM; echo ready; while :; do sleep 0.05; done", grace_period_s=30
    )
    process.stdout.readline()

    subprocesses.request_stop(process)

    assert process.stdout.read() == b"cleaned\n"
    assert subprocesses.stop_process(process) == 0


def test_supervisor_kills_command_that_ignores_sigterm():
    process = start_script("trap '' TERM; echo ready; sleep 300")
    process.stdout.readline()

    assert subprocesses.stop_process(process) == 128 + signal.SIGKILL


def test_supervisor_reports_command_that_kills_its_process_group():
    process = start_script("kill -KILL 0")

    assert process.wait(30) == 128 + signal.SIGKILL
    subprocesses.stop_process(process)
