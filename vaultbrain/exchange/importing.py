"""Bring in what `sources` has read: rules, then instruction files, then Olympus's records."""

import os
from functools import cached_property
from pathlib import Path

from vaultbrain.curation.heartbeat import Options, heartbeat
from vaultbrain.errors import InvalidInput
from vaultbrain.exchange import olympus, project_file
from vaultbrain.exchange.sources import Place, Report, Taken, origin_of, read_path
from vaultbrain.records import clock, events, limits
from vaultbrain.records import rule as rule_record
from vaultbrain.records.digest import canonical, digest
from vaultbrain.records.events import Event
from vaultbrain.records.foreign import CHECKSUM, NotInUse, Record
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import IMPORT, WORDS, Rule, approved_for, sentence, told
from vaultbrain.rules import reading, visibility, writing
from vaultbrain.rules.book import OWNED_BY_FILE, differs
from vaultbrain.rules.fold import in_order
from vaultbrain.rules.instructions import SOURCE, followed, places
from vaultbrain.rules.instructions.followed import Checkout
from vaultbrain.rules.instructions.overlap import FileText
from vaultbrain.rules.matching import guess_category
from vaultbrain.rules.project_rules import names_of
from vaultbrain.store import feed, ledger
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader, capture_events

_ROOM_FOR_FIELDS = 4096  # Bytes that a rule's file needs besides its words.
_KEPT_IF_UNSAID = ("scope", "category", "stacks", "check", "guard")
_OUTDATED = (
    "the vault has changed this rule since the export; export again, or delete the entry's "
    f"`{CHECKSUM}` to import these words"
)
_AFTER_SYNC = (
    "the instincts show after `vaultbrain sync` and the curator's next heartbeat, and on "
    "this clone only; to share a seed, commit it to the vault by a pull request"
)


def import_path(
    reader: Reader,
    path: Path | None,
    project: str,
    stacks: list[str],
    *,
    dry_run: bool,
    personal: bool,
) -> Report:
    """With no path, the instruction files of the current folder's checkout."""
    report, project = read_path(path) if path else Report(), reader.policy.project(project)
    if personal and (report.instincts or report.events):
        raise InvalidInput("--personal is for rules; import Olympus instincts and feeds without it")
    if report.rules:
        batch = _Rules(reader, project, stacks, personal)
        batch.take(report)
        if batch.events and not dry_run:
            writing.submit(reader, batch.book, batch.events, personal)
    if report.instructions or not path:
        _follow_instructions(reader, report, project, dry_run)
    if (new := _new_events(reader, report, project)) and not dry_run:
        capture_events(reader, new)
    if report.count("added", "instinct") and not dry_run:
        # Only a heartbeat writes an instinct's file, and in a team only the curator runs one.
        if reader.policy.mode == "solo":
            report.warnings += heartbeat(reader.location, Options(reader.now)).warnings
        else:
            report.warnings.append(_AFTER_SYNC)
    report.skipped.sort(key=lambda skipped: (skipped.place.path, skipped.place.line or 0))
    return report


class _Entry:
    def __init__(self, place: Place, record: Record) -> None:
        self.place, self.record = place, record
        self.name: str = record.get("id") or ""
        self.words = {name: record[name] for name in WORDS if record.get(name)}
        defaults = {"scope": "project", "category": guess_category(record["rule"])}
        self.fingerprint = digest([self.name, defaults | self.words])[:12]


