import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.copied import copied_fixture
from tests.support.desk import ClaudeSession, told_model
from tests.support.real_clients import write
from vaultbrain.rules import indexing
from vaultbrain.session import deliver
from vaultbrain.session.state import Session

PNPM = "Use pnpm, not npm"
WAITING = [
    {"rule": "Hash passwords with bcrypt"},
    {"rule": "Run `alembic check` first"},
    {"rule": "Keep components small", "paths": ["apps/{web,admin}"]},
]


def bring(desk, entries):
    write(file := desk.home / "in.json", json.dumps({"instincts": entries}))
    return desk.run("import", file)


@copied_fixture
def crowded(desk):
    """The start has no room for WAITING, which are rated lower than the rest."""
    many = [
        {"rule": f"Keep note {n} of the ledger current " * 3, "confidence": 0.9} for n in range(60)
    ]
    assert "more rules are given when" in bring(
        desk, many + [e | {"confidence": 0.7} for e in WAITING]
    )
    desk.set_policy(context_budget=1035)
    return desk


def lines(answer):
    return [line[2:] for line in told_model(answer).splitlines() if line.startswith("- ")]


def start(desk, client, cause="startup", name="one", folder=""):
    session = Session(client, name, str(desk.project / folder))
    deliver.at_start(session, "main", cause)
    return "\n".join(session.for_model)


def test_each_waiting_rule_comes_once_at_its_occasion(crowded, claude):
    crowded.run("rules", "add", "Never rebase shared branches", "--source", "approval")
    first = claude.hook("SessionStart")
    assert "Never rebase shared branches" in lines(first)
    assert f"{64 - len(lines(first))} more rules are given" in told_model(first)
    file = str(crowded.project / "apps/admin/a.tsx")
    occasions = [
        lambda: claude.prompt("Store the password at sign-up"),
        lambda: claude.shell("cd db && uv run alembic upgrade head", 0),
        lambda: claude.after("Write", file_path=file, content="x"),
    ]
    assert lines(claude.prompt("Why is the footer so slow?")) == []
    assert lines(claude.shell("echo alembic", 0)) == []
    for _ in range(2):
        for occasion, entry in zip(occasions, WAITING, strict=True):
            assert [line.startswith(entry["rule"]) for line in lines(occasion())] == [True]
        assert [lines(occasion()) for occasion in occasions] == [[], [], []]
        assert lines(claude.hook("SessionStart", source="compact")) == lines(first)


@pytest.mark.parametrize(
    ("command", "brought"),
    [
        ("npm run test", []),
        ("uv run python app.py && make", []),
        ("git status; echo x > /dev/null", []),
        ("pnpm icons", ["Draw"]),
        ("npm install", ["Pin"]),
        ("yarn build", ["Clear"]),
        ("./gradlew test; mise run test; npm --prefix icons run test", []),
        ("./gradlew docs", ["Publish"]),
        ("git commit -m a", ["Put", "Fetch"]),
        ("git add -u", ["Put"]),
        ("sed -i s/a/b/ a.js", ["Put"]),
        (None, ["Put"]),
    ],
)
def test_a_runner_brings_nothing_and_commit_rules_come_early(crowded, claude, command, brought):
    waiting = [
        "Draw the logo anew with `npm run icons`",
        "Clear the cache before `npm run build`",
        "Lint with `uv run ruff check`, or `make lint`",
        "Publish the manual with `./gradlew docs`",
        "Fetch before each push",
        "Pin what npm fetches",
        "Put the ticket in each commit message",
    ]
    bring(
        crowded,
        [{"rule": f"{rule}, {'as was agreed ' * 9}", "confidence": 0.7} for rule in waiting],
    )
    claude.hook("SessionStart")
    edit = {"file_path": str(crowded.project / "a.js"), "content": "x"}
    answer = claude.shell(command, 0) if command else claude.after("Write", **edit)
    assert [line.split()[0] for line in lines(answer)] == brought


