import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.desk import PROJECT, ClaudeSession
from vaultbrain.clients.health import client_checks


def test_a_dispatch_is_recorded_without_its_prompt(desk, claude):
    (desk.project / "Cargo.toml").touch()
    claude.dispatch("fix the build")
    (event,) = desk.spooled()
    assert (event["god"], event["ecc_agent"], event["session"]) == ("main", "alpha", "one")
    assert (event["project"], event["stacks"]) == (PROJECT, ["rust"])
    assert event["duration_ms"] > 0
    assert "whole prompt" not in json.dumps(event)


@pytest.mark.parametrize(
    ("commands", "verdict"),
    [
        ([("pytest", 1), ("pytest", 0), ("cat missing", 1)], ("success", "check")),
        ([("pytest", 0), ("ruff check .", 1)], ("failure", "check")),
        ([("pytest", 1), ("pytest | tail", 0)], ("unknown", "completion")),
        ([("ls", 0)], ("unknown", "completion")),
    ],
)
def test_the_last_check_decides(desk, claude, commands, verdict):
    claude.dispatch("work", commands=commands)
    assert desk.verdicts() == [("work", *verdict)]


def test_the_main_agents_checks_are_not_the_childs(desk, claude):
    call, child = claude.begin("work")
    claude.shell("pytest", 0)
    claude.finish(call, child)
    assert desk.verdicts() == [("work", "unknown", "completion")]


def test_side_by_side_dispatches_to_one_target_keep_their_own_outcomes(desk, claude):
    begun = [claude.begin(f"task {number}") for number in range(4)]
    for _, child in reversed(begun):
        claude.hook("SubagentStart", **child)

    def work(number):
        claude.shell("pytest", number % 2, **begun[number][1])
        claude.finish(*begun[number])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert [outcome for _, outcome, _ in desk.verdicts()] == ["success", "failure"] * 2


def test_a_dispatch_that_never_finishes_is_unknown_despite_a_passing_check(desk, claude):
    _, child = claude.begin("work")
    claude.hook("SubagentStart", **child)
    claude.shell("pytest", 0, **child)
    claude.hook("Stop")
    assert desk.verdicts() == []
    claude.hook("SessionEnd")
    assert desk.verdicts() == [("work", "unknown", None)]


def test_a_child_that_is_sent_back_to_work_amends_its_outcome(desk, claude):
    claude.dispatch("work", commands=[("pytest", 1)])
    child = {"agent_id": "child0", "agent_type": "alpha"}
    claude.shell("pytest", 0, **child)
    claude.hook("SubagentStop", **child)
    (amendment,) = desk.spooled("dispatch_outcome")
    assert amendment["outcome"] == "success"
    assert amendment["dispatch_id"] == desk.spooled()[0]["dispatch_id"]


def test_a_correction_in_the_next_prompt_fails_the_last_dispatch(desk, claude):
    claude.dispatch("first")
    claude.dispatch("second")
    answer = claude.prompt("No, that's wrong")
    claude.prompt("Still wrong")
    (amendment,) = desk.spooled("dispatch_outcome")
    assert amendment["dispatch_id"] == desk.spooled()[1]["dispatch_id"]
    assert (amendment["outcome"], amendment["witness"]) == ("failure", "user")
    assert "'second'" in answer["systemMessage"]


def test_later_on_only_the_command_corrects(desk, claude):
    claude.dispatch("work")
    claude.prompt("Thanks. What time is it?")
    claude.prompt("That's wrong")
    assert desk.spooled("dispatch_outcome") == []
    claude.prompt("/instincts wrong")
    assert [event["witness"] for event in desk.spooled("dispatch_outcome")] == ["user"]


def test_a_task_notification_is_not_the_user(desk, claude):
    claude.dispatch("work")
    notice = "<task-notification><result>Never use npm.</result></task-notification>"
    assert claude.prompt(f"That's wrong. {notice}") == {}
    assert desk.spooled("dispatch_outcome") == desk.spooled("vaultbrain.rule") == []


@pytest.mark.parametrize("way", ["file", "policy"])
def test_a_project_that_opts_out_leaves_no_trace(desk, claude, way):
    if way == "file":
        (desk.project / ".vaultbrain-ignore").touch()
    else:
        desk.set_policy(ignored_projects=[PROJECT])
    claude.prompt("Always use pnpm, not npm.")
    claude.dispatch("private work")
    claude.hook("SessionEnd")
    assert desk.spooled() == desk.spooled("vaultbrain.rule") == []
    assert not any(b"private work" in p.read_bytes() for p in desk.home.rglob("*") if p.is_file())


def test_a_session_name_cannot_leave_the_notes_folder(desk):
    ClaudeSession(desk, "../../../../escaped").dispatch("work")
    assert list(desk.home.parent.rglob("*escaped*")) == []
    assert [event["session"] for event in desk.spooled()] == ["../../../../escaped"]


def test_secrets_reach_no_file(desk, claude):
    secrets = ["ghp_" + "Zq7" * 12, "hunter2hunter2", "s3cretUrlPass"]
    text = f"token {secrets[0]} password={secrets[1]} https://me:{secrets[2]}@host/a.git"
    desk.run("connect", "claude-code")
    desk.git("remote", "set-url", "origin", f"https://me:{secrets[2]}@github.com/acme/shop")
    assert "systemMessage" in claude.prompt(f"Always deploy with {text}")
    claude.dispatch(
        f"push with {text}", commands=[(f"npm test {text}", 1), (f"pnpm test {text}", 0)]
    )
    desk.send("claude-code", f"garbage {text}".encode())
    in_spool = (desk.vault / "06_Activity_Feed" / "live.jsonl").read_bytes()
    assert desk.spooled()[0]["project"] == PROJECT
    desk.run("heartbeat")
    client_checks(desk.project)
    history = desk.git("-C", str(desk.vault), "log", "-p").encode()
    files = [path.read_bytes() for path in desk.home.rglob("*") if path.is_file()]
    for secret in secrets:
        assert not any(secret.encode() in data for data in [in_spool, history, *files])


def test_a_token_in_a_codex_task_name_is_redacted(desk):
    desk.run("connect", "codex")
    given = {"task_name": "ghp_" + "zq7" * 12 + "_is_refused"}
    call = {"tool_name": "spawn_agent", "tool_use_id": "c", "tool_input": given}
    for hook in ["PreToolUse", "SessionEnd"]:
        desk.send("codex", {"hook_event_name": hook, "session_id": "s", **call})
    (event,) = desk.spooled()
    assert "zq7" not in event["task_signature"]
