"""Stage 5: wikilink what belongs together, and write down the chains of agents that work."""

from collections import defaultdict

from vaultbrain.instincts.stages import patterns
from vaultbrain.learning.instincts.phrases import parse_phrase
from vaultbrain.learning.words import words
from vaultbrain.records import layout
from vaultbrain.records.counting import did
from vaultbrain.records.digest import digest
from vaultbrain.records.instinct import Instinct
from vaultbrain.store.run import Run

_MOST_LINKS = 5
_LINK_SYNTAX = set("[]|#^")


def link(run: Run) -> list[str | None]:
    return [
        did("link", _link_instincts(run), "instinct"),
        did("update", patterns.update(run), "pattern"),
    ]


def wikilink(path: str) -> str:
    """By name, not by folder, so that archiving a file breaks no link to it."""
    return f"[[{layout.stem(path)}]]"


def _link_instincts(run: Run) -> int:
    notes = {path: fields["topics"] for path, fields in run.reader.records("note")}
    notes = {path: words(topics) for path, topics in notes.items()}
    knowledge = digest({path: sorted(topics) for path, topics in notes.items()})[:16]
    new_knowledge = run.state.notes.get(layout.KNOWLEDGE) != knowledge
    run.state.notes[layout.KNOWLEDGE] = knowledge
    by_term: defaultdict[str, list[str]] = defaultdict(list)
    for path, topics in notes.items():
        for term in topics:
            by_term[term].append(path)
    kin: defaultdict[object, list[Instinct]] = defaultdict(list)
    for instinct in run.instincts:
        if not instinct.archived:
            for tie in _ties(instinct):
                kin[tie].append(instinct)
    linked = 0
    for instinct in run.instincts.empirical():
        active = (instinct.agent, instinct.id) in run.credits or instinct.path in run.draft.changed
        if active or (new_knowledge and notes):
            phrases = [parse_phrase(text) for text, *_ in instinct.phrases()]
            paths = [
                path
                for phrase in phrases
                for path in by_term.get(min(phrase.required, default=""), ())
                if phrase.matches(notes[path])
            ]
            for tie in _ties(instinct) if active else ():
                paths += [
                    other.path for other in kin[tie][: _MOST_LINKS + 1] if other is not instinct
                ]
            linked += _add_links(run, instinct, paths)
    return linked


def _ties(instinct: Instinct) -> list[object]:
    """Instincts are related by a common trigger or target."""
    ties = [parse_phrase(instinct.fields.get("trigger") or "").required, instinct.target]
    return [tie for tie in ties if tie]


def _add_links(run: Run, instinct: Instinct, paths: list[str]) -> bool:
    present = instinct.fields.get("related") or []
    if not isinstance(present, list) or len(present) >= _MOST_LINKS:
        return False
    links = dict.fromkeys(wikilink(path) for path in paths if _LINK_SYNTAX.isdisjoint(path))
    added = [text for text in links if text not in present and text != wikilink(instinct.path)]
    return bool(added) and run.instincts.update(
        instinct, {"related": (present + added)[:_MOST_LINKS]}
    )
