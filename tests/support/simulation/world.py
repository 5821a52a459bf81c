"""One seeded story, from an empty vault to the final check."""

import json
import os
import random
from collections import Counter
from datetime import timedelta
from unittest import mock

from tests.support.simulation import steps
from tests.support.simulation.clone import Clone
from tests.support.simulation.obligations import Obligations
from tests.support.teams import assert_audit_passes
from tests.support.vaults import START, cli_json, git, ledger_events


class World:
    """With an even seed it is a team. With an odd one, one person's machines, which all curate."""

    def __init__(self, folder, seed):
        self.folder, self.remote = folder, folder / "remote.git"
        self.chance, self.team = random.Random(seed), seed % 2 == 0
        self.owed, self.counts, self.story = Obligations(), Counter(), []
        self.now = START
        self._tick()
        first = folder / "first"
        cli_json("init", first, *(["--team", "--project", "shop"] if self.team else []))
        for path in steps.NOTES:
            (first / path).write_text(steps.NOTE)
        git(first, "add", "-A")
        git(first, "commit", "--no-verify", "-m", "Add notes")
        git(folder, "clone", "--bare", str(first), str(self.remote))
        self.curator = Clone(self, "curator")
        self.clones = [Clone(self, name) for name in ("one", "two", "three")]

    def step(self):
        (step,) = self.chance.choices(list(steps.WEIGHTS), list(steps.WEIGHTS.values()))
        clone = self.chance.choice(self.clones)
        self.story.append(f"{clone.name}:{step.__name__}")
        self.counts[step.__name__] += 1
        self._tick()
        step(self, clone)

    def hand_over(self, clone):
        """Get everything that a clone holds to the remote, as its commands say to."""
        clone.go_online()
        steps.unstash(self, clone)
        clone.commit_edits()
        if not self.team:
            clone.run("heartbeat", "--push")
            return
        if clone.run("sync")["waiting_edits"]:
            self.curator.run("heartbeat", "--push")
            assert not clone.run("sync")["waiting_edits"]
        clone.git("push")

    def finish(self):
        self.story.append("the end")
        for clone in self.clones:
            self.hand_over(clone)
        self.curator.run("heartbeat", "--push")
        for clone in self.clones:
            assert clone.run("sync")["events"] == []
            assert clone.git("status", "--porcelain") == ""
            assert clone.git("rev-parse", "HEAD") == self.curator.git("rev-parse", "HEAD")
            for event in _undone_before_a_sync(clone):
                self.owed.events.discard(event["id"])
                self.owed.never_sent.add(f"{event['data']['rule']}.md")
        events, edits = self.owed.check(self.curator.path, ledger_events(self.curator))
        self.counts.update({"events checked": events, "edits checked": edits, "audits": 1})
        assert_audit_passes(self.curator)

    def _tick(self):
        self.now += timedelta(minutes=7)
        stamp = self.now.isoformat()
        os.environ.update(VAULTBRAIN_NOW=stamp, GIT_AUTHOR_DATE=stamp, GIT_COMMITTER_DATE=stamp)


def _undone_before_a_sync(clone):
    """The events of such rules, which stay on their machine."""
    files = clone.path.glob(".git/vaultbrain/withheld/*.jsonl")
    events = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    undone = {event["data"]["rule"] for event in events if event["data"]["op"] == "undo"}
    return [event for event in events if event["data"]["rule"] in undone]


def simulate(folder, seed, length):
    """Return how often each thing happened, or raise with the story so far."""
    with mock.patch.dict(os.environ):
        world = World(folder, seed)
        try:
            for _ in range(length):
                world.step()
            world.finish()
        except Exception as error:
            error.add_note(f"Seed {seed}, in {folder}: {' '.join(world.story)}")
            raise
    return world.counts
