"""`list`, `show` and `why`: records of any kind."""

from typing import Annotated, Any

import typer

from vaultbrain.commands import flags
from vaultbrain.commands.options import open_vault
from vaultbrain.commands.output import emit, print_table, say, warn
from vaultbrain.commands.rules_output import report_list, rules_in
from vaultbrain.curation import why as story
from vaultbrain.instincts import files
from vaultbrain.records.instinct import Instinct
from vaultbrain.records.yaml_text import dump_yaml
from vaultbrain.rules import usage, visibility

Name = Annotated[
    str, typer.Argument(metavar="ID", help="A record's id; AGENT/ID if agents share it.")
]


def list_records(
    agent: Annotated[str | None, typer.Option(help="Only this agent's instincts.")] = None,
    project: Annotated[str | None, typer.Option(help="Only those that can show there.")] = None,
    archived: Annotated[
        bool, typer.Option("--archived", "--all", help="Include the archived and superseded.")
    ] = False,
) -> None:
    """List rules, then instincts. --json gives instincts alone; `rules list --json`, rules."""
    with open_vault() as reader:
        found = files.instincts(reader, agent, project, archived)
        if visibility.is_screened():  # The others hold phrases from teammates' tasks.
            found = [instinct for instinct in found if instinct["source"] == "seed"]
        warn(*reader.unreadable())
        emit(found)
        with_rules = agent is None and not flags.as_json
        rules = rules_in(reader, project, None, archived) if with_rules else []
        if rules:
            report_list(rules, usage.current(reader))
    if found:
        if rules:
            print()
        _print_instincts(found)
    elif agent is not None:
        say(f"{agent} has no instincts; `vaultbrain stats` lists the agents.")
    elif not rules:
        say('No rules yet. Correct your agent, or: vaultbrain rules add "Use pnpm, not npm"')


def show(name: Name) -> None:
    """Show an instinct, rule, pattern or experience record, with its numbers as of now."""
    with open_vault() as reader:
        record = story.record(reader, name)
    if flags.as_json:
        emit(record)
        return
    body = str(record.pop("body", None) or "").strip()
    print(dump_yaml(record), end="")
    if body:
        say("", *body.splitlines())


def why(name: Name) -> None:
    """Tell a record's story: the events behind it, its commits, and who approved it."""
    with open_vault() as reader:
        told = story.tell(reader, name)
    emit(told)
    say(*told["lines"])
    commits = [entry | {"commit": entry["commit"][:12]} for entry in told["commits"]]
    event_columns = ("ts", "outcome", "project", "contributor", "id", "task")
    _print_latest("Latest events", told.get("events", []), event_columns)
    _print_latest("Latest commits", commits, ("commit", "date", "author", "subject"))


def _print_latest(title: str, entries: list[dict[str, Any]], columns: tuple[str, ...]) -> None:
    print_table(columns, [[entry[column] for column in columns] for entry in entries[-10:]], title)


def _print_instincts(found: list[dict[str, Any]]) -> None:
    rows: list[tuple[object, ...]] = []
    for i in sorted(found, key=lambda i: (i["god"], -i["effective"])):
        kind = "archived" if i["archived"] else i["source"]
        numbers = f"{i['effective']:.3f}", f"{i['successes']}/{i['samples']}"
        rows.append(
            (i["id"], i["god"], i.get("ecc_agent"), kind, i["scope"], *numbers, i.get("trigger"))
        )
        if i.get("approved") and (edit := files.pending_edit(Instinct(i["path"], i))):
            rows.append((i["id"], *[""] * 6, edit))
    print_table(("id", "agent", "target", "kind", "scope", "effective", "record", "trigger"), rows)
