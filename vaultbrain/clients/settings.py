"""What connecting writes into a client's settings. Each edit can be undone exactly.

A person's own commands hold this machine's paths, so they go where Git does not share them. Shared
hooks are committed, and find the program on the PATH.
"""

import json
import os
import re
import sys
import tomllib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit

from vaultbrain.errors import InvalidInput
from vaultbrain.records import json_text
from vaultbrain.records.layout import hook_text, resource_dir
from vaultbrain.records.text import MARKER
from vaultbrain.session import GEMINI, NOTE_TOOL
from vaultbrain.session.transcripts import COMMAND
from vaultbrain.store.location import find_repository

Memo = dict[str, str]  # What an edit must know to undo itself.
Place = tuple[str, ...]
Entry = tuple[Place, str | None, Any]  # An object's member, or with no key an array's item.

# -P keeps a project's own files from being imported in place of ours.
VAULTBRAIN = [sys.executable, "-P", "-m", "vaultbrain"]
MCP = [*VAULTBRAIN, "mcp"]
SERVER = {"command": MCP[0], "args": MCP[1:]}
TIMEOUT_SECONDS = 10
LEAVING_SECONDS = 3  # At a session's end the user is waiting to leave.
DESCRIPTION = "List, add, review, promote or prune the rules that vaultbrain keeps"
SHARED = "shared hooks"
MISSING = (
    "vaultbrain is not on the PATH, or is too old, so the shared hooks of this project neither give"
    " nor check its rules. Install it, or upgrade it."
)
LEAVE = f"leave to call {NOTE_TOOL}"  # Permission, as `connect` lists it.

_OUR_COMMAND = re.compile(r'-I -S .*/client_hook\.py|"-m", "vaultbrain", "mcp"|"vaultbrain hook ')
_OUR_FILE = re.compile(f"{MARKER}|Written by `vaultbrain connect|{_OUR_COMMAND.pattern}")
_SINGLE_QUOTES = re.compile("(['\u2018-\u201b]+)")  # PowerShell reads curly ones as straight.


def hook_command(client: str) -> list[str]:
    script = os.path.join(resource_dir("hooks"), "client_hook.py")
    return [sys.executable, "-I", "-S", script, client]


def shell_line(client: str) -> str:
    """It ends well even if Python or the script is gone, or a client would block the call."""
    return f"{quoted(hook_command(client))} ; exit 0"


def shared_line(client: str, event: str) -> str:
    """For sh and PowerShell 7. Without the program it says so at the start, and then nothing."""
    answer = {"systemMessage": MISSING} if event == "SessionStart" else {}
    # Each shell reads this as its own null device. Gemini CLI would expand it first, to sh's.
    redirection = "" if client == GEMINI else " 2>${null:-/dev/null}"
    return f"vaultbrain hook {client}{redirection} || echo '{json.dumps(answer)}'"


def quoted(command: list[str]) -> str:
    """One line that means the same to sh and to PowerShell.

    To PowerShell a word that starts with a quote is a string, not a program. So a path's first
    character stays outside the quotes, as in C':/Program Files/Python/python.exe'.
    """
    if sys.platform == "win32":
        command = [word.replace("\\", "/") for word in command]
    return " ".join(map(_quoted_word, command))


def _quoted_word(word: str) -> str:
    if re.fullmatch(r"[\w./:-]+", word, re.ASCII):
        return word
    parts = filter(None, _SINGLE_QUOTES.split(word[1:]))
    return word[0] + "".join(f'"{p}"' if _SINGLE_QUOTES.match(p) else f"'{p}'" for p in parts)


def hook_entries(client: str, matchers: dict[str, str], *, shared: bool = False) -> list[Entry]:
    """Hooks in Claude Code's shape. Each event has a command, and the tools it is for or ""."""
    entries: list[Entry] = []
    for event, tools in matchers.items():
        line = shared_line(client, event) if shared else shell_line(client)
        seconds = LEAVING_SECONDS if event == "SessionEnd" else TIMEOUT_SECONDS
        hook = {"type": "command", "command": line, "timeout": seconds}
        if client == GEMINI:  # Without a name it shows the whole command line while a hook runs.
            hook |= {"timeout": seconds * 1000, "name": "vaultbrain"}
        group: dict[str, Any] = {"matcher": tools} if tools else {}
        entries.append((("hooks", event), None, group | {"hooks": [hook]}))
    return entries


def main_checkout(root: Path) -> Path:
    """Clients keep one entry for all of a repository's worktrees, under this folder."""
    repository = find_repository(str(root))
    common = Path(repository[1]).resolve() if repository else root
    return common.parent if common.name == ".git" else root


@dataclass
class Edit(ABC):
    """A change to one file. An absent file is empty text."""

    path: Path
    what: str

    @property
    def key(self) -> str:
        """Connections that have an edit with the same key share it."""
        return str(self.path)

    @abstractmethod
    def apply(self, text: str, memo: Memo) -> str: ...

    @abstractmethod
    def undo(self, text: str, memo: Memo) -> str: ...


