"""Real runners' recorded output, sent through a real shell's pipes and chains."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.checks import verdict

RUNS = [
    json.loads(line)
    for line in Path(__file__).with_name("runs").joinpath("runs.jsonl").read_text().splitlines()
]
TRUTH = {"pass": True, "fail": False, "none": None}
# These leave the exit code or the whole output to be read.
WHOLE = ["{}", "{} 2>&1 | tail -500", "set -o pipefail; {} 2>&1 | tee run.log"]
CUT = [
    *("{} | tail -1", "{} 2>&1 | tail -1", "{} 2>&1 | tail -3", "{} 2>&1 | tail -n 8"),
    *("{} 2>/dev/null | tail -6", "{} 2>&1 | head -1", "{} 2>&1 | head -n 4", "{} | head -40"),
    *("{} 2>&1 | head -9 | tail -3", "{} 2>&1 | grep -E 'passed|ok'", "{} 2>&1 | grep -vi fail"),
    *("{} 2>&1 | grep -c FAIL", "{} 2>&1 | sed -n 1,7p", "{} > run.log 2>&1; tail -4 run.log"),
    *("{} >/dev/null 2>&1", "{} >/dev/null 2>&1; cat old.log", "{} >/dev/null 2>&1 || true"),
    *("{} || true", "{}; echo exit $?", "! {}", "{} && git commit", "{} && git diff --exit-code"),
    *("cd . && {}", "if {}; then echo fine; fi", "{} >/dev/null 2>&1; echo 2 passed in 0.1s"),
]
NEVER_RUN = ["cd missing && {}", "cd missing 2>/dev/null && {} | tail", "true || {}", "false && {}"]
NEVER_RUN += ["git commit && {}", "source missing && {}", "cd missing && {} > old.log; cat old.log"]


def through_shell(run, shapes, folder):
    """Yield each line with its exit code and output. A function plays the runner's part."""
    prints = (f"printf %s {shlex.quote(text)} >&{stream}" for stream, text in run["output"])
    script = [
        f"{run['command'].split()[0]}() {{ {'; '.join([*prints, 'return'])} {run['exit']}; }}",
        "git() { echo 'nothing to commit, working tree clean'; return 1; }",
        r"printf '1 passed in 0.1s\nok  \tshop\t0.1s\nAll checks passed!\n' > old.log",
    ]
    lines = [shape.format(run["command"]) for shape in shapes]
    script += [rf"( {line} ) 2>&1; printf '\0%s\0' $?" for line in lines]
    (folder / "script").write_text("\n".join(script))
    parts = subprocess.check_output(["bash", "script"], cwd=folder, text=True).split("\0")
    return zip(lines, map(int, parts[1::2]), parts[::2], strict=False)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: f"{run['command']} {run['truth']}")
def test_no_verdict_is_wrong(run, tmp_path):
    truth = TRUTH[run["truth"]]
    # With the words that say so cut away, a run of nothing shows only its own exit code.
    own = {0: True, 124: None}.get(run["exit"], False) if truth is None else truth
    shapes = [*WHOLE, *CUT, *NEVER_RUN]
    allowed = [{truth}] + [{truth, None}] * 2 + [{own, None}] * len(CUT) + [{None}] * len(NEVER_RUN)
    runs = through_shell(run, shapes, tmp_path)
    for (line, code, output), right in zip(runs, allowed, strict=True):
        assert verdict(line, code, output) in right, f"{line}\n{output}"


@pytest.mark.parametrize(
    "command",
    [
        *("pytest", "pytest -q", "vitest run", "jest", "go test ./...", "go vet ./..."),
        *("cargo test", "cargo check --tests", "tsc --noEmit", "ruff check .", "eslint ."),
        *("mypy cart.py", "python -m unittest", "npm test", "make test"),
    ],
)
def test_a_hidden_exit_code_is_read_from_the_summary(command, tmp_path):
    shapes = ["{} 2>&1 | tail -20", "cd . && {} 2>&1 | head -200"]
    for run in RUNS:
        if run["command"] == command and run["truth"] != "none":
            for line, code, output in through_shell(run, shapes, tmp_path):
                assert verdict(line, code, output) is TRUTH[run["truth"]], f"{line}\n{output}"


@pytest.mark.parametrize("code", [None, 124, 130, 137])
def test_a_run_that_was_cut_short_is_no_verdict(code):
    for run in RUNS:
        assert verdict(run["command"], code, "".join(text for _, text in run["output"])) is None


GREEN, RED = "2 passed in 0.01s\n", "1 failed, 1 passed in 0.02s\n"


