import json
import random
import sys
from datetime import timedelta

import pytest

from tests.support.teams import assert_audit_passes
from tests.support.vaults import (
    INSTINCT,
    SEED,
    SEED_TEXT,
    START,
    TASK,
    ask,
    cli,
    cli_json,
    commit,
    dispatch,
    edit,
    fields,
    git,
    ledger_events,
    set_policy,
    teach,
    write,
)
from vaultbrain import Vault, VaultError
from vaultbrain.records import schema
from vaultbrain.records.policy import FORMAT

ARCHIVED = INSTINCT.replace("empirical", "_archive")


def test_each_stage_is_a_commit_and_a_second_run_makes_none(vault):
    write(vault, "04_Knowledge/notes.md", "# When cargo build fails with E0277\n")
    commit(vault)
    teach(vault)
    report = vault.heartbeat()
    stages = git(
        vault.path, "log", "--reverse", "--format=%(trailers:key=Vaultbrain-Stage,valueonly)"
    )
    assert stages.split()[1:] == ["intake", "classify", "extract", "scope", "link", "recalibrate"]
    assert fields(vault)["related"] == ["[[notes]]"]
    assert (report.run, git(vault.path, "status", "--porcelain")) == (1, "")
    assert vault.heartbeat(START + timedelta(days=3)).commits == []
    for name, path in [
        ("manifest", "06_Activity_Feed/runs/0000/0000001.json"),
        ("metrics", "05_Auto_Learning/metrics/backend.json"),
    ]:
        assert schema.problems(name, json.loads((vault.path / path).read_bytes())) == []


