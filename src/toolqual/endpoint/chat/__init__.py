"""The OpenAI-compatible Chat Completions API."""

from toolqual.endpoint.chat.endpoint import ChatEndpoint

__all__ = ["ChatEndpoint"]
