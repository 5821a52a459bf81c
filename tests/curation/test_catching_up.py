"""People's edits survive catching up, whatever the shape of the commits that hold them."""

import re
import shlex

import pytest

from tests.support.copied import copied_fixture
from tests.support.teams import assert_audit_passes
from tests.support.vaults import (
    INSTINCT,
    cli,
    cli_json,
    commit,
    edit,
    fields,
    git,
    set_policy,
    teach,
    write,
)
from vaultbrain import Vault

NOTE = "04_Knowledge/note.md"
WHY = "\nWhy: the lockfile.\n"


@copied_fixture
def desk(vault, tmp_path):
    """A second machine of the solo `vault`'s owner."""
    write(vault, NOTE, "first\n\n\nlast\n")
    commit(vault)
    git(tmp_path, "clone", "--bare", str(vault.path), "remote.git")
    git(vault.path, "remote", "add", "origin", str(tmp_path / "remote.git"))
    git(vault.path, "push", "-u", "origin", "main")
    return Vault.open(cli_json("join", tmp_path / "remote.git", tmp_path / "desk")["path"])


def curated_rule(vault, text="Use pnpm, not npm", *options):
    name = cli_json("rules", "add", text, "--project", "shop", vault=vault)["id"]
    cli_json("heartbeat", *options, vault=vault)
    return name, f"05_Auto_Learning/rules/{name[-6:-4]}/{name}.md"


def read(vault, path):
    return (vault.path / path).read_text()


def amend(vault):
    git(vault.path, "commit", "--no-verify", "-a", "--amend", "--no-edit")


def amend_long_ago(vault):
    amend(vault)
    git(vault.path, "reflog", "expire", "--expire=now", "--all")
    git(vault.path, "gc", "--prune=now")


def squash(vault):
    commit(vault)
    git(vault.path, "reset", "--soft", "origin/main")
    commit(vault, "All of it")


def merge_taking_theirs(vault):
    commit(vault)
    git(vault.path, "pull", "--no-rebase", "--no-edit", "-X", "theirs")


@pytest.mark.parametrize(
    "shape", [commit, amend, amend_long_ago, squash, merge_taking_theirs, lambda _: None]
)
@pytest.mark.slow
def test_an_edit_on_top_of_an_unpushed_run(vault, desk, shape):
    name, path = curated_rule(vault)
    cli_json("rules", "edit", name, "Use pnpm 8", vault=vault)
    vault.heartbeat()
    edit(vault, path, "rule: Use pnpm 8", "rule: Use pnpm 9 # pinned\nowner: platform")
    write(vault, path, read(vault, path) + WHY)
    edit(vault, NOTE, "first", "mine")
    other, _ = curated_rule(desk, "Write tests with pytest", "--push")
    shape(vault)
    cli_json("heartbeat", "--push", vault=vault)
    assert "rule: Use pnpm 9 # pinned\nowner: platform" in read(vault, path)
    assert read(vault, path).endswith(WHY) and read(vault, NOTE).startswith("mine")
    assert {r["id"] for r in cli_json("rules", "list", "--project", "shop", vault=vault)} == {
        name,
        other,
    }
    assert git(vault.path, "for-each-ref", "refs/vaultbrain/") == ""
    assert cli("validate", vault=vault).returncode == 0
    assert_audit_passes(vault)


@pytest.mark.parametrize("pulled", [False, True])
def test_an_edit_amended_into_a_run_that_was_pushed_already(vault, desk, pulled):
    _, path = curated_rule(desk, "Use pnpm, not npm", "--push")
    git(vault.path, "pull")
    write(vault, path, edited := read(vault, path) + WHY)
    amend(vault)
    if pulled:
        git(vault.path, "pull", "--no-rebase", "--no-edit", "-X", "ours")
    cli_json("heartbeat", "--push", vault=vault)
    assert read(vault, path) == edited
    assert_audit_passes(vault)


def test_a_member_stays_behind_until_the_curator_has_made_the_edited_rule(team):
    one = team.member("one")
    _, path = curated_rule(one)
    write(one, path, read(one, path) + WHY)
    commit(one, "Say why")
    said = cli("sync", vault=one).stdout
    assert path in said and "git push" not in said
    team.curate()
    assert cli_json("sync", vault=one)["waiting_edits"] == []
    assert git(one.path, "log", "--format=%an %s", "origin/main..") == "Test Say why"
    assert read(one, path).endswith(WHY)


@pytest.mark.slow
def test_an_edit_follows_its_rule_into_a_twin_or_is_set_aside(team):
    one = team.member("one")
    _, twin = curated_rule(team.curator, "Use pnpm, not npm!", "--push")
    _, path = curated_rule(one)
    write(one, path, read(one, path) + WHY)
    commit(one)
    team.curate(one)
    assert read(one, twin).endswith(WHY)

    _, path = curated_rule(one, "Write tests with pytest")
    write(one, path, read(one, path) + WHY)
    commit(one)
    set_policy(team.curator, projects=["blog"])
    git(team.curator.path, "push")
    place = cli_json("sync", vault=one)["set_aside"][-1].rpartition(" see ")[2]
    assert read(one, place).endswith(WHY)


