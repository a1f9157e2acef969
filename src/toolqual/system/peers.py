"""Access control for loopback servers: a TCP peer must belong to the user who runs this process.

Only Linux reports the owner of a peer's socket. On other systems every peer is allowed.
"""

import ipaddress
import os
import socket
import struct
import sys
from collections.abc import Sequence
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

_OPT_OUT_VARIABLE = "TOOLQUAL_ALLOW_OTHER_USERS"
REFUSAL_MESSAGE = (
    "This server accepts connections only from the user who started it. "
    f"To accept every local user, start it with {_OPT_OUT_VARIABLE}=1."
)

# See sock_diag(7).
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_TCP_LISTEN = 10
_ALL_BITS = 0xFFFFFFFF
# nlmsghdr, then inet_diag_req_v2: family, protocol, states, both ports and addresses, interface, cookie.
_REQUEST = struct.Struct("=IHH8x BB2xI 4s16s16s4xII")
# The type from nlmsghdr, then the state, uid and inode from inet_diag_msg.
_RESPONSE = struct.Struct("=4xH10x xB2x 48x 12xII")

type _IpAddress = ipaddress.IPv4Address | ipaddress.IPv6Address


def is_peer_check_enabled() -> bool:
    return sys.platform == "linux" and os.environ.get(_OPT_OUT_VARIABLE) != "1"


def is_peer_allowed(peer: Sequence[Any] | None, local: Sequence[Any] | None) -> bool:
    """Return whether to serve a TCP connection. A loopback peer whose owner cannot be determined is refused.

    Args:
        peer: The client's host and port, as from `getpeername`. Never pass a value from a forwarding header.
        local: The server's host and port, as from `getsockname` on the accepted socket.
    """
    if not is_peer_check_enabled():
        return True
    if not peer or not local:
        return False
    peer_ip, local_ip = _parse_ip(peer[0]), _parse_ip(local[0])
    # Both ends are tested because a local client can bind to any address of the machine and connect to loopback.
    if not (peer_ip.is_loopback or local_ip.is_loopback):
        return True
    return _find_socket_uid(peer_ip, peer[1], local_ip, local[1]) == os.geteuid()


def _parse_ip(host: str) -> _IpAddress:
    address = ipaddress.ip_address(host)
    return getattr(address, "ipv4_mapped", None) or address


def _find_socket_uid(source: _IpAddress, source_port: int, target: _IpAddress, target_port: int) -> int | None:
    """Return the owner of the open socket with this 4-tuple, or None if there is none."""
    family = socket.AF_INET if source.version == 4 else socket.AF_INET6
    header = (_REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, family, socket.IPPROTO_TCP, _ALL_BITS)
    ports = struct.pack("!HH", source_port, target_port)
    try:
        with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as netlink:
            netlink.send(_REQUEST.pack(*header, ports, source.packed, target.packed, _ALL_BITS, _ALL_BITS))
            message_type, state, uid, inode = _RESPONSE.unpack_from(netlink.recv(4096, socket.MSG_DONTWAIT))
    except OSError, struct.error:
        return None
    # A closed socket has inode 0 and may report uid 0. With no exact match, the kernel returns a listener on the port.
    return int(uid) if message_type == _SOCK_DIAG_BY_FAMILY and inode and state != _TCP_LISTEN else None


@web.middleware
async def refuse_other_users(request: web.Request, handler: Handler) -> web.StreamResponse:
    """An aiohttp middleware that responds with HTTP 403 unless `is_peer_allowed`."""
    if not is_peer_allowed(request.get_extra_info("peername"), request.get_extra_info("sockname")):
        return web.json_response({"error": {"code": "forbidden", "message": REFUSAL_MESSAGE}}, status=403)
    return await handler(request)
