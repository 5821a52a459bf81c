"""What a kind of record supplies in order to be reviewed. Review itself knows no kind."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from vaultbrain.errors import VaultError
from vaultbrain.records.digest import shown
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.review import proposals
from vaultbrain.review.hosting import Site
from vaultbrain.review.proposals import REVOCATION, Claim, Outcome, Proposal
from vaultbrain.review.sheet import Batch, Sheet
from vaultbrain.store.commits import Draft
from vaultbrain.store.state import Run

# The one objection that yields to a reviewer: the line that they merge stands.
EDITED = "the rule was edited after it was proposed"


@dataclass
class Context:
    """The curated state that a review step reads and changes, and the clock it runs by."""

    draft: Draft
    policy: Policy
    now: datetime
    subjects: Subjects
    run: Run | None = None
    """The heartbeat, if any. Its counts and withdrawals reach the draft only at its end."""
    opening: set[str] = field(default_factory=set)
    """The projects for which a person has asked, in this run, to open a pull request."""
    on_show: set[str] = field(default_factory=set)
    """The batches that settling has found to have a pull request. They take no more lines."""
    unsettled: set[str] = field(default_factory=set)
    """The paths of the sheets that a reviewer may be editing, or whose merge is yet to be read."""

    @cached_property
    def site(self) -> Site:
        """A caller that reaches the forge or a project through it must close it."""
        return Site(self.draft.base, self.policy)

    @property
    def listing(self) -> Listing:
        return self.subjects.listing

    def line(self, claim: Claim) -> str | None:
        """What a sheet says once the claim is approved: None if the line is to go."""
        return None if claim.is_revocation else self.listing.line(claim)

    def lines(self, sheet: Sheet) -> dict[str, str]:
        """The line of each approved record that belongs on a sheet."""
        approved = self.listing.approved(self, sheet)
        return {key: self.listing.line(claim) for key, claim in approved.items()}


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


class Brief(NamedTuple):
    """A proposal in a reviewer's terms. All plain text: whoever shows it does the escaping."""

    title: str
    told: Sequence[str]
    where: str
    why: str
    tables: Sequence[Table] = ()
    heading: str = "Agents will be told"


class Subject(Protocol):
    """One kind of promotable record."""

    kind: str
    listing: Listing | None = None

    def due(self, context: Context) -> Iterable[Claim]:
        """What has earned a proposal now. Open and declined advice is filtered by the caller."""
        return ()

    def claim(self, context: Context, name: str, reach: str | None) -> Claim | None:
        """The claim a person asks for: None if `name` is not of this kind, else may raise."""
        return None

    def brief(self, claim: Claim) -> Brief: ...

    def objection(self, context: Context, claim: Claim) -> str | None:
        """Why a proposed claim no longer holds (text, evidence or standing changed), if so."""

    def voided_by(self, events: Sequence[Event]) -> Mapping[str, str]:
        """By record, why these new events void its proposals, where `objection` cannot see it."""
        return {}

    def apply(self, context: Context, proposal: Proposal, outcome: Outcome) -> None:
        """Write the proposal's one effect to the draft."""

    def revoke(self, context: Context, proposal: Proposal) -> None:
        """Take the effect back."""
        raise VaultError(f"{proposal.id} cannot be taken back")


