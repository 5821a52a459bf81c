import json
from pathlib import Path

import pytest

from vaultbrain.errors import InvalidInput
from vaultbrain.exchange.sources import read_path
from vaultbrain.records import limits

BODY = "# Package manager\n\n## Action\n\nUse pnpm, not npm\n\n## Evidence\n\n- The lock file"
HEADER = 'id: pnpm\ntrigger: "when installing"\nconfidence: 0.85\ndomain: tooling'
NEXT = "---\nid: next\ntrigger: later\n---\n## Action\nKeep going\n"


def block(header=HEADER, body=BODY):
    return f"---\n{header}\n---\n\n{body}\n\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="instincts.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_path(path)

    return read


@pytest.fixture
def records(read):
    def records(content, name="instincts.yaml"):
        found = read(content, name)
        assert found.skipped == []
        assert all(record.pop("origin").endswith(name) for _, record in found.rules)
        return [record for _, record in found.rules]

    return records


def test_a_block_gives_every_field(records):
    assert records(block(HEADER + "\nscope: global\nsource: review\nproject_id: a1b2")) == [
        {
            "id": "pnpm",
            "rule": "Use pnpm, not npm",
            "trigger": "when installing",
            "body": BODY,
            "confidence": 0.85,
            "original_confidence": 0.85,
            "category": "tooling",
            "scope": "universal",
            "source": "review",
            "extra": {"project_id": "a1b2"},
        }
    ]


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("id: ", "id:\xa0"),
        lambda text: "# Exported\n# Count: 2\n\n" + text,
        lambda text: "\n\n" + text.rstrip(),
        lambda text: text.replace("---\n", "---  \n"),
        lambda text: text.removeprefix("---\n"),
        lambda text: text.replace("---\nid: next", "---\n\n---\nid: next"),
        lambda text: text.replace("---\nid: next", "---\n# The second\nid: next"),
        lambda text: text.replace("id:", "ID:").replace("trigger:", "Trigger:"),
        lambda text: text + "\n---\n",
    ],
)
def test_ordinary_spellings_read_alike(records, respell):
    plain = records(block() + NEXT)
    assert [record["id"] for record in plain] == ["pnpm", "next"]
    assert records(respell(block() + NEXT)) == plain


@pytest.mark.parametrize(
    "tail",
    [
        "---\n\nA closing thought.",
        "---\nNote: this matters\n---\nMore",
        "---\nConfidence: high\nSource: the team",
        "Heading\n---\ntext",
        "```yaml\n---\nid: example\ntrigger: shown\n---\n## Action\nNot this\n```",
        "````md\n```\n---\nid: example\n---\n```\n````",
        "```md\n```yaml\n---\nid: example\n---\n```\n```",
        "~~~\n---\nid: example\n---\n~~~",
        "```sh\nnever closed",
        "| a | b |\n|---|---|\n| 1 | 2 |",
    ],
)
def test_a_body_is_kept_whole_and_hides_nothing_after_it(records, tail):
    body = f"{BODY}\n\n{tail}"
    first, second = records(block(body=body) + NEXT + "```js\ngo()\n```\n")
    assert (first["body"], first["rule"], second["id"]) == (body, "Use pnpm, not npm", "next")


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("# 标题\n\n## 触发条件\n提交时\n\n## 行动\n使用 pnpm\n\n## 证据\n- 锁文件", "使用 pnpm"),
        ("## 證據\n鎖\n\n##動作\n使用 pnpm", "使用 pnpm"),
        ("## Context\nOld\n\n## 🎯 操作 (Action)\nUse pnpm", "Use pnpm"),
        ("# Action\nUse pnpm\n# Evidence\nSeen", "Use pnpm"),
        ("## Action: Use pnpm\n\n## Evidence\nSeen", "Use pnpm"),
        ("**Trigger:** installing\n**Action:** Use pnpm\n**Evidence:** seen", "Use pnpm"),
        ("action: |\n  Use pnpm\nevidence: seen", "Use pnpm"),
        ("# Title\n\n## Toiminta\nKäytä pnpm\n\n## Todisteet\nNähty", "Käytä pnpm"),
        ("Use pnpm\nand nothing else", "Use pnpm and nothing else"),
        ("# Use pnpm\n\n## Evidence\n- seen", "Use pnpm"),
        ("## Action\nRun:\n\n```sh\n# first\nmake\n```\n## Evidence\nx", "Run: `make`"),
        ("## Action\nDo both:\n- lint\n- test", "Do both: lint; test"),
        ("## Action\n### Before\nLint\n## Evidence\nx", "Before Lint"),
    ],
)
def test_the_advice_is_found_in_the_body(records, body, rule):
    [record] = records(block(body=body))
    assert (record["rule"], record["body"]) == (rule, body)


