"""The review records: their form, forgetting in them, and what audit says of hand edits."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support.copied import copied_fixture
from tests.support.reviews import SUBJECT, earn, is_promoted, only_proposal, succeed
from tests.support.vaults import INSTINCT, START, cli, commit, edit, git, set_policy
from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout, schema
from vaultbrain.records.digest import blanked
from vaultbrain.review import approval, proposals


def proposal_of(text):
    claim = proposals.Claim("rule", "inst-1", "project", {"projects": ["shop"]}, "share", text, {})
    return proposals.Proposal(claim, START, START)


def test_the_approval_format_never_changes():
    proposal = proposal_of({"rule": 'Use "pnpm", 不是 npm'})
    assert approval.render(proposal).decode().splitlines()[1:] == [
        'proposal: "p-a12207a839104dc2578b95c8"',
        'kind: "rule"',
        'subject: "inst-1"',
        'effect: "share"',
        'reach: "project"',
        'expires: "2026-07-01T12:00:00Z"',
        "scope:",
        '  projects: ["shop"]',
        "text:",
        '  rule: "Use \\"pnpm\\", 不是 npm"',
    ]
    local = approval.render(proposal, approval.LocalApprover("Test"))
    assert schema.problems("approval", yaml.safe_load(local)) == []


@given(st.lists(st.text(), min_size=1))
def test_any_text_round_trips_and_blanking_keeps_the_id(texts):
    proposal = proposal_of({"phrases": texts})
    assert proposals.parse_proposal(proposal.path, proposals.encode(proposal)) == proposal
    assert approval.check(proposal, approval.render(proposal)) is None
    assert proposal_of(blanked({"phrases": texts}, texts[0].__eq__)).id == proposal.id
    assert proposal_of({"phrases": [*texts, "more"]}).id != proposal.id


def test_line_ends_and_a_byte_order_mark_are_no_edit_but_a_comment_is():
    proposal = proposal_of({"rule": "Use pnpm"})
    content = approval.render(proposal)
    assert approval.check(proposal, b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")) is None
    with pytest.raises(InvalidInput, match="edited"):
        approval.check(proposal, content + b"# only in June\n")


@copied_fixture
def promoted(vault):
    earn(vault)
    succeed("review", "approve", SUBJECT, vault=vault)
    return only_proposal(vault)["id"]


def assert_caught(vault, message):
    git(vault.path, "add", "-A")
    assert git(vault.path, "commit", "-m", "Edit", check=False).returncode, "the hook let it by"
    culprit = commit(vault)
    done = cli("audit", vault=vault)
    said = done.stdout + done.stderr
    assert (done.returncode, culprit[:7] in said, message in said) == (1, True, True), said


@pytest.mark.parametrize(
    ("where", "old", "new", "message"),
    [
        (layout.proposal_path, '"rust"', '"go"', "a review record was changed"),
        (proposals.approval_path, '"rust"', '"go"', "a review record was changed"),
        (lambda name: layout.outcome_path(name, "promoted"), "Test", "Other", "was changed"),
        (lambda _: INSTINCT, "scope: stack", "scope: global", "scope"),
        (lambda _: INSTINCT, "rust]", "rust, go]", "stack"),
        (lambda _: INSTINCT, "    action: Dispatch", "    action: Never dispatch", "approved"),
    ],
)
@pytest.mark.slow
def test_audit_names_the_commit_of_an_edit(vault, promoted, where, old, new, message):
    edit(vault, where(promoted), old, new)
    assert_caught(vault, message)


def test_a_revocation_cannot_be_deleted(vault, promoted):
    succeed("review", "revoke", promoted, vault=vault)
    (vault.path / layout.outcome_path(promoted, "revoked")).unlink()
    assert_caught(vault, "a review record was deleted")


def test_in_a_team_a_hand_written_revocation_fails_the_audit(vault, promoted):
    set_policy(vault, mode="team")
    outcome = proposals.Outcome(promoted, "revoked", START, by="Test")
    (vault.path / outcome.path).write_bytes(proposals.encode(outcome))
    commit(vault)
    assert "a revocation needs an approval" in cli("audit", vault=vault).stdout


def test_a_hand_written_outcome_has_no_chain(vault):
    earn(vault)
    vault.heartbeat()
    outcome = proposals.Outcome(only_proposal(vault)["id"], "promoted", START, by="Test")
    (vault.path / outcome.path).parent.mkdir(parents=True)
    (vault.path / outcome.path).write_bytes(proposals.encode(outcome))
    assert_caught(vault, "is missing")


def test_a_damaged_proposal_blocks_nothing_else(vault):
    broken = vault.path / layout.proposal_path("p-" + "0" * 24)
    broken.parent.mkdir(parents=True)
    broken.write_text("<<<<<<< ours\n")
    commit(vault)
    earn(vault)
    succeed("review", "approve", SUBJECT, vault=vault)
    assert is_promoted(vault)
    assert "not valid JSON" in cli("audit", vault=vault).stdout


def test_forget_blanks_a_promotion_and_leaves_its_chain_whole(vault):
    earn(vault, task_signature="rotate zanzibar")
    succeed("review", "approve", SUBJECT, vault=vault)
    assert "zanzibar" in json.dumps(only_proposal(vault))
    succeed("forget", "--text", "zanzibar", vault=vault)
    assert git(vault.path, "grep", "-il", "zanzibar", check=False).stdout == ""
    assert only_proposal(vault)["state"] == "promoted"
    assert "[forgotten]" in succeed("review", "show", SUBJECT, vault=vault).stdout
    succeed("audit", vault=vault)


def test_forget_reaches_the_copy_of_advice_that_a_promotion_keeps(vault):
    earn(vault, task_signature="rotate zanzibar")
    vault.heartbeat()
    edit(vault, INSTINCT, "Dispatch to rust-fixer", "Have it rotate zanzibar")
    commit(vault)
    vault.heartbeat()
    succeed("review", "propose", SUBJECT, vault=vault)
    succeed("review", "approve", SUBJECT, vault=vault)
    edit(vault, INSTINCT, "\naction: Have it rotate zanzibar", "\naction: Rotate it")
    commit(vault)
    succeed("forget", "--text", "zanzibar", vault=vault)
    assert git(vault.path, "grep", "-il", "zanzibar", check=False).stdout == ""
    succeed("audit", vault=vault)
