"""Send requests as a second user of this machine, to a server that the test started."""

import os
import subprocess
import sys

import pytest

requires_other_user = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root on Linux can start a process as another user"
)

# The child changes its uid after its imports, because `nobody` may be unable to read this interpreter.
_CLIENT = """
import os, socket, sys
host, port, request = sys.argv[1:]
os.setgid(65534)
os.setuid(65534)
with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as client:
    client.settimeout(30)
    client.connect((host, int(port)))
    client.sendall(request.encode())
    print(int(client.recv(4096).split()[1]))
"""


def request_as_other_user(port, path="/", headers=None, host="127.0.0.1"):
    """Return the HTTP status of a GET request from the user `nobody`."""
    lines = [f"{name}: {value}" for name, value in {"Host": f"localhost:{port}", **(headers or {})}.items()]
    request = "\r\n".join([f"GET {path} HTTP/1.1", *lines, "", ""])
    command = [sys.executable, "-IS", "-c", _CLIENT, host, str(port), request]
    return int(subprocess.check_output(command, timeout=60))
