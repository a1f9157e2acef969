"""The likely fix of each failure."""

_GATEWAY = "put `toolqual gateway` in front of the endpoint"

PARSER = (
    "Turn on the tool parser that fits the model: for vLLM `--enable-auto-tool-choice --tool-call-parser NAME`, "
    f"for llama.cpp `--jinja`, for Ollama a template with tools. For a model with no native tools, {_GATEWAY}."
)
NONE = f"Send no tools with requests that must not call one, or {_GATEWAY}."
FORCED = f"Use a server that constrains decoding to the choice (vLLM needs `--tool-call-parser`), or {_GATEWAY}."
SINGLE_CALL = f"Make the application accept several calls in a reply, or {_GATEWAY}, which gives one."
RESULT_REFUSED = (
    "Use a chat template that accepts the `tool` role (vLLM: `--chat-template`). If the error is about null "
    f"`content`, use --empty-content here and in runs. For a model with no native tools, {_GATEWAY}."
)
RESULT_DROPPED = f"Use a chat template that renders `tool` messages (vLLM: `--chat-template`), or {_GATEWAY}."
NO_ARGUMENTS = f"Upgrade the server or its tool parser, give each tool at least one parameter, or {_GATEWAY}."
NESTED = f"Flatten the schemas, use a server that constrains arguments to a `strict` schema, or {_GATEWAY}."
REFERENCE = f"Inline each `$ref`, and say in descriptions what other keywords require; or {_GATEWAY}."
UNICODE = "Make the server, and each proxy in front of it, read and write UTF-8 and stream only complete characters."
CALL_SHAPE = f"Upgrade the server or its tool parser, check any proxy that rewrites replies, or {_GATEWAY}."
FINISH_REASON = "Upgrade the server or its tool parser. Until then, clients must find calls in `tool_calls` alone."
CONTENT = "Turn on the reasoning parser that fits the model (vLLM: `--reasoning-parser NAME`), and check any proxy."
REASONING_PARSER = "Remove the reasoning parser, or use the one that fits the model (vLLM: `--reasoning-parser NAME`)."
RESPONSES_API = "Use --api responses, here and in runs."
USAGE = "Upgrade the server, or let `usage` and `stream_options` through its proxy. Without usage, cost is unknown."
STREAMING = "Use the mode that works, with `--stream` or without; or upgrade the server, and check any proxy."
