"""Who is told a rule, and in which words."""

from __future__ import annotations

from vaultbrain.records import rule as record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from vaultbrain.records.policy import Policy
    from vaultbrain.records.rule import Rule


def approved_for(rule: Rule, project: str, stacks: Collection[str]) -> bool:
    approved = rule.get("approved") or {}
    if approved.get("reach") == "domain" and not set(approved["stacks"]).isdisjoint(stacks):
        return True
    return approved.get("reach") == "universal" or (bool(approved) and rule["project"] == project)


def approves_itself(policy: Policy) -> bool:
    """Whether `rules add --everywhere` is an approval in this vault."""
    return policy.mode == "solo" and policy.local_approval and not policy.approval_signers


def covers(rule: Rule, reach: str) -> bool:
    """Whether the rule's present words are approved at least this widely."""
    approved = rule.get("approved")
    if not approved or approved["words"] != record.told(rule):
        return False
    return record.SCOPES.index(approved["reach"]) >= record.SCOPES.index(reach)


def applies(rule: Rule, project: str, stacks: Collection[str]) -> bool:
    """A claimed scope counts for nothing here: only an approval takes a rule past its project."""
    return rule["project"] == project or approved_for(rule, project, stacks)


def given(
    rules: Iterable[Rule], project: str, stacks: Collection[str], team: bool, reader: str | None
) -> list[Rule]:
    """The rules for one contributor's agents in a project. Of two in conflict, only the newer."""
    found = []
    for rule in rules:
        if rule.get("archived") or rule.get("held") or rule["rule"] == record.FORGOTTEN:
            continue
        own = rule.get("personal") or not team or reader in rule.get("authors", ())
        if own and rule["project"] == project:
            found.append(rule)
        elif approved_for(rule, project, stacks):
            found.append(as_approved(rule))
    overridden = {name for rule in found for name in rule.get("overrides", ())}
    return [rule for rule in found if overridden.isdisjoint((rule["id"], *rule.get("merged", ())))]


def as_approved(rule: Rule) -> Rule:
    """Words edited since the approval stay at home until they are approved too."""
    words = rule["approved"]["words"]
    if words == record.told(rule):
        return rule
    rest = {k: v for k, v in rule.items() if k not in (*record.TOLD, "body")}
    return record.as_rule(rest | words)


def ranked(rules: Iterable[Rule]) -> list[Rule]:
    return sorted(
        rules, key=lambda r: (-r["confidence"], -r.get("reinforcement_count", 0), r["id"])
    )
