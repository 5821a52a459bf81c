"""Bringing an instinct back from the archive."""

from vaultbrain.errors import VaultError
from vaultbrain.records import clock, layout
from vaultbrain.records.instinct import Instinct
from vaultbrain.store import commits, landing
from vaultbrain.store.instinct_files import InstinctFiles
from vaultbrain.store.reader import Reader


def restore(reader: Reader, archived: Instinct) -> str:
    """Return its new path. Pruning leaves it alone until it has been used again."""
    with landing.editing(reader.location, reader.now) as draft:
        reader.refresh(reader.now)
        stored = InstinctFiles(draft, reader)
        instinct = stored.get((archived.agent, archived.id))
        if instinct is None or not instinct.archived or instinct.is_seed:
            raise VaultError(f"{archived.id} is not an archived empirical instinct")
        unmerged = {"merged_into": None} if instinct.fields.get("merged_into") else {}
        stored.update(instinct, {"restored": clock.stamp(reader.now)} | unmerged)
        if not stored.move(instinct, layout.EMPIRICAL):
            raise VaultError(f"another instinct has the file name of {instinct.path}; rename one")
        draft.checkpoint(
            f"Restore {layout.stem(instinct.path)}", trailers={commits.STAGE_TRAILER: "restore"}
        )
    return instinct.path
