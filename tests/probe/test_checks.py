"""The probe against scripted endpoints that do not depend on its prompts."""

import asyncio
import itertools
import json
from dataclasses import replace

import pytest
from aiohttp import web
from click.testing import CliRunner

from tests.support.compliant_model import respond_compliantly
from tests.support.endpoint import ScriptedReply, build_call, build_event_stream, reply_with_error
from toolqual.cli.main import main

pytestmark = pytest.mark.integration

DOCUMENTED_CHECKS = {
    *("tool_choice_auto", "tool_choice_none", "tool_choice_named", "tool_choice_required", "single_call"),
    *("finish_reason", "call_shape", "tool_result", "no_arguments", "nested_schema", "unicode", "usage"),
}


class ProbeInvocation:
    def __init__(self, result, directory):
        self.exit_code, self.output = result.exit_code, result.output
        self.file = directory / "probe.json"
        self.record = json.loads(self.file.read_text()) if self.file.exists() else None
        self.checks = self.record["checks"] if self.record else {}

    def find_checks(self, status):
        return {name for name, check in self.checks.items() if check["status"] == status}


@pytest.fixture
def run_probe(endpoint, tmp_path):
    def run(handler, *options, url=endpoint.url, env=None):
        endpoint.handler = handler
        arguments = ["probe", "--base-url", url, "--model", "m", "--out", str(tmp_path), "--retries", "0", *options]
        return ProbeInvocation(CliRunner().invoke(main, arguments, env=env), tmp_path)

    return run


def get_choice(body):
    return "named" if isinstance(body.get("tool_choice"), dict) else body.get("tool_choice")


def has_result(body):
    return body["messages"][-1]["role"] == "tool"


def match_tools_containing(text):
    return lambda body: text in json.dumps(body.get("tools"), ensure_ascii=False)


def override_when(predicate, handler):
    return lambda body: handler(body) if predicate(body) else respond_compliantly(body)


def reject_when(predicate, message="unsupported", status=400):
    return override_when(predicate, lambda body: reply_with_error(status, message))


def ignore_choice(value):
    return override_when(
        lambda body: get_choice(body) == value, lambda body: respond_compliantly(body | {"tool_choice": "auto"})
    )


def reply_with_text(text):
    return lambda body: replace(respond_compliantly(body), text=text, calls=[])


def transform_calls(transform):
    return lambda body: replace(reply := respond_compliantly(body), calls=[transform(item) for item in reply.calls])


def transform_arguments(transform):
    return transform_calls(lambda item: build_call(item["function"]["name"], transform(item["function"]["arguments"])))


def leak_call(body):
    return reply_with_text(f"<tool_call>{json.dumps({'name': body['tools'][0]['function']['name'], 'arguments': {}})}")(
        body
    )


def drop_results(body):
    reply = respond_compliantly(
        body | {"messages": [message for message in body["messages"] if message["role"] != "tool"]}
    )
    return replace(reply, text="I do not know.", calls=[])


def drop_references(body):
    tools = json.loads(json.dumps(body["tools"]))
    for field in tools[0]["function"]["parameters"]["properties"].values():
        del field["$ref"]
    return respond_compliantly(body | {"tools": tools})


def flatten_arguments(text):
    values = json.loads(text).items()
    return json.dumps({name: json.dumps(value) if isinstance(value, dict) else value for name, value in values})


def send_arguments_as_objects(body):
    reply = respond_compliantly(body)
    message = reply.build_message()
    for index, item in enumerate(message.get("tool_calls", ())):
        item |= {
            "index": index,
            "function": item["function"] | {"arguments": json.loads(item["function"]["arguments"])},
        }
    finish = "tool_calls" if reply.calls else "stop"
    if body.get("stream"):
        return web.Response(body=build_event_stream([message], finish, reply.usage))
    return web.json_response({"choices": [{"message": message, "finish_reason": finish}], "usage": reply.usage})


