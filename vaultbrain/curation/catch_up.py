"""Putting this clone's branch on top of the remote's.

Inputs merge and derived files do not. A run that was never pushed is dropped, and its events are
curated again. People's edits are made again on the remote's files, under their own messages.
"""

import os
import shlex
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from vaultbrain.curation import heartbeat
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions, layout
from vaultbrain.records.document import Document
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import NUMBERS
from vaultbrain.records.rule import FORGOTTEN
from vaultbrain.review.proposals import PROPOSALS
from vaultbrain.rules import files as rule_files
from vaultbrain.rules.fold import in_order
from vaultbrain.store import commits, files, ledger, merging, spool, work_tree
from vaultbrain.store.commits import Draft, LogEntry, PlannedCommit, Tree
from vaultbrain.store.location import CONFLICT, Location
from vaultbrain.store.merging import Clash, Side, aligned, same, unarchived_path
from vaultbrain.store.repo import Change, Repo

_RUNS_WRITE_IN = (layout.LEARNING, layout.FEED, layout.REVIEWS, f"{layout.KNOWLEDGE}/learnings")


class File(NamedTuple):
    path: str
    mode: str
    blob: str


Files = dict[str, File]
"""A commit's files, each under a name that stays the same when it is archived or renamed."""


class Edit(NamedTuple):
    shared: File | None
    """The file in the newest commit that both branches hold."""
    before: File | None
    """The same, with what this clone's runs did to it."""
    after: File | None


class EditConflict(VaultError):
    """Two people changed the same words."""


def note_conflict(location: Location, conflict: VaultError | None) -> None:
    """Keep why catching up failed, for `doctor`: an idle job tells nobody. None clears it."""
    if conflict:
        files.write_atomically(location.local(CONFLICT), os.fsencode(str(conflict)))
    else:
        files.remove(location.local(CONFLICT))


