"""Three-way merges of a record's frontmatter, field by field."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal

from vaultbrain.records.document import Document

Side = Literal["mine", "theirs"]
Fields = Mapping[str, Any]


class Clash(Exception):
    """Both sides changed the same thing, each in its own way."""


def merged_fields(
    base: Fields, mine: Fields, theirs: Fields, keep: Side | None, always_theirs: Collection[str]
) -> dict[str, Any]:
    """Return every field's value, which is None if it was deleted. `keep` settles a clash."""
    merged = {}
    for name in {**mine, **theirs, **base}:
        old, own, other = (side.get(name) for side in (base, mine, theirs))
        if name in always_theirs or same(own, old):
            merged[name] = other
        elif same(other, old) or same(other, own):
            merged[name] = own
        elif all(isinstance(value or [], list) for value in (old, own, other)):
            merged[name] = _merged_list(old or [], own or [], other or [])
        # Curation moves an instinct's trigger only until a person writes one.
        elif keep == "mine" or (name == "trigger" and "learned" in theirs and not keep):
            merged[name] = own
        elif keep == "theirs":
            merged[name] = other
        else:
            raise Clash(name)
    return merged


def aligned(document: Document, fields: Fields) -> Document:
    """Give a document these values, and touch no field that has its value already."""
    found = document.fields
    return document.with_fields({k: v for k, v in fields.items() if not same(found.get(k), v)})


def comments(document: Document) -> list[str]:
    return re.findall(r"(?:^|(?<=\s))#[^\r\n]*", document.header)


def same(one: object, other: object) -> bool:
    """An absent field is the same as an empty one."""
    return one == other or all(value in (None, "", [], {}) for value in (one, other))


def _merged_list(base: list[Any], mine: list[Any], theirs: list[Any]) -> list[Any]:
    kept = [item for item in theirs if item in mine or item not in base]
    return kept + [item for item in mine if item not in base and item not in theirs]
