"""A clone with shared hooks, in each real client, on a machine that has no vault."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.real_clients import KINDS, ClaudeCode, Codex, Copilot, Gemini, write
from vaultbrain.store.location import config_dir, default_vault_path

pytestmark = pytest.mark.clients

RULES = """\
version: 1
instincts:
  - {id: names, rule: Name each branch after its ticket}
  - {id: tidy, rule: Keep no stray files, check: {never_run: touch stray}, guard: true}
  - {id: quiet, rule: Leave no debugger behind, check: {never_write: debugger}, guard: true}
  - id: tested
    rule: Test before every commit
    check: {must_run: make test, before: commit}
    guard: true
  - id: flat
    rule: Do not nest conditional expressions
    check:
      never_match:
        language: typescript
        rule: {kind: ternary_expression, inside: {kind: ternary_expression}}
"""


@pytest.fixture
def desk(bare_desk):
    return bare_desk


def clone(desk, kind, *, installed=True):
    client = kind(desk.home, desk.project)
    write(desk.project / ".agents/instincts.yaml", RULES)
    write(desk.project / "cart.ts", "const one = 1\nexport const size = big\n  ? 1\n  : small\n")
    write(desk.project / "gen.sh", "echo debug''ger > made.js\n")
    desk.run("connect", client.name, "--shared")
    desk.git("add", "-A")
    desk.git("commit", "-m", "Start")
    shutil.rmtree(config_dir())
    if kind is Codex:  # It skips an untrusted project's hooks, and its sandbox shuts out .git.
        trust = f'[projects."{desk.project}"]\ntrust_level = "trusted"\n'
        git = f"[sandbox_workspace_write]\nwritable_roots = {[client.absolute('.git')]}\n"
        config = desk.home / ".codex/config.toml"
        write(config, config.read_text() + trust + git)
    if installed:
        (desk.home / "bin").mkdir(exist_ok=True)
        (desk.home / "bin/vaultbrain").symlink_to(Path(sys.executable).with_name("vaultbrain"))
    return client


@pytest.mark.parametrize("kind", KINDS)
def test_a_clone_is_given_its_rules_and_guarded(desk, kind):
    client = clone(desk, kind)
    steps = [
        *client.shell("touch stray"),
        *client.read("cart.ts"),
        *client.edit("cart.ts", "  : small", "  : small ? 2 : 3"),
    ]
    sent = client.run("From now on be brief @@one", one=steps).sent_to("one")
    assert "Name each branch after its ticket" in sent
    assert "cart.ts:4" in sent
    assert "note_rule" not in sent
    assert "Run `make test`" not in sent

    steps = [
        *client.shell("touch stray"),
        *client.shell("git commit -am early && make test"),
        *client.shell("make test && git commit -am tested"),
        *client.shell("sh gen.sh"),
        *client.shell("make test && git add made.js && git commit -m generated"),
    ]
    sent = client.resume("go on @@two", two=steps).sent_to("two")
    assert "Run `make test` before you commit" in sent
    assert "made.js:1: debugger" in sent
    assert desk.git("log", "--format=%s").split() == ["tested", "Start"]
    assert not (desk.project / "stray").exists()
    assert not Path(default_vault_path()).exists()


@pytest.mark.parametrize("kind", KINDS)
def test_without_the_program_the_session_works(desk, kind):
    client = clone(desk, kind, installed=False)
    run = client.run("go @@main", main=[*client.shell("touch stray"), *client.shell("touch b")])
    assert (desk.project / "stray").exists()
    if kind in (ClaudeCode, Copilot, Gemini):  # The others show it only in a terminal.
        assert "vaultbrain is not on the PATH" in run.output


@pytest.mark.parametrize("kind", KINDS)
def test_beside_a_persons_own_hooks_they_run_once(desk, kind):
    client = clone(desk, kind)
    desk.run("connect", client.name)
    steps = [*client.shell("touch stray"), *client.shell("touch stray")]
    run = client.run("go @@main", main=steps)
    assert (desk.project / "stray").exists()
    assert "note_rule" in run.sent_to("main")
    usage = json.loads(desk.run("stats", "--json"))["ruleUsage"]
    assert [usage[name] for name in ("given", "stopped", "overridden")] == [5, 1, 1]
