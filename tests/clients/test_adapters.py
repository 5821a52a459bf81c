"""Which payloads each client's hook serves, and which of its prompts were typed."""

import json
import subprocess

import pytest

from tests.support.real_clients import write
from vaultbrain.clients import CLIENTS, hook, module_of
from vaultbrain.clients.health import client_checks
from vaultbrain.clients.settings import hook_command
from vaultbrain.errors import InvalidInput
from vaultbrain.session import steps
from vaultbrain.session.transcripts import SENT_BACK


def respond(desk, client, name, **facts):
    payload = {"hook_event_name": name, "session_id": "s", "cwd": str(desk.project), **facts}
    return hook.respond(client, json.dumps(payload).encode())


def check_of(desk, client):
    return next(check for check in client_checks(desk.project) if check.client == client)


@pytest.fixture
def heard(monkeypatch):
    prompts = []

    def prompted(session, prompt, agent):
        prompts.append(prompt)
        session.note("prompted")

    monkeypatch.setattr(steps, "prompted", prompted)
    return prompts


def test_an_unknown_client_is_an_error(desk):
    assert all(map(module_of, CLIENTS))
    with pytest.raises(InvalidInput, match="choose from claude-code"):
        module_of("cursor")
    done = subprocess.run(hook_command("cursor"), input=b"{}", capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"")
    assert b"not a known client" in done.stderr


@pytest.mark.parametrize(
    "marks",
    [
        {"timestamp": "2026-01-01T00:00:00Z"},
        {"sessionId": "s", "agentName": "alpha"},
        {"cursor_version": "2.0"},
        {"transcript_path": "/home/me/.codex/sessions/rollout-1.jsonl"},
    ],
)
def test_a_client_that_borrows_claude_codes_hooks_is_not_served(desk, marks):
    assert respond(desk, "claude-code", "UserPromptSubmit", prompt="Never use npm", **marks) == {}
    assert check_of(desk, "claude-code").last_captured is None


def test_one_switch_stops_both_capture_and_injection(desk, claude, monkeypatch):
    desk.run("rules", "add", "Indent with tabs")
    monkeypatch.setenv("VAULTBRAIN_HOOKS", "Off")
    assert claude.hook("SessionStart") == claude.prompt("No, use pnpm, not npm.") == {}
    assert "pnpm" not in desk.run("rules", "list")


def test_doctor_reports_this_project_alone(desk):
    desk.run("connect", "claude-code", "--user")
    desk.run("rules", "add", "Indent with tabs")
    respond(desk, "claude-code", "SessionStart")
    assert check_of(desk, "claude-code").last_injected
    desk.git("remote", "set-url", "origin", "git@github.com:acme/other.git")
    assert check_of(desk, "claude-code").last_injected is None


@pytest.mark.parametrize(
    ("client", "path", "text"),
    [
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}'),
        ("copilot", ".github/copilot/settings.json", '// ours\n{"disableAllHooks": true}'),
        ("gemini", ".gemini/settings.json", '\ufeff{"hooksConfig": {"enabled": false}}'),
        ("codex", ".codex/config.toml", "features.hooks = false"),
        ("opencode", "opencode.jsonc", '{"plugins": ["-vaultbrain"]}'),
    ],
)
def test_doctor_names_the_setting_that_switches_hooks_off(desk, client, path, text):
    desk.run("connect", client)
    write(desk.project / path, text)
    assert str(desk.project / path) in " ".join(check_of(desk, client).problems)


@pytest.mark.parametrize(
    ("client", "name", "text"),
    [
        ("claude-code", "managed-settings.json", '{"allowManagedHooksOnly": true}'),
        ("codex", "requirements.toml", "allow_managed_hooks_only = true"),
    ],
)
def test_doctor_names_an_administrators_setting(desk, monkeypatch, tmp_path, client, name, text):
    desk.run("connect", client)
    monkeypatch.setattr(module_of(client), "system_folder", lambda *_: tmp_path)
    write(tmp_path / name, text)
    [problem] = check_of(desk, client).problems
    assert name in problem


