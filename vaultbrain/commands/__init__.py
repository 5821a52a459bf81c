"""The command line: thin commands, one module a group."""

from dataclasses import dataclass


@dataclass
class Flags:
    """The options that `main` adds to every command, as the running one was given them."""

    vault: str | None = None
    as_json: bool = False


flags = Flags()
