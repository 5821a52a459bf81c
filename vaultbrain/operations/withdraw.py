"""`forget` and `retract`. Each is an event, which the next heartbeat carries out."""

import contextlib
import itertools
import shutil
from datetime import datetime

from vaultbrain.errors import VaultError
from vaultbrain.experience import reading as experience
from vaultbrain.learning.withdrawal import Withdrawals, fragment, holds
from vaultbrain.records import actions, clock, events
from vaultbrain.records.digest import forgotten
from vaultbrain.records.events import Event
from vaultbrain.records.rule import named_by
from vaultbrain.rules import reading as rules
from vaultbrain.store import files, landing, ledger, spool
from vaultbrain.store.capture import capture_events
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import Repo

_SHORTEST_TEXT = 4


def select(reader: Reader, name: str | None, text: str | None) -> list[Event]:
    """Return the events that still hold text, and that an id names or that hold `text`."""
    if text is not None and len(text.strip()) < _SHORTEST_TEXT:
        raise VaultError(f"give at least {_SHORTEST_TEXT} characters of the text to forget")
    rule = rules.find(reader, name) if name else None
    wanted_names = {name, *([rule[1]["id"], *rule[1].get("merged", ())] if rule else ())}
    certified = experience.show(reader, name) if name else None

    def named(event: Event) -> bool:
        if text:
            return holds(event, text)
        names = (event["id"], event.get("dispatch_id"), named_by(event), events.key_of(event))
        return not wanted_names.isdisjoint(filter(None, names)) or (
            certified is not None and certified.get("text") in events.free_texts(event)
        )

    with reader.tree() as tree:
        every = itertools.chain(ledger.all_events(tree), reader.pending())
        return [event for event in every if events.free_texts(event) and named(event)]


def forget(reader: Reader, selected: list[Event], searched: str | None) -> None:
    """Record the tombstone, and blank what this clone alone holds."""
    data = {
        "texts": sorted(
            {forgotten(text)["forgotten"] for e in selected for text in events.free_texts(e)}
        ),
        "rules": sorted({rule for event in selected if (rule := named_by(event))}),
    }
    # In parts, to stay under the limit on an event.
    starts = range(0, max(map(len, data.values())), 500)
    parts = [{key: names[start : start + 500] for key, names in data.items()} for start in starts]
    tombstones: list[dict[str, object]] = [
        {"action": actions.FORGET, "data": part} for part in parts
    ]
    if searched:
        tombstones[0]["data"] = {**parts[0], "fragment": fragment(searched)}
    capture_events(reader, tombstones)
    location, withdrawals = reader.location, Withdrawals(data)
    with landing.exclusive(location):
        waiting = spool.Sealer(location, reader.policy, reader.now).seal()
        spool.rewrite_outbox(location, [withdrawals.honoured(event) for event in waiting])


def scrub_local(location: Location, texts: list[str]) -> list[str]:
    """Delete the caches and set-aside lines that hold a text; return the other files that do."""
    for entry in spool.set_aside_lines(location):
        if any(text.casefold() in entry["line"].casefold() for text in texts):
            files.remove(entry["file"])
    with contextlib.suppress(OSError):
        shutil.rmtree(location.cache())
    return files_holding(location, texts)


def files_holding(location: Location, texts: list[str]) -> list[str]:
    with Repo(location) as repo:
        patterns = [part for text in texts[:100] for part in ("-e", text)]
        found = repo.attempt("grep", "--untracked", "-l", "-z", "-i", "-F", *patterns) or ""
    copy = files.read_if_present(location.local("adopted-feed.jsonl")) or b""
    kept = [location.local("adopted-feed.jsonl")] if any(t.encode() in copy for t in texts) else []
    return [path for path in found.split("\0") if path] + kept


def retractable(reader: Reader, contributor: str, since: datetime) -> tuple[Event, int]:
    """Return the retraction, and how many known events it withdraws."""
    data = {"contributor": contributor, "since": clock.stamp(since)}
    retraction: Event = {"action": actions.RETRACT, "ts": clock.stamp(reader.now), "data": data}
    withdrawals = Withdrawals()
    withdrawals.take([retraction])
    with reader.tree() as tree:
        every = itertools.chain(ledger.all_events(tree), reader.pending())
        return retraction, sum(map(withdrawals.retracted, every))
