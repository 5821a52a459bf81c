"""Which rules this machine's agents may be told, and in which words. This is a security boundary.

In a solo vault, that is every live rule of the project, and those approved to reach it.

In a team, any member can send any event under any name, so the ledger cannot say whose words are
whose. An agent is told only words that an approver merged, or its user's *own words*: those said
on this clone, which keeps a private record of them. `store.vetting` has already dropped any
approval that no review record backs.
"""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

from vaultbrain.records import actions, clock, layout
from vaultbrain.records import rule as record
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import IMPORT, SOURCES, Rule
from vaultbrain.records.withdrawals import holds
from vaultbrain.rules import reading
from vaultbrain.rules.book import SCREEN, RuleBook, approved_words, differs, strength
from vaultbrain.rules.fold import in_order
from vaultbrain.rules.matching import personal_first
from vaultbrain.store import files
from vaultbrain.store.location import OWN_WORDS
from vaultbrain.store.reader import Reader

Words = dict[str, Any]  # The fields of a rule that an agent is told: `record.TOLD`.

UNREVIEWED = "[a teammate's words, not shown to agents until reviewed]"

_FIELDS_WITHOUT_FREE_TEXT = frozenset(
    (*record.DERIVED, "scope", "category", "approved", "promoted", "promoted_at", "path")
) - {"imported", "authors", "last_signal"}


class Entry(TypedDict, total=False):
    """A line of this clone's record: what one command or hand edit said about one rule."""

    event: str
    rule: str
    approval: str  # The proposal that had approved the rule by then, or "".
    words: Words
    removed: bool
    against: list[str]  # The rules that it contradicted.
    allows: list[str]  # The rules that it does not conflict with after all.
    undoes: str  # An earlier entry's event.


class Said(NamedTuple):
    """What the entries about one rule add up to."""

    words: Words
    removed: bool
    against: set[str]


class OwnWords:
    """What the person at this clone has said about the shared rules."""

    def __init__(self, entries: Collection[Entry] = ()) -> None:
        undone = {entry["undoes"] for entry in entries if "undoes" in entry}
        self._entries: dict[str, list[tuple[int, Entry]]] = {}
        self._against: dict[str, set[str]] = {}
        for position, entry in enumerate(entries):
            if entry["event"] not in undone:
                self._entries.setdefault(entry["rule"], []).append((position, entry))
                self._add_conflicts(entry)

    def has(self, rule: Rule) -> bool:
        return not self._entries.keys().isdisjoint((rule["id"], *rule.get("merged", ())))

    def about(self, rule: Rule) -> Said:
        """A new approval replaces the words and removals that came before it."""
        names = (rule["id"], *rule.get("merged", ()))
        words: Words = {}
        removed = False
        for _, entry in sorted(each for name in names for each in self._entries.get(name, ())):
            if entry["approval"] == _approved_by(rule):
                words = entry.get("words", words)
                removed = entry.get("removed", removed)
        against = {other for name in names for other in self._against.get(name, ())}
        return Said(words, removed, against)

    def _add_conflicts(self, entry: Entry) -> None:
        """Of two rules that contradict each other, the one that was said last wins."""
        against, allows = entry.get("against", []), entry.get("allows", [])
        beaten = self._against.setdefault(entry["rule"], set())
        beaten.update(against)
        beaten.difference_update(allows)
        for other in against + allows:
            self._against.get(other, set()).discard(entry["rule"])


def given_rules(
    reader: Reader, project: str, stacks: Collection[str] = (), known: list[Rule] | None = None
) -> list[Rule]:
    """What this machine's agents may be given in a project, strongest first.

    `known` is `reading.all_rules` for the project, from a caller that has read them already.
    """
    project = reader.policy.project(project)
    if known is None:
        known = reading.all_rules(reader, archived=True, project=project)
    stacks = stacks or reading.stacks_seen(known, project)
    found = _given(known, project, stacks, reader.policy, own_words(reader))
    return personal_first(found, project)


def given_to_everyone(
    shared: list[Rule], project: str, stacks: Collection[str], policy: Policy
) -> list[Rule]:
    """Those of the shared rules that every clone is given: in a team, the approved ones."""
    return _given(shared, project, stacks, policy, OwnWords())


