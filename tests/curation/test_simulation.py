"""The quick form of benchmarks/simulation.py."""

import os

import pytest

from tests.support.simulation.world import simulate
from vaultbrain.curation.catch_up import CatchUp

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL"),
]


@pytest.mark.parametrize("seed", [0, 1])
def test_ordinary_work_in_any_order_loses_nothing(tmp_path, seed):
    counts = simulate(tmp_path, seed, 150)
    assert min(counts["events checked"], counts["edits checked"]) > 10


@pytest.mark.parametrize(
    ("name", "nothing", "said"),
    [("edits", {}, "edits lost"), ("events", lambda _: [], "events lost")],
)
def test_the_simulation_notices_a_loss(tmp_path, monkeypatch, name, nothing, said):
    monkeypatch.setattr(CatchUp, name, nothing)
    with pytest.raises(AssertionError, match=said):
        simulate(tmp_path, 0, 60)
