"""Local state that earlier releases' own hooks wrote."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.release import FORMAT_2, RELEASES, _source, released_json
from tests.support.vaults import cli, cli_json, ledger_events
from vaultbrain import Vault
from vaultbrain.clients.hook import respond
from vaultbrain.experience import leads
from vaultbrain.store.location import state_dir

CALL = {
    "tool_name": "Agent",
    "tool_use_id": "call",
    "tool_input": {"description": "mend the cart", "subagent_type": "alpha", "prompt": "Go"},
}


@pytest.fixture
def old(tmp_path, monkeypatch):
    """Where the old vault is to be. The project is `shop`."""
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setenv("VAULTBRAIN_PROJECT", "shop")
    monkeypatch.setenv("VAULTBRAIN_VAULT", str(tmp_path / "vault"))
    monkeypatch.setenv("VAULTBRAIN_IDLE", "off")
    return tmp_path / "vault"


def run_in(release, code, stdin=""):
    environment = os.environ | {"PYTHONPATH": _source(release).name}
    command = [sys.executable, "-P", "-c", code]
    subprocess.run(command, env=environment, input=stdin.encode(), check=True)


def payload(name, **facts):
    return json.dumps({"hook_event_name": name, "session_id": "one-1", "cwd": os.getcwd()} | facts)


@pytest.mark.parametrize("release", RELEASES)
def test_a_dispatch_begun_before_the_upgrade_is_recorded_after_it(old, release):
    released_json("init", old, release=release)
    hook = "from vaultbrain.clients.hook import main; main('claude-code')"
    run_in(release, hook, payload("PreToolUse", **CALL))
    respond("claude-code", payload("SessionEnd").encode())
    cli_json("heartbeat", vault=old)
    assert "mend the cart" in [e.get("task_signature") for e in ledger_events(Vault.open(old))]
    assert os.listdir(state_dir()) == ["state.sqlite"]
    assert cli("audit", vault=old).returncode == 0


def test_quotes_leads_and_usage_are_kept(old):
    released_json("init", old, release=FORMAT_2)
    shared, own = (
        released_json("rules", "add", *words, release=FORMAT_2)["id"]
        for words in (["Use pnpm, not npm"], ["Keep answers short", "--personal"])
    )
    script = f"""
from vaultbrain.experience import leads
from vaultbrain.rules import quotes
from vaultbrain.store import usage_notes
from vaultbrain.store.reader import Reader

reader = Reader({str(old)!r})
quotes.keep({shared!r}, "pnpm, please", reader.now)
leads.keep(dict(project="shop", test=["pytest", "t.py", "a"], subjects=["a.py"], directory="."))
usage_notes.note(reader.location, "shop", "one", "given", [{shared!r}, {own!r}])
usage_notes.close(reader.location, reader.policy)
usage_notes.note(reader.location, "shop", "two", "given", [{shared!r}, {own!r}])
"""
    run_in(FORMAT_2, script)
    cli_json("heartbeat", vault=old)
    assert 'You said "pnpm, please"' in cli("why", shared, vault=old).stdout
    assert [lead["subjects"] for lead in leads.of_project("shop")] == [["a.py"]]
    assert [rule["usage"]["given"] for rule in cli_json("rules", "list", vault=old)] == [2, 2]
    assert list(Path(old, ".git").rglob("*usage*")) == []


def test_a_moved_folder_keeps_the_rules_of_its_old_name(old, monkeypatch):
    monkeypatch.delenv("VAULTBRAIN_PROJECT")
    subprocess.run(["git", "init", "-q"], check=True)
    released_json("init", old, release=FORMAT_2)
    released_json("rules", "add", "Use pnpm, not npm", release=FORMAT_2)
    released_json("project", "show", release=FORMAT_2)
    monkeypatch.chdir(Path.cwd().rename(old.parent / "moved"))
    assert "Use pnpm" in cli("context", vault=old, cwd=Path.cwd()).stdout
