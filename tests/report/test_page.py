import html
import json
import os
import re
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.certifying import User
from tests.support.report_vaults import add_rule, write_instinct
from tests.support.shop import make_shop
from tests.support.vaults import START, cli, cli_json, commit, dispatch, git, set_policy, teach

SUBJECT = "backend/backend-to-rust-fixer"


def page_of(vault):
    return Path(cli_json("dashboard", vault=vault)["path"]).read_text("utf-8")


def rows_of(vault):
    return json.loads(re.search('id="records">(.*?)</script>', page_of(vault))[1])


def waiting(vault):
    section = re.search('id="waiting">(.*?)</section>', page_of(vault), re.DOTALL)[1]
    return html.unescape(" ".join(re.sub("<[^>]*>", " ", section).split()))


def test_by_default_it_names_a_file_that_git_does_not_see(vault):
    done = cli("dashboard", vault=vault)
    assert Path(done.stdout.removeprefix("Wrote ").strip()).is_file()
    assert not git(vault.path, "status", "--porcelain", "--ignored")


@pytest.mark.skipif(sys.platform != "linux", reason="stands in for xdg-open")
def test_open_hands_the_page_to_the_desktop(vault, tmp_path, monkeypatch):
    opener, opened = tmp_path / "xdg-open", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\ncp "$1" "{opened}.part" && mv "{opened}.part" "{opened}"\n')
    opener.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert cli("dashboard", "--open", "--out", tmp_path / "a é.html", vault=vault).returncode == 0
    deadline = time.monotonic() + 60
    while not opened.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert opened.read_text("utf-8") == page_of(vault)


def test_out_makes_its_folders_and_gives_the_same_bytes_each_time(vault, tmp_path):
    teach(vault)
    vault.heartbeat()
    assert cli("dashboard", "--out", "the café/a.html", vault=vault, cwd=tmp_path).returncode == 0
    assert (tmp_path / "the café/a.html").read_text("utf-8") == page_of(vault)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--out", "a.html", "--serve"], 2, "not both"),
        (["--port", "8000"], 2, "needs --serve"),
        (["--out", "."], 2, "is a directory"),
    ],
)
def test_mistakes_are_named(vault, options, status, message):
    done = cli("dashboard", *options, vault=vault)
    assert (done.returncode, message in done.stderr) == (status, True)


def test_confidence_over_time_follows_the_heartbeats(vault, set_clock):
    add_rule(vault, "Use pnpm, not npm")
    teach(vault, 9)
    vault.heartbeat()
    set_clock(START + timedelta(1))
    teach(vault, 7, first=9)
    add_rule(vault, "Use pnpm, not npm")
    vault.heartbeat()
    set_clock(START + timedelta(100))
    days = ["2026-07-01", "2026-07-02", "2026-10-09"]
    assert {row["kind"]: dict(row["history"]) for row in rows_of(vault)} == {
        "instinct": dict(zip(days, [0.75, 0.8, 0.7], strict=True)),
        "rule": dict(zip(days, [0.7, 0.8, 0.65], strict=True)),
    }


def test_a_proposal_waits_and_then_shows_as_an_approval(vault):
    teach(vault)
    teach(vault, first=40, project="blog")
    vault.heartbeat()
    (proposal,) = cli_json("review", "list", vault=vault)
    assert f"vaultbrain review show {proposal['id']}" in waiting(vault)
    found = vault.stats()
    assert found["aggregate"]["pendingReviews"] == found["perGod"]["backend"]["pendingReviews"] == 1
    assert cli("review", "approve", proposal["id"], vault=vault).returncode == 0
    assert "All clear" in waiting(vault)
    (row,) = rows_of(vault)
    assert re.fullmatch(r"Proposed for stack .*; promoted by .* on 2026-07-01\.", *row["approval"])
    assert row["evidence"] == [
        "In all: 80 of 80 succeeded",
        "In blog: 40 of 40 succeeded",
        "In shop: 40 of 40 succeeded",
    ]


def test_an_assertion_has_evidence_and_approval_but_no_confidence(vault, tmp_path, monkeypatch):
    monkeypatch.chdir(make_shop(tmp_path / "shop"))
    user = User(vault)
    receipt = user.act()
    candidate = user.proposed(receipt)
    assert "Deploy in one step" in waiting(vault)
    user.approve(candidate)
    (row,) = rows_of(vault)
    assert (row["state"], row["confidence"]) == ("Certified success", None)
    assert row["evidence"][0].startswith(f"{receipt}: success")
    assert row["approval"][0].startswith("Approved by")


def test_what_needs_a_person(vault, set_clock):
    teach(vault, 16)
    add_rule(vault, "Use pnpm, not npm")
    add_rule(vault, "Use npm, not pnpm")
    write_instinct(vault, "broken", trigger="docs", confidence="high")
    commit(vault)
    vault.heartbeat()
    vault.capture(dispatch(20, outcome="failure"))
    set_clock(START + timedelta(9))
    shown = waiting(vault)
    assert "Conflicting rules 1 Use npm, not pnpm Against: Use pnpm, not npm" in shown
    assert f"Penalised instincts 1 {SUBJECT} A penalty of 0.3 takes 0.75 down to 0.45" in shown
    assert "Unreadable files 1 05_Auto_Learning/instincts/backend/seed/broken.md:3" in shown
    assert "no heartbeat has finished for 9 days" in shown
    assert "Last heartbeat 2026-07-01 12:00 UTC, run 1" in page_of(vault)
    assert "1 event not yet curated" in page_of(vault)


def test_what_is_private_stays_off_the_page(vault):
    add_rule(vault, "Call me captain", "--personal")
    Path(vault.path, "06_Activity_Feed/live.jsonl").write_text(
        json.dumps(dispatch(outcome="splendid", task_signature="hush-hush")) + "\n"
    )
    vault.heartbeat()
    assert "Set-aside input 1 live.jsonl line 1: outcome is 'splendid'" in waiting(vault)
    assert not re.search("captain|hush-hush", page_of(vault))
    set_policy(vault, mode="team")
    assert "Set-aside input 1 live.jsonl line 1 Set aside" in waiting(vault)
    assert not re.search("captain|hush-hush|splendid", page_of(vault))
