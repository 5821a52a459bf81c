"""Reading a project's changes from Git: uncommitted, staged, since a base, or commit by commit.

The repository may be a stranger's. Only plumbing is used, and nothing that its settings or
attributes name is run. Hooks come here before a commit, so GitPython is not loaded.
"""

import os
import stat
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from vaultbrain.checks.effects import Change, Work
from vaultbrain.errors import VaultError
from vaultbrain.records.text import one_line
from vaultbrain.store.files import read_if_present

LARGEST_FILE = 2 << 20
BINARY, LARGE, LINK, SUBMODULE = "binary file", "large file", "link", "submodule"

_NOT_TEXT = {"120000": LINK, "160000": SUBMODULE}
_RAW = ("--raw", "-z", "-r", "-M", "--relative", "--no-abbrev", "--ignore-submodules=dirty")
_NO_HOOKS = ("-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
_PROGRAMS = r"^filter\.|\.(sshcommand|askpass|helper|uploadpack|alternaterefscommand)$"
_COMMITS_AT_A_TIME = 50
_SNIFFED = 8000  # As in Git, a file is binary if it has a NUL this early.
_SECONDS = 600
_DEEPEN = "run `git fetch --unshallow`, or in a workflow check out with `fetch-depth: 0`"


class File(NamedTuple):
    """One changed file, with the ids of its blobs. An id is empty where there is no file."""

    path: str
    old: str = ""
    new: str = ""
    moved_from: str | None = None
    not_text: str = ""  # `LINK` or `SUBMODULE`, if it is one.
    on_disk: bool = False  # Its new text is in the checkout, and Git may not have it.


class Diff(NamedTuple):
    files: list[File]
    commit: str = ""
    # In a merge, the same work against each other parent. What is in any parent is not new.
    others: Sequence[list[File]] = ()


class Repository:
    """Paths run from `root`, which may be a folder within the repository."""

    def __init__(self, root: str, seconds: float = _SECONDS) -> None:
        self.root, self._seconds = root, seconds

    def staged(self) -> list[Diff]:
        index = ("diff-index", "--cached", "--ita-invisible-in-index")
        first, *others = (self._files(*index, parent) for parent in self._parents())
        return [Diff(first, others=others)]

    def uncommitted(self) -> list[Diff]:
        listed = self._git("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")[:-1]
        untracked = list(map(os.fsdecode, listed))
        first, *others = (self._against(parent, untracked) for parent in self._parents())
        return [Diff(first, others=others)]

    def merge_base(self, ref: str) -> str:
        if base := self._git("merge-base", self.commit(ref), self.commit("HEAD"), may_fail=True):
            return base.decode().strip()
        raise self._lacks(f"HEAD and {one_line(ref)} have no commit in common", "name another base")

    def since(self, ref: str) -> list[Diff]:
        return [Diff(self._files("diff-tree", self.merge_base(ref), "HEAD"))]

    def in_the_merge(self, ours: File, theirs: File) -> list[bytes]:
        """All of a file, however large: where the two sides parted, on each side, and as merged."""
        base = self._git("merge-base", "HEAD", "MERGE_HEAD", may_fail=True).decode().strip()
        blobs = (ours.old, theirs.old, ours.new)
        *sides, merged = (self._git("cat-file", "blob", blob) if blob else b"" for blob in blobs)
        if ours.on_disk:
            merged = read_if_present(os.path.join(self.root, ours.path)) or b""
        return [(base and self.file_at(base, ours.path)) or b"", *sides, merged]

    def history(self, number: int, ref: str = "HEAD") -> list[Diff]:
        """The last commits that are not merges, newest first."""
        if not self._resolved(ref):
            return []
        listed = self._git("rev-list", "--no-merges", f"-n{min(number, 1 << 30)}", ref, "--")
        commits = listed.decode().split()
        if cut := [at for at, commit in enumerate(commits) if commit in self._cut_off]:
            raise VaultError(f"this shallow clone can show only {cut[0]} commits; {_DEEPEN}")
        files = _parsed(self._git("diff-tree", *_RAW, "--root", "--stdin", given=listed))
        return [Diff(files.get(commit, []), commit) for commit in commits]

    def touching(self, paths: list[str]) -> list[Diff]:
        """What each commit did to these files and folders, newest first."""
        listed = self._git("rev-list", "--no-merges", "--topo-order", "HEAD", "--", *paths)
        output = self._git("diff-tree", *_RAW, "--root", "--stdin", "--", *paths, given=listed)
        return [Diff(files, commit) for commit, files in _parsed(output).items()]

    def holding(self, commits: dict[str, str]) -> set[str]:
        """Those of the paths that the commit given for each has, as a file or a folder."""
        asked = _lines(f"{commit}:./{path}" for path, commit in commits.items())
        answers = self._git("cat-file", "--batch-check=found", given=asked).splitlines()
        return {path for path, answer in zip(commits, answers, strict=True) if answer == b"found"}

    def ignored(self, paths: set[str]) -> set[str]:
        """Those that Git would ignore, as a file or as a folder. They need not exist."""
        asked = os.fsencode("".join(f"./{path}\0./{path}/\0" for path in paths))
        command = ("--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin")
        found = os.fsdecode(self._git(*command, given=asked, may_fail=True)).split("\0")
        return {path for path in paths if f"./{path}" in found or f"./{path}/" in found}

    def days(self, commits: set[str]) -> dict[str, str]:
        """The day on which each was committed."""
        command = ("rev-list", "--no-walk", "--format=%cs", "--stdin")
        words = self._git(*command, given=_lines(commits)).decode().split()  # "commit", id, day.
        return dict(zip(words[1::3], words[2::3], strict=True))

    def commit(self, ref: str) -> str:
        if found := self._resolved(ref):
            return found
        raise self._lacks(f"there is no commit {one_line(ref)} here", "fetch it, or check its name")

    def _lacks(self, what: str, cure: str) -> VaultError:
        shallow = f"this clone is shallow: {_DEEPEN}"
        return VaultError(f"{what}; {shallow if self._cut_off else cure}")

    def file_at(self, ref: str, path: str) -> bytes | None:
        """What a commit holds at that path, or where a link there leads, if it is a file."""
        asked = _lines([f"{self.commit(ref)}:./{path}"])
        answer = self._git("cat-file", "--batch=%(objecttype)", "--follow-symlinks", given=asked)
        kind, _, content = answer.partition(b"\n")
        return content[:-1] if kind == b"blob" else None

    def loaded(
        self, groups: Sequence[list[File]], wanted: Callable[[str], bool]
    ) -> Iterator[list[Work]]:
        """The wanted files of each group, with their texts, in batches that fit in memory."""
        groups = [
            [file for file in files if wanted(file.path) or wanted(file.moved_from or file.path)]
            for files in groups
        ]
        for start in range(0, len(groups), _COMMITS_AT_A_TIME):
            batch = groups[start : start + _COMMITS_AT_A_TIME]
            readable = [file for files in batch for file in files if not file.not_text]
            texts = self._texts({blob for f in readable for blob in (f.old, f.new) if blob})
            yield [Work([self._change(file, texts) for file in files]) for files in batch]

    def _change(self, file: File, texts: dict[str, str]) -> Change:
        versions, unread = [texts.get(file.old), texts.get(file.new)], file.not_text
        if file.on_disk and not unread:
            with open(os.path.join(self.root, file.path), "rb") as stream:
                data = stream.read(LARGEST_FILE + 1)
            versions[1] = _decoded(data) if len(data) <= LARGEST_FILE else None
        if not unread and None in versions:
            unread = LARGE
        if not unread and any("\0" in (text or "")[:_SNIFFED] for text in versions):
            unread = BINARY
        before, after = ("" if unread else text or "" for text in versions)
        is_gone = not (file.new or file.on_disk)
        return Change(file.path, before, None if is_gone else after, file.moved_from, unread=unread)

    def _sizes(self, blobs: set[str]) -> dict[str, int]:
        sizes, listed = {}, self._git("cat-file", "--batch-check", given=_lines(blobs))
        for blob, *_, size in map(str.split, listed.decode().splitlines()):
            if not size.isdigit():
                raise VaultError(f"this clone lacks the file {blob}; run `git fetch --refetch`")
            sizes[blob] = int(size)
        return sizes

    def _texts(self, blobs: set[str]) -> dict[str, str]:
        """Those that are too large are left out."""
        sizes = {blob: size for blob, size in self._sizes(blobs).items() if size <= LARGEST_FILE}
        output, end = self._git("cat-file", "--batch", given=_lines(sizes)), -1
        texts = {"": ""}
        for blob, size in sizes.items():
            start = output.index(b"\n", end + 1) + 1
            end = start + size
            texts[blob] = _decoded(output[start:end])
        return texts

    def _against(self, parent: str, untracked: list[str]) -> list[File]:
        """The checkout against a commit. Git lists each file that was touched, changed or not."""
        files = {file.path: file for file in self._files("diff-index", parent)}
        for path in untracked:
            name = path.removesuffix("/")  # Git lists a repository within this one as a folder.
            files[name] = self._on_disk(File(name, files[name].old if name in files else ""))
        deleted = {f.old: f.path for f in files.values() if not (f.new or f.on_disk)}
        # Only its blob's id shows that a file is unchanged, or is a deleted one under a new name.
        unsure = [f for f in files.values() if f.on_disk and not f.not_text and (f.old or deleted)]
        for file, blob in zip(unsure, self._blob_ids(unsure), strict=True):
            if blob == file.old and not file.moved_from:
                del files[file.path]
            elif not file.old and blob in deleted:
                source = files.pop(deleted.pop(blob))
                files[file.path] = file._replace(old=blob, moved_from=source.path)
        return list(files.values())

    def _blob_ids(self, files: list[File]) -> list[str]:
        """The ids that these files would have if they were added now."""
        paths = (os.fsencode(os.path.join(os.path.abspath(self.root), f.path)) for f in files)
        quoted = b"".join(b'"%s"\n' % b"".join(b"\\%03o" % byte for byte in p) for p in paths)
        return self._git("hash-object", "--stdin-paths", given=quoted).decode().split()

    def _on_disk(self, file: File) -> File:
        mode = os.lstat(os.path.join(self.root, file.path)).st_mode
        not_text = SUBMODULE if stat.S_ISDIR(mode) else "" if stat.S_ISREG(mode) else LINK
        return file._replace(not_text=file.not_text or not_text, on_disk=True)

    def _files(self, command: str, *args: str) -> list[File]:
        files = _parsed(self._git(command, *_RAW, *args, "--")).get("", [])
        return [self._on_disk(file) if file.on_disk else file for file in files]

    def _parents(self) -> list[str]:
        """What the next commit will descend from. The first commit is compared with nothing."""
        head = self._resolved("HEAD") or self._git("hash-object", "-t", "tree", os.devnull).decode()
        return [head.strip(), *self._listed_in("MERGE_HEAD")]

    @cached_property
    def _cut_off(self) -> list[str]:
        """The commits whose parents a shallow clone lacks."""
        return [
            commit
            for commit in self._listed_in("shallow")
            if b"\nparent " in self._git("cat-file", "commit", commit).partition(b"\n\n")[0]
        ]

    def _listed_in(self, name: str) -> list[str]:
        found = os.fsdecode(self._git("rev-parse", "--git-path", name)).removesuffix("\n")
        if not os.path.isfile(path := os.path.join(self.root, found)):
            return []
        with open(path, encoding="ascii", errors="replace") as file:
            return [word for word in file.read().split() if word.isalnum()]

    def _resolved(self, ref: str) -> str:
        if ref.startswith("-"):
            return ""
        found = self._git("rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}", may_fail=True)
        return found.decode().strip()

    @cached_property
    def _environment(self) -> dict[str, str]:
        """Turns off each program that Git's settings name."""
        listing = ("config", "-z", "--show-scope", "--name-only", "--get-regexp", _PROGRAMS)
        fields = os.fsdecode(self._run(listing, dict(os.environ), may_fail=True)).split("\0")
        keys = list(zip(fields[::2], fields[1::2], strict=False))
        filters = [key for _, key in keys if key.startswith("filter.")]
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)  # The caller's own settings stay.
        settings = {"GIT_CONFIG_COUNT": str(first + len(filters)), "GIT_OPTIONAL_LOCKS": "0"}
        for at, name in enumerate(filters, first):
            settings |= {f"GIT_CONFIG_KEY_{at}": name, f"GIT_CONFIG_VALUE_{at}": ""}
        # A partial clone fetches what it lacks, unless its own settings name a program for that.
        if any(scope in ("local", "worktree") and key not in filters for scope, key in keys):
            settings["GIT_ALLOW_PROTOCOL"] = "none"
        return {"GIT_ALLOW_PROTOCOL": "file:http:https:ssh", **os.environ, **settings}

    def _git(self, *args: str, given: bytes | None = None, may_fail: bool = False) -> bytes:
        """`may_fail` allows the exit code 1, by which Git says that there is no such thing."""
        return b"" if given == b"" else self._run(args, self._environment, may_fail, given or b"")

    def _run(
        self, args: Sequence[str], env: dict[str, str], may_fail: bool, given: bytes = b""
    ) -> bytes:
        try:
            done = subprocess.run(
                ["git", "-C", self.root, "--literal-pathspecs", *_NO_HOOKS, *args],
                input=given,
                env=env,
                capture_output=True,
                timeout=self._seconds,
            )
        except FileNotFoundError:
            raise VaultError("Git cannot be run; install it, on PATH") from None
        except subprocess.TimeoutExpired:
            raise VaultError(f"git {args[0]} did not end in {self._seconds} seconds") from None
        if done.returncode and not (may_fail and done.returncode == 1):
            said = one_line(done.stderr.decode(errors="replace"))
            if "not a git repository" in said:
                raise VaultError(f"{self.root} is not in a Git repository; run this in a checkout")
            if "promisor remote" in said:
                raise VaultError("this partial clone lacks files; check a clone with no --filter")
            raise VaultError(f"git {args[0]} failed in {self.root}: {said}")
        return done.stdout


def _parsed(output: bytes) -> dict[str, list[File]]:
    """Read Git's raw format: the files under each commit's id, or under "" if it names none."""
    found: dict[str, list[File]] = {}
    commit, fields = "", map(os.fsdecode, output.split(b"\0")[:-1])
    for field in fields:
        if not field.startswith(":"):
            commit = field
            continue
        old_mode, new_mode, old, new, status = field[1:].split()
        source = next(fields) if status.startswith("R") else None
        path = next(fields)
        if status == "U":
            raise VaultError(f"{one_line(path)} has a conflict; resolve it, and `git add` it")
        old, new = (blob if blob.strip("0") else "" for blob in (old, new))
        if old_mode in _NOT_TEXT and status == "T":
            old_mode, old = new_mode, ""  # A file has taken the place of a link: all of it is new.
        not_text = _NOT_TEXT.get(new_mode) or _NOT_TEXT.get(old_mode, "")
        on_disk = status != "D" and not new
        found.setdefault(commit, []).append(File(path, old, new, source, not_text, on_disk))
    return found


def _lines(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))


def _decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")
