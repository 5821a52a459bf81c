"""Settling the proposals that have a pull request, or an approval file, of their own."""

from collections.abc import Callable, Iterator
from functools import partial

from vaultbrain.errors import VaultError
from vaultbrain.records import layout
from vaultbrain.records.digest import digest
from vaultbrain.review import approval, cases, expiry, merges, model, steps, verdict
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Outcome, Proposal
from vaultbrain.review.steps import Step
from vaultbrain.review.subject import Desk


def pending(desk: Desk, site: Site) -> Iterator[tuple[str, Callable[[], Iterator[Step]]]]:
    """Each undecided matter by name, with the function that settles it."""
    judged = cases.ids_with(desk.draft, "promoted", "refused")
    for path in sorted(desk.draft.paths(model.APPROVALS)):
        if not model.is_furniture(path) and (name := _approval_name(path)) not in judged:
            yield name, partial(_settle_file, desk, site, path)
    for proposal in (case.proposal for case in cases.open_cases(desk.draft)):
        if not proposal.batch and desk.draft.read(proposal.approval_path) is None:
            yield proposal.id, partial(_settle_unapproved, desk, site, proposal)


def _approval_name(path: str) -> str:
    """The name under which the outcome of an approval file is recorded."""
    named = model.id_in(path)
    is_in_place = model.PROPOSAL_ID.fullmatch(named) and path == model.approval_path(named)
    return named if is_in_place else "s-" + digest(path)[:24]


def _settle_file(desk: Desk, site: Site, path: str) -> Iterator[Step]:
    yield steps.conclude(desk, _judge_file(desk, site, path))


def _judge_file(desk: Desk, site: Site, path: str) -> Outcome:
    name, content = _approval_name(path), desk.draft.read(path) or b""
    if name != model.id_in(path) or desk.draft.read(layout.proposal_path(name)) is None:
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


def _settle_unapproved(desk: Desk, site: Site, proposal: Proposal) -> Iterator[Step]:
    # The forge is asked last, so that one that stays away cannot keep a dead proposal open.
    ended, lapsed = partial(Outcome, proposal.id, at=desk.now), verdict.lapse(desk, proposal)
    if lapsed and site.is_reviewed_locally:
        yield steps.conclude(desk, ended("expired", reason=lapsed))
        return
    if objection := verdict.objection(desk, proposal):
        yield steps.conclude(desk, ended("withdrawn", reason=objection))
        return
    forge = site.forge
    pull = forge.find(proposal.branch, site.branch) if forge else None
    if not (forge and pull) or pull.is_open:
        yield from expiry.expire_or_renew(desk, proposal, pull) if lapsed else ()
        return
    ended = partial(ended, pull_request=pull.reference())
    if not pull.is_merged:
        yield steps.conclude(desk, ended("declined", reason="its pull request was closed"))
    elif (merge := forge.merge(pull.number)) and merge.commit and site.contains(merge.commit):
        reason = "its pull request was merged without the approval file"
        yield steps.conclude(desk, ended("refused", reason=reason))
    else:
        raise VaultError(merges.not_here(pull))
