from dataclasses import replace

import pytest

from tests.support.shop import BOTCH, DEPLOY, IS_LIVE, UNDO, action, python
from vaultbrain.errors import InvalidInput
from vaultbrain.experience.certify import read_action
from vaultbrain.experience.programs import Command, reverse
from vaultbrain.records.text import dump_json

NOTHING, FAIL = python("pass"), python("sys.exit(1)")


def read(performed):
    return read_action(performed.receipt, performed.observation)


@pytest.mark.parametrize(
    ("run", "rollback", "outcome", "reason", "live"),
    [
        (DEPLOY, UNDO, "success", "completed", True),
        (BOTCH, UNDO, "failure", "rolled back", False),
        (BOTCH, None, "inconclusive", "with no rollback", True),
        (NOTHING, None, "inconclusive", "with no rollback", False),
        (BOTCH, FAIL, "inconclusive", "the rollback failed", True),
        (BOTCH, NOTHING, "inconclusive", "does not confirm", True),
    ],
)
def test_the_check_decides_the_outcome(place, shop, run, rollback, outcome, reason, live):
    found = read(action(place, run, rollback=rollback))
    assert (found.outcome, (shop / "live").exists()) == (outcome, live)
    assert reason in found.reason


def test_a_health_check_that_recovers_confirms_the_rollback(place):
    healthy = python("sys.exit(os.path.exists('live'))")
    assert read(action(place, DEPLOY, check=healthy)).outcome == "failure"


def test_a_time_out_is_rolled_back_and_uncertain(place, shop):
    hangs = python("open('live', 'w').close(); time.sleep(60)")
    found = read(action(replace(place, seconds=3), hangs))
    assert found.reason == "uncertain: a command timed out"
    assert not (shop / "live").exists()


@pytest.mark.parametrize("check", [IS_LIVE, python("sys.exit(os.path.exists('live'))")])
def test_a_later_rollback_names_what_it_undoes(place, check):
    done = action(place, DEPLOY)
    commands = (Command.given(place, "--run", line) for line in (UNDO, check))
    undone = reverse(done.receipt, done.observation, *commands)
    assert (read(undone).outcome, undone.receipt["reverses"]) == ("failure", done.receipt["id"])


@pytest.mark.parametrize(
    "options", [{"check": DEPLOY}, {"check": UNDO}, {"executor": "Bot", "observer": "bot"}]
)
def test_a_producer_that_observes_itself_runs_nothing(place, shop, options):
    with pytest.raises(InvalidInput, match="observes itself"):
        action(place, DEPLOY, **options)
    assert not (shop / "live").exists()


def test_the_adapter_checks_independence_and_the_tie_for_itself(place):
    first, second = action(place, DEPLOY), action(place, DEPLOY)
    own = first.observation | {"observer": first.receipt["executor"]}
    assert "observes itself" in read_action(first.receipt, own).reason
    assert "another run" in read_action(first.receipt, second.observation).reason


def test_secrets_in_commands_are_not_kept(place):
    done = action(place, f"{DEPLOY} --password hunter2x9", f"{IS_LIVE} TOKEN=hunter2x9")
    assert read(done).outcome == "success"
    assert b"hunter2x9" not in dump_json(done.receipt) + dump_json(done.observation)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (" ", "is empty"),
        ("no-such-program", "not a program"),
        (f"{DEPLOY} && {UNDO}", "no shell"),
        (f"{DEPLOY} 'open", "check its quotes"),
    ],
)
def test_bad_commands_are_refused(place, line, message):
    with pytest.raises(InvalidInput, match=message):
        Command.given(place, "--run", line)
