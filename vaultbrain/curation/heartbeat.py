"""A heartbeat: run the stages on a draft, one commit each, then land all the commits at once."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import quote

from vaultbrain.curation.intake import intake
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.staleness import note_upkeep
from vaultbrain.errors import VaultError
from vaultbrain.experience.recording import file_events
from vaultbrain.instincts import figures, learning, mining, stages
from vaultbrain.records import clock, formats, layout, policy_file
from vaultbrain.records.events import Event
from vaultbrain.records.policy import FORMAT
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import cell, did, dump_json, sentence
from vaultbrain.review import HELD_UP, lifecycle
from vaultbrain.review import stages as reviews
from vaultbrain.review.proposals import Proposal, open_cases
from vaultbrain.review.subjects import Context, Table
from vaultbrain.rules import description, usage
from vaultbrain.rules import files as rule_files
from vaultbrain.rules import stages as rules
from vaultbrain.rules.outgoing import shareable
from vaultbrain.rules.promotion import move_to_sheets
from vaultbrain.rules.rulebook import Rulebook, summary_lines
from vaultbrain.store import commits, landing, ledger, state, vetting
from vaultbrain.store.commits import Draft, Tree
from vaultbrain.store.location import Ahead, Location
from vaultbrain.store.reader import Reader
from vaultbrain.store.spool import Sealer, rewrite_outbox
from vaultbrain.store.state import InstinctFiles, Run

OVERVIEW = f"{layout.LEARNING}/Overview.md"
_MOST_ROWS = 10
_MOST_RULES = 50
_RULE_COLUMNS = ("Rule", "Project", "Confidence", "Usage", "File")
_PROPOSAL_COLUMNS = ("Proposal", "About", "Scope", "Expires")

# A step changes the run's draft, and says what it did.
Step = Callable[[Run], list[str | None]]


@dataclass(frozen=True)
class Options:
    now: datetime
    dry_run: bool = False
    force: bool = False
    compact: bool = False
    progress: Callable[[str], None] = lambda _: None


@dataclass(frozen=True)
class StageCommit:
    stage: str
    subject: str
    commit: str


@dataclass
class Report:
    """`run` is None, and `commits` empty, when there was nothing new."""

    run: int | None = None
    events: int = 0
    commits: list[StageCommit] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    published: list[str] = field(default_factory=list)
    diff: str | None = None
    """Of a dry run, which lands none of its commits."""

    @property
    def failed(self) -> bool:
        """Whether the forge could not be reached or used. All else was done, and is kept."""
        return any(warning.startswith(HELD_UP) for warning in self.warnings)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def _file_experience(run: Run) -> list[str | None]:
    before = len(run.draft.changed)
    run.warnings += file_events(run.draft, run.events)
    return [did("file", len(run.draft.changed) - before, "experience record")]


STAGES: dict[str, list[Step]] = {
    "intake": [intake, rules.forget, description.note_names],
    "classify": [stages.classify, _file_experience, usage.count],
    "extract": [learning.extract, rules.extract],
    "scope": [stages.scope],
    "link": [stages.link],
    "recalibrate": [stages.recalibrate, rules.recalibrate],
    "prune": [stages.prune, rules.prune],
}
DEEP_STAGES: dict[str, list[Step]] = {
    "aliases": [stages.complete_aliases],
    "merge": [stages.merge_duplicates, rules.merge],
}


def heartbeat(location: Location, options: Options) -> Report:
    """Curate this clone's events, and move its branch."""
    with landing.exclusive(location) as repo:
        head = Tree(repo, location.head())
        sealer = Sealer(location, vetting.load_policy(head), options.now, options.dry_run)
        tip, report = curate(head, shareable(sealer, head, sealer.seal()), options)
        report.set_aside = sealer.refused
        if not options.dry_run:
            report.warnings += land(head, tip, options.now)
        return report


