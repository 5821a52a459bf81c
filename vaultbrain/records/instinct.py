"""A dispatch instinct, which names the target for a kind of task, and how its phrases match one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from vaultbrain.records import layout
from vaultbrain.records.words import is_unspaced, whole_words, words

NO_PROJECT = "(none)"
SCOPES = ("project", "stack", "global")
WRITTEN, LEARNED, APPROVED = "written", "learned", "approved"
ADOPTION = "adoption"

# The fields that the ledger owns, and what each is before any evidence.
NUMBERS: dict[str, Any] = {
    "confidence": 0,
    "penalty": 0,
    "samples": 0,
    "successes": 0,
    "failures": 0,
    "last_used": None,
    "last_failure": None,
    "evidence": {},
}
# Those, and all else that only a heartbeat writes.
DERIVED = (*NUMBERS, "learned", "counted_for", "counted_until")
# The fields that people own.
WORDS = ("trigger", "aliases", "action", "ecc_agent", "skill", "mcp")
# What an agent is told besides the target.
ADVICE = ("action", "skill", "mcp")

# Spelled out in brackets because a leading minus or a bare "not" is common in tasks: "rm -rf".
_EXCLUSION = re.compile(r"\(unless ([^()]*)\)\s*$", re.IGNORECASE)

# Each point of strength doubles a target's odds. These are the odds of "none of them".
UNKNOWN_ODDS = 16
# How many times the odds of all the rest a winner needs.
LEAD = 3
# The least total strength that wins unopposed.
DECISIVE = (LEAD * UNKNOWN_ODDS - 1).bit_length()
_CERTAIN = 256  # keeps the odds within a float


class Instinct:
    """A view of one file's fields, as `instinct_file.read` gives them."""

    def __init__(self, path: str, fields: dict[str, Any]) -> None:
        self.path = path
        self.fields = fields

    @property
    def id(self) -> str:
        return str(self.fields["id"])

    @property
    def agent(self) -> str:
        return str(self.fields["god"])

    @property
    def target(self) -> str:
        """Empty for an instinct that only advises."""
        return str(self.fields.get("ecc_agent") or "")

    @property
    def is_seed(self) -> bool:
        return bool(self.fields["source"] == "seed")

    @property
    def archived(self) -> bool:
        return self.path.split("/", 4)[3] == layout.ARCHIVE

    @property
    def retargeted(self) -> bool:
        """Whether a person has changed the target since the numbers were counted."""
        return "counted_for" in self.fields and self.fields["counted_for"] != self.target

    @property
    def scope(self) -> str:
        return str(self.fields["scope"])

    @property
    def projects(self) -> list[str]:
        return list(self.fields["projects"])

    @property
    def stacks(self) -> list[str]:
        return list(self.fields["stacks"])

    @property
    def written(self) -> list[str]:
        return [text for text in (self.fields.get("trigger"), *self.fields["aliases"]) if text]

    @property
    def learned(self) -> dict[str, dict[str, int]]:
        """Each project's own phrases, with their strengths."""
        return self.fields.get("learned") or {}

    @property
    def approved(self) -> dict[str, Any]:
        return {} if self.retargeted else self.fields.get("approved") or {}

    @property
    def advice(self) -> dict[str, str]:
        return {name: self.fields[name] for name in ADVICE if self.fields.get(name)}

    @property
    def approved_advice(self) -> dict[str, str]:
        """The advice as a reviewer read it. An adopted instinct has had no reviewer."""
        return dict(self.approved.get("advice", self.advice))

    def phrases(self) -> Iterator[tuple[str, str, str, int]]:
        """Yield each phrase's text, kind, project (for learned ones) and strength."""
        for text in self.written:
            yield text, WRITTEN, "", 0
        for text, strength in self.approved.get("phrases", {}).items():
            yield text, APPROVED, "", strength
        for project, phrases in self.learned.items():
            for text, strength in phrases.items():
                yield text, LEARNED, project, strength


def moved(path: str, folder: str) -> str:
    """Return where an instinct's file goes in another of its agent's folders."""
    parts = path.split("/")
    return "/".join([*parts[:3], folder, *parts[4 if len(parts) > 4 else 3 :]])


class Hit(NamedTuple):
    """An instinct's phrase that a task touches."""

    text: str
    kind: str
    strength: int
    share: float  # Of its words, how many the task holds: 1 is a full match.


class Phrase(NamedTuple):
    """Matches a task that holds every required term and no excluded one."""

    required: frozenset[str]
    excluded: frozenset[str]

    def matches(self, task_words: frozenset[str]) -> bool:
        holds_required = bool(self.required) and self.required <= task_words
        return holds_required and self.excluded.isdisjoint(task_words)

    def share(self, task_words: frozenset[str]) -> float:
        """How much of the phrase a task holds, from 0 to 1. An excluded term makes it 0."""
        held = self.required & task_words
        return len(held) / len(self.required) if held and not self.excluded & task_words else 0


@lru_cache(maxsize=1 << 16)
def parse_phrase(text: str) -> Phrase:
    """Read "Cargo build fails" or "build (unless docker, podman)"."""
    if not (exclusion := _EXCLUSION.search(text)):
        return Phrase(whole_words(text), frozenset())
    return Phrase(whole_words(text[: exclusion.start()]), whole_words(exclusion[1]))


def format_phrase(required: Sequence[str]) -> str:
    """Text that `parse_phrase` reads back as these words. Overlapping pairs join up again."""
    text = ""
    for before, word in zip(("", *required), required, strict=False):
        overlaps = len(before) == len(word) == 2 and before[1] == word[0] and is_unspaced(word[0])
        text += word[1] if overlaps else f" {word}"
    return text.lstrip()


def winner(strengths: Mapping[str, Sequence[int]]) -> str | None:
    """The target whose matching phrases add up to a clear lead, if there is one."""
    odds = {target: 2.0 ** min(sum(found), _CERTAIN) for target, found in strengths.items()}
    if not odds:
        return None
    best = max(odds, key=odds.__getitem__)
    rest = UNKNOWN_ODDS + sum(sorted(odds[target] - 1 for target in odds if target != best))
    return best if odds[best] >= LEAD * rest else None


# In order of precedence: "fix the failing test" is a fix.
_CUES = {
    "review": "review audit critique inspect",
    "fix": "fix bug debug repair fail error crash broken",
    "test": "test coverage verify",
    "refactor": "refactor rename cleanup simplify migrate upgrade",
    "document": "document documentation docs readme changelog",
    "deploy": "deploy release publish rollout",
    "plan": "plan design architect estimate",
    "research": "research explore investigate search find explain",
    "build": "build add implement create write",
}
_KIND_TERMS = {kind: words(cues) for kind, cues in _CUES.items()}


def task_kind(task_words: frozenset[str]) -> str:
    return next((kind for kind, terms in _KIND_TERMS.items() if terms & task_words), "other")
