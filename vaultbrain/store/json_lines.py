"""Small local files of one JSON value a line, which hooks append to side by side."""

from __future__ import annotations

from vaultbrain.records import quick_json
from vaultbrain.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def append(path: str, value: object) -> None:
    files.append_line(path, quick_json.dumps(value).encode())


def read(path: str) -> list[Any]:
    found = []
    for line in (files.read_if_present(path) or b"").splitlines():
        try:
            found.append(quick_json.loads(line))
        except ValueError:
            continue  # It is torn, or `forget` has blanked it.
    return found