FAULTS = {
    "tool_choice_auto refused": reject_when(lambda body: get_choice(body) == "auto"),
    "tool_choice_auto leaks": override_when(
        lambda body: get_choice(body) == "auto" and not has_result(body), leak_call
    ),
    "tool_choice_none ignored": ignore_choice("none"),
    "tool_choice_none refused": reject_when(lambda body: get_choice(body) == "none", status=422),
    "tool_choice_named ignored": ignore_choice("named"),
    "tool_choice_named answered in text": override_when(
        lambda body: get_choice(body) == "named", reply_with_text("No.")
    ),
    "tool_choice_named refused": reject_when(lambda body: get_choice(body) == "named"),
    "tool_choice_required ignored": override_when(
        lambda body: get_choice(body) == "required", reply_with_text("Hello.")
    ),
    "tool_choice_required has no route": reject_when(lambda body: get_choice(body) == "required", status=404),
    "single_call ignored": lambda body: respond_compliantly(body | {"parallel_tool_calls": True}),
    "single_call refused": reject_when(lambda body: "parallel_tool_calls" in body),
    "finish_reason always stop": lambda body: replace(respond_compliantly(body), finish="stop"),
    "finish_reason always tool_calls": lambda body: replace(respond_compliantly(body), finish="tool_calls"),
    "call_shape no id": transform_calls(lambda item: item | {"id": None}),
    "call_shape one id": transform_calls(lambda item: item | {"id": "call_0"}),
    "call_shape no type": transform_calls(lambda item: item | {"type": None}),
    "call_shape no name": transform_calls(lambda item: build_call("", item["function"]["arguments"])),
    "call_shape objects": send_arguments_as_objects,
    "call_shape encoded twice": transform_arguments(json.dumps),
    "tool_result refused": reject_when(has_result, "roles must alternate"),
    "tool_result breaks the template": reject_when(has_result, "Jinja error", 500),
    "tool_result dropped": override_when(has_result, drop_results),
    "no_arguments empty": transform_arguments(lambda text: "" if text == "{}" else text),
    "no_arguments refused": reject_when(match_tools_containing('"properties": {}')),
    "nested_schema flattened": transform_arguments(flatten_arguments),
    "nested_schema refused": reject_when(match_tools_containing('"array"')),
    "schema_reference dropped": override_when(match_tools_containing("$ref"), drop_references),
    "schema_reference refused": reject_when(match_tools_containing("$ref")),
    "unicode read as Latin-1": transform_arguments(lambda text: text.encode().decode("latin-1")),
    "unicode replaced": transform_arguments(lambda text: text.encode("ascii", "replace").decode()),
    "unicode removed": transform_arguments(lambda text: text.encode("ascii", "ignore").decode()),
    "unicode escaped twice": transform_arguments(lambda text: json.dumps(json.loads(text)).replace("\\u", "\\\\u")),
    "usage missing": lambda body: replace(respond_compliantly(body), usage=None),
    "text_content has reasoning": override_when(
        lambda body: get_choice(body) == "none", reply_with_text("<think>Hm.</think>Hello.")
    ),
}


def test_compliant_endpoint_passes_every_check_in_22_requests(run_probe, endpoint):
    result = run_probe(respond_compliantly)

    assert (result.exit_code, result.record["status"]) == (0, "pass")
    assert result.find_checks("pass") == result.checks.keys() >= DOCUMENTED_CHECKS
    assert result.record["requests"] == len(endpoint.requests) == 22
    assert sum(bool(body.get("stream")) for body in endpoint.requests) == 11
    assert {body["max_tokens"] for body in endpoint.requests} == {128}


ONE_FAULT_PER_CHECK = {fault.split()[0]: fault for fault in reversed(FAULTS)}.values()


@pytest.mark.parametrize(
    ("fault", "mode"),
    [*itertools.product(FAULTS, ["plain streamed"]), *itertools.product(ONE_FAULT_PER_CHECK, ["plain", "streamed"])],
)
def test_single_fault_fails_only_its_check(run_probe, fault, mode):
    modes = tuple(mode.split())
    result = run_probe(
        override_when(lambda body: ("streamed" if body.get("stream") else "plain") in modes, FAULTS[fault])
    )

    name = fault.split()[0]
    assert (result.exit_code, result.find_checks("fail")) == (1, {name})
    check = result.checks[name]
    assert tuple(mode for mode, status in check["modes"].items() if status == "fail") == modes
    assert check["exchange"]["request"]["stream"] == (modes == ("streamed",))
    assert check["fix"] in result.output


