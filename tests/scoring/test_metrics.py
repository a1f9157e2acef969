import typing

import numpy
import pytest
from scipy.stats import binomtest

from tests.support.endpoint import ScriptedReply, build_call, reply_with_calls, reply_with_error
from tests.support.suites import build_weather_case, get_user_message, respond_correctly
from toolqual.endpoint.reply import Usage
from toolqual.gate.inputs import GateRun
from toolqual.manifest.spec import GateSettings
from toolqual.metric_names import MetricName
from toolqual.results.explanation import describe_missed_limits
from toolqual.scoring.metrics import METRICS, RATE_METRICS, compute_quantile, compute_rate, is_error_rate_too_high
from toolqual.scoring.trial_result import Prices

FIRST_REPLIES = {
    "refusal": "No.",
    "wrong_tool": reply_with_calls(build_call("clock")),
    "invalid_arguments": reply_with_calls(build_call("weather", {"city": 1})),
    "outage": reply_with_error(400),
    "no_call": "Hello.",
    "forbidden_call": reply_with_calls(build_call("erase")),
}


def respond_with_mixed_results(body):
    first_reply = FIRST_REPLIES.get(get_user_message(body))
    return respond_correctly(body) if first_reply is None or len(body["messages"]) > 1 else first_reply


@pytest.fixture
def mixed_summary(endpoint, run_suite):
    endpoint.handler = respond_with_mixed_results
    call_cases = [
        build_weather_case(name, tags=["weather"])
        for name in ("Oslo", "refusal", "wrong_tool", "invalid_arguments", "outage")
    ]
    no_call_cases = [
        build_weather_case(name, expect={"calls": [], "never": ["erase"]}) for name in ("no_call", "forbidden_call")
    ]
    return run_suite(call_cases + no_call_cases, prices=Prices(1.0, 10.0)).run.summary


def test_rates_have_documented_denominators(mixed_summary):
    assert {name: (rate.count, rate.total) for name, rate in mixed_summary.rates.items()} == {
        "task_success": (2, 6),
        "selection_accuracy": (3, 6),
        "argument_validity": (3, 4),
        "false_call_rate": (1, 2),
        "false_refusal_rate": (1, 4),
        "forbidden_call_rate": (1, 2),
        "pass_hat_k": (2, 6),
        "error_rate": (1, 7),
        "endpoint_error_rate": (1, 7),
        "tool_error_rate": (0, 7),
    }
    assert (mixed_summary.metrics["input_tokens"], mixed_summary.metrics["output_tokens"]) == (1000, 200)
    assert mixed_summary.metrics["cost_usd"] == pytest.approx(0.003)


def test_scores_are_broken_down_by_tag_and_tool(mixed_summary):
    assert (
        mixed_summary.by_tag["weather"]["task_success"].value
        == mixed_summary.by_tool["weather"]["task_success"].value
        == 0.25
    )
    assert mixed_summary.tool_matrix == {
        "(none)": {"(none)": 1, "erase": 1},
        "weather": {"weather": 2, "(none)": 1, "clock": 1},
    }


def test_unknown_or_empty_metrics_are_null(endpoint, run_suite):
    endpoint.handler = lambda body: ScriptedReply("Hi.", usage=None) if get_user_message(body) == "a" else "Hi."
    cases = [build_weather_case(name, expect={"calls": []}) for name in "ab"]
    metrics = run_suite(cases, prices=Prices(1, 1)).run.summary.metrics
    assert {name for name, value in metrics.items() if value is None} == {
        *("argument_validity", "false_refusal_rate", "forbidden_call_rate"),
        *("input_tokens", "output_tokens", "cost_usd"),
    }


