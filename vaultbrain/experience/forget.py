"""Blank free text in experience records. Ids stand, because text enters them only by digest."""

from collections.abc import Callable
from contextlib import suppress

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import kinds, recording
from vaultbrain.experience.producers.action import GOVERNED
from vaultbrain.experience.record import Record, encode, parse
from vaultbrain.records import layout
from vaultbrain.records.counting import count
from vaultbrain.records.forgettable import blanked
from vaultbrain.store.reader import Reader
from vaultbrain.store.tree import Draft

_NAMING = (kinds.ASSERTION, *kinds.SUBMITTED)


def blank(draft: Draft, matches: Callable[[str], bool]) -> list[str]:
    """Blank each string that matches, and return the paths that changed."""
    changed = []
    for path in draft.paths(layout.EXPERIENCE):
        with suppress(InvalidInput):
            record = parse(path, draft.read(path) or b"")
            if (text := blanked(record.get("text"), matches)) != record.get("text"):
                draft.write(path, encode(record | {"text": text}))
                changed.append(path)
    return changed


def beyond_reach(reader: Reader, name: str | None, text: str | None) -> str | None:
    """Say so if what is to be forgotten has, or is in, names or paths, which cannot be blanked."""
    with recording.opened(reader) as archive:
        if text:
            every = (record for kind in _NAMING for record in archive.every(kind))
            found = [
                each for each in every if text.casefold() in "\n".join(_names(each)).casefold()
            ]
        else:
            found = [archive.find(name)] if name and archive.holds(name) else []
    if not (ids := [record["id"] for record in found if _names(record)]):
        return None
    return (
        f"forget cannot blank the scope names and file paths in "
        f"{count(len(ids), 'experience record')}, such as {ids[0]}: a record's id is a hash of "
        "them. `vaultbrain review revoke` keeps an assertion from agents; docs/experience.md has "
        "the rest"
    )


def _names(record: Record) -> list[str]:
    names = [*record.get("scope", {}).values(), record.get("executor"), record.get("observer")]
    names += [file["path"] for file in record.get("files_before", ())]
    subject = record.get("subject") or ""
    return [name for name in (*names, subject.partition(GOVERNED)[2]) if name]
