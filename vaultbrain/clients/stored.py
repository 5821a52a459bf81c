"""What stored sessions hold, in terms that are the same for every client. None is redacted."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from io import BufferedReader
from itertools import islice
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from vaultbrain.errors import VaultError
from vaultbrain.records import clock
from vaultbrain.records.spelling import normalise_project
from vaultbrain.store.checkouts import is_within
from vaultbrain.store.projects import Project, identify

# Every hook loads this module, and a named tuple with postponed annotations is slow to make.
if TYPE_CHECKING:
    from pathlib import Path

    from vaultbrain.session.tool_call import ToolCall
else:
    ToolCall = object

LONGEST_LINE = 8 << 20
# What reading a line in a shape that no known release wrote can raise.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
_OPENING_LINES = 200
_GLOBALLY_UNIQUE = 16  # Characters in an id.


class Said(NamedTuple):
    """A prompt that a person typed, or their words at a permission prompt."""

    session: str
    at: str
    text: str
    key: int


class Called(NamedTuple):
    session: str
    at: str
    call: ToolCall
    key: int


Entry = Said | Called
Record = dict[str, Any]


class Scan:
    """One pass over the sessions of a project, or those that ran in `folders`, or else all."""

    def __init__(self, project: Project | None, folders: Sequence[str] = ()) -> None:
        self.project, self.folders = project, folders
        self.skipped = 0  # Lines that are broken, overlong or of an unknown kind.
        self._verdicts: dict[tuple[str | None, str | None], bool] = {}

    def covers(self, directory: str | None, remote: str | None = None) -> bool:
        """Whether work in this folder was work on the project, in any clone or worktree."""
        if self.project is None:
            return not self.folders or any(is_within(directory or "", f) for f in self.folders)
        if (directory, remote) not in self._verdicts:
            self._verdicts[directory, remote] = _is_in(self.project, directory, remote)
        return self._verdicts[directory, remote]

    def gone(self) -> list[str]:
        """The folders that were passed over because nothing says any more whose they were."""
        passed = (place for place, is_ours in self._verdicts.items() if not is_ours)
        return [each for each, remote in passed if each and not (remote or os.path.exists(each))]


class SessionFile:
    """The entries of one file of JSON lines. Each client says how to `take` a line."""

    def __init__(self, path: "Path", scan: Scan) -> None:
        self.path, self.scan = path, scan
        self.session, self.directory = path.stem, ""
        self.child: str | None = None
        self.line_number = 0
        self.unanswered: dict[str, Called] = {}  # Calls that wait for their results, by id.

    @staticmethod
    def recognises(record: Record) -> bool:
        """Whether a file with this line in it is this client's."""
        return False

    def take(self, record: Record) -> Iterator[Entry]:
        raise NotImplementedError

    def called(self, tool: str, given: object, at: str, key: int) -> Called | None:
        """None for a tool that no check is about."""
        from vaultbrain.session.tool_call import from_input

        call = from_input(tool, given, self.directory, self.child)
        return Called(self.session, at, call, key) if call else None

    def __iter__(self) -> Iterator[Entry]:
        for line in _lines(self.path):
            self.line_number += 1
            try:
                yield from list(self.take(_parsed(line)))
            except MISSHAPEN:
                self.scan.skipped += 1
        yield from self.unanswered.values()


def key_of(session: str, identity: object, *content: object) -> int:
    """A resumed or forked session copies the earlier entries, and a copy has the same key."""
    scope = "" if isinstance(identity, str) and len(identity) >= _GLOBALLY_UNIQUE else session
    return hash(ascii((scope, identity, content)))


def note_original(call: ToolCall, original: object, existed: bool) -> None:
    """Give a call what its file held before, as its hooks saw it, if the session kept that."""
    call.overwrites(original)
    if existed and call.original is None and not call.swaps:
        # Which lines of a rewritten file are new cannot be known, so none is held against it.
        call.changes = [change._replace(before=change.after or "") for change in call.changes]


def stamp_of(milliseconds: float) -> str:
    return clock.stamp(datetime.fromtimestamp(milliseconds / 1000, UTC))


def opening(path: "Path") -> Iterator[Record]:
    """The first records of a file, which say whose it is and where it ran."""
    with suppress(OSError):
        for line in islice(_lines(path), _OPENING_LINES):
            with suppress(*MISSHAPEN):
                yield _parsed(line)


def _is_in(project: Project, directory: str | None, remote: str | None) -> bool:
    if not (directory and os.path.isdir(directory)) and remote:
        return normalise_project(remote) == project.name
    if not directory or not os.path.isabs(directory):
        return False
    if directory == project.root:
        return True
    try:
        found = identify(directory)
    except (VaultError, OSError, ValueError):
        return False
    # That variable gives every folder on the machine the same name.
    same_name = found.name == project.name and not os.environ.get("VAULTBRAIN_PROJECT")
    return found.captures and (same_name or found.root == project.root)


def _parsed(line: bytes) -> Record:
    record = json.loads(line.decode("utf-8-sig", "replace"))
    if not isinstance(record, dict):
        raise TypeError("not an object")
    return record


def _lines(path: "Path") -> Iterator[bytes]:
    """An overlong line, which holds an image or a huge output, comes as an empty one."""
    import zstandard

    with path.open("rb") as file:
        stream: IO[bytes] = file
        if path.suffix == ".zst":
            unpacked: Any = zstandard.ZstdDecompressor().stream_reader(file)
            stream = BufferedReader(unpacked)
        try:
            while line := stream.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    while line and not line.endswith(b"\n"):
                        line = stream.readline(LONGEST_LINE)
                    yield b""
                elif not line.isspace():
                    yield line
        except zstandard.ZstdError as error:
            raise OSError(error) from None
