import json
from datetime import timedelta

import pytest

from tests.support.vaults import START, TASK, cli, cli_json, dispatch

EMPIRICAL = """\
---
god: backend
trigger: cargo build
demigod: rust-fixer
scope: global
confidence: 0.99
samples: 14
successes: 12
failures: 2
last_used: 2026-06-30T12:05:00Z
---

Learned the hard way.

---

Kept whole.
"""
SEED = "---\nconfidence: 1.0\ntrigger: on error: E0277\naction: Read: the trait\n---\nWhy.\n"


def write_feed(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    return path


@pytest.fixture
def olympus(tmp_path):
    files = {"empirical/cargo": EMPIRICAL, "seed/traits": SEED, "_archive/old": EMPIRICAL}
    for name, text in files.items():
        path = tmp_path / f"olympus/05_Auto_Learning/instincts/backend/{name}.md"
        path.parent.mkdir(parents=True)
        path.write_text(text)
    return tmp_path / "olympus"


def run_import(vault, path, *more, project="shop"):
    return cli_json("import", path, "--project", project, *more, vault=vault)


def instincts(vault):
    return {record["id"]: record for record in cli_json("list", vault=vault)}


def test_instincts_arrive_in_one_project_with_derived_numbers(vault, olympus):
    assert run_import(vault, olympus, "--dry-run")["added"] == 2
    assert instincts(vault) == {}
    report = run_import(vault, olympus)
    assert [skipped["name"] for skipped in report["skipped"]] == ["old"]
    cargo, traits = instincts(vault)["cargo"], instincts(vault)["traits"]
    assert (cargo["scope"], cargo["projects"]) == ("project", ["shop"])
    assert cargo["confidence"] == pytest.approx(0.676, abs=0.001)
    assert "way.\n\n---\n\nKept whole." in (vault.path / cargo["path"]).read_text()
    assert (traits["source"], traits["trigger"]) == ("seed", "on error: E0277")
    assert (
        vault.query(TASK, agent="backend", project="blog").matches
        == vault.query("unrelated", agent="backend", project="blog").matches
    )
    assert cli("audit", vault=vault).returncode == 0


def test_a_value_with_a_colon_and_an_apostrophe_is_read_from_a_windows_file(vault, olympus):
    [file] = olympus.rglob("traits.md")
    file.write_bytes(SEED.replace("on error", "it's an error").replace("\n", "\r\n").encode())
    run_import(vault, file)
    assert instincts(vault)["traits"]["trigger"] == "it's an error: E0277"


def test_an_archived_instinct_is_skipped_and_is_no_fault(vault, olympus):
    [folder] = olympus.rglob("_archive")
    skipped = run_import(vault, folder)["skipped"]
    assert [(each["name"], each["refused"]) for each in skipped] == [("old", False)]


def test_a_later_copy_makes_no_twin(vault, olympus):
    run_import(vault, olympus)
    [file] = olympus.rglob("cargo.md")
    file.write_text(EMPIRICAL.replace("12", "11"))
    assert run_import(vault, olympus)["unchanged"] == 2
    assert sorted(instincts(vault)) == ["cargo", "traits"]


def test_events_that_the_counts_cover_are_not_counted_again(vault, olympus):
    write_feed(olympus / "06_Activity_Feed/live.jsonl", [dispatch(minute) for minute in range(8)])
    run_import(vault, olympus)
    assert instincts(vault)["cargo"]["samples"] == 14 + 2


def test_an_invalid_instinct_is_refused_with_its_line(vault, olympus):
    [file] = olympus.rglob("cargo.md")
    file.write_text(EMPIRICAL.replace("successes: 12", "successes: many"))
    done = cli("import", file, "--project", "shop", vault=vault)
    assert (done.returncode, "line 8" in done.stderr) == (1, True)


def test_an_event_counts_once_however_it_arrives(vault, tmp_path, set_clock):
    bare = {"god": "backend", "task_signature": TASK, "demigod": "rust-fixer", "outcome": "failed"}
    feed = write_feed(tmp_path / "feed.jsonl", [dispatch(0), dispatch(1), bare, bare])
    vault.capture(dispatch(0))
    assert run_import(vault, feed)["added"] == 3
    for project in ("shop", "blog"):
        set_clock(START + timedelta(days=1))
        assert run_import(vault, feed, project=project)["unchanged"] == 4
        vault.heartbeat()


def test_bad_lines_are_listed_and_the_rest_is_taken(vault, tmp_path):
    own = {"ts": "2026-01-01", "action": "vaultbrain.rule", "data": {}}
    other = {"ts": "2026-01-01", "god": "backend", "action": "session_start"}
    feed = write_feed(tmp_path / "feed.jsonl", [dispatch(), own, other, dispatch(ecc_agent=None)])
    feed.write_text(feed.read_text() + '{"god": "cut')
    done = cli("import", feed, "--project", "shop", "--json", vault=vault)
    report = json.loads(done.stdout)
    assert (done.returncode, report["added"]) == (1, 2)
    assert [skipped["line"] for skipped in report["skipped"]] == [2, 4, 5]
