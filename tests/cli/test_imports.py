"""A command imports only the libraries that it uses."""

import pytest

from tests.support.suites import run_cli_subprocess

pytestmark = pytest.mark.integration

CLIENTS = {"aiohttp", "anthropic", "httpx2", "openai", "polyaxon"}


def list_imported_modules(*arguments):
    result = run_cli_subprocess(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0, result.stdout
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_imports_no_large_library():
    assert list_imported_modules("--help") & {"click", "numpy", "pydantic", "rich", *CLIENTS} == {"click"}


def test_compare_of_directories_imports_no_client(city_runs, tmp_path):
    modules = list_imported_modules("compare", city_runs["old"].folder, city_runs["noisy"].folder, "--out", tmp_path)
    assert modules & {"numpy", *CLIENTS} == {"numpy"}
