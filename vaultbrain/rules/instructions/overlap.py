"""Whether a client already has a rule from a file that it loads.

Hooks ask this, so no Markdown is parsed: the rule and the file are cut into sentences and clauses
in the same plain way, and compared word for word.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from vaultbrain.checks import globs
from vaultbrain.errors import InvalidInput
from vaultbrain.records.text import for_agents, letters
from vaultbrain.rules.index import Entry
from vaultbrain.rules.instructions import EXPORTED, HEADER, places

_Read = Callable[[str, int], str]  # As `places.text_of`.
_MARKUP = str.maketrans("", "", "*_`\"'\\,.!:;。，！：；")
_FILLERS = ("always", "please", "the")
_START = re.compile(r"(?:[-*+•>]\s+|#{1,6}\s+|[\d.]+[.)]\s+|\[[ xX]\]\s+|\$ |\|)+")
_SENTENCE_END = re.compile(r"(?<=[.!?])[*_]*\s+|[。！]")
_CLAUSE_END = re.compile(r"[.!?:;][*_`]*\s+|[。！：；|]| # | \{#")
_MOST_COMPARED = 1000
_LABEL = re.compile(r"^(?!(?i:when|if|for|in|never|avoid|don|do not|bad|forbid))[\w -]{1,30}: ")
_BANS = re.compile(r"(?i)^\W*(?:don'?ts?|do not|never|bad)\W*$|avoid\W*$|forbidden|not to do|anti-")
_SCOPE_KEY = re.compile(r"""(?im)^(?:paths|globs|applyTo):\s*+(?!["']?\*\*(?:/\*)?["']?\s*$)""")


class FileText:
    """What one file says. `scope` is its header, if that confines it to some paths."""

    def __init__(self, text: str, path: str = "") -> None:
        header = re.match(HEADER, text)
        confined = header and _SCOPE_KEY.search(header[0]) and "alwaysApply: true" not in header[1]
        self.scope = header[1] if header and confined else ""
        self._text, self._path = text, path
        self._sentences: set[str] = set()
        self._clauses: set[str] = set()
        self._exported = [line for line in _exported_lines(text) if line.startswith(("- ", "* "))]
        self.units: list[tuple[int, str]] = []  # Its paragraphs and items, by line number.
        for number, unit, stands_alone in _units(text):
            self._clauses |= _keys(_CLAUSE_END, unit)
            if stands_alone:
                self._sentences |= _keys(_SENTENCE_END, unit)
                self.units.append((number, unit))

    def has_clauses_of(self, sentence: str) -> bool:
        return _keys(_CLAUSE_END, sentence) <= self._clauses

    def holds(self, entry: Entry) -> bool:
        quote, sentence = entry.quote, entry.sentence
        if quote and self._path and os.path.realpath(self._path) == quote["path"]:
            return self._text.count("\n") + 1 >= quote["last_line"]  # Codex stops early.
        if self.scope and not self._covers(entry.paths):
            return False
        if quote:
            return all(piece in self._spaced for piece in quote["pieces"])
        if "quote" in entry.rule and letters(entry.rule["quote"]) in self._letters:
            return True
        wanted = _keys(_SENTENCE_END, sentence)
        has_sentences = bool(wanted) and wanted <= self._sentences
        is_said = self.has_clauses_of(sentence) if entry.pieced else has_sentences
        return is_said or any(_was_written_for(entry, line) for line in self._exported)

    def _covers(self, paths: Sequence[str]) -> bool:
        each = (glob.strip("/") for pattern in paths for glob in globs.expanded(pattern))
        named = (globs.fixed_folder(glob) if "{" in self.scope else glob for glob in each)
        return bool(paths) and all(part in self.scope for part in named)

    @cached_property
    def _spaced(self) -> str:
        return " ".join(self._text.split())

    @cached_property
    def _letters(self) -> str:
        return letters(self._text)


class Loaded:
    """What one client has from its files, when it works in one folder of a project."""

    def __init__(
        self, client: str, root: str, folder: str = "", read: _Read = places.text_of
    ) -> None:
        self.client, self.root, self.folder, self._read = client, root, folder, read
        self._by_folder: dict[str, dict[str, FileText]] = {}
        self._by_path: dict[str, FileText] = {}

    def holds(self, entry: Entry) -> bool:
        """Whether the client has the rule, or loads it on coming to the rule's paths."""
        files = list(self._files(self.folder).values())
        if entry.paths and places.CLIENT_FILES[self.client].below:
            files += self._files(_common_folder(entry.paths)).values()
        return any(file.holds(entry) for file in files)

    def beside_its_files(self, entry: Entry) -> str | None:
        """The rule's line, and which wins if a file opposes it. None if a file repeats it."""
        from vaultbrain.rules.matching import REPEATS

        files = {} if entry.pieced or entry.quote else self._files(self.folder)
        for path, file in files.items():
            for number, unit in file.units[:_MOST_COMPARED] if not file.scope else ():
                if not (kind := relation_to(entry.sentence, unit)):
                    continue
                if kind == REPEATS:
                    return None
                place = f"{os.path.basename(path)}:{number}"
                which = f"this overrides {place}" if entry.firm else f"but {place} comes first"
                return f"{entry.line} ({for_agents(which)})"
        return entry.line

    def _files(self, folder: str) -> dict[str, FileText]:
        if folder not in self._by_folder:
            room, found = places.CLIENT_FILES[self.client].most_bytes, {}
            for path in places.loaded(self.client, self.root, folder):
                found[path] = self._by_path.get(path) or FileText(self._read(path, room), path)
                room = max(0, room - os.path.getsize(path))
            self._by_folder[folder] = found
            self._by_path |= found
        return self._by_folder[folder]


def is_export(text: str) -> bool:
    """Whether an export wrote the whole file. One that only shows its comment is a person's."""
    header = re.match(HEADER, text)
    return text[header.end() if header else 0 :].lstrip().startswith(EXPORTED)


def heads_bans(lead: str) -> bool:
    """Whether a heading such as "Don't" turns the items under it into prohibitions."""
    return bool(_BANS.search(lead))


def relation_to(sentence: str, text: str) -> str | None:
    """Whether a sentence repeats or contradicts a file's text, or any one sentence of it."""
    from vaultbrain.rules.matching import compare

    return next(filter(None, (compare(sentence, part) for part in _parts(text))), None)


def _common_folder(paths: Sequence[str]) -> str:
    folders = [globs.fixed_folder(glob) for pattern in paths for glob in globs.expanded(pattern)]
    return posixpath.commonpath(folders) if folders else ""


@lru_cache(maxsize=4096)
def _parts(text: str) -> list[str]:
    """The text, its sentences, and those without a label such as `IMPORTANT:`."""
    sentences = _SENTENCE_END.split(text.replace("**", "").replace("`", ""))
    bare = [_LABEL.sub("", each) for each in sentences if not heads_bans(each.partition(":")[0])]
    return [part.rstrip(".") for part in dict.fromkeys([text, *sentences, *bare]) if part]


def _exported_lines(text: str) -> list[str]:
    """Those of the marked block, or all if an export wrote the whole file."""
    if "<!-- vaultbrain:" not in text:
        return []
    from vaultbrain.records import marked_block

    lines = marked_block.unwrapped(text.splitlines())
    with suppress(InvalidInput):  # Its markers do not pair up.
        return lines if is_export(text) else lines[slice(*marked_block.span(lines) or (0, 0))]
    return []


def _was_written_for(entry: Entry, line: str) -> bool:
    """Whether this is a line that an export or a pull request wrote for the rule."""
    if entry.block_id and entry.block_id in line:
        return True
    before, found, after = _unmarked(line[2:]).partition(_unmarked(entry.sentence))
    opens, closes = before.rstrip("` ")[-1:], after.strip("` .")[:1]
    whole = bool(found) and opens in ("", ":") and closes in ("", "(", "<")
    has_paths = all(path in line for path in entry.paths) if entry.paths else " (in `" not in after
    return whole and has_paths


@lru_cache(maxsize=4096)
def _unmarked(text: str) -> str:
    """Without the marks that a formatter respells: emphasis and escapes."""
    return re.sub(r"[*_\\]", "", text)


def _units(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line, and each paragraph or item with its wrapped lines joined, by line number.

    One does not stand alone if it is code, half a sentence, or in a list of what not to do.
    """
    joined: list[str] = []
    in_code = banned = False
    shown = re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda found: "\n" * found[0].count("\n"), text)
    for number, line in enumerate([*map(str.strip, shown.split("\n")), ""], 1):
        start, is_fence = _START.match(line), line.startswith(("```", "~~~"))
        if joined and (start or is_fence or not line):
            yield number - len(joined), " ".join(joined), not (in_code or banned)
            joined = []
        in_code ^= is_fence
        if words := "" if is_fence else line[start.end() if start else 0 :]:
            if not in_code and (line[0] == "#" or words.rstrip("*").endswith(":")):
                banned = heads_bans(words)
            yield number, words, False
            joined += [words] if line[0] != "#" else []


def _keys(ends: re.Pattern[str], text: str) -> set[str]:
    """The text's sentences or clauses, without their case, markup, spaces and filler words."""
    pieces = (lowered(piece).translate(_MARKUP).split() for piece in ends.split(text))
    return {"".join(word for word in words if word not in _FILLERS) for words in pieces} - {""}


def lowered(text: str) -> str:
    """In lower case but for flags, since `-d` is not `-D`."""
    return " ".join(w if w.lstrip("`")[:1] == "-" else w.casefold() for w in text.split())
