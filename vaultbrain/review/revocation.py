"""Taking promotions back through review, whatever their kind. In a team there is no other way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from vaultbrain.records.events import Event
from vaultbrain.records.forgettable import shown
from vaultbrain.review import cases, model
from vaultbrain.review.model import Claim, Outcome, Proposal
from vaultbrain.review.subject import Brief, Desk, Subjects


def claim(promoted: Sequence[Proposal], why: str, **evidence: Any) -> Claim:
    """Ask to take back these promotions of one record. The last is the one in force."""
    was = promoted[-1].claim
    of = {"kind": was.kind, "effect": was.effect, "evidence": was.evidence, "weight": was.weight}
    return Claim(
        kind=model.REVOCATION,
        subject=was.subject,
        reach=was.reach,
        scope=was.scope,
        effect="take_the_promotion_back",
        text=was.text,
        evidence={"changes": [each.id for each in promoted], "of": of, **evidence},
        samples={"why": why, "of": was.samples},
    )


class Revocations:
    kind = model.REVOCATION

    def __init__(self, subjects: Subjects) -> None:
        self._subjects = subjects

    def due(self, desk: Desk) -> Iterable[Claim]:
        return ()  # Each kind says which of its own are due.

    def claim(self, desk: Desk, name: str, reach: str | None) -> Claim | None:
        return None

    def brief(self, proposal: Proposal) -> Brief:
        asked = proposal.claim
        was = replace(asked, **asked.evidence["of"], samples=asked.samples["of"])
        brief = self._subjects.brief(replace(proposal, claim=was))
        title, why = f"Take back: {brief.title}", shown(asked.samples["why"])
        return Brief(title, brief.told, brief.where, why, heading="Agents will no longer be told")

    def objection(self, desk: Desk, proposal: Proposal) -> str | None:
        if not _standing(desk, proposal):
            return "the promotion was taken back already"
        asked = proposal.claim
        return self._subjects.listing.keeps(desk, asked) if asked.sheet else None

    def voided_by(self, events: Sequence[Event]) -> Mapping[str, str]:
        return {}

    def apply(self, desk: Desk, proposal: Proposal, outcome: Outcome) -> None:
        promoted, reason = _standing(desk, proposal), f"{proposal.id} took it back"
        for each in promoted:
            ending = Outcome(each.id, "revoked", desk.now, reason, outcome.by, outcome.pull_request)
            desk.draft.write(ending.path, model.encode(ending))
        for each in promoted:
            self._subjects.of(each).revoke(desk, each)

    def revoke(self, desk: Desk, proposal: Proposal) -> None:
        """Never asked for: to undo a revocation, the record is proposed again."""


def _standing(desk: Desk, proposal: Proposal) -> list[Proposal]:
    named = (cases.read(desk.draft, name) for name in proposal.claim.evidence["changes"])
    return [case.proposal for case in named if case.state == "promoted"]
