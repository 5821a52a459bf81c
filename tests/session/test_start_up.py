"""The agent waits for each hook, and most of a hook's time goes to imports."""

import json
import subprocess

from vaultbrain.clients.settings import hook_command

LIBRARIES = {"git", "yaml", "jsonschema", "typer", "markdown_it", "filelock", "site"}
SLOW = LIBRARIES | {"dataclasses", "pathlib", "subprocess", "hashlib", "shutil", "difflib"}
BASH = {"tool_name": "Bash", "tool_input": {"command": "npm test | tail"}}
EDIT = {"tool_name": "Edit", "tool_input": {"file_path": "a.py", "new_string": "b = 1"}}
TURN = [
    ("SessionStart", {}),
    ("UserPromptSubmit", {"prompt": "Why does the build fail?"}),
    ("PreToolUse", BASH),
    ("PostToolUse", BASH),
    ("PreToolUse", EDIT),
    ("PostToolUse", EDIT),
    ("Stop", {}),
]


def imported(desk, event, facts):
    python, *arguments = hook_command("claude-code")
    payload = {"hook_event_name": event, "session_id": "two", "cwd": str(desk.project), **facts}
    command = [python, "-X", "importtime", *arguments]
    done = subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_an_ordinary_hook_imports_nothing_slow(desk, claude):
    desk.run("rules", "add", "Use pnpm", "--never-run", "npm install", "--guard")
    desk.run("heartbeat")
    for event, facts in TURN:  # The first session fills the cache.
        claude.hook(event, **facts)

    for event, facts in TURN:
        modules = imported(desk, event, facts)
        assert "vaultbrain.session.steps" in modules
        assert not modules & SLOW, event
        assert ("vaultbrain.checks.shell" in modules) == ("tool_name" in facts), event
        assert facts is BASH or "vaultbrain.checks.kinds" not in modules, event


def test_teaching_a_rule_imports_no_library(desk, claude):
    claude.hook("SessionStart")
    modules = imported(desk, "UserPromptSubmit", {"prompt": "Use pnpm, not npm."})
    assert "Use pnpm" in desk.run("rules", "list")
    assert not modules & LIBRARIES
