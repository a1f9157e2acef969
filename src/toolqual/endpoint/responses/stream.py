"""Accumulate the events of a Responses stream into one response."""

from itertools import takewhile

from toolqual.endpoint.decoding import DONE, iter_events, parse_envelope, require_object, require_objects
from toolqual.endpoint.errors import create_malformed_reply_error, parse_error_response
from toolqual.jsontext import JsonObject

FINAL_EVENT_TYPES = ("response.completed", "response.incomplete", "response.failed")


def parse_stream(text: str) -> JsonObject:
    """The final event repeats the response, but some servers omit from it the items that they already sent."""
    items, started_item_count = [], 0
    for event in map(parse_envelope, takewhile(lambda data: data != DONE, iter_events(text))):
        if (event_type := event.get("type")) == "response.output_item.added":
            started_item_count += 1
        elif event_type == "response.output_item.done":
            items.append(require_object(event.get("item"), "a streamed item"))
        elif event_type in FINAL_EVENT_TYPES:
            status = event_type.removeprefix("response.")
            response = {"status": status, **require_object(event.get("response"), "the response")}
            if response.get("error"):
                raise parse_error_response(response["error"])
            output = max(require_objects(response.get("output"), "the reply's output"), items, key=len)
            if response["status"] == "completed" and len(output) < started_item_count:
                raise create_malformed_reply_error("the stream started an item and never completed it")
            return {**response, "output": output}
    raise create_malformed_reply_error("the stream ended before the reply was complete")
