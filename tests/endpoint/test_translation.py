"""Translation of requests for the Responses and Anthropic APIs."""

import json

import pytest
from aiohttp import web

from tests.support.endpoint import ScriptedReply, build_call, reply_with_calls, reply_with_error
from tests.support.endpoint_client import MESSAGES, parametrize_api, parametrize_stream, send_request
from tests.support.suites import build_weather_case
from toolqual import jsontext
from toolqual.errors import InputError
from toolqual.host import Tool, Toolset
from toolqual.manifest.validation.requests import validate_history

SCHEMA = (
    '{"$defs":{"V":{"enum":[3.10,12345678901234567890123]}},"type":"object","properties":{"v":{"$ref":"#/$defs/V"}}}'
)
TOOLS = Toolset([Tool("f", "Does.", jsontext.loads(SCHEMA), strict=True), Tool("g")]).json
NAMED = {"type": "function", "function": {"name": "f"}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}}
PNG, PDF = "data:image/png;base64,AAAA", "data:application/pdf;base64,BBBB"
FAULT = '{"ok":false,"error":"timeout"}'
HISTORY = validate_history(
    [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "content": "Be kind."},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "See."},
                {"type": "image_url", "image_url": {"url": PNG}},
                {"type": "file", "file": {"file_data": PDF}},
            ],
        },
        {
            "role": "assistant",
            "content": "So.",
            "tool_calls": [build_call("f", {"v": 1}, id="f.0"), build_call("g", id="b")],
        },
        {"role": "tool", "tool_call_id": "f.0", "content": "1", "name": "f"},
        {"role": "tool", "tool_call_id": "b", "content": FAULT},
        {"role": "assistant", "content": None, "tool_calls": [build_call("g", id="b")]},
        {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "2"}]},
        {"role": "developer", "content": "Now answer."},
    ]
)


def build_text_block(content):
    return {"type": "text", "text": content}


def test_history_converts_to_responses_items(endpoint):
    send_request(endpoint.url, messages=HISTORY, api="responses")
    parts = [
        {"type": "input_text", "text": "See."},
        {"type": "input_image", "image_url": PNG, "detail": "auto"},
        {"type": "input_file", "file_data": PDF},
    ]
    assert endpoint.requests[0] == {
        "model": "m",
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "max_output_tokens": 4096,
        "input": [
            *HISTORY[:2],
            {"role": "user", "content": parts},
            {"role": "assistant", "content": "So."},
            {"type": "function_call", "call_id": "f.0", "name": "f", "arguments": '{"v": 1}'},
            {"type": "function_call", "call_id": "b", "name": "g", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "f.0", "output": "1"},
            {"type": "function_call_output", "call_id": "b", "output": FAULT},
            {"type": "function_call", "call_id": "b", "name": "g", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "b", "output": [{"type": "input_text", "text": "2"}]},
            HISTORY[-1],
        ],
    }


def test_history_converts_to_anthropic_blocks_with_valid_ids(endpoint):
    def build_tool_use(call_id, name, **arguments):
        return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}

    def build_tool_result(call_id, content, **extra_fields):
        return {"type": "tool_result", "tool_use_id": call_id, "content": content, **extra_fields}

    send_request(endpoint.url, messages=HISTORY, api="anthropic")
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    document = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "BBBB"}}
    assert endpoint.requests[0] == {
        "model": "m",
        "max_tokens": 4096,
        "system": [build_text_block("Be brief."), build_text_block("Be kind.")],
        "messages": [
            {"role": "user", "content": [build_text_block("See."), image, document]},
            {
                "role": "assistant",
                "content": [build_text_block("So."), build_tool_use("f_0", "f", v=1), build_tool_use("b", "g")],
            },
            {"role": "user", "content": [build_tool_result("f_0", "1"), build_tool_result("b", FAULT, is_error=True)]},
            {"role": "assistant", "content": [build_tool_use("b_2", "g")]},
            {"role": "user", "content": [build_tool_result("b_2", [build_text_block("2")])]},
            {"role": "system", "content": "Now answer."},
        ],
    }
    assert endpoint.headers[0]["anthropic-version"]