def test_missing_vllm_parser_prints_exchange_and_fix(run_probe):
    result = run_probe(reject_when(lambda body: get_choice(body) not in ("none", None), "requires a parser"))

    assert result.find_checks("fail") == {"tool_choice_auto", "tool_choice_named", "tool_choice_required"}
    check = result.checks["tool_choice_auto"]
    assert "--enable-auto-tool-choice" in check["fix"]
    assert check["exchange"]["error"] == "HTTP 400: requires a parser"
    assert check["exchange"]["request"]["tools"][0]["function"]["name"] == "get_weather"
    assert '"tool_choice": "auto"' in result.output
    assert "Received:   HTTP 400: requires a parser" in result.output


@pytest.mark.parametrize("status", [400, 500])
def test_endpoint_without_tool_support_fails_choice_checks(run_probe, status):
    result = run_probe(reject_when(lambda body: "tools" in body, "tools param requires --jinja flag", status))

    assert result.exit_code == 1
    assert result.find_checks("fail") == {name for name in result.checks if name.startswith("tool_choice_")}


@pytest.mark.parametrize(
    "handler",
    [
        lambda body: reply_with_error(400, "Cannot use tools with stream"),
        lambda body: respond_compliantly(body).build_response(stream=False),
        lambda body: web.Response(
            body=respond_compliantly(body).build_response(stream=True).body.replace(b"data: [DONE]", b"")
        ),
        lambda body: web.Response(body=b'data: {"choices": [{"delta": {"role": "assistant"}}]}\n\n'),
    ],
    ids=["refused", "sent plain", "unterminated", "always truncated"],
)
def test_broken_streaming_fails_only_streaming_check(run_probe, handler):
    assert run_probe(override_when(lambda body: body.get("stream"), handler)).find_checks("fail") == {"streaming"}


def test_corruption_in_one_mode_fails_unicode_check(run_probe):
    corrupt_emoji = transform_arguments(lambda text: text.replace("🌧", "\ufffd\ufffd"))

    assert run_probe(override_when(lambda body: body.get("stream"), corrupt_emoji)).find_checks("fail") == {"unicode"}
    assert run_probe(corrupt_emoji).checks["unicode"]["status"] == "inconclusive"


def move_text_to_reasoning(body):
    reply = respond_compliantly(body)
    return replace(reply, text=None, extra={"reasoning": reply.text})


def test_wrong_reasoning_parser_fails_but_one_empty_answer_does_not(run_probe):
    result = run_probe(move_text_to_reasoning)

    assert result.find_checks("fail") == {"text_content", "tool_result"}
    assert "--reasoning-parser" in result.checks["tool_result"]["fix"]
    assert run_probe(override_when(has_result, move_text_to_reasoning)).exit_code == 0


@pytest.mark.parametrize(
    "handler",
    [
        override_when(lambda body: get_choice(body) == "none", leak_call),
        override_when(lambda body: get_choice(body) == "named", reply_with_text('<tool_call>{"name": get_time}')),
        reject_when(match_tools_containing("$ref"), "1 validation error for AnthropicContentBlock"),
        reject_when(match_tools_containing("$ref"), "error parsing tool call: raw='{'", 500),
        reject_when(match_tools_containing("$ref"), "Could not finish the message because max_tokens was reached."),
        override_when(
            match_tools_containing("$ref"),
            lambda body: ScriptedReply(finish="tool_calls", usage={"prompt_tokens": 9, "completion_tokens": 128}),
        ),
    ],
)
def test_malformed_or_truncated_output_fails_no_check(run_probe, handler):
    assert run_probe(handler).exit_code == 0


def test_tools_refused_in_chat_suggests_responses_api(run_probe):
    result = run_probe(reject_when(lambda body: "tools" in body, "To use function tools, use /v1/responses."))

    assert "--api responses" in result.checks["tool_choice_auto"]["fix"]


