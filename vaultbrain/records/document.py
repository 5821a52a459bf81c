"""Markdown files with frontmatter, edited in place so that a person's layout survives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import frontmatter
import yaml
from frontmatter.default_handlers import YAMLHandler

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits
from vaultbrain.records.text import decode
from vaultbrain.records.yaml_text import compose, dump_yaml, load_yaml

_BOM = "\ufeff"
_OPENING = re.compile(r"(?:[ \t]*\r?\n)*---[ \t]*\r?\n")
_CLOSING = re.compile(r"^---[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_CONFLICT = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)
_WIDEST_INLINE = 100


class _Handler(YAMLHandler):
    def export(self, metadata: dict[str, object], **kwargs: object) -> str:
        return "".join(_entry(key, value) for key, value in metadata.items()).rstrip("\n")


@dataclass(frozen=True)
class Document:
    opening: str
    header: str
    closing: str
    body: str
    fields: dict[str, Any]

    @classmethod
    def parse(cls, data: bytes) -> Self:
        limits.check_size(len(data), limits.RECORD_BYTES, "a record")
        text = decode(data)
        if conflict := _CONFLICT.search(text):
            line = text.count("\n", 0, conflict.start()) + 1
            raise InvalidInput("a merge conflict marker; keep one side and delete it", line)
        if not (opening := _OPENING.match(text)):
            raise InvalidInput("no frontmatter; start the file with a line of ---", 1)
        if not (closing := _CLOSING.search(text, opening.end())):
            raise InvalidInput("the frontmatter never ends; close it with a line of ---", 1)
        header = text[opening.end() : closing.start()]
        fields = load_yaml(header, opening.group().count("\n") + 1) or {}
        if not isinstance(fields, dict):
            raise InvalidInput("the frontmatter is not a mapping; write `key: value` lines", 2)
        mark = _BOM if data.startswith(_BOM.encode()) else ""
        return cls(mark + opening.group(), header, closing.group(), text[closing.end() :], fields)

    @classmethod
    def new(cls, fields: Mapping[str, Any], body: str) -> Self:
        post = frontmatter.Post(body)
        post.metadata.update(fields)
        return cls.parse((frontmatter.dumps(post, handler=_Handler()) + "\n").encode())

    def __bytes__(self) -> bytes:
        return (self.opening + self.header + self.closing + self.body).encode()

    @property
    def newline(self) -> str:
        return "\r\n" if self.opening.endswith("\r\n") else "\n"

    def line_of(self, key: str) -> int:
        """Return the line of a top-level key, or the first line if it is absent."""
        for name, _ in _entries(self.header):
            if name.value.casefold() == key.casefold():
                return int(name.start_mark.line) + self.opening.count("\n") + 1
        return 1

    def with_fields(self, changes: Mapping[str, Any]) -> Self:
        """Set top-level fields, and touch no other byte. A key keeps its letter case."""
        spelled = {key.casefold(): key for key in self.fields}
        changed = {spelled.get(key.casefold(), key): value for key, value in changes.items()}
        changed = {k: v for k, v in changed.items() if k not in self.fields or self.fields[k] != v}
        if not changed:
            return self
        wanted = self.fields | changed
        header = _edited(self.header, changed, self.newline)
        if not _reads_as(header, wanted):
            # Anchors, or one flow mapping for the whole header: no value stands on its own.
            comments = re.findall(r"(?:^|(?<=\s))#[^\r\n]*", self.header)
            lines = [f"{c}\n" for c in comments] + [_entry(k, v) for k, v in wanted.items()]
            header = "".join(lines).replace("\n", self.newline)
        return type(self)(self.opening, header, self.closing, self.body, wanted)

    def with_body(self, body: str) -> Self:
        closing = self.closing if self.closing.endswith("\n") else self.closing + self.newline
        return type(self)(self.opening, self.header, closing, body, self.fields)


def _entry(key: str, value: object) -> str:
    if (
        isinstance(value, list)
        and len(line := dump_yaml({key: value}, inline=None)) < _WIDEST_INLINE
    ):
        return line
    return dump_yaml({key: value})


def _entries(header: str) -> list[tuple[yaml.Node, yaml.Node]]:
    root = compose(header)
    return list(root.value) if isinstance(root, yaml.MappingNode) else []


def _end(node: yaml.Node) -> int:
    """Return where a value's own text ends: a block's end mark takes in the comments after it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style and node.value:
        last = node.value[-1]
        return _end(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


def _edited(header: str, changes: Mapping[str, Any], newline: str) -> str:
    entries = _entries(header)
    indent = " " * entries[0][0].start_mark.column if entries else ""

    def written(key: str) -> list[str]:
        return _entry(key, changes[key]).rstrip("\n").split("\n")

    for name, value in reversed(entries):
        if name.value not in changes:
            continue
        start = name.start_mark.index
        end = start + len(header[start : _end(value)].rstrip())
        lines = written(name.value)
        if not isinstance(value, yaml.ScalarNode):
            lines = _comments(header[start:end]) + lines
        header = header[:start] + (newline + indent).join(lines) + header[end:]
    present = {name.value for name, _ in entries}
    added = [line for key in changes if key not in present for line in written(key)]
    return header + "".join(indent + line + newline for line in added)


def _comments(entry: str) -> list[str]:
    """Return the comments inside a list or mapping, which move above it when it is rewritten."""
    if "#" not in entry:
        return []
    between, position = [], 0
    for token in yaml.scan(entry, yaml.CSafeLoader):
        between.append(entry[position : token.start_mark.index])
        position = max(position, token.end_mark.index)
    return re.findall(r"#[^\r\n]*", "\n".join(between))


def _reads_as(header: str, wanted: Mapping[str, Any]) -> bool:
    try:
        return bool(load_yaml(header) == wanted)
    except InvalidInput:
        return False