@parametrize_api
def test_schema_keeps_number_literals(endpoint, api):
    async def record_body(request):
        sent.append(await request.text())
        return "Hi."

    sent = []
    endpoint.set_replies(record_body)
    send_request(endpoint.url, tools=TOOLS, api=api)
    assert SCHEMA in sent[0]


def test_only_strict_tool_is_sent_as_strict(endpoint):
    send_request(endpoint.url, tools=TOOLS, api="responses")
    send_request(endpoint.url, tools=TOOLS, api="anthropic")
    schema, empty_schema = json.loads(SCHEMA), {"type": "object", "properties": {}}
    strict_tool = {"name": "f", "description": "Does.", "strict": True}
    assert [body["tools"] for body in endpoint.requests] == [
        [
            {"type": "function", **strict_tool, "parameters": schema},
            {"type": "function", "name": "g", "parameters": empty_schema, "strict": False},
        ],
        [{**strict_tool, "input_schema": schema}, {"name": "g", "input_schema": empty_schema}],
    ]


SINGLE = {"disable_parallel_tool_use": True}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 8000}}


@pytest.mark.parametrize(
    ("api", "fields", "sent"),
    [
        ("responses", {"tool_choice": NAMED}, {"tool_choice": {"type": "function", "name": "f"}}),
        ("responses", {"tool_choice": "required", "parallel_tool_calls": False, "temperature": 0}, None),
        ("responses", {"truncation": "auto", "store": True, "max_output_tokens": 7, "include": []}, None),
        ("responses", {"max_tokens": 50, "stream_options": {"include_usage": True}}, {"max_output_tokens": 50}),
        (
            "responses",
            {"reasoning_effort": "low", "reasoning": {"summary": "auto"}},
            {"reasoning": {"effort": "low", "summary": "auto"}},
        ),
        (
            "responses",
            {"verbosity": "low", "response_format": FORMAT},
            {"text": {"verbosity": "low", "format": {"type": "json_schema", **FORMAT["json_schema"]}}},
        ),
        ("anthropic", {"tool_choice": "auto", "parallel_tool_calls": True}, {"tool_choice": {"type": "auto"}}),
        ("anthropic", {"tool_choice": "required"}, {"tool_choice": {"type": "any"}}),
        ("anthropic", {"parallel_tool_calls": False}, {"tool_choice": {"type": "auto", **SINGLE}}),
        ("anthropic", {"tool_choice": "none", "parallel_tool_calls": False}, {"tool_choice": {"type": "none"}}),
        (
            "anthropic",
            {"tool_choice": NAMED, "parallel_tool_calls": False},
            {"tool_choice": {"type": "tool", "name": "f", **SINGLE}},
        ),
        ("anthropic", {"max_completion_tokens": 50, "stop": "END"}, {"max_tokens": 50, "stop_sequences": ["END"]}),
        ("anthropic", BUDGET, {**BUDGET, "max_tokens": 8000 + 4096}),
        ("anthropic", {"user": "u"}, {"metadata": {"user_id": "u"}}),
        (
            "anthropic",
            {"reasoning_effort": "low", "response_format": FORMAT},
            {"output_config": {"effort": "low", "format": {"type": "json_schema", "schema": {"type": "object"}}}},
        ),
    ],
)
def test_request_fields_are_translated_or_passed_through(endpoint, api, fields, sent):
    for request in ({}, fields):
        send_request(endpoint.url, request, tools=TOOLS, api=api)
    default_body, body = endpoint.requests
    assert body == default_body | (sent or fields)


