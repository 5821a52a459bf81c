"""`experience`: from a test or an action to a certified lesson, and reading what is certified."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from vaultbrain.commands import flags
from vaultbrain.commands.options import ProjectOption, open_vault, option, project_here
from vaultbrain.commands.output import ask, emit, print_table, say, warn
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.experience import certify, leads, plans, snapshots
from vaultbrain.experience.archive import (
    GENERAL,
    Kind,
    LiveArchive,
    Record,
    describe_scope,
    exact_scope,
    opened,
)
from vaultbrain.experience.certify import CERTIFIABLE, checked_claim
from vaultbrain.experience.nodes import Node
from vaultbrain.experience.programs import Command, Workplace, perform, reverse
from vaultbrain.experience.runners import run_test
from vaultbrain.experience.snapshots import View, record_view, snapshot_lines
from vaultbrain.records import actions, limits
from vaultbrain.records.events import SUCCESS
from vaultbrain.records.redaction import redact
from vaultbrain.records.text import one_line
from vaultbrain.records.yaml_text import dump_yaml
from vaultbrain.review import proposals
from vaultbrain.store.files import write_atomically
from vaultbrain.store.projects import identify

app = typer.Typer()

SECONDS = 600.0
_MOST_HINTS = 10
_LAST_LINES = 12


_SITUATION = option("NAME", "The situation class, such as `rounding`.")
_STRATEGY = option("TEXT", "What was done.")
_NODE = typer.Option("--node", metavar="NODE", help="Bind to this test, on today's files.")
_SUBJECT = option("FILE", "A file that the test is about; repeatable.")

CandidateArgument = Annotated[str, typer.Argument(help="The candidate's id.")]
OptionalSubjects = Annotated[list[Path] | None, _SUBJECT]
Python = Annotated[str | None, option("PATH", "Default: the project's environment.")]
RunTests = Annotated[
    str | None, option("COMMAND", "Run the test with this, which writes JUnit XML to {junit}.")
]
Junit = Annotated[
    Path | None, option("PATH", "In place of {junit}: the file or folder it writes to.")
]
Timeout = Annotated[float, option("SECONDS", "The time limit of each command.")]

Run = Annotated[str, option("COMMAND", "The command; it runs with no shell.")]
Check = Annotated[str, option("COMMAND", "Another command, which observes the result.")]
Executor = Annotated[str | None, option("NAME", "Who acts.")]
Observer = Annotated[str | None, option("NAME", "Who checks; not the executor.")]

Problem = Annotated[str | None, option("TEXT", "What it was for. Default: the situation.")]
Outcome = Annotated[
    Literal["success", "failure"] | None, typer.Option(help="Default: what the evidence shows.")
]
Supersedes = Annotated[list[str] | None, option("ID", "An assertion of this scope; repeatable.")]
BoundProposal = Annotated[str | None, option("ID", "Bind to this governed proposal.")]

Situation = Annotated[str, _SITUATION]
OptionalSituation = Annotated[str | None, _SITUATION]
Domain = Annotated[str | None, option("NAME", "Default: the project's id.")]
Subsystem = Annotated[str, option("NAME", "The part of the domain.")]
Actor = Annotated[str | None, option("NAME", "The one agent that it is for.")]
Limit = Annotated[int | None, option("N", "Default: `snapshot_limit` in the policy.")]


@app.callback(invoke_without_command=True)
def list_leads(context: typer.Context) -> None:
    """Certify what provably worked.

    Alone, it lists this project's leads: tests that went from red to green in a session.
    """
    if context.invoked_subcommand:
        return
    emit(found := leads.of_project(identify(".").name))
    for lead in found:
        state = f" (sent to review as {lead['candidate']})" if "candidate" in lead else ""
        say(f"{lead['id']}  {lead['at'][:10]}  {lead['test']}{state}")
        say(f"  passed after edits to {', '.join(lead['subjects'])}")
    if waiting := [lead["id"] for lead in found if "candidate" not in lead]:
        say("", f"Certify one with `vaultbrain experience certify {waiting[0]}`.")
    if not found:
        say("No leads here yet. One is kept when an agent takes a test from red to green.")
        say("`vaultbrain experience list` shows what is certified, and `--help` all commands.")


@app.command()
def receipt(
    node: Annotated[str, typer.Argument(help="Such as tests/test_cart.py::test_total.")],
    subject: Annotated[list[Path], _SUBJECT],
    python: Python = None,
    run: RunTests = None,
    junit: Junit = None,
    timeout: Timeout = SECONDS,
    project: ProjectOption = None,
) -> None:
    """Run one test, and write a receipt."""
    place = _workplace(project, timeout)
    made, output = run_test(place, Node.given(place, node, subject), python, run, junit)
    _report(_keep_receipt(place, output, made), "id", "outcome", "reason")


@app.command()
def action(
    proposal: Annotated[str, typer.Argument(help="Your id for the change, such as release-7.")],
    run: Run,
    check: Check,
    rollback: Annotated[str | None, option("COMMAND", "Runs if either fails.")] = None,
    executor: Executor = None,
    observer: Observer = None,
    timeout: Timeout = SECONDS,
    project: ProjectOption = None,
) -> None:
    """Run a command, check it, roll it back if it failed, and write a receipt."""
    place, subject = _workplace(project, timeout), certify.governed_subject(proposal)
    undo = None if rollback is None else Command.given(place, "--rollback", rollback)
    act, observe = Command.given(place, "--run", run), Command.given(place, "--check", check)
    made, seen, output = perform(subject, act, observe, undo, executor, observer)
    _report(_keep_receipt(place, output, made, seen), "id", "outcome", "reason")


@app.command("rollback")
def roll_back(
    receipt: Annotated[str, typer.Argument(help="The receipt of the action to undo.")],
    run: Run,
    check: Check,
    executor: Executor = None,
    observer: Observer = None,
    timeout: Timeout = SECONDS,
) -> None:
    """Undo an earlier action, which contradicts what it certified."""
    with _archive() as archive:
        done = archive.get(Kind.ACTION_RECEIPT, receipt)
        observed = archive.get(Kind.OBSERVATION, done["after_state"])
    place = _workplace(done["project"], timeout)
    undo, observe = Command.given(place, "--run", run), Command.given(place, "--check", check)
    made, seen, output = reverse(done, observed, undo, observe, executor, observer)
    _report(_keep_receipt(place, output, made, seen), "id", "outcome", "reason")


@app.command()
def candidate(
    evidence: Annotated[list[str], option("ID", "A receipt; repeatable.")],
    strategy: Annotated[str, _STRATEGY],
    situation: Situation,
    problem: Problem = None,
    domain: Domain = None,
    subsystem: Subsystem = GENERAL,
    actor: Actor = None,
    outcome: Outcome = None,
    supersedes: Supersedes = None,
    node: Annotated[str | None, _NODE] = None,
    subject: OptionalSubjects = None,
    proposal: BoundProposal = None,
    project: Annotated[str | None, typer.Option(help="Default: that of the evidence.")] = None,
) -> None:
    """Write down a claim and the receipts for it. Nothing trusts it yet."""
    if (subject and node is None) or (node and proposal is not None):
        raise InvalidInput("a candidate has one subject; give --node with --subject, or --proposal")
    with _archive() as archive:
        first = certify.first_evidence(archive, evidence)
        place = _workplace(project or (first.receipt["project"] if first else None))
        scope = exact_scope(domain or place.project, situation, subsystem, actor)
        claim = checked_claim(scope, strategy, problem, outcome, supersedes or ())
        bound = None if proposal is None else certify.governed_subject(proposal)
        if node is not None:
            test = Node.given(place, node, subject or ())
            bound = certify.subject_of(test.digest, test.hashes())
        drafted = certify.draft_candidate(archive, claim, evidence, place.provenance(), bound)
        archive.keep(place.project, drafted)
        _report(record_view(archive, drafted), "id", "claimed_outcome", "scope", "subject")


@app.command()
def assess(candidate: CandidateArgument) -> None:
    """Say whether a candidate's evidence certifies it, and if not, why."""
    with _archive() as archive:
        assessed = _assessed(archive, candidate)
    if assessed["verdict"] == CERTIFIABLE:
        assessed["next"] = f"vaultbrain experience propose {candidate}"
    _report(assessed, "id", "verdict", "outcome", "reasons", "next")
    raise typer.Exit(assessed["verdict"] != CERTIFIABLE)


