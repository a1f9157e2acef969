import http.client
import os
import socket
import subprocess
import sys

import pytest

from tests.support.other_user import request_as_other_user, requires_other_user
from toolqual.platform.local import server_launcher

pytestmark = pytest.mark.integration

# The audit events that Python raises before a connection. They are raised directly, so that nothing is sent.
CALLER = """
import sys
for event in [
    ("socket.getaddrinfo", "vendor.invalid", 443),
    ("socket.connect", None, ("vendor.invalid", 443)),
    ("socket.getaddrinfo", "localhost", 80),
    ("socket.connect", None, ("127.0.0.1", 80)),
]:
    try:
        sys.audit(*event)
        print("allowed")
    except ConnectionRefusedError as error:
        print(error)
"""
WEBSOCKET_SERVER = """
import sys, uvicorn
async def app(scope, receive, send):
    await receive()
    await send({"type": "websocket.accept"})
if __name__ == "__main__":
    uvicorn.run("caller:app", fd=int(sys.argv[1]), lifespan="off")
"""


def test_launcher_allows_connections_only_to_loopback(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    command = [sys.executable, "-P", server_launcher.__file__, "caller"]

    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, text=True)

    refusal = "the local Polyaxon server connects only to loopback, not to vendor.invalid"
    assert output.splitlines() == [refusal, refusal, "allowed", "allowed"]


@requires_other_user
def test_launcher_accepts_websocket_only_from_same_user(tmp_path):
    (tmp_path / "caller.py").write_text(WEBSOCKET_SERVER)
    headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    headers["Sec-WebSocket-Key"] = "A" * 22 + "=="
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd, port = listener.fileno(), listener.getsockname()[1]
        command = [sys.executable, "-P", server_launcher.__file__, "caller", str(fd)]
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, pass_fds=[fd]) as server:
            try:
                connection.request("GET", "/", headers=headers)
                assert connection.getresponse().status == 101
                assert request_as_other_user(port, headers=headers) == 403
            finally:
                connection.close()
                server.kill()
