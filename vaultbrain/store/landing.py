"""The one way that the vault's branch moves: under a lock, from its expected value, journalled."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import filelock

from vaultbrain.errors import VaultBusy, VaultError
from vaultbrain.store import commits, files, work_tree
from vaultbrain.store.cache import Cache
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.location import JOURNAL, Location
from vaultbrain.store.repo import GitFailure, Repo

_AT_WORK = "at-work"  # Outlives only a command that was killed.
_OURS = b"held by vaultbrain; any vaultbrain command clears this\n"
_PATIENCE_SECONDS = 3.0


@contextmanager
def exclusive(location: Location, wait: float = 30) -> Iterator[Repo]:
    """Hold the vault, having finished whatever a killed command left. The same thread may nest."""
    os.makedirs(location.local(), exist_ok=True)
    lock = filelock.FileLock(location.local("lock"), is_singleton=True)
    try:
        lock.acquire(timeout=wait)
    except filelock.Timeout:
        raise VaultBusy("another vaultbrain command is changing this vault; try again") from None
    try:
        with Repo(location) as repo:
            if lock.lock_counter == 1:
                _recover(repo)
            yield repo
    finally:
        if lock.lock_counter == 1:
            files.remove(location.local(_AT_WORK))
        lock.release()


def recover_if_free(location: Location) -> None:
    """For readers, whose answers do not depend on the checkout."""
    with suppress(VaultError, OSError), exclusive(location, wait=0):
        pass


@contextmanager
def editing(location: Location, now: datetime) -> Iterator[Draft]:
    """Yield a draft on the branch's head, and land its checkpoints if the block ends well."""
    with exclusive(location) as repo:
        draft = Draft(Tree(repo, location.head()))
        yield draft
        land(draft, now)


def land(draft: Draft, now: datetime) -> None:
    if draft.planned:
        advance(draft.base.repo, draft.base.commit, commits.build(draft, now)[-1])


def advance(repo: Repo, old: str, new: str) -> list[str]:
    """Move the checked-out branch, then the index and files. The caller holds the vault.

    Return a warning for each uncommitted edit that clashes with what came.
    """
    if old == new:
        return []
    repo.require_settled()
    ref = f"refs/heads/{repo.branch()}"
    commits.pin(repo, new)
    journal = json.dumps({"old": old, "new": new}).encode()
    files.write_atomically(repo.location.local(JOURNAL), journal, durable=True)
    try:
        _lock_index(repo.location)
        repo.run("update-ref", "--create-reflog", "-m", commits.NAME, ref, new, old)
    except (VaultError, OSError) as error:
        _close(repo.location)
        if isinstance(error, GitFailure) and repo.location.head() != old:
            raise VaultBusy("the branch moved meanwhile; nothing is lost, so try again") from None
        raise
    warnings = work_tree.update(repo, repo.changes(old, new))
    _close(repo.location)
    return warnings


def _recover(repo: Repo) -> None:
    location = repo.location
    if (at_work := Path(location.local(_AT_WORK))).exists():
        _clear_ref_locks(location)
    at_work.touch()
    if not (written := files.read_if_present(location.local(JOURNAL))):
        return
    journal, lock = json.loads(written), _index_lock(location)
    if files.read_if_present(lock) == b"" and not _goes_away(lock) and not os.path.getsize(lock):
        os.remove(lock)  # The command was killed between taking the lock and marking it.
    if location.head() == journal["new"]:
        _lock_index(location)
        work_tree.update(repo, repo.changes(journal["old"], journal["new"]))
    _close(location)


def _clear_ref_locks(location: Location) -> None:
    """Git holds these for an instant, so one that stays was left by the killed command."""
    common = Path(location.common_dir)
    named = [Path(location.git_dir, "HEAD.lock"), common / "packed-refs.lock"]
    for lock in [*named, *common.glob("refs/**/*.lock")]:
        if not _goes_away(str(lock)):
            lock.unlink(missing_ok=True)
            (common / "packed-refs.new").unlink(missing_ok=True)


def _lock_index(location: Location) -> None:
    """Take Git's own lock, marked so that it can be told from one that the user's Git holds."""
    lock = _index_lock(location)
    if files.read_if_present(lock) == _OURS:
        return
    _goes_away(lock)
    try:
        with open(lock, "xb") as file:
            file.write(_OURS)
    except FileExistsError:
        raise VaultBusy(f"Git is using the vault; if it is not, delete {lock}") from None
    except OSError:
        files.remove(lock)  # The disk is full, and an unmarked lock would stay for good.
        raise


def _index_lock(location: Location) -> str:
    return os.path.join(location.git_dir, "index.lock")


def _close(location: Location) -> None:
    lock = _index_lock(location)
    if files.read_if_present(lock) == _OURS:
        os.remove(lock)
    files.remove(location.local(JOURNAL))


def _goes_away(path: str) -> bool:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while os.path.exists(path):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def tidy(repo: Repo) -> None:
    """Pack loose objects when Git thinks it is time, and leave the cache ready for hooks."""
    # Asking Git costs a process. By default it waits until this one folder of 256 has 27 objects.
    sample = files.listing(os.path.join(repo.location.common_dir, "objects", "17"), "")
    if len(sample) > 10 or any(key.startswith("gc.auto") for key in repo.config):
        repo.attempt("-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
    with Cache(repo.location) as cache:
        cache.follow(repo.location.head())