class CatchUp:
    """Builds the commits that catch up with `upstream`. It moves no branch."""

    def __init__(self, repo: Repo, upstream: str) -> None:
        self.repo, self.upstream, self.head = repo, upstream, repo.location.head()
        is_level = upstream == self.head
        base = upstream if is_level else repo.attempt("merge-base", self.head, upstream)
        if base is None:
            cure = "use `vaultbrain join URL` for that one"
            raise VaultError(f"the remote holds another vault; {cure}")
        if is_level:  # The remote has every run.
            commits.unpin(repo)
        self.base = base
        self.set_aside: list[str] = []
        self._by_people: list[tuple[LogEntry, list[Change]]] = []
        # What each commit of a run changed when it was made, whatever became of that commit.
        self._by_runs: list[list[Change]] = []
        self._reshaped = False  # Whether a run has since been amended, squashed or cut short.
        local = commits.read_log(repo, f"{upstream}..{self.head}") if base != self.head else []
        self._merged = any(len(entry.parents) > 1 for entry in local)
        if local:
            self._split_runs_from_edits([entry for entry in local if len(entry.parents) == 1])
        self._written = {unarchived_path(change.path) for step in self._by_runs for change in step}

    def is_needed(self, *, keep_runs: bool) -> bool:
        """With `keep_runs`, runs may stay if they are as they were made and nobody has pushed."""
        if self.base != self.upstream:
            return True
        unsound = self._reshaped or (bool(self._by_runs) and (self._merged or not keep_runs))
        # A vault's first run may adopt what was there before, and cannot be made again.
        return unsound and Tree(self.repo, self.upstream).read(layout.POLICY) is not None

    def events(self) -> list[Event]:
        """Return the events that the runs took in, less what was forgotten in them."""
        added = {change.path for step in self._by_runs for change in step if not change.old}
        segments = sorted(path for path in added if layout.within(path, layout.LEDGER))
        head = Tree(self.repo, self.head)
        found = (event for path in segments for event in ledger.parse(head.read(path) or b""))
        return [event for event in found if event["action"] != actions.INSTINCT_EDIT]

    def waiting(self, uncurated: Iterable[Event]) -> list[str]:
        """Return the edited files that the remote will make, or reword, from these events.

        Such an edit came after those events, so it is made again only once they are curated.
        """
        inputs = [e for e in uncurated if e["action"] in (actions.RULE, actions.DISPATCH)]
        if not (self._written and inputs):
            return []
        uncommitted = map(unarchived_path, work_tree.edited_paths(self.repo, "."))
        edited = self._written & {*self.edits, *uncommitted}
        if any(layout.within(name, layout.REVIEWS) for name in edited):
            edited |= {name for name in self.edits if layout.within(name, layout.REVIEWS)}
        worded = {event.rule for event in in_order(inputs) if event.words}
        rules = {name for name in edited if layout.kind_of(name) == "rule"}
        reworded = {name for name in rules if layout.stem(name) in worded}
        return sorted(reworded | (edited - rules - self._theirs.keys()))

    def build(self, now: datetime, keep: Side | None = None, later: Collection[str] = ()) -> str:
        """Return the branch's new head, or raise `EditConflict`.

        With `later` it is only a commit to curate on, which lacks those edits and any that clash.
        """
        repo, results, clashes = self.repo, {}, []
        for name, edit in self.edits.items():
            if name in later:
                continue
            mine, theirs = edit.after, _counterpart(repo, name, self._theirs)
            if theirs == edit.before == edit.shared is not None:
                results[name] = theirs, mine
            elif theirs == mine or _is_derived(name):
                continue
            elif mine and layout.kind_of(name) == "rule" and not _holds_words(repo, theirs):
                kept = spool.set_aside_file(repo.location, mine.path, repo.blob(mine.blob))
                lacking = f"your edit of {mine.path}, a rule that the remote lacks"
                self.set_aside.append(f"{lacking}: see {kept}")
            elif mine and not theirs and keep != "mine" and self._is_blocked(mine.path):
                if keep is None:
                    clashes.append(mine.path)
            else:
                try:
                    results[name] = theirs, _replayed(repo, name, edit, theirs, keep)
                except Clash:
                    clashes.append(file.path if (file := mine or theirs) else name)
        if clashes and not later:
            sync = f"vaultbrain sync --vault {shlex.quote(repo.location.root)} --keep"
            conflict = EditConflict(
                f"{', '.join(clashes)} {'were' if clashes[1:] else 'was'} edited both here and on "
                f"the remote, in the same place. Run `{sync} mine` or `{sync} theirs`; either "
                "keeps all that does not clash"
            )
            note_conflict(repo.location, conflict)
            raise conflict
        changed = {name: (old, new) for name, (old, new) in results.items() if old != new}
        draft = Draft(Tree(repo, self.upstream), self._commits(changed))
        return commits.build(draft, now)[-1] if draft.planned else self.upstream

    def _is_blocked(self, path: str) -> bool:
        """Whether the remote has added a folder in this file's place, or a file in its folder's."""
        return any(layout.within(new, path) or layout.within(path, new) for new in self._they_added)

    @cached_property
    def _they_added(self) -> list[str]:
        return [self._theirs[name].path for name in self._theirs.keys() - self._shared.keys()]

    def _split_runs_from_edits(self, local: list[LogEntry]) -> None:
        """A run is known by its manifest, which stays the same in a commit of any shape."""
        changes = commits.changes_by_commit(self.repo, (entry.commit for entry in local))
        manifests = {entry.commit: _manifests(changes[entry.commit]) for entry in local}
        wanted = {name for names in manifests.values() for name in names}
        originals = self._originals(wanted, changes) if wanted else {}
        known = {entry.run_key for run in originals.values() for entry in run}
        whole = {entry.run_key for entry in local if manifests[entry.commit]}
        for entry in local:
            own, runs = changes[entry.commit], [originals.get(m) for m in manifests[entry.commit]]
            if not entry.run:
                self._by_people.append((entry, own))
            if None in runs or (not runs and entry.run and entry.run_key not in known):
                self._by_runs.append([change for change in own if _runs_write(change.path)])
                self._reshaped |= entry.run_key not in whole
            elif runs:
                steps = [step.commit for run in runs for step in run or ()]
                for step in steps:  # A run commits the notes in the inbox, but a person wrote them.
                    made = [c for c in changes[step] if not layout.within(c.path, layout.INBOX)]
                    self._by_runs.append(made)
                self._reshaped |= steps[-1:] != [entry.commit]

    def _originals(
        self, wanted: set[str], changes: dict[str, list[Change]]
    ) -> dict[str, list[LogEntry]]:
        """Return the commits that first held each manifest's run, and add theirs to `changes`."""

        def among(runs: list[list[LogEntry]]) -> dict[str, list[LogEntry]]:
            names = (entry.commit for run in runs for entry in run)
            changes.update(commits.changes_by_commit(self.repo, names))
            named = ((name, run) for run in runs for name in _manifests(changes[run[-1].commit]))
            return {name: run for name, run in named if name in wanted}

        found = among(commits.landed(self.repo, self.upstream))
        if wanted - found.keys():  # The run was pushed, and amended afterwards.
            log = commits.read_log(self.repo, f"{self.base}..{self.upstream}")
            by_run = groupby(log, lambda entry: entry.run_key)
            found |= among([list(run) for (number, _), run in by_run if number])
            found |= {file.blob: [] for file in self._shared.values() if file.blob in wanted}
        return found

    @cached_property
    def _shared(self) -> Files:
        return _listing(self.repo, self.base)

    @cached_property
    def _theirs(self) -> Files:
        return self._files_of(self.upstream)

    def _files_of(self, commit: str) -> Files:
        """List a commit's files under the names that they had at the base."""
        found = _listing(self.repo, commit)
        if self._shared.keys() - found.keys():
            asked = ("-r", "-z", "-M", "--diff-filter=R", "--name-status", self.base, commit)
            renames = [*map(unarchived_path, self.repo.fields("diff-tree", *asked))]
            for old, new in zip(renames[1::3], renames[2::3], strict=True):
                if old not in found and new not in self._shared and new in found:
                    found[old] = found.pop(new)
        return found

    @cached_property
    def edits(self) -> dict[str, Edit]:
        """People's edits are what the branch holds, less what its runs wrote."""
        if self.base == self.head:
            return {}
        repo, head, unedited = self.repo, self._files_of(self.head), dict(self._shared)
        for step in self._by_runs:
            _apply(repo, unedited, [change for change in step if not _is_derived(change.path)])
        edits = {}
        for name in sorted(unedited.keys() | head.keys()):
            edit = Edit(self._shared.get(name), unedited.get(name), head.get(name))
            if self._by_runs and self._merged and edit.before != edit.after:
                edit = _less_what_a_merge_put_back(repo, name, edit)
            if edit.before != edit.after and not (self._by_runs and _is_derived(name)):
                edits[name] = edit
        # A proposal that a run made stays if a person has approved it.
        reviews = (edits[name].after for name in edits if layout.within(name, layout.REVIEWS))
        answers = b"\n".join(repo.blob(file.blob) for file in reviews if file)
        for name in sorted(unedited.keys() - self._shared.keys()):
            if layout.within(name, PROPOSALS) and layout.stem(name).encode() in answers:
                edits[name] = Edit(None, None, unedited[name])
        return edits

    def _commits(self, results: dict[str, tuple[File | None, File | None]]) -> list[PlannedCommit]:
        """Each file gets its final text in the last of a person's commits that changed it."""
        names = {file.path: name for name in results for file in self.edits[name] if file}
        touches = [
            (entry, {names.get(c.path, unarchived_path(c.path)): c for c in changes})
            for entry, changes in self._by_people
        ]
        last = {name: entry for entry, touched in touches for name in touched}
        current, planned = {name: theirs for name, (theirs, _) in results.items()}, []
        for entry, touched in touches:
            stored = []
            for name in sorted(touched.keys() & results.keys()):
                change, file = touched[name], current[name]
                if last[name] is entry:
                    current[name] = results[name][1]
                elif name not in self._written and _applies(change, file):
                    current[name] = File(change.path, change.mode, change.new or "")
                stored += _changes(file, current[name])
            subject, _, body = entry.message.partition("\n")
            planned.append(PlannedCommit(subject, body, {}, {}, entry.author, stored))
        rest = [c for name in results if name not in last for c in _changes(*results[name])]
        notes = all(layout.within(change.path, layout.INBOX) for change in rest)
        subject = "Add notes to the inbox" if notes else "Keep edits made in a run or a merge"
        planned.append(PlannedCommit(subject, "", {}, {}, stored=rest))
        return [plan for plan in planned if plan.stored]


