"""JSON for hooks, through the `json` package's own C core.

Importing `json` imports `re`, which takes longer than starting Python does.
"""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Decoder:
    """`pairs` makes each object from its keys and values, as `object_pairs_hook` does in `json`."""

    strict = True
    object_hook = None
    parse_float = parse_constant = float
    parse_int = int

    def __init__(self, pairs: Callable[[list[tuple[str, Any]]], Any] | None = None) -> None:
        self.object_pairs_hook = pairs
        self._scan = _json.make_scanner(self)  # type: ignore[arg-type]

    def loads(self, text: str | bytes) -> Any:
        if isinstance(text, bytes):
            text = text.decode().removeprefix("\ufeff")
        bare = text.strip(" \t\r\n")
        try:
            value, end = self._scan(bare, 0)
        except (StopIteration, SystemError):  # The second is how it fails with `json` not loaded.
            end = -1
        if end != len(bare):
            raise ValueError("not valid JSON")
        return value


loads = Decoder().loads


def _refuse(value: object) -> None:
    raise TypeError(f"{type(value).__name__} cannot be written as JSON")


def dumps(value: object) -> str:
    """The same text as `json.dumps` gives."""
    quoted = _json.encode_basestring_ascii
    encode = _json.make_encoder({}, _refuse, quoted, None, ": ", ", ", False, False, True)
    return "".join(encode(value, 0))


def compact(value: object, *, sort_keys: bool, default: Callable[[Any], Any] = _refuse) -> str:
    """With no spaces, and with every script's letters as they are."""
    quoted = _json.encode_basestring
    encode = _json.make_encoder({}, default, quoted, None, ":", ",", sort_keys, False, True)
    return "".join(encode(value, 0))
