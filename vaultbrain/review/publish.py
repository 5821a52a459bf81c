"""Make the forge agree with the vault: a pull request for what is open, and no other.

An open pull request is never rewritten, so no edit of a reviewer's is lost, and auto-merge approves
nothing unseen. Later lines gather in another batch, which opens when this one ends.
"""

from datetime import timedelta
from pathlib import Path

from vaultbrain.errors import VaultError
from vaultbrain.records.text import count, inert
from vaultbrain.review import approval, lifecycle, wording
from vaultbrain.review.decisions import Decisions, proposed
from vaultbrain.review.forges import ForgeError, PullRequest
from vaultbrain.review.hosting import NO_FORGE, OUR_COMMIT, Site
from vaultbrain.review.sheet import SHOWN_NOTE, Batch, identify, noted_in, open_batches, put, texts
from vaultbrain.review.subjects import Context
from vaultbrain.store import commits
from vaultbrain.store.commits import Draft, Tree

# A forge may delete the branch on merging, so an ending is explained for this long regardless.
_EXPLAIN_FOR = timedelta(days=3)


def publish(context: Context, batch: Batch) -> str | None:
    """Open, answer or close one pull request, and say what was done. It is safe to repeat."""
    if not _may_need_work(context, batch):
        return None
    host = context.site.of(batch.sheet)
    if host.has_forge:
        return _open(context, host, batch) if batch.waiting else _close(host, batch)
    if batch.waiting and batch.sheet.file:
        raise ForgeError(
            f"the host of {batch.sheet.project} does not answer as GitHub or Gitea, so its "
            "rules cannot be reviewed there; set `review_in: vault` in vaultbrain.yaml"
        )
    if batch.waiting and not context.policy.local_approval:
        raise VaultError(NO_FORGE)
    return None


def _may_need_work(context: Context, batch: Batch) -> bool:
    endings = [case.outcomes[-1] for case in batch.cases if case.outcomes]
    recent = [o for o in endings if context.now - o.at < _EXPLAIN_FOR and o.result != "revoked"]
    if batch.sheet.file:
        return bool(batch.waiting or recent)
    if not context.site.remote:
        return False
    needs_comment = any(each.pull_request or each.result == "refused" for each in recent)
    return bool(batch.waiting) or needs_comment or batch.branch in context.site.review_branches


def _open(context: Context, host: Site, batch: Batch) -> str | None:
    if pull := host.find(batch.branch):
        if pull.is_open and not batch.is_single:
            _keep_informed(context, host, batch, pull)
        return None
    if not (written := (_write_single if batch.is_single else _write_batch)(context, host, batch)):
        return None
    title, text = written
    pull = host.forge.open(batch.branch, host.branch, title, text + batch.shown_note(context.now))
    return f"Opened {pull.url}: {title}"


def _keep_informed(context: Context, host: Site, batch: Batch, pull: PullRequest) -> None:
    shown = batch.shown(pull.body)
    for case in batch.latest:
        if case.outcomes and case.proposal.id in shown and not case.outcome("promoted"):
            host.forge.comment_once(pull.number, wording.on_overtaken(case))
    if (note := _queue_note(context, batch)) not in pull.body:
        host.forge.comment_once(pull.number, note)


def _queue_note(context: Context, batch: Batch) -> str:
    number = lifecycle.queued(context, batch)
    return f"**Waiting for the next pull request:** {count(number, 'more rule')}." if number else ""


def _write_single(context: Context, host: Site, batch: Batch) -> tuple[str, str] | None:
    """Push the branch, and return the title and description; or None if it is not to open."""
    [proposal] = batch.waiting
    if host.tree.read(proposal.approval_path) is not None or context.now > proposal.expires:
        return None
    brief, signed = context.subjects.brief(proposal), bool(context.policy.approval_signers)
    if batch.branch not in host.review_branches:
        draft = Draft(_pushed(host, batch))
        draft.write(proposal.approval_path, approval.render(proposal))
        draft.checkpoint(f"Approve: {wording.title(brief)}", f"{OUR_COMMIT}{proposal.id}.")
        host.push(commits.build(draft, proposal.created)[0], batch.branch)
    return wording.title(brief), wording.description(proposal, brief, needs_signature=signed)


def _write_batch(context: Context, host: Site, batch: Batch) -> tuple[str, str] | None:
    """As `_write_single`. A run that failed may have left the branch, and a person added to it."""
    sheet, path, new = batch.sheet, host.path_of(batch.sheet), batch.waiting
    same_sheet = (other for other in open_batches(context.draft) if other.sheet == sheet)
    if any(host.find(other.branch) for other in same_sheet):
        return None
    base = start = host.tree if sheet.file else _pushed(host, batch)
    if (head := host.fetch(batch.branch)) and host.has_persons_commits(head):
        log = host.repo.text("log", "--format=%B", f"{base.commit}..{head}")
        start, new = Tree(host.repo, head), [each for each in new if each.id not in log]

    def edit(lines: list[str]) -> list[str]:
        there = texts(identify(lines, {}))
        for key, line in context.listing.outdated(context, sheet, there).items():
            lines = put(lines, key, line, identify(lines, {})[key])
        return proposed(context, lines, context.lines(sheet), [each.claim for each in new])

    draft = Draft(start)
    if (content := sheet.edited(draft.read(path), edit)) != (draft.read(path) or b""):
        draft.write(path, content)
        subject = f"Propose {count(len(new), 'line')} for {wording.defused(sheet.name)[:40]}"
        draft.checkpoint(subject, "\n".join(f"{OUR_COMMIT}{each.id}." for each in new))
        [commit] = commits.build(draft, context.now)
        host.push(commit, batch.branch, over=head)
    if content == (base.read(path) or b""):
        return None
    remarks = [_queue_note(context, batch)]
    if sheet.file and (obstacles := host.forge.obstacles(host.branch)):
        remarks.append(
            f"**A ruleset here requires {' and '.join(obstacles)}.** If that stops the merge, "
            "amend this branch's commit to fit, and force-push it."
        )
    title, paragraphs = context.listing.describe(context, batch, remarks)
    return title, wording.body(paragraphs)


