"""What the hooks do at a commit or a push, with the project's own rules and no vault."""

import os
import subprocess
import time

import pytest

from tests.support.desk import denial, told_model
from tests.support.quick_session import QuickSession

RULES = """\
version: 1
instincts:
  - id: lint
    rule: Lint before every commit
    paths: ["src/**"]
    check: {must_run: make test, or_run: make all, before: commit}
    guard: GUARD
  - id: docs
    rule: Build the manual before you push
    paths: ["docs/**"]
    check: {must_run: make docs, before: push}
    guard: GUARD
  - id: no-debugger
    rule: Leave no debugger behind
    check: {never_write: debugger}
    guard: GUARD
  - id: flat
    rule: Do not nest conditional expressions
    check:
      never_match:
        language: typescript
        rule: {kind: ternary_expression, inside: {kind: ternary_expression}}
    guard: GUARD
"""
CART = "const one = 1\nexport const size = big\n  ? 1\n  : small\n"


class Agent(QuickSession):
    def put(self, path, text):
        """As a script would, with no hook to see it."""
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_bytes(text.encode())

    def edit(self, path, text="let a\n"):
        self.put(path, text)
        return self.wrote(path, text)

    def run(self, line):
        """Return all that the model is told of a line that is not stopped."""
        before = self.before("Bash", command=line)
        assert not denial(before)
        done = subprocess.run(line, shell=True, cwd=self.folder, capture_output=True)
        return told_model(before) + told_model(self.shell(line, done.returncode))


def begin(desk, guard):
    agent = Agent(desk.project)
    agent.put(".agents/instincts.yaml", RULES.replace("GUARD", guard))
    agent.put("lib/cart.ts", CART)
    desk.git("add", "-A")
    desk.git("commit", "-m", "Start")
    agent.start()
    agent.prompt("Widen the cart")
    return agent


@pytest.fixture
def desk(bare_desk):
    return bare_desk


@pytest.fixture
def agent(desk):
    return begin(desk, "true")


def test_a_required_command_is_due_at_the_commit_and_not_before(agent):
    assert agent.stopped("git commit -am none") == ""
    agent.edit("src/a.js")
    assert agent.sent_back() == ""
    agent.prompt("Now commit")
    for line in (
        "git commit -am wider",
        "git add -A && git commit -m wider && make test",
        "make test && sed -i s/a/b/ src/a.js && git commit -am wider",
        "cd src && git -C .. -c user.name=A commit -m 'make test'",
        "bash -c 'git commit --amend --no-edit'",
    ):
        assert "`make test` or `make all` before you commit" in agent.stopped(line), line
    for line in (
        "make test && git commit -am wider",
        "make all; git add . && git commit -m wider",
        "git commit --dry-run",
        "echo git commit",
        "git push",
        "git log --grep commit",
    ):
        assert agent.stopped(line) == "", line
    agent.run("make test")
    assert agent.stopped("git commit -am wider") == ""
    agent.edit("src/a.js", "let b\n")
    assert "make test" in agent.stopped("git commit -am wider")
    assert agent.stopped("git commit -am wider") == ""


def test_a_debt_to_the_push_outlasts_the_commit(agent):
    agent.edit("docs/a.md")
    agent.run("git add -A && git commit -m docs")
    agent.prompt("Push it")
    assert "`make docs` before you push" in agent.stopped("git push origin HEAD")
    assert agent.stopped("git push -n") == agent.stopped("make docs && git push") == ""


def test_a_commit_in_another_repository_is_left_alone(desk, agent):
    desk.git("init", "../other")
    agent.edit("src/a.js", "debugger\n")
    desk.git("add", "-A")
    assert agent.stopped("cd ../other && git commit -m a") == ""
    assert agent.stopped("git -C ../other commit -m a") == ""


def test_a_file_that_a_script_wrote_makes_the_command_due(agent):
    agent.put("src/old.js", "let a\n")
    os.utime(agent.folder / "src/old.js", (0, time.time() - 3600))
    assert agent.stopped("git add . && git commit -m old") == ""
    agent.put("src/new.js", "let a\n")
    os.utime(agent.folder / "src/new.js", (0, time.time()))
    assert "make test" in agent.stopped("git add . && git commit -m new")
    agent.run("make test")
    assert agent.stopped("git add -A && git commit -m new") == ""


def test_only_what_the_line_commits_is_checked(desk, agent):
    agent.put("lib/cart.ts", CART + "debugger\n")
    agent.put("lib/new.js", "\ndebugger\n")
    agent.put("lib/fine.js", "let a\n")
    tracked, new = "lib/cart.ts:5: debugger", "lib/new.js:2: debugger"
    for line, expected in {
        "git commit -m lib": [],
        "git add lib/fine.js && git commit -m lib --author lib": [],
        "git add -n . && git commit -mall": [],
        "git commit -am wider": [tracked],
        "git add -u && git commit -m wider": [tracked],
        "git commit -m wider -- lib": [tracked],
        "cd lib && git add '*.js' && git commit -m wider": [new],
        "git add lib/{new,fine}.js && git commit -m braces": [new],
        "git add . && git reset lib/new.js && git commit -m unstaged": [tracked],
        "git reset && git add lib/new.js && git commit -m again": [new],
        "git add . && git restore --staged lib && git commit -m none": [],
        "git checkout -- lib/cart.ts && git commit -am restored": [],
        "sed -i /debugger/d lib/new.js && git add . && git commit -m mended": [tracked],
        "cd lib && git add -A && git commit -m wider": [tracked, new],
    }.items():
        said = agent.stopped(line)
        assert [place for place in (tracked, new) if place in said] == expected, line
    desk.git("add", "lib/new.js")
    agent.put("lib/new.js", "mended\n")
    assert new in agent.stopped("git commit -m staged")
    assert new in agent.stopped("git reset --soft HEAD && git commit -m squashed")
    assert agent.stopped("git add lib/new.js && git commit -m mended") == ""
    assert new not in agent.stopped("git commit lib/cart.ts -m only")


