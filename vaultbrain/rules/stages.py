"""What each stage of a heartbeat does to the rules. Each returns parts of its commit subject."""

import os
from datetime import datetime
from functools import partial
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, clock, layout, spelling
from vaultbrain.records import rule as record
from vaultbrain.records.digest import digest
from vaultbrain.records.document import Note
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import NO_PROJECT
from vaultbrain.records.markdown_blocks import blocks
from vaultbrain.records.rule import CORRECTION, IMPORT, NOTE, SUGGESTION, Rule
from vaultbrain.records.text import did
from vaultbrain.review import forget as reviews
from vaultbrain.rules import files, fold, matching, promotion, writing
from vaultbrain.rules.book import RuleBook, blanked, differs, is_protected
from vaultbrain.rules.claims import twin_groups
from vaultbrain.rules.explicit import rules_in_note
from vaultbrain.store import feed, ledger
from vaultbrain.store.commits import STAGE_TRAILER
from vaultbrain.store.state import Run

# Present while a rule's file cannot be read, and so may be missing events.
_BEHIND = f"{layout.STATE}/rules-behind.txt"
_RETRACTED = Rule(removed="retracted", archived=True, flagged=False, conflicts_with=[])
_BY_THE_CLOCK = ("confidence", "archived", "flagged", "conflicts_with")
# Agents drop notes too, so one that names no author is only a weak signal.
_SOURCES = dict.fromkeys(("user", "human", "person", "correction"), CORRECTION)
_SOURCES |= dict.fromkeys(("agent", "model", "suggestion"), SUGGESTION)


def extract(run: Run) -> list[str | None]:
    """Fold the run's rule events into the files."""
    stored, unreadable = files.load(run.draft)
    for path in unreadable:
        run.warnings.append(f"{path}: not a readable rule; see `vaultbrain validate`")
    afresh = run.retracted or unreadable or run.draft.read(_BEHIND)
    book = _refolded(run, stored) if afresh else RuleBook(stored, run.policy)
    run.draft.write(_BEHIND, os.fsencode("".join(f"{path}\n" for path in unreadable)) or None)
    promoted = {rule["id"]: since for rule in stored if (since := rule.get("promoted_at"))}
    fold.set_promotions(book, promoted)
    _note_decision(run, "promoted", promoted)
    book.edited_since = partial(_edited_since, run)
    applied = fold.fold(book, run.events, lambda event: _matched(run, book, event))
    gone = []
    for name, rule in sorted(book.rules.items()):
        is_due = name in run.state.withdrawals.rules or rule["rule"] == record.FORGOTTEN
        if is_due and rule.get("removed") != "forgotten" and not book.protects(rule):
            book.forget(name)
            gone.append(name)
    _note_decision(run, "forgotten", gone)
    everywhere = fold.approved_everywhere(book, applied)
    _note_decision(run, "everywhere", everywhere)
    book.refresh(run.now)
    added, changed = _write_folded(run, book, stored, {layout.stem(path) for path in unreadable})
    approved = sum(promotion.approve_everywhere(run, *each) for each in everywhere.items())
    done = {"add": added, "update": changed, "promote": approved}
    return [did(verb, number, "rule") for verb, number in done.items()]


def recalibrate(run: Run) -> list[str | None]:
    """Let idle rules decay, and flag or clear conflicts."""
    stored = files.load(run.draft)[0]
    book = RuleBook(stored, run.policy)
    book.refresh(run.now)
    changed = [(book.rules[r["id"]], r) for r in stored if r["id"] in book.rules]
    changed = [(rule, old) for rule, old in changed if differs(rule, old, _BY_THE_CLOCK)]
    faded = [rule for rule, old in changed if rule["archived"] and not old.get("archived")]
    run.guard_archiving(len(faded), sum(not rule.get("archived") for rule in stored), "rules")
    for rule, old in changed:
        _write(run, rule, old)
    return [did("recalibrate", len(changed), "rule")]


