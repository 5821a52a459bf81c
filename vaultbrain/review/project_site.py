"""A project's own repository as a place for review. The vault keeps a private clone of it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from vaultbrain.errors import VaultError
from vaultbrain.records.names import slug
from vaultbrain.records.project_names import normalise_project
from vaultbrain.review.forges.errors import ForgeError
from vaultbrain.review.forges.locate import SCP_LIKE, split_remote
from vaultbrain.review.hosting import Site
from vaultbrain.store import files
from vaultbrain.store.location import Location
from vaultbrain.store.repo import GitFailure, Repo, init_repository
from vaultbrain.store.tree import Tree

# Reads the token from the environment, so that it is in no file.
_HELPER = (
    '!f() { test -z "$VAULTBRAIN_TOKEN" || '
    '{ echo username=x-access-token; echo "password=$VAULTBRAIN_TOKEN"; }; }; f'
)
_ACCESS = (
    "In a workflow, the secret VAULTBRAIN_TOKEN must be able to write to the project's contents "
    "and pull requests: the workflow's own token reaches only the vault. If the project is "
    "elsewhere, give its URL under `project_remotes` in vaultbrain.yaml."
)


def open_project(vault: Site, project: str) -> Site:
    """Fetch the project's default branch. Raises ForgeError if it cannot be reached."""
    if not (url := next(_addresses(vault, project), None)):
        raise ForgeError(
            f"cannot tell where the repository of {project} is; run `vaultbrain review open` in "
            "its checkout, or give its URL under `project_remotes` in vaultbrain.yaml"
        )
    repo = _clone(vault.repo.location.cache("projects", slug(project)), url)
    try:
        listed = repo.text("ls-remote", "--symref", "origin", "HEAD")
        if not (default := re.search(r"ref: refs/heads/(\S+)\tHEAD", listed)):
            raise ForgeError(f"{project} has no default branch yet; push one")
        tracking = f"refs/remotes/origin/{default[1]}"
        repo.fetch("origin", f"+refs/heads/{default[1]}:{tracking}")
        repo.run("symbolic-ref", "HEAD", f"refs/heads/{default[1]}")
    except GitFailure as failure:
        raise ForgeError(f"cannot fetch {project}: {failure}\n{_ACCESS}") from None
    policy = type(vault.policy)(**vars(vault.policy))
    if not _shares_forge(vault, url):
        policy.forge, policy.forge_api_url = "auto", ""
    return Site(Tree(repo, repo.resolve(tracking) or ""), policy)


def note_checkout(location: Location, project: str, root: str) -> None:
    """Its remote is read when needed, so that credentials in the URL are not kept here too."""
    files.write_atomically(location.local("checkouts", slug(project)), os.fsencode(root))


def is_located(vault: Site, project: str) -> bool:
    return any(_addresses(vault, project))


def _addresses(vault: Site, project: str) -> Iterator[str]:
    """Best first. The token goes there, so a name that only an event gave is not enough."""
    policy = vault.policy
    given = policy.project_remotes.items()
    yield from (url for name, url in given if policy.project(name) == project)
    if url := _of_checkout(vault, project):
        yield url
    names = [project, *(name for name, to in policy.project_aliases.items() if to == project)]
    for name in (name for name in names if re.fullmatch(r"[\w.-]+(/\w[\w.-]*){2,}", name)):
        host, _, path = name.partition("/")
        job = os.environ.get("GITHUB_SERVER_URL", "")
        for known in (job, vault.url if vault.remote else "", policy.forge_api_url):
            if _host(known) == host:
                scp = SCP_LIKE.fullmatch(known)
                start = (
                    known[: scp.start(2)]
                    if scp
                    else re.sub(r"(?<=[^/:])/.*|$", "/", known, count=1)
                )
                yield f"{start}{path}.git"
        if project in policy.projects:
            yield f"https://{name}.git"


def _of_checkout(vault: Site, project: str) -> str | None:
    root = files.read_if_present(vault.repo.location.local("checkouts", slug(project)))
    try:
        with Repo(Location(os.fsdecode(root or os.devnull))) as checkout:
            return checkout.text("remote", "get-url", checkout.remote() or "origin")
    except VaultError:
        return None


def _host(url: str) -> str:
    return normalise_project(url).partition("/")[0] if split_remote(url)[0] else ""


def _shares_forge(vault: Site, url: str) -> bool:
    """Whether the policy's `forge` and `forge_api_url` speak of this repository's host too."""
    own = _host(vault.url) if vault.remote else ""
    api = urlsplit(vault.policy.forge_api_url).hostname
    is_same = _host(url) in ("", own, api) or not (own or api)
    return is_same and vault.policy.forge != "none"


def _clone(folder: str, url: str) -> Repo:
    """Without files' contents, which Git fetches as they are read."""
    if not os.path.isdir(os.path.join(folder, ".git")):
        os.makedirs(folder, exist_ok=True)
        init_repository(folder)
    repo = Repo(Location(folder))
    settings = {
        "remote.origin.url": url,
        "remote.origin.promisor": "true",
        "remote.origin.partialCloneFilter": "blob:none",
    }
    if urlsplit(url).scheme in ("http", "https"):
        settings[f"credential.{split_remote(url)[0]}.helper"] = _HELPER
    for key, value in settings.items():
        repo.run("config", "--", key, value)
    return repo
