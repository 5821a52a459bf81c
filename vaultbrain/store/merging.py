"""Three-way merges of a person's edit with what has been committed since."""

import os
import tempfile
from pathlib import Path

from vaultbrain.records.replay_edits import replayed
from vaultbrain.store.repo import GitFailure, Repo


def merged(
    repo: Repo, base: bytes, edited: bytes, theirs: bytes, *, edit_wins: bool = False
) -> bytes | None:
    """Merge by field, else by line. Where lines clash, return None unless `edit_wins`."""
    if by_field := replayed(base, edited, theirs):
        return by_field
    if b"\r\n" in edited and b"\r" not in base + theirs:  # Or every line would clash.
        base, theirs = base.replace(b"\n", b"\r\n"), theirs.replace(b"\n", b"\r\n")
    with tempfile.TemporaryDirectory() as scratch:
        sides = {"edited": edited, "base": base, "theirs": theirs}
        for name, data in sides.items():
            Path(scratch, name).write_bytes(data)
        paths = [os.path.join(scratch, name) for name in sides]
        try:
            return repo.run("merge-file", "-p", *(["--ours"] if edit_wins else []), *paths)
        except GitFailure:
            return None
