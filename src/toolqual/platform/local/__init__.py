"""Polyaxon on one machine: its real server, and a small agent that runs jobs and services as local processes."""

from toolqual.platform.local.stack import Stack, local_stack

__all__ = ["Stack", "local_stack"]
