"""Translate JSON Schema patterns, which have JavaScript semantics, to the syntax of the `regex` package.

`$` matches only at the end, and `\\d`, `\\w` and `\\b` are ASCII-only. Non-JavaScript syntax that pydantic emits,
such as `(?i)`, `(?P<name>...)` and `[[:alpha:]]`, is accepted too.
"""

import re
from functools import lru_cache

from toolqual import safe_regex

_CHARACTER_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t-\r\p{Zs}\u2028\u2029\ufeff"}
_ESCAPE = (
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\[ux]\{[0-9a-fA-F]+\}|\\u[0-9a-fA-F]{4}"
    r"|\\x[0-9a-fA-F]{2}|\\[pP](?:\{[^{}]*\}|\w)|\\k<\w+>|\\c[A-Za-z]|\\[0-9]+|\\."
)
_POSIX_CLASS = r"\[:\^?[a-z]+:\]"
_CLASS_MEMBER = rf"{_ESCAPE}|{_POSIX_CLASS}|[^\]\\]"
_TOKEN = re.compile(rf"{_ESCAPE}|\[\^?+(?:{_CLASS_MEMBER})*+\]|\{{[0-9]+(?:,[0-9]*)?\}}|[.${{]", re.DOTALL)
_RANGE = re.compile(rf"({_CLASS_MEMBER})(?:-({_CLASS_MEMBER}))?", re.DOTALL)
_FLAGS = re.compile(r"\(\?([a-z]+)\)")


def matches_pattern(pattern: str, text: str) -> bool:
    """Raises PatternLimitError."""
    return safe_regex.has_match(translate_pattern(pattern), text, original_pattern=pattern)


@lru_cache(maxsize=4096)
def translate_pattern(pattern: str) -> str:
    """Raises ValueError."""
    flags = match[1] if (match := _FLAGS.match(pattern)) else ""
    symbols = {"$": "$" if "m" in flags else r"\Z", ".": "." if "s" in flags else r"[^\n\r\u2028\u2029]", "{": r"\{"}
    symbols |= {r"\b": r"(?a:\b)", r"\B": r"(?a:\B)", "[]": "(?!)", "[^]": "(?s:.)"}
    # Version 1 syntax supports nested character classes.
    result = "(?V1)" + _TOKEN.sub(lambda token: symbols.get(token[0]) or _translate_token(token[0]), pattern)
    safe_regex.compile_pattern(result, original_pattern=pattern)
    return result


def _translate_token(token: str) -> str:
    if token.startswith("["):
        opening = "[^" if token.startswith("[^") else "["
        return opening + _RANGE.sub(_translate_range, token[len(opening) : -1]) + "]"
    return _translate_escape(token) if token.startswith("\\") else token


def _translate_range(match: re.Match[str]) -> str:
    ends = [end for end in match.groups() if end]
    ends = [_translate_escape(end) if end[0] == "\\" else end if end[1:] else re.escape(end) for end in ends]
    # Next to a character class, as in `[\w-.]`, a hyphen is a literal.
    return (r"\-" if any(end.startswith(("[", r"\p", r"\P")) for end in ends) else "-").join(ends)


def _translate_escape(escape: str) -> str:
    letter, rest = escape[1], escape[2:]
    if letter.lower() in _CHARACTER_CLASSES:
        return f"[{'^' if letter.isupper() else ''}{_CHARACTER_CLASSES[letter.lower()]}]"
    if letter == "k" and rest:
        return f"(?P={rest[1:-1]})"
    if letter == "c" and rest:
        return rf"\x{ord(rest) % 32:02x}"
    if letter in "ux" and rest.startswith("{"):
        return rf"\U{int(rest[1:-1], 16):08x}"
    if letter == "u" and "\\" in rest:
        return bytes.fromhex(escape.replace(r"\u", "")).decode("utf-16-be")
    return escape
