"""Past runs, and the scores that replaying them gives."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from vaultbrain.errors import VaultError
from vaultbrain.records import clock, layout, policy_file
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import FOLD_VERSION
from vaultbrain.records.withdrawals import Withdrawals
from vaultbrain.store import ledger
from vaultbrain.store.repo import Repo
from vaultbrain.store.scores import VERSION, Key, Scores
from vaultbrain.store.tree import Files

# The newest version of each algorithm that replaying runs. The miner is not one: its decisions
# are in the manifest.
REPLAYED = {"arithmetic": VERSION, "rules": FOLD_VERSION}


class NewerRun(VaultError):
    """A later release made this run, by an algorithm that this one lacks."""


@dataclass(frozen=True)
class PastRun:
    manifest: dict[str, Any]
    policy: Policy
    placed: list[ledger.Placed]

    @property
    def number(self) -> int:
        return int(self.manifest["run"])

    @property
    def now(self) -> datetime:
        return clock.parse(self.manifest["clock"])

    @property
    def events(self) -> list[Event]:
        return [event for event, _ in self.placed]

    @property
    def decisions(self) -> dict[str, Any]:
        return dict(self.manifest["decisions"])

    def version(self, algorithm: str) -> int:
        """An algorithm that a manifest does not name was at its first version."""
        return int(self.manifest["algorithms"].get(algorithm, 1))

    def decided(self) -> Iterator[tuple[Key, dict[str, Any]]]:
        for agent, by_id in self.decisions.get("instincts", {}).items():
            for name, decided in by_id.items():
                yield (agent, name), decided

    def without(self, withdrawals: Withdrawals) -> "PastRun":
        if not withdrawals.retractions:
            return self
        kept = [placed for placed in self.placed if not withdrawals.retracted(placed[0])]
        return PastRun(self.manifest, self.policy, kept)


def manifests(tree: Files) -> Iterator[dict[str, Any]]:
    """Yield each run's manifest, oldest first."""
    for path in tree.paths(layout.RUNS):
        if path.endswith(".json"):
            yield json.loads(tree.read(path) or b"")


def reverting_commit(repo: Repo, head: str | None) -> str | None:
    """The latest commit that changed the manifests, if it took one away."""
    command = ("log", "-1", "--format=%h", "--name-status", "--no-renames", head or "HEAD")
    commit, *changes = (repo.attempt(*command, "--", layout.RUNS) or "").split("\n")
    return commit if any(change.startswith("D\t") for change in changes) else None


def reverted_run(repo: Repo, head: str | None) -> str | None:
    if commit := reverting_commit(repo, head):
        return f"{commit} undid a run, whose events no longer count; run `git revert {commit}`"
    return None


def runs(tree: Files) -> Iterator[PastRun]:
    policy = None
    for manifest in manifests(tree):
        run = load(tree, manifest, policy)
        policy = run.policy
        yield run


def load(tree: Files, manifest: dict[str, Any], policy_before: Policy | None) -> PastRun:
    policy = policy_before
    if policy is None or "settings" in manifest:
        defaults = vars(policy_file.examine(None)[0])
        policy = Policy(**defaults | manifest.get("settings", {}))
    placed = [placed for name in manifest["segments"] for placed in ledger.read(tree, name)]
    check_replayable(manifest)
    return PastRun(manifest, policy, placed)


def check_replayable(manifest: dict[str, Any]) -> None:
    for name, known in REPLAYED.items():
        if (used := manifest["algorithms"].get(name, 1)) > known:
            raise NewerRun(
                f"run {manifest['run']} used version {used} of the {name} algorithm, and this "
                f"release knows version {known}; upgrade vaultbrain"
            )


def post(scores: Scores, run: PastRun) -> set[Key]:
    """Do to the scores what the run did; return the instincts whose numbers it may have moved."""
    for key, decided in run.decided():
        if decided.get("reset"):
            scores.reset(key)
    scores.receive(run.placed, run.policy)
    scores.post_chains(run.decisions.get("chains", {}))
    moved = scores.post(run.decisions.get("instincts", {}), run.policy)
    for key, decided in run.decided():
        for twin in decided.get("merged", ()):
            scores.merge((key[0], twin), key)
            moved.add((key[0], twin))
        moved.add(key)
    return moved


def recount(tree: Files, withdrawals: Withdrawals) -> Scores:
    """Replay every run without the retracted events. This costs as much as the history is long."""
    scores = Scores()
    for run in runs(tree):
        post(scores, run.without(withdrawals))
    return scores
