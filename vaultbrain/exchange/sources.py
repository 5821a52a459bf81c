"""Read a file or a folder, and tell by its content what kind each file is."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from vaultbrain.errors import InvalidInput
from vaultbrain.exchange import ecc, olympus
from vaultbrain.exchange.found import Found, NotInstincts, Place, Skipped, origin_of
from vaultbrain.records import limits
from vaultbrain.records.foreign import (
    CHECKSUM,
    Entry,
    NotInUse,
    as_names,
    as_text,
    entries_in,
    load_with_node,
    read_limited,
    to_record,
    unmet,
    unread_lists,
    with_line_feeds,
)
from vaultbrain.records.text import decode, load_json
from vaultbrain.rules.instructions import places
from vaultbrain.rules.instructions.sections import has_condition

_JSON_LINES = (".jsonl", ".ndjson")
_MARKDOWN = (".md", ".markdown", ".mdc")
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
            if _holds_instructions(file, data := read_limited(file), named=not in_folder):
                found.instructions.append(file)
            else:
                _read_file(file, data, found)
        except (InvalidInput, OSError) as error:
            is_bystander = in_folder and isinstance(error, NotInstincts)
            found.refuse(Place(str(file)), error, fault=not is_bystander)
    if in_folder:
        _pass_over_unnamed(path, found)
    return found


def _pass_over_unnamed(folder: Path, found: Found) -> None:
    """Leave out the instruction files of test fixtures, and those that Git ignores."""
    paths = {os.path.abspath(file): file for file in found.instructions}
    ignored = places.ignored(list(paths), os.path.abspath(folder))
    for path, file in paths.items():
        if any(map(places.holds_fixtures, file.relative_to(folder).parts[:-1])):
            found.skip(Place(str(file)), "a test's fixture; name it to import it")
        elif path in ignored and len(ignored) < len(paths):  # Else it is the folder that is named.
            found.skip(Place(str(file)), places.IGNORED)
        else:
            continue
        found.instructions.remove(file)


def _holds_instructions(path: Path, data: bytes, named: bool) -> bool:
    """By its name or its header. Other Markdown with no header counts if a person named it."""
    if path.suffix.lower() == ".mdc" or places.is_instruction_file(os.path.abspath(path)):
        return True
    if path.suffix.lower() not in _MARKDOWN:
        return False
    text = with_line_feeds(data.decode("utf-8-sig", "replace"))
    if has_condition(text):
        return True
    return named and not (text.lstrip().startswith("---") or ecc.holds_instincts(text))


def _files_under(folder: Path, found: Found) -> Iterator[Path]:
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        found.refuse(Place(str(folder)), error)
        return
    for child in children:
        if reason := _reason_to_pass(child):
            found.skip(Place(str(child)), reason)
        elif child.is_dir():
            yield from _files_under(child, found)
        else:
            yield child


def _reason_to_pass(path: Path) -> str | None:
    if path.is_symlink():
        return "a link is not followed; import what it points to"
    if path.is_dir():
        return "a tool's own folder" if path.name in _NOT_ENTERED else None
    known = path.suffix.lower() in _SUFFIXES or places.is_instruction_file(os.path.abspath(path))
    if not known or path.name.startswith("._") or not path.is_file():
        return "not a YAML, JSON, JSON Lines or Markdown file"
    return None


def _read_file(path: Path, data: bytes, found: Found) -> None:
    suffix = path.suffix.lower()
    if suffix in _JSON_LINES:
        entries = olympus.read_feed(path, data, found)
    elif suffix == ".json":
        entries = _listed(path, load_json(data), None, found)
    elif olympus.read_instinct(path, data, found):
        entries = []
    elif ecc.has_frontmatter(text := with_line_feeds(decode(data))):
        entries = _from_blocks(path, text, found)
    elif suffix in _MARKDOWN and not text.lstrip().startswith("---"):
        raise NotInstincts("holds no instincts; Markdown needs frontmatter between --- lines")
    else:
        entries = _listed(path, *load_with_node(text), found)
    origin = origin_of(path)
    for entry in entries:
        _take(path, origin, entry, found)


def _listed(path: Path, data: Any, node: yaml.Node | None, found: Found) -> list[Entry]:
    if not (entries := list(entries_in(data, node))):
        raise NotInstincts(_NOTHING)
    for key in unread_lists(data):
        reason = "this list is no part of `instincts`; move it there to import it"
        found.skip(Place(str(path), name=key), reason)
    return entries


def _from_blocks(path: Path, text: str, found: Found) -> list[Entry]:
    entries, refused, others = [], False, []
    for block in ecc.split(text):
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
        record = to_record(entry)
        found.warnings += [f"{path}:{entry.line or 1}: {lack}" for lack in unmet(entry, record)]
        if not (CHECKSUM in record or path.stem == "instincts") and record.pop("guard", False):
            cure = "only a project's own file sets a guard; use `vaultbrain rules edit ID --guard`"
            found.warnings.append(f"{path}:{entry.line or 1}: {cure}")
        if ".continue" in path.absolute().parts:
            record |= _continue_condition(record.get("extra", {}))
        found.rules.append((place, {"origin": origin} | record))
    except InvalidInput as error:
        found.refuse(place, error, fault=not isinstance(error, NotInUse))


def _continue_condition(given: dict[str, Any]) -> dict[str, list[str]]:
    """Continue also keeps rules in YAML, each with the keys of its Markdown header."""
    if given.get("globs") and given.get("alwaysApply") is not True:
        return {"paths": as_names(given["globs"])}
    if given.get("alwaysApply") is False:
        raise NotInUse("Continue gives it only on request; put it in a Markdown file to import it")
    return {}
