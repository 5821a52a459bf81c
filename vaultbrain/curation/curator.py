"""`heartbeat --push`: collect the feed branches, curate, push, and see to the pull requests."""

import io
import random
import time
from dataclasses import replace
from datetime import datetime

from vaultbrain.curation.catch_up import CatchUp, EditConflict, note_conflict, unpushed
from vaultbrain.curation.forget import erase_forgotten_elsewhere
from vaultbrain.curation.heartbeat import Options, Report, curate, heartbeat, land
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.sync import Remote, events_to_send
from vaultbrain.errors import InvalidInput, VaultBusy, VaultError
from vaultbrain.records import events
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.review import stages as reviews
from vaultbrain.rules.outgoing import shareable
from vaultbrain.store import commits, feed, landing, ledger, vetting
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import GitFailure, GitStalled, Repo
from vaultbrain.store.spool import Sealer, write_parcel
from vaultbrain.store.tree import Tree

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
        remote = Remote(repo)
        options.progress("fetching")
        upstream = remote.fetch()
        if repo.branch() != remote.branch:
            raise VaultError(f"curate on the main branch: `git switch {remote.branch}`")
        repo.require_settled()
        total, may_wait = Report(), True
        for attempt in range(_ATTEMPTS):
            start = _catch_up(repo, upstream, options, total, may_wait)
            tree, feeds = Tree(repo, start), remote.feeds()
            policy = vetting.load_policy(tree)
            sealer = Sealer(location, policy, options.now, options.dry_run)
            if policy.mode == "team":
                own, held = events_to_send(sealer, tree, [])
            else:
                own, held = shareable(sealer, tree, sealer.seal()), []
            report = curate(repo, options, start, own + _collect(repo, feeds, sealer))
            total.set_aside += sealer.refused
            if options.dry_run:
                return replace(report, set_aside=total.set_aside)
            options.progress("pushing")
            tip = report.commits[-1].commit if report.commits else start
            if tip != upstream and not _pushed(remote, tip, upstream, attempt):
                upstream = remote.head()
                continue
            remote.clear(feeds)
            total.add(report)
            if start != location.head():  # The edits that waited for this run can follow it now.
                upstream, may_wait = tip, False
                continue
            total.warnings += land(repo, start, tip, options.now, held)
            commits.unpin(repo)
            tree = Tree(repo, tip)
            policy = vetting.load_policy(tree)  # The run may have upgraded it.
            for step in reviews.publish_all(tree, policy, options.now, SUBJECTS):
                (total.warnings if step.warning else total.published).append(step.subject)
            return total
    raise VaultBusy("other curators kept pushing first; nothing is lost, so try again")


def _catch_up(
    repo: Repo, upstream: str | None, options: Options, report: Report, may_wait: bool
) -> str:
    """Return the commit to curate on. The branch moves there, unless an edit must wait."""
    head = repo.location.head()
    work = upstream and not options.dry_run and unpushed(repo, upstream, keep_runs=True)
    if not (upstream and work):
        note_conflict(repo.location, None)
        return head
    report.warnings += erase_forgotten_elsewhere(
        Tree(repo, head), Tree(repo, upstream), options.now
    )
    catch_up = CatchUp(repo, work, upstream)
    known = ledger.known(Tree(repo, upstream), map(events.key_of, catch_up.events))
    uncurated = [event for event in catch_up.events if events.key_of(event) not in known]
    later = catch_up.waiting(uncurated) if may_wait else []
    start = catch_up.build(options.now, later=later)
    report.set_aside += catch_up.set_aside
    if uncurated:
        write_parcel(repo.location, uncurated)
    if not later:
        report.warnings += landing.advance(repo, head, start)
    return start


def _pushed(remote: Remote, tip: str, upstream: str | None, attempt: int) -> bool:
    """Return False if another curator pushed first."""
    try:
        remote.push(tip, remote.branch)
    except GitStalled:
        raise
    except GitFailure as refusal:
        time.sleep(random.uniform(0.1, 0.3) * (attempt + 1))  # Out of step with the rival.
        if remote.fetch() == upstream:
            raise VaultError(f"{refusal}\n{_PUSH_CURE}") from None
        return False
    return True


def _collect(repo: Repo, feeds: dict[str, str], sealer: Sealer) -> list[Event]:
    """Check each line again: it may come from another release, or from no release at all."""
    collected = []
    for branch, commit in feeds.items():
        tree = Tree(repo, commit)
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
