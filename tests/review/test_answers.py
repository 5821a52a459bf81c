"""A decision that cannot be honoured is refused first, or answered."""

import pytest

from tests.review.test_in_the_project import FILE, start
from tests.support.gitea import until
from tests.support.github import GitHubServer
from tests.support.reviews import succeed
from tests.support.rules import PNPM, add, listed, run, told
from tests.support.sheets import (
    RULES,
    SHEET,
    Crew,
    edit_on,
    open_pull,
    review,
    reworded,
    text_on,
    without,
)
from tests.support.vaults import cli, git, set_policy

DATES, MIGRATIONS, MONEY = RULES[1:4]
UTC = "Write dates in UTC"


@pytest.fixture
def crew(vault, github, monkeypatch):
    return Crew(vault, github, monkeypatch)


def test_validate_refuses_what_would_have_no_effect(crew):
    crew.approve(DATES)
    rule, root = listed(crew.vault)[DATES]["path"], crew.vault.path
    slips = [
        (SHEET, "- Write", "<<<<<<< HEAD\n- Write", "conflict marker"),
        (SHEET, "-->\n", "-->\n=======\n", "conflict marker"),
        (SHEET, "-->\n", "-->\n- Go (never edit `.env`) (gaurded)\n", "misspelt"),
        (SHEET, "-->\n", "-->\n\nBe kind\n", "list item"),
        (SHEET, "-->\n", "-->\n- Be kind (for every project)\n", "its own project"),
        (SHEET, DATES, "Be kind (in)", "backticks"),
        (SHEET, "-->\n", "-->\n- Be kind (guarded)\n", "a guard needs a check"),
        (rule, "\nscope:", "\ngaurd: true\nscope:", "write guard"),
        (rule, "\nscope:", "\nnever_run: npm\nscope:", "under `check:`"),
        (rule, "\nscope:", "\nguard: true\nscope:", "a guard needs a check"),
        (rule, "\nscope:", "\naliases: [pnpm]\nscope:", None),
        (SHEET, "-->\n", "-->\n\n## More\n\n* Be kind (never run `a`) (guarded)\n", None),
    ]
    for path, old, new, message in slips:
        (root / path).write_text(reworded(old, new)((root / path).read_text()))
        git(root, "add", path)
        done = cli("validate", "--staged", vault=crew.vault)
        assert done.returncode == bool(message), (new, done.stdout + done.stderr)
        assert (message or "") in done.stdout + done.stderr
        git(root, "reset", "--hard")
    # The check of a pull request sees the slip once it is committed.
    (root / SHEET).write_text((root / SHEET).read_text() + "- Be kind (gaurded)\n")
    git(root, "commit", "--no-verify", "-am", "One more")
    done = cli("validate", vault=crew.vault)
    assert (done.returncode, f"{SHEET}:4" in done.stdout + done.stderr) == (1, True)


@pytest.mark.slow
def test_lines_of_an_ordinary_pull_request_are_answered_once(crew):
    [name] = crew.approve(PNPM)
    edit_on(crew.forge, "main", SHEET, lambda t: f"{t}- {DATES} (gaurded)\n", new_branch="a")
    crew.forge.merge(crew.forge.open("a", "One more"))
    assert "(gaurded)" in crew.curate().stderr
    edit_on(crew.forge, "main", SHEET, lambda t: f"# Rules\n\n- {MONEY}\n## End\n", new_branch="b")
    edit_on(crew.forge, "b", SHEET, without(MONEY))
    crew.forge.merge(crew.forge.open("b", "Tidy"), who="outsider")
    assert name in crew.curate().stderr
    assert crew.curate().stderr == ""
    [misspelt], [unapproved] = crew.forge.comments(2), crew.forge.comments(3)
    assert f"Line 4 (`- {DATES} (gaurded)`) is not in force" in misspelt
    assert (f"`{name}` stays in force" in unapproved, "approvers" in unapproved) == (True, True)
    assert crew.given() == [PNPM]


@pytest.mark.slow
def test_a_reopened_pull_request_counts_and_a_persons_branch_is_kept(crew):
    crew.state(DATES, MONEY)
    pull = open_pull(crew.forge)
    edit_on(crew.forge, branch := pull["head"]["ref"], SHEET, reworded(DATES, UTC))
    crew.forge.close(1)
    crew.curate()
    assert f"The branch `{branch}` holds a person's changes" in crew.forge.comments(1)[0]
    pull["state"] = "open"
    crew.curate()
    review(crew.forge, without(MONEY), method="squash")
    edit_on(crew.forge, branch, SHEET, lambda text: f"{text}- {MIGRATIONS}\n")
    crew.curate()
    assert crew.given() == [UTC]
    assert "1 line approved" in crew.forge.comments(1)[1]
    assert "were not merged" in crew.forge.comments(1)[1]
    assert MIGRATIONS in text_on(crew.forge, branch, SHEET)
    crew.assert_at_rest()


def test_a_pull_request_reopened_with_nothing_waiting_is_told_so_and_closed(crew):
    [name] = crew.state(DATES)
    pull = open_pull(crew.forge)
    edit_on(crew.forge, pull["head"]["ref"], SHEET, reworded(DATES, UTC))
    run(crew.vault, "remove", name)
    crew.curate()
    pull["state"] = "open"
    crew.curate()
    assert "Nothing here waits for review" in crew.forge.comments(1)[-1]
    assert (pull["state"], crew.given()) == ("closed", [])


