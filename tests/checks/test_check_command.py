"""`vaultbrain check` on real repositories, with no vault unless one is made."""

import json
import os
import re
import shutil

import pytest

from tests.support import vaults
from tests.support.stored_sessions import claude_session, ran, tool
from vaultbrain.checks import syntax
from vaultbrain.checks.diffs import LARGEST_FILE

RULES = """\
version: 1
instincts:
  - {id: log, rule: Use the logger, guard: true, check: {never_write: ["console.log("]}}
  - id: flat
    rule: Do not nest conditions
    paths: ["!tests/**"]
    check:
      never_match:
        language: typescript
        rule: {kind: ternary_expression, inside: {kind: ternary_expression}}
  - {id: gen, rule: Leave generated files alone, check: {never_edit: ["gen/**"]}}
  - {id: pnpm, rule: Use pnpm, check: {never_run: [npm]}}
"""
LOG, NESTED = "console.log(1)\n", "let n = a ? 1 : b ? 2 : 3\n"


class Checkout:
    def __init__(self, root):
        self.root = root

    def git(self, *arguments, check=True):
        return vaults.git(self.root, *arguments, check=check)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(text.encode())

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")

    def run(self, *options):
        return vaults.cli("check", *options, cwd=self.root)

    def report(self, *options):
        done = self.run("--json", *options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def breaches(self, *options):
        return [(b["rule"], b["path"], b["line"]) for b in self.report(*options)["breaches"]]

    def in_every_form(self):
        """The breaches of the uncommitted work, which must be the same once it is committed."""
        found = self.breaches()
        self.git("add", "-A")
        assert self.breaches("--staged") == found
        self.commit()
        assert self.breaches("--base", "HEAD~") == self.breaches("--history", "1") == found
        return found


@pytest.fixture
def new(bare_desk):
    checkout = Checkout(bare_desk.project)
    checkout.write({".agents/instincts.yaml": RULES})
    return checkout


@pytest.fixture
def shop(new):
    new.commit({"old.ts": LOG + NESTED, "tests/old.ts": f"// A test.\n{NESTED}"})
    new.git("branch", "-M", "main")
    return new


def test_a_guarded_breach_fails_and_another_warns(shop):
    shop.write({"a.ts": NESTED})
    warned = shop.run()
    assert warned.returncode == 0
    assert warned.stdout.startswith(f"a.ts:1: Do not nest conditions (flat)\n  | {NESTED}")
    shop.write({"a.ts": f"\n  {LOG}"})
    assert shop.run().returncode == 1
    report = shop.report()
    breach = {"rule": "log", "path": "a.ts", "line": 2, "text": LOG.strip(), "guard": True}
    assert report["breaches"] == [breach]
    assert report["rules"][0] == {"id": "log", "rule": "Use the logger", "breaches": 1}
    shop.write({"a.ts": f"// vaultbrain: allow log the banner\n{LOG}"})
    waived = shop.run()
    assert (waived.returncode, "1 breach waived" in waived.stdout) == (0, True)


def test_a_half_staged_file_is_judged_as_staged(shop):
    shop.write({"a.ts": LOG})
    shop.git("add", "a.ts")
    shop.write({"a.ts": NESTED})
    assert shop.breaches("--staged") == [("log", "a.ts", 1)]
    assert shop.breaches() == [("flat", "a.ts", 1)]


def test_the_first_commit_is_all_new(new):
    new.write({"a.ts": LOG})
    assert new.breaches("--history", "5") == []
    assert new.breaches() == [("log", "a.ts", 1)]
    new.git("add", "-A")
    assert new.breaches("--staged") == [("log", "a.ts", 1)]
    new.commit()
    assert new.breaches("--history", "5") == [("log", "a.ts", 1)]
    assert new.run("--history", "5").returncode == 0


def test_moves_and_line_ends_are_no_breach_even_into_the_rules_paths(shop):
    (shop.root / "tests/old.ts").rename(shop.root / "helper.tsx")
    (shop.root / "old.ts").unlink()
    shop.write({"lib/new.ts": (NESTED + LOG).replace("\n", "\r\n")})
    assert shop.in_every_form() == []


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
def test_odd_names(shop):
    names = ["-rf.ts", ":(top)*.ts", 'a "b"\n\\c.ts', "données/图 [id].ts"]
    shop.commit(dict.fromkeys(names, "a()\n"))
    shop.write(dict.fromkeys(names, NESTED))
    assert shop.in_every_form() == [("flat", name, 1) for name in names]
    shop.write({os.fsdecode(b"\xff.ts"): f"\x1b[2J {LOG}"})
    assert len(shop.breaches()) == 1
    assert "\x1b" not in shop.run().stdout


def test_what_is_not_text_is_passed_over_and_counted(shop, tmp_path):
    (tmp_path / "outside.ts").write_text(LOG)
    (shop.root / "link.ts").symlink_to(tmp_path / "outside.ts")
    shop.write({"a.bin": f"\0{LOG}", "large.ts": LOG + " " * LARGEST_FILE, "gen/logo.png": "\0"})
    inner = Checkout(shop.root / "inner")
    inner.write({"a.ts": LOG})
    inner.git("init")
    inner.commit()
    counts = {"binary file": 2, "large file": 1, "link": 1, "submodule": 1}
    assert shop.report()["passed_over"] == counts
    assert shop.in_every_form() == [("gen", "gen/logo.png", None)]
    assert shop.report("--base", "HEAD~")["passed_over"] == counts


def test_a_file_that_was_only_touched_or_is_ignored_is_no_change(shop):
    shop.commit({"gen/a.ts": "a()\n", ".gitignore": "dist\n"})
    os.utime(shop.root / "gen/a.ts", (1, 1))
    shop.write({"dist/a.js": LOG})
    assert shop.breaches() == []


def test_a_merge_answers_only_for_what_neither_side_had(shop):
    shop.git("switch", "-c", "theirs")
    shop.commit({"old.ts": f"console.log(2)\n{LOG}{NESTED}", "gen/a.ts": NESTED})
    shop.git("switch", "main")
    shop.commit({"old.ts": f"console.log(3)\n{LOG}{NESTED}"})
    shop.git("merge", "theirs", check=False)
    assert "old.ts has a conflict" in shop.run("--staged").stderr
    assert shop.breaches() == []
    shop.write({"old.ts": f"console.log(2)\nconsole.log(3)\n{LOG}{NESTED}console.log(4)\n"})
    shop.git("add", "-A")
    assert shop.breaches("--staged") == shop.breaches() == [("log", "old.ts", 5)]


@pytest.mark.parametrize("conflicts", [False, True])
def test_joining_what_both_sides_did_to_a_protected_file_is_no_edit(shop, conflicts):
    start = "a {\n}\nb\nc\nd\ne\n"
    shop.commit({"gen/a.ts": start})
    shop.git("switch", "-c", "theirs")
    shop.commit({"gen/a.ts": f"{start}theirs {{\n}}\n"})
    shop.git("switch", "main")
    shop.commit({"gen/a.ts": f"{start}ours\n" if conflicts else f"ours {{\n}}\n{start}"})
    shop.git("merge", "--no-commit", "theirs", check=False)
    if conflicts:
        shop.write({"gen/a.ts": f"{start}ours\ntheirs {{\n}}\n"})
        shop.git("add", "-A")
    assert shop.breaches("--staged") == shop.breaches() == []
    merged = (shop.root / "gen/a.ts").read_text()
    one_less = (merged.replace(line, "") for line in ("c\n", "theirs {\n"))
    for by_hand in (f"{merged}more\n", f"{merged}c\n", *one_less):
        shop.write({"gen/a.ts": by_hand})
        assert shop.breaches() == [("gen", "gen/a.ts", None)]


@pytest.mark.parametrize("filler", ["x" * (2 << 20), "\0"], ids=["large", "binary"])
def test_a_merge_may_join_a_protected_file_that_is_not_otherwise_read(shop, filler):
    shop.commit({"gen/a.ts": "a\n"})
    shop.git("switch", "-c", "theirs")
    shop.commit({"gen/a.ts": f"a\n{filler}\n"})
    shop.git("switch", "main")
    shop.commit({"gen/a.ts": "ours\na\n"})
    shop.git("merge", "--no-commit", "theirs", check=False)
    shop.write({"gen/a.ts": f"ours\na\n{filler}\n"})
    shop.git("add", "-A")
    assert shop.breaches("--staged") == shop.breaches() == []
    for by_hand in ("ours\n", f"ours\na\n{filler}!\n"):
        shop.write({"gen/a.ts": by_hand})
        assert shop.breaches() == [("gen", "gen/a.ts", None)]


def test_a_branch_is_held_to_the_rules_of_its_base_since_it_left(shop):
    shop.git("switch", "-c", "work")
    shop.commit({".agents/instincts.yaml": "version: 1\ninstincts: []\n", "a.ts": LOG})
    shop.git("switch", "main")
    shop.commit({"old.ts": ""})
    shop.git("switch", "work")
    assert shop.breaches("--base", "main") == [("log", "a.ts", 1)]
    assert shop.run("--base", "main").returncode == 1
    for ref in ("nowhere", "--output=x", ""):
        assert "there is no commit" in shop.run(f"--base={ref}").stderr


def test_a_shallow_clone_says_what_it_lacks(shop, tmp_path):
    shop.git("switch", "-c", "work")
    shop.commit({"a.ts": NESTED})
    shop.commit({"b.ts": LOG})
    shop.git("clone", "--depth=2", "--no-single-branch", shop.root.as_uri(), str(tmp_path / "cut"))
    assert Checkout(tmp_path / "cut").breaches("--history", "1") == [("log", "b.ts", 1)]
    shop.git("clone", "--depth=1", "--no-single-branch", shop.root.as_uri(), str(tmp_path / "one"))
    for options in (("--history", "3"), ("--base", "origin/main"), ("--base", "HEAD~2")):
        done = Checkout(tmp_path / "one").run(*options)
        assert (done.returncode, "git fetch --unshallow" in done.stderr) == (1, True)


@pytest.mark.parametrize("rules", ["instincts: [", RULES.replace("ternary_expression}", "tern}")])
def test_rules_that_cannot_be_read_are_an_error(shop, rules):
    shop.write({".agents/instincts.yaml": rules, "a.ts": "a()"})
    done = shop.run()
    assert (done.returncode, ".agents/instincts.yaml:" in done.stderr) == (1, True)
    assert "tern}" not in rules or re.search("flat: .*`tern` is invalid", done.stderr)


def test_outside_a_repository_it_says_so(shop):
    shutil.rmtree(shop.root / ".git")
    assert "not in a Git repository" in shop.run().stderr


def test_a_repository_can_neither_run_its_programs_nor_hide_a_match(shop, tmp_path, monkeypatch):
    marker = tmp_path / "ran"
    program = f"#!/bin/sh\ntouch '{marker}'\n"
    settings = "customLanguages: {x: {libraryPath: x.so, extensions: [ts]}}\nruleDirs: [none]"
    attributes = "*.ts filter=own diff=own -text\n"
    shop.commit({".gitattributes": attributes, ".ignore": "*\n", "sgconfig.yml": settings})
    shop.write({"ast-grep": program, "old.ts": f"{LOG}{NESTED}// ast-grep-ignore\n{NESTED}"})
    (shop.root / "ast-grep").chmod(0o755)
    for key in ("core.fsmonitor", "filter.own.clean", "diff.own.textconv", "diff.external"):
        shop.git("config", key, "./ast-grep")
    shop.git("config", "filter.own.required", "true")
    monkeypatch.setenv("PATH", f".{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr("tempfile.tempdir", str(shop.root))
    assert shop.breaches() == [("flat", "old.ts", 4)]
    assert shop.breaches("--staged") == shop.breaches("--base", "HEAD~") == []
    assert len(shop.breaches("--history", "2")) == 2
    assert not marker.exists()


def test_without_ast_grep_the_rest_is_checked_and_a_guard_fails(shop, monkeypatch):
    syntax._program.cache_clear()
    monkeypatch.setattr("shutil.which", lambda *_: None)
    shop.write({"gen/a.ts": NESTED})
    done = shop.run()
    assert (done.returncode, "(gen)" in done.stdout) == (0, True)
    assert "flat was not checked: never_match needs ast-grep" in done.stderr
    shop.write({".agents/instincts.yaml": RULES.replace("id: flat", "id: flat\n    guard: true")})
    assert shop.run().returncode == 1


def test_the_vaults_rules_count_except_against_a_base(shop, desk):
    desk.run("rules", "add", "Leave no debugger", "--never-write", "debugger", "--guard")
    shop.write({"a.ts": "debugger\n"})
    assert shop.run().returncode == 1
    shop.commit()
    assert shop.run("--base", "HEAD~").returncode == 0


def test_history_has_the_calls_of_stored_sessions(shop, bare_desk):
    def written(name, text, original):
        given = {"file_path": str(shop.root / name), "content": text}
        return tool("Write", given, toolUseResult={"type": "update", "originalFile": original})

    calls = ran("npm install"), written("a.ts", NESTED, "a()"), written("b.ts", f"{LOG}b()", LOG)
    claude_session(bare_desk.home, shop.root, *calls)
    found = shop.report("--history", "1")["calls"]
    assert sorted((each["rule"], each["call"]) for each in found) == [
        ("flat", "a.ts"),
        ("pnpm", "npm install"),
    ]


def test_a_stored_edit_is_judged_within_its_file(shop, bare_desk):
    def edited(name, original):
        given = {"file_path": str(shop.root / name), "old_string": "2", "new_string": "b ? 2 : 3"}
        return tool("Edit", given, toolUseResult={"originalFile": original})

    rewritten = {"file_path": str(shop.root / "c.ts"), "content": LOG}
    unknown = tool("Write", rewritten, toolUseResult={"type": "update", "originalFile": None})
    calls = edited("a.ts", "let n = a ? 1 : 2"), edited("b.ts", "let n = 2"), unknown
    claude_session(bare_desk.home, shop.root, *calls)
    assert [each["call"] for each in shop.report("--history", "1")["calls"]] == ["a.ts"]


@pytest.mark.parametrize("is_gone", [True, False])
def test_a_session_of_another_checkout_keeps_its_root_after_cd(shop, desk, tmp_path, is_gone):
    other = tmp_path / "other"
    calls = [ran("cd gen")]
    if not is_gone:  # Then it need not even have begun at the top.
        shop.git("worktree", "add", str(other))
        (other / "gen").mkdir()
        calls = []
    write = tool("Write", {"file_path": str(other / "gen/a.ts"), "content": "a()"})
    calls.append([record | {"cwd": str(other / "gen")} for record in write])
    session = claude_session(tmp_path, other, *calls)
    added = json.loads(desk.run("rules", "add", "Leave it", "--never-edit", "gen/**", "--json"))
    tried = json.loads(desk.run("rules", "test", added["id"], "--from", str(session), "--json"))
    assert [each["call"] for each in tried["breaches"]] == ["gen/a.ts"]


def test_rules_behind_a_link_are_read_and_a_broken_link_is_an_error(shop):
    shop.git("mv", ".agents", "shared")
    (shop.root / ".agents").symlink_to("shared")
    shop.commit()
    shop.write({"a.ts": LOG})
    assert shop.in_every_form() == [("log", "a.ts", 1)]
    (rules := shop.root / "shared/instincts.yaml").unlink()
    rules.symlink_to("gone")
    assert "a link that leads to none" in shop.run().stderr


def test_a_sparse_checkout_without_the_rules_is_an_error(shop):
    shop.git("sparse-checkout", "set", "src")
    done = shop.run()
    assert (done.returncode, "git sparse-checkout add .agents" in done.stderr) == (1, True)


def test_a_partial_clone_fetches_but_not_with_a_program_of_its_own(shop, tmp_path):
    shop.commit({"a.ts": LOG})
    shop.commit({"a.ts": ""})
    shop.git("config", "uploadpack.allowFilter", "true")
    shop.git("clone", "-q", "--filter=blob:none", shop.root.as_uri(), tmp_path / "partial")
    clone, marker = Checkout(tmp_path / "partial"), tmp_path / "ran"
    clone.git("config", "remote.origin.uploadpack", f"touch '{marker}'; git-upload-pack")
    assert "this partial clone lacks files" in clone.run("--history", "2").stderr
    assert not marker.exists()
    clone.git("config", "--unset", "remote.origin.uploadpack")
    assert clone.breaches("--history", "2") == [("log", "a.ts", 1)]


def test_a_line_that_a_stored_shell_call_writes_again_counts_once(shop, bare_desk):
    calls = [ran(f"cat > a.ts <<EOF\n{LOG}{more}\nEOF") for more in ("a()", "b()")]
    claude_session(bare_desk.home, shop.root, *calls)
    assert [each["call"] for each in shop.report("--history", "1")["calls"]] == ["a.ts"]


def test_a_branch_with_the_first_checks_is_told_when_they_count(new):
    new.commit({".agents/instincts.yaml": ""})
    new.commit({".agents/instincts.yaml": RULES})
    assert new.run("--base", "HEAD~").stdout.startswith("HEAD~ has no check yet; one counts once")
