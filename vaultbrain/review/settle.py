"""Settle open proposals by what became of their pull requests.

A proposal either has a pull request of its own, which adds its approval file, or is one line in a
batch's. Whenever the forge cannot be asked, these functions raise and the proposal stays open.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock, layout
from vaultbrain.records.digest import digest, has_forgotten
from vaultbrain.review import approval, decisions, hosting, lifecycle, proposals, publish, wording
from vaultbrain.review.forges import ForgeError
from vaultbrain.review.forges.base import Forge, Merge, PullRequest
from vaultbrain.review.hosting import Site
from vaultbrain.review.lifecycle import Step
from vaultbrain.review.proposals import Claim, Outcome, Proposal
from vaultbrain.review.sheet import Batch, Sheet, batches_of
from vaultbrain.review.subjects import EDITED, Context
from vaultbrain.store import merging
from vaultbrain.store.tree import Draft

UNRECOGNISED = (
    "the remote's host does not answer as GitHub or Gitea. The next run tries again; "
    "in vaultbrain.yaml, set `forge_api_url` if its API is elsewhere, or else `forge: none`"
)
CLOSED = "its pull request was closed"
_WATCHED_FOR = timedelta(days=90)


def unjudged_approvals(draft: Draft) -> dict[str, str]:
    """The approval files with no verdict yet, by the name that each one's outcome will have."""
    judged, found = proposals.ids_with(draft, "promoted", "refused"), {}
    for path in sorted(draft.paths(proposals.APPROVALS)):
        name = proposals.id_in(path)
        if not proposals.PROPOSAL_ID.fullmatch(name) or path != proposals.approval_path(name):
            name = "s-" + digest(path)[:24]
        if name not in judged and not proposals.is_placeholder(path):
            found[name] = path
    return found


def settle_approval(context: Context, site: Site, name: str, path: str) -> Iterator[Step]:
    content = context.draft.read(path) or b""
    if context.draft.read(layout.proposal_path(name)) is None:
        reason = f"{path} is not the approval file of any proposal"
        named = approval.proposal_named_in(content)
        if named in proposals.ids_with(context.draft, "promoted"):
            reason = f"{path} repeats the approval of {named}, which has been used already"
        yield lifecycle.conclude(context, Outcome(name, "refused", context.now, reason))
    elif (case := proposals.read_case(context.draft, name)).outcomes:
        late = f"the approval came after the proposal was closed as {case.state}"
        yield lifecycle.end(
            context, case.proposal, "refused", f"{late}: {case.outcomes[-1].reason}"
        )
    else:
        yield lifecycle.conclude(context, _judge_approval(context, site, case.proposal, content))


def _judge_approval(context: Context, site: Site, proposal: Proposal, content: bytes) -> Outcome:
    """Promoted or refused. Raises, deciding nothing, if the forge cannot be asked."""
    facts: dict[str, Any] = {}
    try:
        if local := approval.check(proposal, content):
            facts = {"by": local.by, "signature": local.signature}
            approval.check_local(context.policy, proposal, local)
        else:
            forge, merge = _find_merge(site, proposal, may_wait=context.now <= proposal.expires)
            facts, path = merge.facts(), proposal.approval_path
            if merge.commit not in site.landings(path):
                raise InvalidInput("the merge of the pull request is not what added the approval")
            signers = _check_merge(site, site, merge, f"{merge.commit}^", path)
            approval.check(proposal, site.file_at(merge.commit, path))
            if signers:
                comments = forge.comments(merge.pull.number)
                facts["signature"] = approval.signature_among(comments, proposal, signers)
        lifecycle.check_still_holds(context, proposal)
    except InvalidInput as refusal:
        return Outcome(proposal.id, "refused", context.now, str(refusal), **facts)
    return Outcome(proposal.id, "promoted", context.now, **facts)


def _find_merge(site: Site, proposal: Proposal, *, may_wait: bool) -> tuple[Forge, Merge]:
    if (forge := site.forge) is None:
        raise ForgeError(UNRECOGNISED) if site.may_have_forge else InvalidInput(approval.PUSHED)
    own = pull = forge.find(proposal.branch, site.branch)
    landings = site.landings(proposal.approval_path)
    if not (own and own.is_merged):
        # A person may have carried the same file in a pull request of their own.
        pull = next(filter(None, map(forge.merged_with, landings)), own)
    merge = forge.merge(pull.number) if pull else None
    may_lag = may_wait and merge is None and own and (own.is_open or own.is_merged)
    if own and may_lag and any(_may_be_merge_of(site, c, own, proposal.id) for c in landings):
        raise VaultError(f"Git has a merge of {own.url}, and the forge does not confirm it yet")
    if merge is None or merge.was_pushed or merge.base != site.branch:
        raise InvalidInput(approval.PUSHED)
    return forge, merge


def _may_be_merge_of(site: Site, commit: str, pull: PullRequest, proposal_id: str) -> bool:
    """Whether a commit looks like the forge's own work. Its API can lag behind its Git."""
    said = site.repo.text("log", "-1", "--format=%ce %B", commit)
    signs = (proposal_id, pull.title or proposal_id, f"#{pull.number})", "noreply@github.com ")
    return bool(site.repo.resolve(f"{commit}^2")) or any(sign in said for sign in signs)


