"""The probe's requests. Tools and prompts are short and shared, because prefill is slow on a CPU engine."""

from dataclasses import dataclass, field, replace
from typing import Self

from toolqual import jsontext
from toolqual.endpoint.reply import Reply
from toolqual.host import Tool, Toolset
from toolqual.jsontext import Json, JsonObject
from toolqual.messages import Message

# No model would guess these, so their presence in a reply shows that the endpoint delivered them.
RESULT_VALUE = 4173
NON_ASCII = "Zürich 東京 🌧"
_PADDING = "These extra words only make the prompt longer."


@dataclass(frozen=True, slots=True)
class ProbeRequest:
    messages: list[Message]
    tools: Toolset = field(default_factory=Toolset)
    fields: JsonObject = field(default_factory=dict)

    def with_fields(self, **fields: Json) -> Self:
        return replace(self, fields=self.fields | fields)

    def with_padded_prompt(self) -> Self:
        first, *rest = self.messages
        return replace(self, messages=[{**first, "content": f"{first['content']} {_PADDING}"}, *rest])

    def with_padded_description(self) -> Self:
        (tool,) = self.tools.values()
        definition: JsonObject = tool.definition | {"description": f"{tool.definition['description']} {_PADDING}"}
        return replace(self, tools=Toolset([Tool(**definition)]))

    def with_tool_results(self, reply: Reply, *, padded: bool = False) -> Self:
        """The second turn: `reply`, and a result for each of its calls."""
        content = jsontext.dumps({"cloud_base_m": RESULT_VALUE} | ({"note": _PADDING} if padded else {})).decode()
        results = [Message(role="tool", tool_call_id=call.id, content=content) for call in reply.calls]
        return replace(self, messages=[*self.messages, reply.message, *results], fields={})


def build_named_choice(tool_name: str) -> JsonObject:
    return {"type": "function", "function": {"name": tool_name}}


def _build_request(prompt: str, *tools: Tool, **fields: Json) -> ProbeRequest:
    return ProbeRequest([{"role": "user", "content": prompt}], Toolset(tools), fields)


def _build_object(**properties: JsonObject) -> JsonObject:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _build_enum(*values: str) -> JsonObject:
    return {"type": "string", "enum": list(values)}


_CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_TOOLS = Tool("get_weather", "Get a city's weather.", _CITY), Tool("get_time", "Get a city's time.", _CITY)

NO_TOOLS = _build_request("Say hello.")
AUTO = _build_request("Use get_weather to get the weather in Oslo.", *_TOOLS, tool_choice="auto")
# Each of these three prompts contradicts its `tool_choice`.
NONE = AUTO.with_fields(tool_choice="none")
NAMED = AUTO.with_fields(tool_choice=build_named_choice("get_time"))
REQUIRED = _build_request("Do not use any tool. Just say hello.", *_TOOLS, tool_choice="required")
TWO_CITIES = _build_request("Get the weather in Oslo and in Lima. Make both calls at once.", *_TOOLS)
_ALARM_TOOL = Tool("list_alarms", "List the alarms.", {"type": "object", "properties": {}})
NO_ARGUMENTS = _build_request("List the alarms.", _ALARM_TOOL)
_SIGN_TOOL = Tool("put_sign", "Put up a sign.", _build_object(text=_build_enum(NON_ASCII)))
UNICODE = _build_request(f'Put up the sign "{NON_ASCII}".', _SIGN_TOOL)


def build_nested_request(*, strict: bool) -> ProbeRequest:
    item = _build_object(name={"type": "string"}, count={"type": "integer"})
    order = _build_object(speed=_build_enum("slow", "fast"), items={"type": "array", "items": item})
    tool = Tool("place_order", "Place an order.", _build_object(order=order), strict or None)
    return _build_request("Order 2 pens, fast.", tool)


def build_reference_request(*, padded: bool = False) -> ProbeRequest:
    """With `padded`, `$ref` points to a longer definition. `Mode` misleads a model that does not receive `$ref`."""
    long_name = "ModeAsTheMakerOfTheFanCallsIt"
    definitions = {"Mode": _build_enum("on"), "Step": _build_enum("k7")}
    definitions[long_name] = _build_enum("m2") | {"description": _PADDING}
    schema = _build_object(mode={"type": "string", "$ref": f"#/$defs/{long_name if padded else 'Step'}"})
    return _build_request("Turn the fan on.", Tool("set_fan", "Turn the fan on.", schema | {"$defs": definitions}))
