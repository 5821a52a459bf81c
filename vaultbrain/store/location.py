"""Where things are on disk: a vault, a repository, the user's folders, and each project's vault.

Hooks come here first, so Git's own files are read where that saves starting Git.
"""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from vaultbrain.errors import VaultError
from vaultbrain.records import layout
from vaultbrain.records.spelling import normalise_project
from vaultbrain.store import files

if TYPE_CHECKING:
    from subprocess import Popen

JOURNAL = "journal.json"
CONFLICT = "conflict.txt"  # Why the last try to catch up stopped, since an idle job tells nobody.

OUTBOX, SEALED, SEALING = "outbox", "sealed", "sealing"
CONTRIBUTOR = "contributor"
# What was said about rules on this clone. A clone that has a pseudonym but lacks this file was
# made by an earlier release.
OWN_WORDS = "own-words.jsonl"
IMPORTS = "imports.json"  # Which instruction files were imported.

OFF = ("false", "no", "off", "0")  # How a setting or a variable says no.
DEFAULT_ROUTE = "*"  # Stands for every project that has no route of its own.
_PERSONAL = "personal-rules.jsonl"


class Location:
    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = os.path.abspath(root)
        self.git_dir = _git_dir(self.root)
        if not os.path.isdir(self.git_dir):
            raise VaultError(f"{self.root} is not a vault; make one with `vaultbrain init PATH`")
        self.common_dir = _common_dir(self.git_dir)
        self.spool = self.file(layout.SPOOL)

    def file(self, path: str) -> str:
        """Return the place in the checkout of a path from the vault's root."""
        return os.path.join(self.root, *path.split("/"))

    def local(self, *parts: str) -> str:
        """Return a path for what this clone keeps to itself."""
        return os.path.join(self.git_dir, "vaultbrain", *parts)

    def cache(self, *parts: str) -> str:
        """Return a path for what can be deleted at any time."""
        return self.local("cache", *parts)

    def head(self) -> str:
        """Return the checked-out commit, or nothing before the first."""
        head = _read(self.git_dir, "HEAD")
        if head and not head.startswith("ref: "):
            return head
        ref = head.removeprefix("ref: ")
        if commit := _read(self.common_dir, ref):
            return commit
        for line in _read(self.common_dir, "packed-refs").splitlines():
            if line.endswith(f" {ref}"):
                return line.partition(" ")[0]
        return self._ask_git("rev-parse", "-q", "--verify", "HEAD")

    def head_ref(self) -> str:
        """Return the checked-out branch, such as `refs/heads/main`, or nothing if there is none."""
        ref = _read(self.git_dir, "HEAD").partition("ref: ")[2]
        return self._ask_git("symbolic-ref", "-q", "HEAD") if ref.endswith("/.invalid") else ref

    def _ask_git(self, *question: str) -> str:
        """Only Git can read a reftable. With one, `HEAD` names the branch `.invalid`."""
        return run_git(self.root, "--git-dir", self.git_dir, *question).strip()


class Ahead(Location):
    """The same vault, read at a commit that its branch has not reached."""

    def __init__(self, location: Location, commit: str) -> None:
        super().__init__(location.root)
        self._commit = commit

    def head(self) -> str:
        return self._commit

    def cache(self, *parts: str) -> str:
        """Hooks go on reading the usual one meanwhile."""
        return super().cache("ahead", *parts)


def open_location(root: str | os.PathLike[str]) -> Location:
    location = Location(root)
    if not os.path.isfile(location.file(layout.POLICY)):
        raise VaultError(
            f"{location.root} has no {layout.POLICY}; `vaultbrain init` makes or adopts a vault"
        )
    return location


def find_repository(directory: str) -> tuple[str, str] | None:
    """The top of the enclosing work tree and its Git common directory."""
    while True:
        git_dir = _git_dir(directory)
        if git_dir != os.path.join(directory, ".git"):  # A linked work tree, or a submodule.
            return directory, os.path.realpath(_common_dir(git_dir))
        if os.path.isfile(os.path.join(git_dir, "HEAD")):
            return directory, git_dir
        directory, below = os.path.split(directory)
        if not below:
            return None


