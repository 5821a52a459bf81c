"""Add a snapshot to a finished plan, as advice that comes after its tasks."""

import copy
import json
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import yaml

from vaultbrain.errors import InvalidInput
from vaultbrain.records import limits
from vaultbrain.records.digest import canonical
from vaultbrain.records.text import decode, load_json
from vaultbrain.records.yaml_text import compose, dump_yaml, load_yaml

KEY = "advisory_experience"
INJECTION_ORDER = "after_deterministic_task_graph"


def attached(plan: object, snapshot: Mapping[str, Any]) -> dict[str, Any]:
    """Return a new plan that shares nothing with the old one."""
    if not isinstance(plan, Mapping) or not plan:
        raise InvalidInput("a plan must be a mapping with its tasks under a key, such as `tasks`")
    limits.check_nesting(dict(plan))
    entries = snapshot["assertions"]
    block = {
        "snapshot_id": snapshot["id"],
        "state_hash": snapshot["state_hash"],
        "scope": dict(sorted(snapshot["scope"].items())),
        "assertion_ids": [entry["id"] for entry in entries],
        "states": {entry["id"]: entry["state"] for entry in entries},
        "evidence": {
            entry["id"]: [cited["id"] for cited in entry["evidence"]] for entry in entries
        },
        "injection_order": INJECTION_ORDER,
    }
    if plan.get(KEY, block) != block:
        raise InvalidInput(f"the plan already holds other {KEY}; attach to a plan without that key")
    return copy.deepcopy(dict(plan)) | {KEY: block}


class PlanFile:
    """A plan as its author wrote it. The block is spliced in, so every other byte stays."""

    def __init__(self, content: bytes, *, is_json: bool) -> None:
        limits.check_size(len(content), limits.RECORD_BYTES, "a plan")
        self._text = decode(content)
        self._is_json = is_json
        self.plan = self._load(self._text)

    def holding(self, wanted: Mapping[str, Any]) -> str:
        """Return the text of `wanted`, which is this plan after `attached`."""
        if KEY in self.plan:
            return self._text
        newline = "\r\n" if "\r\n" in self._text else "\n"
        splices: Callable[[str, dict[str, Any]], Iterator[tuple[int, str]]]
        splices = _json_splices if self._is_json else _yaml_splices
        for position, addition in splices(self._text, {KEY: wanted[KEY]}):
            text = self._text[:position] + addition.replace("\n", newline) + self._text[position:]
            with suppress(InvalidInput):
                # As text, because NaN is not equal to itself.
                if canonical(self._load(text)) == canonical(wanted):
                    return text
        raise InvalidInput("the block cannot be added without changing the plan; save it as JSON")

    def _load(self, text: str) -> Any:
        return load_json(text.encode()) if self._is_json else load_yaml(text)


def _json_splices(text: str, block: dict[str, Any]) -> Iterator[tuple[int, str]]:
    indent = re.match(r"\s*\{\s*\n([ \t]+)", text)
    entry = json.dumps(block, indent=indent[1] if indent else None, ensure_ascii=False)[1:-1]
    yield len(text[: text.rindex("}")].rstrip()), "," + entry.rstrip()


def _yaml_splices(text: str, block: dict[str, Any]) -> Iterator[tuple[int, str]]:
    root = compose(text)
    assert isinstance(root, yaml.MappingNode)
    first = root.value[0][0].start_mark
    if root.flow_style:
        yield first.index, json.dumps(block, ensure_ascii=False)[1:-1] + ", "
        return
    entry = textwrap.indent(dump_yaml(block), " " * first.column)
    yield len(text), entry if text.endswith("\n") else "\n" + entry
    # After an end marker or an unfinished block scalar, nothing can be added at the end.
    yield first.index - first.column, entry
