"""The checks of the pre-commit hook for a project's `.agents/instincts.yaml`."""

from collections.abc import Iterator
from typing import Any

import yaml

from vaultbrain.errors import InvalidInput
from vaultbrain.records import clock, schema
from vaultbrain.records.foreign.entries import Entry, children, load_with_node
from vaultbrain.records.foreign.fields import NotInUse, to_record
from vaultbrain.records.foreign.project_file import read_limited
from vaultbrain.records.problem import Problem
from vaultbrain.records.redaction import find_secrets
from vaultbrain.records.text import decode

_Fault = tuple[int, str]


def check_file(path: str) -> list[Problem]:
    try:
        text = decode(read_limited(path))
        data, node = load_with_node(text)
    except InvalidInput as error:
        return [Problem(path, error.line, str(error))]
    except OSError as error:
        return [Problem(path, None, f"cannot be read: {error.strerror}; check the path")]
    secrets = [(line, f"a secret ({kind}); take it out") for line, kind in find_secrets(text)]
    faults = [*secrets, *_faults(data, node)]
    return [Problem(path, line, message) for line, message in sorted(faults)]


def _faults(data: Any, node: yaml.Node | None) -> Iterator[_Fault]:
    if not isinstance(data, dict):
        yield 1, "not a project file; start it with `version: 1`, then a list of `instincts:`"
        return
    items = data.get("instincts")
    # Entries are checked one by one, so that each fault gets its own line.
    frame = data | {"instincts": []} if isinstance(items, list) else data
    for violation in schema.problems("project-instincts", frame):
        yield _line(node, violation.key), violation.message
    first_use: dict[str, int] = {}
    listed = next((child for key, _, child in children(data, node) if key == "instincts"), None)
    for _, item, where in children(items if isinstance(items, list) else [], listed):
        yield from _entry_faults(item, where)
        if isinstance(item, dict) and isinstance(name := item.get("id"), str):
            line = _line(where, "id")
            if name in first_use:
                yield line, f"id {name!r} is also on line {first_use[name]}; remove one of the ids"
            first_use.setdefault(name, line)


def _entry_faults(item: Any, node: yaml.Node | None) -> Iterator[_Fault]:
    violations = schema.problems("project-instincts", {"version": 1, "instincts": [item]})
    for violation in violations:
        message = violation.message.removeprefix("instincts.0").lstrip(".: ")
        yield _line(node, message.partition(":")[0].partition(".")[0]), message
    if violations:
        return
    try:
        to_record(Entry(item))
    except NotInUse:
        pass
    except InvalidInput as error:
        yield _line(node, ""), str(error)
    for name in item.keys() & {"created", "last_reinforced"}:
        try:
            clock.parse(item[name], name)
        except InvalidInput as error:
            yield _line(node, name), str(error)


def _line(node: yaml.Node | None, key: str) -> int:
    """Return the line of a mapping's key, else that of the node itself."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    found = next((name for name, _ in pairs if name.value == key), node)
    return int(found.start_mark.line) + 1 if found else 1
