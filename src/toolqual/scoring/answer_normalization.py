"""The one text that every answer check sees: an answer without its typography and Markdown emphasis.

Letter case and line breaks remain, because a pattern may depend on them. So does everything inside code.
"""

import re
import string
import unicodedata
from functools import lru_cache

_FULLWIDTH_OFFSET = 0xFEE0
_CHARACTER_REPLACEMENTS = {
    **dict.fromkeys("−–‑‐‒－﹣", "-"),
    **dict.fromkeys("‘’ʼ", "'"),
    **dict.fromkeys("“”„", '"'),
    # Invisible: the soft hyphen, zero-width characters, direction marks and variation selectors.
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u2060\ufeff\u200e\u200f\u2066\u2067\u2068\u2069\ufe0e\ufe0f", ""),
    **dict.fromkeys("\u202a\u202b\u202c\u202d\u202e", ""),
    **{chr(ord(character) + _FULLWIDTH_OFFSET): character for character in string.ascii_letters + string.digits},
}
_TRANSLATION_TABLE = str.maketrans(_CHARACTER_REPLACEMENTS)
_MARKDOWN = re.compile(
    r"""(?=[`*_\\])(?:
        (?P<kept>
            ```.*?(?:```|\Z)                                 # a code block
          | (?<=\d)\*++(?=\d) | (?<!\S)\*++(?![^\s,]) | (?<=\()\*(?=\))   # 2*3, a bullet, SELECT *, COUNT(*)
          | (?<=[^\W_])_++(?=[^\W_])                         # snake_case
        )
      | `++(?P<code>[^`\n]++)`++
      | \\(?P<escaped>[*_])
      | \*++ | _++ | `++
    )""",
    re.VERBOSE | re.DOTALL,
)
_GROUPED_DIGITS = re.compile(
    r"""(?=[1-9])(?<![\d.\[])(?<!\d,)[1-9]\d{0,2}(?:
        (?:(?:[,'\u202f\u00a0\u2009]|\{,\}|\\,)\d{3})++(?!,\d{3}|\d)
      | (?:,\d\d)+,\d{3}(?!,?\d)                             # the Indian system
      | (?:[. ]\d{3})++(?=,\d{1,2}(?![.,]?\d))               # only a decimal comma shows that these are separators
    )""",
    re.VERBOSE,
)
_LIST_MARKER = re.compile(r"^(?:[#>*+-]+ )?\(?(\d{1,3})[.)] (?=\S)", re.MULTILINE)
_PATTERN_TOKEN = re.compile(r"\\?.", re.DOTALL)
_QUANTIFIER = re.compile(r"(\{\d+,\d+\})")


def _remove_digit_separators(text: str) -> str:
    return _GROUPED_DIGITS.sub(lambda match: re.sub(r"\D", "", match[0]), text)


@lru_cache(maxsize=256)
def normalize_text(text: str, *, is_markdown: bool = True) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_TRANSLATION_TABLE))
    if is_markdown:
        text = _MARKDOWN.sub(lambda match: match["kept"] or match["code"] or match["escaped"] or "", text)
    return "\n".join(" ".join(line.split()) for line in _remove_digit_separators(text).splitlines()).strip()


@lru_cache(maxsize=1024)
def normalize_pattern(pattern: str) -> str:
    """Rewrite the literals of `pattern` that no normalised text has, such as a curly quote or `1,250`."""

    def replace_token(token: re.Match[str]) -> str:
        replacement = _CHARACTER_REPLACEMENTS.get(token[0][-1])
        return re.escape(replacement) if replacement else token[0]

    if not pattern.isascii():
        pattern = _PATTERN_TOKEN.sub(replace_token, unicodedata.normalize("NFC", pattern))
    parts = _QUANTIFIER.split(pattern)
    return "".join(part if index % 2 else _remove_digit_separators(part) for index, part in enumerate(parts))


def has_list_marker(text: str) -> bool:
    return _LIST_MARKER.search(text) is not None


def remove_list_markers(text: str) -> str:
    """Remove the numbers of list items from normalised `text`. The 42 of "42. That is all." is no marker."""
    numbers = {int(number) for number in _LIST_MARKER.findall(text)}

    def replace_marker(match: re.Match[str]) -> str:
        number = int(match[1])
        is_marker = number - 1 in numbers or number + 1 in numbers or (number == 1 and match.start() > 0)
        return "" if is_marker else match[0]

    return _LIST_MARKER.sub(replace_marker, text) if numbers else text
