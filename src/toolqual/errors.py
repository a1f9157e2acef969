"""Exit codes, and the errors that a command reports with a message instead of a traceback."""

from collections.abc import Collection
from enum import IntEnum


class ExitCode(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    INVALID_INPUT = 2
    INCONCLUSIVE = 3


class ToolqualError(Exception):
    """The operation failed. The message gives the cause and the fix.

    Args:
        message: Names each parameter in backticks.
        parameters: The parameters that `message` names. The command line shows each as its option.
    """

    exit_code = ExitCode.INCONCLUSIVE

    def __init__(self, message: str = "", *, parameters: Collection[str] = ()) -> None:
        super().__init__(message)
        self.parameters = parameters


class InputError(ToolqualError):
    """A file or setting is invalid. The message gives the location, the problem and the fix."""

    exit_code = ExitCode.INVALID_INPUT


class InterruptError(ToolqualError, KeyboardInterrupt):
    """SIGINT or SIGTERM interrupted the run; completed trials are stored. Also aborts a pytest session."""
