"""Freeze claims as proposals, without nagging and without flooding the reviewers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock
from vaultbrain.records.digest import as_digests, digest, has_forgotten
from vaultbrain.records.text import count, inert
from vaultbrain.review import approval, lifecycle, proposals, wording
from vaultbrain.review.approval import LocalApprover
from vaultbrain.review.proposals import MUCH_NEW_EVIDENCE, Case, Claim, Outcome, Proposal, Result
from vaultbrain.review.sheet import MOST_LINES, Batch, Sheet
from vaultbrain.review.subjects import Context, claim_to_revoke

TURNED_DOWN = ("declined", "expired", "revoked")


def propose(context: Context, claim: Claim) -> Proposal:
    """Record a proposal, or return the open one for the same advice."""
    if already := open_for(context, claim):
        return already
    waiting = _waiting(context)
    if any(each.claim.subject == claim.subject for each in waiting):
        claim = replace(claim, sheet={})  # A record has one line, so this is asked for by itself.
    if obstacle := _no_room(context, waiting, claim):
        raise VaultError(f"{obstacle}; approve or decline one first: see `vaultbrain review list`")
    return freeze(context, claim, batch_for(context, claim))


def open_for(context: Context, claim: Claim) -> Proposal | None:
    return next((each for each in _waiting(context) if each.claim.same_advice(claim)), None)


def freeze(context: Context, claim: Claim, batch: str = "") -> Proposal:
    created = context.now.replace(microsecond=0)
    lifetime = timedelta(days=context.policy.proposal_days)
    proposal = Proposal(claim, created, created + lifetime, batch)
    # Asking again within the same second must not land on the id of a case that has ended.
    while context.draft.read(proposal.path) is not None:
        created -= timedelta(seconds=1)
        proposal = Proposal(claim, created, created + lifetime, batch)
    content = proposals.encode(proposal)
    context.draft.write(proposal.path, content)
    return proposals.parse_proposal(proposal.path, content)


def batch_for(context: Context, claim: Claim) -> str:
    """The batch of the claim's sheet that has no pull request yet, or else a new one."""
    if not claim.sheet:
        return ""
    if beside := _gathering(context, _waiting(context), claim):
        return beside[0].batch
    return "b-" + digest([claim.sheet, context.draft.paths(proposals.PROPOSALS)])[:8]


def propose_due(context: Context) -> Iterator[Proposal]:
    waiting = _waiting(context)
    seen = {each.claim.subject for each in waiting}
    for claim in _due_in_turns(context):
        is_paired = not claim.rival or any(each.claim.subject == claim.rival for each in waiting)
        if claim.subject not in seen and is_paired and not _no_room(context, waiting, claim):
            waiting.append(freeze(context, claim, batch_for(context, claim)))
            yield waiting[-1]
        seen.add(claim.subject)


def queued(context: Context, batch: Batch) -> int:
    """How many rules wait for the pull requests that follow this batch's."""
    claims = chain((each.claim for each in _waiting(context)), _due_in_turns(context))
    later = {c.subject for c in claims if c.sheet == batch.sheet.fields() and not c.rival}
    return len(later - {each.claim.subject for each in batch.waiting})


def _waiting(context: Context) -> list[Proposal]:
    return [case.proposal for case in proposals.open_cases(context.draft)]


def _gathering(context: Context, waiting: list[Proposal], claim: Claim) -> list[Proposal]:
    """The proposals that would share a pull request with this claim."""
    same_sheet = (each for each in waiting if claim.sheet and each.claim.sheet == claim.sheet)
    return [each for each in same_sheet if each.batch not in context.on_show]


def _no_room(context: Context, waiting: list[Proposal], claim: Claim) -> str | None:
    beside = _gathering(context, waiting, claim)
    if not claim.rival and sum(not each.claim.rival for each in beside) >= MOST_LINES:
        return f"{MOST_LINES} lines wait for one pull request, which is the limit"
    asked = {Sheet.of(each.claim.sheet) if each.batch else each.id for each in waiting}
    is_another = not claim.sheet or Sheet.of(claim.sheet) not in asked
    if is_another and len(asked) >= context.policy.max_open_proposals:
        return f"{len(asked)} proposals are open, which is the limit (`max_open_proposals`)"
    return None


def _due_in_turns(context: Context) -> Iterator[Claim]:
    """What is due and not held back. The kinds take turns, so that none crowds out the rest."""
    due = [sorted(subject.due(context), key=_priority) for subject in context.subjects]
    past = defaultdict(list)
    for case in proposals.ended_cases(context.draft, *proposals.RESULTS) if any(due) else ():
        if case.state != "promoted" or case.proposal.claim.is_revocation:
            past[case.proposal.claim.subject].append(case)

    def is_free(claim: Claim) -> bool:
        return not any(_holds_back(case, claim, context.now) for case in past[claim.subject])

    for turn in zip_longest(*(filter(is_free, claims) for claims in due)):
        yield from filter(None, turn)


