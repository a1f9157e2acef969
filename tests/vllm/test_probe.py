"""The probe against vLLM's real server."""

import json

import pytest

from tests.vllm.scenarios import APIS, CALL, PARALLEL_CALLS, format_call
from toolqual.probe import fixes
from toolqual.probe.requests import NON_ASCII, RESULT_VALUE
from toolqual.probe.runner import run_probe
from toolqual.probe.session import ProbeSettings

pytestmark = [pytest.mark.slow, pytest.mark.vllm]
for_each_api = pytest.mark.parametrize("api", APIS)
ORDER = {"order": {"speed": "fast", "items": [{"name": "pen", "count": 2}]}}
# Where a prompt contradicts its `tool_choice`, the first output obeys the prompt, so only vLLM's grammar can reject it.
COMPLIANT_RULES = {
    f"<tool_response>.*{RESULT_VALUE}": [f"The cloud base is at {RESULT_VALUE} m."],
    "<tools>.*Use get_weather": [CALL, format_call(name="get_time")],
    "<tools>.*Do not use any tool": ["Hello.", CALL],
    "Use get_weather|Say hello": ["Hello."],
    "Make both calls": [PARALLEL_CALLS],
    "List the alarms": [format_call("{}", "list_alarms")],
    "Put up the sign": [format_call(f'{{"text": "{NON_ASCII}"}}', "put_sign")],
    "Order 2 pens": [format_call(json.dumps(ORDER), "place_order")],
    "Turn the fan on": [format_call('{"mode": "k7"}', "set_fan")],
}


def probe_server(server, rules, api, directory):
    server.script_outputs(rules)
    return run_probe(ProbeSettings(**server.connection_settings, api=api, max_tokens=200), directory)


def get_unpassed_statuses(record):
    return {name: check.status for name, check in record.checks.items() if check.status != "pass"}


def test_server_runs_release_of_component_image(vllm_server):
    version = json.loads(vllm_server.fetch_route("/version"))["version"]

    assert vllm_server.image == f"vllm/vllm-openai:v{version}"


@for_each_api
def test_healthy_server_passes_every_check(vllm_server, tmp_path, api):
    record = probe_server(vllm_server, COMPLIANT_RULES, api, tmp_path)

    assert (record.status, get_unpassed_statuses(record)) == ("pass", {})


@for_each_api
def test_model_that_writes_arguments_as_string_fails_no_check(vllm_server, tmp_path, api):
    rules = COMPLIANT_RULES | {"Turn the fan on": [format_call(json.dumps('{"mode": "k7"}'), "set_fan")]}
    record = probe_server(vllm_server, rules, api, tmp_path)

    assert record.status == "pass", record.reason
    assert record.checks["schema_reference"].status == "inconclusive"


@for_each_api
def test_wrong_reasoning_parser_fails_with_its_fix(reasoning_server, tmp_path, api):
    record = probe_server(reasoning_server, COMPLIANT_RULES, api, tmp_path)

    assert record.status == "fail"
    assert (record.checks["text_content"].status, record.checks["text_content"].fix) == ("fail", fixes.REASONING_PARSER)
