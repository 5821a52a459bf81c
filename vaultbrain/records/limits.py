"""The stated limits on input."""

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout

EVENT_BYTES = 64 * 1024
RECORD_BYTES = 1024 * 1024
IMPORT_BYTES = 64 * 1024 * 1024
NESTING = 32
NAME_CHARACTERS = 200
SIGNATURE_CHARACTERS = 500
TASK_CHARACTERS = 2000  # How much of a task a query reads.


def for_path(path: str) -> int:
    """Return the most bytes that are read of a file in the vault."""
    return RECORD_BYTES if layout.kind_of(path) else IMPORT_BYTES


def check_size(size: int, limit: int, what: str) -> None:
    """Refuse `what` (such as "an event") if it is over its limit."""
    if size > limit:
        stated = f"{limit >> 20} MiB" if limit >= 1 << 20 else f"{limit >> 10} KiB"
        raise InvalidInput(f"too large: the limit for {what} is {stated}")


def too_deep(line: int | None = None) -> InvalidInput:
    return InvalidInput(f"nested too deeply: the limit for nesting is {NESTING}", line)


def check_nesting(value: object, depth: int = 1) -> None:
    if isinstance(value, dict | list | tuple):
        if depth > NESTING:
            raise too_deep()
        for child in value.values() if isinstance(value, dict) else value:
            check_nesting(child, depth + 1)
