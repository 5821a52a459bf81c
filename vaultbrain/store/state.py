"""What the stages of a heartbeat work on.

`State` is committed, so that the next run, in any clone, need not read the history. A `Run` holds
it together with the draft and whatever one stage leaves for the next.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from vaultbrain.errors import Problem, VaultError
from vaultbrain.records import clock, instinct_file, layout
from vaultbrain.records.digest import slug
from vaultbrain.records.document import Document, Note
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import Instinct, moved
from vaultbrain.records.policy import Policy
from vaultbrain.records.text import dump_json
from vaultbrain.records.withdrawals import Withdrawals
from vaultbrain.store import commits, feed, ledger, work_tree
from vaultbrain.store.commits import Draft, Files, Tree
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import Repo
from vaultbrain.store.scores import Dispatch, Key, Metrics, Scores, Tally


@dataclass
class State:
    run: int = 0
    policy: str = ""
    scores: Scores = field(default_factory=Scores)
    withdrawals: Withdrawals = field(default_factory=Withdrawals)
    notes: dict[str, str] = field(default_factory=dict)
    """The digest of each inbox and knowledge note that has been read."""
    words: dict[Key, dict[str, str]] = field(default_factory=dict)
    """Each instinct's `target`, a `digest` of its words, and the `headline` chosen for it."""


def summary(tree: Files) -> dict[str, Any]:
    """Return the vault-wide part: the last `run`, its `clock`, and the `withdrawals`."""
    return _json(tree, layout.VAULT_STATE)


def withdrawals(tree: Files) -> Withdrawals:
    return Withdrawals(summary(tree).get("withdrawals"))


def load(tree: Files) -> State:
    stored = summary(tree)
    state = State(stored.get("run", 0), stored.get("policy", ""), notes=stored.get("notes", {}))
    state.withdrawals = Withdrawals(stored.get("withdrawals"))
    scores = state.scores
    scores.chains, scores.waiting = stored.get("chains", {}), stored.get("waiting", [])
    for path in tree.paths(layout.AGENT_STATE):
        account = _json(tree, path)
        agent = account["agent"]
        for name, entry in account["instincts"].items():
            scores.tallies[agent, name] = Tally(entry.pop("tally"))
            if entry:
                state.words[agent, name] = entry
        scores.metrics[agent] = Metrics(account["metrics"])
    for path in tree.paths(layout.WINDOWS):
        for line in (tree.read(path) or b"").splitlines():
            scores.remember(Dispatch(json.loads(line)))
    return state


def save(draft: Draft, state: State, clock: str, policy: Policy) -> None:
    scores = state.scores
    accounts: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for agent, name in scores.tallies.keys() | state.words.keys():
        tally = {key: value for key, value in scores.tallies[agent, name].stored().items() if value}
        accounts[agent][name] = state.words.get((agent, name), {}) | {"tally": tally}
    recent = windows(scores, policy)
    for agent in accounts.keys() | scores.metrics.keys():
        metrics = scores.metrics[agent].stored(agent)
        account = {"agent": agent, "instincts": accounts[agent], "metrics": metrics}
        draft.write(account_path(agent), dump_json(account))
        lines = feed.dump(dispatch.stored() for dispatch in recent[agent])
        draft.write(f"{layout.WINDOWS}/{slug(agent)}.jsonl", lines or None)
    stored = {
        "run": state.run,
        "clock": clock,
        "policy": state.policy,
        "notes": state.notes,
        "chains": scores.chains,
        "waiting": scores.waiting,
        "withdrawals": state.withdrawals.stored(),
    }
    draft.write(layout.VAULT_STATE, dump_json(stored))


def windows(scores: Scores, policy: Policy) -> defaultdict[str, list[Dispatch]]:
    """Return the dispatches that each agent still learns from, oldest first."""
    by_agent: defaultdict[str, list[Dispatch]] = defaultdict(list)
    for dispatch in sorted(scores.dispatches.values(), key=Dispatch.order):
        by_agent[dispatch.agent].append(dispatch)
    for dispatches in by_agent.values():
        # Failed short-circuits leave too: kept without the successes, they would skew the record.
        older = [d for d in dispatches[: -policy.window] if d.is_sample and not d.short_circuited]
        dispatches[: -policy.window] = older[max(0, len(older) - policy.window_deliberated) :]
    return by_agent


def most_curated(repo: Repo, commits: list[str]) -> str:
    """Of a merge's sides, return the one with the latest run, which holds the true numbers."""
    if len(commits) == 1:
        return commits[0]
    return max(commits, key=lambda commit: summary(Tree(repo, commit)).get("run", 0))


def account_path(agent: str) -> str:
    return f"{layout.AGENT_STATE}/{slug(agent)}.json"


def metrics_path(agent: str) -> str:
    return f"{layout.METRICS}/{slug(agent)}.json"


def _json(tree: Files, path: str) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads(tree.read(path) or b"{}")
    except ValueError:
        raise VaultError(f"{path} is damaged; `vaultbrain audit` names the commit") from None
    return stored


