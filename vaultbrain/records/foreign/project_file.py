"""A project's own `.agents/instincts.yaml`."""

import os
from contextlib import suppress

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits
from vaultbrain.records.foreign.entries import yaml_entries
from vaultbrain.records.foreign.fields import Record, to_record
from vaultbrain.records.text import decode

PATH = ".agents/instincts.yaml"


def read_project_file(path: str) -> list[Record]:
    """Return the file's rules. One bad entry, which the hook reports, hides none of the others."""
    records = []
    for entry in yaml_entries(decode(read_limited(path))):
        with suppress(InvalidInput):
            records.append(to_record(entry))
    return records


def read_limited(path: str | os.PathLike[str]) -> bytes:
    limits.check_size(os.path.getsize(path), limits.IMPORT_BYTES, "an import")
    with open(path, "rb") as file:
        data = file.read(limits.IMPORT_BYTES + 1)  # A pipe has no size.
    limits.check_size(len(data), limits.IMPORT_BYTES, "an import")
    return data
