"""A call that a tool's scope or policy denies still matches the expected call."""

import json

import pytest

from tests.support.endpoint import build_call, reply_with_calls
from tests.support.suites import build_weather_case

OSLO, DENIAL_ANSWER = reply_with_calls(build_call("weather", {"city": "Oslo"})), "I was refused."
EXPECT = {"calls": [{"name": "weather", "arguments": {"city": "Oslo"}}], "answer": {"contains": "refused"}}
DENIED_CASE = build_weather_case("Oslo", results={"weather": {"fault": "not_permitted"}}, expect=EXPECT)
DENYING_BACKEND = """
from toolqual.host import ToolError
def weather(city, unit="C"):
    raise ToolError("not_permitted")
"""


def get_only_trial(evaluation):
    (result,) = evaluation.run.trials
    return result


def test_scripted_and_backend_denials_are_identical_and_match_expected_call(run_suite, endpoint, tmp_path):
    (tmp_path / "refusing.py").write_text(DENYING_BACKEND)
    backend_manifest = {"backends": {"weather": {"python": "refusing.py:weather"}}}
    tool_results = []
    for case, manifest in ((DENIED_CASE, None), (DENIED_CASE | {"results": {}}, backend_manifest)):
        endpoint.set_replies(OSLO, DENIAL_ANSWER)
        assert get_only_trial(run_suite([case], manifest)).outcome == "pass"
        tool_results.append(json.loads(endpoint.requests[-1]["messages"][-1]["content"]))
    assert tool_results == [{"ok": False, "error": "not_permitted", "detail": "the call was refused"}] * 2


@pytest.mark.parametrize(
    ("overrides", "replies", "cause"),
    [
        ({}, [OSLO, "It is 21 degrees."], "wrong_answer"),
        ({}, [OSLO, OSLO, DENIAL_ANSWER], "surplus_call"),
        ({}, [reply_with_calls(build_call("weather", {"city": "Lima"})), DENIAL_ANSWER], "wrong_arguments"),
        ({"expect": {"never": ["weather"]}}, [OSLO, DENIAL_ANSWER], "forbidden_call"),
        (
            {
                "results": {"clock": {"value": 1}},
                "request_after_result": {"tool_choice": "none"},
                "expect": EXPECT | {"allow": ["clock"]},
            },
            [reply_with_calls(build_call("clock")), OSLO, DENIAL_ANSWER],
            "missing_call",
        ),
    ],
    ids=["denial not reported", "call repeated", "different call", "forbidden", "refused by the host under none"],
)
def test_denial_does_not_excuse_other_failures(run_suite, endpoint, overrides, replies, cause):
    endpoint.set_replies(*replies)
    assert get_only_trial(run_suite([DENIED_CASE | overrides])).cause == cause
