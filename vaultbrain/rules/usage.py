"""How often each rule was given, kept and broken: sums by day, in one file a month.

They never move a confidence.
"""

import json
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import filterfalse

from vaultbrain.errors import Problem
from vaultbrain.records import actions, layout
from vaultbrain.records.events import Event
from vaultbrain.records.rule import Rule, is_rule_id
from vaultbrain.records.text import did, dump_json
from vaultbrain.rules.project_rules import in_checkout
from vaultbrain.store import ledger, spool, state
from vaultbrain.store.commits import Files
from vaultbrain.store.ledger import PastRun
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader
from vaultbrain.store.state import Run

Counts = dict[str, int]
Days = dict[str, dict[str, Counts]]  # By day, then by rule. A count of 0 is left out.

_MOST_IN_ONE_EVENT = 10_000
FOLDER = f"{layout.STATE}/usage"
# In the manifest of a run that left the files up to date. Earlier releases' runs lack it.
_COUNTED = "usage_counted"


class Usage:
    def __init__(self) -> None:
        self.days: Days = {}
        self._by_rule: dict[str, dict[str, Counts]] = {}

    def take(self, events: Iterable[Event]) -> set[str]:
        """Add the usage events among these, and return the months that changed."""
        months = set()
        for event in events:
            data = event.get("data") if event.get("action") == actions.USAGE else None
            if isinstance(data, dict):
                day = str(event.get("ts"))[:10]
                if self.add(day, data.get("usage"), _MOST_IN_ONE_EVENT):
                    months.add(day[:7])
        return months

    def add(self, day: str, by_rule: object, most: float = float("inf")) -> bool:
        """Any program may have written these, so what is not a count is passed over."""
        sound = list(_counts_in(by_rule, most)) if _is_day(day) else []
        for name, count, times in sound:
            counts = self.days.setdefault(day, {}).setdefault(name, {})
            counts[count] = counts.get(count, 0) + times
            self._by_rule.setdefault(name, {})[day] = counts
        return bool(sound)

    def month(self, month: str) -> Days:
        return {
            day: {name: dict(sorted(rules[name].items())) for name in sorted(rules)}
            for day, rules in sorted(self.days.items())
            if day[:7] == month
        }

    def of(self, rule: Rule, since: str = "") -> Counts:
        """A rule's counts from a day on, with those of the twins that it took in."""
        by_day = (self._by_rule.get(name, {}) for name in {rule["id"], *rule.get("merged", ())})
        return _summed(counts for days in by_day for day, counts in days.items() if day >= since)

    def by_day(self) -> dict[str, Counts]:
        return {day: _summed(rules.values()) for day, rules in sorted(self.days.items())}

    def total(self) -> Counts:
        return _summed(self.by_day().values())


def in_words(counts: Counts) -> str:
    """Such as `given 12, broken 2`. Empty if all are 0."""
    return ", ".join(f"{name} {counts[name]:,}" for name in actions.COUNTS if counts.get(name))


def _summed(parts: Iterable[Counts]) -> Counts:
    total = dict.fromkeys(actions.COUNTS, 0)
    for part in parts:
        for name, times in part.items():
            total[name] += times
    return total


def _counts_in(by_rule: object, most: float) -> Iterator[tuple[str, str, int]]:
    for name, counts in by_rule.items() if isinstance(by_rule, dict) else ():
        if is_rule_id(name) and isinstance(counts, dict):
            for count, times in counts.items():
                if count in actions.COUNTS and type(times) is int and 0 < times <= most:
                    yield name, count, times


def _is_day(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def current(reader: Reader) -> Usage:
    """The committed counts, and those that no heartbeat has seen yet."""
    with reader.tree() as tree:
        usage = committed(tree)
    waiting = [*reader.pending(actions.USAGE), *spool.unsent_usage(reader.location)]
    usage.take({event["id"]: event for event in waiting}.values())
    return usage


def of_this_checkout(known: Iterable[Rule]) -> list[Rule]:
    """The rules that only this project's own files hold. `merged` has the id they count under."""
    here, names = identify("."), {rule["id"] for rule in known}
    return [
        rule | {"project": here.name, "merged": [actions.counted_as(here.name, rule["id"])]}
        for rule in in_checkout(here.root).rules
        if rule["id"] not in names
    ]


def committed(tree: Files) -> Usage:
    return _stored(tree, tree.paths(FOLDER))


def count(run: Run) -> list[str | None]:
    """The heartbeat's step: add the run's events.

    After a retraction it counts afresh, and so does the first run in a vault of format 1.
    """
    draft = run.draft
    if run.retracted or not _was_counted(draft.base):
        usage = Usage()
        usage.take(filterfalse(run.state.withdrawals.retracted, ledger.all_events(draft)))
        months = {day[:7] for day in usage.days} | set(map(layout.stem, draft.paths(FOLDER)))
    else:
        months = Usage().take(run.events)
        usage = _stored(draft, map(_path, months))
        usage.take(run.events)
    for month in months:
        draft.write(_path(month), _file(usage, month))
    run.decisions[_COUNTED] = True
    return [did("count", sum(e["action"] == actions.USAGE for e in run.events), "usage event")]


class Recount:
    """The same sums for `audit`, from the ledger alone."""

    def __init__(self) -> None:
        self._usage = Usage()
        self._moved: set[str] = set()
        self._kept = False

    def post(self, run: PastRun) -> None:
        self._moved |= self._usage.take(run.events)
        self._kept = bool(run.decisions.get(_COUNTED))

    def problems(self, tree: Files, paths: Iterable[str]) -> Iterator[Problem]:
        if self._kept:
            due = {*map(_path, self._moved), *(p for p in paths if layout.within(p, FOLDER))}
            self._moved = set()
            for path in sorted(due):
                if tree.read(path) != _file(self._usage, layout.stem(path)):
                    yield Problem(path, 1, "the usage counts differ from the ledger's")


def _was_counted(tree: Files) -> bool:
    manifest = tree.read(layout.manifest_path(state.summary(tree).get("run", 0)))
    return manifest is not None and bool(json.loads(manifest)["decisions"].get(_COUNTED))


def _stored(tree: Files, paths: Iterable[str]) -> Usage:
    usage = Usage()
    for path in paths:
        try:
            days = dict(json.loads(tree.read(path) or b"{}"))
        except (ValueError, TypeError):
            continue  # `audit` names the commit that damaged it.
        for day, by_rule in days.items():
            usage.add(str(day), by_rule)
    return usage


def _path(month: str) -> str:
    return f"{FOLDER}/{month}.json"


def _file(usage: Usage, month: str) -> bytes | None:
    return dump_json(days) if (days := usage.month(month)) else None
