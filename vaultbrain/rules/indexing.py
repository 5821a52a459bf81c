"""Keeping a project's index current, without keeping an agent waiting."""

from __future__ import annotations

import os
import sys
import time
from zlib import adler32, crc32

from vaultbrain import __version__
from vaultbrain.rules import index, personal, project_file
from vaultbrain.rules.instructions import followed
from vaultbrain.rules.stamp import sealed_files, stamp
from vaultbrain.store.memo import version_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from datetime import datetime
    from subprocess import Popen

    from vaultbrain.rules.index import Index
    from vaultbrain.store.location import Location
    from vaultbrain.store.reader import Reader

# Up to these sizes a hook does the work itself, in well under a second.
_SMALL_PENDING, _SMALL_GIT_INDEX, SMALL_PROJECT_FILE = 1_000_000, 80_000, 100_000


class Subject:
    """Whose rules: a project's, as seen in the checkout at `root` if there is one."""

    def __init__(
        self, location: Location, project: str, stacks: Collection[str], root: str | None
    ) -> None:
        self.location, self.project, self.stacks, self.root = (
            location,
            project,
            sorted(stacks),
            root,
        )
        name = ascii([project, self.stacks, root, sys.version_info[:2]]).encode()
        self.path = location.cache("rules", f"{crc32(name):08x}{adler32(name):08x}.index")

    def inputs(self) -> list[object]:
        file = self.root and version_of(project_file.path_in(self.root))
        return [__version__, stamp(self.location), file]

    def is_behind_its_files(self) -> bool:
        return bool(self.root and followed.changed(self.location, self.root))

    def kept(self, now: datetime) -> Index | None:
        """The stored index, if nothing that it depends on has changed."""
        if not (found := index.opened(self.path)):
            return None
        header = found.header
        if (
            header["from"] <= now.timestamp() < header["until"]
            and header["inputs"] == self.inputs()
            and all(version_of(path) == seen for path, seen in header["watched"].items())
            and not self.is_behind_its_files()
        ):
            return found
        found.close()
        return None


def current(reader: Reader, project: str, stacks: Collection[str], root: str | None) -> Index:
    """Take as long as it takes."""
    subject = Subject(reader.location, project, stacks, root)
    if found := subject.kept(reader.now):
        return found
    from vaultbrain.rules.index_build import build

    return build(reader, subject)


def in_time(subject: Subject, now: datetime, seconds: float) -> tuple[Index | None, bool]:
    """Return the best index to be had within the time, and whether it is current.

    Large work goes to a process of its own, which finishes even if the hook cannot wait for it.
    """
    if found := subject.kept(now):
        return found, True
    if not _is_small(subject):
        job, deadline = start_job(subject), time.monotonic() + seconds
        seen = version_of(subject.path)
        while job.poll() is None:  # If it fails, the same work done here says why.
            if seen != (seen := version_of(subject.path)) and (found := subject.kept(now)):
                return found, True
            if time.monotonic() >= deadline:
                return index.opened(subject.path), False
            time.sleep(0.01)
    from vaultbrain.store.reader import Reader

    with Reader(subject.location, now) as reader:
        return current(reader, subject.project, subject.stacks, subject.root), True


def start_job(subject: Subject, *options: str) -> Popen[bytes]:
    import subprocess

    about = [subject.location.root, subject.project, ",".join(subject.stacks), subject.root or ""]
    detached = ("CREATE_NO_WINDOW", "CREATE_NEW_PROCESS_GROUP")  # Windows alone has these.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "vaultbrain.rules.index_job", *about, *options],
        cwd=subject.location.root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=sum(getattr(subprocess, flag, 0) for flag in detached),
    )


def size_of(*paths: str) -> int:
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path))


def _is_small(subject: Subject) -> bool:
    location, root = subject.location, subject.root
    waiting = [location.spool, *sealed_files(location), location.local(personal.FILE)]
    return (
        size_of(*waiting) <= _SMALL_PENDING
        and size_of(os.path.join(location.git_dir, "index")) <= _SMALL_GIT_INDEX
        and not (root and size_of(project_file.path_in(root)) > SMALL_PROJECT_FILE)
        and not subject.is_behind_its_files()
    )
