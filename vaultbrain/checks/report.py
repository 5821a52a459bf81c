"""Holding a repository's diffs against rules. This is `vaultbrain check`, less the printing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from vaultbrain.checks.diffs import Diff, Repository
from vaultbrain.checks.effects import Breach, Change
from vaultbrain.checks.kinds import KINDS, ChangeKind, NeverMatch
from vaultbrain.checks.syntax import Unavailable, compiled
from vaultbrain.errors import InvalidInput
from vaultbrain.records.text import one_line

if TYPE_CHECKING:
    from vaultbrain.records.rule import Rule

_LONGEST_LINE = 300
_SECONDS = 20
_KINDS = [kind for kind in KINDS.values() if isinstance(kind, ChangeKind)]


class Found(NamedTuple):
    """A breach. It has no line if the whole file is one."""

    rule: str
    path: str
    line: int | None
    text: str
    guard: bool
    commit: str = ""


class Report:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = [rule for rule in rules if _kinds_of(rule)]  # Those that a diff can break.
        self.breaches: list[Found] = []
        self.waived: list[Found] = []
        self.passed_over: Counter[str] = Counter()  # Files, by the reason.
        self.unchecked: dict[str, str] = {}  # For a rule's id, why it could not be checked.

    @property
    def fails(self) -> bool:
        """Whether a guarded rule is broken, or might be."""
        blind = any(rule.get("guard") for rule in self.rules if rule["id"] in self.unchecked)
        return blind or any(found.guard for found in self.breaches)


def check(
    rules: Iterable[Rule],
    repository: Repository,
    diffs: Sequence[Diff],
    progress: Callable[[str], None] = lambda _: None,
    seconds: float = _SECONDS,
) -> Report:
    """`seconds` is the time that ast-grep has, plus a share for the size of the files."""
    report = Report(rules)

    @cache
    def wanted(path: str) -> bool:
        return any(kind.reads(rule, path) for rule in report.rules for kind in _kinds_of(rule))

    groups = [files for diff in diffs for files in (diff.files, *diff.others)]
    judged: list[tuple[list[tuple[int, Breach]], list[str]]] = []
    for batch in repository.loaded(groups, wanted):
        progress(f"Checking commit {len(judged) + 1} of {len(groups)}")
        in_batch = judge(report.rules, [each.changes for each in batch], report.unchecked, seconds)
        judged += zip(in_batch, (each.passed_over for each in batch), strict=True)
    results = iter(judged)
    for diff in diffs:
        breaches, reasons = next(results)
        report.passed_over.update(reasons)
        for _ in diff.others:
            also = set(next(results)[0])
            breaches = [each for each in breaches if each in also]
        breaches.sort(key=lambda each: (each[1].subject, each[1].line or 0, each[0]))
        for number, breach in breaches:
            rule, text = report.rules[number], breach.text.strip()[:_LONGEST_LINE]
            guard = bool(rule.get("guard"))
            found = Found(rule["id"], breach.subject, breach.line, text, guard, diff.commit)
            (report.waived if breach.waived else report.breaches).append(found)
    return report


def judge(
    rules: Sequence[Rule],
    groups: Sequence[Sequence[Change]],
    unchecked: dict[str, str],
    seconds: float = _SECONDS,
) -> list[list[tuple[int, Breach]]]:
    """The breaches in each group of changes, each with its rule's place. Adds to `unchecked`."""
    found: list[list[tuple[int, Breach]]] = [[] for _ in groups]
    for kind in _KINDS:
        numbers = [number for number, rule in enumerate(rules) if kind in _kinds_of(rule)]
        places = [(at, number) for at in range(len(groups)) for number in numbers]
        cases = [(rules[number], groups[at]) for at, number in places]
        try:
            for (at, number), breaches in zip(places, kind.judge(cases, seconds), strict=True):
                found[at] += [(number, breach) for breach in breaches]
        except InvalidInput:
            for number in numbers:
                _refuse_if_unsound(rules[number])
            raise
        except Unavailable as error:
            for rule, changes in cases:
                if any(kind.reads(rule, change.path) for change in changes):
                    unchecked[rule["id"]] = str(error)
    return found


def _refuse_if_unsound(rule: Rule) -> None:
    """ast-grep does not say which of several rules it refuses."""
    try:
        for pattern in NeverMatch().texts(rule):
            compiled(pattern)
    except InvalidInput as error:
        place = f"{rule['origin']}: " if rule.get("origin") else ""
        raise InvalidInput(one_line(f"{place}{rule['id']}: {error} Mend the rule.")) from None


def _kinds_of(rule: Rule) -> list[ChangeKind]:
    return [kind for kind in _KINDS if rule.get("check", {}).get(kind.key)]
