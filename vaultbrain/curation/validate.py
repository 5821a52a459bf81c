"""Checking a person's change to a vault, whether it is staged, on disk or committed."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.errors import Problem, VaultError
from vaultbrain.experience import recording as experience
from vaultbrain.instincts import audit as instincts
from vaultbrain.instincts import files as instinct_files
from vaultbrain.instincts.audit import Baseline, Version
from vaultbrain.records import clock, layout, limits, policy_file
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import ADOPTION
from vaultbrain.records.redaction import find_secrets
from vaultbrain.records.withdrawals import Withdrawals
from vaultbrain.review import audit as reviews
from vaultbrain.review.decisions import misreadings
from vaultbrain.review.proposals import is_placeholder
from vaultbrain.review.sheet import SHEETS
from vaultbrain.review.subjects import Context
from vaultbrain.rules import audit as rules
from vaultbrain.rules import files as rule_files
from vaultbrain.rules import visibility
from vaultbrain.store import ledger, state, vetting, work_tree
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import Repo, parse_changes
from vaultbrain.store.run import InstinctFiles
from vaultbrain.store.tree import Draft, Tree
from vaultbrain.store.vetting import was_adopted

_MACHINE_WRITTEN = (layout.RUNS, layout.INDEX, layout.STATE)
_LEDGER_CURE = "the ledger is append-only: put it back, and use `vaultbrain forget` or `retract`"


@dataclass(frozen=True)
class Edit:
    path: str
    old: bytes | None
    new: bytes | None

    def only_line_ends(self) -> bool:
        old, new = self.old, self.new
        return old is not None and new is not None and old.splitlines() == new.splitlines()


def staged(location: Location) -> list[Problem]:
    with Repo(location) as repo:
        merging = repo.resolve("MERGE_HEAD")
        base = state.most_curated(
            repo, [location.head(), merging] if merging else [location.head()]
        )
        raw = repo.fields(
            "diff-index", "--cached", "-z", "--no-renames", base, env=_index_in_use(location)
        )
        changes = [change for change in parse_changes(raw) if change.mode != "160000"]
        found = [Edit(change.path, *repo.contents(change)) for change in changes]
        reviewed = merging is not None and records_outcome(found)
        problems = _check(Tree(repo, base), found, reviewed=reviewed)
    if not (problems or merging):
        _note_own_words(location, found)
    return problems


def on_disk(location: Location, names: Sequence[str]) -> list[Problem]:
    """Check the named files, or else every record and every edit."""
    with Repo(location) as repo:
        head = Tree(repo, location.head())
        chosen = [_from_root(location, name) for name in names]
        edited = work_tree.edited_paths(repo, ".")
        found = [Edit(path, head.read(path), _read(location, path)) for path in sorted(edited)]
        found = [edit for edit in found if not edit.only_line_ends()]
        problems = _check(head, found, reviewed=False)
        problems += _committed_problems(location, head, {edit.path for edit in found})
    if not chosen or "." in chosen:
        return problems
    return [p for p in problems if any(p.path == c or layout.within(p.path, c) for c in chosen)]


def _note_own_words(location: Location, edits: list[Edit]) -> None:
    """This is the one moment at which a hand edit is known to be this person's."""
    edited = []
    for edit in _of_kind(edits, "rule"):
        old, new = (data and rule_files.parse(edit.path, data) for data in (edit.old, edit.new))
        if old and new:
            edited.append((old, new))
    if edited:
        with Reader(location) as reader:
            visibility.record_hand_edits(reader, edited)


def _check(before: Tree, found: list[Edit], *, reviewed: bool) -> list[Problem]:
    problems = edit_problems(found, before, reviewed=reviewed)
    problems += [problem for edit in found for problem in _secret_problems(edit)]
    if all(problem.path != layout.POLICY for problem in problems):
        for edit in (edit for edit in found if edit.path == layout.POLICY):
            problems += vetting.lost_mode(edit.new, before)
    if paths := [edit.path for edit in found if layout.within(edit.path, layout.REVIEWS)]:
        after = Draft(before, changed={edit.path: edit.new for edit in found})
        problems += reviews.chain_problems(after, paths) + instincts.approval_problems(after, paths)
    problems += _without_effect(before, {edit.path: edit.new for edit in found})
    return problems + list(_duplicates(before.repo.location, found))


