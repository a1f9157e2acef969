"""Send one request to an endpoint of any API."""

import asyncio

import pytest

from tests.support.suites import call_outside_event_loop
from toolqual.endpoint.settings import EndpointSettings

APIS = ("chat", "responses", "anthropic")
MESSAGES = [{"role": "user", "content": "Hi"}]
parametrize_api = pytest.mark.parametrize("api", APIS)
parametrize_stream = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def send_request(url, request=None, *, messages=MESSAGES, tools=None, stream=False, **settings):
    async def send():
        endpoint_settings = EndpointSettings(**{"base_url": url, "model": "m", "retries": 2, **settings})
        async with endpoint_settings.create_endpoint(stream=stream) as endpoint:
            return await endpoint.complete(messages, tools, request or {})

    return call_outside_event_loop(asyncio.run, send())
