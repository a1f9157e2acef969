import codecs
import json
import subprocess
import sys

import pytest
import yaml

from tests.support.suites import TOOLS, build_weather_case, respond_correctly, write_manifest
from toolqual import jsontext
from toolqual.errors import InputError
from toolqual.manifest import files
from toolqual.manifest.files import read_document
from toolqual.manifest.loader import load_suite
from toolqual.results.reader import read_run


def parse_text(tmp_path, text, name="file.yaml"):
    (tmp_path / name).write_text(text)
    return read_document(tmp_path / name)


def compute_revisions(suite):
    return suite.compute_manifest_digest(), suite.compute_prompt_revision(), suite.compute_schema_revision()


@pytest.mark.parametrize(
    ("source", "value"),
    [
        *(
            (text, text)
            for text in ("NO", "yes", "on", "12:30", "2027-01-05", "007", "0x1F", "1_000", "+47", ".inf", "=")
        ),
        *((text, text) for text in ("010", "0x10", "0o7", "1:2:3", ".NaN", "C#", "<<")),
        ("Oslo # a comment", "Oslo"),
        ("1e-9", 1e-9),
        ("-12", -12),
        ("True", True),
        ("~", None),
        ("'12'", "12"),
        ("!!str 12", "12"),
    ],
)
def test_yaml_scalar_has_no_implicit_conversion(tmp_path, source, value):
    actual = parse_text(tmp_path, f"a: {source}")["a"]
    assert (actual, isinstance(actual, type(value))) == (value, True)


COMMENTED_YAML = """\
#a suite
tools: #two would do
  - name: get_order #by number
    description: Look it up.  #two spaces
    parameters:
      type: object #always
      properties: {
        order_id: {type: string}, #the number
        count: {minimum: 1, default: null,}
      }
      required:
        - order_id #only this
trials: 2 #enough
prompt: "Post to #general" #quoted
description: | #kept
  Post to #general
"""


def test_yaml_unambiguous_comments_match_standard_parser(tmp_path):
    assert parse_text(tmp_path, COMMENTED_YAML) == yaml.safe_load(COMMENTED_YAML)


def test_yaml_numbers_keep_source_text(tmp_path):
    assert jsontext.dumps(parse_text(tmp_path, "{1: 3.10, true: 123456789012345678901234}")) == (
        b'{"1":3.10,"true":123456789012345678901234}'
    )


def test_unquoted_version_keeps_trailing_zero_in_text_fields(tmp_path):
    (tmp_path / "m.yaml").write_text("cases: [{id: 3.10, user: 3.10, tags: 3.10, expect: {answer: {contains: 3.10}}}]")
    (case,) = load_suite(tmp_path / "m.yaml").cases
    assert {case.id, case.messages[0]["content"], *case.tags, *case.expect.answer.contains} == {"3.10"}


