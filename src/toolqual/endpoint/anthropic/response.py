"""Parse a Messages response body, plain or streamed, into a Reply."""

import json
import re

from toolqual.endpoint.anthropic.stream import INPUT_TEXT_KEY, AnthropicStreamAccumulator
from toolqual.endpoint.decoding import DONE, decode_body, iter_events, parse_envelope, require_objects, sanitize_json
from toolqual.endpoint.errors import EndpointError, EndpointErrorKind, create_malformed_reply_error
from toolqual.endpoint.normalization import Completion
from toolqual.endpoint.reply import Deviation, Reply
from toolqual.endpoint.translation import join_text_parts, normalize_translated_reply
from toolqual.endpoint.usage import get_token_count
from toolqual.jsontext import Json, JsonObject
from toolqual.messages import ToolCall, build_tool_call

_INPUT_START = re.compile(r'(?<!\\)"input"\s*:\s*(?=\{)')
_DECODER = json.JSONDecoder()
_STORED_FIELDS = ("content", "stop_reason", "stop_details", "usage")
_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
}
# The stop reason `refusal` comes from the provider's classifier. A model that declines does so in text.
_ERROR_STOP_REASONS = ("refusal", "pause_turn", "schema_enforcement_failed")


def parse_response(body: bytes, *, stream: bool, token_cap: Json) -> Reply:
    """Raises EndpointError unless `body` holds a complete message."""
    text, is_stream = decode_body(body)
    deviations = [Deviation.STREAM_SETTING_IGNORED] if is_stream != stream else []
    events = (_parse_with_input_text(data) for data in iter_events(text) if data != DONE)
    response = (
        AnthropicStreamAccumulator(deviations).build_message(events) if is_stream else _parse_with_input_text(text)
    )
    if "content" not in response:
        raise create_malformed_reply_error("the reply has no content")
    received = sanitize_json({key: response[key] for key in _STORED_FIELDS if key in response}, text)
    blocks = require_objects(received["content"], "the reply's content")
    call_blocks = [block for block in blocks if block.get("type") == "tool_use"]
    calls = [_convert_call(block, deviations) for block in call_blocks]
    usage, stop_reason = _convert_usage(received.get("usage")), str(received.get("stop_reason") or "")
    if stop_reason == "schema_enforcement_failed" and calls:
        function = calls[-1]["function"]
        fields = {"tool": function["name"], "failed_generation": function["arguments"], "usage": usage}
        raise EndpointError(
            EndpointErrorKind.REJECTED_CALL, "the arguments break the tool's strict schema", fields=fields
        )
    if stop_reason in _ERROR_STOP_REASONS:
        raise EndpointError(EndpointErrorKind.PERMANENT, f"the reply ended with the stop reason {stop_reason}")
    reasoning = join_text_parts(blocks, "thinking", "thinking")
    message = {"content": join_text_parts(blocks, "text"), "reasoning": reasoning, "tool_calls": calls}
    completion = Completion(message, _FINISH_REASONS.get(stop_reason, stop_reason), usage, deviations, is_stream)
    completion.has_hidden_reasoning = any(block.get("type") not in ("text", "tool_use") for block in blocks)
    reply = normalize_translated_reply(completion, received, token_cap)
    reply.message["native"] = [{key: block[key] for key in block if key != INPUT_TEXT_KEY} for block in blocks]
    for block, call in zip(call_blocks, reply.calls, strict=True):
        if INPUT_TEXT_KEY in block:  # store the input once, as an object if it is valid
            input_text = block.pop(INPUT_TEXT_KEY)
            block["input"] = input_text if call.arguments is None else call.arguments
    return reply


def _parse_with_input_text(text: str) -> JsonObject:
    """Keep each call's source text, for the strict decoder that rejects repeated keys and keeps 3.10 as written."""
    segments, offset = [], 0
    while match := _INPUT_START.search(text, offset):
        try:
            end = _DECODER.raw_decode(text, match.end())[1]
        except ValueError, RecursionError:
            break
        segments += [text[offset:end], f',"{INPUT_TEXT_KEY}":{json.dumps(text[match.end() : end])}']
        offset = end
    return parse_envelope("".join([*segments, text[offset:]]))


def _convert_call(block: Json, deviations: list[Deviation]) -> ToolCall:
    if INPUT_TEXT_KEY not in block and block.get("input") is not None:
        deviations.append(Deviation.CALL_SHAPE)
    return build_tool_call(block.get("id"), block.get("name"), block.get(INPUT_TEXT_KEY, block.get("input")))


def _convert_usage(usage: Json) -> JsonObject:
    """In this API, `input_tokens` excludes cache reads and writes."""
    cache_read = get_token_count(usage, "cache_read_input_tokens") or 0
    cache_write = get_token_count(usage, "cache_creation_input_tokens") or 0
    if (input_tokens := get_token_count(usage, "input_tokens")) is None:
        return {}
    return {
        "prompt_tokens": input_tokens + cache_read + cache_write,
        "prompt_tokens_details": {"cached_tokens": cache_read, "cache_write_tokens": cache_write},
        "completion_tokens": usage.get("output_tokens"),
        "reasoning_tokens": get_token_count(usage.get("output_tokens_details"), "thinking_tokens"),
    }
