"""Read a file or a folder, and tell by its content what kind each file is."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from vaultbrain.errors import InvalidInput
from vaultbrain.exchange import ecc, ecc_blocks, olympus
from vaultbrain.exchange.found import Found, NotInstincts, Place, Skipped
from vaultbrain.records import limits
from vaultbrain.records.foreign.entries import Entry, entries_in, yaml_entries
from vaultbrain.records.foreign.fields import NotInUse, as_text, to_record, with_line_feeds
from vaultbrain.records.foreign.project_file import read_limited
from vaultbrain.records.text import decode, load_json
from vaultbrain.store.projects import identify

_JSON_LINES = (".jsonl", ".ndjson")
_MARKDOWN = (".md", ".markdown")
_SUFFIXES = (".yaml", ".yml", ".json", *_MARKDOWN, *_JSON_LINES)
_NOT_ENTERED = {".git", ".obsidian", ".venv", "node_modules", "__pycache__"}
_NOTHING = (
    "holds no instincts; expected blocks of frontmatter and Markdown, or a list of `instincts:` "
    "with a `rule` or an `action` each"
)


def read_path(path: Path) -> Found:
    found = Found()
    if not path.exists():
        raise InvalidInput(f"{path} does not exist; give a file or a folder")
    in_folder = path.is_dir()
    files = list(_files_under(path, found)) if in_folder else [path]
    limits.check_size(sum(file.stat().st_size for file in files), limits.IMPORT_BYTES, "an import")
    for file in files:
        try:
            _read_file(file, read_limited(file), found)
        except InvalidInput as error:
            found.refuse(Place(str(file)), error, not (in_folder and type(error) is NotInstincts))
        except OSError as error:
            found.skipped.append(_unreadable(error))
    return found


def _files_under(folder: Path, found: Found) -> Iterator[Path]:
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        found.skipped.append(_unreadable(error))
        return
    for child in children:
        if reason := _reason_to_pass(child):
            found.skipped.append(Skipped(Place(str(child)), reason, fault=False))
        elif child.is_dir():
            yield from _files_under(child, found)
        else:
            yield child


def _reason_to_pass(path: Path) -> str | None:
    if path.is_symlink():
        return "a link is not followed; import what it points to"
    if path.is_dir():
        return "a tool's own folder" if path.name in _NOT_ENTERED else None
    if path.suffix.lower() not in _SUFFIXES or path.name.startswith("._") or not path.is_file():
        return "not a YAML, JSON, JSON Lines or Markdown file"
    return None


def _unreadable(error: OSError) -> Skipped:
    return Skipped(
        Place(os.fspath(error.filename or "")), f"cannot be read: {error.strerror}", True
    )


def _read_file(path: Path, data: bytes, found: Found) -> None:
    suffix = path.suffix.lower()
    if suffix in _JSON_LINES:
        entries = olympus.read_feed(path, data, found)
    elif suffix == ".json":
        entries = _some(entries_in(load_json(data)))
    elif olympus.read_instinct(path, data, found):
        entries = []
    elif ecc_blocks.has_frontmatter(text := with_line_feeds(decode(data))):
        entries = _from_blocks(path, text, found)
    elif suffix in _MARKDOWN and not text.lstrip().startswith("---"):
        raise NotInstincts(
            "holds no instincts; a Markdown file needs frontmatter between --- lines"
        )
    else:
        entries = _some(yaml_entries(text))
    origin = _origin(path)
    for entry in entries:
        _take(path, origin, entry, found)


def _origin(path: Path) -> str:
    """Name a file alike in every clone, and apart from its namesakes, whose ids may be the same."""
    home = identify(path.parent)
    return f"{home.name}/{(path.parent.resolve() / path.name).relative_to(home.root).as_posix()}"


def _some(entries: Iterable[Entry]) -> list[Entry]:
    if listed := list(entries):
        return listed
    raise NotInstincts(_NOTHING)


def _from_blocks(path: Path, text: str, found: Found) -> list[Entry]:
    entries, refused, others = [], False, []
    for block in ecc_blocks.split(text):
        place = Place(str(path), block.line)
        try:
            read = ecc.block_entries(block) if block.header else []
        except InvalidInput as error:
            found.refuse(place, error)
            refused = True
            continue
        entries += read
        if not read or (any(map(str.strip, block.body)) and not read[0].body and len(read) > 1):
            reason = "this text is part of no instinct; one needs an `id` or a `trigger`"
            others.append(Skipped(place, reason, fault=False))
    if not entries and not refused:
        raise NotInstincts(_NOTHING)
    found.skipped += others
    return entries


def _take(path: Path, origin: str, entry: Entry, found: Found) -> None:
    given = entry.fields.get("id") if isinstance(entry.fields, dict) else None
    place = Place(str(path), entry.line, as_text(given)[:80] or entry.key)
    try:
        found.rules.append((place, {"origin": origin} | to_record(entry)))
    except InvalidInput as error:
        found.refuse(place, error, fault=not isinstance(error, NotInUse))