class InstinctFiles:
    """The instincts during a run: read from the cache, rewritten in the draft."""

    def __init__(self, draft: Draft, reader: Reader) -> None:
        self._draft = draft
        self._documents: dict[str, Document] = {}
        self._by_agent: dict[str, dict[str, Instinct]] = {}
        self.problems = reader.unreadable()
        for path, fields in reader.records("instinct"):
            instinct = Instinct(path, fields)
            first = self._by_agent.setdefault(instinct.agent, {}).setdefault(instinct.id, instinct)
            if first is not instinct:
                self.problems.append(Problem(path, 1, f"{first.path} has the same id; change one"))

    def __iter__(self) -> Iterator[Instinct]:
        return (instinct for by_id in self._by_agent.values() for instinct in by_id.values())

    def get(self, key: Key) -> Instinct | None:
        return self._by_agent.get(key[0], {}).get(key[1])

    def empirical(self, agent: str | None = None) -> list[Instinct]:
        """Return what stages may change, archived ones included: everything but the seeds."""
        instincts = self if agent is None else self._by_agent.get(agent, {}).values()
        return [instinct for instinct in instincts if not instinct.is_seed]

    def free_id(self, agent: str, wanted: str) -> str:
        name, number = slug(wanted), 1
        while self.get((agent, name)) or any(
            self._draft.read(instinct_file.path_for(agent, name, tier)) is not None
            for tier in (layout.EMPIRICAL, layout.ARCHIVE)
        ):
            number += 1
            name = slug(f"{slug(wanted)[:40]}-{number}")
        return name

    def add(self, fields: Mapping[str, Any], body: str, tier: str = layout.EMPIRICAL) -> Instinct:
        path = instinct_file.path_for(fields["god"], fields["id"], tier)
        document = self._documents[path] = Document.new(fields, body)
        self._draft.write(path, bytes(document))
        instinct = Instinct(path, instinct_file.fields_of(path, document))
        self._by_agent.setdefault(instinct.agent, {})[instinct.id] = instinct
        return instinct

    def update(self, instinct: Instinct, values: Mapping[str, Any]) -> bool:
        """Write the fields that differ; return whether any did."""
        changes = {key: value for key, value in values.items() if instinct.fields.get(key) != value}
        if changes:
            path = instinct.path
            document = self._documents.get(path) or Document.parse(self._draft.read(path) or b"")
            self._documents[path] = document.with_fields(changes)
            self._draft.write(path, bytes(self._documents[path]))
            instinct.fields.update(changes)
        return bool(changes)

    def move(self, instinct: Instinct, folder: str) -> bool:
        """Move a file to another of its agent's folders, unless its name is taken there."""
        if self._draft.read(path := moved(instinct.path, folder)) is not None:
            return False
        self._draft.move(instinct.path, path)
        self._documents.pop(instinct.path, None)
        instinct.path = path
        return True


@dataclass
class Run:
    reader: Reader
    """Shows the commit that the run starts from."""
    draft: Draft
    policy: Policy
    now: datetime
    state: State
    instincts: InstinctFiles
    offered: list[Event]
    """What waits for the curator, repeats included."""
    force: bool = False

    segments: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """What intake added to the ledger, in fold order, less what is retracted."""
    notes: list[Note] = field(default_factory=list)
    """The inbox notes that are new or changed."""
    retracted: bool = False
    """Whether this run took in a retraction, so that numbers must be folded afresh."""
    forgotten: list[Event] = field(default_factory=list)
    """The events whose text this run blanked, as they were."""
    relearn: set[str] = field(default_factory=set)
    """The agents whose triggers must be mined even with no new dispatch."""
    credits: defaultdict[Key, list[Dispatch]] = field(default_factory=lambda: defaultdict(list))
    decisions: dict[str, Any] = field(default_factory=dict)
    """Goes into the manifest. No free text."""
    warnings: list[str] = field(default_factory=list)
    _texts: dict[str, Event] = field(default_factory=dict)

    @property
    def scores(self) -> Scores:
        return self.state.scores

    @cached_property
    def windows(self) -> defaultdict[str, list[Dispatch]]:
        return windows(self.scores, self.policy)

    @cached_property
    def edited(self) -> set[str]:
        """The records with uncommitted edits, which must not be moved from under their editor."""
        return work_tree.edited_paths(self.draft.base.repo, layout.LEARNING)

    def guard_archiving(self, fading: int, active: int, kind: str) -> None:
        """Stop a run that would archive much of a large vault, since the clock may be wrong."""
        large = active >= self.policy.archive_guard_size
        if large and fading > self.policy.archive_guard_share * active and not self.force:
            raise VaultError(
                f"this run would archive {fading} of {active} {kind}, so nothing was changed. "
                f"The clock says {clock.stamp(self.now)}; if that is right, run it with --force."
            )

    def commit(self, stage: str, subject: str, body: str = "") -> None:
        """Make one commit of what the stage has changed, if it has changed anything."""
        trailers = {commits.STAGE_TRAILER: stage, commits.RUN_TRAILER: str(self.state.run + 1)}
        self.draft.checkpoint(subject, body, trailers)

    def decided(self, instinct: Instinct) -> dict[str, Any]:
        """Return the manifest's entry for an instinct."""
        by_id = self.decisions.setdefault("instincts", {}).setdefault(instinct.agent, {})
        entry: dict[str, Any] = by_id.setdefault(instinct.id, {})
        return entry

    def events_of(self, dispatches: Iterable[Dispatch]) -> list[Event]:
        places = [dispatch.place for dispatch in dispatches]
        self._texts |= ledger.events_at(self.draft, set(places) - self._texts.keys())
        return [self._texts[place] for place in places]