def test_a_repeated_commit_is_stopped_for_a_breach_that_is_new(agent):
    line = "git add -A && git commit -m wider"
    agent.put("lib/a.js", "debugger\n")
    assert agent.stopped(line)
    agent.put("lib/b.js", "debugger\n")
    assert "lib/b.js:1" in agent.stopped(line)
    assert "broke" not in agent.run(line)


def test_a_worktree_is_checked_where_it_is(desk, agent):
    desk.git("worktree", "add", "../fix")
    agent.put("../fix/lib/a.js", "debugger\n")
    assert "lib/a.js:1" in agent.stopped("cd ../fix && git add . && git commit -m a")
    assert agent.stopped("git add . && git commit -m a") == ""


def test_what_the_committing_line_itself_wrote_is_told_with_its_result(agent):
    agent.put("gen.sh", "echo debug''ger > lib/a.js\n")
    assert "lib/a.js:1: debugger" in agent.run("sh gen.sh && git add lib && git commit -m a")
    assert "broke" not in agent.run("git commit -m nothing; true")


def test_without_a_guard_the_commit_is_made_and_each_breach_is_told_once(desk):
    agent = begin(desk, "false")
    agent.edit("src/a.js")
    agent.put("lib/a.js", "debugger\n")
    told = agent.run("git add -A && git commit -m wider")
    assert (told.count("lib/a.js:1"), told.count("before you commit.")) == (1, 1)
    assert desk.git("log", "-1", "--format=%s").strip() == "wider"


NESTED = {"old_string": ": small", "new_string": ": small ? 2 : 3"}
PATCH = "*** Update File: lib/cart.ts\n@@\n   ? 1\n-  : small\n+  : small ? 2 : 3\n*** End Patch"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_edit_is_judged_in_its_file_and_told_with_its_line(agent, ending):
    agent.put("lib/cart.ts", CART.replace("\n", ending))
    assert "lib/cart.ts:4" in denial(agent.before("Edit", file_path="lib/cart.ts", **NESTED))
    assert "lib/cart.ts:4" in denial(agent.before("apply_patch", command=PATCH))
    agent.prompt("Go on")
    agent.put("lib/cart.ts", CART.replace(*NESTED.values()).replace("\n", ending))
    assert "lib/cart.ts:4" in told_model(agent.after("Edit", file_path="lib/cart.ts", **NESTED))
    assert "lib/cart.ts:4" in told_model(agent.after("apply_patch", command=PATCH))
    renamed = {"old_string": "small ? 2 : 3", "new_string": "tiny ? 2 : 3"}
    assert denial(agent.before("Edit", file_path="lib/cart.ts", **renamed)) == ""


def test_text_that_a_shell_appends_is_told_with_its_line(desk):
    assert "lib/cart.ts:5" in begin(desk, "false").run("echo debugger >> lib/cart.ts")


def test_a_shell_that_rewrites_a_file_answers_only_for_its_new_lines(desk, agent):
    agent.put("lib/a.js", "debugger\n")
    desk.git("add", "-A")
    desk.git("commit", "-m", "Old")
    assert "broke" not in agent.run("cat > lib/a.js <<'EOF'\ndebugger\nlet a\nEOF")
    assert agent.stopped("echo 'if (a) debugger' | tee lib/a.js") == ""
    assert "lib/a.js:2" in agent.stopped("cat > lib/a.js <<E\ndebugger\nif (a) debugger\nE")
    for line in ("echo debugger >> lib/a.js", "echo debugger | tee -a lib/a.js"):
        assert "lib/a.js" in agent.stopped(line)
    for line in ("'debugger' >> lib/a.js", "Add-Content lib/a.js debugger"):
        assert "lib/a.js" in denial(agent.before("PowerShell", command=line))
    assert not denial(agent.before("PowerShell", command="Set-Content lib/a.js debugger"))


def test_a_stop_holds_for_one_turn_and_the_user_sees_it_overridden(agent):
    agent.edit("src/a.js")
    for next_turn in (lambda: agent.prompt("Commit"), agent.stop, agent.start):
        next_turn()
        assert agent.stopped("git commit -m a")
        again = agent.before("Bash", command="git commit -m a")
        assert again == {
            "systemMessage": 'vaultbrain: let a repeated call break "Lint before every commit"'
        }


def test_the_user_hears_once_a_turn_of_what_was_not_checked(agent):
    def notice():
        return agent.before("Bash", command="git commit -m a").get("systemMessage", "")

    agent.put(".git/index", "damaged")
    assert "not checked: git " in notice()
    assert notice() == ""
    agent.put(".agents/instincts.yaml", "instincts: [")
    assert ".agents/instincts.yaml:2" in notice()
    agent.prompt("Go on")
    assert "not every rule" in notice()


@pytest.mark.parametrize("guard", ["true", "false"])
@pytest.mark.parametrize("deed", ["git commit -am wider", "echo debugger > lib/a.js"])
def test_the_user_hears_of_a_line_that_cannot_be_read(desk, guard, deed):
    agent, line = begin(desk, guard), f"{deed}\necho 'done"  # A shell runs the first line.
    answers = [agent.before("Bash", command=line), agent.shell(line, 0)]
    assert str(answers).count("not checked: its command line could not be read") == 1
