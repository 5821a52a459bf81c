"""What holds for the project as a whole."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

import vaultbrain
from tests.support.vaults import cli, git
from vaultbrain.records import schema
from vaultbrain.records.policy import Policy

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_demo_tells_its_story(tmp_path, monkeypatch, home):
    git(tmp_path, "init", "shop")  # The user's own project has the name of the demo's.
    monkeypatch.chdir(tmp_path / "shop")
    done = cli("demo", tmp_path / "demo")
    assert (done.returncode, done.stderr) == (0, "")
    beats = [
        "1 breach in the last 2 commits",
        "cart.ts:2: Log with the logger",
        "- Use pnpm",
        "Recalibrate",
        "short_circuit → rust-fixer",
        "a penalty of 0.3",
        "no fault",
    ]
    places = [done.stdout.index(beat) for beat in beats]
    assert places == sorted(places)
    assert "dashboard.html" in done.stdout.splitlines()[-1]
    assert [file.name for file in home.iterdir()] == [".gitconfig"]


def test_the_command_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/generate_commands.py"))["reference"]()
    assert (ROOT / "docs/reference/commands.md").read_text("utf-8") == reference, "run `make docs`"


def anchors(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_resolve():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        for target, anchor in links:
            file = page.parent / target if target else page
            assert file.exists(), f"{page} links to {target}"
            assert not anchor or anchor in anchors(file), f"{page} links to {target}#{anchor}"


def test_capture_and_query_load_no_heavy_library(vault):
    script = (
        "import sys, vaultbrain; vault = vaultbrain.Vault.open(sys.argv[1]);"
        "vault.capture({'god': 'a', 'task_signature': 't', 'ecc_agent': 'b'});"
        "vault.query('t', 'a');"
        "print(sorted({'git', 'yaml', 'jsonschema', 'typer'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, vault.path], text=True) == "[]\n"


def test_each_exported_name_loads():
    assert [getattr(vaultbrain, name).__name__ for name in vaultbrain.__all__] == vaultbrain.__all__


def test_the_policy_class_and_its_schema_agree():
    assert list(Policy.__annotations__) == list(schema.load("policy")["properties"])


@pytest.mark.parametrize("file", sorted((ROOT / "schemas").iterdir()), ids=lambda file: file.name)
def test_each_schema_is_valid(file):
    assert Draft202012Validator.check_schema(json.loads(file.read_bytes())) is None


def test_a_new_policy_starts_with_what_most_people_need(vault):
    first, _, rest = (vault.path / "vaultbrain.yaml").read_text("utf-8").partition("# ----")
    assert list(yaml.safe_load(first)) == ["mode", "projects", "share", "review_in", "approvers"]
    assert yaml.safe_load(f"#{rest}")["verify_one_in"] == 10
