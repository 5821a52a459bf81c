"""Making a recorded request take effect now, where this clone is the one that curates."""

from datetime import datetime

from vaultbrain.heartbeat.report import Report
from vaultbrain.heartbeat.runner import Options, heartbeat
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import GitFailure, Repo
from vaultbrain.team.curator import curate_and_push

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
