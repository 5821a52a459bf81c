"""Dispatches and instincts in figures, under the names that Olympus's API gives them.

The same figures follow as strategy advice, and as lines and tables for the terminal and overview.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple

from vaultbrain.records.formats import NOTHING, confidence, duration, number, percent, sparkline
from vaultbrain.records.policy import Policy
from vaultbrain.records.text import count
from vaultbrain.review.subjects import Table
from vaultbrain.store.scores import Metrics

Fields = dict[str, Any]
Quote = Callable[[str], str]  # Makes users' text safe for where it is going.

SPARKLINE_DAYS = 14
LEAST_MEASURED = 10  # A cost is compared only when this many dispatches of each kind reported it.
BUDGET, BALANCED, MAX_QUALITY = "go-budget", "go-balanced", "go-max-quality"
_TOP = 5
_COSTS = (
    ("Time", "avgDurationMs", "totalDurationMs", "durationMs", duration),
    ("Tokens", "avgTokens", "totalTokens", "tokens", number),
)


class Counters:
    """The counters of one agent or of several together. A missing counter reads as 0."""

    def __init__(self, metrics: Iterable[Metrics], today: date) -> None:
        self.today = today
        self.days: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.bands: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.total: Counter[str] = Counter()
        for each in metrics:
            for day, counts in each.days.items():
                self.days[day].update(counts)
                self.total.update(counts)
            for band, counts in each.calibration.items():
                self.bands[band].update(counts)

    def daily(self, days: int) -> dict[str, Counter[str]]:
        """Return each of the last UTC days, oldest first and today last."""
        dates = (self.today - timedelta(back) for back in reversed(range(days)))
        return {day: self.days.get(day, Counter()) for day in map(date.isoformat, dates)}

    def recent(self, days: int) -> Counter[str]:
        return sum(self.daily(days).values(), Counter())


def of_dispatches(counters: Counters, instincts: Sequence[Fields]) -> Fields:
    """`instincts` are as `files.instincts` describes them, archived ones included."""
    total = counters.total
    empirical = [each for each in instincts if shelf(each) == "empirical"]
    shelves = Counter(map(shelf, instincts))
    mean = _ratio(math.fsum(each["confidence"] for each in empirical), len(empirical))
    return {
        "instinctCounts": {name: shelves[name] for name in ("seed", "empirical", "archived")},
        "dispatchCount": total["dispatches"],
        "shortCircuitCount": total["short_circuits"],
        "shortCircuitHitRate": hit_rate(total),
        "sparkline": trend(counters, SPARKLINE_DAYS),
        # Rounded, so that a mean of exactly 0.8 is not a hair over the strategy's threshold.
        "avgConfidence": round(mean or 0.0, 12),
        "successRate": {
            "7d": success_rate(counters.recent(7)),
            "30d": success_rate(counters.recent(30)),
            "allTime": success_rate(total),
        },
        "shortCircuitSuccessRate": success_rate(total, "short_circuit_"),
        "topBySamples": _top(empirical, "samples", "confidence"),
        "topByConfidence": _top(empirical, "confidence", "samples"),
        "learningVelocity": _new_this_week(counters, instincts),
        "avgDurationMs": _ratio(total["duration_ms"], total["timed"]),
        "totalDurationMs": total["duration_ms"],
        "avgTokens": _ratio(total["tokens"], total["metered"]),
        "totalTokens": total["tokens"],
        "savings": {
            "durationMs": _saving(total, "duration_ms", "timed"),
            "tokens": _saving(total, "tokens", "metered"),
        },
        "verifications": {
            "total": total["verifications"],
            "agreed": total["verifications_agreed"],
            "overturned": total["verifications_overturned"],
        },
        "calibration": [
            {
                "from": int(band) / 10,
                "to": (int(band) + 1) / 10,
                "samples": counts["successes"] + counts["failures"],
                "successRate": success_rate(counts),
            }
            for band, counts in sorted(counters.bands.items())
        ],
    }


def per_agent(
    metrics: Mapping[str, Metrics], instincts: Sequence[Fields], today: date
) -> dict[str, Fields]:
    """Return the figures of each agent that has dispatched anything or has an instinct."""
    agents = {agent for agent in metrics if metrics[agent].days} | {i["god"] for i in instincts}
    figures = {}
    for agent in sorted(agents):
        counters = Counters([metrics.get(agent, Metrics())], today)
        figures[agent] = of_dispatches(counters, [i for i in instincts if i["god"] == agent])
    return figures


def shelf(instinct: Fields) -> str:
    """A seed that another replaced counts with the archived."""
    retired = instinct["archived"] or instinct.get("superseded")
    return "archived" if retired else str(instinct["source"])


def hit_rate(counts: Counter[str]) -> float:
    return _ratio(counts["short_circuits"], counts["dispatches"]) or 0.0


def success_rate(counts: Counter[str], prefix: str = "") -> float | None:
    successes = counts[f"{prefix}successes"]
    return _ratio(successes, successes + counts[f"{prefix}failures"])


def trend(counters: Counters, days: int) -> list[Fields]:
    return [
        {"date": day, "hitRate": hit_rate(counts), "dispatches": counts["dispatches"]}
        for day, counts in counters.daily(days).items()
    ]


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def _top(empirical: Sequence[Fields], first: str, second: str) -> list[Fields]:
    best = sorted(empirical, key=lambda i: (-i[first], -i[second], i["god"], i["id"]))[:_TOP]
    names = ("id", "god", "trigger", "ecc_agent", "confidence", "samples")
    return [{name: each.get(name) for name in names} for each in best]


def _new_this_week(counters: Counters, instincts: Sequence[Fields]) -> int:
    first, last = (counters.today - timedelta(6)).isoformat(), counters.today.isoformat()
    learned = (each for each in instincts if each["source"] == "empirical")
    return sum(first <= (each.get("created") or "")[:10] <= last for each in learned)


def _saving(total: Counter[str], amount: str, measured: str) -> Fields | None:
    """Compare the mean cost of short-circuited dispatches with that of the others."""
    quick = total[f"short_circuit_{measured}"]
    deliberated = total[measured] - quick
    if min(quick, deliberated) < LEAST_MEASURED:
        return None
    spent = total[f"short_circuit_{amount}"]
    return {
        "shortCircuited": {"mean": spent / quick, "measured": quick},
        "deliberated": {"mean": (total[amount] - spent) / deliberated, "measured": deliberated},
    }


class Advice(NamedTuple):
    recommended: str
    reasoning: str


def strategy_advice(overall: Fields, policy: Policy) -> Advice:
    """Which model strategy the whole vault's figures suggest. It is shown, and never applied."""
    if not overall["dispatchCount"]:  # An empty vault has the figures of a failing one.
        reasoning = "No dispatch is recorded yet, so there is no advice."
        return Advice(policy.current_strategy, reasoning)
    hit_rate, confidence = overall["shortCircuitHitRate"], overall["avgConfidence"]
    rate, mean = f"{hit_rate:.1%}", f"{confidence:.3f}"
    high_rate, high_mean = f"{policy.budget_hit_rate * 100:g}%", f"{policy.budget_confidence:g}"
    if hit_rate > policy.budget_hit_rate and confidence > policy.budget_confidence:
        return Advice(
            BUDGET,
            f"The hit rate ({rate}) is over {high_rate} and mean confidence ({mean}) is over "
            f"{high_mean}: proven instincts route most tasks.",
        )
    if hit_rate < policy.quality_hit_rate and confidence < policy.quality_confidence:
        return Advice(
            MAX_QUALITY,
            f"The hit rate ({rate}) is under {policy.quality_hit_rate * 100:g}% and mean "
            f"confidence ({mean}) is under {policy.quality_confidence:g}: tasks still need "
            "deliberation.",
        )
    needs = f"{BUDGET} needs over {high_rate} and over {high_mean}"
    return Advice(BALANCED, f"The hit rate is {rate} and mean confidence is {mean}. {needs}.")


