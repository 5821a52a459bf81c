"""`restore`, `forget` and `retract`."""

import os
from typing import Annotated

import typer

from vaultbrain.commands.heartbeat import curate_now
from vaultbrain.commands.options import DryRunOption, open_vault
from vaultbrain.commands.output import can_ask, emit, print_table, say, warn
from vaultbrain.curation import forget as withdraw
from vaultbrain.curation.intake import forgettable_sentences, keeps_its_words
from vaultbrain.errors import VaultError
from vaultbrain.experience.recording import beyond_reach
from vaultbrain.instincts import files
from vaultbrain.records import clock, layout
from vaultbrain.records.events import Event
from vaultbrain.records.rule import named_by
from vaultbrain.records.text import count
from vaultbrain.rules import reading, writing
from vaultbrain.store.location import Location
from vaultbrain.store.reader import capture_events

_AFTER_SYNC = "Run `vaultbrain sync`; the curator's next run carries it out."


def restore(
    name: Annotated[str, typer.Argument(metavar="ID", help="Its id, as `show` takes it.")],
) -> None:
    """Bring an instinct or a rule back from the archive, with its record."""
    with open_vault() as reader:
        if instinct := files.find(reader, name):
            restored = {"id": instinct.id, "path": files.restore(reader, instinct)}
        elif reading.find(reader, name):
            restored = {"id": writing.NamedRule(reader, name).restore()["id"]}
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
) -> None:
    """Blank an event's or a rule's text in every file, under a tombstone. Outcomes still count.

    Git history keeps the text until you purge it; docs/trust.md says how.
    """
    if (name is None) == (text is None):
        raise typer.BadParameter("give either an ID or --text")
    with open_vault() as reader:
        location = reader.location
        selected, approved = withdraw.less_approved(reader, withdraw.select(reader, name, text))
        own = reading.private_events(reader, name, text)
        private = sorted({*filter(None, map(named_by, own))})
        texts = [text] if text else forgettable_sentences(selected + own)
        rule_ids = [*filter(None, map(named_by, selected + own))]
        unerasable = beyond_reach(reader, name, text)
        if not dry_run:
            writing.erase_private(reader, private)
            if selected:
                withdraw.forget(reader, selected, text)
    # Only now, since sealing the spool may have left new traces.
    erased, failures = withdraw.erase_traces(location, {*texts, *rule_ids}, name, dry_run=dry_run)
    notices = [*map(keeps_its_words, approved), *filter(None, [unerasable])]
    if not (selected or private or erased or failures):
        raise VaultError("\n".join(notices) or _nothing_to_forget(location, text))
    done, left = False, []
    if not dry_run:
        done = not selected or curate_now(reader)
        failures += withdraw.delete_caches(location)
        left = withdraw.files_holding(location, texts)
    told = {"events": [event["id"] for event in selected], "personal": private, "done": done}
    told |= {"still_in": left, "approved": approved, "local_files": erased, "not_erased": failures}
    emit(told)
    warn(*notices, *(f"not erased: {failure}" for failure in failures))
    verb = "Would erase" if dry_run else "Erased"
    if erased:
        say(f"{verb} it from {count(len(erased), 'file')} that only this machine keeps.")
    say(*(f"{verb} the rule {rule}, which never left this machine." for rule in private))
    if selected:
        _tell_forgotten(selected, dry_run, done)
    explained = (layout.EXPERIENCE, layout.REVIEWS, *([layout.FEED] if text else ()))
    for path in left:
        # No curator's run will reach a file outside the commits.
        if os.path.isabs(path) or (done and not (unerasable and path.startswith(explained))):
            warn(f"{path} still holds the text; {_cure_for(path)}")
    raise typer.Exit(1 if failures else 0)


def retract(
    since: Annotated[str, typer.Option(help="A date or time, such as 2026-07-17.")],
    contributor: Annotated[
        str | None, typer.Argument(help="A pseudonym, as `why` shows it. Default: this clone's.")
    ] = None,
    dry_run: DryRunOption = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="At a terminal, do not ask.")] = False,
) -> None:
    """Withdraw a contributor's events from a date until now. Every number follows.

    It first shows what would go. A team's approved rules stay until review takes them away.
    """
    with open_vault() as reader:
        who = contributor or reader.contributor
        plan = withdraw.rehearse(reader, who, clock.parse(since, "--since"))
        if not (plan.withdrawn or plan.effects):
            raise VaultError(f"this vault holds no event of {who!r} since {since}")
        _tell_effects(plan.effects)
        events, done = f"{count(plan.withdrawn, 'event')} of {who}", False
        if plan.withdrawn and not dry_run:
            if can_ask() and not yes:
                typer.confirm(f"Retract {events}?", abort=True)
            if plan.curate_first:
                curate_now(reader)
            capture_events(reader, [plan.event])
            done = curate_now(reader)
    emit({"contributor": who, "events": plan.withdrawn, "done": done, "effects": plan.effects})
    if dry_run:
        say(f"Dry run: {events} would be retracted.")
    elif done or not plan.withdrawn:
        say(f"Retracted {events}.")
    else:
        say(f"Recorded the retraction of {events}. {_AFTER_SYNC}")


def _tell_effects(effects: list[dict[str, str]]) -> None:
    if effects:
        columns = ("id", "kind", "effect", "words")
        print_table(columns, [[each[name] for name in columns] for each in effects])
    if any(each["effect"] == withdraw.STAYS for each in effects):
        say("To ask for an approved rule's removal: vaultbrain rules remove ID")
    if any(each["effect"] == withdraw.ARCHIVED for each in effects):
        say("`vaultbrain list --archived` shows them, and `vaultbrain restore ID` brings one back.")


def _tell_forgotten(selected: list[Event], dry_run: bool, done: bool) -> None:
    if dry_run:
        rows = [(e["id"], e["ts"], " / ".join(forgettable_sentences([e]))) for e in selected]
        print_table(("event", "time", "text"), rows)
    elif done:
        say(f"Forgot the text of {count(len(selected), 'event')}. Git history still holds it.")
    else:
        say(f"Recorded a tombstone for {count(len(selected), 'event')}. {_AFTER_SYNC}")


def _nothing_to_forget(location: Location, text: str | None) -> str:
    if text is None:
        return "that is not the id of an event or rule with text; to search, use --text"
    hints = (f"{path} does; edit it by hand" for path in withdraw.files_holding(location, [text]))
    return "\n".join(["no event or rule holds that text", *hints])


def _cure_for(path: str) -> str:
    if path.startswith((layout.FEED, layout.EPISODES, layout.REVIEWS, layout.EXPERIENCE)):
        return "other events hold it too, so search for it with --text"
    return "edit it by hand"
