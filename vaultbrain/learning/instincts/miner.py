"""Learn trigger phrases from a window of dispatches."""

from collections.abc import Iterable, Mapping, Sequence

from vaultbrain.learning.instincts.handover import outdated
from vaultbrain.learning.instincts.phrase_candidates import (
    Candidate,
    candidate,
    overreaches,
    suggest,
)
from vaultbrain.learning.instincts.phrases import DECISIVE, parse_phrase
from vaultbrain.learning.instincts.scorecard import STRONGEST, Entry, fit
from vaultbrain.learning.instincts.window import Example, Window

__all__ = ["VERSION", "Example", "headline", "mine"]

VERSION = 1
LEAST_WINS = 3
# A word that mostly belongs to other targets would puzzle a reader, whatever it adds.
LEAST_SHARE = 0.25
# The record on which a person's phrase is admitted, even where learned ones say the same.
WRITTEN_WINS, WRITTEN_SHARE = 5, 0.9


def mine(
    examples: Sequence[Example],
    previous: Mapping[str, Mapping[str, int]],
    written: Mapping[str, Iterable[str]],
) -> dict[str, dict[str, int]]:
    """Each target's phrases with their strengths, strongest first.

    `examples` run oldest first. Strengths start from `previous`, the last result, and move only
    as far as the evidence demands. `written` holds people's phrases, as extra candidates.
    """
    window = Window(examples)
    if stale := outdated(window):
        window = Window([example for task, example in enumerate(examples) if task not in stale])
    entries = _entries(window, previous, written)
    fit(entries, len(window.examples))
    learned: dict[str, dict[str, int]] = {}
    for entry in sorted(entries, key=lambda e: (e.phrase.target, -e.strength, e.phrase.text)):
        if entry.strength:
            learned.setdefault(entry.phrase.target, {})[entry.phrase.text] = entry.strength
    return learned


def headline(examples: Sequence[Example], target: str) -> str | None:
    """The most telling phrase for a target, whether or not the evidence admits it yet."""
    found = suggest(Window(examples), target, least_wins=1, least_share=0)
    return min(found, key=lambda each: each.rank).text if found else None


def _entries(
    window: Window,
    previous: Mapping[str, Mapping[str, int]],
    written: Mapping[str, Iterable[str]],
) -> list[Entry]:
    """One entry for each meaning. A person's wording comes first, then the wording in use."""
    entries: dict[tuple[str, frozenset[str], frozenset[str]], Entry] = {}

    def enter(found: Candidate) -> Entry:
        phrase = parse_phrase(found.text)
        key = found.target, phrase.required, phrase.excluded
        if key not in entries:
            entries[key] = Entry(found, window.matching(phrase))
        return entries[key]

    people = _with_wins(window, written)
    for found in people:
        entry = enter(found)
        if len(found.wins) >= WRITTEN_WINS and found.share >= WRITTEN_SHARE:
            entry.floor = entry.strength = DECISIVE
    for found in _with_wins(window, previous):
        if found in people or not overreaches(window, found):
            entry = enter(found)
            entry.strength = max(entry.floor, min(previous[found.target][found.text], STRONGEST))
    for target in window.solved:
        for found in suggest(window, target, LEAST_WINS, LEAST_SHARE):
            if not overreaches(window, found):
                enter(found)
    return sorted(entries.values(), key=lambda entry: entry.phrase.rank)


def _with_wins(window: Window, phrases: Mapping[str, Iterable[str]]) -> list[Candidate]:
    found = (
        candidate(window, target, text) for target in phrases for text in sorted(phrases[target])
    )
    return [each for each in found if each.wins]
