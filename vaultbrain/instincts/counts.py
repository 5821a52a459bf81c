"""Which instincts a task matches, which one a dispatch counts for, and their numbers as of now.

A heartbeat commits the numbers. Between heartbeats, this clone's new events are added to them here.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from vaultbrain.records import actions, clock, events
from vaultbrain.records.digest import slug
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import Hit, Instinct, Phrase, parse_phrase
from vaultbrain.records.words import words
from vaultbrain.store.reader import Reader
from vaultbrain.store.scores import Dispatch, Metrics, Scores, Tally

# A phrase that is not learned has '' for its project.
_PHRASES = "SELECT path, text, kind, strength FROM phrases WHERE agent = ? AND project"
_MOST_WORDS = 200
# Partial matches are sought for so many words, in so many rows each, and so many are kept.
_PARTIAL_WORDS = 12
_PARTIAL_ROWS = 8
_MOST_PARTIAL = 12


class PhraseTable:
    """Instincts in memory, with each phrase filed under its longest word."""

    def __init__(self, instincts: Iterable[Instinct] = ()) -> None:
        self._by_term: dict[str, list[tuple[Phrase, Instinct]]] = {}
        for instinct in instincts:
            self.add(instinct)

    def add(self, instinct: Instinct) -> None:
        for text, *_ in instinct.phrases():
            phrase = parse_phrase(text)
            for term in _longest_first(phrase.required)[:1]:
                self._by_term.setdefault(term, []).append((phrase, instinct))

    def matching(self, words: frozenset[str]) -> Iterator[Instinct]:
        for term in sorted(words):
            for phrase, instinct in self._by_term.get(term, ()):
                if phrase.matches(words):
                    yield instinct


class PhraseIndex:
    """Finds instincts in the cache. It remembers them, so make a new one after each commit."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._instincts: dict[str, Instinct] = {}

    def instinct(self, path: str) -> Instinct:
        if path not in self._instincts:
            rows = self._reader.cache.rows("SELECT fields FROM records WHERE path = ?", [path])
            self._instincts[path] = Instinct(path, rows[0][0])
        return self._instincts[path]

    def named(self, agent: str, name: str | None) -> Instinct | None:
        query = "SELECT path FROM records WHERE kind = 'instinct' AND id = ? AND agent = ?"
        found = self._reader.cache.rows(query, [name, agent]) if name else []
        return self.instinct(min(found)[0]) if found else None

    def full(self, agent: str, project: str | None, words: frozenset[str]) -> dict[str, list[Hit]]:
        """Return the phrases that match, by instinct. With no project, those of any project."""
        terms = _longest_first(words)[:_MOST_WORDS]
        marks = ",".join("?" * len(terms))
        where = "IS NOT ?" if project is None else "IN ('', ?)"
        query = f"{_PHRASES} {where} AND term IN ({marks}) AND other IN ('', {marks or 'NULL'})"
        rows = set(self._reader.cache.rows(query, [agent, project, *terms, *terms]))
        return _by_instinct([row for row in rows if parse_phrase(row[1]).matches(words)], words)

    def partial(self, agent: str, project: str, words: frozenset[str]) -> dict[str, list[Hit]]:
        """Return the best of a bounded sample of phrases that share half their words or more."""
        query = f"{_PHRASES} IN ('', ?) AND term = ? LIMIT {_PARTIAL_ROWS}"
        rows = {
            row
            for term in _longest_first(words)[:_PARTIAL_WORDS]
            for row in self._reader.cache.rows(query, [agent, project, term])
        }
        near = [row for row in rows if 0.5 <= parse_phrase(row[1]).share(words) < 1]
        near.sort(key=lambda row: (-parse_phrase(row[1]).share(words), -row[3], row))
        return _by_instinct(near[:_MOST_PARTIAL], words)


def _longest_first(words: frozenset[str]) -> list[str]:
    return sorted(words, key=lambda word: (-len(word), word))


def _by_instinct(rows: list[Any], words: frozenset[str]) -> dict[str, list[Hit]]:
    hits: dict[str, list[Hit]] = {}
    for path, text, kind, strength in sorted(rows):
        hits.setdefault(path, []).append(Hit(text, kind, strength, parse_phrase(text).share(words)))
    return hits


def claimant(
    dispatch: Dispatch, advised: Instinct | None, matched: Iterable[Instinct]
) -> Instinct | None:
    """Pick the one instinct to credit: that whose advice was followed, else the most proven."""
    followed = [advised] if advised and _takes(advised, dispatch) else []
    takers = followed or [instinct for instinct in matched if _takes(instinct, dispatch)]
    if any(clock.order(dispatch.ts) <= clock.order(i.fields.get("counted_until")) for i in takers):
        return None  # An opening balance already holds it.
    return max(takers, key=lambda i: (not i.archived, i.fields["confidence"], i.id), default=None)


def challenges(dispatch: Dispatch, advised: Instinct) -> bool:
    """Whether a verification went against the advice, and was right to."""
    if advised.is_seed or dispatch.challenged:
        return False
    overruled = dispatch.verification and dispatch.target != advised.target
    return overruled and dispatch.outcome == events.SUCCESS


def _takes(instinct: Instinct, dispatch: Dispatch) -> bool:
    retired = instinct.is_seed or instinct.fields.get("merged_into")
    return not retired and instinct.target == dispatch.target


