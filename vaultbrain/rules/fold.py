"""What each event does to the rules. The heartbeat, readers and audit all fold through here.

Audit replays old runs, so what each earlier `book.version` did must stay as it was.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, clock, limits
from vaultbrain.records import rule as record
from vaultbrain.records.digest import digest, is_forgotten
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import CORRECTION, FORGOTTEN, IMPORT, INFERRED, NOTE, SUGGESTION, Rule
from vaultbrain.records.text import one_line
from vaultbrain.rules import book as numbers
from vaultbrain.rules.book import RuleBook, exclude, include, is_exception

if TYPE_CHECKING:
    from vaultbrain.store.ledger import PastRun

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError)
_CLEARED = {"trigger": "", "body": "", "extra": {}, "check": {}, "guard": False}
_LONGEST_PROTECTED_BODY = 100_000  # Characters. A longer one could make its file unreadable.
_SESSIONS_KEPT = 32
_UNDOABLE = ("anchor", "last_reinforced", "reinforcement_count", "stated", "held", "removed")
_TEXT_TYPES = dict.fromkeys(("rule", "trigger", "body", "source", "original_id", "origin"), str)


class RuleEvent:
    """Any program may have written the event, so one of `_MALFORMED` is raised if it is unsound."""

    def __init__(self, event: Event) -> None:
        self.data: dict[str, Any] = event["data"]
        self.op: str = self.data["op"]
        self.rule: str = self.data["rule"]
        if self.op not in ("add", *_CHANGES) or not record.is_rule_id(self.rule):
            raise ValueError(self.op)
        self.id: str = event["id"]
        self.project: str = event["project"]
        self.ts: str = event["ts"]
        self.at = datetime.fromisoformat(self.ts)
        self.contributor: str = event["contributor"]
        self.session: str | None = event.get("session")
        self.source: str = _one_of(self.data.get("source"), record.SOURCES, NOTE)
        self.sequence = self.number("sequence", 0, 10**9)
        self.against = [name for name in self.data.get("against", ()) if record.is_rule_id(name)]
        self.forgotten = is_forgotten(event.get("text"))
        has_words = self.op in ("add", "edit", "extend")
        self.words = record.as_rule(self._words(event) if has_words else {})

    def number(self, name: str, default: Any, most: float) -> Any:
        value: Any = self.data.get(name)
        return min(value, most) if type(value) in (int, type(default)) and value >= 0 else default

    def changed(self) -> list[str]:
        """The fields that an edit changes. One of format 1 names none, and replaces them all."""
        named = self.data.get("changed")
        return [name for name in record.WORDS if not isinstance(named, list) or name in named]

    def created(self) -> str:
        """An imported rule may be older than its event, but not newer."""
        with suppress(InvalidInput):
            return clock.stamp(min(clock.parse(self.data.get("created")), self.at))
        return self.ts

    def _words(self, event: Event) -> dict[str, Any]:
        text = {"rule": FORGOTTEN} if self.forgotten else event["text"]
        words = {k: text[k] for k, kind in _TEXT_TYPES.items() if isinstance(text.get(k), kind)}
        if self.op == "extend":
            return words
        for name in ("tags", "paths"):
            items = text[name] if isinstance(text.get(name), list) else []
            words[name] = [one_line(item) for item in items if isinstance(item, str)]
        if "trigger" in words:
            words["trigger"] = one_line(words["trigger"])
        if check := record.checked(text.get("check")):
            words["check"] = check
        if self.data.get("guard") is True:
            words["guard"] = True
        if isinstance(text.get("extra"), dict) and _fits_in_a_file(text["extra"]):
            words["extra"] = text["extra"]
        if isinstance(text.get("original_confidence"), str | int | float):
            words["original_confidence"] = text["original_confidence"]
        return words | {
            "rule": record.sentence(words["rule"]),
            "scope": _one_of(self.data.get("scope"), record.SCOPES, "project"),
            "category": _one_of(self.data.get("category"), record.CATEGORIES, "convention"),
            "stacks": sorted(event.get("stacks", ())),
        }


# What matching found for an added rule: {"repeats": id, "against": [ids]}, each optional.
Decide = Callable[[RuleEvent], dict[str, Any]]


def in_order(events: Iterable[Event]) -> list[RuleEvent]:
    """The rule events among these, in folding order. `sequence` orders those of one instant."""
    found = []
    for event in events:
        if event.get("action") == actions.RULE:
            with suppress(*_MALFORMED):
                found.append(RuleEvent(event))
    return sorted(found, key=lambda event: (event.at, event.sequence, event.id))


def _fits_in_a_file(value: object) -> bool:
    """Each line is indented there, so a small event that nests deeply can outgrow a record."""
    written = json.dumps(value, indent=2)
    indents = written.count("\\n") * 2 * limits.NESTING
    return len(written) + indents <= limits.RECORD_BYTES // 4


def _one_of(value: Any, known: tuple[str, ...], default: str) -> str:
    return value if value in known else default


def fold(book: RuleBook, events: Iterable[Event], decide: Decide | None = None) -> list[RuleEvent]:
    """Apply one run's events, and return those that took effect."""
    applied = []
    early: dict[str, list[RuleEvent]] = {}
    for event in in_order(events):
        if book.version == 1 and event.source == INFERRED:
            event.source = NOTE  # As any source that it did not know.
        if book.version < 3:
            for key in record.QUALIFIERS:
                event.words.get("check", {}).pop(key, None)
        if event.op != "add" and event.rule not in book:
            # Its writer's clock may be behind that of the clone that added the rule.
            early.setdefault(event.rule, []).append(event)
            continue
        for each in (event, *early.pop(event.rule, ())):
            rule = book.find(each.rule)
            if each.op == "add":
                rule = _add(book, each, decide(each) if decide else {})
            elif rule and rule.get("removed") != "forgotten":
                _CHANGES[each.op](book, rule, each)
            else:
                continue
            rule["revision"] = max(rule.get("revision", 0) + 1, each.sequence)
            applied.append(each)
    return applied


