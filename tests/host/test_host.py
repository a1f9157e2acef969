import asyncio
import json
import math
import sys
import threading

import pytest

from tests.support.endpoint import build_call, reply_with_calls
from tests.support.suites import TOOLS, respond_correctly
from toolqual.endpoint.chat import ChatEndpoint
from toolqual.endpoint.reply import Call
from toolqual.host import ErrorKind, Host, Tool, ToolError, ToolResult, Toolset, converse
from toolqual.tools.python import PythonBackend
from toolqual.tools.scripted import ScriptedBackend

TOOLSET = Toolset(Tool(**tool) for tool in TOOLS)


def execute_call(backend, **arguments):
    call = Call(id="a", name="weather", arguments={"city": "Oslo", **arguments})
    return asyncio.run(Host(TOOLSET, {"weather": backend}).execute(call))


def run_conversation(endpoint, backends, **options):
    async def run():
        async with ChatEndpoint(endpoint.url, "m") as model:
            return await converse(model, Host(TOOLSET, backends), [{"role": "user", "content": "Oslo"}], **options)

    return asyncio.run(run())


def test_converse_with_python_backend_returns_answer_and_history(endpoint):
    endpoint.handler = respond_correctly
    conversation = run_conversation(endpoint, {"weather": PythonBackend(lambda city: {"city": city, "sky": "grå"})})
    assert conversation.answer == "It is 21 degrees."
    proposal, result, _ = conversation.messages()
    assert result == {"role": "tool", "tool_call_id": "id0000000", "content": '{"city":"Oslo","sky":"grå"}'}
    assert endpoint.requests[1]["messages"][1:] == [proposal, result]


def test_converse_forced_choice_lasts_one_turn_and_overrides_apply_after_result(endpoint):
    endpoint.set_replies(
        reply_with_calls(build_call("weather")), reply_with_calls(build_call("weather", {"city": "Oslo"})), "Done."
    )
    options = {"request": {"tool_choice": "required"}, "request_after_result": {"tool_choice": "none"}}
    run_conversation(endpoint, {"weather": PythonBackend(lambda city: 1)}, **options)
    assert [body.get("tool_choice") for body in endpoint.requests] == ["required", None, "none"]


@pytest.mark.parametrize(
    ("finish", "options"),
    [
        ("length", {}),
        (None, {"execute": False}),
        (None, {"max_turns": 1}),
        (None, {"request": {"tool_choice": "none"}}),
    ],
)
def test_converse_executes_nothing_when_truncated_disabled_at_turn_limit_or_choice_none(endpoint, finish, options):
    executions, reply = [], reply_with_calls(build_call("erase"))
    reply.finish = finish
    endpoint.set_replies(reply, "Done.")
    conversation = run_conversation(endpoint, {"erase": PythonBackend(lambda: executions.append(1))}, **options)
    assert (executions, len(conversation.turns[0].receipts)) == ([], 1)


def test_execute_coerces_whole_floats_and_serializes_long_integers():
    array_schema = {"type": "array", "items": {"type": ["integer", "null"]}}
    tool = Tool("f", parameters={"properties": {"of": array_schema, "scale": {"type": "number"}}})
    backend = PythonBackend(lambda of, scale: [math.factorial(of[0]), scale])
    call = Call(id="a", name="f", arguments={"of": [25.0], "scale": 2.0})
    receipt = asyncio.run(Host(Toolset([tool]), {"f": backend}).execute(call))
    assert receipt.content == "[15511210043330985984000000,2.0]"


def create_raising_function(error):
    def function(city):
        raise error

    return function


async def sleep_forever(city):
    await asyncio.sleep(600)


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (create_raising_function(ValueError("password hunter2")), "execution_failed"),
        (create_raising_function(TimeoutError("hunter2")), "execution_failed"),
        (create_raising_function(StopIteration("hunter2")), "execution_failed"),
        (lambda city: sys.exit("hunter2"), "execution_failed"),
        (create_raising_function(ToolError(ErrorKind.UNAVAILABLE)), "unavailable"),
        (lambda city: threading.Event().wait(5), "timeout"),
        (sleep_forever, "timeout"),
        (lambda city: {"hunter2"}, "invalid_result"),
        (lambda city: "hunter2" * 10_000, "incomplete_result"),
    ],
)
def test_execute_failing_backend_returns_short_error_without_exception_text(function, kind):
    receipt = execute_call(PythonBackend(function, timeout_s=0.02 if kind == "timeout" else 30))
    content = json.loads(receipt.content)
    assert (content["ok"], content["error"], receipt.is_backend_failure) == (False, kind, True)
    assert "hunter2" not in repr(receipt)
    assert len(receipt.content) < 120


def test_execute_unknown_argument_is_invalid_arguments():
    receipt = execute_call(PythonBackend(lambda city: 1), town="Oslo")
    assert (receipt.error, receipt.is_backend_failure) == ("invalid_arguments", False)


def test_execute_omits_null_argument_and_records_cost():
    receipt = execute_call(PythonBackend(lambda city, days=3: ToolResult(days, cost_usd=0.5)), days=None)
    assert (receipt.content, receipt.cost_usd) == ("3", 0.5)


def test_scripted_backend_uses_matching_replies_in_order_and_repeats_last():
    replies = [{"when": {"city": "Lima"}, "value": "L"}, {"when": {"unit": "C"}, "fault": "timeout"}, {"value": 3}]
    backend = ScriptedBackend(TOOLSET["weather"], replies)
    receipts = [execute_call(backend) for _ in range(3)] + [execute_call(backend, city="Lima")]
    assert [receipt.error or receipt.content for receipt in receipts] == ["timeout", "3", "3", '"L"']
    assert not receipts[0].is_backend_failure


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ({"multipleOf": 0.01}, 19.99, 19.999),
        ({"pattern": r"^\p{L}+$"}, "Tromsø", "a1"),
        ({"type": "integer"}, 2.0, True),
        ({"type": "array", "items": [{"type": "string"}]}, ["a", 1], [1]),
        ({"type": "object", "properties": {"next": {"$ref": "#"}}}, {"next": {"v": {}}}, {"next": {"v": 1}}),
    ],
)
def test_find_violation_follows_json_schema_semantics(schema, valid, invalid):
    argument_schema = Tool("t", parameters={"properties": {"v": schema}}).schema
    assert (argument_schema.find_violation({"v": valid}), bool(argument_schema.find_violation({"v": invalid}))) == (
        None,
        True,
    )
