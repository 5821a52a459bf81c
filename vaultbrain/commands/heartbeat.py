"""`heartbeat`, `compact` and `sync`: curate what is new, and share it."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vaultbrain.commands import flags
from vaultbrain.commands.options import DryRunOption, located
from vaultbrain.commands.output import emit, print_table, progress, say, warn
from vaultbrain.curation import heartbeat as runner
from vaultbrain.curation import sync as syncing
from vaultbrain.curation.curator import curate_and_push, curate_here
from vaultbrain.curation.news import News, rule_news
from vaultbrain.errors import VaultError
from vaultbrain.records import clock
from vaultbrain.records.digest import canonical
from vaultbrain.records.text import cell, count, inert
from vaultbrain.store.merging import Side
from vaultbrain.store.reader import Reader

_MOST_LISTED = 50

Push = Annotated[
    bool, typer.Option("--push", help="Collect teammates' events, push, and open pull requests.")
]
Force = Annotated[
    bool,
    typer.Option("--force", help="Go on even if much would be archived, or a run was reverted."),
]


def heartbeat(
    context: typer.Context,
    push: Push = False,
    dry_run: DryRunOption = False,
    force: Force = False,
    summary: Annotated[
        Path | None, typer.Option(help="Append a Markdown report to this file.")
    ] = None,
) -> None:
    """Turn new events into instincts and rules, a commit per stage; then settle and propose.

    As `compact` it runs two deep stages more: complete aliases, and merge duplicates.
    """
    curate = curate_and_push if push else runner.heartbeat
    compact = context.command.name == "compact"
    with progress() as doing:
        report = curate(located(), runner.Options(clock.current(), dry_run, force, compact, doing))
    made = f"{count(report.events, 'event')}, {count(len(report.commits), 'commit')}"
    outcome = f"Dry run, nothing changed: {made}." if dry_run else f"Run {report.run}: {made}."
    if not report.commits:
        outcome = "Nothing new."
    if summary:
        with summary.open("a", encoding="utf-8") as file:
            file.write(_markdown(report, outcome))
    emit(report.as_json())
    warn(*(f"set aside {line}" for line in report.set_aside), *report.warnings)
    if report.diff and not flags.as_json:
        print(report.diff)
    rows = [(each.commit[:8], each.stage, each.subject) for each in report.commits]
    print_table(("commit", "stage", "subject"), rows)
    say(*report.published, outcome)
    raise typer.Exit(1 if report.failed else 0)


def curate_now(reader: Reader) -> bool:
    """Carry out what a command has recorded. False if that is left to the team's curator."""
    if report := curate_here(reader.location, reader.now):
        warn(*report.warnings)
    return report is not None


def _markdown(report: runner.Report, outcome: str) -> str:
    lines = ["## vaultbrain", "", outcome, ""]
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
            lines += ["", f"### {title}", "", *(f"- {inert(e)}" for e in entries[:_MOST_LISTED])]
    return "\n".join(lines) + "\n\n"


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
) -> None:
    """Push this clone's events to a feed branch of its own, and catch up with the team."""
    location = located()
    with progress("syncing"), rule_news(location) as news:
        synced = syncing.sync(location, clock.current(), dry_run=dry_run, replay=replay, keep=keep)
    emit(asdict(synced) | {"rules": asdict(news)})
    warn(*(f"set aside {line}" for line in synced.set_aside), *synced.warnings)
    for path in synced.unshared_notes:
        warn(f"{path} is not shared; commit it, then push or open a pull request")
    events = count(len(synced.events), "event")
    if not dry_run:
        sent = f"{events} on {synced.branch}, for the curator."
        say(sent if synced.events else "Nothing to send.")
        _tell_catching_up(synced)
        _tell_news(news)
    elif not flags.as_json:  # Not through `say`, since these must be exactly what would leave.
        for event in synced.events:
            print(canonical(event))
        print(f"Dry run: {events} would go to {synced.branch}.")
    if synced.conflict:
        raise VaultError(synced.conflict)


def _tell_catching_up(synced: syncing.Synced) -> None:
    if synced.updated:
        say("Caught up with the team.")
    if synced.waiting_edits:
        say(
            f"Not caught up yet, so as to keep your edit of {', '.join(synced.waiting_edits)}: the "
            "remote has yet to curate the events that it builds on. After its next "
            "`heartbeat --push`, run `vaultbrain sync` again."
        )
    elif synced.unpushed_commits and not synced.conflict:
        ahead = count(synced.unpushed_commits, "commit")
        say(f"{ahead} here and not on the remote: `git push`, or open a pull request.")


def _tell_news(news: News) -> None:
    rows = []
    for what, entries in (("came", news.came), ("changed", news.changed), ("went", news.went)):
        for entry in entries:
            words = entry["rule"]
            if was := entry.get("was"):
                words += " (where or how it applies)" if was == words else f" (was: {was})"
            rows.append((what, entry["id"], entry["project"], words))
    print_table(("rule", "id", "project", "words"), rows[:_MOST_LISTED])
    if len(rows) > _MOST_LISTED:
        say(f"And {len(rows) - _MOST_LISTED} more; see `vaultbrain rules list`.")
    for entry in news.judged:
        say(f'Review {entry["verdict"]} your "{entry["rule"]}" ({entry["id"]}).')
    if news.judged:
        say("Drop your words, or keep them as personal: `vaultbrain rules review`.")
    for entry in news.replaced:
        warn(
            f'the team\'s copy of {entry["id"]} no longer has your words: "{entry["rule"]}". '
            f"Your agents keep yours; to offer them again, `vaultbrain rules edit {entry['id']}`"
        )
