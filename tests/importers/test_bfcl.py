"""The samples here are model-written, in BFCL's format."""

import json

import pytest

from tests.support.endpoint import ScriptedReply, build_call, reply_with_calls
from tests.support.suites import ROOT, invoke_cli
from toolqual.importers.bfcl.importer import import_bfcl
from toolqual.manifest.loader import load_suite

pytestmark = pytest.mark.integration
DATA_DIRECTORY = ROOT.parent / "shared" / "data" / "bfcl"
PROPERTIES = {
    "city": {"type": "string", "description": "Where."},
    "nights": {"type": "integer"},
    "budget": {"type": "float"},
    "room": {"type": "string", "enum": ["single", "double"], "default": "single"},
    "pets": {"type": "boolean", "default": False},
    "spot": {"type": "tuple", "items": {"type": "float"}},
    "extras": {"type": "array", "items": {"type": "string"}},
    "guest": {"type": "dict", "properties": {"name": {"type": "string"}, "age": {"type": "integer"}}},
    "note": {"type": "any"},
}
BOOK_FUNCTION = {
    "name": "hotel.book",
    "description": "Book a room.",
    "parameters": {"type": "dict", "properties": PROPERTIES, "required": ["city"]},
}
MESSAGES = [{"role": "system", "content": " Be brief. "}, {"role": "user", "content": "A room in Oslo."}]
OMITTED = object()


@pytest.fixture
def import_case(tmp_path):
    def import_question(
        case_id="simple_python_0", ground_truth=None, functions=(BOOK_FUNCTION,), question=(MESSAGES,), exit_code=0
    ):
        (tmp_path / "q.json").write_text(json.dumps({"id": case_id, "question": question, "function": functions}))
        (tmp_path / "a.json").write_text(json.dumps({"id": case_id, "ground_truth": ground_truth}))
        answers = ["--answers", tmp_path / "a.json"] if ground_truth else []
        result = invoke_cli("import", "bfcl", tmp_path / "q.json", *answers, "--out", tmp_path / "m.yaml")
        assert (result.exit_code, (tmp_path / "m.yaml").exists()) == (exit_code, exit_code == 0), result.output
        return result.output

    return import_question


@pytest.fixture
def run_replies(endpoint, tmp_path):
    """Return whether each reply passes the imported case in `toolqual run`."""

    def run_trials(*replies):
        endpoint.set_replies(*replies)
        settings = ("--base-url", endpoint.url, "--model", "scripted", "--trials", len(replies), "--concurrency", 1)
        invoke_cli("run", tmp_path / "m.yaml", *settings, "--out", tmp_path / "run")
        trials = map(json.loads, (tmp_path / "run" / "results.jsonl").read_text().splitlines())
        return [trial["outcome"] == "pass" for trial in sorted(trials, key=lambda trial: trial["trial"])]

    return run_trials


def build_booking_call(**arguments):
    return build_call(
        "hotel_book", {key: value for key, value in ({"city": "Oslo"} | arguments).items() if value is not OMITTED}
    )


@pytest.mark.parametrize(
    ("name", "allowed", "accepted", "rejected"),
    [
        ("city", ["St. John's", "YYT"], ["st john's", 'ST_JOHN"S', "yyt"], ["St Johns", "YYT\n", "", None, OMITTED]),
        ("city", ["Oslo", ""], ["Oslo", ""], [OMITTED]),
        ("city", ["-1.5"], ["-1.5"], ["15", -1.5]),
        ("nights", [2], [2], [2.0, "2", 3, OMITTED]),
        ("nights", ["", None], [OMITTED, None], [0, ""]),
        ("nights", ["", "dontcare"], [OMITTED, "dontcare", ""], ["DontCare", None]),
        ("budget", [90.0], [90, 90.0], ["90", 90.5]),
        ("room", ["double"], ["double", "Double"], ["single", OMITTED]),
        ("room", ["single"], ["single"], [OMITTED, None]),
        ("room", ["", "single"], [OMITTED, "SINGLE", ""], [None, "double"]),
        ("pets", ["", False], [OMITTED, False], [None, "", 0, "false"]),
        ("pets", None, [OMITTED], [False, None]),
        ("unknown", None, [OMITTED], [1, None]),
        ("unknown", ["", 1], [OMITTED], [1]),
        ("spot", [[1.0, 3.0]], [[1.0, 3.0], [1, 3]], [[3.0, 1.0], [True, 3.0], [1.0]]),
        ("spot", ["data['spot']"], ["data['spot']"], ["DATA['spot']", []]),
        (
            "extras",
            ["", ["late check-in"]],
            [OMITTED, [], ["Late Checkin"]],
            ["late check-in", ["late check-in"] * 2, ""],
        ),
        ("extras", [], [OMITTED], [["x"]]),
        (
            "guest",
            [{"name": ["Ada L."], "age": ["", 1]}],
            [{"name": "ada l"}, {"name": "Ada L.", "age": 1.0}, {"name": "Ada L.", "age": ""}],
            [{}, {"name": "Ada L.", "age": None}, {"name": "Ada L.", "age": True}, {"name": "Ada L.", "x": None}],
        ),
        ("guest", [{"at": [{"x": 1}]}], [{"at": {"x": 1}}], [{"at": {"x": 2}}]),
        ("guest", [{"at": [{"x": [1, 2]}]}], [{"at": {"x": 2}}, {"at": {"x": [1, 2]}}], [{"at": {"x": 3}}]),
        ("note", ["my_data"], ["My Data"], [["my_data"]]),
    ],
)
def test_imported_argument_follows_bfcl_rules(import_case, run_replies, name, allowed, accepted, rejected):
    import_case(ground_truth=[{"hotel.book": {"city": ["Oslo"]} | ({} if allowed is None else {name: allowed})}])
    verdicts = run_replies(*(reply_with_calls(build_booking_call(**{name: value})) for value in [*accepted, *rejected]))
    assert verdicts == [True] * len(accepted) + [False] * len(rejected)


