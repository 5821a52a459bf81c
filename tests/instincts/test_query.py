from datetime import timedelta

import pytest

from tests.support.copied import copied_fixture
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
    set_policy,
    teach,
    write,
)


@copied_fixture
def proven(vault):
    teach(vault, 100, skill_equipped="terse", mcp_enabled="serena")
    vault.heartbeat()
    return vault


def penalty(vault):
    return cli_json("show", "backend-to-rust-fixer", vault=vault)["penalty"]


def test_the_thirty_third_success_short_circuits_before_any_heartbeat(vault):
    teach(vault, 32)
    vault.heartbeat()
    assert (ask(vault).decision, ask(vault).target) == ("deliberate", None)
    vault.capture(dispatch(32))
    assert (ask(vault).decision, ask(vault).target) == ("short_circuit", "rust-fixer")


def test_twelve_successes_in_fourteen(vault):
    teach(vault, 12)
    teach(vault, 2, first=12, outcome="failed")
    teach(vault, 3, first=20, outcome="unknown")
    teach(vault, 3, first=30, outcome="superseded")
    vault.heartbeat()
    assert (fields(vault)["samples"], round(fields(vault)["confidence"], 3)) == (14, 0.676)


def test_the_answer_names_skill_and_server_and_generalises(proven):
    answer = cli_json(
        "query",
        "E0277 again: Cargo build of src/lib.rs fails",
        "--agent",
        "backend",
        "--project",
        "shop",
        vault=proven,
    )
    assert (answer["target"], answer["skill"], answer["mcp"]) == ("rust-fixer", "terse", "serena")
    assert "100 of 100" in answer["matches"][0]["reason"]


def test_a_failure_stops_it_at_once_and_a_heartbeat_does_not_erase_that(proven):
    proven.capture(dispatch(200, outcome="failure"))
    assert ask(proven).decision == "deliberate"
    proven.heartbeat()
    proven.capture(dispatch(150))  # Late, and older than the failure.
    assert (ask(proven).decision, penalty(proven)) == ("deliberate", 0.3)
    teach(proven, 2, first=201)
    assert (ask(proven).decision, penalty(proven)) == ("short_circuit", 0)
    proven.heartbeat()
    assert (fields(proven)["samples"], fields(proven)["penalty"]) == (104, 0)


@pytest.mark.parametrize("curated_first", [False, True])
def test_a_correction_amends_the_outcome(proven, curated_first):
    proven.capture(dispatch(200, dispatch_id="d1"))
    if curated_first:
        proven.heartbeat()
    proven.capture(
        {"action": "dispatch_outcome", "dispatch_id": "d1", "outcome": "failure", "witness": "user"}
    )
    assert ask(proven).decision == "deliberate"
    proven.heartbeat()
    assert [fields(proven)[name] for name in ("successes", "failures", "penalty")] == [100, 1, 0.3]


def test_a_models_say_so_is_not_evidence(proven):
    teach(proven, 2, first=200, witness="claimed")
    teach(proven, 3, first=210, witness="completion", outcome="unknown")
    proven.heartbeat()
    assert fields(proven)["samples"] == 100
    set_policy(proven, completion_counts_for=["rust-fixer"])
    proven.capture(dispatch(220, witness="completion", outcome="unknown"))
    proven.heartbeat()
    assert fields(proven)["samples"] == 101


def test_one_repeated_task_is_checked_one_time_in_ten_reproducibly(proven):
    decisions = []
    for minute in range(200, 600):
        decisions.append(proven.query(TASK, agent="backend", project="shop").decision)
        assert proven.query(TASK, agent="backend", project="shop").decision == decisions[-1]
        proven.capture(dispatch(minute))
    assert 25 <= decisions.count("verify") <= 55
    assert "deliberate" not in decisions


def test_a_verification_that_finds_another_target_raises_the_penalty(proven):
    proven.capture(
        dispatch(200, ecc_agent="other", verification=True, instinct_id="backend-to-rust-fixer")
    )
    assert penalty(proven) == 0.15
    proven.heartbeat()
    assert (fields(proven)["penalty"], fields(proven)["samples"]) == (0.15, 100)


def test_a_second_project_needs_its_own_evidence(proven):
    assert ask(proven, project="blog").matches == []
    teach(proven, 1, first=200, project="blog")
    proven.heartbeat()
    assert ask(proven, project="blog").decision == "deliberate"
    assert ask(proven, project="blog").matches
    teach(proven, 40, first=201, project="blog")
    proven.heartbeat()
    assert ask(proven, project="blog").decision == "short_circuit"
    assert ask(proven, project="third", stacks=["rust"]).matches == []


def test_decay_shows_without_a_heartbeat(proven):
    assert ask(proven, now=START + timedelta(days=88)).decision == "short_circuit"
    assert ask(proven, now=START + timedelta(days=91)).decision == "deliberate"


