"""Keeping a batch's pull request up to date, without undoing what a reviewer has edited."""

from __future__ import annotations

from vaultbrain.records.counting import count
from vaultbrain.records.forgettable import has_forgotten
from vaultbrain.review import expiry
from vaultbrain.review.forges.errors import ForgeError
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Proposal
from vaultbrain.review.sheets import body, drafting
from vaultbrain.review.sheets.batch import Batch
from vaultbrain.review.sheets.lines import identify, put, texts
from vaultbrain.review.sheets.sheet import lines_of
from vaultbrain.review.subject import Desk
from vaultbrain.store import commits
from vaultbrain.store.tree import Draft, Tree


def ask(site: Site, desk: Desk, batch: Batch) -> str | None:
    venue = site.of(batch.sheet)
    if not (forge := venue.forge):
        raise ForgeError(
            f"the host of {batch.sheet.project} does not answer as GitHub or Gitea, so its rules "
            "cannot be reviewed there; set `review_in: vault` in vaultbrain.yaml"
        )
    pull = forge.find(batch.branch, venue.branch)
    if pull and not pull.is_open:
        return None
    earlier = pull.body if pull else ""
    base = site.pushed(batch.waiting) if venue is site else venue.tree
    if not _write_branch(venue, base, desk, batch, earlier) and not pull:
        return None
    title = body.title(desk, batch, batch.waiting)
    text = body.description(desk, batch) + expiry.note(batch.waiting, earlier, desk.now)
    if not pull:
        return f"Opened {forge.open(batch.branch, venue.branch, title, text).url}: {title}"
    if expiry.shown_in(earlier) == expiry.shown_in(text):
        return None
    # If it was merged meanwhile, the new lines were never in it, and must not pass for deleted.
    if not ((fresh := forge.pull(pull.number)) and fresh.is_open):
        return None
    forge.rewrite(pull.number, text, title)
    return f"Updated {pull.url}: {title}"


def wind_up(site: Site, desk: Desk, batch: Batch) -> str | None:
    venue = site.of(batch.sheet)
    if not (forge := venue.forge):
        return None
    # Some forges cannot find a pull request by a branch that is gone.
    numbers = [
        o.pull_request["number"] for c in batch.cases for o in c.outcomes[:1] if o.pull_request
    ]
    pull = forge.pull(numbers[0]) if numbers else forge.find(batch.branch, venue.branch)
    if pull:
        if _holds_forgotten(batch):
            blank = "This pull request showed text that has since been forgotten."
            forge.rewrite(pull.number, blank, body.title(desk, batch, []))
        forge.comment_once(pull.number, body.closing_comment(batch))
        if pull.is_open:
            forge.close(pull.number)
    venue.delete(batch.branch)
    return f"Closed {pull.url}: none of its lines is waiting" if pull and pull.is_open else None


def _write_branch(venue: Site, base: Tree, desk: Desk, batch: Batch, description: str) -> bool:
    """Say whether the branch has anything to merge."""
    repo, path, sheet = venue.repo, venue.path_of(batch.sheet), batch.sheet
    head = venue.fetch(batch.branch)
    fork = head and repo.attempt("merge-base", head, base.commit)
    log = repo.text("log", "--format=%B", f"{fork}..{head}") if fork else ""
    shown = expiry.shown_in(description) if fork else {}
    written = [case for case in batch.cases if case.proposal.id in log or case.proposal.id in shown]
    gone = [case.proposal for case in written if case.state != "open"]
    kept = [case.proposal for case in written if case.state == "open"]
    # A proposal that was only renewed keeps its line, with whatever the reviewer made of it.
    renewed = [p for p in batch.waiting if any(p.claim == old.claim for old in gone)]
    new = [p for p in batch.waiting if p not in kept and p not in renewed]
    stale = {p.claim.subject for p in gone} - {p.claim.subject for p in (*kept, *renewed)}
    at_base = base.read(path)
    at_fork, at_head = (repo.blob_at(c, path) if c and fork else at_base for c in (fork, head))
    is_alone = not (fork and head) or {c.path for c in repo.changes(fork, head)} <= {path}
    erases = any(has_forgotten(p.claim.text) and p.id in log for p in gone)
    # The branch is made anew only if it would conflict, or holds forgotten words.
    afresh = not fork or (is_alone and (at_fork != at_base or erases))

    def edit(lines: list[str]) -> list[str]:
        if afresh:
            lines = drafting.replayed(lines, lines_of(at_fork), lines_of(at_head))
        lines = drafting.restored(lines, lines_of(at_base), sorted(stale))
        there = texts(identify(lines, {}))
        for key, line in desk.subjects.listing.outdated(desk, sheet, there).items() if new else ():
            lines = put(lines, key, line, identify(lines, {})[key])
        return drafting.proposed(lines, desk.subjects.listing, desk.lines(sheet), new)

    draft = Draft(base if afresh else Tree(repo, head or ""))
    content = sheet.edited(draft.read(path), edit)
    if content != (draft.read(path) or b""):
        draft.write(path, content)
        draft.checkpoint(_subject(batch, batch.waiting if afresh else new), _listed(batch.waiting))
        venue.push(commits.build(draft, desk.now)[0], batch.branch, over=head if afresh else None)
    return content != (at_base or b"")


def _subject(batch: Batch, added: list[Proposal]) -> str:
    if not added:
        return "Take out the lines that no longer wait for review"
    return f"Propose {count(len(added), 'line')} for {body.name_of(batch)}"


def _listed(proposals: list[Proposal]) -> str:
    return "\n".join(f"Proposal {proposal.id}." for proposal in proposals)


def _holds_forgotten(batch: Batch) -> bool:
    return any(
        has_forgotten([c.proposal.claim.text, c.proposal.claim.samples]) for c in batch.cases
    )
