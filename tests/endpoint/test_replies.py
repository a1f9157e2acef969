import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.endpoint import build_call, build_event_stream
from toolqual import jsontext
from toolqual.endpoint.chat.response import parse_completion
from toolqual.endpoint.errors import EndpointError, EndpointErrorKind, parse_error_response
from toolqual.endpoint.normalization import normalize_reply

OSLO, LIMA = '{"city": "Oslo"}', '{"city": "Lima"}'
ONE_CALL, TWO_CALLS = [("f", {"city": "Oslo"})], [("f", {"city": "Oslo"}), ("f", {"city": "Lima"})]


def encode_plain(message, finish_reason="tool_calls"):
    return json.dumps({"choices": [{"message": message, "finish_reason": finish_reason}]}).encode()


def encode_deltas(*items):
    """Each item is (index, id, name, arguments), with None for a field that is omitted."""

    def drop_nulls(**fields):
        return {key: value for key, value in fields.items() if value is not None}

    deltas = [
        {
            "tool_calls": [
                drop_nulls(index=index, id=call_id, type="function", function=drop_nulls(name=name, arguments=text))
            ]
        }
        for index, call_id, name, text in items
    ]
    return build_event_stream(deltas, "tool_calls")


def parse_reply(body):
    return normalize_reply(parse_completion(body, stream=not body.startswith(b"{")), is_named_choice=False)


@pytest.mark.parametrize(
    ("body", "expected_calls", "deviations"),
    [
        (encode_plain({"tool_calls": [build_call("f", OSLO, id="a")]}), ONE_CALL, []),
        (encode_plain({"tool_calls": [build_call("f", OSLO, id="a")]}, "stop"), ONE_CALL, ["wrong_finish_reason"]),
        (encode_plain({"tool_calls": [build_call("f", OSLO, id="a")]}, None), ONE_CALL, ["wrong_finish_reason"]),
        (
            encode_plain({"tool_calls": [build_call("f", OSLO, id="a"), build_call("f", LIMA, id="a")]}),
            TWO_CALLS,
            ["repeated_call_id"],
        ),
        (
            encode_plain({"tool_calls": [build_call("f", OSLO), build_call("f", LIMA, id=7)]}),
            TWO_CALLS,
            ["missing_call_id"],
        ),
        (encode_plain({"tool_calls": [build_call("f", " ", id="a")]}), [("f", {})], ["empty_arguments"]),
        (encode_plain({"tool_calls": [build_call("f", "[1]", id="a")]}), [("f", None)], []),
        (
            encode_plain({"tool_calls": [{"id": "a", "name": "f", "arguments": {}}]}),
            [("f", {})],
            ["call_shape", "arguments_not_text"],
        ),
        (
            encode_plain({"function_call": build_call("f", OSLO)["function"]}),
            ONE_CALL,
            ["call_shape", "missing_call_id"],
        ),
        (
            encode_deltas(
                (0, "a", "f", OSLO[:4]), (1, "b", "f", LIMA[:9]), (0, None, None, OSLO[4:]), (1, None, None, LIMA[9:])
            ),
            TWO_CALLS,
            [],
        ),
        (encode_deltas((1, "b", "f", LIMA), (0, "a", "f", OSLO)), TWO_CALLS, []),
        (encode_deltas((0, "a", "g", ""), (0, None, "o", OSLO)), [("go", ONE_CALL[0][1])], []),
        (encode_deltas((0, "a", "f", OSLO), (1, "a", "f", LIMA)), TWO_CALLS, ["repeated_call_id"]),
        (encode_deltas((0, "a", "f", OSLO), (0, "b", "f", ""), (0, None, None, LIMA)), TWO_CALLS, ["stream_index"]),
        (encode_deltas((0, None, "f", OSLO), (0, None, "f", LIMA)), TWO_CALLS, ["stream_index", "missing_call_id"]),
        (
            encode_deltas((0, None, "f", OSLO), (0, None, "f", ""), (0, None, None, LIMA)),
            TWO_CALLS,
            ["stream_repeats", "stream_index", "missing_call_id"],
        ),
        (
            encode_deltas((None, "a", "f", OSLO[:4]), (None, "b", "f", LIMA), (None, "a", None, OSLO[4:])),
            TWO_CALLS,
            ["stream_index"],
        ),
        (encode_deltas((0, "a", "f", OSLO[:4]), (1, None, None, OSLO[4:])), ONE_CALL, ["stream_index"]),
        (encode_deltas((0, "a", "f", OSLO[:4]), (0, "a", "f", OSLO[4:])), ONE_CALL, ["stream_repeats"]),
        (encode_deltas((0, "a", "f", OSLO[:4]), (0, "z", None, OSLO[4:])), ONE_CALL, []),
        (
            encode_deltas((0, "a", "f", OSLO[:4]), (0, None, None, OSLO[4:]), (0, "a", "f", OSLO)),
            ONE_CALL,
            ["stream_repeats"],
        ),
        (
            encode_deltas((0, "a", "f", '{"a":'), (0, None, None, '{"a":1}'), (0, None, None, "}")),
            [("f", {"a": {"a": 1}})],
            [],
        ),
        (encode_deltas((0, "a", "f", OSLO)).replace(b"data: [DONE]\n\n", b""), ONE_CALL, ["stream_unterminated"]),
        (
            b": hello\r\n\r\n"
            + encode_deltas((0, "a", "f", OSLO)).replace(b"\n", b"\r\n").replace(b"data: ", b"data:"),
            ONE_CALL,
            [],
        ),
    ],
)
def test_unambiguous_call_defect_is_repaired_and_recorded(body, expected_calls, deviations):
    reply = parse_reply(body)
    assert [(item.name, item.arguments) for item in reply.calls] == expected_calls
    assert reply.deviations == deviations
    replayed = reply.message["tool_calls"]
    assert len({item["id"] for item in replayed}) == len(expected_calls)
    assert all(item.keys() == {"id", "type", "function"} for item in replayed)
    assert all(isinstance(json.loads(item["function"]["arguments"]), dict) for item in replayed)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (
            encode_plain({"content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hi"}]}, "stop"),
            "Hi",
        ),
        (encode_plain({"content": "Hm.\n</think>Hi"}, "stop"), "Hi"),
        (encode_plain({"content": "[THINK]Hm.[/THINK]Hi"}, "stop"), "Hi"),
        (encode_plain({"content": "Write <think>so</think>."}, "stop"), "Write <think>so</think>."),
        (encode_plain({"content": None, "refusal": "No."}, "stop"), "No."),
        (encode_plain({"content": "a\ud83d"}, "stop"), "a\ufffd"),
        (build_event_stream([{"content": "\ud83d"}, {"content": "\ude00"}], "stop"), "😀"),
        (build_event_stream([{"content": "a\u2028b"}], "stop").replace(b"\\u2028", "\u2028".encode()), "a\u2028b"),
    ],
)
def test_text_is_extracted_intact(body, text):
    assert parse_reply(body).text == text


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<html>Bad gateway</html>",
        b'{"choices": []}',
        b'{"choices": [{"message": {"content": "Hel',
        b'{"object": "error", "message": "too long"}',
        encode_plain({"content": "Hel"}, "error"),
        encode_plain({"content": ""}, "content_filter"),
        encode_plain({"content": "Hel"}, "insufficient_system_resource"),
        b'data: {"choices": [{"finish_reason": "abort"}]}\n\n' + build_event_stream([], "stop"),
        encode_plain({"tool_calls": ["f"]}),
        b"data: [DONE]\n\n",
        b'data: {"choices": [{"delta": {"content": "Hel"}}]}\n\n',
        b'data: {"choices": [{"delta": {"content": "Hel"}}]}\n\nevent: error\ndata: {"code": 1}\n\ndata: [DONE]\n\n',
        b'data: {"choices": [{"delta": {"content": "Hel"}}]}\n\nerror: {"message": "x"}\n\ndata: [DONE]\n\n',
    ],
)
def test_body_without_complete_message_raises_endpoint_error(body):
    with pytest.raises(EndpointError):
        parse_reply(body)


