"""The gateway's settings."""

from dataclasses import dataclass, field

from toolqual.endpoint.transport import validate_api_key, validate_base_url
from toolqual.errors import InputError
from toolqual.system.network import LOOPBACK_HOST, is_loopback


@dataclass(frozen=True, slots=True, kw_only=True)
class GatewaySettings:
    """Clients must send `api_key`, and `upstream_key` is sent to the engine. Raises InputError for an invalid value."""

    upstream: str = field(repr=False)
    host: str = LOOPBACK_HOST
    port: int = 0
    api_key: str | None = field(default=None, repr=False)
    upstream_key: str | None = field(default=None, repr=False)
    retries: int = 2
    allow_repeats: bool = False

    def __post_init__(self) -> None:
        validate_base_url(self.upstream)
        validate_api_key(self.api_key)
        validate_api_key(self.upstream_key)
        if not self.api_key and not is_loopback(self.host):
            message = f"`host` {self.host} is not loopback, so the gateway needs a key. Set TOOLQUAL_GATEWAY_KEY."
            raise InputError(message, parameters=["host"])
