import pytest

from toolqual.messages import ToolCallDefect, build_tool_call, parse_tool_calls

CALL = build_tool_call("a", "f", '{"x": 1}')


def test_parse_tool_calls_extracts_well_formed_call():
    (call,) = parse_tool_calls({"tool_calls": [CALL]})
    assert (call.id, call.name, call.arguments_text, call.fields, call.defects) == ("a", "f", '{"x": 1}', CALL, [])


@pytest.mark.parametrize(
    ("tool_calls", "expected"),
    [
        (CALL, "NOT_IN_LIST"),
        (["f"], "NOT_AN_OBJECT FLAT INVALID_TYPE INVALID_ID INVALID_NAME EMPTY_ARGUMENTS"),
        ([{"id": "a", "type": "function", **CALL["function"]}], "FLAT"),
        ([CALL | {"type": None}], "INVALID_TYPE"),
        ([CALL | {"id": " "}], "INVALID_ID"),
        ([CALL, CALL], "REPEATED_ID"),
        ([build_tool_call("a", 7, "{}")], "INVALID_NAME"),
        ([build_tool_call("a", "f", " null ")], "EMPTY_ARGUMENTS"),
        ([build_tool_call("a", "f", {})], "ARGUMENTS_NOT_TEXT"),
    ],
)
def test_parse_tool_calls_reports_defects(tool_calls, expected):
    assert [defect.name for defect in parse_tool_calls({"tool_calls": tool_calls})[-1].defects] == expected.split()


def test_parse_tool_calls_reads_legacy_call_unless_excluded():
    message = {"tool_calls": [], "function_call": CALL["function"]}
    (call,) = parse_tool_calls(message)
    assert (call.name, call.has_defect(ToolCallDefect.NOT_IN_LIST)) == ("f", True)
    assert parse_tool_calls(message, include_legacy=False) == []
