import pytest

from tests.support.vaults import cli, cli_json, set_policy, teach
from vaultbrain.instincts.figures import strategy_advice
from vaultbrain.records import policy_file

DEFAULTS = policy_file.examine(None)[0]


@pytest.mark.parametrize(
    ("hit_rate", "confidence", "expected"),
    [
        (0.7001, 0.8001, "go-budget"),
        (1, 0.95, "go-budget"),
        (70 / 100, 0.8001, "go-balanced"),
        (0.7001, 0.8, "go-balanced"),
        (0.2999, 0.4999, "go-max-quality"),
        (0, 0, "go-max-quality"),
        (30 / 100, 0.4999, "go-balanced"),
        (0.2999, 0.5, "go-balanced"),
        (0.9, 0.1, "go-balanced"),
        (0.1, 0.9, "go-balanced"),
    ],
)
def test_each_answer_at_its_edges(hit_rate, confidence, expected):
    overall = {"dispatchCount": 100, "shortCircuitHitRate": hit_rate, "avgConfidence": confidence}
    assert strategy_advice(overall, DEFAULTS).recommended == expected


def test_the_next_dispatch_past_seventy_percent_changes_the_advice(vault):
    teach(vault, 12)
    teach(vault, 28, first=12, short_circuited=True)
    vault.heartbeat()
    assert vault.stats()["aggregate"]["shortCircuitHitRate"] == 0.7
    assert vault.stats()["recommendedStrategy"] == "go-balanced"
    teach(vault, 1, first=40, short_circuited=True)
    found = vault.stats()
    assert (found["currentStrategy"], found["recommendedStrategy"]) == ("go-balanced", "go-budget")
    assert "70.7%" in found["strategyReasoning"]


def test_the_policy_sets_the_thresholds_and_advice_changes_nothing(vault):
    teach(vault, 20)
    teach(vault, 20, first=20, short_circuited=True)
    vault.heartbeat()
    set_policy(vault, budget_hit_rate=0.4, current_strategy="go-max-quality")
    policy = (vault.path / "vaultbrain.yaml").read_bytes()
    found = cli_json("stats", vault=vault)
    assert found["recommendedStrategy"] == "go-budget"
    assert "over 40%" in found["strategyReasoning"]
    assert "you run go-max-quality" in cli("stats", vault=vault).stdout
    assert (vault.path / "vaultbrain.yaml").read_bytes() == policy


def test_with_no_dispatch_there_is_no_advice_and_the_field_stays(vault):
    set_policy(vault, current_strategy="go-budget")
    found = cli_json("stats", vault=vault)
    assert found["recommendedStrategy"] == "go-budget"
    assert "no advice" in found["strategyReasoning"]
    assert "go-" not in cli("stats", vault=vault).stdout