def _without_effect(head: Tree, files: Mapping[str, bytes | None]) -> Iterator[Problem]:
    """What a person wrote since the last run, and would be merged only to be ignored."""
    baseline = Baseline(head)
    for path, data in files.items():
        if data and layout.kind_of(path) == "rule" and (slips := rules.slips(path, data)):
            old = {each.message for each in rules.slips(path, baseline.curated(path) or b"")}
            yield from (each for each in slips if each.message not in old)
        is_list = layout.within(path, SHEETS) and not is_placeholder(path)
        if data and is_list and data != (curated := baseline.curated(path)):
            policy = policy_file.examine(head.read(layout.POLICY))[0]
            context = Context(Draft(head), policy, clock.current(), SUBJECTS)
            yield from misreadings(context, path, curated or b"", data)


def _duplicates(location: Location, found: list[Edit]) -> Iterator[Problem]:
    """Only a new id can be a duplicate, so an ordinary edit never opens the cache."""
    taken: dict[tuple[str, str], str] = {}
    arrivals = []
    for edit in _of_kind(found, "instinct"):
        old, new = (instincts.examine(edit.path, data or b"")[0] for data in (edit.old, edit.new))
        if new and old and old.key == new.key:
            taken[new.key] = edit.path
        elif new:
            arrivals.append(new)
    if not arrivals:
        return
    changed = {edit.path for edit in found}
    with Reader(location) as reader:
        for new in arrivals:
            committed = reader.records("instinct", name=new.key[1])
            others = [
                p for p, fields in committed if fields["god"] == new.key[0] and p not in changed
            ]
            if other := taken.get(new.key) or next(iter(others), None):
                yield new.fault("id", f"{other} has the same id; choose another")
            taken[new.key] = new.instinct.path


def _committed_problems(location: Location, head: Tree, edited: set[str]) -> list[Problem]:
    with Reader(location) as reader:
        problems = InstinctFiles(Draft(head), reader).problems
        for path, _ in reader.records("rule"):
            problems += rules.file_problems(path, head.read(path) or b"")
    problems += reach_problems(head, head.paths(layout.REVIEWS) + head.paths(layout.EXPERIENCE))
    paths = head.paths(layout.RULES) + head.paths(SHEETS)
    problems += _without_effect(head, {path: head.read(path) for path in paths})
    written = head.read(layout.POLICY)
    problems += policy_file.examine(written)[1] or vetting.lost_mode(written, head)
    return [problem for problem in problems if problem.path not in edited]


def _index_in_use(location: Location) -> dict[str, str]:
    """`git commit -a` and `git commit FILE` stage into a temporary index, and name it to hooks."""
    index = Path(os.environ.get("GIT_INDEX_FILE", "")).resolve()
    return (
        {"GIT_INDEX_FILE": str(index)} if index.parent == Path(location.git_dir).resolve() else {}
    )


def _from_root(location: Location, name: str) -> str:
    root = Path(location.root).resolve()
    file = Path(name).resolve() if os.path.exists(name) else (root / name).resolve()
    if not file.exists():
        raise VaultError(f"there is no file {name}")
    if not file.is_relative_to(root):
        raise VaultError(f"{name} is not in the vault; `check-instincts` checks a project's file")
    return file.relative_to(root).as_posix()


def _read(location: Location, path: str) -> bytes | None:
    if not os.path.isfile(location.file(path)):
        return None
    with open(location.file(path), "rb") as file:
        return file.read(limits.for_path(path) + 1)


def _of_kind(edits: list[Edit], kind: str) -> list[Edit]:
    return [edit for edit in edits if layout.kind_of(edit.path) == kind]


def edit_problems(edits: list[Edit], before: Tree, *, reviewed: bool = False) -> list[Problem]:
    """`reviewed` says that the edits record a review's outcome, whose chain is checked apart."""
    baseline = Baseline(before)
    found = list(_instinct_problems(_of_kind(edits, "instinct"), baseline, reviewed))
    for edit in edits:
        faults = _file_problems(edit, reviewed)
        # Putting a file back as the last run left it undoes damage, and is always allowed.
        if faults and (edit.new is None or edit.new != baseline.curated(edit.path)):
            found += faults
    found += record_problems(edits, before, by_hand=not reviewed)
    return sorted(
        set(found), key=lambda problem: (problem.path, problem.line or 0, problem.message)
    )


def _secret_problems(edit: Edit) -> Iterator[Problem]:
    old, new = ((data or b"").decode("utf-8", "replace") for data in (edit.old, edit.new))
    lines, before = new.split("\n"), set(old.split("\n"))
    for line, kind in find_secrets(new) if "\0" not in new else ():
        if lines[line - 1] not in before:
            yield Problem(edit.path, line, f"holds a secret ({kind}); take it out, and rotate it")


