"""Running Git in the vault, whichever repository the caller's environment points at."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from vaultbrain.errors import VaultError
from vaultbrain.records import limits
from vaultbrain.records.redaction import redact
from vaultbrain.store.files import size_of
from vaultbrain.store.location import Location, config_pair

try:
    import git
except ImportError as missing:  # GitPython looks for Git as it loads.
    if missing.name:
        raise
    raise VaultError("Git cannot be run; install Git 2.29 or later, on PATH") from None

SUBMODULE_MODE = "160000"
_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
_OLDEST_GIT = (2, 29)
_TRANSFERS = ("fetch", "push")
_PAUSES = (0.1, 0.3, 0.6, 1.0)
_REF_IN_USE = ("cannot lock ref", "error: fetching ref")  # The second is Git 2.51's wording.
_UNFINISHED = {"MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase"}
_PROGRESS = re.compile(r"^(?:remote: )?(?:\w+ (?:objects|deltas):|Delta comp|Total \d).*\n?", re.M)
_TIMEOUT_SETTING = "VAULTBRAIN_GIT_TIMEOUT"
_UNATTENDED_SECONDS = 45
_AT_A_TERMINAL_SECONDS = 120  # Time to type a passphrase.


class GitFailure(VaultError):
    """Git refused; the message is its own."""


class GitStalled(GitFailure):
    """A remote or a signer gave no sign of life, and Git was stopped."""


class Change(NamedTuple):
    """A path's blob before and after; None where there was no file."""

    path: str
    old: str | None
    new: str | None
    mode: str = "100644"


class Repo:
    def __init__(self, location: Location) -> None:
        _require_recent_git()
        self.location = location
        self._git = git.Git(location.root)
        self._git.update_environment(
            # Inside another repository's hook these five are inherited, and would point Git there.
            GIT_DIR=location.git_dir,
            GIT_COMMON_DIR=location.common_dir,
            GIT_WORK_TREE=location.root,
            GIT_INDEX_FILE=os.path.join(location.git_dir, "index"),
            GIT_OBJECT_DIRECTORY=os.path.join(location.common_dir, "objects"),
            GIT_LITERAL_PATHSPECS="1",
            GIT_OPTIONAL_LOCKS="0",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._git.clear_cache()

    def __eq__(self, other: object) -> bool:
        """So that a commit's listing, cached by repository, outlives the `Repo` that read it."""
        return isinstance(other, Repo) and other.location.git_dir == self.location.git_dir

    def __hash__(self) -> int:
        return hash(self.location.git_dir)

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        """Return Git's output, or raise `GitFailure`."""
        line, env = ["git", *args], dict(env or {})
        command = next(word for word in args if word != "-c" and "=" not in word)
        if command in ("config", "remote"):
            vars(self).pop("config", None)  # It may be about to change.
        if command in _TRANSFERS:
            line.insert(line.index(command) + 1, "--progress")  # `_run_watched` waits on it.
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            if command in (*_TRANSFERS, "ls-remote") or (command == "commit-tree" and "-S" in args):
                env = self._git.environment() | env
                status, output, errors = _run_watched(line, self.location.root, env, source)
            else:
                execute: Any = self._git.execute
                status, output, errors = execute(
                    line,
                    istream=source,
                    env=env,
                    stdout_as_string=False,
                    strip_newline_in_stdout=False,
                    with_extended_output=True,
                    with_exceptions=False,
                )
        if status:
            said = errors.strip() or os.fsdecode(output).strip()
            raise GitFailure(redact(f"git {command} failed in {self.location.root}: {said}"))
        return bytes(output)

    def contend(self, *args: str, lost_race: tuple[str, ...]) -> None:
        """Run a command again, a few times, while its failure has any of these words."""
        for pause in _PAUSES:
            try:
                self.run(*args)
                return
            except GitFailure as failure:
                if not any(words in str(failure) for words in lost_race):
                    raise
                time.sleep(pause)
        self.run(*args)

    def fetch(self, *args: str) -> None:
        """An editor's fetch, or the push of a command that was killed, may move the same refs."""
        self.contend("fetch", "-q", "--no-tags", *args, lost_race=_REF_IN_USE)

    def text(self, *args: str, **options: Any) -> str:
        return os.fsdecode(self.run(*args, **options)).strip()

    def attempt(self, *args: str) -> str | None:
        """Return Git's output, or None for a question whose answer is no."""
        try:
            return self.text(*args)
        except GitFailure:
            return None

    def fields(self, *args: str, **options: Any) -> list[str]:
        """Return output that was asked for with `-z`."""
        return os.fsdecode(self.run(*args, **options)).split("\0")[:-1]

    def resolve(self, revision: str) -> str | None:
        commit = revision + "^{commit}"
        return self.attempt("rev-parse", "-q", "--verify", "--end-of-options", commit)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer) is not None

    def branch(self) -> str:
        """Return the checked-out branch's name."""
        if ref := self.location.head_ref():
            return ref.removeprefix("refs/heads/")
        self.require_settled()
        raise VaultError("the vault is not on a branch; check one out with `git switch`")

    def require_settled(self) -> None:
        """Refuse to go on in the middle of a person's merge or rebase."""
        for marker, operation in _UNFINISHED.items():
            if os.path.exists(os.path.join(self.location.git_dir, marker)):
                raise VaultError(
                    f"a Git {operation} is under way in the vault; finish it first, or run "
                    f"`git {operation} --abort` there and catch up with `vaultbrain sync`"
                )

    @cached_property
    def config(self) -> dict[str, str]:
        """Git's settings, read once. A key's first and last parts are in lower case."""
        return dict(map(config_pair, self.fields("config", "--list", "-z")))

    def remote(self) -> str | None:
        """Return the name of the remote that the vault is shared through."""
        names = re.findall(r"^remote\.(.+)\.url$", "\n".join(self.config), re.M)
        return "origin" if "origin" in names else min(names, default=None)

    def blob(self, name: str) -> bytes:
        try:
            return self._git.get_object_data(name)[3]
        except ValueError:
            raise GitFailure(f"Git cannot read the object {name}; try `git fsck`") from None

    def bounded(self, name: str, path: str) -> bytes:
        """Read a file that a person may have made. Of one past its limit, enough to tell so."""
        if (data := self._read(name, path)) is None:
            raise GitFailure(f"Git cannot read {path} (object {name}); try `git fsck`")
        return data

    def blob_at(self, commit: str, path: str) -> bytes | None:
        return self._read(f"{commit}:{path}", path)

    def _read(self, name: str, path: str) -> bytes | None:
        try:
            _, kind, _, stream = self._git.stream_object_data(name)
        except ValueError:
            return None
        data = stream.read(limits.for_path(path) + 1)
        while stream.read(1 << 20):
            pass
        return data if os.fsdecode(kind) == "blob" else None

    def changes(self, old: str, new: str) -> list[Change]:
        """Compare two commits. An empty `old` has no files."""
        raw = self.fields("diff-tree", "-r", "-z", "--no-renames", old or _EMPTY_TREE, new)
        return list(parse_changes(raw))


