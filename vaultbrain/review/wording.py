"""The titles, descriptions and comments of pull requests. What a reviewer needs comes first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NotRequired, TypedDict

from vaultbrain.records import clock
from vaultbrain.records.digest import leaves
from vaultbrain.records.redaction import redact
from vaultbrain.records.text import cell, count, inert, one_line
from vaultbrain.review import wording
from vaultbrain.review.proposals import Case, Claim, Outcome, Proposal
from vaultbrain.review.sheet import Batch, Sheet
from vaultbrain.review.subjects import Brief, Context, Table

Findings = Mapping[str, Sequence[Sequence[str]]]

LONGEST_TITLE = 120
LONGEST_CELL = 200
MOST_ROWS = 20
LONGEST_BODY = 65_000  # GitHub holds 65,536 characters
# Titles and commit subjects cannot be escaped, so look-alikes stand in for what a forge acts on.
DEFUSED = str.maketrans({"@": "＠", "#": "＃", "!": "！", "<": "‹", ">": "›", "[": "(", "]": ")"})
# A squash merge may copy the description into a commit message, where a code span protects nothing.
CLOSING_KEYWORD = re.compile(
    r"\b(close[sd]?|fix(e[sd])?|resolve[sd]?|reopen(s|ed)?)(?=:? *\S{0,200}(#|!|/issues/|GH-)\d)",
    re.IGNORECASE,
)
WORD_JOINER = "\u2060"
_LONGEST_NOTE = 160
_LONGEST_WORDS = 1100  # Room for a whole rule, 25 times over.
_MOST_IN_A_NOTE = 4
_MOST_FINDINGS = 12
_LONGEST_BATCH_TITLE = 70
_SHOWN_NOTE = re.compile(r"^<!-- vaultbrain shows (.*) -->\s*$", re.MULTILINE)
_SHOWN_ENTRY = re.compile(r"(p-[0-9a-f]{24})=(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)")


def title(brief: Brief) -> str:
    return cut(defused(brief.title), LONGEST_TITLE)


def defused(text: str) -> str:
    return one_line(text).translate(DEFUSED).replace("://", ": //")


def description(proposal: Proposal, brief: Brief, *, needs_signature: bool = False) -> str:
    signing = (
        f" Before merging, sign it: `vaultbrain review approve {proposal.id} --key KEY`."
        if needs_signature
        else ""
    )
    hidden = invisible(proposal.claim)
    parts = [
        f"**Merge** to approve, **close** to decline. Expires **{proposal.expires:%Y-%m-%d %H:%M}"
        f" UTC**.{signing}",
        "  \n".join([f"**{brief.heading}**", *map(inert, brief.told)]),
        f"**Where:** {inert(brief.where)}  \n**Why:** {inert(brief.why)}",
        *([f"**Invisible characters** are in it: {', '.join(hidden)}."] if hidden else []),
        *(_table(table) for table in brief.tables if table.rows),
    ]
    footer = (
        f"Its one effect, {inert(proposal.claim.effect)}, is applied by the next curation run. "
        f"Adding to this branch voids it. The full record is {inert(proposal.path)}."
    )
    return "\n\n".join([*fitting(parts, LONGEST_BODY - len(footer)), footer]) + "\n"


def without_closing_keywords(text: str) -> str:
    return CLOSING_KEYWORD.sub(f"\\g<0>{WORD_JOINER}", text)


def invisible(claim: Claim) -> list[str]:
    """The code of each character in the claim's words that shows as nothing, such as U+200D."""
    found = {char for text in leaves(claim.text) if isinstance(text, str) for char in text}
    hidden = (char for char in sorted(found) if not char.isspace() and not one_line(char))
    return [f"U+{ord(char):04X}" for char in hidden][:MOST_ROWS]


def closing_comment(proposal: Proposal, outcome: Outcome) -> str:
    if outcome.result == "promoted":
        done = "Taken back" if proposal.claim.is_revocation else "Promoted"
        return f"{done}: approved by {inert(outcome.by)}."
    return f"Nothing was promoted. This proposal is {outcome.result}: {inert(outcome.reason)}"


def signature_comment(signature: str) -> str:
    return f"Signed approval:\n\n```\n{signature}\n```"


def _table(table: Table) -> str:
    rows = [
        [f"{table.title}: {table.columns[0]}", *table.columns[1:]],
        ["---"] * len(table.columns),
        *([_cell(value) for value in row] for row in table.rows[:MOST_ROWS]),
    ]
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    left_out = len(table.rows) - MOST_ROWS
    return f"{text}\n\n{left_out} more are in the full record." if left_out > 0 else text


def _cell(value: object) -> str:
    return str(value) if isinstance(value, int | float) else cell(cut(str(value), LONGEST_CELL))


