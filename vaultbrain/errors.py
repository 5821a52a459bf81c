"""The errors that a user can mend. Anything else that is raised is a bug."""

from typing import NamedTuple


class VaultError(Exception):
    """Something the user can put right; the message names the cause and the cure."""


class InvalidInput(VaultError, ValueError):
    """An event, file or argument was refused."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class VaultBusy(VaultError):
    """Another process holds the vault; trying again later will work."""


class Problem(NamedTuple):
    """A fault in a file. The message gives the cause, then the cure."""

    path: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line or 1}: {self.message}"
