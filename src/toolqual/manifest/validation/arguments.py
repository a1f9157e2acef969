"""Reject malformed matchers, and expected arguments that no schema-valid call could match."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from typing import Any

from jsonschema import ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

from toolqual import safe_regex
from toolqual.host.schema.validator import ArgumentSchema, SchemaShape, format_validation_error
from toolqual.jsontext import Json, JsonObject, is_number
from toolqual.manifest.errors import ManifestError, suggest_name
from toolqual.manifest.spec import coerce_number_to_text
from toolqual.matching.matchers import MATCHERS, get_property_shape, is_match, parse_matcher

_TEXT_MATCHERS = ("$contains", "$regex", "$loose")
_MATCHED_TYPES = {**dict.fromkeys(_TEXT_MATCHERS, ("string",)), "$approx": ("number", "integer")}
_OPERAND_RULES: dict[str, tuple[str, Callable[[Json], bool]]] = {
    "$any": ("true", lambda operand: operand is True),
    "$one_of": ("a list of at least one value", lambda operand: isinstance(operand, list) and bool(operand)),
    "$unordered": ("a list", lambda operand: isinstance(operand, list)),
    "$approx": ("[value, tolerance]", lambda operand: _is_number_pair(operand) and operand[1] >= 0),
    "$loose": ("text", lambda operand: isinstance(operand, str)),
    "$contains": ("text that is not empty", lambda operand: isinstance(operand, str) and bool(operand)),
    "$regex": ("a pattern that is not empty", lambda operand: isinstance(operand, str) and bool(operand)),
}
_EMPTY_SHAPE = ArgumentSchema({}).shape
# These keywords depend on the concrete value that a placeholder stands for.
_UNDECIDABLE = ("not", "if", "enum", "const", "uniqueItems", "contains", "unevaluatedProperties", "unevaluatedItems")


def validate_matchers(expected: Json, *json_path: str | int) -> Json:
    """Return `expected` with the numeric operands of text matchers converted to text. Raises ManifestError."""
    if isinstance(expected, list):
        return [validate_matchers(item, *json_path, index) for index, item in enumerate(expected)]
    if not isinstance(expected, dict):
        return expected
    if matcher := parse_matcher(expected):
        return {matcher[0]: _validate_operand(*matcher, *json_path, matcher[0])}
    if key := next((key for key in expected if key.startswith("$")), None):
        fix = "a matcher must be the only key" if key in MATCHERS else f"unknown matcher; {suggest_name(key, MATCHERS)}"
        raise ManifestError(f"{fix} (for a literal key with $, wrap its object in $literal)", *json_path, key)
    return {key: validate_matchers(item, *json_path, key) for key, item in expected.items()}


def _is_number_pair(value: Json) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(is_number, value))


def _validate_operand(name: str, operand: Json, *json_path: str | int) -> Json:
    operand = coerce_number_to_text(operand) if name in _TEXT_MATCHERS else operand
    if name in _OPERAND_RULES and not _OPERAND_RULES[name][1](operand):
        raise ManifestError(f"{name} takes {_OPERAND_RULES[name][0]}", *json_path)
    if name == "$regex":
        try:
            safe_regex.compile_pattern(operand)
        except ValueError as error:
            raise ManifestError(str(error), *json_path) from None
    return operand if name == "$literal" else validate_matchers(operand, *json_path)


def find_schema_conflict(expected: JsonObject, schema: ArgumentSchema, *, only_listed: bool = False) -> str | None:
    """Describe how `expected` violates `schema`, if it does. With `only_listed`, required arguments may be absent."""
    if undeclared := next(_find_undeclared_properties(expected, schema.shape), None):
        return undeclared
    sample = _build_sample(expected, schema.shape, only_listed)
    if not _has_placeholder(sample):
        return schema.find_violation(sample)
    validator_class: Any = type(schema.validator)
    error = best_match(_extend_validator(validator_class)(schema.root, registry=Registry()).iter_errors(sample))
    return None if error is None else format_validation_error(error)


def _find_undeclared_properties(expected: Json, shape: SchemaShape) -> Iterator[str]:
    """The model is never told of an undeclared property, even if the schema would accept it."""
    if matcher := parse_matcher(expected):
        name, operand = matcher
        for option in {"$one_of": operand, "$optional": [operand], "$unordered": [operand]}.get(name, ()):
            yield from _find_undeclared_properties(option, shape)
    elif isinstance(expected, list):
        for item in expected:
            yield from _find_undeclared_properties(item, shape.items)
    elif isinstance(expected, dict):
        for key, item in expected.items():
            if key in shape.properties:
                yield from _find_undeclared_properties(item, shape.properties[key])
            elif shape.properties and not any(_is_key_permitted(key, node) for node in shape.nodes):
                yield f"the schema has no property {key!r} ({suggest_name(key, shape.properties)})"


def _is_key_permitted(key: str, node: JsonObject) -> bool:
    is_extensible = node.get("additionalProperties", False) is not False or "patternProperties" in node
    return is_extensible or key in node.get("required", ())


@dataclass(frozen=True)
class _Placeholder:
    """Stands for each of `options` in a sample, or without them for any value that `matcher` accepts."""

    matcher: JsonObject
    options: tuple[Json, ...] | None = None

    def __repr__(self) -> str:
        return repr(self.matcher)


def _build_sample(expected: Json, shape: SchemaShape, only_listed: bool = False) -> Json:
    if matcher := parse_matcher(expected):
        name, operand = matcher
        if name in ("$one_of", "$optional"):
            options = operand if name == "$one_of" else [] if operand is None else [operand]
            return _Placeholder(expected, tuple(_build_sample(option, shape) for option in options))
        if name == "$unordered":
            return _build_sample(operand, shape)
        return operand if name == "$literal" else _Placeholder(expected)
    if isinstance(expected, list):
        return [_build_sample(item, shape.items) for item in expected]
    if not isinstance(expected, dict):
        return expected
    required = {key for node in shape.nodes for key in node.get("required", ())}
    # An expected null also matches an omitted argument, and an unlisted one may be sent as null or as its default.
    listed = {key: item for key, item in expected.items() if item is not None or key in required}
    sample = {key: _build_sample(item, get_property_shape(shape, key)) for key, item in listed.items()}
    for key in required - expected.keys():
        child = get_property_shape(shape, key)
        if only_listed or child.defaults or any("null" in str(node.get("type")) for node in child.nodes):
            sample[key] = _Placeholder({"$any": True})
    return sample


def _has_placeholder(sample: Json) -> bool:
    items = sample.values() if isinstance(sample, dict) else sample if isinstance(sample, list) else ()
    return isinstance(sample, _Placeholder) or any(map(_has_placeholder, items))


@cache
def _extend_validator(base: Any) -> Any:
    """Derive a validator class that reports only the errors that hold for every value of a placeholder."""

    def check_keyword(keyword: str, validator: Any, rule: Json, sample: Json, node: Json) -> Iterator[ValidationError]:
        if isinstance(sample, _Placeholder) and sample.options is not None:
            for option in sample.options:
                yield from check_keyword(keyword, validator, rule, option, node)
        elif isinstance(sample, _Placeholder) and keyword in ("type", "enum", "const", "minimum", "maximum"):
            if not _is_satisfiable(sample.matcher, keyword, rule):
                yield ValidationError(f"{sample!r} matches nothing that `{keyword}: {rule!r}` allows")
        elif keyword == "oneOf" and _has_placeholder(sample):
            yield from base.VALIDATORS["anyOf"](validator, rule, sample, node)
        elif keyword not in _UNDECIDABLE or not _has_placeholder(sample):
            yield from base.VALIDATORS[keyword](validator, rule, sample, node) or ()

    return validators.extend(base, {keyword: partial(check_keyword, keyword) for keyword in base.VALIDATORS})  # type: ignore[no-untyped-call]


def _is_satisfiable(matcher: JsonObject, keyword: str, rule: Json) -> bool:
    if "$approx" in matcher:
        center, tolerance = (Fraction(str(number)) for number in matcher["$approx"])
        low, high = center - tolerance, center + tolerance
        if keyword in ("minimum", "maximum"):
            return high >= Fraction(str(rule)) if keyword == "minimum" else low <= Fraction(str(rule))
        if (keyword, rule) == ("type", "integer"):
            return math.ceil(low) <= high
    if keyword == "type":
        types = _MATCHED_TYPES.get(next(iter(matcher)))
        return types is None or not set(types).isdisjoint(rule if isinstance(rule, list) else [rule])
    if keyword in ("enum", "const"):
        return any(is_match(matcher, value, _EMPTY_SHAPE) for value in (rule if keyword == "enum" else [rule]))
    return True
