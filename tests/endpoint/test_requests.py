import asyncio
import email.utils
import time

import pytest
from aiohttp import web

from tests.support.endpoint import ROUTES, ScriptedReply, reply_with_error
from tests.support.endpoint_client import parametrize_api, send_request
from toolqual.endpoint import transport
from toolqual.endpoint.errors import EndpointError, parse_error_response


async def reset_connection(request):
    request.transport.abort()
    return web.Response()


async def send_slowly(request):
    response = web.StreamResponse()
    await response.prepare(request)
    for _ in range(1000):
        await response.write(b" ")
        await asyncio.sleep(0.01)
    return response


async def keep_stream_open(request):
    response = web.StreamResponse()
    await response.prepare(request)
    await response.write(ScriptedReply("Hi.").encode_body(True, ROUTES[request.path]))
    await asyncio.sleep(600)


@pytest.mark.parametrize(
    "fault",
    [
        *map(reply_with_error, (408, 409, 429, 500, 503, 529)),
        reset_connection,
        reply_with_error(200, code=502),
        reply_with_error(200, type="overloaded_error"),
    ],
)
@parametrize_api
def test_transient_error_is_retried_and_counted(endpoint, api, fault):
    endpoint.set_replies(fault, fault, "Hi.")
    reply = send_request(endpoint.url, api=api)
    assert (reply.text, reply.transport_retries, len(endpoint.requests)) == ("Hi.", 2, 3)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (reply_with_error(400, "context length exceeded"), "permanent"),
        (reply_with_error(403), "unauthorised"),
        (reply_with_error(404, "The model `m` does not exist."), "unknown_model"),
        (reply_with_error(404, "model 'm' not found"), "unknown_model"),
        (reply_with_error(404, "model: claude-x", type="not_found_error"), "unknown_model"),
        (reply_with_error(404, "No such deployment.", code="DeploymentNotFound"), "unknown_model"),
        (reply_with_error(404, "Not found", type="not_found_error"), "not_found"),
        (lambda: web.json_response([{"error": {"message": "API key not valid."}}], status=400), "unauthorised"),
        (
            reply_with_error(400, "Your credit balance is too low to access the API.", type="invalid_request_error"),
            "no_quota",
        ),
        (reply_with_error(400, "Bad input: Your credit balance is too low"), "permanent"),
        (reply_with_error(402, type="billing_error"), "no_quota"),
        (reply_with_error(429, type="insufficient_quota"), "no_quota"),
        (reply_with_error(429, headers={"Retry-After": "86400"}), "transient"),
        (lambda: web.Response(body=b" " * (16 * 2**20 + 1)), "permanent"),
    ],
)
@parametrize_api
def test_non_retryable_error_is_sent_once(endpoint, api, fault, kind):
    endpoint.set_replies(fault)
    with pytest.raises(EndpointError) as raised:
        send_request(endpoint.url, api=api)
    assert (raised.value.kind, len(endpoint.requests)) == (kind, 1)


def test_retry_after_is_parsed_in_every_format():
    date = email.utils.formatdate(time.time() + 1000, usegmt=True)
    header_sets = [{"retry-after-ms": "250", "retry-after": "1"}, {"retry-after": "2"}, {"retry-after": date}]
    assert [parse_error_response({}, 429, headers).retry_after_s for headers in header_sets] == pytest.approx(
        [0.25, 2, 1000], rel=0.05
    )
    assert parse_error_response({}, 429, {"retry-after": "soon"}).retry_after_s is None


@parametrize_api
def test_timeout_covers_whole_request(endpoint, api):
    endpoint.set_replies(send_slowly)
    with pytest.raises(EndpointError, match=r"timed out after 0\.06 s"):
        send_request(endpoint.url, api=api, timeout_s=0.06, retries=0)


@parametrize_api
def test_complete_stream_that_stays_open_returns_reply(endpoint, monkeypatch, api):
    monkeypatch.setattr(transport, "_DRAIN_TIMEOUT_S", 0.01)
    endpoint.set_replies(keep_stream_open)
    assert send_request(endpoint.url, api=api, stream=True, retries=0).text == "Hi."


def test_request_sets_default_token_cap_and_stream_usage(endpoint):
    assert send_request(endpoint.url + "/", {"tool_choice": "auto"}, stream=True).usage.input_tokens == 100
    send_request(endpoint.url, {"max_completion_tokens": 9})
    assert [{key: body[key] for key in body.keys() - {"model", "messages"}} for body in endpoint.requests] == [
        {"max_tokens": 4096, "stream": True, "stream_options": {"include_usage": True}},
        {"max_completion_tokens": 9},
    ]


def test_default_cap_falls_back_to_max_completion_tokens(endpoint):
    message = (
        "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    )
    endpoint.handler = lambda body: reply_with_error(400, message) if "max_tokens" in body else "Hi."
    assert send_request(endpoint.url).text == "Hi."
    assert endpoint.requests[-1]["max_completion_tokens"] == 4096
