"""What a member could do through a teammate's own later deeds, or through the rules' files."""

import json

import pytest

from tests.curation import test_trust
from tests.curation.test_trust import MARK, OWN, TABS
from tests.support.rules import NPM, PNPM, add, listed, run, told
from tests.support.teams import assert_audit_passes
from tests.support.vaults import cli, cli_json, git
from vaultbrain.records.digest import forgotten

team = test_trust.team
NEW = "inst-20260701-abcdef"


@pytest.fixture
def shop(team, tmp_path):
    folder = tmp_path / "shop"
    git(tmp_path, "init", str(folder))
    git(folder, "config", "vaultbrain.project", "shop")
    return folder


def event(op, name, text, **data):
    data = {"op": op, "rule": name, "source": "correction", "changed": list(text)} | data
    text = {"rule": "Any words"} | text
    return {"action": "vaultbrain.rule", "project": "shop", "data": data, "text": text}


def send(team, *events):
    for number, each in enumerate(events, 100):
        each["data"]["sequence"] = number
    lines = (json.dumps(each, separators=(",", ":")) for each in events)
    done = cli("capture", stdin="\n".join(lines), vault=team.rogue)
    assert done.returncode == 0, done.stderr
    team.curate(team.rogue, team.victim)


def test_an_export_keeps_an_approved_rule_that_a_member_contradicts(team, shop):
    run(team.rogue, "contradict", team.ids[0], NPM)
    team.curate(team.rogue, team.victim)
    cli_json("export", "--format", "block", vault=team.victim, cwd=shop)
    assert PNPM in (shop / "AGENTS.md").read_text()


@pytest.mark.slow
def test_a_sentence_is_compared_with_the_words_that_its_speaker_is_given(team):
    run(team.rogue, "edit", team.ids[0], "Write tests first")
    run(team.rogue, "edit", team.ids[1], "Use jest, not vitest")
    team.curate(team.rogue, team.victim)
    said = {"Write tests first", "Use vitest, not jest", NPM}
    for text in sorted(said):
        add(team.victim, text)
    assert add(team.rogue, "Use jest, not vitest")["id"] == team.ids[1]
    for _ in ("at once", "and once curated"):
        assert set(told(team.victim)) == {TABS, OWN, *said}
        team.curate(team.rogue, team.victim)


@pytest.mark.slow
def test_an_overridden_rule_that_is_made_a_twin_does_not_hide_the_approved_one(team):
    old = add(team.rogue, "Use jest, not vitest")["id"]
    team.curate(team.rogue, team.victim)
    new = add(team.victim, "Use vitest, not jest")["id"]
    team.curate(team.rogue, team.victim)
    run(team.rogue, "review", "--keep-both", new)
    run(team.rogue, "edit", old, TABS)
    cli_json("sync", vault=team.rogue)
    cli_json("compact", "--push", vault=team.curator)
    cli_json("sync", vault=team.victim)
    assert listed(team.victim)[TABS]["merged"] == [old]
    assert TABS in told(team.victim)


@pytest.mark.slow
def test_forgetting_and_retracting_together_leave_an_approved_rule_its_words(team):
    name = add(team.victim, text := "Write tests first")["id"]
    team.curate(team.victim, team.rogue)
    (team.rogue.path / ".git/vaultbrain/contributor").write_text("c-other\n")
    run(team.rogue, "edit", name, "--tag", "git")
    cli_json("retract", "c-other", "--since", "2020-01-01", vault=team.rogue)
    team.curate(team.rogue, team.victim)
    for proposal in cli_json("review", "list", vault=team.curator):
        cli_json("review", "approve", proposal["id"], vault=team.curator)
    team.curate(team.rogue)
    assert text in told(team.rogue)
    texts = [forgotten({"rule": text})["forgotten"]]
    send(team, {"action": "vaultbrain.forget", "project": "shop", "data": {"texts": texts}})
    cli_json("retract", "c-victim", "--since", "2020-01-01", vault=team.rogue)
    team.curate(team.rogue, team.victim)
    assert text in told(team.victim)


@pytest.mark.slow
def test_words_that_outgrow_a_file_stop_no_run_and_hide_no_approved_rule(team):
    extra = [0] * 20_000
    for _ in range(28):
        extra = {"k": extra}
    part = "<" * 7 + " x\n" + "y " * 29_995
    body = [event("extend", NEW, {"body": part}, at=at * len(part)) for at in range(18)]
    send(team, event("edit", team.ids[0], {"extra": extra}), event("add", NEW, {"extra": extra}))
    assert PNPM in told(team.victim)
    assert_audit_passes(team.victim)
    other = NEW.replace("abc", "123")
    for each in body:
        each["data"]["rule"] = other
    send(team, event("add", other, {"rule": "Name things well"}), *body)
    assert PNPM in told(team.victim)


@pytest.mark.slow
def test_following_a_file_takes_no_word_from_a_teammate_and_drops_no_approved_rule(team, shop):
    file, first, second = shop / "AGENTS.md", "Never commit to main", "Always run the linter"
    file.write_text(f"- {first}\n")
    for member in (team.rogue, team.victim):
        cli_json("import", file, vault=member, cwd=shop)
        team.curate(team.rogue, team.victim)
        assert first in cli_json("context", "--project", "shop", vault=member)["text"]
    origin = {"origin": "shop/AGENTS.md"}
    planted = origin | {"rule": second, "check": {"never_run": [MARK]}}
    send(
        team,
        event("edit", team.ids[0], origin | {"rule": "Keep all functions short"}),
        event("edit", team.ids[1], origin),
        event("add", NEW, planted, guard=True),
    )
    file.write_text(f"- {first}\n- {second}\n- Keep all functions very short\n")
    cli_json("import", file, vault=team.victim, cwd=shop)
    assert set(told(team.victim)) == {PNPM, TABS, OWN, "AGENTS.md"}
    assert second in cli_json("context", "--project", "shop", vault=team.victim)["text"]
    assert MARK not in json.dumps(cli_json("context", "--project", "shop", vault=team.victim))


def test_the_instincts_command_lists_no_unreviewed_words(team, shop, monkeypatch):
    run(team.rogue, "edit", team.ids[0], f"{PNPM} {MARK}")
    team.curate(team.rogue, team.victim)
    monkeypatch.setenv("CODEX_THREAD_ID", "1")
    said = [
        cli("rules", *request.split(), vault=team.victim, cwd=shop).stdout
        for request in ("list", "review --list", "prune", "promote")
    ]
    assert PNPM in said[0]
    assert MARK not in "".join(said)
