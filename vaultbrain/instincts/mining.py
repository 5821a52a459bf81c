"""Learn trigger phrases from a window of dispatches.

1. Drop the tasks from before a handover, when a kind of task moved for good to another target.
2. Suggest a phrase for each word and each task that recurs among a target's successes.
3. Give each phrase the strength that best explains the outcomes. This is logistic regression in
   whole numbers: each point doubles a target's odds on the tasks that the phrase matches. A phrase
   has to pay for its place, so one that only repeats what stronger phrases say gets none.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import log
from typing import NamedTuple

from vaultbrain.records.instinct import DECISIVE, UNKNOWN_ODDS, Phrase, format_phrase, parse_phrase
from vaultbrain.records.words import spellings, whole_words

Phrases = Mapping[str, Iterable[str]]  # By target.
Strengths = dict[str, dict[str, int]]  # By target and phrase.

VERSION = 1
LEAST_WINS = 3
# A word that mostly belongs to other targets would puzzle a reader, whatever it adds.
LEAST_SHARE = 0.25
# The record on which a person's phrase is admitted, even where learned ones say the same.
WRITTEN_WINS, WRITTEN_SHARE = 5, 0.9

LONGEST_PHRASE = 3
# Fewer tasks than this can all share a word by accident.
HABIT = 8
# A word has to work in this many different tasks before repeats of them speak for it.
VARIETY = 4

# Too long to be luck, and over well before the new target has the samples to short-circuit.
TAKEOVER = 15
# The old target must have solved this many of the last few tasks of its time.
HELD, OUT_OF = 5, 8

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

# One heartbeat reads the same window several times; callers never change what this returns.
_spellings = lru_cache(maxsize=1 << 14)(spellings)


class Example(NamedTuple):
    """One dispatch with a known outcome."""

    text: str
    target: str
    succeeded: bool


class Window:
    """Examples, oldest first. A task is known by its position."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples
        self.terms = [_spellings(example.text) for example in examples]
        self.solver = [example.target if example.succeeded else None for example in examples]
        self.holders: dict[str, set[int]] = defaultdict(set)
        self.solved: dict[str, list[int]] = defaultdict(list)
        for task, example in enumerate(examples):
            for term in self.terms[task]:
                self.holders[term].add(task)
            if example.succeeded:
                self.solved[example.target].append(task)

    def matching(self, phrase: Phrase) -> list[int]:
        """The tasks that a phrase matches, oldest first."""
        if not phrase.required:
            return []
        tasks = set.intersection(*(self.holders[term] for term in phrase.required))
        return sorted(tasks.difference(*(self.holders[term] for term in phrase.excluded)))


class Candidate(NamedTuple):
    """A phrase for a target, and its record in the window."""

    target: str
    text: str
    wins: list[int]  # matching tasks that the target solved
    losses: list[int]  # matching tasks that another target solved
    failures: list[int]  # matching tasks that the target failed

    @property
    def share(self) -> float:
        return len(self.wins) / max(1, len(self.wins) + len(self.losses) + len(self.failures))

    @property
    def rank(self) -> tuple[float, str, str]:
        """Sorts the most telling first. Length counts, so "cargo build" is heard before "build"."""
        length = len(parse_phrase(self.text).required)
        return -len(self.wins) * self.share * length, self.target, self.text


def candidate(window: Window, target: str, text: str) -> Candidate:
    found = Candidate(target, text, [], [], [])
    for task in window.matching(parse_phrase(text)):
        if window.solver[task] is not None:
            (found.wins if window.solver[task] == target else found.losses).append(task)
        elif window.examples[task].target == target:
            found.failures.append(task)
    return found


def suggest(window: Window, target: str, least_wins: int, least_share: float) -> list[Candidate]:
    """A phrase for each word and each task that recurs among a target's successes."""
    texts = dict.fromkeys(_recurring(window, target, least_wins))
    found = (candidate(window, target, text) for text in texts)
    return [each for each in found if len(each.wins) >= least_wins and each.share >= least_share]


def overreaches(window: Window, found: Candidate) -> bool:
    """Whether this is one word that has worked only within a longer phrase, or a few set tasks."""
    term, *others = parse_phrase(found.text).required
    if others or len(found.wins) < 2:
        return False
    distinct = {frozenset(window.terms[task]) for task in found.wins}
    if frozenset([term]) in distinct:
        return False
    few_set_tasks = len(distinct) < VARIETY and len(found.wins) >= 2 * len(distinct)
    return few_set_tasks or len(_with_companions(window, term, found.wins)) > 1


