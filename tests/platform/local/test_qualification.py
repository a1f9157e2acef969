"""`toolqual local qualify` and its example, on real models."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import toolqual
from tests.support.engine import SMALL_MODEL
from toolqual.resources import MANIFESTS

pytestmark = [pytest.mark.slow, pytest.mark.model]
SHORTENED_TOOLS = MANIFESTS / "tools" / "example-shortened.yaml"


def write_first_example_case(directory):
    """Write the example with one case and no floor."""
    suite = yaml.safe_load((MANIFESTS / "example.yaml").read_text())
    suite |= {"cases": suite["cases"][:1], "gate": {}, "tools": {"file": str(MANIFESTS / suite["tools"]["file"])}}
    suite["request"]["max_tokens"] = 60  # the small model would otherwise write up to the default cap
    (directory / "suite.json").write_text(json.dumps(suite))
    return directory / "suite.json"


def test_example_edit_makes_default_model_send_country_name(real_model, tmp_path):
    manifest = write_first_example_case(tmp_path)
    settings = toolqual.RunSettings(base_url=real_model.base_url, model=real_model.model)

    baseline = toolqual.run(manifest, settings, out=tmp_path / "baseline")
    candidate = toolqual.run(manifest, settings, out=tmp_path / "candidate", tools=SHORTENED_TOOLS)

    assert baseline.metrics["task_success"] == 1
    assert [(trial.cause, '"Norway"' in trial.reason) for trial in candidate.failures] == [("wrong_arguments", True)]


def test_local_qualify_shows_first_run_progress_edit_and_report(tmp_path):
    command = [sys.executable, "-m", "toolqual", "local", "qualify", "--model", SMALL_MODEL, "--threads", "1"]
    command += ["--manifest", write_first_example_case(tmp_path), "--tools", SHORTENED_TOOLS]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr
    baseline_output, candidate_output = result.stdout.split("Run 2 of 2")
    assert "FIRST RUN RECORDED" in baseline_output
    assert not re.search("failed|INCONCLUSIVE", baseline_output)
    assert len(re.findall(r"\[1/1\] \w+ shipping-to-norway", baseline_output)) == 1
    assert re.search(r"^-.*two-letter ISO code", candidate_output, re.MULTILINE)
    assert Path.from_uri(re.search(r"open (file:\S+)", candidate_output)[1]).is_file()
    assert Path(re.search(r"run `(\S+) local up", candidate_output)[1]).is_file()
