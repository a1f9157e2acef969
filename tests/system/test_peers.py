import socket
import struct
import sys
import urllib.request
from contextlib import contextmanager

import pytest
from aiohttp import web

from tests.support.other_user import request_as_other_user, requires_other_user
from toolqual.system.http_server import serve_in_thread
from toolqual.system.peers import is_peer_allowed, refuse_other_users

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports the owner of a peer's socket")

HOST_PAIRS = pytest.mark.parametrize(
    ("server_host", "client_host"),
    [("127.0.0.1", "127.0.0.1"), ("::1", "::1"), ("::ffff:127.0.0.1", "127.0.0.1"), ("127.0.0.1", "::ffff:127.0.0.1")],
)


def create_listener(host):
    if ":" not in host:
        return socket.create_server((host, 0))
    try:
        return socket.create_server((host, 0), family=socket.AF_INET6, dualstack_ipv6=True)
    except OSError, ValueError:
        pytest.skip("IPv6 is unavailable")


@contextmanager
def open_connection(server_host="127.0.0.1", client_host="127.0.0.1"):
    """Yield the client's socket, and the server's view of both addresses."""
    with (
        create_listener(server_host) as listener,
        # An explicit bind reserves the port. `connect` alone may share it with another process's connection.
        socket.create_connection((client_host, listener.getsockname()[1]), source_address=(client_host, 0)) as client,
        listener.accept()[0] as accepted,
    ):
        yield client, (accepted.getpeername(), accepted.getsockname())


@contextmanager
def serve_guarded_app(host="127.0.0.1"):
    async def respond(_request):
        return web.Response()

    app = web.Application(middlewares=[refuse_other_users])
    app.router.add_get("/", respond)
    with create_listener(host) as listener, serve_in_thread(app, listener):
        yield listener.getsockname()[1]


@HOST_PAIRS
def test_peer_of_same_user_is_allowed_until_it_closes(server_host, client_host):
    with open_connection(server_host, client_host) as (client, addresses):
        assert is_peer_allowed(*addresses)
        client.shutdown(socket.SHUT_WR)
        assert is_peer_allowed(*addresses)
        client.close()
        assert not is_peer_allowed(*addresses)


def test_reset_peer_is_refused_although_own_listener_has_its_port():
    with open_connection() as (client, (peer, local)):
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.close()
        with socket.create_server(peer):
            assert not is_peer_allowed(peer, local)


def test_peer_without_address_is_refused():
    assert not is_peer_allowed(None, ("127.0.0.1", 80))


def test_peer_is_checked_only_if_either_end_is_loopback():
    # These addresses are only compared; nothing connects to them.
    assert is_peer_allowed(("192.0.2.1", 50000), ("192.0.2.2", 80))
    assert not is_peer_allowed(("192.0.2.1", 50000), ("127.0.0.1", 80))


def test_middleware_serves_same_user():
    with serve_guarded_app() as port, urllib.request.urlopen(f"http://127.0.0.1:{port}") as response:
        assert response.status == 200


@pytest.mark.integration
@requires_other_user
@HOST_PAIRS
def test_middleware_refuses_other_user(server_host, client_host):
    with serve_guarded_app(server_host) as port:
        assert request_as_other_user(port, host=client_host) == 403


@pytest.mark.integration
@requires_other_user
def test_middleware_serves_other_user_after_opt_out(monkeypatch):
    monkeypatch.setenv("TOOLQUAL_ALLOW_OTHER_USERS", "1")
    with serve_guarded_app() as port:
        assert request_as_other_user(port) == 200
