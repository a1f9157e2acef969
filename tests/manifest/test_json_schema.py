import json

import pytest
from jsonschema import Draft7Validator

from tests.support.suites import ROOT, TOOLS, build_weather_case, write_manifest
from toolqual.errors import InputError
from toolqual.manifest.files import read_document
from toolqual.manifest.json_schema import build_manifest_schema
from toolqual.manifest.loader import load_suite
from toolqual.matching.matchers import MATCHERS

SCHEMA = json.loads(json.dumps(build_manifest_schema()))
VALIDATOR = Draft7Validator(SCHEMA)


def expect_city(expected):
    return {"expect": {"calls": [{"name": "weather", "arguments": {"city": expected}}]}}


def write_test_manifest(tmp_path, case, suite):
    return write_manifest(tmp_path / "m.json", **{"cases": [build_weather_case("Oslo", **case)], **suite})


def test_schema_is_valid_and_describes_every_key_and_matcher():
    Draft7Validator.check_schema(SCHEMA)
    definitions = {"manifest": SCHEMA, **SCHEMA["definitions"]}
    keys = {
        (name, key): value
        for name, definition in definitions.items()
        for key, value in definition.get("properties", {}).items()
    }
    assert [location for location, value in keys.items() if not value.get("description")] == []
    assert definitions["Matcher"]["properties"].keys() == MATCHERS.keys()


@pytest.mark.integration
@pytest.mark.parametrize("file", sorted((ROOT / "manifests").glob("*.yaml")), ids=lambda path: path.name)
def test_schema_accepts_shipped_manifest(file):
    VALIDATOR.validate(read_document(file))


@pytest.mark.parametrize(
    ("case", "suite"),
    [
        ({"id": 3.1, "tags": "one", "expect": {"calls": "any", "never": "erase", "answer": {"contains": 3}}}, {}),
        ({"user": None, "messages": [{"role": "user", "content": "Hi"}], "request": {"seed": None}}, {}),
        ({"results": {"weather": [{"fault": "timeout", "when": {"city": {"$regex": "O"}}}, {"value": None}]}}, {}),
        (expect_city({"$one_of": ["a", {"$optional": {"$loose": "b"}}, {"$literal": "c"}]}), {}),
        ({}, {"$schema": "manifest.schema.json", "tools": [{"type": "function", "function": TOOLS[0]}]}),
        ({}, {"request": {"tool_choice": "auto", "temperature": 0, "extra_body": {"x": 1}}}),
        ({}, {"gate": {"floors": {"task_success": 1}}}),
        ({}, {"tools": [*TOOLS, {"name": "a.b", "inputSchema": {}, "title": "A"}, {"python": "shlex:quote"}]}),
    ],
)
def test_schema_accepts_loadable_manifest(tmp_path, case, suite):
    file = write_test_manifest(tmp_path, case, suite)
    assert len(load_suite(file).cases) == 1
    VALIDATOR.validate(read_document(file))


@pytest.mark.parametrize(
    ("case", "suite"),
    [
        ({"tag": []}, {}),
        ({"user": None}, {}),
        ({"messages": [{"role": "user", "content": "Hi"}]}, {}),
        ({"user": None, "messages": [{"role": "usr", "content": "Hi"}]}, {}),
        ({"critical": "yes"}, {}),
        ({"expect": {"calls": "none"}}, {}),
        ({"expect": {"calls": None}}, {}),
        ({"expect": {"answer": {"contain": ["a"]}}}, {}),
        ({"results": {"weather": {"degrees": 1}}}, {}),
        ({"results": {"weather": {"fault": "broken"}}}, {}),
        (expect_city({"$oneof": ["a"]}), {}),
        (expect_city({"$one_of": [{"$approx": 2}]}), {}),
        (expect_city({"$any": True, "x": 1}), {}),
        ({}, {"cases": []}),
        ({}, {"cases": {"path": "cases.jsonl"}}),
        ({}, {"prompt": ["a"]}),
        ({}, {"tools": [{"name": "weather", "params": {}}]}),
        ({}, {"request": {"temprature": 0}}),
        ({}, {"request": {"max_tokens": "50"}}),
        ({}, {"request": {"tool_choice": "weather"}}),
        ({}, {"gate": {"floors": {"task_sucess": 0.5}}}),
        ({}, {"gate": {"margin": 2}}),
        ({}, {"backends": {"weather": {"timeout": 3}}}),
        ({}, {"trials": 0}),
    ],
)
def test_schema_and_loader_reject_invalid_manifest(tmp_path, case, suite):
    file = write_test_manifest(tmp_path, case, suite)
    with pytest.raises(InputError):
        load_suite(file)
    assert not VALIDATOR.is_valid(read_document(file))
