"""`review_in: project`: the pull request changes the marked block of the project's own file."""

from pathlib import Path

import pytest

from tests.support.github import GitHubServer
from tests.support.reviews import proposals, succeed
from tests.support.rules import PNPM, add, listed, run
from tests.support.sheets import (
    RULES,
    Crew,
    edit_on,
    open_pull,
    review,
    reworded,
    text_on,
    without,
)
from tests.support.vaults import cli, cli_json, git, set_policy
from vaultbrain.records.marked_block import BEGIN, END
from vaultbrain.records.spelling import normalise_project
from vaultbrain.store.location import open_location

DATES, MIGRATIONS, MONEY, TESTS, LOGGER = RULES[1:6]
UTC, CENTS = "Write dates in UTC, as ISO 8601", "Store money as whole cents"
ABOVE, BELOW = "\ufeff# Shop\r\n\r\nRun `make`.\n", "\r\n## Releases\r\nBy tag."
FILE = "AGENTS.md"


def start(project, folder, link=False):
    """Give the project its first commit, and return a checkout."""
    git(folder, "init", "shop")
    checkout = folder / "shop"
    (checkout / ("CLAUDE.md" if link else FILE)).write_bytes(ABOVE.encode())
    if link:
        (checkout / FILE).symlink_to("CLAUDE.md")
    git(checkout, "add", "-A")
    git(checkout, "commit", "-m", "Start")
    git(checkout, "remote", "add", "origin", project.url("reviewer"))
    git(checkout, "push", "-u", "origin", "main")
    project.await_first_push()
    return checkout


def three_batches(project, name, vault, curate):
    """With hand edits between them, and a rule that comes while the second is open."""
    names = {
        text: add(vault, text, project=name)["id"] for text in (PNPM, DATES, MIGRATIONS, MONEY)
    }
    curate()
    review(project, reworded(DATES, UTC), without(MIGRATIONS), path=FILE, method="rebase")
    curate()
    edit_on(project, "main", FILE, lambda t: t.replace(END, f"- Be kind\r\n{END}") + BELOW)
    edit_on(project, "main", FILE, reworded(MONEY, CENTS))
    add(vault, TESTS, project=name)
    run(vault, "remove", names[PNPM])
    curate()
    edit_on(project, open_pull(project)["head"]["ref"], FILE, reworded(TESTS, "Name tests well"))
    add(vault, LOGGER, project=name)
    curate()
    review(project, path=FILE, method="squash")
    curate()
    edit_on(project, "main", FILE, reworded("Be kind", "Be kind in reviews"))
    curate()
    review(project, path=FILE)
    curate()
    text = text_on(project, "main", FILE)
    above, block, below = text.replace(END, BEGIN).split(BEGIN)
    assert (above, below) == (ABOVE + "\r\n", "\r\n" + BELOW)
    lines = [line[2:].split(" <!--")[0] for line in block.split("\r\n") if line.startswith("- ")]
    approved = sorted([UTC, CENTS, "Name tests well", LOGGER])
    assert sorted(lines) == sorted([*approved, "Be kind in reviews"])
    assert sorted(text for text, rule in listed(vault).items() if rule.get("approved")) == approved
    assert [pull["state"] for pull in project.pulls()] == ["closed"] * len(project.pulls())
    succeed("audit", "--online", vault=vault)
    return approved


def succeed_in(checkout, vault, *args):
    done = cli(*args, vault=vault, cwd=checkout)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.forge
def test_from_a_team_vault(vault, gitea, monkeypatch, tmp_path):
    project = gitea.new_repository()
    start(project, tmp_path)
    name = normalise_project(project.url())
    # As in a workflow: the project's address holds no credentials, so Git must get the token.
    monkeypatch.setenv("GITHUB_SERVER_URL", gitea.url)
    crew = Crew(vault, gitea.new_repository(), monkeypatch, projects=[name], review_in="project")
    approved = three_batches(project, name, vault, crew.curate)
    assert (crew.given(name), crew.forge.pulls()) == (approved, [])

    run(vault, "remove", listed(vault)[UTC]["id"])
    crew.curate()
    review(project, path=FILE, who="outsider")
    crew.curate()
    assert crew.given(name) == approved
    crew.assert_at_rest()


@pytest.mark.forge
def test_from_a_solo_vault_with_no_remote(vault, gitea, monkeypatch, tmp_path):
    project = gitea.new_repository()
    checkout = start(project, tmp_path)
    monkeypatch.setenv("VAULTBRAIN_TOKEN", project.token)
    name = normalise_project(project.url())
    three_batches(project, name, vault, lambda: succeed_in(checkout, vault, "review", "open"))


def test_a_solo_vault_asks_only_when_told_to_and_follows_a_link(vault, monkeypatch, tmp_path):
    with GitHubServer(tmp_path) as project:
        checkout = start(project, tmp_path, link=True)
        git(checkout, "config", "vaultbrain.project", "shop")
        monkeypatch.setenv("VAULTBRAIN_TOKEN", project.token)
        set_policy(vault, review_in="project", forge_api_url=project.api_url)
        add(vault, PNPM)
        add(vault, DATES)
        add(vault, MONEY, project="blog")
        vault.heartbeat()
        assert proposals(vault) == []
        assert "in the checkout" in cli("review", "open", vault=vault, cwd=tmp_path).stderr
        opened = cli_json("review", "open", vault=vault, cwd=checkout)
        assert [each["url"] for each in opened] == [open_pull(project)["html_url"]] * 2
        review(project, path="CLAUDE.md")
        vault.heartbeat()
        edit_on(project, "main", "CLAUDE.md", without(DATES))
        edit_on(project, "main", "CLAUDE.md", reworded(" <!-- inst", " (guarded) <!-- inst"))
        vault.heartbeat()
        assert "guard" not in listed(vault)[PNPM]["approved"]["words"]
        assert "approved" not in listed(vault)[DATES]
        assert cli_json("review", "open", vault=vault, cwd=checkout) == []
        succeed("audit", "--online", vault=vault)


def test_a_new_address_is_printed_once_and_a_checkout_noted_in_a_file_is_kept(
    vault, monkeypatch, tmp_path
):
    with GitHubServer(tmp_path) as project:
        checkout = start(project, tmp_path)
        monkeypatch.setenv("VAULTBRAIN_TOKEN", project.token)
        set_policy(vault, review_in="project", forge_api_url=project.api_url)
        add(vault, PNPM)
        location = open_location(vault.path)
        Path(location.local("state-key")).unlink(missing_ok=True)
        Path(location.local("checkouts")).mkdir()
        Path(location.local("checkouts", "shop")).write_bytes(bytes(checkout))
        for _ in range(2):
            said = succeed_in(tmp_path, vault, "review", "open").stdout
            assert said.count(open_pull(project)["html_url"]) == 1


def test_a_checkout_with_no_rules_does_not_become_an_address(vault, monkeypatch, tmp_path):
    """Else a rule that merely names the project would have the token sent to its host."""
    with GitHubServer(tmp_path) as project:
        checkout = start(project, tmp_path)
        git(checkout, "config", "vaultbrain.project", "shop")
        monkeypatch.setenv("VAULTBRAIN_TOKEN", project.token)
        set_policy(vault, review_in="project", forge_api_url=project.api_url)
        succeed_in(checkout, vault, "review", "open")
        add(vault, PNPM)
        assert "in the checkout" in cli("review", "open", vault=vault, cwd=tmp_path).stderr
        assert project.requests == []