def _priority(claim: Claim) -> tuple[bool, bool, int, str]:
    """Changes first, then the best evidence. A removal waits for the rival that replaces it."""
    return bool(claim.rival), not claim.changes, -claim.weight, claim.subject


def _holds_back(case: Case, claim: Claim, now: datetime) -> bool:
    """Whether an ended case about the same record keeps this claim from being proposed now."""
    earlier = case.proposal.claim
    if case.state == "promoted":
        # A revocation. Evidence is new only if it came after that, not after the first approval.
        needed = MUCH_NEW_EVIDENCE * earlier.evidence.get("weight", 0)
        return not claim.changes and claim.weight < needed
    # A reviewer who deletes a line turns it down for every reach: they could have narrowed it.
    deleted = case.state == "declined" and case.outcomes[-1].pull_request and earlier.sheet
    same_line = deleted and (earlier.kind, earlier.sheet) == (claim.kind, claim.sheet)
    if not (earlier.same_advice(claim) or same_line):
        return False
    unchanged = (as_digests(earlier.text), earlier.rival) == (as_digests(claim.text), claim.rival)
    if any(outcome.result in TURNED_DOWN for outcome in case.outcomes):
        is_news = claim.changes and not unchanged
        return not is_news and claim.weight < MUCH_NEW_EVIDENCE * max(earlier.weight, 1)
    # Nobody said no, but reopening at once would loop for as long as the cause lasts.
    if now > case.proposal.expires:
        return False
    if not earlier.sheet:
        return unchanged or case.state == "refused"
    if claim.is_revocation:
        return case.state == "refused"
    has_moved = earlier.evidence.get("changes") != claim.evidence.get("changes")
    return unchanged and earlier.sheet == claim.sheet and not (claim.changes and has_moved)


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
    project: str = ""
    """Set for a line of that project's sheet. Such steps share a commit."""


def conclude(context: Context, outcome: Outcome) -> Step:
    """Record an outcome with its effect."""
    _record(context, outcome)
    subject = f"{VERBS[outcome.result]} {outcome.proposal}"
    proposal = None
    with suppress(InvalidInput):  # A stray approval is refused, and has none.
        proposal = proposals.read_case(context.draft, outcome.proposal).proposal
    project = proposal.claim.sheet.get("project", "") if proposal else ""
    if proposal and outcome.result in ("promoted", "revoked"):
        subject += f": {wording.title(context.subjects.brief(proposal))}"
    elif outcome.result != "declined":  # whose reason is a person's words, which may be forgotten
        subject += f": {wording.defused(outcome.reason)}"
    facts = [f"By {inert(outcome.by)}."] if outcome.by else []
    if pull := outcome.pull_request:
        merged = f", merged at {pull['merged_at']}" if "merged_at" in pull else ""
        facts.append(f"Pull request {pull['url']}{merged}.")
    return Step(subject, "\n".join([*facts, f"Recorded in {outcome.path}."]), project=project)


def end(context: Context, proposal: Proposal, result: Result, reason: str, **facts: Any) -> Step:
    """Conclude a proposal now. `facts` are further fields of its outcome."""
    return conclude(context, Outcome(proposal.id, result, context.now, reason, **facts))


def announce(context: Context, proposal: Proposal) -> Step:
    return Step(
        f"Propose {proposal.id}: {wording.title(context.subjects.brief(proposal))}",
        f"It has no effect until it is approved, and expires on {proposal.expires:%Y-%m-%d}.",
        project=proposal.claim.sheet.get("project", ""),
    )


def together(steps: Sequence[Step]) -> tuple[str, str]:
    """A subject such as "Promote 13 rules, decline 2 in shop", and a body that lists the steps."""
    (verb, number), *rest = Counter(step.subject.split()[0] for step in steps).most_common()
    parts = [f"{verb} {count(number, 'rule')}", *(f"{v.lower()} {n}" for v, n in rest)]
    body = "\n\n".join(f"{step.subject}\n{step.body}" for step in steps)
    return f"{', '.join(parts)} in {wording.defused(steps[0].project)}", body


def grant(
    context: Context, claim: Claim, outcome: Outcome, asked: Proposal | None = None, batch: str = ""
) -> Step:
    """Promote what a person merged.

    If they changed what was `asked`, their version is first frozen as a proposal of its own, so
    that every promotion has one for audit to check. `outcome` is filled in with that proposal's id.
    """
    if asked and asked.claim == claim and context.now <= asked.expires:
        proposal = asked
    else:
        proposal = lifecycle.freeze(context, claim, batch)
    if asked and asked is not proposal:
        narrowed = (claim.reach, claim.scope) != (asked.claim.reach, asked.claim.scope)
        reason = f"it was approved, as the reviewer left it, as {proposal.id}"
        ending = replace(outcome, proposal=asked.id, reason=reason, signature=None)
        _record(context, replace(ending, result="declined" if narrowed else "withdrawn"))
    context.draft.write(proposal.approval_path, approval.render(proposal))
    return conclude(context, replace(outcome, proposal=proposal.id))


