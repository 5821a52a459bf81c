"""The vault's own short page, in Markdown that GitHub and Obsidian both show."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from vaultbrain.learning.rules.reach import ranked
from vaultbrain.records import clock, layout
from vaultbrain.records.markdown import cell
from vaultbrain.records.rule import Rule
from vaultbrain.report import formats, stats, summary
from vaultbrain.review import cases
from vaultbrain.review.model import Proposal
from vaultbrain.review.subject import Table
from vaultbrain.rules import files as rule_files
from vaultbrain.store.run import Run

PATH = f"{layout.LEARNING}/Overview.md"

_MOST_ROWS = 10


def write(run: Run) -> None:
    """Describe the vault as the run leaves it.

    The text moves with the clock, so this is only for a run that commits anyway.
    """
    instincts = [each.fields | {"archived": each.archived} for each in run.instincts]
    proposals = [case.proposal for case in cases.open_cases(run.draft)]
    facts = stats.Facts(run.now, run.policy, run.books.metrics, instincts, proposals)
    rules = ranked(rule_files.load(run.draft)[0])
    run.draft.write(PATH, "\n\n".join(_blocks(facts, rules)).encode("utf-8", "replace") + b"\n")


def _blocks(facts: stats.Facts, rules: Sequence[Rule]) -> Iterator[str]:
    found = stats.summarise(facts)
    overall = stats.scoped(found)
    yield "# What this vault has learned"
    yield (
        f"As of {formats.moment(clock.stamp(facts.now))}. Each heartbeat rewrites this page; "
        "`vaultbrain dashboard` shows more."
    )
    yield "\n".join(f"- **{label}:** {text}" for label, text in summary.headlines(overall))
    yield f"{summary.strategy_line(found)} {found['strategyReasoning']}"
    for table in (
        _proposals(facts.proposals),
        _rules(summary.in_force(rules)),
        summary.agents_table(found["perGod"], cell),
        summary.top_table("Most used instincts", overall["topBySamples"], cell),
    ):
        if table.rows:
            yield from _section(table)


def _proposals(proposals: Sequence[Proposal]) -> Table:
    rows = [
        (
            _link(each.id, each.path),
            f"{each.claim.kind} {cell(each.claim.subject)}",
            cell(each.claim.reach),
            each.expires.date(),
        )
        for each in proposals
    ]
    return Table("Waiting for review", ("Proposal", "About", "Scope", "Expires"), rows)


def _rules(rules: Sequence[Rule]) -> Table:
    rows = [
        (
            cell(rule["rule"]),
            cell(rule["project"]),
            formats.confidence(rule["confidence"]),
            _link("open", rule["path"]),
        )
        for rule in rules
    ]
    return Table("Rules", ("Rule", "Project", "Confidence", "File"), rows)


def _section(table: Table) -> Iterator[str]:
    rows = (table.columns, ["---"] * len(table.columns), *table.rows[:_MOST_ROWS])
    yield f"## {table.title}"
    yield "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
    if len(table.rows) > _MOST_ROWS:
        yield f"And {len(table.rows) - _MOST_ROWS:,} more."


def _link(label: str, path: str) -> str:
    return f"[{label}](../{quote(path)})"
