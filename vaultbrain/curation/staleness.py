"""Noticing that a clone has stopped syncing or curating."""

from contextlib import suppress
from datetime import datetime

from vaultbrain.records import clock
from vaultbrain.store.local_state import Notes, StateError, clone_key
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader


def note_upkeep(location: Location, now: datetime) -> None:
    with suppress(StateError):  # Curation needs no home folder.
        _time(location, "last-upkeep").replace(clock.stamp(now))


def note_waiting(location: Location, now: datetime, waiting: bool, last_run: str) -> None:
    """Keep the time since which synced events have waited with no run at the curator."""
    since = _time(location, "waiting-since")
    with suppress(StateError):
        if not waiting:
            since.take()
        elif not since.last() or clock.order(since.last()) < clock.order(last_run):
            since.replace(clock.stamp(now))


def overdue(reader: Reader) -> tuple[str, str] | None:
    """Say what is late, and name the command for it, if it is one that this clone runs."""
    team, days = reader.policy.mode == "team", reader.policy.stale_days
    last = _time(reader.location, "last-upkeep").last()
    if last and (idle := clock.days_between(last, reader.now)) > days:
        command = "sync" if team else "heartbeat"
        return f"no {command} has finished for {int(idle)} days", command
    waiting = _time(reader.location, "waiting-since").last()
    if waiting and (idle := clock.days_between(waiting, reader.now)) > days:
        return f"synced events have waited {int(idle)} days", ""
    return None


def stale_notice(reader: Reader) -> str | None:
    cause, command = overdue(reader) or ("", "")
    cure = f"run `vaultbrain {command}`" if command else "check the vault's curation workflow"
    return f"{cause}; {cure}" if cause else None


def _time(location: Location, name: str) -> Notes:
    return Notes("upkeep", clone_key(location), name)
