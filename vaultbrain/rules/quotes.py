"""The person's own words behind a rule. They stay under this clone's Git directory."""

from __future__ import annotations

import json

from vaultbrain.records import clock
from vaultbrain.records.markdown import one_line
from vaultbrain.records.redaction import redact
from vaultbrain.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from vaultbrain.store.reader import Reader

_FILE = "quotes.jsonl"
_LONGEST = 500


def keep(reader: Reader, rule_id: str, quote: str) -> None:
    said = one_line(redact(quote))[:_LONGEST]
    entry = {"rule": rule_id, "at": clock.stamp(reader.now), "quote": said}
    files.append_line(reader.location.local(_FILE), json.dumps(entry).encode())


def lines(reader: Reader, rule_ids: Collection[str]) -> list[str]:
    """For `why`."""
    said = {(e["at"][:10], e["quote"]): None for e in _read(reader) if e["rule"] in rule_ids}
    return [f'{day}: You said "{quote}" (kept on this machine only).' for day, quote in said]


def erase(reader: Reader, rule_ids: Collection[str], text: str | None = None) -> int:
    """Drop the quotes of these rules, and any that holds `text`. Return how many there were."""
    entries, wanted = _read(reader), one_line(text or "").casefold()
    kept = [
        entry
        for entry in entries
        if entry["rule"] not in rule_ids and not (wanted and wanted in entry["quote"].casefold())
    ]
    if len(kept) < len(entries):
        data = "".join(json.dumps(entry) + "\n" for entry in kept).encode()
        files.write_atomically(reader.location.local(_FILE), data)
    return len(entries) - len(kept)


def _read(reader: Reader) -> list[dict[str, str]]:
    found = []
    for line in (files.read_if_present(reader.location.local(_FILE)) or b"").splitlines():
        try:
            found.append(json.loads(line))
        except ValueError:
            continue  # A torn line hides none of the others.
    return found
