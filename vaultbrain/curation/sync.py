"""Sharing a vault through its remote.

A member's `sync` sends events to a feed branch, catches up, and tells which rules changed. The
curator's `heartbeat --push` collects those branches, curates, and pushes.
"""

import io
import os
import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

from vaultbrain.curation.catch_up import CatchUp, EditConflict, note_conflict
from vaultbrain.curation.forget import erase_forgotten_elsewhere
from vaultbrain.curation.heartbeat import Options, Report, curate, heartbeat, land
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.staleness import note_upkeep, note_waiting
from vaultbrain.errors import InvalidInput, VaultBusy, VaultError
from vaultbrain.records import actions, clock, events, layout
from vaultbrain.records import rule as record
from vaultbrain.records.digest import slug
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import count
from vaultbrain.review import stages as reviews
from vaultbrain.rules import reading, rulebook, visibility
from vaultbrain.rules.outgoing import shareable
from vaultbrain.store import commits, feed, files, landing, ledger, state, vetting, work_tree
from vaultbrain.store.location import Location
from vaultbrain.store.merging import Side
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import GitFailure, GitStalled, Repo
from vaultbrain.store.spool import Sealer, rewrite_outbox, write_parcel
from vaultbrain.store.tree import Draft, Tree

FEEDS = "feed/"
NOT_PUSHED = "not pushed"
_ATTEMPTS = 8
_PUSH_CURE = (
    "Nothing is lost. If the branch is protected, the curator needs an account or key that may "
    "push to it; members use `vaultbrain sync` instead."
)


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

    def offer(self, commit: str, branch: str) -> None:
        """Replace a feed branch: the one kind that is ever forced."""
        # The remote refuses even a forced push while a curator deletes the branch.
        push = ("push", "-q", self.name, f"+{commit}:refs/heads/{branch}")
        self.repo.contend(*push, lost_race=("[remote rejected]",))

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
            synced.conflict = (
                f"the remote's main branch is {remote.branch}, which this clone lacks; "
                f"if it was renamed, run `git branch -m {remote.branch}`"
            )
        synced.events, held = _events_to_send(sealer, shared, catch_up.events() if catch_up else [])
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
        raise VaultError(
            f"the remote's {remote.branch} has no {layout.POLICY} to say what may be shared; "
            "push it there first"
        )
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


def _events_to_send(
    sealer: Sealer, shared: Tree, returned: list[Event]
) -> tuple[list[Event], list[Event]]:
    """Return the events to send, and the outcomes to hold until their dispatch may be sent."""
    offered = shareable(sealer, shared, returned + sealer.seal())
    waiting = {events.key_of(event): event for event in offered}
    known, withdrawals = ledger.known(shared, waiting), state.withdrawals(shared)
    withdrawals.take(waiting.values())
    taken = []
    for key, event in waiting.items():
        if key in known:
            continue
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
    """The branch is one parentless commit of all that waits, so a later push loses nothing."""
    repo, there = remote.repo, remote.heads.get(synced.branch)
    draft = Draft(Tree(repo, ""))
    for part in ledger.parts(synced.events):
        draft.write(f"{ledger.segment_name(part)}.jsonl", feed.dump(part))
    if draft.checkpoint(f"Offer {count(len(synced.events), 'event')}"):
        commit = commits.build(draft, now)[-1]
        if there is None or repo.changes(there, commit):
            remote.offer(commit, synced.branch)
    elif there:  # What it offers has since been taken back.
        remote.clear([synced.branch])


def curate_here(location: Location, now: datetime) -> Report | None:
    """Return None in a shared team vault, whose curator acts on the request after a `sync`."""
    with Reader(location, now) as reader, Repo(location) as repo:
        team, shared = reader.policy.mode == "team", repo.remote() is not None
    if shared and team:
        return None
    if not shared:
        return heartbeat(location, Options(now))
    try:
        return curate_and_push(location, Options(now))
    except (GitFailure, EditConflict) as obstacle:
        report = heartbeat(location, Options(now))
        report.warnings.append(f"{NOT_PUSHED}: {obstacle}")
        return report


def curate_and_push(location: Location, options: Options) -> Report:
    """Collect the feed branches, curate, push, and see to the pull requests."""
    with landing.exclusive(location) as repo:
        options.progress("fetching")
        remote, now = Remote(repo), options.now
        if repo.branch() != remote.branch:
            raise VaultError(f"curate on the main branch: `git switch {remote.branch}`")
        repo.require_settled()
        total, may_wait = Report(), True
        for attempt in range(_ATTEMPTS):
            start = Tree(repo, _start_of_run(remote, options, total, may_wait))
            sealer = Sealer(location, vetting.load_policy(start), now, options.dry_run)
            if sealer.policy.mode == "team":
                own, held = _events_to_send(sealer, start, [])
            else:
                own, held = shareable(sealer, start, sealer.seal()), []
            feeds = [branch for branch in remote.heads if branch.startswith(FEEDS)]
            tip, report = curate(start, own + _collect(remote, feeds, sealer), options)
            total.set_aside += sealer.refused
            if options.dry_run:
                return replace(report, set_aside=total.set_aside)
            options.progress("pushing")
            if tip != remote.head and not _pushed(remote, tip, attempt):
                continue
            remote.clear(feeds)
            total.run = report.run or total.run
            total.events += report.events
            total.commits += report.commits
            total.warnings += [line for line in report.warnings if line not in total.warnings]
            if start.commit != location.head():  # The edits that waited can follow this run now.
                may_wait = False
                continue
            total.warnings += land(start, tip, now, held)
            commits.unpin(repo)
            pushed = Tree(repo, tip)  # Its policy is read again, since the run may upgrade it.
            for step in reviews.publish_all(pushed, vetting.load_policy(pushed), now, SUBJECTS):
                (total.warnings if step.warning else total.published).append(step.subject)
            return total
    raise VaultBusy("other curators kept pushing first; nothing is lost, so try again")