def curate(start: Tree, offered: list[Event], options: Options) -> tuple[str, Report]:
    """Build a run's commits on `start`, and return the last. No branch moves."""
    options.progress("reading the vault")
    repo, tip = start.repo, start.commit
    if not options.force and (problem := ledger.reverted_run(repo, tip)):
        raise VaultError(f"{problem}, or go on without them with --force")
    location = repo.location if tip == repo.location.head() else Ahead(repo.location, tip)
    with Reader(location, options.now) as reader:
        run = begin(Draft(start), reader, offered, force=options.force)
        for name, steps in (STAGES | DEEP_STAGES if options.compact else STAGES).items():
            options.progress(name)
            done = [part for step in steps for part in step(run)]
            run.commit(name, sentence(done) or f"Update what the {name} stage writes")
        _review(run)
    warnings = [*map(str, run.instincts.problems), *run.warnings]
    report = Report(events=len(run.events), warnings=warnings)
    if run.draft.planned:
        options.progress("committing")
        _upgrade(run)
        report.run = conclude(run)
        made = commits.build(run.draft, options.now, sign=not options.dry_run)
        for planned, tip in zip(run.draft.planned, made, strict=True):
            stage = planned.trailers[commits.STAGE_TRAILER]
            report.commits.append(StageCommit(stage, planned.subject, tip))
    if options.dry_run:
        shown = (layout.INBOX, layout.KNOWLEDGE, layout.LEARNING, layout.LEDGER, layout.REVIEWS)
        patch = repo.run("diff-tree", "-p", "-M", start.commit, tip, "--", *shown)
        report.diff = patch.decode("utf-8", "replace")
    return tip, report


def land(start: Tree, tip: str, now: datetime, held: Sequence[Event] = ()) -> list[str]:
    """Move the branch to a run's last commit, and drop all events but those `held`.

    Return a warning for each uncommitted edit that clashes with the run.
    """
    warnings = landing.advance(start.repo, start.commit, tip)
    rewrite_outbox(start.repo.location, list(held))
    landing.tidy(start.repo)
    note_upkeep(start.repo.location, now)
    return warnings


def begin(
    draft: Draft, reader: Reader, offered: Sequence[Event] = (), *, force: bool = False
) -> Run:
    policy = vetting.load_policy(draft)
    before = state.load(draft)
    if last := draft.read(layout.manifest_path(before.run)):
        ledger.check_replayable(json.loads(last))
    instincts = InstinctFiles(draft, reader)
    return Run(reader, draft, policy, reader.now, before, instincts, [*offered], force)


def _review(run: Run) -> None:
    """Settle approvals, then make proposals. The lines of one project share a commit."""
    context = Context(run.draft, run.policy, run.now, SUBJECTS, run)
    is_settled = _commit_each(run, "settle", reviews.settle_all(context, run.events))
    # Only once the forge has answered, or a pull request that was closed would be opened again.
    if is_settled and run.policy.format == 1:
        _commit_each(run, "propose", move_to_sheets(context))
    _commit_each(run, "propose", reviews.propose_all(context, run.events))


def _commit_each(run: Run, stage: str, steps: Iterable[lifecycle.Step]) -> bool:
    """Commit the steps, a project's together. Return whether none of them was a warning."""
    before, planned = len(run.warnings), run.draft.planned
    shared: dict[str, tuple[int, list[lifecycle.Step]]] = {}
    for step in steps:
        if step.warning:
            run.warnings.append(step.subject)
            continue
        at = len(planned)
        run.commit(stage, step.subject, step.body)
        if not (step.project and planned[at:]):
            continue
        first, earlier = shared.get(step.project, (at, []))
        changed_between = {path for commit in planned[first + 1 : at] for path in commit.changes}
        # A change cannot move ahead of another to the same file.
        if earlier and changed_between.isdisjoint(planned[at].changes):
            earlier.append(step)
            planned[first].changes |= planned.pop().changes
            planned[first].subject, planned[first].body = lifecycle.together(earlier)
        else:
            shared[step.project] = at, [step]
    return len(run.warnings) == before


def _upgrade(run: Run) -> None:
    """An earlier release would misread what this run wrote. The higher number stops it curating."""
    if run.policy.format < FORMAT:
        raised = policy_file.with_setting(run.draft.read(layout.POLICY), "format", FORMAT)
        run.draft.write(layout.POLICY, raised)
        run.policy.format = FORMAT
        cause = "Earlier releases still capture, but must be upgraded to curate or audit it."
        run.commit("upgrade", f"Raise the vault to format {FORMAT}", cause)


