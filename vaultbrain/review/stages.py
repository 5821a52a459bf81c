"""Review's part of a heartbeat: settle, propose, and after the push, publish.

`settle_all` and `propose_all` yield each step once its changes are in the draft, to be one commit.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions
from vaultbrain.records.digest import shown
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.review import HELD_UP, approval, hand_edits, lifecycle, proposals, publish, settle
from vaultbrain.review.forges import ForgeError
from vaultbrain.review.lifecycle import Step
from vaultbrain.review.sheet import SHEETS, batches_of, open_batches, singles_of, with_only
from vaultbrain.review.subjects import Context, Subjects, claim_to_revoke
from vaultbrain.review.wording import defused
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.repo import GitFailure


class Request(NamedTuple):
    """What a person asks of the curator. It is an event, since members cannot commit to main."""

    verb: str
    name: str
    reach: str = ""
    by: str = ""
    reason: str = ""


def settle_all(context: Context, events: Sequence[Event]) -> Iterator[Step]:
    voided: dict[str, str] = {}
    for subject in context.subjects.values():
        voided |= subject.voided_by(events)
    for each in proposals.waiting(context.draft):
        if each.claim.subject in voided and not each.claim.is_revocation:
            yield lifecycle.end(context, each, "withdrawn", voided[each.claim.subject])
    with closing(context.site):
        for name, steps in _pending(context):
            try:
                yield from steps
            except VaultError as error:
                yield _warning(context, error, f"{name} stays pending")
    # After the merges, so that a member's request cannot get in ahead of an approver's decision.
    is_team = context.policy.mode == "team"
    yield from _requested(context, events, ["decline"] if is_team else ["decline", "revoke"])


def propose_all(context: Context, events: Sequence[Event]) -> Iterator[Step]:
    context.opening = {request.name for request in _requests(events) if request.verb == "open"}
    is_team = context.policy.mode == "team"
    yield from _requested(context, events, ["propose", "revoke"] if is_team else ["propose"])
    yield from lifecycle.propose_due(context)
    yield from _rewrite_sheets(context)


def publish_all(tree: Tree, policy: Policy, now: datetime, subjects: Subjects) -> list[Step]:
    """Open, explain and close pull requests. One that is stuck holds up no other."""
    steps, context = [], Context(Draft(tree), policy, now, subjects)
    cases = proposals.all_cases(tree)
    every = [*batches_of(cases), *singles_of(cases)]
    with closing(context.site):
        for batch in sorted(every, key=lambda batch: bool(batch.waiting)):
            try:
                if done := publish.publish(context, batch):
                    steps.append(Step(done))
            except VaultError as error:
                steps.append(_warning(context, error))
    return list(dict.fromkeys(steps))


def carry_out(context: Context, request: Request) -> Step | None:
    """Propose, decline or revoke. In a team, to revoke is to propose a revocation."""
    verb, name, reach, by, reason = request
    if verb == "propose":
        claim = context.subjects.requested_claim(context, name, reach or None)
        return lifecycle.propose_requested(context, claim)
    case = proposals.find_case(context.draft, name, "promoted" if verb == "revoke" else "open")
    proposal = case.proposal
    if verb == "decline":
        case.require_open()
        return lifecycle.end(context, proposal, "declined", reason or "it was declined", by=by)
    if case.claim.is_revocation:
        raise InvalidInput(f"{proposal.id} is a revocation; to undo one, use `review propose`")
    if case.state != "promoted":
        raise InvalidInput(f"{proposal.id} is {case.state}, so there is no promotion to take back")
    approval.whole_promotion(context.draft, proposal.id)
    if context.policy.mode != "team":
        return lifecycle.end(context, proposal, "revoked", reason or "it was taken back", by=by)
    why = reason or "A member asked to take it back."
    claim = claim_to_revoke([proposal], why)
    if listing := context.subjects[case.claim.kind].listing:
        claim = listing.removal(context, claim.subject, proposal)
    claim = replace(claim, samples={**claim.samples, "why": why}, requested=True)
    return lifecycle.propose_requested(context, claim)


def _pending(context: Context) -> Iterator[tuple[str, Iterator[Step]]]:
    """All that is undecided: what a warning would call it, and the steps that settle it.

    Each is listed only once those before it are settled, since they may have ended it.
    """
    for name, path in settle.unjudged_approvals(context.draft).items():
        yield name, settle.settle_approval(context, name, path)
    for single in singles_of(proposals.open_cases(context.draft)):
        if context.draft.read(proposals.approval_path(single.id)) is None:
            yield single.id, settle.settle_batch(context, single)
    yield "An edit in the vault", hand_edits.in_the_vault(context)
    yield "A reopened pull request", settle.take_up_again(context)
    for batch in open_batches(context.draft):
        yield f"The review of {batch.sheet.project}", settle.settle_batch(context, batch)
    for sheet in hand_edits.project_sheets(context):
        name = f"Any edit of {sheet.file} in {sheet.project}"
        yield name, hand_edits.in_a_project(context, sheet)


def _warning(context: Context, error: VaultError, what: str = "") -> Step:
    fails = isinstance(error, ForgeError | GitFailure) and not context.site.opts_out(error)
    return Step(": ".join(filter(None, (HELD_UP if fails else "", what, str(error)))), warning=True)


def _requested(context: Context, events: Sequence[Event], verbs: list[str]) -> Iterator[Step]:
    for request in _requests(events):
        try:
            if request.verb in verbs and (step := carry_out(context, request)):
                yield step
        except VaultError as error:
            yield Step(f"Cannot {request.verb} {request.name}: {error}", warning=True)


def _requests(events: Sequence[Event]) -> Iterator[Request]:
    for event in events:
        if event["action"] == actions.REVIEW and isinstance(data := event.get("data"), dict):
            fields = [str(data.get(key) or "") for key in ("request", "name", "reach", "by")]
            yield Request._make([*fields, shown(event.get("text") or "")])


def _rewrite_sheets(context: Context) -> Iterator[Step]:
    """Make the vault's sheets list what is approved, so that a change shows as a changed line.

    A vault with no forge has no use for them. One that is under review is left alone: a change
    could make its pull request conflict, or erase a merged line before that is read.
    """
    asked = {batch.sheet for batch in open_batches(context.draft) if not batch.sheet.file}
    if not (context.draft.paths(SHEETS) or (asked and context.site.expects_forge)):
        return
    for sheet in sorted(context.listing.sheets(context) | asked):
        content = context.draft.read(sheet.path)
        if sheet.path in context.unsettled or not (content or sheet in asked):
            continue
        edit = partial(with_only, context.lines(sheet))
        try:
            rewritten = sheet.edited(content, edit)
        except VaultError:  # It is not UTF-8. All that it should hold is known.
            rewritten = sheet.edited(None, edit)
        if rewritten != (content or b""):
            context.draft.write(sheet.path, rewritten)
            yield Step(f"List the approved rules of {defused(sheet.project)}")
