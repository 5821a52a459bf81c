"""A batch as a pull request: one row a line, so that a reviewer decides from the first screen."""

from collections import Counter
from collections.abc import Sequence

from vaultbrain.records.counting import count
from vaultbrain.records.markdown import cell, inert
from vaultbrain.review import body
from vaultbrain.review.model import Claim, Proposal
from vaultbrain.review.sheets.batch import Batch
from vaultbrain.review.subject import Desk

_LONGEST_NOTE = 160
_LONGEST_WORDS = 1100  # Room for a whole rule, 25 times over.
_MOST_IN_A_CELL = 4
_LONGEST_TITLE = 100


def name_of(batch: Batch) -> str:
    return body.defused(batch.sheet.name)[:40]


def title(desk: Desk, batch: Batch, proposals: Sequence[Proposal]) -> str:
    """Such as "shop: add 2 rules, remove 1: Use pnpm, not npm; Name tests after …"."""
    rows = _rows(proposals)
    tally = Counter(verb for verb, _ in rows)
    verbs = [verb for verb in ("add", "change", "remove") if tally[verb]]
    parts = [f"{v} {tally[v] if n else count(tally[v], 'rule')}" for n, v in enumerate(verbs)]
    words = "; ".join(next(iter(desk.subjects.listing.notes(c).values()))[1] for _, c in rows)
    whole = ": ".join(filter(None, (name_of(batch), ", ".join(parts) or "rules", words)))
    return body.cut(body.defused(whole), _LONGEST_TITLE)


def description(desk: Desk, batch: Batch) -> str:
    rows = _rows(batch.waiting)
    expires = min(proposal.expires for proposal in batch.waiting)
    opening = (
        "**Merge** to approve. First, under *Files changed*, **edit a line** to reword it or "
        f"**delete a line** to decline it. Expires **{expires:%Y-%m-%d}**."
    )
    if any(verb != "add" for verb, _ in rows):
        opening += " To keep a rule as it was, put its old line back."
    if desk.policy.approval_signers:
        opening += f" After editing, sign: `vaultbrain review approve {batch.id} --key KEY`."
    readers = "every agent that reads" if batch.sheet.file else "the agents that work on"
    footer = (
        f"What is merged is given to {readers} {inert(batch.sheet.file or batch.sheet.project)}. "
        "Closing this declines every line. `vaultbrain review show ID` tells more of a rule."
    )
    parts = [opening, *_invisible(rows), _table(desk, rows), footer]
    return "\n\n".join(body.fitting([body.harmless(part) for part in parts], 60_000)) + "\n\n"


def closing_comment(batch: Batch) -> str:
    """Without the words, which may be forgotten one day."""
    first = {case.proposal.id: case.outcomes[0] for case in batch.cases}
    promoted = [c.proposal for c in batch.cases if first[c.proposal.id].result == "promoted"]
    by = ", ".join(sorted({inert(first[proposal.id].by) for proposal in promoted}))
    lines = [
        f"{count(len(promoted), 'line')} approved by {by}." if promoted else "Nothing was approved."
    ]
    endings: dict[str, list[str]] = {}
    approved = {proposal.claim.subject for proposal in promoted}
    for case in (case for case in batch.cases if case.proposal.claim.subject not in approved):
        outcome = first[case.proposal.id]
        ending = f"{outcome.result.capitalize()}: {inert(outcome.reason)}"
        endings.setdefault(ending, []).append(inert(case.proposal.claim.subject))
    lines += [f"- {ending} ({', '.join(names)})" for ending, names in endings.items()]
    if unread := sorted({n for o in first.values() for n in (o.read_from or {}).get("unread", ())}):
        fate = "stay in the file" if batch.sheet.file else "were not approved"
        lines.append(
            f"\nThese lines could not be read as a proposed rule, and {fate}: "
            f"{', '.join(map(str, unread))}. A new rule starts with `vaultbrain rules add`."
        )
    return body.harmless("\n".join(lines))


def _rows(proposals: Sequence[Proposal]) -> list[tuple[str, Claim]]:
    """A rule that takes another's place is one change."""
    claims = [proposal.claim for proposal in proposals]
    rivals = {claim.rival for claim in claims}
    added = {claim.subject for claim in claims if not claim.is_revocation}
    return [
        (
            "remove"
            if c.is_revocation
            else "change"
            if c.changes or c.subject in rivals
            else "add",
            c,
        )
        for c in claims
        if c.rival not in added
    ]


def _table(desk: Desk, rows: list[tuple[str, Claim]]) -> str:
    notes = [dict(desk.subjects.listing.notes(claim)) for _, claim in rows]
    if any(verb != "add" for verb, _ in rows):
        notes = [
            {"": [f"**{verb.title()}**"], **n} for (verb, _), n in zip(rows, notes, strict=True)
        ]
    columns = [name for name in notes[0] if any(any(each[name]) for each in notes)]
    first = next(filter(None, columns))
    cells = [[_cell(each[name], is_words=name == first) for name in columns] for each in notes]
    return "\n".join(f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *cells))


def _cell(note: Sequence[str], *, is_words: bool) -> str:
    ours, *theirs = note or [""]
    texts = [cell(body.cut(t, _LONGEST_WORDS if is_words else _LONGEST_NOTE)) for t in theirs]
    more = ["…"] if len(texts) > _MOST_IN_A_CELL else []
    return " ".join(filter(None, (ours, *texts[:_MOST_IN_A_CELL], *more)))


def _invisible(rows: list[tuple[str, Claim]]) -> list[str]:
    found = [
        f"{inert(c.subject)} ({', '.join(codes)})" for _, c in rows if (codes := body.invisible(c))
    ]
    return [f"**Invisible characters** are in {', '.join(found)}."] if found else []