@dataclass
class WholeFile(Edit):
    """A file of our own. One that the user wrote under the same name is left alone."""

    content: str

    def apply(self, text: str, memo: Memo) -> str:
        return text if text and not _OUR_FILE.search(text) else self.content

    def undo(self, text: str, memo: Memo) -> str:
        return "" if _OUR_FILE.search(text) else text


def command_file(folder: Path, *header: str) -> Edit:
    content = "\n".join(["---", *header, f"description: {DESCRIPTION}", "---", _command_text()])
    return WholeFile(folder / "commands" / f"{COMMAND}.md", f"the /{COMMAND} command", content)


def toml_command_file(folder: Path) -> Edit:
    content = tomlkit.dumps({"description": DESCRIPTION, "prompt": _command_text("{{args}}")})
    return WholeFile(folder / "commands" / f"{COMMAND}.toml", f"the /{COMMAND} command", content)


def skill_file(folder: Path, sign: str, *header: str) -> Edit:
    """For a client that has skills in place of commands. `sign` is what calls one up."""
    text = _command_text(f"(what the user wrote after {sign}{COMMAND})")
    lines = ["---", f"name: {COMMAND}", *header, f"description: {DESCRIPTION}", "---", text]
    path = folder / "skills" / COMMAND / "SKILL.md"
    return WholeFile(path, f"the {sign}{COMMAND} skill", "\n".join(lines))


def _command_text(arguments: str = "$ARGUMENTS") -> str:
    text = hook_text("instincts-command.md").replace("$ARGUMENTS", arguments)
    return text.replace("{{vaultbrain}}", quoted(VAULTBRAIN))


@dataclass
class Lines(Edit):
    """Lines at the end of a file."""

    lines: list[str]

    def apply(self, text: str, memo: Memo) -> str:
        missing = [line for line in self.lines if line not in text.splitlines()]
        memo.update(dict.fromkeys(missing, "added"))
        return _appended(text, missing, memo)

    def undo(self, text: str, memo: Memo) -> str:
        kept = (line for line in text.splitlines(True) if memo.get(line.strip()) != "added")
        return "".join(kept).removesuffix(memo.get("ending", ""))


def _appended(text: str, lines: list[str], memo: Memo) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    if lines and text and not text.endswith("\n"):
        memo["ending"] = newline
        text += newline
    return text + "".join(line + newline for line in lines)


@dataclass
class JsonEntries(Edit):
    """Our entries in a client's JSON settings."""

    entries: list[Entry]
    owner: str = ""  # Set where projects that share the file each have entries of their own.
    takes_comments = False

    @property
    def key(self) -> str:
        return f"{self.path}#{self.owner}" if self.owner else str(self.path)

    def apply(self, text: str, memo: Memo) -> str:
        if not text.strip():
            memo["blank"], text = text, "{}\n"
        if not self.takes_comments:
            _parsed(text)
        for place, key, value in self.entries:
            held = _value_at(text, place, list if key is None else dict)
            is_there = value in held if key is None else held.get(key) == value
            if is_there or (key and key in held and not _is_ours(held[key])):
                continue
            if _is_ours(value):
                text = _take_ours(text, place, key, memo)
            else:  # The user could have written the same, so only the memo tells whose it is.
                memo[json.dumps([place, value])] = "added"
            text = _add(text, place, key, value, memo)
        return text

    def undo(self, text: str, memo: Memo) -> str:
        if not text.strip():
            return text
        for place, key, value in self.entries:
            if _is_ours(value):
                text = _take_ours(text, place, key, memo)
            elif json.dumps([place, value]) in memo:
                held = _value_at(text, place, list)
                text = _take(text, place, held.index(value), memo) if value in held else text
        return memo.get("blank", text) if text.strip() == "{}" else text


class JsoncEntries(JsonEntries):
    takes_comments = True


def _is_ours(value: object) -> bool:
    return bool(_OUR_COMMAND.search(json.dumps(value, default=str)))


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        commented = text[error.pos : error.pos + 2] in ("//", "/*")
        cause = "this client allows no comments here" if commented else error.msg
        raise InvalidInput(f"not valid JSON: {cause}", error.lineno) from None
    except RecursionError:
        raise InvalidInput("not valid JSON: it is nested too deeply") from None


def _value_at(text: str, place: Place, kind: type) -> Any:
    """The container at a place, which is empty if the place does not exist."""
    if place:
        value = _value_at(text, place[:-1], dict).get(place[-1], kind())
    else:
        value = _parsed(json_text.without_comments(text))
    if not isinstance(value, kind):
        name = ".".join(place) or "the whole file"
        raise InvalidInput(f"{name} must be a JSON {'object' if kind is dict else 'array'}")
    return value


