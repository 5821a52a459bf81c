"""The person's own words behind a rule. They stay on this machine, where `forget` finds them."""

import json
import os
from collections.abc import Collection
from datetime import datetime

from vaultbrain.records.markdown import one_line
from vaultbrain.records.redaction import redact
from vaultbrain.store import files
from vaultbrain.store.machine import state_dir

_LONGEST = 500


def keep(rule_id: str, quote: str, now: datetime) -> None:
    entry = {"rule": rule_id, "day": f"{now:%Y-%m-%d}", "quote": one_line(redact(quote))[:_LONGEST]}
    files.append_line(_path(), json.dumps(entry).encode())


def lines(rule_ids: Collection[str]) -> list[str]:
    """For `why`."""
    found = []
    for line in (files.read_if_present(_path()) or b"").splitlines():
        try:
            entry = json.loads(line)
        except ValueError:
            continue  # Torn, or blanked by `forget`.
        if entry["rule"] in rule_ids:
            found.append(f'{entry["day"]}: You said "{entry["quote"]}" (on this machine only).')
    return list(dict.fromkeys(found))


def _path() -> str:
    return os.path.join(state_dir(), "quotes.jsonl")
