"""`forget` erases a text, and `retract` withdraws a contributor's events.

Each records an event, which the next heartbeat carries out in the vault. What this machine keeps
outside the vault's commits is erased here, at once.
"""

import itertools
import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from vaultbrain.curation import heartbeat
from vaultbrain.errors import VaultError
from vaultbrain.experience import snapshots as experience
from vaultbrain.records import actions, clock, events
from vaultbrain.records import rule as record
from vaultbrain.records.digest import forgotten
from vaultbrain.records.events import Event, leaves
from vaultbrain.records.prompts import Fingerprint
from vaultbrain.records.rule import Rule, named_by
from vaultbrain.records.withdrawals import Withdrawals, comparable, fragment, holds
from vaultbrain.records.words import plain_words
from vaultbrain.rules import files as rule_files
from vaultbrain.rules import reading as rules
from vaultbrain.rules import visibility
from vaultbrain.store import files, landing, ledger, local_state, spool, state
from vaultbrain.store.local_state import Row
from vaultbrain.store.location import Location, state_dir
from vaultbrain.store.reader import Reader, capture_events
from vaultbrain.store.repo import Repo
from vaultbrain.store.run import Run
from vaultbrain.store.tree import Draft, Tree

ARCHIVED, STAYS = "archived", "stays approved"
_NEVER_MADE = "dropped"  # The team has not taken its events in, so there is no file to archive.
_SHORTEST_TEXT = 4
_TEXTS_A_SEARCH = 100  # To stay within the length of a command line.
_NAMES_A_TOMBSTONE = 500  # To stay under the limit on an event.
_MOST_QUOTING = 3  # How deep JSON within JSON is searched.
# These hold counts, hashes and settings, and none of what was said.
_WORDLESS = ("usage", "sealed usage", "personal usage", "learn marks", "learn plans", "upkeep")


@dataclass
class Traces:
    """What this machine keeps of a text. `failures` names what could not be searched or erased."""

    notes: list[Row] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def paths(self) -> list[str]:
        database = [local_state.path()] if self.notes else []
        return [*database, *map(str, self.files)]

    def erase(self) -> None:
        try:
            local_state.erase(self.notes)
        except OSError as error:
            self.failures.append(str(error))
            self.notes = []
        self.files = [file for file in self.files if _delete(file, self.failures)]


def find_traces(location: Location, texts: Collection[str], lead: str | None = None) -> Traces:
    """Find what holds any of the texts, and the lead that has this id."""
    wanted, found = [comparable(text) for text in texts], Traces()

    def is_trace(row: Row) -> bool:
        if row.topic == "prompt":  # It is kept as hashes of its words.
            said = Fingerprint(row.value)
            return any(said.holds(text) for text in texts if plain_words(text))
        if row.topic == "lead" and row.key == [lead]:
            return True
        return row.topic not in _WORDLESS and any(_quotes_any(s, wanted) for s in leaves(row.value))

    try:
        found.notes = local_state.search(is_trace)
    except OSError as error:
        found.failures.append(str(error))
    # Input that was set aside, and whatever an earlier release has left beside the state.
    database = (local_state.path(), f"{local_state.path()}-journal")
    for folder in (state_dir(), spool.set_aside_folder(location)):
        for file in _files_under(folder, found.failures):
            try:
                if file not in map(Path, database) and _file_quotes_any(file, wanted):
                    found.files.append(file)
            except OSError as error:
                found.failures.append(f"cannot read {file}: {error.strerror}")
    return found


def erase_forgotten_elsewhere(head: Tree, shared: Tree, now: datetime) -> list[str]:
    """Erase what this machine keeps of rules that the remote has forgotten. Return warnings."""
    if not (names := state.withdrawals(shared).rules - state.withdrawals(head).rules):
        return []
    traces = find_traces(head.repo.location, names)
    traces.erase()
    with Reader(head.repo.location, now) as reader:
        visibility.erase_own_words(reader, names)
    return [f"not erased: {failure}" for failure in dict.fromkeys(traces.failures)]


def _files_under(folder: str, failures: list[str]) -> list[Path]:
    def unlisted(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError | NotADirectoryError):
            failures.append(f"cannot search {error.filename}: {error.strerror}")

    walk = os.walk(folder, onerror=unlisted)
    return sorted(Path(parent, name) for parent, _, names in walk for name in names)


def _delete(file: Path, failures: list[str]) -> bool:
    try:
        files.remove(str(file))
    except OSError as error:
        failures.append(f"cannot delete {file}: {error.strerror}")
        return False
    return True


def _file_quotes_any(file: Path, wanted: list[str]) -> bool:
    data = file.read_text("utf-8", "replace") if file.is_file() else ""
    return any(_quotes_any(part, wanted) for part in (data, *data.split("\n")))


def _quotes_any(text: str, wanted: list[str]) -> bool:
    readings = map(comparable, _readings(text, _MOST_QUOTING))
    return any(each in reading for reading in readings for each in wanted)


