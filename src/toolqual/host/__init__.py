"""Validate and execute tool calls. Evaluations use this package, so an application on it runs the qualified code."""

from toolqual.host.conversation import Conversation, Ending, Turn, converse
from toolqual.host.execution import Backend, Host
from toolqual.host.receipts import ErrorKind, Receipt, ToolError, ToolResult
from toolqual.host.toolset import Tool, Toolset

__all__ = [
    "Backend",
    "Conversation",
    "Ending",
    "ErrorKind",
    "Host",
    "Receipt",
    "Tool",
    "ToolError",
    "ToolResult",
    "Toolset",
    "Turn",
    "converse",
]
