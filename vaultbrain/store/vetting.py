"""What a commit's files claim, taken only as far as the rest of the vault backs it.

A forged approval has no effect: this looks for the records that it names, and `audit` judges them.
A damaged policy never opens a vault: it is read in the light of those before it.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from vaultbrain.errors import InvalidInput, Problem, VaultError
from vaultbrain.records import layout, policy_file
from vaultbrain.records.digest import as_digests, digest, has_forgotten
from vaultbrain.records.instinct import ADOPTION, SCOPES, Instinct
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import FORGOTTEN
from vaultbrain.store.commits import Draft, Files, Tree

_BEYOND_A_PROJECT = SCOPES[1:]
_MODE_LOST = "this team's vault has lost its `mode`; put the file back, or write `mode: solo`"


def of_instinct(tree: Files, instinct: Instinct) -> Instinct:
    """The instinct, confined to its own projects if nothing backs its reach."""
    by = str(instinct.approved.get("by", ""))
    if instinct.is_seed or not (instinct.approved or instinct.scope in _BEYOND_A_PROJECT):
        return instinct
    if not by and tree.read(layout.manifest_path(1)) is None:
        return instinct  # An Olympus vault that is about to be adopted, scopes and all.
    is_backed = was_adopted(tree, instinct) if by == ADOPTION else _was_promoted(tree, by, instinct)
    if is_backed or instinct.retargeted:
        return instinct
    return Instinct(instinct.path, instinct.fields | {"scope": "project", "approved": {}})


def of_rule(tree: Files, fields: dict[str, Any]) -> dict[str, Any]:
    """A rule file's fields, with no approval but what a promotion of that rule gives it."""
    fields = {str(name).lower(): value for name, value in fields.items()}
    if not fields.get("approved"):
        return fields
    try:
        approved = _backed(fields, _promotion(tree, str(fields["approved"]["by"])))
    except (KeyError, TypeError):
        approved = {}
    is_wide = approved.get("reach", "project") != "project"
    return fields | {"approved": approved, "promoted": is_wide}


def _backed(rule: dict[str, Any], claim: dict[str, Any]) -> dict[str, Any]:
    claimed, words = rule["approved"], claim["text"]
    if (claim["kind"], claim["subject"]) != ("rule", rule["id"]):
        return {}
    if rule["rule"] == FORGOTTEN:
        words = {}
    elif has_forgotten(words):  # The proposal has only their digests now.
        words = claimed["words"] | claimed.get("checks", {})
        if as_digests(words) != as_digests(claim["text"]):
            return {}
    approved = {"by": claimed["by"], "reach": claim["reach"], "at": claimed["at"], "words": words}
    if claim["reach"] == "domain":
        approved["stacks"] = claim["scope"]["stacks"]
    if "instead_of" in claim["evidence"]:
        approved["instead_of"] = claim["evidence"]["instead_of"]
    return approved


def adopted_reach(instinct: Instinct) -> dict[str, Any]:
    """Return what the adoption record vouches for."""
    approved = instinct.fields.get("approved") or {}
    stacks = [] if instinct.scope == "project" else instinct.stacks
    return {"scope": instinct.scope, "stacks": stacks, "approved": digest(approved)[:16]}


def was_adopted(tree: Files, instinct: Instinct) -> bool:
    """Whether the instinct reaches no further than it did when the vault was adopted."""
    record = _adoption(tree.read(layout.manifest_path(1)))
    claimed, adopted = adopted_reach(instinct), record.get(instinct.agent, {}).get(instinct.id)
    if adopted is None or claimed["approved"] != adopted["approved"]:
        return False
    if claimed == adopted or claimed["scope"] not in _BEYOND_A_PROJECT:
        return True
    if adopted["scope"] == "global" and not adopted["stacks"]:
        return True
    narrower = adopted["scope"] in (claimed["scope"], "global")
    return narrower and bool(claimed["stacks"]) and set(claimed["stacks"]) <= set(adopted["stacks"])


@lru_cache(maxsize=1)
def _adoption(manifest: bytes | None) -> dict[str, Any]:
    return dict(_loaded(manifest).get("decisions", {}).get("adoption", {}))


def _was_promoted(tree: Files, proposal: str, instinct: Instinct) -> bool:
    claim = _promotion(tree, proposal)
    reaches = SCOPES[: SCOPES.index(claim["reach"]) + 1] if claim.get("reach") in SCOPES else ()
    return claim.get("subject") == f"{instinct.agent}/{instinct.id}" and instinct.scope in reaches


def _promotion(tree: Files, proposal: str) -> dict[str, Any]:
    """The proposal's fields, if it was promoted and not revoked."""
    promoted = tree.read(layout.outcome_path(proposal, "promoted"))
    if not promoted or tree.read(layout.outcome_path(proposal, "revoked")):
        return {}
    return _loaded(tree.read(layout.proposal_path(proposal)))


def _loaded(data: bytes | None) -> dict[str, Any]:
    try:
        return dict(json.loads(data or b"{}"))
    except (ValueError, TypeError):
        return {}


def load_policy(files: Files) -> Policy:
    """Return a policy that is fit to act on, or say what is wrong with it."""
    written = files.read(layout.POLICY)
    policy = policy_file.load(written)
    if problems := lost_mode(written, files.base if isinstance(files, Draft) else files):
        raise InvalidInput(str(problems[0]))
    return policy


def lost_mode(written: bytes | None, before: Tree) -> list[Problem]:
    """`mode` defaults to solo, but a team's vault must not become one by losing a line."""
    if policy_file.stated_mode(written):
        return []
    last = next(filter(None, map(policy_file.stated_mode, _versions(before))), None)
    return [Problem(layout.POLICY, 1, _MODE_LOST)] if last == "team" else []


def policy_for_readers(tree: Tree) -> tuple[Policy, Problem | None]:
    """The last sound policy, and what is wrong with the present one."""
    written = tree.read(layout.POLICY)
    policy, problems = policy_file.examine(written)
    try:
        policy_file.check_format(policy)
    except VaultError as too_new:
        return policy, Problem(layout.POLICY, None, str(too_new))
    if not (problems := problems or lost_mode(written, tree)):
        return policy, None
    for version in _versions(tree):
        earlier, faults = policy_file.examine(version)
        if not (faults or lost_mode(version, tree)):
            # What the broken file can still be read to forbid stays forbidden.
            earlier.ignored_projects += policy.ignored_projects
            became_a_team = policy.mode == "team" and earlier.mode != "team"
            return (policy if became_a_team else earlier), problems[0]
    policy.mode, policy.local_approval = "team", False
    return policy, problems[0]


def _versions(tree: Tree) -> Iterator[bytes]:
    """Newest first."""
    found = tree.repo.text("rev-list", tree.commit, "--", layout.POLICY) if tree.commit else ""
    return filter(None, (tree.repo.blob_at(commit, layout.POLICY) for commit in found.split()))
