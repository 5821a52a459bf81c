"""A set of rules, and their numbers over time: confidence, archiving, conflicts and twins.

Twins are rules that say the same. A rule's anchor is its confidence at its last change, and when
its idle period began. Decay is computed from the anchor and never written into it, so the number
of heartbeats cannot matter.
"""

from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from datetime import datetime, timedelta
from typing import Any, Literal

from vaultbrain.records import clock
from vaultbrain.records import rule as record
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import APPROVAL, CORRECTION, HABIT, INFERRED, Rule

# Starts the fingerprint of a rule that an instruction file holds. It lasts as long as its line.
OWNED_BY_FILE = "file:"

# What each committed rule passes through while an agent is the reader: see `visibility.screened`.
SCREEN: ContextVar[Callable[[Rule], Rule] | None] = ContextVar("screen", default=None)

_Names = Literal["authors", "conflicts_with", "exception_to", "merged", "overrides", "sessions"]
_WITHOUT_WORDS = ("scope", "category", "stacks", "promoted", "promoted_at", "path", "personal")


def exact(value: float) -> float:
    """Round away binary error, so that 0.6 - 0.3 is 0.3 and compares so."""
    return round(max(0.0, value), 6)


def starting(source: str, policy: Policy) -> float:
    if source == CORRECTION:
        return policy.rule_start_stated
    if source in (APPROVAL, HABIT, INFERRED):
        return policy.rule_start_approved
    return policy.rule_start_weak


def confidence_at(rule: Rule, now: datetime, policy: Policy) -> float:
    confidence: float = rule["anchor"]["confidence"]
    floor = min(confidence, policy.rule_stated_floor) if rule.get("stated") else 0.0
    for _ in range(_idle_periods(rule, now, policy)):
        if confidence <= floor or confidence < policy.rule_archive_below:
            break  # An archived rule rests, so that its file is not rewritten every month.
        confidence = max(floor, exact(confidence - policy.rule_decay))
    return confidence


def strength(rule: Rule) -> float:
    """Nobody repeats a rule that is obeyed, so idleness does not count against a stated one."""
    return rule["anchor"]["confidence"] if rule.get("stated") else rule["confidence"]


def is_archived(rule: Rule, now: datetime, policy: Policy) -> bool:
    return _is_removed(rule) or confidence_at(rule, now, policy) < policy.rule_archive_below


def _is_removed(rule: Rule) -> bool:
    """A removal that waited for review takes effect when the approval goes."""
    return bool(rule.get("removed") or (rule.get("removal_asked") and not rule.get("promoted_at")))


def renew(rule: Rule, confidence: float, now: datetime) -> None:
    """Set the confidence, and count idle days from now."""
    since = datetime.fromisoformat(rule["anchor"]["since"]) if "anchor" in rule else now
    rule["anchor"] = {"confidence": exact(confidence), "since": clock.stamp(max(now, since))}


def shift(rule: Rule, amount: float, now: datetime, policy: Policy) -> float:
    """Move the confidence while the idle days run on. Return how far it really moved."""
    before = confidence_at(rule, now, policy)
    after = exact(min(before + amount, max(before, policy.rule_max_confidence)))
    elapsed = timedelta(days=policy.rule_decay_days * _idle_periods(rule, now, policy))
    renew(rule, after, datetime.fromisoformat(rule["anchor"]["since"]) + elapsed)
    return exact(abs(after - before))


