"""Find what one call breaks: by its commands and edits, by what it commits, or by a debt.

A *debt* is a `must_run` command that an edit has called for, and that has not run since. A rule is
*cued* if the call holds one of its cues: see `kinds.cues`.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING
from zlib import crc32

from vaultbrain.checks import globs, kinds
from vaultbrain.checks.effects import Change, Effects, Run
from vaultbrain.checks.kinds import MUST_RUN, Breach
from vaultbrain.checks.shell import git_words, moment_of
from vaultbrain.checks.wrappers import Arguments
from vaultbrain.rules.index import Index
from vaultbrain.session.state import Session
from vaultbrain.session.tool_call import ToolCall, text_of
from vaultbrain.store.location import find_repository, run_git
from vaultbrain.store.projects import identify

if TYPE_CHECKING:
    from vaultbrain.checks.diffs import Diff, File, Repository
    from vaultbrain.records.rule import Rule

_SECONDS = 3  # For each command of Git, and for ast-grep. Clients end a hook after ten.
_SECONDS_FOR_AN_EDIT = 5
_GIT_VALUED = """-m -F -C -c -t --message --file --author --date --fixup --squash --trailer
    --cleanup --template --reuse-message --reedit-message --pathspec-from-file"""


class Hit:
    def __init__(self, rule: Rule, place: str = "", text: str = "", since: float = 0) -> None:
        """For a debt, `since` is when its command last ran: each run opens a new one."""
        self.rule = rule
        self.place = place  # A path, with its line if that is known.
        self.text = text  # What stands there, or what the agent must do.
        # The same before a call and after it. A line may hold a secret, so it is never stored.
        self.key = crc32(ascii([rule["id"], place.partition(":")[0], text.split(), since]).encode())


class Inspection:
    """One call, as the checks see it. `unchecked` collects why a check could not be made."""

    def __init__(self, session: Session, call: ToolCall, index: Index, effects: Effects) -> None:
        self._session, self._call, self._index, self._effects = session, call, index, effects
        self._root, self._has_run = session.project.root, call.has_run
        self.unchecked: list[str] = []
        self._whole = set(session.in_project(call.whole_files))  # These have true line numbers.
        self._moments = {moment_of(run.command) for run in self._effects.runs} - {None}
        self._written_at: dict[str, float] = {}  # For each file in the call's commit.

    @cached_property
    def _every_rule(self) -> list[Rule]:
        return self._index.checked()

    def own_hits(self, cued: list[Rule]) -> list[Hit]:
        """What the call's commands and edits break."""
        if cued:
            self._effects.changes = list(map(self._with_old_text, self._effects.changes))
        (breaches,), unchecked = kinds.judge(cued, [self._effects], _SECONDS_FOR_AN_EDIT)
        self.unchecked += map(str, unchecked.values())
        return [self._hit(breach) for breach in breaches if not breach.waived]

    def _with_old_text(self, change: Change) -> Change:
        """A shell that rewrites a file, as in `cat > a.py`, does not say what the file held."""
        if not (change.overwrites and change.after):
            return change
        self._whole.add(change.path)
        if not self._has_run:
            return change._replace(before=text_of(os.path.join(self._root, change.path)))
        old = run_git(self._root, "cat-file", "blob", f"HEAD:./{change.path}", timeout=_SECONDS)
        return change._replace(before=old)

    def _hit(self, breach: Breach) -> Hit:
        if not breach.path:
            return Hit(breach.rule)
        line = breach.line if breach.path in self._whole else None
        if breach.line and not line and self._has_run:  # It was counted in a piece of the file.
            written = text_of(os.path.join(self._root, breach.path))
            numbers = {text.strip(): at for at, text in enumerate(written.split("\n"), 1)}
            line = numbers.get(breach.text.strip())
        return Hit(breach.rule, breach._replace(line=line).place, breach.text)

    def committed_hits(self) -> list[Hit]:
        """What `vaultbrain check` would find in the call's commit. Only Git sees a script's work.

        The commit is read again once it is made, since its line may have run a script first.
        """
        rules = self._every_rule if "commit" in self._moments else []
        if not any(MUST_RUN.moments(rule) or kinds.is_in_diffs(rule) for rule in rules):
            return []
        from vaultbrain.checks.diffs import Repository
        from vaultbrain.checks.report import check

        root, runs = self._last_commit()
        if root is None:
            return []
        repository, turn = Repository(root, _SECONDS), self._session.turn
        head = run_git(root, "rev-parse", "HEAD", timeout=_SECONDS).strip()
        if self._has_run:
            heads = [n["head"] for n in turn.read() if n.get("commit") == self._call.checksum()]
            last = repository.history(1) if heads and heads[-1] != head else []
            diff = next((each for each in last if each.commit == head), None)  # None for a merge.
        else:
            turn.add({"commit": self._call.checksum(), "head": head})
            diff = _planned(repository, root, runs)
        if not (diff and diff.files):
            return []
        for file in () if diff.others else diff.files:  # A merge writes others' work.
            if os.path.isfile(path := os.path.join(root, file.path)):
                self._written_at[file.path] = os.path.getmtime(path)
        report = check(rules, repository, [diff], seconds=_SECONDS)
        self.unchecked += report.unchecked.values()
        return [Hit(breach.rule, breach.place, breach.text) for breach in report.breaches]

    def _last_commit(self) -> tuple[str | None, list[Run]]:
        """The checkout in which the line last commits, and its commands there up to then."""
        by_root: dict[str, list[Run]] = {}
        last: tuple[str | None, list[Run]] = None, []
        for run in self._effects.runs:
            if not (run.directory and find_repository(os.path.realpath(run.directory))):
                continue
            there = identify(run.directory)
            by_root.setdefault(there.root, []).append(run)
            if moment_of(run.command) == "commit" and there.name == self._session.project.name:
                last = there.root, list(by_root[there.root])
        return last

    def debt_hits(self, cued: list[Rule]) -> list[Hit]:
        """The commands that the call commits or pushes without. Once run, it moves the debts."""
        touched = {rule["id"] for rule in cued if rule["check"].get("must_run")}
        rules = self._every_rule if self._moments else cued
        owing = (rule for rule in rules if rule["id"] in touched or MUST_RUN.moments(rule))
        return [hit for rule in owing for hit in self._follow_debt(rule)]

    def _follow_debt(self, rule: Rule) -> list[Hit]:
        """Each note says when one of the rule's commands fell due, or ran."""
        session, key = self._session, [self._session.project.name, rule["id"]]
        # What falls due at a commit or a push outlasts the turn.
        notes = session.notes("debt") if MUST_RUN.moments(rule) else session.turn_debts
        own = [note for note in notes.read() if note["rule"] == key]
        ran = {note["text"]: note["at"] for note in own if not note["is_due"]}
        owed = {note["text"]: note["is_due"] for note in own}
        unseen = dict.fromkeys(self._owed_for_unseen_edits(rule, ran), True)
        changed, skipped = MUST_RUN.follow(rule, self._effects, owed | unseen)
        about = {"rule": key, "directory": session.project.directory, "at": time.time()}
        for text, is_due in (unseen | changed).items():
            if self._has_run and not (is_due and owed.get(text)):
                notes.add(about | {"text": text, "is_due": is_due})
        return [Hit(rule, "", _advice(rule, text), ran.get(text, 0)) for text in skipped]

    def _owed_for_unseen_edits(self, rule: Rule, ran: dict[str, float]) -> Iterator[str]:
        """A file in the commit may have been written by a script, since the command last ran."""
        if not (self._written_at and MUST_RUN.moments(rule)):
            return
        root, began = self._root, self._session.notes("began").last(0)
        for text in rule["check"]["must_run"] if began else ():
            newer = (path for path, at in self._written_at.items() if at > ran.get(text, began))
            edits = Effects(root, root, None, [Change(f"{root}/{path}") for path in newer])
            if MUST_RUN.follow(rule, edits, {})[0].get(text):
                yield text


