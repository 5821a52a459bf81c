"""Find instincts by name, describe them for `list` and `show`, and restore an archived one."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.instincts.counts import Live
from vaultbrain.records import clock, instinct_file, layout
from vaultbrain.records.instinct import ADVICE, Instinct
from vaultbrain.store import commits, landing
from vaultbrain.store.commits import Files
from vaultbrain.store.reader import Reader
from vaultbrain.store.scores import rounded
from vaultbrain.store.state import InstinctFiles


def name_of(instinct: Instinct) -> str:
    return f"{instinct.agent}/{instinct.id}"


def find_in_tree(tree: Files, name: str) -> Instinct | None:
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


def instincts(
    reader: Reader, agent: str | None = None, project: str | None = None, archived: bool = False
) -> list[dict[str, Any]]:
    live = Live(reader)
    shelves = None if archived else ["seed", "empirical"]
    name = reader.policy.project(project) if project else None
    return [
        described(live, Instinct(path, fields))
        for path, fields in reader.records("instinct", shelves=shelves)
        if agent in (None, fields["god"])
        and (name is None or name in fields["projects"] or fields["scope"] != "project")
    ]


def described(live: Live, instinct: Instinct) -> dict[str, Any]:
    """Bring the instinct's own fields up to date, and return them."""
    fields = instinct.fields
    if not instinct.is_seed and (fields["samples"] or live.may_have_moved(instinct)):
        fields |= live.tally(instinct).numbers(live.reader.now, live.reader.policy)
    fields["path"], fields["archived"] = instinct.path, instinct.archived
    fields["effective"] = rounded(max(0, fields["confidence"] - fields["penalty"]))
    return fields


def pending_edit(instinct: Instinct) -> str | None:
    """Say what has been changed by hand since the instinct was approved, if anything."""
    if instinct.retargeted and instinct.fields.get("approved"):
        target = instinct.fields["counted_for"]
        return f"Edit pending: the approval was for {target}, another target."
    now, approved = instinct.advice, instinct.approved_advice
    changed = [f"{key} “{now.get(key, '')}”" for key in ADVICE if now.get(key) != approved.get(key)]
    return f"Edit pending, not yet approved: {', '.join(changed)}." if changed else None


def find(reader: Reader, name: str) -> Instinct | None:
    """Look an instinct up by `id` or `agent/id`."""
    agent, _, own = name.rpartition("/")
    found = reader.records("instinct", name=name) or [
        record for record in reader.records("instinct", name=own) if record[1]["god"] == agent
    ]
    if len({fields["god"] for _, fields in found}) > 1:
        choices = ", ".join(f"{fields['god']}/{name}" for _, fields in found)
        raise VaultError(f"more than one agent has an instinct {name!r}; name one of {choices}")
    return Instinct(*found[0]) if found else None


def restore(reader: Reader, archived: Instinct) -> str:
    """Return its new path. Pruning leaves it alone until it has been used again."""
    with landing.editing(reader.location, reader.now) as draft:
        reader.refresh(reader.now)
        stored = InstinctFiles(draft, reader)
        instinct = stored.get((archived.agent, archived.id))
        if instinct is None or not instinct.archived or instinct.is_seed:
            raise VaultError(f"{archived.id} is not an archived empirical instinct")
        unmerged = {"merged_into": None} if instinct.fields.get("merged_into") else {}
        stored.update(instinct, {"restored": clock.stamp(reader.now)} | unmerged)
        if not stored.move(instinct, layout.EMPIRICAL):
            raise VaultError(f"another instinct has the file name of {instinct.path}; rename one")
        trailers = {commits.STAGE_TRAILER: "restore"}
        draft.checkpoint(f"Restore {layout.stem(instinct.path)}", trailers=trailers)
    return instinct.path
