"""Changing a rule: the events that say how, sent to where that rule lives."""

import json
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from vaultbrain.checks.soundness import require_sound
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions, clock, events, layout
from vaultbrain.records import rule as record
from vaultbrain.records.digest import digest
from vaultbrain.records.events import Event
from vaultbrain.records.redaction import redact, scrub
from vaultbrain.records.rule import CORRECTION, SUGGESTION, Rule
from vaultbrain.records.text import one_line
from vaultbrain.records.withdrawals import Withdrawals
from vaultbrain.rules import reading, visibility
from vaultbrain.rules.book import RuleBook, may_be_exception
from vaultbrain.rules.fold import fold
from vaultbrain.rules.matching import guess_category
from vaultbrain.store import feed, files
from vaultbrain.store.checkouts import GitConfig
from vaultbrain.store.local_state import Notes
from vaultbrain.store.location import personal_file
from vaultbrain.store.reader import Reader, capture_events

Words = Mapping[str, Any]  # Some of a rule's fields.

_PART = 8000  # Characters, each of which may take six bytes.
_LONGEST_QUOTE = 500
_OWN_TEXT = ("rule", "trigger", "body", "tags", "paths", "check", "extra", "source")
_FREE_TEXT = (*_OWN_TEXT, *record.PROVENANCE)


class Forgotten(InvalidInput):
    """The words are under a tombstone."""


class NamedRule:
    """A rule that a person names by its id. Each change returns the rule as it then stands."""

    def __init__(self, reader: Reader, name: str) -> None:
        if (found := reading.find(reader, name)) is None:
            raise VaultError(f"there is no rule {one_line(name)!r}; see `vaultbrain rules list`")
        self.reader, (self.book, self.rule) = reader, found
        self.id, self.is_personal = self.rule["id"], bool(self.rule.get("personal"))
        if self.rule["rule"] == record.FORGOTTEN:
            raise VaultError(f"{self.id} was forgotten; add it again if it still holds")

    def reinforce(self, session: str | None = None) -> Rule:
        self.must_be_living()
        return self._do("reinforce", source=CORRECTION, step=True, session=session)

    def edit(self, changes: Words) -> Rule:
        """Only these fields change, whatever happens to the others before the next heartbeat."""
        if self.id not in self.book:
            self.must_be_living()
        if changes.get("check") or changes.get("paths") or changes.get("guard"):
            require_sound({**self.rule, **changes})
        reworded = not changes.keys().isdisjoint(record.TOLD)
        marks = {name: record.mark(self.rule, name) for name in changes}
        seen = {"seen": marks, "seen_revision": self.rule.get("revision", 0)}
        return self._record(edit(self.rule, changes, changed=changes, reworded=reworded, **seen))

    def keep(self) -> Rule:
        """Stand by the rule, and remove its rivals. Another project's gives way here alone."""
        self.must_be_living()
        rivals = [self.book.rules[name] for name in self.rule["conflicts_with"]]
        foreign = [rival["id"] for rival in rivals if may_be_exception(self.rule, rival)]
        rivals = [rival for rival in rivals if rival["id"] not in foreign]
        for rival in rivals:
            self._do("remove", rival["id"])
        # A teammate's rule is not this person's to remove, so both go on to the reviewer.
        if spared := [rival["id"] for rival in rivals if not rival.get("approved")]:
            self._do("allow", against=spared)
        return self._do("confirm", against=foreign)

    def keep_both(self) -> Rule:
        if not self.rule["conflicts_with"]:
            raise VaultError(f"{self.id} conflicts with no rule; see `vaultbrain rules review`")
        return self._do("allow", against=self.rule["conflicts_with"])

    def remove(self) -> Rule:
        return self.rule if self.rule.get("removed") else self._do("remove")

    def restore(self) -> Rule:
        if self.id not in self.book:  # It was retracted, so whoever restores it states it anew.
            words = {name: value for name in record.WORDS if (value := self.rule.get(name))}
            project = self.rule["project"]
            self._record(worded("add", self.id, project, words, source=CORRECTION, distinct=True))
            return self.book.rules[self.id]
        removed_here = visibility.own_words(self.reader).about(self.rule).removed
        if not (self.rule["archived"] or self.rule.get("removal_asked") or removed_here):
            raise VaultError(f"{self.id} is not archived")
        return self._do("restore")

    def undo(self) -> Rule:
        if not (last := self.rule.get("last_signal")):
            cure = f"`vaultbrain rules remove {self.id}` drops it"
            raise VaultError(f"{self.id} has nothing left to undo; {cure}")
        return self._do("undo", event=last["event"])

    def must_be_living(self) -> None:
        if self.rule["archived"]:
            raise VaultError(f"{self.id} is archived; `vaultbrain rules restore {self.id}` first")

    def _do(self, op: str, other: str | None = None, **data: Any) -> Rule:
        return self._record([event(op, other or self.id, self.rule["project"], **data)])

    def _record(self, batch: list[Event]) -> Rule:
        if self.rule["rule"] == visibility.UNREVIEWED:
            reason = f"{self.id} is a teammate's, and waits for review"
            raise VaultError(f"{reason}; only a person may act on it")
        submit(self.reader, self.book, batch, self.is_personal)
        return self.rule


