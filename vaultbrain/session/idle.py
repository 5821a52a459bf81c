"""Start curation when a session pauses or begins, detached and not too often, and tell its news."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING, Any

from vaultbrain.records.text import for_agents
from vaultbrain.session.state import CURATE, Session
from vaultbrain.store import files
from vaultbrain.store.local_state import Notes, clone_key
from vaultbrain.store.location import CONFLICT, OFF, Location, open_location, start_job

if TYPE_CHECKING:
    from vaultbrain.store.reader import Reader

# Set to "off" by a user who curates by hand, and for the job itself, so that it starts no other.
SWITCH = "VAULTBRAIN_IDLE"

# With no events of its own a clone still has approvals and teammates' work to collect.
_QUIET_SECONDS = 3600
_FIRST_PAUSE_SECONDS = 60


def curate_if_due(session: Session) -> None:
    if os.environ.get(SWITCH, "").lower() in OFF:
        return
    with session.attempt(CURATE, whole=False):  # Only the job can say that it went well.
        location = open_location(session.vault())
        last = read_state(location)
        waited = abs(time.time() - last.get("started", 0))  # The clock may have been set back.
        has_work = files.size_of(location.spool) or waited >= _QUIET_SECONDS
        if has_work and waited >= last.get("pause", _FIRST_PAUSE_SECONDS):
            update_state(location, started=time.time())
            _start_job(location, session.client)


def tell_news(session: Session, reader: Reader) -> None:
    """Tell the user if upkeep has stopped or is overdue, and what the last job found."""
    from vaultbrain.curation.staleness import stale_notice

    if trouble := _why_stopped(reader) or stale_notice(reader):
        session.for_user.append(f"vaultbrain: {trouble}")
    session.show(news(reader.location))
    state = read_state(reader.location)
    if learned := state.get("learned"):
        update_state(reader.location, learned=0)
        next_step = "Go through them: vaultbrain rules review"
        session.for_user.append(f"vaultbrain: rules found in past sessions: {learned}. {next_step}")
    strategy, reason = state.get("strategy") or (None, None)
    if strategy and strategy != state.get("told"):
        update_state(reader.location, told=strategy)
        session.for_user.append(f"vaultbrain: strategy advice is now {strategy}. {reason}")


def _why_stopped(reader: Reader) -> str | None:
    """A later format or a conflict stops every job until a person acts."""
    from vaultbrain.records.policy import FORMAT

    if reader.policy.format > FORMAT:
        return reader.policy_problem
    conflict = files.read_if_present(reader.location.local(CONFLICT))
    return for_agents(f"sync has stopped: {os.fsdecode(conflict)}") if conflict else None


def news(location: Location) -> Notes:
    """Lines for the user that the job leaves, and the next session's start shows."""
    return Notes("notice", "vault", location.root)


def read_state(location: Location) -> dict[str, Any]:
    return dict(Notes("idle", clone_key(location)).last({}))


def update_state(location: Location, **changes: object) -> None:
    Notes("idle", clone_key(location)).update(lambda old: [old[-1] | changes if old else changes])


def _start_job(location: Location, client: str) -> None:
    unattended = {SWITCH: "off", "GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
    start_job("vaultbrain.clients.idle_job", [location.root, client], location.root, **unattended)