def test_the_same_events_and_clock_give_the_same_files(tmp_path, set_clock):
    set_clock(START)
    batch = [
        dispatch(n // 2, task_signature=f"{TASK} {n}", outcome=["success", "failure"][n % 9 == 0])
        for n in range(60)
    ]
    trees = []
    for seed in (1, 2):
        vault = Vault.init(tmp_path / str(seed))
        for event in random.Random(seed).sample(batch, len(batch)):
            vault.capture(event)
        vault.heartbeat()
        trees.append(git(vault.path, "rev-parse", "HEAD"))
    assert trees[0] == trees[1]


def test_a_dry_run_shows_the_diff_and_changes_nothing(vault):
    teach(vault)
    head, spool = git(vault.path, "rev-parse", "HEAD"), vault.path / "06_Activity_Feed/live.jsonl"
    before = spool.read_bytes()
    assert "+samples: 40" in cli("heartbeat", "--dry-run", vault=vault).stdout
    assert (git(vault.path, "rev-parse", "HEAD"), spool.read_bytes()) == (head, before)


def test_the_users_staged_and_unstaged_edits_stay(vault):
    teach(vault)
    vault.heartbeat()
    edit(vault, "README.md", "# A", "# Staged")
    edit(vault, INSTINCT, "aliases: []", "aliases: [staged]")
    git(vault.path, "add", "-A")
    edit(vault, "README.md", "This repository", "Unstaged")
    edit(vault, INSTINCT, "hands tasks", "hands unstaged tasks")
    write(vault, "scratch.txt", "mine")

    def edits():
        diffs = (git(vault.path, "diff", "-U0", *cached) for cached in ([], ["--cached"]))
        lines = [[line for line in diff.splitlines() if line[0] in "+-"] for diff in diffs]
        return lines, git(vault.path, "status", "--porcelain")

    before = edits()
    teach(vault, 5, first=50)
    vault.heartbeat()
    assert edits() == before
    assert "staged" not in git(vault.path, "show", f"HEAD:{INSTINCT}")
    commit(vault, verify=True)
    assert (fields(vault)["samples"], fields(vault)["aliases"]) == (45, ["staged"])


def test_an_unreadable_instinct_is_left_alone_and_blocks_nothing(vault):
    teach(vault)
    vault.heartbeat()
    edit(vault, INSTINCT, "aliases: []", "aliases: [")
    commit(vault)
    broken = (vault.path / INSTINCT).read_bytes()
    teach(vault, 5, first=50)
    teach(vault, 5, first=60, god="frontend")
    assert INSTINCT in vault.heartbeat().warnings[0]
    assert (vault.path / INSTINCT).read_bytes() == broken
    assert [i["god"] for i in cli_json("list", vault=vault)] == ["frontend"]
    edit(vault, INSTINCT, "aliases: [", "aliases: []")
    commit(vault, verify=True)
    vault.heartbeat()
    assert fields(vault)["samples"] == 45


def test_episodes_are_in_time_order_and_keep_a_persons_remarks(vault):
    episode = "05_Auto_Learning/episodes/backend/2026-06/2026-06-30.md"
    vault.capture(dispatch(5, task_signature="fix `it` <b>"))
    vault.heartbeat()
    write(vault, episode, (vault.path / episode).read_bytes() + b"My remark\n")
    commit(vault, verify=True)
    vault.capture(dispatch(1, task_signature="review it"))
    vault.heartbeat()
    lines = [
        line.partition(" ^")[0] for line in (vault.path / episode).read_text("utf-8").splitlines()
    ]
    assert lines[2:] == [
        "- 12:01:00 `review it` → `rust-fixer`: success (review, `shop`, `rust`)",
        "- 12:05:00 `` fix `it` <b> `` → `rust-fixer`: success (fix, `shop`, `rust`)",
        "My remark",
    ]


def test_an_inbox_note_becomes_a_candidate_that_evidence_then_uses(vault):
    note = "---\nagent: backend\ntrigger: cargo build\ntarget: rust-fixer\nproject: shop\n---\n"
    write(vault, "00_Inbox/idea.md", note)
    write(vault, "00_Inbox/again.md", note)
    write(vault, "00_Inbox/leak.md", "ghp_" + "a1B2" * 9)
    assert "leak.md:1: holds a secret" in vault.heartbeat().warnings[0]
    assert (fields(vault)["confidence"], fields(vault)["samples"]) == (0, 0)
    assert git(vault.path, "status", "--porcelain") == "?? 00_Inbox/leak.md"
    assert vault.heartbeat().commits == []
    teach(vault)
    vault.heartbeat()
    assert [(i["trigger"], i["samples"]) for i in cli_json("list", vault=vault)] == [
        ("cargo build", 40)
    ]
    assert_audit_passes(vault)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_stops_no_run(vault):
    write(vault, "05_Auto_Learning/rules/shop/caf\udce9.md", "No rule.")
    commit(vault)
    write(vault, "00_Inbox/caf\udce9.md", "---\nrule: Use tabs\nproject: shop\n---\n")
    assert vault.heartbeat().commits
    assert vault.heartbeat().commits == []
    assert not git(vault.path, "status", "--porcelain")


def test_a_chain_that_works_becomes_a_pattern(vault):
    def hand_on(numbers, outcome="success"):
        for n in numbers:
            vault.capture(
                dispatch(n, god="rust-fixer", ecc_agent="tester", parent=f"d{n}", outcome=outcome)
            )
            vault.capture(dispatch(n, dispatch_id=f"d{n}"))
        vault.heartbeat()
        return ask(vault).patterns

    assert hand_on(range(9)) == []
    (pattern,) = hand_on([9])
    assert (pattern["chain"], pattern["kind"]) == (["backend", "rust-fixer", "tester"], "fix")
    assert schema.problems("pattern", pattern) == []
    assert ask(vault, project="blog").patterns == []
    assert hand_on([10, 11], "failure") == []
    assert_audit_passes(vault)


def test_the_weak_are_archived_and_return_by_evidence(vault):
    teach(vault, 1)
    teach(vault, 4, first=1, outcome="failure")
    vault.heartbeat()
    assert fields(vault, ARCHIVED)["samples"] == 5
    assert ask(vault).matches == []
    teach(vault, 10, first=10)
    vault.heartbeat()
    assert (fields(vault)["samples"], (vault.path / ARCHIVED).exists()) == (15, False)


def test_the_abandoned_are_archived_and_return_by_restore(vault, set_clock):
    write(vault, SEED, SEED_TEXT)
    commit(vault)
    teach(vault)
    vault.heartbeat()
    set_clock(START + timedelta(days=181))
    vault.heartbeat()
    assert fields(vault, ARCHIVED)["confidence"] == pytest.approx(0.6635)
    assert cli_json("restore", "backend-to-rust-fixer", vault=vault)["path"] == INSTINCT
    vault.heartbeat()
    assert (fields(vault)["samples"], (vault.path / SEED).read_text()) == (40, SEED_TEXT)
    assert_audit_passes(vault)


def test_a_wrong_clock_stops_before_it_archives_a_large_vault(vault):
    for number in range(25):
        vault.capture(dispatch(god=f"agent{number}"))
    vault.heartbeat()
    with pytest.raises(VaultError, match=r"archive 25 of 25.*--force"):
        vault.heartbeat(START + timedelta(days=3650))
    assert len(cli_json("list", vault=vault)) == 25
    vault.heartbeat(START + timedelta(days=3650), force=True)
    assert cli_json("list", vault=vault) == []


def test_an_outcome_may_come_first_or_long_after(vault):
    set_policy(vault, window=20, window_deliberated=0)
    vault.capture({"action": "dispatch_outcome", "dispatch_id": "early", "outcome": "failed"})
    teach(vault, 1, dispatch_id="old")
    vault.heartbeat()
    teach(vault, 30, first=1)
    teach(vault, 1, first=40, dispatch_id="early", outcome=None)
    vault.heartbeat()
    assert (fields(vault)["successes"], fields(vault)["failures"]) == (31, 1)
    vault.capture({"action": "dispatch_outcome", "dispatch_id": "old", "outcome": "failure"})
    vault.heartbeat()
    assert (fields(vault)["successes"], fields(vault)["failures"]) == (30, 2)
    assert_audit_passes(vault)


@pytest.mark.parametrize(
    ("kept", "short_circuited", "learned"), [(9, False, True), (9, True, False), (0, False, False)]
)
def test_a_rare_word_is_learned_from_deliberations_older_than_the_window(
    vault, kept, short_circuited, learned
):
    set_policy(vault, window=8, window_deliberated=kept)
    for turn, task in enumerate(["clippy warns", "silence clippy", "upgrade clippy"]):
        teach(vault, 1, 20 * turn, task_signature=task, short_circuited=short_circuited)
        teach(vault, 7, 20 * turn + 1, short_circuited=True)
        vault.heartbeat()
    assert ("clippy" in fields(vault)["learned"]["shop"]) == learned
    assert_audit_passes(vault)


def test_a_newer_vault_takes_captures_and_refuses_curation(vault):
    set_policy(vault, format=FORMAT + 1)
    assert vault.capture(dispatch())
    done = cli("heartbeat", vault=vault)
    assert (done.returncode, "upgrade vaultbrain" in done.stderr) == (1, True)
    set_policy(vault, format=FORMAT)
    vault.heartbeat()
    assert len(ledger_events(vault)) == 1


def test_why_tells_the_events_and_commits(vault):
    teach(vault, 3)
    vault.heartbeat()
    told = cli("why", "backend/backend-to-rust-fixer", vault=vault).stdout
    assert all(
        part in told for part in ("3 of 3 dispatches succeeded", TASK, "Recalibrate 1 instinct")
    )


@pytest.mark.parametrize(("seed", "window"), [(0, 2000), (1, 2000), (2, 40), (3, 40)])
def test_any_history_replays_and_queries_agree_with_the_next_heartbeat(vault, seed, window):
    chance = random.Random(seed)
    set_policy(vault, window=window, window_deliberated=10)
    tasks = {"rust-fixer": TASK, "stylist": "css grid layout breaks", "dba": "slow postgres index"}
    for target, task in tasks.items():
        teach(vault, 8, ecc_agent=target, task_signature=task)
    vault.heartbeat()
    for day in range(4):
        for number in range(day * 30, day * 30 + 30):
            target = chance.choice(sorted(tasks))
            outcome = chance.choices(["success", "failure", "unknown"], [12, 1, 1])[0]
            event = dispatch(chance.randrange(1400), ecc_agent=target, task_signature=tasks[target])
            vault.capture(event | {"outcome": outcome, "dispatch_id": f"d{number}"})
            if chance.random() < 0.15:
                amended = f"d{number - chance.randrange(min(number + 1, 15))}"
                vault.capture(
                    {
                        "action": "dispatch_outcome",
                        "dispatch_id": amended,
                        "outcome": "failure",
                        "ts": dispatch(1400 + number / 10)["ts"],
                    }
                )
            ask(vault)
        numbers = ("id", "successes", "failures", "penalty", "confidence")
        live = [[i[n] for n in numbers] for i in cli_json("list", vault=vault)]
        vault.heartbeat()
        curated = [[i[n] for n in numbers] for i in cli_json("list", vault=vault)]
        assert curated == live
    assert_audit_passes(vault)


def test_a_renamed_project_keeps_what_it_learned(vault):
    teach(vault)
    vault.heartbeat()
    set_policy(vault, project_aliases={"shop": "store"})
    assert "write `store: shop` instead" in vault.heartbeat().warnings[0]
    set_policy(vault, project_aliases={"store": "shop"})
    assert ask(vault, project="store").decision == "short_circuit"
    assert not vault.heartbeat().warnings


def test_an_alias_that_hides_a_projects_rules_is_warned_of(vault):
    cli_json("rules", "add", "Use pnpm, not npm", "--project", "shop", vault=vault)
    vault.heartbeat()
    set_policy(vault, project_aliases={"shop": "store", "blog": "journal"})
    assert vault.heartbeat().warnings == [
        "project_aliases hides what was learned in shop; write `store: shop` instead"
    ]


def test_a_reverted_run_stops_curation_until_it_is_put_back(vault):
    for first in (0, 20):
        teach(vault, 20, first)
        vault.heartbeat()
    git(vault.path, "-c", "core.hooksPath=none", "revert", "--no-edit", "HEAD")
    teach(vault, 2, 40)
    with pytest.raises(VaultError, match=f"git revert {git(vault.path, 'rev-parse', 'HEAD')[:7]}"):
        vault.heartbeat()
    assert "undid a run" in cli("doctor", vault=vault).stdout
    git(vault.path, "-c", "core.hooksPath=none", "revert", "--no-edit", "HEAD")
    vault.heartbeat()
    assert fields(vault)["samples"] == 42
