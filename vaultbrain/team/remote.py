"""The vault's remote: its main branch, and the feed branches that carry members' events."""

import os
import re

from vaultbrain.errors import VaultError
from vaultbrain.records import layout
from vaultbrain.records.names import slug
from vaultbrain.store import files
from vaultbrain.store.contributor import contributor
from vaultbrain.store.repo import Repo
from vaultbrain.store.tree import Tree

FEEDS = "feed/"


class Remote:
    def __init__(self, repo: Repo) -> None:
        if not (name := repo.remote()):
            raise VaultError("the vault has no remote; add one with `git remote add origin URL`")
        self.repo, self.name = repo, name
        self._tracking = f"refs/remotes/{name}/"
        default = repo.attempt("symbolic-ref", "-q", f"{self._tracking}HEAD")
        self.branch = default.removeprefix(self._tracking) if default else repo.branch()

    def fetch(self) -> str | None:
        """Return the main branch's head, if it has been pushed."""
        every_branch = f"+refs/heads/*:{self._tracking}*"
        self.repo.fetch("--prune", "--no-auto-gc", self.name, every_branch)
        # A clone that `init` made has never been told the main branch, and one may be renamed.
        if not self.repo.resolve(f"{self._tracking}HEAD") and (found := self._main_branch()):
            self.repo.run("remote", "set-head", self.name, "--", found)
            self.branch = found
        return self.head()

    def head(self) -> str | None:
        """Return the main branch's head, as of the last fetch."""
        return self.repo.resolve(self._tracking + self.branch)

    def _main_branch(self) -> str | None:
        """The default branch; or, if that was never pushed, the only one that is a vault."""
        repo = self.repo
        default = re.findall(
            r"ref: refs/heads/(\S+)\tHEAD", repo.text("ls-remote", "--symref", self.name, "HEAD")
        )
        refs = repo.text("for-each-ref", "--format=%(refname)", self._tracking).split()
        vaults = [r.removeprefix(self._tracking) for r in refs if Tree(repo, r).read(layout.POLICY)]
        return next(iter([b for b in default if b in vaults] or vaults[: len(vaults) == 1]), None)

    def feeds(self) -> dict[str, str]:
        """Return the head of each feed branch, as of the last fetch."""
        listed = self.repo.text(
            "for-each-ref", "--format=%(refname) %(objectname)", self._tracking + FEEDS
        )
        pairs = (line.removeprefix(self._tracking).split() for line in listed.splitlines())
        return dict(pairs)

    def own_feed(self) -> str:
        """Each clone has a branch to itself, so that no push can conflict."""
        location = self.repo.location
        if not (clone := files.read_if_present(location.local("clone"))):
            clone = os.urandom(4).hex().encode()
            files.write_atomically(location.local("clone"), clone)
        return f"{FEEDS}{slug(contributor(location))}-{clone.decode().strip()}"

    def push(self, commit: str, branch: str) -> None:
        self.repo.run("push", "-q", self.name, f"{commit}:refs/heads/{branch}")

    def offer(self, commit: str, feed: str) -> None:
        """Replace a feed branch: the one kind that is ever forced."""
        # The remote refuses even a forced push while a curator deletes the branch.
        push = ("push", "-q", self.name, f"+{commit}:refs/heads/{feed}")
        self.repo.contend(*push, lost_race=("[remote rejected]",))

    def clear(self, feeds: dict[str, str]) -> None:
        """Delete the feed branches that still hold just what was taken from them."""
        leases = [f"--force-with-lease=refs/heads/{b}:{commit}" for b, commit in feeds.items()]
        if feeds:
            self.repo.attempt(
                "push", "-q", *leases, self.name, *(f":refs/heads/{b}" for b in feeds)
            )
