"""The local engine's defaults, kept outside its package so that `--help` works without the extra `local`."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_PORT = 11435  # the user's own Ollama may be listening on 11434
# Memory is allocated for the whole context, and some models' maximum would take tens of gigabytes.
DEFAULT_CONTEXT_LENGTH = 8192
