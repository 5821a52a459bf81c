"""Getting a project's current index, which is made again when a rule has changed.

A client ends a hook that runs for long. So a hook leaves a large index to a process of its own,
which finishes even if the hook cannot wait: this module, run as a program.
"""

import os
import sys
import time
from collections.abc import Collection
from datetime import datetime
from typing import TYPE_CHECKING

from vaultbrain.records import clock
from vaultbrain.rules.index import Index, Subject, sealed_files
from vaultbrain.store import files
from vaultbrain.store.location import IMPORTS, Location, personal_file, start_job, state_dir

if TYPE_CHECKING:
    from vaultbrain.store.reader import Reader

# Up to these sizes in bytes a hook does the work itself, in well under a second.
_SMALL_PENDING, _SMALL_GIT_INDEX, _SMALL_PROJECT_FILE = 1_000_000, 80_000, 100_000
_SMALL_IMPORTS = 12_000  # The list of some 300 sections.
_LOCK_SECONDS = 120


def current(reader: "Reader", project: str, stacks: Collection[str], root: str | None) -> Index:
    """Take as long as it takes."""
    return in_time(Subject(reader.location, project, stacks, root), None, reader.now)


def in_time(subject: Subject, seconds: float | None, now: datetime | None = None) -> Index:
    """Return the best index to be had within the time. It may not be current."""
    deadline = None if seconds is None else time.monotonic() + seconds
    index = Index(subject)

    def fill() -> None:
        if index.load(now):
            return
        has_time = deadline is None or _is_small(subject) or _job_finishes(subject, deadline)
        # A job may have done the work. If it failed, the same work here says why.
        if not index.load(now) and has_time:
            from vaultbrain.rules.index_build import build

            build(index.cache, subject, clock.current(now))
            index.load(now)
            index.is_current = index.made > 0  # Even if another rule came meanwhile.

    index.cache.require("index", fill)
    return index


def _is_small(subject: Subject) -> bool:
    limits = [([subject.project_file], _SMALL_PROJECT_FILE)]
    if location := subject.location:
        limits += [
            ([location.spool, *sealed_files(location), personal_file(location)], _SMALL_PENDING),
            ([os.path.join(location.git_dir, "index")], _SMALL_GIT_INDEX),
            ([location.local(IMPORTS)], _SMALL_IMPORTS),
        ]
    return all(files.size_of(*paths) <= most for paths, most in limits)


def _job_finishes(subject: Subject, deadline: float) -> bool:
    import subprocess

    vault = subject.location.root if subject.location else ""
    about = [vault, subject.project, subject.root or "", *subject.stacks]
    job = start_job(__name__, about, vault or subject.root or ".")
    try:
        job.wait(max(0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return False
    return True


def _run_job(vault: str, project: str, root: str, *stacks: str) -> None:
    from filelock import FileLock

    from vaultbrain.rules.index_build import build

    location = Location(vault) if vault else None
    subject = Subject(location, project, stacks, root or None)
    folder = location.cache() if location else state_dir()
    # Each waiting hook starts a job. The first does the work, and the others find it done.
    lock = FileLock(os.path.join(folder, f"{subject.key}.lock"), timeout=_LOCK_SECONDS)
    with lock, Index(subject) as index:
        if index.load():
            return
        if location and files.size_of(subject.project_file) > _SMALL_PROJECT_FILE:
            build(index.cache, subject, clock.current(), whole=False)  # The vault's rules first.
        build(index.cache, subject, clock.current())


if __name__ == "__main__":
    _run_job(*sys.argv[1:])
