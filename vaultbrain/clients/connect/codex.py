"""Codex's settings."""

import os
from pathlib import Path

from vaultbrain.clients import CODEX, NOTE_TOOL
from vaultbrain.clients.connect.edits import Edit
from vaultbrain.clients.connect.json_entries import JsonEntries
from vaultbrain.clients.connect.mcp_table import McpTable, toml_setting
from vaultbrain.clients.connect.settings import MCP, hook_entries, skill_file

PROGRAM = "codex"
USER_FILES_ONLY = True  # Codex skips a project's own files until the project is trusted.
LAST_STEP = "Codex skips hooks silently until you trust them: start codex and run /hooks"

_TOOLS = "Bash|apply_patch|.*spawn_agent"
_HOOKS = {
    **dict.fromkeys(["SessionStart", "UserPromptSubmit", "SubagentStart", "SubagentStop"], ""),
    "Stop": "",
    "SessionEnd": "",
    "PreToolUse": _TOOLS,
    "PostToolUse": f"{_TOOLS}|update_plan|mcp__vaultbrain__{NOTE_TOOL}",
}
# Codex starts a server with few variables but those that it is told to pass on.
_VARIABLES = [
    *(f"XDG_{name}_HOME" for name in ("CONFIG", "STATE", "DATA")),
    *(f"VAULTBRAIN_{name}" for name in ("VAULT", "PROJECT", "CAPTURE", "HEARING", "NOW")),
]


def folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def edits(root: Path | None) -> list[Edit]:
    server = f"the MCP server, and leave to call {NOTE_TOOL}"
    return [
        JsonEntries(folder() / "hooks.json", f"{len(_HOOKS)} hooks", hook_entries(CODEX, _HOOKS)),
        McpTable(folder() / "config.toml", server, MCP, _VARIABLES),
        skill_file(folder(), "$"),
    ]


def switched_off(root: Path) -> str | None:
    for path in (root / ".codex" / "config.toml", folder() / "config.toml"):
        if (enabled := toml_setting(path, "features", "hooks")) is not None:
            return None if enabled else f"features.hooks in {path}"
    return None
