"""What each client needs in its settings.

Commands hold this machine's paths, so a project's settings go where Git does not share them.
"""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from vaultbrain.clients import CLAUDE_CODE, OPENCODE
from vaultbrain.clients.connect.edits import Edit, JsonEntries, Lines, McpTable, WholeFile
from vaultbrain.clients.tool_call import TOOLS
from vaultbrain.learning.detection.complaints import COMMAND
from vaultbrain.records.resources import resource_dir
from vaultbrain.store.git_config import find_repository

# -P keeps a project's own files from being imported in place of ours.
VAULTBRAIN = [sys.executable, "-P", "-m", "vaultbrain"]
_MCP = [*VAULTBRAIN, "mcp"]
# Codex starts a server with few variables but those that it is told to pass on.
_MCP_VARIABLES = ["XDG_CONFIG_HOME", "VAULTBRAIN_VAULT", "VAULTBRAIN_PROJECT", "VAULTBRAIN_CAPTURE"]
_TIMEOUT_SECONDS = 10
_PLAIN_HOOKS = ("SessionStart", "UserPromptSubmit", "SubagentStart", "SubagentStop", "Stop")
_DESCRIPTION = "description: List, add, review, promote or prune the rules that vaultbrain keeps"


def hook_command(client: str) -> list[str]:
    script = os.path.join(resource_dir("hooks"), "client_hook.py")
    return [sys.executable, "-I", "-S", script, client]


def shell_line(client: str) -> str:
    """Python exits with 2 when its script is gone, which a client takes as "block this call"."""
    return f"{_quoted(hook_command(client))} || exit 0"


def edits_for(client: str, root: Path | None) -> list[Edit]:
    """`root` is the project's folder, or None to connect all of the user's projects."""
    if client == CLAUDE_CODE:
        return _unshared(_claude_code(root), root)
    return _unshared(_opencode(root), root) if client == OPENCODE else _codex(client)


def _main_checkout(root: Path) -> Path:
    """Claude Code keeps one entry for all of a repository's worktrees, under this folder."""
    repository = find_repository(str(root))
    common = Path(repository[1]).resolve() if repository else root
    return common.parent if common.name == ".git" else root


def _claude_code(root: Path | None) -> list[Edit]:
    moved = os.environ.get("CLAUDE_CONFIG_DIR")
    folder = root / ".claude" if root else Path(moved or Path.home() / ".claude")
    tools = "Agent|Task|Bash|PowerShell|Write|Edit|MultiEdit|NotebookEdit|Read"
    tools += "|TodoWrite|TaskCreate|ExitPlanMode"
    matchers = dict.fromkeys(["PreToolUse", "PostToolUse", "PostToolUseFailure"], tools)
    settings = folder / ("settings.local.json" if root else "settings.json")
    servers = (
        ("projects", _main_checkout(root).as_posix(), "mcpServers") if root else ("mcpServers",)
    )
    server = {"type": "stdio", "command": _MCP[0], "args": _MCP[1:]}
    state = Path(moved or Path.home()) / ".claude.json"
    return [
        _hooks(settings, CLAUDE_CODE, matchers | {"StopFailure": "*"}),
        JsonEntries(state, "the MCP server", [(servers, "vaultbrain", server)]),
        _command(folder / "commands" / f"{COMMAND}.md", "disable-model-invocation: true"),
    ]


def _opencode(root: Path | None) -> list[Edit]:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    folder = root / ".opencode" if root else config / "opencode"
    commands = json.dumps({"hook": hook_command(OPENCODE), "mcp": _MCP, "tools": TOOLS})
    plugin = _resource("opencode-plugin.js").replace("/* commands */ null", commands)
    return [
        WholeFile(folder / "plugins" / "vaultbrain.js", "the plugin and MCP server", plugin),
        _command(folder / "commands" / f"{COMMAND}.md"),
    ]


def _codex(client: str) -> list[Edit]:
    """Always the user's files: Codex skips a project's own until the project is trusted."""
    folder = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    matchers = dict.fromkeys(
        ["PreToolUse", "PostToolUse"], "Bash|apply_patch|update_plan|.*spawn_agent"
    )
    skill = _command(folder / "skills" / COMMAND / "SKILL.md", f"name: {COMMAND}")
    skill.what = f"the ${COMMAND} skill"
    skill.content = skill.content.replace("$ARGUMENTS", f"(what the user wrote after ${COMMAND})")
    return [
        _hooks(folder / "hooks.json", client, matchers),
        McpTable(folder / "config.toml", "the MCP server", _MCP, _MCP_VARIABLES),
        skill,
    ]


def _hooks(path: Path, client: str, matchers: dict[str, str]) -> Edit:
    hook = {"type": "command", "command": shell_line(client), "timeout": _TIMEOUT_SECONDS}
    groups: dict[str, object] = {name: {"hooks": [hook]} for name in _PLAIN_HOOKS}
    groups["SessionEnd"] = {"hooks": [hook | {"timeout": 3}]}  # The user is waiting to leave.
    groups |= {name: {"matcher": tools, "hooks": [hook]} for name, tools in matchers.items()}
    entries = [(("hooks", name), None, group) for name, group in groups.items()]
    return JsonEntries(path, f"{len(entries)} hooks", [*entries])


def _command(path: Path, *header: str) -> WholeFile:
    body = _resource("instincts-command.md").replace("{{vaultbrain}}", _quoted(VAULTBRAIN))
    content = "\n".join(["---", *header, _DESCRIPTION, "---", body])
    return WholeFile(path, f"the /{COMMAND} command", content)


def _unshared(edits: list[Edit], root: Path | None) -> list[Edit]:
    repository = find_repository(str(root)) if root else None
    if root is None or repository is None:
        return edits
    inside = [edit.path for edit in edits if edit.path.parent.parent.is_relative_to(root)]
    lines = [f"/{path.relative_to(root).as_posix()}" for path in inside]
    exclude = Path(repository[1], "info", "exclude")
    return [*edits, Lines(exclude, "the lines that keep these files out of Git", lines)]


def _resource(name: str) -> str:
    return Path(resource_dir("hooks"), name).read_text(encoding="utf-8")


def _quoted(command: list[str]) -> str:
    if sys.platform == "win32":  # Forward slashes suit both cmd and Git's Bash.
        return subprocess.list2cmdline(part.replace("\\", "/") for part in command)
    return shlex.join(command)
