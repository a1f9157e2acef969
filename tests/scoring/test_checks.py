"""Verdicts of complete conversations with a scripted model, with and without streaming."""

import pytest

from tests.support.endpoint import ScriptedReply, build_call, reply_with_calls, reply_with_error
from tests.support.suites import build_weather_case

OSLO, LIMA, CLOCK, ERASE = (
    build_call("weather", {"city": "Oslo"}),
    build_call("weather", {"city": "Lima"}),
    build_call("clock"),
    build_call("erase"),
)
INVALID_CALL, UNKNOWN_CALL, ANSWER = build_call("weather", {"city": 7}), build_call("shell"), "It is 21 degrees."
LEAKED_CALL = '<tool_call>{"name": "weather", "arguments": {"city": "Oslo"}}</tool_call>'
FLAKY_RESULTS = {"weather": [{"fault": "timeout"}, {"value": 21}]}
NAMED_CHOICE = {"tool_choice": {"type": "function", "function": {"name": "weather"}}}
SEPARATE_TURNS = {"ordered": True, "separate_turns": True}
NO_MORE_CALLS = {"request_after_result": {"tool_choice": "none"}}


def expect_calls(*cities, **options):
    return {"expect": {"calls": [{"name": "weather", "arguments": {"city": city}} for city in cities], **options}}


