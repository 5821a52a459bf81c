"""What one member does, or does by mistake, to the others."""

import pytest

from tests.support.rules import NPM, PNPM, add, confidences, day, listed, run, told
from tests.support.teams import assert_audit_passes
from tests.support.vaults import cli, cli_json, git
from vaultbrain.records import layout


def test_nothing_that_a_member_tidies_takes_a_teammates_waiting_rule(team, set_clock):
    author, other = team.member("author"), team.member("other")
    name = add(author, PNPM, "--guard")["id"]
    team.curate(author, other)
    set_clock(day(1))
    assert run(other, "prune", "--below", "0.8") == []
    run(other, "undo", name)
    assert "stays for their agents" in cli("rules", "remove", name, vault=other).stdout
    run(other, "review", "--remove", name)
    for rival in (NPM, "Use yarn, not pnpm", "Use bun, not pnpm"):
        kept = run(other, "contradict", name, rival)["id"]
    run(other, "review", "--keep", kept)
    team.curate(other, author)
    assert told(author) == [PNPM] and listed(author)[PNPM]["guard"]
    assert confidences(author)[PNPM] == 0.3
    assert PNPM not in told(other)
    assert not listed(other)["Use bun, not pnpm"]["flagged"]
    assert_audit_passes(author)


@pytest.mark.slow
def test_a_rule_that_two_said_goes_when_both_have_removed_it(team, set_clock):
    one, two = team.member("one"), team.member("two")
    name = add(one)["id"]
    team.curate(one, two)
    add(two)
    run(two, "remove", name)
    assert told(two) == []
    run(two, "restore", name)
    set_clock(day(1))
    run(one, "remove", name)
    team.curate(one, two)
    assert (told(one), told(two)) == ([], [PNPM])
    set_clock(day(2))
    run(two, "remove", name)
    team.curate(two, one)
    assert listed(one) == {}
    assert_audit_passes(one)


@pytest.mark.parametrize("left", ["", "# mode: team\n", "format: 2\nprojects: [shop]\n"])
@pytest.mark.slow
def test_a_policy_that_loses_its_mode_leaves_a_team_a_team(team, left):
    one = team.member("one")
    add(one)
    team.curate(one)
    vault, policy = team.curator, team.curator.path / layout.POLICY
    policy.write_text(left)
    assert cli("validate", vault=vault).returncode == 1
    git(vault.path, "commit", "--no-verify", "-am", "Save it")
    git(vault.path, "push")
    assert told(vault) == []
    assert cli("heartbeat", "--push", vault=vault).returncode == 1
    assert cli("sync", vault=one).returncode == 1
    policy.write_text("mode: solo\n")
    git(vault.path, "add", layout.POLICY)
    git(vault.path, "commit", "-m", "Go solo")
    assert told(vault) == [PNPM]


def test_a_solo_vault_may_leave_every_setting_out(vault):
    add(vault)
    (vault.path / layout.POLICY).write_text("")
    git(vault.path, "commit", "-am", "Take the defaults")
    cli_json("heartbeat", vault=vault)
    assert told(vault) == [PNPM]
    assert_audit_passes(vault)
