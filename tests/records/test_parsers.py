import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vaultbrain import InvalidInput
from vaultbrain.records import events, instinct_file, policy_file, schema
from vaultbrain.records.digest import slug
from vaultbrain.records.document import Document
from vaultbrain.records.text import inert
from vaultbrain.records.yaml_text import load_yaml
from vaultbrain.store import feed

PATH = "05_Auto_Learning/instincts/backend/empirical/x.md"
CLEAN = """---
trigger: cargo build
ecc_agent: fixer
stacks: [rust, go]
samples: 3
last_used: 2026-07-17T00:00:00Z
---
Body
"""
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3)
    ),
    max_leaves=6,
)
YAML_PIECES = st.sampled_from(
    [
        *"-:#[]{}&*!|>'\"\t\n\n\n  ,?%@",
        "---\n",
        "a",
        "id",
        "trigger",
        "<<",
        "!!int ",
        "!!set ",
        ": ",
        "1",
        "\r\n",
        "é",
        "\x00",
        "mode",
        "stacks",
        "last_used",
    ]
)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\n\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace("trigger", "Trigger").replace("rust", "Rust"),
        lambda text: text.replace("ecc_agent", "demigod"),
        lambda text: text.replace("[rust, go]", "rust, go"),
        lambda text: text.replace("3", '"3"'),
        lambda text: text.replace("2026-07-17T00:00:00Z", "2026/07/17"),
        lambda text: text.replace("2026-07-17T00:00:00Z", "2026-07-17 02:00:00+02:00"),
    ],
)
def test_an_instinct_reads_alike_however_it_is_saved(respell):
    clean = instinct_file.read(PATH, CLEAN.encode())
    assert instinct_file.read(PATH, respell(CLEAN).encode()).fields == clean.fields


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("trigger: x\n", 1, "no frontmatter"),
        ("---\ntrigger: x\n--\n", 1, "never ends"),
        ("---\nid: a\ntrigger: fix: it\n---\n", 3, "in quotes"),
        ("---\nid: a\nid: b\n---\n", 3, "twice"),
        ("---\n<<<<<<< HEAD\nid: a\n---\n", 2, "conflict"),
        ("---\nid: a\nlast_used: 2026-02-30\n---\n", 3, "not a date"),
        ("---\nid: a\nlast_used: 01/02/2026\n---\n", 3, "not a date"),
        ("---\nid: a\nconfidence: !!float .nan\n---\n", 3, "confidence"),
        ("---\nid: a\n---\n".encode("utf-16"), 1, "UTF-8"),
    ],
)
def test_an_unreadable_instinct_names_line_and_cause(text, line, cause):
    with pytest.raises(InvalidInput, match=cause) as refusal:
        instinct_file.read(PATH, text if isinstance(text, bytes) else text.encode())
    assert refusal.value.line == line


def test_yaml_keeps_text_as_text():
    fields = instinct_file.read(
        PATH, b"---\ntrigger: no\nstacks: [3.10, on]\ncontent: x\n---\n"
    ).fields
    assert (fields["trigger"], fields["stacks"], fields["content"]) == ("no", ["3.10", "on"], "x")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "cause"), [(BOMB, "aliases"), ("[" * 100_000, "nesting is 32"), ("&a [*a]", "nesting")]
)
def test_yaml_past_a_limit_is_refused(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        load_yaml(text)


@pytest.mark.parametrize(
    "text",
    [
        "&a {x: 1, k: {<<: [*a, *a]}}",
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)),
        "list:\n- &a0 {x: 1}\n"
        + "".join(f"- &a{n + 1} {'{<<: ' * 28}*a{n}{'}' * 28}\n" for n in range(44))
        + "<<: *a44\n",
    ],
    ids=["in itself", "in a chain", "merged in a chain"],
)
def test_aliases_do_not_get_around_the_limit_on_nesting(text):
    with pytest.raises(InvalidInput, match="nesting"):
        load_yaml(text)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_rewrite_touches_only_the_values(newline):
    frame = "\ufeff---\n# über\nZeta: 'q'  # mine\n{}# after\nlast: |\n  x\n{}---\n--- body\n"
    before = frame.format("Samples: 1 # note\nlist:\n  - a # first\n  - z  # last\n", "")
    after = frame.format("Samples: 2 # note\n# first\nlist: [a, b]  # last\n", "new:\n  k: 1\n")
    document = Document.parse(before.replace("\n", newline).encode())
    edited = document.with_fields({"samples": 2, "list": ["a", "b"], "new": {"k": 1}})
    assert bytes(edited).decode() == after.replace("\n", newline)


