"""Holding a repository's diffs against rules. This is `vaultbrain check`, less the printing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from vaultbrain.checks import kinds, syntax
from vaultbrain.checks.diffs import Diff, File, Repository
from vaultbrain.checks.effects import Work
from vaultbrain.checks.kinds import Breach
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.text import count, one_line

if TYPE_CHECKING:
    from vaultbrain.records.rule import Rule

MOST_SHOWN = 5  # Of one check's hits in history.
_LONGEST_LINE = 300


class Report:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = list(filter(kinds.is_in_diffs, rules))
        self.breaches: list[Breach] = []
        self.waived: list[Breach] = []
        self.passed_over: Counter[str] = Counter()  # Files, by the reason.
        self.unchecked: dict[str, str] = {}  # For a rule's id, why it could not be checked.

    @property
    def fails(self) -> bool:
        """Whether a guarded rule is broken, or might be."""
        unchecked = (rule for rule in self.rules if rule["id"] in self.unchecked)
        may_be_broken = any(rule.get("guard") for rule in unchecked)
        return may_be_broken or any(breach.is_guarded for breach in self.breaches)

    def of(self, rule: Rule) -> list[Breach]:
        return [breach for breach in self.breaches if breach.rule is rule]

    def remarks(self) -> Iterator[str]:
        """What was let through, and what was not looked at."""
        if self.waived:
            yield f"{count(len(self.waived), 'breach')} waived."
        if files := [count(number, reason) for reason, number in sorted(self.passed_over.items())]:
            yield f"Passed over: {', '.join(files)}."

    def warnings(self) -> list[str]:
        return [f"{name} was not checked: {why}" for name, why in self.unchecked.items()]

    def as_data(self, rules: Iterable[Rule]) -> dict[str, Any]:
        totals = [{"id": r["id"], "rule": r["rule"], "breaches": len(self.of(r))} for r in rules]
        return {
            "breaches": list(map(as_data, self.breaches)),
            "rules": totals,
            "waived": list(map(as_data, self.waived)),
            "passed_over": dict(self.passed_over),
            "unchecked": self.unchecked,
        }


def as_data(breach: Breach) -> dict[str, Any]:
    where = {"path": breach.path, "line": breach.line, "text": breach.text}
    data = {"rule": breach.rule["id"], **where, "guard": breach.is_guarded}
    return data | ({"commit": breach.commit} if breach.commit else {})


def check(
    rules: Iterable[Rule],
    repository: Repository,
    diffs: Sequence[Diff],
    progress: Callable[[str], None] = lambda _: None,
    seconds: float = kinds.SECONDS,
) -> Report:
    report = Report(rules)
    readers = [(kind, rule) for rule in report.rules for kind in kinds.kinds_in(rule["check"])]
    wanted = cache(lambda path: any(kind.reads(rule, path) for kind, rule in readers))

    def judged() -> Iterator[tuple[Work, list[Breach]]]:
        groups = [files for diff in diffs for files in (diff.files, *diff.others)]
        for batch in repository.loaded(groups, wanted):
            found, errors = kinds.judge(report.rules, batch, seconds)
            for name, error in errors.items():
                report.unchecked[name] = _why_unchecked(report.rules, error)
            yield from zip(batch, found, strict=True)

    results = judged()
    for number, diff in enumerate(diffs, 1):
        progress(f"Checking commit {number} of {len(diffs)}")
        work, breaches = next(results)
        report.passed_over.update(change.unread for change in work.changes if change.unread)
        for theirs in diff.others:  # A merge answers only for what is new to each parent.
            _, against_theirs = next(results)
            breaches = [
                each
                for each in breaches
                if each in against_theirs
                and (each.line or not _only_joins(repository, each.path, diff.files, theirs))
            ]
        for breach in sorted(breaches, key=lambda each: (each.path, each.line or 0)):
            shown = breach._replace(text=breach.text.strip()[:_LONGEST_LINE], commit=diff.commit)
            (report.waived if breach.waived else report.breaches).append(shown)
    return report


def sample(hits: Iterable[Breach]) -> list[Breach]:
    """A few to show, from as many commits and files as there are."""
    rest, shown = list(hits), list[Breach]()

    def likeness(hit: Breach) -> int:
        return sum(2 * (hit.commit == each.commit) + (hit.path == each.path) for each in shown)

    while rest and len(shown) < MOST_SHOWN:
        shown.append(min(rest, key=likeness))
        rest.remove(shown[-1])
    return shown


def _why_unchecked(rules: list[Rule], error: VaultError) -> str:
    """Only a missing ast-grep excuses a check. Any other trouble is raised."""
    if isinstance(error, syntax.Unavailable):
        return str(error)
    for rule in rules:  # ast-grep does not say which of several rules it refuses.
        try:
            for pattern in kinds.patterns_of(rule):
                syntax.compiled(pattern)
        except InvalidInput as refusal:
            place = f"{rule['origin']}: " if rule.get("origin") else ""
            raise InvalidInput(one_line(f"{place}{rule['id']}: {refusal} Mend the rule.")) from None
    raise error


def _only_joins(repository: Repository, path: str, ours: list[File], theirs: list[File]) -> bool:
    """Whether a merged file gains and loses just the lines that one side or the other did."""
    sides = [file for file in (*ours, *theirs) if file.path == path and not file.not_text]
    if len(sides) != 2 or not (sides[0].new or sides[0].on_disk):
        return False
    base, one, two, merged = (Counter(v.splitlines()) for v in repository.in_the_merge(*sides))
    for line in base | one | two | merged:
        by_one, by_two, by_merge = (version[line] - base[line] for version in (one, two, merged))
        # What both sides did to a line may be one change, or two.
        as_one = max(by_one, by_two, 0) + min(by_one, by_two, 0)
        fewest, most = sorted((as_one, by_one + by_two))
        if not fewest <= by_merge <= most:
            return False
    return True