def _applies(change: Change, file: File | None) -> bool:
    """Whether a commit's own version of a file can be used as it is, on the way to the last."""
    found = (file.path, file.blob) if file else (change.path, None)
    return bool(change.new) and found == (change.path, change.old)


def _changes(old: File | None, new: File | None) -> list[Change]:
    gone = [Change(old.path, old.blob, None)] if old and not (new and new.path == old.path) else []
    return gone + ([Change(new.path, None, new.blob, new.mode)] if new and new != old else [])


def _manifests(changes: list[Change]) -> list[str]:
    return [c.new for c in changes if c.new and not c.old and layout.within(c.path, layout.RUNS)]


def _runs_write(path: str) -> bool:
    """Whether runs write such a file: a guess, for a run whose own commits are not at hand."""
    seed = layout.kind_of(path) == "instinct" and path.split("/")[3] == layout.SEED
    return not seed and any(layout.within(path, folder) for folder in _RUNS_WRITE_IN)


def _listing(repo: Repo, commit: str) -> Files:
    found: Files = {}
    for entry in reversed(repo.fields("ls-tree", "-r", "-z", commit)):
        about, _, path = entry.partition("\t")
        mode, _, blob = about.split()
        file = File(path, mode, blob)
        # Two instincts may have one file name, if one is archived. That one is listed second.
        if found.setdefault(unarchived_path(path), file) is not file:
            found[path] = file
    return found


