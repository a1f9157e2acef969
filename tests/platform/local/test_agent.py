import subprocess
import sys

import pytest

pytestmark = pytest.mark.integration

# The agent replaces its process's SIGTERM handler and standard output, so it cannot run in the test's process.
AGENT_SCRIPT = """
import subprocess
from unittest.mock import Mock
import psutil
from toolqual.platform.local.agent import LocalAgent

server = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
client = Mock(**{"list_active_runs.return_value": []})

def stop_server():
    server.stdin.close()
    return Mock(queued=[], stopping=[], checks=[])

client.poll_state.side_effect = stop_server
LocalAgent(Mock(client=client)).run_until_stopped(psutil.Process(server.pid))
assert client.poll_state.called
"""


def test_agent_stops_polling_when_server_exits():
    result = subprocess.run([sys.executable, "-c", AGENT_SCRIPT], capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stdout) == (0, "ready\n"), result.stderr
