"""Where a review takes place: a repository, its remote and the forge behind that."""

from __future__ import annotations

import copy
import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import urlsplit

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock, layout, policy_file
from vaultbrain.records.digest import slug
from vaultbrain.records.policy import Policy
from vaultbrain.records.spelling import normalise_project
from vaultbrain.review import approval
from vaultbrain.review.forges import SCP_LIKE, ForgeError, Merge, NoToken, PullRequest, split_remote
from vaultbrain.review.proposals import BRANCHES
from vaultbrain.review.sheet import Sheet, identify, lines_of, texts
from vaultbrain.store.commits import Tree
from vaultbrain.store.local_state import Notes, clone_key
from vaultbrain.store.location import Location
from vaultbrain.store.repo import GitFailure, Repo, init_repository

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import Forge

NO_FORGE = (
    "this vault has no GitHub or Gitea remote, so there are no pull requests to merge. To approve "
    "without them, set `local_approval: true` in vaultbrain.yaml, commit and push that, and then "
    "run `vaultbrain review approve ID`"
)
OUR_COMMIT = "Proposal "  # In a commit's message, before the id of each proposal that it writes.
# Reads the token from the environment, so that it is in no file.
_CREDENTIAL_HELPER = '!f() { echo username=x-access-token; echo "password=$VAULTBRAIN_TOKEN"; }; f'
_HOST_OWNER_NAME = re.compile(r"[\w.-]+(/\w[\w.-]*){2,}")
_UNLISTED = "the merge brought a commit that the forge does not list in the pull request"
_FORGE_MAY_LAG = timedelta(hours=1)
_Found = TypeVar("_Found")