def _stored(repo: Repo, file: File, data: bytes) -> File:
    return file._replace(blob=commits.store_blob(repo, data))


def _apply(repo: Repo, files: Files, step: list[Change]) -> None:
    """Do what a run's commit did, though the run saw people's earlier edits and these do not."""
    was = {unarchived_path(change.path): change.old for change in step if change.old}
    now = {unarchived_path(c.path): File(c.path, c.mode, c.new) for c in step if c.new}
    for name in was.keys() - now.keys():
        files.pop(name, None)
    for name, file in now.items():
        old, current = was.get(name), files.get(name)
        if old is None or (current and current.blob == old):
            files[name] = file
        elif current:
            sides = (repo.blob(old), repo.blob(file.blob), repo.blob(current.blob))
            files[name] = _stored(repo, file, merging.merged(repo, *sides, "mine"))


def _less_what_a_merge_put_back(repo: Repo, name: str, edit: Edit) -> Edit:
    """To settle a conflict with the remote's side is not to undo what this clone's events say."""
    shared, before, after = edit
    if after == shared or layout.within(name, layout.EPISODES):
        return edit._replace(before=after)
    if not (shared and before and after):
        return edit
    try:
        theirs, unedited, settled = (
            Document.parse(repo.blob(file.blob)) for file in (shared, before, after)
        )
    except InvalidInput:
        return edit
    names = unedited.fields.keys() | theirs.fields.keys()
    put_back = [n for n in sorted(names) if same(settled.fields.get(n), theirs.fields.get(n))]
    unedited = aligned(unedited, {n: theirs.fields.get(n) for n in put_back})
    unedited = unedited.with_body(theirs.body) if settled.body == theirs.body else unedited
    return edit._replace(before=_stored(repo, before, bytes(unedited)))


def _is_derived(path: str) -> bool:
    in_folder = layout.within(path, layout.FEED) or layout.within(path, layout.METRICS)
    return in_folder or path == heartbeat.OVERVIEW or layout.kind_of(path) == "pattern"


def _counterpart(repo: Repo, name: str, theirs: Files) -> File | None:
    """Return the remote's version of a file. A rule may have been taken into its twin there."""
    if name in theirs or layout.kind_of(name) != "rule":
        return theirs.get(name)
    for file in (file for file in theirs.values() if layout.kind_of(file.path) == "rule"):
        if layout.stem(name).encode() in (data := repo.blob(file.blob)):
            rule = rule_files.parse(file.path, data)
            if rule and layout.stem(name) in rule.get("merged", ()):
                return file
    return None


def _replayed(
    repo: Repo, name: str, edit: Edit, theirs: File | None, keep: Side | None
) -> File | None:
    """Return the remote's file with the edit in it, or raise `Clash`."""
    shared, before, mine = edit
    if mine and theirs:
        return _merged(repo, before, mine, theirs, keep)
    # One side deleted the file. If the other did not change it, there is no clash.
    if shared and theirs != shared:
        if keep is None:
            raise Clash
        if keep == "theirs":
            return theirs
    if mine is None:
        return theirs if merging.ledgers_fields(name) else None  # A record is never deleted.
    return _without_numbers(repo, mine) if merging.ledgers_fields(name) else mine


def _merged(repo: Repo, before: File | None, mine: File, theirs: File, keep: Side | None) -> File:
    old = before or mine._replace(blob="")
    is_rule = layout.kind_of(theirs.path) == "rule"
    placed = theirs._replace(
        path=theirs.path if is_rule or mine.path == old.path else mine.path,
        mode=theirs.mode if mine.mode == old.mode else mine.mode,
    )
    if mine.blob in (old.blob, theirs.blob):
        return placed
    base = repo.blob(old.blob) if old.blob else b""
    numbers = merging.ledgers_fields(theirs.path)
    data = merging.merged(repo, base, repo.blob(mine.blob), repo.blob(theirs.blob), keep, numbers)
    return _stored(repo, placed, data)


def _holds_words(repo: Repo, file: File | None) -> bool:
    rule = file and rule_files.parse(file.path, repo.blob(file.blob))
    return file is not None and not (rule and rule["rule"] == FORGOTTEN)


def _without_numbers(repo: Repo, file: File) -> File:
    """For an instinct that only a dropped run had counted: the next run counts it again."""
    try:
        document = Document.parse(repo.blob(file.blob))
    except InvalidInput:
        return file
    if document.fields.get("source") == "seed":
        return file
    start: dict[str, object] = dict.fromkeys((*merging.ledgers_fields(file.path), "approved"))
    start |= NUMBERS | {"learned": {}, "scope": "project"}
    changes = {name: value for name, value in start.items() if name in document.fields}
    return _stored(repo, file, bytes(document.with_fields(changes)))
