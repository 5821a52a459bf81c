"""Putting this clone's branch on top of the remote's.

Inputs merge and derived files do not: a run that was never pushed is dropped, its events go back to
the outbox to be curated again, and people's commits are replayed.
"""

from datetime import datetime

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.instincts.audit import DERIVED
from vaultbrain.records import actions, layout
from vaultbrain.records.document import Document
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import NUMBERS, moved
from vaultbrain.store import commits, landing, ledger, log, merging
from vaultbrain.store.repo import FILE_MODE, Change, Repo
from vaultbrain.store.spool import write_parcel
from vaultbrain.store.tree import Draft, Tree


class EditConflict(VaultError):
    """A person's commit cannot be replayed, as when two people changed the same words."""


def reconcile(repo: Repo, upstream: str | None, now: datetime, *, keep_runs: bool) -> None:
    """With `keep_runs`, unpushed runs stay if nothing has been pushed meanwhile."""
    if upstream is None or (local := _to_redo(repo, upstream, keep_runs)) is None:
        return
    draft = Draft(Tree(repo, upstream))
    for entry in local:
        for change in _own_changes(repo, entry):
            if not entry.run or layout.within(change.path, layout.INBOX):
                _replay(draft, change)
        subject, _, body = entry.message.partition("\n")
        if entry.run:
            draft.checkpoint("Add notes to the inbox")
        elif draft.checkpoint(subject, body):
            draft.planned[-1].author = entry.author
    if kept := _events_of_runs(repo, local):
        write_parcel(repo.location, kept)
    made = commits.build(draft, now) if draft.planned else [upstream]
    landing.advance(repo, repo.location.head(), made[-1])


def salvaged(repo: Repo, upstream: str, *, keep_runs: bool) -> list[Event]:
    """Return the events of the runs that `reconcile` drops, less what was forgotten in them."""
    return _events_of_runs(repo, _to_redo(repo, upstream, keep_runs) or [])


def _events_of_runs(repo: Repo, local: list[log.Entry]) -> list[Event]:
    paths = {
        change.path
        for entry in local
        if entry.run
        for change in _own_changes(repo, entry)
        if change.old is None and layout.within(change.path, layout.LEDGER)
    }
    head = Tree(repo, repo.location.head())
    found = (event for path in sorted(paths) for event in ledger.parse(head.read(path) or b""))
    return [event for event in found if event["action"] != actions.INSTINCT_EDIT]


def _to_redo(repo: Repo, upstream: str, keep_runs: bool) -> list[log.Entry] | None:
    """Return this clone's own commits, or None if the branch can stay as it is."""
    if upstream == (head := repo.location.head()):
        return None
    if repo.attempt("merge-base", head, upstream) is None:
        raise VaultError("the remote holds another vault; use `vaultbrain join URL` for that one")
    local = [entry for entry in log.read(repo, f"{upstream}..{head}") if entry.parents]
    stays = repo.is_ancestor(upstream, head) and (keep_runs or not any(e.run for e in local))
    return None if stays else local


def _own_changes(repo: Repo, entry: log.Entry) -> list[Change]:
    """Of a merge, these are its changes to files that were the same on every side."""
    first, *others = (repo.changes(parent, entry.commit) for parent in entry.parents)
    return sorted(set(first).intersection(*others))


def _replay(draft: Draft, change: Change) -> None:
    repo, path = draft.base.repo, change.path
    if change.new and change.mode != FILE_MODE:
        raise EditConflict(f"{path} is not a plain file; replay it with `git pull --rebase`")
    old, new = (repo.blob(blob) if blob else None for blob in (change.old, change.new))
    is_instinct = layout.kind_of(path) == "instinct"
    if is_instinct and old and draft.read(path) is None:
        elsewhere = (moved(path, tier) for tier in (layout.ARCHIVE, layout.EMPIRICAL))
        path = next((other for other in elsewhere if new and draft.read(other)), path)
    theirs = draft.read(path)
    if theirs in (old, new):
        draft.write(path, new)
    elif old and new and theirs and (merged := merging.merged(repo, old, new, theirs)):
        draft.write(path, merged)
    elif is_instinct and new and theirs is None and (words := _without_numbers(new)):
        draft.write(path, words)
    else:
        raise EditConflict(
            f"{path} was edited both here and on the remote; settle it with `git pull --rebase`"
        )


def _without_numbers(data: bytes) -> bytes | None:
    """For an instinct that only a dropped run had made: the next run counts it again."""
    try:
        document = Document.parse(data)
        unearned = dict.fromkeys(f for f in (*DERIVED, "approved") if f in document.fields)
        return bytes(document.with_fields(unearned | NUMBERS | {"learned": {}, "scope": "project"}))
    except InvalidInput:
        return None
