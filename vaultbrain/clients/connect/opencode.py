"""OpenCode's settings: one plugin, which also brings the MCP server."""

import json
import os
from pathlib import Path

from vaultbrain.clients import NOTE_TOOL, OPENCODE
from vaultbrain.clients.connect.edits import Edit, WholeFile
from vaultbrain.clients.connect.json_entries import setting
from vaultbrain.clients.connect.settings import MCP, command_file, hook_command, resource
from vaultbrain.clients.instincts_command import COMMAND

PROGRAM = "opencode"
USER_FILES_ONLY = False
LAST_STEP = None


def folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")


def edits(root: Path | None) -> list[Edit]:
    home = root / ".opencode" if root else folder()
    note = f"vaultbrain_{NOTE_TOOL}"
    commands = {"hook": hook_command(OPENCODE), "mcp": MCP, "note": note}
    plugin = resource("opencode-plugin.js").replace("/* commands */ null", json.dumps(commands))
    what = f"the plugin, the MCP server, and leave to call {NOTE_TOOL}"
    return [
        WholeFile(home / "plugins" / "vaultbrain.js", what, plugin),
        command_file(home / "commands" / f"{COMMAND}.md"),
    ]


def switched_off(root: Path) -> str | None:
    for place in (root, root / ".opencode", folder()):
        for path in (place / "opencode.json", place / "opencode.jsonc"):
            plugins = setting(path, "plugins")
            if isinstance(plugins, list) and "-vaultbrain" in plugins:
                return f'"-vaultbrain" under plugins in {path}'
    return None
