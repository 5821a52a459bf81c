"""What `query` and `list` do and print."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from vaultbrain.cli.output import print_json, print_table, warn
from vaultbrain.cli.whereabouts import located, project_here
from vaultbrain.instincts import listing
from vaultbrain.instincts.live import Live
from vaultbrain.instincts.query import query
from vaultbrain.records.markdown import one_line
from vaultbrain.store.reader import Reader


@contextmanager
def _uncollected() -> Iterator[None]:
    """A long list is thousands of new objects and no cycles: collecting would double its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def print_answer(
    vault: str | None,
    task: str,
    agent: str,
    project: str | None,
    stacks: list[str] | None,
    *,
    as_json: bool,
) -> None:
    with Reader(located(vault)) as reader:
        answer = query(Live(reader), task, agent, *project_here(project, stacks), for_agent=False)
    if as_json:
        print_json(answer.as_json())
        return
    tools = [
        f"{name} {value}" for name, value in (("skill", answer.skill), ("MCP", answer.mcp)) if value
    ]
    choice = f" → {', '.join([answer.target, *tools])}" if answer.target else ""
    print(one_line(answer.decision + choice + ("" if answer.matches else f": {answer.reason}")))
    if answer.matches:
        rows = [(m.instinct_id, m.target, f"{m.effective:.3f}", m.reason) for m in answer.matches]
        print_table(("instinct", "target", "effective", "reason"), rows)
    for pattern in answer.patterns:
        record = f"{pattern['successes']} of {pattern['samples']}"
        print(one_line(f"pattern: {' → '.join(pattern['chain'])} ({record} succeeded)"))


@_uncollected()
def print_instincts(
    vault: str | None, agent: str | None, project: str | None, *, archived: bool, as_json: bool
) -> None:
    with Reader(located(vault)) as reader:
        found = listing.instincts(reader, agent, project, archived)
        for problem in reader.unreadable():
            warn(problem)
    if as_json:
        print_json(found)
    elif not found:
        print("No instincts yet. They come from captured dispatches, after a heartbeat.")
    else:
        found.sort(key=lambda i: (i["god"], -i["effective"]))
        rows = [
            (
                i["id"],
                i["god"],
                i.get("ecc_agent"),
                "archived" if i["archived"] else i["source"],
                i["scope"],
                f"{i['effective']:.3f}",
                f"{i['successes']}/{i['samples']}",
                i.get("trigger"),
            )
            for i in found
        ]
        columns = ("id", "agent", "target", "kind", "scope", "effective", "record", "trigger")
        print_table(columns, rows)
