"""Vaults that release 16fe474 makes, and a team in which some still run it."""

import runpy

import pytest

from tests.support.release import ROOT, released, released_json
from tests.support.rules import NPM, PNPM, add, day, listed, told
from tests.support.teams import Team, assert_audit_passes
from tests.support.vaults import START, cli_json, git, set_policy
from vaultbrain import Vault
from vaultbrain.records import policy_file
from vaultbrain.records.policy import FORMAT

TABS, SECRET, RASH = "Indent with tabs", "Deploy as zebra-crossing", "Skip the linter"


def old_rule(vault, text):
    return released_json("rules", "add", text, "--project", "shop", vault=vault)["id"]


def numbers(rules):
    return {r["id"]: (r["rule"], r["confidence"], r["archived"], r["promoted"]) for r in rules}


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["solo", "team"])
def test_a_vault_with_every_kind_of_past_opens_whole(tmp_path, set_clock, mode):
    set_clock(START)
    assert released("--version").stdout == "vaultbrain 0.1.0\n"
    path = tmp_path / "vault"
    released_json("init", path, *(["--team", "--project", "shop"] if mode == "team" else []))
    policy = path / "vaultbrain.yaml"
    policy.write_text(policy.read_text().replace("local_approval: null", "local_approval: true"))
    git(path, "commit", "--no-verify", "-am", "Approve locally")
    pnpm, tabs, secret = (old_rule(path, text) for text in (PNPM, TABS, SECRET))
    proposal = released_json("review", "propose", tabs, "--scope", "universal", vault=path)
    released_json("review", "approve", proposal["id"], vault=path)
    set_clock(day(1))
    released_json("rules", "contradict", pnpm, NPM, vault=path)
    released_json("rules", "contradict", tabs, "Indent with spaces", vault=path)
    released_json("rules", "edit", pnpm, "--tag", "js", vault=path)
    released_json("forget", secret, vault=path)
    set_clock(day(2))
    old_rule(path, RASH)
    released_json("heartbeat", vault=path)
    me = (path / ".git/vaultbrain/contributor").read_text().strip()
    released_json("retract", me, "--since", day(2).isoformat(), vault=path)
    (path / ".git/vaultbrain/own-words.jsonl").unlink(missing_ok=True)
    before = numbers(released_json("rules", "list", "--archived", vault=path))
    given = released_json("context", "--project", "shop", vault=path)["rules"]

    with Vault.open(path) as vault:
        assert numbers(listed(vault, "--archived").values()).items() >= before.items()
        assert set(told(vault)) == {rule["rule"] for rule in given} == {NPM, "Indent with spaces"}
        assert_audit_passes(vault)
        set_clock(day(3))
        add(vault, "Write tests first")
        assert vault.heartbeat().commits[-1].subject == f"Raise the vault to format {FORMAT}"
        assert numbers(listed(vault, "--archived").values()).items() >= before.items()
        assert "zebra" not in git(path, "grep", "-h", "")
        assert_audit_passes(vault)
    assert "upgrade vaultbrain" in released("heartbeat", vault=path).stderr


@pytest.mark.slow
def test_a_member_on_the_earlier_release_still_takes_part(tmp_path, set_clock):
    set_clock(START)
    team, old = Team(tmp_path), tmp_path / "old"
    set_policy(team.curator, local_approval=True)
    git(team.curator.path, "push")
    new = team.member("new")
    released_json("join", team.remote, old)
    old_rule(old, TABS)
    released_json("sync", vault=old)
    add(new, PNPM, "--never-run", "npm install", "--guard")
    team.curate(new)
    for proposal in cli_json("review", "list", vault=team.curator):
        cli_json("review", "approve", proposal["id"], vault=team.curator)
    team.curate(new)
    released_json("sync", vault=old)
    assert set(told(new)) == {PNPM, TABS}
    assert listed(team.curator)[PNPM]["approved"]["words"]["guard"]
    given = released_json("context", "--project", "shop", vault=old)["rules"]
    assert {rule["rule"] for rule in given} == {PNPM, TABS}
    for command in ("heartbeat", "audit"):
        assert "upgrade vaultbrain" in released(command, vault=old).stderr
    assert_audit_passes(new)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("\ufeff# Ours\r\nFormat: 1 # old\r\n", f"\ufeff# Ours\r\nFormat: {FORMAT} # old\r\n"),
        ("mode: solo\n", f"mode: solo\nformat: {FORMAT}\n"),
        ("", f"format: {FORMAT}\n"),
    ],
)
def test_raising_the_format_changes_nothing_else(before, after):
    assert policy_file.upgraded(before.encode()).decode() == after


def test_each_commit_and_each_edit_builds_a_version_of_its_own(tmp_path):
    version = runpy.run_path(str(ROOT / "build_version.py"))["version"]
    seen = [version(tmp_path)]
    git(tmp_path, "init")
    for text in ("one", "two"):
        (tmp_path / "file").write_text(text)
        git(tmp_path, "add", "file")
        git(tmp_path, "commit", "-m", text)
        seen.append(version(tmp_path))
    (tmp_path / "file").write_text("three")
    assert [each.partition("+")[0] for each in seen] == ["0.2.0", "0.2.1", "0.2.2"]
    assert version(tmp_path) not in seen
