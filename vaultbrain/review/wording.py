"""The titles, descriptions and comments of pull requests. What a reviewer needs comes first.

The records hold no words of a line that had no effect, since those may be forgotten one day. A
comment quotes them from the merged file, which the forge shows anyway.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NotRequired, TypedDict

from vaultbrain.records.digest import leaves
from vaultbrain.records.redaction import redact
from vaultbrain.records.text import cell, count, cut, inert, one_line
from vaultbrain.review.proposals import Case, Claim, Proposal
from vaultbrain.review.sheet import Sheet
from vaultbrain.review.subjects import Brief, Table

LONGEST_TITLE = 120
WORD_JOINER = "\u2060"
_LONGEST_QUOTE = 200
_LONGEST_BODY = 60_000  # GitHub holds 65,536 characters, and a hidden note follows.
_MOST_ROWS = 20
_MOST_ANSWERS = 100
# Titles and commit subjects cannot be escaped, so look-alikes stand in for what a forge acts on.
_DEFUSED = str.maketrans("@#!<>[]", "＠＃！‹›()")
# A squash merge may copy the description into a commit message, where a code span protects nothing.
_CLOSING_KEYWORD = re.compile(
    r"\b(close[sd]?|fix(e[sd])?|resolve[sd]?|reopen(s|ed)?)(?=:? *\S{0,200}(#|!|/issues/|GH-)\d)",
    re.IGNORECASE,
)


class Answer(TypedDict):
    """Why a line that a person wrote, changed or deleted has no effect."""

    reason: str
    line: NotRequired[int]
    rule: NotRequired[str]


def title(brief: Brief) -> str:
    return cut(defused(brief.title), LONGEST_TITLE)


def defused(text: str) -> str:
    return one_line(text).translate(_DEFUSED).replace("://", ": //")


def invisible(claim: Claim) -> list[str]:
    """The code of each character in the claim's words that shows as nothing, such as U+200D."""
    found = {char for text in leaves(claim.text) if isinstance(text, str) for char in text}
    hidden = (char for char in sorted(found) if not char.isspace() and not one_line(char))
    return [f"U+{ord(char):04X}" for char in hidden][:_MOST_ROWS]


def body(paragraphs: Iterable[str]) -> str:
    """Leave out whole paragraphs: a cut could open a code span, and its text would be Markdown."""
    text = ""
    for part in map(_without_closing_keywords, filter(None, paragraphs)):
        fits = len(text) + len(part) < _LONGEST_BODY
        text += part if fits else "*Too long to show here: read the file under review.*"
        text += "\n\n"
    return text


def description(proposal: Proposal, brief: Brief, *, needs_signature: bool = False) -> str:
    """Of a proposal that has a pull request to itself."""
    signing = f" Before merging, sign it: `vaultbrain review approve {proposal.id} --key KEY`."
    hidden = ", ".join(invisible(proposal.claim))
    paragraphs = [
        f"**Merge** to approve, **close** to decline. Expires **{proposal.expires:%Y-%m-%d %H:%M}"
        f" UTC**.{signing if needs_signature else ''}",
        "  \n".join([f"**{brief.heading}**", *map(inert, brief.told)]),
        f"**Where:** {inert(brief.where)}  \n**Why:** {inert(brief.why)}",
        hidden and f"**Invisible characters** are in it: {hidden}.",
        *(_table(table) for table in brief.tables if table.rows),
        f"Its one effect, {inert(proposal.claim.effect)}, is applied by the next curation run. "
        f"Adding to this branch voids it. The full record is {inert(proposal.path)}.",
    ]
    return body(paragraphs)


def told(answer: Answer, lines: Sequence[str] = ()) -> str:
    """One answer, as Markdown. `lines` are those of the merged file."""
    if "line" not in answer:
        return f"{inert(answer['rule'])} stays in force: {inert(answer['reason'])}"
    text = "".join(lines[answer["line"] - 1 : answer["line"]]).strip()
    quote = f" ({inert(cut(redact(text), _LONGEST_QUOTE))})" if text else ""
    return f"Line {answer['line']}{quote} is not in force: {inert(answer['reason'])}"


def on_lines(sheet: Sheet, found: Sequence[Answer], lines: Sequence[str]) -> str:
    listed = [f"- {told(answer, lines)}" for answer in found[:_MOST_ANSWERS]]
    if len(found) > _MOST_ANSWERS:
        listed.append(f"- And {len(found) - _MOST_ANSWERS} more.")
    fate = "The list is put back to what is approved. To try again, edit it in a new pull request."
    if sheet.file:
        fate = f"Agents that read {inert(sheet.file)} still see it as it was merged: mend it there."
    return _without_closing_keywords("\n".join([*listed, "", fate]))


def on_single(case: Case) -> str:
    outcome = case.outcomes[-1]
    if outcome.result == "promoted":
        done = "Taken back" if case.claim.is_revocation else "Promoted"
        return f"{done}: approved by {inert(outcome.by)}."
    return f"Nothing was promoted. This proposal is {outcome.result}: {inert(outcome.reason)}"


def on_batch(cases: Sequence[Case]) -> str:
    """`cases` are the batch's, less those that its pull request never showed."""
    promoted = [case for case in cases if case.outcome("promoted")]
    others = [case for case in cases if case not in promoted]
    by = ", ".join(sorted({inert(case.outcomes[0].by) for case in promoted}))
    lines = [f"{count(len(promoted), 'line')} approved by {by}." if by else "Nothing was approved."]
    if removed := [inert(case.claim.subject) for case in promoted if case.claim.is_revocation]:
        lines.append(f"- Taken out of force: {', '.join(removed)}")
    lines += _endings(others)
    if any(case.outcome("refused") for case in others):
        lines.append("\n`vaultbrain review propose ID` asks again for a rule that was refused.")
    return _without_closing_keywords("\n".join(lines))


def on_overtaken(case: Case) -> str:
    """For a pull request that stays open with a line that no longer waits."""
    lines = ["One line here no longer waits for review, so merging will not put it in force."]
    return _without_closing_keywords("\n".join([*lines, *_endings([case])]))


def _endings(cases: Iterable[Case]) -> list[str]:
    names = defaultdict(list)
    for case in cases:
        ending = f"{case.outcomes[0].result.capitalize()}: {inert(case.outcomes[0].reason)}"
        names[ending].append(inert(case.claim.subject))
    return [f"- {ending} ({', '.join(subjects)})" for ending, subjects in names.items()]


def _table(table: Table) -> str:
    headings = [f"{table.title}: {table.columns[0]}", *table.columns[1:]]
    rows = [headings, ["---"] * len(headings)]
    rows += [list(map(_cell, row)) for row in table.rows[:_MOST_ROWS]]
    text = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    left_out = len(table.rows) - _MOST_ROWS
    return f"{text}\n\n{left_out} more are in the full record." if left_out > 0 else text


def _cell(value: object) -> str:
    return str(value) if isinstance(value, int | float) else cell(cut(str(value), _LONGEST_QUOTE))


def _without_closing_keywords(text: str) -> str:
    return _CLOSING_KEYWORD.sub(f"\\g<0>{WORD_JOINER}", text)
