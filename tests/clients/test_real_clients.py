"""The whole loop in the real clients, against a scripted model."""

import json
import time

import pytest

from tests.support.desk import PROVEN_TASK
from tests.support.real_clients import (
    ClaudeCode,
    Codex,
    CodexOldProtocol,
    OpenCode1,
    OpenCode2,
)
from tests.support.scripted_model import INPUT_TOKENS, OUTPUT_TOKENS
from vaultbrain.clients.health import client_checks

pytestmark = pytest.mark.clients
KINDS = [ClaudeCode, OpenCode1, OpenCode2, Codex]  # test_real_mixed_team.py has the other two.
each_client = pytest.mark.parametrize("kind", KINDS)


def connected(desk, kind, *scope):
    client = kind(desk.home, desk.project)
    desk.run("connect", client.name, *scope)
    return client


def assert_healthy(desk):
    assert [problem for check in client_checks(desk.project) for problem in check.problems] == []


@pytest.mark.parametrize(("first", "second"), [*zip(KINDS, KINDS[2:] + KINDS[:2], strict=True)])
def test_a_correction_reaches_the_next_run_here_and_in_another_client(desk, first, second):
    client = connected(desk, first)
    taught = client.run("No, use pnpm, not npm.")
    if first is ClaudeCode:  # The others do not print a hook's message when headless.
        assert "Undo: vaultbrain rules undo" in taught.output
    run = client.run("go @@main", main=client.dispatch("alpha", "look", "child"))
    assert "pnpm, not npm" in run.sent_to("main")
    assert "pnpm, not npm" in run.sent_to("child")
    other = connected(desk, second, "--user").run("go @@main")
    assert "pnpm, not npm" in other.sent_to("main")
    assert_healthy(desk)


@pytest.mark.parametrize("kind", [*KINDS, CodexOldProtocol])
def test_each_dispatch_is_recorded_once_with_its_outcome(desk, kind):
    client = connected(desk, kind)
    run = [
        *client.dispatch("alpha", "passes", "passing"),
        *client.dispatch("alpha", "fails", "failing"),
        *client.dispatch("alpha", "only talks", "silent"),
        *client.dispatch("alpha", "crashes", "crashing"),
        *client.dispatch("nosuch", "goes nowhere", "passing"),
        *client.dispatch("beta", "runs behind", "behind", background=True),
        *client.shell("until [ -e finished ]; do sleep 0.2; done; sleep 3"),
    ]
    client.run(
        "go @@main",
        main=run,
        passing=client.shell("make lint") + client.shell("make test"),
        failing=client.shell("make lint"),
        crashing=[*client.shell("make test"), "crash"],
        behind=client.shell("make test") + client.shell("touch finished"),
    )
    assert desk.verdicts() == [
        ("crashes", "unknown", None),
        ("fails", "failure", "check"),
        ("goes nowhere", "failure", "client"),
        ("only talks", "unknown", "completion"),
        ("passes", "success", "check"),
        ("runs behind", "success", "check"),
    ]
    assert desk.spooled("dispatch_outcome") == []
    passed = next(event for event in desk.spooled() if event["task_signature"] == "passes")
    assert (passed["god"], passed["ecc_agent"]) == ("main", "alpha")
    assert passed["tokens_used"] == {"input": 3 * INPUT_TOKENS, "output": 3 * OUTPUT_TOKENS}
    assert passed["duration_ms"] > 0
    assert_healthy(desk)


# In the new protocol, Codex gives a scripted model's children no dispatch tool.
@pytest.mark.parametrize("kind", [*KINDS[:3], CodexOldProtocol])
def test_a_nested_dispatch_names_its_parent(desk, kind):
    client = connected(desk, kind)
    outer, inner = (
        client.dispatch("alpha", "outer", "nest"),
        client.dispatch("beta", "inner", "leaf"),
    )
    client.run("go @@main", main=outer, nest=inner)
    events = {event["task_signature"]: event for event in desk.spooled()}
    assert events["inner"]["parent"] == events["outer"]["dispatch_id"]
    assert events["inner"]["god"] == "alpha"


@each_client
def test_proven_advice_reaches_the_model_and_is_gone_after_a_failure(desk, kind):
    desk.prove_instinct()
    client = connected(desk, kind)
    prompt, dispatch = f"The {PROVEN_TASK} again @@main", client.dispatch("alpha", "mend it", "bad")
    assert "Proven for" in client.run(prompt, main=dispatch, bad=client.shell("make lint")).sent_to(
        "main"
    )
    (event,) = desk.spooled()
    assert (event["short_circuited"], event["outcome"]) == (True, "failure")
    assert "for tasks about" not in client.run(prompt).sent_to("main")


@each_client
def test_the_model_can_use_the_mcp_server(desk, kind):
    client = connected(desk, kind)
    steps = client.mcp("suggest_rule", rule="Keep commits small")
    client.run("go @@main", main=steps)
    assert "Keep commits small" in desk.run("rules", "review", "--json")


@each_client
def test_the_instincts_command_reaches_the_model_and_teaches_nothing_itself(desk, kind):
    client = connected(desk, kind)
    run = client.run_command("instincts", "list @@main")
    assert "vaultbrain rules promote [ID]" in run.sent_to("main")
    assert json.loads(desk.run("rules", "list", "--json")) == []


@each_client
def test_curation_outlives_the_client(desk, kind):
    client = connected(desk, kind)
    desk.run("rules", "add", "Indent with tabs")
    client.curates = True
    client.run("go")
    deadline = time.monotonic() + 120
    while not list(desk.vault.glob("05_Auto_Learning/rules/**/inst-*.md")):
        assert time.monotonic() < deadline, client_checks(desk.project)
        time.sleep(0.2)


@each_client
def test_work_goes_on_without_the_vault(desk, kind):
    client = connected(desk, kind)
    desk.vault.rename(desk.home / "away")
    dispatch = client.dispatch("alpha", "work", "child")
    client.run("go @@main", main=dispatch, child=client.shell("touch done"))
    assert (desk.project / "done").exists()
    assert "could not write to the vault" in " ".join(desk.run("doctor", code=1).split())