@pytest.mark.parametrize(
    ("line", "code", "output", "right"),
    [
        ("pytest && git commit -am done", 1, f"{GREEN}nothing to commit", True),
        ("pytest && git commit -am done", 1, "", None),
        ("pytest && git diff --exit-code", 1, RED, False),
        ("pytest && git diff --exit-code", 1, GREEN, None),
        ("pytest && git diff --exit-code", 0, RED, None),
        ("cd api && pytest", 1, RED, False),
        ("cd web && npm test", 1, "1 failing", False),
        ("cd web && npm test", 1, "zsh:cd:1: no such file or directory: web", None),
        ("cd web && npm test", 2, "sh: 1: cd: can't cd to web", None),
        ("ruff check . && pytest", 1, "", False),
        ("ruff check . -q && pytest | tail -1", 0, GREEN, True),
        ("ruff check . -q; pytest | tail -1", 0, GREEN, None),
        ("ruff check .; pytest", 0, f"Found 1 error.\n{GREEN}", False),
        ("pytest a | tail -1; pytest b | tail -1", 0, GREEN, None),
        ("pytest a | tail -1; pytest b | tail -1", 0, GREEN * 2, True),
        ("pytest | tail -1; ./mend; pytest | tail -1", 0, RED + GREEN, None),
        ("git stash && pytest | tail -1; git stash pop", 0, RED, None),
        ("timeout 60 pytest | tail -1", 0, GREEN, True),
        ("pytest | tail -1", 0, "", None),
        ("pytest --cov-fail-under=90 | tail -1", 0, GREEN, None),
        ("docker compose exec web pytest", 1, 'service "web" is not running', None),
        ("npm test; echo exit $?", 0, f"{GREEN}exit 0", True),
        ("pytest &", 0, "", None),
        ("git diff --name-only | xargs -r pytest", 0, "", None),
        ("git diff --name-only | xargs -r pytest", 0, GREEN, True),
        ("git diff --name-only | xargs -r pytest", 123, RED, False),
        ("ls tests | xargs -n1 pytest | tail -1", 0, GREEN, None),
        ("for f in a b; do pytest $f | grep passed; done", 0, GREEN, None),
        ("for f in a b; do pytest $f > log; done; tail -1 log", 0, GREEN, None),
        ("while read f; do bash -c 'pytest $f' | tail -1; done < list", 0, GREEN, None),
        ("for f in a b; do pytest $f; done", 1, RED, False),
        ("for f in a b; do touch $f; done; pytest | tail -1", 0, GREEN, True),
        ("trap 'exit 0' EXIT; pytest >/dev/null", 0, "", None),
        ("trap 'exit 1' EXIT; pytest", 1, GREEN, None),
        ("trap 'echo exit code $?' EXIT; pytest", 0, GREEN, True),
        ("trap 'exit 130' INT; pytest", 1, RED, False),
        ("echo pipefail; pytest | tail -0", 0, "", None),
        ("pytest | tail -0; set -o pipefail", 0, "", None),
        ("bash -o pipefail -c 'pytest | tail -0'", 0, "", True),
        ("bash -c 'set -o pipefail; pytest' | tail -0", 0, "", None),
        ("set -e; ./prepare; pytest", 1, "", None),
        ("tsc | tail -0", 0, "", None),
        ("git -C . stash && pytest", 1, RED, None),
        ("git stash; pytest; git stash pop; ruff check .", 0, f"{RED}All checks passed!", None),
        ("git stash; git stash pop; pytest", 1, RED, False),
        ("git stash list && pytest", 0, GREEN, True),
        ("git checkout main && pytest; git checkout -", 0, RED, None),
        ("git checkout -b fix && pytest", 1, RED, False),
        ("python tests/test_cart.py", 0, "", None),
        ("python tests/test_cart.py", 0, "Ran 1 test in 0.1s\n\nOK", True),
        (
            "make test",
            2,
            f"{RED}cat: x: No such file or directory\nmake: *** [test] Error 1",
            False,
        ),
        ("make test", 2, "no tests ran in 0.01s\nmake: *** [Makefile:2: test] Error 5", None),
        ("make test", 2, "make: *** [Makefile:2: test] Interrupt", None),
        ("make -i test", 0, "make: [Makefile:2: test] Error 1 (ignored)", None),
        ("pnpm test", 1, "sh: 1: vitest: not found\n ELIFECYCLE  Test failed.", None),
        ("poetry run pytest", 1, "Command not found: pytest", None),
        ("vitest run --bogus", 1, "CACError: Unknown option `--bogus`", None),
        ("cargo test --test nope", 101, "error: no test target named `nope`", None),
        ("docker build .", 1, "ERROR: Cannot connect to the Docker daemon", None),
    ],
)
def test_the_verdict_is_the_checks_and_not_its_neighbours(line, code, output, right):
    assert verdict(line, code, output) is right


def test_a_runner_that_make_cannot_start_is_no_failure(tmp_path):
    (tmp_path / "Makefile").write_text("test:\n\tno-such-runner\nlint:\n\tfalse\n")
    for target, right in (("test", None), ("lint", False)):
        done = subprocess.run(["make", target], cwd=tmp_path, capture_output=True, text=True)
        assert verdict(f"make {target}", done.returncode, done.stdout + done.stderr) is right


WORDS = ["pytest", "make", "npm", "exec", "timeout", "head", "tsc", "set", *" ;&|!()<>'\"\\\n=-"]


@given(st.lists(st.sampled_from(WORDS)).map(" ".join), st.text())
def test_any_line_can_be_read_and_a_clean_exit_alone_is_no_failure(line, output):
    assert verdict(line, 1, output) in (True, False, None)
    assert verdict(line, 0, "") is not False
