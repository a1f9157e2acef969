"""The tools that a model is offered."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from toolqual import jsontext
from toolqual.host.schema.validator import ArgumentSchema
from toolqual.jsontext import JsonObject
from toolqual.messages import TOOL_NAME_PATTERN


@lru_cache(maxsize=8192)
def _parse_schema(text: str) -> ArgumentSchema:
    return ArgumentSchema(jsontext.loads(text))


class Tool:
    """A function definition, sent to the model unchanged. Fields that are None are omitted.

    Args:
        name: At most 64 letters, digits, `_` and `-`.
        description: Tells the model what the tool does.
        parameters: The JSON Schema of the arguments.
        strict: The API's flag for schema-constrained decoding.

    Raises:
        ValueError: `name` or `parameters` is invalid.
    """

    __slots__ = ("definition", "name", "schema")

    def __init__(
        self,
        name: str,
        description: str | None = None,
        parameters: JsonObject | None = None,
        strict: bool | None = None,
    ) -> None:
        if not TOOL_NAME_PATTERN.fullmatch(name):
            raise ValueError(f"{name!r} is not a valid tool name; use at most 64 letters, digits, `_` and `-`")
        fields = {"name": name, "description": description, "parameters": parameters, "strict": strict}
        self.name = name
        self.definition = {key: value for key, value in fields.items() if value is not None}
        self.schema = _parse_schema(jsontext.dumps(parameters or {}).decode())


class Toolset(Mapping[str, Tool]):
    """Tools by name, in order. `revision` is a digest of their definitions. Raises ValueError for a repeated name."""

    def __init__(self, tools: Iterable[Tool] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        for tool in tools:
            if tool.name in self._tools:
                raise ValueError(f"two tools are named {tool.name!r}; rename one")
            self._tools[tool.name] = tool
        self.definitions = [tool.definition for tool in self._tools.values()]
        self.revision = jsontext.compute_digest(self.definitions)
        wrapped = [{"type": "function", "function": definition} for definition in self.definitions]
        # Copied, since orjson over-allocates its output by 4 KiB and each case may have its own toolset.
        self.json = bytes(memoryview(jsontext.dumps(wrapped))) if wrapped else None

    def __getitem__(self, name: str) -> Tool:
        return self._tools[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tools)

    def __len__(self) -> int:
        return len(self._tools)