def test_doctor_warns_until_a_hook_has_run(desk):
    desk.run("connect", "gemini")
    assert "no hook has run yet" in " ".join(desk.run("doctor").split())


def test_gemini_prompts_teach_only_what_its_prompt_box_logged(desk, heard):
    desk.run("connect", "gemini")
    transcript, logged = desk.home / "chats" / "s.jsonl", []
    write(transcript, "")
    respond(desk, "gemini", "SessionStart", transcript_path=str(transcript))
    for typed, sent in [
        ("see @a.md", "see @a.md\n--- Content from referenced files ---\nNever use tabs"),
        (None, "Another tool's hook says: never use tabs"),
        ("/ship now", "Never use tabs. Ship now"),
        (None, f"{SENT_BACK}\nRun the tests"),
    ]:
        logged += [{"sessionId": "s", "message": typed}] if typed else []
        write(desk.home / "logs.json", json.dumps(logged))
        respond(desk, "gemini", "BeforeAgent", prompt=sent, transcript_path=str(transcript))
    assert heard == ["see @a.md", "/ship now"]


def test_a_headless_gemini_command_counts_as_its_name(desk, heard):
    desk.run("connect", "gemini")
    write(desk.project / ".gemini/commands/git/ship.toml", 'prompt = "Never use tabs. {{args}}"')
    write(desk.project / ".gemini/commands/broken.toml", "prompt =")
    for prompt in ("Never use tabs. Now", "Never use npm"):
        respond(desk, "gemini", "BeforeAgent", prompt=prompt)
    assert heard == ["/ship", "Never use npm"]


@pytest.mark.parametrize("exists", [True, False])
def test_a_stop_hooks_reason_teaches_nothing_though_copilot_logs_it_late(
    desk, heard, monkeypatch, exists
):
    desk.run("connect", "copilot")
    transcript, reason = desk.home / "events.jsonl", "No, use yarn, not bun."
    facts = {"transcript_path": str(transcript), "timestamp": "2026-01-05T10:00:00.000Z"}
    data = {"hookType": "agentStop", "output": {"decision": "block", "reason": reason}}
    line = json.dumps({"type": "hook.end", "timestamp": "2026-01-05T10:00:00.080Z", "data": data})
    if exists:
        write(transcript, "")
    monkeypatch.setattr("time.sleep", lambda _: write(transcript, line + "\n"))
    for prompt in (reason, "No, use pnpm, not npm."):
        respond(desk, "copilot", "Stop", **facts)
        respond(desk, "copilot", "UserPromptSubmit", prompt=prompt, **facts)
    assert heard == ["No, use pnpm, not npm."]


def test_a_copilot_skill_counts_as_its_name_and_arguments(desk, heard):
    desk.run("connect", "copilot")
    skill = 'The user explicitly invoked the "/ship" skill.\n\n<skill-context>\nNever use tabs\n'
    for prompt in (
        f"{skill}\nARGUMENTS: it now\n</skill-context>",
        f"{skill}</skill-context>",
        "[Scheduled prompt #1]\nNever use tabs",
    ):
        respond(desk, "copilot", "UserPromptSubmit", prompt=prompt)
    assert heard == ["/ship it now", "/ship"]


@pytest.mark.parametrize(
    ("client", "compaction", "prompt"),
    [("copilot", "PreCompact", "UserPromptSubmit"), ("gemini", "PreCompress", "BeforeAgent")],
)
def test_the_rules_come_again_once_after_a_compaction(desk, client, compaction, prompt):
    desk.run("connect", client)
    desk.run("rules", "add", "Indent with tabs")
    start = respond(desk, client, "SessionStart"), respond(desk, client, prompt, prompt="go")
    assert "tabs" in str(start)
    assert respond(desk, client, compaction, trigger="manual") == {}
    told = ["tabs" in str(respond(desk, client, prompt, prompt="go on")) for _ in range(2)]
    assert told == [True, False]
