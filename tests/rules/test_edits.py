"""An edit by command waits for the heartbeat, and must not undo what happened meanwhile."""

import pytest

from tests.support.rules import PNPM, add, curate, listed, run
from tests.support.vaults import edit, git


def hand_edit(vault, new):
    edit(vault, listed(vault)[PNPM]["path"], f"rule: {PNPM}", f"rule: {new}\nowner: platform")
    git(vault.path, "commit", "-am", "Reword")


def test_a_tag_leaves_a_later_hand_edit_alone(vault):
    name = add(vault)["id"]
    curate(vault)
    run(vault, "edit", name, "--tag", "js")
    hand_edit(vault, "Use pnpm 9")
    curate(vault)
    rule = listed(vault)["Use pnpm 9"]
    assert (rule["tags"], rule["owner"]) == (["js"], "platform")


def test_of_two_rewordings_a_later_hand_edit_stands(vault):
    name = add(vault)["id"]
    curate(vault)
    path = listed(vault)[PNPM]["path"]
    run(vault, "edit", name, "Use pnpm 8")
    edit(vault, path, f"rule: {PNPM}", "rule: Use pnpm 9")
    git(vault.path, "commit", "-am", "Reword")
    curate(vault)
    assert list(listed(vault)) == ["Use pnpm 9"]
    for text in ("Use pnpm 10", "Use pnpm 11"):
        run(vault, "edit", name, text)
    curate(vault)
    assert list(listed(vault)) == ["Use pnpm 11"]


def test_a_tag_leaves_a_teammates_rewording_alone(team):
    one, two = team.member("one"), team.member("two")
    name = add(one)["id"]
    team.curate(one, two)
    run(two, "edit", name, "Use pnpm 9")
    team.curate(two)
    run(one, "edit", name, "--tag", "js")
    team.curate(one)
    assert listed(one)["Use pnpm 9"]["tags"] == ["js"]


def test_a_rule_added_on_two_clones_keeps_what_each_asked_to_have_checked(team):
    one, two = team.member("one"), team.member("two")
    add(one, "Leave vendor alone", "--never-edit", "vendor/**")
    add(two, "Leave vendor alone", "--never-run", "go mod vendor", "--guard")
    team.curate(one, two)
    [rule] = listed(one).values()
    assert rule["check"] == {"never_edit": ["vendor/**"], "never_run": ["go mod vendor"]}
    assert rule["guard"]


@pytest.mark.parametrize("curated", [False, True])
def test_an_edit_outlasts_a_hand_edit_that_the_curator_never_saw(team, curated):
    one = team.member("one")
    name = add(one)["id"]
    team.curate(one) if curated else one.heartbeat()
    hand_edit(one, "Use pnpm 9")
    run(one, "edit", name, "Use pnpm 10")
    git(one.path, "reset", "--hard", "HEAD~")
    team.curate(one)
    assert list(listed(team.curator)) == ["Use pnpm 10"]
