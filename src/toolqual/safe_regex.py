"""Run user-supplied regular expressions on model output, with time and size limits."""

import re
from functools import lru_cache

import regex

TIMEOUT_S = 1.0
_MAX_UNROLLED_SIZE = 100_000
_TOKEN = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|\{([0-9]{1,20})(?:,[0-9]*)?\}|.", re.DOTALL)


class PatternLimitError(Exception):
    """A pattern or schema exceeded its time or memory limit, so the text is neither valid nor invalid."""


@lru_cache(maxsize=4096)
def compile_pattern(pattern: str, ignore_case: bool = False, original_pattern: str | None = None) -> regex.Pattern[str]:
    """Raises ValueError. For a translated `pattern`, the message quotes `original_pattern`."""
    if _estimate_unrolled_size(pattern) > _MAX_UNROLLED_SIZE:
        raise ValueError(
            f"{original_pattern or pattern!r} is over {_MAX_UNROLLED_SIZE:,} characters with its repeats written out"
        )
    try:
        return regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except Exception as error:  # The parser raises several built-in exceptions besides regex.error.
        # `msg` omits the position, which would refer to the translated pattern.
        reason = getattr(error, "msg", error) if original_pattern else error
        raise ValueError(f"{original_pattern or pattern!r} is not a regular expression ({reason})") from None


def _estimate_unrolled_size(pattern: str) -> int:
    """Compilation has no timeout and copies a group for each repetition: `(a{9999}){9999}` takes gigabytes."""
    group_sizes, operand_size = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[0] == "(":
            group_sizes.append(operand_size := 0)
        elif token[1] or token[0] == "+":
            # `+` also copies its operand, so each level of nesting doubles the size.
            group_sizes[-1] += operand_size * int(token[1] or 1)
        else:
            operand_size = group_sizes.pop() if token[0] == ")" and len(group_sizes) > 1 else 1
            group_sizes[-1] += operand_size
    return sum(group_sizes)


def has_match(pattern: str, text: str, *, ignore_case: bool = False, original_pattern: str | None = None) -> bool:
    try:
        return compile_pattern(pattern, ignore_case, original_pattern).search(text, timeout=TIMEOUT_S) is not None
    except TimeoutError:
        problem = f"ran for over {TIMEOUT_S:g} s"
    except MemoryError:
        problem = "ran out of memory"
    raise PatternLimitError(f"the pattern {original_pattern or pattern!r} {problem}; simplify it")
