"""Python functions as backends and as tools."""

from toolqual.tools.python.backend import DEFAULT_TIMEOUT_S, FunctionTool, PythonBackend, function_host

__all__ = ["DEFAULT_TIMEOUT_S", "FunctionTool", "PythonBackend", "function_host"]
