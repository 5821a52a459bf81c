import json
from datetime import timedelta

import pytest

from tests.support.line_rules import import_by_lines
from tests.support.rules import PNPM, add, curate, listed, told
from tests.support.vaults import START, cli, cli_json, git
from vaultbrain.records.yaml_text import load_yaml
from vaultbrain.rules.index_build import entry_of
from vaultbrain.rules.instructions import EXPORTED
from vaultbrain.rules.instructions.overlap import Loaded
from vaultbrain.rules.intake import notices
from vaultbrain.store.reader import Reader


@pytest.fixture
def run(vault, checkout):
    return lambda *arguments: cli_json(*arguments, vault=vault, cwd=checkout)


def write(root, **texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def given(vault, checkout, *options):
    """The quoted lines that a session starts with."""
    text = cli_json("context", *options, vault=vault, cwd=checkout)["text"]
    return [line[2:] for line in text.splitlines() if line.startswith("> ")]


def origins(run):
    return {rule["origin"]: rule.get("paths") for rule in run("rules", "list")}


def test_a_projects_files_come_in_with_their_paths(vault, checkout, run):
    (checkout.parent / "outside.md").write_text("- Use secrets\n")
    texts = {
        "AGENTS.md": "A shop.\n\n- Use tabs\n",
        "CLAUDE.md": "@AGENTS.md @docs/git.md @../outside.md `@docs/no.md` @mine.md\n",
        "docs/git.md": "- Sign commits\n",
        "docs/no.md": "- Use nothing\n",
        "docs/sql.md": "- Index each key\n",
        "web/AGENTS.md": "- Use hooks\n",
        ".cursor/rules/sql.mdc": "---\nglobs: *.sql\n---\n- Name each index\n@../../docs/sql.md\n",
        ".clinerules/style.txt": "Be brief\n",
        ".clinerules/workflows/deploy.md": "Deploy now\n",
        "node_modules/x/AGENTS.md": "- Use theirs\n",
        "tests/fixtures/a/AGENTS.md": "- Use a fixture\n",
        ".gitignore": "mine.md\nscratch/\n",
        "mine.md": "- Private\n",
        "scratch/AGENTS.md": "- Private\n",
    }
    write(checkout, **texts)
    assert run("import", "--dry-run")["added"] == 7 and not origins(run)
    assert [each["path"] for each in run("import")["skipped"]] == ["mine.md", "scratch/AGENTS.md"]
    expected = dict.fromkeys(["AGENTS.md:1", "CLAUDE.md:1", "docs/git.md:1"]) | {
        ".clinerules/style.txt:1": None,
        "web/AGENTS.md:1": ["web/"],
        ".cursor/rules/sql.mdc:4": ["*.sql"],
        "docs/sql.md:1": ["*.sql"],
    }
    assert origins(run) == expected
    assert run("import")["unchanged"] == 7
    for name in ("mine.md", "tests/fixtures/a/AGENTS.md"):
        assert run("import", name)["added"] == 1
    write(checkout, **{"empty.md": "\n"})
    assert cli("import", "empty.md", vault=vault, cwd=checkout).returncode == 1


def test_a_named_folder_leaves_out_fixtures_and_ignored_files(checkout, run):
    names = ("api/AGENTS.md", "api/testdata/AGENTS.md", "api/tmp/AGENTS.md")
    write(checkout, **dict.fromkeys(names, "- Use tabs\n"), **{".gitignore": "tmp/\n"})
    assert len(run("import", "api")["skipped"]) == 2
    assert list(origins(run)) == ["api/AGENTS.md:1"]


def test_the_summary_is_short(vault, checkout):
    text = "".join(f"## Part {n}\n\n- Do {n}\n" for n in range(10))
    write(checkout, **{f"p{n}/AGENTS.md": text for n in range(40)})
    printed = cli("import", vault=vault, cwd=checkout).stdout
    assert "Added 400 sections" in printed and len(printed.splitlines()) <= 20


@pytest.mark.parametrize(
    "top",
    ["# Style", "ID: ADR-3\n\n---\n# Style", "Owner: the web team\n\n# Style", "# Style\n\n---"],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_divider_does_not_make_a_named_file_one_of_instincts(vault, checkout, run, top, line_end):
    text = f"{top}\n\n- Use tabs\n\n---\n\n- Sign commits\n"
    write(checkout, **{"style.md": text.replace("\n", line_end)})
    run("import", "style.md")
    assert {"- Use tabs", "- Sign commits"} < set(given(vault, checkout))


def test_a_divided_file_with_a_broken_instinct_is_refused_with_its_cause(vault, checkout):
    text = "# Ours\n\n---\nid: tabs\ntrigger: [when\n---\n## Action\nUse tabs\n"
    write(checkout, **{"notes.md": text})
    done = cli("import", "notes.md", "--json", vault=vault, cwd=checkout)
    [refused] = [each for each in json.loads(done.stdout)["skipped"] if each["refused"]]
    assert refused["reason"].startswith("invalid YAML")
    assert done.returncode == 1
    assert not listed(vault)


TWO = "## Style\nUse tabs\n## Git\nSign commits\n"


def test_sections_follow_their_file(vault, checkout, run):
    write(checkout, **{"AGENTS.md": TWO})
    run("import", "AGENTS.md")
    before = listed(vault)
    run("export")
    assert (checkout / "AGENTS.md").read_text() == TWO
    assert "tabs" not in (checkout / ".agents/instincts.yaml").read_text()
    write(checkout, **{"AGENTS.md": "## Pins\nPin all\n## Style\nUse spaces\n"})
    assert given(vault, checkout) == ["## Pins", "Pin all", "## Style", "Use spaces"]
    assert listed(vault)["Style"]["id"] == before["Style"]["id"]
    report = run("import", "AGENTS.md")
    assert (report["added"], report["updated"], report["removed"]) == (1, 1, 1)
    (checkout / "AGENTS.md").unlink()
    assert given(vault, checkout) == []
    curate(vault)


@pytest.mark.parametrize("named", [(), (".cursorrules",)])
def test_a_renamed_file_is_followed_and_a_removed_section_stays_out(vault, checkout, run, named):
    write(checkout, **{".cursorrules": TWO})
    run("import", *named)
    run("rules", "remove", listed(vault)["Git"]["id"])
    (checkout / ".cursorrules").rename(checkout / "AGENTS.md")
    assert given(vault, checkout) == ["## Style", "Use tabs"]
    report = run("import")
    assert (report["added"], report["removed"], report["unchanged"]) == (0, 0, 1)
    assert given(vault, checkout) == ["## Style", "Use tabs"]
    run("rules", "restore", listed(vault, "--archived")["Git"]["id"])
    assert given(vault, checkout) == TWO.splitlines()


def test_each_checkout_is_given_its_own_copy(vault, checkout, run):
    write(checkout, **{"AGENTS.md": TWO})
    run("import")
    write(other := checkout.parent / "other", **{"AGENTS.md": "Use spaces\n"})
    git(other, "init")
    git(other, "config", "vaultbrain.project", "shop")
    assert given(vault, other) == ["Use spaces"]
    assert given(vault, checkout) == TWO.splitlines()


def test_a_file_from_elsewhere_outlives_its_deletion_until_forgotten(
    vault, checkout, run, set_clock
):
    write(checkout.parent, **{"download.md": "Never ship on Fridays\n"})
    run("import", file := checkout.parent / "download.md")
    file.unlink()
    set_clock(START + timedelta(days=400))
    assert given(vault, checkout) == ["Never ship on Fridays"]
    run("forget", "--text", "ship on Fridays")
    assert given(vault, checkout) == []


def test_several_rules_or_a_whole_file_are_removed(vault, checkout, run):
    write(checkout, **{"AGENTS.md": TWO, "GEMINI.md": "Be brief\n"})
    write(checkout, **{"in.yaml": "instincts: [Pin versions, Squash merges]\n"})
    run("import")
    run("import", "in.yaml")
    names = [add(vault, PNPM)["id"], listed(vault)["GEMINI.md"]["id"][-6:]]
    assert cli("rules", "remove", *names, "ffffff", vault=vault, cwd=checkout).returncode == 1
    assert len(listed(vault)) == 6
    assert len(run("rules", "remove", *names)) == 2
    for file in ("AGENTS.md", "in.yaml"):
        assert len(run("rules", "remove", "--from", file)) == 2
    run("import")
    assert not listed(vault)
    run("import", "AGENTS.md")
    assert list(listed(vault)) == ["Style", "Git"]
    name = listed(vault)["Git"]["id"]
    assert "edit AGENTS.md:3" in cli("rules", "edit", name, "x", vault=vault, cwd=checkout).stderr
    assert run("why", name)["record"]["body"] == "## Git\nSign commits"


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md"])
def test_line_rules_go_at_the_next_import_unless_touched(vault, checkout, run, name):
    texts = ["Use tabs", "Sign commits", "Pin versions", "Squash merges"]
    write(checkout, **{name: "".join(f"- {text}\n" for text in texts)})
    ids = import_by_lines(vault, texts)
    run("rules", "edit", ids[1], "Sign every commit")
    run("rules", "edit", ids[2], "--never-run", "npm update")
    run("rules", "edit", ids[3], "--tag", "git")
    assert len(told(vault, cwd=checkout)) == 4
    assert run("import")["removed"] == 1
    assert set(listed(vault)) == {"Sign every commit", "Pin versions", "Squash merges", name}
    curate(vault)


def test_a_repeat_or_an_opposite_is_named_with_its_line(vault, checkout):
    write(checkout, **{"web/CLAUDE.md": "# Web\n\n- **Tools:** Use npm, not pnpm. It is pinned.\n"})
    with Reader(vault.path) as reader:
        (opposite,) = notices(reader, str(checkout), PNPM)
        assert opposite.startswith('it opposes web/CLAUDE.md:3: "Tools: Use npm')
        assert notices(reader, str(checkout), "Use npm, not pnpm")[0].startswith("it repeats")
        assert notices(reader, str(checkout), PNPM, ["api/**"]) == []
        write(checkout, **{"AGENTS.md": "## Don't\n\n- Use tabs\n\n<!-- Sign commits -->\n"})
        assert notices(reader, str(checkout), "Use tabs")[0].startswith("it opposes AGENTS.md:3")
        assert notices(reader, str(checkout), "Sign commits") == []


@pytest.mark.parametrize("heading", ["Anti-patterns", "What not to do", "Things to avoid"])
def test_an_item_under_a_heading_that_bans_it_is_no_repeat(vault, checkout, heading):
    write(checkout, **{"AGENTS.md": f"## {heading}\n\n- Use tabs\n"})
    with Reader(vault.path) as reader:
        assert not any("it repeats" in each for each in notices(reader, str(checkout), "Use tabs"))


def test_each_client_gets_its_own_format_and_no_rule_twice(vault, checkout, run):
    write(checkout, **{"AGENTS.md": "## Git\n- Sign commits\n"})
    run("import")
    add(vault, PNPM)
    scoped = add(vault, "Use hooks", "--path", "apps/{web,admin}/**")["id"]
    run("export")
    assert (checkout / "AGENTS.md").read_text().count("Sign commits") == 1
    assert "Use hooks" in (checkout / "AGENTS.md").read_text()

    for form in ("cursor", "copilot"):
        run("export", "--format", form)
    (cursor,) = checkout.glob(".cursor/rules/*.mdc")
    (copilot,) = checkout.glob(".github/instructions/*.instructions.md")
    assert "\nglobs: apps/admin/**,apps/web/**\nalwaysApply: false\n" in cursor.read_text()
    assert load_yaml(copilot.read_text().split("---")[1]) == {
        "applyTo": "apps/admin/**,apps/web/**"
    }
    assert "Use hooks" not in (checkout / "AGENTS.md").read_text()
    assert cli("export", "--check", vault=vault, cwd=checkout).returncode == 0
    assert run("import")["added"] == 0

    write(checkout, **{"CLAUDE.md": "Hello.\n"})  # Claude Code now loads no AGENTS.md.
    run("export", "--format", "claude")
    everywhere, confined = sorted(checkout.glob(".claude/rules/*"), key=lambda path: len(path.name))
    assert PNPM in everywhere.read_text() and not copilot.exists()
    assert load_yaml(confined.read_text().split("---")[1])["paths"] == [
        "apps/admin/**",
        "apps/web/**",
    ]
    run("rules", "remove", scoped)
    run("export")
    assert not cursor.exists() and not confined.exists()


def test_the_block_keeps_a_rule_that_only_another_client_loads(vault, checkout, run):
    write(checkout, **{"AGENTS.md": "# Shop\n", ".windsurfrules": PNPM, "CLAUDE.md": "Hello\n"})
    add(vault, PNPM)
    (block,) = run("export", "--format", "block")["files"]
    assert (block["rules"], block["loaded_by"]) == (1, ["codex", "opencode", "copilot", "cursor"])


@pytest.mark.parametrize(
    ("old", "new", "stale"),
    [
        ("\n\n<!--", "\n<!--", False),
        ("\n- ", "\n* ", False),
        ('"', "'", False),
        ("*all*", "_all_", False),
        ("small ", "small\n  ", False),
        ("small", "big", True),
        ("web/**", "api/**", True),
    ],
)
def test_only_a_change_of_meaning_is_stale(vault, checkout, run, old, new, stale):
    write(checkout, **{"AGENTS.md": "# Shop\n"})
    add(vault, "Keep *all* diffs small and tidy")
    add(vault, "Keep components small", "--path", "web/**")
    run("export", "--format", "claude")
    run("export")
    files = [checkout / "AGENTS.md", *checkout.glob(".claude/rules/*")]
    before = [file.read_text() for file in files]
    for file, text in zip(files, before, strict=True):
        file.write_text(text.replace(old, new))
    assert cli("export", "--check", vault=vault, cwd=checkout).returncode == stale
    if not stale:
        loaded = Loaded("claude-code", str(checkout))
        assert all(loaded.holds(entry_of(rule, rule)) for rule in listed(vault).values())
    run("export")
    assert ([file.read_text() for file in files] == before) == stale


def test_markers_in_a_fence_are_a_persons_text(vault, checkout, run):
    shown = f"{EXPORTED}\n<!-- vaultbrain:begin -->\n- {PNPM}\n<!-- vaultbrain:end -->"
    write(checkout, **{"AGENTS.md": (text := f"Like this:\n\n```\n{shown}\n```\n")})
    add(vault, PNPM)
    assert run("import")["added"] == 1
    assert run("export", "--format", "block")["files"][0]["rules"] == 1
    assert (checkout / "AGENTS.md").read_text().startswith(text)


def test_a_persons_file_is_not_overwritten(vault, checkout):
    add(vault, PNPM)
    write(checkout, **{".cursor/rules/vaultbrain.mdc": "Mine.\n"})
    done = cli("export", "--format", "cursor", vault=vault, cwd=checkout)
    assert done.returncode == 1 and "not an earlier export" in done.stderr


def test_prohibitions_reach_the_agent_and_a_trigger_is_said_once(vault, checkout, run):
    text = """
instincts:
  - {trigger: when adding a route, action: "When you add a route, test it", avoid: [mocks]}
  - action: |
      Pick the runner:

      | Folder | Runner |
      |---|---|
      | api | pytest |
forbidden: [Deleting uploads]
always: [Say hello first]
"""
    write(checkout, **{"in.yaml": text})
    assert [each["name"] for each in run("import", "in.yaml")["skipped"]] == ["always"]
    assert {line for line in run("context")["text"].splitlines() if line[0] == "-"} == {
        "- Forbidden: Deleting uploads",
        "- When you add a route, test it. Avoid: mocks",
        "- Pick the runner: Folder: api, Runner: pytest",
    }


def test_continues_rules_in_yaml_keep_their_condition(checkout, run):
    rules = "rules:\n- {rule: Use hooks, globs: web/**}\n- {rule: Skip tests, alwaysApply: false}\n"
    write(checkout, **{".continue/rules/a.yaml": rules})
    run("import", ".continue/rules/a.yaml")
    assert [(r["rule"], r["paths"]) for r in run("rules", "list")] == [("Use hooks", ["web/**"])]


def test_the_status_counts_imported_sections(checkout, run):
    write(checkout, **{"GEMINI.md": "# A\na\n# B\nb\n"})
    run("import")
    assert run()["rules"] == 2


@pytest.mark.parametrize("new", ["docs/conventions.md", "guides/style.md"])
def test_a_named_file_is_followed_through_a_rename(vault, checkout, run, new):
    write(checkout, **{"docs/style.md": "- Use tabs\n", "docs/other.md": "- Use nothing\n"})
    run("import", "docs/style.md")
    (checkout / "docs/style.md").unlink()
    write(checkout, **{new: "- Use tabs\n"})
    assert given(vault, checkout) == ["- Use tabs"]
    assert run("import")["unchanged"] == 1
    assert given(vault, checkout) == ["- Use tabs"]
