"""The disk and network behaviour of pods that pipelines rely on, as the local stack emulates it."""

import pytest

from toolqual.platform.local.container import ContainerCommand
from toolqual.platform.local.directory import StackDirectory
from toolqual.platform.local.network import expose_service
from toolqual.platform.pipeline.addresses import LOCAL_DNS_VARIABLE, get_cluster_address, resolve_address

pytestmark = pytest.mark.integration


def test_retry_has_upload_but_not_earlier_outputs(tmp_path):
    directory = StackDirectory(tmp_path)
    directory.artifacts.mkdir()
    for name in ("uploads", "outputs"):
        (directory.store / "run" / name).mkdir(parents=True)
        (directory.store / "run" / name / "file").touch()

    with directory.mount_run("run", [], empty=True):
        assert [file.parent.name for file in (directory.artifacts / "run").glob("*/file")] == ["uploads"]


def test_service_has_address_only_if_reachable_from_other_pods(tmp_path, monkeypatch):
    def expose_on(host):
        arguments = ["serve", f"--host={host}", "--port=8000"]
        command = ContainerCommand(arguments=arguments, environment={}, directory=tmp_path)
        return expose_service([command], "abc", [8000], tmp_path)

    monkeypatch.setenv(LOCAL_DNS_VARIABLE, str(tmp_path))
    address = get_cluster_address("abc", 8000)
    with expose_on("0.0.0.0") as ([command], _):
        host, port = resolve_address(address).split(":")
        assert command.arguments == ["serve", "--host=127.0.0.1", f"--port={port}"]
        assert (host, port) != ("127.0.0.1", "8000")
    with expose_on("127.0.0.1"):
        assert resolve_address(address) is None
