"""Markdown files with frontmatter, edited in place so that a person's layout survives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import frontmatter
from frontmatter.default_handlers import YAMLHandler

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout, limits, spelling, yaml_text
from vaultbrain.records.markdown_blocks import blocks
from vaultbrain.records.text import decode
from vaultbrain.records.yaml_text import load_yaml

_BOM = "\ufeff"
_OPENING = re.compile(r"(?:[ \t]*\r?\n)*---[ \t]*\r?\n")
_CLOSING = re.compile(r"^---[ \t]*(?:\r?\n|\Z)", re.MULTILINE)
_CONFLICT = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)


class _Handler(YAMLHandler):
    def export(self, metadata: dict[str, object], **kwargs: object) -> str:
        return "".join(yaml_text.entry(*pair) for pair in metadata.items()).rstrip("\n")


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
        for name, _ in yaml_text.entries(self.header):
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
        header = yaml_text.with_keys(self.header, self.fields, changed, self.newline)
        return replace(self, header=header, fields=self.fields | changed)

    def with_body(self, body: str) -> Self:
        closing = self.closing if self.closing.endswith("\n") else self.closing + self.newline
        return replace(self, closing=closing, body=body)


@dataclass(frozen=True)
class Note:
    """A free-form Markdown note, in the inbox or among the knowledge notes."""

    path: str
    fields: dict[str, Any]
    body: str

    @classmethod
    def parse(cls, path: str, data: bytes) -> Self:
        limits.check_size(len(data), limits.RECORD_BYTES, "a record")
        if not (text := decode(data)).lstrip().startswith("---"):
            return cls(path, {}, text)
        document = Document.parse(data)
        return cls(path, spelling.folded_keys(document.fields), document.body)

    @property
    def topics(self) -> str:
        """Return the words that say what the note is about: its name, title and tags."""
        titles = (b.text for b in blocks(self.body) if b.kind == "heading" and b.level == 1)
        tags = spelling.texts(self.fields.get("tags", []))
        parts = [re.sub("[-_]", " ", layout.stem(self.path)), next(titles, "")]
        return " ".join(map(str, [*parts, self.fields.get("title", ""), tags]))


def with_values_quoted(text: str, *, even_unclosed: bool = False) -> str:
    """Make a file's frontmatter valid YAML where, as Olympus does, it leaves a colon unquoted."""
    if not (opening := _OPENING.search(text)) or not (end := _CLOSING.search(text, opening.end())):
        return text
    found = text[opening.end() : end.start()]
    header = yaml_text.with_values_quoted(found, even_unclosed=even_unclosed)
    return text[: opening.end()] + header + text[end.start() :]
