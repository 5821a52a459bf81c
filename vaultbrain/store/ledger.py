"""The committed ledger, and the past runs that wrote it.

Events lie in segments, which are named by their content, and an index has every event's key. Each
run's manifest names its segments and records its decisions, so that its scores can be replayed.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions, clock, events, layout, policy_file
from vaultbrain.records.digest import digest
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import FOLD_VERSION
from vaultbrain.records.withdrawals import Withdrawals
from vaultbrain.store import feed
from vaultbrain.store.commits import Draft, Files
from vaultbrain.store.repo import Repo
from vaultbrain.store.scores import VERSION, Key, Scores

_SEGMENT_BYTES = 900_000  # Forges advise files under a megabyte.
_CURE = "`vaultbrain audit` names the commit to revert"
_INDEX_BYTES = 17 * 8192
# The newest version of each algorithm that replaying runs. The miner is not one: its decisions
# are in the manifest.
REPLAYED = {"arithmetic": VERSION, "rules": FOLD_VERSION}

Placed = tuple[Event, str]
"""An event, and its place: the segment's name and the line."""


def segment_name(batch: Iterable[Event]) -> str:
    """Free text enters only by its digest, so `forget` leaves the name true."""
    return digest([events.blanked(event) for event in batch])[:32]


def append(draft: Draft, batch: list[Event]) -> tuple[list[str], list[Placed]]:
    """Write new events as segments; return the segments' names and the events' places."""
    names, placed = [], []
    for part in parts(batch):
        names.append(name := segment_name(part))
        draft.write(layout.segment_path(name), feed.dump(part))
        placed += _placed(name, part)
    _extend_index(draft, [key for event in batch for key in keys_of(event)])
    return names, placed


def read(tree: Files, name: str) -> list[Placed]:
    return _placed(name, parse(_segment(tree, name)))


def parse(data: bytes) -> list[Event]:
    try:
        batch: list[Event] = json.loads(b"[" + b",".join(data.splitlines()) + b"]")
    except ValueError:
        raise InvalidInput(f"a ledger segment is damaged; {_CURE}") from None
    return batch


def events_at(tree: Files, places: Iterable[str]) -> dict[str, Event]:
    found, name, lines = {}, "", []
    for place in sorted(places):
        segment, _, line = place.partition(":")
        if segment != name:
            name, lines = segment, _segment(tree, segment).splitlines()
        if not (held := parse(b"".join(lines[int(line) : int(line) + 1]))):
            raise VaultError(f"{layout.segment_path(name)} has lost lines; {_CURE}")
        found[place] = held[0]
    return found


def all_events(tree: Files) -> Iterator[Event]:
    """Yield the whole ledger, in no useful order."""
    for path in tree.paths(layout.LEDGER):
        if path.endswith(".jsonl"):
            yield from parse(tree.read(path) or b"")


def keys_of(event: Event) -> list[str]:
    if event["action"] == actions.DISPATCH and "dispatch_id" in event:
        return [events.key_of(event), events.handle_key(event["dispatch_id"])]
    return [events.key_of(event)]


def known(tree: Files, keys: Iterable[str]) -> set[str]:
    """Return those of the keys that the ledger holds."""
    wanted, found = {key.encode() for key in keys}, set[bytes]()
    for path in tree.paths(layout.INDEX) if wanted else ():
        found |= wanted.intersection((tree.read(path) or b"").split())
    return {key.decode() for key in found}


def _segment(tree: Files, name: str) -> bytes:
    if (data := tree.read(layout.segment_path(name))) is None:
        raise VaultError(f"{layout.segment_path(name)} is gone from the ledger; {_CURE}")
    return data


def _placed(name: str, batch: list[Event]) -> list[Placed]:
    return [(event, f"{name}:{line}") for line, event in enumerate(batch)]


def parts(batch: list[Event]) -> Iterator[list[Event]]:
    part: list[Event] = []
    size = 0
    for event in batch:
        part.append(event)
        if (size := size + len(feed.dump([event]))) > _SEGMENT_BYTES:
            yield part
            part, size = [], 0
    if part:
        yield part


def _extend_index(draft: Draft, keys: list[str]) -> None:
    if not keys:
        return
    last = max(0, len(draft.paths(layout.INDEX)) - 1)
    data = (draft.read(_chunk(last)) or b"") + "".join(f"{key}\n" for key in keys).encode()
    for number, start in enumerate(range(0, len(data), _INDEX_BYTES), last):
        draft.write(_chunk(number), data[start : start + _INDEX_BYTES])


def _chunk(number: int) -> str:
    return f"{layout.INDEX}/{number:06}.keys"


class NewerRun(VaultError):
    """A later release made this run, by an algorithm that this one lacks."""


@dataclass(frozen=True)
class PastRun:
    manifest: dict[str, Any]
    policy: Policy
    placed: list[Placed]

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
        run = load_run(tree, manifest, policy)
        policy = run.policy
        yield run


def load_run(tree: Files, manifest: dict[str, Any], policy_before: Policy | None) -> PastRun:
    policy = policy_before
    if policy is None or "settings" in manifest:
        defaults = vars(policy_file.examine(None)[0])
        policy = Policy(**defaults | manifest.get("settings", {}))
    placed = [placed for name in manifest["segments"] for placed in read(tree, name)]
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