def _start_of_run(remote: Remote, options: Options, report: Report, may_wait: bool) -> str:
    """Return the commit to curate on. The branch moves there, unless an edit must wait."""
    repo, head, upstream = remote.repo, remote.repo.location.head(), remote.head
    note_conflict(repo.location, None)
    if options.dry_run or not upstream:
        return head
    shared, catch_up = Tree(repo, upstream), CatchUp(repo, upstream)
    if not catch_up.is_needed(keep_runs=True):
        return head
    report.warnings += erase_forgotten_elsewhere(Tree(repo, head), shared, options.now)
    returned = catch_up.events()
    known = ledger.known(shared, map(events.key_of, returned))
    uncurated = [event for event in returned if events.key_of(event) not in known]
    later = catch_up.waiting(uncurated) if may_wait else []
    start = catch_up.build(options.now, later=later)
    report.set_aside += catch_up.set_aside
    if uncurated:
        write_parcel(repo.location, uncurated)
    if not later:
        report.warnings += landing.advance(repo, head, start)
    return start


def _pushed(remote: Remote, tip: str, attempt: int) -> bool:
    """Return False if another curator pushed first."""
    before = remote.head
    try:
        remote.push(tip)
    except GitStalled:
        raise
    except GitFailure as refusal:
        time.sleep(random.uniform(0.1, 0.3) * (attempt + 1))  # Out of step with the rival.
        remote.refresh()
        if remote.head == before:
            raise VaultError(f"{refusal}\n{_PUSH_CURE}") from None
        return False
    return True


def _collect(remote: Remote, feeds: list[str], sealer: Sealer) -> list[Event]:
    """Check each line again: it may come from another release, or from no release at all."""
    collected = []
    for branch in feeds:
        tree = Tree(remote.repo, remote.heads[branch])
        for path in (path for path in tree.paths() if path.endswith(".jsonl") and "/" not in path):
            for line, _ in feed.lines(io.BytesIO(tree.read(path) or b"")):
                try:
                    if not feed.is_blank(line):
                        collected.append(_checked(line, sealer.policy))
                except InvalidInput as error:
                    sealer.set_aside(line, str(error), branch)
    return collected


def _checked(line: bytes, policy: Policy) -> Event:
    event = feed.read_event(line)
    if not event.keys() >= {"id", "ts", "contributor"}:
        raise InvalidInput("a synced event needs id, ts and contributor")
    if reason := policy.refusal(event["action"], event.get("project")):
        raise InvalidInput(reason)
    return events.scanned(event)


@dataclass
class Given:
    """`disputed` has the team's copy of each rule whose words there are not those written here."""

    rules: dict[str, Rule] = field(default_factory=dict)
    disputed: dict[str, Rule] = field(default_factory=dict)
    judged: dict[str, rulebook.Verdict] = field(default_factory=dict)


@dataclass
class News:
    """Each entry has a rule's `id`, `project` and `rule`. A changed one also has what it `was`.

    `replaced` has the words that took the place, in the team's copy, of words written here.
    `judged` has the `verdict` of review on words written here: declined or reworded.
    """

    came: list[dict[str, str]] = field(default_factory=list)
    changed: list[dict[str, str]] = field(default_factory=list)
    went: list[dict[str, str]] = field(default_factory=list)
    replaced: list[dict[str, str]] = field(default_factory=list)
    judged: list[dict[str, str]] = field(default_factory=list)


def given(location: Location) -> Given:
    """The rules that this machine's agents are given, in any project."""
    with Reader(location) as reader:
        known = reading.all_rules(reader, archived=True)
        projects = sorted({*reader.policy.projects, *(rule["project"] for rule in known)})
        found = Given(judged=rulebook.open_verdicts(reader, known))
        for project in projects:
            for rule in visibility.given_rules(reader, project, (), known):
                # A rule's words at home may be newer than those that other projects are given.
                if rule["project"] == project or rule["id"] not in found.rules:
                    found.rules[rule["id"]] = rule
        own = visibility.own_words(reader)
        for rule in known:
            if rule["id"] in found.rules and own.about(rule).words not in ({}, record.told(rule)):
                found.disputed[rule["id"]] = rule
        return found


@contextmanager
def rule_news(location: Location) -> Iterator[News]:
    """Yield news that is filled in as the block ends, even if it caught up and then failed."""
    news, head, before = News(), location.head(), given(location)
    try:
        yield news
    finally:
        if location.head() != head:
            _compare(before, given(location), news)


def _compare(before: Given, now: Given, news: News) -> None:
    earlier, after = dict(before.rules), now.rules
    for name, rule in after.items():
        for twin in set(rule.get("merged", ())) & earlier.keys():  # It goes by this id now.
            earlier.setdefault(name, earlier.pop(twin))
    for name, rule in after.items():
        if name not in earlier:
            news.came.append(_entry(rule))
        elif record.told(rule) != record.told(earlier[name]):
            news.changed.append(_entry(rule) | {"was": earlier[name]["rule"]})
    news.went = [_entry(rule) for name, rule in earlier.items() if name not in after]
    for name, verdict in now.judged.items():
        if name in after and before.judged.get(name) != verdict:
            said = {"rule": verdict.words["rule"], "verdict": verdict.kind}
            news.judged.append(_entry(after[name]) | said)
    agreed = before.rules.keys() - before.disputed.keys() - now.judged.keys()
    news.replaced = [_entry(rule) for name, rule in now.disputed.items() if name in agreed]


def _entry(rule: Rule) -> dict[str, str]:
    return {"id": rule["id"], "project": rule["project"], "rule": rule["rule"]}
