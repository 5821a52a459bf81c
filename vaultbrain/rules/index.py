"""Reading a project's index: its rules in the cache, ranked, and filed by term and by cue.

A term is what a prompt, a command or a path may share with a rule: see `relevance`. A cue is some
text that a call must hold to break a rule's check, so that a hook tries only a few of the checks.
"""

import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypedDict

from vaultbrain.records import actions, clock
from vaultbrain.store import files
from vaultbrain.store.cache import Cache
from vaultbrain.store.location import IMPORTS, OUTBOX, OWN_WORDS, SEALING, Location, personal_file

# Every hook reads the index. The rule's record is slow to load, and so is a named tuple whose
# annotations are strings, as `from __future__ import annotations` would make them.
if TYPE_CHECKING:
    from vaultbrain.records.rule import Rule
else:
    Rule = dict

_SPOOL_TAIL = 200_000  # Bytes. The last event on rules is usually among them.


class Subject(NamedTuple):
    """Whose rules: a project's, as seen in the checkout at `root` if there is one."""

    location: Location | None  # With no vault, the project's own files hold all its rules.
    project: str
    stacks: Collection[str] = ()
    root: str | None = None

    @property
    def key(self) -> str:
        name = ascii([self.project, sorted(self.stacks), self.root]).encode()
        return f"{zlib.crc32(name):08x}{zlib.adler32(name):08x}"

    @property
    def project_file(self) -> str:
        return os.path.join(self.root, ".agents", "instincts.yaml") if self.root else ""

    def inputs(self) -> list[object]:
        """A value that changes whenever the rules may, the clock apart."""
        location = self.location
        if location is None:
            return [files.stamp(self.project_file)]
        own_files = [personal_file(location), *map(location.local, (OWN_WORDS, IMPORTS))]
        own_files.append(self.project_file)
        return [
            location.head(),
            _last_rule_event(location.spool),
            [os.path.basename(path) for path in sealed_files(location)],
            [files.stamp(path) for path in own_files],
        ]


class Quote(TypedDict):
    """What an entry has besides, if it is a section of an imported file."""

    when: str
    heading: str  # Names the file and its condition.
    pieces: list[str]  # Another file that holds all of these holds the section.
    path: str
    last_line: int
    first_rank: int  # These span the file's sections.
    last_rank: int


class Entry(NamedTuple):
    """A rule as an agent is told it."""

    rank: int
    key: str  # Changes with the words that are told.
    id: str
    confidence: float
    line: str
    sentence: str
    paths: list[str]
    pieced: bool  # An earlier release pieced it together from an instruction file's lines.
    firm: bool  # A person stated or approved it.
    block_id: str  # Its id in an exported block; empty if it was reworded since its approval.
    rule: Rule
    quote: Quote | None = None


class Header(NamedTuple):
    """What an index was made from, and what it holds besides rules."""

    inputs: list[object] | None
    watched: dict[str, object]  # The version of each instruction file that was read.
    since: float  # The clock's time when it was made.
    until: float  # When the first rule fades.
    project: str
    size: int
    budget: int
    has_checks: bool
    has_guards: bool
    warnings: list[str]
    unread: Sequence[str] = ()  # Those of the warnings that cost a project's rule its check.


_EMPTY = Header(None, {}, 0, 0, "", 0, 0, False, False, [])


class Index:
    """`indexing` opens one. If it is not current, it is the last one that was made, or empty."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.cache = Cache(subject.location)
        self.header = _EMPTY
        self.made = 0.0
        self.is_current = False
        self._key = subject.key

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cache.close()

    def load(self, now: datetime | None = None) -> bool:
        """Take the index as it is stored, and return whether it is current."""
        self.cache.snapshot()
        found = self.cache.rows("SELECT made, header FROM indexes WHERE subject = ?", [self._key])
        self.made, header = (found[0][0], Header(*found[0][1])) if found else (0.0, _EMPTY)
        self.header = header
        self.is_current = (
            header.since <= clock.current(now).timestamp() < header.until
            and header.inputs == self.subject.inputs()
            and all((files.stamp(path) or None) == seen for path, seen in header.watched.items())
        )
        return self.is_current

    def entries(self) -> Iterator[Entry]:
        """All of them, by rank."""
        return self.at(range(self.header.size))

    def at(self, ranks: Iterable[int]) -> Iterator[Entry]:
        query = "SELECT entry FROM given WHERE subject = ? AND rank = ?"
        for rank in ranks:
            for (entry,) in self.cache.rows(query, [self._key, rank]):
                yield Entry(*entry)

    def filed_under(self, term: str) -> list[Any]:
        query = "SELECT holders FROM terms WHERE subject = ? AND term = ?"
        found = self.cache.rows(query, [self._key, as_stored(term)])
        return found[0][0] if found else []

    def scores(self, terms: Iterable[str]) -> dict[int, float]:
        """For each rank, the summed weight of the terms that its rule shares with these."""
        found: dict[int, float] = {}
        for term in sorted(terms):
            for rank, weight in self.filed_under(term):
                found[rank] = found.get(rank, 0) + weight
        return found

    def cued_by(self, texts: Mapping[str, str]) -> list[Rule]:
        """The checked rules with a cue in a call's texts, strongest first. See `kinds.cues`."""
        query = "SELECT rank, rule FROM cues WHERE subject = ? AND place = ? AND instr(?, cue)"
        found: dict[int, Rule] = {}
        for place, text in texts.items():
            if text:
                found.update(self.cache.rows(query, [self._key, place, as_stored(text)]))
        return [found[rank] for rank in sorted(found)]

    def checked(self, name: str | None = None) -> list[Rule]:
        """The checked rules, strongest first: all of them, or the one with this id."""
        query = "SELECT rule FROM cues WHERE subject = ? AND id = coalesce(?, id) GROUP BY rank"
        return [rule for (rule,) in self.cache.rows(f"{query} ORDER BY rank", [self._key, name])]


def as_stored(text: str) -> bytes:
    """SQLite refuses text with half a surrogate pair, which a client's JSON can hold."""
    return text.encode("utf-8", "replace")


def sealed_files(location: Location) -> list[str]:
    folders = (location.local(name) for name in (SEALING, OUTBOX))
    return [path for folder in folders for path in files.listing(folder, ".jsonl")]


def _last_rule_event(spool: str) -> list[int]:
    """Its place and checksum. The spool only grows, so any new event on rules changes these."""
    tail = max(0, files.size_of(spool) - _SPOOL_TAIL)
    for start in (tail, 0) if tail else (0,):
        data = (files.read_if_present(spool, start) or b"").lower()
        at = max(data.rfind(f'"{action}"'.encode()) for action in (actions.RULE, actions.FORGET))
        if at >= 0:
            return [start + at, zlib.crc32(data[at : data.find(b"\n", at)])]
    return []
