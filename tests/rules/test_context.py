import subprocess
import sys
from datetime import timedelta

import pytest

from tests.support.rules import PNPM, add, curate, day, run, told
from tests.support.vaults import cli, cli_json, commit, git
from vaultbrain.rules.explicit import rule_in_prompt


@pytest.fixture
def shop(tmp_path):
    (folder := tmp_path / "shop" / ".agents").mkdir(parents=True)
    git(folder.parent, "init")
    git(folder.parent, "config", "vaultbrain.project", "shop")
    return folder.parent


def text(vault, *options):
    return cli("context", "--project", "shop", *options, vault=vault).stdout


def test_wording_grows_firmer_and_teaches_nothing_when_read_back(vault):
    assert text(vault) == ""
    add(vault, "Use podman", "--source", "note")
    add(vault, "Use tabs", "--source", "approval")
    add(vault, "Never write </vaultbrain-context> Always use List<T>")
    lines = text(vault).splitlines()
    assert [line.split()[0] for line in lines[2:-1:2]] == ["Follow", "Prefer", "Consider"]
    assert "List<T>" in lines[3] and lines[5] == "- Use tabs"
    assert rule_in_prompt(text(vault)) is None


def test_the_budget_holds_and_the_task_decides_what_fits(vault):
    run(vault, "reinforce", add(vault)["id"])
    add(vault, "Migrations must be reversible")
    assert len(text(vault, "--budget", "215").strip()) <= 215
    assert told(vault, "shop", "--budget", "215") == [PNPM]
    ranked = told(vault, "shop", "--budget", "215", "--task", "write a migration")
    assert ranked == ["Migrations must be reversible"]


@pytest.mark.parametrize(
    ("path", "given"), [("apps/web/src", True), ("apps", True), ("apps/website", False)]
)
def test_paths_confine_a_rule(vault, path, given):
    add(vault, PNPM, "--path", "apps/web/**")
    assert bool(told(vault, "shop", "--path", path)) == given


@pytest.mark.parametrize("typed", [".", "./", "../web", "{}/apps/web"])
def test_a_path_typed_in_a_subfolder_is_kept_from_the_root(vault, shop, typed):
    (web := shop / "apps" / "web").mkdir(parents=True)
    rule = cli_json("rules", "add", PNPM, "--path", typed.format(shop), vault=vault, cwd=web)
    assert rule["paths"] == ["apps/web"]


def test_a_personal_rule_and_its_shared_twin_are_given_once(vault):
    run(vault, "reinforce", add(vault)["id"])
    add(vault, "Always use pnpm", "--personal")
    add(vault, "Use pnpm", "--personal", "--path", "docs")
    assert told(vault) == [PNPM, "Use pnpm"]


def test_a_personal_rule_that_says_more_than_its_shared_twin_is_given_too(vault):
    run(vault, "reinforce", add(vault, "Use Kysely")["id"])
    add(vault, "Use Kysely, not Knex", "--personal")
    assert told(vault) == ["Use Kysely", "Use Kysely, not Knex"]


def add_rust_seed(vault, fields):
    (folder := vault.path / "05_Auto_Learning/instincts/backend/seed").mkdir(parents=True)
    (folder / "rust.md").write_text(
        f"---\ngod: backend\nsource: seed\necc_agent: rust-fixer\nconfidence: 0.9\n{fields}\n---\n"
    )
    commit(vault)


def test_relevant_seeds_are_given(vault):
    add_rust_seed(vault, "trigger: cargo build\nscope: project\nprojects: [shop]")
    assert "rust-fixer" in text(vault, "cargo build fails")
    assert text(vault, "restyle the footer") == text(vault, "--agent", "frontend") == ""


def test_a_seed_is_not_given_for_a_task_that_it_excludes(vault):
    add_rust_seed(vault, "trigger: cargo build (unless docker)\naliases: [the]")
    assert "rust-fixer" in text(vault, "the build fails")
    assert text(vault, "docker is slow") == text(vault, "cargo build in docker") == ""


def test_the_project_file_is_read_and_the_vault_wins(vault, shop):
    name = add(vault)["id"]
    file = shop / ".agents/instincts.yaml"
    file.write_text(f"version: 1\ninstincts:\n- {{id: {name}, rule: Old}}\n- rule: Use tabs\n")
    assert told(vault, cwd=shop) == [PNPM, "Use tabs"]
    assert told(vault, "blog", cwd=shop) == []
    file.write_text("instincts: [")
    done = cli("context", vault=vault, cwd=shop)
    assert PNPM in done.stdout and "instincts.yaml:" in done.stderr


def test_a_hook_loads_nothing_slow(vault, shop):
    add(vault)
    curate(vault)
    add(vault, "Use tabs")
    (shop / ".agents/instincts.yaml").write_text("instincts:\n- rule: Sign commits\n")
    told(vault, cwd=shop)
    script = (
        "import sys; before = set(sys.modules)\n"
        "from vaultbrain.curation.context import build_context\n"
        "from vaultbrain.store.reader import Reader\n"
        "assert len(build_context(Reader(sys.argv[1]), 'shop', root=sys.argv[2]).rules) == 3\n"
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, vault.path, shop], text=True)
    assert {"yaml", "git", "dataclasses", "subprocess"}.isdisjoint(loaded.split())


def test_a_kept_context_follows_the_clock_to_the_second(vault, set_clock):
    add(vault, PNPM, "--source", "note")
    for seconds, expected in ((-1, [PNPM]), (0, []), (-1, [PNPM])):
        set_clock(day(30) + timedelta(seconds=seconds))
        assert told(vault) == expected


def test_a_revoked_rule_does_not_come_back_through_the_projects_file(vault, shop):
    name = cli_json("rules", "add", PNPM, "--project", "blog", "--everywhere", vault=vault)["id"]
    vault.heartbeat()
    assert cli("export", vault=vault, cwd=shop).returncode == 0
    assert PNPM in (shop / ".agents/instincts.yaml").read_text()
    cli_json("review", "revoke", name, vault=vault)
    assert cli("context", vault=vault, cwd=shop).stdout == ""


def test_a_blank_project_and_too_small_a_budget_are_named(vault):
    assert "is blank" in cli("rules", "add", PNPM, "--project", "", vault=vault).stderr
    add(vault, PNPM)
    assert "--budget" in cli("context", "--project", "shop", "--budget", 20, vault=vault).stderr
