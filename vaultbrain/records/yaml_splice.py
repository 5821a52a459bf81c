"""Edit YAML at its parsed positions, so that comments, quoting and line ends survive."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import yaml

from vaultbrain.errors import InvalidInput
from vaultbrain.records.digest import canonical
from vaultbrain.records.line_ends import newline_of
from vaultbrain.records.yaml_text import compose, dump_yaml, load_yaml

_WIDEST_INLINE = 100


def spliced(
    text: str, fields: Mapping[str, Any], changes: Mapping[str, Any], newline: str = ""
) -> str | None:
    """Set top-level keys in `text`, which reads as `fields`. None if other bytes must change."""
    wanted = {**fields, **changes}
    attempts = _attempts(text, changes, newline or newline_of(text))
    return next((attempt for attempt in attempts if _reads_as(attempt, wanted)), None)


def with_keys(
    text: str, fields: Mapping[str, Any], changes: Mapping[str, Any], newline: str = ""
) -> str:
    """As `spliced`, but where no value stands on its own, as with anchors, all is written anew."""
    changes = {k: v for k, v in changes.items() if k not in fields or fields[k] != v}
    if not changes:
        return text
    if edited := spliced(text, fields, changes, newline):
        return edited
    lines = [f"{comment}\n" for comment in re.findall(r"(?:^|(?<=\s))#[^\r\n]*", text)]
    lines += [entry(key, value) for key, value in {**fields, **changes}.items()]
    return "".join(lines).replace("\n", newline or newline_of(text))


def with_items(
    text: str, key: str, wanted: list[Any], added: list[Any], load: Callable[[str], Any] = load_yaml
) -> str | None:
    """Edit the block list under a top-level key, so that comments stay beside their items.

    `wanted` has a value for each present item, or None to drop it. None if that cannot be done.
    """
    node = next((value for name, value in entries(text) if name.value == key), None)
    if not isinstance(node, yaml.SequenceNode) or node.flow_style:
        return None
    lines, dash = [line + "\n" for line in text.split("\n")[:-1]], node.start_mark.column
    starts = [
        number
        for number in range(node.start_mark.line, min(node.end_mark.line + 1, len(lines)))
        if lines[number][: dash + 2].rstrip() == " " * dash + "-"
    ]
    if len(starts) != len(wanted):
        return None
    parts, newline = lines[: starts[0]], newline_of(text)
    for start, limit, item in zip(starts, [*starts[1:], node.end_mark.line], wanted, strict=True):
        end = limit
        while not lines[end - 1].strip() or "#" in lines[end - 1][: dash + 1]:
            end -= 1
        if item is not None:
            parts.append(_edited_item("".join(lines[start:end]), item, dash, newline, load))
        parts += [_new_items(added, dash, newline)] if start == starts[-1] else []
        parts += lines[end:limit]
    edited = "".join(parts + lines[node.end_mark.line :])
    listed = [item for item in wanted if item is not None] + added
    # An item that is gone may have held an anchor.
    return edited if _reads_as(edited, load(text) | {key: listed}, load) else None


def entry(key: str, value: object) -> str:
    """One key and its value, with a short list on one line."""
    if (
        isinstance(value, list)
        and len(line := dump_yaml({key: value}, inline=None)) < _WIDEST_INLINE
    ):
        return line
    return dump_yaml({key: value})


def entries(text: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """The nodes of the top-level keys and values."""
    root = compose(text)
    return list(root.value) if isinstance(root, yaml.MappingNode) else []


def _attempts(text: str, changes: Mapping[str, Any], newline: str) -> Iterator[str]:
    pairs = entries(text)
    first, column = (
        (pairs[0][0].start_mark.index, pairs[0][0].start_mark.column) if pairs else (0, 0)
    )
    indent = " " * column

    def written(key: str) -> list[str]:
        return entry(key, changes[key]).rstrip("\n").split("\n")

    for name, value in reversed(pairs):
        if name.value not in changes:
            continue
        start = name.start_mark.index
        end = start + len(text[start : _end(value)].rstrip())
        lines = written(name.value)
        if not isinstance(value, yaml.ScalarNode):
            lines = _comments(text[start:end]) + lines
        text = text[:start] + (newline + indent).join(lines) + text[end:]
    present = {name.value for name, _ in pairs}
    new = {key: value for key, value in changes.items() if key not in present}
    added = "".join(indent + line + newline for key in new for line in written(key))
    yield text + (newline if added and text and not text.endswith("\n") else "") + added
    if new:
        # Nothing can follow an end marker, an unfinished block scalar or a closing brace.
        yield text[: first - column] + added + text[first - column :]
        yield f"{text[:first]}{json.dumps(new, ensure_ascii=False)[1:-1]}, {text[first:]}"


def _end(node: yaml.Node) -> int:
    """Return where a value's own text ends: a block's end mark takes in the comments after it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style and node.value:
        last = node.value[-1]
        return _end(last[1] if isinstance(node, yaml.MappingNode) else last)
    return int(node.end_mark.index)


def _comments(text: str) -> list[str]:
    """Return the comments inside a list or mapping, which move above it when it is rewritten."""
    if "#" not in text:
        return []
    between, position = [], 0
    for token in yaml.scan(text, yaml.CSafeLoader):
        between.append(text[position : token.start_mark.index])
        position = max(position, token.end_mark.index)
    return re.findall(r"#[^\r\n]*", "\n".join(between))


def _edited_item(text: str, item: Any, dash: int, newline: str, load: Callable[[str], Any]) -> str:
    as_mapping = f"{text[:dash]} {text[dash + 1 :]}"
    try:
        before = load(as_mapping)
    except InvalidInput:
        return text  # It uses another item's anchor; the check of the whole sees what is missing.
    if before == item:
        return text
    if not isinstance(before, dict) or before.keys() - item.keys() or "{" in text[: dash + 3]:
        return _new_items([item], dash, newline)
    changes = {k: v for k, v in item.items() if k not in before or before[k] != v}
    edited = with_keys(as_mapping, load_yaml(as_mapping), changes, newline)
    return f"{edited[:dash]}-{edited[dash + 1 :]}"


def _new_items(items: list[Any], dash: int, newline: str) -> str:
    lines = dump_yaml(items).split("\n")[:-1] if items else []
    return "".join((" " * dash + line if line else "") + newline for line in lines)


def _reads_as(text: str, wanted: Mapping[str, Any], load: Callable[[str], Any] = load_yaml) -> bool:
    try:
        read = load(text)
    except InvalidInput:
        return False
    return read == wanted or canonical(read) == canonical(wanted)  # NaN is not equal to itself.
