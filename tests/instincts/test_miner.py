import json
import os
import random
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vaultbrain.instincts.mining import Example, headline, mine
from vaultbrain.records.instinct import parse_phrase, winner
from vaultbrain.records.words import words

TOPICS = {
    "rust": ["cargo", "clippy", "lifetimes"],
    "sql": ["postgres", "migration", "vacuum"],
    "web": ["css", "flexbox", "safari"],
}
VERBS = ["fix", "update", "check", "review"]
NOUNS = ["login", "billing", "search", "export", "profile", "cart", "admin", "report"]
CARGO = "fix cargo build"


def solved(text, target, times):
    return [Example(text, target, True)] * times


def failed(text, target, times):
    return [Example(text, target, False)] * times


def traffic(count, seed=1, renamed=()):
    """Tasks where only the topic word tells the target, with some misrouted and some flaky."""
    chance = random.Random(seed)
    examples = []
    for _ in range(count):
        right = chance.choice(list(TOPICS))
        text = " ".join(map(chance.choice, (VERBS, TOPICS[right], NOUNS, NOUNS)))
        target = right if chance.random() < 0.95 else chance.choice(list(TOPICS))
        succeeded = target == right and chance.random() < 0.98
        examples.append(Example(text, dict(renamed).get(target, target), succeeded))
    return examples


def learn(examples, step=None, written=None):
    """Mine as heartbeats would: every `step` examples, from the result before."""
    learned = {}
    for end in (*range(0, len(examples), step or len(examples)), len(examples)):
        learned = mine(examples[:end], learned, written or {})
    return learned


def route(learned, task):
    return winner(
        {
            target: [s for text, s in phrases.items() if parse_phrase(text).matches(words(task))]
            for target, phrases in learned.items()
        }
    )


at_any_pace = pytest.mark.parametrize("step", [None, 1, 7])


@at_any_pace
@pytest.mark.parametrize("times", [33, 300])
def test_one_repeated_task_is_learned_but_not_its_generic_words(step, times):
    learned = learn(solved(CARGO, "rust", times), step)
    assert list(learned["rust"]) == [CARGO]
    assert route(learned, "Cargo builds need fixing") == "rust"
    assert route(learned, "fix the login page") is None
    assert route(learned, "fix the docker build") is None


@at_any_pace
def test_a_template_is_learned_without_what_varies(step):
    examples = [Example(f"{CARGO} of {noun}", "rust", True) for noun in NOUNS * 5]
    learned = learn(examples, step)
    assert route(learned, f"{CARGO} of parser") == "rust"
    assert route(learned, "build the login page") is None


@at_any_pace
def test_a_word_shared_by_two_tasks_of_the_only_target_is_not_enough(step):
    learned = learn((solved(CARGO, "rust", 1) + solved("fix clippy lint", "rust", 1)) * 30, step)
    assert route(learned, CARGO) == route(learned, "fix clippy lint") == "rust"
    assert route(learned, "fix the login page") is None


@at_any_pace
@pytest.mark.parametrize("mixed", [False, True])
def test_overlapping_repeated_tasks_all_learn(step, mixed):
    tasks = {
        "cargo build": "rust",
        "cargo build in docker": "images",
        "fix docs build": "writer",
        "fix cargo docs": "rustdoc",
        "deploy the billing service to the staging cluster": "stager",
        "deploy the billing service to the production cluster": "releaser",
        "修复构建失败": "builder",
        "почини тесты": "tester",
    }
    examples = [each for text, target in tasks.items() for each in solved(text, target, 33)]
    if mixed:
        random.Random(1).shuffle(examples)
    learned = learn(examples, step)
    assert {text: route(learned, text) for text in tasks} == tasks


def test_varied_tasks_yield_the_telling_words_and_no_others():
    learned = learn(traffic(600), 100)
    assert {target: set(phrases) for target, phrases in learned.items()} == {
        target: set(topics) for target, topics in TOPICS.items()
    }
    assert route(learned, "speed up the Postgres migrations") == "sql"
    assert route(learned, "fix login") is None


def test_a_task_that_two_targets_solve_goes_to_neither():
    assert route(learn((solved(CARGO, "a", 1) + solved(CARGO, "b", 1)) * 40), CARGO) is None


def test_a_phrase_that_fails_half_the_time_does_not_win():
    assert route(learn((solved(CARGO, "a", 1) + failed(CARGO, "a", 1)) * 40), CARGO) is None


@at_any_pace
@pytest.mark.parametrize("failures", [1, 3, 5])
def test_a_few_failures_keep_the_phrase(step, failures):
    learned = learn(solved(CARGO, "rust", 33) + failed(CARGO, "rust", failures), step)
    assert route(learned, CARGO) == "rust"


def test_another_targets_failures_count_for_nothing():
    examples = solved(CARGO, "rust", 33)
    assert learn(examples + failed(CARGO, "web", 50)) == learn(examples)