def headlines(figures: Fields) -> list[tuple[str, str]]:
    held = figures["instinctCounts"]
    shelves = "{empirical:,} empirical, {seed:,} seed, {archived:,} archived".format_map(held)
    instincts = ("Instincts", f"{shelves}; {figures['learningVelocity']:,} new in 7 days")
    if not figures["dispatchCount"]:
        return [instincts] if any(held.values()) else []
    skipped = f"{figures['shortCircuitCount']:,} of {count(figures['dispatchCount'], 'dispatch')}"
    success = {period: percent(rate) for period, rate in figures["successRate"].items()}
    checks = figures["verifications"]
    verified = "{total:,}: {agreed:,} agreed, {overturned:,} overturned".format_map(checks)
    return [
        ("Hit rate", f"{percent(figures['shortCircuitHitRate'])}: {skipped} skipped deliberation"),
        (f"Last {SPARKLINE_DAYS} days", _trend_line(figures["sparkline"])),
        ("Success rate", "{7d} over 7 days, {30d} over 30, {allTime} all time".format_map(success)),
        instincts,
        ("Confidence", f"{mean_confidence(figures)} on average, over empirical instincts"),
        ("Verifications", verified if checks["total"] else "none yet"),
        *_costs(figures),
    ]


def agents_table(per_agent: Mapping[str, Fields], quote: Quote = str) -> Table:
    columns = ("Agent", "Dispatches", "Hit rate", "14 days", "Success", "Instincts", "Confidence")
    rows = [
        (
            quote(agent),
            number(each["dispatchCount"]),
            percent(each["shortCircuitHitRate"]),
            sparkline(each["sparkline"]),
            percent(each["successRate"]["allTime"]),
            number(each["instinctCounts"]["empirical"]),
            mean_confidence(each),
        )
        for agent, each in busiest_first(per_agent)
        if each["dispatchCount"] or each["instinctCounts"]["empirical"]
    ]
    return Table("Agents", columns, rows)


