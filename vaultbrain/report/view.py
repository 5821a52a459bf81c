"""Everything that the page shows. It may be published, so personal rules stay out."""

import os
from collections.abc import Sequence
from typing import Any

from vaultbrain.experience import reading
from vaultbrain.learning.rules.reach import ranked
from vaultbrain.records.instinct import Instinct
from vaultbrain.records.rule import Rule
from vaultbrain.report import attention, catalogue, charts, stats, summary, timelines
from vaultbrain.report.counters import Counters
from vaultbrain.report.figures import Fields, hit_rate, shelf
from vaultbrain.report.readiness import Readiness, readiness
from vaultbrain.report.stats import Facts, subject_name
from vaultbrain.rules.reading import shared_book
from vaultbrain.store import state
from vaultbrain.store.reader import Reader
from vaultbrain.store.tree import Files

YOUNG_UNDER = 20
"""With fewer short-circuits than this, the hit rate has little to say yet."""


def build(reader: Reader) -> dict[str, Any]:
    rules = ranked(shared_book(reader).rules.values())
    with reader.tree() as tree:
        facts = stats.gather(reader, tree)
        near = {
            each["path"]: readiness(Instinct(each["path"], each), facts.now, facts.policy)
            for each in facts.instincts
            if shelf(each) == "empirical"
        }
        rows = _rows(reader, tree, facts, near, rules)
        heartbeat = state.summary(tree)
    found, counters = stats.summarise(facts), facts.counters()
    return {
        "name": os.path.basename(reader.location.root),
        "policy": facts.policy,
        "stats": found,
        "overall": stats.scoped(found),
        "agents": summary.busiest_first(found["perGod"]),
        "young": counters.total["short_circuits"] < YOUNG_UNDER,
        "trend": charts.whole_trend(counters),
        "week": _week(counters),
        "heartbeat": heartbeat,
        "uncurated": len(reader.pending()),
        "waiting": attention.waiting(reader, facts, rules),
        "rules": summary.in_force(rules),
        "nearest": _nearest(facts.instincts, near),
        "ready": sum(each.ready for each in near.values()),
        "rows": rows,
    }


def _week(counters: Counters) -> Fields:
    """Return the last 7 days' hit rate, and its change from the 7 before, where there is one."""
    last = counters.recent(7)
    before = counters.recent(14) - last
    rate = hit_rate(last) if last["dispatches"] else None
    change = rate - hit_rate(before) if rate is not None and before["dispatches"] else None
    return {"rate": rate, "change": change}


def _nearest(
    instincts: Sequence[Fields], near: dict[str, Readiness]
) -> list[tuple[Fields, Readiness]]:
    """Those on their way come first; those that have arrived follow."""
    pairs = [(each, near[each["path"]]) for each in instincts if each["path"] in near]
    reachable = [pair for pair in pairs if pair[1].needed is not None]
    return sorted(reachable, key=lambda pair: (pair[1].ready, pair[1].needed, -pair[1].effective))


def _rows(
    reader: Reader, tree: Files, facts: Facts, near: dict[str, Readiness], rules: Sequence[Rule]
) -> list[catalogue.Row]:
    fates, past = catalogue.approvals(tree), timelines.Timelines(tree, reader.now)
    rows = [
        catalogue.of_instinct(
            each, near.get(each["path"]), past.of(subject_name(each), each["confidence"]), fates
        )
        for each in sorted(facts.instincts, key=lambda each: -each["samples"])
    ]
    rows += [catalogue.of_rule(r, past.of(r["id"], r["confidence"]), fates) for r in rules]
    rows += map(catalogue.of_assertion, reading.assertions(reader))
    return sorted(rows, key=lambda row: row.tone == catalogue.RETIRED)
