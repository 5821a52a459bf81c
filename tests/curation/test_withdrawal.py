import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.teams import assert_audit_passes
from tests.support.vaults import (
    ask,
    cli,
    cli_json,
    commit,
    dispatch,
    fields,
    files_holding,
    git,
    ledger_events,
    set_policy,
    teach,
    write,
)
from vaultbrain.curation import forget
from vaultbrain.store import local_state, spool
from vaultbrain.store.location import Location, personal_file

LEAK = "rotate zanzibarkey for the payments cluster"


def test_forgotten_text_is_in_no_file_and_its_outcomes_still_count(vault):
    teach(vault, 20)
    teach(vault, 10, first=30, task_signature=LEAK)
    vault.heartbeat()
    teach(vault, 1, first=50, task_signature=f"again: {LEAK}")
    assert files_holding(vault.path / "05_Auto_Learning/instincts", "zanzibarkey")
    assert len(cli_json("forget", "--text", "ZanzibarKey", vault=vault)["events"]) == 11
    vault.close()
    assert files_holding(vault.path, "zanzibarkey") == []
    assert (len(ledger_events(vault)), fields(vault)["samples"]) == (32, 30)
    assert_audit_passes(vault)


def test_forget_by_id_names_what_people_wrote(vault):
    name = vault.capture(dispatch(task_signature=LEAK))
    write(vault, "04_Knowledge/mine.md", LEAK)
    commit(vault)
    vault.heartbeat()
    assert cli_json("forget", name, vault=vault)["still_in"] == ["04_Knowledge/mine.md"]
    assert cli("forget", name, vault=vault).returncode == 1


def test_forget_erases_what_a_deleted_note_left_in_the_local_state(vault):
    local_state.Notes("quote").add(LEAK)
    # SQLite leaves such a copy now and then, when it moves rows between pages.
    with closing(sqlite3.connect(local_state.path())) as db:
        db.executescript("PRAGMA secure_delete = OFF; DELETE FROM notes WHERE topic = 'quote'")
    db_file = Path(local_state.path())
    assert b"zanzibarkey" in db_file.read_bytes()
    assert forget.erase_traces(Location(vault.path), ["zanzibarkey"]) == ([], [])
    assert b"zanzibarkey" not in db_file.read_bytes()


@pytest.mark.parametrize(
    "command",
    ["forget --text pnpm", "retract --since 2026-01-01", "rules prune --below 1"],
)
def test_a_command_that_curates_says_that_the_remote_was_not_reached(vault, tmp_path, command):
    cli_json("rules", "add", "Use pnpm, not npm", "--project", "shop", vault=vault)
    git(vault.path, "remote", "add", "origin", str(tmp_path / "unplugged.git"))
    assert "not pushed" in cli(*command.split(), vault=vault).stderr


def test_a_clone_that_was_offline_does_not_bring_it_back(team):
    one, offline = team.member("one"), team.member("offline")
    teach(one, 5, task_signature=LEAK)
    teach(offline, 7, task_signature=LEAK)
    teach(offline, 1, task_signature="renew the ZANZIBARKEY certificate")
    team.curate(one)
    assert not cli_json("forget", "--text", "zanzibarkey", vault=one)["done"]
    team.curate(one)
    branch = cli_json("sync", vault=offline)["branch"]
    assert "zanzibarkey" not in git(team.remote, "show", branch).lower()
    team.curate(offline)
    assert git(offline.path, "grep", "-i", "zanzibarkey", check=False).returncode == 1
    assert sum(event["action"] == "dispatch" for event in ledger_events(offline)) == 8
    assert_audit_passes(offline)


@pytest.mark.slow
def test_numbers_follow_a_retraction_even_for_events_that_come_late(team):
    one, two = team.member("one"), team.member("two")
    teach(one, 40)
    teach(two, 2, first=50)
    teach(two, 4, first=100, outcome="failure")
    team.curate(one, two)
    assert ask(one).decision == "deliberate"
    teach(two, 1, first=110, outcome="failure")
    assert cli_json("retract", "c-two", "--since", dispatch(60)["ts"], vault=one)["events"] == 4
    team.curate(one)
    team.curate(two, one)
    assert [fields(one)[name] for name in ("successes", "failures", "penalty")] == [42, 0, 0]
    assert ask(one).decision == "short_circuit"
    assert cli_json("stats", vault=one)["aggregate"]["totalDispatches"] == 42
    assert_audit_passes(one)


