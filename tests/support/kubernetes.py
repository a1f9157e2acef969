"""A real Kubernetes API server on loopback, from conda-forge. It has no nodes: it only validates."""

import asyncio
import secrets
import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager

import httpx2
import platformdirs
import rattler
from filelock import FileLock

from tests.support.polyaxon import wait_until

PACKAGES = ["kubernetes-server 1.34.*", "etcd 3.*", "openssl 3.*"]


def install_binaries():
    """Install the packages if necessary, and return their bin directory."""
    cache = platformdirs.user_cache_path("toolqual") / "tests"
    prefix = cache / "kubernetes-1.34"

    async def install():
        gateway, virtual_packages = rattler.Gateway(cache_dir=cache / "index"), rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], PACKAGES, gateway=gateway, virtual_packages=virtual_packages)
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)

    with FileLock(cache / "kubernetes.lock"):
        if not (prefix / "installed").exists():
            asyncio.run(install())
            (prefix / "installed").touch()
    return prefix / "bin"


def find_free_ports(count):
    with ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def start_process(program, options, directory):
    log = directory / f"{program.name}.log"
    with log.open("w") as output:
        command = [program, *(f"--{name}={value}" for name, value in options.items())]
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
    try:
        yield process, log
    finally:
        process.kill()
        process.wait()


@contextmanager
def start_api_server(directory):
    """Yields a function that creates a pod of this spec in a strict dry run, and returns the response."""
    binaries, token = install_binaries(), secrets.token_hex()
    key, certificate = directory / "key.pem", directory / "certificate.pem"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
    request_arguments = ["req", "-x509", "-newkey", "rsa:2048", "-noenc", "-keyout", key, "-out", certificate, *subject]
    subprocess.run([binaries / "openssl", *request_arguments], check=True, capture_output=True)
    (directory / "tokens.csv").write_text(f"{token},tester,1,system:masters\n")
    etcd_port, peer_port, port = find_free_ports(3)
    etcd_url = f"http://127.0.0.1:{etcd_port}"
    etcd = {
        "data-dir": directory / "etcd",
        "listen-client-urls": etcd_url,
        "advertise-client-urls": etcd_url,
        "listen-peer-urls": f"http://127.0.0.1:{peer_port}",
    }
    server = {
        "etcd-servers": etcd_url,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "tls-cert-file": certificate,
        "tls-private-key-file": key,
        "token-auth-file": directory / "tokens.csv",
        "service-account-issuer": "https://127.0.0.1",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        # No controller runs to create the account that this plugin looks for.
        "disable-admission-plugins": "ServiceAccount",
    }
    with (
        start_process(binaries / "etcd", etcd, directory),
        start_process(binaries / "kube-apiserver", server, directory) as (process, log),
        httpx2.Client(
            base_url=f"https://127.0.0.1:{port}/api/v1/namespaces/",
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=certificate),
            trust_env=False,
            timeout=60,
        ) as client,
    ):

        def is_ready():
            assert process.poll() is None, log.read_text()
            try:
                return client.get("default").is_success
            except httpx2.TransportError:
                return False

        def dry_run_pod(spec):
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "compiled"}, "spec": spec}
            return client.post("default/pods", params={"dryRun": "All", "fieldValidation": "Strict"}, json=pod)

        wait_until(is_ready, "the Kubernetes API server", 180)
        yield dry_run_pod
