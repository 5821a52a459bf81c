"""Signing a batch's lines as they stand. One that is edited afterwards costs the others nothing."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from vaultbrain.errors import VaultError
from vaultbrain.records.digest import digest
from vaultbrain.records.forgettable import as_digests
from vaultbrain.review import expiry, signing, verdict
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Claim
from vaultbrain.review.sheets import reading
from vaultbrain.review.sheets.batch import Batch
from vaultbrain.review.sheets.sheet import lines_of
from vaultbrain.review.subject import Desk

_MARK = re.compile(r"\bl-[0-9a-f]{24}\b")


class Signed(NamedTuple):
    marks: list[str]
    signature: str

    def is_valid(self, signers: Sequence[str]) -> bool:
        return signing.is_valid(" ".join(self.marks), self.signature, signers)


def mark(batch: str, claim: Claim) -> str:
    """The hash of all that one line approves. It stays the same if the words are forgotten."""
    what = [batch, claim.kind, claim.subject, claim.reach, claim.scope, as_digests(claim.text)]
    return "l-" + digest(what)[:24]


def sign_pull_request(desk: Desk, site: Site, batch: Batch, key: Path) -> tuple[str, list[str]]:
    """Sign what a merge would approve now. Return the address, and those lines."""
    venue = site.of(batch.sheet)
    forge, head = venue.forge, venue.fetch(batch.branch)
    if not (forge and head and (pull := forge.find(batch.branch, venue.branch))):
        raise VaultError(f"{batch.id} has no pull request; run `vaultbrain review open`")
    if missing := sorted(expiry.shown_in(pull.body).keys() - {c.proposal.id for c in batch.cases}):
        raise VaultError(f"this clone does not have {missing[0]} yet; run `vaultbrain sync` first")
    path, fork = venue.path_of(batch.sheet), venue.repo.text("merge-base", head, venue.tree.commit)
    before, after = (lines_of(venue.file_at(commit, path)) for commit in (fork, head))
    decided = reading.read(desk, batch, reading.asked_in(batch, pull), before, after)
    claims = [claim for _, claim in decided.approved]
    marks = sorted(mark(batch.id, claim) for claim in claims)
    signed = Signed(marks, signing.sign(" ".join(marks), key))
    if desk.policy.approval_signers and not signed.is_valid(desk.policy.approval_signers):
        raise VaultError(verdict.UNSIGNED)
    block = "\n".join([*marks, signed.signature])
    forge.comment_once(pull.number, f"Signed approval, a hash for each line:\n\n```\n{block}\n```")
    line = desk.subjects.listing.line
    return pull.url, [f"{'-' if claim.is_revocation else '+'} {line(claim)}" for claim in claims]


def valid_among(comments: Iterable[str], signers: Sequence[str]) -> dict[str, Signed]:
    """For each line's mark, a listed key's signature that covers it."""
    found = (
        Signed(_MARK.findall(text), signature[0])
        for text in comments
        if (signature := signing.SIGNATURE.search(text))
    )
    return {each: signed for signed in found if signed.is_valid(signers) for each in signed.marks}