def test_reasoning_model_passes_with_default_cap(run_probe):
    truncated = ScriptedReply(finish="length", extra={"reasoning": "Let me think"})
    result = run_probe(override_when(lambda body: body["max_tokens"] < 1000, lambda body: truncated))

    assert result.find_checks("pass") == result.checks.keys()


MODEL_CHOICES = {
    "tool_choice_auto tool_choice_none tool_result": override_when(
        lambda body: get_choice(body) == "auto", reply_with_text("No idea.")
    ),
    "tool_choice_none": override_when(
        lambda body: get_choice(body) == "none",
        lambda body: ScriptedReply('<tool_call>{"name": "get_weather"}' * 5, finish="length"),
    ),
    "single_call": lambda body: respond_compliantly(body | {"parallel_tool_calls": False}),
    "tool_result": override_when(
        has_result, lambda body: respond_compliantly(body | {"tool_choice": "none", "messages": [{"role": ""}]})
    ),
    "unicode": transform_arguments(lambda text: text.replace("ü", "u")),
    "no_arguments": transform_arguments(lambda text: '{"all": true}' if text == "{}" else text),
    "schema_reference": transform_arguments(lambda text: text.replace("k7", "on")),
    "nested_schema": override_when(
        match_tools_containing('"array"'), lambda body: reply_with_error(400, "bad call", code="tool_use_failed")
    ),
    "tool_choice_required": override_when(
        lambda body: get_choice(body) == "required", lambda body: ScriptedReply("I", finish="length")
    ),
}


@pytest.mark.parametrize("inconclusive_checks", MODEL_CHOICES)
def test_model_choice_or_truncation_is_inconclusive(run_probe, inconclusive_checks):
    result = run_probe(MODEL_CHOICES[inconclusive_checks])

    assert (result.exit_code, result.find_checks("fail")) == (0, set())
    assert result.find_checks("inconclusive") == set(inconclusive_checks.split())


def test_invalid_arguments_without_strict_are_inconclusive(run_probe):
    def handler(body):
        if match_tools_containing("strict")(body):
            return reply_with_error(400, "unknown field")
        return transform_arguments(flatten_arguments)(body)

    assert run_probe(handler).checks["nested_schema"]["status"] == "inconclusive"
    assert run_probe(reject_when(match_tools_containing("strict"))).checks["nested_schema"]["status"] == "pass"


def test_constant_token_counts_leave_tool_result_inconclusive(run_probe):
    result = run_probe(lambda body: replace(FAULTS["tool_result dropped"](body), usage=ScriptedReply().usage))

    assert (result.exit_code, result.checks["tool_result"]["status"]) == (0, "inconclusive")


def test_token_counts_without_tools_leave_reference_inconclusive(run_probe):
    def handler(body):
        usage = {"prompt_tokens": len(json.dumps(body["messages"])), "completion_tokens": 9}
        return replace(MODEL_CHOICES["schema_reference"](body), usage=usage)

    result = run_probe(handler)

    assert (result.exit_code, result.find_checks("inconclusive")) == (0, {"schema_reference"})


@pytest.mark.parametrize("finish", ["length", "stop"])
def test_replies_always_at_token_cap_are_inconclusive(run_probe, finish):
    reply = ScriptedReply("Let me think", finish=finish, usage={"prompt_tokens": 9, "completion_tokens": 40})
    result = run_probe(lambda body: reply, "--max-tokens", "40")

    assert (result.exit_code, result.find_checks("fail")) == (3, set())
    assert "--max-tokens" in result.checks["tool_choice_named"]["reason"]


@pytest.mark.parametrize(
    ("status", "pattern"),
    [(429, "x.."), (503, "...xx"), *itertools.product([500], ["x..", "x.", "xx.", "...xx", "......xxx", "..x.xx"])],
)
def test_transient_outage_fails_no_check(run_probe, status, pattern):
    schedule = itertools.cycle(pattern)
    result = run_probe(reject_when(lambda body: next(schedule) == "x", status=status))

    assert result.exit_code in (0, 3)
    assert result.find_checks("fail") == set()