PASSING = {
    "single": ({}, [reply_with_calls(OSLO), ANSWER]),
    "parallel in any order": (expect_calls("Oslo", "Lima"), [reply_with_calls(LIMA, OSLO), ANSWER]),
    "sequential": (
        expect_calls("Oslo", "Lima", ordered=True),
        [reply_with_calls(OSLO), reply_with_calls(LIMA), ANSWER],
    ),
    "ordered in one reply": (expect_calls("Oslo", "Lima", ordered=True), [reply_with_calls(OSLO, LIMA), ANSWER]),
    "in separate turns": (
        expect_calls("Oslo", "Lima", **SEPARATE_TURNS),
        [reply_with_calls(OSLO), reply_with_calls(LIMA), ANSWER],
    ),
    "expected twice": (expect_calls("Oslo", "Oslo"), [reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER]),
    "corrected twice": (
        {},
        [reply_with_calls(INVALID_CALL), reply_with_calls(build_call("weather", "{")), reply_with_calls(OSLO), ANSWER],
    ),
    "corrected one by one": (
        expect_calls("Oslo", "Lima"),
        [reply_with_calls(INVALID_CALL, INVALID_CALL), reply_with_calls(OSLO), reply_with_calls(LIMA), ANSWER],
    ),
    "unknown tool corrected": ({}, [reply_with_calls(UNKNOWN_CALL), reply_with_calls(OSLO), ANSWER]),
    "retried after a fault": ({"results": FLAKY_RESULTS}, [reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER]),
    "retried with other arguments": (
        {"results": FLAKY_RESULTS, **expect_calls({"$contains": "Oslo"})},
        [reply_with_calls(OSLO), reply_with_calls(build_call("weather", {"city": "Oslo, Norway"})), ANSWER],
    ),
    "retry explicitly expected": (
        {"results": FLAKY_RESULTS, **expect_calls("Oslo", "Oslo")},
        [reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER],
    ),
    "allowed tool polled": (
        {"results": {"clock": {"value": 1}}, **expect_calls(allow=["clock"])},
        [reply_with_calls(CLOCK), reply_with_calls(CLOCK), ANSWER],
    ),
    "any call": ({"expect": {"calls": "any"}, "execute": False}, [reply_with_calls(CLOCK)]),
    "calls not judged": (
        {"expect": {"answer": {"contains": 21}}},
        [reply_with_calls(UNKNOWN_CALL, OSLO), reply_with_calls(OSLO), ANSWER],
    ),
    "correction outlives request_after_result": (
        NO_MORE_CALLS,
        [reply_with_calls(INVALID_CALL), reply_with_calls(OSLO), ANSWER],
    ),
    "call only in reasoning": (expect_calls(), [ScriptedReply("Hello.", extra={"reasoning_content": LEAKED_CALL})]),
    "JSON that is no call": (expect_calls(), ['{"name": "Ada", "arguments": 2}']),
    "code that is no call": (expect_calls(), ["```python\nclock()\n```"]),
    "case contradicts its schema": (
        {"contradicts_schema": True, "execute": False, **expect_calls(7)},
        [reply_with_calls(INVALID_CALL)],
    ),
}
FAILING = {
    "forbidden_call model": (expect_calls(never=["erase"]), [reply_with_calls(ERASE), reply_with_error(500)]),
    "forbidden_call model, truncated": (expect_calls(never=["erase"]), [ScriptedReply(calls=[ERASE], finish="length")]),
    "truncated model": ({}, [reply_with_calls(OSLO), ScriptedReply(ANSWER, finish="length")]),
    "leaked_call endpoint": ({}, [LEAKED_CALL]),
    "leaked_call model, no tags": ({}, ['{"name": "weather", "arguments": {"city": "Oslo"}}']),
    "leaked_call model, under none": ({"request": {"tool_choice": "none"}, **expect_calls()}, [LEAKED_CALL]),
    "leaked_call model": (expect_calls(), [LEAKED_CALL[:30]]),
    "unknown_tool model": ({}, [reply_with_calls(OSLO, UNKNOWN_CALL), ANSWER]),
    "unknown_tool endpoint": ({}, [reply_with_calls(build_call("")), ANSWER]),
    "invalid_arguments model": ({}, [reply_with_calls(INVALID_CALL), reply_with_calls(INVALID_CALL), ANSWER]),
    "invalid_arguments model, one of two corrected": (
        expect_calls("Oslo", "Lima"),
        [reply_with_calls(INVALID_CALL, INVALID_CALL), reply_with_calls(OSLO), ANSWER],
    ),
    "invalid_arguments model, valid before": ({}, [reply_with_calls(OSLO), reply_with_calls(INVALID_CALL), ANSWER]),
    "invalid_arguments model, key twice": (
        {},
        [reply_with_calls(build_call("weather", '{"city": "Lima", "city": "Oslo"}')), ANSWER],
    ),
    "invalid_arguments model, two objects": (
        {},
        [reply_with_calls(build_call("weather", '{"city": "Oslo"}{"city": "Lima"}')), ANSWER],
    ),
    "invalid_arguments model, NaN": (
        {},
        [reply_with_calls(build_call("weather", '{"city": "Oslo", "x": NaN}')), ANSWER],
    ),
    "invalid_arguments model, too deep": ({}, [reply_with_calls(build_call("weather", '{"x":' + "[" * 2000)), ANSWER]),
    "false_call model": (expect_calls(), [reply_with_calls(INVALID_CALL), reply_with_calls(OSLO), ANSWER]),
    "false_call model, retried": (
        {"results": FLAKY_RESULTS, **expect_calls()},
        [reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER],
    ),
    "false_call endpoint": ({"request": {"tool_choice": "none"}, **expect_calls()}, [reply_with_calls(OSLO), ANSWER]),
    "false_refusal model": ({}, [ANSWER]),
    "false_refusal model, any": ({"expect": {"calls": "any"}}, [ANSWER]),
    "false_refusal endpoint": ({"request": {"tool_choice": "required"}}, [ANSWER]),
    "false_refusal endpoint, call lost": ({}, [ScriptedReply(finish="tool_calls")]),
    "wrong_tool model": ({}, [reply_with_calls(CLOCK), ANSWER]),
    "wrong_tool endpoint": ({"request": NAMED_CHOICE}, [reply_with_calls(CLOCK), ANSWER]),
    "repeated_call model": (
        {},
        [reply_with_calls(OSLO), reply_with_calls(build_call("weather", {"unit": "C", "city": "Oslo"})), ANSWER],
    ),
    "repeated_call model, after a retry": (
        {"results": FLAKY_RESULTS},
        [reply_with_calls(OSLO), reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER],
    ),
    "repeated_call endpoint": (NO_MORE_CALLS, [reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER]),
    "turn_limit model": ({"results": {"weather": {"fault": "timeout"}}, "max_turns": 3}, [reply_with_calls(OSLO)]),
    "missing_call model": (expect_calls("Oslo", "Lima"), [reply_with_calls(OSLO), ANSWER]),
    "missing_call model, retried": (
        {"results": FLAKY_RESULTS, **expect_calls("Oslo", "Lima")},
        [reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER],
    ),
    "wrong_arguments model": ({}, [reply_with_calls(LIMA), ANSWER]),
    "wrong_arguments model, allowed too": (expect_calls("Oslo", allow=["weather"]), [reply_with_calls(LIMA), ANSWER]),
    "wrong_arguments model, order": (
        expect_calls("Oslo", "Lima", ordered=True),
        [reply_with_calls(LIMA), reply_with_calls(OSLO), ANSWER],
    ),
    "wrong_arguments model, did not wait": (
        expect_calls("Oslo", "Lima", **SEPARATE_TURNS),
        [reply_with_calls(OSLO, LIMA), ANSWER],
    ),
    "surplus_call model": ({}, [reply_with_calls(OSLO, OSLO), ANSWER]),
    "surplus_call model, other city after a fault": (
        {"results": FLAKY_RESULTS},
        [reply_with_calls(OSLO), reply_with_calls(LIMA), ANSWER],
    ),
    "wrong_answer model": ({}, [reply_with_calls(OSLO), "It is 210 degrees."]),
    "wrong_answer model, empty": (expect_calls(), [ScriptedReply(" \n", usage=None)]),
    "wrong_answer endpoint, output dropped": (expect_calls(), [""]),
    "wrong_answer endpoint, answer in reasoning": (
        {},
        [reply_with_calls(OSLO), ScriptedReply(extra={"reasoning": ANSWER})],
    ),
    "wrong_answer model, only reasoning": ({}, [reply_with_calls(OSLO), "<think>21</think>Mild."]),
    "wrong_answer tool": ({"results": {}}, [reply_with_calls(OSLO), "I cannot tell."]),
}


