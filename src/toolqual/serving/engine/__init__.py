"""A real model on the local CPU behind an OpenAI-compatible API, with no GPU, Docker or API key."""

from toolqual.errors import InputError

try:
    from toolqual.serving.engine.local_engine import EngineSetup, LocalEngine
except ModuleNotFoundError as error:
    if error.name not in {"filelock", "huggingface_hub", "platformdirs", "psutil", "rattler"}:
        raise
    raise InputError(
        f"The local engine requires the package {error.name}, which is part of toolqual's extra `local`. "
        "Install toolqual again as `toolqual[local]`, from the same wheel, directory or git URL."
    ) from None

__all__ = ["EngineSetup", "LocalEngine"]
