"""Text formatting for messages and reports, including text from untrusted users, models and tools."""

import re
from collections.abc import Callable, Sequence

import orjson

from toolqual import jsontext

type LogMessage = Callable[[str], None]

# Control characters drive a terminal and are illegal in XML; bidirectional overrides reorder the surrounding text.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_unprintable(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_line(text: str) -> str:
    """Also escape newlines, after which `text` could spoof a verdict or a command to a CI system."""
    return escape_unprintable(text).replace("\n", "\\n")


def truncate_text(text: str, width: int = 160) -> str:
    """Collapse `text` to one line, and cut it between words unless that would waste over half of `width`.

    `Redactor` recognizes both endings, so a secret that is cut in two is still removed.
    """
    line = " ".join(text.split(maxsplit=width))
    if len(line) <= width:
        return line
    words = line[:width].rpartition(" ")[0]
    return f"{words} …" if 2 * len(words) >= width else line[: width - 2] + jsontext.CUT_MARKER


def quote_value(value: object, width: int = 120) -> str:
    """Format `value` as one line of JSON, truncated to `width`."""
    indented = jsontext.dumps(value, orjson.OPT_INDENT_2).decode()
    return truncate_text(re.sub(r"\n *", "", indented.replace(",\n", ", \n")), width)


def format_count(count: int, noun: str) -> str:
    """Format a count with a regular plural: "1 case", "1,200 critical cases"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Sequence[str], limit: int = 3, format_item: Callable[[str], str] = str) -> str:
    """Format the first `limit` items and count the rest: "a, b, c and 4 more"."""
    suffix = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(format_item, items[:limit])) + suffix
