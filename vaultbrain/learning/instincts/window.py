"""The dispatches that the learner looks at, indexed by term."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from vaultbrain.learning.instincts.phrases import Phrase
from vaultbrain.learning.words import spellings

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
        for task, terms in enumerate(self.terms):
            for term in terms:
                self.holders[term].add(task)
        for task, target in enumerate(self.solver):
            if target is not None:
                self.solved[target].append(task)

    def matching(self, phrase: Phrase) -> list[int]:
        """The tasks that a phrase matches, oldest first."""
        if not phrase.required:
            return []
        tasks = set.intersection(*(self.holders[term] for term in phrase.required))
        return sorted(tasks.difference(*(self.holders[term] for term in phrase.excluded)))
