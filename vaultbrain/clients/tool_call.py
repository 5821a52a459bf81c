"""One call of an agent's tool, in terms that are the same for every client."""

from __future__ import annotations


class ToolCall:
    """Not a dataclass: hooks cannot afford the import. Nothing in it is to be stored."""

    def __init__(self, directory: str, child: str | None = None) -> None:
        self.directory = directory  # Where it runs; relative paths start here.
        self.child = child  # The sub-agent that makes it, if one does.
        self.command: str | None = None
        self.writes: dict[str, str] = {}  # Each absolute path, with the text that is added to it.
        self.reads: list[str] = []  # Absolute paths.
        self.plan: str | None = None  # The text of a plan or to-do list.
        # Known only once it has ended:
        self.failed = False
        self.exit_code: int | None = None  # None if it was interrupted, runs on, or is hidden.
        self.output = ""
