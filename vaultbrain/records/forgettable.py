"""Free text in review records. It enters ids only by digest, so it can be forgotten later."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from vaultbrain.records.digest import forgotten, is_forgotten


def shown(leaf: object) -> str:
    return "[forgotten]" if is_forgotten(leaf) else str(leaf)


def readable(value: Any) -> Any:
    """A copy of a JSON value in which each forgotten string reads as such."""
    if is_forgotten(value):
        return shown(value)
    if isinstance(value, Mapping):
        return {key: readable(item) for key, item in value.items()}
    return [readable(item) for item in value] if isinstance(value, list | tuple) else value


def blanked(value: Any, matches: Callable[[str], bool]) -> Any:
    """A copy of a JSON value in which each matching string has given way to its digest."""
    if isinstance(value, str):
        return forgotten(value) if matches(value) else value
    if is_forgotten(value):
        return value
    if isinstance(value, Mapping):
        return {key: blanked(item, matches) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [blanked(item, matches) for item in value]
    return value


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
