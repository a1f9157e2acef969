"""Separate the reasoning that a server left in a reply's text."""

import re

_TAG_NAMES = "think|thinking|thought|reasoning|seed:think|mm:think"
# The opening and closing patterns of XML-like tags, then of Mistral, Gemma, Harmony, Cohere and two Kimi generations.
_DELIMITERS = (
    (rf"<(?:{_TAG_NAMES})>", rf"</(?:{_TAG_NAMES})>"),
    (r"\[THINK\]", r"\[/THINK\]"),
    (r"<\|channel>thought", r"<channel\|>"),
    (
        r"(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>",
        r"<\|end\|>(?:\s*<\|start\|>assistant<\|channel\|>final<\|message\|>)?",
    ),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    ("◁think▷", "◁/think▷"),
    (r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),
)
_OPENING, _CLOSING = ("|".join(patterns) for patterns in zip(*_DELIMITERS, strict=True))
_DELIMITER = re.compile(f"{_OPENING}|{_CLOSING}")
_QUOTED = rf"```.*?```|`[^`\n]*`|[\"'](?:{_CLOSING})[\"']"
_BLOCKS = re.compile(
    rf"{_QUOTED}|(?P<blocks>^(?:[ \t]*+(?:{_OPENING}).*?(?:{_CLOSING}|\Z))+)", re.DOTALL | re.MULTILINE
)
# A closing delimiter between a space and more text on its line is part of a sentence.
_FIRST_DELIMITER = re.compile(rf"{_QUOTED}|(?<= )(?:{_CLOSING})(?=[^\n])|{_OPENING}|(?P<closing>{_CLOSING})", re.DOTALL)
# Harmony from a server that skips special tokens.
_BARE_HARMONY = re.compile(r"\s*analysis(.*?)assistantfinal", re.DOTALL)


def split_reasoning(text: str) -> tuple[str, str | None]:
    """Return the text without its reasoning, and that reasoning, or None if it has none.

    A block of reasoning starts a line. A delimiter in code, in quotes or within a sentence is text.
    """
    if match := _BARE_HARMONY.match(text):
        return text[match.end() :], match[1]
    if not _DELIMITER.search(text):
        return text, None
    blocks = []
    # Some chat templates emit the opening delimiter themselves, so that a reply has only the closing one.
    for match in _FIRST_DELIMITER.finditer(text):
        if match["closing"]:
            blocks, text = [text[: match.start()]], text[match.end() :]
        if match["closing"] or re.fullmatch(_OPENING, match[0]):
            break

    def remove_blocks(match: re.Match[str]) -> str:
        if match["blocks"] is None:
            return match[0]
        blocks.append(_DELIMITER.sub("", match[0]))
        return ""

    text = _BLOCKS.sub(remove_blocks, text)
    return text, "\n".join(blocks) if blocks else None
