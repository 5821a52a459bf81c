from datetime import timedelta

import pytest

from tests.support.ledger_count import LedgerCount
from tests.support.vaults import START, cli, cli_json, commit, dispatch, git, teach
from vaultbrain import __version__
from vaultbrain.dashboard.stats import scoped

ADVISED = {"instinct_id": "backend-to-rust-fixer"}


def assert_equal(found, expected, where=""):
    """Compare nested figures, allowing for the order in which floats were added."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_equal(found[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        for at, (one, other) in enumerate(zip(found, expected, strict=True)):
            assert_equal(one, other, f"{where}[{at}]")
    else:
        assert found == pytest.approx(expected, abs=1e-9), where


@pytest.mark.parametrize("days_later", [0, 5])
def test_each_figure_equals_a_count_from_the_ledger(replayed, set_clock, days_later):
    set_clock(now := START + timedelta(days_later))
    found, count = cli_json("stats", vault=replayed), LedgerCount(replayed.path, now)
    assert list(found["perGod"]) == ["backend", "frontend"]
    for agent in (None, *found["perGod"]):
        expected = count.figures(agent)
        assert expected["verifications"]["total"] and expected["savings"]["tokens"]
        assert_equal(scoped(found, agent), expected, agent)
    assert found["perGod"]["backend"].keys() - expected.keys() == {"pendingReviews"}
    assert found["aggregate"]["totalEmpiricalInstincts"] == 5


def test_an_empty_vault_answers_in_the_whole_shape(vault):
    found = cli_json("stats", vault=vault)
    assert found == vault.stats()
    assert found["generated_at"] == "2026-07-01T12:00:00Z"
    assert found["vaultbrain_version"] == __version__
    totals = ("totalDispatches", "totalShortCircuits", "totalEmpiricalInstincts")
    for name in (*totals, "shortCircuitHitRate", "avgConfidence"):
        assert found["aggregate"][name] == 0
    assert found["aggregate"]["successRate"] == {"7d": None, "30d": None, "allTime": None}
    assert len(found["sparkline"]) == 14
    assert found["sparkline"][-1] == {"date": "2026-07-01", "hitRate": 0, "dispatches": 0}
    assert found["perGod"] == {}
    assert cli("stats", vault=vault).stdout.split() == ["Rules", "none", "yet"]


def test_uncurated_events_count_as_they_will_after_the_heartbeat(vault):
    teach(vault)
    vault.capture(dispatch(40, dispatch_id="late", outcome="unknown"))
    vault.heartbeat()
    amendment = {"action": "dispatch_outcome", "dispatch_id": "late", "outcome": "failed"}
    for event in (
        dispatch(41, short_circuited=True, duration_ms=900, **ADVISED),
        dispatch(41, short_circuited=True, duration_ms=900, **ADVISED),
        dispatch(42, verification=True, **ADVISED),
        dispatch(43, verification=True, ecc_agent="other", **ADVISED),
        dispatch(44) | amendment,
    ):
        vault.capture(event)
    before = vault.stats()["perGod"]["backend"]
    assert (before["dispatchCount"], before["successRate"]["allTime"]) == (44, 43 / 44)
    assert before["verifications"] == {"total": 2, "agreed": 1, "overturned": 1}
    vault.heartbeat()
    after = vault.stats()["perGod"]["backend"]
    for name in ("dispatchCount", "sparkline", "successRate", "verifications", "avgDurationMs"):
        assert after[name] == before[name]
    assert after["calibration"] == before["calibration"] != []


def test_windows_are_whole_utc_days_and_move_with_no_heartbeat(vault, set_clock):
    for stamp, outcome in (
        ("2026-06-25T00:00:00Z", "success"),
        ("2026-06-25T01:59:59+02:00", "failure"),
        ("2026-06-02T00:00:00Z", "failure"),
        ("2026-06-01T23:59:59Z", "failure"),
        ("2026-06-30T00:00:00Z", "unknown"),
    ):
        vault.capture(dispatch(ts=stamp, outcome=outcome))
    vault.heartbeat()
    assert vault.stats()["aggregate"]["successRate"] == {"7d": 1, "30d": 1 / 3, "allTime": 1 / 4}
    set_clock(START + timedelta(1))
    assert vault.stats()["aggregate"]["successRate"] == {"7d": None, "30d": 0.5, "allTime": 1 / 4}


def test_seeds_and_the_archived_are_counted_apart_and_leave_the_mean_alone(vault, set_clock):
    teach(vault, 16)
    vault.heartbeat()
    for folder in ("seed", "_archive"):
        file = vault.path / f"05_Auto_Learning/instincts/backend/{folder}/{folder}-one.md"
        file.parent.mkdir()
        file.write_text("---\ntrigger: write docs\necc_agent: scribe\nconfidence: 0.2\n---\n")
    commit(vault)
    found = vault.stats()["aggregate"]
    assert found["instinctCounts"] == {"seed": 1, "empirical": 1, "archived": 1}
    assert (found["avgConfidence"], found["learningVelocity"]) == (0.8, 1)
    set_clock(START + timedelta(100))
    found = vault.stats()["aggregate"]
    assert (found["avgConfidence"], found["learningVelocity"]) == (0.7, 0)


def test_savings_wait_until_both_kinds_of_dispatch_are_measured(vault):
    teach(vault, 10, duration_ms=9000)
    teach(vault, 9, first=10, duration_ms=4000, short_circuited=True)
    teach(vault, 5, first=20, short_circuited=True)
    assert vault.stats()["aggregate"]["savings"] == {"durationMs": None, "tokens": None}
    teach(vault, 1, first=30, duration_ms=4000, short_circuited=True)
    assert "4.0 s when short-circuited, 9.0 s when deliberated" in cli("stats", vault=vault).stdout
    assert "Tokens" not in cli("stats", vault=vault).stdout


def test_the_terminal_draws_the_sparkline_and_changes_nothing(vault):
    teach(vault, 2, ts="2026-06-29T10:00:00Z")
    teach(vault, 2, short_circuited=True)
    vault.heartbeat()
    head = git(vault.path, "rev-parse", "HEAD")
    assert "···········▁█· from 0.0% to 100.0%" in cli("stats", vault=vault).stdout
    assert git(vault.path, "rev-parse", "HEAD") == head
    assert not git(vault.path, "status", "--porcelain")


def test_one_agent_alone(replayed):
    everyone = cli_json("stats", vault=replayed)["perGod"]
    assert cli_json("stats", "--agent", "frontend", vault=replayed) == everyone["frontend"]
    shown = cli("stats", "--agent", "frontend", vault=replayed).stdout
    assert "backend" not in shown
    assert "Strategy advice" not in shown
    refused = cli("stats", "--agent", "nobody", vault=replayed)
    assert refused.returncode == 1
    assert "no agent 'nobody'" in refused.stderr
