"""The probe through the Responses and Anthropic APIs."""

import json

import pytest

from tests.support.compliant_model import respond_compliantly
from tests.support.suites import invoke_cli

pytestmark = pytest.mark.integration


def convert_to_chat(body):
    """Convert the fields that the compliant mock model reads."""
    history = body.get("input") or body["messages"]
    last = history[-1]
    result = last.get("output") or (last["content"][0]["content"] if isinstance(last["content"], list) else None)
    chat = {"messages": [*history, {"role": "tool" if result else "user", "content": result}]}
    chat["tools"] = [
        {"function": {**tool, "parameters": tool.get("parameters") or tool["input_schema"]}} for tool in body["tools"]
    ]
    choice = body.get("tool_choice", "auto")
    choice = choice if isinstance(choice, dict) else {"type": choice}
    chat["tool_choice"] = {"function": choice} if "name" in choice else choice["type"].replace("any", "required")
    chat["parallel_tool_calls"] = body.get("parallel_tool_calls", not choice.get("disable_parallel_tool_use"))
    return chat


@pytest.mark.parametrize("api", ["responses", "anthropic"])
@pytest.mark.parametrize(("ignored_choice", "expected_failures"), [(None, {}), ("none", {"tool_choice_none": "fail"})])
def test_probe_fails_only_the_check_of_the_ignored_choice(endpoint, tmp_path, api, ignored_choice, expected_failures):
    def handle(body):
        chat = convert_to_chat(body)
        return respond_compliantly(chat | {"tool_choice": "auto"} if chat["tool_choice"] == ignored_choice else chat)

    endpoint.handler = handle
    options = ["--base-url", endpoint.url, "--model", "m", "--api", api, "--header", "api-key=mine"]
    result = invoke_cli("probe", *options, "--out", tmp_path)
    record = json.loads((tmp_path / "probe.json").read_text())
    assert {
        name: check["status"] for name, check in record["checks"].items() if check["status"] != "pass"
    } == expected_failures
    assert (result.exit_code, record["inputs"]["api"], endpoint.headers[0]["api-key"]) == (
        len(expected_failures),
        api,
        "mine",
    )
