"""Accumulate the events of a Messages stream into one message."""

from collections import defaultdict
from collections.abc import Iterable

from toolqual.endpoint.decoding import require_object, require_objects
from toolqual.endpoint.errors import create_malformed_reply_error
from toolqual.endpoint.reply import Deviation
from toolqual.jsontext import JsonObject

INPUT_TEXT_KEY = "partial_json"
_KEYS_BY_DELTA_TYPE = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": INPUT_TEXT_KEY}


class AnthropicStreamAccumulator:
    def __init__(self, deviations: list[Deviation]) -> None:
        self._deviations = deviations
        self._message: JsonObject = {"usage": {}}
        self._blocks: list[tuple[JsonObject, defaultdict[str, list[str]]]] = []  # each with its text fragments by key
        self._positions_by_index: dict[str, int] = {}
        self._has_message_delta = False

    def build_message(self, events: Iterable[JsonObject]) -> JsonObject:
        is_terminated = False
        for event in events:
            if is_terminated := event.get("type") == "message_stop":
                break
            self._add_event(event)
        # The stop reason comes last, so a stream without it may lack any part of the message.
        if not self._message.get("stop_reason") and not (is_terminated and self._has_message_delta):
            raise create_malformed_reply_error("the stream ended before the reply was complete")
        if not is_terminated:
            self._deviations.append(Deviation.STREAM_UNTERMINATED)
        for block, fragments_by_key in self._blocks:
            for key, fragments in fragments_by_key.items():
                if text := "".join(fragments):
                    block[key] = text if key == INPUT_TEXT_KEY else f"{block.get(key) or ''}{text}"
        return {**self._message, "content": [block for block, _ in self._blocks]}

    def _add_event(self, event: JsonObject) -> None:
        match event.get("type"):
            case "message_start":
                message = require_object(event.get("message"), "the streamed message")
                self._update_usage(message)
                for index, block in enumerate(require_objects(message.get("content"), "the reply's content")):
                    self._start_block(str(index), block)
            case "content_block_start":
                self._start_block(str(event.get("index")), require_object(event.get("content_block"), "a block"))
            case "content_block_delta":
                self._extend_block(str(event.get("index")), require_object(event.get("delta"), "a streamed delta"))
            case "message_delta":
                delta = require_object(event.get("delta"), "a streamed delta")
                if self._message.get("stop_reason") in (None, "end_turn", "tool_use"):  # never overwrite `max_tokens`
                    self._message |= {key: delta[key] for key in ("stop_reason", "stop_details") if delta.get(key)}
                self._has_message_delta = True
                self._update_usage(event)

    def _update_usage(self, fields: JsonObject) -> None:
        """Counts are cumulative, and an omitted count keeps its previous value."""
        usage = require_object(fields.get("usage"), "the reply's usage")
        self._message["usage"] |= {key: value for key, value in usage.items() if value is not None}

    def _start_block(self, index: str, block: JsonObject) -> None:
        if index in self._positions_by_index or index == "None":
            self._deviations.append(Deviation.STREAM_INDEX)
        self._positions_by_index[index] = len(self._blocks)
        self._blocks.append((block, defaultdict(list)))

    def _extend_block(self, index: str, delta: JsonObject) -> None:
        if index not in self._positions_by_index:
            raise create_malformed_reply_error("the stream extends a block that it never started")
        delta_type = str(delta.get("type"))
        block, fragments_by_key = self._blocks[self._positions_by_index[index]]
        if key := _KEYS_BY_DELTA_TYPE.get(delta_type):
            if not isinstance(fragment := delta.get(key) or "", str):
                raise create_malformed_reply_error("a streamed fragment is not text")
            fragments_by_key[key].append(fragment)
        elif delta_type == "signature_delta":
            block["signature"] = delta.get("signature")
        elif delta_type == "citations_delta":
            if not isinstance(block.get("citations"), list):
                block["citations"] = []
            block["citations"].append(delta.get("citation"))
