"""Which matches in a change are new, and which of those are waived.

A change breaks a check when it raises the number of matches, summed over its files. So a move, a
rename and an edit of an old line are no breach, and no list of old matches need be kept.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from vaultbrain.checks.effects import Breach, Change
from vaultbrain.checks.languages import LANGUAGES, comments, suffix_of

# Among lines that read the same, the old one is told by this many lines above and below it.
_SURROUNDINGS = ((8, 8), (3, 3), (3, 0), (0, 3), (1, 1), (1, 0), (0, 1), (0, 0))
_WAIVER = re.compile(r"vaultbrain:[ \t]*allow[ \t]+(\S+?):?[ \t]++(?=[^\w\n]{0,9}\w)", re.I)


# A change, with the lines on which matches start before it and after it.
Counted = tuple[Change, list[int], list[int]]


class Version:
    """A file's text before or after a change, and the line on which each match starts."""

    def __init__(self, path: str, text: str, matches: list[int]) -> None:
        self.path, self.text, self.matches = path, text, sorted(matches)
        self.lines = text.split("\n")
        self.bare = list(map(_bare, self.lines))

    def around(self, line: int, above: int, below: int) -> tuple[object, ...]:
        return *self.bare[max(0, line - 1 - above) : line], None, *self.bare[line : line + below]

    def waived(self, rule_id: str) -> set[int]:
        """A waiver covers its own line if that has a match, and otherwise the next."""
        matches = set(self.matches)
        waivers = waiver_lines(rule_id, self.path, self.text)
        return {line if line in matches else line + 1 for line in waivers}


def new_matches(kind: str, rule_id: str, counted: list[Counted], rise: int) -> list[Breach]:
    """The matches to report for files that have `rise` more than they had."""
    if rise <= 0:
        return []
    files = [
        (Version(change.path, change.before, old), Version(change.path, change.after or "", new))
        for change, old, new in counted
        if old or new
    ]
    unpaired = [_unpaired(before, after) for before, after in files]
    removed = Counter(
        before.bare[line - 1]
        for (before, _), (gone, _) in zip(files, unpaired, strict=True)
        for line in gone
    )
    old_waivers = 0
    on_new_lines: list[Breach] = []
    on_old_lines: list[Breach] = []  # As when only the body of a matching call was edited.
    for (before, after), (gone, come) in zip(files, unpaired, strict=True):
        added = Counter(after.bare) - Counter(before.bare)
        waivers = after.waived(rule_id)
        old_waivers += len(before.waived(rule_id) & set(gone))
        for line in come:
            bare = after.bare[line - 1]
            if removed[bare]:
                removed[bare] -= 1  # It was moved here from another file.
                continue
            match = Breach(kind, after.path, line, after.lines[line - 1], line in waivers)
            (on_new_lines if added[bare] else on_old_lines).append(match)
    found = on_new_lines if len(on_new_lines) >= rise else on_new_lines + on_old_lines
    waived = [match for match in found if match.waived]
    # If waivers cover the whole rise, the rest are old matches on edited lines.
    return list(dict.fromkeys(waived if len(waived) - old_waivers >= rise else found))


def waiver_lines(rule_id: str, path: str, text: str) -> Iterator[int]:
    """The lines that have a comment `vaultbrain: allow ID REASON`."""
    names = (rule_id, rule_id[-6:]) if rule_id.startswith("inst-") else (rule_id,)
    if not any(name in text for name in names) or not _WAIVER.search(text):
        return
    line, counted = 1, 0
    for start, end in comments(path, text):
        for waiver in _WAIVER.finditer(text, start, end):
            line, counted = line + text.count("\n", counted, waiver.start()), waiver.start()
            if waiver[1] in names:
                yield line


def _bare(line: str) -> int:
    """A line less its waiver and what a formatter may change. Hashed: one can run to megabytes."""
    code = "".join(line.split()).partition("vaultbrain:allow")[0]
    return hash(code.replace("'", '"').rstrip(";,/*#<!-"))


