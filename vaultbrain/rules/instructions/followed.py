"""Imported instruction files. This machine remembers which they are, and reads them where they lie.

So their sections follow each checkout's own copy, and no event, commit or review ever holds one.
A section's id comes from its file and heading. Its "mark" is a digest of its text.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from vaultbrain.checks import globs
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.digest import digest
from vaultbrain.records.rule import LONGEST_SENTENCE, Rule
from vaultbrain.records.text import for_agents
from vaultbrain.rules.index import Entry, Quote
from vaultbrain.rules.instructions import ALWAYS, ASKED, SOURCE, places, sections
from vaultbrain.rules.instructions.sections import Condition, Instructions, Section
from vaultbrain.store import files
from vaultbrain.store.local_state import Notes
from vaultbrain.store.location import IMPORTS, run_git
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader

_COPY = "imported file"
_LONGEST = 8000  # Bytes. Clients cut what one hook adds at 10,000.
_INCLUDES = re.compile(r"(?:@\S+\.mdc?(?:\s+|\Z))+")  # Those files are quoted themselves.


@dataclass
class Imports:
    """What a project has imported. Names run from its root, or are absolute if outside it."""

    root: str  # The checkout that is read when a command is run in none.
    since: str
    whole_project: bool = False
    named: dict[str, str] = field(default_factory=dict)  # With the folder in which each holds.
    seen: dict[str, dict[str, str]] = field(default_factory=dict)  # By file: each id's last mark.
    removed_files: list[str] = field(default_factory=list)
    removed: dict[str, str] = field(default_factory=dict)  # The mark of each removed section.

    def follow(self, path: Path) -> str:
        """Take in a file that a person has named, and return its name here."""
        whole = path.parent.resolve() / path.name
        if whole.is_relative_to(self.root) and places.is_inside(str(whole), self.root):
            name = inner = whole.relative_to(self.root).as_posix()
        else:
            name, inner = str(whole), os.path.relpath(whole, identify(path.parent).root)
        self.named[name] = places.folder_of(inner)
        self.removed_files = [other for other in self.removed_files if other != name]
        return name


class Passage(NamedTuple):
    """A section of an imported file, and the rule that it is listed as."""

    name: str
    path: str
    section: Section
    condition: Condition
    rule: Rule


class Checkout:
    """What a project's imported files say in one checkout."""

    def __init__(self, reader: Reader, project: str, imports: Imports, root: str | None) -> None:
        self.project, self.imports, self.root = project, imports, root or imports.root
        self._confidence = reader.policy.rule_import_cap
        self.files: dict[str, Instructions] = {}
        self.faults: dict[str, InvalidInput | OSError] = {}
        self.ignored: set[str] = set()  # By Git.
        self.watched: dict[str, object] = {}  # Each path's stamp, to tell when to read again.
        self._read_all()

    def passages(self) -> list[Passage]:
        """Every section, file by file. Those that a person removed are `archived`."""
        return [each for name, read in self.files.items() for each in self._passages(name, read)]

    def warnings(self) -> list[str]:
        return [f"{n}:{getattr(e, 'line', None) or 1}: {e}" for n, e in self.faults.items()]

    def has(self, name: str) -> bool:
        return os.path.isfile(self.path_of(name))

    def path_of(self, name: str) -> str:
        return os.path.normpath(os.path.join(self.root, name))

    def save(self, reader: Reader) -> None:
        """A file from elsewhere, such as a download, may be deleted, so a copy of it is kept."""
        for name in filter(self.has, filter(os.path.isabs, self.files)):
            Notes(_COPY, self.project, name).replace(self.files[name][:2])
        _save(reader, self.project, self.imports)

    def _name_of(self, path: str) -> str:
        is_ours = path.startswith(os.path.join(self.root, ""))
        return os.path.relpath(path, self.root).replace(os.sep, "/") if is_ours else path

    def _read_all(self) -> None:
        imports = self.imports
        self._watch(map(self.path_of, imports.seen))
        for name in [name for name in imports.named if not self.has(name)]:
            if copy := Notes(_COPY, self.project, name).last():
                kept = [Section(*section) for section in copy[0]]
                self.files[name] = Instructions(kept, Condition(*copy[1]), has_ours=False)
            elif name in imports.seen:
                imports.named |= {new: places.folder_of(new) for new in self._new_names(name)}
        found = self._discover() if imports.whole_project else {}
        self._read(found | {n: folder for n, folder in imports.named.items() if self.has(n)})

    def _new_names(self, old: str) -> list[str]:
        """What a missing file is called now: it may have been renamed in its folder, or moved."""
        before, name = os.path.split(old)
        near = [f":(glob){os.path.join(before, '*.md')}", f":(glob)**/{name}"]
        listed = run_git(self.root, "ls-files", "-z", "-co", "--exclude-standard", "--", *near)
        others = {*self._discover(), *listed.split("\0")[:-1]}
        return [other for other in sorted(others) if self._was_one_of([old], other)]

    def _discover(self) -> dict[str, str]:
        self._watch(places.expected(self.root))
        found = places.in_project(self.root)
        ignored = places.ignored(found, self.root)
        self.ignored.update(map(self._name_of, ignored))
        # A file that a person removed stays out under its new name too.
        gone = [n for n in self.imports.removed_files if n in self.imports.seen and not self.has(n)]
        names = (self._name_of(path) for path in found if path not in ignored)
        return {name: places.folder_of(name) for name in names if not self._was_one_of(gone, name)}

    def _was_one_of(self, gone: list[str], name: str) -> bool:
        """Whether a file has half the sections of one that is gone, as after a rename."""
        if not gone or name in self.imports.seen or not self.has(name):
            return False
        found = sections.sections_of(sections.without_header(places.text_of(self.path_of(name))))
        marks = {section.mark for section in found}
        earlier = (set(self.imports.seen.get(each, {}).values()) for each in gone)
        return any(old and len(old & marks) * 2 >= len(old) for old in earlier)

    def _read(self, folders: dict[str, str]) -> None:
        """A file that another includes as `@path` holds when that one does."""
        known = {os.path.realpath(self.path_of(name)) for name in self.imports.removed_files}
        for name in sorted(folders, key=lambda name: os.path.islink(self.path_of(name))):
            if (real := os.path.realpath(self.path_of(name))) not in known:
                known.add(real)
                self._read_one(name, folders[name])
        for name, read in sorted(self.files.items(), key=lambda f: f[1].condition.when != ALWAYS):
            path = self.path_of(name)
            home = os.path.dirname(path) if os.path.isabs(name) else self.root
            included = places.with_imports([path], home)[1:]
            ignored = places.ignored(included, home)
            for other in (each for each in included if os.path.realpath(each) not in known):
                known.add(os.path.realpath(other))
                if other in ignored:
                    self.ignored.add(self._name_of(other))
                else:
                    self._read_one(self._name_of(other), "", read.condition)

    def _read_one(self, name: str, folder: str, condition: Condition | None = None) -> None:
        self._watch([path := self.path_of(name)])
        self.ignored.discard(name)
        try:
            if not (os.path.isabs(name) or places.is_inside(path, self.root)):
                raise InvalidInput("it links to outside the project; import what it points to")
            read = sections.read(path, folder)
            self.files[name] = read._replace(condition=condition or read.condition)
        except (InvalidInput, OSError) as error:
            self.faults[name] = error

    def _watch(self, paths: Iterable[str]) -> None:
        self.watched |= {path: files.stamp(path) or None for path in paths}

    def _passages(self, name: str, read: Instructions) -> Iterator[Passage]:
        imports, condition, titles = self.imports, read.condition, Counter[str]()
        for section in read.sections:
            titles[section.title] += 1
            digits = digest([self.project, name, section.title, titles[section.title]])[:6]
            rule: Rule = {
                "id": f"inst-{imports.since[:10].replace('-', '')}-{digits}",
                "rule": section.title[-LONGEST_SENTENCE:] or os.path.basename(name),
                "body": section.body,
                "paths": condition.paths,
                "trigger": condition.about,
                "extra": {"given": condition.when},
                "origin": f"{name}:{section.line}",
                "source": SOURCE,
                "project": self.project,
                "confidence": self._confidence,
                "scope": "project",
                "category": "convention",
                "tags": [],
                "created": imports.since,
                "last_reinforced": imports.since,
                "reinforcement_count": 0,
                "promoted": False,
                "personal": True,
            }
            # By its mark too, so that renaming the file does not bring it back.
            moved = name not in imports.seen and section.mark in imports.removed.values()
            rule["archived"] = rule["id"] in imports.removed or moved
            yield Passage(name, self.path_of(name), section, condition, rule)


