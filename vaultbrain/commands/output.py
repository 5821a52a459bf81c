"""Printing and asking. `--json` decides whether a command's result is printed, or its words."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from vaultbrain.commands import flags
from vaultbrain.records.text import cut, one_line

_WIDEST_CELL = 60


@contextmanager
def progress(doing: str = "") -> Iterator[Callable[[str], None]]:
    """Yield a function that says what is under way, at a terminal only."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(doing)) as status:
        yield lambda next_step: status.update(Text(next_step))


def emit(result: object) -> None:
    """Print a command's result, with `--json` only: indented for a person, or on one line."""
    if flags.as_json:
        indent = 2 if sys.stdout.isatty() else None
        print(json.dumps(result, ensure_ascii=False, indent=indent, default=str))


def say(*lines: object) -> None:
    """Print lines, unless `--json` was given. They may quote anybody, so each is made harmless."""
    for line in () if flags.as_json else lines:
        print(_harmless(line))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]], title: str = "") -> None:
    """Align any rows in columns. The first, which holds ids, and the last are never cut."""
    if flags.as_json or not rows:
        return
    if title:
        say("", title)
    columns = zip([heading.upper() for heading in headings], *rows, strict=True)
    inner = range(1, len(headings) - 1)
    aligned = [_aligned(cells, may_cut=at in inner) for at, cells in enumerate(columns)]
    print("\n".join("  ".join(row).rstrip() for row in zip(*aligned, strict=True)))


def can_ask() -> bool:
    """Whether a person sits at the terminal."""
    return sys.stdin.isatty() and sys.stdout.isatty() and not flags.as_json


def ask(question: str) -> str:
    """Ask on standard error, so that --json stays JSON. With nobody there the answer is empty."""
    print(question, end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def warn(*messages: object) -> None:
    for message in messages:
        print(f"warning: {_harmless(message)}", file=sys.stderr)


def _harmless(line: object) -> str:
    """Runs of spaces stay, since they may be an indent or part of a path."""
    return " ".join(map(one_line, str(line).split(" "))).rstrip()


def _aligned(cells: Sequence[object], *, may_cut: bool) -> list[str]:
    texts = [one_line("" if cell is None else cell) or "-" for cell in cells]
    if may_cut:
        texts = [cut(text, _WIDEST_CELL) for text in texts]
    widest = max(map(_width, texts))
    return [text + " " * (widest - _width(text)) for text in texts]


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
