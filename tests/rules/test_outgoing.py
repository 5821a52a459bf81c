"""Only words that are live and shared leave the machine, and personal rules outlive a clone."""

import json
import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.copied import copied_fixture
from tests.support.desk import PROJECT
from tests.support.hearing import Agent
from tests.support.rules import refusal
from tests.support.teams import Team, assert_audit_passes
from tests.support.vaults import cli_json, git
from vaultbrain.rules import writing
from vaultbrain.store import feed
from vaultbrain.store.location import Location, personal_file


class Member:
    """`states` is what each word's rule should be: live, held, undone or personal."""

    def __init__(self, desk, folder):
        self.team, self.agent = Team(folder, [PROJECT]), Agent(desk)
        self.vault = self.team.member("ann")
        self.folder, self.states = folder, {}

    def run(self, *args):
        return cli_json(*args, vault=self.vault, cwd=self.agent.desk.project)

    def id_of(self, word):
        return next(r["id"] for r in self.run("rules", "list", "--archived") if word in r["rule"])

    def on_remote(self):
        command = ["git", "cat-file", "--batch-all-objects", "--batch"]
        objects = subprocess.run(command, cwd=self.team.remote, capture_output=True).stdout
        return {word for word in self.states if word.encode() in objects}

    def prompt(self, word):
        self.agent.prompt(f"From now on, avoid {word}")
        self.states[word] = "live"

    def note(self, word):
        self.agent.prompt(said := f"oh and avoid {word} please")
        self.agent.note(said, f"Avoid {word}")
        self.states[word] = "live"

    def held(self, word):
        self.agent.note("words that nobody typed", f"Avoid {word}")
        self.states[word] = "held"

    def personal(self, word):
        self.prompt(word)
        self.agent.note(f"avoid {word}", f"Avoid {word}", personal=True)
        self.states[word] = "personal"

    def learn(self, word):
        note = self.folder / f"feedback_{word}.md"
        note.write_text(f"---\nname: n\ndescription: d\ntype: feedback\n---\nNever use {word}.\n")
        assert len(self.run("learn", "--from", note)["rules"]) == 1
        self.states[word] = "held"

    def imported(self, word):
        name = f"entry{len(self.states)}"  # It stays with the rule, whatever its words become.
        file = self.folder / f"{name}.json"
        file.write_text(json.dumps([{"id": name, "trigger": "always", "action": f"Avoid {word}"}]))
        self.run("import", file)
        self.states[word] = "live"

    def undo(self, word):
        self.run("rules", "undo", self.id_of(word))
        self.states[word] = "undone"

    def remove(self, word):
        self.run("rules", "remove", self.id_of(word))
        self.states[word] = "undone"

    def keep(self, word):
        self.run("rules", "review", "--keep", self.id_of(word))
        self.states[word] = "live"

    def reword(self, word):
        new = f"wording{len(self.states)}x"
        self.run("rules", "edit", self.id_of(word), f"Avoid {new}")
        self.states[new], self.states[word] = self.states[word], "undone"
        return new


@copied_fixture
def member(bare_desk, tmp_path, monkeypatch):
    (folder := tmp_path / "team").mkdir()
    member = Member(bare_desk, folder)
    monkeypatch.setenv("VAULTBRAIN_VAULT", str(member.vault.path))
    return member


@pytest.mark.parametrize("seed", range(int(os.environ.get("OUTGOING_SEEDS", 2))))
def test_the_remote_gets_just_the_words_that_were_live_and_shared_at_a_sync(member, seed):
    chance, sent, kept = random.Random(seed), set(), set()
    making = [member.prompt, member.note, member.held, member.personal, member.learn]
    changing = {
        "live": [member.undo, member.remove, member.reword],
        "held": [member.keep, member.remove, member.reword],
    }
    for _ in range(3):
        for _ in range(8):
            fresh = [w for w, state in member.states.items() if state in changing]
            if fresh and chance.random() < 0.45:
                word = chance.choice(fresh)
                change = chance.choice(changing[member.states[word]])
                new = (member.remove if change == member.undo and word in kept else change)(word)
                kept.add(new or word)  # What has been kept has no signal left to undo.
            else:
                word = f"q{''.join(chance.choices('bcdfghjklm', k=7))}o"
                chance.choice([*making, member.imported])(word)
        sent |= {word for word, state in member.states.items() if state == "live"}
        if chance.random() < 0.5:
            member.run("sync")
        else:
            member.team.curate(member.vault)
        assert member.on_remote() == sent
    assert_audit_passes(member.team.curator)


