"""Three-way merges of a person's edit with what has been committed since."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path

from vaultbrain.errors import InvalidInput
from vaultbrain.records.document import Document
from vaultbrain.records.replay_edits import Clash, Side, aligned, comments, merged_fields, same
from vaultbrain.store.repo import GitFailure, Repo

_NO_RECORD = b"---\n---\n"


def merged(
    repo: Repo,
    base: bytes,
    mine: bytes,
    theirs: bytes,
    keep: Side | None = None,
    always_theirs: Collection[str] = (),
) -> bytes:
    """Merge frontmatter by field, and other text by line. Raises `Clash`, unless told a side."""
    try:
        old, own, other = (Document.parse(data) for data in (base or _NO_RECORD, mine, theirs))
    except InvalidInput:
        return _by_line(repo, base, mine, theirs, keep)
    fields = merged_fields(old.fields, own.fields, other.fields, keep, always_theirs)
    same_fields = all(same(other.fields.get(name), value) for name, value in fields.items())
    old, own, other = (aligned(document, fields) for document in (old, own, other))
    # The values now agree, so what is left to merge in the headers is their comments.
    if comments(own) == comments(old) and (same_fields or comments(other) != comments(old)):
        header = other
    elif comments(other) in (comments(old), comments(own)):
        header = own
    else:
        # The side that loses a clash of comments takes its neighbouring lines with it.
        header = aligned(_merged_comments(repo, old, own, other, keep), fields)
    bodies = [document.body.replace("\r\n", "\n").encode() for document in (old, own, other)]
    body = _by_line(repo, bodies[0], bodies[1], bodies[2], keep).decode()
    return bytes(header.with_body(body.replace("\n", header.newline)))


def _merged_comments(
    repo: Repo, old: Document, own: Document, other: Document, keep: Side | None
) -> Document:
    base, mine, theirs = (bytes(document.with_body("")) for document in (old, own, other))
    try:
        return Document.parse(_by_line(repo, base, mine, theirs, keep))
    except InvalidInput:  # Each side has the same key, in a place of its own.
        if keep is None:
            raise Clash from None
        return own if keep == "mine" else other


def _by_line(repo: Repo, base: bytes, mine: bytes, theirs: bytes, keep: Side | None) -> bytes:
    if b"\r\n" in mine and b"\r" not in base + theirs:  # Or every line would clash.
        base, theirs = base.replace(b"\n", b"\r\n"), theirs.replace(b"\n", b"\r\n")
    if theirs in (base, mine):
        return mine
    if mine == base:
        return theirs
    with tempfile.TemporaryDirectory() as scratch:
        sides = {"mine": mine, "base": base, "theirs": theirs}
        for name, data in sides.items():
            Path(scratch, name).write_bytes(data)
        paths = [os.path.join(scratch, name) for name in sides]
        winner = {"mine": ["--ours"], "theirs": ["--theirs"], None: []}[keep]
        try:
            return repo.run("merge-file", "-p", *winner, *paths)
        except GitFailure:
            if keep is None:
                raise Clash from None
            return sides[keep]  # It is not text.
