"""Sheets, on which many proposals share one pull request.

A *sheet* is a Markdown list of what is approved for one project: a whole file in the vault, or the
marked block of a file in the project. Each line ends in its record's id:

    - Use pnpm, not npm <!-- inst-20260701-a1b2c3 -->

A *batch* is the proposals that one pull request writes on a sheet. The reviewer edits or deletes
lines, and merges. A proposal that is on no sheet is a *single*: a batch of one, whose pull request
adds its approval file.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import clock, layout, marked_block
from vaultbrain.records.digest import slug
from vaultbrain.records.text import decode, encoded, inert, newline_of
from vaultbrain.review import approval, proposals
from vaultbrain.review.proposals import Case, Proposal
from vaultbrain.store.commits import Files

SHEETS = f"{layout.REVIEWS}/rules"
CONFLICT_MARKER = re.compile(r"(?:^| )(?:<{7}|={7}|>{7}|\|{7})(?: |$)")
SHOWN_NOTE = re.compile(r"^<!-- vaultbrain shows .* -->\s*$", re.MULTILINE)
_SHOWN_ENTRY = re.compile(r"(p-[0-9a-f]{24})=(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)")
_ID = re.compile(r"\\?<!--\s*([a-z]+-\d[\w-]*)\s*-->", re.IGNORECASE)
# People type lists that are not Markdown, such as "• Use UTC" or "-Use UTC", and those count too.
_BULLET = re.compile(
    r"\s*(?:(?:[-*+\u2013\u2014]|\d+[.)])(?:\s+|$)|•\s*)(?:\[[ xX]\] )?|-(?=[A-Z`])"
)
_OTHER_BLOCK = re.compile(r"\s*(?:$|#|>|```|~~~|<!--(?!\s*(?:$|[a-z]+-\d)))")
_STRUCK = re.compile(r"~~.*~~|<!--.*")
_ALIKE = 0.6
_ONE_SLIP = 0.94  # The likeness of an id to itself with one character wrong.


class Sheet(NamedTuple):
    project: str
    file: str = ""  # Set if the sheet is in the project's own repository.

    def fields(self) -> dict[str, str]:
        """As a claim holds it."""
        return {"project": self.project} | ({"file": self.file} if self.file else {})

    @property
    def path(self) -> str:
        return self.file or f"{SHEETS}/{slug(self.project)}.md"

    @property
    def name(self) -> str:
        return self.project.rpartition("/")[2]

    def edited(self, content: bytes | None, edit: Callable[[list[str]], list[str]]) -> bytes:
        """Pass the sheet's lines through `edit`. All around them stays, byte for byte."""
        try:
            every, start, end = self._span(decode(content or b""))
        except InvalidInput as error:
            raise VaultError(f"{self.path}:{error.line} of {self.project}: {error}") from None
        inside = [line.removesuffix("\r") for line in every[start:end]]
        if (changed := edit(inside)) == inside:
            return content or b""
        ending = newline_of("\n".join(every)).removesuffix("\n")
        written = [line + ending for line in changed if line != marked_block.EMPTY]
        return encoded("\n".join([*every[:start], *written, *every[end:]]), content)

    def _span(self, text: str) -> tuple[list[str], int, int]:
        """All the file's lines, and where the sheet starts and ends among them."""
        if not self.file:
            text = text or f"# Rules of {inert(self.project)}\n\n"
            every = (text.removesuffix("\n") + "\n").split("\n")
            return every, 0, len(every) - 1
        if not (markers := marked_block.span(every := text.split("\n"))):
            return self._span(marked_block.with_lines(text, []))
        return every, markers[0] + 1, markers[1]


