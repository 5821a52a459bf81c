"""JSON for hooks, through the `json` package's own C core.

Importing `json` imports `re`, which takes longer than starting Python does.
"""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Plain:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


_scan = _json.make_scanner(_Plain)  # type: ignore[arg-type]


def loads(text: str) -> Any:
    text = text.strip(" \t\r\n")
    try:
        value, end = _scan(text, 0)
    except (StopIteration, SystemError):  # The second is how it fails when `json` is not loaded.
        end = -1
    if end != len(text):
        raise ValueError("not valid JSON")
    return value


def dumps(value: object) -> str:
    """The same text as `json.dumps` gives."""
    quoted = _json.encode_basestring_ascii
    encode = _json.make_encoder({}, _refuse, quoted, None, ": ", ", ", False, False, True)
    return "".join(encode(value, 0))


def _refuse(value: object) -> None:
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")
