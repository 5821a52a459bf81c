"""Make proposals, without nagging and without flooding the reviewers, and end them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.digest import as_digests, digest
from vaultbrain.records.text import count, inert
from vaultbrain.review import approval, proposals, wording
from vaultbrain.review.approval import LocalApprover
from vaultbrain.review.proposals import MUCH_NEW_EVIDENCE, Case, Claim, Outcome, Proposal, Result
from vaultbrain.review.sheet import Batch, Sheet
from vaultbrain.review.subjects import Context

MOST_LINES = 25
_TURNED_DOWN = ("declined", "expired", "revoked")


class Step(NamedTuple):
    """A commit's subject and body, or a warning."""

    subject: str
    body: str = ""
    warning: bool = False
    project: str = ""  # Set for a line of that project's sheet. Such steps share a commit.


def together(steps: Sequence[Step]) -> tuple[str, str]:
    """A subject such as "Promote 13 rules, decline 2 in shop", and a body that lists the steps."""
    (verb, number), *rest = Counter(step.subject.split()[0] for step in steps).most_common()
    parts = [f"{verb} {count(number, 'rule')}", *(f"{v.lower()} {n}" for v, n in rest)]
    body = "\n\n".join(f"{step.subject}\n{step.body}" for step in steps)
    return f"{', '.join(parts)} in {wording.defused(steps[0].project)}", body


def propose(context: Context, claim: Claim, batch: str | None = None) -> Step:
    """With no `batch` given, a line joins one that has no pull request yet, or starts one."""
    if batch is None and claim.sheet:
        beside = _gathering(context, proposals.waiting(context.draft), claim)
        new = "b-" + digest([claim.sheet, context.draft.paths(proposals.PROPOSALS)])[:8]
        batch = beside[0].batch if beside else new
    proposal = _freeze(context, claim, batch or "")
    subject = f"Propose {proposal.id}: {wording.title(context.subjects.brief(proposal))}"
    body = f"It has no effect until it is approved, and expires on {proposal.expires:%Y-%m-%d}."
    return Step(subject, body, project=claim.sheet.get("project", ""))


def propose_requested(context: Context, claim: Claim) -> Step | None:
    """Propose what a person asks for, unless the same advice is open."""
    if open_for(context, claim):
        return None
    waiting = proposals.waiting(context.draft)
    if any(each.claim.subject == claim.subject for each in waiting):
        claim = replace(claim, sheet={})  # A record has one line, so this is asked for by itself.
    if obstacle := _no_room(context, waiting, claim):
        raise VaultError(f"{obstacle}; approve or decline one first: see `vaultbrain review list`")
    return propose(context, claim)


def propose_due(context: Context) -> Iterator[Step]:
    waiting = proposals.waiting(context.draft)
    seen = {each.claim.subject for each in waiting}
    for claim in _due_in_turns(context):
        is_paired = not claim.rival or any(each.claim.subject == claim.rival for each in waiting)
        if claim.subject not in seen and is_paired and not _no_room(context, waiting, claim):
            yield propose(context, claim)
            waiting = proposals.waiting(context.draft)
        seen.add(claim.subject)


def open_for(context: Context, claim: Claim) -> Proposal | None:
    return next((p for p in proposals.waiting(context.draft) if p.claim.same_advice(claim)), None)


def queued(context: Context, batch: Batch) -> int:
    """How many records wait for the pull requests that follow this batch's."""
    claims = chain((p.claim for p in proposals.waiting(context.draft)), _due_in_turns(context))
    later = {c.subject for c in claims if c.sheet == batch.sheet.fields() and not c.rival}
    return len(later - {each.claim.subject for each in batch.waiting})


def end(
    context: Context, proposal: Proposal, result: Result, reason: str = "", **facts: Any
) -> Step:
    """Record an outcome, with its effect. `facts` are further fields of the outcome."""
    claim, outcome = proposal.claim, Outcome(proposal.id, result, context.now, reason, **facts)
    proposals.write(context.draft, outcome)
    if result == "promoted":
        context.subjects[claim.kind].apply(context, proposal, outcome)
    elif result == "revoked":
        context.subjects[claim.kind].revoke(context, proposal)
    elif result in _TURNED_DOWN and claim.sheet and not claim.is_revocation:
        context.listing.turned_down(context, claim)
    subject = f"{result[:-1].capitalize()} {proposal.id}"  # "declined" gives "Decline"
    if result in ("promoted", "revoked"):
        subject += f": {wording.title(context.subjects.brief(proposal))}"
    elif result != "declined":  # whose reason is a person's words, which may be forgotten
        subject += f": {wording.defused(reason)}"
    body = [f"By {inert(outcome.by)}."] if outcome.by else []
    if pull := outcome.pull_request:
        merged = f", merged at {pull['merged_at']}" if "merged_at" in pull else ""
        body.append(f"Pull request {pull['url']}{merged}.")
    body.append(f"Recorded in {outcome.path}.")
    return Step(subject, "\n".join(body), project=claim.sheet.get("project", ""))


