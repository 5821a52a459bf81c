"""What every form of `vaultbrain check` prints of a report."""

import io
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from typing import Any, NamedTuple

from vaultbrain.checks.diffs import Repository
from vaultbrain.checks.report import Found, Report, check
from vaultbrain.commands.common import warn
from vaultbrain.errors import VaultError
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import cell, count, inert, one_line
from vaultbrain.rules import project_rules
from vaultbrain.store.location import run_git


def as_data(report: Report) -> dict[str, Any]:
    broken = Counter(found.rule for found in report.breaches)
    return {
        "breaches": list(map(found_as_data, report.breaches)),
        "rules": [
            {"id": rule["id"], "rule": rule["rule"], "breaches": broken[rule["id"]]}
            for rule in report.rules
        ],
        "waived": list(map(found_as_data, report.waived)),
        "passed_over": dict(report.passed_over),
        "unchecked": report.unchecked,
    }


def place_of(found: Found) -> str:
    return f"{found.path}:{found.line}" if found.line else found.path


def print_remarks(report: Report) -> None:
    """Say what was let through, and what was not looked at."""
    if report.waived:
        print(f"{count(len(report.waived), 'breach')} waived.")
    if report.passed_over:
        files = (count(number, reason) for reason, number in sorted(report.passed_over.items()))
        print(f"Passed over: {', '.join(files)}.")
    warn(*(f"{name} was not checked: {why}" for name, why in report.unchecked.items()))


def found_as_data(found: Found) -> dict[str, Any]:
    return {name: value for name, value in found._asdict().items() if name != "commit" or value}


_COMMITS, _HITS = 300, 5
_MOST_ANNOTATIONS = 10  # Of each level. GitHub drops the rest.
_MOST_ROWS = 100
_LARGEST_SUMMARY = 1 << 20  # Bytes. GitHub shows nothing of a larger one.


class Proposed(NamedTuple):
    id: str
    rule: str
    change: str  # added, changed or removed
    record: str  # How often it would have fired. It holds nobody's text but ours.
    hits: Sequence[Found] = ()
    trouble: str = ""


def proposed_checks(repository: Repository, base: str) -> list[Proposed]:
    """This is for the reviewer to read. Nothing in it fails the branch."""
    # What the base has gained since the branch left it is no change of the branch's.
    start = run_git(repository.root, "merge-base", repository.commit(base), "HEAD").strip()
    before, after = (
        project_rules.read(partial(repository.file_at, commit)) for commit in (start, "HEAD")
    )
    if after.problems:
        return []  # `check-instincts` names them.
    old, new = ({r["id"]: r for r in project_rules.to_check(at.rules)} for at in (before, after))
    changed = [rule for name, rule in new.items() if _effect(rule) != _effect(old.get(name, {}))]
    found = list(_tried(repository, base, changed, old))
    gone = (rule for name, rule in old.items() if name not in new)
    holds = "It holds until this is merged."
    return found + [Proposed(rule["id"], rule["rule"], "removed", holds) for rule in gone]


def print_proposed(proposed: Sequence[Proposed]) -> None:
    for each in proposed:
        print()
        print(one_line(f"{each.change.capitalize()} check: {each.rule} ({each.id})"))
        print(one_line(f"{each.record} {each.trouble}"))
        for hit in each.hits:
            shown = f"{place_of(hit)} | {hit.text}" if hit.text else place_of(hit)
            print(f"  {hit.commit[:8]} {one_line(shown)}")


def _effect(rule: Rule) -> tuple[object, ...]:
    return rule.get("check"), rule.get("paths"), bool(rule.get("guard"))


