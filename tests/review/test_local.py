"""Promotion with no forge."""

from datetime import timedelta

import pytest

from tests.support.copied import copied_fixture
from tests.support.reviews import (
    SUBJECT,
    earn,
    elsewhere,
    is_promoted,
    only_proposal,
    proposals,
    succeed,
)
from tests.support.vaults import (
    INSTINCT,
    START,
    ask,
    cli,
    cli_json,
    commit,
    dispatch,
    edit,
    fields,
    git,
    set_policy,
    teach,
)


@copied_fixture
def proposal(vault):
    earn(vault)
    vault.heartbeat()
    return only_proposal(vault)


def states(vault):
    return [(each["reach"], each["state"]) for each in proposals(vault)]


def test_one_project_earns_no_proposal(vault):
    teach(vault, 60)
    vault.heartbeat()
    assert proposals(vault) == []


def test_a_proposal_alone_changes_nothing_and_is_made_once(vault, proposal):
    assert (proposal["subject"], proposal["scope"]) == (SUBJECT, {"stacks": ["rust"]})
    assert proposal["expires"] == "2026-07-15T12:00:00Z"
    assert not is_promoted(vault)
    assert vault.heartbeat().commits == []


def test_a_proposal_past_its_date_is_not_listed_as_open(vault, proposal, set_clock):
    def state():
        return succeed("review", "list", "--all", vault=vault).stdout.splitlines()[-1].split()[1]

    assert state() == "open"
    set_clock(START + timedelta(days=15))
    assert state() == "overdue"
    vault.heartbeat()
    assert state() == "expired"


def test_approval_reaches_the_stack_and_no_further(vault, proposal):
    done = succeed("review", "approve", proposal["id"][:8], vault=vault)
    assert "was promoted by Test" in done.stdout
    assert is_promoted(vault)
    assert not is_promoted(vault, stack="python")
    assert vault.heartbeat().commits == []
    assert git(vault.path, "status", "--porcelain") == ""
    assert "already promoted" in cli("review", "approve", proposal["id"], vault=vault).stderr
    succeed("audit", vault=vault)


def test_an_edit_after_approval_stays_at_home_until_it_is_approved_too(vault, proposal):
    succeed("review", "approve", proposal["id"], vault=vault)
    edit(vault, INSTINCT, "mcp: null", "mcp: serena")
    commit(vault, verify=True)
    teach(vault, 1, first=50, project="third")
    vault.heartbeat()
    assert (ask(vault).mcp, elsewhere(vault).mcp, is_promoted(vault)) == ("serena", None, True)
    set_policy(vault, short_circuit="approved")
    at_home = ask(vault, stacks=["rust"])
    assert (at_home.target, at_home.mcp) == ("rust-fixer", None)
    succeed("review", "propose", SUBJECT, "--scope", "stack", vault=vault)
    succeed("review", "approve", SUBJECT, vault=vault)
    assert (ask(vault, stacks=["rust"]).mcp, elsewhere(vault).mcp) == ("serena", "serena")
    succeed("audit", vault=vault)


def test_show_gives_what_a_reviewer_needs(vault, proposal):
    shown = succeed("review", "show", "backend-to-rust-fixer", vault=vault).stdout
    for expected in ("send a task to rust-fixer", "every rust project", "40 of 40", "billing"):
        assert expected in shown


def test_stack_comes_before_global_and_revoking_steps_back(vault, proposal, set_clock):
    succeed("review", "approve", proposal["id"], vault=vault)
    set_clock(START + timedelta(hours=1))
    teach(vault, 4, first=50, project="site", stack="python")
    vault.heartbeat()
    assert states(vault) == [("stack", "promoted"), ("global", "open")]
    assert not is_promoted(vault, stack="go")
    succeed("review", "approve", SUBJECT, vault=vault)
    assert is_promoted(vault, stack="go")
    succeed("review", "revoke", SUBJECT, vault=vault)
    assert (is_promoted(vault), is_promoted(vault, stack="go")) == (True, False)
    succeed("review", "revoke", SUBJECT, "--reason", "too eager", vault=vault)
    assert not is_promoted(vault)
    vault.heartbeat()
    assert states(vault) == [("stack", "revoked"), ("global", "revoked")]
    succeed("audit", vault=vault)


def test_revoking_passes_over_an_open_proposal_for_the_same_record(vault, proposal):
    succeed("review", "approve", SUBJECT, vault=vault)
    succeed("review", "propose", SUBJECT, vault=vault)
    succeed("review", "revoke", SUBJECT, vault=vault)
    assert not is_promoted(vault)


def test_of_two_open_proposals_none_is_approved_by_guess(vault, proposal):
    wider = cli_json("review", "propose", SUBJECT, "--scope", "global", vault=vault)
    done = cli("review", "approve", SUBJECT, vault=vault)
    assert (done.returncode, is_promoted(vault)) == (1, False)
    assert f"{wider['id']} (global)" in done.stderr
    for each in (proposal, wider):
        succeed("review", "approve", each["id"], vault=vault)
    assert cli_json("review", "revoke", SUBJECT, vault=vault)["id"] == wider["id"]
    assert fields(vault)["scope"] == "stack"


