"""Split a suite among several runs. Cases are assigned round-robin, so that adjacent slow cases are spread evenly."""

import re
from dataclasses import dataclass, replace
from typing import Self

from toolqual.errors import InputError
from toolqual.jsontext import compute_digest
from toolqual.manifest.suite import Suite
from toolqual.text import truncate_text


@dataclass(frozen=True, slots=True)
class Shard:
    """`index` starts at 1. `layout` is a digest of what all shards must have in common besides their `RunInputs`."""

    index: int
    count: int
    layout: str

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @classmethod
    def parse(cls, text: str, suite: Suite) -> Self:
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            message = f"`shard` must be I/N with I from 1 to N, such as 1/3, got {truncate_text(text, 40)!r}."
            raise InputError(message, parameters=["shard"])
        # No input covers the case order, and a reordered manifest would assign one case to two shards.
        cases = [[case.id, case.tags, case.critical, case.group] for case in suite.cases]
        return cls(int(match[1]), int(match[2]), compute_digest([suite.name, suite.gate, cases]))

    def select_cases(self, suite: Suite) -> Suite:
        """With more shards than cases, the last shards are empty."""
        return replace(suite, cases=suite.cases[self.index - 1 :: self.count])
