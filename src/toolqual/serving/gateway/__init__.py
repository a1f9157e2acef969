"""Function calling for a chat model that has none, over an engine that can constrain its output to a JSON schema."""

from toolqual.serving.gateway.server import serve_gateway
from toolqual.serving.gateway.settings import GatewaySettings

__all__ = ["GatewaySettings", "serve_gateway"]
