"""`join`: a clone of a team's vault, ready to use."""

import os
import shutil
from datetime import datetime

from vaultbrain.errors import VaultError
from vaultbrain.records import layout
from vaultbrain.records.names import slug
from vaultbrain.records.project_names import normalise_project
from vaultbrain.records.redaction import redact
from vaultbrain.setup.create import Created, create
from vaultbrain.store import machine
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import Repo, init_repository
from vaultbrain.team.remote import Remote


def default_path(url: str) -> str:
    beside = os.path.dirname(machine.default_vault_path())
    return os.path.join(beside, slug(normalise_project(url)))


def join(url: str, path: str, now: datetime) -> tuple[Created, list[str]]:
    """Return the clone, and the projects that this machine now routes to it."""
    url = os.path.abspath(url) if os.path.exists(url) else url
    if not (os.path.isdir(path) and os.listdir(path)):
        _clone(url, path)
    elif not _is_clone_of(url, path):
        raise VaultError(f"{path} is not empty; name another folder")
    created = create(path, now)
    with Reader(path, now) as reader:
        policy = reader.policy
    projects = sorted(
        {*policy.projects, *(a for a, p in policy.project_aliases.items() if p in policy.projects)}
    )
    for project in projects:
        machine.set_project_vault(project, created.path)
    if not machine.connected_vault(os.getcwd()):
        machine.set_default_vault(created.path)
    return created, projects


def _clone(url: str, path: str) -> None:
    existed = os.path.isdir(path)
    os.makedirs(path, exist_ok=True)
    try:
        init_repository(path)
        with Repo(Location(path)) as repo:
            repo.run("remote", "add", "--", "origin", url)
            remote = Remote(repo)
            remote.fetch()
            if not repo.resolve("refs/remotes/origin/HEAD"):
                cure = "make one with `vaultbrain init --team`, and push it"
                raise VaultError(f"{redact(url)} holds no vault; {cure}")
            branch = remote.branch
            repo.run("checkout", "-q", "-B", branch, "--track", f"refs/remotes/origin/{branch}")
    except BaseException:
        shutil.rmtree(os.path.join(path, ".git") if existed else path, ignore_errors=True)
        raise


def _is_clone_of(url: str, path: str) -> bool:
    if not os.path.isfile(os.path.join(path, layout.POLICY)):
        return False
    with Repo(Location(path)) as repo:
        return normalise_project(
            repo.attempt("remote", "get-url", "origin") or ""
        ) == normalise_project(url)
