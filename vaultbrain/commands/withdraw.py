"""`restore`, `forget` and `retract`."""

import os
import sys
from typing import Annotated

import typer

from vaultbrain.commands.common import (
    DryRunOption,
    JsonOption,
    VaultOption,
    emit,
    located,
    open_vault,
    print_json,
    print_table,
    say,
    warn,
)
from vaultbrain.curation import forget as withdraw
from vaultbrain.curation.curator import curate_here
from vaultbrain.curation.intake import forgettable_sentences
from vaultbrain.errors import VaultError
from vaultbrain.experience.recording import beyond_reach
from vaultbrain.instincts import files
from vaultbrain.records import clock, layout
from vaultbrain.records.events import Event
from vaultbrain.records.rule import named_by
from vaultbrain.records.text import count
from vaultbrain.rules import reading, writing
from vaultbrain.rules.intake import NamedRule
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader, capture_events

_AFTER_SYNC = "Run `vaultbrain sync`; the curator's next run carries it out."


def restore(
    name: Annotated[str, typer.Argument(metavar="ID", help="Its id, as `show` takes it.")],
) -> None:
    """Bring an instinct or a rule back from the archive, with its record."""
    with open_vault() as reader:
        if instinct := files.find(reader, name):
            restored = {"id": instinct.id, "path": files.restore(reader, instinct)}
        elif reading.find(reader, name):
            restored = {"id": NamedRule(reader, name).restore()["id"]}
        else:
            raise VaultError(
                f"no instinct or rule is called {name!r}; see `vaultbrain list --archived` or "
                "`vaultbrain rules list --archived`"
            )
    emit(restored)
    say(f"Restored {restored['id']}.")


def forget(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="An event, dispatch, rule or experience record."),
    ] = None,
    text: Annotated[
        str | None, typer.Option(help="Forget every event and rule that holds this.")
    ] = None,
    dry_run: DryRunOption = False,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Blank an event's or a rule's text in every file, under a tombstone. Outcomes still count.

    Git history keeps the text until you purge it; docs/trust.md says how.
    """
    if (name is None) == (text is None):
        raise typer.BadParameter("give either an ID or --text")
    location = located(vault)
    with Reader(location) as reader:
        selected, approved = withdraw.less_approved(reader, withdraw.select(reader, name, text))
        own = reading.private_events(reader, name, text)
        private = sorted({*filter(None, map(named_by, own))})
        texts = [text] if text else forgettable_sentences(selected + own)
        rule_ids = sorted({*private, *filter(None, map(named_by, selected))})
        found = withdraw.find_traces(location, texts + rule_ids, lead=name)
        notices = [*map(_keeps_its_words, approved)]
        if fixed := beyond_reach(reader, name, text):
            notices.append(fixed)
        if not (selected or private or found.paths() or found.failures):
            raise VaultError("\n".join(notices) or _nothing_to_forget(location, text))
        if not dry_run:
            writing.erase_private(reader, private)
            if selected:
                withdraw.forget(reader, selected, text)
            # Sealing may have left new traces.
            found = withdraw.find_traces(location, texts + rule_ids, lead=name)
            found.erase()
    done = not dry_run and (not selected or curate_here(location, reader.now) is not None)
    failures = found.failures + ([] if dry_run else withdraw.delete_caches(location))
    failures = list(dict.fromkeys(failures))
    left = [] if dry_run else withdraw.files_holding(location, texts)
    noted = found.paths()
    for notice in (*notices, *(f"not erased: {failure}" for failure in failures)):
        warn(notice)
    if as_json:
        ids = [event["id"] for event in selected]
        told = {"events": ids, "personal": private, "done": done, "still_in": left}
        print_json(told | {"approved": approved, "local_files": noted, "not_erased": failures})
        raise typer.Exit(1 if failures else 0)
    if noted:
        verb = "Would erase" if dry_run else "Erased"
        print(f"{verb} it from {count(len(noted), 'file')} that only this machine keeps.")
    for rule in private:
        verb = "Would erase" if dry_run else "Erased"
        print(f"{verb} the rule {rule}, which never left this machine.")
    if selected:
        _tell_forgotten(selected, dry_run, done)
    explained = (layout.EXPERIENCE, layout.REVIEWS, *([layout.FEED] if text else ()))
    for path in left:
        if os.path.isabs(path):  # No curator's run will reach a file outside the commits.
            warn(f"{path} still holds the text; edit it by hand, or delete it")
        elif done and not (fixed and path.startswith(explained)):
            warn(f"{path} still holds the text; {_cure_for(path)}")
    if failures:
        raise typer.Exit(1)


def retract(
    since: Annotated[str, typer.Option(help="A date or time, such as 2026-07-17.")],
    contributor: Annotated[
        str | None, typer.Argument(help="A pseudonym, as `why` shows it. Default: this clone's.")
    ] = None,
    dry_run: DryRunOption = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="At a terminal, do not ask.")] = False,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Withdraw a contributor's events from a date until now. Every number follows.

    It first shows what would go. A team's approved rules stay until review takes them away.
    """
    location = located(vault)
    with Reader(location) as reader:
        who = contributor or reader.contributor
        plan = withdraw.rehearse(reader, who, clock.parse(since, "--since"))
        if not (plan.withdrawn or plan.effects):
            raise VaultError(f"this vault holds no event of {who!r} since {since}")
        events, acts = f"{count(plan.withdrawn, 'event')} of {who}", plan.withdrawn and not dry_run
        if not as_json:
            _tell_effects(plan.effects)
            if acts and not yes and sys.stdin.isatty() and sys.stdout.isatty():
                typer.confirm(f"Retract {events}?", abort=True)
        if acts:
            if plan.curate_first:
                curate_here(location, reader.now)
            capture_events(reader, [plan.event])
    done = bool(acts) and curate_here(location, reader.now) is not None
    if as_json:
        told = {"contributor": who, "events": plan.withdrawn, "done": done}
        print_json(told | {"effects": plan.effects})
    elif dry_run:
        print(f"Dry run: {events} would be retracted.")
    elif done or not acts:
        print(f"Retracted {events}.")
    else:
        print(f"Recorded the retraction of {events}. {_AFTER_SYNC}")


def _tell_effects(effects: list[dict[str, str]]) -> None:
    if effects:
        columns = ("id", "kind", "effect", "words")
        print_table(columns, [[each[name] for name in columns] for each in effects])
    kinds = {(each["kind"], each["effect"]) for each in effects}
    if ("rule", withdraw.STAYS) in kinds:
        print("To ask for an approved rule's removal: vaultbrain rules remove ID")
    for kind, listing_command in (("rule", "rules list"), ("instinct", "list")):
        if (kind, withdraw.ARCHIVED) in kinds:
            print(
                f"An archived {kind} shows in `vaultbrain {listing_command} --archived`, and "
                "`vaultbrain restore ID` brings it back."
            )


def _keeps_its_words(rule_id: str) -> str:
    return (
        f"{rule_id} is approved, so it keeps its words: run `vaultbrain rules remove {rule_id}`, "
        "have that merged, then forget it"
    )


def _tell_forgotten(selected: list[Event], dry_run: bool, done: bool) -> None:
    if dry_run:
        rows = [(e["id"], e["ts"], " / ".join(forgettable_sentences([e]))) for e in selected]
        print_table(("event", "time", "text"), rows)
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
        layout.within(path, folder)
        for folder in (layout.FEED, layout.EPISODES, layout.REVIEWS, layout.EXPERIENCE)
    ):
        return "other events hold it too, so search for it with --text"
    return "edit the words that people wrote by hand"
