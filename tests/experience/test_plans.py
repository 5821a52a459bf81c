import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.plans import PlanFile, attached

SNAPSHOT = {
    "id": "sn-1",
    "state_hash": "0123",
    "scope": {"domain": "café", "actor": None},
    "assertions": [{"id": "ea-1", "state": "certified_failure", "evidence": [{"id": "tr-1"}]}],
}
BLOCK = {
    "snapshot_id": "sn-1",
    "state_hash": "0123",
    "scope": {"domain": "café", "actor": None},
    "assertion_ids": ["ea-1"],
    "states": {"ea-1": "certified_failure"},
    "evidence": {"ea-1": ["tr-1"]},
    "injection_order": "after_deterministic_task_graph",
}


def attach(text, suffix=".yaml"):
    file = PlanFile(text.encode(), suffix)
    return file.holding(attached(file.plan, SNAPSHOT))


def test_the_new_plan_shares_nothing_with_the_old():
    plan = {"tasks": [{"id": 1}]}
    new = attached(plan, SNAPSHOT)
    assert new == {"tasks": [{"id": 1}], "advisory_experience": BLOCK}
    new["tasks"].clear()
    assert plan == {"tasks": [{"id": 1}]}


@pytest.mark.parametrize(
    "text",
    [
        "# Release\ntasks:\n- run: no  # keep\n  python: 3.10\n  on: 2026-01-02\n",
        "tasks: [a]",
        "\ufefftasks:\r\n  - é\r\n\r\n",
        "---\n  tasks: [a]\n...\n",
        "# é\ntasks: |\n  unfinished",
        "{tasks: [a], }  # flow\n",
    ],
)
def test_yaml_keeps_its_meaning_and_its_text(text):
    result = attach(text)
    assert yaml.safe_load(result) == yaml.safe_load(text) | {"advisory_experience": BLOCK}
    rest = iter(result)
    assert all(character in rest for character in text.lstrip("\ufeff"))
    assert result.count("\r\n") in (0, result.count("\n"))
    assert attach(result) == result


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.dictionaries(st.text(), st.lists(st.text() | st.floats(allow_nan=False)), min_size=1),
    st.sampled_from([None, 2, "\t"]),
)
def test_json_gains_the_block_and_nothing_else(plan, indent):
    text = json.dumps(plan, indent=indent)
    result = attach(text, ".json")
    assert json.loads(result) == plan | {"advisory_experience": BLOCK}
    assert result.startswith(text[:-1].rstrip())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must be a mapping"),
        ("- task\n", "must be a mapping"),
        ("tasks: [\n", "invalid YAML"),
        ("tasks: []\nadvisory_experience: {snapshot_id: sn-0}\n", "already holds"),
        pytest.param("a: " + "x" * 2**20, "limit for a plan", id="large"),
    ],
)
def test_bad_plans_are_refused(text, message):
    with pytest.raises(InvalidInput, match=message):
        attach(text)


def attach_to_markdown(text):
    file = PlanFile(text.encode(), ".md")
    return file.holding(attached(file.plan, SNAPSHOT), ["- This worked: ``` # [ ] ```` x"])


@pytest.mark.parametrize(
    "text", ["# Plan\n\n- [ ] é\n", "\ufeff1. One\r\n2. Two", "```\nadvisory_experience:x\n```"]
)
def test_markdown_gains_a_last_section_that_holds_no_task(text):
    result = attach_to_markdown(text)
    assert result.startswith(text.lstrip("\ufeff"))
    added = MarkdownIt().parse(result)[len(MarkdownIt().parse(text.lstrip("\ufeff"))) :]
    assert [token.tag for token in added] == ["h2", "", "h2", "code", "code"]
    assert yaml.safe_load(added[3].content) == {"advisory_experience": BLOCK}
    assert result.count("\r\n") in (0, result.count("\n"))
    assert attach_to_markdown(result) == result


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "is empty"),
        ("# Plan\n~~~\nunfinished", "ends inside a code block"),
        ("```yaml\nadvisory_experience: {snapshot_id: sn-0}\n```\n", "already holds"),
    ],
)
def test_bad_markdown_plans_are_refused(text, message):
    with pytest.raises(InvalidInput, match=message):
        attach_to_markdown(text)
