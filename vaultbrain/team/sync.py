"""A member's part: send this clone's events to its feed branch, and fetch the team's vault."""

from dataclasses import dataclass, field
from datetime import datetime

from vaultbrain.records import events, layout, policy_file
from vaultbrain.records.events import Event
from vaultbrain.records.wording import count
from vaultbrain.store import commits, feed, landing, ledger, state
from vaultbrain.store.location import Location
from vaultbrain.store.spool import Sealer, rewrite_outbox
from vaultbrain.store.staleness import note_upkeep, note_waiting
from vaultbrain.store.tree import Draft, Tree
from vaultbrain.team.reconcile import EditConflict, reconcile
from vaultbrain.team.remote import Remote


@dataclass
class Synced:
    branch: str
    events: list[Event] = field(default_factory=list)
    """Exactly what is on the feed branch, or with `dry_run` would be."""
    updated: bool = False
    unpushed_commits: int = 0
    set_aside: list[str] = field(default_factory=list)
    conflict: str | None = None


def sync(
    location: Location, now: datetime, *, dry_run: bool = False, replay: bool = False
) -> Synced:
    """With `replay`, a branch other than the main one is also put on top of the remote's."""
    with landing.exclusive(location) as repo:
        remote, head = Remote(repo), location.head()
        upstream = remote.fetch()
        # The remote's policy and tombstones rule what may leave, however far behind this clone is.
        shared = Tree(repo, upstream or head)
        policy = policy_file.load(shared.read(layout.POLICY), to_curate=False)
        synced, sealer = Synced(remote.own_feed()), Sealer(location, policy, now, dry_run)
        if not dry_run and (replay or repo.branch() == remote.branch):
            try:
                reconcile(repo, upstream, now, keep_runs=policy.mode == "solo")
            except EditConflict as conflict:
                synced.conflict = str(conflict)  # The events travel all the same.
        synced.events, synced.set_aside = _outgoing(sealer, shared), sealer.refused
        if not dry_run:
            _send(remote, synced, now)
            rewrite_outbox(location, synced.events)
            note_upkeep(location, now)
            note_waiting(location, now, bool(synced.events), state.summary(shared).get("clock", ""))
            landing.tidy(repo)
        synced.updated = location.head() != head
        if upstream:
            synced.unpushed_commits = int(repo.text("rev-list", "--count", f"{upstream}..HEAD"))
        return synced


def _outgoing(sealer: Sealer, shared: Tree) -> list[Event]:
    waiting = {events.key_of(event): event for event in sealer.seal()}
    known, withdrawals = ledger.known(shared, waiting), state.withdrawals(shared)
    withdrawals.take(waiting.values())
    outgoing = []
    for key, event in waiting.items():
        if key in known:
            continue
        if reason := sealer.policy.refusal(event["action"], event.get("project")):
            sealer.set_aside(feed.dump([event]), reason, "the outbox")
        else:
            outgoing.append(withdrawals.honoured(event))
    return sorted(outgoing, key=events.fold_order)


def _send(remote: Remote, synced: Synced, now: datetime) -> None:
    """The branch is one parentless commit of all that waits, so a later push loses nothing."""
    repo, there = remote.repo, remote.feeds().get(synced.branch)
    draft = Draft(Tree(repo, ""))
    for part in ledger.parts(synced.events):
        draft.write(f"{ledger.segment_name(part)}.jsonl", feed.dump(part))
    if draft.checkpoint(f"Offer {count(len(synced.events), 'event')}"):
        commit = commits.build(draft, now)[-1]
        if there is None or repo.changes(there, commit):
            remote.push(commit, synced.branch)