def run_git(folder: str, *arguments: str, timeout: float | None = None) -> str:
    """Return Git's output, or nothing if it refuses. For hooks, which cannot load GitPython."""
    import subprocess

    # Inside another repository's hook, GIT_DIR and the like would point Git there.
    env = {
        name: value
        for name, value in os.environ.items()
        if name.startswith("GIT_CONFIG_") or not name.startswith("GIT_")
    }
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=", *arguments],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired):
        raise VaultError("Git cannot be run; install Git 2.29 or later, on PATH") from None
    return "" if done.returncode else os.fsdecode(done.stdout)


def start_job(module: str, arguments: list[str], folder: str, **variables: str) -> "Popen[bytes]":
    """Run one of our modules in a silent process, which outlives the hook that starts it."""
    import subprocess

    detached = ("CREATE_NO_WINDOW", "CREATE_NEW_PROCESS_GROUP")  # Windows alone has these.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=sum(getattr(subprocess, flag, 0) for flag in detached),
    )


def config_pair(entry: str) -> tuple[str, str]:
    """Split an entry of `git config --list -z`. A key that stands alone is switched on."""
    key, has_value, value = entry.partition("\n")
    return key, value if has_value else "true"


def _git_dir(root: str) -> str:
    """`.git` is the folder itself, or a file that says where it is."""
    _, _, elsewhere = _read(root, ".git").partition("gitdir:")
    return os.path.join(root, elsewhere.strip() or ".git")


def _common_dir(git_dir: str) -> str:
    return os.path.join(git_dir, _read(git_dir, "commondir"))


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return os.fsdecode(file.read()).strip()
    except OSError:
        return ""


def config_dir() -> str:
    return _user_dir("XDG_CONFIG_HOME", "APPDATA", ".config")


def state_dir() -> str:
    """For what hooks remember between calls; outside any vault, so it works without one."""
    return os.path.join(_user_dir("XDG_STATE_HOME", "LOCALAPPDATA", ".local/state"), "clients")


def data_dir() -> str:
    return _user_dir("XDG_DATA_HOME", "LOCALAPPDATA", ".local/share")


def default_vault_path() -> str:
    """Where a vault goes when the user names no place."""
    return os.path.join(data_dir(), "vault")


def vault_of(project: str) -> str | None:
    known = read_routes()
    return known.get(project) or known.get(DEFAULT_ROUTE)


def read_routes() -> dict[str, str]:
    """The file has one route a line, ``PROJECT = VAULT``."""
    try:
        text = (files.read_if_present(routes_file()) or b"").decode().removeprefix("\ufeff")
    except (OSError, UnicodeDecodeError) as error:
        raise VaultError(f"Cannot read {routes_file()} as UTF-8 text: {error}") from error
    pairs = (line.partition("=") for line in text.splitlines() if not line.startswith("#"))
    return {
        normalise_project(project): os.path.expanduser(vault.strip())
        for project, _, vault in pairs
        if vault.strip()
    }


def set_project_vault(project: str, vault: str | os.PathLike[str] | None) -> None:
    """Route a project to a vault, or with None take its route away."""
    from filelock import FileLock

    project = normalise_project(project)
    target = os.path.abspath(vault) if vault is not None else ""
    if "=" in project or len(f"{project} = {target}".splitlines()) > 1:
        raise VaultError(f"Cannot route {project!r}: a name holds no '=' and no line break.")
    os.makedirs(config_dir(), exist_ok=True)
    path = routes_file()
    with FileLock(f"{path}.lock"):
        known = read_routes() | {project: target}
        lines = (f"{name} = {place}\n" for name, place in known.items() if place)
        files.write_atomically(path, "".join(lines).encode())


def routes_file() -> str:
    return os.path.join(config_dir(), "routes")


def _user_dir(variable: str, windows_variable: str, under_home: str) -> str:
    base = os.environ.get(variable)
    if not base and sys.platform == "win32":
        base = os.environ.get(windows_variable)
    return os.path.join(base or os.path.expanduser(f"~/{under_home}"), "vaultbrain")


def personal_file(location: Location) -> str:
    """Personal rules outlive any clone, so the user has one file of them for all vaults.

    What an earlier release left in the clone moves there.
    """
    path, earlier = os.path.join(data_dir(), _PERSONAL), location.local(_PERSONAL)
    if written := files.read_if_present(earlier):
        moved = set((files.read_if_present(path) or b"").splitlines())
        try:
            if lines := [line for line in written.splitlines() if line not in moved]:
                files.append_line(path, b"\n".join(lines))
        except OSError:  # A sandbox may not let us write there.
            return earlier
        with suppress(OSError):
            os.remove(earlier)
    return path
