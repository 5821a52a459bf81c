"""`forget` erases a text, and `retract` withdraws a contributor's events.

Each records an event, which the next heartbeat carries out in the vault. What this machine keeps
outside the vault's commits is erased here, at once.
"""

import itertools
import json
import os
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from vaultbrain.curation import heartbeat
from vaultbrain.errors import VaultError
from vaultbrain.experience import snapshots as experience
from vaultbrain.records import actions, clock, events
from vaultbrain.records import rule as record
from vaultbrain.records.digest import forgotten
from vaultbrain.records.events import Event, strings_in
from vaultbrain.records.prompts import Fingerprint
from vaultbrain.records.withdrawals import Withdrawals, comparable, fragment, holds
from vaultbrain.records.words import plain_words
from vaultbrain.rules import files as rule_files
from vaultbrain.rules import reading as rules
from vaultbrain.rules import visibility
from vaultbrain.store import files, landing, ledger, local_state, spool, state
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.local_state import Row
from vaultbrain.store.location import Location, state_dir
from vaultbrain.store.reader import Reader, capture_events
from vaultbrain.store.repo import GitFailure, Repo

ARCHIVED, STAYS = "archived", "stays approved"
_NEVER_MADE = "dropped"  # The team has not taken its events in, so there is no file to archive.
_SHORTEST_TEXT = 4
_NAMES_A_TOMBSTONE = 500  # To stay under the limit on an event.
_MOST_QUOTING = 3  # How deep JSON within JSON is searched.
# These hold counts, hashes and settings, and none of what was said.
_WORDLESS = ("usage", "personal usage", "learn marks", "learn plans", "upkeep")


def erase_traces(
    location: Location, texts: Collection[str], lead: str | None = None, *, dry_run: bool = False
) -> tuple[list[str], list[str]]:
    """Erase whatever this machine keeps that holds any of the texts, and the lead with this id.

    Return the files that held them, and a line for each that could not be searched or erased.
    """
    wanted, erased, failures = [comparable(text) for text in texts], [], []

    def is_trace(row: Row) -> bool:
        if row.topic == "prompt":  # It is kept as hashes of its words.
            said = Fingerprint(row.value)
            return any(said.holds(text) for text in texts if plain_words(text))
        if row.topic == "lead" and row.key == [lead]:
            return True
        strings = () if row.topic in _WORDLESS else strings_in(row.value)
        return any(_quotes_any(string, wanted) for string in strings)

    try:
        notes = local_state.search(is_trace)
        if not dry_run:  # Even with none found: a deleted note may have left a copy in the file.
            local_state.erase(notes)
        erased += [local_state.path()] if notes else []
    except OSError as error:
        failures.append(str(error))
    # Input that was set aside, and whatever an earlier release has left beside the state.
    database = (local_state.path(), f"{local_state.path()}-journal")
    for file in _files_under([state_dir(), spool.set_aside_folder(location)], failures):
        try:
            is_held = file not in database and _file_quotes_any(file, wanted)
        except OSError as error:
            failures.append(f"cannot read {file}: {error.strerror}")
            continue
        if is_held and (dry_run or _delete(file, failures)):
            erased.append(file)
    return erased, failures


def erase_forgotten_elsewhere(head: Tree, shared: Tree, now: datetime) -> list[str]:
    """Erase what this machine keeps of rules that the remote has forgotten. Return warnings."""
    if not (names := state.withdrawals(shared).rules - state.withdrawals(head).rules):
        return []
    _, failures = erase_traces(head.repo.location, names)
    with Reader(head.repo.location, now) as reader:
        visibility.erase_own_words(reader, names)
    return [f"not erased: {failure}" for failure in failures]


