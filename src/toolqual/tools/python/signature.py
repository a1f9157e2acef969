"""Derive a JSON Schema from a function's annotations, and convert a call's arguments to those types."""

import inspect
import typing
from annotationlib import Format
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from toolqual import jsontext
from toolqual.host import ErrorKind, ToolError
from toolqual.jsontext import Json, JsonObject
from toolqual.text import truncate_text


class FunctionSignature:
    """A pydantic model of a function's parameters. Raises ValueError if they have no JSON representation."""

    def __init__(self, function: Callable[..., Json]) -> None:
        parameters = list_parameters(function)
        if any(p.kind is p.POSITIONAL_ONLY and p.default is p.empty for p in parameters):
            raise ValueError("a tool's arguments are passed by keyword; remove the `/` from the function's parameters")
        bound = get_bound_keywords(function)
        named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and p.name not in bound]
        # Some parameter names, such as `json` and `_id`, are invalid field names, so each is used as an alias.
        self._aliases = {f"toolqual_{index}": parameter.name for index, parameter in enumerate(named)}
        has_var_keyword = any(p.kind is p.VAR_KEYWORD for p in parameters) and not bound
        config = ConfigDict(
            extra="allow" if has_var_keyword else "forbid",
            alias_generator=lambda field: self._aliases.get(field, field),  # also called for nested dataclass fields
            arbitrary_types_allowed=True,
        )
        self._function = function
        self._defaulted = {p.name for p in named if p.default is not p.empty and not isinstance(p.default, FieldInfo)}
        with _wrap_annotation_errors():
            hints = typing.get_type_hints(unwrap_function(function), include_extras=True)
            fields: dict[str, Any] = {
                field: (hints.get(p.name, Any), ... if p.default is p.empty else p.default)
                for field, p in zip(self._aliases, named, strict=True)
            }
            self._model: type[BaseModel] = create_model("Arguments", __config__=config, **fields)
            self._model.model_rebuild()  # raises if a name in a hint is still undefined

    def build_definition(self) -> tuple[str | None, JsonObject]:
        """Return the function's description and the schema of its arguments. Raises ValueError."""
        import docstring_parser  # deferred, since few suites need it and it would slow every command

        with _wrap_annotation_errors():
            schema = self._model.model_json_schema(schema_generator=_UntitledSchemaGenerator)
        del schema["title"]
        docstring = docstring_parser.parse(inspect.getdoc(unwrap_function(self._function)) or "")
        descriptions = {p.arg_name: " ".join(p.description.split()) for p in docstring.params if p.description}
        for field, name in self._aliases.items():
            if name in descriptions:
                key = self._model.model_fields[field].validation_alias
                schema["properties"].get(key, {}).setdefault("description", descriptions[name])
        return (docstring.description or "").strip() or None, schema

    def convert_arguments(self, arguments: JsonObject) -> dict[str, Any]:
        """Return the keyword arguments to call the function with. Raises ToolError."""
        try:
            values = self._model.model_validate_json(jsontext.dumps(arguments))
        except ValidationError as error:
            first = error.errors()[0]
            # A custom validator's message is exception text, which is never sent to a model.
            reason = "it is not accepted" if first["type"] in ("value_error", "assertion_error") else first["msg"]
            raise ToolError(ErrorKind.INVALID_ARGUMENTS, f"{'.'.join(map(str, first['loc']))}: {reason}") from None
        # Omit unset arguments, so that the function gets its own default object and not pydantic's copy.
        return (values.model_extra or {}) | {
            name: getattr(values, field)
            for field, name in self._aliases.items()
            if field in values.model_fields_set or name not in self._defaulted
        }


@contextmanager
def _wrap_annotation_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an annotation is user code, and may raise anything
        reason = truncate_text(str(error).partition("\n")[0].partition(". ")[0])
        raise ValueError(f"its parameters have no JSON Schema ({reason}); use JSON-compatible types") from None


class _UntitledSchemaGenerator(GenerateJsonSchema):
    """Omits property titles, which repeat the name and cost tokens."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def list_parameters(function: Callable[..., Json]) -> list[inspect.Parameter]:
    """Tolerates undefined names in annotations, such as those imported under TYPE_CHECKING."""
    return list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())


def get_bound_keywords(function: Callable[..., Json]) -> set[str]:
    """Return the keywords that `functools.partial` binds, which a model must not override."""
    inner = inspect.unwrap(function, stop=lambda layer: isinstance(layer, partial))
    return {*inner.keywords, *get_bound_keywords(inner.func)} if isinstance(inner, partial) else set()


def unwrap_function(function: Callable[..., Json]) -> Any:
    """Return the function that underlies a partial, a decorator, a class or a callable object."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return unwrap_function(function.func)
    if inspect.isclass(function):
        return function.__init__
    return function if inspect.isroutine(function) else type(function).__call__