def load(reader: Reader) -> dict[str, Imports]:
    path = reader.location.local(IMPORTS)
    try:
        stored = json.loads(files.read_if_present(path) or b"{}")
        return {reader.policy.project(name): Imports(**stored[name]) for name in stored}
    except (ValueError, TypeError):
        return {}  # It only lists files: `import` makes it again.


def _save(reader: Reader, project: str, imports: Imports) -> None:
    stored = {name: asdict(each) for name, each in (load(reader) | {project: imports}).items()}
    text = json.dumps(stored, ensure_ascii=False)
    files.write_atomically(reader.location.local(IMPORTS), text.encode("utf-8", "replace"))


def find(within: Iterable[Checkout], name: str) -> Passage | None:
    """Look a section up by its id, or by the six digits that end it."""
    name = name.strip().lower()
    every = (passage for checkout in within for passage in checkout.passages())
    return next((p for p in every if name in (p.rule["id"], p.rule["id"][-6:])), None)


def set_removed(reader: Reader, passage: Passage, removed: bool) -> Rule:
    rule, mark = passage.rule, passage.section.mark
    if not (removed or rule["archived"]):
        raise VaultError(f"{rule['id']} is not archived")
    imports = load(reader)[rule["project"]]
    if removed:
        imports.removed[rule["id"]] = mark
    elif imports.removed.pop(rule["id"], None) is None:
        imports.removed = {key: other for key, other in imports.removed.items() if other != mark}
    _save(reader, rule["project"], imports)
    return rule | {"archived": removed}


