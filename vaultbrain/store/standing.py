"""Whether a record's claim to be approved is backed, so that a forged one has no effect.

This looks only for the records that the claim names. `audit` judges them.
"""

import json
from functools import lru_cache
from typing import Any

from vaultbrain.records import layout
from vaultbrain.records.digest import digest
from vaultbrain.records.instinct import ADOPTION, SCOPES, Instinct
from vaultbrain.store.tree import Files


def of_instinct(tree: Files, instinct: Instinct) -> Instinct:
    """The instinct, confined to its own projects if nothing backs its reach."""
    by = str(instinct.approved.get("by", ""))
    if instinct.is_seed or not (instinct.approved or instinct.scope in SCOPES[1:]):
        return instinct
    if not by and tree.read(layout.manifest_path(1)) is None:
        return instinct  # An Olympus vault that is about to be adopted, scopes and all.
    if instinct.retargeted or (
        was_adopted(tree, instinct) if by == ADOPTION else _was_promoted(tree, by, instinct)
    ):
        return instinct
    return Instinct(instinct.path, instinct.fields | {"scope": "project", "approved": {}})


def adopted_reach(instinct: Instinct) -> dict[str, Any]:
    """Return what the adoption record vouches for."""
    approved = instinct.fields.get("approved") or {}
    stacks = [] if instinct.scope == "project" else instinct.stacks
    return {"scope": instinct.scope, "stacks": stacks, "approved": digest(approved)[:16]}


def was_adopted(tree: Files, instinct: Instinct) -> bool:
    """Whether the instinct reaches no further than it did when the vault was adopted."""
    record = _adoption(tree.read(layout.manifest_path(1)) or b"{}")
    claimed, adopted = adopted_reach(instinct), record.get(instinct.agent, {}).get(instinct.id)
    if adopted is None or claimed["approved"] != adopted["approved"]:
        return False
    if claimed == adopted or claimed["scope"] not in SCOPES[1:]:
        return True
    if adopted["scope"] == "global" and not adopted["stacks"]:
        return True
    narrower = adopted["scope"] in (claimed["scope"], "global")
    return narrower and bool(claimed["stacks"]) and set(claimed["stacks"]) <= set(adopted["stacks"])


@lru_cache(maxsize=1)
def _adoption(manifest: bytes) -> dict[str, Any]:
    return dict(_loaded(manifest).get("decisions", {}).get("adoption", {}))


def _was_promoted(tree: Files, proposal: str, instinct: Instinct) -> bool:
    claim = _loaded(tree.read(layout.proposal_path(proposal)) or b"{}")
    promoted, revoked = (
        tree.read(layout.outcome_path(proposal, result)) for result in ("promoted", "revoked")
    )
    reaches = SCOPES[: SCOPES.index(claim["reach"]) + 1] if claim.get("reach") in SCOPES else ()
    named = claim.get("subject") == f"{instinct.agent}/{instinct.id}"
    return bool(promoted) and not revoked and named and instinct.scope in reaches


def _loaded(data: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        return {}