def prune(run: Run) -> list[str | None]:
    """Move each file to the archive, or back, as its numbers say."""
    moved = {True: 0, False: 0}
    for rule in files.load(run.draft)[0]:
        path, archived = rule["path"], bool(rule.get("archived"))
        if record.in_archive(path) != archived and path not in run.edited:
            run.draft.move(path, record.path_of(rule["id"], archived))
            moved[archived] += 1
    return [did("archive", moved[True], "rule"), did("bring back", moved[False], "rule")]


def merge(run: Run) -> list[str | None]:
    """Merge rules of one project that say the same. The twin's id then leads to the one kept."""
    stored = files.load(run.draft)[0]
    book = RuleBook(stored, run.policy)
    book.refresh(run.now)
    merged = {}
    for group in twin_groups(book.rules.values()):
        group.sort(key=lambda r: (not r.get("approved"), clock.order(r["created"]), r["id"]))
        kept: dict[str, str] = {}  # The first of each sort takes in the others.
        for rule in (rule for rule in group if not rule["flagged"]):
            # A twin that differs in any of these has something of its own to lose.
            own = [rule.get(name) or None for name in ("body", "extra", "original_id", "tags")]
            stacks = rule.get("stacks") if rule["scope"] == "domain" else None
            first = kept.setdefault(repr((rule["project"], own, rule["scope"], stacks)), rule["id"])
            if first != rule["id"] and not rule.get("approved") and rule["path"] not in run.edited:
                merged[rule["id"]] = first
    merged = dict(sorted(merged.items()))
    for twin_id, kept_id in merged.items():
        book.merge(book.rules[kept_id], book.rules[twin_id], run.now)
    _note_decision(run, "merged", merged)
    book.refresh(run.now)
    _write_folded(run, book, stored, set())
    prune(run)
    return [did("merge", len(merged), "twin rule")]


def forget(run: Run) -> list[str | None]:
    """Blank the files of forgotten rules whole: comments and unknown keys may repeat the words."""
    worded = {event.rule for event in fold.in_order(run.forgotten) if event.words}
    names, count = run.state.withdrawals.rules | worded, 0
    for rule in files.load(run.draft)[0] if names else ():
        spared = is_protected(rule, run.policy)
        if rule["id"] in names and rule["rule"] != record.FORGOTTEN and not spared:
            run.draft.write(rule["path"], files.new_file(blanked(rule)))
            for path in files.note_paths(rule["id"]):
                run.draft.delete(path)
            reviews.blank_about(run.draft, {rule["id"]})
            count += 1
    return [did("forget", count, "rule")]


def _edited_since(run: Run, path: str, since: datetime) -> bool:
    """Whether a person, and not a heartbeat, has committed to the file since then."""
    base = run.draft.base
    by_people = ("--invert-grep", f"--grep=^{STAGE_TRAILER}:", "--no-show-signature")
    times = base.repo.text("log", "--format=%at", *by_people, base.commit, "--", path).split()
    return any(int(time) >= int(since.timestamp()) for time in times)


def _note_decision(run: Run, name: str, value: Any) -> None:
    """In the run's manifest, from which `fold.replay` repeats it."""
    if value:
        run.decisions.setdefault("rules", {})[name] = value


def _matched(run: Run, book: RuleBook, event: fold.RuleEvent) -> dict[str, Any]:
    """Match again what was added on another clone, which could not know of this one's rules."""
    if event.source == IMPORT or event.forgotten or event.data.get("distinct"):
        return {}
    repeated, against = matching.match(book, event.words, event.project, event.at)
    decision: dict[str, Any] = {}
    if repeated and repeated["id"] not in (event.rule, *event.against):
        decision["repeats"] = repeated["id"]
    heard = event.source != SUGGESTION and not matching.outranked(book, event.source, against)
    if heard and (unseen := sorted(set(against) - {*event.against, event.rule})):
        decision["against"] = unseen
    if decision:
        run.decisions.setdefault("rules", {}).setdefault("matched", {})[event.id] = decision
    return decision


