"""The kinds of record that can be promoted."""

from dataclasses import replace
from importlib import import_module

from vaultbrain.errors import VaultError
from vaultbrain.review.model import Claim, Proposal
from vaultbrain.review.subject import Desk, Subject

# Loaded by name, because each of these modules builds on this package.
MODULES = {
    "rule": "vaultbrain.rules.promotion",
    "experience": "vaultbrain.experience.promotion",
    "instinct": "vaultbrain.instincts.promotion",
}


def subjects() -> list[Subject]:
    return [_load(kind) for kind in MODULES]


def subject_of(proposal: Proposal) -> Subject:
    return _load(proposal.claim.kind)


def requested_claim(desk: Desk, name: str, reach: str | None) -> Claim:
    for subject in subjects():
        if claim := subject.claim(desk, name, reach):
            return replace(claim, requested=True)
    raise VaultError(
        f"No instinct, rule or experience candidate is called {name!r}; "
        "see `vaultbrain list` and `vaultbrain rules list`"
    )


def _load(kind: str) -> Subject:
    subject: Subject = import_module(MODULES[kind]).SUBJECT
    return subject