def test_the_documented_purge_leaves_a_vault_that_works_and_audits(vault):
    teach(vault, 10, task_signature=LEAK)
    vault.heartbeat()
    set_policy(vault, failure_penalty=0.4)
    rule = cli_json("rules", "add", "Use pnpm", "--project", "shop", "--everywhere", vault=vault)
    cli_json("forget", "--text", "zanzibarkey", vault=vault)
    git(vault.path, "checkout", "--orphan", "purged")
    git(vault.path, "commit", "--no-verify", "-m", "Start from the purged tree")
    git(vault.path, "branch", "-M", "purged", "main")
    git(vault.path, "reflog", "expire", "--expire=now", "--all")
    git(vault.path, "gc", "--prune=now")
    objects = ["git", "cat-file", "--batch-all-objects", "--batch"]
    assert b"zanzibarkey" not in subprocess.check_output(objects, cwd=vault.path)
    teach(vault, 5, first=20)
    assert vault.heartbeat().events == 5
    assert cli_json("show", rule["id"], vault=vault)["promoted"]
    assert_audit_passes(vault)


def test_what_retracted_events_alone_taught_is_unlearned(vault):
    teach(vault)
    vault.heartbeat()
    cli_json("retract", "--since", "2026-01-01", vault=vault)
    assert ask(vault).matches == []
    (archived,) = cli_json("list", "--archived", vault=vault)
    assert (archived["samples"], archived["learned"]) == (0, {})
    (episode,) = (vault.path / "05_Auto_Learning/episodes").rglob("*.md")
    assert episode.read_text("utf-8").count(", retracted ^") == 40
    assert_audit_passes(vault)


@pytest.mark.parametrize("by_text", [True, False])
def test_a_personal_rule_is_forgotten_by_text_or_id(vault, by_text):
    def add(text):
        return cli_json("rules", "add", text, "--project", "shop", "--personal", vault=vault)["id"]

    leaked, kept = add("Log in with Zanzibarkey"), add("Answer briefly")
    which = ["--text", "zanzibarkey"] if by_text else [leaked]
    assert cli_json("forget", *which, "--dry-run", vault=vault)["personal"] == [leaked]
    assert len(cli_json("rules", "list", vault=vault)) == 2
    assert f"Erased the rule {leaked}" in cli("forget", *which, vault=vault).stdout
    assert [rule["id"] for rule in cli_json("rules", "list", vault=vault)] == [kept]
    with open(personal_file(Location(vault.path)), "rb") as kept_rules:
        assert b"Zanzibarkey" not in kept_rules.read()


@pytest.mark.parametrize("kept_in", [spool.set_aside_folder, Location.cache])
def test_forget_names_a_folder_that_it_cannot_search(vault, monkeypatch, kept_in):
    vault.capture(dispatch(task_signature=LEAK))
    folder, scandir = Path(kept_in(Location(vault.path)), "locked"), os.scandir
    folder.mkdir(parents=True)

    def refusing(path):
        if path == str(folder):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    done = cli("forget", "--text", "zanzibarkey", vault=vault)
    assert done.returncode == 1
    assert f"not erased: cannot search {folder}: Permission denied" in done.stderr


def test_forget_finds_an_escaped_text_in_the_copy_of_an_adopted_feed(vault):
    text, copy = 'the "zanzibar" key', Path(Location(vault.path).local("adopted-feed.jsonl"))
    vault.capture(dispatch(task_signature=text))
    copy.write_text(json.dumps({"task_signature": text}) + "\n")
    assert cli_json("forget", "--text", text, vault=vault)["still_in"] == [str(copy)]


@pytest.mark.parametrize("command", [["sync"], ["heartbeat", "--push"]])
def test_catching_up_erases_a_rule_forgotten_elsewhere_or_names_what_stays(
    team, monkeypatch, command
):
    other = team.member("other")
    name = team.curator.add_rule(LEAK, "shop")["id"]
    team.curate(other)
    cli_json("forget", name, vault=team.curator)
    team.curate()
    gone, stuck = (
        Path(spool.set_aside_file(Location(other.path), file, f"{name} {file}".encode()))
        for file in ("gone.md", "stuck.md")
    )
    remove = os.remove

    def refusing(path):
        if Path(path) == stuck:
            raise PermissionError(13, "Permission denied")
        remove(path)

    monkeypatch.setattr(os, "remove", refusing)
    warnings = cli_json(*command, vault=other)["warnings"]
    assert f"not erased: cannot delete {stuck}: Permission denied" in warnings
    assert not gone.exists()
