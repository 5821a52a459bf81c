"""`sync`: send this clone's events to a feed branch of its own, and catch up with the remote."""

import os
import re
from dataclasses import dataclass, field
from datetime import datetime

from vaultbrain.curation.catch_up import CatchUp, EditConflict, note_conflict
from vaultbrain.curation.forget import erase_forgotten_elsewhere
from vaultbrain.curation.staleness import note_upkeep, note_waiting
from vaultbrain.errors import VaultError
from vaultbrain.records import actions, clock, events, layout
from vaultbrain.records.digest import slug
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.text import count
from vaultbrain.rules.outgoing import shareable
from vaultbrain.store import commits, feed, files, landing, ledger, state, vetting, work_tree
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.location import Location
from vaultbrain.store.merging import Side
from vaultbrain.store.repo import Repo
from vaultbrain.store.spool import Sealer, rewrite_outbox

FEEDS = "feed/"


class Remote:
    """The vault's remote: its main `branch`, and the `heads` of all its branches, as fetched."""

    def __init__(self, repo: Repo, *, fetch: bool = True) -> None:
        if not (name := repo.remote()):
            raise VaultError("the vault has no remote; add one with `git remote add origin URL`")
        self.repo, self.name = repo, name
        self.refresh(fetch=fetch)

    def refresh(self, *, fetch: bool = True) -> None:
        repo, tracking = self.repo, f"refs/remotes/{self.name}/"
        if fetch:
            repo.fetch("--prune", "--no-auto-gc", self.name, f"+refs/heads/*:{tracking}*")
        # The line of HEAD has the name of the branch that it points to, in place of a commit.
        target = "%(if)%(symref)%(then)%(symref)%(else)%(objectname)%(end)"
        listed = repo.text("for-each-ref", f"--format=%(refname) {target}", tracking)
        self.heads = dict(re.findall(r"([^ \n]+) (.+)", listed.replace(tracking, "")))
        branch = self.heads.pop("HEAD", None)
        # A clone that `init` made has never been told the main branch, and one may be renamed.
        if fetch and not branch and (branch := self._main_branch()):
            repo.run("remote", "set-head", self.name, "--", branch)
        self.branch = branch or repo.branch()

    @property
    def head(self) -> str | None:
        return self.heads.get(self.branch)

    def _main_branch(self) -> str | None:
        """The only branch that is a vault, or else the default one."""
        vaults = [b for b, head in self.heads.items() if Tree(self.repo, head).read(layout.POLICY)]
        if len(vaults) > 1:
            listed = self.repo.text("ls-remote", "--symref", self.name, "HEAD")
            vaults = [branch for branch in vaults if f"ref: refs/heads/{branch}\tHEAD" in listed]
        return next(iter(vaults), None)

    def own_feed(self) -> str:
        """Each clone has a branch to itself, so that no push can conflict."""
        location = self.repo.location
        if not (clone := files.read_if_present(location.local("clone"))):
            clone = os.urandom(4).hex().encode()
            files.write_atomically(location.local("clone"), clone)
        return f"{FEEDS}{slug(feed.contributor(location))}-{clone.decode().strip()}"

    def push(self, commit: str) -> None:
        self.repo.run("push", "-q", self.name, f"{commit}:refs/heads/{self.branch}")
        self.heads[self.branch] = commit

    def clear(self, feeds: list[str]) -> None:
        """Delete the feed branches that still hold just what was fetched from them."""
        leases = [f"--force-with-lease=refs/heads/{b}:{self.heads.pop(b)}" for b in feeds]
        if deletions := [f":refs/heads/{branch}" for branch in feeds]:
            self.repo.attempt("push", "-q", *leases, self.name, *deletions)


@dataclass
class Synced:
    branch: str
    events: list[Event] = field(default_factory=list)
    """Exactly what is on the feed branch, or with `dry_run` would be."""
    updated: bool = False
    unpushed_commits: int = 0
    set_aside: list[str] = field(default_factory=list)
    unshared_notes: list[str] = field(default_factory=list)
    conflict: str | None = None
    warnings: list[str] = field(default_factory=list)
    waiting_edits: list[str] = field(default_factory=list)
    """Edited files that the curator has yet to write. Until it has, the branch stays as it is."""


