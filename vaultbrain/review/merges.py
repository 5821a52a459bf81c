"""Where a pull request's merge lies in Git's history, whichever method made it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vaultbrain.review.hosting import Site

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import Forge, Merge, PullRequest


def start_of(site: Site, forge: Forge, merge: Merge) -> str:
    """The branch's last commit before the merge. A rebase may have put several after that."""
    if merge.commit_count == 1 or site.repo.resolve(f"{merge.commit}^2"):
        return f"{merge.commit}^"
    carried = forge.commits(merge.pull.number)
    log = site.repo.text(
        "log", "--first-parent", f"-{len(carried) + 1}", "--format=%at %s", str(merge.commit)
    )
    landed = 0
    for date, _, subject in (line.partition(" ") for line in log.split("\n")):
        if not any(int(date) == at and subject.startswith(first) for at, first in carried):
            break
        landed += 1
    return f"{merge.commit}~{max(1, min(landed, len(carried)))}"


def files_of(site: Site, merge: Merge, start: str) -> set[str]:
    """What the forge says was changed, and what Git does."""
    return {*merge.files, *(c.path for c in site.repo.changes(start, str(merge.commit)))}


def may_be_merge_of(site: Site, commit: str, pull: PullRequest, proposal_id: str) -> bool:
    """Whether a commit looks like the forge's own work. Its API can lag behind its Git."""
    said = site.repo.text("log", "-1", "--format=%ce %B", commit)
    signs = (proposal_id, pull.title or proposal_id, f"#{pull.number})", "noreply@github.com ")
    return bool(site.repo.resolve(f"{commit}^2")) or any(sign in said for sign in signs)


def not_here(pull: PullRequest) -> str:
    return f"{pull.url} is merged, but not in this clone; run `vaultbrain review settle`"
