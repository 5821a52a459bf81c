"""What every check reports."""

from typing import NamedTuple


class Problem(NamedTuple):
    """A fault in a file. The message gives the cause, then the cure."""

    path: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line or 1}: {self.message}"
