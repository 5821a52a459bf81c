"""`validate`, `audit` and `check-instincts`: checks of a vault, and of a project's own file."""

from dataclasses import asdict
from typing import Annotated

import typer

from vaultbrain.commands.options import located, option
from vaultbrain.commands.output import emit, progress, say, warn
from vaultbrain.records.text import count


def validate(
    files: Annotated[list[str] | None, typer.Argument(help="Default: the whole vault.")] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Check what is staged, as the hook does.")
    ] = False,
) -> None:
    """Check schemas, duplicate ids, edited numbers, widened scope, seeds, ledger and secrets."""
    from vaultbrain.curation import validate as validation

    if staged and files:
        raise typer.BadParameter("--staged checks all that is staged, and takes no files")
    location = located()
    problems = validation.staged(location) if staged else validation.on_disk(location, files or [])
    emit({"ok": not problems, "problems": [problem._asdict() for problem in problems]})
    say(*problems)
    if not (problems or staged):
        say("No problems.")
    raise typer.Exit(1 if problems else 0)


def audit(
    since: Annotated[
        str | None, option("COMMIT", "Trust this commit; check only what is new.")
    ] = None,
    online: Annotated[
        bool, typer.Option("--online", help="Ask the forge about each approval too.")
    ] = False,
) -> None:
    """Recompute every number and check every promotion, over the whole commit graph.

    Without signed approvals or --online, this proves consistency and not who did what.
    """
    from vaultbrain.curation import audit as walk

    with progress() as doing:
        result = walk.audit(located(), since, online=online, progress=doing)
    emit({"ok": not result.faults} | asdict(result))
    checked = f"{count(result.commits, 'commit')} and {count(result.runs, 'run')}"
    found = count(len(result.faults), "fault") if result.faults else "no fault"
    say(*result.faults, *result.unchecked, f"Audited {checked}: {found}.")
    if result.faults:
        say("History keeps a fault. Once it is mended, audit with --since the mending commit.")
    raise typer.Exit(1 if result.faults else 0)


def check_instincts(
    files: Annotated[
        list[str] | None, typer.Argument(help="Default: this project's .agents/instincts.yaml.")
    ] = None,
) -> None:
    """Check a project's .agents/instincts.yaml. It needs no vault and changes nothing."""
    from vaultbrain.commands.check_workflow import commands_defused
    from vaultbrain.exchange.project_faults import examine

    with commands_defused():
        inspections = examine(files or [])
        problems = [problem for each in inspections for problem in each.problems]
        warn(*(str(warning) for each in inspections for warning in each.warnings))
        emit([problem._asdict() for problem in problems])
        read = count(sum(each.is_there for each in inspections), "file")
        tried = [noun for each in inspections for noun in each.tried]
        parts = ", ".join(count(tried.count(n), n) for n in ("check", "example", "quote"))
        say(*([*map(str, problems)] or [f"{read} checked: fine. Tried {parts}."]))
    raise typer.Exit(1 if problems else 0)
