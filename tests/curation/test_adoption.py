import json
from types import SimpleNamespace

import pytest

from tests.support.teams import assert_audit_passes
from tests.support.vaults import (
    SEED,
    SEED_TEXT,
    START,
    TASK,
    ask,
    cli,
    cli_json,
    commit,
    dispatch,
    edit,
    fields,
    git,
    write,
)
from vaultbrain import Vault
from vaultbrain.instincts import mining

FOLDER = "05_Auto_Learning/instincts/backend/empirical"


def olympus_instinct(trigger, successes, **more):
    values = {"trigger": trigger, "demigod": "rust-fixer", "scope": "global", "confidence": 0.9}
    values |= {"samples": successes, "successes": successes, "last_used": "2026-06-30T12:10:00Z"}
    return "---\n" + "".join(f"{k}: {v}\n" for k, v in (values | more).items()) + "---\nKept.\n"


def olympus_feed(minute, outcome):
    start = dispatch(
        minute, dispatch_id=f"d{minute}", demigod="rust-fixer", ecc_agent=None, outcome=None
    )
    end = {"ts": start["ts"], "god": "backend", "dispatch_id": f"d{minute}", "outcome": outcome}
    lines = [
        start,
        end | {"action": "dispatch_outcome"},
        start | end | {"action": "deliberate-dispatch-outcome"},
    ]
    return "".join(
        json.dumps(line) + "\n" for line in [*lines, {"action": "session_start", "ts": start["ts"]}]
    )


@pytest.fixture(params=["plain folder", "repository"])
def adopted(tmp_path, set_clock, request):
    set_clock(START)
    old = SimpleNamespace(path=tmp_path)
    write(old, SEED, SEED_TEXT)
    write(old, f"{FOLDER}/cargo.md", olympus_instinct("cargo build", 60))
    write(old, f"{FOLDER}/advice.md", olympus_instinct("slow linker", 0, action="Note: use mold"))
    write(
        old,
        f"{FOLDER}/local.md",
        olympus_instinct("wasm pack", 60, scope="project", projects="[shop]"),
    )
    write(old, "02_Projects/shop/project.md", "---\nrepo: git@github.com:acme/shop.git\n---\n")
    write(
        old, "06_Activity_Feed/live.jsonl", olympus_feed(5, "success") + olympus_feed(20, "failed")
    )
    write(old, ".gitignore", "mine\n")
    if request.param == "repository":
        git(tmp_path, "init")
        commit(old)
    assert cli_json("init", tmp_path)["adopted"] == 4
    return Vault.open(tmp_path)


def test_no_instinct_is_lost_and_covered_events_do_not_count_again(adopted):
    assert adopted.heartbeat().set_aside == []
    listed = {i["id"]: (i["successes"], i["failures"]) for i in cli_json("list", vault=adopted)}
    assert listed == {"migrations": (0, 0), "cargo": (60, 1), "advice": (0, 0), "local": (60, 0)}
    assert fields(adopted, f"{FOLDER}/advice.md")["action"] == "Note: use mold"
    assert (adopted.path / SEED).read_text() == SEED_TEXT
    assert "live.jsonl" not in git(adopted.path, "ls-files") + git(
        adopted.path, "status", "--short"
    )
    assert_audit_passes(adopted)


def test_scopes_stand_and_slugs_map_to_projects(adopted):
    assert ask(adopted, "wasm pack", "https://github.com/acme/shop").decision == "short_circuit"
    assert ask(adopted, "wasm pack", "blog").matches == []
    advice = ask(adopted, "slow linker", "blog")
    assert (advice.decision, advice.matches[0].instinct_id) == ("deliberate", "advice")
    assert ask(adopted, TASK, "blog").matches[0].instinct_id == "cargo"


def test_a_weak_local_phrase_does_not_block_an_approved_one(adopted, monkeypatch):
    monkeypatch.setattr(mining, "mine", lambda *_: {"rust-fixer": {"wasm": 2}})
    adopted.capture(dispatch(30, task_signature="wasm pack"))
    adopted.heartbeat()
    assert ask(adopted, "wasm pack").decision == "short_circuit"


