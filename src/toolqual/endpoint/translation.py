"""Shared steps of translating between Chat Completions form and another API."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from toolqual import jsontext
from toolqual.endpoint.normalization import Completion, normalize_reply
from toolqual.endpoint.reply import Reply
from toolqual.errors import InputError
from toolqual.jsontext import Json, JsonObject
from toolqual.messages import Message

EMPTY_SCHEMA: JsonObject = {"type": "object", "properties": {}}
# Each API's request module translates these. `stream_options` is dropped: the other APIs always stream usage.
_SPECIAL_FIELDS = ("tool_choice", "parallel_tool_calls", "max_tokens", "max_completion_tokens", "stream_options")


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestTranslator:
    """`field_paths` maps Chat Completions fields to their dotted paths in the request of `api`."""

    api: str
    unsupported_fields: Collection[str]
    field_paths: Mapping[str, str]

    def create_unsupported_error(self, description: str) -> InputError:
        return InputError(f"The {self.api} API cannot send {description}. Remove it, or use the chat API.")

    def translate_fields(self, request: Mapping[str, Json]) -> JsonObject:
        """Translate all but `_SPECIAL_FIELDS`. Unknown fields pass unchanged."""
        for name in request:
            if name in self.unsupported_fields:
                raise self.create_unsupported_error(f"the request field `{name}`")
        fields = {name: value for name, value in request.items() if name not in (*_SPECIAL_FIELDS, *self.field_paths)}
        for name, path in self.field_paths.items():
            if name in request:
                outer_key, _, inner_key = path.partition(".")
                parent = fields.get(outer_key, {}) if inner_key else fields
                if not isinstance(parent, dict) or (inner_key or outer_key) in parent:
                    raise InputError(f"The {self.api} API sends `{name}` as `{path}`, which is also set. Remove one.")
                fields[outer_key] = {**parent, inner_key: request[name]} if inner_key else request[name]
        return fields

    def get_content(self, message: Message) -> str | list[JsonObject]:
        for key in ("name", "reasoning", "reasoning_content"):
            if message.get(key) and message["role"] != "tool":  # a result's name only repeats its call's name
                raise self.create_unsupported_error(f"a message's `{key}`")
        content = message.get("content") or message.get("refusal") or ""
        if isinstance(content, list) and not all(isinstance(part, dict) for part in content):
            raise self.create_unsupported_error("a content part that is not a mapping")
        return content


def get_token_cap(request: Mapping[str, Json], default_cap: int) -> Json:
    return request.get("max_completion_tokens") or request.get("max_tokens") or default_cap


def iter_functions(tools: bytes) -> Iterator[JsonObject]:
    return (tool["function"] for tool in jsontext.loads(tools.decode(), max_depth=jsontext.MAX_STORED_DEPTH))


def join_text_parts(parts: list[JsonObject], part_type: str, key: str = "text") -> str:
    return "".join(str(part.get(key) or "") for part in parts if part.get("type") == part_type)


def normalize_translated_reply(completion: Completion, received: JsonObject, token_cap: Json) -> Reply:
    reply = normalize_reply(completion, is_named_choice=False, token_cap=token_cap)
    reply.received = received
    if refusal := completion.message.get("refusal"):
        reply.message["refusal"] = refusal
    return reply
