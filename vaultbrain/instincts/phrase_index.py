"""Find the phrases that a task touches: in the cache for a query, in memory for a heartbeat."""

from collections.abc import Iterable, Iterator
from typing import Any

from vaultbrain.records.instinct import Instinct
from vaultbrain.records.phrases import Hit, Phrase, parse_phrase
from vaultbrain.store.reader import Reader

_COLUMNS = "SELECT path, text, kind, strength FROM phrases WHERE agent = ? AND project"
_MOST_WORDS = 200
_PARTIAL_WORDS = 12
_PARTIAL_ROWS = 8
_MOST_PARTIAL = 12


class PhraseIndex:
    """Reads the cache, so it is good for one commit."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._instincts: dict[str, Instinct] = {}

    def instinct(self, path: str) -> Instinct:
        if path not in self._instincts:
            ((fields,),) = self._reader.cache.rows(
                "SELECT fields FROM records WHERE path = ?", [path]
            )
            self._instincts[path] = Instinct(path, fields)
        return self._instincts[path]

    def named(self, agent: str, name: str | None) -> Instinct | None:
        query = "SELECT path FROM records WHERE kind = 'instinct' AND id = ? AND agent = ?"
        found = self._reader.cache.rows(query, [name, agent]) if name else []
        return self.instinct(min(found)[0]) if found else None

    def full(self, agent: str, project: str | None, words: frozenset[str]) -> dict[str, list[Hit]]:
        """Return the phrases that match, by instinct. With no project, every project's count."""
        terms = _longest_first(words)[:_MOST_WORDS]
        marks = ",".join("?" * len(terms))
        where = "IS NOT ?" if project is None else "IN ('', ?)"
        query = f"{_COLUMNS} {where} AND term IN ({marks}) AND other IN ('', {marks or 'NULL'})"
        rows = self._reader.cache.rows(query, [agent, project, *terms, *terms])
        return _by_instinct(
            [row for row in set(rows) if parse_phrase(row[1]).matches(words)], words
        )

    def partial(self, agent: str, project: str, words: frozenset[str]) -> dict[str, list[Hit]]:
        """Return the best of a bounded sample of phrases that share half their words or more."""
        query = f"{_COLUMNS} IN ('', ?) AND term = ? LIMIT {_PARTIAL_ROWS}"
        rows = {
            row
            for term in _longest_first(words)[:_PARTIAL_WORDS]
            for row in self._reader.cache.rows(query, [agent, project, term])
        }
        near = [row for row in rows if 0.5 <= _share(row[1], words) < 1]
        near.sort(key=lambda row: (-_share(row[1], words), -row[3], row))
        return _by_instinct(near[:_MOST_PARTIAL], words)


def _longest_first(words: frozenset[str]) -> list[str]:
    return sorted(words, key=lambda word: (-len(word), word))


def _share(text: str, words: frozenset[str]) -> float:
    phrase = parse_phrase(text)
    return 0 if phrase.excluded & words else len(phrase.required & words) / len(phrase.required)


def _by_instinct(rows: list[Any], words: frozenset[str]) -> dict[str, list[Hit]]:
    hits: dict[str, list[Hit]] = {}
    for path, text, kind, strength in sorted(rows):
        hits.setdefault(path, []).append(Hit(text, kind, strength, _share(text, words)))
    return hits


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