def _advice(rule: Rule, text: str) -> str:
    ways = " or ".join(f"`{way}`" for way in (text, *rule["check"].get("or_run", ())))
    when = " or ".join(MUST_RUN.moments(rule))
    return f"Run {ways} before you {when}. It is owed since an edit."


def _planned(repository: Repository, root: str, runs: list[Run]) -> Diff:
    """What is staged, and what the line will stage. Other uncommitted work is no part of it.

    Nor is a file that the line itself rewrites or restores, which may be its very cure.
    """
    added, unstaged, rewritten = set[str](), set[str](), set[str]()
    for run in runs:
        verb, *words = git_words(run.command) or [""]
        given, folder = Arguments(words, _GIT_VALUED), run.directory or root
        named = given.operands or ([":/"] if given.has("-a -A --all -u --update") else [])
        changed = (os.path.realpath(change.path) for change in run.changes)
        rewritten |= {path.removeprefix(root + os.sep).replace(os.sep, "/") for path in changed}
        if verb in ("add", "stage") and not given.has("-n --dry-run"):
            added |= _files(folder, named, only_tracked=given.has("-u --update"))
        elif moment_of(run.command) == "commit":
            if given.operands and not given.has("-i --include"):  # It commits only those.
                added, unstaged = set(), _files(folder, [":/"])
            added |= _files(folder, named, only_tracked=True)
        elif verb == "reset" or (verb == "restore" and given.has("-S --staged")):
            taken = _files(folder, given.operands or [":/"])
            added, unstaged = added - taken, unstaged | taken
        elif verb == "restore" or (verb == "checkout" and "--" in words):
            rewritten |= _files(folder, named)
    (staged,) = repository.staged()
    (uncommitted,) = repository.uncommitted() if added else [staged]
    left_out = added | unstaged

    def together(in_index: list[File], in_checkout: list[File]) -> list[File]:
        kept = [file for file in in_index if file.path not in left_out]
        kept += [file for file in in_checkout if file.path in added]
        return [file for file in kept if file.path not in rewritten]

    others = list(map(together, staged.others, uncommitted.others))
    return staged._replace(files=together(staged.files, uncommitted.files), others=others)


def _files(folder: str, named: list[str], *, only_tracked: bool = False) -> set[str]:
    """The files that Git takes these paths to name."""
    asked = ["ls-files", "-z", "--full-name", "--cached"]
    asked += ["--"] if only_tracked else ["--others", "--exclude-standard", "--"]
    asked += [each for path in named for each in globs.expanded(path)]
    return set(run_git(folder, *asked, timeout=_SECONDS).split("\0")) if named else set()
