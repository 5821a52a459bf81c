"""Chained and piped checks, and a fix that is certified, in the real clients with real pytest."""

import json
import shlex
import sys

import pytest

from tests.support.real_clients import KINDS, ClaudeCode, Codex, Gemini, step, write

pytestmark = pytest.mark.clients

PYTEST = "pytest -q"
BUG, FIX = "    return 0", "    return sum(prices)"
CASES = {
    "red piped": (f"{PYTEST} test_red.py 2>&1 | tail -3", "failure"),
    "green piped": (f"{PYTEST} test_green.py | tail -1", "success"),
    "red then diff": (f"{PYTEST} test_red.py && git diff --exit-code", "failure"),
    "green then commit": (f"{PYTEST} test_green.py && git commit -m none", "success"),
    "never run": (f"cd missing && {PYTEST}", "unknown"),
}


def connected(desk, kind, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    client = kind(desk.home, desk.project)
    client.variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    program = desk.home / "bin" / "pytest"
    write(program, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -B -m pytest "$@"\n')
    program.chmod(0o755)
    desk.run("connect", client.name)
    return client


@pytest.mark.parametrize("kind", KINDS)
def test_chained_and_piped_checks(desk, kind, monkeypatch):
    client = connected(desk, kind, monkeypatch)
    write(desk.project / "test_red.py", "def test_it():\n    assert False\n")
    write(desk.project / "test_green.py", "def test_it():\n    assert True\n")
    scripts = {task.replace(" ", ""): client.shell(line) for task, (line, _) in CASES.items()}
    scripts["edits"] = client.write("cart.py", "x = 1")
    for steps in scripts.values() if kind is Gemini else ():
        steps += step("complete_task", result="done")
    main = [s for task in CASES for s in client.dispatch("alpha", task, task.replace(" ", ""))]
    main += client.dispatch("alpha", "only edits", "edits") + client.shell(CASES["green piped"][0])
    client.run("go @@main", main=main, **scripts)
    tasks = {event["dispatch_id"]: event["task_signature"] for event in desk.spooled()}
    events = desk.spooled() + desk.spooled("dispatch_outcome")
    right = {task: outcome for task, (_, outcome) in CASES.items()} | {"only edits": "success"}
    assert {tasks[event["dispatch_id"]]: event["outcome"] for event in events} == right


@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_a_fix_is_certified_and_told_to_whoever_edits_that_file(desk, kind, monkeypatch):
    client = connected(desk, kind, monkeypatch)
    write(desk.project / "cart.py", f"def total(prices):\n{BUG}\n")
    test = "from cart import total\ndef test_total():\n    assert total([1, 2]) == 3\n"
    write(desk.project / "test_cart.py", test)
    check = client.shell(f"{PYTEST} 2>&1 | tail -5")
    client.run(
        "go @@a", a=check + client.read("cart.py") + client.edit("cart.py", BUG, FIX) + check
    )
    made = json.loads(desk.run("experience", "certify", "--strategy", "SUM THEM", "--json"))
    desk.run("review", "approve", made["proposal"])

    assert "SUM THEM" not in client.run("go @@b", b=client.write("tax.py", "x = 1")).sent_to("b")
    assert (desk.project / "tax.py").exists()
    edit = client.read("cart.py") + client.edit("cart.py", FIX, f"{FIX} + 0")
    assert "This worked: SUM THEM" in client.run("go @@c", c=edit).sent_to("c")
