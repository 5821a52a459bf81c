"""Checks on the ledger's segments, which are named by their content."""

from vaultbrain.learning.withdrawal import Withdrawals
from vaultbrain.records import layout
from vaultbrain.records.problem import Problem
from vaultbrain.store import ledger

_CURE = "the ledger is append-only: put it back, and use `vaultbrain forget` or `retract`"


def is_whole(path: str, data: bytes | None) -> bool:
    try:
        return data is not None and path == layout.segment_path(
            ledger.segment_name(ledger.parse(data))
        )
    except (ValueError, TypeError, RecursionError):
        return False


def edit_problems(path: str, old: bytes | None, new: bytes | None) -> list[Problem]:
    """A person may only put a segment back as it was. One that no run names counts for nothing."""
    if is_whole(path, new) and not is_whole(path, old):
        return []
    if new is None:
        return (
            [Problem(path, 1, f"the segment was deleted; {_CURE}")] if is_whole(path, old) else []
        )
    if old is None:
        return [Problem(path, 1, "only the heartbeat writes segments; use `vaultbrain capture`")]
    pairs = enumerate(zip(old.splitlines(), new.splitlines(), strict=False), 1)
    line = next((number for number, (a, b) in pairs if a != b), 1)
    return [Problem(path, line, f"the segment was altered; {_CURE}")]


def run_problems(
    path: str, old: bytes | None, new: bytes | None, forgotten: Withdrawals
) -> list[Problem]:
    """A run may also blank what a tombstone covers."""
    whole = old and is_whole(path, old) and is_whole(path, new)
    if whole and ledger.parse(new or b"") == [*map(forgotten.honoured, ledger.parse(old or b""))]:
        return []
    return edit_problems(path, old, new)
