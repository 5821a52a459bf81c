"""Blank free text in review records. Ids stand, because text enters them only by digest."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from vaultbrain.errors import InvalidInput
from vaultbrain.records.forgettable import blanked
from vaultbrain.review import approval, cases, model
from vaultbrain.store.tree import Draft

BLANK_APPROVAL = b"# This approval was not valid, and held text that has been forgotten.\n"


def blank(draft: Draft, matches: Callable[[str], bool]) -> list[str]:
    """Blank each string that matches, and return the paths that changed."""
    updates = _blank_outcomes(draft, matches)
    valid = set()
    for case in cases.every(draft):
        proposal, claim = case.proposal, case.proposal.claim
        text, samples = blanked(claim.text, matches), blanked(claim.samples, matches)
        after = replace(proposal, claim=replace(claim, text=text, samples=samples))
        if after != proposal:
            updates[proposal.path] = model.encode(after)
        with suppress(InvalidInput):
            local = approval.check(proposal, draft.read(proposal.approval_path) or b"")
            valid.add(proposal.approval_path)
            if text != claim.text:
                updates[proposal.approval_path] = approval.render(after, local)
    for path in set(draft.paths(model.APPROVALS)) - valid:
        if any(map(matches, approval.strings(draft.read(path) or b""))):
            updates[path] = BLANK_APPROVAL
    for path, content in updates.items():
        draft.write(path, content)
    return sorted(updates)


def _blank_outcomes(draft: Draft, matches: Callable[[str], bool]) -> dict[str, bytes]:
    updates = {}
    for path in draft.paths(model.OUTCOMES):
        with suppress(InvalidInput):
            outcome = model.parse_outcome(path, draft.read(path) or b"")
            if outcome.reason and matches(outcome.reason):
                updates[path] = model.encode(replace(outcome, reason=model.FORGOTTEN_REASON))
    return updates