def top_table(title: str, instincts: list[Fields], quote: Quote = str) -> Table:
    rows = []
    for each in instincts:
        numbers = number(each["samples"]), confidence(each["confidence"])
        rows.append((quote(each["id"]), *numbers, quote(each["trigger"] or NOTHING)))
    return Table(title, ("Instinct", "Samples", "Confidence", "Trigger"), rows)


def busiest_first(per_agent: Mapping[str, Fields]) -> list[tuple[str, Fields]]:
    return sorted(per_agent.items(), key=lambda item: (-item[1]["dispatchCount"], item[0]))


def mean_confidence(figures: Fields) -> str:
    return f"{figures['avgConfidence']:.3f}" if figures["instinctCounts"]["empirical"] else NOTHING


def strategy_line(current: str, advised: str) -> str:
    if current == advised:
        return f"Strategy advice: keep {current}."
    return f"Strategy advice: {advised}, where the policy says that you run {current}."


def _trend_line(days: list[Fields]) -> str:
    rates = [percent(day["hitRate"]) for day in days if day["dispatches"]]
    return f"{sparkline(days)} from {rates[0]} to {rates[-1]}" if rates else "no dispatches"


def _costs(figures: Fields) -> list[tuple[str, str]]:
    lines = []
    for label, mean, total, key, shown in _COSTS:
        if figures[mean] is not None:
            text = f"{shown(figures[mean])} a dispatch, {shown(figures[total])} in all"
            if saving := figures["savings"][key]:
                quick, slow = saving["shortCircuited"]["mean"], saving["deliberated"]["mean"]
                text += f"; {shown(quick)} when short-circuited, {shown(slow)} when deliberated"
            lines.append((label, text))
    return lines
