"""What the rules depend on, for caches. It parses nothing and opens no database."""

from __future__ import annotations

import os

from vaultbrain.records import actions
from vaultbrain.rules.personal import FILE as PERSONAL
from vaultbrain.store import files
from vaultbrain.store.contributor import OWN_WORDS
from vaultbrain.store.memo import version_of
from vaultbrain.store.pending import OUTBOX, SEALING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vaultbrain.store.location import Location


def stamp(location: Location) -> list[object]:
    """Changes whenever `reading.given_rules` may, but for the clock. Take it before reading."""
    spool = files.read_if_present(location.spool) or b""
    # The spool only grows, so its last word on rules stands for all before it.
    last = max(spool.rfind(f'"{action}"'.encode()) for action in (actions.RULE, actions.FORGET))
    line = spool[spool.rfind(b"\n", 0, last) + 1 : spool.find(b"\n", last)] if last >= 0 else b""
    local = [version_of(location.local(name)) for name in (PERSONAL, OWN_WORDS)]
    sealed = [os.path.basename(path) for path in sealed_files(location)]
    return [location.head(), last, int.from_bytes(line) % (2**61 - 1), sealed, *local]


def sealed_files(location: Location) -> list[str]:
    folders = (location.local(name) for name in (SEALING, OUTBOX))
    return [path for folder in folders for path in files.listing(folder, ".jsonl")]
