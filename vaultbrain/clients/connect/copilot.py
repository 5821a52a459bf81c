"""Copilot CLI's settings."""

import json
import os
from pathlib import Path

from vaultbrain.clients import COPILOT, NOTE_TOOL
from vaultbrain.clients.connect.edits import Edit, WholeFile
from vaultbrain.clients.connect.json_entries import Entry, JsonEntries, setting
from vaultbrain.clients.connect.settings import (
    MCP,
    TIMEOUT_SECONDS,
    main_checkout,
    shell_line,
    skill_file,
)

PROGRAM = "copilot"
USER_FILES_ONLY = True  # A project's hooks are committed, and run by cloud agents too.
LAST_STEP = None

_TOOLS = "Agent|Bash|Write|Edit"
# With names spelled like this, Copilot sends payloads much like Claude Code's.
_HOOKS = {
    **dict.fromkeys(["SessionStart", "UserPromptSubmit", "SubagentStart", "SubagentStop"], ""),
    **dict.fromkeys(["Stop", "SessionEnd", "PreCompact", "ErrorOccurred"], ""),
    "PreToolUse": _TOOLS,
    "PostToolUse": f"{_TOOLS}|Read|TodoWrite|vaultbrain-{NOTE_TOOL}",
    "PostToolUseFailure": _TOOLS,
}


def folder() -> Path:
    return Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")


def edits(root: Path | None) -> list[Edit]:
    server = {"type": "local", "command": MCP[0], "args": MCP[1:], "tools": ["*"]}
    servers: list[Entry] = [(("mcpServers",), "vaultbrain", server)]
    return [
        WholeFile(folder() / "hooks" / "vaultbrain.json", f"{len(_HOOKS)} hooks", _hooks()),
        JsonEntries(folder() / "mcp-config.json", "the MCP server", servers, takes_comments=True),
        skill_file(folder(), "/", "disable-model-invocation: true"),
        *([_approval(root)] if root else []),
    ]


def switched_off(root: Path) -> str | None:
    names = ("settings.local.json", "settings.json")
    paths = [root / place / name for place in (".github/copilot", ".claude") for name in names]
    for path in [*paths, folder() / "settings.json", folder() / "config.json"]:
        if (disabled := setting(path, "disableAllHooks")) is not None:
            return f"disableAllHooks in {path}" if disabled else None
    return None


def _hooks() -> str:
    hook = {"type": "command", "command": shell_line(COPILOT), "timeoutSec": TIMEOUT_SECONDS}
    hooks = {name: [hook | {"matcher": tools} if tools else hook] for name, tools in _HOOKS.items()}
    return json.dumps({"version": 1, "hooks": hooks}, indent=2, ensure_ascii=False) + "\n"


def _approval(root: Path) -> Edit:
    """Copilot keeps approvals only by repository, so there is none to give for all of them."""
    location = str(main_checkout(root))
    approval = {"kind": "mcp", "serverName": "vaultbrain", "toolName": NOTE_TOOL}
    entries: list[Entry] = [(("locations", location, "tool_approvals"), None, approval)]
    path, what = folder() / "permissions-config.json", f"leave to call {NOTE_TOOL}"
    return JsonEntries(path, what, entries, takes_comments=True, owner=location)
