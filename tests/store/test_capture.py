import json
import subprocess
import sys

import pytest

from tests.support.vaults import (
    START,
    ask,
    cli,
    cli_json,
    dispatch,
    fields,
    files_holding,
    git,
    ledger_events,
    set_policy,
    teach,
    write,
)
from vaultbrain import InvalidInput

SPOOL = "06_Activity_Feed/live.jsonl"
TOKEN = "ghp_" + "a1B2" * 9
BAD = {
    "not valid JSON": '{"god": "backend", "task_sig',
    "needs task_signature": json.dumps({"god": "a", "ecc_agent": "b"}),
    "which is a path": json.dumps(dispatch(god="../x")),
    "64 KiB": json.dumps(dispatch(task_signature="x" * 200_000)),
    "nesting is 32": "[" * 40 + "]" * 40,
    "not a date": json.dumps(dispatch(ts="yesterday")),
    "must be a JSON object": "[1]",
    "must be a number": json.dumps(dispatch(duration_ms=float("nan"))),
}
LINES = "\n".join([json.dumps(dispatch(1)), *BAD.values(), "", json.dumps(dispatch(2))]) + "\n"


def test_capture_names_each_bad_line_and_takes_the_rest(vault):
    done = cli("capture", vault=vault, stdin=LINES)
    assert (done.returncode, done.stdout) == (1, "Captured 2 events.\n")
    for number, (cause, message) in enumerate(zip(BAD, done.stderr.splitlines(), strict=True), 2):
        assert f"line {number}:" in message and cause in message


def test_the_heartbeat_sets_bad_lines_aside_once(vault):
    write(vault, SPOOL, "\ufeff" + LINES.replace("\n", "\r\n"))
    assert len(ask(vault).matches) == 0
    report = vault.heartbeat()
    assert all(cause in message for cause, message in zip(BAD, report.set_aside, strict=True))
    assert (fields(vault)["samples"], vault.heartbeat().set_aside) == (2, [])
    assert "8 lines set aside" in cli("doctor", vault=vault).stdout


def test_the_library_refuses_a_bad_event(vault):
    with pytest.raises(InvalidInput, match="64 KiB"):
        vault.capture(dispatch(note="x" * 70_000))


def test_a_torn_line_spoils_no_later_event(vault):
    write(vault, SPOOL, '{"god": "bac')
    vault.capture(dispatch())
    assert (len(vault.heartbeat().set_aside), len(ledger_events(vault))) == (1, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be renamed there")
def test_a_writer_that_keeps_the_spool_open_across_seals_loses_nothing(vault):
    first, second = (json.dumps(dispatch(n)) + "\n" for n in (1, 2))
    with open(vault.path / SPOOL, "a") as spool:
        for piece in (first[:20], first[20:], second):
            spool.write(piece)
            spool.flush()
            vault.heartbeat()
    assert len(ledger_events(vault)) == 2


def test_an_event_counts_once_however_often_and_late_it_comes(vault):
    for _ in range(2):
        teach(vault, 5, first=10)
        vault.capture(dispatch(id="mine", ts=None))
        vault.heartbeat()
    teach(vault, 5, first=10)
    assert ask(vault).matches[0].samples == 6
    vault.capture(dispatch(-5000))
    vault.heartbeat()
    assert fields(vault)["samples"] == len(ledger_events(vault)) == 7


def test_lines_with_no_time_are_separate_events(vault):
    write(vault, SPOOL, (json.dumps(dispatch(ts=None)) + "\n") * 3)
    vault.heartbeat()
    assert fields(vault)["samples"] == 3


def test_a_future_time_is_clamped_and_still_counts_once(vault):
    for _ in range(2):
        vault.capture(dispatch(ts="2099-01-01"))
        vault.heartbeat()
    assert [event["ts"] for event in ledger_events(vault)] == [f"{START:%Y-%m-%dT%H:%M:%SZ}"]


def test_secrets_and_unknown_fields_reach_no_file(vault):
    vault.capture(dispatch(task_signature=f"push with {TOKEN}", prompt="the whole prompt"))
    assert files_holding(vault.path, TOKEN) == files_holding(vault.path, "the whole prompt") == []
    with open(vault.path / SPOOL, "a") as spool:
        spool.write(f"{json.dumps(dispatch(1, task_signature=TOKEN))}\nbroken {TOKEN}\n")
    vault.heartbeat()
    assert (files_holding(vault.path, TOKEN), len(ledger_events(vault))) == ([], 2)


def test_an_ignored_project_is_not_captured(vault):
    set_policy(vault, ignored_projects=["shop"])
    assert vault.capture(dispatch()) is None


def test_odd_names_stay_text_and_inside_the_vault(vault):
    agents = ["Backend", "backend", "a/b", "con", "-rf", "名前", ".git", "x: [y"]
    for agent in agents:
        vault.capture(dispatch(god=agent, ecc_agent=f"{agent}`"))
    vault.heartbeat()
    listed = cli_json("list", vault=vault)
    assert sorted(i["god"] for i in listed) == sorted(agents)
    assert len({i["path"].lower() for i in listed}) == len(agents)
    assert git(vault.path, "status", "--porcelain") == ""


WRITER = """
import sys, time
from vaultbrain import Vault
vault = Vault.open(sys.argv[1])
for n in range(300):
    event = {"god": "a", "task_signature": "cargo build", "ecc_agent": "b", "outcome": "success"}
    vault.capture(event | {"id": f"{sys.argv[2]}-{n}"})
    time.sleep(0.005)
"""


@pytest.mark.slow
def test_eight_processes_capturing_during_heartbeats_lose_and_double_nothing(vault):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, vault.path, str(n)]) for n in range(8)
    ]
    runs = []
    while any(writer.poll() is None for writer in writers):
        runs.append(vault.heartbeat().run)
    vault.heartbeat()
    assert [writer.returncode for writer in writers] == [0] * 8 and any(runs)
    ids = [event["id"] for event in ledger_events(vault)]
    assert len(ids) == len(set(ids)) == cli_json("list", vault=vault)[0]["samples"] == 2400


def test_events_that_differ_only_in_a_dropped_field_are_distinct(vault):
    for sequence in (1, 2, 3, 3):
        vault.capture(dispatch(seq=sequence))
    assert vault.heartbeat().events == 3
