import asyncio
import datetime
import functools
import json
import threading
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field

from toolqual.endpoint.reply import Call
from toolqual.host import Host, Tool, Toolset
from toolqual.tools.python import FunctionTool, PythonBackend, function_host


class Cabin(Enum):
    ECONOMY = "economy"
    FIRST = "first"


class Guest(BaseModel, strict=True):
    name: str
    born: datetime.date


@dataclass
class Bag:
    kilos: float


def execute_call(host, **arguments):
    return asyncio.run(host.execute(Call(id="a", name=next(iter(host.tools)), arguments=arguments)))


def book(
    guest: Guest,
    start: Annotated[str, Field(alias="from", description="An airport.")],
    bags: list[Bag] | None = None,
    cabin: Cabin = Cabin.ECONOMY,
    meal: Literal["fish", "none"] = "none",
    seats: int = Field(1, ge=1),
):
    """Book a flight.

    It cannot be undone.

    Args:
        guest: Who flies,
            by name.
        start: Overridden.
        seats (int): How many.

    Returns:
        The booking.
    """
    return {"guest": guest, "seen": repr((guest.born, start, bags, cabin, meal, seats))}


BOOKING_ARGUMENTS = {"guest": {"name": "A", "born": "2000-01-05"}, "from": "OSL"}


def test_function_tool_derives_definition_from_annotations_and_docstring():
    definition = FunctionTool(book).tool.definition
    schema = definition.pop("parameters")
    assert definition == {"name": "book", "description": "Book a flight.\n\nIt cannot be undone."}
    assert schema["properties"] == {
        "guest": {"$ref": "#/$defs/Guest", "description": "Who flies, by name."},
        "from": {"type": "string", "description": "An airport."},
        "bags": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Bag"}}, {"type": "null"}], "default": None},
        "cabin": {"$ref": "#/$defs/Cabin", "default": "economy"},
        "meal": {"type": "string", "enum": ["fish", "none"], "default": "none"},
        "seats": {"type": "integer", "minimum": 1, "default": 1, "description": "How many."},
    }
    assert (schema["required"], schema["additionalProperties"]) == (["guest", "from"], False)


@pytest.mark.parametrize("section", [":param json: What.", "Parameters\n----------\njson : str\n    What."])
def test_function_tool_supports_other_docstring_styles_and_reserved_parameter_names(section):
    async def find(json: str, _id=None, model_config: int = 0):
        return [json, _id, model_config]

    find.__doc__ = f"Find.\n\n{section}"
    host = function_host(find)
    assert host.tools.definitions[0]["parameters"]["properties"]["json"]["description"] == "What."
    assert execute_call(host, json="a", _id=1, model_config=2.0).content == '["a",1,2]'


def test_function_tool_converts_arguments_and_serializes_pydantic_result():
    receipt = execute_call(function_host(book), **BOOKING_ARGUMENTS, bags=[{"kilos": 2}], cabin="first")
    seen = (datetime.date(2000, 1, 5), "OSL", [Bag(2.0)], Cabin.FIRST, "none", 1)
    assert json.loads(receipt.content) == {"guest": BOOKING_ARGUMENTS["guest"], "seen": repr(seen)}


def test_function_tool_conversion_failure_is_invalid_arguments_without_exception_text():
    def reject_value(value):
        raise ValueError("hunter2")

    def pay(card: Annotated[str, AfterValidator(reject_value)]): ...

    receipts = [
        execute_call(function_host(book), **BOOKING_ARGUMENTS | {"guest": {"name": "A", "born": "soon"}}),
        execute_call(function_host(pay), card="1"),
    ]
    assert [(r.error, r.is_backend_failure, r.detail.split(":")[0]) for r in receipts] == [
        ("invalid_arguments", False, "guest.born"),
        ("invalid_arguments", False, "card"),
    ]
    assert "hunter2" not in repr(receipts)


def test_partial_keywords_cannot_be_overridden_by_call():
    def orders(status: str, *, customer: str, **rest):
        return [status, customer]

    bound = functools.partial(orders, customer="mine")
    decorated = functools.wraps(bound)(lambda **arguments: bound(**arguments))
    toolset = Toolset([Tool("orders", parameters={"properties": {"status": {}}})])
    for host in (function_host(bound), *(Host(toolset, {"orders": PythonBackend(f)}) for f in (bound, decorated))):
        assert execute_call(host, status="open").content == '["open","mine"]'
        assert execute_call(host, status="open", customer="theirs").error == "invalid_arguments"


def test_python_backend_falls_back_to_json_when_conversion_fails():
    calls = []

    def fly(cabin: Cabin, log: list = calls):
        log.append(cabin)

    host = Host(Toolset([Tool("fly", parameters={"properties": {"cabin": {}}})]), {"fly": PythonBackend(fly)})
    assert [execute_call(host, cabin=cabin).error for cabin in ("first", "hold")] == [None, None]
    assert calls == [Cabin.FIRST, "hold"]


def test_function_tool_without_json_schema_raises():
    def wait_for_event(event: threading.Event): ...

    def take_undefined_type(value: Absent): ...  # noqa: F821

    for function, message in (
        (wait_for_event, "Event"),
        (take_undefined_type, "Absent"),
        (lambda a, /: a, "remove the `/`"),
    ):
        with pytest.raises(ValueError, match=message):
            FunctionTool(function)


def test_python_backend_with_undefined_annotation_receives_json():
    def echo(value: Absent):  # noqa: F821
        return value

    assert asyncio.run(PythonBackend(echo)({"value": [1]})) == [1]
