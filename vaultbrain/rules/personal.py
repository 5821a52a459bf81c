"""Personal rules. Their events stay under this clone's Git directory and never reach the spool."""

from __future__ import annotations

from vaultbrain.errors import InvalidInput
from vaultbrain.records import clock, events
from vaultbrain.store import feed, files
from vaultbrain.store.append import append_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from vaultbrain.records.events import Event
    from vaultbrain.store.reader import Reader

FILE = "personal-rules.jsonl"


def read(reader: Reader) -> list[Event]:
    found = []
    for line in (files.read_if_present(reader.location.local(FILE)) or b"").splitlines():
        try:
            found.append(feed.read_event(line))
        except InvalidInput:
            continue  # A torn line hides none of the others.
    return found


def append(reader: Reader, batch: Iterable[Event]) -> list[Event]:
    now = clock.stamp(reader.now)
    checked = [events.identified(feed.checked(event), now, "personal") for event in batch]
    append_line(reader.location.local(FILE), feed.dump(checked))
    return checked


def erase(reader: Reader, rule_id: str) -> bool:
    """Delete every event of a personal rule; say whether there was any."""
    held = read(reader)
    kept = [event for event in held if event.get("data", {}).get("rule") != rule_id]
    if len(kept) < len(held):
        files.write_atomically(reader.location.local(FILE), feed.dump(kept))
    return len(kept) < len(held)