def record_problems(edits: list[Edit], before: Tree, *, by_hand: bool) -> list[Problem]:
    """Review and experience records are written once."""
    found = []
    if paths := [edit.path for edit in edits if layout.within(edit.path, layout.REVIEWS)]:
        after = Draft(before, changed={edit.path: edit.new for edit in edits})
        found += reviews.change_problems(before, after, paths)
    for edit in (edit for edit in edits if layout.within(edit.path, layout.EXPERIENCE)):
        messages = experience.change_problems(edit.path, edit.old, edit.new, by_hand, before)
        found += [Problem(edit.path, 1, message) for message in messages]
    return found


def _instinct_problems(edits: list[Edit], baseline: Baseline, reviewed: bool) -> Iterator[Problem]:
    """Versions are paired by id, so that a file may be renamed or archived."""
    before: dict[tuple[str, str], Version] = {}
    after: list[Version] = []
    broken, mended = set(), set()
    for edit in edits:
        old = instincts.examine(edit.path, edit.old)[0] if edit.old is not None else None
        if old:
            before[old.key] = old
        elif edit.old is not None:
            mended.add(edit.path)
        if edit.new is not None:
            new, faults = instincts.examine(edit.path, edit.new)
            yield from faults
            after += [new] if new else []
            broken |= {edit.path} if faults else set()
    for new in after:
        if new.instinct.path in mended:
            yield from instincts.repair_problems(new, baseline)
        else:
            yield from instincts.edit_problems(
                before.get(new.key), new, baseline, reviewed=reviewed
            )
    for key in before.keys() - {new.key for new in after}:
        if before[key].instinct.path not in broken:
            yield from instincts.removal_problems(before[key])


def _file_problems(edit: Edit, reviewed: bool) -> list[Problem]:
    path = edit.path
    if path == layout.POLICY:
        if edit.new is None:
            return [Problem(path, 1, "the policy was removed; put it back")]
        return policy_file.examine(edit.new)[1]
    if path == layout.SPOOL and edit.new is not None:
        return [Problem(path, 1, "the spool stays on this machine; `git rm --cached` it")]
    if layout.within(path, layout.LEDGER):
        return segment_problems(edit)
    derived = layout.kind_of(path) == "pattern" or (
        layout.within(path, layout.METRICS) and path.endswith(".json")
    )
    if derived or any(layout.within(path, folder) for folder in _MACHINE_WRITTEN):
        return [Problem(path, 1, "only the heartbeat writes this file; undo the change")]
    if layout.kind_of(path) == "rule" and not reviewed:
        return rules.change_problems(path, edit.old, edit.new)
    return []


def records_outcome(edits: list[Edit]) -> bool:
    outcomes = f"{layout.REVIEWS}/outcomes"
    return any(edit.old is None and layout.within(edit.path, outcomes) for edit in edits)


def _segment_events(path: str, data: bytes | None) -> list[Event] | None:
    """Return None unless the segment holds just the events that it is named after."""
    with suppress(ValueError, TypeError, RecursionError):
        if data and path == layout.segment_path(ledger.segment_name(batch := ledger.parse(data))):
            return batch
    return None


def segment_problems(edit: Edit, forgotten: Withdrawals | None = None) -> list[Problem]:
    """A person may only put a segment back as it was. A run may also blank what is `forgotten`."""
    path = edit.path
    old, new = _segment_events(path, edit.old), _segment_events(path, edit.new)
    if old is None and (new is not None or edit.new is None):
        return []  # A segment that no run names counts for nothing.
    if forgotten is not None and old is not None and new == [*map(forgotten.honoured, old)]:
        return []
    if edit.new is None:
        return [Problem(path, 1, f"the segment was deleted; {_LEDGER_CURE}")]
    if edit.old is None:
        return [Problem(path, 1, "only the heartbeat writes segments; use `vaultbrain capture`")]
    pairs = enumerate(zip(edit.old.splitlines(), edit.new.splitlines(), strict=False), 1)
    line = next((number for number, (was, now) in pairs if was != now), 1)
    return [Problem(path, line, f"the segment was altered; {_LEDGER_CURE}")]


def reach_problems(tree: Tree, paths: list[str]) -> list[Problem]:
    """Each wide scope and each assertion must rest on an approval, or on the adoption record."""
    found = reviews.chain_problems(tree, paths) + instincts.approval_problems(tree, paths)
    found += [Problem(path, 1, message) for path, message in experience.chain_problems(tree, paths)]
    for path in paths:
        if layout.kind_of(path) != "instinct" or ADOPTION.encode() not in (tree.read(path) or b""):
            continue
        instinct = instinct_files.load(tree, path)
        if not instinct or instinct.is_seed or instinct.approved.get("by") != ADOPTION:
            continue
        if not was_adopted(tree, instinct):
            found.append(Problem(path, 1, "it reaches further than the adoption record says"))
    return found
