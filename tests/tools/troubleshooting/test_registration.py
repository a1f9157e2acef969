"""The tools as a suite's backends, and in the example application."""

import json
import os
import platform
import re
import subprocess
import sys
from functools import cache

import pytest
from aiohttp import web

from tests.support.endpoint import build_call, reply_with_calls
from tests.support.polyaxon_client import invoke_cli_with_host
from tests.support.suites import ROOT, get_user_message, write_manifest
from tests.support.tools import UUID, run_proxy
from toolqual.errors import InputError
from toolqual.manifest.loader import load_suite
from toolqual.results.reader import read_run
from toolqual.runner.settings import RunSettings
from toolqual.tools.troubleshooting.registration import (
    connect_builtins,
    load_suite_with_builtins,
    parse_sandbox_reference,
    requires_sandbox,
)

LIVE_MANIFEST = ROOT / "manifests" / "troubleshooting-live.yaml"
TOOLS = {"file": str(ROOT / "manifests" / "tools" / "troubleshooting.yaml")}
SANDBOX_VARIABLES = {"SANDBOX_OWNER": "acme", "SANDBOX_PROJECT": "vision", "SANDBOX_RUN_UUID": UUID}
CASE = {"id": "one", "user": "Hello.", "expect": {"calls": []}}
SETTINGS = RunSettings(base_url="http://127.0.0.1:9", model="m")


@cache
def load_live_cases():
    return load_suite_with_builtins(LIVE_MANIFEST).cases


def respond_as_expected(body):
    """Make the calls that the live suite expects, then answer with the tool results."""
    if results := [message["content"] for message in body["messages"] if message["role"] == "tool"]:
        return " ".join(results)
    (case,) = (case for case in load_live_cases() if case.messages[0]["content"] == get_user_message(body))
    calls = [build_call(each.name, resolve_matchers(each.arguments or {})) for each in case.expect.listed_calls]
    return reply_with_calls(*calls) if calls else "Out of memory, or 192."


def resolve_matchers(arguments):
    resolved = {
        name: value.get("$one_of", [None])[0] if isinstance(value, dict) else value for name, value in arguments.items()
    }
    return {name: value for name, value in resolved.items() if value is not None}


@pytest.fixture
def polyaxon_host(stand_in_url):
    """One host for the API and the sandbox, as on a cluster. Its project has no operations, and it accepts no write."""

    async def route_request(request, forward):
        assert request.method == "GET" or request.path.endswith("/exec")
        return web.json_response({"name": "vision"}) if request.path == "/api/v1/acme/vision" else await forward()

    with run_proxy(stand_in_url, route_request) as url:
        yield url


@pytest.fixture
def run_live(endpoint, polyaxon_host, tmp_path):
    endpoint.handler = respond_as_expected
    arguments = ["run", LIVE_MANIFEST, "--base-url", endpoint.url, "--model", "scripted", "--out", tmp_path / "out"]
    return lambda *options, **variables: invoke_cli_with_host(
        polyaxon_host, *arguments, *options, env=SANDBOX_VARIABLES | variables
    )


@pytest.mark.integration
def test_live_suite_passes_on_real_backends(run_live, tmp_path):
    result = run_live("--fixture-image", "python:3")
    run = read_run(tmp_path / "out")
    assert {trial.case: trial.reason for trial in run.trials if trial.outcome != "pass"} == {}
    assert (result.exit_code, len(run.trials), run.summary.inputs.fixture_image) == (0, 12, "python:3")
    (version,) = (trial for trial in run.trials if trial.case == "runtime-version")
    assert platform.python_version() in run.record(version).conversation.answer


@pytest.mark.integration
def test_unavailable_sandbox_is_tool_error_and_keeps_selection_accuracy(run_live, polyaxon_host, tmp_path):
    result = run_live(TOOLQUAL_SANDBOX_STAND_IN=f"{polyaxon_host}/gone")
    run = read_run(tmp_path / "out")
    failed = [trial for trial in run.trials if trial.outcome != "pass"]
    assert [(trial.outcome, trial.cause, "runtime" in trial.tags) for trial in failed] == [("error", "tool", True)] * 3
    assert (result.exit_code, run.summary.metrics["selection_accuracy"]) == (3, 1)


