"""OpenCode: its hooks, its settings and its stored sessions."""

from __future__ import annotations

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cache
from typing import TYPE_CHECKING

from vaultbrain.clients import Switch, client_folder, hook, stored
from vaultbrain.clients.hook import Payload
from vaultbrain.clients.stored import Entry, Record, Said, Scan
from vaultbrain.records.layout import hook_text
from vaultbrain.session import NOTE_TOOL, OPENCODE, steps
from vaultbrain.session.dispatches import COMPLETED, CRASHED, NO_SUCH_TARGET, asked, finished
from vaultbrain.session.state import Session
from vaultbrain.session.transcripts import request_in, text_in, unwrapped

if TYPE_CHECKING:
    from pathlib import Path

    from vaultbrain.clients.settings import Edit
    from vaultbrain.session.tool_call import ToolCall


# Hooks. The plugin sends the payloads, and has already evened out versions 1 and 2.


def respond(session: Session, payload: Payload) -> Payload:
    event, call, child = payload["hook_event_name"], payload.get("call"), payload.get("child")
    agent = None if payload.get("agent") == "build" else payload.get("agent")
    if event == "start" and child:
        steps.child_started(session, child, payload["agent"])
    elif event == "start":
        steps.started(session, agent, payload.get("cause") or "startup")
    elif event == "prompt":
        steps.prompted(session, _typed(session, payload), agent)
    elif event == "refused":
        steps.refused(session, payload["words"])
    elif event == "ask":
        asked(session, payload["call"], agent, payload["target"], payload.get("task") or "", child)
    elif event == "link":
        finished(session, "linked", call=call, child=payload["spawned"])
    elif event == "error":
        missing = payload["error"].startswith("Unknown agent")
        finished(session, "returned", call=call, how=NO_SUCH_TARGET if missing else CRASHED)
    elif event == "before":
        hook.before_tool(session, payload, child)
    elif event == "after" and (ended := hook.call_in(session, payload, child)):
        _after_tool(session, payload, ended)
    elif event == "idle" and child:
        how = CRASHED if payload.get("failed") else COMPLETED
        finished(session, "stopped", child=child, how=how, tokens=payload.get("tokens"))
    elif event == "idle":
        steps.turn_ends(session, may_continue=bool(payload.get("may_continue")))
    elif event == "end":
        steps.paused(session, for_good=True)
    return hook.usual_answer(session, event)


def _after_tool(session: Session, payload: Payload, call: ToolCall) -> None:
    if payload.get("error") and call.command:
        return  # It never ran, as when the user refused it. One that ran has an exit code.
    if payload.get("error"):
        call.failed, call.output = True, payload["error"]
    elif call.command:
        call.exited(payload.get("exit"), (payload.get("output") or "").removeprefix("(no output)"))
    call.overwrites(payload.get("original"))
    steps.after_tool(session, call)


def _typed(session: Session, payload: Payload) -> str:
    """A command counts as its name and arguments, never as the template that it expands to."""
    prompt = _unquoted(payload["prompt"])
    if payload.get("command"):
        return f"/{payload['command']} {prompt}".strip()
    if payload.get("names_commands") or request_in(prompt) is not None:
        return prompt
    return "/command" if _is_expanded(prompt, _templates(session.project.directory)) else prompt


# Slash commands. An expanded one looks like typed text, so only its template gives it away.

_BUILT_IN = (
    "Create or update `AGENTS.md` for this repository.$ARGUMENTS",
    "Please analyze this codebase and create an AGENTS.md file$ARGUMENTS",
    "You are a code reviewer. Your job is to review code changes$ARGUMENTS",
)
_FRONTMATTER = r"(?ms)\A\s*---\s*\n.*?^---\s*$"
_FILLED_IN = r"\$ARGUMENTS|\$\d+|!`[^`]*`"
_IN_SETTINGS = r'"template"\s*:\s*("(?:[^"\\]|\\.)*")'  # They may hold comments.
_COMMAND_FILES = ("command*/**/*.md", "skill*/**/SKILL.md")
_FEWEST_CHARACTERS = 8