def fitting(parts: list[str], room: int) -> list[str]:
    """Leave out whole parts: a cut could open a code span, and its text would become Markdown."""
    kept = []
    for part in map(without_closing_keywords, parts):
        fits = len(part) + 200 < room
        kept.append(part if fits else "*Too long to show here: read the file under review.*")
        room -= len(kept[-1]) + 2
    return kept


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def batch_name(batch: Batch) -> str:
    return defused(batch.sheet.name)[:40]


def batch_title(context: Context, batch: Batch, proposals: Sequence[Proposal]) -> str:
    """Such as "shop: add 2 rules, remove 1: Use pnpm, not npm; Name tests after …"."""
    rows = _rows(proposals)
    tally = Counter(verb for verb, _ in rows)
    verbs = [verb for verb in ("add", "change", "remove") if tally[verb]]
    parts = [f"{verb} {count(tally[verb], 'rule')}" for verb in verbs[:1]]
    parts += [f"{verb} {tally[verb]}" for verb in verbs[1:]]
    words = "; ".join(context.listing.notes(c)[0] for _, c in rows)
    whole = ": ".join(filter(None, (batch_name(batch), ", ".join(parts) or "rules", words)))
    return cut(defused(whole), _LONGEST_BATCH_TITLE)


def queue_note(waiting: int) -> str:
    return f"**Waiting for the next pull request:** {count(waiting, 'more rule')}."


def ruleset_note(obstacles: Sequence[str]) -> str:
    return (
        f"**A ruleset here requires {' and '.join(obstacles)}.** If that stops the merge, "
        "amend this branch's commit to fit, and force-push it."
    )


def batch_description(
    context: Context, batch: Batch, findings: Findings, remarks: Sequence[str]
) -> str:
    rows = _rows(batch.waiting)
    expires = min(proposal.expires for proposal in batch.waiting)
    opening = (
        "**Merge** to approve. First, under *Files changed*, **edit a line** to reword it or "
        "**delete a line** to decline it."
    )
    if any(verb != "add" for verb, _ in rows):
        opening += " To keep a rule as it was, put its old line back."
    if context.policy.approval_signers:
        opening += f" After editing, sign: `vaultbrain review approve {batch.id} --key KEY`."
    readers = "every agent that reads" if batch.sheet.file else "the agents that work on"
    footer = (
        f"What is merged is given to {readers} {inert(batch.sheet.file or batch.sheet.project)}. "
        "The file counts, not this description: read it if anyone else has pushed to this branch. "
        f"It expires on {expires:%Y-%m-%d}, and closing it declines every line. "
        "`vaultbrain review show ID` tells more of a rule."
    )
    parts = [opening, _list(context, batch, rows, findings), *remarks, footer]
    for _, claim in rows:
        if found := findings.get(claim.subject):
            heading = inert(cut(context.listing.notes(claim)[0], _LONGEST_NOTE))
            notes = (f"- {_note(note)}" for note in found[:_MOST_FINDINGS])
            parts.insert(-1, "\n".join([f"In the project, {heading}", *notes]))
    hidden = [f"{inert(c.subject)} ({', '.join(invisible(c))})" for _, c in rows if invisible(c)]
    if hidden:
        parts.insert(1, f"**Invisible characters** are in {', '.join(hidden)}.")
    return "\n\n".join(fitting(parts, 60_000)) + "\n\n"


def _rows(proposals: Sequence[Proposal]) -> list[tuple[str, Claim]]:
    """Each claim under its verb. A rule that takes another's place is one change."""
    claims = [proposal.claim for proposal in proposals]
    rivals = {claim.rival for claim in claims}
    added = {claim.subject for claim in claims if not claim.is_revocation}
    rows = []
    for claim in claims:
        if claim.rival in added:
            continue
        if claim.is_revocation:
            rows.append(("remove", claim))
        elif claim.changes or claim.subject in rivals:
            rows.append(("change", claim))
        else:
            rows.append(("add", claim))
    return rows


def _list(context: Context, batch: Batch, rows: list[tuple[str, Claim]], findings: Findings) -> str:
    """Not a table, whose narrow cells wrap and push the rules off the screen."""
    is_mixed, lines = any(verb != "add" for verb, _ in rows), []
    listing, asked = context.listing, [each.claim for each in batch.waiting]
    staying = listing.approved(context, batch.sheet) | {each.subject: each for each in asked}
    for verb, claim in rows:
        words, notes = listing.notes(claim, listing.people(context, claim))
        others = (c for c in staying.values() if c.subject != claim.subject and not c.is_revocation)
        # Only a proposal's words are quoted, since forgetting those closes the pull request.
        if verb != "remove" and (alike := [c for c in others if listing.alike(claim, c)]):
            named = (listing.notes(c)[0] if c in asked else c.subject for c in alike)
            notes = [*notes, ["**similar to**", *named]]
        # What is in bold is named here too, since the findings may be below the first screen.
        bold = (re.match(r"\*\*.+\*\*", label) for label, *_ in findings.get(claim.subject, ()))
        notes = [*notes, *([f"{label} ↓"] for label in dict.fromkeys(b[0] for b in bold if b))]
        start = f"**{verb.title()}** " if is_mixed else ""
        shown = [start + inert(cut(words, _LONGEST_WORDS)), *map(_note, notes)]
        lines.append(f"- {' · '.join(shown)}")
    return "\n".join(lines)