@pytest.mark.integration
def test_missing_variable_passes_check_and_fails_run_before_any_request(run_live, endpoint, tmp_path):
    assert (
        invoke_cli_with_host(
            "http://127.0.0.1:9", "check", LIVE_MANIFEST, env=dict.fromkeys(SANDBOX_VARIABLES)
        ).exit_code
        == 0
    )
    result = run_live(SANDBOX_RUN_UUID=None)
    assert (result.exit_code, endpoint.requests, (tmp_path / "out").exists()) == (2, [], False)
    assert "SANDBOX_RUN_UUID is not set" in result.stderr


def load_builtin_suite(directory, tool, **backend):
    backends = {tool: {"builtin": tool, **backend}}
    return load_suite_with_builtins(write_manifest(directory / "suite.json", [CASE], tools=TOOLS, backends=backends))


@pytest.mark.parametrize(
    ("tool", "variable"), [("submit_evaluation", "TOOLQUAL_EVALUATIONS"), ("publish_artifact", "TOOLQUAL_WORKSPACE")]
)
def test_connect_granted_write_requires_allow_writes_and_its_variable(tmp_path, tool, variable):
    suite, sandbox = (
        load_builtin_suite(tmp_path, tool, grant=True),
        parse_sandbox_reference(f"acme/vision/{UUID}", None),
    )
    with pytest.raises(InputError, match="`allow_writes`"):
        connect_builtins(suite, SETTINGS, sandbox=sandbox)
    with pytest.raises(InputError, match=f"{variable} is not set"):
        connect_builtins(suite, SETTINGS, sandbox=sandbox, allow_writes=True)


@pytest.mark.parametrize(
    ("tool", "backend", "message"),
    [
        ("operation_status", {"builtin": "operation_state"}, "did you mean `operation_status`"),
        ("operation_status", {"python": "a.py:b"}, "either `python` or `builtin`"),
        ("operation_status", {"builtin": None, "python": "a.py:b", "grant": True}, "go with `builtin`"),
        ("operation_status", {"grant": True}, "nothing to grant"),
        ("operation_status", {"timeout": 3}, "own timeout"),
        ("operation_status", {"builtin": "inspect_python_runtime"}, "has no parameter 'operation_id'"),
        ("operation_status", {"builtin": "publish_artifact"}, "needs 'path'"),
        ("fixture_statistic", {}, "`fixtures: DIRECTORY`"),
        ("fixture_statistic", {"fixtures": "absent"}, "has no .csv file"),
    ],
)
def test_load_invalid_builtin_entry_raises(tmp_path, tool, backend, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load_builtin_suite(tmp_path, tool, **backend)


@pytest.mark.integration
def test_example_answers_through_tools_and_prompts_before_write(endpoint, polyaxon_host, tmp_path):
    reply = reply_with_calls(
        build_call("inspect_python_runtime"), build_call("cancel_operation", {"operation_id": UUID})
    )
    endpoint.handler = lambda body: respond_as_expected(body) if body["messages"][-1]["role"] == "tool" else reply
    command = [sys.executable, ROOT / "examples" / "troubleshoot.py", endpoint.url, "scripted", "Which Python?"]
    no_telemetry = {"POLYAXON_DISABLE_ERRORS_REPORTING": "true", "POLYAXON_INTERVALS_COMPATIBILITY_CHECK": "-1"}
    environment = (
        os.environ | SANDBOX_VARIABLES | no_telemetry | {"POLYAXON_HOST": polyaxon_host, "HOME": str(tmp_path)}
    )
    result = subprocess.run(command, input="n\n", env=environment, capture_output=True, text=True, timeout=120)

    assert result.returncode == 0, result.stderr
    runtime, refusal = result.stdout.split(" ", 1)
    assert (json.loads(runtime)["version"], json.loads(refusal)["error"]) == (
        platform.python_version(),
        "not_permitted",
    )
    assert f"Stop operation {UUID}?" in result.stderr


def test_load_suite_without_builtins_rejects_builtin_backend():
    with pytest.raises(InputError, match="no tool 'inspect_python_runtime' is built in"):
        load_suite(LIVE_MANIFEST)


@pytest.mark.parametrize(("tool", "expected"), [("inspect_python_runtime", True), ("operation_status", False)])
def test_requires_sandbox_only_for_inspect_python_runtime(tmp_path, tool, expected):
    assert requires_sandbox(load_builtin_suite(tmp_path, tool)) is expected
