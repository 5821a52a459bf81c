"""Checking a person's change to a vault, whether it is staged, on disk or committed.

The change is given as `edits`: a draft whose base is the commit before it.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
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
from vaultbrain.review.proposals import OUTCOMES, is_placeholder
from vaultbrain.review.sheet import SHEETS
from vaultbrain.review.subjects import Context
from vaultbrain.rules import audit as rules
from vaultbrain.rules import files as rule_files
from vaultbrain.rules import visibility
from vaultbrain.store import ledger, state, vetting, work_tree
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.files import read_if_present
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.repo import SUBMODULE_MODE, Change, Repo, parse_changes
from vaultbrain.store.state import InstinctFiles

_MACHINE_WRITTEN = (layout.RUNS, layout.INDEX, layout.STATE)


def staged(location: Location) -> list[Problem]:
    with Repo(location) as repo:
        merging = repo.resolve("MERGE_HEAD")
        base = state.most_curated(repo, [location.head(), *filter(None, [merging])])
        # `git commit -a` and `git commit FILE` stage into a temporary index, and name it to hooks.
        index = Path(os.environ.get("GIT_INDEX_FILE", "")).resolve()
        is_ours = index.parent == Path(location.git_dir).resolve()
        env = {"GIT_INDEX_FILE": str(index)} if is_ours else {}
        raw = repo.fields("diff-index", "--cached", "-z", "--no-renames", base, env=env)
        edits = as_edits(Tree(repo, base), parse_changes(raw))
        problems = _check(edits, [*edits.changed], bool(merging) and records_outcome(edits))
        if not (problems or merging):
            _note_own_words(edits)
    return problems


def on_disk(location: Location, names: Sequence[str]) -> list[Problem]:
    """Check the named files, or else every record and every edit."""
    chosen = [_from_root(location, name) for name in names] or ["."]
    with Repo(location) as repo, Reader(location) as reader:
        head = Tree(repo, location.head())
        edits = Draft(head)
        for path in sorted(work_tree.edited_paths(repo, ".")):
            old, file, most = head.read(path), location.file(path), limits.for_path(path) + 1
            new = read_if_present(file, most=most) if os.path.isfile(file) else None
            if old is None or new is None or old.splitlines() != new.splitlines():
                edits.changed[path] = new
        committed = InstinctFiles(Draft(head), reader).problems
        for path, _ in reader.records("rule"):
            committed += rules.file_problems(path, head.read(path) or b"")
        committed += reach_problems(head, head.paths(OUTCOMES) + head.paths(layout.EXPERIENCE))
        problems = _check(edits, edits.paths(), reviewed=False)
    problems += [problem for problem in committed if problem.path not in edits.changed]
    return [problem for problem in problems if "." in chosen or is_in(problem.path, *chosen)]


def as_edits(before: Tree, changes: Iterable[Change]) -> Draft:
    edits = Draft(before)
    for change in changes:
        blob = change.new if change.mode != SUBMODULE_MODE else None
        edits.changed[change.path] = before.repo.bounded(blob, change.path) if blob else None
    return edits


def is_in(path: str, *places: str) -> bool:
    """Whether the path is one of these files, or lies in one of these folders."""
    return any(path == place or layout.within(path, place) for place in places)


def _versions(edits: Draft, kind: str = "") -> Iterator[tuple[str, bytes | None, bytes | None]]:
    """Yield each edited file, or each of one kind, with its contents before and after."""
    for path, new in edits.changed.items():
        if not kind or layout.kind_of(path) == kind:
            yield path, edits.base.read(path), new


def _from_root(location: Location, name: str) -> str:
    root = Path(location.root).resolve()
    file = Path(name).resolve() if os.path.exists(name) else (root / name).resolve()
    if not file.exists():
        raise VaultError(f"there is no file {name}")
    if not file.is_relative_to(root):
        raise VaultError(f"{name} is not in the vault; `check-instincts` checks a project's file")
    return file.relative_to(root).as_posix()


def _note_own_words(edits: Draft) -> None:
    """This is the one moment at which a hand edit is known to be this person's."""
    edited = []
    for path, *contents in _versions(edits, "rule"):
        old, new = (data and rule_files.parse(path, data) for data in contents)
        if old and new:
            edited.append((old, new))
    if edited:
        with Reader(edits.base.repo.location) as reader:
            visibility.record_hand_edits(reader, edited)