def replay(book: RuleBook, run: "PastRun") -> None:
    """Do what a past run did. Its manifest says what matched, so matching is free to change."""
    book.policy, decided = run.policy, run.decisions.get("rules", {})
    book.version = run.version("rules")
    set_promotions(book, decided.get("promoted", {}))
    fold(book, run.events, lambda event: decided.get("matched", {}).get(event.id, {}))
    for name in decided.get("forgotten", ()):
        book.forget(name)
    for name in decided.get("everywhere", {}).keys() & book.rules.keys():
        book.rules[name]["promoted_at"] = decided["everywhere"][name]
    for twin, kept in decided.get("merged", {}).items():
        if twin in book.rules and kept in book.rules:
            book.merge(book.rules[kept], book.rules[twin], run.now)


def set_promotions(book: RuleBook, since: Mapping[str, str]) -> None:
    """An approved rule does not decay, so each run records which were, and since when."""
    for name, rule in book.rules.items():
        if name in since or "promoted_at" in rule:
            rule["promoted_at"] = since.get(name)
        if book.version > 1 and rule.get("removal_asked") and name not in since:
            rule.update({"removed": rule.get("removed") or "removed", "removal_asked": False})


def approves_itself(policy: Policy) -> bool:
    """Whether `rules add --everywhere` is an approval in this vault."""
    return policy.mode == "solo" and policy.local_approval and not policy.approval_signers


def approved_everywhere(book: RuleBook, applied: list[RuleEvent]) -> dict[str, str]:
    """The rules that these events approve in a solo vault, and when. They decay no more."""
    if not approves_itself(book.policy):
        return {}
    found: dict[str, str] = {}
    undone = [event.data.get("event") for event in applied if event.op == "undo"]
    for event in applied:
        rule = book.find(event.rule)
        if not (rule and event.data.get("everywhere")) or event.id in undone:
            continue
        unfit = rule.get("held") or numbers.is_archived(rule, event.at, book.policy)
        if not (unfit or record.covers(rule, "universal") or rule["rule"] == FORGOTTEN):
            found[rule["id"]] = rule["promoted_at"] = event.ts
    return found


def session_mark(session: str) -> str:
    return digest(session)[:8]


def _add(book: RuleBook, event: RuleEvent, decision: dict[str, Any]) -> Rule:
    against = sorted({*event.against, *decision.get("against", ())})
    rule = book.find(event.rule)
    if rule is None and (rule := book.find(decision.get("repeats", ""))):
        book.alias(event.rule, rule)
    elif rule is None:
        return _create(book, event, event.rule, against)
    elif rule["project"] != book.policy.project(event.project):
        # Two clones drew the same id for different rules.
        return _create(book, event, record.new_id(event.ts, event.id, book), against)
    if event.source == IMPORT:
        include(rule, "authors", event.contributor)
    elif event.source != SUGGESTION:
        _reinforce(book, rule, event, against)
        if book.version > 1 and rule.get("removed") != "forgotten":
            _keep_check(rule, event.words)
    return rule


def _keep_check(rule: Rule, twin: Rule) -> None:
    """Two clones added one rule. What either asked to have checked stays."""
    if check := twin.get("check"):
        had = rule.get("check", {})
        rule["check"] = had | {
            key: list(dict.fromkeys([*had.get(key, ()), *texts]))
            for key, texts in check.items()
            if record.QUALIFIERS.get(key) not in had  # It would loosen what the first asked for.
        }
        rule["guard"] = bool(rule.get("guard") or twin.get("guard"))


