"""Who may be told of an instinct: where it shows, where its approval holds, and in which words.

An instinct's names come from events, and so from any member. In a team, an agent is told only
names that a reviewer approved or that were used on this clone. A program may also be told a
teammate's name that is too short and plain to carry an instruction.
"""

from collections.abc import Collection
from functools import cached_property

from vaultbrain.records.instinct import APPROVED, SCOPES, Hit, Instinct
from vaultbrain.store import feed
from vaultbrain.store.reader import Reader

_LONGEST_PLAIN_NAME = 40
_MOST_PARTS = 3


class Visibility:
    """What may be told to an agent, or to a program, that works in a project with these stacks."""

    def __init__(
        self, reader: Reader, project: str, stacks: Collection[str] = (), *, for_agent: bool = True
    ) -> None:
        self.reader, self.project, self.for_agent = reader, project, for_agent
        self._stacks = stacks
        self._is_solo = reader.policy.mode != "team"

    def instinct(self, instinct: Instinct) -> Instinct | None:
        """The instinct without what may not be told, or None if that leaves nothing."""
        if self._is_solo or instinct.approved:
            return instinct
        if imported := instinct.fields.get("imported_as"):
            return instinct if imported in self._own else None
        if instinct.is_seed:
            return instinct  # It came by a commit, which Git's own review covers.
        if not self.may_name(instinct.target):
            return None
        unknown = [key for key in ("skill", "mcp") if not self.may_name(instinct.fields.get(key))]
        return Instinct(instinct.path, instinct.fields | dict.fromkeys(unknown))

    def shows(self, instinct: Instinct, effective: float) -> bool:
        return self._at_home(instinct) or self._reaches(instinct, effective)

    def hits(self, instinct: Instinct, hits: list[Hit], effective: float) -> list[Hit]:
        """Keep the phrases that count here. Away from home, only approved ones do."""
        if not self.shows(instinct, effective):
            return []
        if instinct.approved and not self._at_home(instinct):
            return [hit for hit in hits if hit.kind == APPROVED]
        if instinct.scope == "project":
            approved_here = self.project in instinct.approved.get("projects", ())
        else:
            approved_here = bool(instinct.approved) and self._reaches(instinct, effective)
        hits = [hit for hit in hits if hit.kind != APPROVED or approved_here]
        if self._is_solo or instinct.is_seed or not self.for_agent:
            return hits
        # A learned phrase is made of teammates' tasks, so only the asker's own words are shown.
        return [
            hit if hit.kind == APPROVED else hit._replace(text=hit.text.partition(" (unless ")[0])
            for hit in hits
            if hit.kind == APPROVED or hit.share == 1
        ]

    def advice(self, instinct: Instinct) -> dict[str, str]:
        """Advice edited since its approval is given only in the projects that it came from."""
        is_own = self.project in instinct.approved.get("projects", ())
        is_strict = self.reader.policy.short_circuit == "approved"
        return instinct.advice if is_own and not is_strict else instinct.approved_advice

    def may_name(self, name: str | None) -> bool:
        if self._is_solo or not name or (not self.for_agent and _is_plain(name)):
            return True
        return feed.name_mark(name) in self._own

    def _at_home(self, instinct: Instinct) -> bool:
        """Whether the instinct belongs to the project. A promotion never takes it from its own."""
        if instinct.scope == "project":
            return self.project in instinct.projects
        return instinct.scope in SCOPES and self.project in instinct.fields["evidence"]

    def _reaches(self, instinct: Instinct, effective: float) -> bool:
        """Whether a scope wider than the project takes this one in."""
        if instinct.retargeted:
            return False
        overlap = any(stack in self._stacks for stack in instinct.stacks)
        if instinct.scope == "global":
            is_proven = effective >= self.reader.policy.short_circuit_at
            return overlap or not instinct.stacks or is_proven
        return instinct.scope == "stack" and overlap

    @cached_property
    def _own(self) -> set[str]:
        return feed.own_names(self.reader.location) | feed.name_marks(self.reader.pending())


def _is_plain(name: str) -> bool:
    parts = name.translate(str.maketrans("_:./", "----")).split("-")
    is_short = len(name) <= _LONGEST_PLAIN_NAME and len(parts) <= _MOST_PARTS
    return is_short and name.isascii() and all(map(str.isalnum, parts))