def _unpaired(before: Version, after: Version) -> tuple[list[int], list[int]]:
    """The matches of each version that the other has not, on a line that reads the same."""
    gone, come = before.matches, after.matches
    for reach in _SURROUNDINGS:
        old = [before.around(line, *reach) for line in gone]
        new = [after.around(line, *reach) for line in come]
        gone, come = _without(gone, old, Counter(new)), _without(come, new, Counter(old))
    return gone, come


def _without(
    lines: list[int], keys: list[tuple[object, ...]], others: Counter[tuple[object, ...]]
) -> list[int]:
    left = []
    for line, key in zip(lines, keys, strict=True):
        if others[key]:
            others[key] -= 1
        else:
            left.append(line)
    return left


_SMALL = 10_000  # Characters. Below this there is nothing to gain.
_SCRIPT = r"export |function |async function |const |class |interface |describe\(|it\(|test\("
# What starts a top-level definition after an empty line, and the quotes that can span lines.
_LAYOUTS = {
    suffix: (re.compile(rf"\n\n(?={openings})"), quotes)
    for language, openings, quotes in (
        ("python", r"def |async def |class |@", ('"""', "'''")),
        ("javascript", _SCRIPT, ("`",)),
        ("typescript", _SCRIPT, ("`",)),
        ("go", r"func |type |var ", ("`",)),
    )
    for suffix in LANGUAGES[language].suffixes
}
_LOOK_ASIDE = ("precedes", "follows", "nthChild", "range")
_WHOLE_FILE = ("module", "program", "source_file")


def is_local(pattern: Any) -> bool:
    """Whether an ast-grep rule sees no more than the top-level definition that it matches in."""
    if isinstance(pattern, list):
        return all(map(is_local, pattern))
    if not isinstance(pattern, dict):
        return True
    # With neither key, `inside` may reach the whole file, and from there any part of it.
    inside = pattern.get("inside", {"kind": ""})
    is_bounded = isinstance(inside, dict) and ("kind" in inside or "pattern" in inside)
    kind = str(pattern.get("kind") or pattern.get("selector", ""))  # It may read `a + b`.
    return (
        is_bounded
        and pattern.keys().isdisjoint(_LOOK_ASIDE)
        and re.fullmatch(r"\w*", kind) is not None
        and kind not in _WHOLE_FILE
        and all(map(is_local, pattern.values()))
    )


def changed_parts(change: Change, may_cut: bool) -> Change:
    """The change with plain line ends, and empty lines in place of the definitions that stay."""
    before, after = (
        (text or "").removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        for text in (change.before, change.after)
    )
    layout = _LAYOUTS.get(suffix_of(change.path))
    if may_cut and layout and min(len(before), len(after)) >= _SMALL:
        old, new = _definitions(before, *layout), _definitions(after, *layout)
        before, after = _blanked(old, Counter(new)), _blanked(new, Counter(old))
    return change._replace(before=before, after=after)


def _definitions(text: str, opening: re.Pattern[str], quotes: tuple[str, ...]) -> list[str]:
    """What looks like a definition may be in a string or a comment, and is then no place to cut."""
    found, waiting, unclosed = [], [], set[str]()
    in_comment = False
    for piece in opening.split(text):
        waiting.append(piece)
        unclosed ^= {quote for quote in quotes if piece.count(quote) % 2}
        opened, closed = f"\n{piece}".rfind("\n/*"), piece.rfind("*/")
        in_comment = opened > closed or (in_comment and closed < 0)
        if not (unclosed or in_comment):
            found.append("\n\n".join(waiting))
            waiting = []
    return [*found, "\n\n".join(waiting)] if waiting else found


def _blanked(definitions: list[str], others: Counter[str]) -> str:
    kept = []
    for text in definitions:
        kept.append("\n" * text.count("\n") if others[text] > 0 else text)
        others[text] -= 1
    return "\n\n".join(kept).rstrip("\n") + "\n"
