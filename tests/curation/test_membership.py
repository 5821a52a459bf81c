"""Joining a team, hearing what changed, and leaving."""

import subprocess
import sys
from datetime import timedelta

import pytest

from tests.support.teams import assert_audit_passes
from tests.support.vaults import START, cli, cli_json, git, set_policy, teach
from vaultbrain.store.location import DEFAULT_ROUTE, set_project_vault, vault_of


def add(vault, text, *options, project="shop"):
    return cli_json("rules", "add", text, "--project", project, *options, vault=vault)["id"]


def told(vault):
    return cli("context", "--project", "shop", vault=vault).stdout


def approve_all(team, *members):
    team.curate(*members)
    for proposal in cli_json("review", "list", vault=team.curator):
        if proposal["state"] == "open":
            cli_json("review", "approve", proposal["id"], vault=team.curator)
    team.curate()


@pytest.fixture
def reviewing(team):
    set_policy(team.curator, local_approval=True)
    git(team.curator.path, "push")
    return team


def test_solo_rules_are_offered_and_carried_without_leaking(team, vault):
    set_project_vault(DEFAULT_ROUTE, vault.path)
    shared = add(vault, "Use pnpm, not npm", "--tag", "js")
    add(vault, "Keep answers short", "--personal")
    add(vault, "Sign off as Zebra Ltd", "--everywhere", project="private")
    add(vault, "Indent with tabs", project="private")
    said = cli("join", team.remote, clone := team.folder / "one").stdout
    assert "no longer get 2 rules" in said and "pnpm" not in told(clone) and "short" in told(clone)
    assert cli(*said.partition("run: vaultbrain ")[2].splitlines()[0].split()).returncode == 0
    assert [word in told(clone) for word in ("pnpm", "short", "Zebra", "tabs")] == [1, 1, 1, 0]
    team.curate(clone)
    listed = cli_json("rules", "list", "--project", "shop", vault=team.curator)
    (rule,) = (rule for rule in listed if not rule["personal"])  # One person has both clones.
    assert (rule["id"], rule["tags"], rule["confidence"]) == (shared, ["js"], 0.7)
    assert "Zebra" not in team.everything_pushed()
    cli_json("rules", "remove", shared, vault=clone)
    again = cli_json("join", team.remote, clone, "--carry")
    assert again["carried"] == again["left_behind"] == []


def test_init_team_routes_its_projects_and_carries(vault, tmp_path):
    set_project_vault("shop", vault.path)
    name = add(vault, "Use pnpm, not npm")
    made = cli_json("init", tmp_path / "team", "--team", "--project", "shop", "--carry")
    assert (made["carried"], vault_of("shop")) == ([name], made["path"])


def test_join_names_the_waiting_rules_that_were_written_on_another_clone(team):
    name = add(team.curator, "Use pnpm, not npm")
    team.curate()
    clone = team.folder / "new"
    assert cli_json("join", team.remote, clone)["written_elsewhere"] == [name]
    assert "pnpm" not in told(clone)
    cli_json("rules", "review", "--keep", name, vault=clone)
    assert "pnpm" in told(clone)
    assert cli_json("join", team.remote, clone)["written_elsewhere"] == []


@pytest.mark.slow
def test_sync_says_what_came_and_retract_leaves_approved_rules(reviewing):
    one, two = reviewing.member("one"), reviewing.member("two")
    approved = add(one, "Use pnpm, not npm")
    approve_all(reviewing, one)
    waiting = add(one, "Write tests with pytest")
    teach(one)
    reviewing.curate(one)
    assert [rule["id"] for rule in cli_json("sync", vault=two)["rules"]["came"]] == [approved]
    assert "rules remove" in cli("forget", approved, vault=two).stderr

    retract = ("retract", "c-one", "--since", "2026-01-01")
    preview = cli_json(*retract, "--dry-run", vault=two)
    assert {each["id"]: each["effect"] for each in preview["effects"]} == {
        approved: "stays approved",
        waiting: "archived",
        "backend/backend-to-rust-fixer": "archived",
    }
    assert cli_json("sync", vault=two)["events"] == []
    assert "Write tests with pytest" in cli(*retract, vault=two).stdout
    reviewing.curate(two)
    assert "pnpm" in told(two)
    assert f"went  {waiting}" in cli("sync", vault=one).stdout
    assert waiting in cli("rules", "list", "--archived", "--project", "shop", vault=two).stdout
    assert cli_json("restore", waiting[-6:], vault=two)["id"] == waiting
    assert "pytest" in told(two)
    reviewing.curate(two)
    assert_audit_passes(two)


def test_sync_says_what_was_reworded(vault, tmp_path):
    name = add(vault, "Use pnpm, not npm")
    vault.heartbeat()
    git(tmp_path, "clone", "--bare", str(vault.path), "remote.git")
    git(vault.path, "remote", "add", "origin", str(tmp_path / "remote.git"))
    cli_json("join", tmp_path / "remote.git", tmp_path / "desk")
    cli_json("rules", "edit", name, "Use bun", vault=vault)
    cli_json("heartbeat", "--push", vault=vault)
    assert "Use bun (was: Use pnpm, not npm)" in cli("sync", vault=tmp_path / "desk").stdout


def test_a_rule_that_no_run_had_seen_can_be_restored_after_a_retraction(vault, set_clock):
    name = add(vault, "Use pnpm, not npm")
    cli_json("retract", "--since", "2026-01-01", vault=vault)
    assert "pnpm" not in told(vault)
    set_clock(START + timedelta(minutes=1))
    cli_json("restore", name, vault=vault)
    vault.heartbeat()
    assert "pnpm" in told(vault)


@pytest.mark.slow
def test_at_a_terminal_retract_asks_first(vault):
    pty = pytest.importorskip("pty")
    add(vault, "Use pnpm, not npm")
    keyboard, terminal = pty.openpty()
    with open(keyboard, "r+b", buffering=0) as person, open(terminal, "rb") as screen:
        person.write(b"n\n")
        command = ["-m", "vaultbrain", "retract", "--since", "2026-01-01", "--vault", vault.path]
        assert subprocess.run([sys.executable, *command], stdin=screen, stdout=screen).returncode
        assert b"Use pnpm" in person.read(4096)
    assert "pnpm" in told(vault)