def _recurring(window: Window, target: str, least: int) -> Iterator[str]:
    by_term, by_task = defaultdict(list), defaultdict(list)
    for task in window.solved[target]:
        by_task[frozenset(window.terms[task])].append(task)
        for term in window.terms[task]:
            by_term[term].append(task)
    for term, wins in by_term.items():
        if len(wins) >= least:
            yield _phrase(window, wins[0], _with_companions(window, term, wins))
    for wins in by_task.values():
        if len(wins) >= least and (terms := _rarest(window, wins[0], window.terms[wins[0]])):
            yield _phrase(window, wins[0], terms)


def _with_companions(window: Window, term: str, wins: list[int]) -> list[str]:
    """A term and the words it never came without: "fix cargo build" says nothing of "fix"."""
    tasks = [window.terms[task] for task in wins]
    if len(tasks) < HABIT and tasks[0].keys() != tasks[-1].keys():
        return [term]
    shared = [word for word in tasks[0] if all(word in other for other in tasks)]
    if len(shared) == 1:
        return shared
    return _rarest(window, wins[0], shared) or [term]


def _rarest(window: Window, task: int, terms: Iterable[str]) -> list[str]:
    """The most particular of those terms that are whole words of the task."""
    whole = whole_words(window.examples[task].text).intersection(terms)
    spelling = window.terms[task]
    ranked = sorted(whole, key=lambda term: (len(window.holders[term]), -len(spelling[term]), term))
    return ranked[:LONGEST_PHRASE]


def _phrase(window: Window, task: int, terms: list[str]) -> str:
    """The terms as one task spelled and ordered them."""
    return format_phrase([word for term, word in window.terms[task].items() if term in terms])


def outdated(window: Window) -> set[int]:
    """Tasks from before a handover, whose outcomes would only hold the new target back."""
    tasks: set[int] = set()
    for target in window.solved:
        for found in suggest(window, target, least_wins=TAKEOVER, least_share=0):
            if (end := _handover(window, found)) is not None:
                record = (*found.wins, *found.losses, *found.failures)
                tasks.update(task for task in record if task <= end)
    return tasks


def _handover(window: Window, found: Candidate) -> int | None:
    """The last success of a target that used to own this phrase and has since lost it."""
    last_success = {window.solver[task]: task for task in found.losses}
    ends = [task for task in last_success.values() if task < found.wins[-TAKEOVER]]
    solved = sorted(found.wins + found.losses)
    for end in sorted(ends, reverse=True):
        stop = solved.index(end) + 1
        before = [window.solver[task] for task in solved[max(0, stop - OUT_OF) : stop]]
        if before.count(window.solver[end]) >= HELD:
            return end
    return None


@dataclass
class Entry:
    """A phrase being weighed. Strength 0 means not admitted; it never falls below `floor`."""

    phrase: Candidate
    tasks: list[int]
    strength: int = 0
    floor: int = 0


def fit(entries: Sequence[Entry], task_count: int) -> None:
    """Adjust one strength at a time, in the order given, until no change is worth its price."""
    odds = _Odds(task_count)
    for entry in (entry for entry in entries if entry.strength):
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
        own = self.of[entry.phrase.target]
        for task in entry.tasks:
            shifted = own[task] << step if step > 0 else own[task] >> -step
            self.total[task] += shifted - own[task]
            own[task] = shifted

    def chances(self, target: str, tasks: list[int]) -> list[float]:
        own = self.of[target]
        return [own[task] / self.total[task] for task in tasks]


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


def mine(examples: Sequence[Example], previous: Strengths, written: Phrases) -> Strengths:
    """Each target's phrases with their strengths, strongest first.

    `examples` run oldest first. Strengths start from `previous`, the last result, and move only
    as far as the evidence demands. `written` holds people's phrases, as extra candidates.
    """
    window = Window(examples)
    if stale := outdated(window):
        window = Window([example for task, example in enumerate(examples) if task not in stale])
    entries = _entries(window, previous, written)
    fit(entries, len(window.examples))
    learned: Strengths = {}
    for entry in sorted(entries, key=lambda e: (e.phrase.target, -e.strength, e.phrase.text)):
        if entry.strength:
            learned.setdefault(entry.phrase.target, {})[entry.phrase.text] = entry.strength
    return learned


def headline(examples: Sequence[Example], target: str) -> str | None:
    """The most telling phrase for a target, whether or not the evidence admits it yet."""
    found = suggest(Window(examples), target, least_wins=1, least_share=0)
    return min(found, key=lambda each: each.rank).text if found else None


def _entries(window: Window, previous: Strengths, written: Phrases) -> list[Entry]:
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


def _with_wins(window: Window, phrases: Phrases) -> list[Candidate]:
    found = (
        candidate(window, target, text) for target in phrases for text in sorted(phrases[target])
    )
    return [each for each in found if each.wins]
