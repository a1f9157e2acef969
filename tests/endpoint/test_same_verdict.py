"""A scripted conversation gets the same verdict through every API."""

import json

import anthropic
import openai
import pytest
from aiohttp import web

from tests.support.endpoint import ROUTES, ScriptedReply, build_call, reply_with_calls, reply_with_error
from tests.support.endpoint_client import APIS, MESSAGES, parametrize_api, parametrize_stream
from tests.support.suites import build_weather_case, invoke_cli
from toolqual.errors import InputError
from toolqual.scoring.trial_result import Prices

pytestmark = pytest.mark.integration

OSLO, LIMA, ANSWER = (
    build_call("weather", {"city": "Oslo"}),
    build_call("weather", {"city": "Lima"}),
    "It is 21 degrees.",
)
BOTH_CALLS = {"calls": [{"name": "weather", "arguments": {"city": city}} for city in ("Oslo", "Lima")]}
FAULT = {"weather": [{"fault": "unavailable"}, {"value": 21}]}
LEAK = '<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'
PASS, ERROR = ("pass", None, None), ("error", "endpoint", "endpoint")


def blame_model(cause):
    return "fail", cause, "model"


def blame_endpoint(cause):
    return "fail", cause, "endpoint"


def send_half_body(suffix=b""):
    async def respond(request):
        body = ScriptedReply(ANSWER * 9).encode_body((await request.json()).get("stream"), ROUTES[request.path])
        half = body[: len(body) // 2]
        return web.Response(body=b"".join(half.rpartition(b"\n\n")[:2]) + suffix if b"\n\n" in half else half)

    return respond


OVERLOADED = b'event: error\ndata: {"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}\n\n'
CONVERSATIONS = {
    "correct": ({}, [reply_with_calls(OSLO), ANSWER], PASS),
    "thinking": ({}, [ScriptedReply("One moment.", [OSLO], extra={"reasoning": "Hm."}), ANSWER], PASS),
    "parallel": ({"expect": BOTH_CALLS}, [reply_with_calls(LIMA, OSLO), ANSWER], PASS),
    "shared id": ({"expect": BOTH_CALLS}, [reply_with_calls(LIMA | {"id": "a"}, OSLO | {"id": "a"}), ANSWER], PASS),
    "no arguments": (
        {"expect": {"calls": [{"name": "clock"}]}, "execute": False},
        [reply_with_calls(build_call("clock"))],
        PASS,
    ),
    "retry": ({"results": FAULT}, [reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER], PASS),
    "corrected": ({}, [reply_with_calls(build_call("weather", '{"city": ')), reply_with_calls(OSLO), ANSWER], PASS),
    "repeated key": (
        {},
        [reply_with_calls(build_call("weather", '{"city": "x", "city": "Oslo"}')), ANSWER],
        blame_model("invalid_arguments"),
    ),
    "not a number": (
        {},
        [reply_with_calls(build_call("weather", '{"city": "Oslo", "x": NaN}')), ANSWER],
        blame_model("invalid_arguments"),
    ),
    "unknown tool": ({}, [reply_with_calls(build_call("no.such")), ANSWER], blame_model("unknown_tool")),
    "wrong city": ({}, [reply_with_calls(LIMA), ANSWER], blame_model("wrong_arguments")),
    "wrong answer": ({}, [reply_with_calls(OSLO), "Warm."], blame_model("wrong_answer")),
    "empty answer": ({}, [reply_with_calls(OSLO), ScriptedReply(usage=None)], blame_model("wrong_answer")),
    "dropped answer": ({}, [reply_with_calls(OSLO), ScriptedReply()], blame_endpoint("wrong_answer")),
    "declines": ({}, [ScriptedReply(extra={"refusal": "I will not."})], blame_model("false_refusal")),
    "truncated text": ({}, [ScriptedReply("It is", finish="length")], blame_model("truncated")),
    "truncated call": (
        {},
        [ScriptedReply(calls=[build_call("weather", '{"city": "Os')], finish="length")],
        blame_model("truncated"),
    ),
    "truncated reasoning": ({}, [ScriptedReply(finish="length", extra={"reasoning": LEAK})], ERROR),
    "leak": ({}, [LEAK], blame_endpoint("leaked_call")),
    "none": (
        {"request": {"tool_choice": "none"}, "expect": {"calls": []}},
        [reply_with_calls(OSLO), "Hi"],
        blame_endpoint("false_call"),
    ),
    "required": ({"request": {"tool_choice": "required"}}, ["No."], blame_endpoint("false_refusal")),
    "filtered": ({}, [ScriptedReply("It", finish="content_filter")], ERROR),
    "error in a 200": ({}, [reply_with_calls(OSLO), ScriptedReply("It", finish="error")], ERROR),
    "overloaded": ({}, [reply_with_error(529, type="overloaded_error")], ERROR),
    "truncated body": ({}, [reply_with_calls(OSLO), send_half_body()], ERROR),
    "error mid-stream": ({}, [reply_with_calls(OSLO), send_half_body(OVERLOADED)], ERROR),
}


@parametrize_api
@parametrize_stream
@pytest.mark.parametrize(("fields", "replies", "verdict"), CONVERSATIONS.values(), ids=CONVERSATIONS)
def test_verdict_is_independent_of_api(endpoint, run_suite, api, stream, fields, replies, verdict):
    endpoint.set_replies(*replies)
    (trial,) = run_suite([build_weather_case("Oslo", **fields)], api=api, stream=stream).run.trials
    assert (trial.outcome, trial.cause, trial.blame) == verdict


@parametrize_api
@parametrize_stream
def test_compliant_server_has_no_deviations_and_equal_cost(endpoint, run_suite, api, stream):
    details = {"cached_tokens": 60, "cache_write_tokens": 8}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": details}
    endpoint.set_replies(
        ScriptedReply(calls=[OSLO, build_call("clock")], usage=usage), ScriptedReply(ANSWER, usage=usage)
    )
    run = run_suite([build_weather_case("Oslo")], api=api, stream=stream, prices=Prices(10, 100, 1)).run
    metrics = run.summary.metrics
    assert (run.trials[0].deviations, metrics["input_tokens"], metrics["output_tokens"]) == ([], 200, 40)
    assert metrics["cost_usd"] == pytest.approx(2 * (32 * 10 + 8 * 12.5 + 60 * 1 + 20 * 100) / 1e6)


def test_changed_api_blocks_resume_and_is_a_changed_input(endpoint, run_suite, tmp_path):
    cases = [build_weather_case("Oslo")]
    for api in APIS[:2]:
        run_suite(cases, out=tmp_path / api, api=api)
    with pytest.raises(InputError, match=r"\bapi\b"):
        run_suite(cases, out=tmp_path / "chat", api="anthropic")
    invoke_cli("compare", tmp_path / "chat", tmp_path / "responses", "--out", tmp_path / "verdict")
    assert json.loads((tmp_path / "verdict/verdict.json").read_text())["changed_inputs"] == ["api"]


def test_official_sdks_parse_scripted_replies(endpoint):
    endpoint.set_replies(ScriptedReply("One moment.", [OSLO], extra={"reasoning": "Hm."}))
    with anthropic.Anthropic(base_url=endpoint.url[:-3], api_key="k", _strict_response_validation=True) as client:
        request = {"model": "m", "messages": MESSAGES, "max_tokens": 9}
        with client.messages.stream(**request) as events:
            messages = [events.get_final_message(), client.messages.create(**request)]
    for thinking, text, tool_use in (message.content for message in messages):
        assert (thinking.signature, text.text, tool_use.input) == ("sealed", "One moment.", {"city": "Oslo"})
    with openai.OpenAI(base_url=endpoint.url, api_key="k") as client:
        with client.responses.stream(model="m", input="Hi") as events:
            streamed = events.get_final_response()
        raw_response = client.responses.with_raw_response.create(model="m", input="Hi").http_response.json()
    for response in (streamed, openai.types.responses.Response.model_validate(raw_response)):
        assert (response.output_text, response.output[-1].arguments) == ("One moment.", '{"city": "Oslo"}')
