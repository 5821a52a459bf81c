"""Real commits, through the hook that `init` installs and through the pre-commit framework."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.copied import copied_fixture
from tests.support.vaults import INSTINCT, SEED, SEED_TEXT, cli, commit, edit, git, teach, write
from vaultbrain import Vault


@copied_fixture
def learned(vault):
    write(vault, SEED, SEED_TEXT)
    commit(vault)
    teach(vault)
    vault.heartbeat()
    return vault


def refusal(vault, *how):
    if not how:
        git(vault.path, "add", "-A")
    done = git(vault.path, "commit", "-m", "Edit", *how, check=False)
    assert done.returncode == 1
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("path", "old", "new", "cure"),
    [
        (INSTINCT, "action: Dispatch to", "action: Do: send to", "in quotes"),
        (INSTINCT, "confidence: 0.8635", "confidence: 1.5", "from 0 to 1"),
        (INSTINCT, "confidence: 0.8635", "confidence: .nan", "from 0 to 1"),
        (INSTINCT, "samples: 40", "samples: 400", "put it back to 40"),
        (INSTINCT, "scope: project", "scope: global", "review propose"),
        (INSTINCT, "projects: [shop]", "projects: [shop, blog]", "review propose"),
        (INSTINCT, "skill: null", "skill: ghp_" + "a1B2" * 9, "rotate it"),
        (SEED, "db-expert", "other", "supersedes: migrations"),
        ("vaultbrain.yaml", "mode: solo", "mode: duo", "solo"),
    ],
)
def test_a_bad_edit_is_refused_with_file_line_and_cure(learned, path, old, new, cure):
    line = (learned.path / path).read_text().partition(old)[0].count("\n") + 1
    edit(learned, path, old, new)
    said = refusal(learned)
    assert f"{path}:{line}: " in said and cure in said


def test_removals_copies_and_the_ledger_are_guarded(learned):
    segment = next((learned.path / "06_Activity_Feed/ledger").rglob("*.jsonl"))
    segment.write_bytes(segment.read_bytes().replace(b"success", b"failure", 1))
    (learned.path / SEED).unlink()
    shutil.copy(learned.path / INSTINCT, (learned.path / INSTINCT).with_name("copy.md"))
    said = refusal(learned)
    assert all(cause in said for cause in ("append-only", "seed was removed", "the same id"))


def test_an_edit_is_not_refused_for_a_duplicate_that_was_there_before(learned):
    shutil.copy(learned.path / INSTINCT, (learned.path / INSTINCT).with_name("copy.md"))
    git(learned.path, "add", "-A")
    git(learned.path, "commit", "--no-verify", "-m", "As a merge on the forge might")
    write(learned, INSTINCT, (learned.path / INSTINCT).read_text() + "\nA remark.\n")
    git(learned.path, "commit", "-am", "Edit")


def test_the_staged_content_is_what_is_checked(learned):
    edit(learned, INSTINCT, "samples: 40", "samples: 41")
    assert "samples was edited" in refusal(learned, "-a")
    assert "samples was edited" in cli("validate", INSTINCT, vault=learned).stdout
    git(learned.path, "add", "-A")
    edit(learned, INSTINCT, "samples: 41", "samples: 40")
    assert "samples was edited" in refusal(learned, "-q")
    assert cli("validate", vault=learned).returncode == 0


def test_a_good_edit_passes_and_survives_the_next_heartbeat(learned):
    edit(
        learned,
        INSTINCT,
        "aliases: []",
        "# Why: see the wiki\naliases: [ 'trait bound' ]  # mine\nowner: platform",
    )
    mine = (learned.path / INSTINCT).read_bytes().replace(b"\n", b"\r\n") + b"My notes.\r\n"
    write(learned, INSTINCT, mine)
    commit(learned, verify=True)
    teach(learned, 1, first=50)
    learned.heartbeat()
    before, after = mine.splitlines(True), (learned.path / INSTINCT).read_bytes().splitlines(True)
    changed = {
        new.split(b":")[0].strip() for old, new in zip(before, after, strict=True) if old != new
    }
    assert changed == {b"confidence", b"samples", b"successes", b"last_used"}


def test_init_keeps_and_runs_a_hook_that_was_there(tmp_path):
    git(tmp_path, "init")
    hook = tmp_path / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\necho mine ran >&2\nexit 1\n")
    hook.chmod(0o755)
    Vault.init(tmp_path)
    vault = Vault.init(tmp_path)
    write(vault, "note.md", "x")
    assert "mine ran" in refusal(vault)


def test_the_framework_runs_the_templates_config(learned, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    (learned.path / ".git/hooks/pre-commit").unlink()
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=learned.path, check=True)
    edit(learned, INSTINCT, "samples: 40", "samples: 41")
    said = refusal(learned)
    assert "vaultbrain: hand edits" in said and "samples was edited" in said


def test_a_broken_policy_is_named_once_whether_or_not_it_is_committed(vault):
    edit(vault, "vaultbrain.yaml", "mode: solo", "mode: duo")
    on_disk = cli("validate", vault=vault).stdout
    commit(vault)
    assert on_disk.count("vaultbrain.yaml:") == 1 and cli("validate", vault=vault).stdout == on_disk