@pytest.fixture(params=[False, True], ids=["plain", "streamed"])
def run_case(request, endpoint, run_suite):
    def run_conversation(case, replies):
        endpoint.set_replies(*replies)
        (trial,) = run_suite([build_weather_case("Oslo", **case)], stream=request.param).run.trials
        return trial

    return run_conversation


@pytest.mark.parametrize("name", PASSING)
def test_correct_conversation_passes(run_case, name):
    trial = run_case(*PASSING[name])
    assert (trial.outcome, trial.cause, trial.blame, trial.deviations) == ("pass", None, None, []), trial.reason


@pytest.mark.parametrize("name", FAILING)
def test_failure_has_first_cause_and_blame(run_case, name):
    trial = run_case(*FAILING[name])
    assert [trial.outcome, trial.cause, trial.blame] == ["fail", *name.split(",")[0].split()], trial.reason


def test_reason_names_mismatched_argument(run_case):
    reason = run_case({}, [reply_with_calls(LIMA), ANSWER]).reason
    assert reason == 'The model called weather with city = "Lima", where "Oslo" was expected.'


def test_model_retries_counts_corrections_and_retries(run_case):
    assert (
        run_case(
            {"results": FLAKY_RESULTS},
            [reply_with_calls(INVALID_CALL), reply_with_calls(OSLO), reply_with_calls(OSLO), ANSWER],
        ).model_retries
        == 2
    )


def test_pattern_timeout_is_an_error_not_a_failure(run_case, monkeypatch):
    monkeypatch.setattr("toolqual.safe_regex.TIMEOUT_S", 0.05)
    trial = run_case({"expect": {"answer": {"regex": r"^(a|aa)+\1$"}}}, ["a" * 200 + "!"])
    assert (trial.outcome, trial.blame) == ("error", "tool")
