"""A private Ollama server process, with a temporary home directory and its own network namespace."""

import http.client
import json
import os
import socket
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from toolqual.errors import ToolqualError
from toolqual.serving.engine.installer import find_ollama
from toolqual.serving.engine.network_namespace import LAUNCHER_COMMAND, find_namespace_error, receive_socket
from toolqual.system.network import LOOPBACK_HOST, find_free_port
from toolqual.system.polling import wait_until
from toolqual.system.subprocesses import SupervisedProcess, start_process, stop_process

_START_TIMEOUT_S = 60
_GRACE_PERIOD_S = 3
_LOG_TAIL_LINE_COUNT = 12


class OllamaApiError(ToolqualError):
    """Ollama returned an error response. The message is Ollama's."""


@dataclass(frozen=True)
class OllamaServer:
    """`port` is reachable only through a socket from `create_socket`."""

    port: int
    create_socket: Callable[[], socket.socket]
    process: SupervisedProcess
    log_path: Path

    def call_api(self, path: str, body: Mapping[str, Any] | None = None, timeout_s: float | None = None) -> Any:
        try:
            with closing(http.client.HTTPConnection(LOOPBACK_HOST, self.port)) as connection:
                connection.sock = self.create_socket()
                connection.sock.settimeout(timeout_s)
                connection.sock.connect((LOOPBACK_HOST, self.port))
                content = json.dumps({**body, "stream": False}) if body else None
                connection.request("POST" if body else "GET", path, content)
                response = json.load(connection.getresponse())
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise self.create_error(f"Ollama stopped responding ({error})") from error
        if "error" in response:
            raise OllamaApiError(response["error"])
        return response

    def create_error(self, summary: str) -> ToolqualError:
        tail = "\n".join(self.log_path.read_text(errors="replace").splitlines()[-_LOG_TAIL_LINE_COUNT:])
        if (exit_code := self.process.poll()) is not None:
            summary += f" (exit code {exit_code})"
        return ToolqualError(f"{summary}. Check free memory and disk space, then start again. Its log ends:\n{tail}")

    def is_ready(self) -> bool:
        with suppress(ToolqualError):
            return bool(self.call_api("/api/version", timeout_s=_START_TIMEOUT_S))
        if self.process.poll() is not None:
            raise self.create_error("Ollama did not start")
        return False


@contextmanager
def run_ollama(store: Path, *, needs_network: bool = False, is_imported: bool = False) -> Iterator[OllamaServer]:
    is_isolated = not needs_network and not find_namespace_error()
    channel, child_channel = socket.socketpair()
    with channel, child_channel, tempfile.TemporaryDirectory(prefix="toolqual-ollama-") as home:
        channel.settimeout(_START_TIMEOUT_S)
        port, log_path = find_free_port(), Path(home, "log")
        # The user's OLLAMA_* variables would change what is served without appearing in EngineSetup.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("OLLAMA_")}
        environment |= {"OLLAMA_HOST": f"{LOOPBACK_HOST}:{port}", "OLLAMA_MODELS": str(store), "OLLAMA_NO_CLOUD": "1"}
        environment |= {"OLLAMA_NOPRUNE": "1", "OLLAMA_KEEP_ALIVE": "-1", "OLLAMA_NUM_PARALLEL": "1"}
        if is_imported:
            # Ollama's importer does not recognise pre-tokenisers such as SmolLM2's. Its llama.cpp runner then splits
            # JSON punctuation into tokens that the model was not trained on, and a fifth more; its own runner does not.
            environment["OLLAMA_NEW_ENGINE"] = "1"
        with child_channel, log_path.open("wb") as log_file:
            process = start_process(
                # The supervisor needs the real HOME, where Python may have its packages.
                [*(LAUNCHER_COMMAND if is_isolated else ()), "env", f"HOME={home}", str(find_ollama()), "serve"],
                grace_period_s=_GRACE_PERIOD_S,
                environment=environment,
                directory=Path.cwd(),
                stdout=child_channel.fileno() if is_isolated else log_file,
                stderr=log_file,
            )
        try:
            create_socket = partial(receive_socket, channel) if is_isolated else socket.socket
            ollama = OllamaServer(port, create_socket, process, log_path)
            if not wait_until(ollama.is_ready, timeout_s=_START_TIMEOUT_S, interval_s=0.05):
                raise ollama.create_error(f"Ollama did not start within {_START_TIMEOUT_S} s")
            yield ollama
        finally:
            stop_process(process)
