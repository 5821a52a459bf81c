"""Settling on each kind of forge."""

from datetime import timedelta

import pytest

from tests.support.reviews import is_promoted, only_proposal, proposals, refusals, succeed
from tests.support.vaults import INSTINCT, START, dispatch, git, teach
from vaultbrain.records import layout
from vaultbrain.review.proposals import APPROVALS, BRANCHES, approval_path


def assert_refused(team, reason):
    said = team.curate().stdout
    assert not is_promoted(team.vault)
    assert any(reason in each for each in refusals(team.vault)), refusals(team.vault)
    assert reason in said
    assert any(reason in comment for comment in team.forge.comments(1))
    assert team.vault.heartbeat().commits == []
    succeed("audit", "--online", vault=team.vault)


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_merge_promotes_although_main_has_moved(team, method):
    teach(team.vault, 3, first=100)
    team.curate()
    team.forge.merge(1, method=method)
    assert not is_promoted(team.vault)
    team.curate()
    assert is_promoted(team.vault)
    [outcome] = team.case()["outcomes"]
    assert (outcome["by"], outcome["pull_request"]["number"]) == ("reviewer", 1)
    settled = git(team.vault.path, "log", "-1", "--name-only", "--grep=^Promote")
    assert INSTINCT in settled
    assert layout.outcome_path(team.id, "promoted") in settled
    assert git(team.vault.path, "ls-remote", "origin", "refs/heads/vaultbrain/*") == ""
    assert len(team.forge.pulls()) == 1
    succeed("audit", "--online", vault=team.vault)


def test_an_edited_approval(team):
    team.push(team.branch, {team.approval: team.approval_text().replace("stack", "global")})
    team.forge.merge(1)
    assert_refused(team, "the approval was edited")


@pytest.mark.parametrize("method", ["merge", "squash"])
def test_an_extra_file(team, method):
    team.push(team.branch, {"04_Knowledge/extra.md": "More.\n"})
    team.forge.merge(1, method=method)
    assert_refused(team, "also changed 04_Knowledge/extra.md")


def test_a_merger_who_is_listed_only_afterwards(team):
    team.forge.merge(1, who="outsider")
    policy = (team.vault.path / "vaultbrain.yaml").read_text()
    team.push("main", {"vaultbrain.yaml": policy.replace("reviewer", "outsider")})
    assert_refused(team, "outsider merged it, and was not on the")


def test_a_bot(team):
    team.forge.merge(1, who="merge-bot")
    assert_refused(team, "merged by a bot")


def test_an_approval_pushed_straight_to_main(team):
    team.push("main", {team.approval: team.approval_text()})
    assert_refused(team, "pushed straight to the branch")
    assert [pull["state"] for pull in team.forge.pulls()] == ["closed"]


def test_text_changed_after_the_proposal(team):
    team.forge.merge(1)
    text = (team.vault.path / INSTINCT).read_text()
    team.push("main", {INSTINCT: text.replace("\ntrigger: ", "\ntrigger: linker ")})
    assert_refused(team, "text was changed")


def test_contradicted_after_the_proposal(team):
    team.forge.merge(1)
    team.vault.capture(dispatch(100, outcome="failure"))
    assert_refused(team, "since been contradicted")


def test_settled_after_the_expiry_is_refused_and_asked_again(team, set_clock):
    team.forge.merge(1)
    set_clock(START + timedelta(days=15))
    assert_refused(team, "expired on 2026-07-15")
    assert [each["state"] for each in proposals(team.vault)] == ["refused", "open"]


def test_an_expired_one_is_closed_with_a_comment_and_stays_away(team, set_clock):
    for days in (15, 16, 40):
        set_clock(START + timedelta(days=days))
        team.curate()
    assert only_proposal(team.vault)["state"] == "expired"
    assert [pull["state"] for pull in team.forge.pulls()] == ["closed"]
    [comment] = team.forge.comments(1)
    assert "expired" in comment


def test_a_closed_one_is_declined_and_stays_away(team, set_clock):
    team.forge.close(1)
    for days in (0, 1, 40):
        set_clock(START + timedelta(days=days))
        teach(team.vault, 2, first=100 + 2 * days)
        team.curate()
    assert only_proposal(team.vault)["state"] == "declined"
    assert len(team.forge.pulls()) == 1


@pytest.mark.slow
def test_an_approval_cannot_be_used_twice_or_for_another_proposal(team):
    used = team.approval_text()
    team.forge.merge(1)
    team.curate()
    succeed("review", "revoke", "backend-to-rust-fixer", vault=team.vault)
    team.curate()
    assert is_promoted(team.vault)
    assert "Agents will no longer be told" in team.forge.pulls()[1]["body"]
    team.forge.merge(2)
    team.curate()
    assert not is_promoted(team.vault)
    succeed("review", "propose", "backend-to-rust-fixer", vault=team.vault)
    team.curate()
    [second] = [each["id"] for each in proposals(team.vault) if each["state"] == "open"]
    team.push(BRANCHES + second, {approval_path(second): used})
    team.forge.merge(3)
    team.push("main", {f"{APPROVALS}/again.yaml": used})
    team.curate()
    assert not is_promoted(team.vault)
    reasons = " ".join(refusals(team.vault))
    assert "has been used already" in reasons
    assert f"written for another proposal, {team.id}" in reasons
    succeed("audit", vault=team.vault)
