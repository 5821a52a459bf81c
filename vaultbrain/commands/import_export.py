"""`import` and `export`: rules in other tools' formats."""

import difflib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from vaultbrain.commands import flags
from vaultbrain.commands.options import (
    DryRunOption,
    ProjectOption,
    StacksOption,
    open_vault,
    project_here,
)
from vaultbrain.commands.output import emit, print_table, say, warn
from vaultbrain.curation.context import waiting_notice
from vaultbrain.exchange.exporting import Export, Output, add_to_reflect
from vaultbrain.exchange.importing import import_path
from vaultbrain.exchange.sources import Report
from vaultbrain.records.text import count, did, one_line, sentence
from vaultbrain.store.projects import identify

_MOST_ROWS = 15


def import_files(
    path: Annotated[
        Path | None,
        typer.Argument(help="A file or a folder. Default: this project's instruction files."),
    ] = None,
    project: ProjectOption = None,
    stacks: StacksOption = None,
    personal: Annotated[
        bool, typer.Option("--personal", help="Keep the rules on this machine.")
    ] = False,
    dry_run: DryRunOption = False,
) -> None:
    """Bring in AGENTS.md and its kin, ECC files, .agents/instincts.yaml, and Olympus files."""
    project, stacks = project_here(project, stacks)
    with open_vault() as reader:
        report = import_path(reader, path, project, stacks, dry_run=dry_run, personal=personal)
    # Read afresh, as a hook would, so that the hooks find their caches made.
    with open_vault() as reader:
        waiting = "" if dry_run else waiting_notice(reader, project, stacks)
    if flags.as_json:
        report.warnings += [waiting] if waiting else []
        emit({"project": project, "dry_run": dry_run} | _import_json(report))
    else:
        _print_import(report, project, dry_run, waiting)
    raise typer.Exit(int(report.refused))


def export(
    form: Annotated[
        Literal["instincts", "block", "ecc", "reflect", "cursor", "copilot", "claude"] | None,
        typer.Option(
            "--format",
            case_sensitive=False,
            help="Default: .agents/instincts.yaml, and the files for clients that are there.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "--output", "-o", help="The file, or the folder, to write."),
    ] = None,
    project: ProjectOption = None,
    stacks: StacksOption = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail if a file is stale.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Overwrite edits that were not imported.")
    ] = False,
    dry_run: DryRunOption = False,
) -> None:
    """Write a project's rules into its checkout. Run it anywhere in the project."""
    if out and out.suffix.lower() == ".json":
        raise typer.BadParameter("an export is YAML or Markdown; for JSON use `rules list --json`")
    if out and not form:
        form = "block" if out.suffix.lower() == ".md" else "instincts"
    project, stacks = project_here(project, stacks)
    with open_vault() as reader:
        project, root = reader.policy.project(project), Path(identify(".").root)
        outputs = Export(reader, project, stacks, root, force).outputs(form, out)
    writes = not (check or dry_run)
    for output in outputs:
        if writes and output.stale:
            output.write()
    failures = add_to_reflect(outputs) if writes and form == "reflect" else None
    files = [_reported(output, project, writes, dry_run) for output in outputs]
    if not outputs:
        say("Nothing to write: no rule is promoted past its project. See `rules promote`.")
    reflect = {"reflect_ran": failures is not None, "failures": failures or []}
    emit({"project": project, "files": files} | reflect)
    warn(*(failures or ()))
    out_of_date = any(output.stale or output.warnings for output in outputs)
    raise typer.Exit(int(bool(failures) or (check and out_of_date)))


def _import_json(report: Report) -> dict[str, Any]:
    return {
        **{status: report.count(status) for status in ("added", "updated", "removed", "unchanged")},
        "records": [
            {"kind": kind, "status": status, "id": name, "text": text, **place._asdict()}
            | ({"kind": "rule", "given": given} if kind == "section" else {})
            for kind, status, name, text, place, given in report.taken
            if kind != "event"
        ],
        "skipped": [
            {**place._asdict(), "reason": reason, "refused": fault}
            for place, reason, fault in report.skipped
        ],
        "warnings": report.warnings,
    }


def _print_import(report: Report, project: str, dry_run: bool, waiting: str) -> None:
    sections = Counter((item.place.path, item.given) for item in report.taken if item.given)
    files = [(path, number, given) for (path, given), number in sections.items()]
    _print_some(("file", "sections", "given"), files)
    changed = [
        (item.id, item.status, item.text)
        for item in report.taken
        if item.kind in ("rule", "instinct") and item.status in ("added", "updated")
    ]
    _print_some(("id", "change", "text"), changed)
    passed = [each for each in report.skipped if not each.fault]
    for place, reason, fault in [*passed[:_MOST_ROWS], *(s for s in report.skipped if s.fault)]:
        where = place.path + (f", line {place.line}" if place.line else "")
        where += f" ({place.name})" if place.name else ""
        typer.echo(one_line(f"{'refused' if fault else 'skipped'}: {where}: {reason}"), err=True)
    _say_more(passed)
    warn(*report.warnings)
    verbs = {"added": "would add", "updated": "would update", "removed": "would remove"}
    parts = [
        did(verb if dry_run else status, report.count(status, kind), kind)
        for status, verb in verbs.items()
        for kind in ("section", "rule", "instinct", "event")
    ]
    rest = f"{report.count('unchanged'):,} unchanged, {len(report.skipped):,} skipped"
    say(f"{sentence(parts) or 'Nothing new'} for {project}; {rest}.")
    if sections:
        print("Sections follow their files and stay on this machine. A client gets those it lacks.")
    if waiting:
        print(waiting)


def _print_some(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print_table(headings, rows[:_MOST_ROWS])
    _say_more(rows)


def _say_more(items: Sequence[object]) -> None:
    if len(items) > _MOST_ROWS:
        print(f"…and {len(items) - _MOST_ROWS:,} more; --json lists all.")


def _reported(output: Output, project: str, writes: bool, show_diff: bool) -> dict[str, Any]:
    """Say what became of a file, and return the same for `--json`."""
    status, cure = "unchanged", ""
    if output.stale and writes:
        status = "removed" if output.new is None else "written"
    elif output.stale:
        status, cure = "stale", "; run `vaultbrain export` with the same options"
    say(f"{output.path}: {status}, {count(output.rules, 'rule')} for {project}{cure}")
    if output.loaded_by is not None and output.new:
        say(f"  Loaded by {', '.join(output.loaded_by) or 'no client by itself'}.")
    if output.note:
        say(f"  Not needed: {output.note}.")
    warn(*output.warnings)
    if show_diff and not flags.as_json:
        old, new = ((data or b"").decode().splitlines() for data in (output.old, output.new))
        for line in list(difflib.unified_diff(old, new, lineterm=""))[2:]:
            print("".join(filter(str.isprintable, line)))
    facts = {"rules": output.rules, "warnings": output.warnings, "loaded_by": output.loaded_by}
    return {"path": str(output.path), "status": status} | facts
