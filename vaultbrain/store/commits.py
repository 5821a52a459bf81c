"""The files of a commit, drafts of the next ones, writing those, and reading the log.

No branch moves here: see `landing`.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, lru_cache

from vaultbrain.errors import VaultError
from vaultbrain.records.text import one_line
from vaultbrain.store.location import OFF
from vaultbrain.store.repo import Change, GitFailure, Repo, parse_changes, quoted

NAME, EMAIL = "vaultbrain", "vaultbrain@localhost"
STAGE_TRAILER, RUN_TRAILER = "Vaultbrain-Stage", "Vaultbrain-Run"
_TRAILERS = [f"%(trailers:key={key},valueonly)" for key in (RUN_TRAILER, STAGE_TRAILER)]
_FORMAT = ["%H", "%P", "%an", "%ae", "%aI", *_TRAILERS, "%B"]
# fast-import needs a branch to commit to. One that is reset at the end is never written.
_BRANCH = b"refs/vaultbrain-draft"


class Tree:
    """A commit's files. `commit` is an id, never a branch; an empty one has no files."""

    def __init__(self, repo: Repo, commit: str) -> None:
        self.repo = repo
        self.commit = commit

    @cached_property
    def blobs(self) -> Mapping[str, str]:
        return _listing(self.repo, self.commit) if self.commit else {}

    def read(self, path: str) -> bytes | None:
        if "blobs" not in vars(self) and self.commit and path.isprintable():
            return self.repo.blob_at(self.commit, path)  # One file is not worth a listing.
        blob = self.blobs.get(path)
        return None if blob is None else self.repo.bounded(blob, path)

    def paths(self, folder: str = "") -> list[str]:
        """Return the files under a folder, in order."""
        return _under(folder, self.blobs)


@dataclass
class PlannedCommit:
    subject: str
    body: str
    trailers: Mapping[str, str]
    changes: dict[str, bytes | None]
    author: Mapping[str, str] = field(default_factory=dict)
    """Git's author variables, for a person's commit that is being replayed."""
    stored: list[Change] = field(default_factory=list)
    """More changes, whose blobs Git holds already."""


@dataclass
class Draft:
    """A tree with changes on top, grouped into commits by `checkpoint`."""

    base: Tree
    planned: list[PlannedCommit] = field(default_factory=list)
    changed: dict[str, bytes | None] = field(default_factory=dict)
    _open: dict[str, bytes | None] = field(default_factory=dict)  # Since the last checkpoint.

    def read(self, path: str) -> bytes | None:
        return self.changed[path] if path in self.changed else self.base.read(path)

    def paths(self, folder: str = "") -> list[str]:
        found = _under(folder, {*self.base.paths(folder), *self.changed})
        return [path for path in found if self.changed.get(path, b"") is not None]

    def write(self, path: str, data: bytes | None) -> None:
        if {"", ".", "..", ".git"} & set(path.lower().split("/")):
            raise ValueError(f"{path!r} is not a path inside the vault")
        if path in self.changed:
            same = self.changed[path] == data
        else:
            same = self.base.blobs.get(path) == (None if data is None else blob_id(data))
        if not same:
            self.changed[path] = self._open[path] = data

    def delete(self, path: str) -> None:
        self.write(path, None)

    def move(self, old: str, new: str) -> None:
        self.write(new, self.read(old))
        self.delete(old)

    def checkpoint(
        self, subject: str, body: str = "", trailers: Mapping[str, str] | None = None
    ) -> bool:
        """Close what has changed since the last checkpoint as one commit, if anything has."""
        if not self._open:
            return False
        self.planned.append(PlannedCommit(subject, body, trailers or {}, self._open))
        self._open = {}
        return True

    def amend(self) -> None:
        """Add what has changed since the last checkpoint to that commit."""
        self.planned[-1].changes |= self._open
        self._open = {}


Files = Tree | Draft  # Either can be read and listed.


@lru_cache(maxsize=2)
def _listing(repo: Repo, commit: str) -> dict[str, str]:
    """One command often opens a commit several times, and a commit never changes."""
    split = (entry.partition("\t") for entry in repo.fields("ls-tree", "-r", "-z", commit))
    return {path: about.rpartition(" ")[2] for about, _, path in split if " blob " in about}


