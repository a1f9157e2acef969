"""Test support for the troubleshooting tools: a caller, output checks, a sandbox server and a fault-injecting proxy."""

import asyncio
import json
import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path
from types import NoneType

import aiohttp
import pytest
from aiohttp import web

from tests.support.suites import call_outside_event_loop
from toolqual.endpoint.reply import Call
from toolqual.host.receipts import FAULT_DETAILS
from toolqual.platform.local.sandbox import sandbox_app, served
from toolqual.tools.troubleshooting import host_for

UUID = "5e0c7a91b24d4f6389ad17c2e6b0f438"


def _is_matching(pattern):
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value)


def _is_of_type(*types):
    return lambda value: type(value) in types


def _is_status(value):
    from polyaxon.schemas import V1Statuses

    return value in V1Statuses.to_set()


def _is_statistic(value):
    return type(value) is int or (isinstance(value, float) and round(value, 4) == value and not value.is_integer())


_OPERATION = {"operation_id": _is_matching("[0-9a-f]{32}")}
OUTPUT_FIELDS = {
    "inspect_python_runtime": {
        "version": _is_matching(r"\d+\.\d+\.\d+((a|b|rc)\d+)?\+?"),
        "implementation": _is_matching(r"[\w.-]{1,24}"),
        "duration_ms": _is_of_type(int),
    },
    "fixture_statistic": {"value": _is_statistic, "rows": _is_of_type(int)},
    "operation_status": {
        **_OPERATION,
        "name": _is_of_type(str, NoneType),
        "status": _is_status,
        "message": lambda value: value is None or (isinstance(value, str) and len(value) <= 300),
    },
    "submit_evaluation": {**_OPERATION, "status": _is_status, "already_submitted": _is_of_type(bool)},
    "cancel_operation": {**_OPERATION, "status": _is_status, "already_ended": _is_of_type(bool)},
    "publish_artifact": {
        **_OPERATION,
        "path": _is_matching("outputs/published/.+"),
        "bytes": _is_of_type(int),
        "sha256": _is_matching("[0-9a-f]{64}"),
    },
}


def matches_output_fields(tool, value):
    fields = OUTPUT_FIELDS[tool]
    return isinstance(value, dict) and list(value) == list(fields) and all(fields[key](value[key]) for key in fields)


def call_tool(bounded, **arguments):
    """Execute one call through a host, and return its receipt."""
    call = Call(id="call1", name=bounded.tool.name, arguments=arguments)
    return call_outside_event_loop(asyncio.run, host_for(bounded).execute(call))


def get_value(receipt):
    """Return the result, asserting that it has the fields that scripted values are also checked against."""
    assert receipt.is_success, receipt
    value = json.loads(receipt.content)
    assert matches_output_fields(receipt.tool, value), receipt
    return value


def get_error_kind(receipt):
    """Return the error kind, asserting that the content equals that of a scripted fault of that kind."""
    detail = FAULT_DETAILS.get(receipt.error, "the call was refused")
    assert json.loads(receipt.content) == {"ok": False, "error": receipt.error, "detail": detail}
    return receipt.error


@pytest.fixture
def stand_in_url():
    """The URL of a sandbox stand-in whose python3 is the test interpreter."""
    with served(sandbox_app({"PATH": f"{Path(sys.executable).parent}:{os.defpath}"})) as url:
        yield url


@contextmanager
def run_proxy(upstream, intercept):
    """`await intercept(request, forward)` returns a response, or None to abort. `forward()` calls `upstream`."""

    async def handle_request(request):
        body = await request.read()

        async def forward():
            headers = {"Content-Type": request.headers.get("Content-Type", "application/json")}
            async with aiohttp.request(
                request.method, upstream + request.raw_path, data=body, headers=headers
            ) as response:
                return web.Response(
                    status=response.status, body=await response.read(), content_type=response.content_type
                )

        reply = await intercept(request, forward)
        if reply is None and request.transport:
            request.transport.abort()
        return web.Response() if reply is None else reply

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle_request)
    with served(app) as url:
        yield url
