import json
from dataclasses import replace

import pytest

import toolqual
from tests.support.endpoint import build_call, reply_with_calls
from tests.support.suites import TOOLS, build_weather_case, invoke_cli, respond_correctly, write_manifest
from toolqual.errors import InputError
from toolqual.manifest.loader import load_suite
from toolqual.results.gating import decide_stored_runs
from toolqual.results.reader import read_run
from toolqual.results.rescoring import rescore_run
from toolqual.runner.runner import load_baseline

INCORRECT_CASE = build_weather_case("Oslo", expect={"answer": {"contains": [12]}})


@pytest.fixture
def source(endpoint, run_suite):
    endpoint.handler = respond_correctly
    return run_suite([INCORRECT_CASE, build_weather_case("Rome")]).run


@pytest.fixture
def rescore_cases(tmp_path):
    def rescore_with(run, cases, out="rescored", **fields):
        return rescore_run(run, load_suite(write_manifest(tmp_path / "new.json", cases, **fields)), tmp_path / out)

    return rescore_with


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


@pytest.mark.integration
def test_rescore_applies_corrected_expectation_without_requests(source, endpoint, run_suite, tmp_path):
    cases, out, original_files = (
        [build_weather_case("Oslo"), build_weather_case("Rome")],
        tmp_path / "out",
        read_files(source.folder),
    )
    endpoint.requests.clear()
    result = invoke_cli("rescore", source.folder, write_manifest(tmp_path / "new.json", cases), "--out", out)
    run = read_run(out)
    assert (result.exit_code, endpoint.requests, read_files(source.folder)) == (0, [], original_files)
    assert (source.summary.metrics["task_success"], run.summary.metrics["task_success"]) == (0.5, 1.0)
    assert run.record(run.trials[0]).verdict.outcome == "pass"
    assert {"junit.xml", "report.html"} <= {file.name for file in out.iterdir()}
    assert run.summary.inputs == run_suite(cases).run.summary.inputs


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"user": "Bergen"}, "the messages differ"),
        ({"prompt": "Be brief."}, "the prompt differs"),
        ({"tools": TOOLS[:2]}, "the tools differ"),
        ({"results": {"weather": {"value": {"degrees": 12}}}}, "the scripted results differ"),
        ({"request": {"temperature": 1}}, "the request differs"),
        ({"request_after_result": {"tool_choice": "none"}}, "the request after a result differs"),
        ({"max_turns": 3}, "the turn limit differs"),
        ({"execute": False, "expect": {"calls": "any"}}, "`execute` differs"),
    ],
)
def test_rescore_rejects_case_with_different_conversation(source, rescore_cases, tmp_path, change, reason):
    with pytest.raises(InputError, match=f'{reason}: "Oslo"\n'):
        rescore_cases(source, [build_weather_case("Oslo", **change), build_weather_case("Rome")])
    assert not (tmp_path / "rescored").exists()


def test_rescore_rejects_result_over_new_size_limit(source, rescore_cases):
    with pytest.raises(InputError, match="the limit on a result's size differs"):
        rescore_cases(source, [INCORRECT_CASE], max_result_bytes=5)
    assert rescore_cases(source, [INCORRECT_CASE], max_result_bytes=500).run.summary.cases == 1


def test_rescore_exits_2_for_case_never_run(source, tmp_path):
    manifest = write_manifest(tmp_path / "new.json", [build_weather_case("Rome"), build_weather_case("Lima")])
    result = invoke_cli("rescore", source.folder, manifest, "--out", tmp_path / "out")
    assert (result.exit_code, 'never run: "Lima"' in result.stderr) == (2, True)


@pytest.mark.integration
def test_rescore_allows_changed_never_only_if_no_backend_was_reached(endpoint, run_suite, rescore_cases, tmp_path):
    (tmp_path / "rescore_backend.py").write_text("def erase():\n    return 'erased'\n")
    fields = {"backends": {"erase": {"python": "rescore_backend:erase"}}}
    unguarded, guarded = (
        {"id": "a", "user": "Go.", "expect": {"calls": [], "never": never}} for never in ([], ["erase"])
    )

    def run_case(case, *replies):
        endpoint.set_replies(*replies, "Done.")
        return run_suite([case], fields).run

    with pytest.raises(InputError, match="`never` now blocks the real backend of erase"):
        rescore_cases(run_case(unguarded, reply_with_calls(build_call("erase"))), [guarded], **fields)
    with pytest.raises(InputError, match="`never` no longer blocks the real backend of erase"):
        rescore_cases(run_case(guarded, reply_with_calls(build_call("erase"))), [unguarded], **fields)
    with pytest.raises(InputError, match="the backend of erase differs"):
        rescore_cases(run_case(unguarded, reply_with_calls(build_call("erase"))), [unguarded])
    assert rescore_cases(run_case(unguarded), [guarded], **fields).run.summary.metrics["forbidden_call_rate"] == 0


