"""What people have done, and so what the vault must hold in the end."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

MARK = re.compile(r"\b2\d{4}\b")


class Slot(NamedTuple):
    """A place that holds one value, such as a rule's sentence or one line of a note."""

    file: str
    """The file's name without its folder, since records move to and from the archive."""
    place: str


class Obligations:
    """Each edit writes a number of its own, its mark, into a slot."""

    def __init__(self):
        self.events = set()
        self.clashes = set()  # The files in which someone was told of a clash.
        self.set_aside = set()  # The marks in files that someone was told were set aside.
        self.never_sent = set()  # The files of rules that were undone before a sync.
        self._edits = {}  # For each mark, its slot and the marks that its writer saw there.
        self._by_event = set()
        self._next = 20000

    def mark(self):
        self._next += 1
        return str(self._next)

    def edited(self, mark, slot, replaced="", by_event=False):
        self._edits[mark] = slot, MARK.findall(replaced)
        if by_event:
            self._by_event.add(slot)

    def given_up(self, marks):
        for mark in marks:
            del self._edits[mark]

    def check(self, vault, ledger):
        """An edit is there, or was overwritten by someone who saw it, or lost a clash.

        Of two edits by hand that did not see each other, neither loses unless a person was told.
        Where one of them was an event, the ledger keeps it, and the one curated last stands.
        """
        counts = Counter(event["id"] for event in ledger)
        assert not self.events - counts.keys(), f"events lost: {self.events - counts.keys()}"
        assert max(counts.values(), default=1) == 1, "an event is in the ledger twice"
        texts = defaultdict(str)
        for file in vault.rglob("*"):
            if file.suffix in (".md", ".yaml") and ".git" not in file.parts:
                texts[file.name] += file.read_text(encoding="utf-8")
        seen = {mark for _, replaced in self._edits.values() for mark in replaced}
        standing = defaultdict(set)
        for mark, (slot, _) in self._edits.items():
            if mark not in seen:
                standing[slot].add(mark)
        for slot, marks in standing.items():
            found = marks & set(MARK.findall(texts[slot.file]))
            excused = found and (slot in self._by_event or slot.file in self.clashes)
            if slot.file in self.never_sent and not texts[slot.file]:
                excused = marks <= self.set_aside  # Its editor was told where the words are.
            assert found == marks or excused, f"edits lost from {slot}: {marks - found}"
        return len(self.events), len(self._edits)