def conclude(run: Run) -> int:
    """Add the manifest, and the state to resume from, to the run's last commit."""
    fingerprint = policy_file.fingerprint(run.draft.read(layout.POLICY))
    manifest = {
        "run": run.state.run + 1,
        "clock": clock.stamp(run.now),
        "policy": fingerprint,
        "algorithms": ledger.REPLAYED | {"miner": mining.VERSION},
        "segments": run.segments,
        "decisions": run.decisions,
    }
    if fingerprint != run.state.policy:
        manifest["settings"] = vars(run.policy)
    run.state.run, run.state.policy = run.state.run + 1, fingerprint
    learning.remember_words(run)
    run.draft.write(layout.manifest_path(run.state.run), dump_json(manifest, depth=4))
    state.save(run.draft, run.state, clock.stamp(run.now), run.policy)
    run.draft.write(OVERVIEW, "\n\n".join(_overview(run)).encode("utf-8", "replace") + b"\n")
    run.draft.amend()
    return run.state.run


def _overview(run: Run) -> Iterator[str]:
    """Yield the blocks of the vault's own page, in Markdown that GitHub and Obsidian both show.

    The text moves with the clock, so this is only for a run that commits anyway.
    """
    yield "# What this vault has learned"
    yield (
        f"As of {formats.moment(clock.stamp(run.now))}. Each heartbeat rewrites this page; "
        "`vaultbrain dashboard` shows more."
    )
    rulebook = Rulebook(rule_files.load(run.draft)[0], run.policy)
    counts = usage.committed(run.draft)
    proposals = [case.proposal for case in open_cases(run.draft)]
    yield _bullets(summary_lines(rulebook.counts(), counts.total(), len(proposals)))
    rows = [_rule_row(rule, counts) for rule in rulebook.in_force()]
    yield from _section(Table("Rules in force", _RULE_COLUMNS, rows), _MOST_RULES)
    rows = [_proposal_row(proposal) for proposal in proposals]
    yield from _section(Table("Waiting for review", _PROPOSAL_COLUMNS, rows))

    metrics, today = run.scores.metrics, run.now.date()
    instincts = [each.fields | {"archived": each.archived} for each in run.instincts]
    overall = figures.of_dispatches(figures.Counters(metrics.values(), today), instincts)
    if headlines := figures.headlines(overall):
        yield from ("## Dispatches", _bullets(headlines))
    if overall["dispatchCount"]:
        advised, reasoning = figures.strategy_advice(overall, run.policy)
        yield f"{figures.strategy_line(run.policy.current_strategy, advised)} {reasoning}"
    yield from _section(figures.agents_table(figures.per_agent(metrics, instincts, today), cell))
    yield from _section(figures.top_table("Most used instincts", overall["topBySamples"], cell))


def _bullets(lines: Sequence[tuple[str, str]]) -> str:
    return "\n".join(f"- **{label}:** {text}" for label, text in lines)


def _proposal_row(proposal: Proposal) -> tuple[object, ...]:
    about = f"{proposal.claim.kind} {cell(proposal.claim.subject)}"
    link = _link(proposal.id, proposal.path)
    return link, about, cell(proposal.claim.reach), proposal.expires.date()


def _rule_row(rule: Rule, counts: usage.Usage) -> tuple[object, ...]:
    project = cell(rule["project"]) + (", promoted" if rule.get("promoted") else "")
    confidence, used = formats.confidence(rule["confidence"]), usage.in_words(counts.of(rule))
    return cell(rule["rule"]), project, confidence, used, _link("open", rule["path"])


def _section(table: Table, most: int = _MOST_ROWS) -> Iterator[str]:
    rows = (table.columns, ["---"] * len(table.columns), *table.rows[:most])
    if table.rows:
        yield f"## {table.title}"
        yield "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
    if len(table.rows) > most:
        yield f"And {len(table.rows) - most:,} more."


def _link(label: str, path: str) -> str:
    return f"[{label}](../{quote(path)})"
