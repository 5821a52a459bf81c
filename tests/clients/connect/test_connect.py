import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from tests.support.desk import PROJECT
from tests.support.real_clients import write
from tests.support.stored_sessions import claude_session
from vaultbrain import Vault
from vaultbrain.clients import CLIENTS
from vaultbrain.clients import settings as plans
from vaultbrain.clients.health import client_checks
from vaultbrain.clients.settings import JsonEntries
from vaultbrain.commands.main import app

OWN_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "echo é"}]}
OWN = {"permissions": {"deny": ["Read(.env)"]}, "hooks": {"PreToolUse": [OWN_HOOK], "Stop": []}}
SPELLINGS = {
    "plain": json.dumps(OWN, indent=2) + "\n",
    "windows": "\ufeff" + json.dumps(OWN, indent="\t").replace("\n", "\r\n"),
    "one line": json.dumps(OWN, ensure_ascii=False),
    "empty object": "{\n}",
    "blank": "\n",
    "empty": "",
}


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def test_a_newcomer_needs_only_connect(bare_desk):
    said = bare_desk.run("connect", "claude-code")
    assert (bare_desk.vault / "vaultbrain.yaml").exists()
    assert "vaultbrain join" in said
    assert "settings.local.json" in said


@pytest.mark.parametrize("scope", [[], ["--user"]])
@pytest.mark.parametrize("client", CLIENTS)
def test_connecting_twice_and_disconnecting_leaves_things_as_they_were(desk, client, scope):
    for path in [".claude/settings.json", ".codex/hooks.json"]:
        save(desk.home / path, SPELLINGS["plain"]).chmod(0o640)
    save(desk.home / ".claude.json", '{"projects": {}, "theme": "dark"}').chmod(0o600)
    save(desk.home / ".codex/config.toml", '# mine\r\n[mcp_servers.other]\r\ncommand = "x"')
    before, status = desk.files(), desk.git("status", "--short")
    desk.run("connect", client, *scope)
    connected = desk.files()
    assert connected != before
    assert desk.git("status", "--short") == status
    again = json.loads(desk.run("connect", client, *scope, "--json"))
    assert {change["action"] for change in again["changes"]} == {"unchanged"}
    assert desk.files() == connected
    desk.run("disconnect", client, *scope)
    assert desk.files() == before


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_settings_come_back_byte_for_byte(desk, spelling):
    path = save(desk.project / ".claude/settings.local.json", SPELLINGS[spelling])
    desk.run("connect", "claude-code")
    merged = json.loads(path.read_bytes())
    assert len(merged["hooks"]["Stop"]) == 1
    if "PreToolUse" in SPELLINGS[spelling]:
        assert merged["hooks"]["PreToolUse"][0] == OWN_HOOK
    assert merged["permissions"].pop("allow") == ["mcp__vaultbrain__note_rule"]
    assert merged["permissions"] in ({}, OWN["permissions"])
    desk.run("disconnect", "claude-code")
    assert path.read_bytes() == SPELLINGS[spelling].encode()


def test_what_the_user_changed_meanwhile_survives(desk):
    desk.run("connect", "codex")
    hooks, config = desk.home / ".codex/hooks.json", desk.home / ".codex/config.toml"
    edited = json.loads(hooks.read_text())
    edited["hooks"]["PreToolUse"].append(OWN_HOOK)
    edited["hooks"]["Stop"][0]["hooks"] += OWN_HOOK["hooks"]
    hooks.write_text(json.dumps(edited))
    added = "[mcp_servers.vaultbrain.tools.query]\nenabled = true\n# mine\n[tui]\ntheme = 'x'\n"
    config.write_text(config.read_text() + added)
    desk.run("disconnect", "codex")
    expected = {"PreToolUse": [OWN_HOOK], "Stop": [{"hooks": OWN_HOOK["hooks"]}]}
    assert json.loads(hooks.read_text()) == {"hooks": expected}
    assert config.read_text() == "# mine\n[tui]\ntheme = 'x'\n"


