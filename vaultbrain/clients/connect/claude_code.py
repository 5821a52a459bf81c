"""Claude Code's settings."""

import os
from pathlib import Path

from vaultbrain.clients import CLAUDE_CODE, NOTE_TOOL
from vaultbrain.clients.connect.edits import Edit
from vaultbrain.clients.connect.json_entries import JsonEntries, setting
from vaultbrain.clients.connect.settings import MCP, command_file, hook_entries, main_checkout
from vaultbrain.clients.instincts_command import COMMAND

PROGRAM = "claude"
USER_FILES_ONLY = False
LAST_STEP = None

_NOTE = f"mcp__vaultbrain__{NOTE_TOOL}"
# Each hook is a process, and nothing is done before a read or a plan.
_TOOLS = "Agent|Task|Bash|PowerShell|Write|Edit|MultiEdit|NotebookEdit"
_HOOKS = {
    **dict.fromkeys(["SessionStart", "UserPromptSubmit", "SubagentStart", "SubagentStop"], ""),
    "Stop": "",
    "SessionEnd": "",
    "PreToolUse": _TOOLS,
    "PostToolUse": f"{_TOOLS}|Read|TodoWrite|TaskCreate|ExitPlanMode|{_NOTE}",
    "PostToolUseFailure": _TOOLS,
    "StopFailure": "*",
}


def folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def edits(root: Path | None) -> list[Edit]:
    home = root / ".claude" if root else folder()
    settings = home / ("settings.local.json" if root else "settings.json")
    entries = [*hook_entries(CLAUDE_CODE, _HOOKS), (("permissions", "allow"), None, _NOTE)]
    project = ("projects", main_checkout(root).as_posix()) if root else ()
    server = {"type": "stdio", "command": MCP[0], "args": MCP[1:]}
    state = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
    return [
        JsonEntries(settings, f"{len(_HOOKS)} hooks, and leave to call {NOTE_TOOL}", entries),
        JsonEntries(state, "the MCP server", [((*project, "mcpServers"), "vaultbrain", server)]),
        command_file(home / "commands" / f"{COMMAND}.md", "disable-model-invocation: true"),
    ]


def switched_off(root: Path) -> str | None:
    nearest_first = [root / ".claude" / name for name in ("settings.local.json", "settings.json")]
    for path in [*nearest_first, folder() / "settings.json"]:
        if (disabled := setting(path, "disableAllHooks")) is not None:
            return f"disableAllHooks in {path}" if disabled else None
    return None
