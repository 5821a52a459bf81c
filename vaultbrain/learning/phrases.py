"""Trigger phrases: what they match, and which target wins. Hooks import this: keep it light."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from vaultbrain.learning.words import whole_words

# Spelled out in brackets because a leading minus or a bare "not" is common in tasks: "rm -rf".
_EXCLUSION = re.compile(r"\(unless ([^()]*)\)\s*$", re.IGNORECASE)
MARGIN = 2


class Phrase:
    """Matches a task that holds every required term and no excluded one."""

    __slots__ = ("excluded", "required")

    def __init__(self, required: frozenset[str], excluded: frozenset[str]) -> None:
        self.required = required
        self.excluded = excluded

    def matches(self, task_words: frozenset[str]) -> bool:
        return (
            bool(self.required)
            and self.required <= task_words
            and self.excluded.isdisjoint(task_words)
        )


@lru_cache(maxsize=1 << 16)
def parse_phrase(text: str) -> Phrase:
    """Read "Cargo build fails" or "build (unless docker, podman)"."""
    exclusion = _EXCLUSION.search(text)
    if exclusion is None:
        return Phrase(whole_words(text), frozenset())
    return Phrase(whole_words(text[: exclusion.start()]), whole_words(exclusion[1]))


def format_phrase(required: Sequence[str], excluded: Sequence[str] = ()) -> str:
    """The text that `parse_phrase` reads back as these words."""
    text = " ".join(required)
    return f"{text} (unless {', '.join(excluded)})" if excluded else text


def winner(strengths: Mapping[str, Sequence[int]]) -> str | None:
    """The target whose matching phrases clearly outweigh every other's, if there is one."""
    ranked = sorted(((max(found), target) for target, found in strengths.items() if found))
    if not ranked or (len(ranked) > 1 and ranked[-1][0] - ranked[-2][0] < MARGIN):
        return None
    return ranked[-1][1]
