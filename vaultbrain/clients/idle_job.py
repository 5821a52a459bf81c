"""The idle job: ``python -m vaultbrain.clients.idle_job VAULT CLIENT``, started by a hook."""

import os
import sys
import time

import filelock

from vaultbrain.clients import idle, recording, session_notes, status
from vaultbrain.clients.dispatches import Dispatches
from vaultbrain.errors import VaultError
from vaultbrain.records import clock
from vaultbrain.report.stats import stats
from vaultbrain.store import files
from vaultbrain.store.location import Location, open_location
from vaultbrain.store.reader import Reader
from vaultbrain.team.curator import NOT_PUSHED, curate_here
from vaultbrain.team.sync import sync

_SILENT_SECONDS = 12 * 3600
_KEPT_SECONDS = 30 * 86400


def curate(location: Location, client: str) -> None:
    """Returns at once if another job is at work."""
    try:
        lock = filelock.FileLock(location.local("idle.lock")).acquire(blocking=False)
    except filelock.Timeout:
        return
    with lock, status.Step(client, status.CURATE):
        _close_silent_sessions()
        with Reader(location) as reader:
            idle.update_state(location, pause=reader.policy.idle_minutes * 60)
            try:
                _keep_up(location)
            finally:
                reader.refresh()  # Fills the cache, so that the next hook need not.
                idle.update_state(location, strategy=_strategy(reader))


def _keep_up(location: Location) -> None:
    report = curate_here(location, clock.current())
    if report is None:
        sync(location, clock.current())
    elif unpushed := [text for text in report.warnings if text.startswith(NOT_PUSHED)]:
        raise VaultError(unpushed[0])


def _strategy(reader: Reader) -> tuple[str, str] | None:
    """An empty vault has the figures of a failing one, so it gives no advice."""
    found = stats(reader)
    if not found["aggregate"]["totalDispatches"]:
        return None
    return found["recommendedStrategy"], found["strategyReasoning"]


def _close_silent_sessions() -> None:
    """A client that was killed sent no last hook; a vault that was away missed its events."""
    for path in files.listing(session_notes.folder(), ".jsonl"):
        client, name, _ = os.path.basename(path).split(".")
        notes = session_notes.SessionNotes(client, name)
        silence = time.time() - os.path.getmtime(path)
        if silence > _SILENT_SECONDS:
            recording.record_finished(notes, recording.SESSION_OVER)
            settled = all(call.recorded for call in Dispatches(notes.read()).calls.values())
            if settled or silence > _KEPT_SECONDS:
                files.remove(path)
        else:
            recording.record_finished(notes)


if __name__ == "__main__":
    curate(open_location(sys.argv[1]), sys.argv[2])