def remove_all(reader: Reader, rules: list[Rule]) -> list[Rule]:
    """Remove many rules at once, and return them as they then stand."""
    removed = []
    for is_personal in {bool(rule.get("personal")) for rule in rules}:
        book = reading.personal_book(reader) if is_personal else reading.shared_book(reader)
        its = [book.rules[rule["id"]] for rule in rules if rule["id"] in book.rules]
        batch = [event("remove", rule["id"], rule["project"]) for rule in its]
        submit(reader, book, batch, is_personal)
        removed += its
    return removed


def event(op: str, rule_id: str, project: str, words: Words | None = None, /, **data: Any) -> Event:
    """All free text goes under `text`, where `forget` can blank it."""
    words = words or {}
    data["guard"] = bool(words.get("guard"))
    written = record.WORDS if op == "add" else data.get("changed", ())
    if "scope" in written:
        data["scope"] = words.get("scope") or "project"
    if "category" in written:
        data["category"] = words.get("category") or guess_category(words["rule"])
    return {
        "action": actions.RULE,
        "project": project,
        "stacks": list(words.get("stacks", ())),
        "session": data.pop("session", None),
        "data": {"op": op, "rule": rule_id} | {k: v for k, v in data.items() if _is_set(v)},
        "text": {name: words[name] for name in _FREE_TEXT if _is_set(words.get(name))},
    }


def worded(op: str, rule_id: str, project: str, words: Words, **data: Any) -> list[Event]:
    """The events that add or edit a rule. A body may be longer than one event can be."""
    body = scrub(words.get("body", ""))
    first, *rest = [scrub(body[at : at + _PART]) for at in range(0, len(body), _PART)] or [""]
    batch, at = [event(op, rule_id, project, {**words, "body": first}, **data)], len(first)
    for part in rest:
        batch.append(event("extend", rule_id, project, {"body": part}, at=at))
        at += len(part)
    return batch


def edit(rule: Rule, words: Words, changed: Iterable[str], **data: Any) -> list[Event]:
    """The events that give the `changed` fields their values in `words`, and leave the rest.

    Every edit holds a sentence, changed or not: the format requires one.
    """
    names = sorted(changed) or ["rule"]
    unchanged = set(record.WORDS) - {"rule", *names}
    written = {name: value for name, value in words.items() if name not in unchanged}
    written.setdefault("rule", rule["rule"])
    return worded("edit", rule["id"], rule["project"], written, changed=names, **data)


