import pytest

from tests.support.suites import build_weather_case, write_manifest
from toolqual.errors import InputError
from toolqual.manifest.loader import load_suite

TWO_CALLS = [{"name": "weather"}, {"name": "clock"}]


@pytest.mark.parametrize(
    ("expect", "execute", "message"),
    [
        ({"answer": {"contains": 21, "any_of": []}}, True, "any_of.*list some"),
        ({"calls": [{"name": "weather", "arguments": {"city": {"$contains": ""}}}]}, True, "not empty"),
        ({"calls": [{"name": "weather", "arguments": {"city": {"$regex": ""}}}]}, True, "not empty"),
        ({"calls": TWO_CALLS, "as_sent": True}, True, "set `execute: false`"),
        ({"calls": TWO_CALLS, "separate_turns": True}, True, "add `ordered: true`"),
        ({"calls": TWO_CALLS, "ordered": True, "separate_turns": True}, False, "too few turns"),
    ],
)
def test_load_suite_rejects_vacuous_or_unsatisfiable_expectation(tmp_path, expect, execute, message):
    with pytest.raises(InputError, match=message):
        load_suite(write_manifest(tmp_path / "m.json", [build_weather_case("Oslo", expect=expect, execute=execute)]))
