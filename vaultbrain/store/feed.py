"""The events that no commit holds yet, and the lines of JSON that carry them.

Programs append events to the spool. Sealing (see `spool`) moves them into parcels, which are files
in the outbox that wait for the curator. An event on a rule that may not leave this machine yet is
withheld, and stays in the clone.
"""

import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import IO, Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, clock, events, limits
from vaultbrain.records.digest import canonical, digest
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.text import load_json
from vaultbrain.store import files
from vaultbrain.store.cache import Cache
from vaultbrain.store.location import CONTRIBUTOR, OUTBOX, OWN_WORDS, SEALING, Location, run_git

# Room for the id, time and contributor that an event at the limit is given.
_LONGEST_LINE = limits.EVENT_BYTES + 1024
_OWN_NAMES, _WITHHELD = "own-names", "withheld"


def lines(stream: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield each line and its length. Of an oversized line only the start is held in memory."""
    while line := stream.readline(_LONGEST_LINE + 1):
        length, rest = len(line), line
        while len(rest) > _LONGEST_LINE and not rest.endswith(b"\n"):
            rest = stream.readline(_LONGEST_LINE + 1)
            length += len(rest)
        yield (line if length == len(line) else line + b"\n"), length


def is_blank(line: bytes) -> bool:
    return not line.removeprefix(b"\xef\xbb\xbf").strip()


def parse(line: bytes) -> object:
    if len(line) > _LONGEST_LINE:
        limits.check_size(len(line), limits.EVENT_BYTES, "an event")
    return load_json(line)


def read_event(line: bytes) -> Event:
    return events.normalise(parse(line))


def checked(raw: object) -> Event:
    """Normalise an event that a program hands over as a mapping."""
    limits.check_nesting(raw)
    try:
        written = json.dumps(raw, separators=(",", ":"), ensure_ascii=False, default=str)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"an event must be plain JSON: {error}") from None
    limits.check_size(len(written.encode("utf-8", "replace")), limits.EVENT_BYTES, "an event")
    return events.normalise(json.loads(written))


def dump(batch: Iterable[Mapping[str, object]]) -> bytes:
    return "".join(canonical(event) + "\n" for event in batch).encode()


def parcels(location: Location) -> list[str]:
    """Return the files of sealed events that wait for the curator."""
    return files.listing(location.local(OUTBOX), ".jsonl")


def in_parcels(location: Location) -> list[Event]:
    contents = (files.read_if_present(path) or b"" for path in parcels(location))
    return [json.loads(line) for data in contents for line in data.splitlines()]


def clamped(event: Event, now: str) -> Event:
    """An event that is dated in the future counts as happening now."""
    return event | {"ts": now} if events.fold_order(event)[0] > clock.order(now) else event


class Uncurated:
    """A clone's waiting events, each once. Between commits and seals, only new lines are read."""

    def __init__(self, location: Location, cache: Cache) -> None:
        self._location, self._cache = location, cache
        self._events: list[Event] = []
        self._keys: set[object] = set()
        self._version: object = None  # Changes with each commit and each seal.
        self._offset = 0

    @cached_property
    def author(self) -> str:
        return contributor(self._location)

    def read(self, commit: str | None, policy: Policy, now: str) -> list[Event]:
        for event in filter(self._is_new, self._arrived(commit, now)):
            project = event.get("project")
            if not policy.refusal(event["action"], project):
                named: Event = {"project": policy.project(project)} if project else {}
                self._events.append(clamped(event, now) | named)
        return self._events

    def _is_new(self, event: Event) -> bool:
        key = events.key_of(event)
        keys: set[object] = {key}
        if event["action"] == actions.DISPATCH and "dispatch_id" in event:
            # Captured twice with no id or time, it is still one dispatch.
            keys.add(tuple(map(event.get, ("dispatch_id", "god", "project", "outcome"))))
        if keys & self._keys or self._cache.rows("SELECT 1 FROM seen WHERE key = ?", [key]):
            return False
        self._keys |= keys
        return True

    def _arrived(self, commit: str | None, now: str) -> list[Event]:
        """What the spool has gained since the last call; after a commit or a seal, everything."""
        location, sealing = self._location, self._location.local(SEALING)
        inode = files.stamp(location.spool)[:1]
        version = (commit, inode, files.listing(sealing, ".jsonl"), parcels(location))
        if starts_over := version != self._version:
            self._version, self._events, self._keys, self._offset = version, [], set(), 0
        # Read in the direction that events travel, so that a seal under way hides none.
        found, self._offset = self._lines(location.spool, self._offset, now)
        if not starts_over:
            return found
        being_sealed = []
        for path in files.listing(sealing, ".jsonl"):
            being_sealed += self._lines(path, 0, now)[0]
        return in_parcels(location) + being_sealed + found

    def _lines(self, path: str, offset: int, now: str) -> tuple[list[Event], int]:
        """Return the sound events from `offset` on, and where the next one will start."""
        found = []
        for line, length in lines(io.BytesIO(files.read_if_present(path, offset) or b"")):
            try:
                event = read_event(line)
                if "ts" not in event:
                    event.setdefault("id", f"{os.path.basename(path)}:{offset}")
                found.append(events.identified(event, now, self.author))
            except InvalidInput:
                if not line.endswith(b"\n"):
                    break  # Still being written, perhaps.
            offset += length
        return found, offset


def contributor(location: Location) -> str:
    """This clone's pseudonym. It comes from Git's e-mail address, so a person's machines agree."""
    if kept := files.read_if_present(location.local(CONTRIBUTOR)):
        return kept.decode().strip()
    import platform

    email = run_git(location.root, "config", "user.email").strip()
    person = email or f"{os.path.expanduser('~')}@{platform.node()}"
    name = "c-" + digest(["contributor", person.lower()])[:12]
    with suppress(OSError):  # A read-only vault can still be read.
        # Nothing has been said on a new clone, whatever the ledger holds under its name.
        files.append_line(location.local(OWN_WORDS), b"")
        files.write_atomically(location.local(CONTRIBUTOR), f"{name}\n".encode())
    return name


def name_mark(value: object) -> str:
    """A digest, so that `forget` has nothing to find here."""
    return digest(value)[:24]


def name_marks(batch: Iterable[Event]) -> set[str]:
    names: set[object] = set()
    imports = set()
    for event in batch:
        if event["action"] == actions.DISPATCH:
            names.update(map(event.get, ("god", "ecc_agent", "skill_equipped", "mcp_enabled")))
        elif event["action"] == actions.INSTINCT_IMPORT:
            imports.add(name_mark(event.get("text")))
    return imports.union(map(name_mark, names))


def own_names(location: Location) -> set[str]:
    """The marks of the names in this clone's own dispatches and imports, kept on this machine.

    In a team, a name that only teammates have used is their text, and no reviewer has read it.
    """
    written = files.read_if_present(location.local(_OWN_NAMES)) or b""
    return set(written.decode("latin-1").split())


def note_own_names(location: Location, batch: Iterable[Event]) -> None:
    if new := name_marks(batch) - own_names(location):
        files.append_line(location.local(_OWN_NAMES), "\n".join(sorted(new)).encode())


def withheld(location: Location) -> list[Any]:
    """Each event has a file of its own, so that no writer can lose another's."""
    paths = files.listing(location.local(_WITHHELD), ".jsonl")
    return [event for path in paths for event in files.json_lines(path)]


def withhold(location: Location, batch: Iterable[Mapping[str, Any]]) -> None:
    """A rule that the vault does not get weakens none of the vault's, so `against` is left out."""
    for event in batch:
        data = {name: value for name, value in event["data"].items() if name != "against"}
        line = dump([{**event, "data": data}])
        files.write_atomically(_withheld_path(location, event), line, durable=True)


def drop_withheld(location: Location, batch: Iterable[Mapping[str, Any]]) -> None:
    for event in batch:
        files.remove(_withheld_path(location, event))


def _withheld_path(location: Location, event: Mapping[str, Any]) -> str:
    return location.local(_WITHHELD, f"{digest(event['id'])[:24]}.jsonl")
