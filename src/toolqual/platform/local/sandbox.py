"""A stand-in for Polyaxon's sandbox daemon, which ships only inside Polyaxon's init image.

It implements the daemon's `ping` and `exec`, and executes each command on this machine, as this user, without an
image or isolation.
"""

import asyncio
import base64
import os
import signal
import socket
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Annotated, Self

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, Field, model_validator

from toolqual.jsontext import JsonObject
from toolqual.system.http_server import serve_in_thread
from toolqual.system.network import LOOPBACK_HOST
from toolqual.system.peers import refuse_other_users

MAX_STREAM_BYTES = 2**20
_MAX_STDIN_BYTES = 8 * 2**20
_MAX_COMMAND_BYTES = 4096
_MAX_RUNNING_COUNT = 64
_COMMAND_NOT_FOUND_EXIT_CODE = 127
type _GetEnvironment = Callable[[str], Mapping[str, str] | None]


class _ExecRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    command: Annotated[list[str], Field(min_length=1, max_length=256)]
    timeout_ms: Annotated[int, Field(gt=0, le=300_000)] = 30_000
    stdin: str = ""
    env: dict[str, str | None] = {}
    workdir: str | None = None

    @model_validator(mode="after")
    def _validate_limits(self) -> Self:
        if len("".join(self.command).encode()) > _MAX_COMMAND_BYTES or len(self.decode_stdin()) > _MAX_STDIN_BYTES:
            raise ValueError("the command or its input is too long")
        if any(name.startswith("POLYAXON_") for name in self.env):
            raise ValueError("POLYAXON_* variables are reserved")
        return self

    def decode_stdin(self) -> bytes:
        return base64.b64decode(self.stdin, validate=True)


def _build_error_response(status: int, code: str, message: str) -> web.Response:
    return web.json_response({"error": {"code": code, "message": message}}, status=status)


class _SandboxDaemon:
    def __init__(self, get_environment: _GetEnvironment, token: str | None) -> None:
        self._get_environment, self._token = get_environment, token
        self._start_time, self._last_activity, self._running_count = time.monotonic(), datetime.now(UTC), 0

    @web.middleware
    async def authorize(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any page in the user's browser can post to loopback; such a request has an Origin header.
        if "Origin" in request.headers:
            return _build_error_response(403, "forbidden", "this server accepts no browser requests")
        if self._token and request.headers.get("Authorization", "").rpartition(" ")[2] != self._token:
            return _build_error_response(401, "unauthorized", "the token is missing or wrong")
        if self._get_environment(request.match_info.get("uuid", "")) is None:
            return _build_error_response(404, "not_found", "that run is not a running sandbox")
        return await handler(request)

    async def handle_namespace(self, _request: web.Request) -> web.Response:
        return web.json_response({"namespace": "polyaxon"})

    async def handle_ping(self, _request: web.Request) -> web.Response:
        counts = {"execs_running": self._running_count, "ptys_running": 0, "ptys_attached": 0}
        times = {"uptime_ms": _measure_elapsed_ms(self._start_time), "last_activity": self._last_activity.isoformat()}
        return web.json_response({"status": "ok", "version": "stand-in", **times, **counts})

    async def handle_exec(self, request: web.Request) -> web.Response:
        try:
            spec = _ExecRequest.model_validate_json(await request.read())
        except ValueError as error:
            return _build_error_response(400, "invalid_request", str(error))
        if self._running_count >= _MAX_RUNNING_COUNT:
            return _build_error_response(
                429, "too_many_execs", f"{_MAX_RUNNING_COUNT} commands are running; try again later"
            )
        start_time, self._last_activity = time.monotonic(), datetime.now(UTC)
        self._running_count += 1
        try:
            result = await _run_command(spec, self._get_environment(request.match_info["uuid"]) or {"PATH": os.devnull})
        except (OSError, ValueError) as error:
            result = {"exit_code": _COMMAND_NOT_FOUND_EXIT_CODE, "stdout": "", "stderr": str(error), "timed_out": False}
        finally:
            self._running_count -= 1
        return web.json_response(
            {"exec_id": uuid.uuid4().hex, "duration_ms": _measure_elapsed_ms(start_time), **result}
        )


def _measure_elapsed_ms(start: float) -> int:
    return round((time.monotonic() - start) * 1000)


async def _run_command(spec: _ExecRequest, environment: Mapping[str, str]) -> JsonObject:
    variables = {name: value for name, value in {**environment, **spec.env}.items() if value is not None}
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *spec.command, stdin=pipe, stdout=pipe, stderr=pipe, env=variables, cwd=spec.workdir, start_new_session=True
    )
    assert process.stdin and process.stdout and process.stderr  # noqa: PT018 - always true for pipes
    process.stdin.write(spec.decode_stdin())
    process.stdin.close()
    streams = {"stdout": bytearray(), "stderr": bytearray()}
    result: JsonObject = {"exit_code": -1, "timed_out": False}
    try:
        async with asyncio.timeout(spec.timeout_ms / 1000):
            await asyncio.gather(
                _read_stream(process.stdout, streams["stdout"]), _read_stream(process.stderr, streams["stderr"])
            )
            code = await process.wait()
        result |= {"exit_code": code} if code >= 0 else {"signal": signal.Signals(-code).name}
    except TimeoutError:
        result["timed_out"] = True
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    for name, buffer in streams.items():
        result[name] = buffer[:MAX_STREAM_BYTES].decode(errors="replace")
        if len(buffer) > MAX_STREAM_BYTES:
            result[f"{name}_truncated"] = True
    return result


async def _read_stream(stream: asyncio.StreamReader, buffer: bytearray) -> None:
    """Read to EOF, keeping one byte more than MAX_STREAM_BYTES so that truncation is detectable."""
    while chunk := await stream.read(2**16):
        buffer += chunk[: MAX_STREAM_BYTES + 1 - len(buffer)]


def sandbox_app(environment: Mapping[str, str], token: str | None = None) -> web.Application:
    """Create a stand-in that accepts every run UUID. Serve it on loopback only.

    Args:
        environment: The environment of each command, whose PATH locates the program.
        token: If set, the bearer token that requests must have.
    """
    return create_sandbox_app(lambda _uuid: environment, token)


def create_sandbox_app(get_environment: _GetEnvironment, token: str | None = None) -> web.Application:
    """`get_environment` takes a run UUID, and returns None unless that run is an active sandbox."""
    daemon, run_path = _SandboxDaemon(get_environment, token), "{owner}/{project}/runs/{uuid}"
    app = web.Application(middlewares=[refuse_other_users, daemon.authorize], client_max_size=2 * _MAX_STDIN_BYTES)
    app.router.add_get(f"/api/v1/{run_path}/namespace", daemon.handle_namespace)
    app.router.add_get(f"/sandbox/v1/{{namespace}}/{run_path}/ping", daemon.handle_ping)
    app.router.add_post(f"/sandbox/v1/{{namespace}}/{run_path}/exec", daemon.handle_exec)
    return app


@contextmanager
def served(app: web.Application) -> Iterator[str]:
    """Serve `app` from a background thread on a free loopback port, and yield its URL."""
    with socket.create_server((LOOPBACK_HOST, 0)) as listener, serve_in_thread(app, listener):
        yield f"http://{LOOPBACK_HOST}:{listener.getsockname()[1]}"
