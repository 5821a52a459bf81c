"""Find what one call breaks: by its commands and edits, by a debt, or by what it commits."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING
from zlib import crc32

from vaultbrain.checks import kinds
from vaultbrain.checks.effects import Change, Effects
from vaultbrain.checks.kinds import MUST_RUN, Breach
from vaultbrain.checks.shell import moment_of
from vaultbrain.rules.index import Index
from vaultbrain.session.state import Session, as_in
from vaultbrain.session.tool_call import ToolCall, text_of
from vaultbrain.store.location import run_git

if TYPE_CHECKING:
    from vaultbrain.checks.diffs import Diff
    from vaultbrain.records.rule import Rule
    from vaultbrain.session.commits import Commit

SECONDS = 3  # For each command of Git, and for ast-grep. Clients end a hook after ten.
_SECONDS_FOR_AN_EDIT = 5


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

    def __init__(self, session: Session, call: ToolCall, index: Index, *, has_run: bool) -> None:
        self._session, self._index, self._has_run = session, index, has_run
        self.unchecked: list[str] = []
        project = session.project
        changes, whole = call.whole_changes(has_run=has_run)
        self._whole = set(session.in_project(whole))
        self.effects = Effects(
            project.root, call.directory, call.command, changes, lambda path: as_in(project, path)
        )
        self.cued = index.cued_by(self.effects.cue_places())
        if self.cued:
            self.effects.changes = list(map(self._with_old_text, self.effects.changes))
        self.moments = {moment_of(run.command) for run in self.effects.runs} - {None}

    @cached_property
    def commit(self) -> Commit | None:
        """None too if no rule is about what is committed."""
        if "commit" not in self.moments or not any(map(_reads_commits, self._every_rule)):
            return None
        from vaultbrain.session.commits import Commit

        return Commit.of(self._session.project, self.effects, SECONDS)

    @cached_property
    def _every_rule(self) -> list[Rule]:
        return self._index.checked()

    def own_hits(self, rules: list[Rule]) -> list[Hit]:
        """What the call's commands and edits break."""
        if self.effects.unparsed_line and any("never_run" in rule["check"] for rule in rules):
            self.unchecked.append("its command line could not be read")
        (breaches,), unchecked = kinds.judge(rules, [self.effects], _SECONDS_FOR_AN_EDIT)
        self.unchecked += dict.fromkeys(map(str, unchecked.values()))
        return [self._hit(breach) for breach in breaches if not breach.waived]

    def _with_old_text(self, change: Change) -> Change:
        """A shell that rewrites a file, as in `cat > a.py`, does not say what the file held."""
        if not (change.overwrites and change.after):
            return change
        root = self._session.project.root
        self._whole.add(change.path)
        if not self._has_run:
            return change._replace(before=text_of(os.path.join(root, change.path)))
        old = run_git(root, "cat-file", "blob", f"HEAD:./{change.path}", timeout=SECONDS)
        return change._replace(before=old)

    def _hit(self, breach: Breach) -> Hit:
        if not breach.path:
            return Hit(breach.rule)
        line = breach.line if breach.path in self._whole else None
        if breach.line and not line and self._has_run:  # It was counted in a piece of the file.
            written = text_of(os.path.join(self._session.project.root, breach.path))
            numbers = {text.strip(): at for at, text in enumerate(written.split("\n"), 1)}
            line = numbers.get(breach.text.strip())
        return Hit(breach.rule, breach._replace(line=line).place, breach.text)

    def committed_hits(self, diff: Diff) -> list[Hit]:
        """What `vaultbrain check` would find in the commit."""
        from vaultbrain.checks.report import check

        if not (self.commit and diff.files):
            return []
        report = check(self._every_rule, self.commit.repository, [diff], seconds=SECONDS)
        self.unchecked += report.unchecked.values()
        return [Hit(breach.rule, breach.place, breach.text) for breach in report.breaches]

    def debt_hits(self, diff: Diff | None) -> list[Hit]:
        """The commands that the call commits or pushes without. Once run, it moves the debts."""
        cued = {rule["id"] for rule in self.cued if rule["check"].get("must_run")}
        rules = self._every_rule if self.moments else self.cued
        rules = [rule for rule in rules if rule["id"] in cued or MUST_RUN.moments(rule)]
        notes = self._session.debts.read() if rules else []
        hits, news = [], []
        for rule in rules:
            key = [self._session.project.name, rule["id"]]
            own = [note for note in notes if note["rule"] == key]
            ran = {note["text"]: note["at"] for note in own if not note["is_due"]}
            owed = {note["text"]: note["is_due"] for note in own}
            unseen = dict.fromkeys(self._owed_for_unseen_edits(rule, diff, ran), True)
            changed, skipped = MUST_RUN.follow(rule, self.effects, owed | unseen)
            hits += [Hit(rule, "", _advice(rule, text), ran.get(text, 0)) for text in skipped]
            about = {"rule": key, "directory": self._session.project.directory, "at": time.time()}
            news += [
                about | {"text": text, "is_due": is_due, "in_turn": not MUST_RUN.moments(rule)}
                for text, is_due in (unseen | changed).items()
                if not (is_due and owed.get(text))
            ]
        if self._has_run and news:
            self._session.debts.add(*news)
        return hits

    def _owed_for_unseen_edits(
        self, rule: Rule, diff: Diff | None, ran: dict[str, float]
    ) -> Iterator[str]:
        """A file in the commit may have been written by a script, since the command last ran."""
        began = self._session.began.last() if diff and MUST_RUN.moments(rule) else None
        if not (diff and began and self.commit) or diff.others:
            return
        root = self._session.project.root
        for text in rule["check"]["must_run"]:
            since = ran.get(text, began)
            newer = (file.path for file in diff.files if self.commit.written_at(file) > since)
            edits = Effects(root, root, None, [Change(f"{root}/{path}") for path in newer])
            if MUST_RUN.follow(rule, edits, {})[0].get(text):
                yield text


def _reads_commits(rule: Rule) -> bool:
    return bool(MUST_RUN.moments(rule)) or kinds.is_in_diffs(rule)


def _advice(rule: Rule, text: str) -> str:
    ways = " or ".join(f"`{way}`" for way in (text, *rule["check"].get("or_run", ())))
    when = " or ".join(MUST_RUN.moments(rule))
    return f"Run {ways} before you {when}. It is owed since an edit."