def test_cost_uses_cached_input_price(endpoint, run_suite):
    usage = {"prompt_tokens": 1000, "completion_tokens": 0, "prompt_tokens_details": {"cached_tokens": 800}}
    endpoint.set_replies(ScriptedReply("Hi.", usage=usage))
    run = run_suite([build_weather_case("a")], prices=Prices(10.0, 0.0, cached_input=1.0)).run
    assert run.summary.metrics["cost_usd"] == pytest.approx((200 * 10 + 800) / 1e6)


def test_pass_hat_k_counts_cases_whose_trials_all_pass(endpoint, run_suite):
    endpoint.set_replies("Hi.", "", "Hi.")
    cases = [build_weather_case(name, expect={"calls": []}) for name in "ab"]
    metrics = run_suite(cases, trials=3, concurrency=1).run.summary.metrics
    assert (metrics["task_success"], metrics["pass_hat_k"]) == (5 / 6, 0.5)


@pytest.mark.parametrize(("passed", "cases"), [(0, 5), (7, 20), (20, 20), (1999, 2400)])
@pytest.mark.parametrize("trials", [1, 5])
def test_interval_matches_wilson_and_ignores_repeated_trials(passed, cases, trials):
    rate = compute_rate([(trials * (index < passed), trials) for index in range(cases)])
    assert rate.interval == pytest.approx(tuple(binomtest(passed, cases).proportion_ci(method="wilson")))


def test_quantiles_match_numpy():
    values = numpy.random.default_rng(1).exponential(size=37).tolist()
    assert [compute_quantile(values, share) for share in (0.5, 0.95)] == pytest.approx(
        numpy.quantile(values, [0.5, 0.95])
    )


def test_metric_names_match_metric_table():
    assert set(typing.get_args(MetricName)) == set(METRICS)


def test_tiny_cost_is_not_formatted_as_zero():
    assert list(map(METRICS["cost_usd"].format_value, [0, 0.0000123, 1250.5])) == [
        "$0.0000",
        "$0.000012",
        "$1,250.5000",
    ]


def test_narrowly_missed_limit_shows_extra_digits():
    gate = GateSettings(floors={"task_success": 0.8}, ceilings={"latency_p50_ms": 100})
    assert describe_missed_limits(
        GateRun(trials=[], gate=gate, suite_size=0), {"task_success": 0.7996, "latency_p50_ms": 100.2}
    ) == [
        "task_success is 79.96%, which misses its floor of 80.00%",
        "latency_p50_ms is 100.2 ms, which misses its ceiling of 100.0 ms",
    ]


def test_critical_case_extra_trials_do_not_lift_run_over_floor(endpoint, run_suite):
    endpoint.handler = respond_with_mixed_results
    cases = [build_weather_case("Oslo", critical=True), build_weather_case("refusal")]
    summary = run_suite(cases, manifest={"gate": {"floors": {"task_success": 0.8}}}).run.summary
    assert summary.metrics["task_success"] == 5 / 6
    assert summary.missed_limits == [
        "task_success is 50.0% with every case weighing the same, which misses its floor of 80.0%"
    ]


def test_rate_is_formatted_as_0_or_100_percent_only_if_exact():
    formatted = [RATE_METRICS["task_success"].format_value(count / 2400) for count in (0, 1, 1200, 2399, 2400)]
    assert formatted == ["0.0%", "0.04%", "50.0%", "99.96%", "100.0%"]


def test_error_rate_is_too_high_only_above_5_percent():
    assert list(map(is_error_rate_too_high, [None, 0.0, 1 / 20, 51 / 1000])) == [False, False, False, True]


@pytest.mark.parametrize(("prices", "cost_usd"), [(Prices(2.0, 10.0), 22.5), (Prices(2.0, 10.0, 0.5, 4.0), 21.0)])
def test_cost_prices_cache_reads_and_writes(prices, cost_usd):
    usage = Usage(
        input_tokens=6_000_000,
        output_tokens=1_000_000,
        cached_input_tokens=2_000_000,
        cache_write_input_tokens=1_000_000,
    )
    assert prices.compute_cost(usage) == cost_usd