def _files_under(folders: list[str], failures: list[str]) -> list[str]:
    def unlisted(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            failures.append(f"cannot search {error.filename}: {error.strerror}")

    walk = (level for folder in folders for level in os.walk(folder, onerror=unlisted))
    return sorted(os.path.join(parent, name) for parent, _, names in walk for name in names)


def _delete(file: str, failures: list[str]) -> bool:
    try:
        files.remove(file)
    except OSError as error:
        failures.append(f"cannot delete {file}: {error.strerror}")
        return False
    return True


def _file_quotes_any(file: str, wanted: list[str]) -> bool:
    data = Path(file).read_text("utf-8", "replace") if os.path.isfile(file) else ""
    return any(_quotes_any(part, wanted) for part in (data, *data.split("\n")))


def _quotes_any(text: str, wanted: list[str], depth: int = _MOST_QUOTING) -> bool:
    """Look in the text, and in its strings if it is JSON, whose escapes could hide a match."""
    plain = comparable(text)
    if any(each in plain for each in wanted):
        return True
    with suppress(ValueError, RecursionError):
        strings = strings_in(json.loads(text)) if depth and "\\" in text else ()
        return any(_quotes_any(string, wanted, depth - 1) for string in strings)
    return False


def select(reader: Reader, name: str | None, text: str | None) -> list[Event]:
    """Return the events that still hold text, and that an id names or that hold `text`."""
    if text is not None and len(text.strip()) < _SHORTEST_TEXT:
        raise VaultError(f"give at least {_SHORTEST_TEXT} characters of the text to forget")
    rule = rules.find(reader, name) if name else None
    wanted_names = {name, *([rule[1]["id"], *rule[1].get("merged", ())] if rule else ())}
    certified = experience.show(reader, name) if name else None

    def named(event: Event) -> bool:
        if text:
            return holds(event, text)
        names = event["id"], event.get("dispatch_id"), record.named_by(event), events.key_of(event)
        return not wanted_names.isdisjoint(filter(None, names)) or (
            certified is not None and certified.get("text") in events.free_texts(event)
        )

    with reader.tree() as tree:
        every = itertools.chain(ledger.all_events(tree), reader.pending())
        return [event for event in every if events.free_texts(event) and named(event)]


def less_approved(reader: Reader, selected: list[Event]) -> tuple[list[Event], list[str]]:
    """Take out the events of a team's approved rules, and return those rules' ids as well."""
    book = rules.shared_book(reader)
    about = [(event, book.find(record.named_by(event) or "")) for event in selected]
    spared = {rule["id"] for _, rule in about if rule and book.protects(rule)}
    return [e for e, rule in about if not (rule and rule["id"] in spared)], sorted(spared)


def forget(reader: Reader, selected: list[Event], searched: str | None) -> None:
    """Record the tombstone, and blank what this clone alone holds."""
    digests = {forgotten(text)["forgotten"] for e in selected for text in events.free_texts(e)}
    rule_ids = {rule for event in selected if (rule := record.named_by(event))}
    data = {"texts": sorted(digests), "rules": sorted(rule_ids)}
    parts: list[dict[str, object]] = [
        {key: names[start : start + _NAMES_A_TOMBSTONE] for key, names in data.items()}
        for start in range(0, max(map(len, data.values())), _NAMES_A_TOMBSTONE)
    ]
    if searched:
        parts[0]["fragment"] = fragment(searched)
    capture_events(reader, [{"action": actions.FORGET, "data": part} for part in parts])
    visibility.erase_own_words(reader, data["rules"], searched)
    location, withdrawals = reader.location, Withdrawals(data)
    with landing.exclusive(location):
        waiting = spool.Sealer(location, reader.policy, reader.now).seal()
        spool.rewrite_outbox(location, [withdrawals.honoured(event) for event in waiting])


def delete_caches(location: Location) -> list[str]:
    """Return a line for each file that would not go."""
    failures: list[str] = []
    for file in _files_under([location.cache()], failures):
        _delete(file, failures)
    return failures


def files_holding(location: Location, texts: list[str]) -> list[str]:
    """Return the vault's files that hold any of the texts, and the copy of an adopted feed."""
    paths, patterns = [], os.fsencode("\n".join(texts))
    with Repo(location) as repo, suppress(GitFailure):  # Git fails when nothing matches.
        paths = repo.fields("grep", "--untracked", "-l", "-z", "-i", "-F", "-f-", stdin=patterns)
    copy = location.local("adopted-feed.jsonl")
    return sorted(paths) + ([copy] if _file_quotes_any(copy, [*map(comparable, texts)]) else [])


class Retraction(NamedTuple):
    event: Event
    withdrawn: int
    """How many of the events that this clone knows of would stop counting."""
    effects: list[dict[str, str]]
    """Each has the `kind`, `id` and `words` of a record, and the `effect` on it."""
    curate_first: bool = False
    """Whether a run should first write the files of new records, so that they can be restored."""


class _Record(NamedTuple):
    words: str
    confidence: float
    archived: bool
    told: object = None


def rehearse(reader: Reader, contributor: str, since: datetime) -> Retraction:
    """Curate with and without the retraction, and keep neither result."""
    data = {"contributor": contributor, "since": clock.stamp(since)}
    event = reader.identified({"action": actions.RETRACT, "data": data})
    asked = Withdrawals()
    asked.take([event])
    with reader.tree() as tree:
        every = itertools.chain(ledger.all_events(tree), reader.pending())
        if not (named := [each for each in every if asked.retracted(each)]):
            return Retraction(event, 0, [])
        before, after = (_records_after(reader, tree, extra) for extra in ([], [event]))
    withdrawn, approved = less_approved(reader, named)
    is_solo, effects = reader.policy.mode == "solo", []
    for (kind, name), was in before.items():
        left = after.get((kind, name))
        if was.archived:
            continue
        if name in approved:
            effect = STAYS
        elif left is None or left.archived:
            effect = ARCHIVED if left or is_solo else _NEVER_MADE
        elif left.told != was.told:
            effect = "reworded"
        elif left.confidence != was.confidence:
            effect = f"confidence {was.confidence:g} to {left.confidence:g}"
        else:
            continue
        effects.append({"kind": kind, "id": name, "words": was.words, "effect": effect})
    unmade = any((each["kind"], each["id"]) not in after for each in effects)
    return Retraction(event, len(withdrawn), effects, curate_first=is_solo and unmade)


def _records_after(
    reader: Reader, tree: Tree, extra: list[Event]
) -> dict[tuple[str, str], _Record]:
    """The rules and instincts that a run would leave, by kind and id."""
    run = heartbeat.begin(Draft(tree), reader, reader.pending() + extra, force=True)
    for step in itertools.chain.from_iterable(heartbeat.STAGES.values()):
        step(run)
    found = {}
    for rule in rule_files.load(run.draft)[0]:
        archived, told = bool(rule.get("archived")), record.told(rule)
        found["rule", rule["id"]] = _Record(rule["rule"], rule["confidence"], archived, told)
    for each in run.instincts.empirical():
        words, confidence = each.fields.get("trigger") or "", each.fields["confidence"]
        found["instinct", f"{each.agent}/{each.id}"] = _Record(words, confidence, each.archived)
    return found
