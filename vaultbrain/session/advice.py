"""Advice besides rules: whom to delegate a prompt's task to, and what is certified about a file."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from vaultbrain.records import clock, layout
from vaultbrain.records.limits import TASK_CHARACTERS
from vaultbrain.records.text import one_line
from vaultbrain.records.words import words
from vaultbrain.session import MAIN_AGENT
from vaultbrain.session.state import READ, Note, Session
from vaultbrain.store.cache import Cache
from vaultbrain.store.location import Location, open_location

if TYPE_CHECKING:
    from vaultbrain.instincts.query import Match
    from vaultbrain.store.reader import Reader

_LONGEST_FIELD = 300
_WORTH_SAYING = 0.5
_CHARACTERS_AT_ONCE = 6000  # Of certified advice. What does not fit is given at the next edit.
# Too many files have these names for one of them alone to mean a certain file.
_COMMON_NAMES = ("index", "main", "mod", "lib", "__init__", "utils", "types", "conftest", "page")


def on_delegating(session: Session, reader: Reader, prompt: str, agent: str) -> Note | None:
    """Returns what was said, so that the dispatch which follows can be measured against it."""
    if not touches_a_phrase(reader, prompt, agent, session.project.name):
        return None
    from vaultbrain.instincts.counts import Live
    from vaultbrain.instincts.query import query

    answer = query(Live(reader), prompt, agent, session.project.name, session.project.stacks)
    matches = answer.matches
    if answer.decision == "deliberate":
        # Unasked, only a full match is worth the agent's attention, and none that has just failed.
        matches = [m for m in matches if m.full and m.effective == m.confidence >= _WORTH_SAYING]
    if not matches:
        return None
    session.tell_model(_wording(answer.decision, matches[0]))
    said = {name: getattr(matches[0], name) for name in ("instinct_id", "target", "phrase")}
    return said | {"decision": answer.decision}


def touches_a_phrase(reader: Reader, task: str, agent: str, project: str) -> bool:
    """Whether a query could find anything. Most prompts touch none, and so load no more code."""
    terms = sorted(words(task[:TASK_CHARACTERS]))
    query = "SELECT 1 FROM phrases WHERE agent = ? AND project IN ('', ?) AND term IN ({}) LIMIT 1"
    values = [agent, reader.policy.project(project), *terms]
    return bool(reader.cache.rows(query.format(",".join("?" * len(terms))), values))


def _wording(decision: str, match: Match) -> str:
    if decision == "verify":
        # Naming the usual target would spoil the check.
        return "Spot check: if you delegate this task, choose the sub-agent on its merits."
    means = {"sub-agent": match.target, "skill": match.skill, "MCP server": match.mcp}
    use = ", ".join(f'the {kind} "{_plain(name)}"' for kind, name in means.items() if name)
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


def on_files(session: Session, child: str | None, is_named: Callable[[str], bool]) -> None:
    """Each agent is told once what is certified about a file that its plan or an edit names."""
    with session.attempt(READ, whole=False):
        scopes = by_scope(open_location(session.vault()))
        if not (named := [each for each in scopes if any(map(is_named, each["files"]))]):
            return
        shown = session.notes("experience", child or "")
        starts = (note for note in session.logged("started") if note["child"] == child)
        actors, given = (None, next((n["target"] for n in starts), MAIN_AGENT)), shown.read()
        if not (new := [e for e in named if e["scope"] not in given and e["actor"] in actors]):
            return
        with session.reader() as reader:
            project = reader.policy.project(session.project.name)
            new = [each for each in new if reader.policy.project(each["project"]) == project]
        for number, each in enumerate(new):
            if number and sum(map(len, [*session.for_model, each["text"]])) > _CHARACTERS_AT_ONCE:
                break
            session.tell_model(each["text"])
            shown.add(each["scope"])


def names_file(plan: str, root: str, path: str) -> bool:
    """`cart.py` in a plan means `src/cart.py`, unless it is a path of its own."""
    text, parts = plan.replace(os.path.join(root, ""), " ").replace("\\", "/"), path.split("/")
    endings = ["/".join(parts[at:]) for at in range(1, len(parts))]
    return _holds(text, path) or any(
        _holds(text, ending) and not os.path.exists(os.path.join(root, ending))
        for ending in endings
        if ending.partition(".")[0] not in _COMMON_NAMES
    )


def by_scope(location: Location) -> list[Note]:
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
