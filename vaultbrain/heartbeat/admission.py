"""What the curator changes in an event before the ledger takes it. Any program may have sent it.

The event keeps its id, so that its sender sees that it arrived and stops offering it.
"""

from functools import cached_property
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.learning.rules.book import is_protected
from vaultbrain.records import actions, clock
from vaultbrain.records.events import Event, leaves
from vaultbrain.records.rule import Rule
from vaultbrain.rules import files as rule_files
from vaultbrain.store.run import Run


class Admission:
    def __init__(self, run: Run) -> None:
        self._run = run

    def admitted(self, event: Event) -> Event:
        data = event["data"] if isinstance(event.get("data"), dict) else {}
        if event["action"] == actions.INSTINCT_EDIT:
            return self._void(event, "only the curator finds hand edits")
        if event["action"] == actions.RETRACT:
            try:
                since = clock.stamp(clock.parse(data.get("since")))
            except InvalidInput:
                return self._void(event, "a retraction needs a date")
            return {**event, "data": data | {"since": since} | self._spared(data)}
        if event["action"] == actions.FORGET:
            return {**event, "data": self._tombstone(data)}
        return event

    def keeps(self, text: str) -> bool:
        """Whether these are the approved words of a rule, which `forget` leaves to review."""
        return text in self._approved_texts

    def _tombstone(self, data: dict[str, Any]) -> dict[str, Any]:
        named = list(leaves(data.get("rules")))
        for name in sorted(self._names.intersection(named)):
            self._run.warnings.append(
                f"{name} is approved, so it keeps its words: run `vaultbrain rules remove {name}`, "
                "have that merged, then forget it"
            )
        return data | {"rules": [n for n in named if n not in self._names]} | self._spared(data)

    def _spared(self, data: dict[str, Any]) -> dict[str, list[str]]:
        """Written into the event, so that each replay spares the same rules."""
        return {"spared": sorted(self._names)} if self._names or "spared" in data else {}

    def _void(self, event: Event, reason: str) -> Event:
        self._run.warnings.append(f"the event {event['id']} has no effect: {reason}")
        return event | {"data": {}}

    @cached_property
    def _protected(self) -> list[Rule]:
        run = self._run
        stored = rule_files.load(run.draft)[0] if run.policy.mode == "team" else []
        return [rule for rule in stored if is_protected(rule, run.policy)]

    @cached_property
    def _names(self) -> set[str]:
        return {name for rule in self._protected for name in (rule["id"], *rule.get("merged", ()))}

    @cached_property
    def _approved_texts(self) -> set[str]:
        return {text for rule in self._protected for text in leaves(rule["approved"]["words"])}
