"""The proposals that share a pull request."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from vaultbrain.records.names import slug
from vaultbrain.review import cases, model
from vaultbrain.review.cases import Case
from vaultbrain.review.model import Proposal
from vaultbrain.review.sheets.sheet import Sheet
from vaultbrain.store.tree import Files

MOST_LINES = 25


@dataclass(frozen=True)
class Batch:
    id: str
    sheet: Sheet
    cases: tuple[Case, ...]

    @property
    def branch(self) -> str:
        return f"{model.BRANCHES}{slug(self.sheet.name.lower())}-{self.id}"

    @property
    def waiting(self) -> list[Proposal]:
        return [case.proposal for case in self.cases if case.state == "open"]

    @property
    def ended(self) -> list[Case]:
        return [case for case in self.cases if case.state != "open"]


def grouped(found: Iterable[Case]) -> list[Batch]:
    """In each, the oldest proposals come first, and of those the best supported."""
    members = defaultdict(list)
    for case in sorted(found, key=_order):
        if case.proposal.batch:
            members[case.proposal.batch, Sheet.of(case.proposal.claim.sheet)].append(case)
    return [Batch(name, sheet, tuple(each)) for (name, sheet), each in members.items()]


def open_batches(tree: Files) -> list[Batch]:
    """Those with an open proposal, each with its ended ones too."""
    if not any(case.proposal.batch for case in cases.open_cases(tree)):
        return []
    return [batch for batch in grouped(cases.every(tree)) if batch.waiting]


def _order(case: Case) -> tuple[object, ...]:
    return case.proposal.created, -case.proposal.claim.weight, case.proposal.claim.subject
