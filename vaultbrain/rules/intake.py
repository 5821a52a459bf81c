"""Taking in a signal: a new rule, or a repeat or contradiction of one that is there."""

from __future__ import annotations

from vaultbrain.learning.detection.signal import CORRECTION, HABIT, SUGGESTION, Signal
from vaultbrain.learning.rules import matching
from vaultbrain.learning.rules.fold import session_mark
from vaultbrain.records import clock
from vaultbrain.records import rule as rule_record
from vaultbrain.records.redaction import redact
from vaultbrain.rules import reading, writing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping
    from typing import Any

    from vaultbrain.learning.rules.book import RuleBook
    from vaultbrain.records.rule import Rule
    from vaultbrain.store.reader import Reader


class Change:
    """`kind` is `added`, `held`, `reinforced` or `contradicted`; `against` is what it weakened."""

    def __init__(self, kind: str, rule: Rule, against: list[Rule]) -> None:
        self.kind, self.rule, self.against = kind, rule, against

    @property
    def line(self) -> str:
        """What the user is told. Detection skips a line that starts so."""
        rule = self.rule
        said = f'"{rule["rule"]}" ({rule["confidence"]:g})'
        if self.kind == "held":
            confirm = f"vaultbrain rules review --keep {rule['id']}"
            return f"vaultbrain: an agent suggests {said}. Confirm: {confirm}"
        older = ", ".join(f'"{r["rule"]}" (now {r["confidence"]:g})' for r in self.against)
        verb = "reinforced" if self.kind == "reinforced" else "learned"
        news = f"{verb} {said}, against {older}" if older else f"{verb} {said}"
        return f"vaultbrain: {news}. Undo: vaultbrain rules undo {rule['id']}"


def record(
    reader: Reader,
    signal: Signal,
    *,
    project: str,
    stacks: Collection[str] = (),
    session: str | None = None,
) -> Change | None:
    """Take in what a hook saw. Saying a personal rule again does not publish it."""
    project = reader.policy.project(project)
    words = words_of(signal.text, stacks)
    book = reading.personal_book(reader)
    repeated = matching.match(book, words, project, reader.now)[0]
    is_personal = repeated is not None and not repeated["archived"]
    try:
        return Intake(reader, project, is_personal, session).take(words, signal.source)
    except writing.Forgotten:
        return None


def suggest(
    reader: Reader,
    text: str,
    *,
    project: str,
    stacks: Collection[str] = (),
    session: str | None = None,
) -> Change | None:
    """Hold an agent's suggestion for a person. None if the vault has that rule already."""
    return record(reader, Signal(text, SUGGESTION), project=project, stacks=stacks, session=session)


def words_of(text: str, stacks: Collection[str]) -> dict[str, Any]:
    return {"rule": rule_record.sentence(redact(text)), "stacks": sorted(stacks)}


class Intake:
    """Where signals go: one project's shared rules, or its personal ones."""

    def __init__(
        self, reader: Reader, project: str, is_personal: bool = False, session: str | None = None
    ) -> None:
        self.reader, self.session, self.is_personal = reader, session, is_personal
        self.project = reader.policy.project(project)
        self.shared = reading.shared_book(reader, self.project)
        self.book: RuleBook = reading.personal_book(reader) if is_personal else self.shared

    def take(
        self,
        words: Mapping[str, Any],
        source: str = CORRECTION,
        opposing: str | None = None,
        **data: Any,
    ) -> Change | None:
        """None if nothing changed. `opposing` names a rule that a person says it contradicts."""
        now = self.reader.now
        repeated, against = matching.match(self.book, words, self.project, now)
        if data.get("distinct"):
            repeated, against = None, []
        if source != SUGGESTION and matching.outranked(self.book, source, against):
            return None
        if opposing:
            repeated = None if repeated and repeated["id"] == opposing else repeated
            against = sorted({*against, opposing})
        if repeated and not self._adds_to(repeated, source, against, bool(data.get("everywhere"))):
            return None
        if self.is_personal and not data.get("distinct"):
            against = sorted({*against, *matching.match(self.shared, words, self.project, now)[1]})
        against = [] if source == SUGGESTION else against
        data |= {"source": source, "against": against, "session": self.session}
        if repeated:
            name = repeated["id"]
            made = writing.event("reinforce", name, self.project, rule_record.told(words), **data)
        else:
            name = self._new_id(words["rule"])
            made = writing.event("add", name, self.project, words, **data)
        writing.submit(self.reader, self.book, [made], self.is_personal)
        rule = self.book.rules[name] | {"personal": self.is_personal}
        kind = "held" if rule.get("held") else "contradicted" if against else "added"
        weakened = [self.book.rules[other] for other in against if other in self.book.rules]
        return Change("reinforced" if repeated else kind, rule, weakened)

    def nearest(self, words: Mapping[str, Any]) -> Rule:
        """The rule because of which `take` changed nothing."""
        repeated, against = matching.match(self.book, words, self.project, self.reader.now)
        return repeated or self.book.rules[against[0]]

    def _adds_to(self, rule: Rule, source: str, against: list[str], everywhere: bool) -> bool:
        # A habit that a rule asks for is only the agent obeying it.
        if source == SUGGESTION or (source != CORRECTION and rule.get("removed")):
            return False
        if source == HABIT and not rule["archived"]:
            return False
        counted = self.session is not None and session_mark(self.session) in rule.get(
            "sessions", ()
        )
        news = set(against) - set(rule.get("overrides", ()))
        first_stated = source == CORRECTION and not rule.get("stated")
        return not counted or bool(rule["archived"] or news or first_stated or everywhere)

    def _new_id(self, sentence: str) -> str:
        """Two clones that learn one sentence on one day give it one id."""
        seed = [self.project, sentence.casefold(), self.is_personal]
        stamp, taken = clock.stamp(self.reader.now), {*self.book.rules, *self.shared.rules}
        while True:
            name = rule_record.new_id(stamp, seed, taken)
            if name not in self.book and not self.reader.records("rule", name=name):
                return name
            taken.add(name)
