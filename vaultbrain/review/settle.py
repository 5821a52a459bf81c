"""Settle open proposals by what became of their pull requests.

A proposal either has a pull request of its own, which adds its approval file, or is one line in a
batch's. Whenever the forge cannot be asked, these functions raise and the proposal stays open.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Any

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock, layout
from vaultbrain.records.digest import digest
from vaultbrain.review import approval, lifecycle, proposals, wording
from vaultbrain.review.decisions import NEVER_SHOWN, Decisions
from vaultbrain.review.forges import Merge, PullRequest
from vaultbrain.review.hosting import Site
from vaultbrain.review.lifecycle import Step, ask_again, end
from vaultbrain.review.proposals import Outcome, Proposal
from vaultbrain.review.sheet import Batch, Sheet, batches_of
from vaultbrain.review.subjects import EDITED, Context
from vaultbrain.store import merging
from vaultbrain.store.commits import Draft

_CLOSED = "its pull request was closed"
_WATCHED_FOR = timedelta(days=90)


def unjudged_approvals(draft: Draft) -> dict[str, str]:
    """The approval files with no verdict yet, by the name that each one's outcome will have."""
    judged, found = proposals.ids_with(draft, "promoted", "refused"), {}
    for path in draft.paths(proposals.APPROVALS):
        name = proposals.id_in(path)
        if not proposals.PROPOSAL_ID.fullmatch(name) or path != proposals.approval_path(name):
            name = "s-" + digest(path)[:24]
        if name not in judged and not proposals.is_placeholder(path):
            found[name] = path
    return found


def settle_approval(context: Context, name: str, path: str) -> Iterator[Step]:
    content = context.draft.read(path) or b""
    if context.draft.read(layout.proposal_path(name)) is None:
        reason = f"{path} is not the approval file of any proposal"
        named = approval.proposal_named_in(content)
        if named in proposals.ids_with(context.draft, "promoted"):
            reason = f"{path} repeats the approval of {named}, which has been used already"
        proposals.write(context.draft, Outcome(name, "refused", context.now, reason))
        yield Step(f"Refuse {name}: {wording.defused(reason)}")
    elif (case := proposals.read_case(context.draft, name)).outcomes:
        late = f"the approval came after the proposal was closed as {case.state}"
        yield end(context, case.proposal, "refused", f"{late}: {case.outcomes[-1].reason}")
    else:
        yield _judge_approval(context, case.proposal, content)


def _judge_approval(context: Context, proposal: Proposal, content: bytes) -> Step:
    site, name, path = context.site, proposal.id, proposal.approval_path
    facts: dict[str, Any] = {}
    try:
        if local := approval.check(proposal, content):
            facts = local._asdict()
            approval.check_local(context.policy, proposal, local)
        else:
            merge = _find_merge(site, proposal, may_wait=context.now <= proposal.expires)
            facts = merge.facts()
            if merge.commit not in site.landings(path):
                raise InvalidInput("the merge of the pull request is not what added the approval")
            policy = site.check_merge(site, merge, lambda each: each == path)
            approval.check(proposal, site.file_at(merge.commit, path))
            if policy.approval_signers:
                signed = approval.signatures(site.forge.comments(merge.pull.number), policy, name)
                if name not in signed:
                    raise InvalidInput(approval.UNSIGNED)
                facts["signature"] = signed[name].signature
        lifecycle.check_still_holds(context, proposal)
    except InvalidInput as refusal:
        return end(context, proposal, "refused", str(refusal), **facts)
    return end(context, proposal, "promoted", **facts)


def _find_merge(site: Site, proposal: Proposal, *, may_wait: bool) -> Merge:
    if not site.expects_forge:
        raise InvalidInput(approval.PUSHED)
    own = pull = site.forge.find(proposals.BRANCHES + proposal.id, site.branch)
    landings = site.landings(proposal.approval_path)
    if not (own and own.is_merged):
        # A person may have carried the same file in a pull request of their own.
        pull = next(filter(None, map(site.forge.merged_with, landings)), own)
    merge = site.forge.merge(pull.number) if pull else None
    if merge and not merge.was_pushed and merge.base == site.branch:
        return merge
    may_lag = may_wait and merge is None and own and (own.is_open or own.is_merged)
    if own and may_lag and any(_may_be_merge_of(site, c, own, proposal.id) for c in landings):
        raise VaultError(f"Git has a merge of {own.url}, and the forge does not confirm it yet")
    raise InvalidInput(approval.PUSHED)


