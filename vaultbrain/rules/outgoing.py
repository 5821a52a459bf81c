"""Which of a clone's events on rules may go into a commit or onto a feed branch.

A rule that is held, or was taken back before the vault had it, is withheld on this clone with all
that was said of it. That is decided anew each time, so it goes out once a person keeps or restores
it, and its undo follows it if the curator took it in meanwhile. Of a rule that the vault has, the
removal goes out, and the edits before it are withheld.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

from vaultbrain.records import layout
from vaultbrain.records.events import Event, as_event, scanned
from vaultbrain.records.rule import SUGGESTION
from vaultbrain.rules import files
from vaultbrain.rules.book import RuleBook
from vaultbrain.rules.fold import RuleEvent, fold, in_order
from vaultbrain.store import feed
from vaultbrain.store.commits import Tree
from vaultbrain.store.spool import Sealer, write_parcel

_EDITS = ("edit", "extend")


def shareable(sealer: Sealer, vault: Tree, waiting: list[Event]) -> list[Event]:
    """Return those of the waiting and withheld events that may be added to `vault`."""
    location = sealer.location
    earlier = {event["id"]: scanned(event) for event in feed.withheld(location)}
    events = {event["id"]: event for event in waiting} | earlier
    if not (on_rules := in_order(events.values())):
        return waiting
    stories = defaultdict(list)
    for event in on_rules:
        stories[event.rule].append(event)
    filed = {layout.stem(path): path for path in vault.paths(layout.RULES)}
    stored = (files.read(vault, filed[name]) for name in stories if name in filed)
    book = RuleBook(filter(None, stored), sealer.policy)
    fold(book, events.values())
    # A vault that stays on this machine archives a removed rule, and records each wording.
    travels = sealer.policy.mode == "team" or vault.repo.remote() is not None
    staying = []
    for name, story in stories.items():
        rule = book.rules.get(name, {})
        is_gone = bool(rule.get("removed") or rule.get("removal_asked"))
        if name in filed:
            unsent = _edits_taken_back(story, earlier, is_gone) if travels else []
        else:
            undone = [each.data.get("event") for each in story if each.op == "undo"]
            is_undone = any(each.op == "add" and each.id in undone for each in story)
            unsent = story if rule.get("held") or (is_gone and (travels or is_undone)) else []
        staying += [events.pop(each.id) for each in unsent]
        if travels or story[0].source == SUGGESTION:
            going = [each for each in story if each.id in events]
            events |= {each["id"]: each for each in _in_last_words(going, events)}
    if not sealer.dry_run:
        feed.withhold(location, (e for e in staying if e["id"] not in earlier))
        if released := [events[name] for name in earlier if name in events]:
            write_parcel(location, released)
            feed.drop_withheld(location, released)
    return list(events.values())


def _edits_taken_back(
    story: list[RuleEvent], withheld: Collection[str], is_gone: bool
) -> list[RuleEvent]:
    """The edits of a rule that the vault has, if their author has since removed that rule."""
    is_taken_back = False
    for each in story:
        if each.op == "remove" or (each.op == "undo" and is_gone):
            is_taken_back = True
        elif each.id in withheld:  # The removal has gone out, and these have stayed.
            is_taken_back = each.op in _EDITS
        elif each.op in ("restore", "reinforce", "confirm") or (each.op == "edit" and not is_gone):
            is_taken_back = False
    return [each for each in story if is_taken_back and each.op in _EDITS]


def _in_last_words(story: list[RuleEvent], events: dict[str, Event]) -> Iterator[Event]:
    """One rule's events, less the words that a later one replaced or took back."""
    sentence = None
    replaced: set[str] = set()
    undone: list[object] = []
    is_removed = None
    for each in reversed(story):
        event = events[each.id]
        text: Any = event.get("text", {})
        if each.forgotten or not isinstance(text, dict):
            continue
        if each.op == "reinforce" and (each.id in undone or is_removed):
            text = {}
        last = {name: words for name, words in text.items() if name not in replaced - {"rule"}}
        if sentence and "rule" in last:
            last["rule"] = sentence
        if last != event.get("text", {}):
            yield as_event(event | {"text": last})
        if each.op == "edit":
            replaced.update(each.changed())
            sentence = sentence or (last["rule"] if "rule" in replaced else None)
        elif each.op == "undo":
            undone.append(each.data.get("event"))
        elif each.op in ("remove", "restore", "reinforce") and is_removed is None:
            is_removed = each.op == "remove"
