"""Which matches of `never_write` and `never_match` are new in a change, and which are waived.

A change breaks a check when it raises the number of matches, summed over its files. So a move, a
rename and an edit of an old line are no breach, and no list of old matches need be kept.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from itertools import compress
from typing import Any, NamedTuple

from vaultbrain.checks.effects import Change, surplus
from vaultbrain.checks.languages import LANGUAGES, comments, patterns_for, suffix_of

# Among lines that read the same, the old one is told by this many lines above and below it.
_SURROUNDINGS = ((8, 8), (3, 3), (3, 0), (0, 3), (1, 1), (1, 0), (0, 1), (0, 0))
_WAIVER = re.compile(r"vaultbrain:[ \t]*allow[ \t]+(\S+?):?[ \t]++(?=[^\w\n]{0,9}\w)", re.I)


class Match(NamedTuple):
    path: str
    line: int
    text: str
    waived: bool


class _Version:
    """A file's text before or after a change, and the line on which each match starts."""

    def __init__(self, path: str, text: str, matches: list[int]) -> None:
        self.path, self.text, self.matches = path, text, sorted(matches)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def bare(self) -> list[int]:
        return list(map(_bare, self.lines))

    def around(self, line: int, above: int, below: int) -> tuple[object, ...]:
        return *self.bare[max(0, line - 1 - above) : line], None, *self.bare[line : line + below]

    def waived(self, rule_id: str) -> set[int]:
        """A waiver covers its own line if that has a match, and otherwise the next."""
        matches = set(self.matches)
        waivers = waiver_lines(rule_id, self.path, self.text)
        return {line if line in matches else line + 1 for line in waivers}


_File = tuple[_Version, _Version]  # Before and after.


def of_texts(rule_id: str, texts: list[str], changes: list[Change]) -> list[Match]:
    """The new matches of a `never_write`."""
    excerpts = [_excerpt(change, may_cut=True) for change in changes]

    def search(loosely: bool) -> list[_File]:
        return [
            (_with_texts(path, before, texts, loosely), _with_texts(path, after, texts, loosely))
            for path, before, after in excerpts
        ]

    if _rise(exact := search(loosely=False)) <= 0:
        return []
    # A formatter that turns `print (` into `print(`, or changes quotes, has added nothing.
    loose = search(loosely=True)
    files = [(before, after) for (before, _), (_, after) in zip(loose, exact, strict=True)]
    return _new(rule_id, files, min(_rise(exact), _rise(loose)))


def of_patterns(
    cases: list[tuple[str, list[Any], list[Change]]], seconds: float
) -> Iterator[list[Match]]:
    """The new matches of a `never_match`, for each rule's id with its patterns and some changes."""
    from vaultbrain.checks import syntax

    def searches(patterns: list[Any], path: str, text: str) -> list[syntax.Search]:
        return [syntax.search(each, path, text) for each in patterns_for(path, patterns)]

    def version(patterns: list[Any], path: str, text: str) -> _Version:
        return _Version(path, text, [n for s in searches(patterns, path, text) for n in found[s]])

    excerpts = [[_excerpt(c, _is_local(rules)) for c in changes] for _, rules, changes in cases]
    wanted = (
        search
        for (_, patterns, _), own in zip(cases, excerpts, strict=True)
        for path, old, new in own
        for search in (*searches(patterns, path, old), *searches(patterns, path, new))
    )
    found = syntax.matching_lines(wanted, seconds)
    for (rule_id, patterns, _), own in zip(cases, excerpts, strict=True):
        files = [(version(patterns, p, old), version(patterns, p, new)) for p, old, new in own]
        files = [file for file in files if _rise([file]) <= 0 or not _is_only_reformatted(*file)]
        yield _new(rule_id, files, _rise(files))


def _with_texts(path: str, code: str, texts: list[str], loosely: bool) -> _Version:
    starts, spans = set(), cache(lambda: comments(path, code))
    for text in texts:
        if not loosely and text.split()[0] not in code:  # Far quicker than making its pattern.
            continue
        found = [match.start() for match in re.finditer(_literal(text, loosely), code)]
        if found and not comments(path, text):
            found = [start for start in found if not _is_inside(spans(), start)]
        starts.update(found)
    return _Version(path, code, list(_line_numbers(code, sorted(starts))))


def _is_inside(spans: list[tuple[int, int]], place: int) -> bool:
    after = bisect_right(spans, place, key=lambda span: span[0])
    return after > 0 and place < spans[after - 1][1]


def _line_numbers(text: str, places: list[int]) -> Iterator[int]:
    line, counted = 1, 0
    for place in places:
        line, counted = line + text.count("\n", counted, place), place
        yield line