@pytest.mark.parametrize("side", ["mine", "theirs"])
def test_the_cure_for_a_clash_keeps_all_that_does_not_clash(vault, desk, side):
    write(desk, NOTE, "theirs\n\n\nlast\n")
    commit(desk)
    git(desk.path, "push")
    _, path = curated_rule(vault)
    write(vault, path, read(vault, path) + WHY)
    write(vault, NOTE, "mine\n\n\nthe end\n")
    commit(vault)
    said = cli("heartbeat", "--push", vault=vault).stderr
    assert "edited both" in cli("doctor", vault=vault).stdout
    assert cli(*shlex.split(re.search(f"`vaultbrain ([^`]+ {side})`", said)[1])).returncode == 0
    assert read(vault, NOTE) == f"{side}\n\n\nthe end\n" and read(vault, path).endswith(WHY)
    assert "edited both" not in cli("doctor", vault=vault).stdout


def test_a_conflict_that_a_merge_settled_does_not_return(vault, desk):
    for clone, word in ((desk, "theirs"), (vault, "mine")):
        edit(clone, NOTE, "first", word)
        commit(clone)
    git(desk.path, "push")
    git(vault.path, "pull", "--no-rebase", check=False)
    assert "`git merge --abort`" in cli("sync", vault=vault).stderr
    write(vault, NOTE, "both\n\n\nlast\n")
    commit(vault)
    git(desk.path, "mv", NOTE, renamed := "04_Knowledge/renamed.md")
    commit(desk)
    git(desk.path, "push")
    cli_json("sync", vault=vault)
    assert (read(vault, renamed), (vault.path / NOTE).exists()) == ("both\n\n\nlast\n", False)


def test_two_peoples_comments_keys_and_list_items_all_stand(vault, desk):
    teach(vault)
    for clone in (vault, desk):
        cli_json("heartbeat", "--push", vault=clone)
    edit(desk, INSTINCT, "aliases: []", "# Ask the compiler team.\naliases: [theirs]")
    commit(desk)
    git(desk.path, "push")
    edit(vault, INSTINCT, "aliases: []", "aliases: [mine]\nowner: platform")
    commit(vault)
    cli_json("sync", vault=vault)
    assert "# Ask the compiler team." in read(vault, INSTINCT)
    assert (fields(vault)["aliases"], fields(vault)["owner"]) == (["theirs", "mine"], "platform")


@pytest.mark.parametrize(
    ("mine", "theirs", "keep"), [("todo", "todo/a.md", "theirs"), ("todo/a.md", "todo", "mine")]
)
def test_a_file_and_a_folder_of_one_name_clash(vault, desk, mine, theirs, keep):
    write(desk, theirs, "theirs")
    commit(desk)
    git(desk.path, "push")
    write(vault, mine, "mine")
    commit(vault)
    assert f"{mine} was edited both here" in cli("sync", vault=vault).stderr
    cli_json("sync", "--keep", keep, vault=vault)
    assert (read(vault, "todo/a.md"), git(vault.path, "status", "--porcelain")) == (keep, "")


def test_an_uncommitted_edit_follows_its_rule_to_the_archive_and_a_clash_is_told(vault, desk):
    name, path = curated_rule(vault, "Use pnpm, not npm", "--push")
    cli_json("sync", vault=desk)
    edit(vault, path, "rule: Use pnpm", "rule: Prefer pnpm")
    cli_json("rules", "edit", name, "Use bun", vault=desk)
    cli_json("heartbeat", "--push", vault=desk)  # Else the removal would keep the edit back.
    cli_json("rules", "remove", name, vault=desk)
    cli_json("heartbeat", "--push", vault=desk)
    assert "stands in place of" in cli("sync", vault=vault).stderr
    archived = path.replace("rules/", "rules/_archive/")
    assert git(vault.path, "status", "--porcelain") == f"M {archived}"
    assert fields(vault, archived)["rule"] == "Prefer pnpm, not npm"
    assert cli("validate", vault=vault).returncode == 0


def test_a_run_that_was_rebased_over_a_policy_change_and_pushed_passes_audit(vault, desk):
    set_policy(desk, context_budget=5000)
    git(desk.path, "push")
    set_policy(vault, rule_start_stated=0.8)
    curated_rule(vault)
    git(vault.path, "pull", "--rebase")
    git(vault.path, "push")
    assert_audit_passes(vault)
    manifest = "06_Activity_Feed/runs/0000/0000001.json"
    edit(vault, manifest, '"context_budget": 4000', '"context_budget": 4500')
    amend(vault)
    assert "not run under its" in cli("audit", vault=vault).stdout


@pytest.mark.slow
def test_an_approval_that_was_given_offline_outlives_its_run(vault, desk):
    git(vault.path, "remote", "rename", "origin", "kept")
    git(vault.path, "config", "remote.kept.url", "nowhere")
    teach(vault)
    vault.heartbeat()
    proposal = cli_json("review", "propose", "backend-to-rust-fixer", vault=vault)["id"]
    cli_json("review", "approve", proposal, vault=vault)
    curated_rule(desk, "Write tests with pytest", "--push")
    git(vault.path, "config", "remote.kept.url", git(desk.path, "remote", "get-url", "origin"))
    cli_json("heartbeat", "--push", vault=vault)
    assert fields(vault)["approved"]["by"] == proposal
    assert_audit_passes(vault)
