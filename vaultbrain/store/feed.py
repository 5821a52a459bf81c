"""Lines of JSON events, as the spool, parcels and `capture` carry them.

Programs append events to the spool. Sealing (see `spool`) moves them into parcels, which are files
in the outbox that wait for the curator.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, clock, events, limits
from vaultbrain.records.digest import canonical, digest
from vaultbrain.records.events import Event
from vaultbrain.records.text import load_json
from vaultbrain.store import files
from vaultbrain.store.location import CONTRIBUTOR, OUTBOX, OWN_WORDS, Location, run_git

# Room for the id, time and contributor that an event at the limit is given.
_LONGEST_LINE = limits.EVENT_BYTES + 1024
_OWN_NAMES = "own-names"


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


_WITHHELD = "withheld"


def withheld(location: Location) -> list[Any]:
    """Each event has a file of its own, so that no writer can lose another's."""
    paths = files.listing(location.local(_WITHHELD), ".jsonl")
    return [event for path in paths for event in files.json_lines(path)]


def withhold(location: Location, batch: Iterable[Mapping[str, Any]]) -> None:
    """A rule that the vault does not get weakens none of the vault's, so `against` is left out."""
    for event in batch:
        data = {name: value for name, value in event["data"].items() if name != "against"}
        line = dump([{**event, "data": data}])
        files.write_atomically(_path(location, event), line, durable=True)


def drop_withheld(location: Location, batch: Iterable[Mapping[str, Any]]) -> None:
    for event in batch:
        files.remove(_path(location, event))


def _path(location: Location, event: Mapping[str, Any]) -> str:
    return location.local(_WITHHELD, f"{digest(event['id'])[:24]}.jsonl")
