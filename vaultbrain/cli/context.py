"""`context`: what an agent is told in a project."""

import os
from typing import Annotated

import typer

from vaultbrain.cli import common
from vaultbrain.rules.context import build_context
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader

app = typer.Typer()


@app.command()
def context(
    task_text: Annotated[
        str | None, typer.Argument(metavar="[TASK]", help="Rank by relevance to this task.")
    ] = None,
    project: common.ProjectOption = None,
    task: Annotated[str | None, typer.Option(help="The same as TASK.")] = None,
    agent: Annotated[str | None, typer.Option(help="Give only this agent's seeds.")] = None,
    path: Annotated[
        str | None, typer.Option(help="Where the agent works, from the project's root.")
    ] = None,
    budget: Annotated[int | None, typer.Option(min=0, help="The most characters to print.")] = None,
    stacks: common.StacksOption = None,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Print the rules and seeds that an agent is given, ranked and within a budget."""
    name, known_stacks = common.project_here(project, stacks)
    here = identify(".")
    with Reader(common.located(vault)) as reader:
        # The folder's own rules file speaks only for the folder's own project.
        names = map(reader.policy.project, (here.name, os.path.basename(here.root)))
        root = here.root if reader.policy.project(name) in names else None
        given = build_context(
            reader, name, known_stacks, task or task_text, agent, root, path, budget
        )
    for warning in given.warnings:
        common.warn(warning)
    if as_json:
        common.print_json(given.as_json())
    elif given.text:
        print(given.text)
    elif given.omitted:
        common.warn("nothing fits the budget; raise it with --budget")