class _Rules:
    """Turns entries into `events`. They are matched to rules by id or exact words, not meaning."""

    def __init__(self, reader: Reader, project: str, stacks: list[str], personal: bool) -> None:
        if not personal:
            writing.check_project(reader, project)
        self.reader, self.project, self.stacks = reader, project, stacks
        self.shared = reading.shared_book(reader)
        self.book = reading.personal_book(reader) if personal else self.shared
        self.events: list[Event] = []
        own = [rule for rule in self.book.rules.values() if rule["project"] == project]
        self._by_fingerprint = {rule["imported"]: rule for rule in own if rule.get("imported")}
        self._by_origin = {
            (rule.get("origin"), rule["original_id"]): rule
            for rule in own
            if rule.get("original_id")
        }
        shared = [rule for rule in self.shared.rules.values() if rule["project"] == project]
        self._by_exported_id = {name: rule for rule in shared for name in names_of(rule)}
        self._by_exported_id |= {rule["id"]: rule for rule in shared}
        self._ids = {*self.shared.rules, *self.book.rules}
        self._tombstones, self._stamp = writing.tombstones(reader), clock.stamp(reader.now)
        self._claimed: set[str] = set()  # The rules that an entry already stands for.
        self._written: set[str] = set()  # By fingerprint.

    def take(self, report: Report) -> None:
        entries = []
        for place, record in report.rules:
            with report.trying(place):
                entries.append(_Entry(place, self._unless_outdated(record)))
        # What is there already is claimed first, or a new entry might pass for an edit of it.
        unchanged = [self._unchanged(entry) for entry in entries]
        self._claimed.update(rule["id"] for rule in unchanged if rule)
        least = self.reader.policy.rule_archive_below
        for entry, same in zip(entries, unchanged, strict=True):
            with report.trying(entry.place):
                status, name = self._take(entry, same)
                text = redact(entry.record["rule"])
                report.taken.append(Taken("rule", status, name, text, entry.place))
                if status == "added" and entry.record.get("confidence", least) < least:
                    report.warnings.append(
                        f"{name} is under {least:g}, so it comes in archived; "
                        "`vaultbrain rules restore` puts it in force"
                    )

    def _unless_outdated(self, record: Record) -> Record:
        """Skip an entry of an old export, which would undo a later edit in the vault."""
        if CHECKSUM not in record or not (rule := self._by_exported_id.get(record.get("id", ""))):
            return record
        if project_file.is_outdated(record, rule):
            follows_file = rule.get("imported") and rule["source"] != SOURCE
            if not follows_file or rule["id"] in self._edited_here:
                raise NotInUse(_OUTDATED)
        if "check" in record and record[CHECKSUM] == project_file.rule_checksum(rule):
            return {"guard": False} | record  # A guard that is missing was taken out by hand.
        return record

    @cached_property
    def _edited_here(self) -> set[str]:
        return _edited_since_import(self.reader)

    def _unchanged(self, entry: _Entry) -> Rule | None:
        """The rule that already has the entry's words, or that another project lent to this one."""
        if rule := self._by_fingerprint.get(entry.fingerprint):
            return rule
        if not (rule := self.book.find(entry.name) or self.shared.find(entry.name)):
            return None
        if rule["project"] != self.project:
            return rule if approved_for(rule, self.project, self.stacks) else None
        names = [name for name in WORDS if name in entry.record or name not in _KEPT_IF_UNSAID]
        ours = canonical([rule.get(name) or None for name in names])
        theirs = canonical([entry.record.get(name) or None for name in names])
        return rule if redact(ours) == redact(theirs) else None

    def _edited(self, entry: _Entry) -> Rule | None:
        """The rule that the entry names by its id, or by the id that it had in the same file."""
        rule = self.book.find(entry.name)
        if rule is None or rule["project"] != self.project:
            rule = self._by_origin.get((entry.record.get("origin"), entry.name))
        return rule if rule and rule["id"] not in self._claimed else None

    def _take(self, entry: _Entry, same: Rule | None) -> tuple[str, str]:
        """Return the entry's status, and its rule's id."""
        if entry.fingerprint in self._written:
            raise NotInUse("it repeats an earlier record exactly")
        rule = same or self._edited(entry)
        if rule and rule.get("removed") in ("removed", "forgotten"):
            raise NotInUse(f"{rule['id']} was {rule['removed']}")
        if same:
            return "unchanged", same["id"]
        batch = _edit(rule, entry) if rule else self._add(entry)
        size = len(canonical([event["text"] for event in batch]).encode("utf-8", "replace"))
        limits.check_size(size + _ROOM_FOR_FIELDS, limits.RECORD_BYTES, "a record")
        writing.check_not_forgotten(self._tombstones, feed.checked(batch[0]), self._stamp)
        self.events += batch
        name = batch[0]["data"]["rule"]
        self._claimed.add(name)
        self._ids.add(name)
        self._written.add(entry.fingerprint)
        return "updated" if rule else "added", name

    def _add(self, entry: _Entry) -> list[Event]:
        given, name = entry.record, entry.name
        words = {"stacks": self.stacks, **given, "rule": sentence(given["rule"])}
        if not rule_record.is_rule_id(name) or name in self._ids:
            words["original_id"] = given.get("original_id") or name
            name = rule_record.new_id(self._stamp, [self.project, entry.fingerprint], self._ids)
        data = {"source": IMPORT, "fingerprint": entry.fingerprint, "created": given.get("created")}
        data |= {"confidence": given.get("confidence"), "count": given.get("reinforcement_count")}
        return writing.worded("add", name, self.project, words, **data)


