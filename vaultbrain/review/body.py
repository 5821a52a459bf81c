"""A proposal as a pull request. What a reviewer needs in order to decide comes first."""

import re

from vaultbrain.records.forgettable import leaves
from vaultbrain.records.markdown import cell, inert, one_line
from vaultbrain.review.model import Claim, Outcome, Proposal
from vaultbrain.review.subject import Brief, Table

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
    parts = [harmless(part) for part in parts]
    return "\n\n".join([*fitting(parts, LONGEST_BODY - len(footer)), footer]) + "\n"


def harmless(text: str) -> str:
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
    """Whole parts only: a cut could leave a code span open and bring its text to life."""
    kept = []
    for part in parts:
        fits = len(part) + 200 < room
        kept.append(part if fits else "*Too long to show here: read the file under review.*")
        room -= len(kept[-1]) + 2
    return kept


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"
