"""The rules as they stand now: the committed files, with this clone's new events folded on top.

Personal and withheld rules have no files, only events that stay on this machine.
"""

from collections.abc import Collection
from contextlib import suppress

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions
from vaultbrain.records import rule as record
from vaultbrain.records.events import Event
from vaultbrain.records.rule import Rule
from vaultbrain.records.withdrawals import holds
from vaultbrain.rules.book import SCREEN, RuleBook, include
from vaultbrain.rules.fold import approved_everywhere, fold
from vaultbrain.store import feed, files
from vaultbrain.store.location import personal_file
from vaultbrain.store.reader import Reader


def shared_book(reader: Reader, project: str | None = None) -> RuleBook:
    """Given a project, only its own and the promoted rules are sure to be in the book."""
    policy, shelves = reader.policy, None
    if project is not None:
        shelves = [project, "*", *(a for a, p in policy.project_aliases.items() if p == project)]
    stored = (record.from_file(*row) for row in reader.records("rule", shelves=shelves))
    rules, screen = filter(None, stored), SCREEN.get()
    book = RuleBook(map(screen, rules) if screen else rules, policy)
    applied = fold(book, unfiled_events(reader))
    # The heartbeat will record these approvals; readers need not wait for it.
    for name, when in approved_everywhere(book, applied).items():
        _reach_everywhere(book.rules[name], when)
        book.rules[name]["promoted"] = True
    for tombstone in reader.pending(actions.FORGET):
        names = tombstone["data"].get("rules") if isinstance(tombstone.get("data"), dict) else None
        for name in names if isinstance(names, list) else ():
            book.forget(str(name))
    book.refresh(reader.now)
    return book


def personal_book(reader: Reader) -> RuleBook:
    book = RuleBook((), reader.policy)
    for event in fold(book, personal_events(reader)):
        rule = book.rules[event.rule]
        rule["personal"] = True
        if event.op in ("add", "reinforce"):  # It hides a shared rule, and does not weaken it.
            include(rule, "overrides", *(name for name in event.against if name not in book))
        if event.data.get("everywhere"):
            _reach_everywhere(rule, event.ts)
    book.refresh(reader.now)
    return book


def unfiled_events(reader: Reader) -> list[Event]:
    """This clone's uncurated events on shared rules, and those that it withholds."""
    every = (*reader.pending(actions.RULE), *feed.withheld(reader.location))
    return list({event["id"]: event for event in every}.values())


def personal_events(reader: Reader) -> list[Event]:
    found = {}
    for line in (files.read_if_present(personal_file(reader.location)) or b"").splitlines():
        with suppress(InvalidInput):  # A torn line hides none of the others.
            event = feed.read_event(line)
            found[event.get("id")] = event  # Two hooks may both have moved it here.
    return list(found.values())


def private_events(reader: Reader, rule_id: str | None, text: str | None) -> list[Event]:
    """The events of the personal and withheld rules that have this id, or hold this text."""
    events = personal_events(reader) + feed.withheld(reader.location)
    names = {record.named_by(e) for e in events if holds(e, text)} if text else {rule_id}
    return [event for event in events if record.named_by(event) in names]


def all_rules(reader: Reader, archived: bool = False, project: str | None = None) -> list[Rule]:
    books = (shared_book(reader, project), personal_book(reader))
    rules = (rule for book in books for rule in book.every())
    return record.ranked(rule for rule in rules if archived or not rule["archived"])


def rules_of(
    reader: Reader, project: str, stacks: Collection[str] = (), archived: bool = False
) -> list[Rule]:
    """A project's own rules and those promoted to reach it, whoever is told them."""
    project = reader.policy.project(project)
    rules = all_rules(reader, archived, project)
    stacks = stacks or stacks_seen(rules, project)
    return [rule for rule in rules if record.applies(rule, project, stacks)]


def stacks_seen(rules: list[Rule], project: str) -> set[str]:
    """A project that is only named has the stacks that its rules were learned with."""
    own = (rule for rule in rules if rule["project"] == project and not rule.get("imported"))
    return {stack for rule in own for stack in rule.get("stacks", ())}


def find(reader: Reader, name: str) -> tuple[RuleBook, Rule] | None:
    """Look a rule up by its id, or by the six digits that end it."""
    name = name.strip().lower()
    books = (shared_book(reader), personal_book(reader))
    found = [(book, rule) for book in books if (rule := book.find(name))]
    if not found:
        every = ((book, rule) for book in books for rule in book.every())
        found = [(book, rule) for book, rule in every if name in (rule["id"], rule["id"][-6:])]
    if len(found) > 1:
        raise VaultError(f"{name} could be {' or '.join(r['id'] for _, r in found)}; name one")
    return found[0] if found else None


def _reach_everywhere(rule: Rule, when: str) -> None:
    rule["approved"] = {"reach": "universal", "at": when, "words": record.told(rule)}
    rule["scope"] = "universal"