def test_rescore_does_not_overwrite_run(source, rescore_cases):
    with pytest.raises(InputError, match="is the run to be rescored"):
        rescore_cases(source, [INCORRECT_CASE], out=source.folder)
    rescore_cases(source, [INCORRECT_CASE])
    with pytest.raises(InputError, match="already holds a run"):
        rescore_cases(source, [INCORRECT_CASE])


def test_rescore_of_newly_critical_case_gives_resumable_run(source, rescore_cases, run_suite, endpoint):
    cases = [build_weather_case("Oslo", critical=True)]
    evaluation = rescore_cases(source, cases)
    assert (evaluation.run.summary.status, evaluation.exit_code) == ("partial", 3)
    endpoint.requests.clear()
    assert (len(run_suite(cases, out=evaluation.run.folder).run.trials), len(endpoint.requests)) == (5, 8)


def test_rescore_ignores_redaction_in_case(endpoint, run_suite, rescore_cases, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "not-for-the-record")
    cases = [{"id": "a", "user": "Use not-for-the-record.", "expect": {"calls": []}}]
    assert rescore_cases(run_suite(cases).run, cases).run.summary.outcomes["pass"] == 1


def test_outdated_scoring_version_is_rescored_in_memory(source, run_suite):
    summary, results = source.folder / "summary.json", source.folder / "results.jsonl"
    document = json.loads(summary.read_text())
    document["inputs"]["scoring_version"] = 0
    summary.write_text(json.dumps(document))
    results.write_text(results.read_text().replace('"outcome":"fail"', '"outcome":"pass"'))
    original_files, candidate = read_files(source.folder), run_suite([INCORRECT_CASE, build_weather_case("Rome")]).run
    assert [trial.outcome for trial in read_run(source.folder).trials] == ["pass", "pass"]
    assert decide_stored_runs(read_run(source.folder), candidate).broken == []
    assert (load_baseline(read_run(source.folder)).trials, read_files(source.folder)) == (source.trials, original_files)


def test_redacted_reply_keeps_verdict_and_cannot_be_rescored(endpoint, run_suite, rescore_cases):
    endpoint.set_replies("You are welcome.")
    case = {"id": "thanks", "user": "Thanks.", "expect": {"answer": {"contains": ["are welcome"]}}}
    run = run_suite([case], headers={"X-Team": "are welcome"}).run

    assert run.record(run.trials[0]).conversation.answer == "You [redacted]."
    assert [trial.outcome for trial in rescore_cases(run, [case]).run.trials] == ["pass"]
    with pytest.raises(InputError, match="a secret was redacted"):
        rescore_cases(run, [case | {"expect": {"answer": {"contains": ["welcome"]}}}], out="other")


@pytest.mark.parametrize("answer", ["No.", "The key is Zq7w9XkP2m."])
@pytest.mark.integration
def test_group_follows_manifest_on_rescore_and_resume(endpoint, run_suite, rescore_cases, answer):
    endpoint.set_replies(answer)
    run = run_suite([build_weather_case("Oslo", group="old")], api_key="Zq7w9XkP2m").run
    outdated = replace(run, summary=replace(run.summary, inputs=replace(run.summary.inputs, scoring_version=0)))
    cases = [build_weather_case("Oslo", group="new")]
    runs = [load_baseline(outdated), rescore_cases(run, cases).run, run_suite(cases, out=run.folder).run]
    assert [each.trials[0].group for each in runs] == ["old", "new", "new"]


@pytest.mark.integration
def test_rescore_applies_stored_request_overrides(endpoint, rescore_cases, tmp_path):
    cases = [build_weather_case("Oslo")]
    settings = toolqual.RunSettings(base_url=endpoint.url, model="scripted", request={"temperature": 0.7})
    run = toolqual.run(write_manifest(tmp_path / "suite.json", cases), settings, out=tmp_path / "run").run
    assert rescore_cases(run, cases).run.summary.inputs == run.summary.inputs
