"""Where reviews take place: the vault's Git history, its remote and the forge behind that."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from vaultbrain.errors import VaultError
from vaultbrain.records import layout, policy_file
from vaultbrain.records.policy import Policy
from vaultbrain.review import model
from vaultbrain.review.forges.errors import ForgeError, NoToken
from vaultbrain.store.repo import GitFailure
from vaultbrain.store.tree import Tree

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import Forge
    from vaultbrain.review.sheets.sheet import Sheet

NO_FORGE = (
    "this vault has no GitHub or Gitea remote, so there are no pull requests to merge. To approve "
    "without them, set `local_approval: true` in vaultbrain.yaml, commit and push that, and then "
    "run `vaultbrain review approve ID`"
)


class Site:
    def __init__(self, tree: Tree, policy: Policy) -> None:
        self.tree, self.repo, self.policy = tree, tree.repo, policy
        self._projects: dict[str, Site | VaultError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if (forge := vars(self).get("_connection")) and not isinstance(forge, VaultError):
            forge.transport.close()
        for site in self._projects.values():
            if isinstance(site, Site):
                site.__exit__()
                site.repo.__exit__()

    def of(self, sheet: Sheet) -> Site:
        """Where a sheet is: here, or in its project's repository."""
        if not sheet.file:
            return self
        if sheet.project not in self._projects:
            from vaultbrain.review.project_site import open_project  # which imports this module

            try:
                self._projects[sheet.project] = open_project(self, sheet.project)
            except VaultError as error:
                self._projects[sheet.project] = error
        if isinstance(found := self._projects[sheet.project], VaultError):
            raise found
        return found

    def path_of(self, sheet: Sheet) -> str:
        """AGENTS.md is often a link to CLAUDE.md, or the other way round."""
        if not self.repo.text("ls-tree", self.tree.commit, "--", sheet.path).startswith("120000"):
            return sheet.path
        target = self.file_at(self.tree.commit, sheet.path).decode("utf-8", "replace")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(sheet.path), target))
        if path.startswith(("/", "..")) or ".git" in path.lower().split("/"):
            raise ForgeError(f"{sheet.path} links to outside {sheet.project}; set `review_file`")
        return path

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
        return is_wanted and split_remote(self.url)[0] is not None

    @property
    def expects_forge(self) -> bool:
        """By the settings alone, with nobody asked."""
        is_named = self.remote and self.policy.forge_api_url and self.policy.forge != "none"
        return bool(is_named) or (bool(self.remote) and self.may_have_forge)

    @property
    def is_reviewed_locally(self) -> bool:
        """Whether `review list` is where people see proposals."""
        return self.policy.local_approval and (
            not self._connection or self._opts_out(self._connection)
        )

    def is_held_up_by(self, error: VaultError) -> bool:
        return isinstance(error, ForgeError | GitFailure) and not self._opts_out(error)

    def _opts_out(self, cause: object) -> bool:
        """A person who only keeps a copy of their vault on a forge has given it no token."""
        is_solo = self.policy.mode == "solo" and self.policy.local_approval
        return is_solo and isinstance(cause, NoToken) and cause is vars(self).get("_connection")

    @cached_property
    def url(self) -> str:
        return self.repo.text("remote", "get-url", self.remote)

    @cached_property
    def _connection(self) -> Forge | VaultError | None:
        if not self.remote:
            return None
        from vaultbrain.review.forges import locate  # httpx is slow to load, and seldom needed

        try:
            return locate.connect(self.url, self.policy.forge, self.policy.forge_api_url)
        except VaultError as error:
            return error

    @cached_property
    def review_branches(self) -> dict[str, str]:
        """The head of each of our branches on the remote."""
        listed = self.repo.text(
            "ls-remote", "--heads", self.remote, f"refs/heads/{model.BRANCHES}*"
        )
        pairs = map(str.split, listed.splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}

    def fetch(self, branch: str) -> str | None:
        if branch not in self.review_branches:
            return None
        tracking = f"refs/remotes/{self.remote}/{branch}"
        if self.repo.resolve(tracking) != self.review_branches[branch]:
            self.repo.fetch(self.remote, f"+refs/heads/{branch}:{tracking}")
        return self.repo.resolve(tracking)

    def push(self, commit: str, branch: str, over: str | None = None) -> None:
        """With `over`, replace the branch if it is still at that commit."""
        lease = [f"--force-with-lease=refs/heads/{branch}:{over}"] if over else []
        self.repo.run("push", "--quiet", *lease, self.remote, f"{commit}:refs/heads/{branch}")

    def delete(self, branch: str) -> None:
        if branch in self.review_branches:
            self.push("", branch)

    def pushed(self, proposals: Iterable[model.Proposal]) -> Tree:
        """What the remote has. A pull request made from more would carry unpushed commits too."""
        shared = Tree(
            self.repo, self.repo.resolve(f"refs/remotes/{self.remote}/{self.branch}") or ""
        )
        for proposal in proposals:
            if shared.read(proposal.path) is None:
                raise VaultError(
                    f"{proposal.id} has not been pushed, so it has no pull request yet; "
                    "run `vaultbrain heartbeat --push`"
                )
        return shared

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

    def policy_at(self, commit: str) -> Policy:
        """Raises InvalidInput for a broken policy: its defaults would let anyone approve."""
        return policy_file.load(self.file_at(commit, layout.POLICY))

    def policies_since(self, moment: str) -> list[Policy]:
        """The policy then, and today's. A merge in a project is not in the vault's history."""
        then = ("log", "-1", "--first-parent", "--format=%H", f"--until={moment}")
        commit = self.repo.text(*then, self.tree.commit, "--", layout.POLICY)
        return [self.policy_at(commit), self.policy] if commit else [self.policy]
