"""Making one person's edit of one file again, on the file as the remote now has it."""

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout
from vaultbrain.records.document import Document
from vaultbrain.records.instinct import NUMBERS
from vaultbrain.records.replay_edits import Clash, Side
from vaultbrain.records.rule import FORGOTTEN
from vaultbrain.rules import files as rule_files
from vaultbrain.store import identity, merging
from vaultbrain.store.repo import Repo
from vaultbrain.team.own_edits import Edit, File, Files, is_derived, stored


class NoSuchRule(Exception):
    """The edited rule was forgotten, or the event that added it was never taken in."""


def counterpart(repo: Repo, name: str, theirs: Files) -> File | None:
    """Return the remote's version of a file. A rule may have been taken into its twin there."""
    if name in theirs or layout.kind_of(name) != "rule":
        return theirs.get(name)
    for file in (file for file in theirs.values() if layout.kind_of(file.path) == "rule"):
        if layout.stem(name).encode() in (data := repo.blob(file.blob)):
            rule = rule_files.parse(file.path, data)
            if rule and layout.stem(name) in rule.get("merged", ()):
                return file
    return None


def replayed(
    repo: Repo, name: str, edit: Edit, theirs: File | None, keep: Side | None
) -> File | None:
    """Return the file with the edit in it. Raises `Clash` or `NoSuchRule`."""
    shared, before, mine = edit
    if theirs == before == shared is not None:
        return mine
    if theirs == mine or is_derived(name):
        return theirs
    if mine and layout.kind_of(name) == "rule" and not _holds_words(repo, theirs):
        raise NoSuchRule
    if mine and theirs:
        return _merged(repo, before, mine, theirs, keep)
    # One side deleted the file. If the other did not change it, there is no clash.
    if keep is None and shared and theirs != shared:
        raise Clash
    if keep == "theirs" and shared and theirs != shared:
        return theirs
    if mine is None:
        return theirs if identity.ledgers_fields(name) else None  # A record is never deleted.
    return _without_numbers(repo, mine) if identity.ledgers_fields(name) else mine


def _merged(repo: Repo, before: File | None, mine: File, theirs: File, keep: Side | None) -> File:
    old = before or mine._replace(blob="")
    is_rule = layout.kind_of(theirs.path) == "rule"
    placed = theirs._replace(
        path=theirs.path if is_rule or mine.path == old.path else mine.path,
        mode=theirs.mode if mine.mode == old.mode else mine.mode,
    )
    if mine.blob in (old.blob, theirs.blob):
        return placed
    base = repo.blob(old.blob) if old.blob else b""
    numbers = identity.ledgers_fields(theirs.path)
    data = merging.merged(repo, base, repo.blob(mine.blob), repo.blob(theirs.blob), keep, numbers)
    return stored(repo, placed, data)


def _holds_words(repo: Repo, file: File | None) -> bool:
    rule = file and rule_files.parse(file.path, repo.blob(file.blob))
    return file is not None and not (rule and rule["rule"] == FORGOTTEN)


def _without_numbers(repo: Repo, file: File) -> File:
    """For an instinct that only a dropped run had counted: the next run counts it again."""
    try:
        document = Document.parse(repo.blob(file.blob))
    except InvalidInput:
        return file
    start: dict[str, object] = dict.fromkeys((*identity.ledgers_fields(file.path), "approved"))
    start |= NUMBERS | {"learned": {}, "scope": "project"}
    if document.fields.get("source") == "seed":
        return file
    changes = {name: value for name, value in start.items() if name in document.fields}
    return stored(repo, file, bytes(document.with_fields(changes)))
