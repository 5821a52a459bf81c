"""`restore`, `forget` and `retract`."""

from typing import Annotated

import typer

from vaultbrain.cli import common
from vaultbrain.errors import VaultError
from vaultbrain.heartbeat.forgetting import sentences
from vaultbrain.instincts import listing
from vaultbrain.instincts.restore import restore as restore_instinct
from vaultbrain.operations import withdraw
from vaultbrain.records import clock, layout
from vaultbrain.records.counting import count
from vaultbrain.records.events import Event
from vaultbrain.records.rule import is_rule_id
from vaultbrain.rules import personal
from vaultbrain.rules.editing import NamedRule
from vaultbrain.store.capture import capture_events
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.team.curator import curate_here

app = typer.Typer()

_AFTER_SYNC = "Run `vaultbrain sync`; the curator's next run carries it out."


@app.command()
def restore(
    name: Annotated[str, typer.Argument(metavar="ID", help="The instinct's id, or AGENT/ID.")],
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Bring an instinct or a rule back from the archive, with its record."""
    with Reader(common.located(vault)) as reader:
        if instinct := listing.find(reader, name):
            restored = {"id": instinct.id, "path": restore_instinct(reader, instinct)}
        elif is_rule_id(name):
            restored = {"id": NamedRule(reader, name).restore()["id"]}
        else:
            raise VaultError(f"no instinct is called {name!r}; see `vaultbrain list --archived`")
    if as_json:
        common.print_json(restored)
    else:
        print(f"Restored {restored['id']}.")


@app.command()
def forget(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="An event, dispatch, rule or experience record."),
    ] = None,
    text: Annotated[
        str | None, typer.Option(help="Forget every event and rule that holds this.")
    ] = None,
    dry_run: common.DryRunOption = False,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Blank an event's or a rule's text in every file, under a tombstone. Outcomes still count.

    Git history keeps the text until you purge it; docs/trust.md says how.
    """
    if (name is None) == (text is None):
        raise typer.BadParameter("give either an ID or --text")
    location = common.located(vault)
    with Reader(location) as reader:
        selected = withdraw.select(reader, name, text)
        private = personal.select(reader, name, text)
        if not (selected or private):
            raise VaultError(_nothing_to_forget(location, text))
        if not dry_run:
            personal.erase(reader, private)
            if selected:
                withdraw.forget(reader, selected, text)
    done = not dry_run and (not selected or curate_here(location, reader.now) is not None)
    texts = [text] if text else sentences(selected)
    left = withdraw.scrub_local(location, texts) if texts and not dry_run else []
    if as_json:
        ids = [event["id"] for event in selected]
        common.print_json({"events": ids, "personal": private, "done": done, "still_in": left})
        return
    for rule in private:
        verb = "Would erase" if dry_run else "Erased"
        print(f"{verb} the personal rule {rule}, which never left this machine.")
    if selected:
        _tell_forgotten(selected, dry_run, done)
    for path in left if done else ():
        common.warn(f"{path} still holds the text; {_cure_for(path)}")


@app.command()
def retract(
    since: Annotated[str, typer.Option(help="A date or time, such as 2026-07-17.")],
    contributor: Annotated[
        str | None, typer.Argument(help="A pseudonym, as `why` shows it. Default: this clone's.")
    ] = None,
    dry_run: common.DryRunOption = False,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Withdraw a contributor's events from a date until now. Every number follows."""
    location = common.located(vault)
    with Reader(location) as reader:
        who = contributor or reader.contributor
        retraction, number = withdraw.retractable(reader, who, clock.parse(since, "--since"))
        if not number:
            raise VaultError(f"this vault holds no event of {who!r} since {since}")
        if not dry_run:
            capture_events(reader, [retraction])
    done = not dry_run and curate_here(location, reader.now) is not None
    events = f"{count(number, 'event')} of {who}"
    if as_json:
        common.print_json({"contributor": who, "events": number, "done": done})
    elif dry_run:
        print(f"Dry run: {events} would be retracted.")
    else:
        print(
            f"Retracted {events}."
            if done
            else f"Recorded the retraction of {events}. {_AFTER_SYNC}"
        )


def _tell_forgotten(selected: list[Event], dry_run: bool, done: bool) -> None:
    if dry_run:
        rows = [(e["id"], e["ts"], " / ".join(sentences([e]))) for e in selected]
        common.print_table(("event", "time", "text"), rows)
    elif done:
        print(f"Forgot the text of {count(len(selected), 'event')}. Git history still holds it.")
    else:
        print(f"Recorded a tombstone for {count(len(selected), 'event')}. {_AFTER_SYNC}")


def _nothing_to_forget(location: Location, text: str | None) -> str:
    if text is None:
        return "that is not the id of an event or rule with text; to search, use --text"
    found = withdraw.files_holding(location, [text])
    return "no event or rule holds that text" + "".join(
        f"\n{p} does; edit it by hand" for p in found
    )


def _cure_for(path: str) -> str:
    if any(
        layout.within(path, folder) for folder in (layout.FEED, layout.EPISODES, layout.REVIEWS)
    ):
        return "other events hold it too, so search for it with --text"
    return "edit the words that people wrote by hand"
