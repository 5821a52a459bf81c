"""Make the forge agree with the vault: a pull request for each open proposal, and no other."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

from vaultbrain.errors import VaultError
from vaultbrain.records.forgettable import has_forgotten
from vaultbrain.review import approval, body, cases, model
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Proposal
from vaultbrain.review.subject import Subjects
from vaultbrain.store import commits
from vaultbrain.store.tree import Draft, Tree

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import Forge, PullRequest

# A forge may delete the branch on merging, so a refusal is explained for this long regardless.
EXPLAIN_REFUSALS_FOR = timedelta(days=3)


def chores(site: Site, subjects: Subjects, now: datetime) -> Iterator[Callable[[], str | None]]:
    """Jobs that are safe to repeat and do not depend on one another. Each says what it did."""
    if not site.remote or not any(
        path.endswith(".json") for path in site.tree.paths(model.PROPOSALS)
    ):
        return
    branches = _branches(site)
    waiting = {case.proposal.id: case.proposal for case in cases.open_cases(site.tree)}
    refused = {
        case.proposal.id
        for case in cases.ended(site.tree, "refused")
        if now - case.outcomes[-1].at < EXPLAIN_REFUSALS_FOR
    }
    ended = (branches & cases.ids_with(site.tree, *cases.RESULTS)) | refused
    if not (waiting or ended) or (forge := site.forge) is None:
        return
    for name in sorted(ended):
        yield partial(_wind_up, site, subjects, forge, name, has_branch=name in branches)
    for proposal in waiting.values():
        if site.tree.read(proposal.approval_path) is None and now <= proposal.expires:
            yield partial(_ask, site, subjects, forge, proposal, has_branch=proposal.id in branches)


def _branches(site: Site) -> set[str]:
    """The ids of the proposals that have a branch on the remote."""
    prefix = f"refs/heads/{model.BRANCHES}"
    listed = site.repo.text("ls-remote", "--heads", site.remote, f"{prefix}*").split()
    return {ref.removeprefix(prefix) for ref in listed if ref.startswith(prefix)}


def _ask(
    site: Site, subjects: Subjects, forge: Forge, proposal: Proposal, *, has_branch: bool
) -> str | None:
    if forge.find(proposal.branch, site.branch):
        return None
    if not has_branch:
        _push_branch(site, subjects, proposal)
    title = body.title(subjects.brief(proposal))
    pull = forge.open(proposal.branch, site.branch, title, _description(site, subjects, proposal))
    return f"Opened {pull.url}: {title}"


def _push_branch(site: Site, subjects: Subjects, proposal: Proposal) -> None:
    # From what the remote has, or the pull request would carry unpushed commits as well.
    shared = Tree(site.repo, site.repo.resolve(f"refs/remotes/{site.remote}/{site.branch}") or "")
    if shared.read(proposal.path) is None:
        raise VaultError(
            f"{proposal.id} has not been pushed, so it has no pull request yet; "
            "run `vaultbrain heartbeat --push`"
        )
    draft = Draft(shared)
    draft.write(proposal.approval_path, approval.render(proposal))
    draft.checkpoint(f"Approve: {body.title(subjects.brief(proposal))}", f"Proposal {proposal.id}.")
    [commit] = commits.build(draft, proposal.created)
    site.repo.run("push", "--quiet", site.remote, f"{commit}:refs/heads/{proposal.branch}")


def _wind_up(
    site: Site, subjects: Subjects, forge: Forge, name: str, *, has_branch: bool
) -> str | None:
    case = cases.read(site.tree, name)
    pull = forge.find(case.proposal.branch, site.branch)
    if pull:
        _explain(site, subjects, forge, case, pull)
    if has_branch:
        # Last, because the branch is what brings a run back here after a failure.
        site.repo.run("push", "--quiet", site.remote, f":refs/heads/{case.proposal.branch}")
    return f"Closed {pull.url}: {case.state}" if pull and pull.is_open else None


def _explain(
    site: Site, subjects: Subjects, forge: Forge, case: cases.Case, pull: PullRequest
) -> None:
    if has_forgotten([case.proposal.claim.text, case.proposal.claim.samples]):
        forge.rewrite(pull.number, _description(site, subjects, case.proposal))
    forge.comment_once(pull.number, body.closing_comment(case.outcomes[-1]))
    if pull.is_open:
        forge.close(pull.number)


def _description(site: Site, subjects: Subjects, proposal: Proposal) -> str:
    return body.description(
        proposal, subjects.brief(proposal), needs_signature=bool(site.policy.approval_signers)
    )