@app.command("certify")
def certify_test(
    node: Annotated[
        str | None,
        typer.Argument(
            metavar="LEAD | NODE",
            help="A lead's id, or a test such as tests/test_cart.py::test_total. "
            "Default: the one lead that waits.",
        ),
    ] = None,
    subject: OptionalSubjects = None,
    strategy: Annotated[str | None, _STRATEGY] = None,
    situation: OptionalSituation = None,
    problem: Problem = None,
    domain: Domain = None,
    subsystem: Subsystem = GENERAL,
    actor: Actor = None,
    outcome: Outcome = None,
    supersedes: Supersedes = None,
    python: Python = None,
    run: RunTests = None,
    junit: Junit = None,
    timeout: Timeout = SECONDS,
    project: ProjectOption = None,
) -> None:
    """Run a test, and propose what it shows about a strategy."""
    lead = leads.find(identify(".").name, node)
    if not (lead or (subject and situation and strategy)):
        raise typer.BadParameter("a test needs --subject, --situation and --strategy")
    place = _workplace(project, timeout)
    if lead:
        with _archive() as archive:
            sent = lead.get("candidate", "")
            if archive.holds(sent) and certify.is_under_way(archive, archive.find(sent)):
                return _propose(archive, sent, {})
        place = replace(place, directory=place.root / lead["directory"])
        test = _node_of_lead(place, lead, subject or ())
        situation = situation or lead["test"].partition("[")[0][-limits.NAME_CHARACTERS :]
        outcome = outcome or "success"
        strategy = strategy or ask(f"What made {one_line(lead['test'])} pass?")
    else:
        test = Node.given(place, node or "", subject or ())
    if not strategy:
        raise InvalidInput("no strategy was given; type a sentence, or pass it with --strategy")
    scope = exact_scope(domain or place.project, situation or "", subsystem, actor)
    claim = checked_claim(scope, strategy, problem, outcome, supersedes or ())
    made, output = run_test(place, test, python, run, junit)
    ran = _keep_receipt(place, output, made)
    with _archive() as archive:  # Opened only now, since the vault may change while a test runs.
        drafted = certify.draft_candidate(archive, claim, [ran["id"]], place.provenance())
        if ran["outcome"] == drafted["claimed_outcome"]:
            drafted = certify.twin_under_way(archive, drafted) or drafted
        archive.keep(place.project, drafted)
        if lead and ran["outcome"] == outcome:
            leads.keep(lead | {"candidate": drafted["id"]})
        steps = {"receipt": ran["id"], "outcome": ran["outcome"], "scope": drafted["scope"]}
        return _propose(archive, drafted["id"], steps)


