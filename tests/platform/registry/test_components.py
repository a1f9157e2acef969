import shutil

import pytest

from tests.support.polyaxon_client import invoke_cli_with_host
from tests.support.polyaxonfiles import COMPONENTS, PRESETS
from tests.support.suites import build_weather_case, respond_correctly, write_manifest
from toolqual import __version__

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("polyaxon")]


def test_registered_version_runs_uploaded_suite_and_is_never_silently_replaced(stack, endpoint, tmp_path):
    components = shutil.copytree(COMPONENTS, tmp_path / "components")
    references = [f"default/toolqual-{file.stem}:{__version__}" for file in sorted(components.iterdir())]

    def register_components(*options):
        return invoke_cli_with_host(stack.url, "register", components, *options)

    assert register_components().stdout.splitlines() == [f"{reference} registered" for reference in references]
    (components / "merge.yaml").write_text((COMPONENTS / "merge.yaml").read_text().replace("1Gi", "2Gi"))
    conflict = register_components()
    assert (conflict.exit_code, conflict.stdout) == (2, "")
    assert f"default/toolqual-merge:{__version__}" in conflict.stderr
    assert "--replace" in conflict.stderr
    assert register_components("--replace").stdout.splitlines() == [
        f"{reference} {'replaced' if '-merge:' in reference else 'unchanged'}" for reference in references
    ]

    endpoint.handler = respond_correctly
    (suites := tmp_path / "suites").mkdir()
    (suites / "prompt.md").write_text("Be brief.")
    cases = [build_weather_case(city) for city in ("Oslo", "Lima")]
    write_manifest(suites / "suite.json", cases, prompt={"file": "prompt.md"})
    options = ["--hub", f"default/toolqual-evaluate:{__version__}", "-u"]
    params = {"manifest": "suite.json", "base_url": endpoint.url, "model": "scripted"}
    uuid = stack.submit(PRESETS / "uploaded-suites.yaml", *options, cwd=suites, **params)
    run = stack.wait_for_run(uuid)
    assert run.status == "succeeded", stack.get_logs(uuid)
    assert run.outputs["passed"] == len(cases)
    assert endpoint.requests[0]["messages"][0]["content"] == "Be brief."
