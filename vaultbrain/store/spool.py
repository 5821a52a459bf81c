"""Sealing: moving the spool's lines into parcels, while other programs go on appending.

The spool is renamed, never truncated. A writer that opened it before the rename still writes to the
renamed file, so that file is read again at later seals, until it has been quiet for a week.

A line that is refused is set aside on this machine, in a JSON file named by the line's digest. So
a file whose line no longer fits its name has been mended, and the next seal reads it again.
"""

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, clock, events
from vaultbrain.records.digest import digest
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import is_rule_id, named_by
from vaultbrain.records.text import load_json
from vaultbrain.store import feed, files
from vaultbrain.store.local_state import Notes, StateError, clone_key
from vaultbrain.store.location import OUTBOX, SEALED, SEALING, Location, personal_file

_QUIET_SECONDS = 7 * 86400
_PARCEL_EVENTS = 2000
_RULES_PER_EVENT = 300  # With all five counts each, this stays under the limit for an event.

Use = dict[str, Any]  # What `local_state.note_usage` wrote.


@dataclass
class Sealer:
    """With `dry_run` it reads and reports, and moves nothing."""

    location: Location
    policy: Policy
    now: datetime
    dry_run: bool = False
    refused: list[str] = field(default_factory=list)

    def seal(self) -> list[Event]:
        """Return every event that waits for the curator. The caller holds the vault."""
        location = self.location
        sealed = files.listing(location.local(SEALED), ".jsonl")
        name = digest([clock.stamp(self.now), [os.path.basename(path) for path in sealed]])[:16]
        if not self.dry_run:
            close_usage(location, self.policy)
            self._take_spool(location.local(SEALING, f"{name}.0.jsonl"))
        sources = [*sealed, *files.listing(location.local(SEALING), ".jsonl")]
        taken_back = self._take_mended()
        if not self.dry_run:
            for path in sources:
                self._drain(path)
            return feed.in_parcels(location)
        unsealed = [event for path in sources for event in self._read(path, *_position(path))[0]]
        unsealed += self._read(location.spool, name, 0)[0]
        return feed.in_parcels(location) + taken_back + unsealed

    def set_aside(self, line: bytes, reason: str, where: str) -> None:
        """Keep refused input on this machine, and report it once."""
        text = _redacted(line)
        if not os.path.exists(path := _set_aside_path(self.location, text)):
            self.refused.append(f"{where}: {reason}")
            entry = {"ts": clock.stamp(self.now), "where": where, "reason": reason, "line": text}
            written = json.dumps(entry, indent=2, ensure_ascii=False) + "\n"
            if not self.dry_run:
                files.write_atomically(path, written.encode())

    def _take_mended(self) -> list[Event]:
        """Read again what a person has mended. What is still wrong is set aside anew."""
        found = []
        for entry in mended(self.location):
            line, name = entry["line"].encode(), os.path.basename(entry["file"])
            try:
                event = self._accepted(line, [name], feed.contributor(self.location))
            except InvalidInput as error:
                self.set_aside(line, str(error), entry["where"])
            else:
                found.append(event)
                if not self.dry_run:
                    write_parcel(self.location, [event])
            still_there = entry["file"] == _set_aside_path(self.location, _redacted(line))
            if not (self.dry_run or still_there):
                files.remove(entry["file"])
        return found

    def _accepted(self, line: bytes, place: list[object], author: str) -> Event:
        event = feed.read_event(line)
        if reason := self.policy.refusal(event["action"], event.get("project")):
            raise InvalidInput(reason)
        if "ts" not in event:  # Two such lines, alike, are two events.
            event.setdefault("id", digest([*place, events.content_id(event)])[:24])
        return events.scanned(events.identified(event, clock.stamp(self.now), author))

    def _take_spool(self, sealing: str) -> None:
        spool = self.location.spool
        if files.size_of(spool) and not os.path.exists(sealing):
            os.makedirs(os.path.dirname(sealing), exist_ok=True)
            try:
                os.replace(spool, sealing)
            except PermissionError:
                self.refused.append("live.jsonl is open in another program; it waits for next time")

    def _drain(self, path: str) -> None:
        name, start = _position(path)
        status = os.stat(path)
        found, end = self._read(path, name, start) if status.st_size > start else ([], start)
        feed.note_own_names(self.location, found)
        for first in range(0, len(found), _PARCEL_EVENTS):
            write_parcel(self.location, found[first : first + _PARCEL_EVENTS])
        drained = self.location.local(SEALED, f"{name}.{end}.jsonl")
        if path != drained:
            os.makedirs(os.path.dirname(drained), exist_ok=True)
            os.replace(path, drained)
            _wipe(drained, end)
        elif time.time() - status.st_mtime > _QUIET_SECONDS:
            os.remove(path)

    def _read(self, path: str, name: str, offset: int) -> tuple[list[Event], int]:
        found, author = [], feed.contributor(self.location)
        for number, (line, length) in enumerate(_lines(path, offset), 1):
            try:
                if not feed.is_blank(line):
                    found.append(self._accepted(line, [name, offset], author))
            except InvalidInput as error:
                torn = not line.endswith(b"\n") and "JSON" in str(error)
                reason = f"the line is torn ({error})" if torn else str(error)
                self.set_aside(line, reason, f"live.jsonl line {number}")
                if torn:
                    break  # Its writer may yet finish it.
            offset += length
        return found, offset


def rewrite_outbox(location: Location, batch: list[Event]) -> None:
    """Make these the only events that wait. The new parcel is in place before the old ones go."""
    kept = write_parcel(location, batch) if batch else None
    for path in feed.parcels(location):
        if path != kept:
            files.remove(path)


