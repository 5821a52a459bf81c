"""Hashes that name things by their content, and that stand in for text once it is forgotten."""

import json
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_LONGEST = 48
_WINDOWS_DEVICES = {"con", "prn", "aux", "nul"} | {
    f"{port}{number}" for port in ("com", "lpt") for number in range(10)
}


def canonical(value: object) -> str:
    """Every hash in a stored vault rests on exactly this text."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def digest(value: object) -> str:
    """Return the SHA-256 of a JSON value, in hex."""
    from hashlib import sha256  # It loads OpenSSL, which most hooks have no use for.

    return sha256(canonical(value).encode("utf-8", "surrogatepass")).hexdigest()


def slug(name: str) -> str:
    """Return a path part that is safe on every file system and stands for this name alone.

    A name that had to change gets a short hash, so `Backend` and `backend` never share a folder.
    """
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    kept = "".join(c if c.isalnum() or c == "_" else " " for c in plain)
    safe = "-".join(kept.split())[:_LONGEST].strip("-")
    if safe == name and safe and safe not in _WINDOWS_DEVICES:
        return safe
    return f"{safe or 'x'}-{digest(name)[:6]}"


def is_forgotten(text: object) -> bool:
    return isinstance(text, dict) and text.keys() == {"forgotten"}


def forgotten(text: object) -> dict[str, str]:
    """Return what stands in for free text in every hash, and in its place after `forget`."""
    if isinstance(text, dict) and is_forgotten(text):
        return text
    return {"forgotten": digest(text)[:32]}


def shown(leaf: object) -> str:
    return "[forgotten]" if is_forgotten(leaf) else str(leaf)


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a JSON value with `change` applied to each scalar, and to each forgotten string."""
    if isinstance(value, Mapping) and not is_forgotten(value):
        return {key: mapped(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mapped(item, change) for item in value]
    return change(value)


def readable(value: Any) -> Any:
    """A copy of a JSON value in which each forgotten string reads as such."""
    return mapped(value, lambda leaf: shown(leaf) if is_forgotten(leaf) else leaf)


def blanked(value: Any, matches: Callable[[str], bool]) -> Any:
    """A copy of a JSON value in which each matching string has given way to its digest."""
    return mapped(value, lambda v: forgotten(v) if isinstance(v, str) and matches(v) else v)


def as_digests(value: Any) -> Any:
    """The form of a value that stays the same whichever of its strings are forgotten."""
    return blanked(value, lambda _: True)


def leaves(value: Any) -> Iterator[Any]:
    """Each string of a JSON value, or what stands for it once forgotten."""
    if isinstance(value, str) or is_forgotten(value):
        yield value
    elif isinstance(value, Mapping):
        for key in sorted(value):
            yield from leaves(value[key])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)


def has_forgotten(value: Any) -> bool:
    return any(map(is_forgotten, leaves(value)))