def test_what_is_held_undone_or_personal_is_not_even_in_the_spool(member):
    member.held("alpha")
    member.reword("alpha")
    member.learn("beta")
    member.personal("gamma")
    member.prompt("delta")
    member.undo("delta")
    spool = (member.vault.path / "06_Activity_Feed/live.jsonl").read_text()
    assert [word for word in member.states if word in spool] == []
    assert all(map(json.loads, spool.splitlines()))


def test_what_an_earlier_release_spooled_waits_until_it_is_kept_or_restored(member):
    held, undone = "inst-20260101-00000a", "inst-20260101-00000b"
    for event in (
        writing.event("add", held, PROJECT, {"rule": "Avoid alpha"}, source="suggestion"),
        writing.event("add", undone, PROJECT, {"rule": "Avoid beta"}) | {"id": "b"},
        writing.event("undo", undone, PROJECT, event="b", sequence=9),
    ):
        member.vault.capture(event)
    member.states = {"alpha": "held", "beta": "undone"}
    member.team.curate(member.vault)
    assert member.on_remote() == set()
    member.keep("alpha")
    member.run("rules", "restore", undone)
    member.team.curate(member.vault)
    assert member.on_remote() == {"alpha", "beta"}
    assert {rule["id"] for rule in member.run("rules", "list")} == {held, undone}
    assert feed.withheld(Location(member.vault.path)) == []


@pytest.mark.parametrize(("making", "cure"), [("held", "--keep"), ("prompt", "restore")])
def test_a_withheld_rule_is_not_said_to_be_proposed(member, making, cure):
    getattr(member, making)("alpha")
    if cure == "restore":
        member.undo("alpha")
    assert cure in refusal(member.vault, "review", "propose", member.id_of("alpha"))


def test_an_undo_before_the_curator_runs_takes_the_rule_off_the_feed(member):
    member.prompt("alpha")
    member.run("sync")
    member.undo("alpha")
    member.team.curate(member.vault)
    assert "alpha" not in member.team.everything_pushed()


def test_an_undo_follows_a_rule_that_the_curator_took_meanwhile(member):
    member.prompt("alpha")
    member.run("sync")
    member.undo("alpha")
    member.team.curate()
    member.team.curate(member.vault)
    assert cli_json("rules", "list", vault=member.team.curator) == []
    assert member.run("rules", "list") == []


@pytest.mark.parametrize("taking_back", ["remove", "undo"])
def test_an_edit_of_a_rule_that_is_then_taken_back_waits_until_it_is_restored(member, taking_back):
    member.prompt("alpha")
    name = member.id_of("alpha")
    member.team.curate(member.vault)
    new = member.reword("alpha")
    member.run("rules", taking_back, name)
    member.team.curate(member.vault)
    assert cli_json("rules", "list", vault=member.team.curator) == []
    assert member.on_remote() == {"alpha"}
    member.run("rules", "restore", name)
    member.team.curate(member.vault)
    [restored] = cli_json("rules", "list", vault=member.team.curator)
    assert restored["rule"] == f"Avoid {new}"
    assert_audit_passes(member.team.curator)


def test_a_solo_vault_commits_no_held_rule_and_forgets_one_with_no_tombstone(desk):
    name = Agent(desk).note("words that nobody typed", "Avoid alpha")["id"]
    cli_json("heartbeat")
    assert cli_json("forget", name)["personal"] == [name]
    assert name not in git(desk.vault, "log", "-p")
    assert b"alpha" not in Agent(desk).stored()


@pytest.mark.parametrize("email", ["new-job@example.com", ""])
def test_personal_rules_outlive_the_clone_and_the_email_address(vault, tmp_path, email):
    cli_json("rules", "add", "Answer briefly", "--project", "shop", "--personal", vault=vault)
    in_the_clone = vault.path / ".git/vaultbrain/personal-rules.jsonl"
    Path(personal_file(Location(vault.path))).rename(in_the_clone)
    before = cli_json("rules", "list", vault=vault)
    assert ([rule["rule"] for rule in before], in_the_clone.exists()) == (["Answer briefly"], False)
    git(tmp_path, "clone", "-c", f"user.email={email}", str(vault.path), "again")
    shutil.rmtree(vault.path)
    assert cli_json("rules", "list", vault=tmp_path / "again") == before
