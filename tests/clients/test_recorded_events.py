"""Payloads recorded from the real clients, where they are at hand."""

import json
from pathlib import Path

import pytest

RECORDINGS = Path(__file__).parents[3] / "shared" / "data" / "client-events"
DONE, CRASHED, MISSING = ("unknown", "completion"), ("unknown", None), ("failure", "client")
FIRST_THREE = [("alpha", *DONE), ("alpha", *DONE), ("alpha", *CRASHED)]
# Only Codex's transcripts, which were not recorded, tell an unknown target from a lost dispatch.
CODEX = [*FIRST_THREE, ("nosuch", *CRASHED), ("alpha", *DONE), ("beta", *DONE)]


def replay(desk, name):
    if not RECORDINGS.is_dir():
        pytest.skip("the recorded client events are not here")
    client = "codex" if name.startswith("codex") else "claude-code"
    desk.run("connect", client)
    desk.git("config", "vaultbrain.hearing", "off")
    for line in (RECORDINGS / f"{name}.jsonl").read_text().splitlines():
        payload = json.loads(line)["payload"]
        if payload["hook_event_name"] != "PostToolBatch":
            assert desk.send(client, payload | {"cwd": str(desk.project)}) == {}
    return sorted(desk.spooled(), key=lambda event: event["ts"])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("claude-code-main", [*FIRST_THREE, ("nosuch", *MISSING), *[("beta", *DONE)] * 2]),
        ("claude-code-bg", FIRST_THREE[1:]),
        ("codex-main", CODEX),
        ("codex-realmodel", CODEX),
    ],
)
@pytest.mark.slow
def test_each_dispatch_is_recorded_once(desk, name, expected):
    events = replay(desk, name)
    assert [(e["ecc_agent"], e["outcome"], e.get("witness")) for e in events] == expected


def test_a_nested_dispatch_names_its_parent(desk):
    outer, inner, crashed = replay(desk, "claude-code-extra")
    assert (inner["god"], inner["ecc_agent"], inner["parent"]) == ("alpha", "beta", outer["id"])
    assert "parent" not in outer
    assert crashed["outcome"] == "unknown"