def _add(text: str, place: Place, key: str | None, value: Any, memo: Memo) -> str:
    while place and place[-1] not in _value_at(text, place[:-1], dict):
        place, key, value = place[:-1], place[-1], {key: value} if key else [value]
    start, end = json_text.span(text, place)
    if not text[start + 1 : end - 1].strip():
        memo[json.dumps(place)] = text[start:end]
    return json_text.append(text, place, key, value)


def _take_ours(text: str, place: Place, key: str | None, memo: Memo) -> str:
    held = _value_at(text, place, list if key is None else dict)
    if key is not None:
        return _take(text, place, key, memo) if _is_ours(held.get(key)) else text
    for index, group in reversed(list(enumerate(held))):
        if not (isinstance(group, dict) and _is_ours(group)):
            continue
        # The user may have put hooks of their own beside ours.
        theirs = [hook for hook in group.get("hooks", []) if not _is_ours(hook)]
        if theirs:
            text = json_text.append(text, place, None, group | {"hooks": theirs})
        text = _take(text, place, index, memo)
    return text


def _take(text: str, place: Place, key: str | int, memo: Memo) -> str:
    """A container that this empties goes too, unless it was there, empty, before."""
    text = json_text.remove(text, place, key)
    start, end = json_text.span(text, place)
    if end - start > 2:
        return text
    if before := memo.get(json.dumps(place)):
        return text[:start] + before + text[end:]
    return _take(text, place[:-1], place[-1], memo) if place else text


_SERVERS, _NAME = "mcp_servers", "vaultbrain"
# Codex starts a server with few variables but those that it is told to pass on.
_VARIABLES = [
    *(f"XDG_{name}_HOME" for name in ("CONFIG", "STATE", "DATA")),
    *(f"VAULTBRAIN_{name}" for name in ("VAULT", "PROJECT", "CAPTURE", "HEARING", "NOW")),
]


class McpTable(Edit):
    """Our server's table in Codex's TOML settings."""

    def apply(self, text: str, memo: Memo) -> str:
        held, _ = _split(text)
        if held is not None and not _is_ours(held):
            return text
        wanted = self._wanted(held or {})
        if held is None:
            after = _appended(text, _lines(wanted), memo)  # So that no line of the user's moves.
        else:
            document: Any = tomlkit.parse(text)
            changes = tomlkit.inline_table()
            changes.update({key: value for key, value in wanted.items() if held.get(key) != value})
            document[_SERVERS][_NAME].update(changes)
            after = document.as_string() if changes else text
        return _checked(text, after, (held or {}) | wanted)

    def undo(self, text: str, memo: Memo) -> str:
        """Sub-tables that Codex added go too: it does not start if they have no command."""
        held, _ = _split(text)
        if not _is_ours(held):
            return text
        # While the table is as it was written, cutting it out keeps every other byte.
        newline = "\r\n" if "\r\n" in text else "\n"
        after = text.replace("".join(line + newline for line in _lines(held)), "")
        if after == text:
            document: Any = tomlkit.parse(text)
            del document[_SERVERS][_NAME]
            after = _with_comments_of(text, document.as_string())
        return _checked(text, after, None).removesuffix(memo.get("ending", ""))

    def _wanted(self, held: dict[str, Any]) -> dict[str, Any]:
        """What the user has set for our server stands."""
        variables = held.get("env_vars", [])
        if not isinstance(variables, list):
            raise InvalidInput(f"{_SERVERS}.{_NAME}.env_vars must be an array")
        variables = variables + [name for name in _VARIABLES if name not in variables]
        tools = held.get("tools", {NOTE_TOOL: {"approval_mode": "approve"}})
        return {**SERVER, "env_vars": variables, "tools": tools}


def _lines(server: dict[str, Any]) -> list[str]:
    return list(filter(None, tomlkit.dumps({_SERVERS: {_NAME: server}}).split("\n")))


def _split(text: str) -> tuple[Any, dict[str, Any]]:
    """Our server's settings, and all the others."""
    try:
        settings = tomllib.loads(text, parse_float=str)  # NaN would not equal itself.
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"cannot hold [{_SERVERS}.{_NAME}] as TOML: {error}") from None
    servers = settings.setdefault(_SERVERS, {})
    return servers.pop(_NAME, None) if isinstance(servers, dict) else None, settings


def _checked(before: str, after: str, server: dict[str, Any] | None) -> str:
    """tomlkit can misplace a key among dotted ones, so the result is read back."""
    if _split(after) != (server, _split(before)[1]):
        raise InvalidInput(f"cannot change {_SERVERS}.{_NAME} safely; take it out by hand")
    return after


def _with_comments_of(before: str, after: str) -> str:
    """To tomlkit, the comments and empty lines above a table belong to the table before it."""
    old, new = before.splitlines(True), after.splitlines(True)
    lines = []
    for kind, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        trivia = [line for line in old[i:j] if line.strip()[:1] in ("", "#")]
        lines += trivia if kind == "delete" else new[k:m]
    return "".join(lines)
