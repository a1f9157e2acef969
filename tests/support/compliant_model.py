"""A scripted model that ignores the prompt, and follows the API contract for the schemas and settings it receives."""

import json

from tests.support.endpoint import ScriptedReply, build_call


def build_example_value(schema, root):
    if "$ref" in schema:
        return build_example_value(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: build_example_value(child, root) for name, child in schema["properties"].items()}
    if schema["type"] == "array":
        return [build_example_value(schema["items"], root)]
    return {"string": "Oslo", "integer": 2}[schema["type"]]


def build_example_call(tool):
    parameters = tool["function"]["parameters"]
    return build_call(
        tool["function"]["name"], json.dumps(build_example_value(parameters, parameters), ensure_ascii=False)
    )


def respond_compliantly(body):
    """Call every permitted tool, or echo the last tool result as the answer."""
    tools, choice, last_message = body.get("tools", []), body.get("tool_choice", "auto"), body["messages"][-1]
    usage = {"prompt_tokens": len(json.dumps([body["messages"], tools])), "completion_tokens": 9}
    if isinstance(choice, dict):
        tools = [tool for tool in tools if tool["function"]["name"] == choice["function"]["name"]]
    elif last_message["role"] == "tool":
        return ScriptedReply(f"It says {last_message['content']}", usage=usage)
    if choice == "none" or not tools:
        return ScriptedReply("Hello.", usage=usage)
    return ScriptedReply(
        calls=list(map(build_example_call, tools if body.get("parallel_tool_calls", True) else tools[:1])), usage=usage
    )