def next_decay(rule: Rule, now: datetime, policy: Policy) -> datetime:
    """The first instant after `now` at which idleness could move the rule's confidence."""
    since = datetime.fromisoformat(rule["anchor"]["since"])
    period = timedelta(days=policy.rule_decay_days)
    return since + period * (1 + max(0, (now - since) // period))


def _idle_periods(rule: Rule, now: datetime, policy: Policy) -> int:
    if rule.get("imported", "").startswith(OWNED_BY_FILE):
        return 0
    if promoted_at := rule.get("promoted_at"):
        now = min(now, datetime.fromisoformat(promoted_at))
    idle = now - datetime.fromisoformat(rule["anchor"]["since"])
    return max(0, idle.days // policy.rule_decay_days)


class RuleBook:
    """Rules by id. Each is a shallow copy, so a field's value is replaced, never altered."""

    def __init__(self, rules: Iterable[Rule], policy: Policy) -> None:
        self.policy, self.version = policy, record.FOLD_VERSION
        # Whether a person may have changed a rule's file since a time. A run asks Git.
        self.edited_since: Callable[[str, datetime], bool] = lambda path, since: True
        self.rules = {rule["id"]: rule.copy() for rule in rules}
        # No event that counts made these, so they are only kept to be listed and restored.
        names = [name for name, rule in self.rules.items() if rule.get("removed") == "retracted"]
        self.retracted = {name: self.rules.pop(name) for name in names}
        for rule in self.rules.values():
            rule["project"] = policy.project(rule["project"])
        self._merged_into = {
            twin: rule["id"] for rule in self.rules.values() for twin in rule.get("merged", ())
        }

    def __contains__(self, rule_id: object) -> bool:
        return rule_id in self.rules or rule_id in self._merged_into

    def find(self, rule_id: str) -> Rule | None:
        """A twin's id leads to the rule that took it in."""
        return self.rules.get(self._merged_into.get(rule_id, rule_id))

    def every(self) -> list[Rule]:
        return list((self.retracted | self.rules).values())

    def protects(self, rule: Rule) -> bool:
        """Whether only review may weaken or remove the rule."""
        return self.version > 1 and is_protected(rule, self.policy)

    def other_authors(self, rule: Rule, contributor: str) -> list[str]:
        """The teammates who have said a rule too, and from whom this one cannot take it."""
        if self.version < 3 or self.policy.mode != "team":
            return []
        return [name for name in rule.get("authors", ()) if name != contributor]

    def alias(self, twin_id: str, rule: Rule) -> None:
        if twin_id != rule["id"]:
            include(rule, "merged", twin_id)
            self._merged_into[twin_id] = rule["id"]

    def merge(self, kept: Rule, twin: Rule, now: datetime) -> None:
        """One rule takes in its twin. Confidence is the higher of the two, never their sum."""
        both = (kept, twin)
        kept["anchor"] = max(both, key=lambda r: confidence_at(r, now, self.policy))["anchor"]
        kept["last_reinforced"] = max((r["last_reinforced"] for r in both), key=clock.order)
        kept["reinforcement_count"] = max(r["reinforcement_count"] for r in both)
        kept["stated"] = any(r.get("stated") for r in both)
        kept["last_signal"] = {}
        include(kept, "authors", *twin.get("authors", ()))
        include(kept, "sessions", *twin.get("sessions", ()))
        for name in (twin["id"], *twin.get("merged", ())):
            self.alias(name, kept)
        twin.update({"removed": "merged", "merged": []})

    def forget(self, rule_id: str) -> None:
        """Blank a rule's words. Its numbers stay, since other rules' numbers followed from them."""
        if rule := self.rules.get(rule_id):
            rule.update(blanked(rule) | {"removed": "forgotten", "last_signal": {}})

    def refresh(self, now: datetime) -> None:
        """Bring confidence, archiving and conflict flags up to `now`."""
        for rule in self.rules.values():
            rule["confidence"] = confidence_at(rule, now, self.policy)
            is_weak = rule["confidence"] < self.policy.rule_archive_below
            rule["archived"] = is_weak or _is_removed(rule)
            rule.update({"flagged": False, "conflicts_with": []})
        for rule in self.rules.values():
            for older in map(self.find, rule.get("overrides", ())):
                if not older or older is rule or is_exception(rule, older):
                    continue
                if not (rule["archived"] or older["archived"]):
                    for one, other in ((rule, older), (older, rule)):
                        include(one, "conflicts_with", other["id"])
                        one["flagged"] = True


def is_protected(rule: Rule, policy: Policy) -> bool:
    return policy.mode == "team" and bool(rule.get("promoted_at"))


def may_be_exception(rule: Rule, older: Rule) -> bool:
    """Whether it overrides, in its own project alone, a rule that comes from another."""
    is_foreign = older["project"] != rule["project"] and not rule.get("promoted")
    return is_foreign and older["id"] in rule.get("overrides", ())


def is_exception(rule: Rule, older: Rule) -> bool:
    """Whether a person has said that it should, so that the two no longer conflict."""
    return older["id"] in rule.get("exception_to", ()) and older["id"] in rule.get("overrides", ())


def differs(one: Mapping[str, Any], other: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """Those of the named fields that differ. An absent one is the same as an empty one."""
    return [name for name in names if (one.get(name) or None) != (other.get(name) or None)]


def approved_words(rule: Rule) -> dict[str, Any]:
    return (rule.get("approved") or {}).get("words", {})


def with_words(rule: Rule, words: Mapping[str, Any]) -> Rule:
    """The rule with these words, as an agent is told them, in place of its own."""
    rest = {name: value for name, value in rule.items() if name not in record.TOLD}
    return record.as_rule(rest | record.told(words))


def blanked(rule: Rule) -> Rule:
    kept = (*record.DERIVED, *_WITHOUT_WORDS)
    blank = record.as_rule({k: v if k in kept else type(v)() for k, v in rule.items()})
    if rule.get("approved"):
        blank["approved"] = rule["approved"] | {"words": {}}
    return blank | {"rule": record.FORGOTTEN, "source": "forgotten", "tags": [], "body": ""}


def include(rule: Rule, field: _Names, *values: str) -> None:
    rule[field] = sorted({*rule.get(field, ()), *values})


def exclude(rule: Rule, field: _Names, value: str) -> None:
    rule[field] = [each for each in rule.get(field, ()) if each != value]
