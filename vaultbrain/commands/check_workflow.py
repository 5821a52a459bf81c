"""What `check` shows a pull request's reviewer: new checks' past hits, annotations, a summary."""

import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from typing import Any, NamedTuple

from vaultbrain.checks.diffs import Repository
from vaultbrain.checks.kinds import Breach
from vaultbrain.checks.report import Report, as_data, check, sample
from vaultbrain.commands import flags
from vaultbrain.commands.output import warn
from vaultbrain.errors import VaultError
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import cell, count, inert, one_line
from vaultbrain.rules import project_rules
from vaultbrain.store.location import run_git

_COMMITS = 300
_MOST_ANNOTATIONS = 10  # Of each level. GitHub drops the rest.
_MOST_ROWS = 100
_LARGEST_SUMMARY = 1 << 20  # Bytes. GitHub shows nothing of a larger one.


class Proposed(NamedTuple):
    id: str
    rule: str
    change: str  # added, changed or removed
    record: str  # How often it would have fired. It quotes nobody, so it needs no escaping.
    hits: Sequence[Breach] = ()
    trouble: str = ""

    def as_data(self) -> dict[str, Any]:
        return self._asdict() | {"hits": list(map(as_data, self.hits))}

    def lines(self) -> Iterator[str]:
        yield f"{self.change.capitalize()} check: {self.rule} ({self.id})"
        yield f"{self.record} {self.trouble}"
        for hit in self.hits:
            yield f"  {hit.commit[:8]} {hit.place}" + (f" | {hit.text}" if hit.text else "")


def proposed_checks(repository: Repository, base: str) -> list[Proposed]:
    """The checks that a branch adds, changes or removes. None of them fails the branch."""
    # What the base has gained since the branch left it is no change of the branch's.
    ends = (repository.merge_base(base), "HEAD")
    before, after = (project_rules.read(partial(repository.file_at, end)) for end in ends)
    if after.problems:
        return []  # `check-instincts` names them.
    old, new = ({r["id"]: r for r in project_rules.to_check(at.rules)} for at in (before, after))
    changed = [rule for name, rule in new.items() if _effect(rule) != _effect(old.get(name, {}))]
    diffs, report, found = [], Report(changed), []
    try:
        diffs = repository.history(_COMMITS, repository.commit(base)) if report.rules else []
        report = check(changed, repository, diffs)
    except VaultError as error:
        report.unchecked = {rule["id"]: str(error) for rule in report.rules}
    tried_on = f"the last {count(len(diffs), 'commit')}"
    for rule in changed:
        name, hits = rule["id"], report.of(rule)
        if trouble := report.unchecked.get(name, ""):
            record = "It was not tried on past commits:"
        elif hits:
            commits = len({hit.commit for hit in hits})
            record = f"It would have fired {count(len(hits), 'time')}, in {commits} of {tried_on}."
        elif rule in report.rules:
            record = f"It would not have fired in {tried_on}. It may be working, or wrong."
        else:
            record = "It judges an agent's commands, which no commit shows."
        change = "changed" if name in old else "added"
        found.append(Proposed(name, rule["rule"], change, record, sample(hits), trouble))
    gone = (rule for name, rule in old.items() if name not in new)
    holds = "It holds until this is merged."
    return found + [Proposed(rule["id"], rule["rule"], "removed", holds) for rule in gone]


def _effect(rule: Rule) -> tuple[object, ...]:
    return rule.get("check"), rule.get("paths"), bool(rule.get("guard"))


@contextmanager
def commands_defused() -> Iterator[None]:
    """A runner obeys `::name` at a line's start and `##[name]` anywhere, whoever wrote them."""
    if not _in_a_workflow():
        yield
        return
    out, err = io.StringIO(), io.StringIO()
    try:
        with redirect_stdout(out), redirect_stderr(err):
            yield
    except VaultError as error:
        raise VaultError(_defused(str(error))) from None
    finally:
        text = out.getvalue()
        # In JSON, an escape keeps the value as it is.
        sys.stdout.write(text.replace("##[", "##\\u005b") if flags.as_json else _defused(text))
        sys.stderr.write(_defused(err.getvalue()))


def publish(report: Report, proposed: Sequence[Proposed], root: str) -> None:
    if _in_a_workflow() and report.breaches:
        folder = run_git(root, "rev-parse", "--show-prefix").removesuffix("\n")
        for line in _annotations(report, folder):
            print(line, file=sys.stderr if flags.as_json else sys.stdout)  # A runner reads both.
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        text = "".join(f"{line}\n" for line in _summary(report, proposed)).encode(errors="replace")
        try:
            with open(path, "ab") as file:
                file.write(text[: text.rfind(b"\n", 0, _LARGEST_SUMMARY) + 1])
        except OSError as error:
            warn(f"the job summary was not written: {error.strerror}")


def _in_a_workflow() -> bool:
    """Gitea's and Forgejo's runners set this too."""
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _defused(text: str) -> str:
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", r"\1: ", text).replace("##[", "## [")


def _annotations(report: Report, folder: str) -> Iterator[str]:
    for level, guard in (("error", True), ("warning", False)):
        for each in [b for b in report.breaches if b.is_guarded == guard][:_MOST_ANNOTATIONS]:
            about = {"file": folder + each.path, "line": each.line, "title": each.rule["id"]}
            properties = ",".join(f"{k}={_escaped(str(v), ':,')}" for k, v in about.items() if v)
            yield f"::{level} {properties}::{_escaped(one_line(each.title))}"


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda char: f"%{ord(char[0]):02X}", _defused(text))


def _summary(report: Report, proposed: Sequence[Proposed]) -> Iterator[str]:
    guarded = sum(each.is_guarded for each in report.breaches)
    yield "## Project rules\n"
    yield (
        f"{count(guarded, 'guarded breach')}, {count(len(report.breaches) - guarded, 'warning')} "
        f"and {len(report.waived):,} waived, from {count(len(report.rules), 'check')}.\n"
    )
    yield from (f"{inert(warning)}\n" for warning in report.warnings())
    if listed := [*sorted(report.breaches, key=lambda each: not each.is_guarded), *report.waived]:
        yield "| Result | Rule | Where | Line |\n|---|---|---|---|"
        for breach in listed[:_MOST_ROWS]:
            result = "waived" if breach.waived else "**fails**" if breach.is_guarded else "warning"
            yield f"| {result} | {cell(breach.title)} {_cells(breach)}"
        left = len(listed) - _MOST_ROWS
        yield f"\nThe log has the other {left:,}.\n" if left > 0 else ""
    for each in proposed:
        yield f"### {each.change.capitalize()} check: {inert(each.id)}\n\n{inert(each.rule)}\n"
        yield f"{each.record}\n" + (f"\n{inert(each.trouble)}\n" if each.trouble else "")
        if each.hits:
            yield "| Commit | Where | Line |\n|---|---|---|"
            yield from (f"| {hit.commit[:8]} {_cells(hit)}" for hit in each.hits)
            yield ""


def _cells(breach: Breach) -> str:
    return f"| {cell(breach.place)} | {cell(breach.text) if breach.text else ''} |"
