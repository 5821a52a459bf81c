"""Whether an approval that has reached the default branch was really given."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.forgettable import has_forgotten
from vaultbrain.records.policy import Policy
from vaultbrain.review import approval, merges, signing
from vaultbrain.review.approval import LocalApprover
from vaultbrain.review.forges.account import Account
from vaultbrain.review.forges.errors import ForgeError
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Outcome, Proposal
from vaultbrain.review.subject import Desk

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import Forge, Merge

PUSHED = "the approval was pushed straight to the branch, not merged from a pull request"
UNRECOGNISED = (
    "the remote's host does not answer as GitHub or Gitea. The next run tries again; "
    "if it has no such forge, set `forge: none` in vaultbrain.yaml"
)
NOT_LOCAL = "this vault takes approvals only as merged pull requests (`local_approval` is off)"
UNSIGNED = "the approval is not signed by a key in `approval_signers`"


def judge(desk: Desk, site: Site, proposal: Proposal, content: bytes) -> Outcome:
    """Promoted or refused. Raises, deciding nothing, if the forge cannot be asked."""
    facts: dict[str, Any] = {}
    try:
        if local := approval.check(proposal, content):
            facts = {"by": local.by, "signature": local.signature}
            check_local(desk.policy, proposal, local)
        else:
            forge, merge = _find_merge(site, proposal, may_wait=not lapse(desk, proposal))
            facts = facts_of(merge)
            before = _check_merge(site, proposal, merge)
            facts["signature"] = _signature(forge, merge, proposal, before)
        check_still_holds(desk, proposal)
    except InvalidInput as refusal:
        return Outcome(proposal.id, "refused", desk.now, str(refusal), **facts)
    return Outcome(proposal.id, "promoted", desk.now, **facts)


def check_still_holds(desk: Desk, proposal: Proposal) -> None:
    if reason := lapse(desk, proposal) or objection(desk, proposal):
        raise InvalidInput(reason)


def lapse(desk: Desk, proposal: Proposal) -> str | None:
    if desk.now <= proposal.expires:
        return None
    return f"the proposal expired on {proposal.expires:%Y-%m-%d}"


def objection(desk: Desk, proposal: Proposal) -> str | None:
    claim = proposal.claim
    if has_forgotten([claim.text, claim.samples]) and not claim.is_revocation:
        return "some of its text has been forgotten"
    return desk.subjects.of(proposal).objection(desk, proposal)


def check_local(policy: Policy, proposal: Proposal, local: LocalApprover) -> None:
    if not policy.local_approval:
        raise InvalidInput(NOT_LOCAL)
    check_signature(policy, proposal, local.signature)


def check_signature(policy: Policy, proposal: Proposal, signature: str | None) -> None:
    signers = policy.approval_signers
    if signers and not (signature and signing.is_valid(proposal.id, signature, signers)):
        raise InvalidInput(UNSIGNED)


def check_merger(policy: Policy, merger: Account | None) -> None:
    if merger is None:
        raise InvalidInput("the forge does not say who merged the pull request")
    if merger.is_bot or merger.is_among(policy.bots):
        raise InvalidInput(f"the pull request was merged by a bot, {merger.login}")
    if policy.approvers and not merger.is_among(policy.approvers):
        raise InvalidInput(f"{merger.login} merged it, and was not on the `approvers` list")


def _find_merge(site: Site, proposal: Proposal, *, may_wait: bool) -> tuple[Forge, Merge]:
    if (forge := site.forge) is None:
        raise ForgeError(UNRECOGNISED) if site.may_have_forge else InvalidInput(PUSHED)
    own = pull = forge.find(proposal.branch, site.branch)
    landings = site.landings(proposal.approval_path)
    if not (own and own.is_merged):
        # A person may have carried the same file in a pull request of their own.
        pull = next(filter(None, map(forge.merged_with, landings)), own)
    merge = forge.merge(pull.number) if pull else None
    is_unconfirmed = merge is None and own and (own.is_open or own.is_merged) and may_wait
    if (
        own
        and is_unconfirmed
        and any(merges.may_be_merge_of(site, c, own, proposal.id) for c in landings)
    ):
        raise VaultError(f"Git has a merge of {own.url}, and the forge does not confirm it yet")
    if merge is None or merge.was_pushed or merge.base != site.branch:
        raise InvalidInput(PUSHED)
    return forge, merge


def _check_merge(site: Site, proposal: Proposal, merge: Merge) -> Policy:
    """Return the policy as it stood before the merge."""
    path = proposal.approval_path
    if not merge.commit or merge.commit not in site.landings(path):
        raise InvalidInput("the merge of the pull request is not what added the approval")
    if extra := sorted({*merge.files, *site.changed_by(merge.commit)} - {path}):
        raise InvalidInput(f"the pull request also changed {', '.join(extra[:5])}")
    approval.check(proposal, site.file_at(merge.commit, path))
    before = site.policy_at(f"{merge.commit}^")
    check_merger(before, merge.merger)
    return before


def _signature(forge: Forge, merge: Merge, proposal: Proposal, policy: Policy) -> str | None:
    if not policy.approval_signers:
        return None
    comments = forge.comments(merge.pull.number)
    if signature := signing.first_valid(proposal.id, comments, policy.approval_signers):
        return signature
    raise InvalidInput(UNSIGNED)


def facts_of(merge: Merge) -> dict[str, Any]:
    merger = merge.merger
    details = {"merged_at": merge.at, "merge_commit": merge.commit}
    return {
        "by": merger and merger.login,
        "pull_request": merge.pull.reference() | details | {"merger_id": merger and merger.id},
    }
