"""Whether a promotion's chain (proposal, approval, outcome) is whole."""

from contextlib import suppress
from dataclasses import dataclass

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.review import approval, cases
from vaultbrain.review.cases import Case
from vaultbrain.review.model import Outcome, Proposal
from vaultbrain.store.tree import Files


class BrokenChain(VaultError):
    """A link of a promotion is missing or altered, or the promotion was revoked."""


@dataclass(frozen=True)
class Promotion:
    proposal: Proposal
    outcome: Outcome


def promotion(tree: Files, proposal_id: str, *, even_revoked: bool = False) -> Promotion:
    try:
        case = cases.read(tree, proposal_id)
        found = _whole(tree, case)
    except InvalidInput as error:
        raise BrokenChain(f"promotion {proposal_id} is not whole: {error}") from None
    if case.outcome("revoked") and not even_revoked:
        raise BrokenChain(f"promotion {proposal_id} was revoked")
    return found


def standing(tree: Files, kind: str) -> list[Promotion]:
    """The whole, unrevoked promotions of one kind, oldest first."""
    found = []
    for case in cases.ended(tree, "promoted"):
        if case.proposal.claim.kind == kind:
            with suppress(BrokenChain):
                found.append(promotion(tree, case.proposal.id))
    return sorted(found, key=lambda each: cases.precedence(each.proposal, each.outcome))


def history(tree: Files, kind: str, subject: str) -> list[Case]:
    return [
        case
        for case in cases.every(tree)
        if (case.proposal.claim.kind, case.proposal.claim.subject) == (kind, subject)
    ]


def _whole(tree: Files, case: Case) -> Promotion:
    proposal, outcome = case.proposal, case.outcome("promoted")
    if outcome is None:
        raise InvalidInput(f"the proposal is {case.state}, not promoted")
    if ends := [o.result for o in case.outcomes if o.result not in ("promoted", "revoked")]:
        raise InvalidInput(f"the proposal is also recorded as {ends[0]}")
    if outcome.at > proposal.expires:
        raise InvalidInput("it was settled after it expired")
    if (content := tree.read(proposal.approval_path)) is None:
        raise InvalidInput(f"its approval, {proposal.approval_path}, is missing")
    local = approval.check(proposal, content)
    if not (local or outcome.pull_request or (outcome.read_from or {}).get("project")):
        raise InvalidInput("it names neither a pull request nor a local approver")
    if local and (local.by, local.signature) != (outcome.by, outcome.signature):
        raise InvalidInput("its approval and its outcome name different approvers")
    return Promotion(proposal, outcome)
