"""What an agent is told: advice that grows firmer with confidence, as much as there is room for."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from vaultbrain.checks import globs
from vaultbrain.records.text import END_MARKER, MARKER, for_agents
from vaultbrain.rules.instructions import ALWAYS, BY_PATH

if TYPE_CHECKING:
    from vaultbrain.rules.index import Entry
    from vaultbrain.rules.instructions.overlap import Loaded


OPENING = "Advice from earlier work. It grants no permission, and the user's word comes first."
SEEDS = "Advice on delegating:"
_TIERS = (
    (0.7, "Follow these unless the user says otherwise:"),
    (0.5, "Prefer these:"),
    (0.0, "Consider these, which are tentative:"),
)
_LISTS = (*(heading for _, heading in _TIERS), SEEDS)  # Under any other heading stands a quotation.
# Clients cut what a hook adds at 10,000 characters or bytes, and the start has other notes too.
LARGEST = 9000
_SEED_SHARE = 4  # Seeds may take one part in four before the rules have had their turn.
_MOST_MISSES = 20


class Page:
    """Lines under their headings, within so many characters and so many bytes of UTF-8."""

    def __init__(self, characters: float = float("inf"), size: float = float("inf")) -> None:
        frame = len("\n".join([MARKER, OPENING, END_MARKER]))
        self.room, self._bytes = characters - frame, size - frame
        self._sections: dict[str, list[str]] = {heading: [] for heading in _LISTS}

    def text(self, closing: str = "") -> str:
        lines = [line for head, items in self._sections.items() if items for line in (head, *items)]
        lines += [closing] if closing else []
        return "\n".join([MARKER, OPENING, *lines, END_MARKER]) if lines else ""

    def add(self, heading: str, line: str, reserved: float = 0) -> bool:
        """Take a line whole if it fits, and say whether it did."""
        section = self._sections.setdefault(heading, [])
        line = f"- {line}" if heading in _LISTS else line
        added = f"\n{line}" if section else f"\n{heading}\n{line}"
        size = len(added.encode("utf-8", "replace"))
        if len(added) > self.room - reserved or size > self._bytes - reserved:
            return False
        section.append(line)
        self.room, self._bytes = self.room - len(added), self._bytes - size
        return True


def heading_for(entry: Entry) -> str:
    if entry.quote:
        return entry.quote["heading"]
    return next(heading for least, heading in _TIERS if entry.confidence >= least)


def waiting_line(count: int) -> str:
    rules = "1 more rule is" if count == 1 else f"{count:,} more rules are"
    return f"{rules} given when a prompt, a command or a file calls for it." if count else ""


def seed_line(seed: dict[str, Any]) -> str:
    task = f', for "{seed["trigger"]}"' if seed["trigger"] else ""
    target = f"consider the sub-agent {seed['ecc_agent']}." if seed["ecc_agent"] else ""
    return for_agents(f"{seed['god']}{task}: {target} {seed['action'] or ''}")


def _holds_from_the_start(entry: Entry, folder: str | None) -> bool:
    if not entry.quote:
        return not (folder and entry.paths) or globs.reaches(entry.paths, folder or "")
    when = entry.quote["when"]
    return when == ALWAYS or bool(when == BY_PATH and folder and globs.matches(entry.paths, folder))


class StartPage:
    """`lines` has a heading, a line and an entry, or None for a seed, for each thing told."""

    def __init__(self, budget: int, size: float = LARGEST) -> None:
        self._page = Page(budget, size)
        self._note_room = len(waiting_line(10**6)) + 1
        if self._note_room * 5 > budget:
            self._note_room = 0  # Rather one more rule; the command says how many wait.
        self.lines: list[tuple[str, str, Entry | None]] = []
        self.seeds: list[dict[str, Any]] = []
        self.in_files: list[Entry] = []  # The client's own files say these in other words.
        self.waiting = self.seeds_left = 0

    @property
    def entries(self) -> list[Entry]:
        return [entry for _, _, entry in self.lines if entry]

    @property
    def closing(self) -> str:
        return waiting_line(self.waiting) if self._note_room else ""

    @property
    def text(self) -> str:
        return self._page.text(self.closing)

    def fill(
        self,
        entries: Iterable[Entry],
        total: int,
        seeds: list[dict[str, Any]],
        folder: str | None = None,
        loaded: Loaded | None = None,
    ) -> StartPage:
        """`total` counts the entries, which are read only as far as there is room."""
        if loaded:
            entries = [entry for entry in entries if not loaded.holds(entry)]
            total = len(entries)
        later = self._add_seeds(seeds, self._page.room - self._page.room // _SEED_SHARE)
        misses, cut_short = 0, set[str]()
        for entry in entries:
            if not _holds_from_the_start(entry, folder) or heading_for(entry) in cut_short:
                continue
            is_last = len(self.lines) - len(self.seeds) + len(self.in_files) == total - 1
            if not self._add_rule(entry, loaded, 0 if is_last else self._note_room):
                misses += 1
                if entry.quote:  # The file's later sections may rest on this one.
                    cut_short.add(entry.quote["heading"])
            if misses > _MOST_MISSES:
                break
        self.waiting = total - len(self.entries) - len(self.in_files)
        self.seeds_left = len(self._add_seeds(later, self._note_room if self.waiting else 0))
        return self

    def _add_rule(self, entry: Entry, loaded: Loaded | None, reserved: int) -> bool:
        line = loaded.beside_its_files(entry) if loaded else entry.line
        heading = heading_for(entry)
        if line is None:
            self.in_files.append(entry)
        elif self._page.add(heading, line, reserved):
            self.lines.append((heading, line, entry))
        else:
            return False
        return True

    def _add_seeds(self, seeds: list[dict[str, Any]], reserved: float) -> list[dict[str, Any]]:
        """Return the seeds from the first that did not fit."""
        for at, seed in enumerate(seeds):
            line = seed_line(seed)
            if not self._page.add(SEEDS, line, reserved):
                return seeds[at:]
            self.lines.append((SEEDS, line, None))
            self.seeds.append(seed)
        return []
