import pytest

from tests.support.rules import NPM, PNPM, add, confidences, curate, day, listed, refusal, run, told
from tests.support.vaults import cli, cli_json, git, set_policy


@pytest.mark.parametrize("heartbeat_days", [(), (1, 29, 30, 31, 45, 59)])
def test_reinforcement_then_decay_whatever_the_heartbeats(vault, set_clock, heartbeat_days):
    rule = add(vault)
    assert (rule["confidence"], rule["category"]) == (0.7, "tooling")
    assert [run(vault, "reinforce", rule["id"])["confidence"] for _ in range(3)] == [0.8, 0.9, 0.9]
    for number in heartbeat_days:
        set_clock(day(number))
        cli_json("heartbeat", vault=vault)
    set_clock(day(60))
    assert confidences(vault) == {PNPM: 0.8}
    curate(vault)
    assert "confidence: 0.8\n" in (vault.path / listed(vault)[PNPM]["path"]).read_text()
    assert not curate(vault)["commits"]


def test_a_contradiction_flags_both_and_only_the_newer_is_given(vault):
    run(vault, "contradict", add(vault)["id"], NPM)
    curate(vault)
    assert confidences(vault) == {PNPM: 0.4, NPM: 0.5}
    assert all(rule["flagged"] for rule in listed(vault).values())
    assert told(vault) == [NPM]


def test_rewording_reinforces_once_a_session_and_an_opposite_contradicts(vault):
    add(vault, PNPM, "--session", "one")
    assert add(vault, "Always use pnpm", "--session", "one")["change"] == "none"
    assert add(vault, "pnpm instead of npm", "--session", "two")["confidence"] == 0.8
    add(vault, "Use yarn")
    assert confidences(vault) == {PNPM: 0.5, "Use yarn": 0.5}
    add(vault, PNPM)
    assert told(vault) == [PNPM]
    curate(vault)


def test_decimals_are_exact_at_the_archive_line(vault):
    rule = add(vault, PNPM, "--source", "approval")
    run(vault, "reinforce", rule["id"])
    run(vault, "contradict", rule["id"], NPM)
    curate(vault)
    assert confidences(vault)[PNPM] == 0.3


def test_idleness_spares_a_stated_rule_and_archives_a_weak_one(vault, set_clock):
    add(vault)
    add(vault, "Use tabs", "--source", "habit")
    curate(vault)
    set_clock(day(900))
    assert [rule["rule"] for rule in run(vault, "prune")] == ["Use tabs"]
    assert confidences(vault) == {PNPM: 0.5}
    assert "/_archive/" in listed(vault, "--archived")["Use tabs"]["path"]
    assert add(vault, "Use tabs")["confidence"] == 0.7
    curate(vault)
    assert "/_archive/" not in listed(vault)["Use tabs"]["path"]


def test_a_contradiction_does_not_restart_the_idle_days(vault, set_clock):
    rule = add(vault)
    for _ in range(2):
        run(vault, "reinforce", rule["id"])
    set_clock(day(20))
    run(vault, "contradict", rule["id"], NPM)
    set_clock(day(30))
    assert confidences(vault)[PNPM] == 0.55


def test_undo_takes_back_each_kind_of_signal(vault):
    first = add(vault)["id"]
    run(vault, "reinforce", first)
    assert run(vault, "undo", first)["confidence"] == 0.7
    competitor = add(vault, NPM)["id"]
    curate(vault)
    run(vault, "undo", competitor[-6:])
    curate(vault)
    assert confidences(vault) == {PNPM: 0.7}
    assert "nothing left to undo" in refusal(vault, "rules", "undo", competitor)


def test_remove_and_restore(vault):
    name = add(vault)["id"]
    run(vault, "remove", name)
    curate(vault)
    assert told(vault) == []
    assert "is archived" in refusal(vault, "rules", "reinforce", name)
    run(vault, "restore", name)
    curate(vault)
    assert confidences(vault) == {PNPM: 0.7}


def test_review_by_flags_and_by_answers(vault):
    old = add(vault)["id"]
    add(vault, NPM)
    add(vault, "Write docs in English", "--source", "suggestion")
    assert [rule["reason"] for rule in run(vault, "review")] == ["conflict"] * 2 + ["suggested"]
    assert len(run(vault, "review", "--keep", old)) == 1
    assert told(vault) == [PNPM]
    done = cli("rules", "review", "--ask", vault=vault, stdin="what\nk\n")
    assert "Nothing waits" in done.stdout
    curate(vault)
    assert sorted(told(vault)) == [PNPM, "Write docs in English"]


def test_both_sides_of_a_false_conflict_can_be_kept(vault):
    add(vault)
    run(vault, "review", "--keep-both", add(vault, NPM)["id"])
    curate(vault)
    assert told(vault) == [NPM, PNPM]


def test_a_personal_rule_never_reaches_git_and_hides_a_shared_one(vault):
    add(vault)
    add(vault, "Use yarn berry-mode", "--personal")
    add(vault, NPM, "--personal")
    curate(vault)
    assert told(vault) and PNPM not in told(vault)
    assert confidences(vault)[PNPM] == 0.7
    assert "berry-mode" not in git(vault.path, "log", "--all", "-p")


def test_a_wrong_clock_does_not_archive_a_large_vault(vault, set_clock):
    set_policy(vault, archive_guard_size=2)
    for text in ("Use tabs", "Use podman"):
        add(vault, text, "--source", "habit")
    curate(vault)
    set_clock(day(4000))
    assert "--force" in refusal(vault, "heartbeat")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(("add", " "), "empty"), (("add", "x" * 1001), "1000"), (("remove", "nothing"), "no rule")],
)
def test_mistakes_are_refused_by_name(vault, arguments, cause):
    assert cause in refusal(vault, "rules", *arguments)