def test_a_hook_of_the_users_with_a_name_like_ours_is_kept(desk):
    own = {"hooks": [{"type": "command", "command": "python ~/hooks/client_hook.py"}]}
    text = json.dumps({"hooks": {"Stop": [own]}})
    path = save(desk.home / ".claude/settings.json", text)
    desk.run("connect", "claude-code", "--user")
    desk.run("disconnect", "claude-code", "--user")
    assert path.read_text() == text


def test_text_in_a_toml_string_is_no_table(desk):
    text = 'notes = """\n[mcp_servers.vaultbrain]\n# kept\nx = 1\n"""\n'
    text += "\n[tui] # mine\na = [\n[1],\n]\n[[p]]\n[q]\nb = nan\n[[p]]\n"
    config = save(desk.home / ".codex/config.toml", text)
    desk.run("connect", "codex")
    assert config.read_text().startswith(text)
    assert "mcp" in tomllib.loads(config.read_text())["mcp_servers"]["vaultbrain"]["args"]
    desk.run("disconnect", "codex")
    assert config.read_text() == text


def test_our_server_in_dotted_keys_is_updated_and_removed(desk):
    theirs = '[mcp_servers]\nother.command = "x"\n'
    ours = 'vaultbrain.command = "/old"\nvaultbrain.args = ["-m", "vaultbrain", "mcp"]\n'
    config = save(desk.home / ".codex/config.toml", theirs + ours)
    desk.run("connect", "codex")
    assert "note_rule" in tomllib.loads(config.read_text())["mcp_servers"]["vaultbrain"]["tools"]
    desk.run("disconnect", "codex")
    assert config.read_text() == theirs


def test_comments_stay_where_the_client_takes_them(desk):
    text = '// top\r\n{\r\n  "hooks": { /* none */ },\r\n  "url": "a//b" // why\r\n}\r\n'
    path = save(desk.home / ".gemini/settings.json", text)
    desk.run("connect", "gemini")
    assert '"url": "a//b", // why' in path.read_text()
    desk.run("disconnect", "gemini")
    assert path.read_bytes() == text.encode()
    save(desk.project / ".claude/settings.local.json", text)
    assert ":1: not valid JSON: this client allows no" in desk.run("connect", "claude-code", code=1)


def test_leave_that_the_user_gave_stays(desk):
    text = '{"permissions": {"allow": ["mcp__vaultbrain__note_rule"]}}'
    path = save(desk.project / ".claude/settings.local.json", text)
    assert "unasked: note_rule" in desk.run("connect", "claude-code")
    desk.run("disconnect", "claude-code")
    assert path.read_text() == text


def test_each_project_takes_its_own_copilot_approval_away(desk):
    projects = [desk.project, desk.home / "other"]
    projects[1].mkdir()
    for desk.project in projects:
        desk.run("connect", "copilot")
    desk.project = projects[0]
    desk.run("disconnect", "copilot")
    approvals = json.loads((desk.home / ".copilot/permissions-config.json").read_text())
    assert list(approvals["locations"]) == [str(projects[1])]
    desk.project = projects[1]
    desk.run("disconnect", "copilot")
    assert not (desk.home / ".copilot").exists()


def test_with_no_name_the_installed_clients_are_offered(desk, monkeypatch):
    monkeypatch.chdir(desk.project)
    monkeypatch.setattr(shutil, "which", lambda name: name if name == "gemini" else None)
    (desk.home / ".codex").mkdir()
    before = desk.files()
    assert "vaultbrain connect gemini" in CliRunner().invoke(app, ["connect"], input="").output
    assert desk.files() == before
    said = CliRunner().invoke(app, ["connect"], input="n\ny\n").output
    assert "Found codex, gemini." in said
    assert [check.client for check in client_checks(".") if check.connected] == ["gemini"]


def test_an_indented_table_after_ours_survives(desk):
    desk.run("connect", "codex")
    config, added = desk.home / ".codex/config.toml", "  [tui]\n  theme = 'x'\n"
    config.write_text(config.read_text() + added)
    desk.run("disconnect", "codex")
    assert config.read_text() == added


