"""The options that commands share, and the vault and the project that they name."""

from typing import Annotated

import typer

from vaultbrain.commands import flags
from vaultbrain.errors import VaultError
from vaultbrain.records.spelling import normalise_project
from vaultbrain.store.location import Location, open_location
from vaultbrain.store.projects import find_vault, identify
from vaultbrain.store.reader import Reader

DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Show what would change.")]
ProjectOption = Annotated[
    str | None, typer.Option("--project", help="Default: the project of the current folder.")
]
StacksOption = Annotated[
    list[str] | None,
    typer.Option("--stack", "--stacks", help="A stack of the project; repeatable."),
]


def option(metavar: str, about: str) -> object:
    """An option that is named after its parameter, and takes a value."""
    return typer.Option(metavar=metavar, help=about)


def located() -> Location:
    return open_location(find_vault(flags.vault))


def open_vault() -> Reader:
    return Reader(located())


def project_here(project: str | None, stacks: list[str] | None = None) -> tuple[str, list[str]]:
    """Return the project and stacks that were named, or else those of the current folder."""
    if project is not None and not project.strip():
        raise VaultError("--project is blank; name one, or leave it out for the current folder's")
    named = [name.strip().lower() for given in stacks or () for name in given.split(",")]
    here = identify(".", afresh=True)
    if project is None or normalise_project(project) == here.name:
        return here.name, named or list(here.stacks)
    return project, named
