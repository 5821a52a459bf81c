"""The rules that a new sentence repeats or contradicts."""

from __future__ import annotations

from functools import lru_cache

from vaultbrain.learning.detection.signal import APPROVAL, CORRECTION
from vaultbrain.learning.rules.confidence import is_archived
from vaultbrain.learning.rules.meaning import CONTRADICTS, REPEATS, Meaning, relation
from vaultbrain.learning.rules.reach import applies

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from datetime import datetime
    from typing import Any

    from vaultbrain.learning.rules.book import RuleBook
    from vaultbrain.records.rule import Rule

meaning_of = lru_cache(maxsize=32768)(Meaning)


def match(
    book: RuleBook, words: Mapping[str, Any], project: str, now: datetime
) -> tuple[Rule | None, list[str]]:
    """Return the best rule that a signal repeats, and the ids of those it contradicts."""
    repeated, opposed = [], []
    for rule, found in _related(book, words, project):
        archived = is_archived(rule, now, book.policy)
        if found == REPEATS and rule.get("removed") not in ("merged", "forgotten"):
            exact = rule["rule"].casefold() == words["rule"].casefold()
            repeated.append(((archived, rule["project"] != project, not exact, rule["id"]), rule))
        elif found == CONTRADICTS and not archived and not rule.get("trigger"):
            opposed.append(rule)
    best = min(repeated, key=lambda each: each[0])[1] if repeated else None
    if best and best["project"] != project and is_archived(best, now, book.policy):
        best = None  # Saying it here must not bring it back everywhere.
    # One project's exception weakens a promoted rule once, however often it is said.
    known = best.get("overrides", ()) if best else ()
    opposed = [r for r in opposed if r["project"] == project or r["id"] not in known]
    return best, sorted(rule["id"] for rule in opposed)


def outranked(book: RuleBook, source: str, against: list[str]) -> bool:
    """What was only observed or suggested does not speak against what a person said."""
    said = any(
        book.rules[name].get("stated") or book.rules[name].get("approved") for name in against
    )
    return said and source not in (CORRECTION, APPROVAL)


def _related(book: RuleBook, words: Mapping[str, Any], project: str) -> Iterator[tuple[Rule, str]]:
    meaning, paths = meaning_of(words["rule"]), sorted(words.get("paths") or ())
    for rule in book.rules.values():
        if applies(rule, project, words["stacks"]) and sorted(rule.get("paths") or ()) == paths:
            if rule["rule"].casefold() == words["rule"].casefold():
                yield rule, REPEATS
            elif found := relation(meaning, meaning_of(rule["rule"])):
                yield rule, found


def twin_key(rule: Rule) -> object:
    """Equal for rules that tell an agent the same thing."""
    meaning = meaning_of(rule["rule"])
    said = meaning.key if meaning.terms else rule["rule"].casefold()
    return said, rule.get("trigger") or "", tuple(sorted(rule.get("paths") or ()))
