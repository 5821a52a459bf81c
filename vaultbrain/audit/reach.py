"""Every wide scope and every assertion must rest on a whole chain, or on the adoption record."""

from collections.abc import Iterable, Iterator

from vaultbrain.experience import audit as experience
from vaultbrain.instincts import grants, lookup
from vaultbrain.records import layout
from vaultbrain.records.instinct import ADOPTION
from vaultbrain.records.problem import Problem
from vaultbrain.review import audit as reviews
from vaultbrain.store.standing import was_adopted
from vaultbrain.store.tree import Tree


def problems(tree: Tree, paths: list[str]) -> list[Problem]:
    broken = [Problem(path, 1, message) for path, message in experience.chain_problems(tree, paths)]
    chains = reviews.chain_problems(tree, paths) + grants.problems(tree, paths)
    return [*chains, *broken, *_adoption_problems(tree, paths)]


def _adoption_problems(tree: Tree, paths: Iterable[str]) -> Iterator[Problem]:
    """An instinct that claims its reach by adoption must have no more than it was adopted with."""
    for path in paths:
        if layout.kind_of(path) != "instinct" or ADOPTION.encode() not in (tree.read(path) or b""):
            continue
        instinct = lookup.load(tree, path)
        claims_it = instinct and not instinct.is_seed and instinct.approved.get("by") == ADOPTION
        if instinct and claims_it and not was_adopted(tree, instinct):
            yield Problem(path, 1, "it reaches further than the adoption record says")