def test_long_advice_is_shortened_in_the_rule_alone(records):
    [record] = records(f"instincts:\n- action: {'word ' * 400}end\n")
    assert len(record["rule"]) <= 1000
    assert record["rule"].endswith("…")
    assert record["body"].endswith("word end")


@pytest.mark.parametrize(
    ("typed", "read_as"),
    [
        ("high", 0.7),
        ("Medium", 0.5),
        ("70%", 0.7),
        ("70 %", 0.7),
        ("'0.6'", 0.6),
        ("0,6", 0.6),
        ("1", 1),
        ("0", 0),
        ("85", 0.85),
        (".5  # a guess", 0.5),
        ("", None),
    ],
)
def test_confidence_as_people_write_it(records, typed, read_as):
    [record] = records(block(f"id: a\ntrigger: b\nconfidence: {typed}"))
    assert record.get("confidence") == read_as


@pytest.mark.parametrize("typed", ["sure", "7", "1.5", "-0.2", ".nan", "nan", "true", "140%"])
def test_an_unclear_confidence_is_not_guessed(read, typed):
    found = read(NEXT + block(f"id: a\ntrigger: b\nconfidence: {typed}"))
    [(place, reason, fault)] = found.skipped
    assert (place.line, place.name, fault, len(found.rules)) == (8, "a", True, 1)
    assert "from 0 to 1" in reason


@pytest.mark.parametrize(
    ("line", "field", "value"),
    [
        ("stacks: rust, go", "stacks", ["rust", "go"]),
        ("stacks: [rust, 3.10]", "stacks", ["rust", "3.10"]),
        ("paths: web/*.{js,ts}, api", "paths", ["web/*.{js,ts}", "api"]),
        ("trigger: [committing, pushing]", "trigger", "committing; pushing"),
        ("trigger:\n  - committing\n  - error: E0277", "trigger", "committing; error: E0277"),
        ("trigger:\n  kind: edit\n  glob: '*.sh'", "trigger", "kind: edit, glob: *.sh"),
        ("trigger: when you see error: E0277", "trigger", "when you see error: E0277"),
        ("trigger: `make` fails", "trigger", "`make` fails"),
        ('trigger: "when told "no""', "trigger", 'when told "no"'),
        ("trigger: when fixing #12 again", "trigger", "when fixing #12 again"),
        ("trigger: no  # a comment", "trigger", "no"),
        ("scope: team", "extra", {"original_scope": "team"}),
    ],
)
def test_values_are_read_as_meant(records, line, field, value):
    assert records(block(f"id: a\n{line}"))[0][field] == value


def test_an_unquoted_value_may_hold_a_terminals_colour_code(records):
    [record] = records(block("id: red\ntrigger: when it prints \x1b[31merror: so"))
    assert record["trigger"] == "when it prints [31merror: so"


def test_a_long_document_with_many_dividers_is_read_as_instructions(read):
    assert read("# Log\n\n" + "An entry\nand more\n\n---\n\n" * 10_000, "log.md").instructions


def test_an_unquoted_colon_in_a_list_is_refused_with_its_line_and_cure(read):
    found = read("instincts:\n  - id: a\n    action: Prefix with feat: always\n")
    [(place, reason, fault)] = found.skipped
    assert (place.line, fault, found.rules) == (3, True, [])
    assert "in quotes" in reason


@pytest.mark.parametrize(
    "header", ['id: a\ntrigger: "open', "id: a\ntrigger: b\nid: c", "oops\nid: a\ntrigger: b"]
)
def test_a_broken_block_is_reported_and_blocks_no_other(read, header):
    found = read(block() + block(header) + NEXT)
    assert [record["id"] for _, record in found.rules] == ["pnpm", "next"]
    assert found.rules[0][1]["body"] == BODY
    [skipped] = found.skipped
    assert skipped.fault
    assert 19 <= skipped.place.line <= 21


