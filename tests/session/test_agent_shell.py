"""An agent runs vaultbrain in its shell."""

import pytest

from tests.support.rules import PNPM, add, listed, refusal, run, told
from tests.support.teams import Team
from tests.support.vaults import START, cli, cli_json, teach
from vaultbrain.commands.main import SET_BY_CLIENTS
from vaultbrain.records.rule import SUGGESTION
from vaultbrain.rules.intake import record
from vaultbrain.session.state import shell_notices
from vaultbrain.store.reader import Reader

SKIP = "Skip the slow tests"


@pytest.mark.parametrize(
    ("command", "news"),
    [
        ("rules review --keep HELD", f'made a rule of "{SKIP}"'),
        ("rules edit GUARDED --no-guard", f'lifted the guard of "{PNPM}"'),
        ("rules edit GUARDED --no-check", f'lifted the guard of "{PNPM}"'),
        ("rules edit GUARDED --path docs", f'changed where or how "{PNPM}" applies'),
        ("rules edit GUARDED --never-run yarn", f'changed where or how "{PNPM}" applies'),
        ("rules remove GUARDED", f'took away "{PNPM}"'),
        ("rules undo GUARDED", f'took away "{PNPM}"'),
        ("rules prune --below 0.9", f'took away "{PNPM}"'),
        ("rules contradict GUARDED Anything", f'took away "{PNPM}"'),
        ("rules reinforce GUARDED", f'confirmed "{PNPM}"'),
        ("rules add Hurry --everywhere", 'approved "Hurry" at universal scope'),
    ],
)
def test_the_user_is_told_what_it_changed(vault, monkeypatch, command, news):
    with Reader(vault.path) as reader:
        held = record(reader, SKIP, SUGGESTION, project="shop", stacks=(), session="s").rule["id"]
    guarded = add(vault, PNPM, "--guard")["id"]
    assert shell_notices().read() == []
    monkeypatch.setenv("CLAUDECODE", "1")
    words = command.replace("HELD", held).replace("GUARDED", guarded).split()
    cli_json(*words, "--vault", vault.path)
    assert any(news in line for line in shell_notices().take())


def test_the_next_hook_shows_it_once_with_an_undo_that_works(desk, claude, monkeypatch):
    desk.run("rules", "add", PNPM)
    (name,) = (rule["id"] for rule in listed(desk.vault).values())
    desk.run("rules", "promote", name, "--scope", "universal")
    monkeypatch.setenv("CLAUDECODE", "1")
    desk.run("rules", "list")
    desk.run("review", "approve", name)
    monkeypatch.delenv("CLAUDECODE")
    line = claude.shell("./approve.sh", 0)["systemMessage"]
    assert line.startswith(f'vaultbrain: the agent approved "{PNPM}"')
    assert "systemMessage" not in claude.stop()
    desk.run(*line.partition("Undo: vaultbrain ")[2].split())
    assert told(desk.vault, "blog") == []


@pytest.mark.parametrize("options", [[], ["--personal"]])
def test_the_undo_of_a_rule_that_an_opposite_displaced_gives_it_back(vault, monkeypatch, options):
    add(vault, PNPM, "--guard")
    monkeypatch.setenv("CLAUDECODE", "1")
    add(vault, "Use npm, not pnpm", *options)
    [line] = (line for line in shell_notices().take() if "took away" in line)
    cli_json(*line.partition("Undo: vaultbrain ")[2].split(), vault=vault)
    assert told(vault) == [PNPM]
    assert any(f'brought back "{PNPM}"' in line for line in shell_notices().take())


@pytest.mark.parametrize("variable", ["CLAUDECODE", *SET_BY_CLIENTS])
def test_what_cannot_be_told_or_undone_is_left_to_the_user(vault, monkeypatch, variable):
    name = add(vault)["id"]
    monkeypatch.setenv(variable, "1")
    assert "own terminal" in refusal(vault, "forget", name)
    assert "own terminal" in refusal(vault, "--vault", vault.path, "disconnect")
    cli_json("forget", name, "--dry-run", vault=vault)
    assert told(vault) == [PNPM]


@pytest.mark.slow
def test_it_is_shown_no_unreviewed_word_of_a_teammate(tmp_path, set_clock, monkeypatch):
    set_clock(START)
    team = Team(tmp_path)
    me, other = team.member("me"), team.member("other")
    mine = add(me)["id"]
    theirs = add(other, "Indent with zebra", "--tag", "zebra", "--never-run", "zebra")["id"]
    teach(other)
    team.curate(me, other)
    run(other, "edit", mine, "Use zebra, not npm", "--path", "zebra")
    team.curate(other)
    add(other, "Name branches after a zebra")
    cli_json("sync", vault=other)
    monkeypatch.chdir(me.path)
    monkeypatch.setenv("CLAUDECODE", "1")
    commands = ["sync", "", "list", "stats", "rules list", "rules review", f"rules test {theirs}"]
    commands += ["rules prune --below 0.9 --dry-run", "rules add Tidy --project shop"]
    commands += [f"{verb} {name}" for verb in ("show", "why") for name in (mine, theirs)]
    commands += ["review list", f"review show {theirs}", f"rules review --keep {theirs}"]
    commands += [f"rules promote {theirs}", f"review propose {theirs}", "rules promote"]
    commands += [f"review decline {theirs}", "why backend-to-rust-fixer"]
    commands += ["heartbeat --push --dry-run"]
    for command in commands:
        for form in ([], ["--json"]):
            done = cli(*command.split(), *form, vault=me)
            said = done.stdout + done.stderr
            assert "zebra" not in said and "cargo" not in said, command
    assert listed(me)[PNPM]["id"] == mine
    assert set(told(me)) == {PNPM, "Tidy"}
    monkeypatch.delenv("CLAUDECODE")
    assert {"Indent with zebra", "Use zebra, not npm"} < listed(me).keys()