def test_parallel_calls_a_child_and_a_removal(crowded, claude):
    claude.hook("SessionStart")
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: lines(claude.shell("alembic heads", 0)), range(4))
    assert sum(map(len, answers)) == 1
    child = {"agent_id": "a", "agent_type": "alpha"}
    claude.hook("SubagentStart", **child)
    assert len(lines(claude.shell("alembic heads", 0, **child))) == 1
    write(crowded.project / "apps/web/a.ts", "")
    assert lines(claude.shell("cat apps/web/a.ts", 0))[0].startswith("Keep components small")
    later = ClaudeSession(crowded, "two")
    later.hook("SessionStart")
    rules = json.loads(crowded.run("rules", "list", "--json"))
    crowded.run("rules", "remove", next(r["id"] for r in rules if "alembic" in r["rule"]))
    assert lines(later.shell("alembic heads", 0)) == []


def test_the_start_fits_in_bytes_and_codex_keeps_it_on_a_resume(desk):
    bring(desk, [f"第{n}条：" + "提交之前必须运行全部测试" * 8 for n in range(41)])
    text = start(desk, "codex")
    assert len(text.encode()) <= 9000
    assert f"{41 - text.count('条：')} more rules" in text
    assert start(desk, "codex", "resume") == ""
    assert start(desk, "claude-code") == start(desk, "claude-code", "resume") == text
    desk.run("rules", "add", PNPM)
    assert start(desk, "codex", "resume").count("\n- ") == 1


def test_a_client_is_not_told_what_it_loads(desk):
    texts = {
        "AGENTS.md": "## Don't\n- Use tabs\n\n## Git\n- Use npm, not pnpm\n- Always sign commits.",
        "CLAUDE.md": "@docs/style.md",
        "docs/style.md": "Name things well:\n- nouns for types\n- verbs for functions\n",
        "web/AGENTS.md": "- Keep components small\n",
    }
    for name, text in texts.items():
        write(desk.project / name, text)
    for rule in ("Use tabs", "Sign commits", PNPM):
        desk.run("rules", "add", rule)
    desk.run("import", "CLAUDE.md")
    desk.run("import", "web/AGENTS.md")
    words = ["Use tabs", "Sign commits", "Name things", "components", "overrides AGENTS.md:5"]
    found = {
        client: [word for word in words if word in start(desk, client)]
        for client in ("claude-code", "codex", "opencode", "copilot", "gemini")
    }
    assert found == {
        "claude-code": ["Use tabs", "Sign commits"],
        "codex": ["Use tabs", "Name things", "overrides AGENTS.md:5"],
        "opencode": ["Use tabs", "Name things", "overrides AGENTS.md:5"],
        "copilot": ["Use tabs", "overrides AGENTS.md:5"],
        "gemini": ["Use tabs", "Sign commits", "Name things"],
    }
    assert "components" in start(desk, "gemini", folder="web")
    assert "components" not in start(desk, "codex", folder="web")
    write(desk.project / ".gemini/settings.json", '{"context": {"fileName": ["a", "AGENTS.md"]}}')
    assert "Sign commits" not in start(desk, "gemini")
    write(desk.project / "AGENTS.md", "x" * 40_000 + "\n\n- Sign commits\n")  # Past Codex's limit.
    assert "Sign commits" in start(desk, "codex")


def test_a_rule_in_the_block_is_not_given_even_if_reworded_there(desk):
    name = json.loads(desk.run("rules", "add", PNPM, "--never-run", "npm i", "--json"))["id"]
    desk.run("export", "--format", "block")
    assert start(desk, "codex") == "" and PNPM in start(desk, "gemini")
    file = desk.project / "AGENTS.md"
    file.write_text(file.read_text().replace(PNPM, f"Only pnpm <!-- {name} -->"))
    assert start(desk, "codex") == ""


def test_a_start_that_runs_out_of_time_is_made_good(desk, claude, monkeypatch):
    desk.run("rules", "add", PNPM)
    monkeypatch.setattr(indexing, "_SMALL_PENDING", 0)
    monkeypatch.setattr(deliver, "_START_SECONDS", 0)
    assert start(desk, "claude-code") == ""
    assert lines(claude.prompt("Hello")) == [PNPM]
    assert lines(claude.prompt("Hello")) == []


def test_rules_that_differ_in_a_flags_case_are_both_given(desk):
    write(desk.project / "AGENTS.md", "- Use git branch -d\n")
    bring(desk, ["Use git branch -d", "Use git branch -D"])
    assert start(desk, "gemini").count("git branch") == 2 and "-D" in start(desk, "codex")
