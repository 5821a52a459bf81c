"""Make the forge agree with the vault: a pull request for what is open, and no other.

An open pull request is never rewritten, so no edit of a reviewer's is lost, and auto-merge approves
nothing unseen. Later lines gather in another batch, which opens when this one ends.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from vaultbrain.errors import VaultError
from vaultbrain.records.digest import has_forgotten
from vaultbrain.records.text import count
from vaultbrain.review import approval, decisions, lifecycle, proposals, wording
from vaultbrain.review.forges import ForgeError
from vaultbrain.review.forges.base import Forge, PullRequest
from vaultbrain.review.hosting import NO_FORGE, Site
from vaultbrain.review.proposals import Outcome, Proposal
from vaultbrain.review.sheet import (
    Batch,
    batches_of,
    identify,
    lines_by_id,
    open_batches,
    put,
    singles_of,
)
from vaultbrain.review.subjects import Context
from vaultbrain.store import commits
from vaultbrain.store.tree import Draft, Tree

# A forge may delete the branch on merging, so an ending is explained for this long regardless.
EXPLAIN_FOR = timedelta(days=3)
_OUR_COMMIT = "Proposal p-"


def due(site: Site, now: datetime) -> Iterator[Batch]:
    """Those whose pull request may need work. The vault's go last, as its remote may be down."""
    cases = proposals.all_cases(site.tree)
    every = [*batches_of(cases), *singles_of(cases)]
    for batch in sorted(every, key=lambda batch: (not batch.sheet.file, bool(batch.waiting))):
        endings = [case.outcomes[-1] for case in batch.ended]
        recent = [outcome for outcome in endings if now - outcome.at < EXPLAIN_FOR]
        if batch.sheet.file:
            if batch.waiting or recent:
                yield batch
        elif site.remote and (
            batch.waiting or any(map(_was_merged, recent)) or batch.branch in site.review_branches
        ):
            yield batch


def _was_merged(outcome: Outcome) -> bool:
    is_merged = outcome.result == "refused" or "merged_at" in (outcome.pull_request or {})
    return is_merged and outcome.result != "revoked"


def publish(context: Context, site: Site, batch: Batch) -> str | None:
    """Open, answer or close one pull request, and say what was done. It is safe to repeat."""
    host = site.of(batch.sheet)
    if not (forge := host.forge):
        if batch.waiting and batch.sheet.file:
            raise ForgeError(
                f"the host of {batch.sheet.project} does not answer as GitHub or Gitea, so its "
                "rules cannot be reviewed there; set `review_in: vault` in vaultbrain.yaml"
            )
        if batch.waiting and not site.policy.local_approval:
            raise VaultError(NO_FORGE)
        return None
    if not batch.waiting:
        return _close(context, host, forge, batch)
    if batch.is_single:
        return _open_single(context, site, forge, batch.waiting[0])
    return _open_batch(context, site, forge, batch)


def _open_single(context: Context, site: Site, forge: Forge, proposal: Proposal) -> str | None:
    is_over = site.tree.read(proposal.approval_path) is not None or context.now > proposal.expires
    if is_over or forge.find(proposal.branch, site.branch):
        return None
    title = wording.title(context.subjects.brief(proposal))
    if proposal.branch not in site.review_branches:
        draft = Draft(site.pushed([proposal]))
        draft.write(proposal.approval_path, approval.render(proposal))
        draft.checkpoint(f"Approve: {title}", f"Proposal {proposal.id}.")
        site.push(commits.build(draft, proposal.created)[0], proposal.branch)
    text = f"{_description(context, proposal)}\n{wording.shown_note([proposal], '', context.now)}\n"
    return f"Opened {forge.open(proposal.branch, site.branch, title, text).url}: {title}"


def _description(context: Context, proposal: Proposal) -> str:
    signed = bool(context.policy.approval_signers)
    return wording.description(proposal, context.subjects.brief(proposal), needs_signature=signed)


def _close(context: Context, host: Site, forge: Forge, batch: Batch) -> str | None:
    # Some forges cannot find a pull request by a branch that is gone. But a single's outcome may
    # name a person's own pull request, which is not ours to close.
    recorded = next(filter(None, (case.outcomes[0].pull_request for case in batch.cases)), None)
    if recorded and not batch.is_single:
        pull = forge.pull(recorded["number"])
    else:
        pull = forge.find(batch.branch, host.branch)
    head = host.fetch(batch.branch)
    if not pull:
        if head and not has_persons_commits(host, head):
            host.delete(batch.branch)
        return None
    is_settled = batch.read_from or all(case.outcome("promoted") for case in batch.latest)
    if pull.is_merged and not (batch.is_single or is_settled):
        return None  # It was merged since this run settled it, and the next one answers.
    claims = (case.proposal.claim for case in batch.cases)
    is_forgotten = any(has_forgotten([claim.text, claim.samples]) for claim in claims)
    if is_forgotten and batch.is_single:
        forge.rewrite(pull.number, _description(context, batch.cases[0].proposal))
    elif is_forgotten:
        blank = "This pull request showed text that has since been forgotten.\n\n"
        shown = decisions.shown_since(batch, pull)
        asked = [case.proposal for case in batch.cases if case.proposal.id in shown]
        note = wording.shown_note(asked, pull.body, context.now)
        forge.rewrite(pull.number, blank + note, wording.batch_title(context, batch, []))
    comment = _closing_comment(host, batch, pull, quotes=not is_forgotten)
    has_work = head is not None and _has_unmerged_work(host, head, pull)
    if has_work:
        comment += wording.on_branch(batch.branch, is_kept=not is_forgotten)
    if pull.is_open and comment in forge.comments(pull.number):
        comment = wording.NOTHING_WAITS
    forge.comment_once(pull.number, comment)
    if pull.is_open:
        forge.close(pull.number)
    # Last, because the branch is what brings a run back here after a failure.
    if is_forgotten or not has_work:
        host.delete(batch.branch)
    why = batch.cases[0].state if batch.is_single else "none of its lines is waiting"
    return f"Closed {pull.url}: {why}" if pull.is_open else None


