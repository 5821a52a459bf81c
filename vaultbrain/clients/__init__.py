"""The agent clients: a module for each, and which of them are connected."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol
from zlib import crc32

from vaultbrain.errors import InvalidInput
from vaultbrain.session import CLAUDE_CODE, CODEX, COPILOT, GEMINI, OPENCODE
from vaultbrain.store.location import config_dir

if TYPE_CHECKING:
    from pathlib import Path

    from vaultbrain.clients.settings import Edit
    from vaultbrain.clients.stored import Scan, SessionFile
    from vaultbrain.session.state import Session

CLIENTS = (CLAUDE_CODE, OPENCODE, CODEX, COPILOT, GEMINI)
# A setting, its value for "off" or the item that it then lists, and its files, nearest first.
Switch = tuple[str, bool | str, list["Path"]]


class Client(Protocol):
    """A client's module. Every hook loads it, so what only `connect` needs is imported late.

    It may also have `accepts(payload)`, to turn away another client that runs its hooks.
    """

    PROGRAM: str
    # Whether even one project is connected in the user's files; hooks then pass others by.
    USER_FILES_ONLY: bool
    # What the user must do before any hook runs.
    LAST_STEP: str | None
    Stored: type[SessionFile]

    def respond(self, session: Session, payload: dict[str, Any]) -> dict[str, Any]:
        """Tell the session what happened, and put its answer in the client's own form."""

    def folder(self) -> Path:
        """Where the user's settings are."""

    def edits(self, root: Path | None) -> list[Edit]:
        """`root` is the project's folder, or None for all projects. The hooks come first."""

    def shared_edit(self, root: Path) -> Edit:
        """Hooks that the project can commit."""

    def switches(self, root: Path) -> list[Switch]:
        """The settings that could keep our hooks from running in a project."""

    def session_files(self, scan: Scan) -> Iterator[Path]:
        """The files that may hold sessions of the scan's project."""


def module_of(client: str) -> Client:
    if client not in CLIENTS:
        raise InvalidInput(f"{client!r} is not a known client; choose from {', '.join(CLIENTS)}")
    name = client.replace("-", "_")
    module: Client = __import__(f"{__name__}.{name}", fromlist=["*"])
    return module


def client_folder(variable: str, default: str) -> Path:
    """The folder that a variable names, or else `default` in the user's home."""
    from pathlib import Path

    return Path(os.environ.get(variable) or Path.home() / default)


def system_folder(linux: str, macos: str, windows: str) -> Path:
    """Where an administrator's settings for a client are."""
    from pathlib import Path

    return Path({"darwin": macos, "win32": windows}.get(sys.platform, linux))


def footprints_folder(client: str) -> str:
    """Each connection has a footprint here: a file that says what disconnecting must put back."""
    return os.path.join(config_dir(), "connections", client)


def footprint_path(client: str, place: str | None) -> str:
    """`place` is a project's name or folder, or None for all of the user's projects."""
    name = "user" if place is None else f"{crc32(os.fsencode(place)):08x}"
    return os.path.join(footprints_folder(client), f"{name}.json")


def is_connected(client: str, place: str) -> bool:
    return any(os.path.exists(footprint_path(client, each)) for each in (None, place))
