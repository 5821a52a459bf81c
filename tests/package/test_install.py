"""The package as users get it: a wheel, a Git URL, and a hook of the pre-commit framework."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.vaults import INSTINCT, edit, git, teach, write

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]
# Taken before the tests seal HOME, since pip's own settings live there.
ENVIRONMENT = dict(os.environ)


def run(*command, cwd, check=True):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, encoding="utf-8")
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_outside_the_checkout(tmp_path, source):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT, cwd=tmp_path)
        (requirement,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "env", with_pip=True)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(scripts / "pip", "install", "--no-compile", requirement, cwd=tmp_path)
    assert "short_circuit → rust-fixer" in run(
        scripts / "vaultbrain", "demo", "vault", cwd=tmp_path
    )
    assert (tmp_path / "vault/.gitignore").exists()
    if source == "git":
        workflow = (tmp_path / "vault/.github/workflows/curate.yml").read_text()
        assert f"{requirement}@{git(ROOT, 'rev-parse', 'HEAD')}" in workflow


def test_the_published_hook_refuses_a_bad_edit(vault, tmp_path, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "PRE_COMMIT_HOME", str(tmp_path / "hooks"))
    teach(vault)
    vault.heartbeat()
    source = f"repo: {ROOT.as_uri()}, rev: '{git(ROOT, 'rev-parse', 'HEAD')}'"
    write(
        vault, ".pre-commit-config.yaml", f"repos: [{{{source}, hooks: [id: vaultbrain-validate]}}]"
    )
    edit(vault, INSTINCT, "samples: 40", "samples: 41")
    git(vault.path, "add", "-A")
    assert "samples was edited" in run(
        sys.executable, "-m", "pre_commit", "run", cwd=vault.path, check=False
    )