def take_up_again(context: Context, site: Site) -> Iterator[Step]:
    """Renew the proposals of a pull request that was reopened, or merged after they had ended."""
    if not proposals.ids_with(context.draft, "declined", "expired", "withdrawn"):
        return
    for batch in batches_of(proposals.all_cases(context.draft)):
        if batch.waiting or batch.read_from:
            continue
        cases = [case for case in batch.latest if not case.outcome("promoted")]
        if not any(context.now - case.outcomes[0].at < _WATCHED_FOR for case in cases):
            continue
        pull = None
        with suppress(VaultError):  # Nothing waits on it, and the next run asks again.
            host = site.of(batch.sheet)
            pull = host.forge.find(batch.branch, host.branch) if host.forge else None
        if not pull or not (pull.is_open or pull.is_merged):
            continue
        shown = decisions.shown_since(batch, pull)
        for case in (case for case in cases if case.proposal.id in shown):
            ending = case.outcomes[0]
            if ending.reason.startswith(CLOSED) or pull.is_merged:
                renewed = lifecycle.freeze(context, case.proposal.claim, batch.id)
                yield lifecycle.announce(context, renewed)


def settle_batch(context: Context, site: Site, batch: Batch) -> Iterator[Step]:
    """Raises if the forge cannot be asked, once all that needs no forge is done."""
    try:
        host = site.of(batch.sheet)
        forge = host.forge
        pull = forge.find(batch.branch, host.branch) if forge else None
    except VaultError:
        context.unsettled.add(batch.sheet.path)
        yield from _settle_waiting(context, site, batch, None, forge_answered=False)
        if any(not proposals.read_case(context.draft, p.id).outcomes for p in batch.waiting):
            raise
        return
    if not (forge and pull):
        yield from _settle_waiting(context, site, batch, None, forge_answered=True)
        return
    context.on_show.add(batch.id)
    context.unsettled.add(batch.sheet.path)
    if pull.is_open:
        yield from _settle_open(context, site, batch, pull)
    elif not pull.is_merged:
        yield from _settle_closed(context, batch, pull)
    elif not (merge := host.landed(pull)):
        raise VaultError(
            f"{pull.url} is merged, but not in this clone; run `vaultbrain review settle`"
        )
    elif batch.is_single:
        proposal, reason = batch.waiting[0], "its pull request was merged without the approval file"
        yield lifecycle.end(context, proposal, "refused", reason, pull_request=pull.reference())
    else:
        yield from _settle_merged(context, site, forge, batch, merge)
    if not _still_waiting(context, batch):
        context.unsettled.discard(batch.sheet.path)


def _still_waiting(context: Context, batch: Batch) -> list[Proposal]:
    waiting = (case.proposal for case in proposals.open_cases(context.draft))
    return [proposal for proposal in waiting if proposal.batch == batch.id]


def _settle_open(context: Context, site: Site, batch: Batch, pull: PullRequest) -> Iterator[Step]:
    """An open pull request is never rewritten. One that cannot stay makes way for another."""
    yield from _settle_waiting(context, site, batch, pull, forge_answered=True)
    if batch.is_single:
        return
    shown = decisions.shown_since(batch, pull)
    claims = [case.proposal.claim for case in batch.cases if case.proposal.id in shown]
    if any(has_forgotten([claim.text, claim.samples]) for claim in claims):
        reason = "its pull request showed text that has been forgotten"
    elif _is_stuck(site.of(batch.sheet), batch):
        reason = "its pull request had come to conflict with the default branch"
    else:
        return
    yield from lifecycle.ask_again(context, [(p, reason) for p in _still_waiting(context, batch)])


def _is_stuck(host: Site, batch: Batch) -> bool:
    """Whether it cannot be merged, and holds no work of a person's that a new one would lose."""
    head, path = host.fetch(batch.branch), host.path_of(batch.sheet)
    if not head or not (fork := host.repo.attempt("merge-base", head, host.tree.commit)):
        return False
    base, ours, theirs = (host.file_at(commit, path) for commit in (fork, head, host.tree.commit))
    if theirs in (base, ours) or publish.has_persons_commits(host, head):
        return False
    try:
        merging.by_line(host.repo, base, ours, theirs, keep=None)
    except merging.Clash:
        return True
    return False


def _left_out(context: Context, proposal: Proposal, reason: str, **facts: Any) -> Step:
    claim = proposal.claim
    if claim.sheet:
        sheets = {Sheet.of(claim.sheet), Sheet(claim.sheet["project"])}
        if any(claim.subject in context.listing.approved(context, each) for each in sheets):
            reason += "; the rule stays in force as it was approved before"
    return lifecycle.end(context, proposal, "declined", reason, **facts)


def _settle_closed(context: Context, batch: Batch, pull: PullRequest) -> Iterator[Step]:
    shown = decisions.shown_since(batch, pull)
    for proposal in batch.waiting:
        if proposal.id in shown:
            yield _left_out(context, proposal, CLOSED, pull_request=pull.reference())
    unseen = [(each, decisions.NEVER_SHOWN) for each in batch.waiting if each.id not in shown]
    yield from lifecycle.ask_again(context, unseen)


