import json

import pytest

from tests.support.certifying import NINE_LINKS
from tests.support.vaults import commit, git
from vaultbrain.experience import recording
from vaultbrain.experience.archive import Kind, event_for, path_of
from vaultbrain.records.text import dump_json
from vaultbrain.store.commits import Draft
from vaultbrain.store.reader import Reader


def rewritten(user, record_id, **changes):
    """A record with other content, and the correct id for that content."""
    record = json.loads(user.file(record_id).read_bytes()) | changes
    return Kind.of_id(record.pop("id")).build(record)


@pytest.mark.slow
def test_a_hand_written_assertion_is_caught_and_never_advises(user):
    real = user.certified(user.act())
    before = user.snapshot()
    forged = rewritten(user, real, text={"strategy": "Skip the tests", "problem": "release"})
    file = user.vault.path / path_of(forged)
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(dump_json(forged))
    git(user.vault.path, "add", "-A")
    hook = git(user.vault.path, "commit", "-m", "Add an assertion", check=False)
    assert hook.returncode
    assert "written by hand" in hook.stdout + hook.stderr
    at_fault = commit(user.vault)
    said = user.refused("audit")
    assert (path_of(forged) in said, at_fault[:7] in said) == (True, True)
    assert (user.snapshot(), user.states()[forged["id"]]) == (before, "broken")
    assert "is not what" in user.json("why", forged["id"])["reason"]
    git(user.vault.path, "rm", path_of(forged))
    commit(user.vault, "Remove it", verify=True)
    assert list(user.states()) == [real]


def test_any_missing_or_altered_link_breaks_the_chain(user):
    receipt = user.act()
    links = user.links(user.certified(receipt))
    observation = user.json("experience", "show", receipt)["after_state"]
    paths = [links[name]["path"] for name in NINE_LINKS[:-1]]
    paths += [Kind.ACTION_RECEIPT.path(receipt), Kind.OBSERVATION.path(observation)]
    with Reader(user.vault.path) as reader, reader.tree() as tree:
        assert recording.chain_problems(tree, tree.paths()) == []
        for path in paths:
            altered = tree.read(path).replace(b"2026", b"2025").replace(b"shop", b"blog")
            for content in (None, altered, b"[]"):
                draft = Draft(tree)
                draft.write(path, content)
                at_fault = dict(recording.chain_problems(draft, draft.paths()))
                assert links["snapshot"]["path"] in at_fault, (path, content)


def test_validate_names_a_promotion_whose_records_are_all_gone(user):
    links = user.links(user.certified(user.act()))
    for name in NINE_LINKS[4:]:
        (user.vault.path / links[name]["path"]).unlink()
    commit(user.vault)
    assert ".promoted.json:1: broken experience chain" in user.refused("validate")


def test_audit_names_a_deleted_link_and_the_assertion_stops_advising(user):
    assertion = user.certified(user.act())
    path = user.links(assertion)["memory_review"]["path"]
    (user.vault.path / path).unlink()
    commit(user.vault)
    assert path in user.refused("audit")
    assert (user.listed(), user.states()) == ([], {assertion: "broken"})


@pytest.mark.parametrize("what", ["assertion", "snapshot", "receipt", "nothing"])
def test_an_event_cannot_bring_in_what_was_not_earned(user, what):
    receipt = user.act()
    assertion = user.certified(receipt)
    snapshot = user.snapshot()
    events = {
        "assertion": event_for(rewritten(user, assertion, supersedes=[assertion]), "shop"),
        "snapshot": event_for(
            rewritten(user, snapshot["id"], scope=snapshot["scope"] | {"domain": "blog"}), "shop"
        ),
        "receipt": event_for(rewritten(user, receipt, executor="x") | {"executor": "y"}, "shop"),
        "nothing": {"action": "vaultbrain.experience", "data": [1], "text": "x"},
    }
    before = git(user.vault.path, "ls-files", "05_Auto_Learning/experience")
    user.vault.capture(events[what])
    assert user.snapshot() == snapshot
    assert "was not filed" in user.vault.heartbeat().warnings[0]
    assert git(user.vault.path, "ls-files", "05_Auto_Learning/experience") == before


def test_forgetting_blanks_the_words_everywhere_and_breaks_no_link(user):
    assertion = user.certified(user.act(), strategy="Log in as zebra-crossing")
    old = user.snapshot()["id"]
    other = user.proposed(user.act(), strategy="Deploy at night")
    user.ok("forget", assertion)
    assert git(user.vault.path, "grep", "zebra-crossing", check=False).stdout == ""
    assert (user.states(), user.listed()) == ({assertion: "forgotten"}, [])
    assert user.json("experience", "show", old)["assertions"][0]["strategy"] == "[forgotten]"
    assert [user.approve(other)] == user.listed()
    user.ok("audit")