def _edit(rule: Rule, entry: _Entry) -> list[Event]:
    kept = {name: rule.get(name) for name in _KEPT_IF_UNSAID if rule.get(name)}
    words = kept | entry.words | {"rule": sentence(entry.record["rule"])}
    # Unless the file says, a guard stays on only for the check and paths that it was set for.
    stays = not differs(words, rule, ("check", "paths")) and rule.get("guard")
    words["guard"] = entry.record.get("guard", stays)
    changed, reworded = differs(words, rule, WORDS), told(words) != told(rule)
    return writing.edit(rule, words, changed, fingerprint=entry.fingerprint, reworded=reworded)


def _edited_since_import(reader: Reader) -> set[str]:
    """The rules whose latest edit came from no file."""
    with reader.tree() as tree:
        history = in_order([*ledger.all_events(tree), *reader.pending()])
    latest = {event.rule: event for event in history if event.op == "edit"}
    return {name for name, event in latest.items() if not event.data.get("fingerprint")}


def _follow_instructions(reader: Reader, report: Report, project: str, dry_run: bool) -> None:
    """Follow the files that were found, or else all of the checkout's, and say what is new."""
    homes = [identify("."), *(identify(path.parent) for path in report.instructions[:1])]
    imports = followed.load(reader).get(project)
    imports = imports or followed.Imports(homes[0].root, clock.stamp(reader.now))
    checkouts = (home.root for home in homes if reader.policy.project(home.name) == project)
    imports.root = next(checkouts, imports.root)
    imports.whole_project |= not report.instructions
    named = [imports.follow(path) for path in report.instructions]
    checkout = Checkout(reader, project, imports, imports.root)
    names = [*checkout.files, *checkout.faults, *checkout.ignored]
    if named:
        included = places.with_imports(map(checkout.path_of, named), imports.root)
        paths = set(map(os.path.realpath, included))
        names = [name for name in names if os.path.realpath(checkout.path_of(name)) in paths]
    elif not (names or imports.seen):
        raise InvalidInput("no AGENTS.md, CLAUDE.md or the like is here; name a file or a folder")
    for name in names:
        with report.trying(Place(name)):
            _require_sections(checkout, name, is_only_file=len(named) == 1)
    names = [name for name in names if name in checkout.files]
    report.taken += _compare(checkout, names)
    replaced = _line_rules(reader, checkout, names)
    for rule in replaced:
        report.taken += [Taken("rule", "removed", rule["id"], rule["rule"], Place(rule["origin"]))]
    if not dry_run:
        writing.remove_all(reader, replaced)
        checkout.save(reader)


def _require_sections(checkout: Checkout, name: str, is_only_file: bool) -> None:
    if name in checkout.faults:
        if name not in checkout.imports.seen:
            checkout.imports.named.pop(name, None)
        raise checkout.faults[name]
    if name not in checkout.files:
        raise NotInUse(places.IGNORED)
    if checkout.files[name].has_ours:
        raise NotInUse("what an export wrote there comes from the vault")
    if not checkout.files[name].sections:
        raise (InvalidInput if is_only_file else NotInUse)("it is empty")


