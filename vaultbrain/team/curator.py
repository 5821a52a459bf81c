"""`heartbeat --push`: collect the feed branches, curate, push, and see to the pull requests."""

import io
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from vaultbrain.errors import InvalidInput, VaultBusy, VaultError
from vaultbrain.heartbeat import runner
from vaultbrain.heartbeat.report import Report
from vaultbrain.heartbeat.runner import Options, heartbeat
from vaultbrain.kinds import SUBJECTS
from vaultbrain.records import layout, policy_file
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.review import curation as reviews
from vaultbrain.store import feed, landing
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import GitFailure, Repo
from vaultbrain.store.spool import Sealer, rewrite_outbox, write_parcel
from vaultbrain.store.staleness import note_upkeep
from vaultbrain.store.tree import Tree
from vaultbrain.team.reconcile import reconcile
from vaultbrain.team.remote import Remote
from vaultbrain.team.sync import sorted_out

_ATTEMPTS = 8


NOT_PUSHED = "not pushed"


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
    except GitFailure as offline:
        report = heartbeat(location, Options(now))
        report.warnings.append(f"{NOT_PUSHED}: {offline}")
        return report


def curate_and_push(location: Location, options: runner.Options) -> Report:
    with landing.exclusive(location) as repo, _returned_to_outbox(location) as held:
        remote = Remote(repo)
        options.progress("fetching")
        upstream, set_aside = remote.fetch(), list[str]()
        if repo.branch() != remote.branch:
            raise VaultError(f"curate on the main branch: `git switch {remote.branch}`")
        for attempt in range(_ATTEMPTS):
            if not options.dry_run:
                reconcile(repo, upstream, options.now, keep_runs=True)
            head, feeds = location.head(), remote.feeds()
            sealer = Sealer(location, _policy(repo), options.now, options.dry_run)
            if sealer.policy.mode == "team" and not options.dry_run:
                held += _hold_back(sealer, Tree(repo, head))
            report = runner.curate(repo, options, _collect(repo, feeds, sealer))
            report.set_aside = set_aside = set_aside + sealer.refused + report.set_aside
            if options.dry_run:
                return report
            try:
                options.progress("pushing")
                if (tip := report.commits[-1].commit if report.commits else head) != upstream:
                    remote.push(tip, remote.branch)
            except GitFailure as refusal:
                time.sleep(random.uniform(0.1, 0.3) * (attempt + 1))  # Out of step with the rival.
                if upstream == (upstream := remote.fetch()):
                    raise VaultError(f"{refusal}\n{_PUSH_CURE}") from None
                continue
            runner.land(repo, head, report)
            remote.clear(feeds)
            note_upkeep(location, options.now)
            _publish(repo, report, options.now)
            return report
    raise VaultBusy("other curators kept pushing first; nothing is lost, so try again")


_PUSH_CURE = (
    "Nothing is lost. If the branch is protected, the curator needs an account or key that may "
    "push to it; members use `vaultbrain sync` instead."
)


def _policy(repo: Repo) -> Policy:
    return policy_file.load(Tree(repo, repo.location.head()).read(layout.POLICY))


def _hold_back(sealer: Sealer, head: Tree) -> list[Event]:
    """Leave in the outbox just what a `sync` would send; return what must wait."""
    shared, held = sorted_out(sealer, head, [])
    rewrite_outbox(sealer.location, shared)
    return held


@contextmanager
def _returned_to_outbox(location: Location) -> Iterator[list[Event]]:
    held: list[Event] = []
    try:
        yield held
    finally:
        if held:
            write_parcel(location, held)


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
    return event


def _publish(repo: Repo, report: Report, now: datetime) -> None:
    for step in reviews.publish(Tree(repo, repo.location.head()), _policy(repo), now, SUBJECTS):
        (report.warnings if step.warning else report.published).append(step.subject)
