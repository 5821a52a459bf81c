"""Each client's state, for `doctor`: is it connected, does it work, and if not, why."""

import os
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from vaultbrain.clients import CLIENTS, CODEX, status
from vaultbrain.clients.connect.connection import Connection
from vaultbrain.errors import VaultError
from vaultbrain.records import clock
from vaultbrain.store.machine import state_dir
from vaultbrain.store.projects import Project, identify

TRUST_NEEDED = "Codex skips hooks silently until you trust them: start codex and run /hooks"

_LINGER_SECONDS = 3600
_FAILED_TO = {
    status.RUN: "a hook failed",
    status.CAPTURE: "could not write to the vault",
    status.READ: "could not read the vault",
    status.CURATE: "idle curation failed",
}


@dataclass
class ClientCheck:
    client: str
    connected: bool
    summary: str
    last_captured: str | None
    last_injected: str | None
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def client_checks(directory: str | os.PathLike[str]) -> list[ClientCheck]:
    project = identify(directory)
    return [_check(client, project) for client in CLIENTS]


def _check(client: str, project: Project) -> ClientCheck:
    scopes = {"this project": Connection(client, project), "the user": Connection(client, None)}
    connected = {scope: connection for scope, connection in scopes.items() if connection.exists}
    captured, injected = (_stamp(_when(client, step)) for step in (status.CAPTURE, status.INJECT))
    if not connected:
        summary = f"not connected here; run `vaultbrain connect {client}`"
        return ClientCheck(client, False, summary, captured, injected)
    summary = (
        f"connected for {' and '.join(connected)};"
        f" last captured {captured or 'never'}, last injected {injected or 'never'}"
    )
    if not project.captures:
        summary += "; this project has opted out of capture"
    problems = [text for scope, each in connected.items() for text in _drift(each, scope)]
    problems += _troubles(client) + _unwritable_state()
    if client == CODEX and not _when(client, status.RUN):
        problems.append(f"no hook has run yet. {TRUST_NEEDED}")
    return ClientCheck(client, True, summary, captured, injected, problems)


def _drift(connection: Connection, scope: str) -> list[str]:
    """Settings that no longer hold what connecting would write, as after an upgrade or a move."""
    cure = f"vaultbrain connect {connection.client}{' --user' if scope == 'the user' else ''}"
    try:
        changes = connection.to_connect()
    except VaultError as error:
        return [str(error)]
    return [
        f"{change.path}: {change.what} missing or out of date; run `{cure}`"
        for change in changes
        if change.action != "unchanged"
    ]


def _troubles(client: str) -> list[str]:
    """What went wrong in each step, unless the step has worked since."""
    found = []
    for step, failure in _FAILED_TO.items():
        when = _when(client, step, "trouble")
        # One kind of hook may fail every time while the others, in between, run well.
        lingers = step == status.RUN and time.time() - when < _LINGER_SECONDS
        if when and (lingers or when >= _when(client, step)):
            cause = Path(status.path(client, step, "trouble")).read_text("utf-8", "replace")
            found.append(f"{failure} at {_stamp(when)}: {cause}")
    return found


def _unwritable_state() -> list[str]:
    folder = Path(state_dir())
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return []
    return [f"hooks cannot keep their notes in {folder}; make {nearest} a writable folder"]


def _when(client: str, step: str, result: str = "ok") -> float:
    try:
        return os.path.getmtime(status.path(client, step, result))
    except OSError:
        return 0


def _stamp(seconds: float) -> str | None:
    return clock.stamp(datetime.fromtimestamp(int(seconds), UTC)) if seconds else None
