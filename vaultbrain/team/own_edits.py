"""Finding people's edits by comparing trees: what the branch holds, less what its runs wrote."""

from typing import NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.heartbeat import overview
from vaultbrain.records import layout
from vaultbrain.records.document import Document
from vaultbrain.records.replay_edits import aligned, same
from vaultbrain.store import commits, identity, merging
from vaultbrain.store.repo import Change, Repo
from vaultbrain.team.unpushed import Unpushed


class File(NamedTuple):
    path: str
    mode: str
    blob: str


Files = dict[str, File]
"""A commit's files, each under a name that stays the same when it is archived or renamed."""


class Edit(NamedTuple):
    shared: File | None
    """The file in the newest commit that both branches hold."""
    before: File | None
    """The same, with what this clone's runs did to it."""
    after: File | None


def find(repo: Repo, work: Unpushed, base: Files) -> dict[str, Edit]:
    head, unedited = renamed(repo, work.base, base, work.head), dict(base)
    for step in work.by_runs:
        _apply(repo, unedited, [change for change in step if not is_derived(change.path)])
    edits = {}
    for name in sorted(unedited.keys() | head.keys()):
        edit = Edit(base.get(name), unedited.get(name), head.get(name))
        if work.by_runs and work.merged and edit.before != edit.after:
            edit = _less_what_a_merge_put_back(repo, name, edit)
        if edit.before != edit.after and not (work.by_runs and is_derived(name)):
            edits[name] = edit
    return edits | _proposals_answered(repo, edits, unedited, base)


def listing(repo: Repo, commit: str) -> Files:
    found: Files = {}
    for entry in reversed(repo.fields("ls-tree", "-r", "-z", commit)):
        about, _, path = entry.partition("\t")
        mode, _, blob = about.split()
        file = File(path, mode, blob)
        # Two instincts may have one file name, if one is archived. That one is listed second.
        if found.setdefault(identity.home(path), file) is not file:
            found[path] = file
    return found


def renamed(repo: Repo, base_commit: str, base: Files, commit: str) -> Files:
    """List a commit's files under the names that they had in an earlier one."""
    found = listing(repo, commit)
    if base.keys() - found.keys():
        asked = ("-r", "-z", "-M", "--diff-filter=R", "--name-status", base_commit, commit)
        renames = repo.fields("diff-tree", *asked)
        for old, new in zip(renames[1::3], renames[2::3], strict=True):
            old, new = identity.home(old), identity.home(new)
            if old not in found and new not in base and new in found:
                found[old] = found.pop(new)
    return found


def stored(repo: Repo, file: File, data: bytes) -> File:
    return file._replace(blob=commits.store_blobs(repo, [data])[0])


def _apply(repo: Repo, files: Files, step: list[Change]) -> None:
    """Do what a run's commit did, though the run saw people's earlier edits and these do not."""
    was = {identity.home(change.path): change.old for change in step if change.old}
    now = {identity.home(c.path): File(c.path, c.mode, c.new) for c in step if c.new}
    for name in was.keys() - now.keys():
        files.pop(name, None)
    for name, file in now.items():
        old, current = was.get(name), files.get(name)
        if old is None or (current and current.blob == old):
            files[name] = file
        elif current:
            sides = (repo.blob(old), repo.blob(file.blob), repo.blob(current.blob))
            files[name] = stored(repo, file, merging.merged(repo, *sides, "mine"))


def _less_what_a_merge_put_back(repo: Repo, name: str, edit: Edit) -> Edit:
    """To settle a conflict with the remote's side is not to undo what this clone's events say."""
    shared, before, after = edit
    if after == shared or layout.within(name, layout.EPISODES):
        return edit._replace(before=after)
    if not (shared and before and after):
        return edit
    try:
        theirs, unedited, settled = (
            Document.parse(repo.blob(file.blob)) for file in (shared, before, after)
        )
    except InvalidInput:
        return edit
    names = unedited.fields.keys() | theirs.fields.keys()
    put_back = [n for n in sorted(names) if same(settled.fields.get(n), theirs.fields.get(n))]
    unedited = aligned(unedited, {n: theirs.fields.get(n) for n in put_back})
    unedited = unedited.with_body(theirs.body) if settled.body == theirs.body else unedited
    return edit._replace(before=stored(repo, before, bytes(unedited)))


def _proposals_answered(
    repo: Repo, edits: dict[str, Edit], unedited: Files, base: Files
) -> dict[str, Edit]:
    """A proposal that a run made stays if a person has approved it."""
    answers = [
        repo.blob(edit.after.blob)
        for name, edit in edits.items()
        if edit.after and layout.within(name, layout.REVIEWS)
    ]
    return {
        name: Edit(None, None, file)
        for name, file in (unedited.items() if answers else ())
        if name not in base
        and layout.within(name, f"{layout.REVIEWS}/proposals")
        and any(layout.stem(name).encode() in answer for answer in answers)
    }


def is_derived(path: str) -> bool:
    return (
        path == overview.PATH
        or layout.kind_of(path) == "pattern"
        or any(layout.within(path, folder) for folder in (layout.FEED, layout.METRICS))
    )
