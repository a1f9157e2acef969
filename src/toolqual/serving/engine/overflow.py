"""Detect a conversation that exceeds the context length.

Ollama's OpenAI and Anthropic APIs silently drop the oldest messages. Only its native API can reject the request, so a
long conversation is sent there first. One that fits is then in the prefix cache, and is not evaluated twice.
"""

from collections.abc import Iterable, Iterator

import aiohttp
import orjson

from toolqual.jsontext import Json, JsonObject
from toolqual.messages import parse_tool_calls

# A token covers at least one byte, so a body that is shorter than the context by the template's length always fits.
_MAX_TEMPLATE_TOKENS = 1024


async def is_context_exceeded(session: aiohttp.ClientSession, path: str, body: JsonObject, context_length: int) -> bool:
    if path not in _CONVERTERS or len(orjson.dumps(body)) + _MAX_TEMPLATE_TOKENS < context_length:
        return False
    try:
        request = {"messages": list(_CONVERTERS[path](body)), "tools": [*map(_convert_tool, body.get("tools") or [])]}
    except AttributeError, KeyError, TypeError, ValueError:
        return False  # Ollama reports a malformed request itself
    options = {"model": body["model"], "truncate": False, "stream": False, "options": {"num_predict": 1}}
    async with session.post("/api/chat", json=request | options) as response:
        return response.status != 200 and "exceeds the context length" in await response.text()


def _convert_tool(tool: JsonObject) -> JsonObject:
    function = tool.get("function", tool)
    schema = function.get("parameters") or function.get("input_schema")
    converted = {"name": function["name"], "description": function.get("description"), "parameters": schema}
    return {"type": "function", "function": converted}


def _build_message(role: str, content: Json, calls: Iterable[tuple[str, Json]] = ()) -> JsonObject:
    if not isinstance(content, str):
        content = "\n\n".join(part["text"] for part in content or [] if "text" in part)
    tool_calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in calls]
    return {"role": role, "content": content, "tool_calls": tool_calls}


def _convert_chat(body: JsonObject) -> Iterator[JsonObject]:
    for message in body["messages"]:
        calls = [(call.name, orjson.loads(call.arguments)) for call in parse_tool_calls(message, include_legacy=False)]
        yield _build_message(message["role"], message.get("content"), calls)


def _convert_responses(body: JsonObject) -> Iterator[JsonObject]:
    if body.get("instructions"):
        yield _build_message("system", body["instructions"])
    for item in [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]:
        if item.get("type") == "function_call":
            yield _build_message("assistant", "", [(item["name"], orjson.loads(item["arguments"]))])
        elif item.get("type") == "function_call_output":
            yield _build_message("tool", item["output"])
        elif "role" in item:
            yield _build_message(item["role"], item["content"])


def _convert_anthropic(body: JsonObject) -> Iterator[JsonObject]:
    if body.get("system"):
        yield _build_message("system", body["system"])
    for message in body["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        yield from (_build_message("tool", block.get("content")) for block in blocks if block["type"] == "tool_result")
        calls = [(block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"]
        if (converted := _build_message(message["role"], message["content"], calls))["content"] or calls:
            yield converted


_CONVERTERS = {
    "/v1/chat/completions": _convert_chat,
    "/v1/responses": _convert_responses,
    "/v1/messages": _convert_anthropic,
}