@pytest.mark.parametrize(
    "header", ["{a: 1, b: 2} # kept\n", "a: &x 1 # kept\nb: *x\n", "  a: 1 # kept\n  b:\n"]
)
def test_a_rewrite_copes_with_unusual_headers(header):
    document = Document.parse(f"---\n{header}---\n".encode())
    edited = Document.parse(bytes(document.with_fields({"a": 5, "c": 6})))
    assert edited.fields == document.fields | {"a": 5, "c": 6}
    assert "# kept" in edited.header


@given(
    st.dictionaries(
        st.sampled_from(["a", "b", "c"]),
        st.text(st.characters(codec="utf-8")) | st.integers(0, 99) | st.lists(st.text(max_size=5)),
        max_size=3,
    )
)
def test_what_is_written_reads_back(changes):
    document = Document.parse(b"---\na: 1 # one\nb:\n- x\n---\nBody\n")
    edited = Document.parse(bytes(document.with_fields(changes)))
    assert (edited.fields, edited.body) == (document.fields | changes, "Body\n")


@given(st.lists(YAML_PIECES, max_size=25).map("".join))
def test_any_file_is_read_or_refused(text):
    with contextlib.suppress(InvalidInput):
        assert instinct_file.read(PATH, f"---\n{text}\n---\n".encode()).id
    assert policy_file.examine(text.encode())[0].mode in ("solo", "team")


@given(
    st.dictionaries(st.sampled_from(sorted(schema.load("event")["properties"])), JSON, max_size=3)
)
def test_any_event_is_refused_or_fits_the_schema_and_is_stable(overrides):
    raw = {"god": "a", "task_signature": "t", "ecc_agent": "b"} | overrides
    try:
        event = events.identified(
            feed.read_event(json.dumps(raw).encode()), "2026-01-01T00:00:00Z", "c-1"
        )
    except InvalidInput:
        return
    assert schema.problems("event", event) == []
    assert feed.read_event(feed.dump([event])) == event


def test_policy_spellings_and_typos():
    policy = policy_file.load(
        "\ufeffMode: Team\r\nprojects: git@GitHub.com:acme/shop.git, blog\r\n"
        "short_circuit_at: 90%\r\n".encode()
    )
    assert (policy.mode, policy.projects, policy.short_circuit_at) == (
        "team",
        ["github.com/acme/shop", "blog"],
        0.9,
    )
    with pytest.raises(InvalidInput, match=r"vaultbrain.yaml:2: .*did you mean approvers"):
        policy_file.load(b"mode: team\naprovers: [a]\n")


@given(st.text(), st.text())
def test_slugs_are_safe_and_distinct_on_any_file_system(one, other):
    assert (
        slug(one).isascii() and not set(slug(one)) & set("./\\: ") and not slug(one).startswith("-")
    )
    assert (slug(one).lower() == slug(other).lower()) == (one == other)


def test_inert_text_cannot_close_its_code_span():
    assert inert("a `` b\n@x") == "``` a `` b @x ```"


def test_inert_text_loses_control_characters_and_keeps_joiners():
    assert inert("می\u200cرود\x1b\u202e") == "`می\u200cرود`"


def test_a_repeated_json_key_is_refused():
    with pytest.raises(InvalidInput, match="'outcome' appears twice"):
        feed.read_event(b'{"outcome": "success", "outcome": "failure"}')


def test_a_caller_that_changes_its_policy_changes_no_other():
    written = b"projects: [shop]\nwindow: never\n"
    policy, problems = policy_file.examine(written)
    policy.mode = "team"
    policy.projects.append("blog")
    policy.approvers.append("mallory")
    problems.clear()

    again, problems = policy_file.examine(written)
    assert (again.mode, again.projects, again.approvers) == ("solo", ["shop"], [])
    assert [problem.line for problem in problems] == [2]
