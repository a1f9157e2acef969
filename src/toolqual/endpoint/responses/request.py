"""Translate a Chat Completions request into a Responses request body."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import orjson

from toolqual import jsontext
from toolqual.endpoint.translation import EMPTY_SCHEMA, RequestTranslator, get_token_cap, iter_functions
from toolqual.jsontext import Json, JsonObject
from toolqual.messages import Message
from toolqual.text import quote_value

_TRANSLATOR = RequestTranslator(
    api="responses",
    unsupported_fields=("seed", "stop", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs"),
    field_paths={
        "reasoning_effort": "reasoning.effort",
        "verbosity": "text.verbosity",
        "response_format": "text.format",
    },
)


def build_request_body(
    messages: Sequence[Message], tools: bytes | None, request: Mapping[str, Json], default_cap: int
) -> JsonObject:
    match request.get("response_format"):
        case {"type": "json_schema", "json_schema": dict(schema_fields)}:
            request = {**request, "response_format": {"type": "json_schema", **schema_fields}}
    body = {"store": False, "max_output_tokens": get_token_cap(request, default_cap)}
    body |= _TRANSLATOR.translate_fields(request)
    body["input"] = [item for message in messages for item in _convert_message(message, is_stored=body["store"])]
    if tools is not None:
        body["tools"] = _convert_tools(tools)
        body |= {key: request[key] for key in ("tool_choice", "parallel_tool_calls") if key in request}
        if isinstance(choice := request.get("tool_choice"), dict):
            body["tool_choice"] = {"type": "function", "name": choice["function"]["name"]}
    return body


@lru_cache(maxsize=256)
def _convert_tools(tools: bytes) -> orjson.Fragment:
    """Without `strict: false`, OpenAI rewrites a schema and makes its optional arguments required."""
    defaults = {"type": "function", "parameters": EMPTY_SCHEMA, "strict": False}
    return orjson.Fragment(jsontext.dumps([defaults | function for function in iter_functions(tools)]))


def _convert_message(message: Message, *, is_stored: bool) -> Iterator[JsonObject]:
    if "native" in message:
        yield from message["native"] if is_stored else _drop_unresolvable_reasoning(message["native"])
        return
    role, content = message["role"], _TRANSLATOR.get_content(message)
    if isinstance(content, list):
        content = "".join(map(_get_part_text, content)) if role == "assistant" else list(map(_convert_part, content))
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
    elif content or not message.get("tool_calls"):
        yield {"role": role, "content": content}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _drop_unresolvable_reasoning(items: list[JsonObject]) -> list[JsonObject]:
    """Without `store`, a server cannot resolve a reasoning item that has only an id, nor the ids linked to it."""
    if all(item.get("encrypted_content") or item.get("content") for item in items if item.get("type") == "reasoning"):
        return items
    return [{key: item[key] for key in item if key != "id"} for item in items if item.get("type") != "reasoning"]


def _get_part_text(part: JsonObject) -> str:
    match part:
        case {"text": str(text)} | {"refusal": str(text)}:
            return text
    raise _TRANSLATOR.create_unsupported_error(f"an assistant content part of the type {quote_value(part.get('type'))}")


def _convert_part(part: JsonObject) -> JsonObject:
    match part:
        case {"type": "text"}:
            return {**part, "type": "input_text"}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file", **file}
        case {"type": "input_text" | "input_image" | "input_file"}:
            return part
    raise _TRANSLATOR.create_unsupported_error(f"this content part of the type {quote_value(part.get('type'))}")
