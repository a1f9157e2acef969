"""Bounded Polyaxon tools for an ML troubleshooting agent: `read` has no side effects, and `write` needs a grant.

The application supplies each call's target and credentials. They are in no schema, so a model cannot choose them.
"""

from toolqual.tools.troubleshooting.access import Login, Scope
from toolqual.tools.troubleshooting.definitions import BoundedTool, host_for

__all__ = ["BoundedTool", "Login", "Scope", "host_for"]
