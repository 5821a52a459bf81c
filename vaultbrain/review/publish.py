"""Make the forge agree with the vault: a pull request for what is open, and no other."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from vaultbrain.errors import VaultError
from vaultbrain.records.forgettable import has_forgotten
from vaultbrain.review import approval, body, cases, expiry
from vaultbrain.review.cases import Case
from vaultbrain.review.hosting import NO_FORGE, Site
from vaultbrain.review.model import Proposal
from vaultbrain.review.sheets import publish as sheets
from vaultbrain.review.sheets.batch import grouped
from vaultbrain.review.subject import Desk
from vaultbrain.store import commits
from vaultbrain.store.tree import Draft

# A forge may delete the branch on merging, so an ending is explained for this long regardless.
EXPLAIN_FOR = timedelta(days=3)

Chore = Callable[[], str | None]


def chores(site: Site, desk: Desk) -> Iterator[Chore]:
    """Jobs that are safe to repeat and do not depend on one another. Each says what it did."""
    if not (every := cases.every(site.tree)):
        return
    for batch in grouped(every):
        is_recent = any(desk.now - c.outcomes[-1].at < EXPLAIN_FOR for c in batch.ended)
        if batch.sheet.file and (batch.waiting or is_recent):
            yield partial(sheets.ask if batch.waiting else sheets.wind_up, site, desk, batch)
    if site.remote:
        yield from _in_the_vault(
            site,
            desk,
            [c for c in every if not c.proposal.claim.sheet.get("file") or not c.proposal.batch],
        )


def _in_the_vault(site: Site, desk: Desk, every: list[Case]) -> Iterator[Chore]:
    def needs_explaining(case: Case) -> bool:
        last = case.outcomes[-1]
        was_merged = last.result == "refused" or "merged_at" in (last.pull_request or {})
        return was_merged and last.result != "revoked" and desk.now - last.at < EXPLAIN_FOR

    found: list[Chore] = []
    for batch in grouped(every):
        if batch.waiting:
            found.append(partial(sheets.ask, site, desk, batch))
        elif batch.branch in site.review_branches or any(map(needs_explaining, batch.cases)):
            found.append(partial(sheets.wind_up, site, desk, batch))
    for case in (case for case in every if not case.proposal.batch):
        if case.state == "open":
            found.append(partial(_ask, site, desk, case.proposal))
        elif case.proposal.branch in site.review_branches or needs_explaining(case):
            found.append(partial(_wind_up, site, desk, case))
    if found and site.forge:
        yield from found
    elif not site.policy.local_approval and any(case.state == "open" for case in every):
        raise VaultError(NO_FORGE)


def _ask(site: Site, desk: Desk, proposal: Proposal) -> str | None:
    is_over = site.tree.read(proposal.approval_path) is not None or desk.now > proposal.expires
    if is_over or not (forge := site.forge) or forge.find(proposal.branch, site.branch):
        return None
    title = body.title(desk.subjects.brief(proposal))
    if proposal.branch not in site.review_branches:
        draft = Draft(site.pushed([proposal]))
        draft.write(proposal.approval_path, approval.render(proposal))
        draft.checkpoint(f"Approve: {title}", f"Proposal {proposal.id}.")
        site.push(commits.build(draft, proposal.created)[0], proposal.branch)
    text = f"{_description(desk, proposal)}\n{expiry.note([proposal], '', desk.now)}\n"
    return f"Opened {forge.open(proposal.branch, site.branch, title, text).url}: {title}"


def _wind_up(site: Site, desk: Desk, case: Case) -> str | None:
    proposal, forge = case.proposal, site.forge
    if not forge:
        return None
    if pull := forge.find(proposal.branch, site.branch):
        if has_forgotten([proposal.claim.text, proposal.claim.samples]):
            forge.rewrite(pull.number, _description(desk, proposal))
        forge.comment_once(pull.number, body.closing_comment(proposal, case.outcomes[-1]))
        if pull.is_open:
            forge.close(pull.number)
    # Last, because the branch is what brings a run back here after a failure.
    site.delete(proposal.branch)
    return f"Closed {pull.url}: {case.state}" if pull and pull.is_open else None


def _description(desk: Desk, proposal: Proposal) -> str:
    signed = bool(desk.policy.approval_signers)
    return body.description(proposal, desk.subjects.brief(proposal), needs_signature=signed)
