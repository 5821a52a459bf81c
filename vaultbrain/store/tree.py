"""The files of a commit, and of the commits that are about to be made on it."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from vaultbrain.store.repo import Change, Repo


class Tree:
    """A commit's files. `commit` is an id, never a branch; an empty one has no files."""

    def __init__(self, repo: Repo, commit: str) -> None:
        self.repo = repo
        self.commit = commit

    @cached_property
    def blobs(self) -> Mapping[str, str]:
        return _listing(self.repo, self.commit) if self.commit else {}

    def read(self, path: str) -> bytes | None:
        if "blobs" not in vars(self) and self.commit and path.isprintable():
            return self.repo.blob_at(self.commit, path)  # One file is not worth a listing.
        blob = self.blobs.get(path)
        return None if blob is None else self.repo.bounded(blob, path)

    def paths(self, folder: str = "") -> list[str]:
        """Return the files under a folder, in order."""
        return _under(folder, self.blobs)


@dataclass
class PlannedCommit:
    subject: str
    body: str
    trailers: Mapping[str, str]
    changes: dict[str, bytes | None]
    author: Mapping[str, str] = field(default_factory=dict)
    """Git's author variables, for a person's commit that is being replayed."""
    stored: list[Change] = field(default_factory=list)
    """More changes, whose blobs Git holds already."""


@dataclass
class Draft:
    """A tree with changes on top, grouped into commits by `checkpoint`."""

    base: Tree
    planned: list[PlannedCommit] = field(default_factory=list)
    changed: dict[str, bytes | None] = field(default_factory=dict)
    _open: dict[str, bytes | None] = field(default_factory=dict)

    def read(self, path: str) -> bytes | None:
        return self.changed[path] if path in self.changed else self.base.read(path)

    def paths(self, folder: str = "") -> list[str]:
        found = _under(folder, {*self.base.paths(folder), *self.changed})
        return [path for path in found if self.changed.get(path, b"") is not None]

    def write(self, path: str, data: bytes | None) -> None:
        if {"", ".", "..", ".git"} & set(path.lower().split("/")):
            raise ValueError(f"{path!r} is not a path inside the vault")
        if path in self.changed:
            same = self.changed[path] == data
        else:
            same = self.base.blobs.get(path) == (None if data is None else blob_id(data))
        if not same:
            self.changed[path] = self._open[path] = data

    def delete(self, path: str) -> None:
        self.write(path, None)

    def move(self, old: str, new: str) -> None:
        self.write(new, self.read(old))
        self.delete(old)

    def checkpoint(
        self, subject: str, body: str = "", trailers: Mapping[str, str] | None = None
    ) -> bool:
        """Close what has changed since the last checkpoint as one commit, if anything has."""
        if not self._open:
            return False
        self.planned.append(PlannedCommit(subject, body, trailers or {}, self._open))
        self._open = {}
        return True

    def amend(self) -> None:
        """Add what has changed since the last checkpoint to that commit."""
        self.planned[-1].changes |= self._open
        self._open = {}


Files = Tree | Draft  # Either can be read and listed.


@lru_cache(maxsize=2)
def _listing(repo: Repo, commit: str) -> dict[str, str]:
    """One command often opens a commit several times, and a commit never changes."""
    split = (entry.partition("\t") for entry in repo.fields("ls-tree", "-r", "-z", commit))
    return {path: about.rpartition(" ")[2] for about, _, path in split if " blob " in about}


def _under(folder: str, paths: Iterable[str]) -> list[str]:
    prefix = folder.rstrip("/") + "/" if folder else ""
    return sorted(path for path in paths if path.startswith(prefix))


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()