@app.command()
def propose(candidate: CandidateArgument) -> None:
    """Assess a candidate, and if it is certifiable, ask for its review."""
    with _archive() as archive:
        _propose(archive, candidate, {}, once=False)


@app.command("list")
def list_assertions() -> None:
    """List the assertions, with their scopes and states."""
    with open_vault() as reader:
        emit(found := snapshots.assertions(reader))
    parts = ("domain", "subsystem", "situation_class", "actor")
    rows = [[a["id"], a["state"], *map(a["scope"].get, parts), a["strategy"]] for a in found]
    print_table(("id", "state", "domain", "subsystem", "situation", "actor", "strategy"), rows)
    if not found:
        say("Nothing is certified yet; `vaultbrain experience` lists what could be.")


@app.command()
def show(
    record: Annotated[str, typer.Argument(metavar="ID", help="Any experience record's id.")],
) -> None:
    """Show one record: a receipt, a candidate, an assertion, an old snapshot."""
    with _archive() as archive:
        emit(found := record_view(archive, archive.find(record)))
    if not flags.as_json:
        print(dump_yaml({"id": record} | found), end="")


@app.command()
def snapshot(
    situation: Situation,
    domain: Domain = None,
    subsystem: Subsystem = GENERAL,
    actor: Actor = None,
    limit: Limit = None,
    project: ProjectOption = None,
) -> None:
    """List the certified successes and failures of one exact scope."""
    with open_vault() as reader:
        domain = domain or reader.policy.project(project_here(project)[0])
        taken = snapshots.snapshot(reader, exact_scope(domain, situation, subsystem, actor), limit)
        others = [] if taken["assertions"] else snapshots.scopes(reader)[:_MOST_HINTS]
    emit(taken)
    say(*snapshot_lines(taken), *(f"There is experience for {describe_scope(s)}." for s in others))


@app.command()
def attach(
    plan: Annotated[Path, typer.Argument(help="A finished plan, in JSON, YAML or Markdown.")],
    snapshot_id: Annotated[
        str | None, typer.Option("--snapshot", metavar="ID", help="In place of a scope.")
    ] = None,
    situation: OptionalSituation = None,
    domain: Domain = None,
    subsystem: Subsystem = GENERAL,
    actor: Actor = None,
    limit: Limit = None,
    out: Annotated[Path | None, typer.Option(help="Default: standard output.")] = None,
    project: ProjectOption = None,
) -> None:
    """Give a new plan that holds a snapshot as advice. The tasks are untouched."""
    has_scope = (situation, domain, subsystem, actor, limit) != (None, None, GENERAL, None, None)
    if (snapshot_id and has_scope) or (not snapshot_id and situation is None):
        raise typer.BadParameter("give either --snapshot, or a scope with --situation")
    if out and out.exists() and out.samefile(plan):
        raise InvalidInput("attach makes a new plan; give --out another path")
    file = _read_plan(plan)
    with open_vault() as reader:
        if snapshot_id:
            taken = snapshots.as_recorded(reader, snapshot_id)
        else:
            domain = domain or reader.policy.project(project_here(project)[0])
            scope = exact_scope(domain, situation or "", subsystem, actor)
            taken = snapshots.snapshot(reader, scope, limit)
    advised = plans.attached(file.plan, taken)
    if out:
        write_atomically(str(out.absolute()), file.holding(advised, snapshot_lines(taken)).encode())
        say(f"Wrote {out}, with snapshot {taken['id']}.")
    elif not flags.as_json:
        # No second translation of the plan's own line ends.
        sys.stdout.write(file.holding(advised, snapshot_lines(taken)).replace(os.linesep, "\n"))
    emit(advised)


