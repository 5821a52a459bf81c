"""`stats` and `dashboard`: a vault's figures, in the terminal or on a page."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from vaultbrain.commands.options import located, open_vault
from vaultbrain.commands.output import emit, print_table, say
from vaultbrain.dashboard import page
from vaultbrain.dashboard import stats as vault_stats
from vaultbrain.dashboard.server import Server
from vaultbrain.instincts import figures
from vaultbrain.instincts.figures import Fields
from vaultbrain.records.actions import COUNTS
from vaultbrain.records.formats import number
from vaultbrain.review.subjects import Table
from vaultbrain.rules.rulebook import summary_lines
from vaultbrain.store.location import Location
from vaultbrain.store.projects import Project

_PORT = 7317
_COMMITS_CHECKED = 200


def stats(
    agent: Annotated[str | None, typer.Option(help="Show this agent's figures alone.")] = None,
) -> None:
    """Show how many rules hold and how they are kept, and how dispatches go."""
    with open_vault() as reader:
        found = vault_stats.stats(reader)
    chosen = vault_stats.scoped(found, agent)
    emit(found if agent is None else chosen)
    headlines = figures.headlines(chosen)
    if agent is None:
        _print_rules(found)
        if headlines:
            say("")
            _print(headlines, figures.agents_table(found["perGod"]), *_dispatch_tables(chosen))
        if chosen["dispatchCount"]:
            advice = figures.strategy_line(found["currentStrategy"], found["recommendedStrategy"])
            say("", advice, found["strategyReasoning"])
    elif headlines:
        reviews = ("Reviews", f"{chosen['pendingReviews']:,} pending")
        _print([*headlines, reviews], *_dispatch_tables(chosen))


def _print_rules(found: Fields) -> None:
    rules, used = found["rules"], found["ruleUsage"]
    lines = [*summary_lines(rules, used, found["aggregate"]["pendingReviews"])]
    if any(used["rules"].values()):
        counted = (f"{used['rules'][name]:,} {words}" for name, words in vault_stats.LAPSES.items())
        lines.append(("Of the rules", ", ".join(counted)))
    projects = [(name, number(in_force)) for name, in_force in rules["perProject"].items()]
    worst = [
        (r["id"], *(number(r[name]) for name in COUNTS), r["rule"]) for r in used["mostBroken"]
    ]
    _print(
        lines,
        Table("Projects", ("Project", "Rules in force"), projects),
        Table("Rules most often broken, then stopped or restated", ("Id", *COUNTS, "Rule"), worst),
    )


def _dispatch_tables(shown: Fields) -> Iterator[Table]:
    yield figures.top_table("Most used", shown["topBySamples"])
    yield figures.top_table("Most confident", shown["topByConfidence"])


def _print(lines: Iterable[tuple[str, str]], *tables: Table) -> None:
    say(*(f"{label:<15}{text}" for label, text in lines))
    for table in tables:
        print_table(table.columns, table.rows, table.title)


def dashboard(
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", dir_okay=False, help="Default: a file in the vault's Git directory."
        ),
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Serve it on loopback.")] = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help=f"With --serve. Default: {_PORT}; 0 is any free one."),
    ] = None,
    show: Annotated[bool, typer.Option("--open", help="Open it in the browser.")] = False,
) -> None:
    """Write the dashboard as one page that works offline, or serve it."""
    if serve and out:
        raise typer.BadParameter("give --out or --serve, not both")
    if port is not None and not serve:
        raise typer.BadParameter("--port needs --serve")
    past = partial(_history, location := located())
    if serve:
        server = Server(location, _PORT if port is None else port, past)
        with server, suppress(KeyboardInterrupt):
            _announce({"url": server.url}, f"Serving {server.url} until Ctrl-C", show)
            server.serve_forever()
    else:
        with open_vault() as reader:
            path = page.write(reader, out, past)
        _announce({"path": path, "url": Path(path).as_uri()}, f"Wrote {path}", show)


def _history(vault: Location, project: Project) -> dict[str, Any]:
    from vaultbrain.commands.check import rules_here
    from vaultbrain.commands.check_history import Past

    rules = [rule for rule in rules_here(project, vault.root) if not rule.get("personal")]
    return Past(project, rules, _COMMITS_CHECKED if rules else 0).as_data()


def _announce(place: dict[str, str], line: str, show: bool) -> None:
    emit(place)
    say(line)
    sys.stdout.flush()  # A server goes on running.
    if show:
        typer.launch(place["url"])