def _check(edits: Draft, paths: list[str], reviewed: bool) -> list[Problem]:
    """Judge the edits, and these files as the edits leave them."""
    problems = edit_problems(edits, reviewed)
    if layout.POLICY in paths and (policy := edits.read(layout.POLICY)) is not None:
        problems += policy_file.examine(policy)[1] or vetting.lost_mode(policy, edits.base)
    records = [path for path in paths if layout.within(path, layout.REVIEWS)]
    problems += reviews.chain_problems(edits, records) + instincts.approval_problems(edits, records)
    problems += [*_secrets(edits), *_without_effect(edits, paths), *_duplicates(edits)]
    return list(dict.fromkeys(problems))


def _secrets(edits: Draft) -> Iterator[Problem]:
    for path, *contents in _versions(edits):
        old, new = ((data or b"").decode("utf-8", "replace") for data in contents)
        lines, before = new.split("\n"), set(old.split("\n"))
        for line, kind in find_secrets(new) if "\0" not in new else ():
            if lines[line - 1] not in before:
                yield Problem(path, line, f"holds a secret ({kind}); take it out, and rotate it")


def _without_effect(edits: Draft, paths: list[str]) -> Iterator[Problem]:
    """What a person wrote since the last run, and would be merged only to be ignored."""
    head, baseline = edits.base, Baseline(edits.base)
    for path in paths:
        is_rule = layout.kind_of(path) == "rule"
        is_list = layout.within(path, SHEETS) and not is_placeholder(path)
        if not ((is_rule or is_list) and (data := edits.read(path))):
            continue
        if is_rule and (slips := rules.slips(path, data)):
            old = {each.message for each in rules.slips(path, baseline.curated(path) or b"")}
            yield from (each for each in slips if each.message not in old)
        if is_list and data != (curated := baseline.curated(path)):
            policy = policy_file.examine(head.read(layout.POLICY))[0]
            context = Context(Draft(head), policy, clock.current(), SUBJECTS)
            yield from misreadings(context, path, curated or b"", data)


def _duplicates(edits: Draft) -> Iterator[Problem]:
    """Only a file that takes a new id is refused, so an ordinary edit never opens the cache."""
    edited = _instincts(edits.changed)
    earlier = _instincts({path: edits.base.read(path) for path in edited})
    same_id = {path for path, old in earlier.items() if old.key == edited[path].key}
    if not (arrivals := sorted(edited.keys() - same_id)):
        return
    with Reader(edits.base.repo.location) as reader:
        taken = {
            (fields["god"], fields["id"]): path
            for path, fields in reader.records("instinct")
            if path not in edits.changed
        }
    taken |= {edited[path].key: path for path in same_id}
    for path in arrivals:
        if (other := taken.setdefault(edited[path].key, path)) != path:
            yield edited[path].fault("id", f"{other} has the same id; choose another")


def _instincts(files: Mapping[str, bytes | None]) -> dict[str, Version]:
    """The sound instincts among these files, by path."""
    return {
        path: version
        for path, data in files.items()
        if data and layout.kind_of(path) == "instinct"
        if (version := instincts.examine(path, data)[0])
    }


def edit_problems(edits: Draft, reviewed: bool) -> list[Problem]:
    """`reviewed` says that the edits record a review's outcome, whose chain is checked apart."""
    baseline = Baseline(edits.base)
    found = {*_instinct_problems(edits, baseline, reviewed), *record_problems(edits, not reviewed)}
    for path, old, new in _versions(edits):
        faults = _file_problems(path, old, new, reviewed)
        # Putting a file back as the last run left it undoes damage, and is always allowed.
        if faults and (new is None or new != baseline.curated(path)):
            found.update(faults)
    return sorted(found, key=lambda problem: (problem.path, problem.line or 0, problem.message))


