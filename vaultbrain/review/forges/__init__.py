"""The forges that hold pull requests: GitHub, GitHub Enterprise and Gitea.

This file has what they answer with, and loads without the HTTP client, which is slow to load.
`known.connect` gives the `Forge` to ask.
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from vaultbrain.errors import VaultError

SCP_LIKE = re.compile(r"(?:[^@/]+@)?([^:/\\]{2,}):(?!//)(.+)")


class ForgeError(VaultError):
    """The forge could not be asked, or refused. Nothing is decided on such an answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class NoToken(ForgeError):
    """Nobody has given this machine a token for the forge."""


class Account(NamedTuple):
    id: int
    login: str
    is_bot: bool

    def is_among(self, listed: Iterable[str | int]) -> bool:
        """A number is an account's id, which survives a rename and is never handed on."""
        names = {str(entry).strip().removeprefix("@").casefold() for entry in listed}
        is_named = self.login.casefold() in names and not self.login.isdecimal()
        return is_named or str(self.id) in names


class PullRequest(NamedTuple):
    number: int
    url: str
    is_open: bool
    is_merged: bool
    title: str
    body: str

    def reference(self) -> dict[str, Any]:
        return {"number": self.number, "url": self.url}


class Commit(NamedTuple):
    """One of a pull request's. A rebase keeps its date and subject."""

    id: str
    authored: int
    subject: str
    parents: list[str]


class Merge(NamedTuple):
    """The forge's own account of a merge. Commit metadata is never trusted for this."""

    pull: PullRequest
    merger: Account | None
    at: str
    commit: str
    base: str
    files: tuple[str, ...]  # Gitea may have lost them. `Site.changed_by` asks Git too.
    is_fast_forward: bool  # The base was moved to the pull request's own last commit.
    was_pushed: bool  # It only shows as merged because its commit was pushed to the base.
    has_one_commit: bool  # By the forge's own count, where it gives one.

    def facts(self, **more: object) -> dict[str, Any]:
        """The fields of an outcome that record it."""
        login, merger_id = (self.merger.login, self.merger.id) if self.merger else (None, None)
        merged = {"merged_at": self.at, "merge_commit": self.commit or None, "merger_id": merger_id}
        return {"by": login, "pull_request": self.pull.reference() | merged, **more}


class ReviewComment(NamedTuple):
    """A comment on a line, a review's summary, or a remark in a pull request's conversation."""

    pull: int
    url: str
    author: Account | None
    at: str
    body: str
    path: str = ""
    diff: str = ""


def split_remote(url: str) -> tuple[str | None, str]:
    """The site's web address (None for a folder) without credentials, and `owner/name`."""
    if scp := SCP_LIKE.fullmatch(url):
        url = f"ssh://{scp[1]}/{scp[2]}"
    parts = urlsplit(url)
    folders = parts.path.replace("\\", "/").strip("/").removesuffix(".git").split("/")
    repository = "/".join(folders[-2:])
    if parts.scheme in ("http", "https"):
        host = parts.netloc.rpartition("@")[2].lower()
        return "/".join([f"{parts.scheme}://{host}", *folders[:-2]]), repository
    return (f"https://{parts.hostname}" if parts.hostname else None), repository
