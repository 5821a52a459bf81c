from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.shop import BOTCH, CART, DEPLOY, FAILING, PASSING, action
from vaultbrain.errors import InvalidInput
from vaultbrain.experience.archive import Archive, exact_scope, path_of
from vaultbrain.experience.certify import (
    assess,
    checked_claim,
    draft_candidate,
    reasons,
    subject_of,
)
from vaultbrain.experience.nodes import Node
from vaultbrain.experience.runners import run_test
from vaultbrain.records import clock
from vaultbrain.records.text import dump_json
from vaultbrain.store.commits import Draft, Tree

SCOPE = exact_scope("shop", "rounding")


class Bench:
    """Real receipts in an empty draft."""

    def __init__(self, place):
        self.place, self.draft = place, Draft(Tree(None, ""))

    def keep(self, *records):
        for record in records:
            self.draft.write(path_of(record), dump_json(record))
        return records[0]["id"]

    def node(self, name):
        return Node.given(self.place, name, [Path("cart.py")])

    def test(self, name):
        return self.keep(run_test(self.place, self.node(name))[0])

    def act(self, run):
        return self.keep(*action(self.place, run)[:2])

    def candidate(self, *cited, subject=None, project="shop", **claims):
        lesson = checked_claim(SCOPE, "Round once", **claims)
        provenance = {"project": project, "contributor": "c-1"}
        return draft_candidate(Archive(self.draft), lesson, cited, provenance, subject)

    def judge(self, *cited, after=timedelta(0), days=90, **options):
        candidate = self.candidate(*cited, **options)
        found = assess(Archive(self.draft), candidate, clock.current() + after, days)
        assert (found["outcome"] is None) == (found["verdict"] != "certifiable")
        return f"{found['verdict']}: {found['outcome'] or reasons(found)}"


@pytest.fixture
def bench(place):
    return Bench(place)


def test_the_claim_must_be_what_the_evidence_shows(bench):
    failed = bench.test(FAILING)
    assert bench.judge(failed) == "certifiable: failure"
    assert bench.judge(failed, outcome="success") == (
        "rejected: the candidate claims success, but the evidence shows failure"
    )


def test_a_receipt_is_bound_to_its_project_node_and_file_versions(bench, shop):
    def subject(name):
        return subject_of(bench.node(name).digest, bench.node(name).hashes())

    passed = bench.test(PASSING)
    assert bench.judge(passed, subject=subject(PASSING)) == "certifiable: success"
    assert "is for another test node" in bench.judge(passed, subject=subject(FAILING))
    assert "another subject" in bench.judge(passed, subject="governed_proposal:1")
    assert "another project" in bench.judge(passed, project="blog")
    (shop / "cart.py").write_text(CART + "\n")
    assert "is for other subject files" in bench.judge(passed, subject=subject(PASSING))
    assert "another version" in bench.judge(passed, bench.test(PASSING))


def test_an_inconclusive_receipt_certifies_nothing(bench):
    verdict = bench.judge(bench.test("tests/test_cart.py::test_skipped"))
    assert verdict.startswith("inconclusive")
    assert verdict.endswith("all tests were skipped")


@pytest.mark.parametrize("index", [0, 1])
def test_an_altered_receipt_or_observation_is_rejected(bench, index):
    records = list(action(bench.place, DEPLOY)[:2])
    records[index] = records[index] | {"contributor": "c-2"}
    assert "was altered" in bench.judge(bench.keep(*records))


def test_age_is_one_setting(bench):
    done = bench.act(DEPLOY)
    assert bench.judge(done, after=timedelta(days=90)) == "certifiable: success"
    assert bench.judge(done, after=timedelta(days=90, seconds=1)).startswith("stale")
    assert "over 7 days old" in bench.judge(done, after=timedelta(days=8), days=7)
    assert "in the future" in bench.judge(done, after=timedelta(days=-1))


@pytest.mark.parametrize(
    ("cited", "reason"),
    [
        ("model_output:answer-1", "a model's say-so is not evidence"),
        ("model_output:{good}", "a model's say-so is not evidence"),
        ("ci_log:881", "unknown evidence kind"),
        ("trust me", "unknown evidence kind"),
        ("ea-" + "0" * 24, "own output is not evidence"),
        ("tr-" + "0" * 24, "is missing"),
        ("test_receipt:../../vaultbrain.yaml", "is no test receipt id"),
        ("test_receipt:{good}", "is no test receipt id"),
    ],
)
def test_other_evidence_fails_closed_even_beside_a_good_receipt(bench, cited, reason):
    good = bench.act(DEPLOY)
    for beside in ([], [good]):
        verdict = bench.judge(*beside, cited.format(good=good))
        assert verdict.startswith("rejected")
        assert reason in verdict


def test_success_with_rollback_conflicts_and_a_later_rollback_contradicts(bench):
    done, undone = bench.act(DEPLOY), bench.act(BOTCH)
    assert bench.judge(done) == f"contradicted: the execution was later rolled back, by {undone}"
    undone = bench.act(BOTCH)
    assert bench.judge(done, undone).startswith("conflicting")
    assert bench.judge(undone) == "certifiable: failure"


def test_a_retry_after_a_rollback_stands(bench, monkeypatch):
    bench.act(BOTCH)
    monkeypatch.setenv("VAULTBRAIN_NOW", "2026-07-01T12:00:00.5Z")
    assert bench.judge(bench.act(DEPLOY)) == "certifiable: success"


def test_repeating_an_evidence_id_adds_nothing(bench):
    done = bench.act(DEPLOY)
    assert bench.candidate(done, done, f"action_receipt:{done}") == bench.candidate(done)


@pytest.mark.parametrize("target", ["ea-" + "1" * 24, "nonsense"])
def test_a_missing_assertion_cannot_be_superseded(bench, target):
    verdict = bench.judge(bench.act(DEPLOY), supersedes=[target])
    assert verdict.startswith(f"rejected: it cannot supersede {target}")


def test_words_are_redacted_and_names_with_secrets_refused():
    lesson = checked_claim(SCOPE, "Set\nAPI_TOKEN=Zq81hTx0 \x1bfirst")
    assert lesson["text"]["strategy"] == "Set API_TOKEN=[REDACTED] first"
    with pytest.raises(InvalidInput, match="holds a secret"):
        exact_scope("shop", "API_TOKEN=Zq81hTx0")
    with pytest.raises(InvalidInput, match="limit of 2000"):
        checked_claim(SCOPE, "x" * 2001)
