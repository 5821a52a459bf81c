"""Give each phrase the strength that best explains the window's outcomes.

This is logistic regression in whole numbers: each point of strength doubles a target's odds on
the tasks that the phrase matches. A phrase has to pay for its place, so one that only repeats
what stronger phrases say gets none.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log

from vaultbrain.learning.instincts.phrase_candidates import Candidate
from vaultbrain.learning.instincts.phrases import UNKNOWN_ODDS

STRONGEST = 20
# Prices, in log-likelihood. Entering costs more than staying, and a change has a price of its own,
# so that a list does not flicker from day to day.
ENTRY_PRICE = 2.5
STAYING_PRICE = 1.0
CHANGE_PRICE = 0.5
POINT_PRICE = 0.15
# The right target fails now and then too.
RIGHT_TARGET_SUCCESS = 0.97
MOST_ROUNDS = 12


@dataclass
class Entry:
    """A line of the scorecard. Strength 0 means not admitted."""

    phrase: Candidate
    tasks: list[int]
    strength: int = 0
    floor: int = 0


def fit(entries: Sequence[Entry], task_count: int) -> None:
    """Adjust one strength at a time, in the order given, until no change is worth its price."""
    odds = _Odds(task_count)
    for entry in entries:
        odds.shift(entry, entry.strength)
    for _ in range(MOST_ROUNDS):
        settled = True
        for entry in entries:
            if step := _best_strength(entry, odds) - entry.strength:
                odds.shift(entry, step)
                entry.strength += step
                settled = False
        if settled:
            return


class _Odds:
    """Each target's odds on each task. Integers, so that undoing a change is exact."""

    def __init__(self, task_count: int) -> None:
        self.total = [UNKNOWN_ODDS] * task_count
        self.of: dict[str, list[int]] = defaultdict(lambda: [1] * task_count)

    def shift(self, entry: Entry, step: int) -> None:
        if not step:
            return
        own = self.of[entry.phrase.target]
        for task in entry.tasks:
            shifted = own[task] << step if step > 0 else own[task] >> -step
            self.total[task] += shifted - own[task]
            own[task] = shifted

    def chances(self, target: str, tasks: list[int]) -> list[float]:
        own, total = self.of[target], self.total
        return [own[task] / total[task] for task in tasks]


def _best_strength(entry: Entry, odds: _Odds) -> int:
    phrase, now = entry.phrase, entry.strength
    won = odds.chances(phrase.target, phrase.wins)
    if not now and -sum(map(log, won)) < ENTRY_PRICE:
        return 0  # it could not pay even if it made every one of its wins certain
    gain = _gain_of_step(phrase, won, odds)
    best, profit = _climb(gain, range(1, STRONGEST - now + 1))
    if not best:
        best, profit = _climb(gain, range(-1, max(1, entry.floor) - now - 1, -1))
    if not now:
        return best if profit > ENTRY_PRICE else 0
    if profit <= CHANGE_PRICE:
        best = 0
    if not entry.floor and (gain(best) if best else 0) - gain(-now) < STAYING_PRICE:
        return 0
    return now + best


def _climb(gain: Callable[[int], float], steps: range) -> tuple[int, float]:
    """Go along the steps for as long as it pays. Returns the last that did, and its profit."""
    best, most = 0, 0.0
    for step in steps:
        profit = gain(step) - POINT_PRICE * step
        if profit <= most:
            break
        best, most = step, profit
    return best, most


def _gain_of_step(phrase: Candidate, won: list[float], odds: _Odds) -> Callable[[int], float]:
    """How much likelier the phrase's record becomes if its strength moves by a step."""
    solved = won + odds.chances(phrase.target, phrase.losses)
    failed = odds.chances(phrase.target, phrase.failures)

    def gain(step: int) -> float:
        factor = 2.0**step
        total = len(won) * log(factor) - sum([log(1 - p + p * factor) for p in solved])
        for p in failed:
            moved = p * factor / (1 - p + p * factor)
            total += log((1 - RIGHT_TARGET_SUCCESS * moved) / (1 - RIGHT_TARGET_SUCCESS * p))
        return total

    return gain