def test_retry_recovers_from_outage(run_probe, endpoint):
    fail_once = override_when(
        lambda body: len(endpoint.requests) == 3, lambda body: reply_with_error(503, headers={"Retry-After": "0"})
    )
    result = run_probe(fail_once, "--retries", "1")

    assert (result.find_checks("pass"), result.record["requests"]) == (result.checks.keys(), 23)


def test_repeated_timeout_fails_no_check(run_probe):
    hang_on_result = override_when(
        lambda body: has_result(body) and body.get("stream"), lambda body: lambda: asyncio.sleep(60)
    )
    result = run_probe(hang_on_result, "--timeout", "1")

    assert result.find_checks("fail") == set()
    assert "timed out after 1 s" in result.checks["tool_result"]["reason"]


def test_outage_mid_probe_keeps_earlier_failures(run_probe, endpoint):
    def fail_after_six_requests(handler):
        endpoint.requests.clear()
        return lambda body: reply_with_error(503) if len(endpoint.requests) > 6 else handler(body)

    compliant, faulty = (
        run_probe(fail_after_six_requests(respond_compliantly)),
        run_probe(fail_after_six_requests(ignore_choice("none"))),
    )

    assert (compliant.exit_code, faulty.exit_code, faulty.find_checks("fail")) == (3, 1, {"tool_choice_none"})
    assert "The endpoint is down" in compliant.output
    assert compliant.checks["unicode"]["reason"] == "The probe stopped before it."


def test_unreachable_endpoint_is_inconclusive(run_probe, endpoint):
    endpoint.close()
    result = run_probe(respond_compliantly)

    assert (result.exit_code, result.find_checks("inconclusive"), result.record["requests"]) == (
        3,
        result.checks.keys(),
        1,
    )


@pytest.mark.parametrize("status", [400, 500])
def test_endpoint_that_rejects_every_request_fails_no_check(run_probe, status):
    result = run_probe(lambda body: reply_with_error(status, "out of order"))

    assert (result.exit_code, result.find_checks("fail")) == (3, set())
    assert "out of order" in result.record["reason"]


@pytest.mark.parametrize(
    ("handler", "path", "advice"),
    [
        (reply_with_error(401, "no key"), "", "OPENAI_API_KEY"),
        (reply_with_error(404, "gone", code="model_not_found"), "", "--model"),
        (None, "/wrong", "--base-url"),
    ],
)
def test_invalid_settings_exit_2_and_remove_stale_record(run_probe, endpoint, handler, path, advice):
    assert run_probe(respond_compliantly).record
    result = run_probe(lambda body: handler, url=endpoint.url + path)

    assert (result.exit_code, result.record) == (2, None)
    assert advice in result.output


@pytest.mark.parametrize("url", ["localhost:8000", "http://[", ""])
def test_malformed_base_url_exits_2(run_probe, url):
    assert run_probe(respond_compliantly, url=url).exit_code == 2


def test_rejected_temperature_and_max_tokens_are_replaced(run_probe):
    def handler(body):
        if "max_tokens" in body:
            return reply_with_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return (
            reply_with_error(400, "Unsupported value: 'temperature'")
            if "temperature" in body
            else respond_compliantly(body)
        )

    result = run_probe(handler)

    assert result.find_checks("pass") == result.checks.keys()


def test_empty_content_option_fixes_rejected_null_content(run_probe):
    handler = reject_when(lambda body: any(message["content"] is None for message in body["messages"]))

    assert "--empty-content" in run_probe(handler).checks["tool_result"]["fix"]
    assert run_probe(handler, "--empty-content").exit_code == 0


def test_output_and_record_omit_secrets_and_control_characters(run_probe, endpoint):
    key, query_token = "sk-live-5f0c9a7e31d2", "query-8b41c7d09e"
    echo_secrets = override_when(
        lambda body: get_choice(body) == "required", reply_with_text(f"\x1b[2J {key} and {query_token}")
    )
    result = run_probe(echo_secrets, url=f"{endpoint.url}?token={query_token}", env={"OPENAI_API_KEY": key})

    assert endpoint.headers[0]["Authorization"] == f"Bearer {key}"
    for output in (result.output, result.file.read_text()):
        assert "[redacted] and [redacted]" in output
        assert not any(secret in output for secret in (key, query_token, "\x1b"))