def _is_expanded(text: str, templates: list[list[str]]) -> bool:
    """Whether the text is some template, with anything in its blanks and after its end."""
    text = " ".join(text.split())
    likely = (parts for parts in templates if text.startswith(parts[0]))
    # An atomic group takes each part at its first place, so a long prompt costs no backtracking.
    return any(re.match("".join(f"(?>.*?{re.escape(p)})" for p in parts), text) for parts in likely)


def _templates(directory: str) -> list[list[str]]:
    """Of each command's template, the parts between its blanks."""
    from pathlib import Path

    above = [Path(directory), *Path(directory).parents]
    folders = [folder(), *(place / ".opencode" for place in above)]
    folders += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG_DIR")]))
    found = list(_BUILT_IN)
    for pattern in _COMMAND_FILES:
        found += [re.sub(_FRONTMATTER, "", text) for text in _texts(folders, pattern)]
    for text in _texts([*folders, *above], "opencode.json*"):
        with suppress(ValueError):
            found += map(json.loads, re.findall(_IN_SETTINGS, text))
    parted = ([" ".join(part.split()) for part in re.split(_FILLED_IN, each)] for each in found)
    return [parts for parts in parted if len("".join(parts)) >= _FEWEST_CHARACTERS]


def _texts(places: list[Path], pattern: str) -> Iterator[str]:
    for place in places:
        with suppress(OSError):
            files = (path for path in place.glob(pattern) if path.is_file())
            yield from (path.read_text("utf-8-sig", "replace") for path in files)


def _unquoted(prompt: str) -> str:
    """`opencode run` wraps a prompt that has spaces in quotes, which would read as a quotation."""
    is_wrapped = len(prompt) > 1 and prompt[0] == prompt[-1] == '"'
    if is_wrapped and '"' not in prompt[1:-1].replace('\\"', ""):
        return prompt[1:-1].replace('\\"', '"')
    return prompt


# Settings.

PROGRAM = "opencode"
USER_FILES_ONLY = False
LAST_STEP = None


def folder() -> Path:
    return client_folder("XDG_CONFIG_HOME", ".config") / "opencode"


def edits(root: Path | None) -> list[Edit]:
    from vaultbrain.clients import settings

    home = root / ".opencode" if root else folder()
    note = f"vaultbrain_{NOTE_TOOL}"
    commands = {"hook": settings.hook_command(OPENCODE), "mcp": settings.MCP, "note": note}
    what = f"the plugin, the MCP server, and {settings.LEAVE}"
    return [
        settings.WholeFile(home / "plugins" / "vaultbrain.js", what, _plugin(commands)),
        settings.command_file(home),
    ]


def shared_edit(root: Path) -> Edit:
    from vaultbrain.clients import settings

    plugin = _plugin({"hook": ["vaultbrain", "hook", OPENCODE], "missing": settings.MISSING})
    path = root / ".opencode" / "plugins" / "vaultbrain-shared.js"
    return settings.WholeFile(path, settings.SHARED, plugin)


def _plugin(commands: Mapping[str, object]) -> str:
    return hook_text("opencode-plugin.js").replace("/* commands */ null", json.dumps(commands))


def switches(root: Path) -> list[Switch]:
    places = (root, root / ".opencode", folder())
    paths = [place / name for place in places for name in ("opencode.json", "opencode.jsonc")]
    return [("plugins", "-vaultbrain", paths)]


# Stored sessions. Versions 1 and 2 have tables of their own, and one database may hold both.

SIGNATURE = b"SQLite format 3\0"

