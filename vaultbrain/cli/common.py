"""The options and kinds of output that commands share."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from vaultbrain.records.markdown import one_line
from vaultbrain.store.location import Location, find_vault, open_location

VaultOption = Annotated[
    str | None,
    typer.Option("--vault", metavar="PATH", help="Default: the enclosing or connected vault."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show what would change.")]
ProjectOption = Annotated[
    str | None, typer.Option("--project", help="Default: the project of the current folder.")
]
StacksOption = Annotated[
    list[str] | None,
    typer.Option("--stack", "--stacks", help="A stack of the project; repeatable."),
]

_WIDEST_CELL = 60


def located(vault: str | None) -> Location:
    return open_location(find_vault(vault))


def project_here(project: str | None, stacks: list[str] | None = None) -> tuple[str, list[str]]:
    """Return the project and stacks that were named, or else those of the current folder."""
    named = [name.strip().lower() for given in stacks or () for name in given.split(",")]
    from vaultbrain.records.project_names import normalise_project
    from vaultbrain.store.projects import identify

    here = identify(".")
    if project is None or normalise_project(project) == here.name:
        return here.name, named or list(here.stacks)
    return project, named


def print_json(value: object) -> None:
    """Indented for a person; on one line for a program, which is several times faster."""
    indent = 2 if sys.stdout.isatty() else None
    print(json.dumps(value, ensure_ascii=False, indent=indent, default=str))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Align plain text in columns. The first, which holds ids, and the last are never cut."""
    last = len(columns) - 1
    table = [[column.upper() for column in columns]]
    table += [[_cell(value, 0 < at < last) for at, value in enumerate(row)] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    padded = (
        "  ".join(c + " " * (w - _width(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in table
    )
    print("\n".join(padded))


def warn(message: object) -> None:
    print(f"warning: {one_line(message)}", file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that says what is under way, at a terminal only."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda doing: status.update(Text(doing))


def _cell(value: object, cut: bool) -> str:
    text = "-" if value in (None, "") else one_line(value)
    return text[: _WIDEST_CELL - 1] + "…" if cut and len(text) > _WIDEST_CELL else text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