def _create(book: RuleBook, event: RuleEvent, rule_id: str, against: list[str]) -> Rule:
    policy = book.policy
    counted = event.source == IMPORT or (event.source == SUGGESTION and book.version > 1)
    rule: Rule = {
        "id": rule_id,
        "project": policy.project(event.project),
        "source": event.source,
        "promoted": False,
        "created": event.created(),
        "last_reinforced": event.ts,
        "reinforcement_count": event.number("count", 0, 10**6) if counted else 0,
        "stated": event.source == CORRECTION,
        "held": event.source == SUGGESTION,
        "inferred": event.source == INFERRED,
        "authors": [event.contributor],
        "sessions": [session_mark(event.session)] if event.session else [],
        **event.words,
    }
    book.rules[rule_id] = rule
    took = _contradict(book, rule, event, against)
    start = policy.rule_start_competitor if took else numbers.starting(event.source, policy)
    if event.source == IMPORT:
        rated = event.number("confidence", policy.rule_start_approved, 1)
        start = min(rated, policy.rule_import_cap)
        rule["imported"] = str(event.data.get("fingerprint", ""))
    numbers.renew(rule, start, event.at)
    rule["last_signal"] = {"event": event.id, "added": True, "took": took}
    return rule


def _reinforce(book: RuleBook, rule: Rule, event: RuleEvent, against: list[str]) -> None:
    policy = book.policy
    if rule.get("removed") == "forgotten" or event.source == SUGGESTION:
        return
    before = numbers.confidence_at(rule, event.at, policy)
    revived = numbers.is_archived(rule, event.at, policy)
    if revived and rule.get("removed") and event.source != CORRECTION:
        return  # A person took it away, so only a person brings it back.
    took = _contradict(book, rule, event, against)
    mark = session_mark(event.session) if event.session else None
    # A session counts once towards a rule.
    counts = revived or mark not in rule.get("sessions", ())
    # `rules reinforce` adds its step and no more; saying the rule is worth a stated rule's start.
    is_said = event.source == CORRECTION and "step" not in event.data
    first_stated = is_said and not rule.get("stated")
    # What an agent inferred from a person's words is stated once they say it in another session.
    inferred = book.version > 1 and bool(rule.get("inferred"))
    source = event.source
    if inferred and source == INFERRED and counts and not revived:
        source, first_stated = CORRECTION, True
    if not (counts or took or first_stated):
        return
    after = before + (policy.rule_reinforcement if counts else 0)
    after = min(after, max(before, policy.rule_max_confidence))
    if revived or first_stated:
        start = policy.rule_start_competitor if took else numbers.starting(source, policy)
        after = start if revived else max(after, start)
    unheld = source == INFERRED and bool(rule.get("held"))
    if unheld:
        after = max(after, numbers.starting(source, policy))
    was = record.as_rule({name: rule.get(name, False) for name in _UNDOABLE})
    if inferred or unheld:
        was["inferred"], rule["inferred"] = inferred, source != CORRECTION
        rule["held"] = False
    rule["last_signal"] = {"event": event.id, "was": was, "took": took}
    numbers.renew(rule, after, event.at)
    rule["last_reinforced"] = max(rule["last_reinforced"], event.ts, key=clock.order)
    rule["reinforcement_count"] += counts
    rule["removed"] = False
    if source == CORRECTION:
        rule.update({"stated": rule.get("stated") or first_stated or revived, "held": False})
    if mark and counts:
        rule["sessions"] = [*rule.get("sessions", ()), mark][-_SESSIONS_KEPT:]
    if rule["project"] == policy.project(event.project):
        include(rule, "authors", event.contributor)


def _contradict(book: RuleBook, rule: Rule, event: RuleEvent, names: list[str]) -> dict[str, float]:
    """Weaken the rules that `rule` speaks against, and return what each one lost."""
    took: dict[str, float] = {}
    if event.source in (SUGGESTION, IMPORT):
        return took
    for older in map(book.find, names):
        if older is None or older is rule or older["id"] in took:
            continue
        if not (numbers.is_archived(older, event.at, book.policy) or is_exception(rule, older)):
            loss = _loss(book, older, event)
            took[older["id"]] = numbers.shift(older, -loss, event.at, book.policy)
            older["contradictions"] = older.get("contradictions", 0) + 1
            older["revision"] = max(older.get("revision", 0), event.sequence)
            older["last_signal"] = {}
            exclude(older, "overrides", rule["id"])
            include(rule, "overrides", older["id"])
    return took


