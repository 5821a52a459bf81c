"""Bare `vaultbrain`, `list` and `stats`, for someone who has only rules."""

import os
import re
import shlex

import pytest

from tests.support.report_vaults import use
from tests.support.rules import NPM, PNPM, add
from tests.support.shop import make_shop
from tests.support.vaults import cli, cli_json, commit, set_policy, teach, write
from vaultbrain.commands import Flags, flags
from vaultbrain.commands.main import main


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("VAULTBRAIN_PROJECT", "shop")
    monkeypatch.chdir(folder := make_shop(tmp_path / "shop"))
    return folder


def status(*options):
    """What it prints, and the next step's words after `vaultbrain`."""
    done = cli(*options)
    assert done.returncode == 0, done.stderr
    return done.stdout, shlex.split(re.search(r"\nNext: .*\n  (.*)", done.stdout)[1])[1:]


def test_each_state_has_its_next_step(vault, shop):
    assert status()[1] == ["connect"]
    shown, step = status("--vault", vault.path)
    assert ("none connected" in shown, step) == (True, ["connect", "--vault", str(vault.path)])
    cli_json(*step, "claude-code")
    shown, step = status()
    assert (re.search("Rules +none yet", shown) and step) == ["rules", "add", PNPM]
    (shop / "AGENTS.md").write_text("- Keep migrations reversible.\n")
    assert status()[1] == ["check", "--guide"]

    use(vault, add(vault)["id"], "given", 2)
    add(vault, "Call me captain", "--personal")
    shown, step = status()
    assert re.search("Rules +2 given to agents here\nUsage +given 2\nPersonal.*: 1 rule", shown)
    assert ("Nothing needs you." in shown, step) == (True, ["dashboard", "--open"])

    add(vault, NPM)
    add(vault, "Quote with apostrophes", "--source", "suggestion", project="blog")
    shown, step = status()
    assert "Needs a person: 1" in shown
    assert "Also waiting: 1 in other projects" in shown
    cli_json(*step)
    found = cli_json()
    assert (found["waiting"], found["waiting_elsewhere"], found["rules"]) == ([], 1, 2)
    assert len(cli_json(cwd=vault.path)["waiting"]) == 1


def test_the_next_step_keeps_the_spaces_in_a_path(shop, tmp_path):
    cli_json("init", path := tmp_path / "two  spaces")
    assert status("--vault", path)[1] == ["connect", "--vault", str(path)]


def test_a_rule_whose_paths_are_gone_is_raised_in_its_checkout(vault, shop):
    add(vault, "Keep migrations reversible", "--path", "db/migrations")
    (item,) = cli_json(vault=vault)["waiting"]
    assert item["lines"] == ["No file is in db/migrations."]
    cli_json(*shlex.split(item["actions"][0]["command"])[1:], vault=vault)
    assert cli_json(vault=vault)["waiting"] == []


def test_trouble_comes_before_all_else(vault, shop, tmp_path):
    cli_json("connect", "claude-code", "--vault", vault.path)
    set_policy(vault, ignored_projects=["shop"])
    assert "Nothing is learned here" in status()[0]
    write(vault, "vaultbrain.yaml", "mode: [\n")
    commit(vault)
    assert "Next: The policy cannot be read" in status()[0]
    vault.path.rename(tmp_path / "moved")
    assert f"There is no vault at {vault.path}" in status()[0]
    assert not vault.path.exists()


def test_a_vault_of_a_later_format_has_a_next_step(vault):
    set_policy(vault, format=99)
    assert "later release" in cli_json(cwd=vault.path)["next"]["label"]


def test_list_and_stats_lead_with_rules(vault):
    assert "No rules yet" in cli("list", vault=vault).stdout
    use(vault, add(vault)["id"], "given", 2)
    add(vault, "Write dates in ISO 8601", "--everywhere", project="blog")
    vault.heartbeat()
    overview = (vault.path / "05_Auto_Learning/Overview.md").read_text("utf-8")
    listed, figures = (cli(command, vault=vault).stdout for command in ("list", "stats"))
    assert listed == cli("rules", "list", vault=vault).stdout
    assert re.match("Rules +2 in force\nUsage +given 2\n", figures)
    assert not re.search("dispatch|instinct|strategy", listed + figures + overview, re.IGNORECASE)
    assert vault.stats()["rules"]["perProject"] == {"blog": 1, "shop": 2}
    assert PNPM not in cli("list", "--project", "blog", vault=vault).stdout
    assert cli_json("list", vault=vault) == []

    teach(vault)
    vault.heartbeat()
    assert re.search(f"{PNPM}.*rust-fixer", cli("list", vault=vault).stdout, re.DOTALL)
    assert PNPM not in cli("list", "--agent", "backend", vault=vault).stdout
    assert [each["god"] for each in cli_json("list", vault=vault)] == ["backend"]


def test_a_printed_path_keeps_its_spaces(tmp_path):
    path = tmp_path / "two  spaces"
    assert f"Made a solo vault in {path}." in cli("init", path).stdout


@pytest.mark.parametrize("words", [("--vault", "V", "list", "--json"), ("list", "--vault", "V")])
def test_a_command_leaves_nothing_for_the_next_in_the_same_process(vault, words):
    environment = dict(os.environ)
    with pytest.raises(SystemExit, match="0"):
        main([str(vault.path) if word == "V" else word for word in words])
    assert (dict(os.environ), flags) == (environment, Flags())