@contextmanager
def _archive() -> Iterator[LiveArchive]:
    with open_vault() as reader, opened(reader) as archive:
        yield archive


def _workplace(project: str | None, seconds: float = SECONDS) -> Workplace:
    with open_vault() as reader:
        policy, contributor = reader.policy, reader.contributor
    named = policy.project(project or identify(".").name)
    # Before anything runs: an action whose receipt is turned away cannot be repeated.
    if refusal := policy.refusal(actions.EXPERIENCE, named):
        raise VaultError(f"this vault takes no experience from here: {refusal}")
    return Workplace.at(Path.cwd(), contributor, seconds, named)


def _node_of_lead(place: Workplace, lead: leads.Lead, subjects: Sequence[Path]) -> Node:
    """Its subjects are those named, or else those of the edited files that remain."""
    path, _, name = lead["test"].partition("::")
    if not (test_file := place.root / path).is_file():
        raise InvalidInput(f"{path} is not in this checkout; go to the one that has the fix")
    edited = [place.root / file for file in lead["subjects"] if (place.root / file).is_file()]
    files = [subject.absolute() for subject in subjects] or edited or [test_file]
    return Node.given(place, f"{os.path.relpath(test_file, place.directory)}::{name}", files)


def _keep_receipt(place: Workplace, output: str, *records: Record) -> View:
    """Record a receipt. A bad run's output is shown at a terminal only, so no log keeps it."""
    with _archive() as archive:
        archive.keep(place.project, *records)
        view = record_view(archive, records[0])
    if view["outcome"] != SUCCESS and sys.stderr.isatty():
        for line in filter(None, map(one_line, redact(output).splitlines()[-_LAST_LINES:])):
            print(f"| {line}", file=sys.stderr)
    return view


def _assessed(archive: LiveArchive, candidate_id: str) -> View:
    candidate = archive.get(Kind.CANDIDATE, candidate_id)
    assessment = certify.assess(archive, candidate, archive.reader.now, archive.days)
    archive.keep(candidate["project"], assessment)
    return record_view(archive, assessment)


def _propose(archive: LiveArchive, candidate: str, steps: View, *, once: bool = True) -> None:
    """With `once`, it is no error that the candidate has been certified already."""
    from vaultbrain.curation.review_requests import ReviewRequests  # Loads the forges' clients.

    assessed = _assessed(archive, candidate)
    steps |= {"candidate": candidate, "assessment": assessed["id"]}
    steps |= {"verdict": assessed["verdict"], "reasons": assessed["reasons"], "proposal": None}
    try:
        if steps["verdict"] != CERTIFIABLE:
            raise typer.Exit(1)
        cases = proposals.history(archive.tree, certify.KIND, candidate)
        if once and (approved := [case.proposal.id for case in cases if case.state == "promoted"]):
            steps |= {"proposal": approved[0], "next": "nothing; it is certified already"}
            return
        requests = ReviewRequests(archive.reader.location)
        steps["proposal"], steps["next"] = requests.propose_candidate(candidate)
        warn(*requests.warnings)
    finally:
        # Even if proposing fails, the ids let the user go on without running the test again.
        _report(steps, *steps)


def _read_plan(path: Path) -> plans.PlanFile:
    try:
        with path.open("rb") as stream:
            return plans.PlanFile(stream.read(limits.RECORD_BYTES + 1), path.suffix.lower())
    except InvalidInput as error:
        raise InvalidInput(f"{path}:{error.line or 1}: {error}") from None


def _report(view: View, *keys: str) -> None:
    """Print all of `view` as JSON, or a line for each of `keys` that has a value."""
    emit(view)
    for key in filter(view.get, keys):
        value = describe_scope(view[key]) if key == "scope" else view[key]
        say(f"{key}: {'; '.join(value) if isinstance(value, list) else value}")
