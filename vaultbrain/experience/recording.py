"""File experience records in the vault, blank their text for `forget`, and guard them afterwards.

Only a heartbeat writes them. Pre-commit, `validate` and `audit` check that nothing else does.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import certify
from vaultbrain.experience.archive import Archive, Kind, Record, opened, parse, path_of, record_in
from vaultbrain.experience.certify import GOVERNED
from vaultbrain.experience.snapshots import listed_assertions
from vaultbrain.records import actions, layout
from vaultbrain.records.digest import blanked, leaves
from vaultbrain.records.text import count, dump_json
from vaultbrain.review import proposals
from vaultbrain.store.commits import Draft, Files
from vaultbrain.store.reader import Reader


def file_events(draft: Draft, events: Iterable[Mapping[str, Any]]) -> list[str]:
    """File the record in each experience event, and return a warning for each one refused."""
    warnings = []
    for event in (event for event in events if event["action"] == actions.EXPERIENCE):
        try:
            record = record_in(event)
            if Kind.of(record) == Kind.SNAPSHOT:
                listed_assertions(Archive(draft), record)
            file_record(draft, record)
        except InvalidInput as error:
            warnings.append(f"experience event {event['id']} was not filed: {error}")
    return warnings


def file_record(draft: Draft, record: Record) -> None:
    """Never overwrite: a second copy must not bring back what was forgotten."""
    if draft.read(path_of(record)) is None:
        draft.write(path_of(record), dump_json(record))


def blank(draft: Draft, matches: Callable[[str], bool]) -> None:
    """Blank each string of free text that matches."""
    for path in draft.paths(layout.EXPERIENCE):
        with suppress(InvalidInput):
            record = parse(path, draft.read(path) or b"")
            if (text := blanked(record.get("text"), matches)) != record.get("text"):
                draft.write(path, dump_json(record | {"text": text}))


def beyond_reach(reader: Reader, name: str | None, text: str | None) -> str | None:
    """Say so if what is to be forgotten has, or is in, names or paths, which cannot be blanked."""
    with opened(reader) as archive:
        if text:
            every = (record for kind in Kind for record in archive.every(kind))
            found = [r for r in every if text.casefold() in "\n".join(_names(r)).casefold()]
        else:
            found = [archive.find(name)] if name and archive.holds(name) else []
    if not (ids := [record["id"] for record in found if _names(record)]):
        return None
    return (
        f"forget cannot blank the scope names and file paths in "
        f"{count(len(ids), 'experience record')}, such as {ids[0]}: a record's id is a hash of "
        "them. `vaultbrain review revoke` keeps an assertion from agents; docs/experience.md has "
        "the rest"
    )


def _names(record: Record) -> list[str]:
    names = [*record.get("scope", {}).values(), record.get("executor"), record.get("observer")]
    names += [file["path"] for file in record.get("files_before", ())]
    subject = record.get("subject") or ""
    return [name for name in (*names, subject.partition(GOVERNED)[2]) if name]


def change_problems(
    path: str, old: bytes | None, new: bytes | None, by_hand: bool, tree_before: Files
) -> list[str]:
    """Guard one path: records are written once, by vaultbrain, and then only ever blanked."""
    if not _is_record(path):
        return []
    before, after = _whole(path, old), _whole(path, new)
    if old is not None and before is None and (new is None or after):
        return []  # Damage is being removed or mended.
    if new is None and chain_problems(tree_before, [path]):
        return []  # It had no chain, so it never counted.
    if new is None:
        return ["an experience record was deleted; restore it, and use `review revoke` instead"]
    if old is None and by_hand:
        return ["an experience record was written by hand; remove it, and use `experience certify`"]
    if before and not (after and _only_blanked(before, after)):
        return ["an experience record was changed; restore it, and supersede it instead"]
    return []


def chain_problems(tree: Files, paths: Iterable[str]) -> list[tuple[str, str]]:
    """Check that the records at `paths` are whole, and that so are the chains behind them.

    Receipts and candidates vouch for nothing, so their links matter only within a chain.
    """
    archive, found = Archive(tree), []
    for path in paths:
        try:
            if _is_record(path) and (content := tree.read(path)) is not None:
                record = parse(path, content)
                if Kind.of(record).is_settled:
                    certify.whole_chain(archive, record)
                elif Kind.of(record) == Kind.SNAPSHOT:
                    listed_assertions(archive, record)
            elif _promotes_experience(tree, path):
                certify.chain_of(archive, proposals.id_in(path))
        except InvalidInput as error:
            cure = "restore the record that was changed, or remove one that was made by hand"
            found.append((path, f"broken experience chain: {error}; {cure}"))
    return found


def _is_record(path: str) -> bool:
    return layout.within(path, layout.EXPERIENCE) and not proposals.is_placeholder(path)


def _promotes_experience(tree: Files, path: str) -> bool:
    if path.endswith(".promoted.json") and tree.read(path) is not None:
        with suppress(InvalidInput):  # The review's own audit reports a damaged proposal.
            case = proposals.read_case(tree, proposals.id_in(path))
            return case.proposal.claim.kind == certify.KIND
    return False


def _whole(path: str, content: bytes | None) -> Record | None:
    with suppress(InvalidInput):
        return None if content is None else parse(path, content)
    return None


def _only_blanked(before: Record, after: Record) -> bool:
    """With one id, two versions can differ only in which strings are forgotten."""
    pairs = zip(leaves(before.get("text")), leaves(after.get("text")), strict=True)
    return all(isinstance(old, str) or not isinstance(new, str) for old, new in pairs)
