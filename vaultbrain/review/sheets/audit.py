"""Judging again a promotion whose words were read from a sheet, or from an edited file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout
from vaultbrain.records.forgettable import has_forgotten
from vaultbrain.records.policy import Policy
from vaultbrain.review import merges, verdict
from vaultbrain.review.chain import Promotion
from vaultbrain.review.forges.account import Account
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Claim
from vaultbrain.review.sheets import sheet as sheet_file
from vaultbrain.review.sheets import signatures
from vaultbrain.review.sheets.lines import items
from vaultbrain.review.sheets.sheet import Sheet, lines_of
from vaultbrain.review.subject import Subjects

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import Forge, Merge


def check_offline(site: Site, subjects: Subjects, promotion: Promotion) -> None:
    claim, outcome = promotion.proposal.claim, promotion.outcome
    source, pull = outcome.read_from or {}, outcome.pull_request
    if "project" in source:
        if claim.reach != "project" or claim.sheet.get("project") != source["project"]:
            raise InvalidInput("a project's file approves rules for that project alone")
        if pull:
            return _check_approver(site.policies_since(pull.get("merged_at", "")), promotion)
        if site.policy.review_in != "project" or site.policy.approval_signers or not claim.changes:
            raise InvalidInput("the policy does not let an edit in the project stand for this")
        return None
    fault = InvalidInput(f"no commit put these words in {source['file']}")
    for commit in _candidates(site, source):
        if _shows(subjects, claim, source["file"], site.file_at(commit, source["file"])):
            try:
                return _check_approver([site.policy_at(f"{commit}^")], promotion)
            except InvalidInput as error:
                fault = error
    raise fault


def venue_of(site: Site, promotion: Promotion) -> Site:
    source = promotion.outcome.read_from or {}
    return site.of(Sheet(source["project"], source["file"])) if "project" in source else site


def check_online(
    venue: Site, subjects: Subjects, promotion: Promotion, found: tuple[Forge, Merge] | None
) -> None:
    """`found` is the merge that the forge reports, unless the promotion names no pull request."""
    source = promotion.outcome.read_from or {}
    path, commit = source["file"], source["commit"]
    if found:
        forge, merge = found
        if path not in merge.files or (promotion.proposal.batch and len(merge.files) > 1):
            raise InvalidInput(f"pull request {merge.pull.number} did not change just {path}")
        if not (merge.commit and venue.contains(merge.commit)):
            if "project" not in source:
                return  # The vault's history was purged; the offline check found the words.
        elif commit != merge.commit:
            span = f"{merges.start_of(venue, forge, merge)}..{merge.commit}"
            if commit not in venue.repo.text("rev-list", span).split():
                raise InvalidInput(f"pull request {merge.pull.number} was merged as another commit")
    if not venue.contains(commit):
        raise InvalidInput(f"the default branch does not have the commit {commit[:12]}")
    if not _shows(subjects, promotion.proposal.claim, path, venue.file_at(commit, path), source):
        raise InvalidInput(f"{path} was not merged with these words")


def _check_approver(policies: list[Policy], promotion: Promotion) -> None:
    proposal, outcome = promotion.proposal, promotion.outcome
    merger = Account((outcome.pull_request or {}).get("merger_id") or 0, outcome.by or "", False)
    for policy in policies:
        verdict.check_merger(policy, merger)
    if signers := policies[-1].approval_signers:
        signed = signatures.Signed(
            (outcome.read_from or {}).get("signed", []), outcome.signature or ""
        )
        is_covered = signatures.mark(proposal.batch, proposal.claim) in signed.marks
        if not (is_covered and signed.is_valid(signers)):
            raise InvalidInput(verdict.UNSIGNED)


def _candidates(site: Site, source: Mapping[str, Any]) -> Iterator[str]:
    """Purging history changes every hash, and the merge must then be found by what it did."""
    if site.contains(source["commit"]):
        yield source["commit"]
    else:
        touching = ("rev-list", "--full-history", site.tree.commit, "--", source["file"])
        yield from site.repo.text(*touching).split()


def _shows(
    subjects: Subjects,
    claim: Claim,
    path: str,
    content: bytes,
    source: Mapping[str, Any] | None = None,
) -> bool:
    listing = subjects.listing
    if has_forgotten(claim.text):
        return True
    if "project" not in (source or {}) and not layout.within(path, sheet_file.FOLDER):
        return listing.shows(claim, path, content)
    found = items(lines_of(content))
    if claim.is_revocation:
        return all(item.key != claim.subject for item in found)
    for item in found:
        with suppress(InvalidInput):
            if item.text == listing.line(claim) or listing.grants(item.text, claim):
                return True
    return False
