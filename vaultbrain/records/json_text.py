"""Add to and take from JSON at its parsed positions, so that every other byte stays.

The text may hold `//` and `/* */` comments, as some tools' settings do. They stay too.
"""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

_SPACE = re.compile(r"[ \t\r\n]*")
_STRING_OR_COMMENT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|(//[^\r\n]*|/\*.*?(?:\*/|\Z))', re.S)
_DECODER = json.JSONDecoder()


class Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def without_comments(text: str) -> str:
    """Blank out the comments, so that each position and line number stays what it was."""
    return _STRING_OR_COMMENT.sub(
        lambda found: re.sub(r"[^\r\n]", " ", found[1]) if found[1] else found[0], text
    )


def span(text: str, path: Sequence[str]) -> tuple[int, int]:
    """Where the value at a path starts and ends."""
    text = without_comments(text)
    start = _skip(text, 0)
    for key in path:
        start = _member(text, start, key).value_start
    return start, _DECODER.raw_decode(text, start)[1]


def append(text: str, path: Sequence[str], key: str | None, value: Any) -> str:
    """Add a member to the end of an object, or with no key to the end of an array."""
    bare = without_comments(text)
    start, end = span(bare, path)
    members = _members(bare, start)
    newline = "\r\n" if "\r\n" in text else "\n"
    indented = re.search(r"\n([ \t]+)\S", bare)
    unit = indented[1] if indented else "  "
    on_one_line = bool(members) and "\n" not in text[start:end]
    margin = " " if on_one_line else newline + unit * (len(path) + 1)
    written = json.dumps(value, indent=None if on_one_line else unit, ensure_ascii=False)
    name = f"{json.dumps(key, ensure_ascii=False)}: " if key else ""
    written = margin + name + written.replace("\n", margin)
    last = len(text[: end - 1].rstrip())  # After any closing comment.
    if last == start + 1:
        return text[:last] + written + newline + unit * len(path) + text[end - 1 :]
    comma = members[-1].end if members else last
    return text[:comma] + ("," if members else "") + text[comma:last] + written + text[last:]


def remove(text: str, path: Sequence[str], key: str | int) -> str:
    """Take a member out, with the comma and the space that `append` put before it."""
    bare = without_comments(text)
    start, end = span(bare, path)
    members, member = _members(bare, start), _member(bare, start, key)
    if len(members) == 1 and bare[start:end] == text[start:end]:
        return text[: start + 1] + text[end - 1 :]
    head, tail = text[: member.start], text[member.end :]
    if member != members[0]:
        comma = bare.rindex(",", 0, member.start)
        head = head[:comma] + head[comma + 1 :]
    elif len(members) > 1:
        comma = bare.index(",", member.end) - member.end
        tail = tail[:comma] + tail[comma + 1 :]
    # A line comment above it must not swallow what is left of its line.
    swallows = without_comments(head.rstrip() + "x")[-1] != "x" and tail[0] not in "\r\n"
    return (head if swallows else head.rstrip()) + tail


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