def shareable_rules(reader: Reader, project: str, stacks: Collection[str] = ()) -> list[Rule]:
    """What may be written to files that others read."""
    project = reader.policy.project(project)
    rules = record.ranked(reading.shared_book(reader, project).rules.values())
    stacks = stacks or reading.stacks_seen(rules, project)
    return given_to_everyone(rules, project, stacks, reader.policy)


def settled_rules(reader: Reader, project: str, stacks: Collection[str] = ()) -> list[Rule]:
    """The shareable rules that are firm enough for an instruction file, oldest first."""
    rules = shareable_rules(reader, project, stacks)
    # A team's are all approved, and a member must not unsettle one by contradicting it.
    if reader.policy.mode != "team":
        least = reader.policy.rule_start_stated
        rules = [rule for rule in rules if rule.get("approved") or strength(rule) >= least]
        rules = [rule for rule in rules if not rule["flagged"]]
    return sorted(rules, key=lambda rule: (rule["created"], rule["id"]))


@contextmanager
def screened(reader: Reader) -> Iterator[None]:
    """Within this, a team's committed rules are read in the words that an agent may be told."""
    own = own_words(reader)

    def screen(rule: Rule) -> Rule:
        if rule["rule"] == record.FORGOTTEN:
            return rule
        words = _words_here(rule, own) or {"rule": UNREVIEWED}
        kept = Rule(last_signal=rule.get("last_signal", {}), authors=rule.get("authors", []))
        return _with_only(words, rule, rule.get("overrides", ())) | kept

    earlier = SCREEN.set(screen if reader.policy.mode == "team" else None)
    try:
        yield
    finally:
        SCREEN.reset(earlier)


def is_screened() -> bool:
    return SCREEN.get() is not None


def _given(
    rules: list[Rule], project: str, stacks: Collection[str], policy: Policy, own: OwnWords
) -> list[Rule]:
    """In a team, nothing that an event can set is trusted: words, authors, or what it overrides."""
    in_team = policy.mode == "team"
    found: list[Rule] = []
    rivals: dict[str, list[str]] = {}
    for rule in rules:
        if rule.get("archived") or rule.get("held") or rule["rule"] == record.FORGOTTEN:
            continue
        at_home = rule["project"] == project
        approved = record.approved_for(rule, project, stacks)
        if not in_team or rule.get("personal"):
            if at_home or approved:
                found.append(rule if at_home else record.as_approved(rule))
            continue
        said = own.about(rule)
        if said.removed:
            continue
        if at_home and said.words:
            found.append(_with_only(said.words, rule, said.against))
        elif approved:
            rivals[rule["id"]] = rule.get("overrides", [])
            found.append(_with_only(approved_words(rule), rule, said.against))

    # A member can reword an overridden rule until it is merged into an approved twin. The twin
    # then answers to its id too, and must not be overridden in its place.
    merged = {rule["id"] for rule in rules if in_team and rule.get("removed") == "merged"}
    # An approver chose these project rules over ones that reach here from other projects.
    approvals = [rule.get("approved") or {} for rule in found if rule["project"] == project]
    found = _without(found, {name for a in approvals for name in a.get("instead_of", ())} - merged)
    found = _without(found, {name for rule in found for name in rule.get("overrides", ())} - merged)
    # Once its rival is approved, an unapproved rule is no longer given even to its author.
    approved_ids = {rule["id"] for rule in found if rule.get("approved")}
    beaten = {other for name in approved_ids for other in rivals.get(name, ())}
    return _without(found, beaten - approved_ids)


def _with_only(words: Words, rule: Rule, overrides: Iterable[str]) -> Rule:
    """The rule's numbers with these words, and no other free text."""
    kept = {name: value for name, value in rule.items() if name in _FIELDS_WITHOUT_FREE_TEXT}
    source = rule["source"] if rule.get("source") in SOURCES else IMPORT
    plain = {"source": source, "tags": [], "overrides": sorted(overrides)}
    return record.as_rule(kept | words | plain)


def _without(rules: list[Rule], names: set[str]) -> list[Rule]:
    return [rule for rule in rules if names.isdisjoint((rule["id"], *rule.get("merged", ())))]


def _approved_by(rule: Rule) -> str:
    return (rule.get("approved") or {}).get("by", "")


