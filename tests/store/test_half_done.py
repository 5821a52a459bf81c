"""Stalls, work that stops halfway, and input that needs mending."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.support.teams import Team, assert_audit_passes
from tests.support.vaults import (
    START,
    cli,
    cli_json,
    dispatch,
    files_holding,
    git,
    ledger_events,
    process,
    write,
)
from vaultbrain import Vault
from vaultbrain.curation.sync import Remote
from vaultbrain.store import local_state, spool
from vaultbrain.store.location import Location, state_dir

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-ins are shell scripts")


def script(file, body):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{body}\n")
    file.chmod(0o755)
    return str(file)


@pytest.mark.slow
def test_silence_is_cut_short_and_slowness_is_not(vault, tmp_path, monkeypatch):
    monkeypatch.setenv("VAULTBRAIN_GIT_TIMEOUT", "1")
    git(tmp_path, "clone", "--bare", str(vault.path), "remote.git")
    git(vault.path, "remote", "add", "origin", str(tmp_path / "remote.git"))
    vault.capture(dispatch())
    silent = script(tmp_path / "silent", "exec sleep 9")
    for setting in ("remote.origin.uploadpack", "remote.origin.receivepack"):
        git(vault.path, "config", setting, silent)
        assert "no answer for 1 s" in cli("heartbeat", "--push", vault=vault).stderr
        git(vault.path, "config", "--unset", setting)
    script(
        tmp_path / "remote.git/hooks/pre-receive", "for n in 1 2 3 4; do echo $n; sleep .4; done"
    )
    monkeypatch.setenv("VAULTBRAIN_GIT_TIMEOUT", "1.2")
    assert cli_json("heartbeat", "--push", vault=vault)["events"] == 1
    monkeypatch.setenv("VAULTBRAIN_GIT_TIMEOUT", "soon")
    assert "number of seconds" in cli("sync", vault=vault).stderr


@pytest.mark.parametrize("signer", ["exit 1", "exec sleep 9"])
def test_a_first_commit_that_cannot_be_signed_leaves_nothing(tmp_path, monkeypatch, signer):
    monkeypatch.setenv("VAULTBRAIN_GIT_TIMEOUT", "0.3")
    git(tmp_path, "config", "--global", "commit.gpgsign", "true")
    git(tmp_path, "config", "--global", "gpg.program", script(tmp_path / "signer", signer))
    assert "commit.gpgsign" in cli("init", tmp_path / "vault").stderr
    assert not (tmp_path / "vault").exists()


def test_a_join_that_was_killed_can_be_run_again(vault, tmp_path):
    git(tmp_path, "init", "clone")
    git(tmp_path / "clone", "remote", "add", "origin", str(vault.path))
    cli_json("join", vault.path, tmp_path / "clone")
    assert git(tmp_path / "clone", "status", "-sb") == "## main...origin/main"


def test_a_chained_hook_keeps_its_name_its_depth_and_its_neighbours(tmp_path):
    git(tmp_path, "init")
    hooks = tmp_path / ".git/hooks"
    script(
        hooks / "runner", '. "$(dirname "$0")/.lib"; cat "$(dirname "$0")/../../${0##*/}"; exit 1'
    )
    (hooks / "pre-commit").symlink_to("runner")
    Vault.init(tmp_path).close()
    (hooks / ".lib").write_text("echo neighbour")
    (tmp_path / "pre-commit").write_text("by name")
    assert (
        git(tmp_path, "commit", "--allow-empty", "-m", "x", check=False).stderr
        == "neighbour\nby name"
    )


def test_a_curator_that_dies_in_mid_push_keeps_the_outcome_that_it_held(tmp_path, set_clock):
    set_clock(START)
    team = Team(tmp_path)
    team.curator.capture({"action": "dispatch_outcome", "dispatch_id": "d", "outcome": "failure"})
    team.curator.capture(dispatch())
    team.curator.close()
    if not (child := os.fork()):
        Remote.push = lambda *_: os._exit(9)
        cli("heartbeat", "--push", vault=team.curator)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    cli("capture", vault=team.curator, stdin=json.dumps(dispatch(1, dispatch_id="d")))
    assert team.curate()["events"] == 3


def test_one_dispatch_id_counts_once_and_may_bring_its_outcome_later(vault):
    for minute, outcome in enumerate(["unknown", "unknown", "failure", "success"]):
        vault.capture(dispatch(minute, dispatch_id="d", outcome=outcome))
        if minute % 2:
            vault.heartbeat()
    vault.capture(dispatch(5, dispatch_id="d", project="blog"))
    vault.heartbeat()
    backend = vault.stats()["perGod"]["backend"]
    assert (backend["dispatchCount"], backend["successRate"]["allTime"]) == (2, 0.5)
    assert len(ledger_events(vault)) == 5
    assert_audit_passes(vault)


@pytest.mark.parametrize(
    ("mend", "taken"),
    [
        (lambda text: text.replace("succes", "success"), 1),
        (lambda text: "\ufeff" + json.dumps(dispatch(), indent=2).replace("\n", "\r\n"), 1),
        (lambda text: json.dumps(json.loads(text) | {"line": dispatch(), "ts": "?"}), 1),
        (lambda text: text.replace("succes", "suces"), 0),
        (lambda text: text[:-9], 0),
        (lambda text: "[]", 0),
    ],
)
def test_set_aside_input_can_be_mended(vault, mend, taken):
    write(vault, "06_Activity_Feed/live.jsonl", json.dumps(dispatch(outcome="succes")) + "\n")
    vault.heartbeat()
    location = Location(vault.path)
    (file,) = Path(spool.set_aside_folder(location)).iterdir()
    file.write_text(mend(file.read_text()), encoding="utf-8")
    assert "1 line set aside" in cli("doctor", vault=vault).stdout
    assert vault.heartbeat().events == taken
    assert (len(spool.set_aside_entries(location)), spool.mended(location)) == (1 - taken, [])


def test_forget_reaches_whatever_hooks_keep(vault, home):
    state, secret = Path(state_dir()), 'Zébra "7731"'
    name = cli_json("rules", "add", "Use pnpm, not npm", "--project", "shop", vault=vault)["id"]
    notes = local_state.Notes("any topic")
    notes.add({"task": f"log in with {secret.upper()}"}, {"kept": 1}, {"rule": name, "quote": "?"})
    (state / "deep").mkdir()
    (state / "deep/b.json").write_text(json.dumps({"inner": json.dumps([secret])}, indent=2))
    assert len(cli_json("forget", "--text", secret, "--dry-run", vault=vault)["local_files"]) == 2
    assert len(files_holding(state, "7731")) == 2
    cli_json("forget", "--text", secret, vault=vault)
    cli_json("forget", name, vault=vault)
    assert files_holding(home, "7731") == []
    assert notes.read() == [{"kept": 1}]


def test_forget_names_the_state_that_it_cannot_search(vault):
    cli_json("rules", "add", "Log in with zebra7731", "--project", "shop", vault=vault)
    Path(local_state.path()).unlink(missing_ok=True)
    Path(local_state.path()).mkdir(parents=True)
    done = cli("forget", "--text", "zebra7731", vault=vault)
    assert done.returncode == 1
    assert f"not erased: cannot use {local_state.path()}" in done.stderr
    assert cli_json("rules", "list", "--project", "shop", vault=vault) == []


def test_forget_names_a_file_that_it_cannot_delete(vault, monkeypatch):
    remove = os.remove

    def refuse(path):
        if path == file:
            raise PermissionError(13, "Permission denied")
        remove(path)

    file = spool.set_aside_file(Location(vault.path), "note.md", b"zebra7731")
    monkeypatch.setattr(os, "remove", refuse)
    done = cli("forget", "--text", "zebra7731", "--json", vault=vault)
    told = json.loads(done.stdout)
    assert (done.returncode, told["local_files"]) == (1, [])
    assert told["not_erased"] == [f"cannot delete {file}: Permission denied"]


@pytest.mark.slow
def test_an_old_or_missing_git_is_named(tmp_path):
    real = shutil.which("git")
    script(
        tmp_path / "old/git", f'[ "$1" = version ] && echo git version 2.25.1 || exec {real} "$@"'
    )
    for folder, said in (("old", "this is Git 2.25.1, and 2.29"), ("none", "install Git 2.29")):
        done = process(
            "init", tmp_path / "vault", env=os.environ | {"PATH": str(tmp_path / folder)}
        )
        assert said in done.stderr and "Traceback" not in done.stderr


def test_hard_links_are_not_needed_and_an_unmarked_lock_is_cleared(vault, monkeypatch):
    monkeypatch.delattr(os, "link")
    monkeypatch.setattr("vaultbrain.store.landing._PATIENCE_SECONDS", 0.1)
    write(vault, ".git/vaultbrain/journal.json", '{"old": "", "new": "never reached"}')
    write(vault, ".git/index.lock", "")
    vault.capture(dispatch())
    assert vault.heartbeat().events == 1


def test_each_edit_that_is_set_aside_is_kept(vault):
    edits = [b"first", b"second"]
    kept = [spool.set_aside_file(Location(vault.path), "rules/a.md", edit) for edit in edits]
    assert [Path(file).read_bytes() for file in kept] == edits
