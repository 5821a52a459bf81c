"""One call of an agent's tool, in terms that are the same for every client."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from zlib import crc32

from vaultbrain.checks.effects import Change, Run, runs_of
from vaultbrain.checks.shell import commands
from vaultbrain.checks.wrappers import PowerShell

# The clients' names for their tools, in lower case, and for the parts of a tool's input.
SHELLS = ("bash", "powershell", "shell", "exec_command", "run_shell_command", "monitor")
WRITERS = ("write", "create", "write_file")
EDITORS = ("edit", "multiedit", "notebookedit", "replace")
PATCHERS = ("apply_patch", "patch")
READERS = ("read", "view", "read_file")
PLANNERS = ("todowrite", "taskcreate", "exitplanmode", "update_plan", "write_todos")

_PATH = ("file_path", "filePath", "path", "notebook_path")
_NEW = ("content", "file_text", "new_string", "newString", "new_str", "new_source")
_OLD = ("old_string", "oldString", "old_str")
_EVERYWHERE = ("replace_all", "replaceAll", "allow_multiple")
_STEP = ("explanation", "plan", "todos", "subject", "description", "content", "step")
_LARGEST_FILE = 1 << 22
_MOST_WORDS = 20  # Of a command, that are looked for on the disk.

# A piece of a file's text, what an edit puts in its place, and whether it does so everywhere.
Swap = tuple[str, str, bool]


class ToolCall:
    """Not a dataclass: hooks cannot afford the import. Nothing in it is to be stored."""

    def __init__(self, directory: str, child: str | None = None) -> None:
        self.directory = directory  # Where it runs; relative paths start here.
        self.child = child  # The sub-agent that makes it, if one does.
        self.command: str | None = None
        self.changes: list[Change] = []  # Those of file and patch tools, with absolute paths.
        self.swaps: dict[str, list[Swap]] = {}  # For each file of which only pieces change.
        self.reads: list[str] = []  # Absolute paths.
        self.plan: str | None = None  # The text of a plan or to-do list.
        self.has_run = False
        # Known only once it has:
        self.failed = False
        self.exit_code: int | None = None  # None if it was interrupted, runs on, or is hidden.
        self.output = ""
        self.original: str | None = None  # What an edited file held, if the client says.

    @property
    def writes(self) -> dict[str, str]:
        """Each path that it changes, with the text that it adds there."""
        added: dict[str, list[str]] = {path: [] for each in self.changes for path in each.paths}
        for change in self.changes:
            added[change.path].append(change.added)
        return {path: "\n".join(texts) for path, texts in added.items()}

    @cached_property
    def runs(self) -> list[Run]:
        """The commands of its shell line, and what each changes."""
        return runs_of(commands(self.command) or [], self.directory) if self.command else []

    def named_paths(self, holding: str = "") -> list[str]:
        """The files and folders that its commands name, by words that hold this text."""
        words = (word for run in self.runs for word in run.command.words[1:_MOST_WORDS])
        paths = (self.absolute(word) for word in words if holding in word)
        return [path for path in paths if os.path.exists(path)]

    def checksum(self, *more: object) -> int:
        """Enough to know the call again. A command may hold a secret, so it is never stored."""
        outline = (self.child, (self.command or "").split(), sorted(self.writes), *more)
        return crc32(ascii(outline).encode())

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.directory, os.path.expanduser(path)))

    def exited(self, code: int | None, output: str) -> None:
        self.exit_code, self.failed, self.output = code, bool(code), output

    def overwrites(self, original: object) -> None:
        """Note what the file held before, if that is known."""
        if isinstance(original, str):
            self.original = original
            if not self.swaps:
                self.changes = [change._replace(before=original) for change in self.changes]

    @cached_property
    def whole_files(self) -> dict[str, Change]:
        """By path, each change with its file's whole text, where that can be known."""
        by_path = {change.path: change for change in self.changes}
        return {path: whole for path, change in by_path.items() if (whole := self._whole(change))}

    def whole_changes(self) -> list[Change]:
        """A piece of a file may not parse and has no line numbers, so it is the last resort."""
        pieces = [change for change in self.changes if change.path not in self.whole_files]
        return [*self.whole_files.values(), *pieces]

    def _whole(self, change: Change) -> Change | None:
        if change.path not in self.swaps:
            return change
        swaps = self.swaps[change.path]
        if self.has_run and self.original is None:
            after = text_of(change.path)
            before = _swapped(after, [(new, old, every) for old, new, every in reversed(swaps)])
            return None if before is None else change._replace(before=before, after=after)
        before = _with_plain_ends(self.original or text_of(change.moved_from or change.path))
        edited = _swapped(before, swaps)
        return None if edited is None else change._replace(before=before, after=edited)


