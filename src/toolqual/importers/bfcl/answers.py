"""Convert a BFCL answer to expected arguments that accept what BFCL's checker accepts.

An answer lists each argument's allowed values, where "" allows omitting the argument. The checker compares them by the
argument's declared type. The result is matched `as_sent`, where 5 requires an integer and {$literal: 5} accepts 5.0.
"""

from collections.abc import Iterator

from toolqual import jsontext
from toolqual.host.schema.validator import ArgumentSchema
from toolqual.jsontext import Json, JsonObject
from toolqual.manifest.validation.arguments import find_schema_conflict
from toolqual.matching.matchers import get_property_shape

# The checker treats `string` and `any` as str.
_PYTHON_TYPES = {"integer": int, "float": float, "boolean": bool, "array": list, "tuple": list, "dict": dict}


def build_expected_arguments(answer: JsonObject, parameters: JsonObject) -> JsonObject:
    """`parameters` has BFCL's type names. An argument that must be omitted is not in the result."""
    declared, required = parameters.get("properties", {}), parameters.get("required", ())
    return {
        name: _combine_options(options, is_optional="" in allowed and name not in required)
        for name, allowed in answer.items()
        if (name in declared or "" not in allowed) and (options := _build_options(allowed, declared.get(name, {})))
    }


def _combine_options(options: list[Json], *, is_optional: bool) -> Json:
    distinct = list({jsontext.dumps(option): option for option in options}.values())
    expected = distinct[0] if len(distinct) == 1 else {"$one_of": distinct}
    return {"$optional": expected} if is_optional else expected


def _build_options(allowed: list[Json], declaration: JsonObject) -> list[Json]:
    declared_type = _PYTHON_TYPES.get(declaration.get("type", "any"), str)
    values, has_blank = [value for value in allowed if value != ""], "" in allowed
    if values and _get_json_type(values[0]) is not declared_type:
        # The checker treats an answer of another type as a variable name, and compares it exactly.
        options = [_build_exact(value, require_integer=declared_type is not float) for value in values]
        return [*options, ""] if has_blank and str in (declared_type, type(values[0])) else options
    if declared_type is str:
        return [_build_loose(value) for value in ([*values, ""] if has_blank else values)]
    if declared_type is dict:
        return [_build_mapping(value) for value in values]
    if declared_type is list:
        # The checker ignores the item type of an argument that may be omitted.
        item_type = declaration.get("items", {}).get("type")
        options = [_build_list(value, item_type, item_type == "integer" and not has_blank) for value in values]
        return [*options, []] if has_blank else options
    return [_build_exact(value, require_integer=declared_type is int) for value in values]


def _get_json_type(value: Json) -> type | None:
    return next((cls for cls in (bool, int, float, str, list, dict) if isinstance(value, cls)), None)


def _build_exact(value: Json, *, require_integer: bool = False) -> Json:
    json_type = _get_json_type(value)
    return {"$literal": value} if json_type in (list, dict) or (json_type is int and not require_integer) else value


def _build_loose(value: Json, *, require_integer: bool = False) -> Json:
    return {"$loose": value} if isinstance(value, str) else _build_exact(value, require_integer=require_integer)


def _build_list(value: Json, item_type: str | None, require_integer: bool) -> Json:
    if not isinstance(value, list):
        return _build_exact(value)
    if item_type == "dict":
        return [_build_mapping(item) for item in value]
    return [_build_loose(item, require_integer=require_integer) for item in value]


def _has_alternatives(value: Json) -> bool:
    return isinstance(value, dict) and all(isinstance(allowed, list) and allowed for allowed in value.values())


def _build_mapping(value: Json) -> Json:
    if not _has_alternatives(value):
        return _build_exact(value)
    expected = {}
    for key, allowed in value.items():
        # The checker compares a nested dictionary literally, so no call can match one that lists alternatives.
        nested = [_build_mapping(option) for option in allowed if option and _has_alternatives(option)]
        expected[key] = _combine_options([*map(_build_loose, allowed), *nested], is_optional="" in allowed)
    return expected


def find_answer_conflicts(answer: JsonObject, schema: ArgumentSchema) -> Iterator[str]:
    """Describe each way in which `answer` violates `schema`. The schema's own default is not a violation."""
    required = schema.root.get("required", ())
    for name in required:
        if name not in answer or "" in answer[name]:
            yield f"{name} is required, but the answer {'may omit' if name in answer else 'omits'} it"
    for name, allowed in answer.items():
        if not allowed:
            yield f"{name} has no allowed value"
        defaults = get_property_shape(schema.shape, name).defaults if "" in allowed and name not in required else []
        values = [_build_strict(value) for value in allowed if value != "" and value not in defaults]
        if values and (conflict := find_schema_conflict({name: {"$one_of": values}}, schema, only_listed=True)):
            yield conflict


def _build_strict(value: Json) -> Json:
    """Convert an allowed value without the checker's lenient comparisons."""
    if isinstance(value, list):
        return [_build_strict(item) for item in value]
    if not _has_alternatives(value):
        return _build_exact(value, require_integer=True)
    options = {key: [_build_strict(option) for option in allowed if option != ""] for key, allowed in value.items()}
    return {key: {"$one_of": values} for key, values in options.items() if values}
