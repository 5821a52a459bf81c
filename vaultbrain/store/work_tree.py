"""Bringing the user's index and files up to a commit, around whatever they have edited.

Each step compares before it writes, so a run that was killed halfway can simply be repeated.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate

from vaultbrain.records import layout
from vaultbrain.store import commits, files, merging
from vaultbrain.store.commits import blob_id
from vaultbrain.store.merging import Clash, Side, unarchived_path
from vaultbrain.store.repo import SUBMODULE_MODE, Change, Repo, quoted

_CLASH = (
    "your uncommitted edit of {} stands in place of another change to the same words; "
    "`git diff` shows both"
)
_GONE = (
    "you have moved, deleted or emptied {} and not committed that, and it has been changed since; "
    "`git diff HEAD` shows its new words"
)
_IN_THE_WAY = "something untracked is in the way of {}; move it, then `git restore` that path"


def update(repo: Repo, changes: list[Change]) -> list[str]:
    """Apply the changes between two commits. The caller holds the index's lock.

    Return a warning for each uncommitted edit or untracked file that stands in place of what came.
    """
    scratch = repo.location.local("checkout")
    shutil.rmtree(scratch, ignore_errors=True)
    os.makedirs(scratch)
    # A spool that was once tracked leaves the index, and never the disk.
    warnings = list(_update_files(repo, [c for c in changes if c.path != layout.SPOOL], scratch))
    _update_index(repo, changes, scratch)
    shutil.rmtree(scratch)
    return warnings


def edited_paths(repo: Repo, folder: str) -> set[str]:
    """Return the paths under a folder with staged, unstaged or untracked changes."""
    status = repo.fields("status", "--porcelain", "-z", "-uall", "--no-renames", "--", folder)
    return {entry[3:] for entry in status}


def _update_files(repo: Repo, changes: list[Change], scratch: str) -> Iterator[str]:
    on_disk = _blobs_on_disk(repo, changes)
    yield from _check_out(repo, [c for c in changes if on_disk.get(c.path) == c.old], scratch)
    added = {unarchived_path(change.path): change for change in changes if not change.old}
    for change in changes:
        # An edited record that moves to or from the archive takes its edit with it.
        target = change if change.new else added.get(unarchived_path(change.path))
        found = on_disk.get(change.path)
        is_edited = found != change.old and not (found and found == change.new)
        if target and is_edited and target.mode != SUBMODULE_MODE:
            yield from _keep_edit(repo, change.path, target._replace(old=change.old), scratch)


def _blobs_on_disk(repo: Repo, changes: list[Change]) -> dict[str, str]:
    found, differing = {}, []
    for change in (change for change in changes if not _is_behind_a_link(repo, change.path)):
        if os.path.islink(file := repo.location.file(change.path)):
            found[change.path] = blob_id(os.fsencode(os.readlink(file)))
        elif os.path.isfile(file):
            found[change.path] = blob_id(files.read_if_present(file) or b"")
            if found[change.path] not in (change.old, change.new):
                differing.append(change.path)
    if differing:  # It may be only by their line ends or a filter, which Git undoes.
        names = b"".join(quoted(path) + b"\n" for path in differing)
        hashes = repo.text("hash-object", "--stdin-paths", stdin=names).split()
        found.update(zip(differing, hashes, strict=True))
    return found


def _is_behind_a_link(repo: Repo, path: str) -> bool:
    """Git follows no link to a folder, and neither may we: it can lead out of the vault."""
    folders = accumulate(path.split("/")[:-1], "{}/{}".format)
    return any(os.path.islink(repo.location.file(folder)) for folder in folders)


def _check_out(repo: Repo, changes: list[Change], scratch: str) -> Iterator[str]:
    """Git writes the files, with its line ends and filters. Renaming makes each appear whole."""
    env = {"GIT_INDEX_FILE": os.path.join(scratch, "incoming")}
    _stage(repo, (change for change in changes if change.new), env)
    repo.run("checkout-index", "-a", f"--prefix={scratch}/files/", env=env)
    # Deletions come first, since a file may take a deleted folder's name.
    for change in sorted(changes, key=lambda change: bool(change.new)):
        if not change.new:
            files.remove(repo.location.file(change.path))
        elif not os.path.lexists(written := os.path.join(scratch, "files", change.path)):
            yield f"Git refuses the name {change.path} on this machine; have its author rename it"
        elif not _put(repo, written, change.path):
            yield _IN_THE_WAY.format(change.path)


def _put(repo: Repo, source: str, path: str) -> bool:
    """Move a file to its path in the vault, or return False if something else is in the way."""
    if _is_behind_a_link(repo, path):
        return False
    if not os.path.islink(file := repo.location.file(path)):
        for folder, _, _ in os.walk(file, topdown=False):
            with suppress(OSError):  # It is not empty.
                os.rmdir(folder)
        if os.path.isdir(file):
            return False
    try:
        os.makedirs(os.path.dirname(file), exist_ok=True)
        files.replace(source, file)
    except (FileExistsError, NotADirectoryError):
        return False
    return True


def _keep_edit(repo: Repo, path: str, change: Change, scratch: str) -> Iterator[str]:
    """Merge a change into the user's file at `path`, and yield a warning if the two clash."""
    file, written = repo.location.file(path), os.path.join(scratch, "merged")
    is_file = os.path.isfile(file) and not (os.path.islink(file) or _is_behind_a_link(repo, path))
    edited = files.read_if_present(file) if is_file else None
    try:
        merged = _merged(repo, change, edited, keep=None)
    except Clash:
        merged = _merged(repo, change, edited, keep="mine")
        yield _CLASH.format(path)
    if merged is None:
        yield (_GONE if change.old else _IN_THE_WAY).format(path)
        return
    files.write_atomically(written, merged)
    shutil.copymode(file, written)
    if _put(repo, written, change.path) and path != change.path:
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
    return merging.merged(repo, b"", edited, new, keep, numbers) if numbers else None