@pytest.mark.slow
def test_a_project_that_deletes_a_moved_rule_ends_it(vault, monkeypatch, tmp_path):
    with GitHubServer(tmp_path) as project:
        checkout = start(project, tmp_path)
        git(checkout, "config", "vaultbrain.project", "shop")
        monkeypatch.setenv("VAULTBRAIN_TOKEN", project.token)
        set_policy(vault, review_in="project", forge_api_url=project.api_url)
        add(vault, PNPM)
        assert cli("review", "open", vault=vault, cwd=checkout).returncode == 0
        succeed("review", "approve", "shop", vault=vault)
        assert listed(vault)[PNPM]["approved"]
        add(vault, DATES)
        succeed("review", "propose", listed(vault)[PNPM]["id"], vault=vault)
        assert cli("review", "open", vault=vault, cwd=checkout).returncode == 0
        review(project, without(PNPM), path=FILE)
        assert cli("review", "open", vault=vault, cwd=checkout).returncode == 0
        assert [text for text, rule in listed(vault).items() if rule.get("approved")] == [DATES]
        assert "Taken out of force" in project.comments(2)[-1]
        succeed("audit", "--online", vault=vault)


@pytest.mark.slow
def test_a_pull_request_that_conflicts_makes_way_for_another(crew):
    [name] = crew.approve(DATES)
    run(crew.vault, "edit", name, "--path", "db")
    crew.state(MONEY)
    edit_on(crew.forge, "main", SHEET, lambda t: f"{t}- {MIGRATIONS}\n", new_branch="a")
    crew.forge.merge(crew.forge.open("a", "One more"))
    crew.curate()
    assert "conflict" in crew.forge.comments(2)[0]
    assert review(crew.forge) == 4
    crew.curate()
    assert crew.given() == sorted([DATES, MIGRATIONS, MONEY])
    assert listed(crew.reader)[DATES]["approved"]["words"]["paths"] == ["db"]
    crew.assert_at_rest()


@pytest.mark.forge
def test_auto_merge_approves_only_what_was_there_when_it_was_set(vault, gitea, monkeypatch):
    forge = gitea.new_repository()
    crew = Crew(vault, forge, monkeypatch)
    protection = {"rule_name": "main", "enable_push": True, "enable_status_check": True}
    protection["status_check_contexts"] = ["check"]
    gitea.api("POST", f"{forge.root}/branch_protections", protection)
    crew.state(DATES)
    forge.merge(1, merge_when_checks_succeed=True)
    crew.state(MONEY)
    head = open_pull(forge)["head"]["sha"]
    gitea.api("POST", f"{forge.root}/statuses/{head}", {"context": "check", "state": "success"})
    until(lambda: forge.pulls()[0]["merged"], "the auto-merge")
    crew.curate()
    assert crew.given() == [DATES]
    assert forge.comments(1) == [
        "**Waiting for the next pull request:** 1 more rule.",
        "1 line approved by `reviewer`.",
    ]
    assert open_pull(forge)["title"] == f"shop: add 1 rule: {MONEY}"


@pytest.mark.slow
def test_an_author_is_told_once_and_chooses(crew):
    author = crew.member("author")
    dates, migrations, money = (add(author, text)["id"] for text in (DATES, MIGRATIONS, MONEY))
    succeed("sync", vault=author)
    crew.curate()
    review(crew.forge, reworded(DATES, UTC), without(MIGRATIONS), without(MONEY))
    crew.curate()
    said = succeed("sync", vault=author).stdout
    assert (f'declined your "{MONEY}"' in said, f'reworded your "{DATES}"' in said) == (True, True)
    crew.state(PNPM)
    assert (
        "your"
        not in succeed("sync", vault=author).stdout + succeed("sync", vault=crew.reader).stdout
    )
    reasons = {each["id"]: each["reason"] for each in run(author, "review")}
    assert reasons == {dates: "reworded", migrations: "declined", money: "declined"}
    assert run(author, "review", "--drop", money, "--personal", migrations, "--drop", dates) == []
    assert sorted(told(author)) == [MIGRATIONS, UTC]
    assert listed(author)[MIGRATIONS]["personal"]
    assert cli("rules", "review", "--drop", dates, vault=author).returncode == 1


def test_lines_that_may_be_one_rule_are_marked(crew):
    [dates] = crew.approve(DATES)
    add(crew.vault, "Leave the lock file alone", "--never-edit", "uv.lock")
    add(crew.vault, "Pins change only by upgrade", "--never-edit", "uv.lock")
    crew.state("Write ISO 8601 dates in logs too", MONEY)
    rows = [row for row in open_pull(crew.forge)["body"].splitlines() if row.startswith("- ")]
    assert {row.split("`")[1]: row.partition("**similar to** ")[2] for row in rows} == {
        "Leave the lock file alone": "`Pins change only by upgrade`",
        "Pins change only by upgrade": "`Leave the lock file alone`",
        "Write ISO 8601 dates in logs too": f"`{dates}`",
        MONEY: "",
    }
