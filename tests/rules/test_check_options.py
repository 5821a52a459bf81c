"""Setting a check, changing it and taking it off, and how a listing shows it."""

from tests.support.rules import NPM, PNPM, add, curate, listed, run
from tests.support.vaults import cli, cli_json
from vaultbrain.records.rule import SUGGESTION
from vaultbrain.rules.intake import Intake, words_of
from vaultbrain.store.reader import Reader


def checks(rule):
    return rule.get("check"), rule.get("guard")


def test_a_check_is_set_changed_and_taken_off(vault):
    name = add(vault, PNPM, "--guard")["id"]
    assert checks(run(vault, "edit", name, NPM)) == ({"never_run": ["pnpm"]}, True)
    both = {"never_run": ["pnpm"], "never_edit": ["a", "b"]}
    assert checks(run(vault, "edit", name, "--never-edit=a", "--never-edit=b")) == (both, True)
    assert checks(run(vault, "edit", name, "--no-guard")) == (both, None)
    assert checks(add(vault, NPM)) == (both, None)
    assert checks(add(vault, NPM, "--guard")) == (both, True)
    curate(vault)
    assert checks(listed(vault)[NPM]) == (both, True)
    assert checks(run(vault, "edit", name, "--no-check")) == (None, None)
    assert checks(add(vault, "Never use yarn", "--no-check")) == (None, None)
    curate(vault)
    assert [checks(rule) for rule in listed(vault).values()] == [(None, None)] * 2


def test_bad_options_add_nothing(vault):
    for cause, options in {
        "needs a check": ["--guard"],
        "one command": ["--never-run", "a && b"],
        "one line": ["--never-write", ""],
        "person's own word": ["--never-run", "a", "--guard", "--source", "suggestion"],
    }.items():
        done = cli("rules", "add", "Be careful", *options, vault=vault)
        assert done.returncode
        assert cause in done.stderr
    assert listed(vault) == {}


def test_an_edit_of_approved_words_is_listed_as_pending(vault):
    name = add(vault, "Use tabs", "--everywhere")["id"]
    cli_json("heartbeat", vault=vault)
    assert run(vault, "edit", name, "Use spaces")
    approved, pending = cli("rules", "list", vault=vault).stdout.splitlines()[1:]
    assert "promoted" in approved
    assert approved.endswith("Use tabs")
    assert "edit pending" in pending
    assert pending.endswith("Use spaces")
    assert listed(vault)["Use spaces"]["edit_pending"]


def test_held_rules_come_most_repeated_first(vault):
    with Reader(vault.path) as reader:
        for text, times in (("Sort imports", 2), ("Pin versions", 9), ("Write tests", 4)):
            words = words_of(text, ()) | {"origin": f"said in {times} sessions"}
            Intake(reader, "shop").take(words, SUGGESTION, count=times)
    assert [rule["reinforcement_count"] for rule in run(vault, "review")] == [9, 4, 2]
    assert "said in 9 sessions" in cli("rules", "review", vault=vault).stdout
