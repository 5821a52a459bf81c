"""What a kind of record supplies in order to be promoted through review."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from vaultbrain.errors import VaultError

if TYPE_CHECKING:
    from vaultbrain.records.events import Event
    from vaultbrain.records.policy import Policy
    from vaultbrain.review.model import Claim, Outcome, Proposal
    from vaultbrain.store.state import State
    from vaultbrain.store.tree import Draft


@dataclass(frozen=True)
class Desk:
    """The curated state that a review step reads and changes, and the clock it runs by."""

    draft: Draft
    policy: Policy
    now: datetime
    subjects: Subjects
    state: State | None = None
    """During a heartbeat, its books, which are not in the draft until it ends."""


@dataclass(frozen=True)
class Table:
    """Evidence laid out for a reviewer."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Brief:
    """A proposal in a reviewer's terms. All plain text: whoever shows it does the escaping."""

    title: str
    told: Sequence[str]
    where: str
    why: str
    tables: Sequence[Table] = ()


class Subject(Protocol):
    """One kind of promotable record."""

    kind: str

    def due(self, desk: Desk) -> Iterable[Claim]:
        """What has earned a proposal now. Open and declined advice is filtered by the caller."""

    def claim(self, desk: Desk, name: str, reach: str | None) -> Claim | None:
        """The claim a person asks for: None if `name` is not of this kind, else may raise."""

    def brief(self, proposal: Proposal) -> Brief:
        """Describe a proposal from its frozen content alone."""

    def objection(self, desk: Desk, proposal: Proposal) -> str | None:
        """Why the proposal no longer holds (text, evidence or standing changed), if so."""

    def voided_by(self, events: Sequence[Event]) -> Mapping[str, str]:
        """The records whose open proposals these new events void, each with the reason."""

    def apply(self, desk: Desk, proposal: Proposal, outcome: Outcome) -> None:
        """Write the proposal's one effect to the draft."""

    def revoke(self, desk: Desk, proposal: Proposal) -> None:
        """Take the effect back."""


class Subjects:
    """The kinds that a review step knows of."""

    def __init__(self, *subjects: Subject) -> None:
        self._by_kind = {subject.kind: subject for subject in subjects}

    def __iter__(self) -> Iterator[Subject]:
        return iter(self._by_kind.values())

    def of(self, proposal: Proposal) -> Subject:
        return self._by_kind[proposal.claim.kind]

    def brief(self, proposal: Proposal) -> Brief:
        return self.of(proposal).brief(proposal)

    def requested_claim(self, desk: Desk, name: str, reach: str | None) -> Claim:
        for subject in self:
            if claim := subject.claim(desk, name, reach):
                return replace(claim, requested=True)
        raise VaultError(
            f"No instinct, rule or experience candidate is called {name!r}; "
            "see `vaultbrain list` and `vaultbrain rules list`"
        )
