"""Overrides of the keywords that `jsonschema` validates incorrectly, slowly or without a timeout."""

import math
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from fractions import Fraction
from functools import cache, partial
from typing import Any

from jsonschema import Draft7Validator, ValidationError, validators
from referencing.jsonschema import lookup_recursive_ref

from toolqual.host.schema.patterns import matches_pattern
from toolqual.jsontext import Json, JsonObject, is_number
from toolqual.safe_regex import PatternLimitError

type _Errors = Iterator[ValidationError]
type _Keyword = Callable[[Any, Json, Json, JsonObject], _Errors]

# In `time.thread_time()` seconds. Validation needs a deadline because a recursive union takes exponential time.
CPU_DEADLINE: ContextVar[float] = ContextVar("cpu_deadline", default=math.inf)
COST_LIMIT_MESSAGE = "the tool's schema is too costly to check on these arguments; simplify its recursive unions"
REFERENCE_KEYWORDS = ("$ref", "$dynamicRef", "$recursiveRef")
_LEAF_KEYWORDS = frozenset({"type", "enum", "const", "format", "minimum", "maximum", "minLength", "maxLength"})
_NULL_REJECTING_KEYWORDS = ("type", "enum", "const", "allOf", "anyOf", "oneOf", "$ref")


@cache
def create_validator_class(dialect: Any) -> Any:
    keywords: dict[str, _Keyword] = {
        "dependencies": Draft7Validator.VALIDATORS["dependencies"],  # a schema without `$schema` may be draft 7
        **dialect.VALIDATORS,
        "properties": _check_properties,
        "pattern": _check_pattern,
        "patternProperties": _check_pattern_properties,
        "additionalProperties": _check_additional_properties,
        "multipleOf": _check_multiple_of,
    }
    if "unevaluatedProperties" in keywords:
        keywords["unevaluatedProperties"] = _check_unevaluated_properties
    keywords |= {name: partial(_check_with_deadline, keywords[name]) for name in REFERENCE_KEYWORDS if name in keywords}
    keywords |= {name: partial(_check_unless_nullable, keywords[name]) for name in _NULL_REJECTING_KEYWORDS}
    return validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]


def _check_with_deadline(check: _Keyword, validator: Any, rule: Json, instance: Json, schema: JsonObject) -> _Errors:
    if time.thread_time() > CPU_DEADLINE.get():
        raise PatternLimitError(COST_LIMIT_MESSAGE)
    return check(validator, rule, instance, schema)


def _check_unless_nullable(check: _Keyword, validator: Any, rule: Json, instance: Json, schema: JsonObject) -> _Errors:
    """Support OpenAPI's `nullable`."""
    return iter(()) if instance is None and schema.get("nullable") is True else check(validator, rule, instance, schema)


def _check_properties(validator: Any, rules: JsonObject, instance: Json, _schema: JsonObject) -> _Errors:
    for key, rule in rules.items() if isinstance(instance, dict) else ():
        if key in instance and not _is_valid_leaf(validator, rule, instance[key]):
            yield from validator.descend(instance[key], rule, path=key, schema_path=key)


def _is_valid_leaf(validator: Any, rule: Json, value: Json) -> bool:
    """Fast path for a `rule` without subschemas. It avoids `descend`, whose new validator is most of the cost."""
    if not isinstance(rule, dict):
        return False
    for name, operand in rule.items():
        if check := validator.VALIDATORS.get(name):
            if name not in _LEAF_KEYWORDS:
                return False
            for _ in check(validator, operand, value, rule):
                return False
    return True


def _check_pattern(_validator: object, pattern: str, instance: Json, _schema: JsonObject) -> _Errors:
    if isinstance(instance, str) and not matches_pattern(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _check_multiple_of(_validator: object, divisor: float, instance: Json, _schema: JsonObject) -> _Errors:
    # In binary floating point, 19.99 is not a multiple of 0.01.
    if is_number(instance) and Fraction(str(instance)) % Fraction(str(divisor)):
        yield ValidationError(f"{instance!r} is not a multiple of {divisor}")


def _check_pattern_properties(validator: Any, rules: JsonObject, instance: Json, _schema: JsonObject) -> _Errors:
    for key in instance if isinstance(instance, dict) else ():
        for pattern, rule in rules.items():
            if matches_pattern(pattern, key):
                yield from validator.descend(instance[key], rule, path=key, schema_path=pattern)


def _find_undeclared_keys(instance: JsonObject, schema: JsonObject) -> list[str]:
    names, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    return [key for key in instance if key not in names and not any(matches_pattern(each, key) for each in patterns)]


def _check_additional_properties(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> _Errors:
    if isinstance(instance, dict) and (keys := _find_undeclared_keys(instance, schema)):
        undeclared = {key: instance[key] for key in keys}
        yield from Draft7Validator.VALIDATORS["additionalProperties"](validator, rule, undeclared, {})


def _check_unevaluated_properties(validator: Any, rule: Json, instance: Json, schema: JsonObject) -> _Errors:
    if isinstance(instance, dict):
        siblings = {key: value for key, value in schema.items() if key != "unevaluatedProperties"}
        evaluated = _find_evaluated_keys(validator, instance, siblings)
        yield from _check_additional_properties(validator, rule, instance, {"properties": evaluated})


def _find_evaluated_keys(validator: Any, instance: JsonObject, schema: Json) -> set[str]:
    """Return the keys that `schema` evaluates, directly or through a branch that `instance` satisfies."""

    def is_satisfied(branch: Json) -> bool:
        return next(validator.descend(instance, branch), None) is None

    if not isinstance(schema, dict):
        return set()
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        return set(instance)
    branches = [*schema.get("allOf", ()), *filter(is_satisfied, (*schema.get("anyOf", ()), *schema.get("oneOf", ())))]
    branches += [branch for key, branch in schema.get("dependentSchemas", {}).items() if key in instance]
    if "if" in schema:
        branches += [schema["if"], schema.get("then")] if is_satisfied(schema["if"]) else [schema.get("else")]
    keys = instance.keys() - _find_undeclared_keys(instance, schema)
    for name in schema.keys() & REFERENCE_KEYWORDS:
        resolver = validator._resolver
        target = lookup_recursive_ref(resolver) if name == "$recursiveRef" else resolver.lookup(schema[name])
        keys |= _find_evaluated_keys(validator.evolve(_resolver=target.resolver), instance, target.contents)
    return keys.union(*(_find_evaluated_keys(validator, instance, branch) for branch in branches))
