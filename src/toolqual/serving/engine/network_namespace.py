"""Run a command in a new Linux network namespace, where no other user can reach its loopback ports.

    python network_namespace.py [COMMAND...]

Standard output must be a Unix socket. For each byte written to it, the parent receives a TCP socket that was created
in the namespace and therefore connects inside it. With no COMMAND, the script only tests for kernel support.
"""

import fcntl
import functools
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

LAUNCHER_COMMAND = (sys.executable, "-I", "-S", __file__)
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1  # see netdevice(7)


@functools.cache
def find_namespace_error() -> str | None:
    """Return why this system cannot create the namespace, or None. A failed attempt cannot be undone in-process."""
    if sys.platform != "linux":
        return "network namespaces require Linux"
    result = subprocess.run(LAUNCHER_COMMAND, capture_output=True, text=True, check=False)
    return (result.stderr.strip().rpartition("\n")[2] or "it was terminated") if result.returncode else None


def receive_socket(channel: socket.socket) -> socket.socket:
    channel.send(b"\0")
    if not (descriptors := socket.recv_fds(channel, 1, 1)[1]):
        raise ConnectionError("no socket was received from the network namespace")
    return socket.socket(fileno=descriptors[0])


def _enter_namespace() -> None:
    uid, gid = os.geteuid(), os.getegid()
    try:
        os.unshare(os.CLONE_NEWNET)
    except PermissionError:
        os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET)
        for name, content in (("setgroups", "deny"), ("uid_map", f"{uid} {uid} 1"), ("gid_map", f"{gid} {gid} 1")):
            Path("/proc/self", name).write_text(content)
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _run_command(command: list[str]) -> None:
    channel = socket.socket(fileno=os.dup(1))
    os.dup2(2, 1)
    if os.fork():  # the command keeps this process id, so the supervisor sees its exit code
        os.execvp(command[0], command)
    while channel.recv(1):
        with socket.socket() as client:
            socket.send_fds(channel, [b"\0"], [client.fileno()])


if __name__ == "__main__":
    _enter_namespace()
    if sys.argv[1:]:
        _run_command(sys.argv[1:])