def test_parallel_calls_match_one_to_one_in_any_order(import_case, run_replies):
    import_case("parallel_0", [{"hotel.book": {"city": ["Oslo", "Lima"]}}, {"hotel.book": {"city": ["Oslo"]}}])
    oslo, lima = build_booking_call(), build_booking_call(city="Lima")
    accepted = [reply_with_calls(oslo, lima), reply_with_calls(lima, oslo), ScriptedReply("Booking.", [oslo, oslo])]
    assert (
        run_replies(
            *accepted, reply_with_calls(lima, lima), reply_with_calls(oslo), reply_with_calls(oslo, lima, oslo), "No."
        )
        == [True] * 3 + [False] * 4
    )


REPLIES = [
    *("I cannot.", ScriptedReply("", usage=None)),
    *(
        reply_with_calls(build_booking_call()),
        reply_with_calls(build_booking_call(city=7)),
        reply_with_calls(build_call("search")),
    ),
    *(
        reply_with_calls(build_call("hotel_book", "{")),
        '<tool_call>{"name": "hotel_book"',
        ScriptedReply(finish="tool_calls"),
    ),
]


def test_irrelevance_case_passes_only_without_calls(import_case, run_replies):
    import_case("live_irrelevance_0-0-0")
    assert run_replies(*REPLIES) == [True] * 2 + [False] * 6


def test_relevance_case_passes_with_any_parsable_call(import_case, run_replies):
    import_case("live_relevance_0-0-0")
    assert run_replies(*REPLIES) == [False] * 2 + [True] * 3 + [False] * 3


def test_request_keeps_order_and_has_sanitized_tool_names(import_case, run_replies, endpoint):
    functions = [BOOK_FUNCTION | {"name": name} for name in ("z.a", "z_a", "z_a_2", "n" * 70)]
    import_case("multiple_0", [{"z.a": {"city": ["Oslo"]}}], functions)
    assert run_replies(*(reply_with_calls(build_call(name, {"city": "Oslo"})) for name in ("z_a_3", "z_a"))) == [
        True,
        False,
    ]
    definitions = [tool["function"] for tool in endpoint.requests[0]["tools"]]
    assert endpoint.requests[0]["messages"] == MESSAGES
    assert [tool["name"] for tool in definitions] == ["z_a_3", "z_a", "z_a_2", "n" * 64]
    assert definitions[0]["description"] == BOOK_FUNCTION["description"]
    assert definitions[0]["parameters"]["properties"] == PROPERTIES | {
        "budget": {"type": "number"},
        "spot": {"type": "array", "items": {"type": "number"}},
        "guest": PROPERTIES["guest"] | {"type": "object"},
        "note": {},
    }


def test_answer_contradicting_schema_is_reported_and_passes(import_case, run_replies, tmp_path):
    output = import_case(ground_truth=[{"hotel.book": {"city": ["Oslo"], "room": ["suite"]}}])
    assert "simple_python_0: its answer contradicts its schema: room: 'suite' is not one of" in output
    assert load_suite(tmp_path / "m.yaml").cases[0].contradicts_schema
    assert run_replies(
        reply_with_calls(build_booking_call(room="suite")), reply_with_calls(build_booking_call(room="double"))
    ) == [True, False]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "add --answers"),
        ({"ground_truth": [{"other": {}}]}, "which it does not offer"),
        ({"ground_truth": [{"hotel.book": {"city": "Oslo"}}]}, "an answer is {id, ground_truth"),
        ({"case_id": "simple_java_0"}, "only BFCL's Python single-turn"),
        ({"question": [MESSAGES, MESSAGES]}, "several turns"),
        ({"functions": [{"name": "f"}]}, "a question is {id, question"),
        ({"functions": [{"name": "f", "parameters": {"items": [1]}}]}, "is an object with a `type`"),
        (
            {"case_id": "irrelevance_0", "functions": [BOOK_FUNCTION | {"parameters": {"type": "int"}}]},
            "Nothing was written",
        ),
        ({"case_id": "irrelevance_0", "question": [[{"role": "robot", "content": "x"}]]}, "unknown role"),
    ],
)
def test_import_rejects_unsupported_case_and_writes_nothing(import_case, fields, message):
    assert message in import_case(**fields, exit_code=2)


@pytest.mark.skipif(not DATA_DIRECTORY.is_dir(), reason="BFCL's data is not in ../shared/data/bfcl")
def test_import_preserves_every_bfcl_case(tmp_path):
    case_count = contradiction_count = 0
    for file in DATA_DIRECTORY.glob("BFCL_v4_*.json"):
        answers = DATA_DIRECTORY / "possible_answer" / file.name
        manifest = import_bfcl(file, answers if answers.exists() else None).manifest
        (tmp_path / "m.json").write_text(json.dumps(manifest))
        cases = load_suite(tmp_path / "m.json").cases
        for case, question in zip(cases, map(json.loads, file.read_bytes().splitlines()), strict=True):
            assert (case.id, case.build_initial_messages()) == (question["id"], question["question"][0])
            definitions = [(tool["name"], tool["description"]) for tool in case.tools.definitions]
            assert definitions == [
                (spec["name"].replace(".", "_"), spec["description"]) for spec in question["function"]
            ]
            assert bool(case.expect.listed_calls) == answers.exists()
        case_count, contradiction_count = (
            case_count + len(cases),
            contradiction_count + sum(case.contradicts_schema for case in cases),
        )
    assert (case_count, contradiction_count) == (3491, 61)