def test_adoption_vouches_for_no_wider_scope(adopted):
    edit(adopted, f"{FOLDER}/local.md", "scope: project", "scope: global")
    culprit = commit(adopted)
    assert culprit[:12] in cli("audit", vault=adopted).stdout


def test_compact_merges_true_twins_only(tmp_path, set_clock):
    set_clock(START)
    old = SimpleNamespace(path=tmp_path)
    write(
        old,
        SEED,
        SEED_TEXT.replace("database migration", "cargo build").replace("db-expert", "rust-fixer"),
    )
    write(old, f"{FOLDER}/broad.md", olympus_instinct("cargo build", 20))
    write(old, f"{FOLDER}/twin.md", olympus_instinct("Building with cargo offline", 15))
    write(
        old,
        f"{FOLDER}/rival.md",
        olympus_instinct("cargo build", 5, demigod="other", related="['[[twin]]']"),
    )
    write(
        old,
        f"{FOLDER}/narrow.md",
        olympus_instinct("cargo build", 7, scope="project", projects="[shop]"),
    )
    vault = Vault.init(tmp_path)
    head = git(tmp_path, "rev-parse", "HEAD")
    assert "merged_into" in cli("compact", "--dry-run", vault=vault).stdout
    assert git(tmp_path, "rev-parse", "HEAD") == head
    stages = [made["stage"] for made in cli_json("compact", vault=vault)["commits"]]
    assert stages[-2:] == ["aliases", "merge"]
    samples = {i["id"]: i["samples"] for i in cli_json("list", "--archived", vault=vault)}
    assert samples == {"broad": 35, "twin": 0, "rival": 5, "narrow": 7, "migrations": 0}
    assert fields(vault, f"{FOLDER}/broad.md")["aliases"] == ["Building with cargo offline"]
    assert fields(vault, f"{FOLDER}/rival.md")["related"] == ["[[broad]]"]
    assert cli_json("compact", vault=vault)["commits"] == []
    vault.capture(dispatch(30, instinct_id="twin", project="blog"))
    vault.heartbeat()
    assert fields(vault, f"{FOLDER}/broad.md")["samples"] == 36
    assert_audit_passes(vault)


@pytest.mark.parametrize("trigger", ['"cargo build', "'tis broken", "[cargo build", "{cargo build"])
def test_a_value_that_is_never_closed_is_adopted_as_olympus_read_it(tmp_path, trigger):
    fields = f"id: a\ngod: backend\nsource: empirical\ntrigger: {trigger}\necc_agent: fixer\n"
    counts = "confidence: 0.8\nsamples: 5\nsuccesses: 4\nfailures: 1\n"
    write(SimpleNamespace(path=tmp_path), f"{FOLDER}/a.md", f"---\n{fields}{counts}---\n")
    assert "Adopted 1 instinct" in cli("init", tmp_path).stdout
    [adopted] = cli_json("list", vault=tmp_path)
    assert (adopted["trigger"], adopted["samples"]) == (trigger, 5)


def test_a_file_that_quotes_cannot_mend_stays_as_it_was(tmp_path):
    text = "No frontmatter.\n\n---\nNote: see: below\n---\n"
    write(SimpleNamespace(path=tmp_path), f"{FOLDER}/loose.md", text)
    assert "no frontmatter" in cli("init", tmp_path).stderr
    assert (tmp_path / FOLDER / "loose.md").read_text() == text


def test_quoting_one_value_leaves_a_list_as_it_was(tmp_path):
    text = "---\ntrigger: fix: lint\necc_agent: linter\ntags:\n- ci\n---\n"
    write(SimpleNamespace(path=tmp_path), SEED, text)
    Vault.init(tmp_path)
    assert (tmp_path / SEED).read_text() == text.replace("fix: lint", "'fix: lint'")