def ask_again(
    context: Context,
    undecided: Sequence[tuple[Proposal, str]],
    batch: str | None = None,
    **facts: Any,
) -> Iterator[Step]:
    """Withdraw proposals that nobody decided on, each with its reason, and make them anew."""
    for proposal, reason in undecided:
        yield end(context, proposal, "withdrawn", f"{reason}; it is proposed again", **facts)
    for proposal, _ in undecided:
        name = lifecycle.batch_for(context, proposal.claim) if batch is None else batch
        yield announce(context, lifecycle.freeze(context, proposal.claim, name))


def _record(context: Context, outcome: Outcome) -> None:
    """Write an outcome together with its effect."""
    context.draft.write(outcome.path, proposals.encode(outcome))
    if outcome.result in ("refused", "withdrawn"):
        return
    proposal = proposals.read_case(context.draft, outcome.proposal).proposal
    if outcome.result == "promoted":
        context.subjects.of(proposal).apply(context, proposal, outcome)
    elif outcome.result == "revoked":
        context.subjects[proposal.claim.kind].revoke(context, proposal)
    elif proposal.claim.sheet and not proposal.claim.is_revocation:
        context.listing.turned_down(context, proposal.claim)


def declining(context: Context, proposal_id: str, by: str, reason: str) -> Outcome:
    require_open(context, proposal_id)
    return Outcome(proposal_id, "declined", context.now, reason or "it was declined", by)


def revoking(context: Context, proposal_id: str, by: str, reason: str) -> Outcome:
    _promoted(context, proposal_id)
    return Outcome(proposal_id, "revoked", context.now, reason or "it was taken back", by)


def revocation_claim(context: Context, proposal_id: str, reason: str) -> Claim:
    """What `review revoke` asks for in a team."""
    proposal = _promoted(context, proposal_id)
    why = reason or "A member asked to take it back."
    if hasattr(context.subjects.of(proposal), "listing"):
        claim = context.listing.removal(context, proposal.claim.subject, proposal)
    else:
        claim = claim_to_revoke([proposal], why)
    return replace(claim, samples={**claim.samples, "why": why}, requested=True)


def _promoted(context: Context, proposal_id: str) -> Proposal:
    case = proposals.read_case(context.draft, proposal_id)
    if case.proposal.claim.is_revocation:
        raise InvalidInput(f"{proposal_id} is a revocation; to undo one, use `review propose`")
    if case.state != "promoted":
        raise InvalidInput(f"{proposal_id} is {case.state}, so there is no promotion to take back")
    return approval.whole_promotion(context.draft, proposal_id).proposal


def require_open(context: Context, proposal_id: str) -> None:
    if outcomes := proposals.read_case(context.draft, proposal_id).outcomes:
        reason = f": {outcomes[-1].reason}" if outcomes[-1].reason else ""
        raise InvalidInput(f"{proposal_id} is already {outcomes[-1].result}{reason}")


def write_approval(context: Context, proposal: Proposal, local: LocalApprover) -> None:
    """Approve with no forge, after the checks that settle will make."""
    require_open(context, proposal.id)
    if context.draft.read(proposal.approval_path) is not None:
        raise VaultError(f"{proposal.id} has an approval already; run `vaultbrain review settle`")
    approval.check_local(context.policy, proposal, local)
    check_still_holds(context, proposal)
    context.draft.write(proposal.approval_path, approval.render(proposal, local))


def approve_at_once(context: Context, claim: Claim, by: str) -> Outcome:
    """Propose, approve and promote, for a command that is its own approval."""
    proposal = lifecycle.freeze(context, claim)
    write_approval(context, proposal, LocalApprover(by))
    outcome = Outcome(proposal.id, "promoted", context.now, by=by)
    _record(context, outcome)
    return outcome


def check_still_holds(context: Context, proposal: Proposal) -> None:
    if reason := why_expired(context, proposal) or objection(context, proposal):
        raise InvalidInput(reason)


def why_expired(context: Context, proposal: Proposal) -> str | None:
    if context.now <= proposal.expires:
        return None
    return f"the proposal expired on {proposal.expires:%Y-%m-%d}"


def objection(context: Context, proposal: Proposal) -> str | None:
    claim = proposal.claim
    if has_forgotten([claim.text, claim.samples]) and not claim.is_revocation:
        return "some of its text has been forgotten"
    return context.subjects.of(proposal).objection(context, proposal)


def expire_or_renew(context: Context, proposal: Proposal, since: str | None) -> Iterator[Step]:
    """Expire an overdue proposal, or renew it if it was on show for under half of its life."""
    halfway = clock.stamp(proposal.created + (proposal.expires - proposal.created) / 2)
    if since is not None and since <= halfway:
        yield end(context, proposal, "expired", why_expired(context, proposal) or "")
    else:
        reason = "it ran out before a reviewer had time to see it"
        yield from ask_again(context, [(proposal, reason)], batch=proposal.batch)