# For each table of sessions: the time, role and JSON of one session's entries.
_ENTRIES = {
    "session_v2": "SELECT time_created, type, substr(data, 1, :most) FROM session_message"
    " WHERE session_id = :session ORDER BY seq",
    "session": "SELECT m.time_created, iif(json_valid(m.data), json_extract(m.data,"
    " '$.role'), ''), substr(p.data, 1, :most) FROM message m JOIN part p ON p.message_id = m.id"
    " WHERE m.session_id = :session ORDER BY m.time_created, m.id, p.id",
}


def session_files(scan: Scan) -> Iterator[Path]:
    data = client_folder("XDG_DATA_HOME", ".local/share") / "opencode"
    moved = data / os.environ.get("OPENCODE_DB", "opencode.db")
    yield from sorted(path for path in {moved, *data.glob("opencode*.db")} if path.is_file())


class Stored(stored.SessionFile):
    """A database of many sessions, in place of a file of lines."""

    def __iter__(self) -> Iterator[Entry]:
        # Without a journal nobody is writing, and `immutable` keeps SQLite from making one.
        mode = "mode=ro" if os.path.exists(f"{self.path}-wal") else "immutable=1"
        uri = f"{self.path.resolve().as_uri()}?{mode}"
        templates_in = cache(_templates)
        with closing(sqlite3.connect(uri, uri=True)) as database:
            for name, (table, parent, directory) in self._sessions(database).items():
                self.session, self.child = parent or name, name if parent else None
                self.directory, self.templates = directory, templates_in(directory)
                values = {"session": name, "most": stored.LONGEST_LINE}
                for time, role, data in database.execute(_ENTRIES[table], values):
                    try:
                        yield from list(self._row(time, role, json.loads(data)))
                    except stored.MISSHAPEN:
                        self.scan.skipped += 1

    def _sessions(self, database: sqlite3.Connection) -> dict[str, tuple[str, str | None, str]]:
        """Each session's table, parent and folder. One in both tables is read from the newer."""
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        found: dict[str, tuple[str, str | None, str]] = {}
        for table in (table for table in _ENTRIES if table in tables):
            query = f"SELECT id, parent_id, directory FROM {table} ORDER BY time_created"
            for name, parent, directory in database.execute(query):
                if self.scan.covers(directory):
                    found.setdefault(name, (table, parent, directory))
        return found

    def _row(self, time: int, role: str, data: Record) -> Iterator[Entry]:
        """A fork's copies have ids of their own, so an entry is known by its time."""
        at = stored.stamp_of(time)
        if role == "user" and data.get("type", "text") == "text":
            generated = self.child or data.get("synthetic") or data.get("ignored")
            text = unwrapped(_unquoted(data["text"].strip()))
            if text and not generated and not _is_expanded(text, self.templates):
                yield Said(self.session, at, text, stored.key_of("", at, text))
        elif role == "assistant":
            for part in data.get("content", [data]):
                if part.get("type") == "tool":
                    key = stored.key_of("", at, part.get("callID") or part.get("id"))
                    yield from self._tool(part, at, key)

    def _tool(self, part: Record, at: str, key: int) -> Iterator[Entry]:
        state, tool = part["state"], part.get("tool") or part["name"]
        given = state["input"] if isinstance(state.get("input"), dict) else {}
        if called := self.called(tool, given, at, key):
            call, facts = called.call, state.get("metadata") or {}
            output = state.get("output") or text_in(state.get("content", [])[:1])
            stored.note_original(call, None, bool(facts.get("exists") or facts.get("existed")))
            call.exited(facts.get("exit"), output)
            call.failed |= state["status"] == "error"
            yield called
        if said := _refusal(state.get("error")):
            yield Said(self.session, at, said, stored.key_of("", key, said))


def _refusal(error: object) -> str:
    if isinstance(error, dict) and error.get("type") == "permission.rejected":
        said = str(error["message"])
        return "" if said.startswith(("Permission denied", "The user ")) else said
    if isinstance(error, str) and "The user rejected permission" in error[:40]:
        return error.partition("feedback: ")[2].strip()
    return ""
