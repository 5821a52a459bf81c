import json
import shlex
import sys
from datetime import timedelta

import pytest

from tests.support.certifying import NINE_LINKS
from tests.support.shop import BOTCH, CART, FAILING, PASSING, python
from tests.support.vaults import START, commit, git, set_policy
from vaultbrain.review import approval, proposals
from vaultbrain.store.reader import Reader


@pytest.mark.slow
def test_a_pass_and_a_failure_are_certified_each_by_one_command(user):
    passed, failed = user.certify(PASSING), user.certify(FAILING, "Leave the tax out")
    assert user.listed() == []
    assertions = [user.approve(steps["candidate"]) for steps in (passed, failed)]
    entries = {entry["id"]: entry for entry in user.snapshot()["assertions"]}
    assert [(entries[a]["state"], entries[a]["evidence"][0]["id"]) for a in assertions] == [
        ("certified_success", passed["receipt"]),
        ("certified_failure", failed["receipt"]),
    ]
    for assertion in assertions:
        links = user.links(assertion)
        assert list(links) == NINE_LINKS
        assert all((user.vault.path / link["path"]).is_file() for link in links.values())
        assert all(
            link["commit"] and link["id"] in user.ok("why", assertion) for link in links.values()
        )
    assert "Round once" not in user.ok("context")
    user.ok("audit")


def test_a_completed_and_a_rolled_back_action_are_certified(user):
    undone = user.certified(user.act(BOTCH, "release-6"))
    done = user.certified(user.act())
    assert user.states() == {done: "certified_success", undone: "certified_failure"}
    assert set(user.listed()) == {done, undone}
    user.ok("audit")


def test_the_reviewer_sees_evidence_scope_supersession_expiry_and_effect(user):
    old = user.certified(user.act(), strategy="Deploy by hand")
    receipt = user.act()
    shown = user.ok("review", "show", user.proposed(receipt, "--supersedes", old))
    for expected in (
        *("This worked: Deploy in one step", receipt, "governed_proposal:release-7"),
        *("domain shop, subsystem general, situation release", old, "Deploy by hand"),
        *("2026-07-15", "2026-09-29", "persist_advisory_experiential_assertion_only"),
    ):
        assert expected in shown


def test_an_inconclusive_run_proposes_nothing_and_says_why(user):
    run = ["tests/test_cart.py::test_skipped", "--subject", "cart.py"]
    assert "outcome: inconclusive" in user.ok("experience", "receipt", *run)
    said = user.refused(
        "experience", "certify", *run, "--strategy", "Skip", "--situation", "release"
    )
    assert "all tests were skipped" in said
    assert user.json("review", "list") == []


def test_a_candidate_can_be_bound_to_todays_files(user, shop):
    receipt = user.json("experience", "receipt", PASSING, "--subject", "cart.py")["id"]
    binding = ["--node", PASSING, "--subject", "cart.py"]
    assert "certifiable" in user.ok("experience", "assess", user.candidate(receipt, *binding))
    (shop / "cart.py").write_text(CART + "# changed\n")
    candidate = user.candidate(receipt, *binding)
    assert "another version" in user.refused("experience", "assess", candidate)
    assert "another version" in user.refused("review", "propose", candidate)


def test_a_foreign_assertion_cannot_be_superseded(user):
    foreign = user.certified(user.act(), situation="hotfix")
    candidate = user.candidate(user.act(), "--supersedes", foreign)
    assert "of another scope" in user.refused("review", "propose", candidate)


def test_a_candidate_is_certified_once(user):
    candidate = user.proposed(user.act())
    user.approve(candidate)
    assert "certified already" in user.refused("review", "propose", candidate)