def _compare(checkout: Checkout, names: list[str]) -> list[Taken]:
    """What became of each section since the last import, which this one then replaces."""
    seen, taken = checkout.imports.seen, []
    passages = [each for each in checkout.passages() if each.name in names]
    gone = [name for name in seen if not (name in checkout.files or checkout.has(name))]
    before = {
        rule_id: (name, mark)
        for name in (*names, *gone)
        for rule_id, mark in seen.pop(name, {}).items()
    }
    seen |= {name: {} for name in names}
    moved = {mark: rule_id for rule_id, (name, mark) in before.items() if name in gone}
    for passage in passages:
        rule, mark = passage.rule, passage.section.mark
        seen[passage.name][rule["id"]] = mark
        was = before.pop(rule["id"], None) or before.pop(moved.get(mark, ""), None)
        if rule["archived"]:
            checkout.imports.removed[rule["id"]] = mark
            continue
        status = "added" if not was else "unchanged" if was[1] == mark else "updated"
        when, paths, _ = passage.condition
        given = f"{when}: {', '.join(paths)}" if paths else when
        place = Place(passage.name, passage.section.line)
        taken.append(Taken("section", status, rule["id"], rule["rule"], place, given))
    for rule_id, (name, _) in before.items():
        taken.append(Taken("section", "removed", rule_id, "", Place(name)))
    return taken


def _line_rules(reader: Reader, checkout: Checkout, names: list[str]) -> list[Rule]:
    """The rules that release 5c1efae made of these files' lines, and nobody has touched since."""
    project, paths = checkout.project, list(filter(os.path.isfile, map(checkout.path_of, names)))
    rules = reading.all_rules(reader, project=project)
    if not (rules := [r for r in rules if r["project"] == project and _is_line_rule(r)]):
        return []
    origins = {origin_of(Path(path)) for path in paths}
    texts = [FileText(places.text_of(path)) for path in paths]
    edited = _edited_since_import(reader)
    own = visibility.own_words(reader) if reader.policy.mode == "team" else None
    found = []
    for rule in rules:
        mine = own.about(rule) if own and not rule.get("personal") else None
        if rule["id"] in edited or (mine and (mine.removed or not mine.words)):
            continue
        file_is_gone = not checkout.has(rule["origin"].removeprefix(f"{project}/"))
        was_renamed = file_is_gone and any(text.has_clauses_of(rule["rule"]) for text in texts)
        if rule["origin"] in origins or was_renamed:
            found.append(rule)
    return found


def _is_line_rule(rule: Rule) -> bool:
    said = [rule["rule"], rule.get("trigger") or "", rule.get("paths") or []]
    is_touched = rule.get("approved") or rule.get("check") or rule.get("stated")
    has_its_words = rule.get("imported") == OWNED_BY_FILE + digest(said)[:12]
    is_from_a_file = rule["source"] == SOURCE and bool(rule.get("origin"))
    return is_from_a_file and has_its_words and not is_touched


def _new_events(reader: Reader, report: Report, project: str) -> list[Event]:
    """Report on Olympus's instincts and events, and return what brings in those that are new."""
    here = {
        olympus.identity(fields)
        for _, fields in (reader.records("instinct") if report.instincts else ())
        if fields["scope"] != "project" or project in map(reader.policy.project, fields["projects"])
    }
    offers: list[tuple[Taken, Event]] = []
    for path, text in report.instincts.items():
        with report.trying(Place(str(path), name=path.stem)):
            fields, event = olympus.read_instinct(path, text, project)
            status = "unchanged" if olympus.identity(fields) in here else "added"
            place, trigger = Place(str(path), name=fields["id"]), fields.get("trigger") or ""
            offers.append((Taken("instinct", status, fields["id"], redact(trigger), place), event))
    for place, event in report.events:
        item = Taken("event", "added", event["id"], events.signature(event), place)
        offers.append((item, {"project": project} | event))
    with reader.tree() as tree:
        seen = ledger.known(tree, (events.key_of(event) for _, event in offers))
    seen |= set(map(events.key_of, reader.pending()))
    new = []
    for item, event in offers:
        if item.status == "unchanged" or events.key_of(event) in seen:
            report.taken.append(item._replace(status="unchanged"))
        elif refusal := reader.policy.refusal(event["action"], event["project"]):
            report.skip(item.place, refusal, fault=True)
        else:
            seen.add(events.key_of(event))
            report.taken.append(item)
            new.append(event)
    return new
