import pytest
from hypothesis import given
from hypothesis import strategies as st

from vaultbrain.rules.matching import CONTRADICTS, REPEATS, Meaning, compare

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
            "Instead of npm, use `pnpm`",
            "pnpm, not npm",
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
            "Use pnpm for package management",
        ]
    ),
    ("Always run the tests before committing", "Before you commit, run tests", None),
    ("Always run the tests before committing", "Never commit without running the tests", None),
    ("Always run the tests before committing", "Always run the linter before committing", None),
    (
        "Always run the tests before committing",
        "Don't run the tests before committing",
        CONTRADICTS,
    ),
    ("Run lint before tests", "Run tests before lint", CONTRADICTS),
    ("Never commit to main", "Don't commit directly to main", REPEATS),
    ("Never commit to main", "Never commit secrets", None),
    ("Never commit to main", "Always commit to main", CONTRADICTS),
    ("Never force push", "Do not force-push", REPEATS),
    ("Use tabs, not spaces", "Use spaces", CONTRADICTS),
    ("Never use npm, yarn or bun", "Use yarn", CONTRADICTS),
    ("Use spaces, not tabs", "Use tabs in Makefiles", None),
    ("Indent with 2 spaces", "Indent with 4 spaces", CONTRADICTS),
    ("Use single quotes, not double quotes", "Use double quotes", CONTRADICTS),
    ("Use single quotes, not double quotes", "Prefer single quotes", REPEATS),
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
    assert compare(new, old) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Verwende ruff statt black", "Verwende black statt ruff"),
        ("Всегда используй ruff вместо black", "Всегда используй black вместо ruff"),
        ("以后都用 ruff 而不是 black", "以后都用 black 而不是 ruff"),
        ("用制表符而不是空格", "用空格而不是制表符"),
        ("npm ではなく pnpm を使う", "pnpm ではなく npm を使う"),
        ("Käytä ruffia eikä blackia", "Käytä blackia eikä ruffia"),
        ("Write logs in English and docs in German", "Write logs in German and docs in English"),
        ("Convert tabs to spaces", "Convert spaces to tabs"),
        ("Use main, not master", "Use master, not main"),
        ("Mocks are allowed in unit tests", "Mocks are not allowed in unit tests"),
        ("Mocks are allowed", "Mocks aren't allowed"),
        ("You can push to main", "You cant push to main"),
        ("Använd npm", "Använd inte npm"),
        ("Mocks are allowed", "Mocks are forbidden"),
        ("Run migrations before seeding", "Run migrations after seeding"),
        ("Commit with --no-verify", "Commit without --no-verify"),
        ("Never commit with tests", "Never commit without tests"),
        ("Merge with --ff", "Merge with --no-ff"),
        ("Deploy if the tests pass", "Deploy unless the tests pass"),
        ("Stop the server first", "Don't stop the server first"),
        ("mainに直接pushする", "mainに直接pushしない"),
        ("npmを使う", "npmを使わないでください"),
        ("提交前运行测试", "提交前不要运行测试"),
        ("Committe auf main", "Committe nicht auf main"),
        ("Utilise npm", "N'utilise pas npm"),
    ],
)
def test_a_negation_or_a_swap_contradicts_in_any_language(one, other):
    assert compare(one, other) == CONTRADICTS
    assert compare(other, one) == CONTRADICTS


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use git branch -d", "Use git branch -D"),
        ("Use ruff and black", "Use black and ruff"),
        ("Use ruff and black", "Use ruff or black"),
        ("Copy files to the bucket", "Copy files from the bucket"),
        ("Never run migrations", "Never write migrations"),
        ("Run migrations", "Never write migrations"),
        ("Use tabs", "Use tabs in Go"),
        ("Never use mocks", "In tests, never use mocks"),
        ("Use mocks", "In tests, never use mocks"),
        ("Use mocks", "Mocks are not allowed in tests"),
        ("Use ruff", "Use ruff for imports"),
        ("Use [] for empty lists", "Use () for empty lists"),
        ("Deploy on Fridays", "Deploy only on Fridays"),
        ("Use tabs", "Use tabs, never commit secrets"),
        ("Run tests", "Run tests without coverage"),
        ("Add type hints to new functions", "Add type hints to all functions"),
        ("Mock slow external network calls", "Mock external network calls"),
    ],
)
def test_what_is_only_near_is_a_rule_of_its_own(one, other):
    assert compare(one, other) is None
    assert compare(other, one) is None
    assert Meaning(one).key != Meaning(other).key


WORDS = "use run write not never no ruff black tabs in to for over before only -d , the you i 用 を"
SENTENCES = st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=7)


@given(SENTENCES, st.data())
def test_another_order_or_an_added_negation_never_repeats(words, data):
    said = " ".join(words)
    shuffled = " ".join(data.draw(st.permutations(words)))
    assert Meaning(shuffled).words == Meaning(said).words or compare(shuffled, said) != REPEATS
    at = data.draw(st.integers(0, len(words)))
    if not {"not", "never", "no", "over"} & set(words):
        assert compare(" ".join([*words[:at], "not", *words[at:]]), said) != REPEATS


@pytest.mark.parametrize("heading", ["Don't", "DO NOT", "Never"])
def test_a_heading_that_forbids_governs_its_item(heading):
    assert compare("Never use npm", f"{heading}: Use npm") == REPEATS
    assert compare("Use npm", f"{heading}: Use npm") == CONTRADICTS
