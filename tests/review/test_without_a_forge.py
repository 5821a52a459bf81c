"""A team whose remote has no pull requests."""

import pytest

from tests.support.reviews import succeed
from tests.support.rules import NPM, PNPM, add, day, refusal, run, told
from tests.support.sheets import RULES
from tests.support.teams import Team, assert_audit_passes
from tests.support.vaults import START, cli_json, git, set_policy


@pytest.mark.slow
def test_it_is_told_how_to_approve_and_that_works(tmp_path, set_clock):
    set_clock(START)
    team = Team(tmp_path)
    author, approver = team.member("author"), team.member("approver")
    pnpm = add(author)["id"]
    add(author, RULES[1])
    team.curate(author)
    set_clock(day(20))
    assert "`local_approval: true`" in team.curate(approver)["warnings"][0]
    for command in (("open",), ("approve", pnpm[-6:])):
        assert "`local_approval: true`" in refusal(approver, "review", *command)
    set_policy(approver, local_approval=True)

    def approve(name):
        succeed("review", "approve", name, vault=approver)
        git(approver.path, "push")
        team.curate(approver)
        return sorted(told(approver))

    assert approve("shop") == [PNPM, RULES[1]]
    succeed("sync", vault=author)
    run(author, "contradict", pnpm, NPM)
    team.curate(author, approver)
    waiting = cli_json("review", "list", vault=approver)
    [rival] = (each["subject"] for each in waiting if each["kind"] == "rule")
    assert sorted(told(approver)) == [PNPM, RULES[1]]
    assert approve(rival[-6:].upper()) == [NPM, RULES[1]]
    assert cli_json("review", "list", vault=approver) == []
    assert_audit_passes(approver)