def submit(reader: Reader, book: RuleBook, batch: list[Event], is_personal: bool = False) -> None:
    """Record the events, and bring the book up to date with them."""
    first = 1 + max((rule.get("revision", 0) for rule in book.rules.values()), default=0)
    # One person's two clones may do the same thing at the same instant, and both count.
    root, common_dir = reader.location.root, reader.location.common_dir
    clone = {"clone": digest(root)[:8]} if GitConfig(root, common_dir).remotes() else {}
    for number, each in enumerate(batch, first):
        each["data"] |= {"sequence": number} | clone
    if is_personal:
        now = clock.stamp(reader.now)
        taken = [events.identified(feed.checked(each), now, "personal") for each in batch]
        files.append_line(personal_file(reader.location), feed.dump(taken))
    else:
        check_project(reader, batch[0]["project"])
        check_not_forgotten(tombstones(reader), batch[0], clock.stamp(reader.now))
        if _is_held(book, batch):
            taken = [reader.identified(feed.checked(each)) for each in batch]
            feed.withhold(reader.location, taken)
        else:
            taken = capture_events(reader, batch)
        visibility.record_events(reader, book, taken)
    fold(book, taken)
    book.refresh(reader.now)
    undone = (book.find(each["data"]["rule"]) for each in taken if each["data"]["op"] == "undo")
    for rule in undone:
        if rule and rule.get("removed") and not (is_personal or "path" in rule):
            _take_out_of_spool(reader, rule["id"])


def _is_held(book: RuleBook, batch: list[Event]) -> bool:
    """Whether the events word a rule that nobody has kept yet."""
    data = batch[0]["data"]
    rule = book.find(data["rule"]) or {}
    rewords = all(each["data"]["op"] in ("edit", "extend") for each in batch)
    is_one_rule = all(each["data"]["rule"] == data["rule"] for each in batch)
    is_withheld = bool(rule.get("held")) and "path" not in rule
    return is_one_rule and (data.get("source") == SUGGESTION or (rewords and is_withheld))


def _take_out_of_spool(reader: Reader, rule_id: str) -> None:
    """Others may be appending, so each line loses its words and keeps its length."""
    about = [e for e in reader.pending(actions.RULE) if record.named_by(e) == rule_id]
    with suppress(FileNotFoundError), open(reader.location.spool, "r+b") as spool:
        written = spool.read()
        for each in (each for each in about if each.get("text")):
            line = feed.dump([each]).rstrip()
            if (start := written.find(line)) >= 0:
                feed.withhold(reader.location, [each])
                wordless = {name: value for name, value in each.items() if name != "text"}
                spool.seek(start)
                spool.write(feed.dump([wordless]).rstrip().ljust(len(line)))


def erase_private(reader: Reader, rule_ids: Collection[str]) -> None:
    """Erase personal and withheld rules. They need no tombstone, since nobody else has them."""
    location, personal = reader.location, reading.personal_events(reader)
    if (kept := [e for e in personal if record.named_by(e) not in rule_ids]) != personal:
        files.write_atomically(personal_file(location), feed.dump(kept))
    if named := [e for e in feed.withheld(location) if record.named_by(e) in rule_ids]:
        feed.drop_withheld(location, named)
        visibility.erase_own_words(reader, rule_ids)


def keep_quote(rule_id: str, quote: str, now: datetime) -> None:
    """Keep the person's own words behind a rule for `why`, on this machine only."""
    said = one_line(redact(quote))[:_LONGEST_QUOTE]
    Notes("quote").add({"rule": rule_id, "day": f"{now:%Y-%m-%d}", "quote": said})


def tombstones(reader: Reader) -> Withdrawals:
    """Read from the checkout, so that a hook need not start Git."""
    written = files.read_if_present(reader.location.file(layout.VAULT_STATE))
    try:
        state = json.loads(written or b"{}")
    except ValueError:
        state = {}
    withdrawals = Withdrawals(state.get("withdrawals"))
    withdrawals.take(reader.pending(actions.FORGET))
    return withdrawals


def check_not_forgotten(withdrawals: Withdrawals, made: Event, stamp: str) -> None:
    """Intake would blank it, so say now that it cannot be kept."""
    if made["text"] and withdrawals.forgets(made | {"ts": stamp}):
        raise Forgotten("these very words were erased by `vaultbrain forget`; reword the rule")


def check_project(reader: Reader, project: str) -> None:
    if refusal := reader.policy.refusal(actions.RULE, project):
        raise VaultError(f"{refusal}; change that file, or keep the rule with --personal")


def _is_set(value: object) -> bool:
    return value is not False and value not in (None, "", [], {}, ())