def _literal(text: str, loosely: bool) -> str:
    """`print(` is not in `pprint(`. Only ASCII counts: some scripts have no word ends."""
    pieces = re.findall(r"\w+|\S", text) if loosely else text.split()
    first, *rest = ("[\"']" if loosely and p in "\"'" else re.escape(p) for p in pieces)
    if re.match(r"\w", text[0], re.ASCII):
        # Looking back from the end of the first piece lets the search skip ahead to that piece.
        first += rf"(?<![A-Za-z0-9_]{first})"
    end = "(?![A-Za-z0-9_])" if re.match(r"\w", text[-1], re.ASCII) else ""
    return (r"\s*+" if loosely else r"[ \t]++").join([first, *rest]) + end


def _is_only_reformatted(before: _Version, after: _Version) -> bool:
    """A pattern can depend on spacing and on the style of quotes, which a formatter changes."""
    if after.path.endswith(".py") and before.text.split() == after.text.split():
        return False  # Indenting a line moves it into another block.
    old, new = (re.sub(r"[\s,;]+", "", each.text.replace("'", '"')) for each in (before, after))
    return old == new


def _rise(files: list[_File]) -> int:
    return sum(len(after.matches) - len(before.matches) for before, after in files)


def _new(rule_id: str, files: list[_File], rise: int) -> list[Match]:
    """The matches to report for files that have `rise` more than they had."""
    if rise <= 0:
        return []
    unpaired = [(old, new, *_unpaired(old, new)) for old, new in files if old.matches + new.matches]
    removed = Counter(before.bare[line - 1] for before, _, gone, _ in unpaired for line in gone)
    old_waivers = 0
    on_new_lines: list[Match] = []
    on_old_lines: list[Match] = []  # As when only the body of a matching call was edited.
    for before, after, gone, come in unpaired:
        added = Counter(after.bare) - Counter(before.bare)
        waivers = after.waived(rule_id)
        old_waivers += len(before.waived(rule_id) & set(gone))
        for line in come:
            bare = after.bare[line - 1]
            if removed[bare]:
                removed[bare] -= 1  # It was moved here from another file.
                continue
            match = Match(after.path, line, after.lines[line - 1], line in waivers)
            (on_new_lines if added[bare] else on_old_lines).append(match)
    found = on_new_lines if len(on_new_lines) >= rise else on_new_lines + on_old_lines
    waived = [match for match in found if match.waived]
    # If waivers cover the whole rise, the rest are old matches on edited lines.
    return list(dict.fromkeys(waived if len(waived) - old_waivers >= rise else found))


def _unpaired(before: _Version, after: _Version) -> tuple[list[int], list[int]]:
    """The matches of each version that the other has not, on a line that reads the same."""
    gone, come = before.matches, after.matches
    for reach in _SURROUNDINGS:
        old = [before.around(line, *reach) for line in gone]
        new = [after.around(line, *reach) for line in come]
        gone = list(compress(gone, surplus(old, new)))
        come = list(compress(come, surplus(new, old)))
    return gone, come


def waiver_lines(rule_id: str, path: str, text: str) -> Iterator[int]:
    """The lines that have a comment `vaultbrain: allow ID REASON`."""
    names = (rule_id, rule_id[-6:]) if rule_id.startswith("inst-") else (rule_id,)
    if any(name in text for name in names) and _WAIVER.search(text):
        waivers = (each for span in comments(path, text) for each in _WAIVER.finditer(text, *span))
        yield from _line_numbers(text, [each.start() for each in waivers if each[1] in names])


def _bare(line: str) -> int:
    """A line less its waiver and what a formatter may change. Hashed: one can run to megabytes."""
    code = "".join(line.split()).partition("vaultbrain:allow")[0]
    return hash(code.replace("'", '"').rstrip(";,/*#<!-"))


# Parsing is nearly all that a check costs, so the definitions that a change leaves as they were are
# taken out of a large file. Their matches would count the same before and after.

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


def _is_local(pattern: Any) -> bool:
    """Whether an ast-grep rule sees no more than the top-level definition that it matches in."""
    if isinstance(pattern, list):
        return all(map(_is_local, pattern))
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
        and all(map(_is_local, pattern.values()))
    )


@lru_cache(maxsize=128)  # Each rule asks for the same ones.
def _excerpt(change: Change, may_cut: bool) -> tuple[str, str, str]:
    """The path and its two texts, with plain line ends, and empty lines for what was taken out."""
    before, after = (
        (text or "").removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        for text in (change.before, change.after)
    )
    layout = _LAYOUTS.get(suffix_of(change.path))
    if may_cut and layout and min(len(before), len(after)) >= _SMALL:
        old, new = _definitions(before, *layout), _definitions(after, *layout)
        before, after = _without(old, new), _without(new, old)
    return change.path, before, after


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


def _without(definitions: list[str], others: list[str]) -> str:
    differ = zip(definitions, surplus(definitions, others), strict=True)
    kept = (text if differs else "\n" * text.count("\n") for text, differs in differ)
    return "\n\n".join(kept).rstrip("\n") + "\n"
