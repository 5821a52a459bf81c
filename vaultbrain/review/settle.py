"""End proposals: promote, refuse, decline, expire, withdraw or revoke. Each is one record."""

from collections.abc import Callable, Iterator
from functools import partial

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.digest import digest
from vaultbrain.review import approval, cases, chain, model, verdict
from vaultbrain.review.approval import LocalApprover
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Claim, Outcome, Proposal
from vaultbrain.review.propose import freeze
from vaultbrain.review.subject import Desk


def pending(desk: Desk, site: Site) -> Iterator[tuple[str, Callable[[], Outcome | None]]]:
    """Each undecided matter by name, with the function that decides it and changes nothing."""
    judged = cases.ids_with(desk.draft, "promoted", "refused")
    for path in sorted(desk.draft.paths(model.APPROVALS)):
        if not model.is_furniture(path) and (name := approval_name(path)) not in judged:
            yield name, partial(_judge_file, desk, site, path)
    for case in cases.open_cases(desk.draft):
        if desk.draft.read(case.proposal.approval_path) is None:
            yield case.proposal.id, partial(_judge_unapproved, desk, site, case.proposal)


def approval_name(path: str) -> str:
    """The name under which the outcome of an approval file is recorded."""
    named = model.id_in(path)
    is_in_place = model.PROPOSAL_ID.fullmatch(named) and path == model.approval_path(named)
    return named if is_in_place else "s-" + digest(path)[:24]


def record(desk: Desk, outcome: Outcome) -> None:
    """Write an outcome together with its effect."""
    desk.draft.write(outcome.path, model.encode(outcome))
    if outcome.result in ("promoted", "revoked"):
        proposal = cases.read(desk.draft, outcome.proposal).proposal
        subject = desk.subjects.of(proposal)
        if outcome.result == "promoted":
            subject.apply(desk, proposal, outcome)
        else:
            subject.revoke(desk, proposal)


def declining(desk: Desk, proposal_id: str, by: str, reason: str) -> Outcome:
    require_open(desk, proposal_id)
    return Outcome(proposal_id, "declined", desk.now, reason or "it was declined", by)


def revoking(desk: Desk, proposal_id: str, by: str, reason: str) -> Outcome:
    if (state := cases.read(desk.draft, proposal_id).state) != "promoted":
        raise InvalidInput(f"{proposal_id} is {state}, so there is no promotion to take back")
    chain.promotion(desk.draft, proposal_id)
    return Outcome(proposal_id, "revoked", desk.now, reason or "it was taken back", by)


def require_open(desk: Desk, proposal_id: str) -> None:
    if outcomes := cases.read(desk.draft, proposal_id).outcomes:
        reason = f": {outcomes[-1].reason}" if outcomes[-1].reason else ""
        raise InvalidInput(f"{proposal_id} is already {outcomes[-1].result}{reason}")


def write_approval(desk: Desk, proposal: Proposal, local: LocalApprover) -> None:
    """Approve with no forge, after the checks that settle will make."""
    require_open(desk, proposal.id)
    if desk.draft.read(proposal.approval_path) is not None:
        raise VaultError(f"{proposal.id} has an approval already; run `vaultbrain review settle`")
    verdict.check_local(desk.policy, proposal, local)
    verdict.check_still_holds(desk, proposal)
    desk.draft.write(proposal.approval_path, approval.render(proposal, local))


def approve_at_once(desk: Desk, claim: Claim, by: str) -> Outcome:
    """Propose, approve and promote, for a command that is its own approval."""
    proposal = freeze(desk, claim)
    write_approval(desk, proposal, LocalApprover(by))
    outcome = Outcome(proposal.id, "promoted", desk.now, by=by)
    record(desk, outcome)
    return outcome


def _judge_file(desk: Desk, site: Site, path: str) -> Outcome:
    name, content = approval_name(path), desk.draft.read(path) or b""
    if name != model.id_in(path) or desk.draft.read(model.proposal_path(name)) is None:
        return Outcome(name, "refused", desk.now, _why_stray(desk, path, content))
    case = cases.read(desk.draft, name)
    if case.outcomes:
        reason = f"the approval came after the proposal was closed as {case.state}"
        return Outcome(name, "refused", desk.now, f"{reason}: {case.outcomes[-1].reason}")
    return verdict.judge(desk, site, case.proposal, content)


def _why_stray(desk: Desk, path: str, content: bytes) -> str:
    if (named := approval.names(content)) in cases.ids_with(desk.draft, "promoted"):
        return f"{path} repeats the approval of {named}, which has been used already"
    return f"{path} is not the approval file of any proposal"


def _judge_unapproved(desk: Desk, site: Site, proposal: Proposal) -> Outcome | None:
    # The forge is asked last, so that one that stays away cannot keep a dead proposal open.
    if lapsed := verdict.lapse(desk, proposal):
        return Outcome(proposal.id, "expired", desk.now, lapsed)
    if objection := verdict.objection(desk, proposal):
        return Outcome(proposal.id, "withdrawn", desk.now, objection)
    forge = site.forge
    if not forge or not (pull := forge.find(proposal.branch, site.branch)) or pull.is_open:
        return None
    ended = partial(Outcome, proposal.id, at=desk.now, pull_request=pull.reference())
    if not pull.is_merged:
        return ended("declined", reason="its pull request was closed")
    if (merge := forge.merge(pull.number)) and merge.commit and site.contains(merge.commit):
        return ended("refused", reason="its pull request was merged without the approval file")
    raise VaultError(f"{pull.url} is merged, but not in this clone; run `vaultbrain review settle`")
