import asyncio
import os
import shutil
import signal
import subprocess
import sys

import pytest

import toolqual
from tests.support.starter_model import respond_to_starter_suite
from tests.support.suites import (
    ROOT,
    build_weather_case,
    call_outside_event_loop,
    get_user_message,
    invoke_cli,
    respond_correctly,
    write_manifest,
)

pytestmark = pytest.mark.integration


@pytest.fixture
def run_api(endpoint, tmp_path):
    cases = [build_weather_case(f"City{n}") for n in range(60)]
    manifest = write_manifest(tmp_path / "suite.json", cases, gate={"margin": 0.1})
    endpoint.handler = respond_correctly
    settings = toolqual.RunSettings(base_url=endpoint.url, model="m", retries=0)
    return lambda name, **options: toolqual.run(str(manifest), settings, out=str(tmp_path / name), **options)


def test_exports_load_without_importing_sdks():
    assert all(callable(getattr(toolqual, name)) for name in toolqual.__all__)
    sdk_modules = "{'openai', 'anthropic', 'polyaxon'} & set(sys.modules)"
    code = f"import sys, toolqual; toolqual.compare; toolqual.RunSettings; print(sorted({sdk_modules}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_compare_accepts_evaluations_and_directories_and_prints_nothing(endpoint, run_api, tmp_path, capsys):
    baseline = run_api("old")
    endpoint.handler = lambda body: "No." if get_user_message(body) < "City4" else respond_correctly(body)
    candidate = run_api("new")

    direct = toolqual.compare(baseline, candidate, out=tmp_path / "a")
    stored = toolqual.compare(tmp_path / "old", str(tmp_path / "new"), out=tmp_path / "b")
    assert (baseline.metrics["task_success"], baseline.failures, baseline.exit_code) == (1, [], 0)
    assert {(trial.cause, trial.blame) for trial in candidate.failures} == {("false_refusal", "model")}
    assert (direct.verdict, direct.decision.broken) == ("rejected", [trial.case for trial in candidate.failures])
    assert direct.decision == stored.decision
    assert (tmp_path / "a" / "report.html").exists()
    assert capsys.readouterr() == ("", "")


def test_run_works_inside_running_event_loop(run_api):
    async def run_in_notebook():
        return run_api("new", against=run_api("old"))

    assert call_outside_event_loop(asyncio.run, run_in_notebook()).decision.verdict == "qualified"


def test_interrupted_run_raises_and_keeps_results(endpoint, run_api, tmp_path):
    previous_handler = signal.signal(signal.SIGTERM, handler := lambda *_: None)

    def respond_then_interrupt(body):
        if get_user_message(body) != "City5":
            return respond_correctly(body)
        os.kill(os.getpid(), signal.SIGTERM)
        return asyncio.sleep(60)

    endpoint.handler = respond_then_interrupt
    try:
        with pytest.raises(KeyboardInterrupt, match="resume"):
            run_api("out")
    finally:
        assert signal.signal(signal.SIGTERM, previous_handler) is handler
    assert toolqual.compare(tmp_path / "out", out=tmp_path / "verdict").verdict == "inconclusive"
    with pytest.raises(toolqual.InputError, match="not a result directory"):
        run_api("other", against=tmp_path)


@pytest.mark.slow
def test_example_passes_correct_model_and_fails_regressed_model(endpoint, tmp_path):
    invoke_cli("init", tmp_path)
    shutil.copy(ROOT / "examples" / "test_qualify.py", tmp_path)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "test_qualify.py"]
    options = {"cwd": tmp_path, "env": os.environ | {"BASE_URL": endpoint.url, "MODEL": "m"}, "text": True}
    endpoint.handler = respond_to_starter_suite
    assert subprocess.run(command, capture_output=True, **options).returncode == 0

    toolqual.run(
        tmp_path / "suite.yaml", toolqual.RunSettings(base_url=endpoint.url, model="m"), out=tmp_path / "baseline"
    )
    endpoint.handler = lambda body: "Ask someone else."
    result = subprocess.run(command, capture_output=True, **options)
    assert (result.returncode, "AssertionError: 1 critical case" in result.stdout) == (1, True), result.stdout
