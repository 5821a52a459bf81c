"""`heartbeat` and `compact`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vaultbrain.commands.common import (
    DryRunOption,
    JsonOption,
    VaultOption,
    located,
    print_json,
    print_table,
    progress,
    warn,
)
from vaultbrain.curation import heartbeat as runner
from vaultbrain.curation import sync as syncing
from vaultbrain.curation.curator import curate_and_push
from vaultbrain.curation.heartbeat import Report
from vaultbrain.errors import VaultError
from vaultbrain.records import clock
from vaultbrain.records.digest import canonical
from vaultbrain.records.text import cell, count, inert, one_line
from vaultbrain.store.merging import Side

Push = Annotated[
    bool, typer.Option("--push", help="Collect teammates' events, push, and open pull requests.")
]
Force = Annotated[
    bool,
    typer.Option("--force", help="Go on even if much would be archived, or a run was reverted."),
]
Summary = Annotated[Path | None, typer.Option(help="Append a Markdown report to this file.")]


def heartbeat(
    context: typer.Context,
    push: Push = False,
    dry_run: DryRunOption = False,
    force: Force = False,
    summary: Summary = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn new events into instincts and rules, a commit per stage; then settle and propose.

    As `compact` it runs two deep stages more: complete aliases, and merge duplicates.
    """
    curate = curate_and_push if push else runner.heartbeat
    compact = context.command.name == "compact"
    with progress() as say:
        options = runner.Options(clock.current(), dry_run, force, compact=compact, progress=say)
        report = curate(located(vault), options)
    if summary:
        with summary.open("a", encoding="utf-8") as file:
            file.write(_markdown(report))
    if as_json:
        print_json(report.as_json())
    else:
        _print_report(report)
    if report.failed:
        raise typer.Exit(1)


def _print_report(report: Report) -> None:
    for line in report.set_aside:
        warn(f"set aside {line}")
    warn(*report.warnings)
    if report.diff:
        print(report.diff)
    if report.commits:
        rows = [(made.commit[:8], made.stage, made.subject) for made in report.commits]
        print_table(("commit", "stage", "subject"), rows)
    for line in report.published:
        print(line)
    print(_outcome(report))


def _outcome(report: Report) -> str:
    if not report.commits:
        return "Nothing new."
    made = f"{count(report.events, 'event')}, {count(len(report.commits), 'commit')}"
    if report.diff is None:
        return f"Run {report.run}: {made}."
    return f"Dry run, nothing changed: {made}."


def _markdown(report: Report) -> str:
    lines = ["## vaultbrain", "", _outcome(report), ""]
    if report.commits:
        lines += ["| Commit | Stage | Subject |", "|---|---|---|"]
        lines += [f"| {c.commit[:12]} | {c.stage} | {cell(c.subject)} |" for c in report.commits]
    sections = {
        "Pull requests": report.published,
        "Warnings": report.warnings,
        "Set aside": report.set_aside,
    }
    for title, entries in sections.items():
        if entries:
            lines += ["", f"### {title}", "", *(f"- {inert(entry)}" for entry in entries[:50])]
    return "\n".join(lines) + "\n\n"


_MOST_NEWS = 50


def sync(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the events that would leave this machine.")
    ] = False,
    replay: Annotated[
        bool, typer.Option("--replay", help="Also put a pull request's branch on top of main.")
    ] = False,
    keep: Annotated[
        Side | None, typer.Option(help="Whose words stand where your edit clashes with another.")
    ] = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Push this clone's events to a feed branch of its own, and catch up with the team."""
    location = located(vault)
    with progress() as say:
        say("syncing")
        before = syncing.given(location)
        synced = syncing.sync(location, clock.current(), dry_run=dry_run, replay=replay, keep=keep)
        rules = syncing.between(before, syncing.given(location) if synced.updated else before)
    if as_json:
        print_json(asdict(synced) | {"rules": asdict(rules)})
    else:
        _print_synced(synced, rules, dry_run)
    if synced.conflict:
        raise VaultError(synced.conflict)


def _print_synced(synced: syncing.Synced, rules: syncing.News, dry_run: bool) -> None:
    for line in synced.set_aside:
        warn(f"set aside {line}")
    warn(*synced.warnings)
    for path in synced.unshared_notes:
        warn(f"{path} is not shared; commit it, then push or open a pull request")
    waiting = count(len(synced.events), "event")
    if dry_run:
        for event in synced.events:
            print(canonical(event))
        print(f"Dry run: {waiting} would go to {synced.branch}.")
        return
    print(
        f"{waiting} on {synced.branch}, for the curator." if synced.events else "Nothing to send."
    )
    if synced.updated:
        print("Caught up with the team.")
    _print_news(rules)
    if synced.waiting_edits:
        print(
            f"Not caught up yet, so as to keep your edit of {', '.join(synced.waiting_edits)}: the "
            "remote has yet to curate the events that it builds on. After its next "
            "`heartbeat --push`, run `vaultbrain sync` again."
        )
    elif synced.unpushed_commits and not synced.conflict:
        ahead = count(synced.unpushed_commits, "commit")
        print(f"{ahead} here and not on the remote: `git push`, or open a pull request.")


def _print_news(rules: syncing.News) -> None:
    rows = [
        (what, entry["id"], entry["project"], entry["rule"] + _difference(entry))
        for what, entries in asdict(rules).items()
        if what not in ("replaced", "judged")
        for entry in entries
    ]
    if rows:
        print_table(("rule", "id", "project", "words"), rows[:_MOST_NEWS])
    if len(rows) > _MOST_NEWS:
        print(f"And {len(rows) - _MOST_NEWS} more; see `vaultbrain rules list`.")
    for entry in rules.judged[:_MOST_NEWS]:
        print(one_line(f'Review {entry["verdict"]} your "{entry["rule"]}" ({entry["id"]}).'))
    if rules.judged:
        print("Drop your words, or keep them as personal: `vaultbrain rules review`.")
    for entry in rules.replaced[:_MOST_NEWS]:
        warn(
            f'the team\'s copy of {entry["id"]} no longer has your words: "{entry["rule"]}". '
            f"Your agents keep yours; to offer them again, `vaultbrain rules edit {entry['id']}`"
        )


def _difference(entry: dict[str, str]) -> str:
    if "was" not in entry:
        return ""
    return (
        " (where or how it applies)" if entry["was"] == entry["rule"] else f" (was: {entry['was']})"
    )