def remove_file(reader: Reader, checkout: Checkout, name: str) -> None:
    """Keep all of a file's sections out, until an import names it again."""
    imports = checkout.imports
    imports.named.pop(name, None)
    Notes(_COPY, checkout.project, name).take()
    imports.removed_files.append(name)
    _save(reader, checkout.project, imports)


def entries(passages: Iterable[Passage], first_rank: int) -> list[Entry]:
    """Sections as an agent is given them: quoted, in their file's order, and under its condition.

    One that several files hold under the same condition is there once.
    """
    live = [p for p in passages if not (p.rule["archived"] or _INCLUDES.fullmatch(p.section.text))]
    always = {tuple(_pieces(passage)) for passage in live if passage.condition.when == ALWAYS}
    distinct: dict[str, Passage] = {}
    for passage in live:
        if passage.condition.when == ALWAYS or tuple(_pieces(passage)) not in always:
            distinct.setdefault(_key(passage), passage)
    found: list[Entry] = []
    for _, group in groupby(distinct.values(), key=lambda passage: passage.name):
        of_file, first = list(group), first_rank + len(found)
        last = first + len(of_file) - 1
        found += [_entry(each, rank, first, last) for rank, each in enumerate(of_file, first)]
    return found


def _entry(passage: Passage, rank: int, first: int, last: int) -> Entry:
    rule, section = passage.rule, passage.section
    line = "\n".join(map(_quoted, section.body.splitlines()))
    if len(line.encode("utf-8", "replace")) > _LONGEST:
        lines = f"lines {section.line} to {section.last_line} of {passage.name}"
        line = for_agents(f'"{rule["rule"]}" is too long to quote. Read {lines} before you go on.')
    quote = Quote(
        when=passage.condition.when,
        heading=_heading(passage),
        pieces=_pieces(passage),
        path=os.path.realpath(passage.path),
        last_line=section.last_line,
        first_rank=first,
        last_rank=last,
    )
    return Entry(
        rank=rank,
        key=_key(passage),
        id="",  # Usage is shared, and a section stays on this machine.
        confidence=rule["confidence"],
        line=line,
        sentence=rule["rule"],
        paths=rule["paths"],
        pieced=False,
        firm=True,
        block_id="",
        rule=rule,
        quote=quote,
    )


def _heading(passage: Passage) -> str:
    when, paths, about = passage.condition
    parts = [passage.name]
    if paths:
        parts.append(f"only in {', '.join(paths)}")
    if about:
        parts.append(f'only where this applies: "{about[:500]}"')
    if when == ASKED:
        parts.append("only because the user asked for it")
    return for_agents(f"From {', '.join(parts)}:")


def _quoted(line: str) -> str:
    """A line keeps its spacing, which may matter in code, unless it had to be made harmless."""
    safe = for_agents(line)
    return f"> {line if safe == ' '.join(line.split()) else safe}".rstrip()


def _pieces(passage: Passage) -> list[str]:
    """Its text and what stands above it, less a title that only names the file."""
    name = os.path.basename(passage.name).casefold()
    pieces = (" ".join(piece.split()) for piece in (*passage.section.above, passage.section.text))
    return [piece for piece in pieces if piece.lstrip("# ").casefold() != name]


def _key(passage: Passage) -> str:
    when, paths, about = passage.condition
    spelled = {globs.spelled_out(glob)[0] for each in paths for glob in globs.expanded(each)}
    condition = [when, sorted(spelled), about, when == ASKED and passage.name]
    return digest([_pieces(passage), *([] if when == ALWAYS else condition)])[:12]