def _closing_comment(host: Site, batch: Batch, pull: PullRequest, *, quotes: bool) -> str:
    if batch.is_single:
        return wording.closing_comment(batch.cases[0].proposal, batch.cases[0].outcomes[-1])
    shown, source = decisions.shown_since(batch, pull), batch.read_from
    cases = [c for c in batch.latest if c.proposal.id in shown or c.outcome("promoted")]
    is_there = quotes and source and host.contains(source["commit"])
    lines = host.lines_at(source["commit"], source["file"]) if source and is_there else []
    return wording.on_ending(batch, cases, lines)


def has_persons_commits(host: Site, head: str) -> bool:
    """Ours name their proposals. One that a person amended has a later date of commit."""
    log = host.repo.text("log", "--format=%x00%at %ct %B", f"{host.tree.commit}..{head}")
    found = (entry.split(" ", 2) for entry in log.split("\0")[1:])
    return any(made != committed or _OUR_COMMIT not in text for made, committed, text in found)


def _has_unmerged_work(host: Site, head: str, pull: PullRequest) -> bool:
    """After a squash or a rebase, only the lines can tell whether a change was merged."""
    if not has_persons_commits(host, head):
        return False
    merge = host.landed(pull) if pull.is_merged else None
    if not merge or not (fork := host.repo.attempt("merge-base", head, merge.commit)):
        return True
    first, *_ = host.repo.text("rev-list", "--reverse", f"{fork}..{head}").split() or [head]
    for path in {c.path for commit in (first, head) for c in host.repo.changes(fork, commit)}:
        old, ours, new, merged = (
            set(host.lines_at(commit, path)) for commit in (fork, first, head, merge.commit)
        )
        if new - old - merged or ((old | ours) - new) & merged:
            return True
    return False


def _open_batch(context: Context, site: Site, forge: Forge, batch: Batch) -> str | None:
    host = site.of(batch.sheet)
    if pull := forge.find(batch.branch, host.branch):
        shown = decisions.shown_since(batch, pull) if pull.is_open else {}
        for case in batch.latest:
            if case.outcomes and case.proposal.id in shown and not case.outcome("promoted"):
                forge.comment_once(pull.number, wording.on_overtaken(case))
        queued = lifecycle.queued(context, batch) if pull.is_open else 0
        if queued and wording.queue_note(queued) not in pull.body:
            forge.comment_once(pull.number, wording.queue_note(queued))
        return None
    others = (b for b in open_batches(context.draft) if b.sheet == batch.sheet and b.id != batch.id)
    if any(forge.find(other.branch, host.branch) for other in others):
        return None
    if not _write_branch(context, host, batch):
        return None
    title = wording.batch_title(context, batch, batch.waiting)
    note = wording.shown_note(batch.waiting, "", context.now)
    findings, remarks = _findings(context, site, batch)
    if queued := lifecycle.queued(context, batch):
        remarks.append(wording.queue_note(queued))
    if batch.sheet.file and (obstacles := forge.obstacles(host.branch)):
        remarks.append(wording.ruleset_note(obstacles))
    text = wording.batch_description(context, batch, findings, remarks) + note
    return f"Opened {forge.open(batch.branch, host.branch, title, text).url}: {title}"


def _findings(context: Context, site: Site, batch: Batch) -> tuple[wording.Findings, list[str]]:
    """A project that cannot be read holds up no pull request, and is remarked on."""
    with suppress(VaultError):
        if project := site.project_of(batch.sheet):
            claims = [proposal.claim for proposal in batch.waiting]
            return context.listing.findings(project.tree, claims), []
    return {}, ["The curator could not read the project, so no rule was tried on its files."]


def _write_branch(context: Context, host: Site, batch: Batch) -> bool:
    """Say whether there is anything to merge. A run that failed may have left the branch."""
    sheet, path, new = batch.sheet, host.path_of(batch.sheet), batch.waiting
    base = start = host.tree if sheet.file else host.pushed(new)
    if (head := host.fetch(batch.branch)) and has_persons_commits(host, head):
        log = host.repo.text("log", "--format=%B", f"{base.commit}..{head}")
        start, new = Tree(host.repo, head), [each for each in new if each.id not in log]

    def edit(lines: list[str]) -> list[str]:
        for key, line in context.listing.outdated(context, sheet, lines_by_id(lines)).items():
            lines = put(lines, key, line, identify(lines, {})[key])
        return decisions.proposed(context, lines, context.lines(sheet), new)

    draft = Draft(start)
    content = sheet.edited(draft.read(path), edit)
    if content != (draft.read(path) or b""):
        draft.write(path, content)
        subject = f"Propose {count(len(new), 'line')} for {wording.batch_name(batch)}"
        draft.checkpoint(subject, "\n".join(f"Proposal {each.id}." for each in new))
        [commit] = commits.build(draft, context.now, partial=bool(sheet.file))
        host.push(commit, batch.branch, over=head)
    return content != (base.read(path) or b"")
