"""What waits for a person."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vaultbrain.kinds import SUBJECTS
from vaultbrain.records import clock
from vaultbrain.records.rule import Rule
from vaultbrain.report import formats
from vaultbrain.report.figures import Fields, shelf
from vaultbrain.report.stats import Facts, subject_name
from vaultbrain.review.model import Proposal
from vaultbrain.store import set_aside
from vaultbrain.store.reader import Reader
from vaultbrain.store.staleness import stale_notice

_REVIEW = "vaultbrain rules review"
_LONGEST_DETAIL = 200


class Item(NamedTuple):
    title: str
    detail: str
    command: str


def waiting(reader: Reader, facts: Facts, rules: Sequence[Rule]) -> dict[str, list[Item]]:
    """Return the groups that hold anything, by heading."""
    overdue = stale_notice(reader)
    groups = {
        "Upkeep": [Item("Upkeep is overdue", overdue, "vaultbrain doctor")] if overdue else [],
        "Open proposals": [*map(_proposed, facts.proposals)],
        "Conflicting rules": [*_conflicts(rules)],
        "Suggested by agents": [
            Item(rule["rule"], f"Held until a person confirms it, in {rule['project']}.", _REVIEW)
            for rule in rules
            if rule.get("held") and not rule.get("archived")
        ],
        "Penalised instincts": _penalised(facts.instincts),
        "Set-aside input": _set_aside(reader),
        "Unreadable files": [
            Item(f"{problem.path}:{problem.line}", problem.message, "vaultbrain validate")
            for problem in reader.unreadable()
        ],
    }
    return {heading: items for heading, items in groups.items() if items}


def _proposed(proposal: Proposal) -> Item:
    brief = SUBJECTS.of(proposal).brief(proposal)
    told = textwrap.shorten(" · ".join(brief.told), _LONGEST_DETAIL, placeholder=" …")
    detail = f"{told} · Expires {formats.moment(clock.stamp(proposal.expires))}"
    return Item(brief.title, detail, f"vaultbrain review show {proposal.id}")


def why(name: str) -> str:
    return f"vaultbrain why {shlex.quote(name)}"


def _conflicts(rules: Sequence[Rule]) -> Iterator[Item]:
    """Name each pair once."""
    flagged = {r["id"]: r for r in rules if r.get("flagged") and not r.get("archived")}
    named = set()
    for name, rule in flagged.items():
        if name not in named:
            rivals = [other for other in rule.get("conflicts_with", ()) if other in flagged]
            named.update(rivals)
            against = " ".join(f"Against: {flagged[other]['rule']}" for other in rivals)
            yield Item(rule["rule"], against or "Flagged for review.", _REVIEW)


def _penalised(instincts: Sequence[Fields]) -> list[Item]:
    penalised = [each for each in instincts if shelf(each) == "empirical" and each["penalty"]]
    return [
        Item(
            subject_name(each),
            f"A penalty of {each['penalty']:g} takes {formats.confidence(each['confidence'])} "
            f"down to {formats.confidence(each['effective'])}, until successes repay it.",
            why(subject_name(each)),
        )
        for each in sorted(penalised, key=lambda each: -each["penalty"])
    ]


def _set_aside(reader: Reader) -> list[Item]:
    """A team's page is shared, and a reason may name a project that the team must not see."""
    shared = reader.policy.mode == "team"
    return [
        Item(
            entry["where"] if shared else f"{entry['where']}: {entry['reason']}",
            f"Set aside {formats.moment(entry['ts'])}.",
            "vaultbrain doctor",
        )
        for entry in reversed(set_aside.entries(reader.location))
    ]