def test_connecting_after_a_move_keeps_the_users_settings_for_our_server(desk):
    old = """[mcp_servers.vaultbrain]
command = "/old/python"
args = [
  "-m", "vaultbrain", "mcp",
]
disabled_tools = [
  "suggest_rule",
]
[mcp_servers.vaultbrain.tools.query]
enabled = false
"""
    config = save(desk.home / ".codex/config.toml", old)
    desk.run("connect", "codex")
    server = tomllib.loads(config.read_text())["mcp_servers"]["vaultbrain"]
    assert [server["command"], *server["args"]] == [*plans.VAULTBRAIN, "mcp"]
    assert server["disabled_tools"] == ["suggest_rule"]
    assert server["tools"] == {"query": {"enabled": False}}
    assert {"XDG_CONFIG_HOME", "VAULTBRAIN_CAPTURE"} <= set(server["env_vars"])


@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_worktrees_share_the_server_and_the_excludes_until_the_last_leaves(desk, first_to_leave):
    trees = [desk.project, desk.home / "branch"]
    desk.git("commit", "--allow-empty", "-m", "Start")
    desk.git("worktree", "add", str(trees[1]))
    before = desk.files()
    for desk.project in trees:
        desk.run("connect", "claude-code")
    desk.project = trees[first_to_leave]
    desk.run("disconnect", "claude-code")
    assert not (desk.project / ".claude").exists()
    desk.project = trees[1 - first_to_leave]
    assert ".claude" not in desk.git("status", "--short")
    assert list(json.loads((desk.home / ".claude.json").read_text())["projects"]) == [str(trees[0])]
    desk.run("disconnect", "claude-code")
    desk.project = trees[0]
    assert desk.files() == before


@pytest.mark.parametrize("connects_again", [False, True])
@pytest.mark.parametrize("client", ["claude-code", "opencode", "copilot"])
def test_a_project_that_has_moved_is_disconnected_whole(desk, client, connects_again):
    before, home = desk.files(), desk.project
    desk.run("connect", client)
    desk.project = home.rename(home.with_name("moved"))
    assert [each.client for each in client_checks(desk.project) if each.connected] == [client]
    if connects_again:
        desk.run("connect", client)
    desk.run("disconnect", client)
    assert not any(each.connected for each in client_checks(desk.project))
    desk.project = desk.project.rename(home)
    assert desk.files() == before


def test_stored_sessions_bring_a_hint_to_learn_from_them(desk):
    assert "vaultbrain learn" not in desk.run("connect", "gemini")
    claude_session(desk.home, desk.project, "Never use npm here")
    assert "vaultbrain learn" in desk.run("connect", "gemini")


def test_codex_says_what_keeps_its_hooks_in_place(desk):
    desk.run("connect", "codex")
    desk.git("remote", "set-url", "origin", "git@github.com:acme/renamed.git")
    Path(desk.run("disconnect", "codex").splitlines()[-1].strip()).unlink()
    desk.run("disconnect", "codex")
    assert "client_hook" not in str(desk.files())


def test_a_linked_settings_file_stays_a_link(desk):
    real = save(desk.home / "dotfiles/settings.json", SPELLINGS["plain"])
    (desk.home / ".claude").mkdir()
    (desk.home / ".claude/settings.json").symlink_to(real)
    desk.run("connect", "claude-code", "--user")
    assert "client_hook.py" in real.read_text()


def test_the_users_own_command_and_server_of_that_name_are_kept(desk):
    command = save(desk.home / ".claude/commands/instincts.md", "Mine")
    state = save(desk.home / ".claude.json", '{"mcpServers": {"vaultbrain": {"command": "x"}}}')
    before = command.read_text(), state.read_text()
    for verb in ["connect", "disconnect"]:
        desk.run(verb, "claude-code", "--user")
        assert (command.read_text(), state.read_text()) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{\n"a": 1,\n}', ":3: not valid JSON"), ('{"hooks": []}', "hooks must be a JSON object")],
)
def test_unreadable_settings_stop_everything(bare_desk, text, cause):
    write(bare_desk.project / ".claude/settings.local.json", text)
    before = bare_desk.files()
    assert cause in bare_desk.run("connect", "claude-code", code=1)
    assert bare_desk.files() == before
    assert not list(bare_desk.home.rglob("vaultbrain.yaml"))