def test_yaml_own_keys_override_merged_keys(tmp_path):
    assert parse_text(tmp_path, "a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}")["b"] == {"x": 1, "y": 2}


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("f.yaml", "a: 1\nb: 2\na: 3", r'f.yaml:3: the key "a" is repeated'),
        ("f.json", '{"a": 1,\n"a": 3}', r'f.json:2: the key "a" is repeated'),
        ("f.json", '{"a": NaN}', "NaN is not a JSON number"),
        ("f.json", '{"a": 1,\n}', "f.json:1: Illegal trailing comma .* column 8; remove the comma"),
        ("f.json", '{"a": "\\ud83d"}', "f.json"),
        ("f.yaml", "a: b: c", "f.yaml:1: .* in quotes"),
        ("f.yaml", "å: b\nuser: Påst to #general", "f.yaml:2: # starts a comment"),
        ("f.yaml", "colour: #ff0000", "# starts a comment"),
        ("f.yaml", "user: Open #general", "# starts a comment"),
        ("f.yaml", "id: ticket #12", "# starts a comment"),
        ("f.yaml", "name: Posts to #general", "# starts a comment"),
        ("f.yaml", "arguments:\n  name: team #general", "# starts a comment"),
        ("f.yaml", "a: {city: Oslo, Norway}", '"Norway" is read as a key with no value'),
        ("f.yaml", "a: {city:Oslo}", "a space after a key's colon"),
        ("f.yaml", "commit: 123e456", "too large for a number; put it in quotes"),
        ("f.yaml", "a:\n\tb: 1", "f.yaml:2: .*has a tab"),
        ("f.yaml", 'a: "\\d+"', "single quotes"),
        ("f.json", '{"a": 1 // one\n}', "no comments"),
        ("f.json", '{"a": [1,\n]}', "remove the comma"),
        ("f.json", '{"a": [1,' + " " * 80 + "]}", "remove the comma"),
        ("f.json", '{"a": True}', "true, false and null"),
        ("f.json", "{}\n{}", r"\.jsonl"),
        ("f.json", " ", "empty"),
        ("f.yaml", "a:\xa01\nb: 2", "no-break space"),
        ("f.yaml", "a: 1\n---\nb: 2", "second document"),
        ("f.yaml", "a: !!python/object/apply:os.getcwd []", "tags are not supported"),
        ("f.yaml", "a: &a [*a]", "no complete &a"),
        ("f.yaml", "a: \x01", "f.yaml:1: control characters"),
        pytest.param("f.yaml", "[" * 65 + "]" * 65, "nested more than 64", id="deep-yaml"),
        pytest.param("f.yaml", "[" * 100_000, "nesting depth", id="deeper-yaml"),
        pytest.param("f.json", "[" * 100_000, "nested more than 64", id="deep-json"),
        pytest.param("f.yaml", ALIAS_BOMB, "aliases expand", id="aliases"),
    ],
)
def test_read_document_rejects_invalid_file_with_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        parse_text(tmp_path, text, name)


def test_load_suite_rejects_oversized_file(tmp_path):
    with (tmp_path / "big.yaml").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="512 MiB"):
        load_suite(tmp_path / "big.yaml")


@pytest.mark.integration
def test_load_suite_rejects_too_many_cases_before_validation(tmp_path):
    (tmp_path / "cases.jsonl").write_text("{}\n" * (files.MAX_CASES + 1))
    with pytest.raises(InputError, match="over the limit of 2,000,000 cases"):
        load_suite(write_manifest(tmp_path / "m.json", {"file": "cases.jsonl"}))


CASE = '{"id": "a", "user": "Hi", "expect": {}}'
MEMORY_LIMITED_CHECK = """
import resource, sys
from toolqual.cli.main import main
main(["check", sys.argv[2]], standalone_mode=False)  # import everything before setting the limit
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 50 * 2**20,) * 2)
main(["check", sys.argv[1]])
"""


@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("name", "prefix", "item", "expected_message"),
    [
        ("c.jsonl", "", f"{CASE}\n", "2,000,000 cases"),
        ("c.json", "[", f"{CASE},", "2,000,000 cases"),
        ("c.yaml", "", "- id: a\n  user: Hi\n  expect: {}\n", "2,000,000 cases"),
        ("c.yaml", ALIAS_BOMB, "", "aliases expand"),
    ],
    ids=["lines", "json", "yaml", "aliases"],
)
def test_check_rejects_input_over_limit_within_memory_limit(tmp_path, name, prefix, item, expected_message):
    (tmp_path / name).write_text(prefix + item * (files.MAX_CASES + 1))
    manifest = write_manifest(tmp_path / "m.json", {"file": name})
    valid_manifest = write_manifest(tmp_path / "valid.json", [build_weather_case("Oslo")])
    command = [sys.executable, "-c", MEMORY_LIMITED_CHECK, manifest, valid_manifest]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    (tmp_path / name).unlink()
    assert (process.returncode, expected_message in process.stderr) == (2, True), process.stderr


@pytest.mark.parametrize("name", ["a" * 5000, "a\0b", ""], ids=["long", "nul", "empty"])
def test_load_suite_rejects_invalid_path(tmp_path, name):
    with pytest.raises(InputError, match="there is no file"):
        load_suite(write_manifest(tmp_path / "m.json", {"file": name}))


