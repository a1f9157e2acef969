"""Redaction must neither damage a record nor change a case silently."""

import pytest

from tests.support.endpoint import build_call, reply_with_calls
from tests.support.suites import build_weather_case
from toolqual.results.reader import read_run

pytestmark = pytest.mark.integration

WRONG_CALL = reply_with_calls(build_call("weather", {"city": "Rome"}))


@pytest.mark.parametrize(
    "value",
    ["messages", "conversation", "answered", "wrong_arguments", "assistant", "complete", "latency_p95_ms", "t_tokens"],
)
def test_variable_named_like_secret_does_not_damage_record(endpoint, run_suite, monkeypatch, value):
    monkeypatch.setenv("CACHE_KEY", value)
    endpoint.set_replies(WRONG_CALL, "It is 21 degrees.")
    directory = run_suite([build_weather_case("Oslo")]).run.folder

    run = read_run(directory)
    assert (run.summary.status, run.record(run.trials[0]).verdict.cause) == ("complete", "wrong_arguments")
    assert [file.name for file in directory.rglob("*.json*") if "[redacted]" in file.read_text()] == []


def test_variable_with_digest_does_not_damage_record(run_suite, monkeypatch):
    first = run_suite([build_weather_case("Oslo")]).run
    monkeypatch.setenv("CACHE_KEY", first.summary.inputs.schema_revision)
    monkeypatch.setenv("TOOLS_KEY", first.suite.tools)
    second = read_run(run_suite([build_weather_case("Oslo")]).run.folder)
    assert (second.summary.inputs, second.suite) == (first.summary.inputs, first.suite)
    assert second.record(second.trials[0]).tools == first.suite.tools


def test_plain_word_in_suite_is_stored_unchanged(endpoint, run_suite, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "password")
    monkeypatch.setenv("DATABASE_URL", "postgresql://app:password@db")
    monkeypatch.setenv("ADMIN_PASSWORD", "swordfish")
    endpoint.set_replies("Reset your password at app:password@db, with swordfish.")
    run = run_suite([{"id": "reset", "user": "I forgot my password", "expect": {"calls": []}}]).run

    record = run.record(run.trials[0])
    assert (record.messages[0]["content"], run.summary.remarks) == ("I forgot my password", {})
    assert record.conversation.answer == "Reset your password at [redacted]@db, with [redacted]."


@pytest.mark.parametrize(("prompt", "expected_ids"), [("Be brief.", ["a"]), ("Use Zq7w9XkP2m.", ["a", "b"])])
def test_secret_in_case_is_redacted_with_remark(endpoint, run_suite, monkeypatch, prompt, expected_ids):
    monkeypatch.setenv("SHOP_TOKEN", "Zq7w9XkP2m")
    cases = [{"id": name, "user": text, "expect": {"calls": []}} for name, text in [("a", "Zq7w9XkP2m"), ("b", "Hi")]]
    run = read_run(run_suite(cases, {"prompt": prompt}).run.folder)

    assert list(run.summary.remarks.values()) == [expected_ids]
    assert [file.name for file in run.folder.rglob("*.json*") if "Zq7w" in file.read_text()] == []
