"""Rules through the library."""

import pytest

from tests.support.rules import NPM, PNPM, curate, listed
from tests.support.vaults import cli_json
from vaultbrain import InvalidInput


def test_an_added_rule_is_in_the_next_context(vault):
    assert vault.context("shop")["text"] == ""
    added = vault.add_rule(PNPM, "shop")
    assert (added["change"], added["confidence"]) == ("added", 0.7)
    assert f"- {PNPM}" in vault.context("shop")["text"]
    assert vault.context("shop") == cli_json("context", "--project", "shop", vault=vault)
    assert vault.context("blog")["rules"] == []
    curate(vault)


def test_a_repeat_reinforces_and_an_opposite_takes_over(vault):
    name = vault.add_rule(PNPM, "shop")["id"]
    again = vault.add_rule(PNPM, "shop", check={"never_run": "npm ci"}, guard=True)
    assert (again["id"], again["change"], again["confidence"]) == (name, "reinforced", 0.8)
    assert (again["check"], again["guard"]) == ({"never_run": ["npm ci"]}, True)
    assert vault.add_rule(NPM, "shop")["change"] == "contradicted"
    assert [rule["rule"] for rule in vault.context("shop")["rules"]] == [NPM]


def test_paths_and_personal_rules(vault):
    vault.add_rule("Keep migrations reversible", "shop", paths="db/**", personal=True)
    rule = listed(vault)["Keep migrations reversible"]
    assert (rule["paths"], rule["personal"]) == (["db/**"], True)
    assert vault.context("shop", path="db")["rules"]
    assert not vault.context("shop", path="web")["rules"]


@pytest.mark.parametrize(
    ("text", "project", "options", "cause"),
    [
        (" ", "shop", {}, "empty"),
        (PNPM, " ", {}, "blank"),
        ("Be brief", "shop", {"guard": True}, "needs a check"),
        ("Be brief", "shop", {"check": {"never_say": "x"}}, "never_run"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(vault, text, project, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        vault.add_rule(text, project, **options)
    assert listed(vault) == {}