def test_load_suite_reads_concatenated_file_by_windows_path(tmp_path):
    (tmp_path / "Blå [x] #1").mkdir()
    parts = (json.dumps(build_weather_case(city)) + "\r\n" for city in ("Oslo", "Lima"))
    (tmp_path / "Blå [x] #1/C.JSONL").write_bytes(b"".join(part.encode("utf-8-sig") for part in parts))
    suite = load_suite(write_manifest(tmp_path / "m.json", {"file": ".\\Blå [x] #1\\C.JSONL"}))
    assert list(suite.identities) == ["Oslo", "Lima"]


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_revisions_ignore_encoding_and_line_endings(tmp_path, encoding, newline):
    cases = [build_weather_case("Tromsø"), build_weather_case("Lima\u2028")]
    expected = load_suite(write_manifest(tmp_path / "clean.json", cases, prompt="Be\nbrief."))
    texts = {
        "m.yaml": "prompt: {file: p.md}\ntools: {file: t.yaml}\ncases: {file: c.jsonl}\n",
        "p.md": "Be\nbrief.\n",
        "t.yaml": yaml.safe_dump([{"type": "function", "function": tool} for tool in TOOLS], sort_keys=True),
        "c.jsonl": "\n\n".join(json.dumps({**case, "tags": ["new"]}, ensure_ascii=False) for case in cases[::-1]),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding, newline=newline)
    assert compute_revisions(load_suite(tmp_path / "m.yaml")) == compute_revisions(expected)


def test_load_suite_rejects_legacy_encoding_with_line_number(tmp_path):
    (tmp_path / "m.yaml").write_bytes(codecs.encode("name: a\nprompt: Tromsø", "cp1252"))
    with pytest.raises(InputError, match=r"m\.yaml:2: .*save it as UTF-8"):
        load_suite(tmp_path / "m.yaml")


def test_override_changes_only_its_own_revision(tmp_path):
    manifest = write_manifest(tmp_path / "m.json", [build_weather_case("Oslo")], prompt="Be brief.")
    (tmp_path / "p.md").write_text("Be kind.")
    (tmp_path / "t.json").write_text(json.dumps([{**TOOLS[0], "description": "Weather."}]))
    original = compute_revisions(load_suite(manifest))

    def compare_revisions(**overrides):
        return [
            old != new for old, new in zip(original, compute_revisions(load_suite(manifest, **overrides)), strict=True)
        ]

    assert compare_revisions(prompt=tmp_path / "p.md") == [False, True, False]
    assert compare_revisions(tools=tmp_path / "t.json") == [False, False, True]


def test_load_suite_rejects_empty_prompt_file(tmp_path):
    (tmp_path / "p.md").write_text("\n", "utf-8-sig")
    with pytest.raises(InputError, match=r"p\.md: the file is empty"):
        load_suite(write_manifest(tmp_path / "m.json", [build_weather_case("Oslo")], prompt={"file": "p.md"}))


def test_load_suite_rejects_unused_override(tmp_path):
    manifest = write_manifest(tmp_path / "m.json", [build_weather_case("Oslo", prompt="Mine.")])
    (tmp_path / "p.md").write_text("Be kind.")
    with pytest.raises(InputError, match="would change nothing"):
        load_suite(manifest, prompt=tmp_path / "p.md")


@pytest.mark.integration
@pytest.mark.parametrize("name", ["summary.json", "results.jsonl"])
def test_read_run_accepts_bom_and_crlf_but_rejects_utf_16(endpoint, run_suite, name):
    endpoint.handler = respond_correctly
    directory = run_suite([build_weather_case("Tromsø")]).run.folder
    expected, text = read_run(directory), (directory / name).read_text("utf-8")
    (directory / name).write_text(text, "utf-8-sig", newline="\r\n")
    assert read_run(directory) == expected
    (directory / name).write_text(text, "utf-16")
    with pytest.raises(InputError, match=f"{name}:1: .*save it as UTF-8"):
        read_run(directory)
