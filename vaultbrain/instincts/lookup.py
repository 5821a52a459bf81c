"""Finding an instinct's file by its name in review, `agent/id`."""

from collections.abc import Iterator
from contextlib import suppress

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import instinct_file, layout
from vaultbrain.records.instinct import Instinct
from vaultbrain.store.tree import Files


def name_of(instinct: Instinct) -> str:
    return f"{instinct.agent}/{instinct.id}"


def find(tree: Files, name: str) -> Instinct | None:
    """By `agent/id`, or by an id that only one agent uses."""
    agent, _, wanted = name.rpartition("/")
    usual = load(tree, instinct_file.path_for(agent, wanted))
    if usual and name_of(usual) == name:
        return usual
    found = [each for each in every(tree) if name in (name_of(each), each.id)]
    if len(names := sorted(set(map(name_of, found)))) > 1:
        raise VaultError(f"{name!r} fits {', '.join(names)}; name one of them")
    return found[0] if found else None


def every(tree: Files, folder: str = layout.INSTINCTS) -> Iterator[Instinct]:
    return filter(None, (load(tree, path) for path in tree.paths(folder)))


def load(tree: Files, path: str) -> Instinct | None:
    """None for a file that cannot be read, which the heartbeat and `validate` report."""
    if layout.kind_of(path) == "instinct" and (content := tree.read(path)) is not None:
        with suppress(InvalidInput):
            return instinct_file.read(path, content)
    return None
