"""Bringing the user's index and files up to a commit, around whatever they have edited.

Each step compares before it writes, so a run that was killed halfway can simply be repeated.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress

from vaultbrain.records import layout
from vaultbrain.store import commits, files, merging
from vaultbrain.store.commits import blob_id
from vaultbrain.store.merging import Clash, Side, unarchived_path
from vaultbrain.store.repo import Change, Repo, quoted

_SUBMODULE_MODE = "160000"


def update(repo: Repo, changes: list[Change]) -> list[str]:
    """Apply the changes between two commits. The caller holds the index's lock.

    Return a warning for each uncommitted edit that stands in place of what came.
    """
    scratch = repo.location.local("checkout")
    shutil.rmtree(scratch, ignore_errors=True)
    os.makedirs(scratch)
    # A spool that was once tracked leaves the index, and never the disk.
    warnings = _update_files(repo, [c for c in changes if c.path != layout.SPOOL], scratch)
    _update_index(repo, changes, scratch)
    shutil.rmtree(scratch)
    return warnings


def edited_paths(repo: Repo, folder: str) -> set[str]:
    """Return the paths under a folder with staged, unstaged or untracked changes."""
    status = repo.fields("status", "--porcelain", "-z", "-uall", "--no-renames", "--", folder)
    return {entry[3:] for entry in status}


def _update_files(repo: Repo, changes: list[Change], scratch: str) -> list[str]:
    on_disk = _blobs_on_disk(repo, changes)
    _check_out(repo, [c for c in changes if on_disk.get(c.path) == c.old], scratch)
    added = {unarchived_path(change.path): change for change in changes if not change.old}
    warnings: list[str] = []
    for change in changes:
        # An edited record that moves to or from the archive takes its edit with it.
        target = change if change.new else added.get(unarchived_path(change.path))
        found = on_disk.get(change.path)
        is_edited = found != change.old and not (found and found == change.new)
        if target and is_edited and target.mode != _SUBMODULE_MODE:
            warnings += _keep_edit(repo, change.path, target._replace(old=change.old), scratch)
    return warnings


def _blobs_on_disk(repo: Repo, changes: list[Change]) -> dict[str, str]:
    found, differing = {}, []
    for change in changes:
        if os.path.isfile(file := repo.location.file(change.path)):
            found[change.path] = blob_id(files.read_if_present(file) or b"")
            if found[change.path] not in (change.old, change.new):
                differing.append(change.path)
    if differing:  # It may be only by their line ends or a filter, which Git undoes.
        names = b"".join(quoted(path) + b"\n" for path in differing)
        hashes = repo.text("hash-object", "--stdin-paths", stdin=names).split()
        found.update(zip(differing, hashes, strict=True))
    return found


def _check_out(repo: Repo, changes: list[Change], scratch: str) -> None:
    """Git writes the files, with its line ends and filters. Renaming makes each appear whole."""
    env = {"GIT_INDEX_FILE": os.path.join(scratch, "incoming")}
    _stage(repo, (change for change in changes if change.new), env)
    repo.run("checkout-index", "-a", f"--prefix={scratch}/files/", env=env)
    # Deletions come first, since a file may take a deleted folder's name.
    for change in sorted(changes, key=lambda change: bool(change.new)):
        file = repo.location.file(change.path)
        if not change.new:
            files.remove(file)
        elif _make_room(file):
            files.replace(os.path.join(scratch, "files", change.path), file)


def _make_room(file: str) -> bool:
    """Return False if something of the user's is in the way. It stays, and `git status` tells."""
    if not os.path.islink(file):
        for folder, _, _ in os.walk(file, topdown=False):
            with suppress(OSError):  # It is not empty.
                os.rmdir(folder)
    try:
        os.makedirs(os.path.dirname(file), exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        return False
    return not os.path.isdir(file)


def _keep_edit(repo: Repo, path: str, change: Change, scratch: str) -> Iterator[str]:
    """Merge a change into the user's file at `path`, and yield a warning if the two clash."""
    file = repo.location.file(path)
    edited = files.read_if_present(file) if os.path.isfile(file) else None
    if change.old and not edited:
        yield (
            f"you have moved, deleted or emptied {path} and not committed that, "
            "and it has been changed since; `git diff HEAD` shows its new words"
        )
    try:
        merged = _merged(repo, change, edited, keep=None)
    except Clash:
        merged = _merged(repo, change, edited, keep="mine")
        yield (
            f"your uncommitted edit of {path} stands in place of another change "
            "to the same words; `git diff` shows both"
        )
    if merged:
        files.write_atomically(os.path.join(scratch, "merged"), merged)
        files.replace(os.path.join(scratch, "merged"), repo.location.file(change.path))
        if path != change.path:
            files.remove(file)


def _update_index(repo: Repo, changes: list[Change], scratch: str) -> None:
    index, copy = os.path.join(repo.location.git_dir, "index"), os.path.join(scratch, "index")
    if os.path.exists(index):
        shutil.copy2(index, copy)
    env = {"GIT_INDEX_FILE": copy}
    entries = (entry.partition("\t") for entry in repo.fields("ls-files", "-s", "-z", env=env))
    staged = {path: about.split()[1] for about, _, path in entries}
    updates = []
    for change in changes:
        found = staged.get(change.path)
        if found == change.old:
            updates.append(change)
        elif found not in (None, change.new) and (
            merged := _merged(repo, change, repo.blob(staged[change.path]), keep="mine")
        ):
            updates.append(change._replace(new=commits.store_blob(repo, merged)))
    _stage(repo, updates, env)
    repo.run("update-index", "-q", "--unmerged", "--refresh", env=env)
    if os.path.exists(copy):
        files.replace(copy, index)


def _stage(repo: Repo, changes: Iterable[Change], env: dict[str, str]) -> None:
    """Put each change's new blob in the index that `env` names."""
    removed = "0 " + "0" * 40
    lines = [(f"{c.mode} {c.new}" if c.new else removed) + f"\t{c.path}\0" for c in changes]
    repo.run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)), env=env)


def _merged(repo: Repo, change: Change, edited: bytes | None, keep: Side | None) -> bytes | None:
    if not (change.new and edited):
        return None
    new = repo.blob(change.new)
    if change.old:
        return merging.merged(repo, repo.blob(change.old), edited, new, keep)
    # A record that was on disk before it was committed has the words, but not the numbers.
    numbers = merging.ledgers_fields(change.path)
    return merging.merged(repo, b"", edited, new, "mine", numbers) if numbers else None