def sync(
    location: Location,
    now: datetime,
    *,
    dry_run: bool = False,
    replay: bool = False,
    keep: Side | None = None,
) -> Synced:
    """With `replay`, a branch other than the main one is also put on top of the remote's."""
    with landing.exclusive(location) as repo:
        remote, head = Remote(repo), location.head()
        if (upstream := remote.head) is None:
            # A forge makes the first branch that it is given the default: never a feed.
            cure = f"git push -u {remote.name} {remote.branch}"
            raise VaultError(f"the remote has no branch {remote.branch} yet; run `{cure}` first")
        # The remote's policy and tombstones say what may leave, however far behind this clone is.
        shared = Tree(repo, upstream)
        policy = _shared_policy(remote, shared)
        synced, sealer = Synced(remote.own_feed()), Sealer(location, policy, now, dry_run)
        catch_up = None
        if replay or repo.branch() == remote.branch:
            catch_up = CatchUp(repo, upstream)
            if not catch_up.is_needed(keep_runs=policy.mode == "solo"):
                catch_up = None
        elif not repo.resolve(f"refs/heads/{remote.branch}"):
            cause = f"the remote's main branch is {remote.branch}, which this clone lacks"
            synced.conflict = f"{cause}; if it was renamed, run `git branch -m {remote.branch}`"
        synced.events, held = events_to_send(sealer, shared, catch_up.events() if catch_up else [])
        synced.set_aside = sealer.refused
        if not dry_run:
            rewrite_outbox(location, synced.events + held)
            note_conflict(location, None)
            synced.warnings = erase_forgotten_elsewhere(Tree(repo, head), shared, now)
            if catch_up:
                _catch_up(repo, catch_up, synced, now, keep)
            _send(remote, synced, now)
            note_upkeep(location, now)
            note_waiting(location, now, bool(synced.events), state.summary(shared).get("clock", ""))
            landing.tidy(repo)
        synced.unshared_notes = sorted(work_tree.edited_paths(repo, layout.INBOX))
        synced.updated = location.head() != head
        if location.head() != upstream:
            synced.unpushed_commits = int(repo.text("rev-list", "--count", f"{upstream}..HEAD"))
        return synced


def _shared_policy(remote: Remote, shared: Tree) -> Policy:
    if shared.read(layout.POLICY) is None:
        cause = f"the remote's {remote.branch} has no {layout.POLICY} to say what may be shared"
        raise VaultError(f"{cause}; push it there first")
    try:
        return vetting.load_policy(shared)
    except VaultError as error:  # It is broken, or of a later format.
        note_conflict(remote.repo.location, error)
        raise


def _catch_up(
    repo: Repo, catch_up: CatchUp, synced: Synced, now: datetime, keep: Side | None
) -> None:
    repo.require_settled()
    synced.waiting_edits = catch_up.waiting(synced.events)
    if synced.waiting_edits:
        return
    try:
        synced.warnings += landing.advance(repo, catch_up.head, catch_up.build(now, keep))
    except EditConflict as conflict:
        synced.conflict = str(conflict)  # The events travel all the same.
    synced.set_aside += catch_up.set_aside


def events_to_send(
    sealer: Sealer, shared: Tree, returned: list[Event]
) -> tuple[list[Event], list[Event]]:
    """Return the events to send, and the outcomes to hold until their dispatch may be sent.

    `returned` are those of this clone's unpushed runs, which catching up drops.
    """
    offered = shareable(sealer, shared, returned + sealer.seal())
    waiting = {events.key_of(event): event for event in offered}
    known, withdrawals = ledger.known(shared, waiting), state.withdrawals(shared)
    withdrawals.take(waiting.values())
    taken = []
    for event in (event for key, event in waiting.items() if key not in known):
        if reason := sealer.policy.refusal(event["action"], event.get("project")):
            sealer.set_aside(feed.dump([event]), reason, "the outbox")
        else:
            taken.append(withdrawals.honoured(event))
    orphans = _orphans(taken, shared)
    patience = sealer.policy.stale_days
    held = [e for e in orphans.values() if clock.days_between(e["ts"], sealer.now) <= patience]
    return sorted((e for e in taken if e["id"] not in orphans), key=events.fold_order), held


def _orphans(batch: list[Event], shared: Tree) -> dict[str, Event]:
    """An outcome with no project and no shared dispatch may belong to an unlisted project."""
    loose = [e for e in batch if e["action"] == actions.AMENDMENT and "project" not in e]
    keys = {event["id"]: events.dispatch_keys(event["dispatch_id"]) for event in loose}
    dispatched = ledger.known(shared, (key for pair in keys.values() for key in pair))
    dispatched.update(key for event in batch for key in ledger.keys_of(event))
    return {event["id"]: event for event in loose if dispatched.isdisjoint(keys[event["id"]])}


def _send(remote: Remote, synced: Synced, now: datetime) -> None:
    """The branch is one parentless commit of all that waits, so forcing it loses nothing."""
    repo, there = remote.repo, remote.heads.get(synced.branch)
    draft = Draft(Tree(repo, ""))
    for part in ledger.parts(synced.events):
        draft.write(f"{ledger.segment_name(part)}.jsonl", feed.dump(part))
    if draft.checkpoint(f"Offer {count(len(synced.events), 'event')}"):
        commit = commits.build(draft, now)[-1]
        if there is None or repo.changes(there, commit):
            # The remote refuses even a forced push while a curator deletes the branch.
            push = ("push", "-q", remote.name, f"+{commit}:refs/heads/{synced.branch}")
            repo.contend(*push, lost_race=("[remote rejected]",))
    elif there:  # What it offers has since been taken back.
        remote.clear([synced.branch])
