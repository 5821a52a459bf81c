"""Checks as the hooks apply them, and the counts that they leave."""

import json
import shutil
import sys

import pytest

from tests.support.desk import ClaudeSession, denial, told_model
from tests.support.quick_session import QuickSession
from tests.support.stored_sessions import claude_session, ran, tool
from tests.support.vaults import files_holding, git
from vaultbrain.rules import index_build, indexing
from vaultbrain.session import guard

PNPM = "Use pnpm, not npm"


@pytest.fixture
def agent(desk):
    return QuickSession(desk.project)


def add(desk, text, *options):
    return json.loads(desk.run("rules", "add", text, *options, "--json"))["id"]


def usage(desk, text=PNPM):
    rules = {rule["rule"]: rule for rule in json.loads(desk.run("rules", "list", "--json"))}
    return {name: times for name, times in rules[text]["usage"].items() if times}


def test_a_breach_is_told_and_a_guard_stops_the_first_attempt(desk, agent):
    name = add(desk, PNPM)
    assert PNPM in told_model(agent.start())
    assert agent.stopped("npm install") == ""
    assert PNPM in agent.told("cd web && npm install")
    assert agent.told("pnpm install && echo 'npm install'") == ""

    desk.run("rules", "edit", name[-6:], "--guard")
    assert PNPM in denial(ClaudeSession(desk).before("Bash", command="npm install"))
    assert agent.stopped("npm install") == agent.told("npm install") == ""
    assert PNPM in agent.stopped("npm install left-pad")
    assert PNPM in QuickSession(desk.project, "two").stopped("npm install")
    assert agent.stopped("npm install 'unclosed") == ""
    add(desk, PNPM)
    counts = {"given": 1, "broken": 1, "stopped": 3, "overridden": 1, "restated": 1}
    assert usage(desk) == counts

    desk.run("heartbeat")
    assert usage(desk) == counts
    assert "given 1, broken 1, stopped 3, overridden 1, restated 1" in desk.run("why", name)
    assert "given 1, broken 1, stopped 3" in desk.run("stats")
    assert json.loads(desk.run("stats", "--json"))["ruleUsage"]["mostBroken"][0]["id"] == name
    assert files_holding(desk.home, "left-pad") == []
    desk.run("audit")

    desk.run("rules", "remove", name)
    assert agent.stopped("npm ci") == agent.told("npm ci") == ""


def test_writes_are_checked_by_path_and_by_added_text(desk, agent):
    add(desk, "Leave generated code alone", "--never-edit", "./gen/**", "--guard")
    add(desk, "Log through the logger", "--never-write", "console.log(", "--path", "{src,lib}")
    write = {"file_path": str(desk.project / "gen/a.ts"), "content": "one"}
    assert "generated" in denial(agent.before("Write", **write))
    assert denial(agent.before("Write", **write)) == ""
    assert "broke" not in agent.wrote("gen/a.ts", "one")
    assert "generated" in denial(agent.before("Write", **write | {"content": "two"}))
    assert "broke" in agent.wrote("lib/a.js", "console.log(1)")
    assert "broke" not in agent.wrote("test/a.js", "console.log(1)")
    kept = {"old_string": "console.log(1)\na", "new_string": "console.log(1)\nb"}
    assert "broke" not in told_model(agent.after("Edit", file_path="src/a.js", **kept))


@pytest.mark.parametrize("new", ["console.log(1)\n", "/*\n*/\nconsole.log(1)\n"])
def test_taking_text_out_of_a_comment_is_writing_it(desk, agent, new):
    add(desk, "Log through the logger", "--never-write", "console.log(", "--guard")
    file, old = desk.project / "a.js", "/*\nconsole.log(1)\n*/\n"
    edit = {"file_path": str(file), "old_string": old, "new_string": new}
    file.write_text(old)
    assert "a.js:" in denial(agent.before("Edit", **edit))
    file.write_text(new)
    assert "a.js:" in told_model(QuickSession(desk.project, "two").after("Edit", **edit))


def test_checks_hold_in_each_checkout_of_the_project_and_in_no_other(desk, agent):
    add(desk, PNPM)
    add(desk, "Leave generated code alone", "--never-edit", "gen/**")
    git(desk.project, "commit", "--allow-empty", "-m", "Start")
    git(desk.project, "worktree", "add", ".claude/worktrees/fix")
    git(desk.project.parent, "init", "other")
    (link := desk.home / "link").symlink_to(desk.project)
    assert "broke" in agent.wrote(".claude/worktrees/fix/gen/a")
    assert "broke" in agent.told(f"echo x > '{link}/gen/a'")
    assert "broke" not in agent.wrote("../other/gen/a")
    assert "broke" not in agent.told("cd ../other && npm install")
    assert "broke" in agent.told("(cd ../other && ls); npm install")
    assert "broke" in agent.told("cd .claude/worktrees/fix && npm install")


