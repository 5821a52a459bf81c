from tests.support.rules import NPM, PNPM, add, confidences, day, listed, refusal, run, told
from tests.support.teams import assert_audit_passes
from tests.support.vaults import cli_json, git, set_policy


def test_a_teammate_is_told_only_after_approval(team):
    set_policy(team.curator, local_approval=True)
    git(team.curator.path, "push")
    one, two = team.member("one"), team.member("two")
    add(one)
    team.curate(one, two)
    assert (told(one), told(two)) == ([PNPM], [])
    (proposal,) = cli_json("review", "list", vault=team.curator)
    cli_json("review", "approve", proposal["id"], vault=team.curator)
    team.curate(one, two)
    assert (told(two), told(two, "blog")) == ([PNPM], [])
    assert not listed(two)[PNPM]["promoted"]
    assert "pull request" in refusal(one, "rules", "add", "Use tabs", "--everywhere")
    assert "not under projects" in refusal(one, "rules", "add", "Use tabs", "--project", "blog")
    assert_audit_passes(two)


def test_clones_that_add_reinforce_and_contradict_one_rule_agree(team, set_clock):
    one, two = team.member("one"), team.member("two")
    name = add(one)["id"]
    set_clock(day(1))
    run(two, "reinforce", add(two, "Always use pnpm")["id"])
    team.curate(one, two)
    assert confidences(one) == confidences(two) == {PNPM: 0.9}
    set_clock(day(2))
    run(two, "contradict", name, NPM)
    set_clock(day(3))
    run(one, "reinforce", name)
    team.curate(one, two)
    assert confidences(one) == {PNPM: 0.7, NPM: 0.5}
    assert listed(one) == listed(two)
    assert (told(one), told(two)) == ([PNPM], [NPM])
    assert_audit_passes(one)


def test_a_retraction_takes_the_contributors_numbers_and_rules_with_it(team, set_clock):
    one, two = team.member("one"), team.member("two")
    name = add(one)["id"]
    team.curate(one, two)
    set_clock(day(1))
    run(two, "contradict", name, NPM)
    team.curate(one, two)
    set_clock(day(2))
    cli_json("retract", "c-two", "--since", "2026-07-01", vault=one)
    team.curate(one, two)
    assert confidences(two) == {PNPM: 0.7}
    assert not listed(two)[PNPM]["flagged"]
    assert_audit_passes(two)