def _swapped(text: str, swaps: list[Swap]) -> str | None:
    """None if it is not clear where a piece is."""
    for old, new, everywhere in swaps:
        piece = _with_plain_ends(old)
        found = text.count(piece) if piece or not text else 0
        if not found or (found > 1 and not everywhere):
            return None
        text = text.replace(piece, _with_plain_ends(new))
    return text


def _with_plain_ends(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def from_input(
    tool: str, given: object, directory: str, child: str | None = None
) -> ToolCall | None:
    """Read any client's tool name and input; None for a tool of another kind. Opens no file."""
    tool, call = tool.lower(), ToolCall(directory, child)
    fields: dict[str, Any] = given if isinstance(given, dict) else {"input": given}
    path = _first(fields, *_PATH)
    if tool in SHELLS and (command := _first(fields, "command", "cmd")):
        call.command = PowerShell(command) if tool == "powershell" else command
        call.directory = call.absolute(_first(fields, "workdir", "dir_path"))
    elif tool in WRITERS + EDITORS and path:
        edits = (edit for edit in fields.get("edits") or [fields] if isinstance(edit, dict))
        for edit in edits:
            old, new = _first(edit, *_OLD), _first(edit, *_NEW)
            call.changes.append(Change(call.absolute(path), old, new))
            if tool in EDITORS:
                swap = (old, new, any(map(edit.get, _EVERYWHERE)))
                call.swaps.setdefault(call.absolute(path), []).append(swap)
    elif tool in PATCHERS + EDITORS:
        call.changes = _patched(call, _first(fields, "command", "patchText", "input", "patch"))
    elif tool in READERS and path:
        call.reads.append(call.absolute(path))
    elif tool in PLANNERS:
        call.plan = _steps(fields)
    return call if call.command or call.changes or call.reads or call.plan else None


def _first(fields: dict[str, Any], *names: str) -> str:
    return next((fields[name] for name in names if isinstance(fields.get(name), str)), "")


def from_hunks(path: str, hunks: str) -> Change:
    """A change that is known only by its lines that start with `-` and `+`."""
    lines = [line.removesuffix("\r") for line in hunks.split("\n")]
    removed, added = ([line[1:] for line in lines if line.startswith(sign)] for sign in "-+")
    return Change(path, "\n".join(removed), "\n".join(added))


def _patched(call: ToolCall, patch: str) -> list[Change]:
    """Read the `apply_patch` format."""
    changes = []
    for part in re.split(r"^\*\*\* (?=(?:Add|Update|Delete) File: )", patch, flags=re.M)[1:]:
        header, _, hunks = part.partition("\n")
        verb, _, name = header.partition(" File: ")
        change = from_hunks(call.absolute(name.strip()), hunks)
        if verb == "Delete":
            change = change._replace(after=None)
        elif moved := re.search(r"^\*\*\* Move to: (.+)", hunks, re.M):
            change = change._replace(path=call.absolute(moved[1].strip()), moved_from=change.path)
        if verb == "Update":
            call.swaps.setdefault(change.path, []).extend(_swaps_in(hunks))
        changes.append(change)
    return changes


def _swaps_in(hunks: str) -> Iterator[Swap]:
    for hunk in re.split(r"^@@.*\n", hunks, flags=re.M):
        lines = [line for line in hunk.removesuffix("\n").split("\n") if line[:1] != "*"]
        old, new = ("\n".join(line[1:] for line in lines if line[:1] != sign) for sign in "+-")
        if old != new:
            yield old, new, False


def _steps(value: object) -> str:
    if isinstance(value, dict):
        value = [value.get(name) for name in _STEP]
    if isinstance(value, list):
        return "\n".join(filter(None, map(_steps, value)))
    return value if isinstance(value, str) else ""


def text_of(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read(_LARGEST_FILE)
