"""The kinds of change that connecting makes to a file. Each can be undone exactly.

An edit notes in its `memo` what it must know to undo itself. An absent file is empty text.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from vaultbrain.clients.connect import json_text
from vaultbrain.errors import InvalidInput

Memo = dict[str, str]

_OUR_COMMAND = re.compile(r'-I -S .*/client_hook\.py|"-m", "vaultbrain", "mcp"')
_OUR_TABLE = re.compile(r"""\s*\[\s*mcp_servers\s*\.\s*["']?vaultbrain["']?\s*[].]""")
_OUR_KEY = re.compile(r"\s*(command|args)\s*=")
_OUR_FILE = re.compile(r"<vaultbrain-context>|Written by `vaultbrain connect")


class Edit(Protocol):
    path: Path
    what: str

    def apply(self, text: str, memo: Memo) -> str: ...

    def undo(self, text: str, memo: Memo) -> str: ...


def is_ours(value: object) -> bool:
    return bool(_OUR_COMMAND.search(json.dumps(value, default=str)))


@dataclass
class WholeFile:
    """A file of our own. One that the user wrote under the same name is left alone."""

    path: Path
    what: str
    content: str

    def apply(self, text: str, memo: Memo) -> str:
        return text if text and not _OUR_FILE.search(text) else self.content

    def undo(self, text: str, memo: Memo) -> str:
        return "" if _OUR_FILE.search(text) else text


@dataclass
class JsonEntries:
    """Entries in the user's JSON: an object member each, or where the key is None an array item."""

    path: Path
    what: str
    entries: list[tuple[tuple[str, ...], str | None, Any]]

    def apply(self, text: str, memo: Memo) -> str:
        if not text.strip():
            memo["blank"], text = text, "{}\n"
        for place, key, value in self.entries:
            held = _value_at(text, place, list if key is None else dict)
            if key is None and value in held:
                continue
            if key in held and key and (held[key] == value or not is_ours(held[key])):
                continue
            text = _add(_take_ours(text, place, key, memo), place, key, value, memo)
        return text

    def undo(self, text: str, memo: Memo) -> str:
        if not text.strip():
            return text
        for place, key, _ in self.entries:
            text = _take_ours(text, place, key, memo)
        return memo.get("blank", text) if json.loads(text) == {} else text


def _value_at(text: str, place: tuple[str, ...], kind: type) -> Any:
    """The container at a place, which is empty if the place does not exist."""
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not valid JSON: {error.msg}", error.lineno) from None
    for depth in range(len(place) + 1):
        wanted: Any = kind if depth == len(place) else dict
        if not isinstance(value, wanted):
            name = ".".join(place[:depth]) or "the whole file"
            raise InvalidInput(f"{name} must be a JSON {'object' if wanted is dict else 'array'}")
        if depth < len(place):
            if place[depth] not in value:
                return kind()
            value = value[place[depth]]
    return value


def _add(text: str, place: tuple[str, ...], key: str | None, value: Any, memo: Memo) -> str:
    while place and place[-1] not in _value_at(text, place[:-1], dict):
        place, key, value = place[:-1], place[-1], {key: value} if key else [value]
    start, end = json_text.span(text, place)
    if not json.loads(text[start:end]):
        memo[json.dumps(place)] = text[start:end]
    return json_text.append(text, place, key, value)


def _take_ours(text: str, place: tuple[str, ...], key: str | None, memo: Memo) -> str:
    held = _value_at(text, place, list if key is None else dict)
    if key is not None:
        return _take(text, place, key, memo) if is_ours(held.get(key)) else text
    for index, group in reversed(list(enumerate(held))):
        if not (isinstance(group, dict) and is_ours(group)):
            continue
        # The user may have put hooks of their own beside ours.
        theirs = [hook for hook in group.get("hooks", []) if not is_ours(hook)]
        if theirs:
            text = json_text.append(text, place, None, group | {"hooks": theirs})
        text = _take(text, place, index, memo)
    return text


def _take(text: str, place: tuple[str, ...], key: str | int, memo: Memo) -> str:
    """A container that this empties goes too, unless it was there, empty, before."""
    text = json_text.remove(text, place, key)
    start, end = json_text.span(text, place)
    if end - start > 2:
        return text
    if before := memo.get(json.dumps(place)):
        return text[:start] + before + text[end:]
    return _take(text, place[:-1], place[-1], memo) if place else text


@dataclass
class Lines:
    """Lines at the end of a file."""

    path: Path
    what: str
    lines: list[str]

    def apply(self, text: str, memo: Memo) -> str:
        missing = [line for line in self.lines if line not in text.splitlines()]
        memo.update(dict.fromkeys(missing, "added"))
        return _appended(text, missing, memo)

    def undo(self, text: str, memo: Memo) -> str:
        kept = (line for line in text.splitlines(True) if memo.get(line.strip()) != "added")
        return _with_old_ending("".join(kept), memo)


@dataclass
class McpTable:
    """Our server's table in Codex's TOML."""

    path: Path
    what: str
    command: list[str]
    variables: list[str]

    def apply(self, text: str, memo: Memo) -> str:
        wanted = {"command": self.command[0], "args": self.command[1:]}
        held = _server(text) or {}
        if "env_vars" not in held:
            wanted["env_vars"] = self.variables
        if held and (wanted.items() <= held.items() or not is_ours(held)):
            return text
        keys = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in wanted.items()]
        theirs = _their_settings(text) if held else []
        text = _appended(self.undo(text, memo), ["[mcp_servers.vaultbrain]", *keys, *theirs], memo)
        _server(text)  # An inline table of servers cannot be added to.
        return text

    def undo(self, text: str, memo: Memo) -> str:
        if not is_ours(_server(text)):
            return text
        # Codex adds sub-tables of its own, and refuses to start if they are left without a command.
        kept = (line for line, inside in _table_lines(text) if not inside)
        return _with_old_ending("".join(kept), memo)


def _table_lines(text: str) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is a header or setting of our table or of its sub-tables."""
    inside = False
    for line in text.splitlines(True):
        if line.lstrip().startswith("["):
            inside = bool(_OUR_TABLE.match(line))
        yield line, inside and line.strip()[:1] not in ("", "#")


def _their_settings(text: str) -> list[str]:
    """What the user or Codex has added to our table, such as `enabled = false`."""
    found, ours, in_sub_table = [], True, False
    for line in [line.rstrip("\r\n") for line, inside in _table_lines(text) if inside][1:]:
        in_sub_table = in_sub_table or line.lstrip().startswith("[")
        if "=" in line:  # Any other line goes on with the value before it.
            ours = bool(_OUR_KEY.match(line))
        if in_sub_table or not ours:
            found.append(line)
    return found


def _server(text: str) -> Any:
    try:
        servers = tomllib.loads(text).get("mcp_servers", {})
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"cannot hold [mcp_servers.vaultbrain] as TOML: {error}") from None
    return servers.get("vaultbrain") if isinstance(servers, dict) else None


def _appended(text: str, lines: list[str], memo: Memo) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    if lines and text and not text.endswith("\n"):
        memo["ending"] = newline
        text += newline
    return text + "".join(line + newline for line in lines)


def _with_old_ending(text: str, memo: Memo) -> str:
    return text.removesuffix(memo.get("ending", ""))
