"""Blank free text in experience records. Ids stand, because text enters them only by digest."""

from collections.abc import Callable
from contextlib import suppress

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.record import encode, parse
from vaultbrain.records import layout
from vaultbrain.records.forgettable import blanked
from vaultbrain.store.tree import Draft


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
