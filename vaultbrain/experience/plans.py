"""Add a snapshot to a finished plan, as advice that comes after its tasks."""

import copy
import re
from collections.abc import Mapping, Sequence
from typing import Any

from markdown_it import MarkdownIt

from vaultbrain.errors import InvalidInput
from vaultbrain.records import json_text, limits, yaml_text
from vaultbrain.records.text import decode, load_json, newline_of
from vaultbrain.records.yaml_text import dump_yaml, load_yaml

KEY = "advisory_experience"
_MARKDOWN = (".md", ".markdown", ".mdx")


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
        "evidence": {each["id"]: [cited["id"] for cited in each["evidence"]] for each in entries},
        "injection_order": "after_deterministic_task_graph",
    }
    if plan.get(KEY, block) != block:
        raise InvalidInput(f"the plan already holds other {KEY}; attach to a plan without that key")
    return copy.deepcopy(dict(plan)) | {KEY: block}


class PlanFile:
    """A JSON, YAML or Markdown plan. The block is spliced in, so every other byte stays."""

    def __init__(self, content: bytes, suffix: str) -> None:
        limits.check_size(len(content), limits.RECORD_BYTES, "a plan")
        self._text, self._suffix = decode(content), suffix
        if suffix not in _MARKDOWN:
            self.plan = (
                load_json(self._text.encode()) if suffix == ".json" else load_yaml(self._text)
            )
        elif self._text.strip():
            self.plan = {"markdown": self._text}
            for block in _fenced(self._text):
                if re.match(rf"{KEY}:\s", block):
                    self.plan[KEY] = load_yaml(block)[KEY]
        else:
            raise InvalidInput("the plan is empty")

    def holding(self, wanted: Mapping[str, Any], advice: Sequence[str] = ()) -> str:
        """Return the text of `wanted`, which is this plan after `attached`."""
        if KEY in self.plan:
            return self._text
        if self._suffix in _MARKDOWN:
            return self._with_section(wanted, advice)
        if self._suffix == ".json":
            return json_text.append(self._text, [], KEY, wanted[KEY])
        if text := yaml_text.spliced(self._text, self.plan, {KEY: wanted[KEY]}):
            return text
        raise InvalidInput("the block cannot be added without changing the plan; save it as JSON")

    def _with_section(self, wanted: Mapping[str, Any], advice: Sequence[str]) -> str:
        # Fenced, so that no word of the advice can become a task, a link or a heading.
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", " ".join(advice))), default=0))
        block, words = dump_yaml({KEY: wanted[KEY]}), "\n".join(advice)
        gap = "\n" if self._text.endswith("\n") else "\n\n"
        section = f"{gap}## Advisory experience\n\n{fence}yaml\n{block}{fence}\n\n"
        section += f"{fence}text\n{words}\n{fence}\n"
        text = self._text + section.replace("\n", newline_of(self._text))
        if block not in _fenced(text):
            raise InvalidInput("the plan ends inside a code block or a comment; close that first")
        return text


def _fenced(text: str) -> list[str]:
    return [token.content for token in MarkdownIt().parse(text) if token.type == "fence"]