@pytest.mark.slow
def test_what_is_approved_while_the_test_runs_is_not_proposed_again(user):
    first = user.certify()
    approve = ["review", "approve", first["candidate"], "--vault", str(user.vault.path)]
    commands = [["-m", "vaultbrain", *approve], ["-m", "pytest", "--junitxml={junit}", PASSING]]
    script = f"import subprocess, sys; [subprocess.run([sys.executable, *c]) for c in {commands}]"
    run = ["--run", shlex.join([sys.executable, "-c", script])]
    claim = ["--strategy", "Round once, after summing", "--situation", "release"]
    again = user.json("experience", "certify", PASSING, "--subject", "cart.py", *claim, *run)
    assert again["proposal"] == first["proposal"]
    assert "certified already" in again["next"]


def test_too_many_ids_are_refused_before_anything_runs(user, shop):
    def many(option, prefix):
        return [f"{option}={prefix}-{number:024x}" for number in range(17)]

    claim = ["--strategy", "Round once", "--situation", "release"]
    run = ["--run", python("open('ran', 'w')") + " {junit}"]
    test = ["certify", PASSING, "--subject", "cart.py", *run, *many("--supersedes", "ea")]
    for command in (test, ["candidate", *many("--evidence", "tr")]):
        assert "the limit is 16" in user.refused("experience", *command, *claim)
    assert not (shop / "ran").exists()


def approve_without_settling(user, candidate):
    with Reader(user.vault.path) as reader, reader.tree() as tree:
        proposal = proposals.find_case(tree, candidate).proposal
    file = user.vault.path / proposal.approval_path
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(approval.render(proposal, approval.LocalApprover("Test")))
    commit(user.vault)


@pytest.mark.parametrize(
    ("meanwhile", "reason"),
    [
        ("altered", "was altered"),
        ("deleted", "is missing"),
        ("rolled back", "later rolled back"),
        ("aged", "over 1 days old"),
        ("expired", "expired"),
    ],
)
def test_settle_resolves_everything_again(user, set_clock, meanwhile, reason):
    receipt = user.act()
    candidate = user.proposed(receipt)
    approve_without_settling(user, candidate)
    file = user.file(receipt)
    if meanwhile == "altered":
        file.write_text(json.dumps(json.loads(file.read_bytes()) | {"executor": "someone"}))
        commit(user.vault)
    elif meanwhile == "deleted":
        file.unlink()
        commit(user.vault)
    elif meanwhile == "rolled back":
        user.undo(receipt)
    elif meanwhile == "aged":
        set_policy(user.vault, evidence_days=1)
    set_clock(START + timedelta(days=15 if meanwhile == "expired" else 2))
    user.vault.heartbeat()
    story = user.json("why", candidate)
    assert (story["state"], user.states()) == ("refused", {})
    assert reason in story["reason"]


def test_a_declined_proposal_certifies_nothing(user):
    candidate = user.proposed(user.act())
    user.ok("review", "decline", candidate)
    assert "declined" in user.refused("review", "approve", candidate)
    head = git(user.vault.path, "rev-parse", "HEAD")
    user.vault.heartbeat()
    assert (user.states(), git(user.vault.path, "rev-parse", "HEAD")) == ({}, head)


def test_nothing_runs_for_a_project_that_the_vault_leaves_out(user, shop):
    set_policy(user.vault, ignored_projects=["shop"])
    with pytest.raises(AssertionError, match="ignored_projects"):
        user.act()
    assert not (shop / "live").exists()


def test_an_empty_id_approves_nothing(user):
    user.proposed(user.act())
    assert "No proposal is called" in user.refused("review", "approve", "")
    assert user.states() == {}


def test_an_assertion_is_shown_and_revoked_by_its_own_id(user):
    assertion = user.certified(user.act())
    assert "Deploy in one step" in user.ok("review", "show", assertion)
    user.ok("review", "revoke", assertion)
    assert (user.states(), user.listed()) == ({assertion: "revoked"}, [])


def test_text_forgotten_before_a_proposal_does_not_withdraw_it(user):
    old = user.certified(user.act(), strategy="Deploy from zanzibar")
    user.ok("forget", "--text", "zanzibar")
    new = user.certified(user.act(), "--supersedes", old)
    assert user.listed() == [new]