ONE = {"trigger": "when installing", "action": "Use pnpm"}
TWO = {"trigger": "when installing", "behavior": "Commit the lock file"}


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
@pytest.mark.parametrize(
    "data",
    [
        {
            "version": "2.0",
            "settings": {"action": "none", "when": "never"},
            "instincts": [ONE, TWO],
        },
        [ONE, TWO],
        {"one": ONE, "two": TWO},
        {"instincts": {"one": ONE, "actions": TWO}},
        {"instincts": {"tools": [ONE], "git": [TWO]}},
        {"memory": {"instincts": [ONE], "global_instincts": [TWO]}},
        {"instincts": ["Use pnpm", {"description": "Commit the lock file", "confidence": 1}]},
    ],
)
def test_lists_and_mappings(records, data, name):
    rules = [record["rule"] for record in records(json.dumps(data, indent=1), name)]
    assert rules == ["Use pnpm", "Commit the lock file"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "---\ntrigger: a\naction: One\n---\ntrigger: b\naction: Two\n"),
        ("a.yaml", "---\n- rule: One\n- rule: Two\n"),
        ("a.yaml", "---\nid: a\ntrigger: a\naction: One\n---\n---\nid: b\nrule: Two\n---\n"),
        ("a.jsonl", '{"trigger": "a", "action": "One"}\n\n{"rule": "Two"}\n'),
        ("a.md", "---\ntrigger: a\n---\nOne\n---\nconfidence: 1\ndomain: git\n---\n## Action\nTwo"),
    ],
)
def test_several_documents(records, name, text):
    assert [record["rule"] for record in records(text, name)] == ["One", "Two"]


def test_a_bare_mapping_and_a_multi_line_action(records):
    [record] = records("trigger: a\naction: |\n  Create both:\n  - a.ts\n  - b.ts\nseen: [x]\n")
    assert record["rule"] == "Create both: a.ts; b.ts"
    assert record["body"] == "## Action\n\nCreate both:\n- a.ts\n- b.ts"
    assert record["extra"] == {"seen": ["x"]}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "instincts:\n  path: ~/instincts\n  min_confidence: 0.3\n"),
        ("a.yaml", ""),
        ("a.yaml", "trigger: [main]\nsteps:\n  - action: checkout\n"),
        ("a.md", "---\nname: skill\ndescription: Does things\n---\n## Action\nRun it\n"),
        ("a.json", "[1, 2]"),
        ("a.jsonl", '{"timestamp": "2026-01-01", "tool": "Edit"}\n'),
    ],
)
def test_a_file_about_something_else_is_refused(read, name, text):
    found = read(text, name)
    [skipped] = found.skipped
    assert (found.rules, skipped.fault) == ([], True)
    assert skipped.reason.startswith("holds no instincts")


def test_each_entry_left_out_has_its_line_and_reason(read):
    found = read("instincts:\n- id: a\n- rule: Old\n  status: deprecated\n- 7\n- rule: Kept\n")
    assert [(s.place.line, s.reason.partition(";")[0], s.fault) for s in found.skipped] == [
        (2, "it holds no advice", True),
        (3, "its status is deprecated", False),
        (5, "not an instinct", True),
    ]
    assert [record["rule"] for _, record in found.rules] == ["Kept"]


@pytest.mark.parametrize(
    ("content", "name", "named"),
    [
        (block(body="x" * limits.RECORD_BYTES), "a.md", "1 MiB"),
        (json.dumps([{"rule": "x" * limits.RECORD_BYTES}]), "a.json", "1 MiB"),
        ("[" * 40 + "]" * 40, "a.yaml", "nesting is 32"),
        (block().encode("utf-16"), "a.yaml", "UTF-8"),
    ],
    ids=["block", "entry", "nesting", "encoding"],
)
def test_limits_are_refused_by_name(read, content, name, named):
    [skipped] = read(content, name).skipped
    assert named in skipped.reason


def test_the_import_limit_is_for_all_files_together(tmp_path):
    for name in ("a.yaml", "b.yaml"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(limits.IMPORT_BYTES // 2 + 1)
    with pytest.raises(InvalidInput, match="64 MiB"):
        read_path(tmp_path)


def test_a_folder_lists_what_it_passes_over(tmp_path):
    files = {".claude/a.YAML": block(), "README.md": "# Hi", "b.png": "", "c.yaml": "a: b: c"}
    for name, text in (files | {".git/d.yaml": block()}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    found = read_path(tmp_path)
    assert len(found.rules) == 1
    faults = {Path(skipped.place.path).name: skipped.fault for skipped in found.skipped}
    assert faults == {".git": False, "README.md": False, "b.png": False, "c.yaml": True}
