"""`stats` and `dashboard`: a vault's figures, in the terminal or on a page."""

import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from vaultbrain.commands.common import (
    JsonOption,
    VaultOption,
    located,
    open_vault,
    print_json,
    print_table,
)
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
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Show how many rules hold and how they are kept, and how dispatches go."""
    with open_vault(vault) as reader:
        found = vault_stats.stats(reader)
    chosen = vault_stats.scoped(found, agent)
    headlines = figures.headlines(chosen)
    if as_json:
        print_json(found if agent is None else chosen)
    elif agent is None:
        _print_lines(summary_lines(found["rules"], found["ruleUsage"], chosen["pendingReviews"]))
        if any((lapses := found["ruleUsage"]["rules"]).values()):
            counted = (f"{lapses[name]:,} {words}" for name, words in vault_stats.LAPSES.items())
            _print_lines([("Of the rules", ", ".join(counted))])
        _print_tables(_projects_table(found), _usage_table(found))
        if headlines:
            print()
            _print_dispatches(headlines, chosen, found["perGod"])
        if chosen["dispatchCount"]:
            advice = figures.strategy_line(found["currentStrategy"], found["recommendedStrategy"])
            print(f"\n{advice}\n{found['strategyReasoning']}")
    elif headlines:
        reviews = ("Reviews", f"{chosen['pendingReviews']:,} pending")
        _print_dispatches([*headlines, reviews], chosen, {})


def _print_dispatches(
    headlines: Iterable[tuple[str, str]], shown: Fields, per_agent: Mapping[str, Fields]
) -> None:
    _print_lines(headlines)
    _print_tables(
        figures.agents_table(per_agent),
        figures.top_table("Most used", shown["topBySamples"]),
        figures.top_table("Most confident", shown["topByConfidence"]),
    )


def _print_lines(lines: Iterable[tuple[str, str]]) -> None:
    for label, text in lines:
        print(f"{label:<15}{text}")


def _print_tables(*tables: Table) -> None:
    for table in tables:
        if table.rows:
            print(f"\n{table.title}")
            print_table(table.columns, table.rows)


def _projects_table(stats: Fields) -> Table:
    rows = [(name, number(rules)) for name, rules in stats["rules"]["perProject"].items()]
    return Table("Projects", ("Project", "Rules in force"), rows)


def _usage_table(stats: Fields) -> Table:
    rows = [
        (each["id"], *(number(each[name]) for name in COUNTS), each["rule"])
        for each in stats["ruleUsage"]["mostBroken"]
    ]
    return Table("Rules most often broken, then stopped or restated", ("Id", *COUNTS, "Rule"), rows)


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
    as_json: JsonOption = False,
    vault: VaultOption = None,
) -> None:
    """Write the dashboard as one page that works offline, or serve it."""
    if serve and out:
        raise typer.BadParameter("give --out or --serve, not both")
    if port is not None and not serve:
        raise typer.BadParameter("--port needs --serve")
    if serve:
        _serve(located(vault), _PORT if port is None else port, show, as_json)
        return
    with open_vault(vault) as reader:
        path = page.write(reader, out, partial(_history, reader.location))
    _announce({"path": path, "url": Path(path).as_uri()}, f"Wrote {path}", show, as_json)


def _history(vault: Location, project: Project) -> dict[str, Any]:
    from vaultbrain.commands.check import rules_here
    from vaultbrain.commands.check_history import Past

    rules = [rule for rule in rules_here(project, vault.root) if not rule.get("personal")]
    return Past(project, rules, _COMMITS_CHECKED if rules else 0).as_data()


def _serve(location: Location, port: int, show: bool, as_json: bool) -> None:
    past = partial(_history, location)
    with Server(location, port, past) as server, suppress(KeyboardInterrupt):
        _announce({"url": server.url}, f"Serving {server.url} until Ctrl-C", show, as_json)
        server.serve_forever()


def _announce(place: dict[str, str], line: str, show: bool, as_json: bool) -> None:
    if as_json:
        print_json(place)
    else:
        print(line)
    sys.stdout.flush()  # A server goes on running.
    if show:
        typer.launch(place["url"])