def _write_folded(
    run: Run, book: RuleBook, stored: list[Rule], left_alone: set[str]
) -> tuple[int, int]:
    """Return how many files are new, and how many changed by more than the passing of time."""
    before = {rule["id"]: rule for rule in stored}
    after = {name: rule | _RETRACTED for name, rule in before.items()} | book.rules
    added = changed = 0
    for name, rule in after.items():
        old = before.get(name)
        if old is None and name not in left_alone:
            _write(run, rule, None)
            added += 1
        elif old and set(differs(rule, old, files.IN_ORDER)).difference(_BY_THE_CLOCK):
            _write(run, rule, old)
            changed += 1
    return added, changed


def _write(run: Run, rule: Rule, old: Rule | None) -> None:
    """The manifest keeps each new confidence, from which reports draw its course."""
    files.write(run.draft, rule, old)
    if old is None or old.get("confidence") != rule["confidence"]:
        run.decisions.setdefault("rule_confidence", {})[rule["id"]] = rule["confidence"]


def _refolded(run: Run, stored: list[Rule]) -> RuleBook:
    """Fold the whole ledger afresh. The files' words stay, unless a retracted edit wrote them."""
    book, withdrawals = RuleBook((), run.policy), run.state.withdrawals
    unsaid = set()
    for past in ledger.runs(run.draft.base):
        fold.replay(book, past.without(withdrawals))
        retracted = fold.in_order(filter(withdrawals.retracted, past.events))
        unsaid |= {event.rule for event in retracted if event.op in ("add", "edit")}
    book.policy, book.version = run.policy, record.FOLD_VERSION
    for file in stored:
        if rule := book.rules.get(file["id"]):
            reverts = file["id"] in unsaid and not is_protected(file, run.policy)
            from_ledger = (*record.DERIVED, *(record.WORDS if reverts else ()))
            rule.update(record.as_rule({k: v for k, v in file.items() if k not in from_ledger}))
    return book


def note_events(run: Run) -> list[Event]:
    """The events that add the rules stated in inbox notes."""
    found = []
    for note in run.notes:
        try:
            found += _events(run, note)
        except InvalidInput as error:
            run.warnings.append(f"{note.path}: {error}")
    return found


def _events(run: Run, note: Note) -> list[Event]:
    if not (stated := _stated(note)):
        return []
    project = run.policy.project(str(note.fields.get("project", NO_PROJECT)))
    if refusal := run.policy.refusal(actions.RULE, project):
        raise InvalidInput(f"its rules were left out: {refusal}")
    if "project" not in note.fields:
        run.warnings.append(f"{note.path}: its rules reach no project; give it `project: NAME`")
    source = _SOURCES.get(str(note.fields.get("source")).strip().lower(), NOTE)
    words = {key: spelling.texts(note.fields.get(key, [])) for key in ("tags", "stacks", "paths")}
    words |= {name: spelling.keyword(note.fields.get(name)) for name in ("scope", "category")}
    if not isinstance(words["stacks"], list):
        raise InvalidInput("stacks must be a list of names")
    batch = []
    for text in stated:
        name = record.new_id(clock.stamp(run.now), [project, text.casefold(), False], ())
        made = writing.event("add", name, project, words | {"rule": text}, source=source)
        # The same sentence in the same note is one event, however often the note is edited.
        batch.append(feed.checked(made | {"id": digest([note.path, project, text])[:24]}))
    return batch


def _stated(note: Note) -> list[str]:
    given = note.fields.get("rules", note.fields.get("rule"))
    if given is None:
        headings = {block.start for block in blocks(note.body) if block.kind == "heading"}
        lines = ("" if at in headings else line for at, line in enumerate(note.body.split("\n")))
        given = rules_in_note("\n".join(line.rstrip().removesuffix(":") for line in lines))
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidInput("each rule must be one sentence; put quotes around one that has a colon")
    return list(dict.fromkeys(map(record.sentence, texts)))
