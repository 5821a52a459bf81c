"""Copilot CLI and Gemini CLI, and what passes between them and the other clients."""

import json
import sys

import pytest

from tests.support.real_clients import KINDS, Copilot, Gemini, step, write
from vaultbrain.clients.health import client_checks

pytestmark = pytest.mark.clients
NAGGING_HOOK = """import json, sys
if not json.load(sys.stdin)["stop_hook_active"]:
    print(json.dumps({"decision": "block", "reason": "No, use yarn, not bun."}))
"""


def rules(desk):
    return [rule["rule"] for rule in json.loads(desk.run("rules", "list", "--json"))]


def add_another_tools_stop_hook(desk, kind):
    """Returns the settings file, which has a comment in it."""
    write(desk.home / "nag.py", NAGGING_HOOK)
    hook = {"type": "command", "command": f"'{sys.executable}' '{desk.home}/nag.py'"}
    path = desk.home / f".{kind.name}" / "settings.json"
    hooks = {"Stop": [hook]} if kind is Copilot else {"AfterAgent": [{"hooks": [hook]}]}
    settings = json.loads(path.read_text()) if path.exists() else {}
    write(path, "// Mine\n" + json.dumps(settings | {"hooks": hooks}, indent=2))
    return path


@pytest.mark.parametrize("kind", [Copilot, Gemini])
def test_from_a_correction_to_a_guard_and_back(desk, kind):
    client = kind(desk.home, desk.project)
    path = add_another_tools_stop_hook(desk, kind)
    before = path.read_bytes()
    # Copilot runs Claude Code's hooks as well as its own.
    for name in (client.name, "claude-code"):
        desk.run("connect", name)
    client.allows_mcp = False
    noted = client.mcp(
        "note_rule",
        quote="you shouldnt be writing in vendor/",
        rule="Never write in vendor/",
        stated=True,
    )
    taught = client.run("still off. also you shouldnt be writing in vendor/ @@one", one=noted)
    assert "No, use yarn, not bun." in taught.sent_to("one")
    assert rules(desk) == ["Never write in vendor/"]
    assert kind is Gemini or "rules undo" in taught.output  # Headless, Gemini shows no notice.

    desk.run("rules", "add", "Leave the marker alone", "--never-run", "touch marker", "--guard")
    client.allows_mcp = True
    touch, look = client.shell("touch marker"), client.shell("ls > listed")
    run = client.run("go @@two", two=touch + look + touch)
    assert "Never write in vendor/" in json.dumps(run.requests[0])
    assert "marker" not in (desk.project / "listed").read_text()
    assert (desk.project / "marker").exists()

    checks = {check.client: check for check in client_checks(desk.project)}
    assert [problem for check in checks.values() for problem in check.problems] == []
    assert checks[client.name].last_injected
    assert not checks["claude-code"].last_injected
    desk.run("disconnect", client.name)
    assert path.read_bytes() == before
    assert not list(path.parent.glob("*/vaultbrain.*"))


def test_a_rule_from_one_client_reaches_all_the_others(desk):
    clients = [
        kind(desk.home, desk.project) for kind in reversed(KINDS) if kind.folder != "opencode-1"
    ]
    for client in clients:
        desk.run("connect", client.name)
    clients[0].run("No, use pnpm, not npm.")
    for client in clients[1:]:
        assert "pnpm, not npm" in client.run("go @@main").sent_to("main")


@pytest.mark.parametrize("kind", [Copilot, Gemini])
def test_each_dispatch_is_recorded_once_with_its_outcome(desk, kind):
    client = kind(desk.home, desk.project)
    desk.run("connect", client.name)
    desk.run("rules", "add", "Indent with tabs")
    end = step("complete_task", result="done") if kind is Gemini else []
    main = [
        *client.dispatch("alpha", "passes", "passing"),
        *client.dispatch("alpha", "fails", "failing"),
        *client.dispatch("beta", "crashes", "crashing"),
    ]
    expected = [("crashes", "unknown", None), ("fails", "failure", "check")]
    if kind is Copilot:  # Gemini has no hook for the first, and no way to do the others.
        main += client.dispatch("nosuch", "goes nowhere", "passing")
        main += client.dispatch("beta", "nests", "nesting", background=True)
        main += client.shell("until [ -e finished ]; do sleep 0.2; done; sleep 2")
        expected += [("goes nowhere", "failure", "client"), ("inner", "failure", "check")]
        expected += [("nests", "unknown", "completion")]
    run = client.run(
        "go @@main",
        main=main,
        passing=client.shell("make lint") + client.shell("make test") + end,
        failing=client.shell("make lint") + end,
        crashing=["crash"],
        nesting=client.dispatch("alpha", "inner", "failing") + client.shell("touch finished"),
    )
    assert desk.verdicts() == [*expected, ("passes", "success", "check")]
    assert "Indent with tabs" in run.sent_to("passing")
