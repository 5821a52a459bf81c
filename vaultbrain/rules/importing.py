"""Taking in many rules from a file. Nothing is matched by meaning: distinct records stay so."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.records import clock, limits
from vaultbrain.records import rule as record
from vaultbrain.records.digest import canonical, digest
from vaultbrain.records.events import Event
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import IMPORT, Rule, approved_for
from vaultbrain.rules import reading, writing
from vaultbrain.rules.book import differs
from vaultbrain.rules.matching import guess_category
from vaultbrain.store import feed
from vaultbrain.store.reader import Reader

Record = Mapping[str, Any]
_ROOM_FOR_FIELDS = 4096
_KEPT_IF_UNSAID = ("scope", "category", "stacks", "check", "guard")


class Imported(NamedTuple):
    """`status` is `added`, `updated`, `removed`, `unchanged`, or `skipped` with a `reason`."""

    status: str
    id: str | None
    rule: str
    reason: str = ""


def import_rules(
    reader: Reader,
    records: Iterable[Record],
    *,
    project: str,
    stacks: Collection[str] = (),
    dry_run: bool = False,
    personal: bool = False,
) -> list[Imported]:
    """Return what became of each record, in order."""
    project = reader.policy.project(project)
    if not personal:
        writing.check_project(reader, project)
    batch = _Batch(reader, project, stacks, personal)
    entries = [_Entry(given) for given in records]
    # What is there already is claimed first, so that a new record is not taken for an edit of it.
    known = [batch.recognise(entry) for entry in entries]
    results = [found or batch.take(entry) for found, entry in zip(known, entries, strict=True)]
    if batch.events and not dry_run:
        writing.submit(reader, batch.book, batch.events, personal)
    return results


class _Entry:
    def __init__(self, given: Record) -> None:
        self.given = given
        self.name: str = given.get("id") or ""
        self.text: str = given["rule"]
        defaults = {"scope": "project", "category": guess_category(self.text)}
        self.words = {name: given[name] for name in record.WORDS if given.get(name)}
        self.fingerprint = digest([self.name, defaults | self.words])[:12]


class _Batch:
    def __init__(self, reader: Reader, project: str, stacks: Collection[str], personal: bool):
        self.project, self.stacks, self.stamp = project, stacks, clock.stamp(reader.now)
        self.shared = reading.shared_book(reader)
        self.book = reading.personal_book(reader) if personal else self.shared
        self.events: list[Event] = []
        own = [rule for rule in self.book.rules.values() if rule["project"] == project]
        self._by_content = {rule["imported"]: rule for rule in own if rule.get("imported")}
        self._by_origin = {
            (r.get("origin"), r["original_id"]): r for r in own if r.get("original_id")
        }
        self._taken = {*self.shared.rules, *self.book.rules}
        self._tombstones = writing.tombstones(reader)
        self._claimed: set[str] = set()
        self._earlier: dict[str, str] = {}

    def recognise(self, entry: _Entry) -> Imported | None:
        rule = self._by_content.get(entry.fingerprint)
        if rule is None and (named := self.book.find(entry.name) or self.shared.find(entry.name)):
            exported_here = named["project"] != self.project and approved_for(
                named, self.project, self.stacks
            )
            same = named["project"] == self.project and _same_words(entry.given, named)
            rule = named if exported_here or same else None
        if rule is None:
            return None
        self._claimed.add(rule["id"])
        return _left_out(rule, entry) or Imported("unchanged", rule["id"], entry.text)

    def take(self, entry: _Entry) -> Imported:
        if twin := self._earlier.get(entry.fingerprint):
            return Imported("skipped", twin, entry.text, "it repeats an earlier record exactly")
        edited = self._edited(entry)
        if edited and (skipped := _left_out(edited, entry)):
            return skipped
        name = edited["id"] if edited else self._new_id(entry)
        try:
            batch = self._edit(edited, entry) if edited else self._add(name, entry)
            size = len(canonical([event["text"] for event in batch]).encode("utf-8", "replace"))
            limits.check_size(size + _ROOM_FOR_FIELDS, limits.RECORD_BYTES, "a record")
            writing.check_not_forgotten(self._tombstones, feed.checked(batch[0]), self.stamp)
        except InvalidInput as error:
            return Imported("skipped", None, entry.text, str(error))
        self.events += batch
        self._claimed.add(name)
        self._taken.add(name)
        self._earlier[entry.fingerprint] = name
        return Imported("updated" if edited else "added", name, entry.text)

    def _edited(self, entry: _Entry) -> Rule | None:
        rule = self.book.find(entry.name)
        if rule is None or rule["project"] != self.project:
            rule = self._by_origin.get((entry.given.get("origin"), entry.name))
        return rule if rule and rule["id"] not in self._claimed else None

    def _new_id(self, entry: _Entry) -> str:
        if record.is_rule_id(entry.name) and entry.name not in self._taken:
            return entry.name
        return record.new_id(self.stamp, [self.project, entry.fingerprint], self._taken)

    def _add(self, name: str, entry: _Entry) -> list[Event]:
        given = entry.given
        words = {"stacks": self.stacks, **given, "rule": record.sentence(entry.text)}
        words.setdefault("original_confidence", given.get("confidence"))
        if entry.name != name:
            words["original_id"] = given.get("original_id") or entry.name
        data = {"source": IMPORT, "fingerprint": entry.fingerprint, "created": given.get("created")}
        data |= {"confidence": given.get("confidence"), "count": given.get("reinforcement_count")}
        return writing.worded("add", name, self.project, words, **data)

    def _edit(self, rule: Rule, entry: _Entry) -> list[Event]:
        kept = {name: rule.get(name) for name in _KEPT_IF_UNSAID if rule.get(name)}
        words = kept | entry.words | {"rule": record.sentence(entry.text)}
        # Unless the file says, a guard stays on only for the check and paths that it was set for.
        stays = not differs(words, rule, ("check", "paths")) and rule.get("guard")
        words["guard"] = entry.given.get("guard", stays)
        changed = differs(words, rule, record.WORDS)
        reworded = record.told(words) != record.told(rule)
        return writing.edit(rule, words, changed, fingerprint=entry.fingerprint, reworded=reworded)


def _same_words(given: Record, rule: Rule) -> bool:
    names = [name for name in record.WORDS if name in given or name not in _KEPT_IF_UNSAID]
    ours, theirs = ([each.get(name) or None for name in names] for each in (given, rule))
    return redact(canonical(ours)) == redact(canonical(theirs))


def _left_out(rule: Rule, entry: _Entry) -> Imported | None:
    if rule.get("removed") in ("removed", "forgotten"):
        return Imported("skipped", rule["id"], entry.text, f"{rule['id']} was {rule['removed']}")
    return None
