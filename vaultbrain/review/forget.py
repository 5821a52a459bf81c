"""Review records are written once. After that only `forget` may touch them, to blank free text.

Their ids stand, because text enters an id only by its digest.
"""

import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout
from vaultbrain.records.digest import blanked
from vaultbrain.review import approval, proposals
from vaultbrain.review.proposals import Outcome, Proposal, parse_outcome, parse_proposal
from vaultbrain.review.sheet import SHEETS
from vaultbrain.store.commits import Draft, Files

_BLANK_APPROVAL = b"# This approval was not valid, and held text that has been forgotten.\n"
_BLANK_REASON = "[forgotten]"
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')


def blank(draft: Draft, matches: Callable[[str], bool]) -> None:
    _blank_sheets(draft, matches)
    for path in draft.paths(proposals.OUTCOMES):
        with suppress(InvalidInput):
            outcome = parse_outcome(path, draft.read(path) or b"")
            answers = (outcome.read_from or {}).get("answers", ())
            reasons = [outcome.reason, *(answer["reason"] for answer in answers)]
            if any(map(matches, filter(None, reasons))):
                proposals.write(draft, _without_reasons(outcome))
    every = (case.proposal for case in proposals.all_cases(draft))
    valid = {each.approval_path for each in every if _blank_proposal(draft, each, matches)}
    for path in set(draft.paths(proposals.APPROVALS)) - valid:
        texts = [approval.as_text(draft.read(path) or b"")]
        for quoted in _QUOTED.findall(texts[0]):
            with suppress(ValueError):
                texts.append(json.loads(quoted))
        if any(map(matches, texts)):
            draft.write(path, _BLANK_APPROVAL)


def blank_about(draft: Draft, subjects: Collection[str]) -> None:
    """Blank every wording of these records. A reviewer's is in no event, so no tombstone has it."""
    _blank_sheets(draft, lambda line: any(name in line for name in subjects))
    for case in proposals.all_cases(draft):
        if case.claim.subject in subjects:
            _blank_proposal(draft, case.proposal, lambda _: True)


def may_change(before: Files, after: Files, path: str) -> bool:
    """Whether a change to a record does no more than blank its text, or mend damage."""
    if layout.within(path, proposals.APPROVALS):
        return _approval_may_change(before, after, path)
    parse = parse_proposal if layout.within(path, proposals.PROPOSALS) else parse_outcome
    old = None
    try:
        old = parse(path, before.read(path) or b"")
        new = parse(path, after.read(path) or b"")
    except InvalidInput:
        return old is None
    # A proposal that still parses has the same id, so at most its text was blanked.
    return not isinstance(old, Outcome) or new in (old, _without_reasons(old))


def _approval_may_change(before: Files, after: Files, path: str) -> bool:
    name = proposals.id_in(path)
    if before.read(layout.outcome_path(name, "promoted")) is not None:
        with suppress(approval.BrokenChain):
            return bool(approval.whole_promotion(after, name, even_revoked=True))
        return False
    if before.read(layout.outcome_path(name, "refused")) is None:
        return True  # Not a record yet. If it was edited, settle refuses it and says so.
    with suppress(InvalidInput):
        approval.check(proposals.read_case(after, name).proposal, after.read(path) or b"")
        return True
    return after.read(path) == _BLANK_APPROVAL


def _without_reasons(outcome: Outcome) -> Outcome:
    source, blank = outcome.read_from, {"reason": _BLANK_REASON}
    if source and "answers" in source:
        source = {**source, "answers": [each | blank for each in source["answers"]]}
    return replace(outcome, reason=_BLANK_REASON, read_from=source)


def _blank_proposal(draft: Draft, proposal: Proposal, matches: Callable[[str], bool]) -> bool:
    """Blank a proposal and its approval. Say whether it has a valid approval."""
    claim = proposal.claim
    text, samples = blanked(claim.text, matches), blanked(claim.samples, matches)
    after = replace(proposal, claim=replace(claim, text=text, samples=samples))
    if after != proposal:
        proposals.write(draft, after)
    try:
        local = approval.check(proposal, draft.read(proposal.approval_path) or b"")
    except InvalidInput:
        return False
    if text != claim.text:
        draft.write(proposal.approval_path, approval.render(after, local))
    return True


def _blank_sheets(draft: Draft, matches: Callable[[str], bool]) -> None:
    for path in draft.paths(SHEETS):
        lines = (draft.read(path) or b"").splitlines(keepends=True)
        kept = [line for line in lines if not matches(line.decode("utf-8", "replace"))]
        if kept != lines:
            draft.write(path, b"".join(kept))