def test_a_required_command_is_raised_once(desk, agent):
    rule = "Regenerate the client after a schema change"
    add(desk, rule, "--must-run", "prisma generate", "--path", "db/*.prisma")
    agent.wrote("src/a.ts")
    assert agent.sent_back() == ""
    agent.wrote("db/schema.prisma")
    agent.told("npx prisma generate")
    assert agent.sent_back() == ""
    agent.wrote("db/schema.prisma")
    agent.told("prisma generate\necho 'unclosed")  # A shell runs the first line.
    assert agent.sent_back() == ""
    agent.told("npx prisma generate")
    agent.wrote("db/schema.prisma")
    assert "`prisma generate`" in agent.sent_back()
    assert agent.sent_back() == ""
    agent.wrote("db/schema.prisma")
    agent.prompt("Stop there")
    assert agent.sent_back() == ""
    assert usage(desk, rule)["broken"] == 1


@pytest.mark.parametrize("prompt", ["Is it safe to force push here?", "Force push it"])
def test_no_prompt_lifts_a_guard(desk, agent, prompt):
    add(desk, "Never force push", "--never-run", "git push --force", "--guard")
    agent.prompt(prompt)
    assert "If the user asked for this" in agent.stopped("git push --force")
    assert agent.stopped("git push --force") == ""


def test_on_trouble_the_call_goes_through(desk, agent, monkeypatch):
    add(desk, PNPM, "--guard")
    assert agent.stopped("npm a")
    (desk.home / "file").touch()
    with monkeypatch.context() as patched:  # A stop that cannot be noted could never be overridden.
        patched.setenv("XDG_STATE_HOME", str(desk.home / "file"))
        assert agent.stopped("npm c") == ""
    desk.vault.rename(desk.home / "away")
    assert agent.stopped("npm d") == ""


def test_no_call_runs_unchecked_while_a_large_index_is_made(desk, agent, monkeypatch):
    add(desk, PNPM, "--guard")
    assert PNPM in agent.stopped("npm a")
    add(desk, "Use uv, not pip", "--guard")
    monkeypatch.setattr(indexing, "_SMALL_PENDING", 0)
    with monkeypatch.context() as patched:
        patched.setattr(indexing, "_job_finishes", lambda subject, seconds: False)
        for _ in range(2):
            assert "cannot check the call yet" in agent.stopped("pip a")
    monkeypatch.setattr(guard, "_LONGEST_WAIT", 60)
    monkeypatch.setattr(index_build, "build", None)  # The job must do the work.
    assert "Use uv, not pip" in agent.stopped("pip a")
    assert not agent.stopped("ls")


def test_the_hook_does_the_work_of_a_job_that_died(desk, agent, monkeypatch):
    add(desk, PNPM, "--guard")
    monkeypatch.setattr(indexing, "_SMALL_PENDING", 0)
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    assert PNPM in agent.stopped("npm a")


def test_a_project_that_opted_out_is_checked_and_not_counted(desk, agent):
    add(desk, PNPM)
    desk.git("config", "vaultbrain.capture", "false")
    assert "broke" in agent.told("npm install")
    assert usage(desk) == {}


def test_rules_test_finds_the_breaches_in_stored_sessions(desk):
    name = add(desk, PNPM, "--never-run", "npm", "--must-run", "make test", "--path", "*.py")
    write = tool("Write", {"file_path": str(desk.project / "a.py"), "content": "x"})
    secret = "ghp_" + "a1B2" * 9
    first = ("Set up", ran(f"npm install --token={secret}"), ran("echo npm install"), write)
    claude_session(desk.home, desk.project, *first, "Now use npm", ran("npm ci"))
    found = json.loads(desk.run("rules", "test", name[-6:], "--json"))
    assert (found["sessions"], found["calls"]) == (1, 4)
    assert [each["check"] for each in found["breaches"]] == ["never_run", "must_run", "never_run"]
    shown = desk.run("rules", "test", name)
    assert "3 of 4 calls" in shown
    assert secret not in shown
    assert "has no check" in desk.run("rules", "test", add(desk, "Keep it short"), code=1)


def test_rules_test_finds_a_commit_that_came_before_its_command(desk):
    name = add(desk, "Lint first", "--must-run", "make lint", "--before", "commit")
    a, b, c = (tool("Write", {"file_path": str(desk.project / n), "content": "x"}) for n in "abc")
    linted = ("Fix", a, "Commit", ran("make lint && git commit -am a"))
    claude_session(desk.home, desk.project, *linted, b, "Again", ran("git commit -am b"), c)
    (found,) = json.loads(desk.run("rules", "test", name, "--json"))["breaches"]
    assert "git commit -am b" in found.values()


def test_a_projects_own_rules_are_counted_where_there_is_a_vault(desk, agent):
    (desk.project / ".agents").mkdir()
    (desk.project / ".agents/instincts.yaml").write_text(
        f"version: 1\ninstincts:\n  - id: no-npm\n    rule: {PNPM}\n"
        "    check: {never_run: npm}\n    guard: true\n"
    )
    agent.start()
    assert agent.stopped("npm ci")
    assert not agent.stopped("npm ci")
    desk.run("heartbeat")
    assert "given 1, stopped 1, overridden 1" in desk.run("rules", "list")
    add(desk, PNPM)
    (row,) = json.loads(desk.run("stats", "--json"))["ruleUsage"]["mostBroken"]
    assert (row["id"], row["stopped"], row["restated"]) == ("no-npm", 1, 1)
    desk.run("audit")
