"""Olympus's dispatch instincts and activity feeds."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.exchange import ecc
from vaultbrain.exchange.found import DispatchInstinct, Found, NotInstincts, Place
from vaultbrain.records import actions, events, instinct_file, layout, limits, spelling
from vaultbrain.records.digest import digest
from vaultbrain.records.document import Document
from vaultbrain.records.foreign import Entry, entries_in, with_line_feeds
from vaultbrain.records.text import decode, load_json
from vaultbrain.store import feed

_TIERS = (layout.SEED, layout.EMPIRICAL, layout.ARCHIVE)
_FRONTMATTER = re.compile(r"\A(\s*---[ \t]*\n)(.*?)(^---[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
_EVENT_KEYS = {"god", "task_signature", "dispatch_id"}


def read_instinct(path: Path, data: bytes, found: Found) -> bool:
    """Take the file if it is a dispatch instinct: it names a `god`, or lies in a god's folder."""
    text = with_line_feeds(decode(data))
    if not (match := _FRONTMATTER.match(text)):
        return False
    keys = {key.lower() for key in re.findall(r"(?m)^(\w+)[ \t]*:", match[2])}
    folder = path.absolute().parent
    filed = folder.name in _TIERS and folder.parent.parent.name == "instincts"
    if not filed and not ("god" in keys and keys & {"trigger", "ecc_agent", "demigod"}):
        return False
    try:
        document = Document.parse(data)
    except InvalidInput:
        # Olympus writes its values with no quotes, colons and all.
        header = ecc.quoted(match[2].split("\n"))
        document = Document.parse((match[1] + header + text[match.end(2) :]).encode())
    fields = spelling.folded_keys(document.fields)
    agent = str(fields.get("god") or folder.parent.name)
    is_seed = spelling.keyword(fields.get("source")) == "seed"
    by_source = layout.SEED if is_seed else layout.EMPIRICAL
    tier = folder.name if folder.name in _TIERS else by_source
    name = str(fields.get("id") or path.stem)
    found.instincts.append(DispatchInstinct(Place(str(path), None, name), agent, tier, document))
    return True


def identity(fields: dict[str, Any]) -> tuple[Any, ...]:
    """Counts are left out: a later copy of one instinct must not become its twin."""
    return tuple(fields.get(key) for key in ("god", "id", "source", "trigger", "ecc_agent"))


def as_event(instinct: DispatchInstinct, project: str) -> tuple[dict[str, Any], events.Event]:
    document = instinct.document
    names = {"god": instinct.agent, "id": instinct.place.name}
    path = instinct_file.path_for(instinct.agent, "imported", instinct.tier)
    read, problems = instinct_file.examine(path, document)
    if problems:
        raise InvalidInput(problems[0].message, problems[0].line)
    fields = read.fields | names
    written = spelling.folded_keys(document.fields) | names
    event = {
        "action": actions.INSTINCT_IMPORT,
        "id": digest([project, *identity(fields)])[:24],
        "project": project,
        "data": {"source": fields["source"]},
        "text": {"fields": written, "body": document.body.replace("\r\n", "\n").strip("\n")},
    }
    return fields, feed.checked(event)


def read_feed(path: Path, data: bytes, found: Found) -> list[Entry]:
    """Take a feed's events. Some tools keep an instinct on each line: those are returned."""
    read, entries, foreign = Found(), [], 0
    repeats = Counter[str]()
    lines = [(n, line) for n, line in enumerate(data.splitlines(), 1) if line.strip()]
    for number, line in lines:
        place = Place(str(path), number)
        try:
            limits.check_size(len(line), limits.RECORD_BYTES, "a record")
            value = load_json(line)
            if _is_event(value):
                limits.check_size(len(line), limits.EVENT_BYTES, "an event")
                read.events.append((place, _event(value, repeats)))
            elif listed := [entry._replace(line=number) for entry in entries_in(value)]:
                entries += listed
            else:
                foreign += 1
                raise InvalidInput("neither an event nor an instinct; an event names its `god`")
        except InvalidInput as error:
            read.refuse(place, InvalidInput(str(error)))
    if foreign == len(lines):
        raise NotInstincts("holds no instincts and no events; an event names its `god`")
    found.events += read.events
    found.skipped += read.skipped
    return entries


def _is_event(value: object) -> bool:
    keys = {key.lower() for key in value} if isinstance(value, dict) else set()
    return "trigger" not in keys and bool(keys & _EVENT_KEYS or {"ts", "action"} <= keys)


def _event(value: object, repeats: Counter[str]) -> events.Event:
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
