"""Every figure of a vault: what `stats --json` prints and the API answers."""

from collections import Counter

from vaultbrain.errors import VaultError
from vaultbrain.instincts import figures, files
from vaultbrain.instincts.counts import Live
from vaultbrain.instincts.figures import Counters, Fields
from vaultbrain.records import actions, clock
from vaultbrain.records.rule import Rule, named_by
from vaultbrain.review.proposals import open_cases
from vaultbrain.rules import usage
from vaultbrain.rules.reading import shared_book
from vaultbrain.rules.rulebook import Rulebook, in_approved_words
from vaultbrain.rules.usage import Counts
from vaultbrain.rules.visibility import is_screened
from vaultbrain.store import feed
from vaultbrain.store.commits import Files
from vaultbrain.store.reader import Reader
from vaultbrain.version import __version__

LAPSES = {"broken": "broken", "unchecked": "with no check", "neverGiven": "never given"}
_MOST_BROKEN = 5


class Facts:
    """What the figures are made of, read once for the stats and the page."""

    def __init__(self, reader: Reader, tree: Files, *, with_checkout: bool = True) -> None:
        self.now, self.policy = reader.now, reader.policy
        self.metrics = Live(reader).metrics()
        self.counters = Counters(self.metrics.values(), self.now.date())
        self.instincts = files.instincts(reader, archived=True)
        self.proposals = [c.proposal for c in open_cases(tree) if self.now <= c.proposal.expires]
        self.usage = usage.current(reader)
        # A rule that was removed before it left this clone may be personal now, so it is left out.
        withheld = set(map(named_by, feed.withheld(reader.location)))
        self.rules = [
            rule
            for rule in shared_book(reader).every()
            if "path" in rule or not (rule.get("removed") and rule["id"] in withheld)
        ]
        self.rulebook = Rulebook(self.rules, self.policy)
        self.project_rules = usage.of_this_checkout(self.rules) if with_checkout else []


def stats(reader: Reader) -> Fields:
    with reader.tree() as tree:
        facts = Facts(reader, tree)
    if is_screened():  # A trigger is a phrase from teammates' tasks.
        facts.instincts = [each | {"trigger": None} for each in facts.instincts]
    return summarise(facts)


def summarise(facts: Facts) -> Fields:
    overall = figures.of_dispatches(facts.counters, facts.instincts)
    overall["pendingReviews"] = len(facts.proposals)
    advised = figures.strategy_advice(overall, facts.policy)
    sparkline = overall.pop("sparkline")
    totals = {
        "totalDispatches": overall.pop("dispatchCount"),
        "totalShortCircuits": overall.pop("shortCircuitCount"),
        "totalEmpiricalInstincts": overall["instinctCounts"]["empirical"],
    }
    return {
        "generated_at": clock.stamp(facts.now),
        "vaultbrain_version": __version__,
        "aggregate": totals | overall,
        "sparkline": sparkline,
        "currentStrategy": facts.policy.current_strategy,
        "recommendedStrategy": advised.recommended,
        "strategyReasoning": advised.reasoning,
        "perGod": _per_agent(facts),
        "rules": facts.rulebook.counts(),
        "ruleUsage": _rule_usage(facts),
    }


def scoped(found: Fields, agent: str | None = None) -> Fields:
    """Return one agent's figures, or the overall ones under the same names."""
    if agent is None:
        overall: Fields = found["aggregate"]
        return overall | {
            "dispatchCount": overall["totalDispatches"],
            "shortCircuitCount": overall["totalShortCircuits"],
            "sparkline": found["sparkline"],
        }
    if agent not in found["perGod"]:
        raise VaultError(f"this vault knows no agent {agent!r}; `vaultbrain stats` lists them")
    return dict(found["perGod"][agent])


def _rule_usage(facts: Facts) -> Fields:
    """The figures may be published, so a personal rule is counted but never named."""
    living = [in_approved_words(rule) for rule in facts.rules if not rule.get("archived")]
    living += facts.project_rules
    rows: list[Fields] = [{"id": r["id"], "rule": r["rule"], **facts.usage.of(r)} for r in living]
    rows.sort(key=lambda row: ([-times for times in trouble(row)], row["id"]))
    in_force = [*facts.rulebook.in_force(), *facts.project_rules]
    found = Counter(name for rule in in_force for name in lapses(rule, facts.usage.of(rule)))
    return facts.usage.total() | {
        "days": [{"date": day, **each} for day, each in facts.usage.by_day().items()],
        "mostBroken": [row for row in rows[:_MOST_BROKEN] if any(trouble(row))],
        "rules": {name: found[name] for name in LAPSES},
    }


def trouble(counts: Counts) -> list[int]:
    """The worst kind first: breaches, then calls that a guard stopped, then repeats by a person."""
    breaches = counts[actions.BROKEN] + counts[actions.OVERRIDDEN]
    return [breaches, counts[actions.STOPPED], counts[actions.RESTATED]]


def lapses(rule: Rule, counts: Counts) -> list[str]:
    """Which of `LAPSES` a rule has. Clients load a quoted one from its instruction file."""
    is_given = counts[actions.GIVEN] or rule.get("quote")
    found = trouble(counts)[0], not rule.get("check"), not is_given
    return [name for name, holds in zip(LAPSES, found, strict=True) if holds]


def _per_agent(facts: Facts) -> dict[str, Fields]:
    proposed = {p.claim.subject for p in facts.proposals if p.claim.kind == "instinct"}
    pending = Counter(each["god"] for each in facts.instincts if subject_name(each) in proposed)
    found = figures.per_agent(facts.metrics, facts.instincts, facts.now.date())
    return {agent: own | {"pendingReviews": pending[agent]} for agent, own in found.items()}


def subject_name(instinct: Fields) -> str:
    """Return the name by which proposals and commands know an instinct."""
    return f"{instinct['god']}/{instinct['id']}"
