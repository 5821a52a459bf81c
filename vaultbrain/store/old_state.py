"""The files in which earlier releases kept local state, read once into `local_state`.

What only served the session or the day at hand, such as prompts' fingerprints, is just deleted.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from vaultbrain.records import clock
from vaultbrain.store import files
from vaultbrain.store.location import Location, state_dir

OldNote = tuple[str, list[str], object]  # Its topic, key and value.

_ON_MACHINE = (
    "quotes.jsonl",
    "checkouts",
    "leads",
    "history",
    "sessions",
    "notices",
    "status",
    "prompts",
    "transcripts",
    "places",
    "checks",
    "given",
    "commands",
)
_IN_CLONE = (
    "usage",
    "checkouts",
    "personal-usage.jsonl",
    "idle.json",
    "last-upkeep",
    "waiting-since",
)


def of_machine() -> Iterator[OldNote]:
    for quote in _objects(os.path.join(state_dir(), "quotes.jsonl")):
        yield "quote", [], quote
    for _, path in _named(state_dir(), "checkouts", ".json"):
        yield from (("checkout", [each["root"]], each) for each in _objects(path) if "root" in each)
    for name, path in _named(state_dir(), "leads", ".json"):
        yield from (("lead", [name], lead) for lead in _objects(path))
    for name, path in _named(state_dir(), "history", ".jsonl"):
        yield from (("learn answer", [name], offer) for offer in _objects(path))
    # These files are named CLIENT.SESSION.
    for folder, topic in (("sessions", "session"), ("leads", "red tests")):
        for name, path in _named(state_dir(), folder, ".jsonl"):
            yield from ((topic, name.split(".", 1), note) for note in _objects(path))
    for name, path in _named(state_dir(), "notices", ".jsonl"):
        yield from (("notice", name.split(".", 1), note.get("line", "")) for note in _objects(path))
    for name, path in _named(state_dir(), "status", ".ok"):
        yield "status", [*name.split("."), "ok", ""], {"at": os.path.getmtime(path)}


def of_clone(location: Location, key: str) -> Iterator[OldNote]:
    for name, path in _named(location.local(), "usage", ""):
        for line in files.json_lines(path):
            with suppress(ValueError, TypeError):
                yield "usage", [key], _use(name.partition(".")[0], *line)
    for event in _objects(location.local("personal-usage.jsonl")):
        yield "personal usage", [key], event
    for name, path in _named(location.local(), "history", ".marks"):
        yield "learn marks", [key, name], _text(path).split()
    for plans in _objects(location.local("history", "daily.json")):
        yield "learn plans", [key], plans
    for name, path in _named(location.local(), "checkouts", ""):
        yield "review checkout", [key, name], os.fsdecode(files.read_if_present(path) or b"")
    for state in _objects(location.local("idle.json")):
        yield "idle", [key], state
    for name in ("last-upkeep", "waiting-since"):
        if stamp := _text(location.local(name)):
            yield "upkeep", [key, name], stamp


def remove_from_machine() -> None:
    for name in _ON_MACHINE:
        files.discard(os.path.join(state_dir(), name))


def remove_from_clone(location: Location) -> None:
    marks = files.listing(location.local("history"), ".marks")
    for path in (*map(location.local, _IN_CLONE), location.local("history", "daily.json"), *marks):
        files.discard(path)


def _use(session: str, when: float | str, project: str, count: str, rules: list[str]) -> object:
    at = clock.parse(when) if isinstance(when, str) else datetime.fromtimestamp(when, UTC)
    stamp = clock.stamp(at)
    return {"session": session, "ts": stamp, "project": project, "count": count, "rules": rules}


def _objects(path: str) -> list[dict[str, Any]]:
    return [line for line in files.json_lines(path) if isinstance(line, dict)]


def _named(parent: str, folder: str, suffix: str) -> Iterator[tuple[str, str]]:
    """Each file's name less the suffix, and its path."""
    for path in files.listing(os.path.join(parent, folder), suffix):
        yield os.path.basename(path).removesuffix(suffix), path


def _text(path: str) -> str:
    return (files.read_if_present(path) or b"").decode("latin-1")
