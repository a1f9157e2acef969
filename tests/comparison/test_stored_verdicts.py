"""The gate's rules on real result directories, and how the reports show them."""

import json
import shutil
from dataclasses import replace

import pytest

import toolqual
from tests.support.comparisons import CITIES, compare_runs, create_model
from tests.support.endpoint import reply_with_error
from tests.support.suites import build_weather_case, invoke_cli, write_manifest
from toolqual.errors import InputError
from toolqual.results.reader import read_run
from toolqual.results.rescoring import rescore_if_outdated
from toolqual.scoring.trial_result import GateFields

pytestmark = pytest.mark.integration

# Three units: four copies, a group of two, and a case that the endpoint refuses.
CASES = [
    *(build_weather_case("Oslo", id=f"copy{number}", tags=[f"tag{number}"]) for number in range(4)),
    *(build_weather_case(city, group="south", expect={"calls": "any"}) for city in ("Rome", "Nice")),
    build_weather_case("Bern"),
]


@pytest.fixture(scope="module")
def runs(make_run):
    handler = create_model({"Bern": reply_with_error(400, "The input was filtered.")})
    return make_run(CASES, handler), make_run(CASES, handler, {"gate": {"margin": 0.9}})


def copy_as_format_1(run, directory):
    shutil.copytree(run.folder, directory)
    rows = map(json.loads, (directory / "results.jsonl").read_text().splitlines())
    rows = ({key: value for key, value in row.items() if key not in GateFields.__annotations__} for row in rows)
    (directory / "results.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return read_run(directory)


def test_each_report_shows_units_policy_errors_and_unchecked_answers(runs, tmp_path):
    result = invoke_cli("compare", *(run.folder for run in runs), "--out", tmp_path)
    verdict = json.loads((tmp_path / "verdict.json").read_text())
    assert (result.exit_code, verdict["cases"]["units"], verdict["cases"]["same_error"]) == (3, 2, 1)
    assert verdict["policy_changes"] == [{"name": "margin", "baseline": 0.02, "candidate": 0.9, "applied": 0.02}]
    assert verdict["unchecked_fraction"] == pytest.approx(2 / 7)
    files = [(tmp_path / name).read_text() for name in ("verdict.json", "report.md", "report.html")]
    for phrase in (
        "6 paired cases in 2 independent units",
        "1 more left out for the same permanent error",
        "margin is 0.02 (baseline 0.02; candidate 0.9)",
        "28.6% of the cases check no answer",
    ):
        assert all(phrase in text for text in (result.stdout, *files)), phrase


def test_policy_candidate_applies_candidate_margin(runs, tmp_path):
    directories = [run.folder for run in runs]
    assert invoke_cli("compare", *directories, "--policy", "candidate", "--out", tmp_path).exit_code == 0
    assert toolqual.compare(*directories, out=tmp_path, policy="candidate").verdict == "qualified"
    with pytest.raises(InputError, match="`policy` must be stricter or candidate"):
        toolqual.compare(*directories, out=tmp_path, policy="loose")


def test_format_1_results_get_same_decision(runs, tmp_path):
    old_runs = [copy_as_format_1(run, tmp_path / str(index)) for index, run in enumerate(runs)]
    assert old_runs[0].trials[0].content_digest is None
    assert compare_runs(*old_runs).decision == compare_runs(*runs).decision


def test_check_and_compare_report_same_required_cases(runs, tmp_path):
    manifest = write_manifest(tmp_path / "suite.json", CASES)
    output = invoke_cli("check", manifest).stdout
    assert "Independent units: 3." in output
    assert f"needs about {compare_runs(*runs).decision.size_requirement.cases:,} cases" in output
    assert "when 30% of the cases flip" in invoke_cli("check", manifest, "--flip-rate", "0.3").stdout
    assert invoke_cli("check", manifest, "--flip-rate", "30").exit_code == 2


def test_same_run_twice_exits_with_2(runs, tmp_path):
    copy = shutil.copytree(runs[0].folder, tmp_path / "copy")
    manifest = write_manifest(tmp_path / "suite.json", CASES)
    invoke_cli("rescore", copy, manifest, "--out", tmp_path / "rescored")
    for directory in (runs[0].folder, copy, tmp_path / "rescored"):
        result = invoke_cli("compare", runs[0].folder, directory, "--out", tmp_path / "verdict")
        assert (result.exit_code, "are the same run" in result.output) == (2, True)


@pytest.mark.parametrize(("status", "verdict"), [(500, "inconclusive"), (429, "qualified")])
def test_only_retries_after_http_500_prevent_qualification(make_run, status, verdict):
    cities, manifest = CITIES[:8], {"gate": {"margin": 0.5}}
    errors = dict.fromkeys(cities, reply_with_error(status, "Try again.", headers={"retry-after-ms": "1"}))

    def fail_once(body):
        return errors.pop(body["messages"][-1]["content"], None) or create_model()(body)

    candidate = make_run(cities, fail_once, manifest, retries=1, concurrency=8)
    assert compare_runs(make_run(cities, manifest=manifest), candidate).verdict == verdict


def test_imported_turns_of_one_conversation_share_group(tmp_path):
    def build_record(*texts):
        return {"messages": [{"role": role, "content": text} for text in texts for role in ("user", "assistant")]}

    (tmp_path / "log.json").write_text(json.dumps([build_record("One", "Two"), build_record("Three")]))
    assert invoke_cli("import", tmp_path / "log.json", "--out", tmp_path / "suite.json").exit_code == 0
    cases = json.loads((tmp_path / "suite.json").read_text())["cases"]
    assert [case.get("group") for case in cases] == [cases[0]["id"], cases[0]["id"], None]


def test_groups_survive_rescoring_and_resuming(make_run):
    run = make_run(CASES)
    outdated = replace(run.summary, inputs=replace(run.summary.inputs, scoring_version=0))
    rescored_run = rescore_if_outdated(replace(run, summary=outdated))
    assert [trial.group for trial in rescored_run.trials].count("south") == 2
    resumed_run = make_run([case | {"group": "all"} for case in CASES], name=run.folder.name)
    assert {trial.group for trial in resumed_run.trials} == {"all"}