def write_parcel(location: Location, batch: list[Event]) -> str:
    path = location.local(OUTBOX, f"{digest(batch)[:32]}.jsonl")
    files.write_atomically(path, feed.dump(batch), durable=True)
    return path


def _redacted(line: bytes) -> str:
    return redact(line.decode("utf-8", "replace").strip())


def _position(path: str) -> tuple[str, int]:
    """A renamed spool is called `NAME.OFFSET.jsonl`, and has been read up to that offset."""
    name, offset, _ = os.path.basename(path).split(".")
    return name, int(offset)


def _lines(path: str, offset: int) -> Iterator[tuple[bytes, int]]:
    if os.path.exists(path):
        with open(path, "rb") as stream:
            stream.seek(offset)
            yield from feed.lines(stream)


def _wipe(path: str, end: int) -> None:
    """Other programs' lines were not redacted, so what has been read does not stay."""
    with open(path, "r+b") as file:
        for start in range(0, end, 1 << 20):
            file.write(b"\n" * min(1 << 20, end - start))


def set_aside_folder(location: Location) -> str:
    return location.local("set-aside")


def _set_aside_path(location: Location, line: str) -> str:
    return os.path.join(set_aside_folder(location), f"{digest(line)[:16]}.json")


def set_aside_file(location: Location, path: str, data: bytes) -> str:
    """Keep a person's version of a file that has no place in the vault, and say where."""
    version = digest(data.hex())[:8]  # An earlier edit of the same file may be there already.
    place = os.path.join(set_aside_folder(location), f"{version}-{os.path.basename(path)}")
    files.write_atomically(place, data)
    return place


def set_aside_entries(location: Location) -> list[dict[str, str]]:
    """Return the refused input, oldest first: its `ts`, `where`, `reason`, `line` and `file`."""
    found = []
    for path in files.listing(set_aside_folder(location), ".json"):
        if os.path.isfile(path) and (data := files.read_if_present(path) or b"").strip():
            found.append(_entry(path, data) | {"file": path})
    return sorted(found, key=lambda entry: clock.order(entry["ts"]))


def mended(location: Location) -> list[dict[str, str]]:
    entries = set_aside_entries(location)
    return [each for each in entries if each["file"] != _set_aside_path(location, each["line"])]


def _entry(path: str, data: bytes) -> dict[str, str]:
    """A person may have mended `line`, or put the event itself in place of it or of the file."""
    entry = {
        "ts": clock.stamp(datetime.fromtimestamp(os.path.getmtime(path), UTC)),
        "where": os.path.basename(path),
        "reason": "it was edited, and the next heartbeat or sync reads it again",
        "line": data.decode("utf-8-sig", "replace").strip(),
    }
    try:
        written = load_json(data)
    except InvalidInput:
        return entry
    if isinstance(written, dict) and "line" in written:
        entry |= {k: str(written[k]) for k in ("where", "reason") if k in written}
        with suppress(InvalidInput):
            entry["ts"] = clock.stamp(clock.parse(written.get("ts")))
        written = written["line"]
    line = written if isinstance(written, str) else json.dumps(written)
    return entry | {"line": line.encode("utf-8", "replace").decode()}


def close_usage(location: Location, policy: Policy) -> None:
    """Turn the notes of how rules were used into events. Those of personal rules stay here.

    The notes are first marked as a batch, whose name goes into the events' ids. So a second try
    after a kill repeats those events exactly, and what was noted in between gets new ones.
    """
    clone, batch = clone_key(location), os.urandom(8).hex()
    if not (notes := Notes("usage", clone)).read():
        return

    def marked(uses: list[Use]) -> list[Use]:
        return [{"batch": batch} | use for use in uses]  # An earlier try's mark stays.

    with suppress(StateError):  # The notes then wait for the next seal.
        before = notes.update(marked)
        personal, shared = _usage_events(location, marked(before))
        Notes("personal usage", clone).add(*personal)
        if taken := [e for e in shared if not policy.refusal(actions.USAGE, e["project"])]:
            files.append_line(location.spool, feed.dump(taken))
        notes.update(lambda uses: [use for use in uses if "batch" not in use])


def unsent_usage(location: Location) -> list[Event]:
    """The usage that no spool holds: of sessions under way, and of personal rules."""
    clone = clone_key(location)
    personal, shared = _usage_events(location, Notes("usage", clone).read())
    return Notes("personal usage", clone).read() + personal + shared


def _usage_events(location: Location, uses: list[Use]) -> tuple[list[Event], list[Event]]:
    """Return the events of personal rules, and the others."""
    named = {name for use in uses for name in use["rules"] if is_rule_id(name)}
    stated = files.json_lines(personal_file(location)) if named else []
    personal = named.intersection(named_by(event) for event in stated if isinstance(event, dict))
    return list(_summed(uses, personal)), list(_summed(uses, named - personal))


def _summed(uses: list[Use], rules: set[str]) -> Iterator[Event]:
    """One event for each batch, session, project and day, with the counts of these rules."""
    groups = defaultdict(list)
    for use in uses:
        groups[use.get("batch"), use["session"], use["project"], use["ts"][:10]].append(use)
    for (batch, session, project, day), group in groups.items():
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for use in group:
            for name in rules.intersection(use["rules"]):
                counts[name][use["count"]] += 1
        names = sorted(counts)
        for start in range(0, len(names), _RULES_PER_EVENT):
            part = names[start : start + _RULES_PER_EVENT]
            yield {
                "action": actions.USAGE,
                "id": digest([batch, session, project, day, part[0]])[:24],
                "ts": group[-1]["ts"],
                "project": project,
                "session": digest(session or "none")[:8],
                "data": {"usage": {name: dict(counts[name]) for name in part}},
            }