def test_a_dry_run_shows_the_change_and_makes_none(bare_desk):
    assert "SessionStart" in bare_desk.run("connect", "codex", "--dry-run")
    assert [path.name for path in bare_desk.home.iterdir()] == [".gitconfig"]


def test_a_named_vault_serves_this_project_alone(desk, tmp_path):
    default = desk.vault
    Vault.init(tmp_path / "team")
    desk.run("connect", "opencode", "--vault", tmp_path / "team")
    assert desk.vault == tmp_path / "team"
    desk.git("remote", "set-url", "origin", "git@github.com:acme/other.git")
    assert desk.vault == default


def test_a_team_vault_that_lists_the_project_serves_it(bare_desk, tmp_path):
    desk = bare_desk
    desk.run("init", tmp_path / "team", "--team", "--project", PROJECT)
    report = json.loads(desk.run("connect", "gemini", "--json"))
    assert (report["vault"], report["new_vault"]) == (str(tmp_path / "team"), False)
    assert not list(desk.home.rglob("vaultbrain.yaml"))
    prompt = {"hook_event_name": "BeforeAgent", "session_id": "s", "prompt": "Never use npm"}
    desk.send("gemini", prompt)
    assert "npm" in desk.run("rules", "list", "--vault", tmp_path / "team")


@pytest.mark.skipif(not (shutil.which("node") or os.environ.get("CI")), reason="needs node")
@pytest.mark.parametrize(("switch", "acts"), [("Off", False), ("", True)])
def test_the_opencode_plugin_adds_nothing_while_hooks_are_off(desk, monkeypatch, switch, acts):
    desk.run("connect", "opencode")
    shutil.copy(desk.project / ".opencode/plugins/vaultbrain.js", desk.home / "plugin.mjs")
    monkeypatch.setenv("VAULTBRAIN_HOOKS", switch)
    script = """
        import plugin from "./plugin.mjs"
        const first = await plugin.server({ client: {}, directory: "one" })
        const second = []
        const part = { hook: (name) => second.push(name) }
        const location = { directory: "two" }
        const parts = new Proxy({ location }, { get: (own, name) => own[name] ?? part })
        await plugin.setup(parts).catch(() => {})
        console.log(JSON.stringify([Object.keys(first), second]))
    """
    said = subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=desk.home)
    assert [bool(hooks) for hooks in json.loads(said)] == [acts, acts]


def test_codex_serves_connected_projects_and_keeps_its_hooks_for_the_last(desk):
    correction = {
        "hook_event_name": "UserPromptSubmit",
        "session_id": "s",
        "prompt": "Never use npm",
    }
    assert "/hooks" in desk.run("connect", "codex")
    desk.git("remote", "set-url", "origin", "git@github.com:acme/other.git")
    assert desk.send("codex", correction) == {}
    desk.run("connect", "codex")
    assert "npm" in desk.send("codex", correction)["systemMessage"]
    desk.run("disconnect", "codex")
    config = tomllib.loads((desk.home / ".codex/config.toml").read_text())
    assert config["mcp_servers"]["vaultbrain"]["args"][-1] == "mcp"
    desk.git("remote", "set-url", "origin", "git@github.com:acme/shop.git")
    desk.run("disconnect", "codex")
    assert not (desk.home / ".codex").exists()


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "a": VALUES,
            "hooks": st.fixed_dictionaries({}, optional={"Stop": st.lists(VALUES, max_size=2)}),
        },
    ),
    st.sampled_from([None, 1, "\t"]),
)
def test_any_json_is_restored(settings_before, indent):
    ours = {"hooks": [{"command": plans.shell_line("codex")}]}
    edit = JsonEntries(None, "", [(("hooks", name), None, ours) for name in ["Stop", "Start"]])
    text, memo = json.dumps(settings_before, indent=indent), {}
    applied = edit.apply(text, memo)
    assert json.loads(applied)["hooks"]["Stop"][-1] == ours
    assert edit.undo(applied, memo) == text
