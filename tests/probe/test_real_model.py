"""The probe against the real local model, directly and behind the gateway."""

import json

import pytest

from tests.support.gateway import run_gateway
from toolqual.cli.main import main

pytestmark = [pytest.mark.slow, pytest.mark.model]
CHOICE_CHECKS = {"tool_choice_none", "tool_choice_named", "tool_choice_required"}


def run_probe(base_url, model, directory):
    """Return the exit code, and the names of the checks that passed and that failed."""
    with pytest.raises(SystemExit) as raised:
        main(["probe", "--base-url", base_url, "--model", model, "--out", str(directory)])
    checks = json.loads((directory / "probe.json").read_text())["checks"]
    passed, failed = ({name for name in checks if checks[name]["status"] == status} for status in ("pass", "fail"))
    return raised.value.code, passed, failed


def test_probe_detects_settings_that_ollama_ignores(real_model, tmp_path):
    exit_code, passed, failed = run_probe(real_model.base_url, real_model.model, tmp_path)

    assert exit_code == 1
    assert failed >= CHOICE_CHECKS | {"single_call", "schema_reference"}
    assert passed >= {"tool_choice_auto", "tool_result", "call_shape", "finish_reason", "usage", "streaming"}


def test_probe_fails_no_check_behind_gateway(real_model, tmp_path):
    with run_gateway(real_model.base_url) as base_url:
        exit_code, passed, failed = run_probe(base_url, real_model.model, tmp_path)

    assert (exit_code, failed) == (0, set())
    assert passed >= CHOICE_CHECKS | {"nested_schema", "schema_reference", "unicode"}