@pytest.mark.parametrize("finish_reason", ["length", "model_length", "MAX_TOKENS"])
def test_final_stop_does_not_hide_truncation(finish_reason):
    chunk = json.dumps({"choices": [{"delta": {"content": "Hel"}, "finish_reason": finish_reason}]})
    assert parse_reply(f"data: {chunk}\n\n".encode() + build_event_stream([], "stop")).truncated


def test_streamed_function_keeps_extra_fields():
    function = {"name": "f", "arguments": OSLO, "signature": "s"}
    body = build_event_stream([{"tool_calls": [{"index": 0, "id": "a", "function": function}]}], "tool_calls")
    assert parse_reply(body).message["tool_calls"][0]["function"] == function


@pytest.mark.parametrize(
    ("message", "kind"),
    [("Invalid model: m", EndpointErrorKind.UNKNOWN_MODEL), ("Invalid model output", EndpointErrorKind.PERMANENT)],
)
def test_only_missing_model_is_classified_as_unknown(message, kind):
    assert parse_error_response({"message": message}, 400).kind is kind


def test_out_of_range_retry_date_is_ignored():
    assert parse_error_response("busy", 503, {"retry-after": "Mon, 01 Jan 99999 00:00:00 GMT"}).retry_after_s is None


FIELD_NAMES = (
    "choices message delta content tool_calls function function_call name arguments id index type usage error code"
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "f", "{}", "{", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELD_NAMES.split()), inner, max_size=4)
    ),
    max_leaves=12,
)


@pytest.mark.integration
@settings(max_examples=300, deadline=None)
@given(JSON_VALUES, JSON_VALUES)
@example(None, {"arguments": ["\ud83d"]})
def test_arbitrary_json_gives_serializable_reply_or_endpoint_error(first, second):
    messages = [{"content": first, "tool_calls": second}, {"tool_calls": [{"id": first, "function": second}]}]
    for body in [json.dumps(first).encode(), *map(encode_plain, messages), build_event_stream(messages, "stop", first)]:
        try:
            outcome = parse_reply(body)
        except EndpointError as error:
            outcome = str(error)
        assert jsontext.dumps(outcome)