def grant(
    context: Context, claim: Claim, asked: Proposal | None = None, batch: str = "", **facts: Any
) -> Step:
    """Promote what a person merged.

    If they changed what was `asked`, their version is first frozen as a proposal of its own, so
    that every promotion has one for audit to check.
    """
    is_as_asked = asked and asked.claim == claim and context.now <= asked.expires
    proposal = asked if asked and is_as_asked else _freeze(context, claim, batch)
    if asked and proposal is not asked:
        narrowed = (claim.reach, claim.scope) != (asked.claim.reach, asked.claim.scope)
        reason = f"it was approved, as the reviewer left it, as {proposal.id}"
        unsigned = facts | {"signature": None}
        end(context, asked, "declined" if narrowed else "withdrawn", reason, **unsigned)
    context.draft.write(proposal.approval_path, approval.render(proposal))
    return end(context, proposal, "promoted", **facts)


def ask_again(
    context: Context, undecided: list[tuple[Proposal, str]], batch: str | None = None, **facts: Any
) -> Iterator[Step]:
    """Withdraw proposals that nobody decided on, each with its reason, and make them anew."""
    for proposal, reason in undecided:
        yield end(context, proposal, "withdrawn", f"{reason}; it is proposed again", **facts)
    for proposal, _ in undecided:
        yield propose(context, proposal.claim, batch)


def write_approval(context: Context, proposal: Proposal, local: LocalApprover) -> None:
    """Approve with no forge, after the checks that settle will make."""
    proposals.read_case(context.draft, proposal.id).require_open()
    if context.draft.read(proposal.approval_path) is not None:
        raise VaultError(f"{proposal.id} has an approval already; run `vaultbrain review settle`")
    approval.check_local(context.policy, proposal, local)
    check_still_holds(context, proposal)
    context.draft.write(proposal.approval_path, approval.render(proposal, local))


def approve_at_once(context: Context, claim: Claim, by: str) -> None:
    """Propose, approve and promote, for a command that is its own approval."""
    proposal = _freeze(context, claim, "")
    write_approval(context, proposal, LocalApprover(by))
    end(context, proposal, "promoted", by=by)


def check_still_holds(context: Context, proposal: Proposal) -> None:
    if reason := proposal.why_expired(context.now) or objection(context, proposal.claim):
        raise InvalidInput(reason)


def objection(context: Context, claim: Claim) -> str | None:
    if claim.is_forgotten and not claim.is_revocation:
        return "some of its text has been forgotten"
    return context.subjects[claim.kind].objection(context, claim)


def _freeze(context: Context, claim: Claim, batch: str) -> Proposal:
    created = context.now.replace(microsecond=0)
    lifetime = timedelta(days=context.policy.proposal_days)
    # Asking again within the same second must not land on the id of a case that has ended.
    while context.draft.read((made := Proposal(claim, created, created + lifetime, batch)).path):
        created -= timedelta(seconds=1)
    proposals.write(context.draft, made)
    return proposals.read_case(context.draft, made.id).proposal


def _gathering(context: Context, waiting: list[Proposal], claim: Claim) -> list[Proposal]:
    """The proposals that would share a pull request with this claim."""
    same_sheet = (each for each in waiting if claim.sheet and each.claim.sheet == claim.sheet)
    return [each for each in same_sheet if each.batch not in context.on_show]


def _no_room(context: Context, waiting: list[Proposal], claim: Claim) -> str | None:
    beside = _gathering(context, waiting, claim)
    if not claim.rival and sum(not each.claim.rival for each in beside) >= MOST_LINES:
        return f"{MOST_LINES} lines wait for one pull request, which is the limit"
    asked = {Sheet(**each.claim.sheet) if each.batch else each.id for each in waiting}
    is_another = not claim.sheet or Sheet(**claim.sheet) not in asked
    if is_another and len(asked) >= context.policy.max_open_proposals:
        return f"{len(asked)} proposals are open, which is the limit (`max_open_proposals`)"
    return None


def _due_in_turns(context: Context) -> Iterator[Claim]:
    """What is due and not held back. The kinds take turns, so that none crowds out the rest."""
    due = [sorted(subject.due(context), key=_priority) for subject in context.subjects.values()]
    past = defaultdict(list)
    for case in proposals.ended_cases(context.draft, *proposals.RESULTS) if any(due) else ():
        past[case.claim.subject].append(case)

    def is_free(claim: Claim) -> bool:
        return not any(_holds_back(case, claim, context.now) for case in past[claim.subject])

    for turn in zip_longest(*(filter(is_free, claims) for claims in due)):
        yield from filter(None, turn)


def _priority(claim: Claim) -> tuple[bool, bool, int, str]:
    """Changes first, then the best evidence. A removal waits for the rival that replaces it."""
    return bool(claim.rival), not claim.changes, -claim.weight, claim.subject


def _holds_back(case: Case, claim: Claim, now: datetime) -> bool:
    """Whether an ended case about the same record keeps this claim from being proposed now."""
    earlier = case.claim
    if case.state == "promoted":
        # Evidence is new only if it came after a revocation, not after the first approval.
        needed = MUCH_NEW_EVIDENCE * earlier.evidence.get("weight", 0)
        return earlier.is_revocation and not claim.changes and claim.weight < needed
    # A reviewer who deletes a line turns it down for every reach: they could have narrowed it.
    deleted = case.state == "declined" and case.outcomes[-1].pull_request and earlier.sheet
    same_line = deleted and (earlier.kind, earlier.sheet) == (claim.kind, claim.sheet)
    if not (earlier.same_advice(claim) or same_line):
        return False
    unchanged = (as_digests(earlier.text), earlier.rival) == (as_digests(claim.text), claim.rival)
    if any(outcome.result in _TURNED_DOWN for outcome in case.outcomes):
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
