import pytest

from tests.support import vllm


@pytest.fixture(scope="session")
def vllm_server(tmp_path_factory):
    with vllm.serve_vllm(tmp_path_factory.mktemp("vllm")) as server:
        yield server


@pytest.fixture(scope="session")
def reasoning_server(tmp_path_factory):
    """Its parser takes all output before `</think>` for reasoning, which is wrong for a model that does not think."""
    with vllm.serve_vllm(tmp_path_factory.mktemp("vllm"), extra_args=["--reasoning-parser=qwen3"]) as server:
        yield server
