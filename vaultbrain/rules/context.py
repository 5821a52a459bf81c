"""What an agent is given in a project. Hooks import this, so the last answer is kept."""

from __future__ import annotations

from vaultbrain.learning.detection.signal import END_MARKER, MARKER
from vaultbrain.rules import project_file
from vaultbrain.rules.version import version
from vaultbrain.store import memo

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

    from vaultbrain.records.rule import Rule
    from vaultbrain.store.reader import Reader

__all__ = ["END_MARKER", "MARKER", "Context", "build_context"]


class Context:
    """`omitted` counts the rules and seeds that were left out of `text`."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.project: str = fields["project"]
        self.text: str = fields["text"]
        self.rules: list[Rule] = fields["rules"]
        self.seeds: list[dict[str, Any]] = fields["seeds"]
        self.omitted: int = fields["omitted"]
        self.warnings: list[str] = fields["warnings"]

    def as_json(self) -> dict[str, Any]:
        return dict(vars(self))


def build_context(
    reader: Reader,
    project: str,
    stacks: Collection[str] = (),
    task: str | None = None,
    agent: str | None = None,
    root: str | None = None,
    path: str | None = None,
    budget: int | None = None,
) -> Context:
    """`root` is the project's checkout, and `path` is where in it the agent works."""
    asked = (reader.policy.project(project), sorted(stacks), task, agent, root, path, budget)
    if task:
        return Context(_afresh(reader, *asked))  # A task's words are not to be stored.
    name, inputs = repr(asked), _inputs(reader, root)
    fields = memo.recall(reader, name, inputs)
    if fields is None or not fields["from"] <= reader.now.timestamp() < fields["until"]:
        memo.remember(reader, name, inputs, fields := _afresh(reader, *asked))
    return Context(fields)


def _inputs(reader: Reader, root: str | None) -> list[object]:
    """All that a context depends on, but for the clock."""
    return [
        *version(reader),
        root and memo.version_of(project_file.path_in(root)),
    ]


def _afresh(
    reader: Reader,
    project: str,
    stacks: Collection[str],
    task: str | None,
    agent: str | None,
    root: str | None,
    path: str | None,
    budget: int | None,
) -> dict[str, Any]:
    from vaultbrain.learning.rules.confidence import next_decay
    from vaultbrain.rules import context_sources as sources
    from vaultbrain.rules.context_text import composed
    from vaultbrain.rules.reading import all_rules

    from_file, warnings = project_file.read(reader, root) if root else ([], [])
    known = all_rules(reader, True, project)
    rules = sources.rules(reader, known, project, stacks, from_file)
    if path:
        rules = [rule for rule in rules if not rule.get("paths") or sources.within(rule, path)]
    if task:
        rules = sources.by_relevance(rules, task)
    seeds = sources.seeds(reader, project, stacks, task, agent)
    fields = composed(
        project, rules, seeds, reader.policy.context_budget if budget is None else budget
    )
    changes = (next_decay(rule, reader.now, reader.policy).timestamp() for rule in known)
    span = {"from": reader.now.timestamp(), "until": min(changes, default=float("inf"))}
    return fields | span | {"project": project, "warnings": warnings}
