import pytest

from vaultbrain.learning.rules.meaning import CONTRADICTS, REPEATS, Meaning, relation

PAIRS = [
    *(
        ("Use pnpm, not npm", new, REPEATS)
        for new in [
            "use pnpm instead of npm.",
            "Always use pnpm",
            "Never use npm",
            "Don't use npm, use pnpm",
            "Prefer pnpm over npm",
            "We use pnpm in this repo",
            "Use pnpm for package management",
            "Install dependencies with pnpm rather than npm",
            "Instead of npm, use `pnpm`",
            "pnpm, not npm",
            "Use pnpm to install packages",
            "Always use pnpm here, never npm",
            "Use pnpm because it is faster",
        ]
    ),
    *(
        ("Use pnpm, not npm", new, CONTRADICTS)
        for new in [
            "Use npm, not pnpm",
            "Never use pnpm",
            "Use yarn",
            "Use npm",
            "Stop using pnpm; use bun",
            "Don't use pnpm, npm only",
        ]
    ),
    *(
        ("Use pnpm, not npm", new, None)
        for new in [
            "Use uv, not pip",
            "Never use yarn",
            "Use npm in the legacy folder",
            "Commit the pnpm lockfile",
            "Use pnpm workspaces",
            "Never run pnpm publish",
        ]
    ),
    ("Always run the tests before committing", "Before you commit, run tests", REPEATS),
    ("Always run the tests before committing", "Never commit without running the tests", None),
    ("Always run the tests before committing", "Always run the linter before committing", None),
    (
        "Always run the tests before committing",
        "Don't run the tests before committing",
        CONTRADICTS,
    ),
    ("Run lint before tests", "Run tests before lint", None),
    ("Never commit to main", "Don't commit directly to main", REPEATS),
    ("Never commit to main", "Never commit secrets", None),
    ("Never commit to main", "Always commit to main", CONTRADICTS),
    ("Never force push", "Do not force-push", REPEATS),
    ("Use tabs, not spaces", "Indent with tabs", REPEATS),
    ("Use tabs, not spaces", "Use spaces for indentation", CONTRADICTS),
    ("Use spaces, not tabs", "Use tabs in Makefiles", None),
    ("Indent with two spaces", "Use 4 spaces", CONTRADICTS),
    ("Use single quotes, not double quotes", "Use double quotes", CONTRADICTS),
    ("Use single quotes, not double quotes", "Prefer single quotes", REPEATS),
    ("Use snake_case for columns", "Columns use snake case", REPEATS),
    ("Use snake_case for columns", "Use camelCase for variables", None),
    ("Use snake_case for columns", "Use camelCase for columns", CONTRADICTS),
    ("Use Kysely, not Knex", "Use Knex instead of Kysely", CONTRADICTS),
    ("Prefer composition to inheritance", "Favour inheritance over composition", CONTRADICTS),
    ("Always use semicolons", "No semicolons", CONTRADICTS),
    ("Always add type hints to new functions", "Always add docstrings to new functions", None),
    ("Use helper 1 for parsing dates", "Use helper 2 for parsing money", None),
    ("Rule number 1", "Rule number 2", None),
    ("Keep lines under 100 characters", "Keep lines under 80 characters", CONTRADICTS),
    ("Use Python 3.12", "Use Python 3.11", CONTRADICTS),
    ("不要用 npm，用 pnpm", "Use pnpm", REPEATS),
    ("总是先写测试", "提交前运行格式化", None),
]


@pytest.mark.parametrize(("old", "new", "expected"), PAIRS)
def test_a_sentence_repeats_contradicts_or_is_unrelated(old, new, expected):
    assert relation(Meaning(new), Meaning(old)) == expected
