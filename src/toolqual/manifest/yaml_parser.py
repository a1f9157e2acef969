"""Parse YAML into JSON values, without the implicit conversions of YAML 1.1.

Only `true`, `false`, `null` and JSON numbers are not strings, and a key is always a string.
Values are built from parser events, so that nesting depth and alias expansion are limited before they use memory.
"""

import re
from dataclasses import dataclass, field

import yaml

from toolqual import jsontext
from toolqual.jsontext import MAX_DEPTH, Json
from toolqual.text import quote_value

_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_NUMBER = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_KEYWORDS: dict[str, Json] = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", "")),
}
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
# As in `Post it to #general`, where the comment was probably meant as part of the text.
_AMBIGUOUS_COMMENT = re.compile(r" #(?<=\S #)(\w)")
# The value of these keys is one identifier, so a comment after it is unambiguous, except under `_DATA_KEYS`.
_NAME_KEYS = ("id", "name", "type", "required", "file", "python", "fault", "tool_choice", "tags", "allow", "never")
_DATA_KEYS = ("arguments", "value", "when", "default", "const", "enum", "examples", "extra_body")
_NO_KEY, _MERGE_KEY = object(), object()
_NODE_BYTES = 16


@dataclass(slots=True)
class _YamlNode:
    value: Json
    anchor: str | None = None
    size: int = _NODE_BYTES
    depth: int = 0
    is_flow: bool = False
    pending_key: Json = _NO_KEY
    merged: dict[str, Json] = field(default_factory=dict)


def parse_yaml(text: str, max_bytes: int) -> Json:
    """`max_bytes` limits the total size of expanded aliases. Raises yaml.YAMLError."""
    builder = _YamlBuilder(text, max_bytes)
    for event in yaml.parse(text, yaml.CSafeLoader):
        try:
            builder.handle_event(event)
        except ValueError as error:
            raise yaml.MarkedYAMLError(problem=str(error), problem_mark=event.start_mark) from None  # type: ignore[arg-type]
    return next(iter(builder.documents), None)


def _parse_plain_scalar(text: str) -> Json:
    if not _NUMBER.fullmatch(text):
        return _KEYWORDS.get(text, text)
    try:
        return jsontext.parse_int(text) if _INTEGER.fullmatch(text) else jsontext.parse_float(text)
    except ValueError:
        raise ValueError(f"{text[:40]} is too large for a number; put it in quotes") from None


class _YamlBuilder:
    def __init__(self, text: str, max_bytes: int) -> None:
        self.documents: list[Json] = []
        self._stack = [_YamlNode(self.documents)]
        self._anchors: dict[str, _YamlNode] = {}
        self._remaining_bytes = max_bytes
        self._interned: dict[str, str] = {}
        # The first character of each ambiguous comment, by the line and column of the space before it.
        self._comments = {
            (index, match.start()): match[1]
            for index, line in enumerate(_LINE_BREAK.split(text) if _AMBIGUOUS_COMMENT.search(text) else [])
            for match in _AMBIGUOUS_COMMENT.finditer(line)
        }

    def handle_event(self, event: yaml.Event) -> None:
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise ValueError("YAML tags are not supported; put text that starts with ! in quotes")
        parent = self._stack[-1]
        if isinstance(event, yaml.CollectionEndEvent):
            node = self._stack.pop()
            node.value = node.merged | node.value if node.merged else node.value
            self._add_node(node)
        elif isinstance(parent.value, dict) and parent.pending_key is _NO_KEY:
            self._set_key(parent, event)
        elif isinstance(event, yaml.ScalarEvent):
            self._add_node(_YamlNode(self._parse_scalar(event, parent), event.anchor, _NODE_BYTES + len(event.value)))
        elif isinstance(event, yaml.CollectionStartEvent):
            self._check_depth(1)
            container: Json = {} if isinstance(event, yaml.MappingStartEvent) else []
            self._stack.append(_YamlNode(container, event.anchor, depth=1, is_flow=bool(event.flow_style)))
        elif isinstance(event, yaml.AliasEvent):
            self._add_node(self._resolve_alias(str(event.anchor)))

    def _parse_scalar(self, event: yaml.ScalarEvent, parent: _YamlNode) -> Json:
        text = self._interned.setdefault(event.value, event.value)
        if event.style or event.tag:
            return text
        if parent.is_flow and not text and isinstance(parent.pending_key, str):
            fix = "put text that has a comma in quotes, and a space after a key's colon"
            raise ValueError(f"{quote_value(parent.pending_key)} is read as a key with no value; {fix}")
        value, end = _parse_plain_scalar(text), event.end_mark
        comment = self._comments.get((end.line, end.column)) if self._comments and end else None
        if comment and (isinstance(value, str) or not text) and (comment.isdigit() or not self._is_name(text)):
            raise ValueError("# starts a comment here; put the text in quotes, or a space after a comment's #")
        return value

    def _is_name(self, text: str) -> bool:
        keys = [node.pending_key for node in self._stack if isinstance(node.pending_key, str)]
        return len(text.split()) == 1 and bool(keys) and keys[-1] in _NAME_KEYS and set(keys).isdisjoint(_DATA_KEYS)

    def _check_depth(self, added_depth: int) -> None:
        if len(self._stack) - 1 + added_depth > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep; flatten it")

    def _resolve_alias(self, name: str) -> _YamlNode:
        if (node := self._anchors.get(name)) is None:
            raise ValueError(f"*{name} has no complete &{name} before it; define the anchor first, or quote the text")
        self._check_depth(node.depth)
        self._remaining_bytes -= node.size
        if self._remaining_bytes < 0:
            raise ValueError("its aliases expand beyond the size limit of a manifest; use fewer")
        return node

    def _set_key(self, parent: _YamlNode, event: yaml.Event) -> None:
        if not isinstance(event, yaml.ScalarEvent):
            raise ValueError("a key must be text; put a value that starts with { or [ in quotes")
        if (key := event.value) in parent.value:
            raise ValueError(f"the key {quote_value(key)} is repeated; keep one")
        parent.pending_key = _MERGE_KEY if key == "<<" and not event.style else self._interned.setdefault(key, key)
        if event.anchor:
            self._anchors[event.anchor] = _YamlNode(key, size=_NODE_BYTES + len(key))
        parent.size += len(key)

    def _add_node(self, node: _YamlNode) -> None:
        if node.anchor:
            self._anchors[node.anchor] = node
        parent = self._stack[-1]
        parent.size += node.size
        parent.depth = max(parent.depth, node.depth + 1)
        if parent.pending_key is _MERGE_KEY:
            for source in node.value if isinstance(node.value, list) else [node.value]:
                if not isinstance(source, dict):
                    raise ValueError("<< takes a mapping or a list of mappings")
                parent.merged = source | parent.merged
        elif isinstance(parent.value, dict):
            parent.value[parent.pending_key] = node.value
        elif len(self._stack) > 1 or not parent.value:
            parent.value.append(node.value)
        elif node.value is not None:
            raise ValueError("a second document starts here; remove the --- line")
        parent.pending_key = _NO_KEY
