"""A project's stored sessions, from every client, as one stream. Nothing is changed."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from vaultbrain.checks import kinds
from vaultbrain.checks.effects import Breach, Change, Effects
from vaultbrain.checks.kinds import ChangeKind
from vaultbrain.checks.report import judge
from vaultbrain.clients import CLIENTS, module_of, opencode
from vaultbrain.clients.stored import Called, Entry, Said, Scan, SessionFile, opening
from vaultbrain.errors import VaultError
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import one_line
from vaultbrain.store.checkouts import holds_home, is_within
from vaultbrain.store.location import find_repository
from vaultbrain.store.projects import Project, identify

_NOTE_SEEN = "INSERT OR IGNORE INTO seen VALUES (?, ?)"
_FIRST_SEEN = "SELECT session FROM seen WHERE key = ?"
_SEEN_KIB = 64 << 10  # Keys come in random order, so past this each costs a read and a write.
_LONGEST_CALL = 200
_EDITS_AT_A_TIME = 500
_SESSION_FILES = (".jsonl", ".zst", ".db")


class History:
    """Iterate it for each prompt and tool call, once, and in order within a session.

    `paths` are files or folders to read instead, whatever project they name. Folders that are all
    gone, such as removed worktrees, stand for the sessions that ran there.
    """

    def __init__(
        self,
        project: Project,
        paths: Sequence[str | Path] = (),
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.project, self.progress = project, progress
        self.paths = [Path(path).expanduser() for path in paths]
        self._gone = [os.path.realpath(path) for path in self.paths if not path.exists()]
        if 0 < len(self._gone) < len(self.paths):
            raise self._missing()
        self.forks: dict[str, str] = {}  # A session, and the one whose start it shares.
        self.passed_over: list[str] = []  # Folders that are gone, and may have been worktrees.
        self.sessions = 0
        self.skipped = 0  # Lines that are broken, overlong or of an unknown kind.
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[Entry]:
        scan, sessions = Scan(None if self.paths else self.project, self._gone), set()
        found = list(self._named(scan) if self.paths and not self._gone else _stored(scan))
        # A database with no name spills to disk, so memory is bounded whatever the history.
        with closing(sqlite3.connect("")) as seen:
            seen.execute(f"PRAGMA cache_size = -{_SEEN_KIB}")
            seen.execute("CREATE TABLE seen (key INTEGER PRIMARY KEY, session)")
            for number, file in enumerate(found, 1):
                self.progress(f"Reading sessions: file {number} of {len(found)}")
                try:
                    for entry in file:
                        if not _is_sound(entry):
                            scan.skipped += 1
                        elif seen.execute(_NOTE_SEEN, (entry.key, entry.session)).rowcount:
                            sessions.add(entry.session)
                            yield entry
                        elif isinstance(entry, Said):
                            (first,) = seen.execute(_FIRST_SEEN, (entry.key,)).fetchone()
                            self.forks.setdefault(entry.session, self.forks.get(first, first))
                except (OSError, sqlite3.DatabaseError) as error:
                    self.warnings.append(f"cannot read {file.path}: {error}")
        self.sessions, self.skipped = len(sessions), scan.skipped
        self.passed_over = scan.gone()
        if self._gone and not sessions:
            raise self._missing()

    def _missing(self) -> VaultError:
        cure = "name a session file, or a folder of them"
        return VaultError(f"{self._gone[0]} does not exist; {cure}")

    def _named(self, scan: Scan) -> Iterator[SessionFile]:
        for given in self.paths:
            inside = (path for path in given.rglob("*") if path.suffix in _SESSION_FILES)
            for path in sorted(filter(Path.is_file, inside)) if given.is_dir() else [given]:
                if kind := _kind_of(path):
                    yield kind(path, scan)
                elif path.suffix.lower() != ".md":
                    self.warnings.append(f"{path} holds no session of a known client")


def has_history(project: Project) -> bool:
    """Whether any client has stored a session of this project. Stops at the first."""
    try:
        return any(entry for file in _stored(Scan(project)) for entry in file)
    except (OSError, sqlite3.DatabaseError):
        return False


def _stored(scan: Scan) -> Iterator[SessionFile]:
    for client in map(module_of, CLIENTS):
        yield from (client.Stored(path, scan) for path in client.session_files(scan))


def _kind_of(path: Path) -> type[SessionFile] | None:
    with path.open("rb") as file:
        if file.read(len(opencode.SIGNATURE)) == opencode.SIGNATURE:
            return opencode.Stored
    kinds = [module_of(client).Stored for client in CLIENTS]
    return next((k for record in opening(path) for k in kinds if k.recognises(record)), None)


def _is_sound(entry: Entry) -> bool:
    """Whether the fields that were copied from a line have the types that they should."""
    if not all(isinstance(text, str) and text.isprintable() for text in (entry.session, entry.at)):
        return False
    if isinstance(entry, Said):
        return True
    call = entry.call
    has_texts = isinstance(call.output, str) and isinstance(call.directory, str)
    return (
        has_texts and isinstance(call.exit_code, int | None) and isinstance(call.child, str | None)
    )


@dataclass(frozen=True)
class Finding:
    rule: str
    at: str
    session: str
    check: str
    call: str  # The command or the path, redacted.


class Rehearsal:
    """The calls in stored sessions that the hooks would have found to break these rules."""

    def __init__(self, rules: list[Rule], history: History) -> None:
        self._rules, self._root = rules, history.project.root
        self._roots: dict[str, str] = {}  # By session.
        self._edits: list[tuple[Called, list[Change]]] = []  # Those that wait to be judged.
        self._broken: set[tuple[str, int]] = set()  # A call breaks a rule only once.
        self._lines: set[int] = set()  # Those that were found to break a rule, hashed.
        # By session and rule: what is owed at a commit or a push, which outlasts a turn.
        self._debts: defaultdict[tuple[str, str], kinds.Debts] = defaultdict(dict)
        self.calls = 0
        self._unchecked: dict[str, str] = {}
        self.findings: list[Finding] = []
        # By session: the commands that its current turn has yet to run.
        owed: defaultdict[str, dict[tuple[str, str], Finding]] = defaultdict(dict)
        for entry in history:
            if isinstance(entry, Said):
                self.findings += owed.pop(entry.session, {}).values()
            elif entry.call.command or (entry.call.changes and not entry.call.failed):
                self.calls += 1
                self._judge(entry, owed[entry.session])
        self._judge_edits()
        history.warnings += [
            f"{name} was not checked: {why}" for name, why in self._unchecked.items()
        ]
        self.findings += [found for turn in owed.values() for found in turn.values()]
        self.findings.sort(key=lambda found: found.at)

    def _judge(self, entry: Called, owed: dict[tuple[str, str], Finding]) -> None:
        call = entry.call
        changes = call.whole_changes(has_run=True)[0] if call.original else call.changes
        effects = Effects(self._root_of(entry), call.directory, call.command, changes)
        for rule in self._rules:
            lasting = self._debts[entry.session, rule["id"]]
            changed, skipped = kinds.MUST_RUN.follow(rule, effects, lasting)
            if kinds.MUST_RUN.moments(rule):
                lasting.update(changed)
                self._note(rule, entry, [Breach("must_run", call.command or "") for _ in skipped])
            for text, is_due in () if kinds.MUST_RUN.moments(rule) else changed.items():
                if is_due:
                    paths = ", ".join(dict.fromkeys(change.path for change in effects.changes))
                    owed[rule["id"], text] = _finding(rule, entry, "must_run", paths)
                else:
                    owed.pop((rule["id"], text), None)
            for kind, _ in kinds.parts(rule["check"]):
                if not isinstance(kind, ChangeKind):
                    self._note(rule, entry, kind.breaches(rule, effects))
        if effects.changes:
            self._edits.append((entry, effects.changes))
        if len(self._edits) == _EDITS_AT_A_TIME:
            self._judge_edits()

    def _judge_edits(self) -> None:
        entries, changes = [entry for entry, _ in self._edits], [each for _, each in self._edits]
        for entry, found in zip(entries, judge(self._rules, changes, self._unchecked), strict=True):
            for number, breach in found:
                # `cat > a.py` does not say what the file held, so a line counts only once.
                line = hash((entry.session, number, breach.subject, breach.text))
                is_kept = breach.line and entry.call.command and line in self._lines
                self._lines.add(line)
                self._note(self._rules[number], entry, [] if breach.waived or is_kept else [breach])
        self._edits.clear()

    def _note(self, rule: Rule, entry: Called, breaches: Iterable[Breach]) -> None:
        for breach in breaches:
            if (rule["id"], entry.key) not in self._broken:
                self._broken.add((rule["id"], entry.key))
                self.findings.append(_finding(rule, entry, breach.kind, breach.subject))

    def _root_of(self, entry: Called) -> str:
        """The top of the checkout that a call ran in, which may be another, and gone by now."""
        folder = os.path.normpath(entry.call.directory)
        top, _ = (os.path.isdir(folder) and find_repository(folder)) or ("", "")
        if top and not holds_home(top) and is_within(folder, root := identify(top).root):
            return root
        if is_within(folder, self._root):
            return self._root
        # Take it that the session began at the top, wherever `cd` has led since.
        if not is_within(folder, self._roots.setdefault(entry.session, folder)):
            self._roots[entry.session] = folder
        return self._roots[entry.session]


def _finding(rule: Rule, entry: Called, kind: str, what: str) -> Finding:
    call = one_line(redact(what))[:_LONGEST_CALL]
    return Finding(rule["id"], entry.at, entry.session, kind, call)
