"""What a pull request tells its reviewer, and what it costs the vault and the project."""

import pytest

from tests.support.github import GitHubServer
from tests.support.rules import PNPM, add
from tests.support.sheets import RULES, Crew, open_pull, project_with_a_past, review, without
from tests.support.vaults import git
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.review.proposals import Claim


@pytest.mark.slow
def test_a_reviewer_is_told_who_what_it_meets_and_what_waits(vault, github, monkeypatch, tmp_path):
    remotes = {"shop": str(project_with_a_past(tmp_path))}
    crew = Crew(vault, github, monkeypatch, project_remotes=remotes)
    git(crew.reader.path, "config", "user.name", "Second @Member")
    add(crew.reader, PNPM)
    crew.given()
    add(vault, RULES[2], "--path", "db/**", "--path", "src/**")
    add(vault, RULES[5], "--never-write", "console.log(")
    crew.state(RULES[3])
    body = open_pull(github)["body"]
    assert f"`{PNPM}` · by `Second @Member` · once" in body
    assert "**opposes** `CLAUDE.md:3` `Use npm, not pnpm`" in body
    assert "**opposes** ↓" in body
    assert "**repeats** `CLAUDE.md:4`" in body
    assert "**no file matches** `db/**`\n" in body
    assert "**would have fired 7 times**, in 2 of the last 4 commits" in body
    assert body.count("- at `") == 5
    assert "`src/pay.ts:1` `console.log(order)`" in body

    crew.state(*RULES[6:8])
    crew.curate()
    assert github.comments(1) == ["**Waiting for the next pull request:** 2 more rules."]
    review(github, without(RULES[3]))
    crew.curate()
    subjects = git(vault.path, "log", "--format=%s", "--grep=^Vaultbrain-Stage: [sp][er][to]")
    assert [line for line in subjects.splitlines() if not line.startswith("List")] == [
        "Promote 3 rules, decline 1 in shop",
        "Propose 2 rules in shop",
        "Propose 4 rules in shop",
    ]
    crew.assert_at_rest()


def test_a_projects_ruleset_is_named_and_its_files_stay_unfetched(
    vault, github, monkeypatch, tmp_path
):
    root = project_with_a_past(tmp_path)
    git(root, "push", github.url(), "HEAD:main")
    git(github.bare, "config", "uploadpack.allowFilter", "true")
    github.rules = [{"type": "required_signatures"}, {"type": "deletion"}]
    with GitHubServer(tmp_path / "vaults") as home:
        settings = {"project_remotes": {"shop": github.url()}, "forge_api_url": github.api_url}
        Crew(vault, home, monkeypatch, review_in="project", **settings).state(PNPM)
    assert "A ruleset here requires signed commits.**" in open_pull(github)["body"]
    [clone] = vault.path.glob(".git/**/projects/*/.git")
    stored = git(clone, "cat-file", "--batch-all-objects", "--batch-check")
    assert git(root, "rev-parse", "HEAD:CLAUDE.md") in stored
    assert git(root, "rev-parse", "HEAD:logo.txt") not in stored


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("Use tabs (in)", {}),
        ("Use tabs (never run)", {}),
        ("Use tabs (in) (in `a`)", {}),
        ("Use tabs (guarded `x`)", {"guard": True}),
        ("Use tabs (in `a`) (in `b`)", {"paths": ["a"]}),
        (
            "Use tabs (never run `a`) (except run `a b`)",
            {"rule": "Use tabs (except run `a b`)", "check": {"never_run": ["a"]}},
        ),
    ],
)
def test_a_line_that_was_merged_in_format_2_still_holds_its_words(line, words):
    claim = Claim("rule", "inst-1", "project", {}, "", {"rule": "Use tabs"} | words, {})
    assert SUBJECTS.listing.grants(line, claim)
    assert not SUBJECTS.listing.grants(line.replace("tabs", "spaces"), claim)
