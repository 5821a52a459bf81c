"""This clone's own record of what was said about shared rules. It never leaves the machine."""

from __future__ import annotations

import json
import os

from vaultbrain.learning.rules.stances import Stances, approval_of
from vaultbrain.records import rule as record
from vaultbrain.store import files
from vaultbrain.store.contributor import OWN_WORDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable
    from typing import Any

    from vaultbrain.learning.rules.book import RuleBook
    from vaultbrain.learning.rules.stances import Deed, Stance
    from vaultbrain.records.events import Event
    from vaultbrain.records.rule import Rule
    from vaultbrain.store.reader import Reader


def stances(reader: Reader) -> Stances:
    return Stances(_deeds(reader))


def note(reader: Reader, book: RuleBook, batch: Iterable[Event]) -> None:
    """Keep what these events say. They were made here, and `book` has not folded them yet."""
    if reader.policy.mode != "team":
        files.remove(reader.location.local(OWN_WORDS))  # `_start` makes one if a team forms.
        return
    known, deeds = stances(reader), []
    for event in batch:
        data = event["data"]
        deed: Deed = {"event": event["id"], "rule": data["rule"], "approval": ""}
        if rule := book.find(data["rule"]):
            deed |= {"approval": approval_of(rule)} | _said(event, rule, known.on(rule))
        elif data["op"] == "add":
            deed |= {"words": _told(event), "removed": False}
        if data.get("against"):
            deed["allows" if data["op"] == "allow" else "against"] = data["against"]
        deeds.append(deed)
    files.append_line(reader.location.local(OWN_WORDS), _lines(deeds))


def erase(reader: Reader, rule_ids: Collection[str], text: str | None = None) -> None:
    """Drop all that was said about these rules, and any words that hold `text`."""
    from vaultbrain.learning.withdrawal import holds

    if os.path.exists(path := reader.location.local(OWN_WORDS)):
        others = (deed for deed in _deeds(reader) if deed["rule"] not in rule_ids)
        kept = (deed for deed in others if not (text and holds({"text": deed.get("words")}, text)))
        files.write_atomically(path, _lines(kept))


def _said(event: Event, rule: Rule, stance: Stance) -> Deed:
    data, op = event["data"], event["data"]["op"]
    given = stance.words or (rule.get("approved") or {}).get("words")
    if op == "remove":
        return {"removed": True}
    if op == "undo":
        return {"undoes": data["event"]}
    if op == "edit":
        changed = [name for name in record.TOLD if name in data.get("changed", record.TOLD)]
        if not changed:
            return {}
        kept = {k: v for k, v in (given or record.told(rule)).items() if k not in changed}
        return {"words": kept | {k: v for k, v in _told(event).items() if k in changed}}
    if op not in ("add", "reinforce", "confirm", "restore"):
        return {}
    if given and (op != "confirm" or rule.get("approved")):
        return {"removed": False}
    # Naming a rule is standing by its words. Saying something like it is not.
    named = op in ("confirm", "restore") or "step" in data
    return {"removed": False, "words": record.told(rule) if named else _told(event)}


def _told(event: Event) -> dict[str, Any]:
    words = dict(event.get("text", {}))
    words |= {"check": record.checked(words.get("check")), "guard": event["data"].get("guard")}
    return record.told(words)


def _deeds(reader: Reader) -> list[Deed]:
    me, path = reader.contributor, reader.location.local(OWN_WORDS)
    if (data := files.read_if_present(path)) is None:
        return _start(reader, me, path)
    found = []
    for line in data.splitlines():
        try:
            found.append(json.loads(line))
        except ValueError:
            continue  # A torn line hides none of the others.
    return found


def _start(reader: Reader, me: str, path: str) -> list[Deed]:
    """A clone that was solo, or that an earlier release used, keeps what it was being given."""
    from contextlib import suppress

    from vaultbrain.rules.reading import shared_book

    deeds = [
        {"event": rule["id"], "rule": rule["id"], "approval": approval_of(rule)}
        | {"words": record.told(rule), "against": rule.get("overrides", [])}
        for rule in shared_book(reader).rules.values()
        if me in rule.get("authors", ())
    ]
    with suppress(OSError):  # A read-only vault can still be read.
        files.write_atomically(path, _lines(deeds))
    return deeds


def _lines(deeds: Iterable[Deed]) -> bytes:
    return "".join(json.dumps(deed) + "\n" for deed in deeds).encode()
