"""What reaches a commit, and what a change of patterns leaves alone."""

import json
import random

import pytest

from tests.support import vaults
from tests.support.made_up_secrets import made_up
from tests.support.release import released

ONLY_THE_SCANNER_KNOWS = made_up("SK<h32>", random.Random(1))[0]
GENERATED = made_up("<a40>", random.Random(1))[0]


def dispatches(path):
    return vaults.cli_json("stats", vault=path)["aggregate"]["totalDispatches"]


def test_the_scanner_runs_before_a_commit_and_the_event_still_counts_once(vault):
    event = vaults.dispatch(task_signature=f"sign in with {ONLY_THE_SCANNER_KNOWS}")
    for _ in range(2):
        vault.capture(event)
        vault.heartbeat()
    history = vaults.git(vault.path, "log", "--patch", "--text")
    assert "sign in with [REDACTED]" in history
    assert ONLY_THE_SCANNER_KNOWS not in history
    assert dispatches(vault.path) == 1
    assert vaults.cli("audit", vault=vault).returncode == 0


def test_a_reader_keeps_no_copy_of_the_spool(vault):
    def holders():
        kept = (file for file in vault.path.glob(".git/vaultbrain/**/*") if file.is_file())
        return [file.name for file in kept if ONLY_THE_SCANNER_KNOWS.encode() in file.read_bytes()]

    for number in range(20):
        vault.capture(vaults.dispatch(task_signature=f"try {number}: {ONLY_THE_SCANNER_KNOWS}"))
    assert dispatches(vault.path) == 20
    assert holders() == []
    vault.heartbeat()
    assert holders() == []


@pytest.mark.slow
def test_an_earlier_vault_audits_with_what_its_release_missed_and_keeps_its_ids(tmp_path):
    path = tmp_path / "earlier"
    event = json.dumps(vaults.dispatch(id=GENERATED, task_signature=f"try {GENERATED}"))
    assert released("init", path).returncode == 0
    assert released("capture", vault=path, stdin=event).returncode == 0
    assert released("heartbeat", vault=path).returncode == 0
    for command in ("capture", "heartbeat", "audit"):
        assert vaults.cli(command, vault=path, stdin=event).returncode == 0
    assert dispatches(path) == 1
