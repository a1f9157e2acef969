import json
from dataclasses import replace

import pytest

from tests.support.endpoint import reply_with_error
from tests.support.suites import build_weather_case, get_user_message, invoke_cli, respond_correctly, write_manifest
from toolqual.results.reader import read_run
from toolqual.results.schema import get_transcript_path

CITIES = ("Oslo", "Lima", "Cairo", "Pune", "Bern")
CASES = [build_weather_case(city, tags=[city[0]], critical=city == "Pune") for city in CITIES]
GATE = {"floors": {"task_success": 0.3}}


def respond_incorrectly_for_lima(body):
    return "Sunny." if get_user_message(body) == "Lima" else respond_correctly(body)


def read_files(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def strip_timings(value):
    if isinstance(value, dict):
        return {key: strip_timings(item) for key, item in value.items() if not key.endswith(("_ms", "_at"))}
    return [strip_timings(item) for item in value] if isinstance(value, list) else value


@pytest.fixture
def run_command(endpoint, tmp_path):
    """Invoke `toolqual run` into the directory `name`, and return its path."""
    endpoint.handler = respond_incorrectly_for_lima

    def invoke(name, *options, cases=CASES, gate=GATE, exit_code=0):
        manifest = write_manifest(tmp_path / "suite.json", cases, gate=gate)
        target = ["--base-url", endpoint.url, "--model", "scripted", "--retries", 0, "--out", tmp_path / name]
        result = invoke_cli("run", manifest, *target, *options)
        assert result.exit_code == exit_code, result.output
        return tmp_path / name

    return invoke


@pytest.mark.parametrize("count", [1, 3, 6])
@pytest.mark.integration
def test_merged_shards_equal_unsharded_run(run_command, endpoint, tmp_path, count):
    unsharded = run_command("whole", "--trials", 2, "--concurrency", 1)
    requests = len(endpoint.requests)
    shards = [
        run_command(f"s{i}", "--trials", 2, "--shard", f"{i}/{count}", "--concurrency", i) for i in range(count, 0, -1)
    ]
    merged = tmp_path / "merged"

    assert invoke_cli("merge", *shards, "--out", merged).exit_code == 0
    assert len(endpoint.requests) == 2 * requests
    assert {file.relative_to(merged) for file in read_files(merged)} == {
        f.relative_to(unsharded) for f in read_files(unsharded)
    }
    for name in ("summary.json", "suite.json"):
        assert strip_timings(json.loads((merged / name).read_text())) == strip_timings(
            json.loads((unsharded / name).read_text())
        )
    actual, expected = read_run(merged), read_run(unsharded)
    assert [replace(trial, latency_ms=0) for trial in actual.trials] == [
        replace(trial, latency_ms=0) for trial in expected.trials
    ]
    assert [actual.record(trial).verdict for trial in actual.trials] == [
        expected.record(trial).verdict for trial in expected.trials
    ]


@pytest.mark.integration
def test_floors_apply_to_merged_run_and_not_to_shards(run_command, tmp_path):
    shards = [run_command(f"s{i}", "--shard", f"{i}/2", gate={"floors": {"task_success": 0.99}}) for i in (1, 2)]

    assert [read_run(shard).summary.missed_limits for shard in shards] == [[], []]
    report = (shards[1] / "report.html").read_text()
    assert "only shard 2/2" in report
    assert "Every floor and ceiling is met" not in report
    assert invoke_cli("merge", *shards, "--out", tmp_path / "merged").exit_code == 1


@pytest.mark.integration
def test_shard_cannot_be_candidate_or_baseline(run_command, tmp_path):
    unsharded, shard = run_command("whole"), run_command("shard", "--shard", "1/2")

    for runs in ([shard], [unsharded, shard], [shard, unsharded], [unsharded, shard, unsharded]):
        result = invoke_cli("compare", *runs, "--out", tmp_path / "verdict")
        assert (result.exit_code, "only shard 1/2" in result.output) == (2, True)
    assert not run_command("against", "--against", shard, exit_code=2).exists()
    assert not run_command("both", "--against", unsharded, "--shard", "1/2", exit_code=2).exists()


@pytest.mark.parametrize("text", ["0/2", "3/2", "1/0", "1", "1/2/3", "-1/2", "a/b"])
def test_malformed_shard_is_rejected(run_command, text):
    assert not run_command("out", f"--shard={text}", exit_code=2).exists()


@pytest.mark.integration
def test_merge_rejects_missing_duplicate_unfinished_or_mismatched_shard(run_command, endpoint, tmp_path):
    first, second = run_command("first", "--shard", "1/2"), ("--shard", "2/2")
    damaged = run_command("damaged", *second)
    (damaged / get_transcript_path("Lima", 1)).write_text("{")
    shards_by_error = {
        "missing: 2/2": [],
        "given twice": [run_command("again", "--shard", "1/2"), run_command("second", *second)],
        "not a shard": [run_command("whole")],
        "another model": [run_command("model", *second, "--model", "other")],
        "another number of shards": [run_command("count", "--shard", "2/3")],
        "order of cases": [run_command("order", *second, cases=CASES[1:] + CASES[:1])],
        "gate": [run_command("lenient", *second, gate={})],
        "no valid cases/Lima": [damaged],
    }
    endpoint.handler = lambda body: reply_with_error(429, "no money", code="insufficient_quota")
    shards_by_error["did not finish"] = [run_command("unfinished", *second, exit_code=3)]

    for message, other_shards in shards_by_error.items():
        result = invoke_cli("merge", first, *other_shards, "--out", tmp_path / "merged")
        assert (result.exit_code, message in result.output) == (2, True), result.output
        assert not (tmp_path / "merged").exists()


@pytest.mark.integration
def test_merge_is_idempotent_and_overwrites_no_other_run(run_command, tmp_path):
    shards = [run_command(f"s{i}", "--shard", f"{i}/2") for i in (1, 2)]

    assert [invoke_cli("merge", *shards, "--out", tmp_path / "merged").exit_code for _ in range(2)] == [0, 0]
    for occupied in (shards[0], run_command("whole")):
        original_files = read_files(occupied)
        assert invoke_cli("merge", *shards, "--out", occupied).exit_code == 2
        assert read_files(occupied) == original_files


@pytest.mark.integration
def test_shard_resumes_only_as_same_shard(run_command, endpoint):
    directory = run_command("shard", "--shard", "1/2")
    original_files, requests = read_files(directory), len(endpoint.requests)

    run_command("shard", "--shard", "2/2", exit_code=2)
    run_command("shard", exit_code=2)
    run_command("shard", "--shard", "1/2", cases=CASES[1:] + CASES[:1], exit_code=2)
    assert read_files(directory) == original_files
    run_command("shard", "--shard", "1/2")
    assert len(endpoint.requests) == requests


@pytest.mark.integration
def test_partially_copied_run_reruns_only_missing_trials(run_command, endpoint):
    directory = run_command("copy", cases=[build_weather_case(city) for city in CITIES])
    (directory / get_transcript_path("Oslo", 1)).unlink()
    (directory / get_transcript_path("Cairo", 1)).write_text('{"case": "Cai')
    (directory / "results.jsonl").write_bytes((directory / "results.jsonl").read_bytes()[:-20])
    endpoint.requests.clear()

    resumed = read_run(run_command("copy", cases=[build_weather_case(city) for city in CITIES]))
    assert {get_user_message(body) for body in endpoint.requests} == {"Oslo", "Cairo", "Bern"}
    assert [resumed.record(trial).case for trial in resumed.trials] == list(CITIES)
