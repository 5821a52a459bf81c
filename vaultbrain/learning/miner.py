"""Learn trigger phrases from a window of dispatches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from vaultbrain.learning.phrases import format_phrase
from vaultbrain.learning.words import spellings

VERSION = 1


class Example(NamedTuple):
    text: str
    target: str
    succeeded: bool


def mine(
    examples: Sequence[Example],
    previous: Mapping[str, Mapping[str, int]],
    written: Mapping[str, Iterable[str]],
) -> dict[str, dict[str, int]]:
    """Each target's phrases with their strengths, strongest first."""
    holders: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for index, example in enumerate(examples):
        found = sorted(spellings(example.text).values())
        for key in (*combinations(found, 1), *combinations(found, 2)):
            holders[key].add(index)
    learned: dict[str, dict[str, int]] = {}
    explained: set[int] = set()
    for key, held in sorted(holders.items(), key=lambda item: (-len(item[1]), -len(item[0]))):
        fresh = [examples[index] for index in sorted(held - explained)]
        for target, wins in Counter(e.target for e in fresh if e.succeeded).most_common(1):
            if wins >= max(4, 0.92 * len(fresh)):
                learned.setdefault(target, {})[format_phrase(key)] = wins.bit_length()
                explained |= held
    return learned


def headline(examples: Sequence[Example], target: str) -> str | None:
    """The most telling phrase for a target, whether or not the evidence admits it yet."""
    solved = (e.text for e in examples if e.succeeded and e.target == target)
    counts = Counter(word for text in solved for word in spellings(text).values())
    return format_phrase([word for word, _ in counts.most_common(2)]) or None