def _readings(text: str, depth: int) -> Iterator[str]:
    """Yield the text, and the strings in it if it is JSON, whose escapes could hide a match."""
    yield text
    if depth and "\\" in text:
        with suppress(ValueError, RecursionError):
            for leaf in leaves(json.loads(text)):
                yield from _readings(leaf, depth - 1)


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
        names = (event["id"], event.get("dispatch_id"), named_by(event), events.key_of(event))
        return not wanted_names.isdisjoint(filter(None, names)) or (
            certified is not None and certified.get("text") in events.free_texts(event)
        )

    with reader.tree() as tree:
        every = itertools.chain(ledger.all_events(tree), reader.pending())
        return [event for event in every if events.free_texts(event) and named(event)]


def less_approved(reader: Reader, selected: list[Event]) -> tuple[list[Event], list[str]]:
    """Take out the events of a team's approved rules, and return those rules' ids as well."""
    book = rules.shared_book(reader)
    about = [(event, book.find(named_by(event) or "")) for event in selected]
    spared = {rule["id"] for _, rule in about if rule and book.protects(rule)}
    return [e for e, rule in about if not (rule and rule["id"] in spared)], sorted(spared)


def forget(reader: Reader, selected: list[Event], searched: str | None) -> None:
    """Record the tombstone, and blank what this clone alone holds."""
    data = {
        "texts": sorted(
            {forgotten(text)["forgotten"] for e in selected for text in events.free_texts(e)}
        ),
        "rules": sorted({rule for event in selected if (rule := named_by(event))}),
    }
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
    for file in _files_under(location.cache(), failures):
        _delete(file, failures)
    return failures


def files_holding(location: Location, texts: list[str]) -> list[str]:
    """Return the vault's files that hold any of the texts, and the copy of an adopted feed."""
    found = ""
    with Repo(location) as repo:
        for start in range(0, len(texts), _TEXTS_A_SEARCH):
            some = texts[start : start + _TEXTS_A_SEARCH]
            patterns = [part for text in some for part in ("-e", text)]
            found += repo.attempt("grep", "--untracked", "-l", "-z", "-i", "-F", *patterns) or ""
    paths = sorted(set(found.split("\0")) - {""})
    copy = Path(location.local("adopted-feed.jsonl"))
    return paths + ([str(copy)] if _file_quotes_any(copy, [*map(comparable, texts)]) else [])


@dataclass
class Retraction:
    event: Event
    withdrawn: int
    """How many of the events that this clone knows of would stop counting."""
    effects: list[dict[str, str]]
    """Each has the `kind`, `id` and `words` of a record, and the `effect` on it."""
    curate_first: bool = False
    """Whether a run should first write the files of new records, so that they can be restored."""


def rehearse(reader: Reader, contributor: str, since: datetime) -> Retraction:
    """Curate with and without the retraction, and keep neither result."""
    data = {"contributor": contributor, "since": clock.stamp(since)}
    event = reader.identified({"action": actions.RETRACT, "data": data})
    asked = Withdrawals()
    asked.take([event])
    with reader.tree() as tree:
        every = itertools.chain(ledger.all_events(tree), reader.pending())
        named = [each for each in every if asked.retracted(each)]
        withdrawn, approved = less_approved(reader, named)
        if not named:
            return Retraction(event, 0, [])
        before, after = (_curated(reader, tree, extra) for extra in ([], [event]))
        effects = _on_rules(before, after, approved) + _on_instincts(before, after)
    unmade = [e for e in effects if e["effect"] == _NEVER_MADE and reader.policy.mode == "solo"]
    for each in unmade:
        each["effect"] = ARCHIVED
    return Retraction(event, len(withdrawn), effects, curate_first=bool(unmade))


def _curated(reader: Reader, tree: Tree, extra: list[Event]) -> Run:
    run = heartbeat.begin(Draft(tree), reader, force=True)
    run.offered = reader.pending() + extra
    for step in itertools.chain.from_iterable(heartbeat.STAGES.values()):
        step(run)
    return run


def _on_rules(before: Run, after: Run, approved: list[str]) -> list[dict[str, str]]:
    left = {rule["id"]: rule for rule in rule_files.load(after.draft)[0]}
    effects = []
    for rule in (rule for rule in rule_files.load(before.draft)[0] if not rule.get("archived")):
        effect = STAYS if rule["id"] in approved else _on_rule(rule, left.get(rule["id"]))
        if effect:
            effects.append(
                {"kind": "rule", "id": rule["id"], "words": rule["rule"], "effect": effect}
            )
    return effects


def _on_rule(rule: Rule, left: Rule | None) -> str:
    if left is None or left.get("archived"):
        return ARCHIVED if left else _NEVER_MADE
    if record.told(left) != record.told(rule):
        return "reworded"
    return _moved(rule["confidence"], left["confidence"])


def _on_instincts(before: Run, after: Run) -> list[dict[str, str]]:
    effects = []
    for instinct in (each for each in before.instincts.empirical() if not each.archived):
        left = after.instincts.get((instinct.agent, instinct.id))
        if left is None or left.archived:
            effect = ARCHIVED if left else _NEVER_MADE
        else:
            effect = _moved(instinct.fields["confidence"], left.fields["confidence"])
        if effect:
            name, words = f"{instinct.agent}/{instinct.id}", instinct.fields.get("trigger") or ""
            effects.append({"kind": "instinct", "id": name, "words": words, "effect": effect})
    return effects


def _moved(before: float, after: float) -> str:
    return f"confidence {before:g} to {after:g}" if before != after else ""