class Live:
    """The committed numbers, with this clone's uncurated events added.

    It counts only for the targets that are asked about, and keeps that work between queries.
    """

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._pending: list[Event] | None = None
        self.catch_up()

    def catch_up(self) -> None:
        if (pending := self.reader.pending()) is not self._pending:
            self.lookup = PhraseIndex(self.reader)
            self._pending, self._taken = pending, 0
            self._by_agent: dict[str, list[Event]] = {}
            self._amendments: list[Event] = []
            # By agent and target: the scores, how many events they have seen, and the latest time.
            self._counted: dict[tuple[str, str], tuple[Scores, int, str]] = {}
        for event in pending[self._taken :]:
            if event["action"] == actions.DISPATCH:
                self._by_agent.setdefault(event["god"], []).append(event)
            elif event["action"] == actions.AMENDMENT:
                self._amendments.append(event)
                self._counted = {}
        self._taken = len(pending)

    def dispatches(self, agent: str) -> int:
        committed = int(self.reader.cache.meta(f"dispatches {agent}") or 0)
        return committed + len(self._by_agent.get(agent, ()))

    def may_have_moved(self, instinct: Instinct) -> bool:
        """Whether the counts in its file may be out of date."""
        return bool(self._amendments) or instinct.agent in self._by_agent or instinct.retargeted

    def tally(self, instinct: Instinct) -> Tally:
        if instinct.is_seed or not self.may_have_moved(instinct):
            return _committed(instinct)
        tallies = self._scores(instinct.agent, instinct.target).tallies
        return tallies.get((instinct.agent, instinct.id)) or _committed(instinct)

    def metrics(self) -> dict[str, Metrics]:
        """Return each agent's counters."""
        scores = Scores()
        for _, fields in self.reader.records("metrics"):
            if "agent" in fields:
                scores.metrics[fields["agent"]] = Metrics(fields)
        self._post(scores, self.reader.pending(actions.DISPATCH), self._amendments)
        return dict(scores.metrics)

    def _scores(self, agent: str, target: str) -> Scores:
        arrived = self._by_agent.get(agent, [])
        earlier = self._counted.pop((agent, target), None)
        scores, seen, latest = earlier or (Scores(), 0, "")
        batch = [e for e in arrived[seen:] if e["ecc_agent"] == target or e.get("verification")]
        times = [events.fold_order(event)[0] for event in batch]
        if earlier and times and min(times) <= latest:
            return self._scores(agent, target)  # One belongs before what is posted: start again.
        self._post(scores, batch, [] if earlier else self._amendments)
        self._counted[agent, target] = scores, len(arrived), max(times, default=latest)
        return scores

    def _post(self, scores: Scores, batch: list[Event], amendments: list[Event]) -> None:
        """Credit and challenge as the next heartbeat will, by the phrases that are committed."""

        def open_tally(instinct: Instinct) -> None:
            scores.tallies.setdefault((instinct.agent, instinct.id), _committed(instinct))

        for dispatch in _amended(self.reader, amendments):
            scores.remember(dispatch)
            if credited := self.lookup.named(dispatch.agent, dispatch.credited):
                open_tally(credited)
        scores.receive(((event, "") for event in batch + amendments), self.reader.policy)
        tasks = {events.key_of(event): events.signature(event) for event in batch}
        decisions: dict[str, dict[str, dict[str, list[str]]]] = {}
        for dispatch in scores.fresh.values():
            advised = self.lookup.named(dispatch.agent, dispatch.advised)
            matched = self._matching(dispatch.agent, tasks.get(dispatch.key, ""))
            verdicts = {
                "challenged": advised if advised and challenges(dispatch, advised) else None,
                "credited": None if dispatch.credited else claimant(dispatch, advised, matched),
            }
            for kind, instinct in verdicts.items():
                if instinct:
                    open_tally(instinct)
                    decided = decisions.setdefault(instinct.agent, {}).setdefault(instinct.id, {})
                    decided.setdefault(kind, []).append(dispatch.key)
        scores.post(decisions, self.reader.policy)

    def _matching(self, agent: str, task: str) -> Iterator[Instinct]:
        """A generator, so that `claimant` starts no search if the advice was followed."""
        yield from map(self.lookup.instinct, self.lookup.full(agent, None, words(task)))


def _amended(reader: Reader, amendments: list[Event]) -> Iterator[Dispatch]:
    """Yield the recent curated dispatches that these amendments name."""
    keys = {key for event in amendments for key in events.dispatch_keys(event["dispatch_id"])}
    for line in window_lines(reader) if keys else ():
        if any(key in line for key in keys):
            yield Dispatch(json.loads(line))


def window_lines(reader: Reader, agent: str | None = None) -> Iterator[str]:
    """Yield the recent curated dispatches of one agent, or of all, each as a line of JSON."""
    query = "SELECT fields FROM records WHERE kind = 'window' AND path GLOB ?"
    for (window,) in reader.cache.rows(query, [f"*/{slug(agent)}.jsonl" if agent else "*"]):
        yield from filter(None, window.split("\n"))


def _committed(instinct: Instinct) -> Tally:
    return Tally(None if instinct.retargeted else instinct.fields)