def _loss(book: RuleBook, rule: Rule, event: RuleEvent) -> float:
    """What a contradiction costs a rule. It never archives a teammate's, or another project's."""
    policy = book.policy
    if book.protects(rule):
        return 0
    is_foreign = book.version > 2 and rule["project"] != policy.project(event.project)
    if is_foreign or book.other_authors(rule, event.contributor):
        spare = numbers.confidence_at(rule, event.at, policy) - policy.rule_archive_below
        return min(policy.rule_contradiction, spare)
    return policy.rule_contradiction


def _edit(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    if not event.forgotten and not (book.protects(rule) and event.words["rule"] == FORGOTTEN):
        kept = _left_alone(book, rule, event) if book.version > 1 else ()
        words = {**_CLEARED, **event.words}
        rule.update(record.as_rule({name: words[name] for name in words if name not in kept}))
    if event.data.get("reworded"):
        if book.version == 1:
            rule["authors"] = []
        include(rule, "authors", event.contributor)
    if fingerprint := event.data.get("fingerprint"):
        rule["imported"] = str(fingerprint)


def _left_alone(book: RuleBook, rule: Rule, event: RuleEvent) -> set[str]:
    """What the edit did not change, and what a person has since changed in the rule's file."""
    kept, seen = set(record.WORDS).difference(event.changed()), event.data.get("seen")
    # With no other event since, only a hand edit can have moved a field.
    if isinstance(seen, dict) and event.data.get("seen_revision") == rule.get("revision"):
        moved = [name for name in seen if seen[name] != record.mark(rule, name)]
        # Or the event's author saw a hand edit that has not come here yet.
        if moved and "path" in rule and book.edited_since(rule["path"], event.at):
            kept.update(moved)
    return kept


def _extend(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    """A long body comes in parts. Each says where it starts, so a second copy adds nothing."""
    length = len(rule.get("body", ""))
    too_long = book.protects(rule) and length > _LONGEST_PROTECTED_BODY
    if length == event.data.get("at") and not too_long:
        rule["body"] = rule.get("body", "") + event.words.get("body", "")


def _confirm(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    """A person keeps a rule in `rules review`. It is then worth at least an approving remark."""
    current = numbers.confidence_at(rule, event.at, book.policy)
    least = book.policy.rule_start_approved
    if rule.get("inferred") and book.version > 1:  # They said it, and now say that they meant it.
        least = book.policy.rule_start_stated
        rule.update({"inferred": False, "stated": True})
    numbers.renew(rule, max(current, least), event.at)
    for older in filter(None, map(book.find, event.against if book.version > 2 else ())):
        # The older one stands in every other project, so it gets back what it lost.
        include(rule, "exception_to", older["id"])
        if lost := rule.get("last_signal", {}).get("took", {}).get(older["id"]):
            numbers.shift(older, lost, event.at, book.policy)
    rule.update({"held": False, "last_signal": {}})
    include(rule, "authors", event.contributor)


def _remove(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    if book.protects(rule):
        rule["removal_asked"] = True
    elif others := book.other_authors(rule, event.contributor):
        rule["authors"] = others
    else:
        rule.update({"removed": "removed", "last_signal": {}})


def _restore(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    if numbers.is_archived(rule, event.at, book.policy):
        current = numbers.confidence_at(rule, event.at, book.policy)
        numbers.renew(rule, max(current, book.policy.rule_archive_below), event.at)
        rule["removed"] = False
    if book.version > 1:
        rule["removal_asked"] = False
    if book.other_authors(rule, event.contributor):
        include(rule, "authors", event.contributor)


def _allow(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    """The rules do not conflict after all."""
    for other in filter(None, map(book.find, event.against)):
        exclude(rule, "overrides", other["id"])
        exclude(other, "overrides", rule["id"])


def _undo(book: RuleBook, rule: Rule, event: RuleEvent) -> None:
    last = rule.get("last_signal")
    if not last or last["event"] != event.data.get("event"):
        return
    others = book.other_authors(rule, event.contributor)
    if others and not book.protects(rule) and (last.get("added") or others == rule["authors"]):
        rule["authors"] = others  # The signal may be a teammate's, and so it stands.
        return
    if book.protects(rule):
        rule["removal_asked"] = bool(last.get("added") or rule.get("removal_asked"))
    else:
        rule.update(last.get("was") or {"removed": "removed"})
    rule["last_signal"] = {}
    for name, amount in last["took"].items():
        exclude(rule, "overrides", name)
        if older := book.find(name):
            numbers.shift(older, amount, event.at, book.policy)


_CHANGES: dict[str, Callable[[RuleBook, Rule, RuleEvent], None]] = {
    "reinforce": lambda book, rule, event: _reinforce(book, rule, event, event.against),
    "edit": _edit,
    "extend": _extend,
    "confirm": _confirm,
    "remove": _remove,
    "restore": _restore,
    "allow": _allow,
    "undo": _undo,
}
