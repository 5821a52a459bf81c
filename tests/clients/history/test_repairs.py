import random

import pytest

from vaultbrain.clients.history import repairs

ROOT = "/work/shop"
MISSING = "bash: line 1: python: command not found"
NO_MODULE = (
    "Traceback (most recent call last):\n  File 'x'\nModuleNotFoundError: No module named 'a'"
)


def found(*calls):
    """A call is a command that worked, a command with its error, or None for an edit."""
    watcher, seen = repairs.Watcher(), []
    for call in calls:
        if call is None:
            watcher.edited()
        else:
            command, error = (call, "") if isinstance(call, str) else call
            seen += watcher.ran(command, ROOT, int(bool(error) and "| tail" not in command), error)
    return seen


@pytest.mark.parametrize(
    ("failed", "error", "worked", "better", "worse"),
    [
        ("python x.py", MISSING, "python3 x.py", None, None),
        ("npm test", "npm: not found", "pnpm test", None, None),
        ("rg x", "rg: not found", "/home/dev/.cargo/bin/rg x", "~/.cargo/bin/rg x", None),
        ("make", "make: not found", "gmake", None, None),
        ("pytest -q", NO_MODULE, "uv run pytest -q", None, None),
        ("pytest -q", NO_MODULE, "PYTHONPATH=src pytest -q", None, None),
        ("pytest", NO_MODULE, "source .venv/bin/activate && pytest", None, None),
        ("./gradlew test", "./gradlew: Permission denied", "bash gradlew test", None, None),
        ("docker-compose up -d", "docker-compose: not found", "docker compose up -d", None, None),
        ("frob sync --fast", "unknown option --fast", "frob sync", None, None),
        ("npm i", "npm error ERESOLVE", "npm i --legacy-peer-deps", None, None),
        ("npm run test", 'Missing script: "test"', "npm run test:unit", None, None),
        ("npm test", "error: no dist", "npm run build && npm test", None, None),
        ("npm test", "ENOENT", f"cd {ROOT}/web && npm test", "cd ./web && npm test", None),
        (
            f"cd {ROOT} && pytest 2>&1 | tail -5",
            NO_MODULE,
            "git status; python -m pytest 2>&1 | tail -20",
            "python -m pytest",
            "pytest",
        ),
    ],
)
def test_a_small_change_that_mends_any_command_is_a_repair(failed, error, worked, better, worse):
    (repair,) = found((failed, error), "ls -la", worked)
    assert repairs.sentence(repair) == f"Run `{better or worked}`, not `{worse or failed}`"


def test_one_command_run_first_is_a_repair():
    (repair,) = found(("tsc", "error TS2305"), "cat a.ts", "prisma generate", "tsc")
    assert repairs.sentence(repair) == "Run `prisma generate && tsc`, not `tsc`"


@pytest.mark.parametrize(
    "calls",
    [
        [("npm test", "error"), "npm test"],
        [("npm test", "error"), "npm test", "pnpm test"],
        [("npm test", "error"), "cargo build"],
        [("npm test", "error"), None, "pnpm test"],
        [("npm test", "error"), *["pwd"] * 9, "pnpm test"],
        [("npm test", "error"), ("pnpm test | tail", "1 failed")],
        [("npm test", "error"), "npm test || true"],
        [("npm test", "error"), "npm test --help"],
        [("pytest", "1 failed"), "pytest tests/test_a.py"],
        [("pytest tests/a.py", "FAILED tests/a.py::one"), "pytest tests/b.py"],
        [("cat a", "cat: a: No such file or directory"), "cat b"],
        [("python a.py", "error"), "cat a.py"],
        [("git commit -m x", "hook failed"), "git commit -m x --no-verify"],
        [("wrap npm run test", "error: unrecognized subcommand npm"), "npm run format"],
        [("npm run test", "npm: not found"), "pnpm run format"],
        [("npm run test", 'Missing script: "test"'), "npm run format"],
        [("mypy src", "mypy: command not found"), "black src"],
        [("cd /Users/dev/shop && make", "error"), "make"],
        [("make", "error"), "cd /srv/shop && make"],
        [("pytest", NO_MODULE), "PYTHONPATH=/home/dev/shop pytest"],
        [("pytest", NO_MODULE), "source $HOME/envs/shop/bin/activate && pytest"],
        [("git push", "error: failed to push"), "git push --force"],
    ],
)
def test_what_merely_works_later_is_no_repair(calls):
    assert found(*calls) == []


def test_repairs_agree_on_the_error_and_the_change_whatever_their_operands():
    zsh = "(eval):1: command not found: python"
    one, two, other = (
        found((f"python {name} -v", error), f"python3 {name} -v")[0]
        for name, error in [("a.py", MISSING), ("b.py", zsh), ("a.py", "SyntaxError: bad")]
    )
    assert one.key == two.key != other.key
    assert repairs.sentence(one.shared_with(two)) == "Run `python3 -v`, not `python -v`"


def test_no_line_makes_the_watcher_fail():
    chance, watcher = random.Random(1), repairs.Watcher()
    pieces = ["npm", "test", "cd", "A=1", "&&", "|", ";", "$(", ")", "'", "''", "-x", "sudo", "&"]
    seen = []
    for _ in range(5000):
        line = " ".join(chance.choices(pieces, k=chance.randrange(6)))
        seen += watcher.ran(line, ROOT, chance.choice([0, 1, None]), chance.choice(["", MISSING]))
    assert seen
    assert all(repair.failed != repair.worked for repair in seen)