def _under(folder: str, paths: Iterable[str]) -> list[str]:
    prefix = folder.rstrip("/") + "/" if folder else ""
    return sorted(path for path in paths if path.startswith(prefix))


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%s" % (len(data), data), usedforsecurity=False).hexdigest()


def build(draft: Draft, now: datetime, *, sign: bool = True) -> list[str]:
    """Return the ids of the draft's planned commits, each the parent of the next."""
    repo, parent = draft.base.repo, draft.base.commit
    identity = _identity(repo, now)
    script = [b"reset %s\nfrom %s\n" % (_BRANCH, parent.encode())] if parent else []
    for mark, plan in enumerate(draft.planned, 1):
        script += _import_commands(plan, mark, identity | {**plan.author})
    script.append(b"reset %s\ndone\n" % _BRANCH)
    # Loose objects get good deltas when Git packs them; a pack from fast-import keeps poor ones.
    # And on macOS or Windows it would take `Notes/` and `notes/` for one folder.
    settings = ("-c", "fastimport.unpackLimit=2000", "-c", "core.ignoreCase=false")
    made = repo.text(*settings, "fast-import", "--quiet", "--done", stdin=b"".join(script)).split()
    if sign and repo.config.get("commit.gpgsign", "").lower() not in ("", *OFF):
        for at, plan in enumerate(draft.planned):
            parent = made[at] = _signed(repo, made[at], parent, plan, identity)
    return made


def store_blob(repo: Repo, data: bytes) -> str:
    return repo.text("hash-object", "-w", "--stdin", stdin=data)


def _import_commands(plan: PlannedCommit, mark: int, who: Mapping[str, str]) -> Iterator[bytes]:
    yield b"commit %s\nmark :%d\n" % (_BRANCH, mark)
    for role in ("AUTHOR", "COMMITTER"):
        name, email = who[f"GIT_{role}_NAME"], who[f"GIT_{role}_EMAIL"]
        date = datetime.fromisoformat(who[f"GIT_{role}_DATE"])
        yield os.fsencode(f"{role.lower()} {name} <{email}> {date.timestamp():.0f} {date:%z}\n")
    yield _data(_message(plan))
    # Deletions come first, since a folder may take a deleted file's name.
    deleted = [path for path, data in plan.changes.items() if data is None]
    for path in deleted + [change.path for change in plan.stored if not change.new]:
        yield b"D %s\n" % quoted(path)
    for path, data in plan.changes.items():
        if data is not None:
            yield b"M 100644 inline %s\n%s" % (quoted(path), _data(data))
    for path, _, blob, mode in plan.stored:
        if blob:
            yield b"M %s %s %s\n" % (mode.encode(), blob.encode(), quoted(path))
    yield b"\nget-mark :%d\n" % mark


def _data(data: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(data), data)


def _signed(repo: Repo, commit: str, parent: str, plan: PlannedCommit, who: dict[str, str]) -> str:
    """Make a commit again with a signature, which fast-import cannot give it."""
    command = ["-c", "i18n.commitEncoding=UTF-8", "commit-tree", commit + "^{tree}", "-S"]
    command += ["-p", parent] if parent else []
    try:
        return repo.text(*command, stdin=_message(plan), env=who | {**plan.author})
    except GitFailure as failure:
        raise VaultError(
            f"{failure}\nGit is set to sign commits (commit.gpgsign), and could not. Nothing was "
            "changed: unlock or mend the signing key, then run this again."
        ) from None


def _identity(repo: Repo, now: datetime) -> dict[str, str]:
    """The product is the author. The user commits, if Git knows who that is, so signing works."""
    date = datetime.fromtimestamp(max(0, int(now.timestamp())), UTC).isoformat()
    name, email = _committer(repo, "name"), _committer(repo, "email")
    if not (name and email):
        name, email = NAME, EMAIL
    return _variables("AUTHOR", NAME, EMAIL, date) | _variables("COMMITTER", name, email, date)


