"""Convert a pod's containers to local commands, resolving variables as the kubelet does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolqual.errors import InputError
from toolqual.platform.local.environment import Environment
from toolqual.platform.private_api import NAMESPACE, Pod

NODE_NAME = "localhost"
_VARIABLE_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


@dataclass(frozen=True, kw_only=True)
class ContainerCommand:
    arguments: list[str]
    environment: dict[str, str]
    directory: Path


def build_commands(
    pod: Pod, inherited: Environment, directory: Path, emulated_init_count: int = 0
) -> list[ContainerCommand]:
    """Return the main container's command, then the sidecars'. Raises InputError if `pod` cannot run locally."""
    if len(pod.init_containers) > emulated_init_count:
        names = ", ".join(container["name"] for container in pod.init_containers)
        raise InputError(
            f"The local stack runs no init container, and this pod has {names}. "
            "Remove its `init`, or run it on Kubernetes."
        )
    return [_build_command(container, pod, inherited, directory) for container in (pod.main_container, *pod.sidecars)]


def _build_command(container: Mapping[str, Any], pod: Pod, inherited: Environment, directory: Path) -> ContainerCommand:
    if not container.get("command"):
        raise InputError("The local stack does not run images, so there is no entrypoint. Set `container.command`.")
    directory = directory / container.get("workingDir", "")
    if not directory.is_dir():
        raise InputError(f"The working directory {directory} does not exist on this machine. Correct `workingDir`.")
    declared: dict[str, str] = {}
    for variable in container.get("env", []):
        if "valueFrom" not in variable:
            declared[variable["name"]] = _expand_variables(variable.get("value", ""), declared)
        elif (value := _resolve_value_from(variable["name"], variable["valueFrom"], pod, inherited)) is not None:
            declared[variable["name"]] = value
    arguments = [_expand_variables(item, declared) for item in [*container["command"], *container.get("args", [])]]
    return ContainerCommand(arguments=arguments, environment={**inherited, **declared}, directory=directory)


def _expand_variables(text: object, declared: Environment) -> str:
    """Replace $(NAME) if the container declares NAME, and $$ with $."""
    return _VARIABLE_REFERENCE.sub(
        lambda match: "$" if match[1] is None else declared.get(match[1], match[0]), str(text)
    )


def _resolve_value_from(name: str, source: Mapping[str, Any], pod: Pod, inherited: Environment) -> str | None:
    if "fieldRef" in source:
        fields = {"metadata.name": pod.name, "metadata.namespace": NAMESPACE, "spec.nodeName": NODE_NAME}
        return {**fields, "status.podIP": "127.0.0.1"}.get(source["fieldRef"]["fieldPath"])
    reference = source.get("secretKeyRef") or source.get("configMapKeyRef")
    if not reference or name in inherited:
        return inherited.get(name)
    # Polyaxon converts `optional` to a string.
    if reference.get("key") in inherited or str(reference.get("optional")).lower() == "true":
        return inherited.get(reference.get("key"))
    # This becomes a run's status message, which the command line does not rewrite, so it names the option.
    raise InputError(
        f"{name} comes from {reference.get('name')!r} on Kubernetes, which the local stack does not have. "
        f"Set the variable, and start the stack with --env {name}."
    )
