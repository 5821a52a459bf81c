"""Usage events on their way to the ledger, the files, `audit` and `rules review`."""

import json
import random
from contextlib import suppress

import pytest

from tests.support import vaults
from tests.support.release import released_json
from tests.support.rules import PNPM, add, curate, day, listed, run
from tests.support.teams import Team, assert_audit_passes
from tests.support.vaults import cli, cli_json, git, ledger_events, set_policy
from vaultbrain import Vault
from vaultbrain.records import actions
from vaultbrain.rules.usage import Usage
from vaultbrain.store import files, local_state, spool
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader


def note(vault, count, name, times=1, session="one", project="shop"):
    for _ in range(times):
        local_state.note_usage(Location(vault.path), project, session, count, [name])


def usage(vault, text=PNPM):
    return {name: times for name, times in listed(vault)[text]["usage"].items() if times}


def test_a_session_is_one_event_and_moves_no_confidence(vault, set_clock):
    name, own = add(vault)["id"], add(vault, "Keep answers short", "--personal")["id"]
    note(vault, "broken", name, 20)
    note(vault, "given", name)
    note(vault, "given", own)
    set_clock(day(1))
    note(vault, "given", name, session="two")
    curate(vault)
    events = [event for event in ledger_events(vault) if event["action"] == actions.USAGE]
    assert len(events) == 2
    assert own not in git(vault.path, "log", "-p")
    assert usage(vault) == {"given": 2, "broken": 20}
    assert usage(vault, "Keep answers short") == {"given": 1}
    assert listed(vault)[PNPM]["confidence"] == 0.7
    assert [each["broken"] for each in vault.stats()["ruleUsage"]["days"]] == [20, 0]


@pytest.mark.parametrize("mishap", [KeyboardInterrupt, local_state.StateError])
def test_a_seal_that_is_cut_short_and_tried_again_counts_each_use_once(vault, monkeypatch, mishap):
    """After a `StateError` the heartbeat goes on, so the first try's events reach the ledger."""
    name, own = add(vault)["id"], add(vault, "Keep answers short", "--personal")["id"]
    append_line = files.append_line

    def append_and_fail(path, line):
        append_line(path, line)
        if actions.USAGE.encode() in line:
            raise mishap

    for rule in (name, own):
        note(vault, "broken", rule, 2)
    with monkeypatch.context() as failing, suppress(KeyboardInterrupt):
        failing.setattr(files, "append_line", append_and_fail)
        vault.heartbeat()
    for total in (3, 4):
        for rule in (name, own):
            note(vault, "broken", rule)
        curate(vault)
        assert usage(vault) == usage(vault, "Keep answers short") == {"broken": total}


def test_audit_finds_a_run_that_miscounts(vault):
    note(vault, "broken", add(vault)["id"], 2)
    cli_json("heartbeat", vault=vault)
    (path,) = vault.path.glob("06_Activity_Feed/state/usage/*.json")
    vaults.edit(vault, path, '"broken": 2', '"broken": 1')
    git(vault.path, "commit", "-a", "--amend", "--no-edit", "--no-verify")
    assert "usage counts differ" in cli("audit", vault=vault).stdout


def test_malformed_events_count_for_nothing(vault):
    name = add(vault)["id"]
    counts = [
        None,
        [],
        {"broken": -1},
        {"broken": True},
        {"broken": 1e3},
        {"given": 10**9},
        {"x": 1},
    ]
    shapes = [[], "text", {"usage": [name]}, {"usage": {"../a": {"given": 1}}}]
    for data in (*shapes, *({"usage": {name: each}} for each in (*counts, {"given": 2}))):
        vault.capture({"action": actions.USAGE, "project": "shop", "data": data})
    curate(vault)
    assert usage(vault) == {"given": 2}


def test_the_first_heartbeat_counts_what_a_format_1_curator_only_filed(tmp_path):
    released_json("init", tmp_path / "old")
    vault = Vault.open(tmp_path / "old")
    name = add(vault)["id"]
    note(vault, "broken", name, 2)
    with Reader(vault.path) as reader:
        spool.close_usage(reader.location, reader.policy)
    released_json("heartbeat", vault=vault.path)
    note(vault, "broken", name)
    curate(vault)
    assert usage(vault) == {"broken": 3}


def test_counts_travel_under_share_rules_and_can_be_retracted(tmp_path, set_clock):
    set_clock(day(0))
    team = Team(tmp_path)
    set_policy(team.curator, share="rules")
    git(team.curator.path, "push")
    one, two = team.member("one"), team.member("two")
    name = add(one)["id"]
    note(one, "broken", name)
    note(two, "broken", name, 5)
    note(two, "broken", name, project="private")
    team.curate(one, two)
    assert usage(one) == {"broken": 6}
    assert "private" not in json.dumps(ledger_events(one))
    cli_json("retract", "c-two", "--since", "2026-07-01", vault=one)
    team.curate(one)
    assert usage(one) == {"broken": 1}
    assert_audit_passes(one)


def test_sums_do_not_depend_on_order_or_batches():
    chance = random.Random(4)
    names = [f"inst-20260701-00000{n}" for n in range(4)]
    events = [
        {
            "action": actions.USAGE,
            "ts": f"2026-0{chance.randint(7, 8)}-0{chance.randint(1, 3)}T00:00:00Z",
            "data": {"usage": {chance.choice(names): {chance.choice(actions.COUNTS): 2}}},
        }
        for _ in range(200)
    ]
    whole, parts = Usage(), Usage()
    whole.take(events)
    for event in chance.sample(events, len(events)):
        parts.take([event])
    assert json.dumps(whole.month("2026-07")) == json.dumps(parts.month("2026-07"))
    assert sum(whole.total().values()) == 400
    assert whole.of({"id": names[0], "merged": names[1:]}) == whole.total()


def test_review_raises_what_is_broken_restated_or_gone(vault, tmp_path, monkeypatch, set_clock):
    (tmp_path / "shop/src").mkdir(parents=True)
    (tmp_path / "shop/src/a.py").touch()
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setenv("VAULTBRAIN_PROJECT", "shop")
    broken = add(vault)["id"]
    note(vault, "broken", broken, 3)
    (restated,) = {add(vault, "Write tests first")["id"] for _ in range(4)}
    gone = add(vault, "Name migrations by date", "--path", "db/**", "--path", "*.sql")["id"]
    note(vault, "broken", add(vault, "Sort imports", "--path", "src/*.py")["id"], 2)
    add(vault, "Pin versions", "--path", "db", project="blog")
    reasons = {rule["id"]: rule["reason"] for rule in run(vault, "review")}
    assert reasons == {broken: "broken", restated: "restated", gone: "paths_gone"}

    assert cli("rules", "review", "--ask", vault=vault, stdin="g\nk\nk\n").returncode == 0
    assert listed(vault)[PNPM]["guard"]
    assert run(vault, "review") == []
    set_clock(day(1))
    note(vault, "overridden", broken, 3)
    assert [rule["id"] for rule in run(vault, "review")] == [broken]
