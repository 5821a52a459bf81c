"""Sessions that the real clients store, and `learn --with` each of them."""

import copy
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.support import keyboard
from tests.support.real_clients import (
    KINDS,
    ClaudeCode,
    Codex,
    Copilot,
    Gemini,
    OpenCode1,
    OpenCode2,
    write,
)
from tests.support.stored_sessions import claude_session
from vaultbrain.clients.history.learner import PROMPTS_A_BATCH
from vaultbrain.clients.history.reading import History
from vaultbrain.clients.stored import Called, Said
from vaultbrain.store.location import state_dir
from vaultbrain.store.projects import identify

pytestmark = pytest.mark.clients
FIRST, REFUSAL = "always indent with tabs @@main", "No, use pnpm, not npm."
HARMLESS_TOOLS = {"StructuredOutput", "DeferredToolPlaceholder", "message_user", "skill", "glob"}
LEARNS_OWN_STATE = {"state.sqlite"}
TEMPLATE = "Never leave dead code. Tidy "


def python(client, *arguments, **scripts):
    """Run Python where the client would run: with its variables, beside its scripted model."""
    runner = copy.copy(client)
    runner.program = sys.executable
    return runner._run(list(map(str, arguments)), scripts)


def work(client, *refused):
    steps = client.shell("ls nosuch") + client.dispatch("alpha", "look", "child")
    return {"main": [*steps, *refused], "child": client.shell("echo kid")}


def in_claude_code(client):
    trusted = {str(client.project): {"hasTrustDialogAccepted": True}}
    known = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": ["dummy"]}}
    write(client.home / ".claude.json", json.dumps(known | {"projects": trusted}))
    write(client.project / ".claude/commands/tidy.md", f"{TEMPLATE}$ARGUMENTS")
    steps = [
        ("for shortcuts", [FIRST, "\r"]),
        ("Do you want to proceed", ["\x1b[A", "\t", REFUSAL, "\r"]),
        ("done", ["/tidy the src", "\r"]),
        ("done", ["/compact", "\r"]),
        ("Compacted", ["/exit", "\r"]),
    ]
    command = [client.program, "--permission-mode", "default", "--allowedTools", "Agent"]
    scripts = work(client, *client.shell("npm install"))
    python(client, keyboard.__file__, json.dumps(steps), *command, **scripts)
    return [FIRST, REFUSAL], "isCompactSummary"


def in_opencode(client):
    settings = client.settings() | {"permission": {"bash": {"npm *": "ask"}}}
    write(client.home / ".config/opencode/opencode.json", json.dumps(settings))
    client.refuse_with(REFUSAL)
    write(client.project / ".opencode/commands/tidy.md", f"---\nagent: build\n---\n{TEMPLATE}$1")
    run = client.run(FIRST, **work(client, *client.shell("npm install")))
    session = re.search(r"ses_\w+", run.output)[0]
    if isinstance(client, OpenCode2):
        for call, body in [("command", {"name": "tidy", "text": "src"}), ("compact", {})]:
            given = ["--param", f"sessionID={session}", "--data", json.dumps(body)]
            client._run(["api", "--standalone", f"session.{call}", *given], {})
    else:
        client.run_command("tidy", "src")
    client._run([*client.arguments("shorten"), "--session", session], {})
    return [FIRST, REFUSAL, "shorten"], "compaction"


def in_codex(client):
    """A refusal carries no words here: the person says them in their next prompt."""
    skill = f"---\nname: tidy\ndescription: Tidy\n---\n{TEMPLATE}"
    write(client.project / ".agents/skills/tidy/SKILL.md", skill)
    client.run(FIRST, **work(client))
    client._run(["-c", "model_auto_compact_token_limit=50", *client.resuming("$tidy the src")], {})
    return [FIRST, "$tidy the src"], '"compacted"'


def in_copilot(client):
    """With no compaction: after `/compact` it idles for a minute before it exits."""
    client.run(FIRST, **work(client))
    return [FIRST], "subagent.completed"


def in_gemini(client):
    write(client.project / ".gemini/commands/tidy.toml", f'prompt = "{TEMPLATE}{{{{args}}}}"')
    client.run(FIRST, **work(client))
    client.run_command("tidy", "the src")
    return [FIRST], TEMPLATE