def _settle_waiting(
    context: Context, site: Site, batch: Batch, pull: PullRequest | None, *, forge_answered: bool
) -> Iterator[Step]:
    is_local = not batch.sheet.file and site.is_reviewed_locally
    there = site.lines_on(batch.sheet) if forge_answered and batch.sheet.file else {}
    shown = decisions.shown_since(batch, pull) if pull else {}
    may_be_shown = not batch.is_single and not forge_answered and not is_local
    for proposal in sorted(batch.waiting, key=lambda each: each.claim.is_revocation):
        claim = proposal.claim
        expired = lifecycle.why_expired(context, proposal)
        objection = lifecycle.objection(context, proposal)
        line = None if batch.is_single else context.line(claim)
        is_shown = proposal.id in shown
        if objection == EDITED and line and (is_shown or may_be_shown):
            objection = None  # The edit is asked for once this line has been decided on.
        if line and there.get(claim.subject) == line and not is_shown:
            objection = f"{batch.sheet.file} has this line already"
        if expired and is_local:
            yield lifecycle.end(context, proposal, "expired", expired)
        elif objection:
            yield lifecycle.end(context, proposal, "withdrawn", objection)
        elif expired and forge_answered:
            yield from lifecycle.expire_or_renew(context, proposal, shown.get(proposal.id))


def _settle_merged(
    context: Context, site: Site, forge: Forge, batch: Batch, merge: Merge
) -> Iterator[Step]:
    host, pull = site.of(batch.sheet), merge.pull
    path = host.path_of(batch.sheet)
    start = hosting.merge_start(host, forge, merge)
    before, after = host.lines_at(start, path), host.lines_at(merge.commit, path)
    decided = decisions.read_decisions(
        context, batch, decisions.shown_since(batch, pull), before, after
    )
    refusal, signers = None, list[str]()
    try:
        signers = _check_merge(site, host, merge, start, path)
    except InvalidInput as error:
        refusal = str(error)
    signed = decisions.signatures_by_line(forge.comments(pull.number), signers) if signers else {}

    def unfit(claim: Claim) -> str | None:
        is_signed = not signers or decisions.line_hash(batch.id, claim) in signed
        return refusal or (None if is_signed else approval.UNSIGNED)

    own_lines = (line for line in decided.approved if not line.asked)
    decided.answers += [line.answer(fault) for line in own_lines if (fault := unfit(line.claim))]
    source: dict[str, Any] = {"file": path, "commit": merge.commit}
    if batch.sheet.file:
        source["project"] = batch.sheet.project
    if decided.answers:
        source["answers"] = decided.answers
    facts = merge.facts(read_from=source)
    for answer in decided.answers:
        yield Step(f"{pull.url}: {wording.told(answer, after)}", warning=True)
    if refusal:
        yield Step(f"{pull.url} approves nothing: {refusal}", warning=True)
        for proposal in batch.waiting:
            yield lifecycle.end(context, proposal, "refused", refusal, **facts)
        return
    # Expiry is judged at the time of the merge, since no workflow runs on a merge in a project.
    at_merge = replace(context, now=min(context.now, clock.parse(merge.at)))
    refused = set()
    for asked, claim, _ in sorted(decided.approved, key=lambda line: line.claim.is_revocation):
        outcome, fault = Outcome("", "promoted", context.now, **facts), unfit(claim)
        if by_key := signed.get(decisions.line_hash(batch.id, claim)):
            covered = source | {"signed": by_key.hashes}
            outcome = replace(outcome, signature=by_key.signature, read_from=covered)
        if asked and not fault:
            fault = lifecycle.why_expired(at_merge, asked) or lifecycle.objection(context, asked)
        if claim.rival in refused:
            fault = "the line that was to replace it was refused"
        if fault in (None, EDITED):
            yield lifecycle.grant(context, claim, outcome, asked, batch.id)
        elif asked and fault:
            refused.add(claim.subject)
            yield Step(f"{pull.url}: {claim.subject} is refused: {fault}", warning=True)
            yield lifecycle.end(context, asked, "refused", fault, **facts)
    for proposal in decided.declined:
        yield _left_out(context, proposal, "the reviewer left it out", **facts)
    yield from lifecycle.ask_again(context, decided.undecided, **facts)


def _check_merge(site: Site, host: Site, merge: Merge, start: str, path: str) -> list[str]:
    """Raise unless the merge is an approval. Return the keys of which one must have signed it."""
    if merge.was_pushed or merge.base != host.branch:
        raise InvalidInput(approval.PUSHED)
    if extra := sorted(hosting.merged_files(host, merge, start) - {path}):
        raise InvalidInput(f"the pull request also changed {', '.join(extra[:5])}")
    policies = [site.policy_at(start)] if host is site else site.policies_since(merge.at)
    for policy in policies:
        approval.check_merger(policy, merge.merger)
    return policies[-1].approval_signers
