"""What a person's decisions about a rule do to it, by the name of the event's operation."""

from __future__ import annotations

from vaultbrain.learning.rules import confidence as numbers
from vaultbrain.learning.rules.book import join, leave

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vaultbrain.learning.rules.book import RuleBook
    from vaultbrain.learning.rules.event import RuleEvent
    from vaultbrain.records.rule import Rule


def _edit(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    if not event.forgotten:
        rule.update({"trigger": "", "body": "", "extra": {}})
        rule.update(event.words)
    if event.data.get("reworded"):
        rule["authors"] = [event.contributor]  # Nobody else has read these words yet.
    if fingerprint := event.data.get("fingerprint"):
        rule["imported"] = str(fingerprint)


def _extend(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    """A long body comes in parts. Each says where it starts, so a second copy adds nothing."""
    if len(rule.get("body", "")) == event.data.get("at"):
        rule["body"] = rule.get("body", "") + event.words.get("body", "")


def _confirm(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    """A person stands by a rule, which is to approve of it."""
    current = numbers.confidence_at(rule, event.at, book.policy)
    numbers.renew(rule, max(current, book.policy.rule_start_approved), event.at)
    rule.update({"held": False, "last_signal": {}})
    join(rule, "authors", event.contributor)


def _remove(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    rule.update({"removed": "removed", "last_signal": {}})


def _restore(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    if numbers.is_archived(rule, event.at, book.policy):
        current = numbers.confidence_at(rule, event.at, book.policy)
        numbers.renew(rule, max(current, book.policy.rule_archive_below), event.at)
        rule["removed"] = False


def _allow(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    """The rules do not conflict after all."""
    for other in filter(None, map(book.find, event.against)):
        leave(rule, "overrides", other["id"])
        leave(other, "overrides", rule["id"])


def _undo(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    last = rule.get("last_signal")
    if not last or last["event"] != event.data.get("event"):
        return
    rule.update(last.get("was") or {"removed": "removed"})
    rule["last_signal"] = {}
    for name, amount in last["took"].items():
        leave(rule, "overrides", name)
        if older := book.find(name):
            numbers.shift(older, amount, event.at, book.policy)


CHANGES = {
    "edit": _edit,
    "extend": _extend,
    "confirm": _confirm,
    "remove": _remove,
    "restore": _restore,
    "allow": _allow,
    "undo": _undo,
}
