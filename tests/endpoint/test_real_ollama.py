"""The three APIs against the real Ollama and the default model."""

import pytest

from tests.support.endpoint_client import parametrize_api, parametrize_stream, send_request
from tests.support.suites import TOOLS, build_weather_case

pytestmark = [pytest.mark.slow, pytest.mark.model]
CASE = build_weather_case("Oslo", user="What is the weather in Oslo?")
CASE["expect"]["calls"] = [{"name": "weather", "arguments": {"city": "Oslo", "unit": {"$optional": {"$any": True}}}}]


@pytest.fixture
def run_case(real_model, run_suite):
    def run(max_tokens, **settings):
        manifest = {"tools": TOOLS[:1], "prompt": "You are a helpful assistant.", "request": {"temperature": 0}}
        settings = {"base_url": real_model.base_url, "model": real_model.model, **settings}
        return run_suite([CASE | {"request": {"max_tokens": max_tokens}}], manifest, **settings)

    return run


@parametrize_api
@parametrize_stream
def test_call_and_result_round_trip_passes(run_case, api, stream):
    run = run_case(60, api=api, stream=stream).run
    assert (run.trials[0].outcome, run.trials[0].deviations) == ("pass", []), run.trials[0].reason
    assert run.summary.metrics["input_tokens"] > 200


@parametrize_api
@parametrize_stream
def test_call_at_token_cap_is_truncated(run_case, api, stream):
    (trial,) = run_case(6, api=api, stream=stream).run.trials
    assert (trial.cause, trial.blame) == ("truncated", "model")
    assert trial.deviations == (["wrong_finish_reason"] if api == "responses" else [])


@parametrize_api
@parametrize_stream
def test_text_at_token_cap_is_truncated(real_model, api, stream):
    request = {"max_tokens": 2, "temperature": 0}
    reply = send_request(real_model.base_url, request, model=real_model.model, api=api, stream=stream)
    assert (bool(reply.text), reply.truncated) == (True, True)
    assert reply.deviations == (["wrong_finish_reason"] if api == "responses" else [])


@parametrize_api
def test_unknown_model_stops_run(run_case, api):
    assert "Check `model`" in str(run_case(1, api=api, model="other").stopped_by)