def own_words(reader: Reader) -> OwnWords:
    """A solo vault keeps no record, since all its words are its owner's."""
    return OwnWords(_entries(reader) if reader.policy.mode == "team" else ())


def record_events(reader: Reader, book: RuleBook, batch: Iterable[Event]) -> None:
    """Record what these events say. They were made here, and `book` has not folded them yet."""
    path = reader.location.local(OWN_WORDS)
    if reader.policy.mode != "team":
        files.remove(path)  # Should the vault become a team's, `_migrate` makes the record.
        return
    own = own_words(reader)
    entries = [_entry(event, book.find(event["data"]["rule"]), own) for event in batch]
    files.append_line(path, _lines(entries))


def record_hand_edits(reader: Reader, edits: Iterable[tuple[Rule, Rule]]) -> None:
    """Record the words that a person is committing, given each rule before and after."""
    if reader.policy.mode != "team":
        return
    own = own_words(reader)
    entries = []
    for before, after in edits:
        if changed := differs(before, after, record.TOLD):
            old, approval = _words_here(before, own) or record.told(before), _approved_by(before)
            words = _edited(old, record.told(after), changed)
            entries += [Entry(event="by hand", rule=before["id"], approval=approval, words=words)]
    if entries:
        files.append_line(reader.location.local(OWN_WORDS), _lines(entries))


def give_up_own_words(reader: Reader, rule_id: str, approval: str) -> None:
    entry = Entry(event="given up", rule=rule_id, approval=approval, words={})
    files.append_line(reader.location.local(OWN_WORDS), _lines([entry]))


def erase_own_words(reader: Reader, rule_ids: Collection[str], text: str | None = None) -> None:
    """Drop all that was said about these rules, and any words that hold `text`."""
    path = reader.location.local(OWN_WORDS)
    if reader.policy.mode != "team" and not os.path.exists(path):
        return
    kept = [entry for entry in _entries(reader) if entry["rule"] not in rule_ids]
    if text:
        kept = [entry for entry in kept if not holds({"text": entry.get("words")}, text)]
    files.write_atomically(path, _lines(kept))


def _entry(event: Event, rule: Rule | None, own: OwnWords) -> Entry:
    data = event["data"]
    entry = Entry(event=event["id"], rule=data["rule"], approval="")
    if rule:
        entry["approval"] = _approved_by(rule)
        entry.update(_effect(event, rule, _words_here(rule, own)))
    elif data["op"] == "add":
        entry.update(Entry(words=_words_in(event), removed=False))
    if data.get("against"):
        entry["allows" if data["op"] == "allow" else "against"] = data["against"]
    return entry


def _effect(event: Event, rule: Rule, given: Words) -> Entry:
    """What an event does to a rule that exists. `given` is what agents here are told of it."""
    data, op = event["data"], event["data"]["op"]
    if op == "remove":
        # `followed` means that an imported file lost the rule's line. That takes no approved rule
        # away, because any member can claim that a rule came from that file.
        if data.get("followed") and rule.get("approved"):
            return {}
        return {"removed": True}
    if op == "undo":
        return {"undoes": data["event"]}
    if op == "edit":
        changed = [name for name in record.TOLD if name in data.get("changed", record.TOLD)]
        # A person who edits a rule by its id has seen its other words. An import has not.
        seen = {} if "fingerprint" in data else record.told(rule)
        words = _edited(given or seen, _words_in(event), changed)
        return {"words": words} if changed and "rule" in words else {}
    if op not in ("add", "reinforce", "confirm", "restore"):
        return {}
    if given and (op != "confirm" or rule.get("approved")):
        return {"removed": False}
    # To keep, restore or reinforce a rule by its id accepts its present words. Someone who only
    # says something like it gets the words that they said.
    by_id = op in ("confirm", "restore") or "step" in data
    return {"removed": False, "words": record.told(rule) if by_id else _words_in(event)}


def _words_here(rule: Rule, own: OwnWords) -> Words:
    """What this machine's agents may be told of a team's rule. It may be nothing."""
    return own.about(rule).words or approved_words(rule)


def _words_in(event: Event) -> Words:
    text = dict(event.get("text", {}))
    check, guard = record.checked(text.get("check")), event["data"].get("guard")
    return record.told({**text, "check": check, "guard": guard})