class Site:
    """The vault's repository or a project's, at one commit, with the forge behind its remote."""

    def __init__(self, tree: Tree, policy: Policy) -> None:
        self.tree, self.repo, self.policy = tree, tree.repo, policy
        self._reached: dict[object, Any] = {}
        self._opened = ExitStack()

    def close(self) -> None:
        self._opened.close()

    def _once(self, key: object, reach: Callable[[], _Found]) -> _Found:
        """Contact a host when it is first needed. If that fails, every later use raises too."""
        if key not in self._reached:
            try:
                self._reached[key] = reach()
            except VaultError as error:
                self._reached[key] = error
        if isinstance(self._reached[key], VaultError):
            raise self._reached[key]
        return cast("_Found", self._reached[key])

    # The remote and its forge

    @cached_property
    def branch(self) -> str:
        return self.repo.branch()

    @cached_property
    def remote(self) -> str:
        return self.repo.remote() or ""

    @cached_property
    def url(self) -> str:
        return self.remote and self.repo.text("remote", "get-url", self.remote)

    @property
    def expects_forge(self) -> bool:
        """Whether the settings point to a forge, or to a host that may have one."""
        is_wanted = bool(self.remote) and self.policy.forge != "none"
        return is_wanted and bool(self.policy.forge_api_url or split_remote(self.url)[0])

    @property
    def has_forge(self) -> bool:
        """Raises if there is one that cannot be used now."""
        return self.expects_forge and self._once(Site, self._connect) is not None

    @property
    def forge(self) -> Forge:
        if not (forge := self.expects_forge and self._once(Site, self._connect)):
            raise ForgeError(
                "no forge answers for the remote as GitHub or Gitea. The next run tries again. In "
                "the policy, set `forge_api_url` if its API is elsewhere, or else `forge: none`"
            )
        return forge

    def _connect(self) -> Forge | None:
        from vaultbrain.review.forges import known  # httpx is slow to load, and seldom needed

        if forge := known.connect(self.url, self.policy.forge, self.policy.forge_api_url):
            self._opened.callback(forge.transport.close)
        return forge

    @property
    def is_reviewed_locally(self) -> bool:
        """Whether `review list` is where people see proposals."""
        try:
            return self.policy.local_approval and not self.has_forge
        except VaultError as error:
            return self.opts_out(error)

    def opts_out(self, error: VaultError) -> bool:
        """Whether it is just that a solo user, who only keeps a copy on a forge, has no token."""
        is_solo = self.policy.mode == "solo" and self.policy.local_approval
        return is_solo and isinstance(error, NoToken) and error is self._reached.get(Site)

    def find(self, branch: str) -> PullRequest | None:
        return self.forge.find(branch, self.branch) if self.has_forge else None

    # Our branches there

    @property
    def review_branches(self) -> dict[str, str]:
        """The head of each of our branches on the remote."""
        asking = ("ls-remote", "--heads", self.remote, f"refs/heads/{BRANCHES}*")
        pairs = map(str.split, self._once(asking, lambda: self.repo.text(*asking)).splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in pairs}

    def fetch(self, branch: str) -> str | None:
        if branch not in self.review_branches:
            return None
        tracking = f"refs/remotes/{self.remote}/{branch}"
        if self.repo.resolve(tracking) != self.review_branches[branch]:
            self.repo.fetch(self.remote, f"+refs/heads/{branch}:{tracking}")
        return self.repo.resolve(tracking)

    def push(self, commit: str, branch: str, over: str | None = None) -> None:
        """With `over`, only if the branch is still there. With no commit, delete the branch."""
        lease = [f"--force-with-lease=refs/heads/{branch}:{over}"] if over else []
        try:
            self.repo.run("push", "--quiet", *lease, self.remote, f"{commit}:refs/heads/{branch}")
        except GitFailure as failure:
            if "[remote rejected]" not in str(failure):
                raise
            raise GitFailure(
                f"{failure}\nIf a ruleset or a protected branch refuses this, leave the branches "
                f"{BRANCHES}** out of it, or let the curator bypass it."
            ) from None

    def has_persons_commits(self, head: str) -> bool:
        """Our commits name their proposals, and have two equal dates until someone amends them."""
        log = self.repo.text("log", "--format=%x00%at %ct %B", f"{self.tree.commit}..{head}")
        found = (entry.split(" ", 2) for entry in log.split("\0")[1:])
        return any(made != done or f"{OUR_COMMIT}p-" not in text for made, done, text in found)

    # Its history

    def file_at(self, commit: str, path: str) -> bytes:
        return self.repo.blob_at(commit, path) or b""

    def lines_at(self, commit: str, path: str) -> list[str]:
        return lines_of(self.file_at(commit, path))

    def contains(self, commit: str) -> bool:
        found = self.repo.resolve(commit) if commit else None
        return found is not None and self.repo.is_ancestor(found, self.tree.commit)

    def touching(self, path: str) -> list[str]:
        """The commits, anywhere in the graph, that change a file."""
        return self.repo.text("rev-list", "--full-history", self.tree.commit, "--", path).split()

    def landings(self, path: str) -> list[str]:
        """The commits that add a file to their first parent."""
        having = (c for c in self.touching(path) if self.repo.blob_at(c, path) is not None)
        return [commit for commit in having if self.repo.blob_at(f"{commit}^", path) is None]

    def landed(self, pull: PullRequest) -> Merge | None:
        """The pull request's merge, if the forge confirms one and this branch has it."""
        merge = self.forge.merge(pull.number)
        return merge if merge and self.contains(merge.commit) else None

    def before(self, merge: Merge) -> str:
        """The branch's last commit before the merge. If that is in doubt, `check_merge` raises."""
        return self._known_start(merge) or f"{merge.commit}^"

    def _known_start(self, merge: Merge) -> str | None:
        return self._once(merge, lambda: self._find_start(merge))

    def _find_start(self, merge: Merge) -> str | None:
        has_two_parents = self.repo.resolve(f"{merge.commit}^2")
        if merge.was_pushed or (has_two_parents and not merge.is_fast_forward):
            return f"{merge.commit}^"
        if (recorded := self.forge.base_before(merge)) and self.contains(recorded):
            return recorded
        # After a fast-forward to a merge commit, the base may have stood at either parent.
        added = None if has_two_parents else self._commits_added(merge)
        return f"{merge.commit}~{added}" if added else None

    def _commits_added(self, merge: Merge) -> int | None:
        """A rebase adds several, which are known by the date and subject that the forge lists.

        None if its list does not account for them.
        """
        listed = list(self.forge.commits(merge.pull.number))
        marks = Counter(f"{each.authored} {each.subject}" for each in listed)
        forks = {parent for each in listed for parent in each.parents} - {c.id for c in listed}
        since_fork = ("--ignore-missing", merge.commit, *(f"^{fork}" for fork in forks))
        log = self.repo.text("log", "--first-parent", "--format=%at %s", *since_fork).split("\n")
        found = [max(filter(line.startswith, marks), default="") for line in log]
        if (listed or merge.has_one_commit) and not any(found):
            return 1  # A squash.
        rebased = Counter(takewhile(bool, found[: len(listed)]))
        return rebased.total() if rebased and rebased <= marks else None

    def brought_by(self, merge: Merge) -> list[str]:
        return self.repo.text("rev-list", f"{self.before(merge)}..{merge.commit}").split()

    def changed_by(self, merge: Merge) -> set[str]:
        """The files that a merge changed, by the forge's account or by Git's."""
        is_here = self.contains(merge.commit)  # Not if the history was purged.
        changes = self.repo.changes(self.before(merge), merge.commit) if is_here else []
        return {*merge.files, *(each.path for each in changes)}

    def policy_at(self, commit: str) -> Policy:
        """Raises InvalidInput for a broken policy: its defaults would let anyone approve."""
        return policy_file.load(self.file_at(commit, layout.POLICY))

    def policies_since(self, moment: str) -> list[Policy]:
        """The policy then, and today's. A merge in a project is not in the vault's history."""
        then = ("log", "-1", "--first-parent", "--format=%H", f"--until={moment}")
        commit = self.repo.text(*then, self.tree.commit, "--", layout.POLICY)
        return [self.policy_at(commit), self.policy] if commit else [self.policy]

    def check_merge(self, host: Site, merge: Merge, may_change: Callable[[str], bool]) -> Policy:
        """Raise unless a merge at `host` is an approval. Return the policy that says who signs."""
        if merge.was_pushed or merge.base != host.branch:
            raise InvalidInput(approval.PUSHED)
        if not (start := host._known_start(merge)):
            if clock.current() < clock.parse(merge.at) + _FORGE_MAY_LAG:
                raise ForgeError(f"{merge.pull.url}: {_UNLISTED}. The next run looks again")
            raise InvalidInput(_UNLISTED)
        if extra := sorted(path for path in host.changed_by(merge) if not may_change(path)):
            raise InvalidInput(f"the pull request also changed {', '.join(extra[:5])}")
        policies = [self.policy_at(start)] if host is self else self.policies_since(merge.at)
        for policy in policies:
            approval.check_merger(policy, merge.merger)
        return policies[-1]

    # From the vault to its projects

    def of(self, sheet: Sheet) -> Site:
        """Where a sheet is: here, or in its project's repository."""
        return self._once(sheet.project, lambda: self._open(sheet.project)) if sheet.file else self

    def project_of(self, sheet: Sheet) -> Site | None:
        """The project that a sheet is for, if it is on this host or the policy gives its URL."""
        url = self.address(sheet.project)
        is_near = url and self.remote and _host(url) == _host(self.url)
        if sheet.file or is_near or url in self.policy.project_remotes.values():
            return self.of(Sheet(sheet.project, self.policy.review_file))
        return None

    def path_of(self, sheet: Sheet) -> str:
        """AGENTS.md is often a link to CLAUDE.md, or the other way round."""
        if not self.repo.text("ls-tree", self.tree.commit, "--", sheet.path).startswith("120000"):
            return sheet.path
        target = self.file_at(self.tree.commit, sheet.path).decode("utf-8", "replace")
        path = posixpath.normpath(posixpath.join(posixpath.dirname(sheet.path), target))
        if path.startswith(("/", "..")) or ".git" in path.lower().split("/"):
            raise ForgeError(f"{sheet.path} links to outside {sheet.project}; set `review_file`")
        return path

    def lines_on(self, sheet: Sheet) -> dict[str, str]:
        """By record, what a sheet says now."""
        host = self.of(sheet)
        return texts(identify(host.lines_at(host.tree.commit, host.path_of(sheet)), {}))

    def note_checkout(self, project: str, root: str) -> None:
        """Its remote is read when needed, so that credentials in the URL are not kept here too."""
        self._checkout_of(project).replace(root)

    def _checkout_of(self, project: str) -> Notes:
        return Notes("review checkout", clone_key(self.repo.location), slug(project))

    def address(self, project: str) -> str | None:
        """The token is sent there, so it is never a host that only an event has named."""
        return next(self._addresses(project), None)

    def _addresses(self, project: str) -> Iterator[str]:
        policy = self.policy
        given = policy.project_remotes.items()
        yield from (url for name, url in given if policy.project(name) == project)
        yield from filter(None, map(checkout_url, self._checkout_of(project).read()))
        aliases = [name for name, target in policy.project_aliases.items() if target == project]
        for name in filter(_HOST_OWNER_NAME.fullmatch, [project, *aliases]):
            host, _, path = name.partition("/")
            job = os.environ.get("GITHUB_SERVER_URL", "")
            for trusted in (job, self.url, policy.forge_api_url):
                if _host(trusted) == host:
                    yield f"{_before_path(trusted)}{path}.git"
            if project in policy.projects:
                yield f"https://{name}.git"

    def _open(self, project: str) -> Site:
        """Fetch a project's default branch into the vault's private clone of it."""
        if not (url := self.address(project)):
            raise ForgeError(
                f"cannot tell where the repository of {project} is; run `vaultbrain review open` "
                "in its checkout, or give its URL under `project_remotes` in vaultbrain.yaml"
            )
        folder = self.repo.location.cache("projects", slug(project))
        repo = self._opened.enter_context(_partial_clone(folder, url))
        try:
            listed = repo.text("ls-remote", "--symref", "origin", "HEAD")
            if not (default := re.search(r"ref: refs/heads/(\S+)\tHEAD", listed)):
                raise ForgeError(f"{project} has no default branch yet; push one")
            tracking = f"refs/remotes/origin/{default[1]}"
            repo.fetch("origin", f"+refs/heads/{default[1]}:{tracking}")
            repo.run("symbolic-ref", "HEAD", f"refs/heads/{default[1]}")
        except GitFailure as failure:
            raise ForgeError(
                f"cannot fetch {project}: {failure}\nIn a workflow, the secret VAULTBRAIN_TOKEN "
                "must be able to write to the project's contents and pull requests: the workflow's "
                "own token reaches only the vault. If the project is elsewhere, give its URL under "
                "`project_remotes` in vaultbrain.yaml."
            ) from None
        # The policy's forge is the vault's, and so the project's only if that is on the same host.
        policy = copy.copy(self.policy)
        ours = {_host(self.url), urlsplit(policy.forge_api_url).hostname or ""} - {""}
        if policy.forge == "none" or (ours and _host(url) not in ("", *ours)):
            policy.forge, policy.forge_api_url = "auto", ""
        site = Site(Tree(repo, repo.resolve(tracking) or ""), policy)
        return self._opened.enter_context(closing(site))


