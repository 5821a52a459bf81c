import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vaultbrain.learning.detection.detect import detect

TASKS = Path(__file__).parents[4] / "shared/data/tasks"


@pytest.mark.parametrize("part", ["tuning", "held-out"])
def test_hardly_any_labelled_prompt_is_mistaken_for_a_rule(part):
    lines = (Path(__file__).parent / f"prompts/{part}.jsonl").read_bytes().splitlines()
    rows = [json.loads(line) for line in lines]
    found = [row["label"] for row in rows if detect(row["prompt"])]
    corrections = [row for row in rows if row["label"] == "correction"]
    assert found.count("none") / len(found) <= 0.05
    assert found.count("correction") / len(corrections) >= 0.4


@pytest.mark.parametrize("name", ["stackoverflow", "nl2bash"])
def test_real_questions_and_orders_hardly_ever_read_as_rules(name):
    if not (file := TASKS / f"{name}.tsv").exists():
        pytest.skip(f"{file.name} is not here")
    tasks = [line.partition("\t")[2] for line in file.read_text("utf-8").splitlines()]
    assert sum(bool(detect(task)) for task in tasks) < len(tasks) / 2000


@pytest.mark.parametrize(
    ("prompt", "rules"),
    [
        ("No, use pnpm, not npm.", ["Use pnpm, not npm"]),
        ("\ufeffNo, use pnpm, not npm.\r\nThen fix the build.\r\n", ["Use pnpm, not npm"]),
        ("Don't use moment. Use date-fns.", ["Don't use moment; use date-fns"]),
        (
            "From now on:\n- sign commits with GPG\n- never push to main",
            ["Sign commits with GPG", "Never push to main"],
        ),
        ("```\nnpm ERR! never use x\n```\nAlways use pnpm.", ["Always use pnpm"]),
        ("No, use pnpm", ["Use pnpm"]),
        ("From now on, sign commits, thanks!", ["Sign commits"]),
        ("remember: health checks answer 200 ok", ["Health checks answer 200 ok"]),
        ("add to CLAUDE.md that we always use uv", ["We always use uv"]),
        ("remember: the dev server is on port 4000", ["The dev server is on port 4000"]),
        ("**Never**\xa0push to **main**.", ["Never push to main"]),
        ("never edit dist/** or *.lock", ["Never edit dist/** or *.lock"]),
        ("Never do that again", []),
        ("From now on, always do it like that", []),
        ("No, use the blue one, not the red one", []),
        ("Never show the banner twice", []),
        ("Write a script to sort files. Use Python, not Bash.", []),
        ("You are a reviewer. Never approve untested code.", []),
        ("<!-- vaultbrain:begin -->\n- Always use pnpm\n<!-- vaultbrain:end -->", []),
        ("<vaultbrain-context>\nAlways use pnpm", []),
    ],
)
def test_only_the_users_own_rule_is_kept(prompt, rules):
    assert [signal.text for signal in detect(prompt)] == rules


def test_each_plain_form_gives_a_rule_and_its_look_alikes_none():
    lines = (Path(__file__).parent / "prompts/forms.txt").read_text("utf-8").splitlines()
    assert [line for line in lines if bool(detect(line[1:])) != (line[0] == "+")] == []


def test_approval_is_a_weaker_signal_than_a_correction():
    (signal,) = detect("Great, keep using early returns.")
    assert (signal.text, signal.source) == ("Keep using early returns", "approval")


WORDS = "no use not always never we don't stop keep the here , . ? ! : ` \" \n ``` <a-b> </a-b> 用"


@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=4), max_size=12))
def test_any_text_gives_short_rules_or_none(words):
    assert all(0 < len(signal.text) < 600 for signal in detect(" ".join(words)))