class Batch(NamedTuple):
    id: str
    sheet: Sheet
    cases: Sequence[Case]

    @property
    def is_single(self) -> bool:
        return not self.cases[0].proposal.batch

    @property
    def branch(self) -> str:
        project = "" if self.is_single else f"{slug(self.sheet.name.lower())}-"
        return f"{proposals.BRANCHES}{project}{self.id}"

    @property
    def waiting(self) -> list[Proposal]:
        return [case.proposal for case in self.cases if case.state == "open"]

    @property
    def latest(self) -> list[Case]:
        """One case for each record: one that was asked for anew has several."""
        return list({c.claim.subject: c for c in sorted(self.cases, key=_as_they_ended)}.values())

    @property
    def read_from(self) -> Mapping[str, Any] | None:
        """The merged file and commit, once its merge is settled."""
        return next((o.read_from for c in self.cases for o in c.outcomes if o.read_from), None)

    @property
    def pull_number(self) -> int | None:
        """Known once its pull request has ended a proposal."""
        pulls = (case.outcomes[0].pull_request for case in self.cases if case.outcomes)
        return next((pull["number"] for pull in pulls if pull), None)

    def shown_note(self, now: datetime) -> str:
        """The hidden comment that ends a description: which proposals it shows, and since when.

        A proposal expires only if a reviewer could have seen it. Kept there, that takes no commit.
        """
        stamp = clock.stamp(now.replace(microsecond=0))
        return f"<!-- vaultbrain shows {' '.join(f'{p.id}={stamp}' for p in self.waiting)} -->"

    def shown(self, description: str) -> dict[str, str]:
        """Since when its pull request shows each proposal. If the note is lost, it shows them all.

        A proposal that was renewed since is still the line that the reviewer sees.
        """
        every = [case.proposal for case in self.cases]
        if not (noted := noted_in(description)):
            return {proposal.id: "" for proposal in every}
        first = [proposal for proposal in every if proposal.id in noted]
        return {new.id: noted[old.id] for old in first for new in every if new.claim == old.claim}


def noted_in(description: str) -> dict[str, str]:
    return dict(_SHOWN_ENTRY.findall("".join(SHOWN_NOTE.findall(description)[-1:])))


def batches_of(found: Iterable[Case]) -> list[Batch]:
    """In each, the oldest proposals come first, and of those the best supported."""
    members = defaultdict(list)
    for case in sorted(found, key=lambda c: (c.proposal.created, -c.claim.weight, c.claim.subject)):
        if case.proposal.batch:
            members[case.proposal.batch, Sheet(**case.claim.sheet)].append(case)
    return [Batch(name, sheet, cases) for (name, sheet), cases in members.items()]


def singles_of(found: Iterable[Case]) -> list[Batch]:
    return [Batch(c.proposal.id, Sheet(""), [c]) for c in found if not c.proposal.batch]


def open_batches(tree: Files) -> list[Batch]:
    """Those with an open proposal, each with its ended ones too."""
    if not any(proposal.batch for proposal in proposals.waiting(tree)):
        return []  # which saves reading every case that has ended
    return [batch for batch in batches_of(proposals.all_cases(tree)) if batch.waiting]


def _as_they_ended(case: Case) -> tuple[object, ...]:
    """A sort key. Open cases come last, and before them those that a merge ended."""
    if not case.outcomes:
        return (True,)
    first = case.outcomes[0]
    return False, bool(first.read_from), first.at, first.result == "promoted"


class Item(NamedTuple):
    """A list item, which takes the lines from `start` up to `end`."""

    start: int
    end: int
    key: str | None
    text: str


def lines_of(content: bytes) -> list[str]:
    """For reading, a whole file's lines count: a slip at a marker must not lose them all."""
    return approval.as_text(content).split("\n")


def items(lines: Sequence[str]) -> list[Item]:
    """An item that is struck through or commented out counts as deleted."""
    spans: list[list[int]] = []
    for index, line in enumerate(lines):
        follows = bool(spans) and spans[-1][1] == index
        if follows and _continues(lines[spans[-1][0] : index], line):
            spans[-1][1] += 1
        elif _BULLET.match(line) or _ID.search(line) or (follows and line[:1].isalnum()):
            spans.append([index, index + 1])
    return list(filter(None, (_item(lines, start, end) for start, end in spans)))


def stray_lines(lines: Sequence[str]) -> list[Item]:
    """The text that is in no item, and is no heading, comment or deleted item."""
    listed = {index for item in items(lines) for index in range(item.start, item.end)}
    loose = (_item(lines, n, n + 1) for n in range(len(lines)) if n not in listed)
    return [each for each in loose if each and not each.text.startswith("#")]


