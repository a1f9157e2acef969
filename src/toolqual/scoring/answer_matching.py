"""Match a final answer against its expectation. Every check sees the normalised answer, and ignores case.

A word matches from a word boundary, so that a stem matches its inflections but not its negation. Numbers and versions
match only as a whole: an expected number by value, and a quoted number by its digits.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

import regex

from toolqual import safe_regex
from toolqual.jsontext import Json
from toolqual.manifest.spec import ExpectedAnswer
from toolqual.scoring.answer_normalization import (
    has_list_marker,
    normalize_pattern,
    normalize_text,
    remove_list_markers,
)
from toolqual.text import quote_value

_NUMBER = re.compile(
    r"""
    (?P<sign>(?<![a-z\d°%)-])-[$€£]?|\bminus\ |\bnegative\ )?     # after a word or number, "-" is a hyphen
    (?P<digits>
        (?<![\d,\[(])\d++,\d{1,2}(?![.,]?\d)                      # a decimal comma
      | (?:\d++|(?<![\w.])\.\d++)(?:\.\d++)*+(?:e[-+]?\d{1,3}\b)?
    )""",
    re.VERBOSE,
)
_IN_IDENTIFIER = re.compile(r"(?<=[a-z])(?<!\bv)(?<!usd|eur|gbp)")
_DOTTED_INTEGER = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){2,}")  # with one point, it is a decimal fraction
# A letter of a script that separates words with spaces. Korean attaches particles, so only its word starts count.
_LETTER = r"[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}\p{Hangul}]]"
_TWO_LETTERS = regex.compile(rf"(?V1){_LETTER}{{2}}|\p{{Hangul}}{{2}}")
_SHORT_LAST_WORD = regex.compile(rf"(?V1)(?<!{_LETTER}){_LETTER}{{1,3}}\Z")


def _fold_text(text: str) -> str:
    return " ".join(text.casefold().split())


def _iter_numbers(text: str) -> Iterator[Decimal]:
    for match in _NUMBER.finditer(text):
        digits = match["digits"].replace(",", ".")
        if _DOTTED_INTEGER.fullmatch(digits):
            digits = digits.replace(".", "")
        is_identifier = "." not in digits and _IN_IDENTIFIER.match(text, match.start("digits"))  # as in A100
        if digits.count(".") < 2 and not is_identifier:
            yield Decimal(f"-{digits}" if match["sign"] else digits)


def _is_inside_word(text: str, index: int) -> bool:
    return index > 0 and _TWO_LETTERS.match(text[index - 1 : index + 1]) is not None


def _contains_term(text: str, term: str) -> bool:
    """`text` and `term` are normalised."""
    text, term = _fold_text(text if has_list_marker(term) else remove_list_markers(text)), _fold_text(term)
    if term not in text:
        return False
    inside_numbers = {index for match in _NUMBER.finditer(text) for index in range(match.start() + 1, match.end())}
    start = -1
    while (start := text.find(term, start + 1)) >= 0:
        end = start + len(term)
        is_start_split = _is_inside_word(text, start) or (start in inside_numbers and not term[0].isalpha())
        is_word_split = _is_inside_word(text, end) and _SHORT_LAST_WORD.search(term)
        is_end_split = is_word_split or (end in inside_numbers and not term[-1].isalpha())
        if not is_start_split and not is_end_split:
            return True
    return False


def contains_value(answer: str, expected: Json) -> bool:
    text = normalize_text(answer)
    if not isinstance(expected, str):
        return Decimal(str(expected)) in _iter_numbers(_fold_text(remove_list_markers(text)))
    if not any(map(str.isalnum, expected)):  # `expected` may consist of the marks that normalisation removes
        return expected in answer or expected in text
    # The second form matches inside code, where marks such as those of `__init__` remain.
    terms = {normalize_text(expected), normalize_text(expected, is_markdown=False)}
    return any(_contains_term(text, term) for term in terms)


def find_answer_mismatch(answer: str, expected: ExpectedAnswer | None) -> str | None:
    """Describe the first expectation that `answer` does not meet, if any. Raises PatternLimitError."""
    if not (text := normalize_text(answer)):
        return "is empty"
    if expected is None:
        return None
    for value in expected.contains:
        if not contains_value(answer, value):
            return f"lacks {quote_value(value)}"
    if expected.any_of and not any(contains_value(answer, value) for value in expected.any_of):
        return f"has none of {quote_value(expected.any_of)}"
    for value in expected.excludes:
        if contains_value(answer, value):
            return f"has {quote_value(value)}, which is excluded"
    for pattern in expected.regex:
        if not safe_regex.has_match(normalize_pattern(pattern), text, ignore_case=True, original_pattern=pattern):
            return f"does not match the pattern {quote_value(pattern)}"
    return None
