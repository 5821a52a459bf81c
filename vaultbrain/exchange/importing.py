"""Bring what was found in other tools' files into the vault."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from vaultbrain.curation.heartbeat import Options, heartbeat
from vaultbrain.errors import InvalidInput
from vaultbrain.exchange import instruction_files, olympus, project_file
from vaultbrain.exchange.found import Found, Place, Skipped, Taken
from vaultbrain.exchange.sources import read_path
from vaultbrain.records import events, layout
from vaultbrain.records.events import Event
from vaultbrain.records.foreign import CHECKSUM
from vaultbrain.records.redaction import redact
from vaultbrain.rules.fold import in_order
from vaultbrain.rules.importing import import_rules
from vaultbrain.rules.instructions import SOURCE
from vaultbrain.rules.project_rules import names_of
from vaultbrain.rules.reading import shared_book
from vaultbrain.store import ledger
from vaultbrain.store.reader import Reader, capture_events

ADDED, UNCHANGED = "added", "unchanged"
# What would be reported, and the event that brings it in: None if the vault has it already.
_Offer = tuple[Taken, Event | None]
_OUTDATED = (
    "the vault has changed this rule since the export; export again, or delete the entry's "
    f"`{CHECKSUM}` to import these words"
)


class Report(NamedTuple):
    taken: list[Taken]
    skipped: list[Skipped]
    warnings: list[str]

    def count(self, status: str, kind: str | None = None) -> int:
        return sum(item.status == status and kind in (None, item.kind) for item in self.taken)

    @property
    def refused(self) -> bool:
        return any(skipped.fault for skipped in self.skipped)


def import_path(
    reader: Reader,
    path: Path | None,
    project: str,
    stacks: list[str],
    *,
    dry_run: bool,
    personal: bool,
) -> Report:
    """With no path, the instruction files of the current folder's checkout."""
    found = read_path(path) if path else Found()
    refused = any(skipped.fault for skipped in found.skipped)
    if path and not (
        found.rules or found.instincts or found.events or found.instructions or refused
    ):
        found.refuse(Place(str(path)), InvalidInput("holds no instincts that are in use"))
    if personal and (found.instincts or found.events):
        raise InvalidInput("--personal is for rules; import Olympus instincts and feeds without it")
    project = reader.policy.project(project)
    taken = _rules(reader, found, project, stacks, dry_run, personal)
    if found.instructions or not path:
        edited = cache(lambda: _edited_since_import(reader))
        taken += instruction_files.take(
            reader, found, project, edited, whole_project=not path, dry_run=dry_run
        )
    offers = _instinct_offers(reader, found, project)
    for place, event in found.events:
        item = Taken("event", ADDED, event["id"], events.signature(event), place)
        offers.append((item, {"project": project} | event))
    taken += _captured(reader, found, offers, dry_run)
    report = Report(taken, found.skipped, found.warnings)
    report.skipped.sort(key=lambda skipped: (skipped.place.path, skipped.place.line or 0))
    if report.count(ADDED, "instinct") and not dry_run:
        report.warnings.extend(_file_instincts(reader))
    return report


def _rules(
    reader: Reader, found: Found, project: str, stacks: list[str], dry_run: bool, personal: bool
) -> list[Taken]:
    _skip_outdated(reader, found, project)
    records = [record for _, record in found.rules]
    if not records:
        return []
    results = import_rules(
        reader, records, project=project, stacks=stacks, dry_run=dry_run, personal=personal
    )
    taken, least = [], reader.policy.rule_archive_below
    for (place, record), result in zip(found.rules, results, strict=True):
        if result.status == "skipped" or not result.id:
            found.skipped.append(Skipped(place, result.reason, fault=not result.id))
        else:
            taken.append(Taken("rule", result.status, result.id, redact(result.rule), place))
        if result.status == ADDED and record.get("confidence", least) < least:
            found.warnings.append(
                f"{result.id} is under {least:g}, so it comes in archived; "
                "`vaultbrain rules restore` puts it in force"
            )
    return taken


def _skip_outdated(reader: Reader, found: Found, project: str) -> None:
    """An old export must not undo an edit made here. Until then, a rule follows its file."""
    if not any(CHECKSUM in record for _, record in found.rules):
        return
    book, current = shared_book(reader, project).rules, []
    rules = {name: rule for rule in book.values() for name in names_of(rule)} | book
    edited = cache(lambda: _edited_since_import(reader))
    for place, record in found.rules:
        rule = rules.get(record.get("id", ""))
        outdated = rule and rule["project"] == project and project_file.is_outdated(record, rule)
        if rule and record.get(CHECKSUM) == project_file.rule_checksum(rule) and "check" in record:
            record.setdefault("guard", False)  # If the export wrote one, a person took it out.
        follows_this = rule and rule.get("imported") and rule["source"] != SOURCE
        if rule and outdated and (not follows_this or rule["id"] in edited()):
            found.skip(place, _OUTDATED)
        else:
            current.append((place, record))
    found.rules = current


def _edited_since_import(reader: Reader) -> set[str]:
    """The rules whose latest edit came from no file."""
    with reader.tree() as tree:
        history = in_order([*ledger.all_events(tree), *reader.pending()])
    latest = {event.rule: event for event in history if event.op == "edit"}
    return {name for name, event in latest.items() if not event.data.get("fingerprint")}


def _instinct_offers(reader: Reader, found: Found, project: str) -> list[_Offer]:
    here = {
        olympus.identity(fields)
        for _, fields in (reader.records("instinct") if found.instincts else ())
        if fields["scope"] != "project" or project in map(reader.policy.project, fields["projects"])
    }
    offers: list[_Offer] = []
    for instinct in found.instincts:
        if instinct.tier == layout.ARCHIVE:
            reason = "it is archived; move it out of _archive to import it"
            found.skip(instinct.place, reason)
            continue
        try:
            fields, event = olympus.as_event(instinct, project)
        except InvalidInput as error:
            found.refuse(instinct.place, error)
            continue
        trigger = redact(fields.get("trigger") or "")
        taken = Taken("instinct", ADDED, fields["id"], trigger, instinct.place)
        offers.append((taken, None if olympus.identity(fields) in here else event))
    return offers


def _captured(reader: Reader, found: Found, offers: list[_Offer], dry_run: bool) -> list[Taken]:
    if not offers:
        return []
    with reader.tree() as tree:
        seen = ledger.known(tree, (events.key_of(event) for _, event in offers if event))
    seen |= set(map(events.key_of, reader.pending()))
    taken, new = [], []
    for item, event in offers:
        if event is None or events.key_of(event) in seen:
            taken.append(item._replace(status=UNCHANGED))
        elif refusal := reader.policy.refusal(event["action"], event["project"]):
            found.refuse(item.place, InvalidInput(refusal))
        else:
            seen.add(events.key_of(event))
            taken.append(item)
            new.append(event)
    if not dry_run:
        capture_events(reader, new)
    return taken


def _file_instincts(reader: Reader) -> list[str]:
    """Only a heartbeat writes an instinct's file, and in a team only the curator runs one."""
    if reader.policy.mode != "solo":
        return [
            "the instincts show after `vaultbrain sync` and the curator's next heartbeat, and on "
            "this clone only; to share a seed, commit it to the vault by a pull request"
        ]
    return list(heartbeat(reader.location, Options(reader.now)).warnings)
