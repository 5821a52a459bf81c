import json

from hypothesis import given
from hypothesis import strategies as st

from vaultbrain.errors import InvalidInput
from vaultbrain.exchange import ecc
from vaultbrain.exchange import project_file as project_edit
from vaultbrain.exchange.project_faults import examine
from vaultbrain.exchange.sources import read_path
from vaultbrain.records import marked_block
from vaultbrain.records.foreign import Entry, to_record

LINES = [
    *("---", "--- ", "```", "```yaml", "~~~", "", "# Title", "## Action", "## 行动", "Use pnpm"),
    *("id: a", "id: [b]", "trigger: x: y", "rule: z", "action: |", "  indented", "confidence: 9"),
    *("instincts:", "- id: c", "- rule: d", "  rule: e #f", "  - g", "god: zeus", "version: 1"),
    *("a: &x [1]", "b: *x", "<<: *x", "tags: {", "'", "\t", "!!omap [a: 1]", "**Action:** go"),
    *('{"god": "a"}', '{"rule": NaN}', marked_block.BEGIN, marked_block.END),
]
characters = st.characters(exclude_categories=["Cs"])
texts = st.lists(st.sampled_from(LINES) | st.text(characters, max_size=8), max_size=14).map(
    "\n".join
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 200) | st.floats(0, 1) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab -"), inner, max_size=3),
    max_leaves=4,
)
KEYS = ["trigger", "body", "content", "tags", "paths", "domain", "title", "when", "do", "x y"]
entries = st.fixed_dictionaries({"action": texts}, optional=dict.fromkeys(KEYS, values))
NUMBERS = {
    "id": "inst-20260101-abcdef",
    "confidence": 0.7,
    "scope": "project",
    "category": "api",
    "created": "2026-01-01T00:00:00Z",
    "last_reinforced": "2026-01-01T00:00:00Z",
    "reinforcement_count": 0,
    "source": "import",
    "tags": [],
    "promoted": False,
}
WORDS = ("id", "rule", "trigger", "body", "tags", "paths", "category", "scope", "extra")


def rule_from(fields):
    try:
        return NUMBERS | to_record(Entry(fields))
    except InvalidInput:
        return NUMBERS | {"rule": "Use pnpm"}


def words(rule):
    return {name: rule[name] for name in WORDS if rule.get(name)}


@given(texts, st.sampled_from(["a.yaml", "a.md", "a.json", "a.jsonl"]))
def test_any_text_is_read_or_explained(tmp_path, text, name):
    (tmp_path / name).write_bytes(text.encode())
    found = read_path(tmp_path / name)
    assert found.rules or found.instructions or found.instincts or found.events or found.skipped
    for _, record in found.rules:
        assert record["rule"].isprintable()
        assert json.loads(json.dumps(record, allow_nan=False)) == record
    for inspection in examine([str(tmp_path / name)]):
        assert all(problem.message for problem in inspection.problems)


@given(st.lists(entries, min_size=1, max_size=3))
def test_both_formats_read_back_as_written(tmp_path, fields):
    rules = [rule_from(one) | {"id": f"inst-20260101-00000{n}"} for n, one in enumerate(fields)]
    project_file = project_edit.with_rules("", rules, [], force=False).text
    assert project_edit.with_rules(project_file, rules, [], force=False) == (project_file, ())
    for text in (ecc.render(rules), project_file):
        (tmp_path / "out.yaml").write_bytes(text.encode())
        found = read_path(tmp_path / "out.yaml")
        assert found.skipped == []
        assert [words(record) for _, record in found.rules] == [words(rule) for rule in rules]


@given(texts, texts, entries, st.sampled_from(["\n", "\r\n"]))
def test_no_byte_outside_the_markers_changes(before, after, fields, newline):
    before, after = (
        part.replace("<!-- v", "").replace("``", "").replace("~~", "") for part in (before, after)
    )
    head = f"{before}\n{marked_block.BEGIN}\n".replace("\n", newline)
    tail = f"{marked_block.END}\n{after}".replace("\n", newline)
    rules = [rule_from(fields)]
    written = marked_block.with_block(f"{head}old{newline}{tail}", rules)
    assert written.startswith(head)
    assert written.endswith(tail)
    assert written.count(marked_block.END) == 1
    assert marked_block.with_block(written, rules) == written