@pytest.mark.parametrize("api", ["responses", "anthropic"])
@pytest.mark.parametrize(
    ("fields", "expected_name"),
    [
        ({"request": {"seed": 1}}, "`seed`"),
        ({"request": {"user": "u", "verbosity": "low", "extra_body": {"text": {"verbosity": "high"}}}}, "`verbosity`"),
        ({"user": None, "messages": [{**MESSAGES[0], "name": "Ann"}]}, "`name`"),
        ({"user": None, "messages": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "input_audio"),
    ],
)
def test_unsupported_field_is_rejected_before_any_request(endpoint, run_suite, tmp_path, api, fields, expected_name):
    case = {key: value for key, value in build_weather_case("Lima", **fields).items() if value is not None}
    with pytest.raises(InputError, match=f"case 'Lima'.*{expected_name}"):
        run_suite([build_weather_case("Oslo"), case], api=api, out=tmp_path / "out")
    assert (endpoint.requests, (tmp_path / "out").exists()) == ([], False)


@parametrize_stream
def test_anthropic_replays_signed_thinking_and_flags_only_errors(endpoint, run_suite, stream):
    oslo = build_call("weather", {"city": "Oslo"})
    endpoint.set_replies(
        ScriptedReply("\n", [oslo, oslo, build_call("no.such")], extra={"reasoning": "Let me think."}), "21"
    )
    results = {"weather": [{"fault": "timeout"}, {"value": json.loads(FAULT)}]}
    run_suite([build_weather_case("Oslo", results=results)], api="anthropic", stream=stream)
    _, assistant_turn, result_turn = endpoint.requests[1]["messages"]
    reasoning, first, _, last = assistant_turn["content"]
    assert reasoning == {"type": "thinking", "thinking": "Let me think.", "signature": "sealed"}
    assert first == {"type": "tool_use", "id": "id0000000", "name": "weather", "input": {"city": "Oslo"}}
    assert last["name"] == "unknown_tool"
    assert [block.get("is_error") for block in result_turn["content"]] == [True, None, True]


@parametrize_stream
def test_responses_replays_reasoning_with_repaired_calls(endpoint, run_suite, stream):
    endpoint.set_replies(ScriptedReply("Wait.", [build_call("weather", "{", id="")], extra={"reasoning": "Hm."}), "21")
    run_suite([build_weather_case("Oslo")], api="responses", stream=stream)
    _, reasoning, assistant_turn, call_item, result = endpoint.requests[1]["input"]
    assert (reasoning["id"], reasoning["encrypted_content"], assistant_turn["id"]) == ("rs_1", "sealed", "msg_1")
    assert (call_item["id"], call_item["arguments"], call_item["call_id"]) == ("fc_0", "{}", result["call_id"])
    assert call_item["call_id"]


def test_responses_drops_include_and_bare_ids_if_unsupported(endpoint, run_suite):
    response = json.loads(
        ScriptedReply(calls=[build_call("weather", {"city": "Oslo"})], extra={"reasoning": "Hm."}).encode_body(
            0, "responses"
        )
    )
    del response["output"][0]["encrypted_content"]
    refusal = reply_with_error(400, "Encrypted content is not supported with this model.")
    endpoint.set_replies(refusal, lambda: web.json_response(response), "21")
    assert run_suite([build_weather_case("Oslo")], api="responses").run.trials[0].outcome == "pass"
    assert ["include" in body for body in endpoint.requests] == [True, False, False]
    assert [(item.get("type"), item.get("id")) for item in endpoint.requests[-1]["input"][1:]] == [
        ("function_call", None),
        ("function_call_output", None),
    ]


@pytest.mark.parametrize("api", ["responses", "anthropic"])
@parametrize_stream
def test_reply_at_token_cap_is_truncated_unless_calls_are_complete(endpoint, api, stream):
    endpoint.set_replies(ScriptedReply(), reply_with_calls(build_call("g")))
    truncated, complete = (
        send_request(endpoint.url, {"max_tokens": 20}, tools=TOOLS, api=api, stream=stream) for _ in range(2)
    )
    assert (truncated.truncated, truncated.deviations, complete.truncated) == (True, ["wrong_finish_reason"], False)
