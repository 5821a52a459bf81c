"""Olympus's dispatch instincts and activity feeds."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, events, instinct_file, layout, spelling
from vaultbrain.records.digest import digest
from vaultbrain.records.document import Document, with_values_quoted
from vaultbrain.records.foreign import NotInUse
from vaultbrain.store import feed

_TIERS = (layout.SEED, layout.EMPIRICAL, layout.ARCHIVE)
_FRONTMATTER = re.compile(r"\s*---[ \t]*\n(.*?)(?:^---[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_EVENT_KEYS = {"god", "task_signature", "dispatch_id"}


def is_instinct(path: Path, text: str) -> bool:
    """Whether the file names a `god`, or lies in a god's folder."""
    if not (match := _FRONTMATTER.match(text)):
        return False
    keys = {key.lower() for key in re.findall(r"(?m)^(\w+)[ \t]*:", match[1])}
    folder = path.absolute().parent
    is_filed = folder.name in _TIERS and folder.parent.parent.name == "instincts"
    return is_filed or ("god" in keys and bool(keys & {"trigger", "ecc_agent", "demigod"}))


def read_instinct(path: Path, text: str, project: str) -> tuple[dict[str, Any], events.Event]:
    """Return its fields, in one spelling, and the event that brings it into the project."""
    folder = path.absolute().parent
    if folder.name == layout.ARCHIVE:
        raise NotInUse("it is archived; move it out of _archive to import it")
    data = with_values_quoted(text).encode()
    document = Document.parse(data)
    written = spelling.folded_keys(document.fields)
    agent, name = str(written.get("god") or folder.parent.name), str(written.get("id") or path.stem)
    tier = folder.name
    if tier not in _TIERS:
        is_seed = spelling.keyword(written.get("source")) == "seed"
        tier = layout.SEED if is_seed else layout.EMPIRICAL
    names = {"god": agent, "id": name}
    fields = instinct_file.read(instinct_file.path_for(agent, name, tier), data).fields | names
    event = {
        "action": actions.INSTINCT_IMPORT,
        "id": digest([project, *identity(fields)])[:24],
        "project": project,
        "data": {"source": fields["source"]},
        "text": {"fields": written | names, "body": document.body.strip("\n")},
    }
    return fields, feed.checked(event)


def identity(fields: dict[str, Any]) -> tuple[Any, ...]:
    """Counts are left out: a later copy of one instinct must not become its twin."""
    return tuple(fields.get(key) for key in ("god", "id", "source", "trigger", "ecc_agent"))


def is_event(value: object) -> bool:
    keys = {key.lower() for key in value} if isinstance(value, dict) else set()
    return "trigger" not in keys and bool(keys & _EVENT_KEYS or {"ts", "action"} <= keys)


def read_event(value: object, repeats: Counter[str]) -> events.Event:
    """The id comes from the line alone, so neither the clock nor `--project` makes it new."""
    event = events.normalise(value)
    if event["action"].startswith(actions.OWN_PREFIX):
        raise InvalidInput("another vault's own event; export its rules and import that file")
    name = events.content_id(event)
    if "ts" not in event:
        # With no time to tell them apart, two alike lines are two dispatches.
        repeats[name] += 1
        name = f"{name}-{repeats[name]}"
    return {"id": name} | event
