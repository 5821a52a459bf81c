"""`vaultbrain check`: hold uncommitted work, a commit, a branch or history against the rules."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import Annotated

import typer

from vaultbrain.checks import report as reports
from vaultbrain.checks.diffs import Repository
from vaultbrain.commands import check_workflow, flags
from vaultbrain.commands.output import emit, say, warn
from vaultbrain.errors import VaultError
from vaultbrain.records.foreign import PROJECT_FILE
from vaultbrain.records.layout import hook_text
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import count, one_line
from vaultbrain.rules import project_rules
from vaultbrain.store.location import open_location, run_git
from vaultbrain.store.projects import Project, identify, vault_if_any


def check(
    staged: Annotated[bool, typer.Option("--staged", help="Check what is staged.")] = False,
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Check HEAD since it left REF, with the rules of REF."),
    ] = None,
    history: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Check the last N commits, and stored sessions."),
    ] = None,
    install: Annotated[
        bool, typer.Option("--install", help="Add the commit hook and a workflow to this project.")
    ] = False,
    guide: Annotated[
        bool, typer.Option("--guide", help="Print how an agent turns written rules into checks.")
    ] = False,
) -> None:
    """Check uncommitted work against the project's rules.

    Exits 1 if a guarded rule is broken. Other breaches are warnings.
    """
    if staged + install + guide + (base is not None) + (history is not None) > 1:
        raise typer.BadParameter("give only one of --staged, --base, --history, --install, --guide")
    project = identify(".")
    if guide:
        print(hook_text("check-guide.md"), end="")
    elif install:
        from vaultbrain.commands.check_install import install_in

        install_in(project.root)
    elif history is not None:
        from vaultbrain.commands.check_history import Past

        with check_workflow.commands_defused():
            past = Past(project, rules_here(project, flags.vault), history)
            emit(past.as_data())
            say(*past.lines())
    else:
        _check_change(project, staged, base)


def _check_change(project: Project, staged: bool, base: str | None) -> None:
    repository, proposed = Repository(project.root), []
    with check_workflow.commands_defused():
        if base is None:
            diffs = repository.staged() if staged else repository.uncommitted()
            rules = rules_here(project, flags.vault)
        else:
            diffs = repository.since(base)
            at_base = project_rules.read(partial(repository.file_at, base))
            rules = project_rules.to_check(_sound(at_base, f"the rules of {one_line(base)}"))
            proposed = check_workflow.proposed_checks(repository, base)
        report = reports.check(rules, repository, diffs)
        more = {} if base is None else {"proposed": [each.as_data() for each in proposed]}
        emit(report.as_data(report.rules) | more)
        say(*_lines(report, len(diffs[0].files), base), *report.remarks())
        warn(*report.warnings())
        for each in proposed:
            say("", *each.lines())
    check_workflow.publish(report, proposed, project.root)
    if report.fails:
        sys.exit(1)


def rules_here(project: Project, vault: str | None) -> list[Rule]:
    """Those of the checkout, and of the vault if there is one."""
    own = _sound(project_rules.in_checkout(project.root), "the project's rules")
    is_missing = not os.path.exists(os.path.join(project.root, PROJECT_FILE))
    if is_missing and run_git(project.root, "ls-files", "-t", PROJECT_FILE).startswith("S"):
        raise VaultError("this checkout lacks the rules; run `git sparse-checkout add .agents`")
    if not (root := vault_if_any(vault)):
        return project_rules.to_check(own)
    from vaultbrain.rules import reading, visibility
    from vaultbrain.store.reader import Reader

    with Reader(open_location(root)) as reader:
        known = reading.all_rules(reader, True, reader.policy.project(project.name))
        given = visibility.given_rules(reader, project.name, project.stacks, known)
    return project_rules.to_check(own, given, known)


def _sound(found: project_rules.ProjectRules, whose: str) -> list[Rule]:
    if found.problems:
        problems = "".join(f"\n{one_line(problem)}" for problem in found.problems)
        raise VaultError(f"nothing was checked, because {whose} cannot be read:{problems}")
    return found.rules


def _lines(report: reports.Report, files: int, base: str | None) -> Iterator[str]:
    for breach in report.breaches:
        yield f"{breach.place}: {breach.title}"
        if breach.text:
            yield f"  | {breach.text}"
    scope = f"{count(files, 'changed file')}, {count(len(report.rules), 'check')}"
    if guarded := sorted({each.rule["id"] for each in report.breaches if each.is_guarded}):
        yield f"{count(len(report.breaches), 'breach')} ({scope}). Guarded: {', '.join(guarded)}."
        yield "Mend it, or put `vaultbrain: allow ID REASON` in a comment on or above the line."
    elif report.breaches:
        yield f"{count(len(report.breaches), 'warning')} ({scope})."
    elif report.rules:
        yield f"No breach ({scope})."
    elif base:
        yield f"{base} has no check yet; one counts once it is merged."
    else:
        yield "No rule has a check for diffs; `vaultbrain check --guide` says how to write one."
