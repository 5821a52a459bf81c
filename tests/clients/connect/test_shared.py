"""Hooks that a project commits."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.desk import denial, told_model
from vaultbrain.clients import CLIENTS, module_of
from vaultbrain.clients.health import client_checks
from vaultbrain.store.location import config_dir, default_vault_path

THEIRS = '{\r\n\t"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "mine"}]}]}\r\n}'
RULES = "instincts:\n  - {rule: Use pnpm, check: {never_run: npm}, guard: true}\n"
NPM = {"tool_name": "Bash", "tool_input": {"command": "npm ci"}}
PWSH = Path(__file__).parents[3] / ".tools/pwsh/bin/pwsh"


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("elsewhere", [False, True])
def test_they_hold_no_path_and_any_clone_can_take_them_out(bare_desk, client, elsewhere):
    desk, path = bare_desk, module_of(client).shared_edit(bare_desk.project).path
    if elsewhere and client in ("claude-code", "codex", "gemini"):
        path.parent.mkdir()
        path.write_bytes(THEIRS.encode())
    before = desk.files()
    desk.run("connect", client, "--shared")
    text = path.read_text()
    assert not any(str(place) in text for place in (sys.prefix, desk.home, desk.project))
    assert path.name in desk.git("status", "--porcelain", "-uall")
    assert not Path(default_vault_path()).exists()
    assert "unchanged" in desk.run("connect", client, "--shared")
    if elsewhere:
        shutil.rmtree(config_dir())
    desk.run("disconnect", client, "--shared")
    assert desk.files() == before


def test_a_persons_own_connection_and_the_shared_hooks_leave_each_other_alone(bare_desk):
    desk = bare_desk
    desk.run("connect", "claude-code", "--shared")
    assert "shared hooks need none" in desk.run("doctor", code=None)
    shared = desk.files()
    desk.run("connect", "claude-code")
    desk.run("disconnect", "claude-code")
    assert desk.files() == shared
    assert "shared hooks" in client_checks(desk.project)[0].summary
    assert "does not apply" in desk.run("connect", "codex", "--shared", "--user", code=2)
    (desk.project / ".gitignore").write_text(".codex/\n")
    assert "Git ignores" in desk.run("connect", "codex", "--shared", code=None)


@pytest.fixture
def send(bare_desk):
    (bare_desk.project / ".agents").mkdir()
    (bare_desk.project / ".agents/instincts.yaml").write_text(RULES)
    bare_desk.run("connect", "claude-code", "--shared")
    hooks = json.loads((bare_desk.project / ".claude/settings.json").read_text())["hooks"]

    def send(event, shell=("sh", "-c"), installed=True, **facts):
        folders = [os.path.dirname(sys.executable)] * installed + [os.defpath]
        done = subprocess.run(
            [*shell, hooks[event][0]["hooks"][0]["command"]],
            input=json.dumps({"hook_event_name": event, "session_id": "s", **facts}).encode(),
            cwd=bare_desk.project,
            env=os.environ | {"PATH": os.pathsep.join(folders)},
            capture_output=True,
            check=True,
        )
        return json.loads(done.stdout or "{}")

    return send


@pytest.mark.parametrize("shell", [("sh", "-c"), (PWSH, "-NoProfile", "-Command")])
def test_the_line_guards_or_says_at_the_start_that_the_program_is_missing(send, shell):
    if not shutil.which(shell[0]):
        pytest.skip("PowerShell is not installed")
    assert "Use pnpm" in denial(send("PreToolUse", shell, **NPM))
    assert "not on the PATH" in send("SessionStart", shell, installed=False)["systemMessage"]
    assert send("PreToolUse", shell, installed=False, **NPM) == {}


def test_they_learn_nothing_and_give_way_to_a_persons_own(desk, send):
    desk.run("rules", "add", "Name each branch after its ticket")
    told = told_model(send("SessionStart"))
    assert "Use pnpm" in told
    assert "ticket" in told
    assert "note_rule" not in told
    assert send("UserPromptSubmit", prompt="From now on, keep answers short") == {}
    assert "short" not in desk.run("rules", "list")
    desk.run("connect", "claude-code")
    assert send("SessionStart") == send("PreToolUse", **NPM) == {}
