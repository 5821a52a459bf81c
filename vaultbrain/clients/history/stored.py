"""What stored sessions hold, in terms that are the same for every client. None is redacted."""

from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import blake2b

from vaultbrain.clients.tool_call import ToolCall
from vaultbrain.records import clock

_GLOBALLY_UNIQUE = 16  # Characters in an id.


@dataclass(slots=True)
class Said:
    """A prompt that a person typed, or their words at a permission prompt."""

    session: str
    at: str
    text: str
    key: int


@dataclass(slots=True)
class Called:
    session: str
    at: str
    call: ToolCall
    key: int


Entry = Said | Called


class UnknownLine(ValueError):
    """A line of a kind that this release has not met."""


# What reading a line in a shape that no known release wrote can raise.
MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


def key_of(session: str, identity: object, *content: object) -> int:
    """A resumed or forked session copies the earlier entries, and a copy has the same key."""
    scope = "" if isinstance(identity, str) and len(identity) >= _GLOBALLY_UNIQUE else session
    hashed = blake2b(ascii((scope, identity, content)).encode(), digest_size=8)
    return int.from_bytes(hashed.digest(), signed=True)  # As SQLite's row ids are.


def stamp_of(milliseconds: float) -> str:
    return clock.stamp(datetime.fromtimestamp(milliseconds / 1000, UTC))


def is_sound(entry: Entry) -> bool:
    """Whether the fields that were copied from a line have the types that they should."""
    if not all(isinstance(text, str) and text.isprintable() for text in (entry.session, entry.at)):
        return False
    if isinstance(entry, Said):
        return True
    call = entry.call
    has_texts = isinstance(call.output, str) and isinstance(call.directory, str)
    return (
        has_texts and isinstance(call.exit_code, int | None) and isinstance(call.child, str | None)
    )
