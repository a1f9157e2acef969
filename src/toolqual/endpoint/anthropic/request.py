"""Translate a Chat Completions request into a Messages request body."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import groupby, takewhile

import orjson

from toolqual import jsontext
from toolqual.endpoint.reply import ToolErrorMessage
from toolqual.endpoint.translation import EMPTY_SCHEMA, RequestTranslator, get_token_cap, iter_functions
from toolqual.jsontext import Json, JsonObject
from toolqual.messages import Message, ToolCall
from toolqual.text import quote_value

_TRANSLATOR = RequestTranslator(
    api="anthropic",
    unsupported_fields=(
        *("seed", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs"),
        *("store", "verbosity", "prompt_cache_key"),
    ),
    field_paths={
        "stop": "stop_sequences",
        "reasoning_effort": "output_config.effort",
        "response_format": "output_config.format",
        "user": "metadata.user_id",
        "safety_identifier": "metadata.user_id",
    },
)
_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)


def build_request_body(
    messages: Sequence[Message], tools: bytes | None, request: Mapping[str, Json], default_cap: int
) -> JsonObject:
    match request.get("thinking"):
        case {"budget_tokens": int(budget)}:  # the budget counts toward `max_tokens`, which must exceed it
            default_cap += budget
    body = {"max_tokens": get_token_cap(request, default_cap), **_translate_fields(request)}
    prompts = list(takewhile(lambda message: message["role"] in ("system", "developer"), messages))
    system = _convert_content(prompts[0]) if len(prompts) == 1 else [b for each in prompts for b in _build_blocks(each)]
    if system:
        if "system" in body:
            raise _TRANSLATOR.create_unsupported_error("the request field `system` together with a prompt")
        body["system"] = system
    body["messages"] = _HistoryConverter().convert_messages(messages[len(prompts) :])
    if tools is not None:
        body["tools"] = _convert_tools(tools)
        if choice := _convert_tool_choice(request.get("tool_choice"), request.get("parallel_tool_calls") is False):
            body["tool_choice"] = choice
    return body


def _translate_fields(request: Mapping[str, Json]) -> JsonObject:
    fields = dict(request)
    if isinstance(fields.get("stop"), str):
        fields["stop"] = [fields["stop"]]
    match fields.pop("response_format", None):
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            fields["response_format"] = {"type": "json_schema", "schema": schema}
        case None | {"type": "text"}:
            pass
        case _:
            raise _TRANSLATOR.create_unsupported_error("a `response_format` without a JSON schema")
    return _TRANSLATOR.translate_fields(fields)


@lru_cache(maxsize=256)
def _convert_tools(tools: bytes) -> orjson.Fragment:
    functions = list(iter_functions(tools))
    for function in functions:
        function["input_schema"] = function.pop("parameters", None) or EMPTY_SCHEMA
    return orjson.Fragment(jsontext.dumps(functions))


def _convert_tool_choice(choice: Json, is_single_call: bool) -> JsonObject | None:
    if choice == "none":
        return {"type": "none"}
    if choice is None and not is_single_call:
        return None
    converted: JsonObject = {"type": "any" if choice == "required" else "auto"}
    if isinstance(choice, dict):
        converted = {"type": "tool", "name": choice["function"]["name"]}
    return converted | {"disable_parallel_tool_use": True} if is_single_call else converted


class _HistoryConverter:
    """Rewrites call ids: this API restricts their characters, and requires them to be unique in the conversation."""

    def __init__(self) -> None:
        self._used_ids: set[str] = set()
        self._new_ids: dict[str, str] = {}

    def convert_messages(self, messages: Sequence[Message]) -> list[JsonObject]:
        turns: list[JsonObject] = []
        for is_result, group in groupby(messages, lambda message: message["role"] == "tool"):
            if is_result:  # the results of one reply's calls must share a message
                turns.append({"role": "user", "content": [self._convert_result(message) for message in group]})
            else:
                turns += [turn for turn in map(self._convert_turn, group) if turn["content"] or turn["role"] == "user"]
        return turns

    def _convert_turn(self, message: Message) -> JsonObject:
        if message["role"] != "assistant":
            return {"role": "user" if message["role"] == "user" else "system", "content": _convert_content(message)}
        calls = message.get("tool_calls") or []
        if (blocks := message.get("native")) is None:
            blocks = [*_build_blocks(message), *({"type": "tool_use"} for _ in calls)]
        content, remaining_calls = [], iter(calls)
        for block in blocks:
            if block.get("type") == "tool_use":
                content.append(self._convert_call(block, next(remaining_calls)))
            elif block.get("type") != "text" or str(block.get("text") or "").strip():  # the API rejects blank text
                content.append(block)
        return {"role": "assistant", "content": content}

    def _convert_call(self, block: JsonObject, call: ToolCall) -> JsonObject:
        call_id = call["id"] if "id" in block else re.sub(r"[^A-Za-z0-9_-]", "_", call["id"])
        while call_id in self._used_ids:
            call_id += f"_{len(self._used_ids)}"
        self._used_ids.add(call_id)
        self._new_ids[call["id"]] = call_id
        function = call["function"]
        return {**block, "id": call_id, "name": function["name"], "input": orjson.Fragment(function["arguments"])}

    def _convert_result(self, message: Message) -> JsonObject:
        call_id = self._new_ids.get(message["tool_call_id"], message["tool_call_id"])
        block: JsonObject = {"type": "tool_result", "tool_use_id": call_id, "content": _convert_content(message)}
        return block | {"is_error": True} if isinstance(message, ToolErrorMessage) else block


def _convert_content(message: Message) -> str | list[JsonObject]:
    content = _TRANSLATOR.get_content(message)
    return content if isinstance(content, str) else [_convert_part(part) for part in content]


def _build_blocks(message: Message) -> list[JsonObject]:
    content = _convert_content(message)
    return content if isinstance(content, list) else [{"type": "text", "text": content}] if content else []


def _convert_part(part: JsonObject) -> JsonObject:
    match part:
        case {"type": "text" | "image" | "document" | "thinking" | "redacted_thinking"}:
            return part
        case {"type": "refusal", "refusal": text}:
            return {"type": "text", "text": text}
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return {"type": "image", "source": _build_source(url)}
        case {"type": "file", "file": {"file_data": str(url)}} if _DATA_URL.fullmatch(url):
            return {"type": "document", "source": _build_source(url)}
    raise _TRANSLATOR.create_unsupported_error(f"this content part of the type {quote_value(part.get('type'))}")


def _build_source(url: str) -> JsonObject:
    match = _DATA_URL.fullmatch(url)
    return {"type": "base64", "media_type": match[1], "data": match[2]} if match else {"type": "url", "url": url}
