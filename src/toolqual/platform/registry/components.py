"""Register components in Polyaxon's hub, where each is a project whose versions hold the polyaxonfile."""

import json
from collections.abc import Iterator
from pathlib import Path

from polyaxon.client import ProjectClient
from polyaxon.schemas import V1ProjectVersionKind

from toolqual import __version__
from toolqual.errors import InputError
from toolqual.jsontext import JsonObject
from toolqual.platform.private_api import VENDOR_HUB, load_component_source
from toolqual.polyaxon_client.connection import create_client, ensure_project, get_project_name, translate_api_errors
from toolqual.polyaxon_client.errors import fetch_optional
from toolqual.text import truncate_text


def register_components(directory: Path, owner: str, *, replace: bool) -> Iterator[tuple[str, str]]:
    """Yield each reference with "registered", "replaced" or "unchanged". InputError precedes any write."""
    if owner in ("", VENDOR_HUB):
        message = f"Polyaxon resolves the owner {owner!r} in its vendor's hub. Set `owner` to your own."
        raise InputError(message, parameters=["owner"])
    entries = [_HubEntry(owner, component) for component in _load_components(directory)]
    conflicts = [entry.reference for entry in entries if entry.stored not in (None, entry.component)]
    if conflicts and not replace:
        raise InputError(
            f"The hub has different content under {', '.join(conflicts)}, so nothing was registered. "
            "Increase the package version, or set `replace` to overwrite it.",
            parameters=["replace"],
        )
    for entry in entries:
        if entry.stored == entry.component:
            yield entry.reference, "unchanged"
        else:
            entry.save_version()
            yield entry.reference, "registered" if entry.stored is None else "replaced"


def _load_components(directory: Path) -> list[JsonObject]:
    components: dict[str, JsonObject] = {}
    for file in sorted(directory.glob("*.yaml")):
        try:
            component = load_component_source(file)
        except Exception as error:
            cause = truncate_text(str(error.__cause__ or error), 300)
            raise InputError(f"{file} is not a valid polyaxonfile ({cause}). See `polyaxon check -f {file}`.") from None
        name = component.get("name")
        if component.get("kind") != "component" or not name or name in components:
            raise InputError(f"{file} is not a component with a unique name. Correct it, or move it elsewhere.")
        if __version__ not in (component.get("tags") or ()):
            raise InputError(f"{file} lacks the tag {__version__}. Use the toolqual version that matches the file.")
        components[name] = component
    if not components:
        raise InputError(f"{directory} has no .yaml file. Give a directory of components, or none for toolqual's own.")
    return list(components.values())


class _HubEntry:
    """A component, and the content that the hub has `stored` under this package's version, if any."""

    def __init__(self, owner: str, component: JsonObject) -> None:
        # The prefix avoids reserved names such as `gateway`, and existing projects with names such as `evaluate`.
        client = create_client(f"{owner}/toolqual-{component['name']}")
        self._project = ProjectClient(client.owner, client.project, client.client, manual_exceptions_handling=True)
        self.component, self.reference = component, f"{get_project_name(client)}:{__version__}"
        with translate_api_errors(f"component {self.reference}"):
            version = fetch_optional(lambda: self._project.get_version(V1ProjectVersionKind.COMPONENT, __version__))
            self.stored = None if version is None else json.loads(version.content or "{}")

    def save_version(self) -> None:
        project = self._project
        with translate_api_errors(f"owner {project.owner}"):
            ensure_project(project.client, project.owner, project.project)
            project.register_component_version(
                __version__,
                description=self.component.get("description"),
                tags=self.component["tags"],
                content=json.dumps(self.component),
                force=self.stored is not None,
            )
