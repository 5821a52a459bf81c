"""Add to and take from JSON at its parsed positions, so that every other byte stays."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def span(text: str, path: Sequence[str]) -> tuple[int, int]:
    """Where the value at a path starts and ends."""
    start = _skip(text, 0)
    for key in path:
        start = _member(text, start, key).value_start
    return start, _DECODER.raw_decode(text, start)[1]


def append(text: str, path: Sequence[str], key: str | None, value: Any) -> str:
    """Add a member to the end of an object, or with no key to the end of an array."""
    start, end = span(text, path)
    members = _members(text, start)
    newline = "\r\n" if "\r\n" in text else "\n"
    indented = re.search(r"\n([ \t]+)\S", text)
    unit = indented[1] if indented else "  "
    margin = newline + unit * (len(path) + 1)
    written = json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", margin)
    written = margin + (f"{json.dumps(key, ensure_ascii=False)}: " if key else "") + written
    if members:
        return f"{text[: members[-1].end]},{written}{text[members[-1].end :]}"
    return text[: start + 1] + written + newline + unit * len(path) + text[end - 1 :]


def remove(text: str, path: Sequence[str], key: str | int) -> str:
    """Take a member out, with the comma and the space that `append` put before it."""
    start, end = span(text, path)
    members = _members(text, start)
    index = members.index(_member(text, start, key))
    if len(members) == 1:
        return text[: start + 1] + text[end - 1 :]
    if index == 0:
        return text[: members[0].start] + text[members[1].start :]
    return text[: members[index - 1].end] + text[members[index].end :]


def _member(text: str, start: int, key: str | int) -> Member:
    """Of two members with one key the last counts, as it does for the clients."""
    return [member for member in _members(text, start) if member.key == key][-1]


def _members(text: str, start: int) -> list[Member]:
    members: list[Member] = []
    position = _skip(text, start + 1)
    while text[position] not in "]}":
        key: str | int = len(members)
        value_start = position
        if text[start] == "{":
            key, after_key = _DECODER.raw_decode(text, position)
            value_start = _skip(text, _skip(text, after_key) + 1)
        end = _DECODER.raw_decode(text, value_start)[1]
        members.append(Member(key, position, value_start, end))
        position = _skip(text, end)
        if text[position] == ",":
            position = _skip(text, position + 1)
    return members


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