def _note(note: Sequence[str]) -> str:
    ours, *theirs = note
    texts = [inert(cut(text, _LONGEST_NOTE)) for text in theirs[:_MOST_IN_A_NOTE]]
    return " ".join([ours, *texts, *(["…"] if theirs[_MOST_IN_A_NOTE:] else [])])


def shown_note(proposals: Iterable[Proposal], earlier_body: str, now: datetime) -> str:
    """The hidden comment that ends a description: which proposals it shows, and since when.

    A proposal expires only if a reviewer could have seen it. Kept here, that takes no commit.
    """
    since, stamp = shown_in(earlier_body), clock.stamp(now.replace(microsecond=0))
    entries = " ".join(f"{each.id}={since.get(each.id, stamp)}" for each in proposals)
    return f"<!-- vaultbrain shows {entries} -->"


def shown_in(body: str) -> dict[str, str]:
    """Read `shown_note` back, as a time for each proposal's id."""
    return dict(_SHOWN_ENTRY.findall("".join(_SHOWN_NOTE.findall(body)[-1:])))


NOTHING_WAITS = "Nothing here waits for review. `vaultbrain review propose ID` asks again."
_LONGEST_QUOTE = 200
_MOST_ANSWERS = 100


class Answer(TypedDict):
    """Why a line that a person wrote, changed or deleted has no effect."""

    reason: str
    line: NotRequired[int]
    rule: NotRequired[str]


def told(answer: Answer, lines: Sequence[str] = ()) -> str:
    """One answer, as Markdown. `lines` are those of the merged file."""
    if "line" not in answer:
        return f"{inert(answer['rule'])} stays in force: {inert(answer['reason'])}"
    text = "".join(lines[answer["line"] - 1 : answer["line"]]).strip()
    quote = f" ({inert(wording.cut(redact(text), _LONGEST_QUOTE))})" if text else ""
    return f"Line {answer['line']}{quote} is not in force: {inert(answer['reason'])}"


def on_lines(sheet: Sheet, found: Sequence[Answer], lines: Sequence[str]) -> str:
    listed = [f"- {told(answer, lines)}" for answer in found[:_MOST_ANSWERS]]
    if len(found) > _MOST_ANSWERS:
        listed.append(f"- And {len(found) - _MOST_ANSWERS} more.")
    fate = "The list is put back to what is approved. To try again, edit it in a new pull request."
    if sheet.file:
        fate = f"Agents that read {inert(sheet.file)} still see it as it was merged: mend it there."
    return wording.without_closing_keywords("\n".join([*listed, "", fate]))


def on_ending(batch: Batch, cases: Sequence[Case], merged_lines: Sequence[str]) -> str:
    """The last comment. `cases` are the batch's, less those that its pull request never showed."""
    promoted = [case for case in cases if case.outcome("promoted")]
    by = ", ".join(sorted({inert(case.outcomes[0].by) for case in promoted}))
    total = count(len(promoted), "line")
    lines = [f"{total} approved by {by}." if promoted else "Nothing was approved."]
    claims = [case.proposal.claim for case in promoted]
    if removed := [inert(claim.subject) for claim in claims if claim.is_revocation]:
        lines.append(f"- Taken out of force: {', '.join(removed)}")
    approved = {claim.subject for claim in claims}
    others = [case for case in cases if case.proposal.claim.subject not in approved]
    lines += _endings(others)
    if any(case.outcome("refused") for case in others):
        lines.append("\n`vaultbrain review propose ID` asks again for a rule that was refused.")
    if found := (batch.read_from or {}).get("answers"):
        lines.append("\n" + on_lines(batch.sheet, found, merged_lines))
    return wording.without_closing_keywords("\n".join(lines))


def on_overtaken(case: Case) -> str:
    """For a pull request that stays open with a line that no longer waits."""
    lines = ["One line here no longer waits for review, so merging will not put it in force."]
    return wording.without_closing_keywords("\n".join([*lines, *_endings([case])]))


def on_branch(branch: str, *, is_kept: bool) -> str:
    fate = "It is kept until you delete it" if is_kept else "It goes with the forgotten text"
    return (
        f"\n\nThe branch {inert(branch)} holds a person's changes that were not merged, and are "
        f"not in force. {fate}: make them again in the next pull request."
    )


def _endings(cases: Iterable[Case]) -> list[str]:
    names = defaultdict(list)
    for case in cases:
        outcome = case.outcomes[0]
        ending = f"{outcome.result.capitalize()}: {inert(outcome.reason)}"
        names[ending].append(inert(case.proposal.claim.subject))
    return [f"- {ending} ({', '.join(subjects)})" for ending, subjects in names.items()]
