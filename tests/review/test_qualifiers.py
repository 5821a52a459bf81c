"""`except_run`, `or_run` and `before`, on each way by which a check reaches a rule."""

import pytest

from tests.support.hearing import Agent
from tests.support.rules import add, curate, listed, run
from tests.support.sheets import Crew, review, reworded
from tests.support.vaults import cli
from vaultbrain.records import marked_block
from vaultbrain.records import rule as record
from vaultbrain.store import ledger

LINT = "Lint before you commit"
CHECK = {"must_run": ["ruff check"], "or_run": ["make lint"], "before": ["commit"]}
OPTIONS = ("--must-run", "ruff check", "--or-run", "make lint", "--before", "commit")


def test_they_are_given_shown_and_changed_one_at_a_time(vault):
    name = add(vault, LINT, *OPTIONS)["id"]
    curate(vault)
    assert listed(vault)[LINT]["check"] == CHECK
    said = "must run `ruff check`, or else `make lint`, before `git commit`"
    assert said in cli("why", name, vault=vault).stdout
    assert run(vault, "edit", name, "--before", "Git Push")["check"] == CHECK | {"before": ["push"]}
    refused = cli("rules", "edit", name, "--except-run", "a", vault=vault)
    assert (refused.returncode > 0, "give never_run too" in refused.stderr) == (True, True)


def test_a_run_that_an_earlier_fold_made_without_them_still_passes_audit(vault, monkeypatch):
    add(vault, LINT, *OPTIONS)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(record, "FOLD_VERSION", 2)
        earlier_release.setitem(ledger.REPLAYED, "rules", 2)
        vault.heartbeat()
    assert listed(vault)[LINT]["check"] == {"must_run": ["ruff check"]}
    assert cli("audit", vault=vault).returncode == 0


def test_an_agent_notes_them(desk):
    agent, said = Agent(desk), "always run ruff check or make lint before committing"
    agent.prompt(said)
    rule = "Always run ruff check or make lint before committing"
    assert agent.note(said, rule, check=CHECK | {"before": "commit"})["status"] == "live"
    assert agent.rules()[rule]["check"] == CHECK


def test_a_review_carries_them_and_a_reviewer_changes_them(vault, github, monkeypatch):
    crew = Crew(vault, github, monkeypatch)
    crew.state("Do not stash")
    notes = (
        "(never run `git stash`) (except run `git stash pop`) (must run `a`) (before `git push`)"
    )
    review(github, reworded("Do not stash", f"Do not stash {notes}"))
    crew.curate()
    assert listed(vault)["Do not stash"]["approved"]["words"]["check"] == {
        "never_run": ["git stash"],
        "except_run": ["git stash pop"],
        "must_run": ["a"],
        "before": ["push"],
    }
    crew.assert_at_rest()


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (
            {"rule": LINT, "check": CHECK},
            f"{LINT} (must run `ruff check`) (or run `make lint`) (before `commit`)",
        ),
        ({"rule": "Use make (or run `just`)"}, "Use make (or run `just`)"),
    ],
)
def test_a_line_holds_them_only_beside_their_kind(words, line):
    assert marked_block.text_of(words) == line
    assert marked_block.read_line(line, {"rule": "Other words"}).words == words