def checkout_url(root: str) -> str | None:
    with suppress(VaultError), Repo(Location(root)) as checkout:
        return checkout.text("remote", "get-url", checkout.remote() or "origin")
    return None


def _host(url: str) -> str:
    return normalise_project(url).partition("/")[0] if split_remote(url)[0] else ""


def _before_path(url: str) -> str:
    """Such as `git@example.com:` or `https://example.com/`."""
    if scp := SCP_LIKE.fullmatch(url):
        return url[: scp.start(2)]
    return re.sub(r"(?<=[^/:])/.*|$", "/", url, count=1)


def _partial_clone(folder: str, url: str) -> Repo:
    """It has no files' contents, which Git fetches as they are read."""
    if not os.path.isdir(os.path.join(folder, ".git")):
        os.makedirs(folder, exist_ok=True)
        init_repository(folder)
    repo = Repo(Location(folder))
    for key, value in {"url": url, "promisor": "true", "partialCloneFilter": "blob:none"}.items():
        repo.run("config", "--", f"remote.origin.{key}", value)
    helper = f"credential.{split_remote(url)[0]}.helper"
    repo.attempt("config", "--unset-all", helper)
    if url.startswith("http") and os.environ.get("VAULTBRAIN_TOKEN"):
        # The empty one turns off the user's helpers, which would answer first, or store the token.
        for value in ("", _CREDENTIAL_HELPER):
            repo.run("config", "--add", helper, value)
    return repo
