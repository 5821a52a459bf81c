"""Freeze claims as proposals, without nagging and without flooding the reviewers."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import zip_longest

from vaultbrain.errors import VaultError
from vaultbrain.records.forgettable import as_digests
from vaultbrain.review import cases, model
from vaultbrain.review.cases import Case
from vaultbrain.review.model import MUCH_NEW_EVIDENCE, Claim, Proposal
from vaultbrain.review.subject import Desk

TURNED_DOWN = ("declined", "expired", "revoked")


def propose(desk: Desk, claim: Claim) -> Proposal:
    """Record a proposal, or return the open one for the same advice."""
    if already := open_for(desk, claim):
        return already
    if (waiting := len(cases.open_cases(desk.draft))) >= desk.policy.max_open_proposals:
        raise VaultError(
            f"{waiting} proposals are open, which is the limit (`max_open_proposals`); "
            "approve or decline one first: see `vaultbrain review list`"
        )
    return freeze(desk, claim)


def open_for(desk: Desk, claim: Claim) -> Proposal | None:
    waiting = (case.proposal for case in cases.open_cases(desk.draft))
    return next((each for each in waiting if each.claim.same_advice(claim)), None)


def freeze(desk: Desk, claim: Claim) -> Proposal:
    created = desk.now.replace(microsecond=0)
    lifetime = timedelta(days=desk.policy.proposal_days)
    proposal = Proposal(claim, created, created + lifetime)
    # Asking again within the same second must not land on the id of a case that has ended.
    while desk.draft.read(proposal.path) is not None:
        created -= timedelta(seconds=1)
        proposal = Proposal(claim, created, created + lifetime)
    content = model.encode(proposal)
    desk.draft.write(proposal.path, content)
    return model.parse_proposal(proposal.path, content)


def propose_due(desk: Desk) -> Iterator[Proposal]:
    room = desk.policy.max_open_proposals - len(cases.open_cases(desk.draft))
    if room <= 0:
        return
    for claim in _due_in_turns(desk)[:room]:
        yield freeze(desk, claim)


def _due_in_turns(desk: Desk) -> list[Claim]:
    """Best evidence first, with the kinds taking turns so that none crowds out the others."""
    due = [list(subject.due(desk)) for subject in desk.subjects]
    if not any(due):
        return []
    waiting = {case.proposal.claim.subject for case in cases.open_cases(desk.draft)}
    past = cases.ended(desk.draft, "declined", "expired", "revoked", "refused", "withdrawn")
    queues = [
        sorted(
            (claim for claim in claims if not any(_holds_back(c, claim, desk.now) for c in past)),
            key=lambda claim: (-claim.weight, claim.subject),
        )
        for claims in due
    ]
    chosen = []
    for turn in zip_longest(*queues):
        for claim in turn:
            if claim and claim.subject not in waiting:
                waiting.add(claim.subject)
                chosen.append(claim)
    return chosen


def _holds_back(case: Case, claim: Claim, now: datetime) -> bool:
    earlier = case.proposal.claim
    if not earlier.same_advice(claim):
        return False
    if any(outcome.result in TURNED_DOWN for outcome in case.outcomes):
        return claim.weight < MUCH_NEW_EVIDENCE * max(earlier.weight, 1)
    # Nobody said no, but reopening at once would loop for as long as the cause lasts.
    unchanged = case.state == "refused" or as_digests(earlier.text) == as_digests(claim.text)
    return unchanged and now <= case.proposal.expires