def _tried(
    repository: Repository, base: str, rules: list[Rule], old: dict[str, Rule]
) -> Iterator[Proposed]:
    diffs, report = [], Report(rules)
    try:
        if report.rules:
            diffs = repository.history(_COMMITS, repository.commit(base))
            report = check(rules, repository, diffs)
    except VaultError as error:
        report.unchecked = {rule["id"]: str(error) for rule in report.rules}
    looked_at = f"the last {count(len(diffs), 'commit')}"
    for rule in rules:
        hits = [found for found in report.breaches if found.rule == rule["id"]]
        if trouble := report.unchecked.get(rule["id"], ""):
            record = "It was not tried on past commits:"
        elif hits:
            commits = len({hit.commit for hit in hits})
            record = f"It would have fired {count(len(hits), 'time')}, in {commits} of {looked_at}."
        elif rule in report.rules:
            record = f"It would not have fired in {looked_at}. It may be working, or wrong."
        else:
            record = "It judges an agent's commands, which no commit shows."
        # The first hit of each commit comes before the second of any.
        firsts = {hit.commit: hit for hit in reversed(hits)}
        shown = sorted(hits, key=lambda hit: hit is not firsts[hit.commit])[:_HITS]
        change = "changed" if rule["id"] in old else "added"
        yield Proposed(rule["id"], rule["rule"], change, record, shown, trouble)


@contextmanager
def commands_defused(as_json: bool = False) -> Iterator[None]:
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
        sys.stdout.write(text.replace("##[", "##\\u005b") if as_json else _defused(text))
        sys.stderr.write(_defused(err.getvalue()))


def publish(report: Report, proposed: Sequence[Proposed], root: str, as_json: bool) -> None:
    if _in_a_workflow() and report.breaches:
        folder = run_git(root, "rev-parse", "--show-prefix").removesuffix("\n")
        for line in _annotations(report, folder):
            print(line, file=sys.stderr if as_json else sys.stdout)  # A runner reads both.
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
    sentences = {rule["id"]: rule["rule"] for rule in report.rules}
    for level, guard in (("error", True), ("warning", False)):
        for found in [each for each in report.breaches if each.guard == guard][:_MOST_ANNOTATIONS]:
            about = {"file": folder + found.path, "line": found.line, "title": found.rule}
            properties = ",".join(f"{k}={_escaped(str(v), ':,')}" for k, v in about.items() if v)
            message = one_line(f"{sentences[found.rule]} ({found.rule})")
            yield f"::{level} {properties}::{_escaped(message)}"


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda char: f"%{ord(char[0]):02X}", _defused(text))


def _summary(report: Report, proposed: Sequence[Proposed]) -> Iterator[str]:
    guarded = sum(found.guard for found in report.breaches)
    yield "## Project rules\n"
    yield (
        f"{count(guarded, 'guarded breach')}, {count(len(report.breaches) - guarded, 'warning')} "
        f"and {len(report.waived):,} waived, from {count(len(report.rules), 'check')}.\n"
    )
    for name, why in report.unchecked.items():
        yield f"{inert(name)} was not checked: {inert(why)}\n"
    if listed := [*sorted(report.breaches, key=lambda found: not found.guard), *report.waived]:
        sentences, waived = {rule["id"]: rule["rule"] for rule in report.rules}, set(report.waived)
        yield "| Result | Rule | Where | Line |\n|---|---|---|---|"
        for found in listed[:_MOST_ROWS]:
            result = "waived" if found in waived else "**fails**" if found.guard else "warning"
            yield f"| {result} | {cell(f'{sentences[found.rule]} ({found.rule})')} {_cells(found)}"
        left = len(listed) - _MOST_ROWS
        yield f"\nThe log has the other {left:,}.\n" if left > 0 else ""
    for each in proposed:
        yield f"### {each.change.capitalize()} check: {inert(each.id)}\n\n{inert(each.rule)}\n"
        yield f"{each.record}\n" + (f"\n{inert(each.trouble)}\n" if each.trouble else "")
        if each.hits:
            yield "| Commit | Where | Line |\n|---|---|---|"
            yield from (f"| {hit.commit[:8]} {_cells(hit)}" for hit in each.hits)
            yield ""


def _cells(found: Found) -> str:
    return f"| {cell(place_of(found))} | {cell(found.text) if found.text else ''} |"
