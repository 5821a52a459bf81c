"""`context`, `query`, `capture` and `mcp`: what an agent or its orchestrator calls."""

import os
import sys
from typing import Annotated

import typer

from vaultbrain.commands import flags
from vaultbrain.commands.options import ProjectOption, StacksOption, open_vault, project_here
from vaultbrain.commands.output import emit, print_table, say, warn
from vaultbrain.curation.context import build_context, checkout_of
from vaultbrain.errors import InvalidInput
from vaultbrain.instincts import query as instincts
from vaultbrain.instincts.counts import Live
from vaultbrain.records.text import count, one_line
from vaultbrain.rules.relevance import waiting_line
from vaultbrain.rules.visibility import is_screened
from vaultbrain.store import feed, projects
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import capture_events
from vaultbrain.store.spool import Sealer


def context(
    task_text: Annotated[
        str | None, typer.Argument(metavar="[TASK]", help="Rank by relevance to this task.")
    ] = None,
    project: ProjectOption = None,
    task: Annotated[str | None, typer.Option(help="The same as TASK.")] = None,
    agent: Annotated[str | None, typer.Option(help="Give only this agent's seeds.")] = None,
    path: Annotated[
        str | None, typer.Option(help="Where the agent works, from the project's root.")
    ] = None,
    budget: Annotated[int | None, typer.Option(min=0, help="The most characters to print.")] = None,
    stacks: StacksOption = None,
) -> None:
    """Print the rules and seeds that an agent is given, ranked and within a budget."""
    name, known_stacks = project_here(project, stacks)
    with open_vault() as reader:
        root = checkout_of(reader, name)
        given = build_context(
            reader, name, known_stacks, task or task_text, agent, root, path, budget
        )
    advice = projects.advice(identify("."), reader.location.root) if root else []
    warn(*given.warnings, *advice)
    if flags.as_json:
        emit(given.as_json())
    elif given.text:
        print(given.text)
        if given.waiting and (line := waiting_line(given.waiting)) not in given.text:
            warn(line)
    elif given.omitted:
        warn("nothing fits the budget; raise it with --budget")


def capture() -> None:
    """Record events, given as JSON lines on standard input.

    A bad line is reported and set aside, the rest are recorded, and the exit status is 1.
    """
    captured, refused, skipped = 0, [], []
    with open_vault() as reader:
        for number, (line, _) in enumerate(feed.lines(sys.stdin.buffer), 1):
            if feed.is_blank(line):
                continue
            reader.refresh()
            try:
                event = feed.checked(feed.parse(line))
            except InvalidInput as error:
                sealer = Sealer(reader.location, reader.policy, reader.now)
                sealer.set_aside(line, str(error), f"capture line {number}")
                refused.append(f"line {number}: {error}")
                continue
            if reason := reader.policy.refusal(event["action"], event.get("project")):
                skipped.append(f"line {number}: {reason}")
            captured += len(capture_events(reader, [event]))
    emit({"captured": captured, "refused": refused, "skipped": skipped})
    for label, lines in () if flags.as_json else (("refused", refused), ("skipped", skipped)):
        for message in lines:
            print(f"{label} {one_line(message)}", file=sys.stderr)
    say(f"Captured {count(captured, 'event')}.")
    raise typer.Exit(1 if refused else 0)


def query(
    task: Annotated[str, typer.Argument(help="A short description of the task.")],
    agent: Annotated[str, typer.Option(help="The agent that is about to dispatch.")],
    project: ProjectOption = None,
    stacks: StacksOption = None,
) -> None:
    """Ask who should do a task: short_circuit, verify or deliberate, with the reasons."""
    with open_vault() as reader:
        answer = instincts.query(
            Live(reader), task, agent, *project_here(project, stacks), for_agent=is_screened()
        )
    emit(answer.as_json())
    named = {"skill": answer.skill, "MCP": answer.mcp}
    tools = [f"{kind} {name}" for kind, name in named.items() if name]
    choice = f" → {', '.join([answer.target, *tools])}" if answer.target else ""
    say(answer.decision + choice + ("" if answer.matches else f": {answer.reason}"))
    rows = [(m.instinct_id, m.target, f"{m.effective:.3f}", m.reason) for m in answer.matches]
    print_table(("instinct", "target", "effective", "reason"), rows)
    for pattern in answer.patterns:
        record = f"{pattern['successes']} of {pattern['samples']}"
        say(f"pattern: {' → '.join(pattern['chain'])} ({record} succeeded)")


def mcp() -> None:
    """Serve the current folder's project to an agent over MCP, on standard input and output.

    The tools query, give rules, patterns and certified experience, record dispatches, note the
    rules that you state and suggest others. None can approve or promote.
    """
    from vaultbrain.session.mcp import Server  # Loads pydantic.

    Server(flags.vault, os.getcwd()).run()
