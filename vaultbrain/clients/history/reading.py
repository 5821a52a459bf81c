"""A project's stored sessions, from every client, as one stream. Nothing is changed."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from vaultbrain.checks.effects import Effects
from vaultbrain.checks.kinds import MUST_RUN, Breach, Debts, judge
from vaultbrain.clients import CLIENTS, module_of, opencode
from vaultbrain.clients.stored import Called, Entry, Said, Scan, SessionFile, opening
from vaultbrain.errors import VaultError
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import one_line
from vaultbrain.store.checkouts import holds_home, is_within
from vaultbrain.store.location import find_repository
from vaultbrain.store.projects import Project, identify

_LONGEST_CALL = 200
_ENTRIES_AT_A_TIME = 500  # They share one run of ast-grep.
_MISSING = "{} does not exist; name a session file, or a folder of them"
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
            raise VaultError(_MISSING.format(self._gone[0]))
        self._forks: dict[str, str] = {}  # A session, and the one whose start it shares.
        self.passed_over: list[str] = []  # Folders that are gone, and may have been worktrees.
        self.sessions = 0
        self.skipped = 0  # Lines that are broken, overlong or of an unknown kind.
        self.warnings: list[str] = []

    def __iter__(self) -> Iterator[Entry]:
        scan = Scan(None if self.paths else self.project, self._gone)
        found = list(self._named(scan) if self.paths and not self._gone else _stored(scan))
        # A database with no name spills to disk, so memory is bounded whatever the history.
        with closing(sqlite3.connect("")) as seen:
            seen.execute("CREATE TABLE seen (key INTEGER PRIMARY KEY, session)")
            for number, file in enumerate(found, 1):
                self.progress(f"Reading sessions: file {number} of {len(found)}")
                try:
                    yield from self._unseen(file, seen)
                except (OSError, sqlite3.DatabaseError) as error:
                    self.warnings.append(f"cannot read {file.path}: {error}")
            (self.sessions,) = seen.execute("SELECT count(DISTINCT session) FROM seen").fetchone()
        self.skipped, self.passed_over = scan.skipped, scan.gone()
        if self._gone and not self.sessions:
            raise VaultError(_MISSING.format(self._gone[0]))

    def _unseen(self, file: SessionFile, seen: sqlite3.Connection) -> Iterator[Entry]:
        """`seen` has the key of each entry so far, with the session in which it was first read."""
        for entry in file:
            row = entry.key, entry.session
            if not _is_sound(entry):
                file.scan.skipped += 1
            elif seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", row).rowcount:
                yield entry
            elif isinstance(entry, Said):
                [[first]] = seen.execute("SELECT session FROM seen WHERE key = ?", [entry.key])
                self._forks.setdefault(entry.session, self.parent(first))

    def parent(self, session: str) -> str:
        """A fork and its parent count as one session, whatever is said again in either."""
        return self._forks.get(session, session)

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
    has_code = isinstance(call.exit_code, int | None)
    return has_texts and has_code and isinstance(call.child, str | None)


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
        self._rules, self._history = rules, history
        self._roots: dict[str, str] = {}  # By session.
        self._lines: set[tuple[str, ...]] = set()  # Those that were found to break a rule.
        # By session and rule: what is owed at a commit or a push, which outlasts a turn.
        self._debts: defaultdict[tuple[str, str], Debts] = defaultdict(dict)
        # By session: the rules and commands that its current turn has yet to run.
        self._owed: defaultdict[str, dict[tuple[str, str], Finding]] = defaultdict(dict)
        self.calls = 0
        self.findings: list[Finding] = []
        entries = iter(history)
        while batch := list(islice(entries, _ENTRIES_AT_A_TIME)):
            self._judge(batch)
        self.findings += [found for turn in self._owed.values() for found in turn.values()]
        self.findings.sort(key=lambda found: found.at)

    def _judge(self, batch: list[Entry]) -> None:
        effects = list(map(self._effects, batch))
        found, unchecked = judge(self._rules, effects)
        warnings = [f"{name} was not checked: {why}" for name, why in unchecked.items()]
        self._history.warnings += [each for each in warnings if each not in self._history.warnings]
        for entry, done, breaches in zip(batch, effects, found, strict=True):
            if isinstance(entry, Said):
                self.findings += self._owed.pop(entry.session, {}).values()
                continue
            for rule in self._rules:
                self._follow_debts(rule, entry, done)
            self._note(entry, breaches)

    def _effects(self, entry: Entry) -> Effects:
        call = entry.call if isinstance(entry, Called) else None
        if not (call and (call.command or (call.changes and not call.failed))):
            return Effects("", "", None)
        self.calls += 1
        changes = call.whole_changes() if call.original else call.changes
        root = self._root_of(entry.session, os.path.normpath(call.directory))
        return Effects(root, call.directory, call.command, changes)

    def _follow_debts(self, rule: Rule, entry: Called, effects: Effects) -> None:
        lasting, owed = self._debts[entry.session, rule["id"]], self._owed[entry.session]
        changed, skipped = MUST_RUN.follow(rule, effects, lasting)
        lasting.update(changed)
        if skipped:
            self.findings.append(_finding(rule, entry, MUST_RUN.key, entry.call.command or ""))
        for text, is_due in changed.items():
            if is_due and not MUST_RUN.moments(rule):
                paths = ", ".join(dict.fromkeys(change.path for change in effects.changes))
                owed[rule["id"], text] = _finding(rule, entry, MUST_RUN.key, paths)
            else:
                owed.pop((rule["id"], text), None)

    def _note(self, entry: Called, breaches: list[Breach]) -> None:
        broken: dict[str, Finding] = {}  # A call breaks a rule only once.
        for breach in breaches:
            # `cat > a.py` does not say what the file held, so a line counts only once.
            line = (entry.session, breach.rule["id"], breach.path, breach.text)
            is_rewritten = breach.line and entry.call.command and line in self._lines
            self._lines.add(line)
            if not (breach.waived or is_rewritten):
                finding = _finding(breach.rule, entry, breach.kind, breach.path or breach.text)
                broken.setdefault(finding.rule, finding)
        self.findings += broken.values()

    def _root_of(self, session: str, folder: str) -> str:
        """The top of the checkout that a call ran in, which may be another, and gone by now."""
        top, _ = (os.path.isdir(folder) and find_repository(folder)) or ("", "")
        if top and not holds_home(top) and is_within(folder, root := identify(top).root):
            return root
        if is_within(folder, self._history.project.root):
            return self._history.project.root
        # Take it that the session began at the top, wherever `cd` has led since.
        if not is_within(folder, self._roots.setdefault(session, folder)):
            self._roots[session] = folder
        return self._roots[session]


def _finding(rule: Rule, entry: Called, kind: str, what: str) -> Finding:
    call = one_line(redact(what))[:_LONGEST_CALL]
    return Finding(rule["id"], entry.at, entry.session, kind, call)