def identify(
    lines: Sequence[str],
    expected: Mapping[str, str],
    old: Collection[str] = (),
    *,
    by_place: bool = False,
) -> dict[str, Item]:
    """Each record's item. One that lost its id is known by its likeness to what was `expected`.

    An item whose text is in `old` was there before, so it is no rewording. With `by_place`, an item
    that is like none is taken for the record whose place it has.
    """
    every, found = items(lines), dict[str, Item]()
    # A line that was split or copied repeats an id. The one with the expected text has it.
    for item in sorted(every, key=lambda item: item.text != expected.get(item.key or "")):
        if item.key:
            found.setdefault(item.key, item)
    missing = {key: text for key, text in expected.items() if key not in found}
    for name in found.keys() - expected.keys():  # An unknown id may be a mistyped one.
        for key, text in missing.items():
            is_same = found[name].text == text or _likeness(name, key) >= _ONE_SLIP
            if is_same and key not in found:
                found[key] = found.pop(name)
                break
    loose = [item for item in every if item not in found.values()]
    scores = [
        (_likeness(item.text, text), key, item)
        for key, text in missing.items()
        for item in loose
        if item.text == text or item.text not in old
    ]
    for score, key, item in sorted(scores, key=lambda each: -each[0]):
        if key in found or item in found.values():
            continue
        if score >= _ALIKE or (by_place and _in_place(lines, item, key, [*expected], found)):
            found[key] = item
    return dict(sorted(found.items(), key=lambda pair: pair[1].start))


def texts(found: Mapping[str, Item]) -> dict[str, str]:
    return {key: item.text for key, item in found.items()}


def put(lines: Sequence[str], key: str, text: str | None, place: Item | None = None) -> list[str]:
    """Write a record's line over `place`, else after the last item. With no text, delete it."""
    written = [f"- {text} <!-- {key} -->"] if text else []
    if place:
        return [*lines[: place.start], *written, *lines[place.end :]]
    end = max((item.end for item in items(lines)), default=len(lines))
    return [*lines[:end], *written, *lines[end:]]


def with_only(approved: Mapping[str, str], lines: list[str]) -> list[str]:
    """Make the items say what is approved, in the order and under the headings that they have."""
    lines = [line for line in lines if not CONFLICT_MARKER.match(line)]
    found = identify(lines, approved)
    keys = {item: key for key, item in found.items()}
    for item in reversed(items(lines)):
        key = keys.get(item, "")
        if (item.key, item.text) != (key, approved.get(key)):
            lines = put(lines, key, approved.get(key), item)
    for key in (key for key in approved if key not in found):
        lines = put(lines, key, approved[key])
    return lines


def _continues(item: Sequence[str], line: str) -> bool:
    """Whether a line is the rest of a wrapped item, or a point under it."""
    is_plain = not (_BULLET.match(line) or _OTHER_BLOCK.match(_ID.sub("id", line)))
    if is_plain and not _ID.search(" ".join(item)):
        return True
    is_under = _indent(line) > _indent(item[0]) + 1 and not _ID.search(line)
    return is_under and (is_plain or bool(_BULLET.match(line)))


def _indent(line: str) -> int:
    return len(line.expandtabs()) - len(line.expandtabs().lstrip())


def _item(lines: Sequence[str], start: int, end: int) -> Item | None:
    whole = " ".join(lines[start:end])
    key, bullet = _ID.search(whole), _BULLET.match(whole)
    text = " ".join(_ID.sub("", whole[bullet.end() if bullet else 0 :]).split())
    is_deleted = not text or _STRUCK.fullmatch(text)
    return None if is_deleted else Item(start, end, key[1].lower() if key else None, text)


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one[:500], other[:500], autojunk=False).ratio()


def _in_place(
    lines: Sequence[str], item: Item, key: str, order: list[str], found: Mapping[str, Item]
) -> bool:
    """Whether the item lies between the lines that were this record's neighbours, in their list."""
    at = order.index(key)
    above = next((found[k].start for k in reversed(order[:at]) if k in found), -1)
    below = next((found[k].start for k in order[at + 1 :] if k in found), len(lines))
    is_apart = above >= 0 and any(line.startswith("#") for line in lines[above : item.start])
    return above < item.start < below and not is_apart