def init_repository(path: str) -> None:
    """Start a repository on the user's default branch, or on `main`."""
    os.makedirs(os.path.join(path, ".git"), exist_ok=True)
    with Repo(Location(path)) as repo:
        branch = repo.config.get("init.defaultbranch") or "main"
        repo.run("init", "--quiet", "--object-format=sha1", f"--initial-branch={branch}")


@cache
def _require_recent_git() -> None:
    if (found := git.Git().version_info) < _OLDEST_GIT:
        wanted, version = (".".join(map(str, numbers)) for numbers in (_OLDEST_GIT, found))
        raise VaultError(f"this is Git {version}, and {wanted} or later is needed; upgrade Git")


def quoted(path: str) -> bytes:
    """Write a path as Git reads one from a line, whatever characters it has."""
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))


def parse_changes(raw: list[str]) -> Iterator[Change]:
    """Read Git's raw diff format."""
    for header, path in zip(raw[::2], raw[1::2], strict=True):
        _, mode, old, new, _ = header.split()
        yield Change(path, old if old.strip("0") else None, new if new.strip("0") else None, mode)


def _run_watched(
    command: list[str], folder: str, env: Mapping[str, str], stdin: IO[bytes]
) -> tuple[int, bytes, str]:
    """Run a command that waits on a remote or a signer. Return its status, output and errors.

    It holds the vault meanwhile, so once it shows no sign of life it is stopped, with
    `GitStalled`. A slow transfer is never stopped, however long it takes.
    """
    attended = _is_attended()
    patience = _patience(attended)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        errors, received = Path(scratch, "errors"), Path(scratch, "received")
        with (
            errors.open("wb") as sink,
            subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, **env, "LC_ALL": "C", "GIT_TRACE_PACKFILE": str(received)},
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=sink,
                # Its own group can be stopped whole, but could not ask for a passphrase.
                start_new_session=not attended,
            ) as process,
        ):
            try:
                output = _output(process, (str(errors), str(received)), patience)
            except BaseException:
                _stop(process, has_own_group=not attended)
                raise
        said = errors.read_text(encoding="utf-8", errors="replace")
    return process.returncode, output, _PROGRESS.sub("", said)


def _output(process: subprocess.Popen[bytes], signs: Sequence[str], patience: float) -> bytes:
    written, last_sign = 0, time.monotonic()
    while True:
        try:
            return process.communicate(timeout=min(1, patience))[0]
        except subprocess.TimeoutExpired:
            if (size := size_of(*signs)) != written:
                written, last_sign = size, time.monotonic()
            elif time.monotonic() - last_sign >= patience:
                raise GitStalled(
                    f"Git was stopped: no answer for {patience:g} seconds. Nothing is lost; "
                    f"try again, or set {_TIMEOUT_SETTING} to wait longer"
                ) from None


def _stop(process: subprocess.Popen[bytes], *, has_own_group: bool) -> None:
    """Stop Git and its helpers. Git removes its own lock files on SIGTERM."""
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    elif has_own_group:
        os.killpg(process.pid, signal.SIGTERM)
    process.terminate()


def _is_attended() -> bool:
    if sys.platform == "win32":  # There a person signs in through a window, terminal or not.
        return os.environ.get("GCM_INTERACTIVE") != "never"
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True


def _patience(attended: bool) -> float:
    if not (given := os.environ.get(_TIMEOUT_SETTING, "").strip()):
        return _AT_A_TERMINAL_SECONDS if attended else _UNATTENDED_SECONDS
    if not re.fullmatch(r"\d*\.?\d+", given) or not float(given):
        raise VaultError(f"{_TIMEOUT_SETTING} is {given!r}; give a number of seconds, such as 300")
    return float(given)