def test_the_policy_can_keep_short_circuits_for_the_approved(proven):
    set_policy(proven, short_circuit="approved")
    assert ask(proven).decision == "deliberate"


def test_a_written_phrase_advises_until_evidence_admits_it(proven):
    edit(proven, INSTINCT, "aliases: []", "aliases: [borrow checker]")
    commit(proven, verify=True)
    answer = ask(proven, "the borrow checker complains")
    assert (answer.decision, answer.matches[0].full) == ("deliberate", True)
    assert not ask(proven, "borrow money").matches[0].full
    teach(proven, 20, first=200, task_signature="the borrow checker complains")
    proven.heartbeat()
    assert ask(proven, "the borrow checker complains").decision == "short_circuit"


def test_a_changed_target_starts_again_even_before_the_heartbeat(proven):
    edit(proven, INSTINCT, "ecc_agent: rust-fixer", "ecc_agent: someone-else")
    commit(proven, verify=True)
    assert ask(proven).decision == "deliberate"
    proven.heartbeat()
    assert (fields(proven)["samples"], fields(proven)["ecc_agent"]) == (0, "someone-else")
    assert (ask(proven).decision, len(cli_json("list", vault=proven))) == ("deliberate", 1)
    assert not proven.heartbeat().commits
    assert cli("audit", vault=proven).returncode == 0


@pytest.mark.parametrize(
    ("reach", "project", "stacks", "shows"),
    [
        ("scope: project\nprojects: [shop]", "shop", [], True),
        ("scope: project\nprojects: [shop]", "blog", [], False),
        ("scope: stack\nstacks: [rust]", "blog", ["go", "Rust"], True),
        ("scope: stack\nstacks: [rust]\nprojects: [blog]", "blog", ["go"], False),
        ("scope: global", "blog", [], True),
        ("scope: global\nstacks: [rust]\nconfidence: 0.84", "blog", ["go"], False),
        ("scope: global\nstacks: [rust]\nconfidence: 0.85", "blog", ["go"], True),
        ("scope: galaxy\nprojects: [shop]", "shop", [], False),
    ],
)
def test_visibility(vault, reach, project, stacks, shows):
    write(vault, SEED, f"---\ntrigger: migration\necc_agent: db\n{reach}\n---\n")
    commit(vault)
    answer = ask(vault, "run the migration", project, stacks=stacks)
    assert (bool(answer.matches), answer.decision) == (shows, "deliberate")


def test_a_seed_is_replaced_by_one_that_supersedes_it(vault):
    write(vault, SEED, SEED_TEXT)
    commit(vault, verify=True)
    assert ask(vault, "database migration").decision == "deliberate"
    write(
        vault,
        SEED.replace("migrations", "new"),
        SEED_TEXT.replace("ecc_agent: db-expert", "supersedes: migrations"),
    )
    commit(vault, verify=True)
    assert [match.instinct_id for match in ask(vault, "database migration").matches] == ["new"]


@pytest.mark.parametrize("task", ["数据库迁移失败", "сборка проекта падает"])
def test_any_script_learns(vault, task):
    teach(vault, task_signature=task)
    vault.heartbeat()
    assert ask(vault, task).decision == "short_circuit"


@pytest.mark.parametrize("content", [None, b"not a database"])
def test_the_cache_can_be_deleted_or_damaged(proven, content):
    ask(proven)
    proven.close()
    for file in (proven.path / ".git/vaultbrain/cache").iterdir():
        file.write_bytes(content) if content else file.unlink()
    assert ask(proven).decision == "short_circuit"


def test_under_a_stopped_clock_a_failure_stands_until_a_later_run_repays_it(proven):
    for number, outcome in enumerate(["failure", *["success"] * 9]):
        proven.capture(dispatch(ts=None, id=f"a{number}", outcome=outcome))
    proven.heartbeat()
    assert penalty(proven) == 0.3
    for number in range(2):
        proven.capture(dispatch(ts=None, id=f"b{number}"))
    assert penalty(proven) == 0


def test_an_amended_failure_takes_back_its_own_penalty_only(proven):
    for minute in (200, 201):
        proven.capture(dispatch(minute, outcome="failure", dispatch_id=f"d{minute}"))
    proven.heartbeat()
    proven.capture({"action": "dispatch_outcome", "dispatch_id": "d200", "outcome": "success"})
    assert penalty(proven) == 0.3


@pytest.mark.parametrize("command", [["list"], ["query", TASK, "--json"], ["query", TASK]])
def test_the_quick_path_and_typer_print_the_same(proven, command):
    quick = cli(*command, "--agent", "backend", "--project", "shop", vault=proven)
    by_typer = cli(*command, "--agent=backend", "--project=shop", vault=proven)
    assert quick.stdout == by_typer.stdout and "rust-fixer" in quick.stdout
