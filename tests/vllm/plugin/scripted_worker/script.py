"""Select a request's tokens from the rules in the JSON file $SCRIPTED_WORKER_RULES."""

import json
import os
import re
from pathlib import Path

import numpy as np


def find_outputs(prompt: str) -> list[str]:
    """The file maps a regex to candidate outputs. Return those of the first regex that is found in `prompt`."""
    rules = json.loads(Path(os.environ["SCRIPTED_WORKER_RULES"]).read_text(encoding="utf-8"))
    return next((outputs for pattern, outputs in rules.items() if re.search(pattern, prompt, re.DOTALL)), [])


class TokenScript:
    """Emits the first of `outputs` that the grammar allows, then the EOS token."""

    def __init__(self, tokenizer, outputs: list[str]) -> None:
        self._eos_token_id = tokenizer.eos_token_id
        self._candidates = [[*tokenizer.encode(text, add_special_tokens=False), self._eos_token_id] for text in outputs]

    def pop_token(self, mask: np.ndarray | None) -> int:
        """`mask` is true for each token that vLLM's grammar allows, or is None for an unconstrained request."""
        candidates = [ids for ids in self._candidates if ids and (mask is None or mask[ids[0]])]
        if not candidates:
            # A masked token would make vLLM abort the request.
            self._candidates = []
            return self._eos_token_id if mask is None or mask[self._eos_token_id] else int(mask.argmax())
        token_id = candidates[0][0]
        self._candidates = [ids[1:] for ids in candidates if ids[0] == token_id]
        return token_id
