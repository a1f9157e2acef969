"""A gateway in a background thread, and a mock engine that reads only the schema in `response_format`."""

import asyncio
import json
from contextlib import contextmanager

from toolqual.serving.gateway import GatewaySettings
from toolqual.serving.gateway.server import start_gateway
from toolqual.system.http_server import run_loop_in_thread

WEATHER_TOOL = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "Get the weather in a city.",
        "parameters": {
            "type": "object",
            "properties": {
                "city": {"type": "string"},
                "days": {"type": "integer", "minimum": 1, "default": 1},
            },
            "required": ["city"],
        },
    },
}
CLOCK_TOOL = {"type": "function", "function": {"name": "clock", "description": "Tell the time."}}
QUESTION = {"role": "user", "content": "How warm is it in Oslo?"}
ANSWER = "It is 21 degrees."


@contextmanager
def run_gateway(upstream, **settings):
    """Yield the gateway's base URL."""
    gateway = start_gateway(GatewaySettings(upstream=upstream, **settings))
    with run_loop_in_thread() as loop:
        base_url = asyncio.run_coroutine_threadsafe(gateway.__aenter__(), loop).result()
        try:
            yield base_url
        finally:
            asyncio.run_coroutine_threadsafe(gateway.__aexit__(None, None, None), loop).result()


def get_response_schema(body):
    return body.get("response_format", {}).get("json_schema", {}).get("schema")


def get_step_name(body):
    properties = (get_response_schema(body) or {}).get("properties", {})
    return "fill" if "arguments" in properties else "decide" if "name" in properties else "answer"


def create_mock_engine(tool="weather", arguments=({"city": "Oslo"},), answer=ANSWER):
    """Return a handler that chooses `tool` whenever it is allowed, or no tool if it is None.

    It returns the items of `arguments` in order and repeats the last. An item that is not a dict is the raw reply.
    """
    remaining = list(arguments)

    def handle_request(body):
        if get_step_name(body) == "answer":
            return answer
        options = get_response_schema(body)["properties"]["name"]["enum"]
        if get_step_name(body) == "decide":
            return json.dumps({"name": tool if tool in options else options[-1]})
        output = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        return json.dumps({"name": options[0], "arguments": output}) if isinstance(output, dict) else output

    return handle_request


def build_call_messages(*exchanges):
    """Return an assistant message with a call for each (name, arguments, result), then the results, reversed."""
    calls = [
        {"id": f"call_x{index}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for index, (name, arguments, _) in enumerate(exchanges)
    ]
    results = [
        {"role": "tool", "tool_call_id": call["id"], "content": result}
        for call, (_, _, result) in zip(calls, exchanges, strict=True)
    ]
    return [{"role": "assistant", "content": None, "tool_calls": calls}, *reversed(results)]


OSLO_EXCHANGE = ("weather", {"city": "Oslo"}, '{"degrees": 21}')
HISTORIES = {
    "system and developer": [
        {"role": "system", "content": "Be brief."},
        QUESTION,
        {"role": "developer", "content": [{"type": "text", "text": "Use Celsius."}]},
    ],
    "consecutive users": [{"role": "user", "content": [{"type": "text", "text": "Hello."}]}, QUESTION],
    "assistant first": [{"role": "assistant", "content": "Can I help?"}, QUESTION],
    "assistant last": [QUESTION, {"role": "assistant", "content": "Let me see."}],
    "empty messages": [{"role": "user", "content": ""}, {"role": "assistant", "content": ""}, QUESTION],
    "only a system message": [{"role": "system", "content": "Greet the user."}],
    "parallel calls": [QUESTION, *build_call_messages(OSLO_EXCHANGE, ("clock", {}, "noon"))],
    "empty result": [QUESTION, *build_call_messages(("clock", {}, ""))],
    "user after a result": [QUESTION, *build_call_messages(OSLO_EXCHANGE), {"role": "user", "content": "And Rome?"}],
    "call first": [*build_call_messages(OSLO_EXCHANGE), {"role": "assistant", "content": ANSWER}, QUESTION],
}
