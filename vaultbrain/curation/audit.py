"""`audit`: walk the commit graph, check each hand edit, and recompute each run from the ledger."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from vaultbrain.curation import validate
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.errors import InvalidInput, Problem, VaultError
from vaultbrain.instincts import audit as instincts
from vaultbrain.instincts import files, learning, stages
from vaultbrain.records import actions, events, layout, policy_file, schema
from vaultbrain.records.document import Document
from vaultbrain.records.instinct import NUMBERS, Instinct
from vaultbrain.records.withdrawals import Withdrawals
from vaultbrain.review import audit as reviews
from vaultbrain.rules import audit as rules
from vaultbrain.rules import usage
from vaultbrain.store import commits as log
from vaultbrain.store import ledger, state
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.ledger import PastRun
from vaultbrain.store.location import Location
from vaultbrain.store.repo import Repo
from vaultbrain.store.scores import Key, Scores

# What a forged or damaged file can raise when it is read as one that a run wrote.
_DAMAGE = (VaultError, ValueError, KeyError, TypeError, AttributeError)
_JUDGED = (layout.POLICY, layout.LEARNING, layout.FEED, layout.REVIEWS)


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
    unchecked: list[str] = field(default_factory=list)

    def add(self, commit: str, problems: Iterable[Problem]) -> None:
        """Name only the first commit with a fault, and not each merge that carries it on."""
        first = {(fault.path, fault.message): fault for fault in self.faults}
        for problem in problems:
            first.setdefault((problem.path, problem.message), Fault(commit, *problem))
        self.faults = list(first.values())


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
        entries = log.read_log(repo, f"{trusted}..{head.commit}" if trusted else head.commit)
        result, auditor = Audit(len(entries)), _Auditor(partial=bool(trusted))
        for base, entry in _steps(repo, entries, progress):
            before, after = Tree(repo, base), Tree(repo, entry.commit)
            result.add(entry.commit, auditor.step(before, after, merge=len(entry.parents) > 1))
        result.runs = auditor.runs

        named = {fault.path for fault in result.faults}
        left = [] if trusted else [p for p in auditor.head(head) if p.path not in named]
        if online:
            progress("asking the forge")
            left += reviews.online_problems(head, SUBJECTS, result.unchecked)
        for problem in left:
            last = repo.text("log", "-1", "--format=%H", head.commit, "--", problem.path)
            result.add(last or head.commit, [problem])
        return result


def _steps(
    repo: Repo, entries: list[log.LogEntry], progress: Callable[[str], None]
) -> Iterator[tuple[str, log.LogEntry]]:
    """Yield each commit to judge, after the commit to compare it with.

    A run is judged as a whole: its last commit against the commit before its first.
    """
    children = Counter(parent for entry in entries for parent in entry.parents)
    mid_run = {
        (entry.parents[0], entry.run_key)
        for entry in entries
        if entry.run and entry.stage != "intake" and [children[p] for p in entry.parents] == [1]
    }
    bases: dict[str, str] = {}
    for number, entry in enumerate(entries, 1):
        progress(f"commit {number:,} of {len(entries):,}")
        base = state.most_curated(repo, entry.parents) if entry.parents else ""
        base = bases.pop(base, base)
        if (entry.commit, entry.run_key) in mid_run:
            bases[entry.commit] = base
        else:
            yield base, entry


class _Auditor:
    """Judges the steps of a history in order. A `partial` history starts at a trusted commit."""

    def __init__(self, *, partial: bool) -> None:
        self.runs = 0
        self._partial = partial
        self._recount = Recount()
        self._caught_up = not partial  # Whether the recount has the trusted runs in it.
        self._derailed = False  # A run could not be recomputed, and later ones build on it.

    def step(self, before: Tree, after: Tree, *, merge: bool) -> list[Problem]:
        was_vault = before.read(layout.POLICY) is not None
        if not was_vault:  # What came before the vault was made or adopted is not judged.
            if after.read(layout.POLICY) is None:
                return []
            before = Tree(after.repo, "")
        changes = after.repo.changes(before.commit, after.commit)
        edits = validate.as_edits(before, (c for c in changes if validate.is_in(c.path, *_JUDGED)))
        added = [change.path for change in changes if not change.old]
        manifests = [path for path in added if layout.within(path, layout.RUNS)]
        if manifests and not merge:
            found = [] if self._derailed else self._run(edits, after, manifests)
        else:
            found = self._hand_edit(edits, after, merge)
        if was_vault and not merge:
            found += reviews.settlement_problems(after, added, SUBJECTS)
        return found

    def head(self, head: Tree) -> list[Problem]:
        """Check every file once more, at the end of the whole history."""
        found = validate.reach_problems(head, head.paths())
        if not self._derailed:
            found += self._recount.problems(head, head.paths())
            try:
                found += self._recount.state_problems(head)
            except _DAMAGE:
                found.append(Problem(layout.STATE, 1, "the state cannot be read"))
        return found

    def _hand_edit(self, edits: Draft, after: Tree, merge: bool) -> list[Problem]:
        paths, reviewed = [*edits.changed], validate.records_outcome(edits)
        found = validate.edit_problems(edits, reviewed)
        if reviewed or self._partial:  # A whole audit checks every approval once, at the head.
            found += validate.reach_problems(after, paths)
        if reviewed and not merge and self._caught_up and not self._derailed:
            found += self._recount.problems(after, paths)
        return found

    def _run(self, edits: Draft, after: Tree, manifests: list[str]) -> list[Problem]:
        before, paths, recount, found = edits.base, [*edits.changed], self._recount, []
        try:
            if not self._caught_up:  # Only now, so that a check of hand edits never pays for it.
                for past in ledger.runs(before):
                    recount.post(before, past)
                recount.problems(before, before.paths())
                self._caught_up = True
            previous = recount.last
            for path in sorted(manifests):
                run = _next_run(after, path, recount.last)
                self.runs += 1
                found += [Problem(path, 1, fault) for fault in recount.post(after, run)]
        except ledger.NewerRun:
            raise  # No fault of the vault's.
        except _DAMAGE as error:
            self._derailed = True
            return [Problem(manifests[0], 1, f"the run cannot be recomputed: {error}")]
        # A history that starts with runs in it, after a purge, has lost their policy files.
        if before.commit and not _kept_policy(run, previous, before, after):
            found.append(Problem(max(manifests), 1, f"it was not run under its {layout.POLICY}"))
        found += recount.problems(after, paths) + validate.reach_problems(after, paths)
        for path in paths:
            found += _forbidden_to_runs(edits, path, recount.withdrawals)
        return found + validate.record_problems(edits, by_hand=False)


def _next_run(tree: Tree, path: str, last: PastRun | None) -> PastRun:
    manifest = json.loads(tree.read(path) or b"")
    if violations := schema.problems("manifest", manifest):
        raise ValueError(violations[0].message)
    expected = last.number + 1 if last else 1
    if manifest["run"] != expected or path != layout.manifest_path(expected):
        raise ValueError(f"run {expected} was due; two histories of runs were joined by hand")
    return ledger.load_run(tree, manifest, last.policy if last else None)


def _kept_policy(run: PastRun, previous: PastRun | None, before: Tree, after: Tree) -> bool:
    """Whether each setting that the run used has stood at some time since the run before it.

    It need not be in the run's own commit, which may have been rebased over a change of policy.
    """
    stated, problems = policy_file.examine(after.read(layout.POLICY))
    if problems or vars(stated) == vars(run.policy):
        return not problems
    repo, asked = before.repo, ("log", "--no-show-signature", "--format=%H")
    last_run = repo.text(*asked, "-1", "--diff-filter=A", before.commit, "--", layout.RUNS)
    span = f"{last_run}..{before.commit}" if last_run else before.commit
    stood = [stated, previous.policy] if previous else [stated]
    for commit in [*repo.text(*asked, span, "--", layout.POLICY).split(), *last_run.split()]:
        policy, problems = policy_file.examine(Tree(repo, commit).read(layout.POLICY))
        stood += [] if problems else [policy]
    used, names = vars(run.policy), vars(stated)
    return all(any(vars(each).get(name) == used.get(name) for each in stood) for name in names)


def _forbidden_to_runs(edits: Draft, path: str, forgotten: Withdrawals) -> list[Problem]:
    if layout.within(path, layout.LEDGER):
        return validate.segment_problems(path, edits.base.read(path), edits.read(path), forgotten)
    if layout.within(path, layout.RUNS) and edits.base.read(path) is not None:
        return [Problem(path, 1, "an earlier run's manifest was changed")]
    if layout.kind_of(path) == "instinct" and path.split("/")[3] != layout.EMPIRICAL:
        old = instincts.examine(path, edits.base.read(path) or b"")[0]
        if old and old.instinct.is_seed:
            return [Problem(path, 1, "a run changed a seed")]
    return []


class Recount:
    """The numbers that the ledger and the manifests give, to compare with the files."""

    def __init__(self) -> None:
        self.last: PastRun | None = None
        self.withdrawals = Withdrawals()
        self.scores, self.rules, self.usage = Scores(), rules.Recount(), usage.Recount()
        self._keys: set[str] = set()
        self._phrases: defaultdict[Key, dict[tuple[str, str], int]] = defaultdict(dict)
        self._instincts: dict[Key, Instinct] = {}
        self._moved: set[Key] = set()

    def post(self, tree: Tree, run: PastRun) -> list[str]:
        """Take a run in; return what is wrong with its manifest."""
        faults = []
        if "adoption" in run.decisions and run.number > 1:
            faults.append("only the first run can adopt")
        for event in run.events:
            if events.key_of(event) in self._keys:
                faults.append(f"it takes in the event {event['id']} a second time")
            self._keys.add(events.key_of(event))
        if actions.RETRACT in self.withdrawals.take(run.events):
            self.scores, self.rules, self.usage = Scores(), rules.Recount(), usage.Recount()
            for earlier in ledger.runs(tree):
                if earlier.number < run.number:
                    self._post(earlier)

        credited: list[tuple[Key, str]] = []
        for key, decided in run.decided():
            if decided.get("reset"):
                self._phrases[key] = {}
            for project, changes in decided.get("phrases", {}).items():
                self._phrases[key] |= {(project, name): n for name, n in changes.items()}
            names = (*decided.get("credited", ()), *decided.get("backfilled", ()))
            credited += [(key, name) for name in names]
        for name, times in Counter(name for _, name in credited).items():
            dispatch = self.scores.dispatches.get(name)
            if times > 1 or (dispatch and dispatch.credited):
                faults.append(f"it credits the dispatch {name} twice")
        self._moved, self.last = self._post(run), run
        for (agent, instinct), name in credited:
            dispatch = self.scores.dispatches.get(name)
            if dispatch is None or dispatch.agent != agent:
                faults.append(f"it credits {instinct} with {name}, which is no dispatch of {agent}")
        return faults

    def problems(self, tree: Tree, paths: list[str]) -> list[Problem]:
        """Compare these files, and the instincts that the last run moved, with the recount."""
        found: list[Problem] = []
        keys, self._moved = self._moved, set()
        for path in (path for path in paths if layout.kind_of(path) == "instinct"):
            if not tree.read(path):
                self._instincts = {k: i for k, i in self._instincts.items() if i.path != path}
            if instinct := files.load(tree, path):
                self._instincts[instinct.agent, instinct.id] = instinct
                keys.add((instinct.agent, instinct.id))
        for key in sorted(keys & self._instincts.keys()):
            found += self._instinct_problems(tree, self._instincts[key])
        wrong = (path for path in paths if self._has_wrong_figures(tree, path))
        found += [Problem(path, 1, "its figures differ from the ledger's") for path in wrong]
        found += self.usage.problems(tree, paths)
        return found + self.rules.problems(tree, [p for p in paths if layout.kind_of(p) == "rule"])

    def state_problems(self, tree: Tree) -> Iterator[Problem]:
        """The next heartbeat resumes from these files, so they must agree with the history too."""
        resumed = state.load(tree).scores
        wrong = {
            agent
            for agent, name in resumed.tallies.keys() | self.scores.tallies.keys()
            if resumed.tallies[agent, name].stored() != self.scores.tallies[agent, name].stored()
        }
        for agent in sorted(wrong):
            yield Problem(state.account_path(agent), 1, "the counts differ from the ledger's")
        index = b"\n".join(tree.read(path) or b"" for path in tree.paths(layout.INDEX))
        if self._keys.difference(index.decode().split()):
            yield Problem(layout.INDEX, 1, "the index lacks events that the ledger holds")

    def _post(self, run: PastRun) -> set[Key]:
        standing = run.without(self.withdrawals)
        self.rules.post(standing)
        self.usage.post(standing)
        return ledger.post(self.scores, standing)

    def _instinct_problems(self, tree: Tree, instinct: Instinct) -> Iterator[Problem]:
        if instinct.is_seed:
            return
        key = instinct.agent, instinct.id
        tally = self.scores.tallies[key]
        expected = tally.numbers(self.last.now, self.last.policy) if self.last else NUMBERS
        wrong = {
            name: f"{name} is {instinct.fields[name]}, and the ledger gives {value}"
            for name, value in expected.items()
            if instinct.fields[name] != value
        }
        learned = {
            (project, learning.phrase_digest(text)): weight
            for project, phrases in instinct.learned.items()
            for text, weight in phrases.items()
        }
        if learned != {name: n for name, n in self._phrases[key].items() if n}:
            wrong["learned"] = "the learned phrases are not those that the manifests record"
        with suppress(InvalidInput):  # The commit that broke the file is named for that.
            for name, message in wrong.items():
                line = Document.parse(tree.read(instinct.path) or b"").line_of(name)
                yield Problem(instinct.path, line, message)

    def _has_wrong_figures(self, tree: Tree, path: str) -> bool:
        """Compare a pattern, or an agent's metrics. Any other file has no figures."""
        is_pattern = layout.kind_of(path) == "pattern"
        if self.last is None or not (is_pattern or layout.within(path, layout.METRICS)):
            return False
        data = tree.read(path) or b""
        try:
            found = Document.parse(data).fields if is_pattern else json.loads(data)
        except ValueError:
            return False
        if is_pattern:
            chain = self.scores.chains.get(layout.stem(path))
            return not stages.pattern_numbers(chain, self.last.policy).items() <= found.items()
        agent = str(found.get("agent")) if isinstance(found, dict) else ""
        if not agent or path != state.metrics_path(agent):
            return False
        return not self.scores.metrics[agent].stored(agent).items() <= found.items()
