"""Instincts that say the same thing to the same audience."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from vaultbrain.learning.instincts.phrases import parse_phrase
from vaultbrain.records.instinct import Instinct

Terms = frozenset[str]


def twins(instincts: Iterable[Instinct]) -> Iterator[tuple[Instinct, Instinct]]:
    """Yield each twin, with the instinct that should take it in. None is both."""
    groups: defaultdict[object, list[Instinct]] = defaultdict(list)
    for instinct in instincts:
        if instinct.target and not instinct.is_seed and not instinct.archived:
            groups[_advice_and_audience(instinct)].append(instinct)
    for group in (group for group in groups.values() if len(group) > 1):
        kept: defaultdict[str, list[tuple[Terms, Instinct]]] = defaultdict(list)
        for instinct in sorted(group, key=_seniority):
            trigger = parse_phrase(instinct.fields.get("trigger") or "").required
            covering = (
                other for term in sorted(trigger) for terms, other in kept[term] if terms <= trigger
            )
            keeper = next(
                (other for other in covering if _loses_no_approval(instinct, other)), None
            )
            if keeper and not instinct.fields.get("restored"):
                yield instinct, keeper
                continue
            for terms in {parse_phrase(text).required for text, *_ in instinct.phrases()} - {
                Terms()
            }:
                kept[max(sorted(terms), key=len)].append((terms, instinct))


def _advice_and_audience(instinct: Instinct) -> object:
    reach = instinct.projects if instinct.scope == "project" else instinct.stacks
    tools = instinct.fields.get("skill"), instinct.fields.get("mcp")
    return instinct.agent, instinct.target, tools, instinct.scope, frozenset(reach)


def _seniority(instinct: Instinct) -> tuple[bool, int, int, str]:
    """The approved before the unapproved, then the broader trigger, then the longer record."""
    size = len(parse_phrase(instinct.fields.get("trigger") or "").required)
    return not instinct.approved, size, -instinct.fields["samples"], instinct.id


def _loses_no_approval(twin: Instinct, keeper: Instinct) -> bool:
    """An approval cannot be handed over, so the keeper's own must cover whatever the twin's did."""
    approved = [parse_phrase(text) for text in keeper.approved.get("phrases", ())]
    return all(
        any(phrase.matches(parse_phrase(text).required) for phrase in approved)
        for text in twin.approved.get("phrases", ())
    )
