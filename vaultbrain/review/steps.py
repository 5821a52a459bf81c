"""The steps of a curation run. Each writes its records to the draft, and words its commit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from vaultbrain.records.markdown import inert
from vaultbrain.review import approval, body, cases, propose, settle
from vaultbrain.review.model import Claim, Outcome, Proposal
from vaultbrain.review.subject import Desk

VERBS = {
    "promoted": "Promote",
    "refused": "Refuse",
    "declined": "Decline",
    "expired": "Expire",
    "withdrawn": "Withdraw",
    "revoked": "Revoke",
}


class Step(NamedTuple):
    """A commit's subject and body; or, as a warning, something that changed nothing."""

    subject: str
    body: str = ""
    warning: bool = False


def conclude(desk: Desk, outcome: Outcome) -> Step:
    """Record an outcome with its effect."""
    settle.record(desk, outcome)
    subject = f"{VERBS[outcome.result]} {outcome.proposal}"
    if outcome.result in ("promoted", "revoked"):
        proposal = cases.read(desk.draft, outcome.proposal).proposal
        subject += f": {body.title(desk.subjects.brief(proposal))}"
    elif outcome.result != "declined":  # whose reason is a person's words, which may be forgotten
        subject += f": {body.defused(outcome.reason)}"
    facts = [f"By {inert(outcome.by)}."] if outcome.by else []
    if pull := outcome.pull_request:
        merged = f", merged at {pull['merged_at']}" if "merged_at" in pull else ""
        facts.append(f"Pull request {pull['url']}{merged}.")
    return Step(subject, "\n".join([*facts, f"Recorded in {outcome.path}."]))


def announce(desk: Desk, proposal: Proposal) -> Step:
    return Step(
        f"Propose {proposal.id}: {body.title(desk.subjects.brief(proposal))}",
        f"It has no effect until it is approved, and expires on {proposal.expires:%Y-%m-%d}.",
    )


def grant(
    desk: Desk, claim: Claim, outcome: Outcome, asked: Proposal | None = None, batch: str = ""
) -> Iterator[Step]:
    """Promote what a person merged. Words of their own get a proposal, and so a chain, too."""
    if asked and asked.claim == claim and desk.now <= asked.expires:
        proposal = asked
    else:
        proposal = propose.freeze(desk, claim, batch)
    if asked and asked is not proposal:
        narrowed = (claim.reach, claim.scope) != (asked.claim.reach, asked.claim.scope)
        reason = f"it was approved, as the reviewer left it, as {proposal.id}"
        ending = replace(outcome, proposal=asked.id, reason=reason, signature=None)
        settle.record(desk, replace(ending, result="declined" if narrowed else "withdrawn"))
    desk.draft.write(proposal.approval_path, approval.render(proposal))
    yield conclude(desk, replace(outcome, proposal=proposal.id))


def ask_again(
    desk: Desk,
    undecided: Sequence[tuple[Proposal, str]],
    like: Outcome | None = None,
    batch: str | None = None,
) -> Iterator[Step]:
    """Withdraw proposals that nobody decided on, and make them anew."""
    like = like or Outcome("", "withdrawn", desk.now)
    for proposal, reason in undecided:
        ending = replace(like, proposal=proposal.id, reason=f"{reason}; it is proposed again")
        yield conclude(desk, ending)
    for proposal, _ in undecided:
        name = propose.batch_for(desk, proposal.claim) if batch is None else batch
        yield announce(desk, propose.freeze(desk, proposal.claim, name))
