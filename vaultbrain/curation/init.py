"""`init`: make a vault from the template, with its pre-commit hook and its workflows."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from vaultbrain.curation import adoption
from vaultbrain.curation.staleness import note_upkeep
from vaultbrain.curation.sync import Remote
from vaultbrain.errors import VaultError
from vaultbrain.records import layout, policy_file
from vaultbrain.records.spelling import normalise_project
from vaultbrain.store import commits, files, landing
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.feed import contributor
from vaultbrain.store.location import Location, run_git
from vaultbrain.store.projects import identify
from vaultbrain.store.repo import Repo, init_repository

_HOOK_MARK = b"# Installed by vaultbrain."
WORKFLOWS = ".github/workflows"
_CURATE = f"{WORKFLOWS}/curate.yml"
_WHEELS = ".github/wheels"
_SOURCE = re.compile(rb"(?m)^( +SOURCE: )[^\r\n]*")
_BRANCH = re.compile(rb"""(?:(?<=branches: \[")|(?<=github\.ref_name == '))[^"'\r\n]+""")
_TRAILERS = {commits.STAGE_TRAILER: "init"}


@dataclass
class Created:
    path: str
    new: bool
    adopted: int = 0
    install_source: str = ""
    warnings: list[str] = field(default_factory=list)


def create(
    path: str, now: datetime, *, team: bool = False, projects: Sequence[str] = (), source: str = ""
) -> Created:
    if os.path.isfile(path):
        raise VaultError(f"{path} is a file; name a folder for the vault")
    if _is_a_project(path):
        cause = f"{os.path.abspath(path)} is a project, and a vault is a repository of its own"
        raise VaultError(f"{cause}; name another folder, or run `vaultbrain connect CLIENT` here")
    with repository_at(path) as repo:
        draft = Draft(Tree(repo, repo.location.head()))
        existing = draft.read(layout.POLICY)
        created = Created(repo.location.root, new=existing is None)
        if existing is None:
            listed = [normalise_project(name) for name in projects]
            settings = {"mode": "team" if team else "solo", "projects": listed}
            _start_vault(draft, now, settings, source, created)
        elif team and policy_file.examine(existing)[0].mode != "team":
            raise VaultError(f"{path} is a solo vault; set `mode: team` in {layout.POLICY}")
        else:
            if team or source:
                _add_workflows(draft, source, created)
            if branch := renamed_branch(draft.base):
                draft.write(_CURATE, _BRANCH.sub(branch.encode(), draft.read(_CURATE) or b""))
                created.warnings.append(f"{_CURATE} now runs on {branch}; run `git push`")
            draft.checkpoint("Set up the workflows", trailers=_TRAILERS)
            landing.land(draft, now)
        created.warnings += set_up_clone(repo, now)
    return created


def set_up_clone(repo: Repo, now: datetime) -> list[str]:
    """Make what each clone keeps to itself. Return warnings."""
    warnings = _install_hook(repo)
    contributor(repo.location)
    note_upkeep(repo.location, now)
    landing.tidy(repo)
    return warnings


def is_unmade(path: str) -> bool:
    """Whether the folder is absent, empty, or holds only a repository with no commit yet."""
    if not os.path.isdir(path):
        return not os.path.exists(path)
    names = os.listdir(path)
    return not names or (names == [".git"] and not Location(path).head())


@contextmanager
def repository_at(path: str) -> Iterator[Repo]:
    """Hold the repository. One that is started here is taken away if its first commit fails."""
    git_dir = os.path.join(path, ".git")
    had_folder, had_repository = os.path.isdir(path), os.path.exists(git_dir)
    os.makedirs(path, exist_ok=True)
    try:
        # `git init` makes this folder last, so without it a first try was cut short.
        if not (os.path.isfile(git_dir) or os.path.isdir(os.path.join(git_dir, "objects"))):
            init_repository(path)
        with landing.exclusive(Location(path)) as repo:
            if had_repository and repo.text("rev-parse", "--show-object-format") != "sha1":
                raise VaultError(f"{path} is a SHA-256 repository, which GitPython cannot read")
            yield repo
    except BaseException:
        if not had_repository and not (os.path.isdir(git_dir) and Location(path).head()):
            shutil.rmtree(git_dir, ignore_errors=True)
            if not had_folder:
                with suppress(OSError):
                    os.rmdir(path)
        raise


def _is_a_project(path: str) -> bool:
    if not os.path.isdir(path) or _has_any(path, layout.POLICY, layout.LEARNING, layout.FEED):
        return False
    here = identify(path)
    return bool(here.stacks) and os.path.samefile(here.root, path)


def _has_any(folder: str, *names: str) -> bool:
    return any(Path(folder, name).exists() for name in names)


def _start_vault(
    draft: Draft, now: datetime, settings: dict[str, Any], source: str, created: Created
) -> None:
    """Commit the policy and the template's files, keeping any that the folder has already."""
    repo = draft.base.repo
    adopting = _has_any(repo.location.root, layout.INSTINCTS, layout.SPOOL)
    if adopting:
        adoption.preserve(draft, now, created.warnings)
        draft = Draft(Tree(repo, repo.location.head()))
        settings["project_aliases"] = adoption.project_aliases(repo.location)
    found = files.read_if_present(repo.location.file(layout.POLICY))
    draft.write(layout.POLICY, found or policy_file.render(settings))
    # A solo vault is curated by its clone, and a workflow would only fail on each push.
    if policy_file.load(draft.read(layout.POLICY)).mode == "team" or source:
        _add_workflows(draft, source, created)
    template = Path(layout.resource_dir("vault-template"))
    for file in sorted(template.rglob("*")):
        path = file.relative_to(template).as_posix()
        if not file.is_file() or layout.within(path, WORKFLOWS):
            continue
        data = file.read_text(encoding="utf-8").encode()
        if path == ".gitignore":
            _ignore(draft, data)
        elif draft.read(path) is None and not os.path.lexists(repo.location.file(path)):
            draft.write(path, data)
    if adopting:
        created.adopted = adoption.adopt(draft, now, created.warnings)
    else:
        draft.checkpoint("Start the vault", trailers=_TRAILERS)
    landing.land(draft, now)


def _ignore(draft: Draft, wanted: bytes) -> None:
    """Add to a `.gitignore` that is already there, on disk as well as in the commit."""
    place = draft.base.repo.location.file(".gitignore")

    def extended(text: bytes) -> bytes:
        missing = [line for line in wanted.splitlines() if line not in text.splitlines()]
        opening = text if text.endswith(b"\n") or not text else text + b"\n"
        return opening + b"".join(line + b"\n" for line in missing)

    draft.write(".gitignore", extended(draft.read(".gitignore") or b""))
    if (on_disk := files.read_if_present(place)) is not None:
        files.write_atomically(place, extended(on_disk))


def _install_hook(repo: Repo) -> list[str]:
    """Install the pre-commit hook, which runs any that was there before it. Return warnings."""
    if shared := repo.config.get("core.hookspath"):
        cure = (
            f"core.hooksPath is {shared}, which other repositories may use, so no hook was "
            "installed; have its pre-commit hook run `vaultbrain validate --staged` in this vault"
        )
        return [] if has_hook(repo) else [cure]
    hook = Path(repo.location.common_dir, "hooks", "pre-commit")
    hook.parent.mkdir(exist_ok=True)
    # A hook may pick its job by its own name, or find files by its own place. So it keeps its
    # name, in a folder that lies as deep.
    kept = Path(f"{hook.parent.resolve()}.before-vaultbrain", hook.name)
    foreign = hook.is_symlink() or (hook.exists() and _HOOK_MARK not in hook.read_bytes())
    if foreign:
        if has_hook(repo):
            return []
        if os.path.lexists(kept):
            return [f"both {hook} and {kept} exist; delete one, and run `vaultbrain init` again"]
        kept.parent.mkdir(exist_ok=True)
        hook.rename(kept)
    script = Path(layout.resource_dir("hooks"), "pre-commit").read_text(encoding="utf-8")
    python = shlex.quote(Path(sys.executable).as_posix())
    hook.write_bytes(script.replace("{{python}}", python).encode())
    hook.chmod(0o755)
    return []


def has_hook(repo: Repo) -> bool:
    """Whether a commit is checked: by our hook, a person's own, or the pre-commit framework."""
    folder = Path(repo.location.root, repo.text("rev-parse", "--git-path", "hooks"))
    # The framework moves a hook that it finds to `.legacy`, and goes on running it.
    hooks = [folder / "pre-commit", folder / "pre-commit.legacy"]
    return any(hook.is_file() and b"validate --staged" in hook.read_bytes() for hook in hooks)


def _add_workflows(draft: Draft, given: str, created: Created) -> None:
    """Add those that are missing. With a `given` install source, point all of them at it."""
    wanted = {}
    for template in sorted(Path(layout.resource_dir("vault-template"), WORKFLOWS).iterdir()):
        path = f"{WORKFLOWS}/{template.name}"
        if not (present := draft.read(path)):
            branch = draft.base.repo.branch().encode()
            wanted[path] = template.read_bytes().replace(b"{{branch}}", branch)
        elif given:
            wanted[path] = present
    if not wanted:
        return
    is_local_wheel = given.endswith(".whl") and "://" not in given
    source = _keep_wheel(draft, given) if is_local_wheel else given or install_source()
    for path, text in wanted.items():
        draft.write(path, _SOURCE.sub(lambda line: line[1] + json.dumps(source).encode(), text))
    created.install_source = source
    if not source.startswith(f"./{_WHEELS}/"):
        fault = f"the workflows install {source or 'nothing'}, {why_unreachable(source)}"
        created.warnings.append(
            f"{fault}. To keep a copy in the vault, which needs no access, run `pip wheel "
            "--no-deps SOURCE` and then `vaultbrain init --team --install-source "
            "vaultbrain-….whl` there."
        )


def renamed_branch(tree: Tree) -> str | None:
    """The main branch, as of the last sync, if the curating workflow waits for another name."""
    repo, named = tree.repo, set(_BRANCH.findall(tree.read(_CURATE) or b""))
    if not named:
        return None
    branch = Remote(repo, fetch=False).branch if repo.remote() else repo.branch()
    if branch.encode() in named and not repo.resolve(f"refs/heads/{branch}"):
        branch = repo.branch()  # It was renamed here, since that sync.
    return None if named == {branch.encode()} else branch


def _keep_wheel(draft: Draft, wheel: str) -> str:
    file = Path(wheel).expanduser()
    if not file.is_file():
        raise VaultError(f"there is no file {wheel}; `pip wheel --no-deps SOURCE` makes one")
    for older in draft.paths(_WHEELS):
        draft.delete(older)
    draft.write(f"{_WHEELS}/{file.name}", file.read_bytes())
    return f"./{_WHEELS}/{file.name}"


def why_unreachable(source: str) -> str:
    """What may keep a workflow from installing this pip requirement."""
    if source.startswith(("git+http", "http")):
        return "with no credentials, so each run fails if that repository is private"
    if source.startswith("git+ssh"):
        return "over SSH, for which a hosted runner has no key"
    return "which a hosted runner cannot reach"


def install_source() -> str:
    """Return a pip requirement for this very release (PEP 610), or "" if pip kept no origin."""
    try:
        recorded = metadata.distribution("vaultbrain").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return ""
    origin = json.loads(recorded or "{}")
    url = origin.get("url", "")
    if "vcs_info" in origin:
        return f"git+{_without_password(url)}@{origin['vcs_info']['commit_id']}"
    return _from_checkout(url) if "dir_info" in origin else _without_password(url)


def _from_checkout(url: str) -> str:
    folder = url2pathname(urlsplit(url).path)
    commit = _has_any(folder, ".git") and run_git(folder, "rev-parse", "--verify", "HEAD").strip()
    if not commit:
        return url
    urls = run_git(folder, "config", "--local", "--get-regexp", r"^remote\..*\.url$")
    remote = urls.partition("\n")[0].partition(" ")[2] or url
    if "://" not in remote:
        host, scp_like, path = remote.partition(":")
        remote = f"ssh://{host}/{path}" if scp_like and "@" in host else url
    return f"git+{_without_password(remote)}@{commit}"


def _without_password(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme.startswith("http"):
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return url
