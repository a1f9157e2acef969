"""The mcp_tools files hold one tool list of the `mcp` 2.4 server: as it was sent, and as `model_dump_json` saves it."""

import json
from pathlib import Path

import pytest

from tests.support.endpoint import build_call, reply_with_calls
from tests.support.suites import TOOLS, build_weather_case, respond_correctly, write_manifest
from toolqual.errors import InputError
from toolqual.manifest.loader import load_suite

DATA_DIRECTORY = Path(__file__).parent
MCP_TOOL_LIST = json.loads((DATA_DIRECTORY / "mcp_tools_reply.json").read_text())
WEATHER = TOOLS[0]
NAME_AND_DESCRIPTION = {"name": "weather", "description": WEATHER["description"]}
BACKEND_SOURCE = '''
from helpers_{0} import DEGREES

def weather(city: str, days: int = 1):
    """Get the weather."""
    return DEGREES
'''


def load_with_tools(tmp_path, document, case=None):
    (tmp_path / "t.json").write_text(json.dumps(document))
    cases = [case or {"id": "a", "user": "a", "expect": {}}]
    return load_suite(write_manifest(tmp_path / "m.json", cases, tools={"file": "t.json"}))


@pytest.mark.parametrize(
    "document",
    [
        [{"type": "function", "function": WEATHER}],
        [{"type": "function", **WEATHER, "strict": None}],
        [{**NAME_AND_DESCRIPTION, "input_schema": WEATHER["parameters"], "cache_control": {"type": "ephemeral"}}],
        [{"type": "custom", **NAME_AND_DESCRIPTION, "input_schema": WEATHER["parameters"], "defer_loading": False}],
        {"tools": [{**NAME_AND_DESCRIPTION, "inputSchema": WEATHER["parameters"], "title": "Weather", "_meta": {}}]},
    ],
)
def test_every_tool_format_produces_same_json(tmp_path, document):
    assert load_with_tools(tmp_path, document).tools.json == load_with_tools(tmp_path, [WEATHER]).tools.json


@pytest.mark.parametrize(
    "document",
    [
        MCP_TOOL_LIST,
        {"jsonrpc": "2.0", "id": 1, "result": MCP_TOOL_LIST},
        json.loads((DATA_DIRECTORY / "mcp_tools_dump.json").read_text()),
    ],
)
def test_saved_mcp_reply_loads_as_tools_file(tmp_path, document):
    tools = load_with_tools(tmp_path, document).tools
    assert list(tools) == ["weather_get", "ping"]
    assert json.dumps(tools.definitions[0]["parameters"]) == json.dumps(MCP_TOOL_LIST["tools"][0]["inputSchema"])


@pytest.mark.integration
def test_case_accepts_mcp_tool_name(tmp_path, endpoint, run_suite):
    def build_case(name):
        past_call = {"id": "1", "function": {"name": name, "arguments": {"city": "Lima"}}}
        history = [
            {"role": "assistant", "tool_calls": [past_call]},
            {"role": "tool", "tool_call_id": "1", "content": "9"},
        ]
        return {
            "id": "a",
            "messages": [*history, {"role": "user", "content": "Oslo"}],
            "results": {name: {"value": 21}},
            "request": {"tool_choice": {"type": "function", "function": {"name": name}}},
            "expect": {"calls": [{"name": name, "arguments": {"city": "Oslo"}}]},
        }

    mcp_identities, normalized_identities = (
        load_with_tools(tmp_path, MCP_TOOL_LIST, build_case(name)).identities for name in ("weather.get", "weather_get")
    )
    endpoint.set_replies(reply_with_calls(build_call("weather_get", {"city": "Oslo", "unit": "celsius"})), "21")
    (trial,) = run_suite([build_case("weather.get")], {"tools": MCP_TOOL_LIST["tools"]}).run.trials
    assert (trial.outcome, mcp_identities) == ("pass", normalized_identities)
    assert "weather.get" not in json.dumps(endpoint.requests)


@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        (MCP_TOOL_LIST | {"nextCursor": "2"}, "nextCursor: this is only one page"),
        ({"jsonrpc": "2.0", "error": {"message": "No session"}}, "no result.*No session"),
        ([{"name": name, "inputSchema": {}} for name in ("a.b", "a/b")], "two tools are named 'a_b'"),
        ([{"type": "web_search"}], "only functions"),
        ([{**WEATHER, "input_schema": {}}], "keep one"),
        ([{**WEATHER, "input_examples": [{"city": "Oslo"}]}], "does not send it"),
        ([{"name": "a", "inputSchema": {"required": "a"}}], r"\[0\].inputSchema.required"),
    ],
)
def test_load_suite_rejects_incomplete_or_unsupported_tools(tmp_path, document, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_with_tools(tmp_path, document)


@pytest.fixture
def source_files(tmp_path):
    """The backend's file, and a module that it imports. The module name is unique because imports are cached."""
    (tmp_path / "app.py").write_text(BACKEND_SOURCE.format(tmp_path.name))
    (tmp_path / f"helpers_{tmp_path.name}.py").write_text("DEGREES = 21\n")
    return tmp_path / "app.py", tmp_path / f"helpers_{tmp_path.name}.py"


@pytest.mark.integration
def test_python_tool_supplies_definition_and_backend(source_files, endpoint, run_suite):
    endpoint.handler = respond_correctly
    (trial,) = run_suite([build_weather_case("Oslo", results={})], {"tools": [{"python": "app.py:weather"}]}).run.trials
    definition = endpoint.requests[0]["tools"][0]["function"]
    assert (definition["description"], definition["parameters"]["required"]) == ("Get the weather.", ["city"])
    assert (trial.outcome, endpoint.requests[1]["messages"][-1]["content"]) == ("pass", "21")


def test_tools_override_keeps_python_backend(source_files, tmp_path):
    manifest = write_manifest(tmp_path / "m.json", [build_weather_case("Oslo")], tools=[{"python": "app.py:weather"}])
    (tmp_path / "t.json").write_text(json.dumps([{"name": "weather", "parameters": {"properties": {"city": {}}}}]))
    assert load_suite(manifest, tools=tmp_path / "t.json").backend_revisions == load_suite(manifest).backend_revisions


def test_backend_revision_covers_code_and_imports_but_not_formatting(source_files, tmp_path):
    tools, backends = [{"name": "weather", "parameters": {"properties": {"city": {}}}}], {"python": "app.py:weather"}
    manifest = write_manifest(
        tmp_path / "m.json", [build_weather_case("Oslo")], tools=tools, backends={"weather": backends}
    )

    def is_revision_changed(file, old, new):
        original_revision = load_suite(manifest).compute_settings_revision()
        file.write_text(file.read_text().replace(old, new))
        return load_suite(manifest).compute_settings_revision() != original_revision

    app, helpers = source_files
    assert not is_revision_changed(app, "return DEGREES", "return (DEGREES)  # Celsius\n")
    assert is_revision_changed(app, "days: int = 1", "days: int = 2")
    assert is_revision_changed(helpers, "21", "22")
