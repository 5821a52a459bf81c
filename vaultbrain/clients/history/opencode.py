"""OpenCode's database. Versions 1 and 2 have tables of their own, and one file may hold both."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from vaultbrain.clients.history.opencode_commands import Templates
from vaultbrain.clients.history.scan import LONGEST_LINE, Record, Scan, client_folder
from vaultbrain.clients.history.stored import MISSHAPEN, Called, Entry, Said, key_of, stamp_of
from vaultbrain.clients.history.wrappers import unquoted, unwrapped
from vaultbrain.clients.tool_call import from_input

SIGNATURE = b"SQLite format 3\0"

# For each table of sessions: the time, role and JSON of one session's entries.
_ENTRIES = {
    "session_v2": "SELECT time_created, type, substr(data, 1, :most) FROM session_message"
    " WHERE session_id = :session ORDER BY seq",
    "session": "SELECT m.time_created, iif(json_valid(m.data), json_extract(m.data,"
    " '$.role'), ''), substr(p.data, 1, :most) FROM message m JOIN part p ON p.message_id = m.id"
    " WHERE m.session_id = :session ORDER BY m.time_created, m.id, p.id",
}


def stored(scan: Scan) -> Iterator[Path]:
    folder = client_folder("XDG_DATA_HOME", ".local/share") / "opencode"
    moved = folder / os.environ.get("OPENCODE_DB", "opencode.db")
    yield from sorted(path for path in {moved, *folder.glob("opencode*.db")} if path.is_file())


def read(path: Path, scan: Scan) -> Iterator[Entry]:
    # Without a journal nobody is writing, and `immutable` keeps SQLite from making one.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as database:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        done: set[str] = set()
        templates: dict[str, Templates] = {}
        for table in (table for table in _ENTRIES if table in tables):
            query = f"SELECT id, parent_id, directory FROM {table} ORDER BY time_created"
            for name, parent, directory in database.execute(query).fetchall():
                if name in done or not scan.covers(directory):
                    continue
                done.add(name)
                if directory not in templates:
                    templates[directory] = Templates(directory)
                session = _Session(parent or name, parent and name, directory, templates[directory])
                rows = database.execute(_ENTRIES[table], {"session": name, "most": LONGEST_LINE})
                for time, role, data in rows:
                    try:
                        yield from list(session.take(time, role, json.loads(data)))
                    except MISSHAPEN:
                        scan.skipped += 1


@dataclass
class _Session:
    name: str
    child: str | None
    directory: str
    templates: Templates

    def take(self, time: int, role: str, data: Record) -> Iterator[Entry]:
        """A fork's copies have ids of their own, so an entry is known by its time."""
        at = stamp_of(time)
        if role == "user" and data.get("type", "text") == "text":
            generated = self.child or data.get("synthetic") or data.get("ignored")
            text = unwrapped(unquoted(data["text"].strip()))
            if text and not generated and not self.templates.made(text):
                yield Said(self.name, at, text, key_of("", at, text))
        elif role == "assistant":
            for part in data.get("content", [data]):
                if part.get("type") == "tool":
                    key = key_of("", at, part.get("callID") or part.get("id"))
                    yield from self._tool(part, at, key)

    def _tool(self, part: Record, at: str, key: int) -> Iterator[Entry]:
        state, tool = part["state"], part.get("tool") or part["name"]
        given = state["input"] if isinstance(state.get("input"), dict) else {}
        if call := from_input(tool, given, self.directory, self.child):
            texts = (block.get("text", "") for block in state.get("content", [])[:1])
            call.output = state.get("output") or "".join(texts)
            call.exit_code = (state.get("metadata") or {}).get("exit")
            call.failed = state["status"] == "error" or bool(call.exit_code)
            yield Called(self.name, at, call, key)
        if said := _refusal(state.get("error")):
            yield Said(self.name, at, said, key_of("", key, said))


def _refusal(error: object) -> str:
    if isinstance(error, dict) and error.get("type") == "permission.rejected":
        said = str(error["message"])
        return "" if said.startswith(("Permission denied", "The user ")) else said
    if isinstance(error, str) and "The user rejected permission" in error[:40]:
        return error.partition("feedback: ")[2].strip()
    return ""