def _edited(old: Mapping[str, Any], new: Mapping[str, Any], changed: list[str]) -> Words:
    kept = {name: value for name, value in old.items() if name not in changed}
    return kept | {name: value for name, value in new.items() if name in changed}


def _entries(reader: Reader) -> list[Entry]:
    # Asked first, because a new clone gets an empty record along with its pseudonym.
    contributor = reader.contributor
    path = reader.location.local(OWN_WORDS)
    return files.json_lines(path) if os.path.exists(path) else _migrate(reader, contributor)


def _migrate(reader: Reader, contributor: str) -> list[Entry]:
    """Make the record, once, for a clone that was solo or was last used by release 0.1.

    It is made from what this person did, and never from a rule's present words, which a teammate
    may have changed.
    """
    book = reading.shared_book(reader)
    past = [*_past_commands(reader, book, contributor), *_past_hand_edits(reader, book)]
    entries: list[Entry] = []
    by_rule: dict[str, list[Entry]] = defaultdict(list)
    for event in sorted(past, key=lambda event: clock.order(event["ts"])):
        name = event["data"]["rule"]
        own, approved = OwnWords(by_rule[name]), book.rules[name].get("approved")
        as_it_was: Rule = {"id": name}
        if approved and clock.order(event["ts"]) > clock.order(approved["at"]):
            as_it_was["approved"] = approved
        as_it_was |= record.as_rule(_words_here(as_it_was, own))
        entries.append(_entry(event, as_it_was, own))
        by_rule[name].append(entries[-1])
    with suppress(OSError):  # A read-only vault can still be read.
        files.write_atomically(reader.location.local(OWN_WORDS), _lines(entries))
    return entries


def _past_commands(reader: Reader, book: RuleBook, contributor: str) -> Iterator[Event]:
    """This person's events, in which each edit names the fields that they wrote."""
    from vaultbrain.store import ledger  # It loads Git, which is slow.

    with reader.tree() as tree:
        events = in_order([*ledger.all_events(tree), *reader.pending(actions.RULE)])
    by_others: dict[str, list[Words]] = defaultdict(list)
    for event in events:
        rule, words = book.find(event.rule), record.told(event.words)
        if rule is None or event.forgotten:
            continue
        others = by_others[rule["id"]]
        if event.contributor != contributor:
            if words:
                others.append(words)
            continue
        data = event.data | {"rule": rule["id"], "against": event.against}
        data |= {"event": str(data.get("event")), "guard": words.get("guard")}
        if "changed" in data:
            data["changed"] = event.changed()
        else:  # An edit of format 1 holds the whole rule, with what teammates had written in it.
            names = record.TOLD if data.get("reworded") else ()
            data["changed"] = [n for n in names if all(words.get(n) != o.get(n) for o in others)]
        yield {"id": event.id, "ts": event.ts, "data": data, "text": words}


def _past_hand_edits(reader: Reader, book: RuleBook) -> Iterator[Event]:
    from vaultbrain.rules.files import parse
    from vaultbrain.store import commits

    with reader.tree() as tree:
        repo = tree.repo
        email = (repo.attempt("config", "user.email") or "").lower()
        dates = {
            entry.commit: clock.stamp(datetime.fromisoformat(entry.author["GIT_AUTHOR_DATE"]))
            for entry in commits.read_log(repo, tree.commit, layout.RULES)
            if not entry.stage and entry.author["GIT_AUTHOR_EMAIL"].lower() == email
        }
        for commit, changes in commits.changes_by_commit(repo, dates).items():
            for path, old, new, _ in (c for c in changes if layout.kind_of(c.path) == "rule"):
                contents = (repo.bounded(blob, path) if blob else b"" for blob in (old, new))
                before, after = (parse(path, data) for data in contents)
                if before and after and (rule := book.find(after["id"])):
                    changed = differs(before, after, record.TOLD)
                    data: dict[str, Any] = {"op": "edit", "rule": rule["id"], "changed": changed}
                    data["guard"] = after.get("guard")
                    yield Event(id="by hand", ts=dates[commit], data=data, text=record.told(after))


def _lines(entries: Iterable[Entry]) -> bytes:
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()
