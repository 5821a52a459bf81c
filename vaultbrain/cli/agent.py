"""`capture` and `query`: the agent's side."""

import sys
from typing import Annotated

import typer

from vaultbrain.cli import common
from vaultbrain.errors import InvalidInput
from vaultbrain.recall import query as queries
from vaultbrain.recall.live import Live
from vaultbrain.records.markdown import one_line
from vaultbrain.records.wording import count
from vaultbrain.store import feed
from vaultbrain.store.reader import Reader

app = typer.Typer()


@app.command()
def capture(vault: common.VaultOption = None, as_json: common.JsonOption = False) -> None:
    """Record events, given as JSON lines on standard input.

    A bad line is reported and set aside, the rest are recorded, and the exit status is 1.
    """
    captured, refused, skipped = 0, [], []
    with Reader(common.located(vault)) as reader:
        for number, (line, _) in enumerate(feed.lines(sys.stdin.buffer), 1):
            if feed.is_blank(line):
                continue
            reader.refresh()
            try:
                event = feed.checked(feed.parse(line))
            except InvalidInput as error:
                from vaultbrain.store.spool import Sealer

                sealer = Sealer(reader.location, reader.policy, reader.now)
                sealer.set_aside(line, str(error), f"capture line {number}")
                refused.append(f"line {number}: {error}")
                continue
            if reason := reader.policy.refusal(event["action"], event.get("project")):
                skipped.append(f"line {number}: {reason}")
            captured += len(reader.capture([event]))
    if as_json:
        common.print_json({"captured": captured, "refused": refused, "skipped": skipped})
    else:
        for label, lines in (("refused", refused), ("skipped", skipped)):
            for message in lines:
                print(f"{label} {one_line(message)}", file=sys.stderr)
        print(f"Captured {count(captured, 'event')}.")
    raise typer.Exit(1 if refused else 0)


@app.command()
def query(
    task: Annotated[str, typer.Argument(help="A short description of the task.")],
    agent: Annotated[str, typer.Option(help="The agent that is about to dispatch.")],
    project: common.ProjectOption = None,
    stacks: common.StacksOption = None,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Ask who should do a task: short_circuit, verify or deliberate, with the reasons."""
    with Reader(common.located(vault)) as reader:
        answer = queries.query(Live(reader), task, agent, *common.project_here(project, stacks))
    if as_json:
        common.print_json(answer.as_json())
        return
    tools = [
        f"{name} {value}" for name, value in (("skill", answer.skill), ("MCP", answer.mcp)) if value
    ]
    choice = f" → {', '.join([answer.target, *tools])}" if answer.target else ""
    print(one_line(answer.decision + choice + ("" if answer.matches else f": {answer.reason}")))
    if answer.matches:
        rows = [(m.instinct_id, m.target, f"{m.effective:.3f}", m.reason) for m in answer.matches]
        common.print_table(("instinct", "target", "effective", "reason"), rows)
    for pattern in answer.patterns:
        record = f"{pattern['successes']} of {pattern['samples']}"
        print(one_line(f"pattern: {' → '.join(pattern['chain'])} ({record} succeeded)"))