def record_problems(edits: Draft, by_hand: bool) -> list[Problem]:
    """Review and experience records are written once."""
    found = reviews.change_problems(edits.base, edits, edits.changed)
    for path, new in edits.changed.items():
        if layout.within(path, layout.EXPERIENCE):
            old = edits.base.read(path)
            messages = experience.change_problems(path, old, new, by_hand, edits.base)
            found += [Problem(path, 1, message) for message in messages]
    return found


def _instinct_problems(edits: Draft, baseline: Baseline, reviewed: bool) -> Iterator[Problem]:
    """Versions are paired by id, so that a file may be renamed or archived."""
    earlier = {path: old for path, old, _ in _versions(edits, "instinct") if old is not None}
    sound = _instincts(earlier)
    before, kept = {old.key: old for old in sound.values()}, set()
    for path, _, data in _versions(edits, "instinct"):
        if data is None:
            continue
        new, faults = instincts.examine(path, data)
        yield from faults
        if new and path in earlier and path not in sound:
            yield from instincts.repair_problems(new, baseline)
        elif new:
            old = before.get(new.key)
            yield from instincts.edit_problems(old, new, baseline, reviewed=reviewed)
        if standing := new or sound.get(path):  # A file that was broken was not removed.
            kept.add(standing.key)
    for key in before.keys() - kept:
        yield from instincts.removal_problems(before[key])


def _file_problems(
    path: str, old: bytes | None, new: bytes | None, reviewed: bool
) -> list[Problem]:
    if path == layout.POLICY:
        removed = Problem(path, 1, "the policy was removed; put it back")
        return [removed] if new is None else policy_file.examine(new)[1]
    if path == layout.SPOOL and new is not None:
        return [Problem(path, 1, "the spool stays on this machine; `git rm --cached` it")]
    if layout.within(path, layout.LEDGER):
        return segment_problems(path, old, new)
    is_metrics = layout.within(path, layout.METRICS) and path.endswith(".json")
    if is_metrics or layout.kind_of(path) == "pattern" or is_in(path, *_MACHINE_WRITTEN):
        return [Problem(path, 1, "only the heartbeat writes this file; undo the change")]
    if layout.kind_of(path) == "rule" and not reviewed:
        return rules.change_problems(path, old, new)
    return []


def records_outcome(edits: Draft) -> bool:
    outcomes = (path for path in edits.changed if layout.within(path, OUTCOMES))
    return any(edits.base.read(path) is None for path in outcomes)


def _segment_events(path: str, data: bytes | None) -> list[Event] | None:
    """Return None unless the segment holds just the events that it is named after."""
    with suppress(ValueError, TypeError, RecursionError):
        if data and path == layout.segment_path(ledger.segment_name(batch := ledger.parse(data))):
            return batch
    return None


def segment_problems(
    path: str, old: bytes | None, new: bytes | None, forgotten: Withdrawals | None = None
) -> list[Problem]:
    """A person may only put a segment back as it was. A run may also blank what is `forgotten`."""
    before, after = _segment_events(path, old), _segment_events(path, new)
    if before is None and (after is not None or new is None):
        return []  # A segment that no run names counts for nothing.
    if forgotten and before is not None and after == [*map(forgotten.honoured, before)]:
        return []
    if old is None:
        return [Problem(path, 1, "only the heartbeat writes segments; use `vaultbrain capture`")]
    pairs = enumerate(zip(old.splitlines(), (new or b"").splitlines(), strict=False), 1)
    line = next((number for number, (was, now) in pairs if was != now), 1)
    fault = "deleted" if new is None else "altered"
    cure = "the ledger is append-only: put it back, and use `vaultbrain forget` or `retract`"
    return [Problem(path, line, f"the segment was {fault}; {cure}")]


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
        if not vetting.was_adopted(tree, instinct):
            found.append(Problem(path, 1, "it reaches further than the adoption record says"))
    return found
