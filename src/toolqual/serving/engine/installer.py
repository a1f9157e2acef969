"""Locate the `ollama` executable on PATH, or install conda-forge's CPU build into the cache."""

import asyncio
import functools
import shutil
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

import rattler
from rattler.exceptions import GatewayError, InstallerError, IoError, SolverError

from toolqual.errors import ToolqualError
from toolqual.serving.engine.cache import get_cache_directory, lock_cache_directory
from toolqual.system.threads import run_in_thread
from toolqual.text import LogMessage

_VERSION = "0.24"
_PREFIX_NAME = f"ollama-{_VERSION}"


def find_ollama() -> Path | None:
    if executable := shutil.which("ollama"):
        return Path(executable).absolute()
    prefix = get_cache_directory() / _PREFIX_NAME
    return prefix / "bin/ollama" if (prefix / "installed").exists() else None


def get_ollama_download_size() -> int:
    return 0 if find_ollama() else sum(package.size or 0 for package in _solve_packages(get_cache_directory()))


def ensure_ollama(log_message: LogMessage) -> None:
    if find_ollama():
        return
    cache = get_cache_directory()
    with lock_cache_directory(prefix := cache / _PREFIX_NAME, log_message):
        if not find_ollama():
            # A conda prefix is not relocatable, so a marker file replaces the atomic rename.
            shutil.rmtree(prefix, ignore_errors=True)
            packages = _solve_packages(cache)
            _run_rattler(rattler.install(packages, prefix, cache_dir=cache / "conda/packages", show_progress=False))
            (prefix / "installed").touch()


@functools.cache
def _solve_packages(cache: Path) -> list[rattler.RepoDataRecord]:
    gateway, virtual_packages = rattler.Gateway(cache_dir=cache / "conda/index"), rattler.VirtualPackage.detect()
    specs = [f"ollama {_VERSION}.* cpu*"]
    return _run_rattler(rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=virtual_packages))


def _run_rattler[T](coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        return run_in_thread(lambda: asyncio.run(coroutine)).result()  # the caller's thread may have an event loop
    except (GatewayError, SolverError, InstallerError, IoError) as error:
        raise ToolqualError(
            f"Cannot fetch Ollama {_VERSION} from conda-forge: {error}. Check the network, or put `ollama` on PATH."
        ) from error
