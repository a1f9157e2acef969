"""Shared engines for the tests marked `model`, and a mock `ollama` executable and model source for the others."""

import json
import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass

import pytest

from toolqual.serving.engine_defaults import DEFAULT_MODEL

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Like Ollama, it starts a runner process that it does not stop when it is killed.
MOCK_OLLAMA_SOURCE = """
import http.server, json, os, subprocess, sys

runner = subprocess.Popen(["sleep", "120"])
thread_counts = {}

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_json({"version": "0", "pids": [os.getpid(), runner.pid], "environment": dict(os.environ)})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/create":
            thread_counts[body["model"]] = body["parameters"]["num_thread"]
        info = {"model_info": {"general.architecture": "llama"}, "details": {"quantization_level": "Q8_0"}}
        self.send_json(info | {"model": body["model"], "thread_count": thread_counts.get(body["model"])})

    def send_json(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body, separators=(",", ":")).encode())

host, port = os.environ["OLLAMA_HOST"].split(":")
http.server.HTTPServer((host, int(port)), Handler).serve_forever()
"""


@dataclass(frozen=True)
class ServedModel:
    base_url: str
    model: str


@dataclass
class MockSource:
    """Its first `interruption_count` fetches are interrupted after they have written their files."""

    version: str = "main"
    interruption_count: int = 0
    fetch_count: int = 0
    name: str = "some/model"

    def get_download_size(self, work_directory):
        return 7

    def fetch_model(self, work_directory, has_template, log_message):
        from toolqual.serving.engine.cache import ModelOrigin

        self.fetch_count += 1
        log_message("Fetching")
        manifest = {"config": {"digest": "sha256:c", "size": 2}, "layers": [{"digest": "sha256:w", "size": 7}]}
        files = {"blobs/sha256-c": "{}", "blobs/sha256-w": "weights", "blobs/sha256-unquantised": "large"}
        write_files(work_directory / "store", files | {"manifests/host/owner/model/tag": json.dumps(manifest)})
        if self.fetch_count <= self.interruption_count:
            raise KeyboardInterrupt
        return ModelOrigin(revision="c0ffee", family="smollm2")


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return directory


def write_mock_ollama(directory, source=MOCK_OLLAMA_SOURCE):
    write_files(directory, {"ollama": f"#!{sys.executable} -IS\n{source}"})
    (directory / "ollama").chmod(0o755)


@pytest.fixture
def empty_engine_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def mock_ollama(tmp_path, monkeypatch):
    """Put the mock on PATH, and return its directory."""
    write_mock_ollama(tmp_path / "bin")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return tmp_path / "bin"


@contextmanager
def _serve_model(model):
    from toolqual.serving.engine import LocalEngine

    with LocalEngine(model, say=print).serve() as base_url:
        yield ServedModel(base_url, model)


@pytest.fixture(scope="session")
def real_model():
    """The default model, for tests that need tool calls."""
    with _serve_model(DEFAULT_MODEL) as served_model:
        yield served_model


@pytest.fixture(scope="session")
def small_model():
    """A much faster model that does not call tools, for tests of the wire format."""
    with _serve_model(SMALL_MODEL) as served_model:
        yield served_model
