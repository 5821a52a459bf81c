"""Lines for the user that the MCP server leaves, and the session's next hook shows."""

from __future__ import annotations

import os

from vaultbrain.clients.session_notes import SessionNotes, records_in
from vaultbrain.records import quick_json
from vaultbrain.store import files
from vaultbrain.store.machine import state_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vaultbrain.clients.session import Session


def leave(client: str, session: str, line: str) -> None:
    files.append_line(
        _path(SessionNotes(client, session)), quick_json.dumps({"line": line}).encode()
    )


def show(session: Session) -> None:
    path = _path(session.notes)
    try:
        os.replace(path, taken := f"{path}.{os.getpid()}")  # Hooks run side by side.
    except OSError:
        return
    session.for_user += [notice["line"] for notice in records_in(taken)]
    files.remove(taken)


def _path(notes: SessionNotes) -> str:
    return os.path.join(state_dir(), "notices", os.path.basename(notes.path))
