"""Reading one instruction file: its directives, and the paths that they are for."""

import os
import re
from typing import NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits, marked_block
from vaultbrain.records.text import decode
from vaultbrain.rules.instructions import EXPORTED, places
from vaultbrain.rules.instructions.directives import Piece, pieces_of

_HEADER = re.compile(r"(?s)\s*---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|\Z)")
_FIELD = re.compile(r"(?m)^([A-Za-z_-]+):(.*(?:\n(?:[ \t-].*)?)*)")
_GLOB = re.compile(r"""\"([^"]*)"|'([^']*)'|([^\s"'][^\n"']*)""")
_SCOPE_KEYS = ("paths", "globs", "applyto")
_EVERYTHING = {"*", "**", "**/*", "**/*.*", "**/**"}


class Instructions(NamedTuple):
    pieces: list[Piece]
    paths: list[str]
    has_ours: bool  # Whether some of it, or all, was written from the vault.


def read(path: str, folder: str) -> Instructions:
    """`folder` is the part of the project that the file speaks for, from the project's root."""
    limits.check_size(os.path.getsize(path), places.LARGEST, "an instruction file")
    with open(path, "rb") as file:
        text = re.sub(r"\r\n?", "\n", decode(file.read(places.LARGEST)))
    text = text.replace("\xa0", " ")  # Pasted from a page, and then "- " would start no item.
    if conflict := re.search(r"(?m)^(?:<{7}|>{7}) ", text):
        line = text.count("\n", 0, conflict.start()) + 1
        raise InvalidInput("a merge conflict marker; keep one side and delete it", line)
    if EXPORTED in text:
        return Instructions([Piece(1, "", skipped="an export wrote it, from the vault")], [], True)
    header, ours = _HEADER.match(text), marked_block.span(text.split("\n"))
    body = _HEADER.sub(lambda found: "\n" * found[0].count("\n"), text, 1) if header else text
    pieces = pieces_of(marked_block.blanked(body))
    pieces = pieces or [Piece(1, "", skipped="it is empty")] * (not ours)
    if ours:
        pieces.append(Piece(ours[0] + 1, "", skipped="the marked block comes from the vault"))
    return Instructions(pieces, _paths(_fields(text), folder), bool(ours))


def has_scope_header(text: str) -> bool:
    """Whether the frontmatter is that of a Cursor, Copilot or Claude Code rule file."""
    keys = _fields(text).keys()
    ours = {"id", "trigger", "rule", "action", "confidence", "instincts"}
    return not keys.isdisjoint({*_SCOPE_KEYS, "alwaysapply"}) and keys.isdisjoint(ours)


def _fields(text: str) -> dict[str, str]:
    """Not read as YAML, since Cursor's own `globs: *.ts` is none."""
    header = _HEADER.match(text)
    return {key.lower(): value for key, value in _FIELD.findall(header[1] or "" if header else "")}


def _paths(fields: dict[str, str], folder: str) -> list[str]:
    always = fields.get("alwaysapply", "").strip().lower() == "true"
    listed = "" if always else next((fields[key] for key in _SCOPE_KEYS if key in fields), "")
    listed = re.sub(r"(?m)^\s*- | #.*|(?s:\A\s*\[(.*)\]\s*\Z)", r"\1", listed)
    parts = re.split(r",(?![^{]*\})", ",".join(map("".join, _GLOB.findall(listed))))
    found = list(dict.fromkeys(filter(None, map(str.strip, parts))))
    if not found or _EVERYTHING.intersection(found) or found == ["null"]:
        return [f"{folder}/"] if folder else []
    if not folder:
        return found
    return [f"{folder}/{glob.lstrip('/') if '/' in glob else f'**/{glob}'}" for glob in found]