SESSIONS = {ClaudeCode: in_claude_code, OpenCode1: in_opencode, OpenCode2: in_opencode}
SESSIONS |= {Codex: in_codex, Copilot: in_copilot, Gemini: in_gemini}


@pytest.mark.parametrize("kind", KINDS)
def test_a_real_session_gives_exactly_the_typed_prompts(desk, kind):
    client = kind(desk.home, desk.project)
    typed, sign = SESSIONS[kind](client)
    stores = [path for path in desk.home.rglob("*") if re.search(r"\.jsonl|\.db", path.name)]
    assert any(sign.encode() in path.read_bytes() for path in stores)

    entries = list(History(identify(desk.project)))
    assert sorted(entry.text for entry in entries if isinstance(entry, Said)) == sorted(typed)
    calls = [entry.call for entry in entries if isinstance(entry, Called)]
    ended = {call.command: (call.exit_code, bool(call.child)) for call in calls}
    assert (ended["ls nosuch"], ended["echo kid"]) == ((2, False), (0, True))
    assert json.loads(desk.run("learn", "--dry-run", "--json"))["prompts"] == len(typed)


@pytest.mark.parametrize("kind", KINDS)
def test_a_real_client_reads_through_a_bad_reply_and_a_kill_and_fires_no_hook(desk, kind, tmp_path):
    client = kind(desk.home, desk.project)
    client.variables["GEMINI_MODEL"] = "mock"
    desk.run("connect", client.name, "--user")
    secret = "ghp_" + "Zq7" * 12
    prompts = [f"why did you touch part {number} @@junk" for number in range(PROMPTS_A_BATCH + 1)]
    prompts += [f"why did you touch file {number}" for number in range(PROMPTS_A_BATCH - 1)]
    prompts += [f"use {secret}. also you shouldnt be writing in vendor/ @@good"]
    stored = claude_session(tmp_path / "elsewhere", desk.project, *prompts)
    found = {"quote": "you shouldnt be writing in vendor/", "rule": "Never write in vendor/"}
    answers = {"good": {"rules": [found | {"personal": False}]}, "none": {"rules": []}}
    scripts = {name: [{"text": json.dumps(answer)}] for name, answer in answers.items()}
    if kind is ClaudeCode:
        scripts = {name: [{"tool": "StructuredOutput", "input": a}] for name, a in answers.items()}

    # The first batch is answered, the second gets junk, and `learn` is killed at the third.
    program = desk.home / "bin" / {"claude-code": "claude"}.get(client.name, client.name)
    counting = '[ "$2" = --help ] || echo >> ~/calls\n[ "$(wc -l < ~/calls)" = 3 ] &&'
    killing = "mkdir ~/killed 2>/dev/null && kill -9 $PPID && exit"
    write(program, f'#!/bin/sh\n{counting} {killing}\nexec {shlex.quote(client.program)} "$@"\n')
    program.chmod(0o755)
    (desk.home / "calls").touch()
    learn = ["-m", "vaultbrain", "learn", "--from", str(stored), "--with", client.name, "--yes"]
    surviving = "import subprocess, sys; print(subprocess.run([sys.executable, *sys.argv[1:]]))"
    first = python(client, "-c", surviving, *learn, **scripts, junk=[{"text": '{"rules": [{'}])
    assert "returncode=-9" in first.output
    second = python(client, *learn, **scripts, junk=scripts["none"])

    assert "26 prompts" in second.output
    assert "vendor/ @@good" in json.dumps(first.requests)
    assert "@@good" not in json.dumps(second.requests)
    assert secret not in json.dumps(first.requests)
    (rule,) = json.loads(desk.run("rules", "list", "--json"))
    assert (rule["rule"], rule["held"]) == (found["rule"], True)
    tools = [tool for request in first.requests for tool in request.get("tools") or ()]
    tools = [each for tool in tools for each in tool.get("functionDeclarations", [tool])]
    assert {tool.get("function", tool)["name"] for tool in tools} <= HARMLESS_TOOLS
    assert "note_rule" not in json.dumps(first.requests)
    assert {path.name for path in Path(state_dir()).iterdir()} <= LEARNS_OWN_STATE

    third = python(client, *learn)
    assert (third.requests, "No new rule" in third.output) == ([], True)
