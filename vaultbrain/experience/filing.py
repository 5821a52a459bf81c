"""Records reach the vault as ledger events, since a team's members cannot write to main."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import kinds
from vaultbrain.experience.index import Archive
from vaultbrain.experience.record import Record, checked, encode, hashed_form, kind_of, path_of
from vaultbrain.experience.snapshots import listed_assertions
from vaultbrain.records import actions
from vaultbrain.records.digest import is_forgotten
from vaultbrain.store.tree import Draft


def event_for(record: Record, project: str) -> dict[str, Any]:
    """`data` is whole by itself, so a rollback still counts if its event's text is forgotten."""
    return {
        "action": actions.EXPERIENCE,
        "project": project,
        "data": hashed_form(record),
        "text": record.get("text"),
    }


def record_in(event: Mapping[str, Any]) -> Record:
    record, text = event.get("data", {}), event.get("text")
    if kind_of(record) not in kinds.SUBMITTED:
        raise InvalidInput(f"only settle writes a record of the kind {kind_of(record).label}")
    return checked(record if text is None or is_forgotten(text) else record | {"text": text})


def readable_records(events: Iterable[Mapping[str, Any]]) -> list[Record]:
    found = []
    for event in events:
        with suppress(InvalidInput):
            found.append(record_in(event))
    return found


def file_events(draft: Draft, events: Iterable[Mapping[str, Any]]) -> list[str]:
    """File the record in each experience event, and return a warning for each one refused."""
    warnings = []
    for event in events:
        if event["action"] != actions.EXPERIENCE:
            continue
        try:
            record = record_in(event)
            if kind_of(record) == kinds.SNAPSHOT:
                listed_assertions(Archive(draft), record)
            file_record(draft, record)
        except InvalidInput as error:
            warnings.append(f"experience event {event['id']} was not filed: {error}")
    return warnings


def file_record(draft: Draft, record: Record) -> None:
    """Never overwrite: a second copy must not bring back what was forgotten."""
    if draft.read(path_of(record)) is None:
        draft.write(path_of(record), encode(record))
