"""`heartbeat --push`: collect the feed branches, curate, push, and see to the pull requests."""

import io
import random
import time
from dataclasses import replace
from datetime import datetime

from vaultbrain.curation.catch_up import CatchUp, EditConflict, note_conflict
from vaultbrain.curation.forget import erase_forgotten_elsewhere
from vaultbrain.curation.heartbeat import Options, Report, curate, heartbeat, land
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.sync import FEEDS, Remote, events_to_send
from vaultbrain.errors import InvalidInput, VaultBusy, VaultError
from vaultbrain.records import events
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.review import stages as reviews
from vaultbrain.rules.outgoing import shareable
from vaultbrain.store import commits, feed, landing, ledger, vetting
from vaultbrain.store.commits import Tree
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import GitFailure, GitStalled, Repo
from vaultbrain.store.spool import Sealer, write_parcel

NOT_PUSHED = "not pushed"
_ATTEMPTS = 8
_PUSH_CURE = (
    "Nothing is lost. If the branch is protected, the curator needs an account or key that may "
    "push to it; members use `vaultbrain sync` instead."
)


def curate_here(location: Location, now: datetime) -> Report | None:
    """Return None in a shared team vault, whose curator acts on the request after a `sync`."""
    with Reader(location, now) as reader, Repo(location) as repo:
        team, shared = reader.policy.mode == "team", repo.remote() is not None
    if not shared:
        return heartbeat(location, Options(now))
    if team:
        return None
    try:
        return curate_and_push(location, Options(now))
    except (GitFailure, EditConflict) as obstacle:
        report = heartbeat(location, Options(now))
        report.warnings.append(f"{NOT_PUSHED}: {obstacle}")
        return report


def curate_and_push(location: Location, options: Options) -> Report:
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
                own, held = events_to_send(sealer, start, [])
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
