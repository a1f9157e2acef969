"""Loopback addresses and ports."""

import ipaddress
import socket

LOOPBACK_HOST = "127.0.0.1"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def find_free_port(port: int = 0) -> int:
    """Return `port` if it is free, or any free port if it is 0. Raises OSError otherwise."""
    with socket.create_server((LOOPBACK_HOST, port)) as listener:
        return int(listener.getsockname()[1])


def format_base_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"
