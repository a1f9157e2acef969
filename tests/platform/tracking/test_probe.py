import json

import pytest

from tests.support.compliant_model import respond_compliantly
from tests.support.polyaxonfiles import COMPONENTS, get_declared_outputs, submit_operation

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("polyaxon")]
COMPONENT = COMPONENTS / "probe.yaml"


def test_probe_job_succeeds_with_failed_check_and_logs_each_check(stack, endpoint):
    endpoint.handler = lambda body: respond_compliantly(body | {"parallel_tool_calls": True})
    uuid = submit_operation(stack, COMPONENT, base_url=endpoint.url, model="scripted")

    run = stack.wait_for_run(uuid)
    assert run.status == "succeeded", stack.get_logs(uuid)
    checks = json.loads((stack.get_outputs_directory(uuid) / "probe.json").read_text())["checks"]
    assert {name: run.outputs[name] for name in checks} == {name: check["status"] for name, check in checks.items()}
    assert (run.outputs["probe_status"], run.outputs["failed_checks"]) == ("fail", ["single_call"])
    assert run.outputs.keys() == get_declared_outputs(COMPONENT)
    assert endpoint.headers[0]["Authorization"] == f"Bearer {stack.api_key}"