class Listing(Protocol):
    """What a kind supplies, as its subject's `listing`, to be reviewed as lines on a sheet."""

    folder: str  # Where the records' own files are.

    def line(self, claim: Claim) -> str:
        """All that the claim asks for, as one line of Markdown."""

    def read(self, claim: Claim, line: str) -> Claim:
        """The claim as a person has edited its line. Raises InvalidInput if it makes no sense."""

    def added(self, context: Context, sheet: Sheet, line: str, day: str) -> Claim:
        """The claim of a line that a person wrote from scratch. Raises InvalidInput as `read`."""

    def grants(self, line: str, claim: Claim) -> bool:
        """Whether a line, as a person wrote it, says all that the claim asks for."""

    def describe(self, context: Context, batch: Batch, remarks: list[str]) -> tuple[str, list[str]]:
        """The title of a batch's pull request, and the paragraphs that describe it."""

    def sheets(self, context: Context) -> set[Sheet]:
        """The vault's own, one for each project that has records."""

    def approved(self, context: Context, sheet: Sheet) -> dict[str, Claim]:
        """By record, a claim for what is approved now, to be changed by `read`."""

    def outdated(self, context: Context, sheet: Sheet, there: Mapping[str, str]) -> dict[str, str]:
        """New text for a project's lines that were since changed in the vault; "" to delete one."""

    def removal(self, context: Context, subject: str, promotion: Proposal | None = None) -> Claim:
        """The claim to take back a record's approval, or just as far as this promotion's."""

    def keeps(self, context: Context, removal: Claim) -> str | None:
        """Why a proposed removal is no longer wanted, if so."""

    def turned_down(self, context: Context, claim: Claim) -> None:
        """Undo, in the record, a change that was declined."""

    def edited(self, context: Context, path: str, before: bytes, after: bytes) -> Claim | None:
        """What a commit to a record's own file asks for, if that is not approved yet."""

    def shows(self, claim: Claim, path: str, content: bytes) -> bool:
        """Whether a record's own file holds what `edited` took from it."""

    def needs_approver(self, was: Claim, edited: Claim) -> bool:
        """Whether an edit goes beyond what a project's own file may do."""


class Subjects(dict[str, Subject]):
    """The kinds that a review step knows of, by name. One of them has a listing."""

    def __init__(self, *subjects: Subject) -> None:
        super().__init__({each.kind: each for each in (*subjects, Revocations(self))})
        [self.listing] = (each.listing for each in subjects if each.listing)

    def brief(self, proposal: Proposal) -> Brief:
        return self[proposal.claim.kind].brief(proposal.claim)

    def requested_claim(self, context: Context, name: str, reach: str | None) -> Claim:
        for subject in self.values():
            if claim := subject.claim(context, name, reach):
                return replace(claim, requested=True)
        cure = "see `vaultbrain list` and `vaultbrain rules list`"
        raise VaultError(f"No instinct, rule or experience candidate is called {name!r}; {cure}")


def claim_to_revoke(promoted: Sequence[Proposal], why: str, **evidence: Any) -> Claim:
    """Ask to take back these promotions of one record. The last is the one in force."""
    was = promoted[-1].claim
    of = {"kind": was.kind, "effect": was.effect, "evidence": was.evidence, "weight": was.weight}
    evidence = {"changes": [each.id for each in promoted], "of": of, **evidence}
    effect, samples = "take_the_promotion_back", {"why": why, "of": was.samples}
    return Claim(
        REVOCATION, was.subject, was.reach, was.scope, effect, was.text, evidence, samples=samples
    )


class Revocations(Subject):
    """The claims to take promotions back, of any kind."""

    kind = REVOCATION

    def __init__(self, subjects: Subjects) -> None:
        self._subjects = subjects

    def brief(self, claim: Claim) -> Brief:
        was = replace(claim, **claim.evidence["of"], samples=claim.samples["of"])
        brief = self._subjects[was.kind].brief(was)
        title, why = f"Take back: {brief.title}", shown(claim.samples["why"])
        return Brief(title, brief.told, brief.where, why, heading="Agents will no longer be told")

    def objection(self, context: Context, claim: Claim) -> str | None:
        if not _still_promoted(context, claim):
            return "the promotion was taken back already"
        return context.listing.keeps(context, claim) if claim.sheet else None

    def apply(self, context: Context, proposal: Proposal, outcome: Outcome) -> None:
        promoted, reason = _still_promoted(context, proposal.claim), f"{proposal.id} took it back"
        ending = Outcome("", "revoked", context.now, reason, outcome.by, outcome.pull_request)
        for each in promoted:
            proposals.write(context.draft, replace(ending, proposal=each.id))
        for each in promoted:  # Only now, or one of them would take the place of another.
            self._subjects[each.claim.kind].revoke(context, each)


def _still_promoted(context: Context, revocation: Claim) -> list[Proposal]:
    cases = (proposals.read_case(context.draft, name) for name in revocation.evidence["changes"])
    return [case.proposal for case in cases if case.state == "promoted"]
