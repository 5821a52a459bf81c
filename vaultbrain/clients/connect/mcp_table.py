"""Our server's table in Codex's TOML settings."""

import tomllib
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

import tomlkit

from vaultbrain.clients import NOTE_TOOL
from vaultbrain.clients.connect.edits import Edit, Memo, appended, is_ours, with_old_ending
from vaultbrain.errors import InvalidInput

_SERVERS, _NAME = "mcp_servers", "vaultbrain"


@dataclass
class McpTable(Edit):
    path: Path
    what: str
    command: list[str]
    variables: list[str]

    def apply(self, text: str, memo: Memo) -> str:
        held = _server(text)
        if held is None:
            # At the end, so that no line of the user's moves.
            table = tomlkit.dumps({_SERVERS: {_NAME: self._wanted({})}})
            text = appended(text, list(filter(None, table.split("\n"))), memo)
        elif is_ours(held):
            document: Any = tomlkit.parse(text)
            changes = {k: v for k, v in self._wanted(held).items() if held.get(k) != v}
            document[_SERVERS][_NAME].update(changes)
            text = document.as_string() if changes else text
        _server(text)  # An inline table of servers cannot be added to.
        return text

    def undo(self, text: str, memo: Memo) -> str:
        """Sub-tables that Codex added go too: it does not start if they have no command."""
        if not is_ours(_server(text)):
            return text
        document: Any = tomlkit.parse(text)
        del document[_SERVERS][_NAME]
        return with_old_ending(_with_comments_of(text, document.as_string()), memo)

    def _wanted(self, held: dict[str, Any]) -> dict[str, Any]:
        """What the user has set for our server stands."""
        variables = list(held.get("env_vars", []))
        variables += [name for name in self.variables if name not in variables]
        tools = held.get("tools", {NOTE_TOOL: {"approval_mode": "approve"}})
        program, *arguments = self.command
        return {"command": program, "args": arguments, "env_vars": variables, "tools": tools}


def toml_setting(path: Path, *place: str) -> Any:
    """One value from a settings file, or None if it is not there or cannot be read."""
    try:
        value: Any = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return None
    for key in place:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _server(text: str) -> Any:
    try:
        servers = tomllib.loads(text).get(_SERVERS, {})
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"cannot hold [{_SERVERS}.{_NAME}] as TOML: {error}") from None
    return servers.get(_NAME) if isinstance(servers, dict) else None


def _with_comments_of(before: str, after: str) -> str:
    """To tomlkit, the comments and empty lines above a table belong to the table before it."""
    old, new = before.splitlines(True), after.splitlines(True)
    lines = []
    for kind, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        trivia = [line for line in old[i:j] if line.strip()[:1] in ("", "#")]
        lines += trivia if kind == "delete" else new[k:m]
    return "".join(lines)
