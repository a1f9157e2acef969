"""generated_schemas.jsonl has the schemas that zod 3.24 with zod-to-json-schema, zod 4.7 and pydantic 2.14 emit for
model-serialized definitions, and each library's own verdict on each call."""

import json
from pathlib import Path

import pytest

from toolqual import jsontext
from toolqual.host import Tool, Toolset
from toolqual.host.schema.lint import SchemaError
from toolqual.matching.matchers import find_mismatch

GENERATED = list(map(json.loads, Path(__file__).with_name("generated_schemas.jsonl").read_text().splitlines()))


def wrap_schema(schema, **root):
    return Tool("t", parameters={"properties": {"v": schema}, **root}).schema


@pytest.mark.parametrize("sample", GENERATED, ids=lambda sample: f"{sample['source']} {sample['name']}")
def test_generated_schema_is_sent_unchanged_and_agrees_with_its_library(sample):
    serialized = jsontext.dumps(sample["schema"])
    tool = Tool("t", parameters=sample["schema"])
    verdicts = [[arguments, tool.schema.find_violation(arguments) is None] for arguments, _ in sample["calls"]]
    assert verdicts == sample["calls"]
    assert serialized in Toolset([tool]).json


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"pattern": "^a$"}, "a", "a\n"),
        ({"pattern": "(?m)^a$"}, "a\nb", "ab"),
        ({"pattern": r"^[$.]\$$"}, ".$", "a$"),
        ({"pattern": r"^[\uD83D\uDE00-\uD83D\uDE4F]$"}, "😀", "a"),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": "^a$"}, "a", "a\n"),
        ({"patternProperties": {r"^\p{Lu}$": {"type": "integer"}}}, {"Å": 1, "å": ""}, {"Å": ""}),
        ({"patternProperties": {"^a$": {}}, "additionalProperties": False}, {"a": 1}, {"a\n": 1}),
        ({"allOf": [{"patternProperties": {r"^\p{L}$": {}}}], "unevaluatedProperties": False}, {"å": 1}, {"1": 1}),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"type": "string", "nullable": False}, "a", None),
        ({"type": "string", "format": "date"}, "soon", 1),
        ({"minimum": 1, "maximum": 1, "exclusiveMinimum": False}, 1, 0),
    ],
)
def test_keyword_follows_json_schema_semantics(schema, valid, invalid):
    argument_schema = wrap_schema(schema)
    assert (argument_schema.find_violation({"v": valid}), bool(argument_schema.find_violation({"v": invalid}))) == (
        None,
        True,
    )


@pytest.mark.parametrize(
    "schema",
    [
        {"minimum": 2, "maximum": 1},
        {"exclusiveMinimum": 1, "maximum": 1},
        {"minimum": 1, "maximum": 1, "exclusiveMaximum": True},
        {"minLength": 3, "maxLength": 2},
        {"minItems": 3, "maxItems": 2},
    ],
)
def test_lint_unsatisfiable_bounds_raises_with_path(schema):
    with pytest.raises(SchemaError, match="no value meets both") as raised:
        wrap_schema(schema)
    assert raised.value.path == ("properties", "v")


def test_lint_checks_definition_under_nonstandard_keyword():
    with pytest.raises(SchemaError, match="fix the JSON Schema"):
        wrap_schema({"$ref": "#/components/A"}, components={"A": {"type": "str"}})


@pytest.mark.parametrize(("chain_length", "fan_out"), [(40, 2), (2000, 1)])
@pytest.mark.integration
def test_lint_rejects_excessive_reference_expansion(chain_length, fan_out):
    chain = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * fan_out} for n in range(chain_length)}
    with pytest.raises(SchemaError, match="expand to over"):
        wrap_schema({"$ref": "#/$defs/d0"}, **{"$defs": chain | {f"d{chain_length}": {}}})


UNIT_OBJECT = {"properties": {"unit": {"$ref": "#/$defs/Unit"}}}


@pytest.mark.parametrize(
    ("schema", "expected", "default", "other"),
    [
        ({"$ref": "#/$defs/Unit", "default": "F"}, {}, "F", "C"),
        ({"allOf": [{"$ref": "#/$defs/Unit"}]}, {}, "C", "F"),
        ({"anyOf": [UNIT_OBJECT, {"type": "null"}]}, {"v": {}}, {"unit": "C"}, {"unit": "F"}),
        ({"prefixItems": [UNIT_OBJECT]}, {"v": [{}]}, [{"unit": "C"}], [{"unit": "F"}]),
        ({"items": [UNIT_OBJECT]}, {"v": [{}]}, [{"unit": "C"}], [{"unit": "F"}]),
    ],
)
def test_shape_uses_nearest_default_through_references_and_tuples(schema, expected, default, other):
    shape = wrap_schema(schema, **{"$defs": {"Unit": {"enum": ["C", "F"], "default": "C"}}}).shape
    assert find_mismatch(expected, {"v": default}, shape) is None
    assert find_mismatch(expected, {"v": other}, shape)
