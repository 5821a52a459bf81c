"""Sections as an agent is given them: quoted, in their file's order, and under its condition."""

import os
import re
from collections.abc import Iterable
from itertools import groupby

from vaultbrain.checks import globs
from vaultbrain.records.digest import digest
from vaultbrain.records.text import for_agents
from vaultbrain.rules.index import Entry, Quote
from vaultbrain.rules.instructions import ALWAYS, ASKED
from vaultbrain.rules.instructions.followed import Passage

_LONGEST = 8000  # Bytes. Clients cut what one hook adds at 10,000.
_INCLUDES = re.compile(r"(?:@\S+\.mdc?(?:\s+|\Z))+")  # Those files are quoted themselves.


def entries(passages: Iterable[Passage], first_rank: int) -> list[Entry]:
    """A section that several files hold under the same condition is there once."""
    live = [p for p in passages if not (p.rule["archived"] or _INCLUDES.fullmatch(p.section.text))]
    always = {_key(passage) for passage in live if passage.condition.when == ALWAYS}
    distinct: dict[str, Passage] = {}
    for passage in live:
        if passage.condition.when == ALWAYS or digest([_pieces(passage)])[:12] not in always:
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
    limits = [f"only in {', '.join(paths)}"] * bool(paths)
    limits += [f'only where this applies: "{about[:500]}"'] * bool(about)
    limits += ["only because the user asked for it"] * (when == ASKED)
    return for_agents(f"From {', '.join([passage.name, *limits])}:")


def _quoted(line: str) -> str:
    """Spacing may be code's, so it changes only in a line that has something to disarm."""
    safe = for_agents(line)
    return f"> {line if safe == ' '.join(line.split()) else safe}".rstrip()


def _pieces(passage: Passage) -> list[str]:
    """Its text and what stands above it, less a title that only names the file."""
    name = os.path.basename(passage.name).casefold()
    pieces = (" ".join(piece.split()) for piece in (*passage.section.above, passage.section.text))
    return [piece for piece in pieces if piece.lstrip("# ").casefold() != name]


def _key(passage: Passage) -> str:
    when, paths, about = passage.condition
    spelled = sorted(
        {globs.spelled_out(glob)[0] for each in paths for glob in globs.expanded(each)}
    )
    condition = [] if when == ALWAYS else [when, spelled, about, when == ASKED and passage.name]
    return digest([_pieces(passage), *condition])[:12]