def _may_be_merge_of(site: Site, commit: str, pull: PullRequest, proposal_id: str) -> bool:
    """Whether a commit looks like the forge's own work. Its API can lag behind its Git."""
    said = site.repo.text("log", "-1", "--format=%ce %B", commit)
    signs = (proposal_id, pull.title or proposal_id, f"#{pull.number})", "noreply@github.com ")
    return bool(site.repo.resolve(f"{commit}^2")) or any(sign in said for sign in signs)


def take_up_again(context: Context) -> Iterator[Step]:
    """Renew the proposals of a pull request that was reopened, or merged after they had ended."""
    if not proposals.ids_with(context.draft, "declined", "expired", "withdrawn"):
        return
    for batch in batches_of(proposals.all_cases(context.draft)):
        if batch.waiting or batch.read_from:
            continue
        cases, pull = [case for case in batch.latest if not case.outcome("promoted")], None
        if any(context.now - case.outcomes[0].at < _WATCHED_FOR for case in cases):
            with suppress(VaultError):  # Nothing waits on it, and the next run asks again.
                pull = context.site.of(batch.sheet).find(batch.branch)
        if not pull:
            continue
        for case in cases:
            is_reopened = pull.is_open and case.outcomes[0].reason.startswith(_CLOSED)
            if (pull.is_merged or is_reopened) and case.proposal.id in batch.shown(pull.body):
                yield lifecycle.propose(context, case.claim, batch.id)


def settle_batch(context: Context, batch: Batch) -> Iterator[Step]:
    """Raises if the forge cannot be asked, once all that needs no forge is done."""
    try:
        host = context.site.of(batch.sheet)
        pull = host.find(batch.branch)
    except VaultError:
        context.unsettled.add(batch.sheet.path)
        yield from _settle_waiting(context, batch, None)
        if _still_waiting(context, batch):
            raise
        return
    if not pull:
        yield from _settle_waiting(context, batch, {})
        return
    context.on_show.add(batch.id)
    context.unsettled.add(batch.sheet.path)
    shown = batch.shown(pull.body)
    if pull.is_open:
        yield from _settle_waiting(context, batch, shown)
        if not batch.is_single and (reason := _why_replaced(host, batch, shown)):
            yield from ask_again(context, [(p, reason) for p in _still_waiting(context, batch)])
    elif not pull.is_merged:
        for proposal in (each for each in batch.waiting if each.id in shown):
            yield _decline(context, proposal, _CLOSED, pull_request=pull.reference())
        yield from ask_again(context, [(p, NEVER_SHOWN) for p in _still_waiting(context, batch)])
    elif not (merge := host.landed(pull)):
        cure = "run `vaultbrain review settle`"
        raise VaultError(f"{pull.url} is merged, but not in this clone; {cure}")
    elif batch.is_single:
        reason = "its pull request was merged without the approval file"
        yield end(context, batch.waiting[0], "refused", reason, pull_request=pull.reference())
    else:
        yield from _settle_merged(context, host, batch, merge)
    if not _still_waiting(context, batch):
        context.unsettled.discard(batch.sheet.path)


def _still_waiting(context: Context, batch: Batch) -> list[Proposal]:
    return [each for each in proposals.waiting(context.draft) if batch.id in (each.batch, each.id)]


def _settle_waiting(
    context: Context, batch: Batch, shown: Mapping[str, str] | None
) -> Iterator[Step]:
    """End what is overdue or no longer holds. `shown` is None if the forge did not answer."""
    is_local = not batch.sheet.file and context.site.is_reviewed_locally
    there = context.site.lines_on(batch.sheet) if shown is not None and batch.sheet.file else {}
    for proposal in sorted(batch.waiting, key=lambda each: each.claim.is_revocation):
        claim, expired = proposal.claim, proposal.why_expired(context.now)
        objection = lifecycle.objection(context, claim)
        line = None if batch.is_single else context.line(claim)
        may_be_shown = not is_local if shown is None else proposal.id in shown
        if line and may_be_shown and objection == EDITED:
            objection = None  # The edit is asked for once this line has been decided on.
        if line and not may_be_shown and there.get(claim.subject) == line:
            objection = f"{batch.sheet.file} has this line already"
        halfway = clock.stamp(proposal.created + (proposal.expires - proposal.created) / 2)
        was_seen = shown and may_be_shown and shown[proposal.id] <= halfway
        if objection and not (expired and is_local):
            yield end(context, proposal, "withdrawn", objection)
        elif expired and (is_local or was_seen):
            yield end(context, proposal, "expired", expired)
        elif expired and shown is not None:
            reason = "it ran out before a reviewer had time to see it"
            yield from ask_again(context, [(proposal, reason)], proposal.batch)


