"""Chat template selection. A wrong template silently lowers every score, so an unknown model family is an error."""

import json
from importlib import resources
from pathlib import Path
from typing import Any

from toolqual.errors import InputError
from toolqual.manifest.files import read_text

_SMOLLM2_VOCABULARY_SIZE = 49152


def detect_family(directory: Path) -> str | None:
    """Return the name of the model's bundled template. Detection uses its files, so a fine-tune matches too."""
    config, tokenizer = _read_config(directory / "config.json"), _read_config(directory / "tokenizer_config.json")
    jinja_path = directory / "chat_template.jinja"
    template = jinja_path.read_text(encoding="utf-8") if jinja_path.exists() else str(tokenizer.get("chat_template"))
    # SmolLM3's template has the same system prompt, but its architecture and call format differ.
    architecture = (config.get("model_type"), config.get("vocab_size"))
    return "smollm2" if architecture == ("llama", _SMOLLM2_VOCABULARY_SIZE) and "named SmolLM" in template else None


def read_bundled_template(family: str | None, model: str) -> str:
    if family is None:
        raise InputError(
            f"toolqual bundles a tool-calling chat template only for SmolLM2's instruct models, not for {model}. "
            "Set `template` to a file in Ollama's Go template syntax, or use a model from Ollama's library "
            "(such as qwen3:4b), which includes its own.",
            parameters=["template"],
        )
    return (resources.files(__package__) / "templates" / f"{family}.gotmpl").read_text(encoding="utf-8")


def read_template(path: Path) -> str:
    if not (text := read_text(path)).strip():
        raise InputError(f"{path} is empty. Check that the template was saved.")
    if "{%" in text or "{{" not in text:
        raise InputError(f"{path} is not a Go template. Ollama cannot use Jinja: write it in Ollama's template syntax.")
    return text


def _read_config(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Restore it from the model's source.") from error
    return content if isinstance(content, dict) else {}