def _pushed(site: Site, batch: Batch) -> Tree:
    """What the remote has. A pull request made from more would carry unpushed commits too."""
    shared = Tree(site.repo, site.repo.resolve(f"refs/remotes/{site.remote}/{site.branch}") or "")
    if missing := [each.id for each in batch.waiting if shared.read(each.path) is None]:
        cure = "run `vaultbrain heartbeat --push`"
        raise VaultError(f"{missing[0]} has not been pushed, so it has no pull request yet; {cure}")
    return shared


def _close(host: Site, batch: Batch) -> str | None:
    # Some forges cannot find a pull request by a branch that is gone. But a single's outcome may
    # name a person's own pull request, which is not ours to close.
    forge, number = host.forge, None if batch.is_single else batch.pull_number
    pull = forge.pull(number) if number else host.find(batch.branch)
    is_settled = batch.read_from or all(case.outcome("promoted") for case in batch.latest)
    if pull and pull.is_merged and not (batch.is_single or is_settled):
        return None  # It was merged since this run settled it, and the next one answers.
    head = host.fetch(batch.branch)
    has_work = bool(head and host.has_persons_commits(head))
    if has_work and pull and pull.is_merged:
        has_work = all(commit.id != head for commit in forge.commits(pull.number))
    is_forgotten = pull is not None and any(case.claim.is_forgotten for case in batch.cases)
    if pull and is_forgotten:
        blank = "This pull request showed text that has since been forgotten"
        note = "".join(SHOWN_NOTE.findall(pull.body)[-1:])
        forge.edit(pull.number, title=blank, body=f"{blank}.\n\n{note}")
    if pull:
        comment = _last_comment(host, batch, pull, is_forgotten=is_forgotten, has_work=has_work)
        if pull.is_open and comment in forge.comments(pull.number):
            comment = "Nothing here waits for review. `vaultbrain review propose ID` asks again."
        forge.comment_once(pull.number, comment)
        if pull.is_open:
            forge.edit(pull.number, state="closed")
    # Last, because the branch is what brings a run back here after a failure.
    if head and (is_forgotten or not has_work):
        host.push("", batch.branch)
    why = batch.cases[0].state if batch.is_single else "none of its lines is waiting"
    return f"Closed {pull.url}: {why}" if pull and pull.is_open else None


def _last_comment(
    host: Site, batch: Batch, pull: PullRequest, *, is_forgotten: bool, has_work: bool
) -> str:
    shown, source = batch.shown(pull.body), batch.read_from or {}
    cases = [case for case in batch.latest if case.proposal.id in shown or case.outcome("promoted")]
    parts = [wording.on_single(batch.cases[0]) if batch.is_single else wording.on_batch(cases)]
    if "answers" in source:
        may_quote = not is_forgotten and host.contains(source["commit"])
        lines = host.lines_at(source["commit"], source["file"]) if may_quote else []
        parts.append(wording.on_lines(batch.sheet, source["answers"], lines))
    if has_work:
        fate = "goes with the forgotten text" if is_forgotten else "is kept until you delete it"
        parts.append(
            f"The branch {inert(batch.branch)} holds a person's changes that were not merged, and "
            f"are not in force. It {fate}: make them again in the next pull request."
        )
    return "\n\n".join(parts)


def sign(context: Context, batch: Batch, key: Path) -> list[str]:
    """Post a signature of what a merge would approve now. Return what to tell the signer."""
    host = context.site.of(batch.sheet)
    if not ((pull := host.find(batch.branch)) and (head := host.fetch(batch.branch))):
        raise VaultError(f"{batch.id} has no pull request; run `vaultbrain review open`")
    if missing := sorted(noted_in(pull.body).keys() - {case.proposal.id for case in batch.cases}):
        raise VaultError(f"this clone does not have {missing[0]} yet; run `vaultbrain sync` first")
    claims = []
    if not batch.is_single:
        fork, path = host.repo.text("merge-base", head, host.tree.commit), host.path_of(batch.sheet)
        made = Decisions(context, batch.sheet)
        made.read_batch(batch, pull.body, host.lines_at(fork, path), host.lines_at(head, path))
        claims = [line.claim for line in made.approved]
    covers = sorted(approval.line_hash(batch.id, claim) for claim in claims) or [batch.id]
    signature = approval.sign(" ".join(covers), key)
    approval.Signed(covers, signature).check(context.policy)
    block = "\n".join(["```", *covers, signature, "```"])
    host.forge.comment_once(pull.number, f"Signed approval:\n\n{block}")
    lines = [f"{'-' if c.is_revocation else '+'} {context.listing.line(c)}" for c in claims]
    return [*lines, f"Signed. Now merge {pull.url}"]
