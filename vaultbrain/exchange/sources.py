"""Read a file or a folder for an import, and tell by its content what kind each file is."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from vaultbrain.errors import InvalidInput
from vaultbrain.exchange import ecc, olympus
from vaultbrain.records import foreign, limits
from vaultbrain.records.events import Event
from vaultbrain.records.foreign import Entry, NotInUse, Record
from vaultbrain.records.text import decode, load_json, with_line_feeds
from vaultbrain.rules.instructions import places
from vaultbrain.rules.instructions.sections import has_condition
from vaultbrain.store.projects import identify

_JSON_LINES = (".jsonl", ".ndjson")
_MARKDOWN = (".md", ".markdown", ".mdc")
_SUFFIXES = (".yaml", ".yml", ".json", *_MARKDOWN, *_JSON_LINES)
_NOT_ENTERED = {".git", ".obsidian", ".venv", "node_modules", "__pycache__"}
_NOTHING = (
    "holds no instincts; expected blocks of frontmatter and Markdown, or a list of `instincts:` "
    "with a `rule` or an `action` each"
)


class Place(NamedTuple):
    path: str
    line: int | None = None
    name: str | None = None


class Skipped(NamedTuple):
    place: Place
    reason: str
    fault: bool  # It was refused, as against never meant to come in.


class Taken(NamedTuple):
    kind: str  # "rule", "section", "instinct" or "event".
    status: str  # "added", "updated", "removed" or "unchanged".
    id: str
    text: str
    place: Place
    given: str = ""  # A section's condition.


@dataclass
class Report:
    """What was read from some files, and then what the import made of it."""

    rules: list[tuple[Place, Record]] = field(default_factory=list)
    instincts: dict[Path, str] = field(default_factory=dict)  # The text of each of Olympus's.
    events: list[tuple[Place, Event]] = field(default_factory=list)
    instructions: list[Path] = field(default_factory=list)
    taken: list[Taken] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def skip(self, place: Place, reason: str, fault: bool = False) -> None:
        self.skipped.append(Skipped(place, reason, fault))

    @contextmanager
    def trying(self, place: Place) -> Iterator[None]:
        """List what goes wrong in the block, so that the import can go on with the rest."""
        try:
            yield
        except InvalidInput as error:
            place = place._replace(line=error.line or place.line)
            self.skip(place, str(error), fault=not isinstance(error, NotInUse))
        except OSError as error:
            self.skip(place, f"cannot be read: {error.strerror}", fault=True)

    def count(self, status: str, kind: str | None = None) -> int:
        return sum(item.status == status and kind in (None, item.kind) for item in self.taken)

    @property
    def refused(self) -> bool:
        return any(skipped.fault for skipped in self.skipped)


def read_path(path: Path) -> Report:
    report = Report()
    if not path.exists():
        raise InvalidInput(f"{path} does not exist; give a file or a folder")
    is_named = not path.is_dir()
    files = [path] if is_named else list(_files_under(path, report))
    limits.check_size(sum(file.stat().st_size for file in files), limits.IMPORT_BYTES, "an import")
    for file in files:
        with report.trying(Place(str(file))):
            _File(file, is_named, report).read()
    if not is_named:
        _pass_over_unnamed(path, report)
    found = report.rules or report.instincts or report.events or report.instructions
    if not (found or report.refused):
        report.skip(Place(str(path)), "holds no instincts that are in use", fault=True)
    return report


def origin_of(path: Path) -> str:
    """Such as `shop/.agents/instincts.yaml`: the same in every clone, and for no other file."""
    home = identify(next(folder for folder in path.absolute().parents if folder.is_dir()))
    return f"{home.name}/{(path.parent.resolve() / path.name).relative_to(home.root).as_posix()}"


def _files_under(folder: Path, report: Report) -> Iterator[Path]:
    with report.trying(Place(str(folder))):
        for child in sorted(folder.iterdir()):
            if reason := _reason_to_pass(child):
                report.skip(Place(str(child)), reason)
            else:
                yield from _files_under(child, report) if child.is_dir() else [child]


def _reason_to_pass(path: Path) -> str | None:
    if path.is_symlink():
        return "a link is not followed; import what it points to"
    if path.is_dir():
        return "a tool's own folder" if path.name in _NOT_ENTERED else None
    known = path.suffix.lower() in _SUFFIXES or places.is_instruction_file(os.path.abspath(path))
    if not known or path.name.startswith("._") or not path.is_file():
        return "not a YAML, JSON, JSON Lines or Markdown file"
    return None


def _pass_over_unnamed(folder: Path, report: Report) -> None:
    """Leave out the instruction files of test fixtures, and those that Git ignores."""
    paths = {os.path.abspath(file): file for file in report.instructions}
    ignored = places.ignored(list(paths), os.path.abspath(folder))
    report.instructions = []
    for path, file in paths.items():
        if any(map(places.holds_fixtures, file.relative_to(folder).parts[:-1])):
            report.skip(Place(str(file)), "a test's fixture; name it to import it")
        elif path in ignored and len(ignored) < len(paths):  # Unless the whole folder is.
            report.skip(Place(str(file)), places.IGNORED)
        else:
            report.instructions.append(file)


class _File:
    def __init__(self, path: Path, is_named: bool, report: Report) -> None:
        self.path, self.is_named, self.report = path, is_named, report
        self.suffix, self.data = path.suffix.lower(), foreign.read_limited(path)
        # A file about something else is a fault only if a person named it.
        self.unrelated = InvalidInput if is_named else NotInUse

    def read(self) -> None:
        if self._holds_instructions():
            self.report.instructions.append(self.path)
        elif self.suffix in _JSON_LINES:
            self._read_lines()
        elif self.suffix == ".json":
            self._read_list(load_json(self.data), None)
        elif olympus.is_instinct(self.path, text := with_line_feeds(decode(self.data))):
            self.report.instincts[self.path] = text
        elif ecc.has_frontmatter(text):
            self._read_blocks(text)
        elif self.suffix in _MARKDOWN and not text.lstrip().startswith("---"):
            raise self.unrelated(_NOTHING)
        else:
            self._read_list(*foreign.load_with_node(text))

    def _holds_instructions(self) -> bool:
        """By its name or its header. Other Markdown with no header counts if a person named it."""
        if self.suffix == ".mdc" or places.is_instruction_file(os.path.abspath(self.path)):
            return True
        if self.suffix not in _MARKDOWN:
            return False
        text = with_line_feeds(self.data.decode("utf-8-sig", "replace"))
        if has_condition(text):
            return True
        return self.is_named and not (text.lstrip().startswith("---") or ecc.holds_instincts(text))

    def _read_lines(self) -> None:
        """A feed of events. Some tools keep an instinct on each line instead."""
        repeats, others = Counter[str](), []
        lines = [(n, line) for n, line in enumerate(self.data.splitlines(), 1) if line.strip()]
        for number, line in lines:
            try:
                limits.check_size(len(line), limits.RECORD_BYTES, "a record")
                if olympus.is_event(value := load_json(line)):
                    limits.check_size(len(line), limits.EVENT_BYTES, "an event")
                    event = olympus.read_event(value, repeats)
                    self.report.events.append((self._at(number), event))
                elif entries := foreign.entries_in(value):
                    self._take([entry._replace(line=number) for entry in entries])
                else:
                    others.append(number)
            except InvalidInput as error:
                self.report.skip(self._at(number), str(error), fault=True)
        if len(others) == len(lines):
            raise self.unrelated("holds no instincts and no events; an event names its `god`")
        for number in others:
            reason = "neither an event nor an instinct; an event names its `god`"
            self.report.skip(self._at(number), reason, fault=True)

    def _read_list(self, data: Any, node: yaml.Node | None) -> None:
        if not (entries := foreign.entries_in(data, node)):
            raise self.unrelated(_NOTHING)
        for key in foreign.unread_lists(data):
            reason = "this list is no part of `instincts`; move it there to import it"
            self.report.skip(self._at(name=key), reason)
        self._take(entries)

    def _read_blocks(self, text: str) -> None:
        blocks, others = ecc.split(text), []
        for block in blocks:
            with self.report.trying(self._at(block.line)):
                self._take(entries := ecc.block_entries(block))
                if not entries:
                    others.append(block)
                elif len(entries) > 1 and block.body:
                    self.report.skip(self._at(block.line), "the text after this list is not read")
        if others == blocks:
            raise self.unrelated(_NOTHING)
        for block in others:
            reason = "this text is part of no instinct; one needs an `id` or a `trigger`"
            self.report.skip(self._at(block.line), reason)

    def _take(self, entries: list[Entry]) -> None:
        for entry in entries:
            given = entry.fields.get("id") if isinstance(entry.fields, dict) else None
            place = self._at(entry.line, foreign.as_text(given)[:80] or entry.key)
            with self.report.trying(place):
                self.report.rules.append((place, {"origin": self._origin} | self._record(entry)))

    def _record(self, entry: Entry) -> Record:
        record = foreign.to_record(entry)
        warnings = foreign.unmet(entry, record)
        may_guard = foreign.CHECKSUM in record or self.path.stem == "instincts"
        if not may_guard and record.pop("guard", False):
            warnings.append("only a project's own file sets a guard; use `rules edit ID --guard`")
        self.report.warnings += [f"{self.path}:{entry.line or 1}: {each}" for each in warnings]
        # Continue also keeps rules in YAML, each with the keys of its Markdown header.
        header = record.get("extra", {}) if ".continue" in self.path.absolute().parts else {}
        if header.get("globs") and header.get("alwaysApply") is not True:
            record["paths"] = foreign.as_names(header["globs"])
        elif header.get("alwaysApply") is False:
            raise NotInUse("Continue gives it only on request; put it in Markdown to import it")
        return record

    @cached_property
    def _origin(self) -> str:
        return origin_of(self.path)

    def _at(self, line: int | None = None, name: str | None = None) -> Place:
        return Place(str(self.path), line, name)
