"""Diff two texts by line, and by word within each changed line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

_CONTEXT_LINES, _CONTEXT_CHARACTERS = 2, 100
_MAX_TOKENS = 1000  # matching takes quadratic time
_TOKEN = re.compile(r"\w+|\s+|.")

type DiffSegment = tuple[bool, str]  # (is_changed, text)


@dataclass(frozen=True, slots=True)
class DiffLine:
    sign: Literal["-", "+", " ", "@"]  # "@" marks omitted unchanged lines
    segments: list[DiffSegment]

    def __str__(self) -> str:
        return "@@" if self.sign == "@" else self.sign + "".join(text for _, text in self.segments)


def diff_texts(old_text: str, new_text: str) -> list[DiffLine]:
    old, new = (text.split("\n") if text else [] for text in (old_text, new_text))
    lines: list[DiffLine] = []
    for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        if lines:
            lines.append(DiffLine("@", []))
        for opcode, old_start, old_end, new_start, new_end in hunk:
            if opcode == "equal":
                lines += [DiffLine(" ", [_create_segment(False, line)]) for line in old[old_start:old_end]]
            else:
                lines += _diff_replaced_lines(old[old_start:old_end], new[new_start:new_end])
    return lines


def _diff_replaced_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[DiffLine]:
    word_diffs = list(map(_diff_words, old, new, strict=False))
    yield from (DiffLine("-", segments) for segments, _ in word_diffs)
    yield from (DiffLine("-", [(True, line)]) for line in old[len(word_diffs) :])
    yield from (DiffLine("+", segments) for _, segments in word_diffs)
    yield from (DiffLine("+", [(True, line)]) for line in new[len(word_diffs) :])


def _diff_words(old_line: str, new_line: str) -> tuple[list[DiffSegment], list[DiffSegment]]:
    old, new = _TOKEN.findall(old_line), _TOKEN.findall(new_line)
    start = _count_common_prefix(old, new)
    end = _count_common_prefix(old[start:][::-1], new[start:][::-1])
    prefix, suffix = old[:start], old[len(old) - end :]
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    spans = [(True, old, new)]
    if len(old) + len(new) <= _MAX_TOKENS:
        opcodes = SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
        spans = [(opcode != "equal", old[i1:i2], new[j1:j2]) for opcode, i1, i2, j1, j2 in opcodes]
    spans = [(False, prefix, prefix), *spans, (False, suffix, suffix)]
    return (
        [_create_segment(is_changed, "".join(tokens)) for is_changed, tokens, _ in spans if tokens],
        [_create_segment(is_changed, "".join(tokens)) for is_changed, _, tokens in spans if tokens],
    )


def _count_common_prefix(old: Sequence[str], new: Sequence[str]) -> int:
    length = min(len(old), len(new))
    return next((index for index in range(length) if old[index] != new[index]), length)


def _create_segment(is_changed: bool, text: str) -> DiffSegment:
    """The middle of a long unchanged `text` is elided."""
    if not is_changed and len(text) > 3 * _CONTEXT_CHARACTERS:
        text = f"{text[:_CONTEXT_CHARACTERS]} […] {text[-_CONTEXT_CHARACTERS:]}"
    return is_changed, text
