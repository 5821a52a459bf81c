"""Whatever is wrong, a hook exits 0 in silence (`Desk.send` checks), and doctor says why."""

import json
import shutil

import pytest

from tests.support.desk import told_model
from vaultbrain.clients.health import client_checks
from vaultbrain.store.landing import exclusive
from vaultbrain.store.location import open_location


@pytest.fixture(autouse=True)
def connected(desk):
    desk.run("connect", "claude-code")


def check(desk, client="claude-code"):
    return next(each for each in client_checks(desk.project) if each.client == client)


def problems(desk, client="claude-code"):
    return "\n".join(check(desk, client).problems)


def work(claude):
    claude.hook("SessionStart")
    claude.prompt("Fix it")
    claude.dispatch("work")
    claude.hook("Stop")


def test_doctor_shows_when_a_client_last_captured_and_injected(desk, claude):
    assert "last captured never, last injected never" in check(desk).summary
    claude.prompt("No, use pnpm, not npm.")
    work(claude)
    found = check(desk)
    assert not found.problems
    assert f"last captured {found.last_captured}" in " ".join(desk.run("doctor", code=None).split())
    assert found.last_injected
    assert "not connected" in check(desk, "codex").summary


@pytest.mark.parametrize("garbage", [b"", b"\xff\x00", b"[1]", b"{}", b"[" * 100_000], ids=range(5))
def test_garbage_on_stdin(desk, garbage):
    assert desk.send("claude-code", garbage) == {}
    assert "not a JSON object" in problems(desk)


def test_a_payload_of_the_wrong_shape(desk, claude):
    assert claude.hook("PreToolUse", tool_name="Agent", tool_input=7) == {}
    assert "a hook failed" in problems(desk)
    work(claude)
    assert desk.verdicts() == [("work", "success", "check")]


def test_a_missing_vault_is_not_made_again_and_gets_the_dispatch_once_it_is_back(desk, claude):
    away = desk.vault.rename(desk.home / "away")
    work(claude)
    assert not desk.vault.exists()
    assert "could not write to the vault" in problems(desk)
    assert "not a vault" in desk.run("doctor", code=1)
    away.rename(desk.vault)
    claude.prompt("Go on")
    claude.hook("Stop")
    assert desk.verdicts() == [("work", "success", "check")]
    assert not check(desk).problems


def test_a_locked_vault_still_captures_and_injects(desk, claude):
    claude.prompt("No, use pnpm, not npm.")
    (desk.vault / ".git" / "index.lock").touch()
    with exclusive(open_location(desk.vault)):
        work(claude)
        assert "pnpm" in told_model(claude.hook("SessionStart"))
    assert desk.verdicts() == [("work", "success", "check")]


def test_a_spool_that_cannot_be_written(desk, claude):
    # Permissions do not stop root; a folder in the file's place stops everyone.
    spool = desk.vault / "06_Activity_Feed" / "live.jsonl"
    spool.unlink(missing_ok=True)
    spool.mkdir()
    work(claude)
    assert "could not write to the vault" in problems(desk)
    assert "live.jsonl" in problems(desk)


def test_a_corrupt_repository(desk, claude):
    shutil.rmtree(desk.vault / ".git" / "vaultbrain", ignore_errors=True)
    for folder in (desk.vault / ".git" / "objects").glob("??"):
        shutil.rmtree(folder)
    work(claude)
    assert "could not read the vault" in problems(desk)
    assert desk.verdicts() == [("work", "success", "check")]


def test_a_corrupt_cache_and_torn_notes_mend_themselves(desk, claude):
    claude.prompt("No, use pnpm, not npm.")
    for path in [*desk.vault.rglob("*.sqlite"), *desk.home.rglob("sessions/*.jsonl")]:
        path.write_bytes(b'{"torn' * 1000)
    work(claude)
    assert "pnpm" in told_model(claude.hook("SessionStart"))
    assert desk.verdicts() == [("work", "success", "check")]


def test_settings_that_lost_a_hook(desk):
    path = desk.project / ".claude" / "settings.local.json"
    settings = json.loads(path.read_text())
    del settings["hooks"]["Stop"]
    path.write_text(json.dumps(settings))
    assert "run `vaultbrain connect claude-code`" in problems(desk)


def test_codex_hooks_that_have_never_run_may_be_untrusted(desk):
    desk.run("connect", "codex")
    assert "/hooks" in problems(desk, "codex")
    desk.send("codex", {"hook_event_name": "SessionStart", "session_id": "s"})
    assert not check(desk, "codex").problems
