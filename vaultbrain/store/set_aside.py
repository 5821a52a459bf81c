"""Input that was refused. It stays on this machine, where a person can mend or delete it.

Each line has a JSON file, named by the line's digest. So a file whose line no longer fits its name
has been mended, and the next seal reads it again.
"""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime

from vaultbrain.errors import InvalidInput
from vaultbrain.records import clock
from vaultbrain.records.digest import digest
from vaultbrain.records.text import load_json
from vaultbrain.store import files
from vaultbrain.store.location import Location


def folder(location: Location) -> str:
    return location.local("set-aside")


def path_for(location: Location, line: str) -> str:
    return os.path.join(folder(location), f"{digest(line)[:16]}.json")


def keep_line(location: Location, line: str, reason: str, where: str, now: datetime) -> None:
    entry = {"ts": clock.stamp(now), "where": where, "reason": reason, "line": line}
    written = json.dumps(entry, indent=2, ensure_ascii=False) + "\n"
    files.write_atomically(path_for(location, line), written.encode())


def keep_file(location: Location, path: str, data: bytes) -> str:
    """Keep a person's version of a file that has no place in the vault, and say where."""
    place = os.path.join(folder(location), os.path.basename(path))
    files.write_atomically(place, data)
    return place


def entries(location: Location) -> list[dict[str, str]]:
    """Return the refused input, oldest first: its `ts`, `where`, `reason`, `line` and `file`."""
    found = []
    for path in files.listing(folder(location), ".json"):
        if os.path.isfile(path) and (data := files.read_if_present(path) or b"").strip():
            found.append(_entry(path, data) | {"file": path})
    return sorted(found, key=lambda entry: clock.order(entry["ts"]))


def mended(location: Location) -> list[dict[str, str]]:
    return [e for e in entries(location) if e["file"] != path_for(location, e["line"])]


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
