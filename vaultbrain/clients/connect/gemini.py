"""Gemini CLI's settings."""

import os
from pathlib import Path

import tomlkit

from vaultbrain.clients import GEMINI, NOTE_TOOL
from vaultbrain.clients.connect.edits import Edit, WholeFile
from vaultbrain.clients.connect.json_entries import JsonEntries, setting
from vaultbrain.clients.connect.settings import DESCRIPTION, MCP, command_text, hook_entries
from vaultbrain.clients.instincts_command import COMMAND

PROGRAM = "gemini"
USER_FILES_ONLY = True  # A project has one settings file, which teams commit.
LAST_STEP = None

_TOOLS = "invoke_agent|run_shell_command|write_file|replace"
_HOOKS = {
    **dict.fromkeys(["SessionStart", "BeforeAgent", "AfterAgent", "SessionEnd"], ""),
    "BeforeTool": f"^({_TOOLS})$",
    "AfterTool": f"^({_TOOLS}|read_file|write_todos|mcp_vaultbrain_{NOTE_TOOL})$",
    "PreCompress": "manual",  # As "auto" it fires before every request, compressed or not.
}
_POLICY = f"""\
# Written by `vaultbrain connect gemini`. A rule of your own with a higher priority wins.
[[rule]]
mcpName = "vaultbrain"
toolName = "{NOTE_TOOL}"
decision = "allow"
priority = 0
"""


def folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")


def edits(root: Path | None) -> list[Edit]:
    server = (("mcpServers",), "vaultbrain", {"command": MCP[0], "args": MCP[1:]})
    # Without a name it shows the whole command line while a hook runs.
    entries = [*hook_entries(GEMINI, _HOOKS, per_second=1000, name="vaultbrain"), server]
    what = f"{len(_HOOKS)} hooks, and the MCP server"
    command = tomlkit.dumps({"description": DESCRIPTION, "prompt": command_text("{{args}}")})
    return [
        JsonEntries(folder() / "settings.json", what, entries, takes_comments=True),
        WholeFile(folder() / "policies" / "vaultbrain.toml", f"leave to call {NOTE_TOOL}", _POLICY),
        WholeFile(folder() / "commands" / f"{COMMAND}.toml", f"the /{COMMAND} command", command),
    ]


def switched_off(root: Path) -> str | None:
    nearest_first = (root / ".gemini" / "settings.json", folder() / "settings.json")
    for path in nearest_first:
        disabled = setting(path, "hooksConfig", "disabled")
        if isinstance(disabled, list) and "vaultbrain" in disabled:
            return f"hooksConfig.disabled in {path}"
    for path in nearest_first:
        if (enabled := setting(path, "hooksConfig", "enabled")) is not None:
            return None if enabled else f"hooksConfig.enabled in {path}"
    return None
