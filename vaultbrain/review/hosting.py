"""Where reviews take place: the vault's Git history, its remote and the forge behind that."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Self

from vaultbrain.errors import VaultError
from vaultbrain.records import layout, policy_file
from vaultbrain.records.policy import Policy
from vaultbrain.store.tree import Tree

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import Forge


class Site:
    def __init__(self, tree: Tree, policy: Policy) -> None:
        self.tree, self.repo, self.policy = tree, tree.repo, policy

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if (forge := vars(self).get("_connection")) and not isinstance(forge, VaultError):
            forge.transport.close()

    @cached_property
    def branch(self) -> str:
        return self.repo.branch()

    @cached_property
    def remote(self) -> str:
        return self.repo.remote() or ""

    @property
    def forge(self) -> Forge | None:
        """None if the vault has no forge; raises if it has one that cannot be used now."""
        if isinstance(self._connection, VaultError):
            raise self._connection
        return self._connection

    @property
    def may_have_forge(self) -> bool:
        """Whether the remote is on a host. A proxy answers for a forge that is down, too."""
        from vaultbrain.review.forges.locate import split_remote

        is_wanted = bool(self.remote) and self.policy.forge != "none"
        return is_wanted and split_remote(self._url)[0] is not None

    @cached_property
    def _url(self) -> str:
        return self.repo.text("remote", "get-url", self.remote)

    @cached_property
    def _connection(self) -> Forge | VaultError | None:
        if not self.remote:
            return None
        from vaultbrain.review.forges import locate  # httpx is slow to load, and seldom needed

        try:
            return locate.connect(self._url, self.policy.forge, self.policy.forge_api_url)
        except VaultError as error:
            return error

    def contains(self, commit: str) -> bool:
        found = self.repo.resolve(commit)
        return found is not None and self.repo.is_ancestor(found, self.tree.commit)

    def landings(self, path: str) -> list[str]:
        """The commits, anywhere in the graph, that add a file to their first parent."""
        touching = self.repo.text("rev-list", "--full-history", self.tree.commit, "--", path)
        return [
            commit
            for commit in touching.split()
            if self.repo.blob_at(commit, path) is not None
            and self.repo.blob_at(f"{commit}^", path) is None
        ]

    def changed_by(self, commit: str) -> list[str]:
        return [change.path for change in self.repo.changes(f"{commit}^", commit)]

    def file_at(self, commit: str, path: str) -> bytes:
        return self.repo.blob_at(commit, path) or b""

    def policy_before(self, commit: str) -> Policy:
        """Raises InvalidInput for a broken policy: its defaults would let anyone approve."""
        return policy_file.load(self.file_at(f"{commit}^", layout.POLICY))
