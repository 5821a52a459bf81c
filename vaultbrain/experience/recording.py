"""Reading and adding experience records in one clone."""

from collections.abc import Iterator
from contextlib import contextmanager

from vaultbrain.errors import VaultError
from vaultbrain.experience.filing import event_for, readable_records
from vaultbrain.experience.index import Archive
from vaultbrain.experience.record import Record
from vaultbrain.records import actions
from vaultbrain.store.capture import capture_events
from vaultbrain.store.reader import Reader


@contextmanager
def opened(reader: Reader) -> Iterator[Archive]:
    with reader.tree() as tree:
        yield Archive(tree, readable_records(reader.pending(actions.EXPERIENCE)))


def require_taken(reader: Reader, project: str) -> None:
    if refusal := reader.policy.refusal(actions.EXPERIENCE, project):
        raise VaultError(f"this vault takes no experience from here: {refusal}")


def keep(reader: Reader, archive: Archive, project: str, *records: Record) -> None:
    """Record what the vault does not hold yet. It can be read at once, and is filed at curation."""
    new = [record for record in records if not archive.holds(record["id"])]
    capture_events(reader, [event_for(record, project) for record in new])
    archive.add(new)