def test_later_phrases_neither_void_a_proposal_nor_ride_on_it(vault, proposal):
    later = "clippy warns about lifetimes"
    teach(vault, 30, first=100, task_signature=later)
    vault.heartbeat()
    assert vault.query(later, agent="backend", project="shop").decision != "deliberate"
    succeed("review", "approve", proposal["id"], vault=vault)
    assert is_promoted(vault)
    assert not is_promoted(vault, task=later)
    teach(vault, 15, first=200, task_signature=later)
    succeed("review", "approve", SUBJECT, vault=vault)
    assert is_promoted(vault, task=later)


def test_declined_advice_returns_only_with_twice_the_evidence(vault, proposal, set_clock):
    succeed("review", "decline", proposal["id"], vault=vault)
    set_clock(START + timedelta(days=20))
    teach(vault, 39, first=100)
    vault.heartbeat()
    assert states(vault) == [("stack", "declined")]
    teach(vault, 1, first=200)
    vault.heartbeat()
    assert states(vault) == [("stack", "declined"), ("stack", "open")]


def test_a_person_may_ask_without_the_evidence(vault):
    teach(vault, 12)
    made = cli_json("review", "propose", "backend-to-rust-fixer", "--scope", "Global", vault=vault)
    assert (made["reach"], made["requested"], made["state"]) == ("global", True, "open")
    assert cli_json("review", "propose", SUBJECT, "--scope", "global", vault=vault) == made
    succeed("review", "approve", made["id"], vault=vault)
    assert fields(vault)["scope"] == "global"
    assert (
        "approved for that scope already" in cli("review", "propose", SUBJECT, vault=vault).stderr
    )


def test_asking_again_after_a_decline_makes_a_new_proposal(vault, proposal):
    succeed("review", "decline", SUBJECT, vault=vault)
    for _ in range(2):
        succeed("review", "propose", SUBJECT, vault=vault)
        succeed("review", "decline", SUBJECT, vault=vault)
    assert states(vault) == [("stack", "declined")] * 3


def test_only_so_many_are_open(vault):
    set_policy(vault, max_open_proposals=2)
    for agent in ("a", "b", "c"):
        earn(vault, god=agent)
    vault.heartbeat()
    assert len(proposals(vault)) == 2
    assert "max_open_proposals" in cli("review", "propose", "c-to-rust-fixer", vault=vault).stderr
    succeed("review", "decline", "a-to-rust-fixer", vault=vault)
    waiting = cli_json("review", "list", vault=vault)
    assert sorted(each["subject"][0] for each in waiting) == ["b", "c"]


def test_where_only_approved_instincts_short_circuit_one_project_is_enough(vault):
    set_policy(vault, short_circuit="approved")
    teach(vault, 40)
    succeed("review", "approve", SUBJECT, vault=vault)
    assert states(vault) == [("project", "promoted")]
    assert vault.query(dispatch()["task_signature"], agent="backend", project="shop").target
    assert not is_promoted(vault)


def test_narrowing_by_hand_needs_no_approval_and_is_respected(vault, proposal):
    succeed("review", "approve", SUBJECT, vault=vault)
    edit(vault, INSTINCT, "scope: stack", "scope: project")
    commit(vault, verify=True)
    vault.heartbeat()
    assert not is_promoted(vault)
    assert states(vault) == [("stack", "promoted")]
    succeed("audit", vault=vault)


def test_a_team_vault_refuses_local_approval_unless_its_policy_allows(vault, proposal):
    set_policy(vault, mode="team", projects=["shop", "billing", "third"])
    assert "`local_approval` is off" in cli("review", "approve", SUBJECT, vault=vault).stderr
    set_policy(vault, local_approval=True)
    succeed("review", "approve", SUBJECT, vault=vault)
    assert is_promoted(vault)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("show", "p-0000"), "No proposal is called"),
        (("propose", "../../nothing"), "No instinct, rule or experience"),
        (("propose", SUBJECT, "--scope", "galaxy"), "the scopes are"),
        (("revoke", SUBJECT), "no promotion to take back"),
        (("open",), "no GitHub or Gitea remote"),
        (("approve", SUBJECT, "--key", "absent"), "Cannot sign with"),
    ],
)
def test_mistakes_name_their_cause(vault, proposal, arguments, message):
    done = cli("review", *arguments, vault=vault)
    assert (done.returncode, message in done.stderr) == (1, True), done.stderr


def test_an_instinct_that_only_lay_idle_is_not_called_contradicted(vault, proposal, set_clock):
    set_policy(vault, idle_days=2)
    set_clock(START + timedelta(days=13))
    vault.heartbeat()
    [outcome] = only_proposal(vault)["outcomes"]
    assert "no longer qualifies: its effective confidence" in outcome["reason"]
