import json

import pytest

from tests.support.copied import copied_fixture
from tests.support.teams import assert_audit_passes
from tests.support.vaults import (
    INSTINCT,
    SEED,
    SEED_TEXT,
    cli,
    commit,
    edit,
    fields,
    git,
    set_policy,
    teach,
    write,
)
from vaultbrain.instincts import mining, stages


@copied_fixture
def learned(vault):
    write(vault, SEED, SEED_TEXT)
    commit(vault)
    teach(vault)
    vault.heartbeat()
    return vault


def segment(vault):
    return git(vault.path, "ls-files", "06_Activity_Feed/ledger").split()[0]


def faults(vault, *options):
    done = cli("audit", "--json", *options, vault=vault)
    found = json.loads(done.stdout)["faults"]
    assert done.returncode == bool(found)
    return [(fault["commit"], fault["path"]) for fault in found]


TAMPERING = {
    "number": lambda v: edit(v, INSTINCT, "successes: 40", "successes: 400") or INSTINCT,
    "scope": lambda v: edit(v, INSTINCT, "scope: project", "scope: global") or INSTINCT,
    "phrase": lambda v: (
        edit(v, INSTINCT, "learned:\n  shop:", "learned:\n  shop:\n    css: 9") or INSTINCT
    ),
    "seed": lambda v: edit(v, SEED, "db-expert", "other") or SEED,
    "altered segment": lambda v: edit(v, segment(v), "E0277", "E0278") or segment(v),
    "deleted segment": lambda v: (v.path / segment(v)).unlink() or segment(v),
    "state": lambda v: (
        edit(v, p := "06_Activity_Feed/state/agents/backend.json", ": 40", ": 41") or p
    ),
    "manifest": lambda v: (
        edit(v, p := "06_Activity_Feed/runs/0000/0000001.json", "0.3", "0.1") or p
    ),
}


@pytest.mark.parametrize("name", TAMPERING)
def test_it_names_the_commit_and_file_of_an_unverified_edit(learned, name):
    trusted = git(learned.path, "rev-parse", "HEAD")
    path = TAMPERING[name](learned)
    culprit = commit(learned)
    write(learned, "later.md", "An honest commit.")
    commit(learned)
    assert faults(learned)[0] == faults(learned, "--since", trusted)[0] == (culprit, path)
    assert faults(learned, "--since", culprit) == []


def test_a_forged_trailer_hides_nothing(learned):
    edit(learned, INSTINCT, "successes: 40", "successes: 400")
    culprit = commit(learned, "Recalibrate\n\nVaultbrain-Stage: recalibrate\nVaultbrain-Run: 2")
    teach(learned, 1, first=50)
    learned.heartbeat()
    assert fields(learned)["successes"] == 41
    assert faults(learned) == [(culprit, INSTINCT)]


def test_a_run_with_wrong_arithmetic_is_caught(learned, monkeypatch):
    trusted = git(learned.path, "rev-parse", "HEAD")
    teach(learned, 1, first=50, outcome="failure")
    with monkeypatch.context() as faulty:
        faulty.setattr(stages, "write_numbers", lambda run, instinct: False)
        last = learned.heartbeat().commits[-1].commit
    assert set(faults(learned)) == set(faults(learned, "--since", trusted)) == {(last, INSTINCT)}


def test_a_changed_policy_and_a_changed_miner_are_honest(learned, monkeypatch):
    set_policy(learned, failure_penalty=0.5, max_confidence=0.8)
    assert_audit_passes(learned)
    teach(learned, 1, first=50, outcome="failure")
    with monkeypatch.context() as later_release:
        later_release.setattr(mining, "mine", lambda *_: {"rust-fixer": {"e0277": 9}})
        learned.heartbeat()
    assert (fields(learned)["penalty"], fields(learned)["learned"]) == (0.5, {"shop": {"e0277": 9}})
    assert_audit_passes(learned)


@pytest.mark.parametrize("into", ["main", "topic"])
def test_an_ordinary_merge_is_honest_whichever_side_is_first(learned, into):
    git(learned.path, "switch", "-c", "topic")
    edit(learned, INSTINCT, "aliases: []", "aliases: [trait bound]")
    commit(learned, verify=True)
    git(learned.path, "switch", "main")
    teach(learned, 3, first=50)
    learned.heartbeat()
    git(learned.path, "switch", into)
    git(learned.path, "merge", "--no-commit", "main" if into == "topic" else "topic")
    commit(learned, "Merge", verify=True)
    teach(learned, 3, first=60)
    learned.heartbeat()
    assert fields(learned)["samples"] == 46
    assert_audit_passes(learned)


def test_an_edit_hidden_in_a_merge_is_named(learned):
    git(learned.path, "switch", "-c", "topic")
    write(learned, "note.md", "x")
    commit(learned)
    git(learned.path, "switch", "main")
    git(learned.path, "merge", "--no-ff", "--no-commit", "topic")
    edit(learned, INSTINCT, "samples: 40", "samples: 99")
    assert [(commit(learned), INSTINCT)] == faults(learned)


def test_a_shallow_clone_is_refused(learned, tmp_path):
    git(tmp_path, "clone", "--depth=1", learned.path.as_uri(), "shallow")
    done = cli("audit", vault=tmp_path / "shallow")
    assert (done.returncode, "--unshallow" in done.stderr) == (1, True)


@pytest.mark.parametrize("name", TAMPERING)
@pytest.mark.slow
def test_undoing_a_bad_commit_passes_the_hook_and_is_no_new_fault(learned, name):
    TAMPERING[name](learned)
    culprit = commit(learned)
    git(learned.path, "revert", "--no-commit", "HEAD")
    commit(learned, "Undo", verify=True)
    assert {fault for fault, _ in faults(learned)} == {culprit}
    assert faults(learned, "--since", culprit) == []


def test_a_damaged_segment_stops_a_heartbeat_with_a_message(learned):
    edit(learned, segment(learned), "{", "oops")
    commit(learned)
    teach(learned, 1, first=50)
    assert "`vaultbrain audit` names the commit" in cli("heartbeat", vault=learned).stderr


def test_a_number_edited_in_the_repair_of_a_broken_file_is_named(learned):
    edit(learned, INSTINCT, "aliases: []", "aliases: [")
    broken = commit(learned)
    edit(learned, INSTINCT, "aliases: [", "aliases: []")
    edit(learned, INSTINCT, "confidence: 0.8", "confidence: 0.9")
    repair = commit(learned)
    assert faults(learned, "--since", broken) == faults(learned)[1:] == [(repair, INSTINCT)]


def test_a_seed_that_became_a_submodule_was_removed(learned):
    head = git(learned.path, "rev-parse", "HEAD")
    git(learned.path, "update-index", "--cacheinfo", f"160000,{head},{SEED}")
    assert "seed was removed" in cli("validate", "--staged", vault=learned).stdout
    git(learned.path, "commit", "--no-verify", "-m", "Link")
    assert [path for _, path in faults(learned)] == [SEED]
