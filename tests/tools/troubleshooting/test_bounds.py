"""Calls that the tools reject before sending any request."""

import asyncio
import json
import os

import pytest
import yaml
from aiohttp import web

from tests.support.suites import ROOT, call_outside_event_loop
from tests.support.tools import UUID, call_tool, get_error_kind, run_proxy
from toolqual.host import ToolError
from toolqual.tools.troubleshooting import Login, Scope, host_for, read, write

EVALUATIONS = write.Evaluations(
    component=str(ROOT / "components" / "evaluate.yaml"),
    suites={name: f"manifests/{name}.yaml" for name in ("weather", "quickstart", "troubleshooting")},
)
pytestmark = pytest.mark.integration
GRANT_ALL = write.Policy(submit_evaluation=True, cancel_operation=True, publish_artifact=True)


@pytest.fixture
def request_paths():
    return []


@pytest.fixture
def scope(request_paths):
    """A scope on a server that records each request and returns HTTP 403."""

    async def reject_login(request, _forward):
        request_paths.append(request.path)
        return web.Response(status=403)

    with run_proxy(None, reject_login) as url:
        yield Scope(owner="acme", project="vision", operations=[UUID], login=Login(url))


def build_write_calls(scope, policy, directory):
    (directory / "report.md").write_text("findings")
    return [
        (write.submit_evaluation(scope, EVALUATIONS, policy, intent="1"), {"suite": "weather", "model": "m"}),
        (write.cancel_operation(scope, policy), {"operation_id": UUID}),
        (
            write.publish_artifact(scope, write.Workspace(directory), policy),
            {"operation_id": UUID, "path": "report.md"},
        ),
    ]


def test_shipped_tools_file_equals_package_definitions(scope, tmp_path):
    host = host_for(
        read.inspect_python_runtime(read.Sandbox(owner="acme", project="vision", run_uuid=UUID)),
        read.fixture_statistic(read.read_fixtures(ROOT / "manifests" / "fixtures")),
        read.operation_status(scope),
        *(tool for tool, _ in build_write_calls(scope, GRANT_ALL, tmp_path)),
    )
    shipped = yaml.safe_load((ROOT / "manifests" / "tools" / "troubleshooting.yaml").read_text())
    # As text, since a model sees the keys in their order.
    assert json.dumps(shipped) == json.dumps(host.tools.definitions)


async def decline_call(_arguments):
    return False


@pytest.mark.parametrize(
    "grant",
    [False, "yes", lambda arguments: "no", decline_call, lambda arguments: asyncio.sleep(60)],
    ids=["by default", "not True", "callback returns non-True", "declined", "timeout"],
)
def test_write_without_grant_sends_no_request(scope, request_paths, tmp_path, grant):
    grants = dict.fromkeys(("submit_evaluation", "cancel_operation", "publish_artifact"), grant) if grant else {}
    for tool, arguments in build_write_calls(scope, write.Policy(**grants, approval_timeout_s=0.02), tmp_path):
        receipt = call_tool(tool, **arguments)
        assert (get_error_kind(receipt), receipt.is_denied_by_tool) == ("not_permitted", True)
    assert request_paths == []


def test_policy_callback_exception_grants_nothing(scope, request_paths):
    tool = write.cancel_operation(scope, write.Policy(cancel_operation=lambda arguments: 1 / 0))
    assert (get_error_kind(call_tool(tool, operation_id=UUID)), request_paths) == ("execution_failed", [])


def test_grant_applies_to_one_tool_and_cannot_mutate_arguments(scope, request_paths, tmp_path):
    def mutate_arguments(arguments):
        return arguments.update(operation_id="f" * 32) is None

    errors = [
        call_tool(tool, **arguments).error
        for tool, arguments in build_write_calls(scope, write.Policy(cancel_operation=mutate_arguments), tmp_path)
    ]
    assert errors == ["not_permitted", "unavailable", "not_permitted"]
    assert request_paths == [f"/api/v1/acme/vision/runs/{UUID}"]


@pytest.mark.parametrize("path", ["report.md", "./report.md", "././report.md", ".//report.md"])
def test_path_alias_does_not_bypass_policy(scope, request_paths, tmp_path, path):
    policy = write.Policy(publish_artifact=lambda call: call["path"] != "report.md")
    tool, arguments = build_write_calls(scope, policy, tmp_path)[-1]
    assert (get_error_kind(call_tool(tool, **arguments | {"path": path})), request_paths) == ("not_permitted", [])


def test_operation_outside_scope_sends_no_request(scope, request_paths, tmp_path):
    for tool, arguments in [(read.operation_status(scope), {}), *build_write_calls(scope, GRANT_ALL, tmp_path)[1:]]:
        assert get_error_kind(call_tool(tool, **arguments | {"operation_id": "f" * 32})) == "not_permitted"
    assert request_paths == []


def test_rejected_login_is_backend_failure(scope):
    receipt = call_tool(read.operation_status(scope), operation_id=UUID)
    assert (get_error_kind(receipt), receipt.is_backend_failure) == ("unavailable", True)


@pytest.mark.parametrize(
    "changes",
    [{"model": "{{ globals.uuid }}"}, {"model": "m\n"}, {"suite": "/etc/x"}, {"trials": 11}, {"queue": "gpu"}],
    ids=str,
)
def test_bounded_tool_validates_without_host_schema(scope, request_paths, changes):
    tool = write.submit_evaluation(scope, EVALUATIONS, GRANT_ALL, intent="1")
    with pytest.raises(ToolError) as raised:
        call_outside_event_loop(asyncio.run, tool({"suite": "weather", "model": "m"} | changes))
    assert (raised.value.kind, request_paths) == ("invalid_arguments", [])


@pytest.mark.parametrize(
    "path",
    [
        *("../secret.md", "notes/../../secret.md", "{root}/secret.md", "link.md", "linked/secret.md", "hard.md"),
        *(".hidden.md", "other.txt", "large.md", "missing.md", "directory.md", "pipe.md", "notes//a.md", ""),
    ],
)
def test_publish_artifact_refuses_all_but_approved_regular_files(scope, request_paths, tmp_path, path):
    directory, secret = tmp_path / "workspace", tmp_path / "secret.md"
    (directory / "notes").mkdir(parents=True)
    for file in (
        secret,
        tmp_path / "twin.md",
        directory / ".hidden.md",
        directory / "other.txt",
        directory / "notes" / "a.md",
    ):
        file.write_text("text")
    (directory / "large.md").write_text("x" * 11)
    (directory / "link.md").symlink_to(secret)
    (directory / "linked").symlink_to(tmp_path)
    (directory / "hard.md").hardlink_to(tmp_path / "twin.md")
    (directory / "directory.md").mkdir()
    os.mkfifo(directory / "pipe.md")
    workspace = write.Workspace(directory, ["*.md"], max_bytes=10)

    receipt = call_tool(
        write.publish_artifact(scope, workspace, GRANT_ALL), operation_id=UUID, path=path.format(root=tmp_path)
    )
    assert (get_error_kind(receipt), request_paths) == ("not_permitted", [])
    assert workspace.read_file("./notes/a.md") == ("notes/a.md", b"text")