def _variables(role: str, name: str, email: str, date: str) -> dict[str, str]:
    return {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": email, f"GIT_{role}_DATE": date}


def _committer(repo: Repo, part: str) -> str:
    """The `name` or `email` that Git would use, less what a commit's header cannot hold."""
    configured = repo.config.get(f"committer.{part}") or repo.config.get(f"user.{part}", "")
    given = os.environ.get(f"GIT_COMMITTER_{part.upper()}") or configured
    return re.sub("[<>\n]", "", given).strip()


def _message(plan: PlannedCommit) -> bytes:
    trailers = "\n".join(f"{key}: {one_line(value)}" for key, value in plan.trailers.items())
    paragraphs = [one_line(plan.subject), plan.body.strip(), trailers]
    # fast-import takes a NUL, but the rest of Git would read no further, and so miss the trailers.
    return ("\n\n".join(filter(None, paragraphs)) + "\n").replace("\0", "").encode()


@dataclass(frozen=True)
class LogEntry:
    commit: str
    parents: list[str]
    author: dict[str, str]  # As the variables that make Git write the same author again.
    run: str  # The number of the heartbeat that the commit says it belongs to, if any.
    stage: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def run_key(self) -> tuple[str, str]:
        """What the commits of one run share. Two clones may each have made a run of one number."""
        return self.run, self.author["GIT_AUTHOR_DATE"]


def read_log(repo: Repo, revisions: str, *paths: str) -> list[LogEntry]:
    """Return commits, each after its parents."""
    return _log(repo, revisions, "--", *paths)


def landed(repo: Repo, known: str) -> list[list[LogEntry]]:
    """Return each commit that vaultbrain moved this clone's branch to, oldest first.

    Each comes last in a list of its run's commits. Those that `known` holds are left out. The
    pins and the reflog still have a commit that was since amended, squashed or rebased.
    """
    asked = ("log", "-g", "--no-show-signature", "--format=%H %gs", "HEAD", "--")
    moves = (line.partition(" ") for line in (repo.attempt(*asked) or "").splitlines())
    tips = dict.fromkeys([*(commit for commit, _, why in moves if why == NAME), *_pinned(repo)])
    stdin = "".join(f"{name}\n" for name in (*tips, f"^{known}")).encode()
    found = {entry.commit: entry for entry in _log(repo, "--stdin", stdin=stdin)} if tips else {}
    runs = [[found[tip]] for tip in reversed(tips) if tip in found]
    for run in runs:
        while run[0].run and (parent := found.get(next(iter(run[0].parents), ""))):
            if parent.run_key != run[0].run_key:
                break
            run.insert(0, parent)
    return runs


def pin(repo: Repo, commit: str) -> None:
    """Keep a commit for `landed` until the remote has its runs: the reflog forgets in time."""
    if not repo.remote():
        return
    if repo.text("for-each-ref", "--count=1", "--contains", commit, "refs/remotes/"):
        unpin(repo)
    else:
        repo.run("update-ref", _pins(repo) + commit, commit)


def unpin(repo: Repo) -> None:
    if lines := [f"delete {_pins(repo)}{commit}\n" for commit in _pinned(repo)]:
        repo.run("update-ref", "--stdin", stdin=os.fsencode("".join(lines)))


def _pinned(repo: Repo) -> list[str]:
    return repo.text("for-each-ref", "--format=%(objectname)", _pins(repo)).split()


def _pins(repo: Repo) -> str:
    return f"refs/vaultbrain/{repo.branch()}/"


def changes_by_commit(repo: Repo, commits: Iterable[str]) -> dict[str, list[Change]]:
    """Return what each commit changed, through one process. A merge changes nothing here."""
    raw: dict[str, list[str]] = {commit: [] for commit in commits}
    stdin = "".join(f"{commit}\n" for commit in raw).encode()
    fields = iter(repo.fields("diff-tree", "--stdin", "-r", "-z", "--no-renames", stdin=stdin))
    current: list[str] = []
    for part in fields:
        if part.startswith(":"):
            current += (part, next(fields))
        else:
            current = raw[part]
    return {commit: list(parse_changes(entries)) for commit, entries in raw.items()}


def _log(repo: Repo, *revisions: str, stdin: bytes = b"") -> list[LogEntry]:
    options = ["-z", "--topo-order", "--reverse", "--no-show-signature", "--encoding=UTF-8"]
    options.append("--format=" + "%x00".join(_FORMAT))
    fields = repo.fields("log", *options, *revisions, stdin=stdin)
    entries = []
    for start in range(0, len(fields), len(_FORMAT)):
        commit, parents, name, email, date, run, stage, text = fields[start : start + len(_FORMAT)]
        author = _variables("AUTHOR", name, email, date)
        entries.append(LogEntry(commit, parents.split(), author, run.strip(), stage.strip(), text))
    return entries
