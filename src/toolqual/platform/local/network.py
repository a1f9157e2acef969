"""Emulate a cluster's DNS and services: each service gets a free port, which its cluster address resolves to."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from toolqual.platform.local.container import ContainerCommand
from toolqual.platform.pipeline.addresses import get_cluster_address
from toolqual.system.network import LOOPBACK_HOST, find_free_port

_WILDCARD_OPTION, _LOOPBACK_OPTION = "--host=0.0.0.0", f"--host={LOOPBACK_HOST}"
_PORT = re.compile(rf"(^--port=|//{re.escape(LOOPBACK_HOST)}:)(\d+)")


@contextmanager
def expose_service(
    commands: list[ContainerCommand], uuid: str, ports: list[int], dns: Path
) -> Iterator[tuple[list[ContainerCommand], str | None]]:
    """Yield `commands` with remapped ports, and the service's address.

    The address is None if other pods could not reach the service: it listens on loopback or on a port not in `ports`.
    """
    # A sidecar must reach the engine of its own pod, not that of another pod with the same port.
    port_map = {str(port): find_free_port() for port in _find_ports(commands, _LOOPBACK_OPTION) if len(commands) > 1}
    commands = _map_arguments(
        commands, partial(_PORT.sub, lambda match: f"{match[1]}{port_map.get(match[2], match[2])}")
    )
    declared_port = next((port for port in _find_ports(commands, _WILDCARD_OPTION) if port in ports), None)
    if declared_port is None:
        yield commands, None
        return
    port = find_free_port()
    replacements = {_WILDCARD_OPTION: _LOOPBACK_OPTION, f"--port={declared_port}": f"--port={port}"}
    record, address = dns / get_cluster_address(uuid, declared_port), f"{LOOPBACK_HOST}:{port}"
    record.write_text(address)
    try:
        yield _map_arguments(commands, lambda argument: replacements.get(argument, argument)), address
    finally:
        record.unlink(missing_ok=True)


def _find_ports(commands: list[ContainerCommand], host_option: str) -> list[int]:
    arguments = (item for command in commands if host_option in command.arguments for item in command.arguments)
    return [int(match[1]) for item in arguments if (match := re.fullmatch(r"--port=(\d+)", item))]


def _map_arguments(commands: list[ContainerCommand], transform: Callable[[str], str]) -> list[ContainerCommand]:
    return [replace(command, arguments=list(map(transform, command.arguments))) for command in commands]
