"""`audit`: walking the whole commit graph, offline."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from vaultbrain.audit import edits, instinct_edits, reach, segments
from vaultbrain.audit.edits import Edit
from vaultbrain.audit.recount import Recount
from vaultbrain.errors import VaultError
from vaultbrain.records import layout, policy_file, schema
from vaultbrain.records.problem import Problem
from vaultbrain.review import audit as reviews
from vaultbrain.store import history, log, state
from vaultbrain.store.location import Location
from vaultbrain.store.repo import Change, Repo
from vaultbrain.store.tree import Tree


@dataclass(frozen=True)
class Fault:
    commit: str
    path: str
    line: int | None
    message: str

    def __str__(self) -> str:
        return f"{self.commit[:12]} {Problem(self.path, self.line, self.message)}"


@dataclass
class Audit:
    commits: int = 0
    runs: int = 0
    faults: list[Fault] = field(default_factory=list)


def audit(
    location: Location,
    since: str | None = None,
    *,
    online: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Audit:
    """With `since`, that commit and its history are taken on trust."""
    with Repo(location) as repo:
        if repo.text("rev-parse", "--is-shallow-repository") == "true":
            raise VaultError("a shallow clone cannot be audited; run `git fetch --unshallow`")
        if (trusted := repo.resolve(since) if since else "") is None:
            raise VaultError(f"{since} is not a commit of this vault")
        head = Tree(repo, location.head())
        policy_file.check_format(policy_file.examine(head.read(layout.POLICY))[0])
        walk = _Walk(repo, partial=bool(trusted))
        walk.through(
            log.read(repo, f"{trusted}..{head.commit}" if trusted else head.commit), progress
        )
        if not trusted:
            walk.check_head(head)
        if online:
            progress("asking the forge")
            walk.blame(head, reviews.online_problems(head))
        return walk.result


class _Walk:
    def __init__(self, repo: Repo, *, partial: bool) -> None:
        self.repo, self.result = repo, Audit()
        self._partial = partial
        self._recount: Recount | None = None if partial else Recount()
        self._reported: set[tuple[str, str]] = set()
        self._derailed = False

    def through(self, entries: list[log.Entry], progress: Callable[[str], None]) -> None:
        children = Counter(parent for entry in entries for parent in entry.parents)
        # A run is judged as a whole, from the commit before its first to its last.
        mid_run = {
            (entry.parents[0], _run_of(entry))
            for entry in entries
            if entry.run and entry.stage != "intake" and [children[p] for p in entry.parents] == [1]
        }
        bases: dict[str, str] = {}
        for entry in entries:
            self.result.commits += 1
            progress(f"commit {self.result.commits:,} of {len(entries):,}")
            base = state.most_curated(self.repo, entry.parents) if entry.parents else ""
            base = bases.pop(base, base)
            if (entry.commit, _run_of(entry)) in mid_run:
                bases[entry.commit] = base
            else:
                self._step(
                    Tree(self.repo, base), Tree(self.repo, entry.commit), len(entry.parents) > 1
                )

    def check_head(self, head: Tree) -> None:
        assert self._recount
        paths = head.paths()
        found = reach.problems(head, paths)
        if not self._derailed:
            found += self._recount.problems(head, paths)
            try:
                found += self._recount.state_problems(head)
            except (VaultError, ValueError, KeyError, TypeError):
                found.append(Problem(layout.STATE, 1, "the state cannot be read"))
        named = {fault.path for fault in self.result.faults}
        self.blame(head, (problem for problem in found if problem.path not in named))

    def blame(self, head: Tree, problems: Iterable[Problem]) -> None:
        for problem in problems:
            last = self.repo.text("log", "-1", "--format=%H", head.commit, "--", problem.path)
            self._report(last or head.commit, [problem])

    def _step(self, before: Tree, after: Tree, merge: bool) -> None:
        was_vault = before.read(layout.POLICY) is not None
        if not was_vault and after.read(layout.POLICY) is None:
            return  # History from before the vault was made or adopted.
        if was_vault:
            changes = self.repo.changes(before.commit, after.commit)
        else:
            changes = [Change(path, None, blob) for path, blob in after.blobs.items()]
        manifests = [c.path for c in changes if not c.old and layout.within(c.path, layout.RUNS)]
        if manifests and not merge:
            found = self._check_run(before, after, changes, manifests)
        else:
            changed = [self._edit(change) for change in changes if _is_guarded(change.path)]
            reviewed = edits.records_outcome(changed)
            found = edits.problems(changed, before, reviewed=reviewed)
            paths = [edit.path for edit in changed]
            if reviewed or self._partial:
                found += reach.problems(after, paths)
            if reviewed and self._recount and not merge and not self._derailed:
                found += self._recount.problems(after, paths)
        if was_vault and not merge:
            found += reviews.settlement_problems(after, [c.path for c in changes if not c.old])
        self._report(after.commit, found)

    def _check_run(
        self, before: Tree, after: Tree, changes: list[Change], manifests: list[str]
    ) -> list[Problem]:
        found: list[Problem] = []
        if self._derailed:
            return found
        try:
            if self._recount is None:
                self._recount = Recount()
                for past in history.runs(before):
                    self._recount.post(before, past)
                self._recount.problems(before, before.paths())  # Trusted, but it must know them.
            for path in sorted(manifests):
                found += [Problem(path, 1, message) for message in self._post(after, path)]
            # A history that starts with runs in it, after a purge, has lost their policy files.
            if before.read(layout.POLICY) is not None and not self._ran_under_its_policy(after):
                found.append(Problem(path, 1, f"it was not run under its {layout.POLICY}"))
        except (VaultError, ValueError, KeyError, TypeError, AttributeError) as error:
            self._derailed = True  # Later runs build on this one, so they cannot be recomputed.
            return [Problem(manifests[0], 1, f"the run cannot be recomputed: {error}")]
        paths = [change.path for change in changes]
        found += self._recount.problems(after, paths) + reach.problems(after, paths)
        for change in changes:
            found += self._run_change_problems(change)
        folders = (layout.REVIEWS, layout.EXPERIENCE)
        records = [self._edit(c) for c in changes if any(layout.within(c.path, f) for f in folders)]
        return found + edits.record_problems(records, before, by_hand=False)

    def _post(self, tree: Tree, path: str) -> list[str]:
        assert self._recount
        last, manifest = self._recount.last, json.loads(tree.read(path) or b"")
        if violations := schema.problems("manifest", manifest):
            raise ValueError(violations[0].message)
        expected = last.number + 1 if last else 1
        if manifest["run"] != expected or path != layout.manifest_path(expected):
            raise ValueError(f"run {expected} was due; two histories of runs were joined by hand")
        run = history.load(tree, manifest, last.policy if last else None)
        self.result.runs += 1
        faults = self._recount.post(tree, run)
        if "adoption" in run.decisions and run.number > 1:
            faults.append("only the first run can adopt")
        return faults

    def _ran_under_its_policy(self, tree: Tree) -> bool:
        assert self._recount and self._recount.last
        run, written = self._recount.last, tree.read(layout.POLICY)
        stated = policy_file.examine(written)[0]
        return run.manifest["policy"] == policy_file.fingerprint(written) and run.policy == stated

    def _run_change_problems(self, change: Change) -> list[Problem]:
        """What not even a run may do."""
        assert self._recount
        path = change.path
        if layout.within(path, layout.LEDGER):
            edit = self._edit(change)
            return segments.run_problems(path, edit.old, edit.new, self._recount.withdrawals)
        if layout.within(path, layout.RUNS) and change.old:
            return [Problem(path, 1, "an earlier run's manifest was changed")]
        if (
            layout.kind_of(path) == "instinct"
            and change.old
            and path.split("/")[3] != layout.EMPIRICAL
        ):
            old = instinct_edits.examine(path, self.repo.blob(change.old))[0]
            return (
                [Problem(path, 1, "a run changed a seed")] if old and old.instinct.is_seed else []
            )
        return []

    def _edit(self, change: Change) -> Edit:
        return Edit(change.path, *self.repo.contents(change))

    def _report(self, commit: str, problems: Iterable[Problem]) -> None:
        """Name only the first commit with a fault, and not each merge that carries it on."""
        for problem in problems:
            if (problem.path, problem.message) not in self._reported:
                self._reported.add((problem.path, problem.message))
                self.result.faults.append(Fault(commit, *problem))


def _run_of(entry: log.Entry) -> tuple[str, str]:
    return entry.run, entry.author["GIT_AUTHOR_DATE"]


def _is_guarded(path: str) -> bool:
    folders = (layout.LEARNING, layout.FEED, layout.REVIEWS)
    return path == layout.POLICY or any(layout.within(path, folder) for folder in folders)
