"""The kinds of change that connecting makes to a file. Each can be undone exactly.

An edit notes in its `memo` what it must know to undo itself. An absent file is empty text.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

Memo = dict[str, str]

_OUR_COMMAND = re.compile(r'-I -S .*/client_hook\.py|"-m", "vaultbrain", "mcp"')
_OUR_FILE = re.compile(r"<vaultbrain-context>|Written by `vaultbrain connect")


class Edit(Protocol):
    path: Path
    what: str

    @property
    def key(self) -> str:
        """Connections that have an edit with the same key share it."""
        return str(self.path)

    def apply(self, text: str, memo: Memo) -> str: ...

    def undo(self, text: str, memo: Memo) -> str: ...


def is_ours(value: object) -> bool:
    return bool(_OUR_COMMAND.search(json.dumps(value, default=str)))


@dataclass
class WholeFile(Edit):
    """A file of our own. One that the user wrote under the same name is left alone."""

    path: Path
    what: str
    content: str

    def apply(self, text: str, memo: Memo) -> str:
        return text if text and not _is_our_file(text) else self.content

    def undo(self, text: str, memo: Memo) -> str:
        return "" if _is_our_file(text) else text


def _is_our_file(text: str) -> bool:
    return bool(_OUR_FILE.search(text) or _OUR_COMMAND.search(text))


@dataclass
class Lines(Edit):
    """Lines at the end of a file."""

    path: Path
    what: str
    lines: list[str]

    def apply(self, text: str, memo: Memo) -> str:
        missing = [line for line in self.lines if line not in text.splitlines()]
        memo.update(dict.fromkeys(missing, "added"))
        return appended(text, missing, memo)

    def undo(self, text: str, memo: Memo) -> str:
        kept = (line for line in text.splitlines(True) if memo.get(line.strip()) != "added")
        return with_old_ending("".join(kept), memo)


def appended(text: str, lines: list[str], memo: Memo) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    if lines and text and not text.endswith("\n"):
        memo["ending"] = newline
        text += newline
    return text + "".join(line + newline for line in lines)


def with_old_ending(text: str, memo: Memo) -> str:
    return text.removesuffix(memo.get("ending", ""))
