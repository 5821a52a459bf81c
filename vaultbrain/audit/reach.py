"""Every wide scope and every assertion must rest on a whole chain, or on the adoption record."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from vaultbrain.experience import audit as experience
from vaultbrain.instincts import grants, lookup
from vaultbrain.records import layout
from vaultbrain.records.instinct import ADOPTION, SCOPES
from vaultbrain.records.problem import Problem
from vaultbrain.review import audit as reviews
from vaultbrain.setup.adoption import reach
from vaultbrain.store.tree import Tree


def problems(tree: Tree, paths: list[str]) -> list[Problem]:
    broken = [Problem(path, 1, message) for path, message in experience.chain_problems(tree, paths)]
    chains = reviews.chain_problems(tree, paths) + grants.problems(tree, paths)
    return [*chains, *broken, *_adoption_problems(tree, paths)]


def _adoption_problems(tree: Tree, paths: Iterable[str]) -> Iterator[Problem]:
    """An instinct that claims its reach by adoption must have no more than it was adopted with."""
    record = None
    for path in paths:
        if layout.kind_of(path) != "instinct" or ADOPTION.encode() not in (tree.read(path) or b""):
            continue
        instinct = lookup.load(tree, path)
        if instinct and not instinct.is_seed and instinct.approved.get("by") == ADOPTION:
            record = record or json.loads(tree.read(layout.manifest_path(1)) or b"{}")
            adopted = record.get("decisions", {}).get("adoption", {})
            if not _within(reach(instinct), adopted.get(instinct.agent, {}).get(instinct.id)):
                yield Problem(path, 1, "it reaches further than the adoption record says")


def _within(claimed: dict[str, Any], adopted: dict[str, Any] | None) -> bool:
    if adopted is None or claimed["approved"] != adopted["approved"]:
        return False
    if claimed == adopted or claimed["scope"] not in SCOPES[1:]:
        return True
    if adopted["scope"] == "global" and not adopted["stacks"]:
        return True
    narrower = adopted["scope"] in (claimed["scope"], "global")
    return narrower and bool(claimed["stacks"]) and set(claimed["stacks"]) <= set(adopted["stacks"])
