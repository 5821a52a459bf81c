"""What the kinds that judge changes count as a new breach."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vaultbrain.checks import kinds, new_matches
from vaultbrain.checks.effects import Change, Work
from vaultbrain.errors import InvalidInput, VaultError


def rule(name="r", paths=(), **check):
    return {"id": name, "rule": name, "paths": list(paths), "check": kinds.validated(check)}


def matching(language="typescript", **pattern):
    return rule(never_match={"language": language, "rule": pattern})


LOG = rule(never_write="console.log(")
CALL = matching(pattern="console.log($$$)")
both_kinds = pytest.mark.parametrize("checked", [LOG, CALL], ids=["never_write", "never_match"])


def found(checked, *changes, waived=False, seconds=20):
    (breaches,), unchecked = kinds.judge([checked], [Work(changes)], seconds)
    for error in unchecked.values():
        raise error
    return [(each.path, each.line) for each in breaches if each.waived == waived]


def lines(checked, before, after, path="a.ts", **options):
    return [line for _, line in found(checked, Change(path, before, after), **options)]


@both_kinds
@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "a()\nconsole.log(1)", [2]),
        ("", "\ufeffa()\r\nconsole.log(1)\r\n", [2]),
        ("console.log(a)", "console.log(b)", []),
        ("console.log(a)", "console.log(a); console.log(b)", [1]),
        ("console.log(a)", "if (x) {\n  console.log(a)\n}\nconsole.log(b)", [4]),
        ("a()\nb()\nconsole.log(1)\nc()", "console.log(1)\na()\nb()\nconsole.log(1)\nc()", [1]),
        ("console .log (1)", "console.log(1);", []),
        ("// console.log(1)", "console.log(1)", [1]),
        ("", "a() // console.log(1)\n/*\nconsole.log(2)\n*/", []),
        ("", "get('https://a.test/*', '// x'); console.log(1)", [1]),
        ("", "// ast-grep-ignore\nconsole.log(1)", [2]),
    ],
)
def test_only_a_new_match_is_a_breach(checked, before, after, expected):
    assert lines(checked, before, after) == expected


@pytest.mark.parametrize(
    ("text", "paths", "path", "written", "broken"),
    [
        ("print(", [], "a.py", "x = 1  # print(x)", False),
        ("print(", [], "a.py", "x = '#'; print(x // 2)", True),
        ("print(", [], "a.sh", "echo $# print(", True),
        ("DROP TABLE", [], "a.sql", "-- DROP TABLE a", False),
        ("DROP TABLE", [], "a.sql", "DROP   TABLE a", True),
        ("alert(", [], "a.vue", "<!-- alert(1) -->", False),
        ("alert(", [], "a.unknown", "alert(1)", True),
        ("# type: ignore", [], "a.py", "x = 1  # noqa  # type: ignore", True),
        ("// @ts-ignore", [], "a.ts", "// @ts-ignore", True),
        ("# no cover  (", [], "a.py", "x  # no cover  (why)", True),
        ("alert(", [], "docs/a.RST", "alert(", False),
        ("alert(", [], ".cursor/rules/a.mdc", "alert(", False),
        ("alert(", [], ".agents/instincts.yaml", "never_write: [alert(]", False),
        ("alert(", ["web/**"], "web/README.md", "alert(", False),
        ("alert(", ["web/**/*.{ts,md}"], "web/README.md", "alert(", True),
        ("alert(", ["README.md"], "README.md", "alert(", True),
        ("alert(", ["docs/**"], "docs/a.md", "# alert(", True),
        ("alert(", ["*.md"], "a.md", "<!-- alert( -->", False),
        ("alert(", [], "CONTRIBUTING", "alert(", False),
        ("alert(", [], "Dockerfile.dev", "# alert(", False),
        ("alert(", [], "bin/tool", "a() // alert(", False),
        ("alert(", [], "a.rs", "fn f<'a>(x: &'a T, y: &'a T) {} // it's alert(", False),
        ("alert(", [], "a.ts", "let r = /`/\n// alert(\nlet s = `a`", False),
        ("alert(", [], "a.ts", "let r = /[/*]/\nalert(1)", True),
        ("alert(", [], "a.py", "f'# {x}'; alert(1)", True),
        ("nose", [], "requirements-dev.txt", "nose", True),
        ("alert(", ["!tests/**"], "src/a.js", "alert(", True),
        ("alert(", ["!tests/**"], "tests/a.js", "alert(", False),
    ],
)
def test_never_write_leaves_out_comments_and_prose(text, paths, path, written, broken):
    assert bool(lines(rule(paths=paths, never_write=text), "", written, path)) is broken


@pytest.mark.parametrize(
    ("path", "written", "broken"),
    [
        ("a.tsx", "let a = <p>see //cdn {alert(1)}</p>", True),
        ("a.jsx", "let a = <p><b>it's</b> // {x} // <i onClick={() => alert(1)}/></p>", True),
        ("a.js", "f(<>\n  all of /* here\n</>)\nalert(1)", True),
        ("a.tsx", "let a = <List<Row> of={[<b>a</b>]}>a // {alert(1)}</List>", True),
        ("a.tsx", "let a = <p>{/* alert(1) */}{a // alert(2)\n}</p> // alert(3)", False),
        ("a.tsx", "let a = <p // alert(1)\n  id='a' /* alert(2) */>b</p>", False),
        ("a.tsx", "let a = b ? <i/> // alert(1)\n  : <b>c</b>\n// <p>{alert(2)}</p>", False),
        ("a.tsx", "let a = useRef<Row>(b < c) // alert(1)\nlet d = <i>e</i>", False),
        ("a.tsx", "let f = <T>(a: T) => a // alert(1)\nlet d = <i>e</i>", False),
        ("a.tsx", "  </p>\n)} // alert(1)", False),
        ("a.vue", "<p>{{ a }} // {{ alert(1) }}</p>", True),
        ("a.html", "<p>all of /*</p>\n<script>alert(1)</script>", True),
        ("a.vue", "<p>a</p>\n<script>\nlet a = <any>b // alert(1)\n</script>", False),
        ("a.vue", "<script>\nlet f = <T>(a: T) => a // alert(1)\nlet b: C<D>\n</script>", False),
        ("a.html", "<SCRIPT>\n// alert(1)\n</SCRIPT>", False),
        ("a.astro", "---\nlet a = <any>b // alert(1)\n---\n<p>a</p>", False),
        ("a.svelte", "<a\n  // alert(1)\n  id='a'>b</a>", False),
        ("a.css", "a { background: url(//cdn/a.png), alert(1) }", True),
    ],
)
def test_the_text_of_an_element_opens_no_comment(path, written, broken):
    assert bool(lines(rule(never_write="alert("), "", written, path)) is broken


@both_kinds
@pytest.mark.parametrize(
    ("text", "is_waived"),
    [
        ("console.log(1) // vaultbrain: allow r it is the banner", True),
        ("/* vaultbrain: allow r 起動 */\nconsole.log(1)", True),
        ("console.log(1) // vaultbrain: allow r", False),
        ("console.log(1) /* vaultbrain: allow r */", False),
        ("console.log(1) // vaultbrain: allow rr another rule", False),
        ("console.log('vaultbrain: allow r not a comment')", False),
        ("// vaultbrain: allow r too far\n\nconsole.log(1)", False),
    ],
)
def test_a_waiver_is_a_near_comment_with_the_id_and_a_reason(checked, text, is_waived):
    assert bool(lines(checked, "", text, waived=True)) is is_waived
    assert bool(lines(checked, "", text)) is not is_waived


def test_a_waiver_covers_one_new_match_and_no_other():
    waiver = " // vaultbrain: allow r why"
    assert lines(LOG, "", f"console.log(1){waiver}\n\nconsole.log(2)") == [3]
    assert lines(LOG, "", f"console.log(1){waiver}\nconsole.log(2)") == [2]
    assert lines(LOG, "", "console.log(1) % vaultbrain: allow r why", "a.unknown") == []
    assert lines(LOG, "console.log(a)", f"console.log(b)\nconsole.log(1){waiver}") == []
    assert lines(LOG, "console.log(a)", f"console.log(2)\nconsole.log(a){waiver}") == [1]


def test_never_edit_is_waived_only_by_a_comment_that_comes_with_the_edit():
    frozen, waiver = rule(never_edit="gen/**"), "// vaultbrain: allow r the generator is down\n"
    assert found(frozen, Change("gen/a.ts", "a", f"{waiver}b")) == []
    assert found(frozen, Change("gen/a.ts", f"{waiver}a", f"{waiver}b")) == [("gen/a.ts", None)]
    assert found(frozen, Change("a.ts", "a", "a", "gen/a.ts")) == [("gen/a.ts", None)]


def test_a_match_that_starts_on_an_old_line_is_still_named():
    in_effect = matching(pattern="useEffect(() => { set($A) })")
    assert lines(in_effect, "useEffect(() => {\n  a()\n})", "useEffect(() => {\n  set(1)\n})") == [
        1
    ]


def test_indenting_python_into_a_block_is_no_mere_reformatting():
    nested = matching("python", kind="import_statement", inside={"kind": "block"})
    assert lines(nested, "if a:\n  b()\nimport c", "if a:\n  b()\n  import c", "a.py") == [3]


def test_typescript_covers_tsx_and_may_name_jsx():
    jsx = matching(any=[{"kind": "jsx_self_closing_element"}, {"kind": "debugger_statement"}])
    changes = Change("a.tsx", after="let a = <br/>"), Change("b.ts", after="debugger")
    assert found(jsx, *changes, Change("c.py", after="debugger")) == [("a.tsx", 1), ("b.ts", 1)]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("print($A)", "needs a language and an ast-grep rule"),
        ({"language": "cobol", "rule": {}}, "one of these languages"),
        ({"language": "py", "rule": {}, "fix": ""}, "no key 'fix'"),
        ({"language": "py", "rule": {"any": [[[{"kind": "a"}] * 999] * 999] * 999}}, "too long"),
        ({"language": "py", "rule": {"kind": "no_such"}}, "`no_such` is invalid"),
        ({"language": "py", "rule": {"kind": "call", "insid": {}}}, "unknown field `insid`"),
    ],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(InvalidInput, match=cause):
        lines(rule(never_match=pattern), "", "x", "a.py")


def test_a_pattern_that_takes_too_long_is_given_up():
    slow = {"kind": "debugger_statement"}
    for _ in range(8):
        slow = {"inside": {"stopBy": "end", **slow}}
    change = Change("a.ts", after="[" * 200 + "1" + "]" * 200)
    with pytest.raises(VaultError, match="given up after"):
        found(matching(kind="number", **slow), change, seconds=0.3)


statements = st.sampled_from(
    ["console.log(1)", "console.log (a, 'b')", "a()", "let b = 'http://x'", "// console.log(2)"]
)
files = st.lists(st.lists(statements, max_size=6), min_size=1, max_size=3)


@both_kinds
@settings(max_examples=25)
@given(files, st.randoms(use_true_random=False), st.sampled_from(["\n", "\r\n", "\n\n"]))
def test_rearranging_is_never_a_breach_and_adding_always_is(checked, old, draw, ending):
    new = {name: [] for name in ("0.ts", "lib/1.tsx", "2.ts")}
    for line in (line for file in old for line in file):
        spaced = line.replace(" (", "(").replace("(", draw.choice(["(", "( "])).replace("'", '"')
        new[draw.choice(list(new))].append(
            draw.choice(["", "\t"]) + spaced + draw.choice(["", ";"])
        )
    for file in new.values():
        draw.shuffle(file)

    def changes():
        texts = {f"{at}.ts": "\n".join(file) for at, file in enumerate(old)}
        after = {name: ending.join(file) for name, file in new.items()}
        return [Change(name, texts.get(name, ""), after.get(name)) for name in texts | after]

    assert found(checked, *changes()) == []
    name = draw.choice(list(new))
    new[name].insert(at := draw.randint(0, len(new[name])), "console.log(added)")
    assert found(checked, *changes()) == [(name, 1 + at * ending.count("\n"))]


PIECES = {
    "a.py": [
        "def a():\n    print(1)",
        "@mark\nclass B:\n    x = 1",
        'def c():\n    """Use it so:\n\ndef d():\n    print(2)\n"""\n    print(3)',
    ],
    "a.ts": [
        "function a() {\n  print(1)\n}",
        "const b = `\n\nconst c = print(2)\n`; print(3)",
        "/*\n\nconst d = print(4)\n\nconst e = 1\n*/",
    ],
}


@pytest.mark.parametrize("path", PIECES)
@settings(max_examples=15)
@given(*[st.lists(st.integers(0, 2), min_size=1, max_size=6)] * 2)
def test_an_excerpt_has_as_many_new_matches_as_the_whole_file(path, old, new):
    printing = matching(path[2:], pattern="print($A)")
    before, after = ("\n\n".join(PIECES[path][at] for at in each) for each in (old, new))
    whole = lines(printing, before, after, path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(new_matches, "_SMALL", 0)
        in_parts = lines(printing, before, after, path)
    assert len(in_parts) == len(whole)
    assert all("print(" in after.split("\n")[line - 1] for line in in_parts)


@pytest.mark.parametrize(
    "pattern",
    [
        {"kind": "class_definition", "follows": {"kind": "function_definition"}},
        {"kind": "class_definition", "inside": {"has": {"kind": "function_definition"}}},
        {"pattern": "class $A: pass", "inside": {"kind": "module", "regex": "def"}},
    ],
)
def test_a_pattern_that_looks_outside_its_definition_sees_the_whole_file(pattern):
    before = "def a():\n    pass\n\n" * 1000
    assert lines(matching("python", **pattern), before, f"{before}class B: pass", "a.py") == [3001]


@both_kinds
def test_many_matches_on_one_long_line_are_one_breach(checked):
    line = "console.log(1);" * 5000
    assert lines(checked, line, f"{line}\n{line}") == [2]
