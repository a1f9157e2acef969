"""Encode a scripted reply in the Responses and Anthropic formats. A test validates them with the official SDKs."""

import json


def split_text(text):
    return [text[index : index + 5] for index in range(0, len(text), 5)]


def encode_named_events(events):
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def build_responses_response(message, finish_reason, usage):
    output = []
    if reasoning := message.get("reasoning"):
        summary = [{"type": "summary_text", "text": reasoning}]
        output.append({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"})
    if message["content"] or message.get("refusal"):
        part = {"type": "output_text", "text": message["content"], "annotations": []}
        content = [part if message["content"] else {"type": "refusal", "refusal": message["refusal"]}]
        output.append(
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
        )
    for index, call in enumerate(message.get("tool_calls", ())):
        output.append({"type": "function_call", "id": f"fc_{index}", "call_id": call["id"], **call["function"]})
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(finish_reason)
    token_counts = usage and {
        "input_tokens": usage["prompt_tokens"],
        "input_tokens_details": _get_cache_counts(usage),
        "output_tokens": usage["completion_tokens"],
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage["prompt_tokens"] + usage["completion_tokens"],
    }
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 0,
        "model": "scripted",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": "failed" if finish_reason == "error" else "incomplete" if reason else "completed",
        "error": {"code": "server_error", "message": "it broke"} if finish_reason == "error" else None,
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "usage": token_counts,
    }


def iter_responses_events(response):
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "error": None, "output": []}}
    for index, item in enumerate(response["output"]):
        started_item = {**item, "arguments": ""} if item["type"] == "function_call" else item
        yield {"type": "response.output_item.added", "output_index": index, "item": started_item}
        for fragment in split_text(item.get("arguments", "")):
            delta = {"output_index": index, "item_id": item["id"], "delta": fragment}
            yield {"type": "response.function_call_arguments.delta", **delta}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def build_anthropic_message(message, finish_reason, usage):
    """A call's `input` stays text here, so that malformed JSON can be sent."""
    if finish_reason == "error":
        return {"type": "error", "error": {"type": "api_error", "message": "it broke"}}
    content = []
    if reasoning := message.get("reasoning"):
        content.append({"type": "thinking", "thinking": reasoning, "signature": "sealed"})
    if text := message["content"] or message.get("refusal"):
        content.append({"type": "text", "text": text})
    for call in message.get("tool_calls", ()):
        function = call["function"]
        content.append({"type": "tool_use", "id": call["id"], "name": function["name"], "input": function["arguments"]})
    stop_reasons = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
    token_counts = usage and {
        "input_tokens": usage["prompt_tokens"] - sum(_get_cache_counts(usage).values()),
        "cache_read_input_tokens": _get_cache_counts(usage)["cached_tokens"],
        "cache_creation_input_tokens": _get_cache_counts(usage)["cache_write_tokens"],
        "output_tokens": usage["completion_tokens"],
    }
    metadata = {"id": "msg_1", "type": "message", "role": "assistant", "model": "scripted"}
    return {**metadata, "content": content, "stop_reason": stop_reasons[finish_reason], "usage": token_counts}


def encode_anthropic_message(message):
    """An input that is not valid JSON is sent as a string, the only option in a non-streamed response."""
    text = json.dumps(message)
    for block in message.get("content", ()):
        try:
            json.loads(block.get("input", ""))
        except ValueError:
            continue
        text = text.replace(f'"input": {json.dumps(block["input"])}', f'"input": {block["input"]}')
    return text.encode()


def iter_anthropic_events(message):
    if message["type"] == "error":
        yield message
        return
    usage = message["usage"]
    start_message = {**message, "content": [], "stop_reason": None, "usage": usage and {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": start_message}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        key, delta_type, field, empty = {
            "text": ("text", "text_delta", "text", {"text": ""}),
            "thinking": ("thinking", "thinking_delta", "thinking", {"thinking": "", "signature": ""}),
            "tool_use": ("input", "input_json_delta", "partial_json", {"input": {}}),
        }[block["type"]]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        deltas = [
            {"type": delta_type, field: fragment}
            for fragment in ([""] if block[key] == "{}" else split_text(block[key]))
        ]
        if "signature" in block:
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    final_usage = usage and {"output_tokens": usage["output_tokens"], "input_tokens": None}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": final_usage}
    yield {"type": "message_stop"}


def _get_cache_counts(usage):
    return {"cached_tokens": 0, "cache_write_tokens": 0} | usage.get("prompt_tokens_details", {})
