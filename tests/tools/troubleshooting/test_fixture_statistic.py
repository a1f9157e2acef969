import numpy as np
import pytest

from tests.support.endpoint import build_call, reply_with_calls
from tests.support.suites import ROOT, write_manifest
from tests.support.tools import call_tool, get_value
from toolqual.errors import InputError
from toolqual.results.reader import read_run
from toolqual.results.rescoring import rescore_run
from toolqual.runner.runner import evaluate_suite
from toolqual.runner.settings import RunSettings
from toolqual.tools.troubleshooting.read import fixture_statistic, read_fixtures
from toolqual.tools.troubleshooting.registration import load_suite_with_builtins

FIXTURES_DIRECTORY = ROOT / "manifests" / "fixtures"
TOOL = fixture_statistic(read_fixtures(FIXTURES_DIRECTORY))
VAL_LOSS = {"fixture": "training", "column": "val_loss"}


@pytest.mark.parametrize("last", [None, 2, 7.0, 1000])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"statistic": "mean"}, np.mean),
        ({"statistic": "median"}, np.median),
        ({"statistic": "min"}, np.min),
        ({"statistic": "max"}, np.max),
        ({"statistic": "stdev"}, lambda rows: np.std(rows, ddof=1)),
        ({"statistic": "percentile", "percentile": 95}, lambda rows: np.percentile(rows, 95)),
    ],
)
def test_statistic_agrees_with_numpy(arguments, expected, last):
    rows = np.genfromtxt(FIXTURES_DIRECTORY / "training.csv", delimiter=",", names=True)["val_loss"][-int(last or 0) :]
    actual = get_value(call_tool(TOOL, **VAL_LOSS, **arguments, **({"last": last} if last else {})))
    assert actual == {"value": pytest.approx(expected(rows), abs=5.1e-5), "rows": len(rows)}


def test_whole_value_is_serialized_as_integer():
    assert call_tool(TOOL, fixture="serving", column="latency_ms", statistic="min").content == '{"value":466,"rows":40}'


@pytest.mark.parametrize(
    ("changes", "expected_detail"),
    [
        ({"fixture": "../quickstart"}, "fixture"),
        ({"column": "latency_ms"}, "training has only train_loss"),
        ({"statistic": "percentile"}, "percentile"),
        ({"percentile": 95}, "percentile"),
        ({"statistic": "percentile", "percentile": 100}, "percentile"),
        ({"last": 1}, "last"),
    ],
)
def test_invalid_argument_is_named_in_detail(changes, expected_detail):
    receipt = call_tool(TOOL, **{**VAL_LOSS, "statistic": "mean", **changes})
    assert (receipt.error, receipt.is_backend_failure) == ("invalid_arguments", False)
    assert expected_detail in receipt.detail


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\n1\n", "two rows"), ("a,a\n1,2\n3,4\n", "distinct"), ("a\n1\nnan\n", "t.csv:3"), ("a,b\n1\n2,3\n", "t.csv:2")],
)
def test_read_fixtures_invalid_table_raises(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_fixtures(tmp_path)


@pytest.mark.integration
def test_changed_fixture_values_block_resume_and_rescore_but_reformatting_does_not(endpoint, tmp_path):
    mean = reply_with_calls(build_call("fixture_statistic", {"fixture": "t", "column": "a", "statistic": "mean"}))
    endpoint.handler = lambda body: "Done." if body["messages"][-1]["role"] == "tool" else mean
    (tmp_path / "data").mkdir()

    def evaluate_table(table):
        (tmp_path / "data" / "t.csv").write_text(table)
        tools = [fixture_statistic(read_fixtures(tmp_path / "data")).tool.definition]
        backends = {"fixture_statistic": {"builtin": "fixture_statistic", "fixtures": "data"}}
        case = {"id": "one", "user": "The mean?", "expect": {"calls": "any"}}
        manifest = write_manifest(tmp_path / "suite.json", [case], tools=tools, backends=backends)
        settings = RunSettings(base_url=endpoint.url, model="scripted", retries=0)
        evaluate_suite(load_suite_with_builtins(manifest), settings, tmp_path / "out")

    evaluate_table("a\n1\n2\n")
    evaluate_table("a\r\n1.0\r\n2.00\r\n")
    assert len(endpoint.requests) == 2
    with pytest.raises(InputError, match="settings_revision"):
        evaluate_table("a\n1\n3\n")
    with pytest.raises(InputError, match="the backend of fixture_statistic differs"):
        rescore_run(read_run(tmp_path / "out"), load_suite_with_builtins(tmp_path / "suite.json"), tmp_path / "again")


@pytest.mark.parametrize(
    "text", ["a, b\n1, 2\n3, 4", "a;b\n1;2\n  \n3;4\n;\n", "\na\tb\n1\t2\n3\t4\n", "\ufeffa,b,\r\n1,2,\r\n3,4,\r\n"]
)
def test_read_fixtures_accepts_common_csv_dialects(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_fixtures(tmp_path) == {"t": {"a": [1, 3], "b": [2, 4]}}


@pytest.mark.parametrize(("text", "message"), [("1,2\n3,4\n5,6\n", "a header"), ("a;b\n1,5;2\n3;4\n", "a has '1,5'")])
def test_read_fixtures_missing_header_or_decimal_comma_raises(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_fixtures(tmp_path)
