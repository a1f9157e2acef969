"""The environment variables of the stack's processes, filtered from those of the user."""

import os
import sys
import sysconfig
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from toolqual.endpoint.apis import API_KEY_VARIABLES
from toolqual.platform.local.directory import StackDirectory

type Environment = Mapping[str, str]

_SYSTEM_PATTERNS = ("LANG", "LC_*", "TZ", "TMPDIR", "USER", "LOGNAME", "PYTHON*", "LD_LIBRARY_PATH")
_NETWORK_PATTERNS = ("*_PROXY", "*_proxy", "SSL_CERT_*", "*_CA_BUNDLE")
_MODEL_PATTERNS = (*API_KEY_VARIABLES.values(), "HF_*", "TOOLQUAL_*", "OLLAMA_*", "CONDA_*", "CUDA_*")
_TELEMETRY_OFF = {"POLYAXON_DISABLE_ERRORS_REPORTING": "true", "POLYAXON_INTERVALS_COMPATIBILITY_CHECK": "-1"}


def build_client_variables(url: str, directory: StackDirectory) -> Environment:
    """Point the `polyaxon` command at the stack, isolated from the user's login and settings for a cluster."""
    home = str(directory.cli_home)
    return {"POLYAXON_HOST": url, "POLYAXON_HOME": home, "POLYAXON_WATCH_INTERVAL": "1", **_TELEMETRY_OFF}


def build_client_environment(user: Environment, url: str, directory: StackDirectory) -> Environment:
    return {
        **{name: value for name, value in user.items() if not name.startswith("POLYAXON_")},
        **build_client_variables(url, directory),
        # The command caches its last project and run under HOME, regardless of POLYAXON_HOME.
        "HOME": str(directory.cli_home),
        "PATH": _build_path(user, directory),
    }


def build_base_environment(user: Environment, directory: StackDirectory) -> Environment:
    """Return what this interpreter needs, with all of Polyaxon's paths inside `directory` and no secrets."""
    return {
        **_filter_variables(user, (*_SYSTEM_PATTERNS, "TOOLQUAL_ALLOW_OTHER_USERS")),
        **_TELEMETRY_OFF,
        "PATH": _build_path(user, directory),
        "PYTHONUNBUFFERED": "1",
        "POLYAXON_CONTEXT_ROOT": str(directory.root),
        "POLYAXON_ARTIFACTS_ROOT": str(directory.store),
        "POLYAXON_ARCHIVES_ROOT": str(directory.archives),
        "POLYAXON_OFFLINE_ROOT": str(directory.scratch / "offline"),
        "POLYAXON_LOG_ROOT": str(directory.scratch / "logs"),
    }


def build_job_environment(user: Environment, directory: StackDirectory, pass_env: Collection[str]) -> Environment:
    """Return what every job inherits. Cache paths are resolved here, because a job has a different HOME."""
    home = Path(user.get("HOME") or Path.home())
    xdg_cache, hf_home = user.get("XDG_CACHE_HOME"), user.get("HF_HOME", "")
    hf_home = str(home / hf_home[2:]) if hf_home.startswith("~/") else hf_home
    no_proxy = user.get("no_proxy") or user.get("NO_PROXY")
    no_proxy = "*" if no_proxy == "*" else ",".join(filter(None, [no_proxy, "127.0.0.1,localhost,::1"]))
    return {
        **_filter_variables(user, _NETWORK_PATTERNS + _MODEL_PATTERNS),
        **{name: user[name] for name in pass_env},
        **build_base_environment(user, directory),
        "XDG_CACHE_HOME": xdg_cache or str(home / ("Library/Caches" if sys.platform == "darwin" else ".cache")),
        "HF_HOME": hf_home or str(Path(xdg_cache or home / ".cache") / "huggingface"),
        "no_proxy": no_proxy,
        "NO_PROXY": no_proxy,
    }


def _filter_variables(user: Environment, patterns: tuple[str, ...]) -> Environment:
    return {name: value for name, value in user.items() if any(fnmatchcase(name, pattern) for pattern in patterns)}


def _build_path(user: Environment, directory: StackDirectory) -> str:
    return os.pathsep.join([str(directory.bin), sysconfig.get_path("scripts"), user.get("PATH") or os.defpath])