@pytest.mark.parametrize("remembered", [{}, {"old": {CARGO: 12}}])
@pytest.mark.parametrize(("record", "failures"), [(40, 1), (40, 0), (1900, 1)])
def test_a_new_target_takes_over_however_long_the_old_record(remembered, record, failures):
    examples = solved(CARGO, "old", record) + failed(CARGO, "old", failures)
    learned = mine(examples + solved(CARGO, "new", 20), remembered, {})
    assert route(learned, CARGO) == "new"
    assert "old" not in learned


def test_a_target_can_take_its_tasks_back():
    examples = solved(CARGO, "a", 40) + solved(CARGO, "b", 80) + solved(CARGO, "a", 20)
    assert route(learn(examples, 10), CARGO) == "a"


def test_a_handover_leaves_the_old_target_its_other_tasks():
    before = (solved(CARGO, "old", 1) + solved("fix clippy lint", "old", 1)) * 40
    learned = learn(before + solved(CARGO, "new", 20), 10)
    assert (route(learned, CARGO), route(learned, "fix clippy lint")) == ("new", "old")


def test_a_swap_amid_varied_tasks():
    learned = learn(traffic(1200) + traffic(250, seed=2, renamed={"sql": "dba"}), 250)
    assert [route(learned, f"check {topic}") for topic in TOPICS["sql"]] == ["dba"] * 3
    assert route(learned, "check cargo") == "rust"


def test_a_written_phrase_is_admitted_under_its_own_text_on_evidence_alone():
    written = {"rust": ["Nightly Cargo build fails on ARM", "borrow checker", "the"], "x": ["arm"]}
    examples = solved("nightly cargo build failed on arm runner", "rust", 33)
    learned = mine(examples, learn(examples), written)
    assert learned.keys() == {"rust"}
    assert learned["rust"].keys() & set(written["rust"]) == {"Nightly Cargo build fails on ARM"}
    assert mine(examples[:1], {}, written) == {}


def test_a_written_phrase_that_fits_every_target_is_not_admitted():
    assert "fix" not in learn(traffic(600), written={"rust": ["fix"]})["rust"]


def test_a_written_exclusion_is_honoured():
    examples = traffic(300) + solved("cargo in docker", "images", 40)
    learned = learn(examples, written={"rust": ["cargo (unless docker)"]})
    assert "cargo (unless docker)" in learned["rust"]
    assert route(learned, "cargo in docker") == "images"


def test_a_phrase_goes_when_its_evidence_leaves_the_window():
    assert mine(solved("style the page", "web", 9), {"rust": {CARGO: 9}}, {}).keys() == {"web"}


def test_more_of_the_same_keeps_the_phrases_and_most_strengths():
    examples = traffic(2200)
    before = learn(examples[:2000], 500)
    after = mine(examples[200:], before, {})
    assert all(after[target].keys() == before[target].keys() for target in TOPICS)
    assert sum(len(after[target].items() - before[target].items()) for target in TOPICS) <= 2


def test_headline():
    examples = [*traffic(300), *solved("Rotate the TLS keys", "ops", 1), *failed("x y", "bad", 3)]
    assert headline(examples, "rust") in TOPICS["rust"]
    assert headline(examples, "ops") == "rotate tls keys"
    assert headline(examples, "bad") is None
    assert headline(solved("/tmp/x 42", "ops", 5), "ops") is None


def test_the_hash_seed_changes_nothing():
    code = (
        "import json, sys;"
        "from vaultbrain.instincts.mining import Example, headline, mine;"
        "seen = [Example(*row) for row in json.load(sys.stdin)];"
        "print(json.dumps([mine(seen, {}, {}), headline(seen, 'ops')]))"
    )
    examples = traffic(300) + solved("rotate four more keys from this zone", "ops", 9)
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code],
            input=json.dumps(examples),
            env=os.environ | {"PYTHONHASHSEED": seed},
            text=True,
        )
        for seed in "123"
    }
    assert outputs == {json.dumps([mine(examples, {}, {}), headline(examples, "ops")]) + "\n"}


texts = st.lists(st.sampled_from(["fix", "Builds", "useEffect", "E0277", "构建", "42"]), max_size=4)
runs = st.tuples(texts.map(" ".join), st.sampled_from("abc"), st.booleans(), st.integers(1, 20))


@settings(derandomize=True, deadline=None)
@given(st.lists(runs, max_size=10))
def test_results_are_ordered_supported_and_settled(history):
    examples = [Example(*fields) for *fields, times in history for _ in range(times)]
    learned = mine(examples, {}, {})
    assert mine(examples, learned, {}) == learned
    for target, phrases in learned.items():
        assert list(phrases.values()) == sorted(phrases.values(), reverse=True)
        wins = [words(each.text) for each in examples if each.succeeded and each.target == target]
        for text, strength in phrases.items():
            assert 1 <= strength <= 20
            assert any(map(parse_phrase(text).matches, wins))
