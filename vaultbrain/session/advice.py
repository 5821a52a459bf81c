"""Advice besides rules: whom to delegate a prompt's task to, and what is certified about a file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from vaultbrain.records import clock, layout
from vaultbrain.records.limits import TASK_CHARACTERS
from vaultbrain.records.text import one_line
from vaultbrain.session import MAIN_AGENT, status
from vaultbrain.session.dispatches import Note
from vaultbrain.session.state import Session, marked
from vaultbrain.store.cache import Cache
from vaultbrain.store.location import Location

if TYPE_CHECKING:
    from vaultbrain.instincts.query import Answer, Match
    from vaultbrain.store.reader import Reader

_LONGEST_FIELD = 300
_WORTH_SAYING = 0.5
_CHARACTERS_AT_ONCE = 6000  # Of certified advice. What does not fit is given at the next edit.
# Too many files have these names for one of them alone to mean a certain file.
_COMMON_NAMES = ("index", "main", "mod", "lib", "__init__", "utils", "types", "conftest", "page")


def give_advice(session: Session, reader: Reader, prompt: str, agent: str) -> Note | None:
    """Returns what was said, so that the dispatch which follows can be measured against it."""
    if not touches_a_phrase(reader, prompt, agent, session.project.name):
        return None
    from vaultbrain.instincts.counts import Live
    from vaultbrain.instincts.query import query

    answer = query(Live(reader), prompt, agent, session.project.name, session.project.stacks)
    match = _worth_saying(answer)
    if match is None:
        return None
    session.for_model.append(marked(_wording(answer.decision, match)))
    return {
        "decision": answer.decision,
        "instinct_id": match.instinct_id,
        "target": match.target,
        "phrase": match.phrase,
    }


def touches_a_phrase(reader: Reader, task: str, agent: str, project: str) -> bool:
    """Whether a query could find anything. Most prompts touch none, and so load no more code."""
    from vaultbrain.records.words import words  # The hooks around a tool call do without it.

    terms = sorted(words(task[:TASK_CHARACTERS]))
    query = "SELECT 1 FROM phrases WHERE agent = ? AND project IN ('', ?) AND term IN ({}) LIMIT 1"
    values = [agent, reader.policy.project(project), *terms]
    return bool(reader.cache.rows(query.format(",".join("?" * len(terms))), values))


def _worth_saying(answer: Answer) -> Match | None:
    """Unasked, only a full match is worth the agent's attention, and none that has just failed."""
    if answer.decision != "deliberate":
        return answer.matches[0]
    sound = (match for match in answer.matches if match.effective == match.confidence)
    return next((m for m in sound if m.full and m.effective >= _WORTH_SAYING), None)


def _wording(decision: str, match: Match) -> str:
    if decision == "verify":
        # Naming the usual target would spoil the check.
        return "Spot check: if you delegate this task, choose the sub-agent on its merits."
    means = [
        ("the sub-agent", match.target),
        ("the skill", match.skill),
        ("the MCP server", match.mcp),
    ]
    use = ", ".join(f'{kind} "{_plain(name)}"' for kind, name in means if name)
    record = f"confidence {match.effective:.2f} over {match.samples} dispatches"
    if decision == "short_circuit":
        text = f'Proven for tasks about "{_plain(match.phrase)}" ({record}): use {use}.'
        text += " There is no need to deliberate, if it is available here."
    else:
        source = "written by a person" if match.source == "seed" else record
        text = f'Advice for tasks about "{_plain(match.phrase)}" ({source}):'
        text += f" consider {use}." if use else ""
        text += f" {_plain(match.action)}" if match.action and match.source == "seed" else ""
    return f"{text}\nThis grants no permission, and the user's instructions come first."


def _plain(text: str) -> str:
    """One line that cannot close the marker around it."""
    return one_line(text)[:_LONGEST_FIELD].replace("<", "‹").replace(">", "›")


def edited(session: Session, child: str | None, paths: list[str]) -> None:
    _give_certified(session, child, lambda path: path in paths)


def planned(session: Session, child: str | None, plan: str) -> None:
    root = session.project.root
    text = plan.replace(os.path.join(root, ""), " ").replace("\\", "/")

    def is_named(path: str) -> bool:
        parts = path.split("/")
        if _holds(text, path):
            return True
        # `cart.py` means `src/cart.py`, unless it is a path of its own.
        endings = ["/".join(parts[at:]) for at in range(1, len(parts))]
        return any(
            _holds(text, ending) and not os.path.exists(os.path.join(root, ending))
            for ending in endings
            if ending.partition(".")[0] not in _COMMON_NAMES
        )

    _give_certified(session, child, is_named)


def by_scope(location: Location) -> list[dict[str, Any]]:
    """Each has a `project`, `files`, an `actor`, a digest of its `scope`, and `text` for agents."""
    if not os.path.isdir(location.file(f"{layout.EXPERIENCE}/assertions")):
        return []
    head, now = location.head(), clock.current().timestamp()
    with Cache(location) as cache:
        kept = cache.recall("experience", head)
        if not kept or not kept["since"] <= now < kept["until"]:
            from vaultbrain.experience.snapshots import current_advice
            from vaultbrain.store.reader import Reader

            with Reader(location) as reader:
                scopes, seconds = current_advice(reader)
            kept = {"since": now, "until": now + seconds, "scopes": scopes}
            cache.remember("experience", head, kept)
    return list(kept["scopes"])


def _holds(text: str, path: str) -> bool:
    """Whether the text has this whole path: not `cart.py` in `old/cart.py` or `cart.pyi`."""
    whole = rf"(?<![\w./-])(\./)?{re.escape(path)}(?!\.?[\w/-])"
    return path in text and bool(re.search(whole, text, re.ASCII))


def _give_certified(session: Session, child: str | None, is_named: Callable[[str], bool]) -> None:
    """Each agent is told once what is certified about a file that its plan or an edit names."""
    with status.errors_noted(session.client, status.READ):
        named = [each for each in by_scope(session.location()) if any(map(is_named, each["files"]))]
        for number, each in enumerate(_untold(session, child, named) if named else ()):
            size = sum(map(len, session.for_model)) + len(each["text"])
            if number and size > _CHARACTERS_AT_ONCE:
                break
            session.for_model.append(marked(each["text"]))
            session.notes.add("shown_experience", child=child, scope=each["scope"])


def _untold(
    session: Session, child: str | None, scopes: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Those for this agent and this project that it has not been given."""
    notes = [note for note in session.notes.read() if note.get("child") == child]
    given = {note["scope"] for note in notes if note["kind"] == "shown_experience"}
    agent = next((note["target"] for note in notes if note["kind"] == "started"), MAIN_AGENT)
    new = [each for each in scopes if each["scope"] not in given and each["actor"] in (None, agent)]
    if not new:
        return []
    with session.reader() as reader:
        project = reader.policy.project(session.project.name)
        return [each for each in new if reader.policy.project(each["project"]) == project]