def _why_replaced(host: Site, batch: Batch, shown: Mapping[str, str]) -> str | None:
    """An open pull request is never rewritten. One that cannot stay makes way for another."""
    if any(case.claim.is_forgotten for case in batch.cases if case.proposal.id in shown):
        return "its pull request showed text that has been forgotten"
    head, path = host.fetch(batch.branch), host.path_of(batch.sheet)
    if not head or not (fork := host.repo.attempt("merge-base", head, host.tree.commit)):
        return None
    base, ours, theirs = (host.file_at(commit, path) for commit in (fork, head, host.tree.commit))
    try:
        if theirs not in (base, ours) and not host.has_persons_commits(head):
            merging.by_line(host.repo, base, ours, theirs, keep=None)
    except merging.Clash:
        return "its pull request had come to conflict with the default branch"
    return None


def _decline(context: Context, proposal: Proposal, reason: str, **facts: Any) -> Step:
    if on := proposal.claim.sheet:
        sheets = {Sheet(**on), Sheet(on["project"])}
        if any(proposal.claim.subject in context.lines(sheet) for sheet in sheets):
            reason += "; the rule stays in force as it was approved before"
    return end(context, proposal, "declined", reason, **facts)


def _settle_merged(context: Context, host: Site, batch: Batch, merge: Merge) -> Iterator[Step]:
    pull, path, start = merge.pull, host.path_of(batch.sheet), host.before(merge)
    after, made = host.lines_at(merge.commit, path), Decisions(context, batch.sheet)
    made.read_batch(batch, pull.body, host.lines_at(start, path), after)
    refusal, signed = None, None
    try:
        policy = context.site.check_merge(host, merge, lambda each: each == path)
        if policy.approval_signers:
            signed = approval.signatures(host.forge.comments(pull.number), policy, batch.id)
    except InvalidInput as error:
        refusal = str(error)
    for line in (line for line in made.approved if not line.asked):
        if refusal or not (signed is None or approval.line_hash(batch.id, line.claim) in signed):
            made.answers.append(line.answer(refusal or approval.UNSIGNED))
    source: dict[str, Any] = {"file": path, "commit": merge.commit}
    source |= {"project": batch.sheet.project} if batch.sheet.file else {}
    source |= {"answers": made.answers} if made.answers else {}
    facts = merge.facts(read_from=source)
    for answer in made.answers:
        yield Step(f"{pull.url}: {wording.told(answer, after)}", warning=True)
    if refusal:
        yield Step(f"{pull.url} approves nothing: {refusal}", warning=True)
        yield from (end(context, each, "refused", refusal, **facts) for each in batch.waiting)
        return
    # Expiry is judged at the time of the merge, since no workflow runs on a merge in a project.
    merged_at, refused = min(context.now, clock.parse(merge.at)), set()
    for claim, _, asked in sorted(made.approved, key=lambda line: line.claim.is_revocation):
        proof, fault = facts, None
        if by_key := (signed or {}).get(approval.line_hash(batch.id, claim)):
            covered = source | {"signed": by_key.covers}
            proof = facts | {"signature": by_key.signature, "read_from": covered}
        if claim.rival in refused:
            fault = "the line that was to replace it was refused"
        elif signed is not None and not by_key:
            fault = approval.UNSIGNED
        elif asked:
            fault = asked.why_expired(merged_at) or lifecycle.objection(context, asked.claim)
        if fault in (None, EDITED):
            yield lifecycle.grant(context, claim, asked, batch.id, **proof)
        elif asked and fault:
            refused.add(claim.subject)
            yield Step(f"{pull.url}: {claim.subject} is refused: {fault}", warning=True)
            yield end(context, asked, "refused", fault, **facts)
    for proposal in made.declined:
        yield _decline(context, proposal, "the reviewer left it out", **facts)
    yield from ask_again(context, made.undecided, **facts)
