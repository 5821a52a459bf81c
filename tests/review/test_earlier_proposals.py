"""Proposals that the first release opened, one pull request each."""

import pytest

from tests.support.release import released_json
from tests.support.rules import add
from tests.support.sheets import RULES, Crew, open_pull, review
from tests.support.vaults import START, cli_json
from vaultbrain import Vault


@pytest.mark.parametrize("forge", [pytest.param("gitea", marks=pytest.mark.forge)], indirect=True)
def test_they_settle_beside_a_batch_and_can_then_be_changed(
    tmp_path, forge, monkeypatch, set_clock
):
    set_clock(START)
    released_json("init", tmp_path / "vault")
    crew = Crew(Vault.open(tmp_path / "vault"), forge, monkeypatch)
    for text in RULES[:2]:
        released_json("rules", "add", text, "--project", "shop", vault=crew.vault.path)
    released_json("heartbeat", "--push", vault=crew.vault.path)
    add(crew.vault, RULES[2])
    crew.curate()
    assert len(forge.pulls()) == 3
    for number in (1, 2, 3):
        forge.merge(number)
    crew.curate()
    assert crew.given() == sorted(RULES[:3])
    [old, *_] = (
        each
        for each in cli_json("review", "list", "--all", vault=crew.vault)
        if "batch" not in each
    )
    cli_json("review", "revoke", old["id"], vault=crew.vault)
    crew.curate()
    assert open_pull(forge)["title"] == f"shop: remove 1 rule: {old['text']['rule']}"
    review(forge)
    crew.curate()
    assert crew.given() == sorted(set(RULES[:3]) - {old["text"]["rule"]})
    crew.assert_at_rest()
