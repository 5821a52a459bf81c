"""What a person does to a rule: state it, or name it to change, keep or remove it."""

from collections.abc import Mapping
from typing import Any

from vaultbrain.checks.kinds import Check
from vaultbrain.checks.soundness import require_sound
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import rule as record
from vaultbrain.records.events import Event
from vaultbrain.records.rule import CORRECTION, Rule
from vaultbrain.records.text import one_line
from vaultbrain.records.words import as_typed
from vaultbrain.rules import reading, visibility, writing
from vaultbrain.rules.book import may_be_exception
from vaultbrain.rules.intake import Change, Intake, words_of
from vaultbrain.store.reader import Reader

# A repeat of a rule changes these, if it gives them. The sentence and the paths stay.
_SET_BY_A_REPEAT = ("scope", "category", "tags")


class NamedRule:
    """Each method records its events and returns the rule as it then stands."""

    def __init__(self, reader: Reader, name: str) -> None:
        if (found := reading.find(reader, name)) is None:
            raise VaultError(f"there is no rule {one_line(name)!r}; see `vaultbrain rules list`")
        self.reader, (self.book, self.rule) = reader, found
        self.id, self.is_personal = self.rule["id"], bool(self.rule.get("personal"))
        if self.rule["rule"] == record.FORGOTTEN:
            raise VaultError(f"{self.id} was forgotten; add it again if it still holds")

    def _record(self, batch: list[Event]) -> None:
        if self.rule["rule"] == visibility.UNREVIEWED:
            raise VaultError(
                f"{self.id} is a teammate's, and waits for review; only a person may act on it"
            )
        writing.submit(self.reader, self.book, batch, self.is_personal)

    def reinforce(self, session: str | None = None) -> Rule:
        self._must_be_living()
        return self._do("reinforce", source=CORRECTION, step=True, session=session)

    def contradict(self, text: str, project: str | None, session: str | None) -> Change:
        self._must_be_living()
        rule = self.rule
        words = words_of(text, rule.get("stacks", ()))
        words["paths"] = rule.get("paths", [])
        if as_typed(words["rule"]) == as_typed(rule["rule"]):
            raise VaultError(f"that is what {self.id} says; give the rule that should replace it")
        intake = Intake(self.reader, project or rule["project"], self.is_personal, session)
        if self.id not in intake.book:
            raise VaultError(f"{self.id} is a rule of {rule['project']} alone; leave out --project")
        if (change := intake.take(words, opposing=self.id)) is None:
            raise VaultError(f"this session has contradicted {self.id} so already")
        return change

    def edit(self, changes: Mapping[str, Any]) -> Rule:
        """Only these fields change, whatever happens to the others before the next heartbeat."""
        if self.id not in self.book:
            self._must_be_living()
        if changes.get("check") or changes.get("paths") or changes.get("guard"):
            require_sound({**self.rule, **changes})
        batch = writing.edit(
            self.rule,
            changes,
            changed=changes,
            reworded=not changes.keys().isdisjoint(record.TOLD),
            seen={name: record.mark(self.rule, name) for name in changes},
            seen_revision=self.rule.get("revision", 0),
        )
        self._record(batch)
        return self.rule

    def keep(self) -> Rule:
        """Stand by the rule, and remove its rivals. Another project's gives way here alone."""
        self._must_be_living()
        rivals = [self.book.rules[name] for name in self.rule["conflicts_with"]]
        foreign = [rival["id"] for rival in rivals if may_be_exception(self.rule, rival)]
        rivals = [rival for rival in rivals if rival["id"] not in foreign]
        for rival in rivals:
            self._do("remove", rival["id"])
        # A teammate's rule is not this person's to remove, so both go on to the reviewer.
        if spared := [rival["id"] for rival in rivals if not rival.get("approved")]:
            self._do("allow", against=spared)
        return self._do("confirm", against=foreign) if foreign else self._do("confirm")

    def keep_both(self) -> Rule:
        if not self.rule["conflicts_with"]:
            raise VaultError(f"{self.id} conflicts with no rule; see `vaultbrain rules review`")
        return self._do("allow", against=self.rule["conflicts_with"])

    def remove(self) -> Rule:
        return self.rule if self.rule.get("removed") else self._do("remove")

    def restore(self) -> Rule:
        if self.id not in self.book:
            return self._add_again()
        removed_here = visibility.own_words(self.reader).about(self.rule).removed
        if not (self.rule["archived"] or self.rule.get("removal_asked") or removed_here):
            raise VaultError(f"{self.id} is not archived")
        return self._do("restore")

    def undo(self) -> Rule:
        if not (last := self.rule.get("last_signal")):
            raise VaultError(
                f"{self.id} has nothing left to undo; `vaultbrain rules remove {self.id}` drops it"
            )
        return self._do("undo", event=last["event"])

    def _add_again(self) -> Rule:
        """It was retracted, so no event of it counts, and whoever restores it states it anew."""
        words = {name: self.rule.get(name) for name in record.WORDS if self.rule.get(name)}
        details = {"source": CORRECTION, "distinct": True}
        batch = writing.worded("add", self.id, self.rule["project"], words, **details)
        self._record(batch)
        self.rule = self.book.rules[self.id]
        return self.rule

    def _must_be_living(self) -> None:
        if self.rule["archived"]:
            raise VaultError(f"{self.id} is archived; `vaultbrain rules restore {self.id}` first")

    def _do(self, op: str, other: str | None = None, **data: Any) -> Rule:
        made = writing.event(op, other or self.id, self.rule["project"], **data)
        self._record([made])
        return self.rule


def remove_all(reader: Reader, rules: list[Rule]) -> None:
    for is_personal in {bool(rule.get("personal")) for rule in rules}:
        book = reading.personal_book(reader) if is_personal else reading.shared_book(reader)
        batch = [writing.event("remove", r["id"], r["project"]) for r in rules if r["id"] in book]
        writing.submit(reader, book, batch, is_personal)


class NoCheckToGuard(InvalidInput):
    """A guard was asked for on a rule that has no check."""


def add_rule(
    intake: Intake,
    words: Mapping[str, Any],
    *,
    check: Check | None = None,
    guard: bool | None = None,
    **details: Any,
) -> tuple[Change | None, Rule]:
    """Return what changed, and the rule as it then stands. `details` go to `Intake.take`.

    A `check` or `guard` of None is left as it is, and an empty `check` removes the check.
    """
    guessed = words.get("check", {})
    words = {**words, **check_changes(words, guessed if check is None else check, guard)}
    require_sound(words)
    change = intake.take(words, **details)
    # Read back, since an approval or a wider claim shows only there.
    named = NamedRule(intake.reader, (change.rule if change else intake.nearest(words))["id"])
    wanted = {name: words[name] for name in _SET_BY_A_REPEAT if name in words}
    if check is not None:
        wanted |= check_changes(named.rule, check, guard)
    elif guard is not None:
        wanted |= check_changes(named.rule, named.rule.get("check") or guessed, guard)
    if change and any(named.rule.get(name) != value for name, value in wanted.items()):
        named.edit(wanted)
    return change, named.rule


def check_changes(before: Mapping[str, Any], check: Check, guard: bool | None) -> dict[str, Any]:
    """Return the fields to set so that a rule has this check. A guard goes when its check does."""
    if guard and not check:
        raise NoCheckToGuard("a guard needs a check, such as {'never_run': 'npm install'}")
    if guard is None:
        guard = bool(check and before.get("guard"))
    changes: dict[str, Any] = {}
    if check != (before.get("check") or {}):
        changes["check"] = check
    if guard != bool(before.get("guard")):
        changes["guard"] = guard
    return changes
