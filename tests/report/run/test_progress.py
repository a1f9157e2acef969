from types import SimpleNamespace

import pytest

from tests.support.endpoint import build_call, reply_with_calls, reply_with_error
from tests.support.suites import build_weather_case, get_user_message, invoke_cli, respond_correctly, write_manifest
from toolqual.report.run import terminal
from toolqual.scoring.verdict import Outcome


@pytest.fixture
def report_trials(monkeypatch, capsys):
    """Report a passed trial after each of `intervals_s` on a fake clock, and return stderr."""

    def report_trials(intervals_s, resumed_count=0):
        clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
        monkeypatch.setattr(terminal, "time", clock)
        trials = [SimpleNamespace(case="resumed", outcome=Outcome.FAIL, cause="wrong_tool")] * resumed_count
        planned_count = resumed_count + len(intervals_s)
        with terminal.display_progress() as on_progress:
            on_progress(trials, planned_count)
            for index, interval_s in enumerate(intervals_s):
                clock.now += interval_s
                trials.append(SimpleNamespace(case=f"case{index}", outcome=Outcome.PASS, cause=None))
                on_progress(trials, planned_count)
        return capsys.readouterr().err

    return report_trials


@pytest.mark.integration
def test_run_logs_one_escaped_line_per_trial(endpoint, tmp_path):
    replies = {"Lima": reply_with_calls(build_call("weather", {"city": "Quito"})), "Riga": reply_with_error(400)}
    endpoint.handler = lambda body: replies.get(get_user_message(body)) or respond_correctly(body)
    cases = [
        build_weather_case("Oslo", id="a\n[9/9] \x1b[2J"),
        build_weather_case(
            "Lima", execute=False, expect={"calls": [{"name": "weather", "arguments": {"city": "Lima"}}]}
        ),
        build_weather_case("Riga"),
    ]
    options = "--base-url", endpoint.url, "--model", "m", "--concurrency", 1, "--out", tmp_path / "out"

    assert invoke_cli("run", write_manifest(tmp_path / "suite.json", cases), *options).stderr.splitlines() == [
        "[1/3] pass a\\n[9/9] \\x1b[2J",
        "[2/3] fail Lima (wrong_arguments)",
        "[3/3] error Riga (endpoint)",
    ]


def test_log_includes_every_slow_trial_and_no_resumed_trial(report_trials):
    assert report_trials([10, 0, 10], resumed_count=2) == "[3/5] pass case0\n[4/5] pass case1\n[5/5] pass case2\n"


def test_log_is_rate_limited_and_includes_last_trial(report_trials):
    lines = report_trials([0.001] * 10_500).splitlines()
    assert 10 <= len(lines) <= 15
    assert lines[-1] == "[10500/10500] pass case10499"


def test_terminal_gets_bar_instead_of_lines(report_trials, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    output = report_trials([1, 1], resumed_count=2)
    assert "2 not passed" in output
    assert "case0" not in output
