"""Lines that no proposal put there: a reviewer's own, and one that a widened rule left behind."""

import pytest

from tests.review.test_in_the_project import FILE, start
from tests.support.github import GitHubServer
from tests.support.reviews import succeed
from tests.support.rules import PNPM, add, listed, run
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
from vaultbrain.records.marked_block import END

DATES, MIGRATIONS, MONEY, TESTS, LOGGER = RULES[1:6]


@pytest.mark.slow
def test_a_line_that_an_approver_writes_is_a_rule(vault, github, monkeypatch):
    crew = Crew(vault, github, monkeypatch)
    both, _ = crew.state(f"{DATES}, and keep migrations reversible", PNPM)
    split = reworded(", and keep migrations reversible", f" <!-- {both} -->\n- {MIGRATIONS}")
    review(github, split, lambda text: f"{text}{MONEY} (never write `float(`)\n", method="rebase")
    crew.curate()
    assert crew.given() == sorted([DATES, MIGRATIONS, MONEY, PNPM])
    assert listed(vault)[MONEY]["approved"]["words"]["check"] == {"never_write": ["float("]}
    assert github.comments(1) == ["4 lines approved by `reviewer`."]
    for who, text in (("reviewer", TESTS), ("outsider", LOGGER)):
        edit_on(
            github,
            "main",
            SHEET,
            lambda old, text=text: f"{old}- {text} <!-- inst-1 -->\n",
            new_branch=who,
        )
        github.merge(github.open(who, "One more"), who=who)
    crew.curate()
    assert crew.given() == sorted([DATES, MIGRATIONS, MONEY, PNPM, TESTS])
    assert f"- {TESTS} <!-- {listed(vault)[TESTS]['id']} -->" in (vault.path / SHEET).read_text()
    crew.assert_at_rest()


@pytest.mark.slow
def test_an_old_rewording_does_not_bring_back_a_rule_that_was_removed(vault, github, monkeypatch):
    crew = Crew(vault, github, monkeypatch)
    crew.approve(DATES, PNPM)
    for branch, edit in (("a", reworded(DATES, "Use UTC")), ("b", without("Use UTC"))):
        edit_on(github, "main", SHEET, edit, new_branch=branch)
        github.merge(github.open(branch, "Tidy"))
        crew.curate()
    crew.curate()
    assert crew.given() == [PNPM]
    crew.assert_at_rest()


@pytest.mark.slow
def test_lines_in_a_project_are_added_followed_and_mended(vault, monkeypatch, tmp_path):
    with GitHubServer(tmp_path) as project:
        checkout = start(project, tmp_path)
        git(checkout, "config", "vaultbrain.project", "shop")
        monkeypatch.setenv("VAULTBRAIN_TOKEN", project.token)
        set_policy(vault, review_in="project", forge_api_url=project.api_url)

        def offer():
            done = cli("review", "open", vault=vault, cwd=checkout)
            assert done.returncode == 0, done.stderr
            return done.stderr

        def approved():
            return sorted(text for text, rule in listed(vault).items() if rule.get("approved"))

        pnpm = add(vault, PNPM)["id"]
        add(vault, "Indent Go with tabs")
        add(vault, MONEY, "--never-write", "float(", "--guard", "--path", "pay/**")
        offer()
        own = reworded(END, f"- Indent Make with tabs\r\n{END}\r\n\r\n- Ask in the chat")
        review(project, own, path=FILE)
        vault.heartbeat()
        assert approved() == ["Indent Go with tabs", "Indent Make with tabs", MONEY, PNPM]

        edit_on(project, "main", FILE, reworded("- Indent Go", "- Be kind\r\n- Indent Go"))
        edit_on(project, "main", FILE, lambda t: without("Indent Go")(t.replace("pay/**", "**")))
        succeed("review", "propose", pnpm, "--scope", "universal", vault=vault)
        succeed("review", "approve", pnpm, vault=vault)
        assert approved() == ["Indent Make with tabs", MONEY, PNPM]
        assert listed(vault)[MONEY]["approved"]["words"]["paths"] == ["pay/**"]

        run(vault, "edit", pnpm, "Use bun")
        succeed("review", "propose", pnpm, "--scope", "universal", vault=vault)
        succeed("review", "approve", pnpm, vault=vault)
        add(vault, DATES)
        assert f"still has {pnpm}" in offer()
        text = text_on(project, open_pull(project)["head"]["ref"], FILE)
        assert (PNPM in text, f"- Use bun <!-- {pnpm} -->\r\n" in text) == (False, True)
        review(project, path=FILE)
        assert "still has" not in offer()
        assert project.comments(2) == ["1 line approved by `reviewer`."]
        succeed("audit", "--online", vault=vault)
