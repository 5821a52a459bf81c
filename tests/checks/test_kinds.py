import json
from pathlib import Path

import pytest

from tests.support.command_lines import is_broken, is_cued
from vaultbrain.checks import kinds
from vaultbrain.checks.effects import Change, Effects
from vaultbrain.records.layout import resource_dir
from vaultbrain.records.rule import CHECK_KEYS, CHECK_KINDS

GENERATED = {"check": {"never_edit": ["src/{generated,gen}/**", "*.lock"]}}
LOG = {"check": {"never_write": ["print("]}, "paths": ["src"]}
WEB = {"check": {"never_run": ["npm install"]}, "paths": ["apps/web/**"]}


def breaks(rule, line=None, changes=()):
    effects = Effects("/shop", "/shop", line, changes)
    broken = is_broken(rule, effects)
    assert is_cued(rule, effects) or not broken, "the cues hide a rule that the call breaks"
    return broken


def test_the_table_has_the_kinds_of_the_stored_format():
    schema = json.loads(Path(resource_dir("schemas"), "rule.schema.json").read_bytes())
    assert {*kinds.KINDS} == {*CHECK_KINDS, "never_match"}  # Only a project's file has that.
    assert [*CHECK_KEYS] == schema["properties"]["check"]["propertyNames"]["enum"]


@pytest.mark.parametrize(
    ("rule", "path", "text", "broken"),
    [
        (GENERATED, "/shop/src/gen/a/b.ts", "", True),
        (GENERATED, "/shop/api/uv.lock", "x", True),
        (GENERATED, "/shop/src/generated.ts", "x", False),
        (GENERATED, "/shop2/src/gen/b.ts", "x", False),
        (LOG, "/shop/src/a.py", "    print(1)", True),
        (LOG, "/shop/src/a.py", "print(1)", True),
        (LOG, "/shop/src/a.py", "pprint(1)", False),
        (LOG, "/shop/tools/a.py", "print(1)", False),
    ],
)
def test_writes(rule, path, text, broken):
    assert breaks(rule, changes=[Change(path, after=text)]) is broken


@pytest.mark.parametrize(
    ("rule", "line", "broken"),
    [
        (GENERATED, "echo x >> src/gen/a.ts", True),
        (GENERATED, "cd src && sed -i 's/a/b/' gen/a.ts", True),
        (GENERATED, "sed -i 's/x/src.lock' notes.txt", False),
        (GENERATED, "sed 's/a/b/' src/gen/a.ts > /dev/null; cat uv.lock", False),
        (GENERATED, "rm -r src/gen && codegen > src/gen/a.ts", False),
        (GENERATED, "codegen | tee src/gen/a.ts", False),
        (GENERATED, "cd $OUT && echo x > uv.lock", False),
        (GENERATED, "cp new.ts src/gen/a.ts", True),
        (GENERATED, "cp src/gen/a.ts copy.ts", False),
        (GENERATED, "cp -t src/gen new.ts", True),
        (GENERATED, "cp -t backup src/gen/a.ts", False),
        (GENERATED, "cp --target-directory=backup a.ts src/gen/a.ts", False),
        (GENERATED, "cp ../other/uv.lock .", True),
        (GENERATED, "mv src/gen/a.ts src/a.ts", True),
        (GENERATED, "mv src/gen/a.ts /elsewhere/", True),
        (GENERATED, "rm -f uv.lock", True),
        (GENERATED, "rm -f $OLD/uv.lock; cp; mv a", False),
        (GENERATED, "ruff format src/gen", False),
        (LOG, "cat > src/a.py <<'EOF'\nprint(1)\nEOF", True),
        (LOG, "echo 'print(1)' | tee -a src/a.py", True),
        (LOG, "python -c 'print(1)' > src/a.txt", False),
        (WEB, "cd apps/web && npm install", True),
        (WEB, "npm --prefix apps/web install", True),
        (WEB, "cd apps/legacy && npm install", False),
        (WEB | {"paths": ["*.json"]}, "npm install", True),
    ],
)
def test_shell_lines(rule, line, broken):
    assert breaks(rule, line) is broken


@pytest.mark.parametrize(
    ("paths", "line", "due"),
    [
        ([], "cp a.py b.py", [True]),
        ([], "echo x > a.py && uv run pytest", [False]),
        ([], "rm scratch.py; echo x > run.log; ls > files.txt", []),
        (["db"], "rm db/a.sql", [True]),
        (["db"], "mv db/a.sql old.sql", [True]),
        (["db"], "cp db/a.sql old.sql", []),
    ],
)
def test_what_makes_a_required_command_due(paths, line, due):
    rule = {"check": {"must_run": ["pytest"]}, "paths": paths}
    changed, _ = kinds.MUST_RUN.follow(rule, Effects("/shop", "/shop", line), {})
    assert list(changed.values()) == due
