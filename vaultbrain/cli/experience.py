"""`experience`: from a receipt to a proposal."""

from typing import Annotated

import typer

from vaultbrain.cli import experience_options as given
from vaultbrain.cli import experience_reading
from vaultbrain.cli.common import JsonOption, ProjectOption, VaultOption, located, warn
from vaultbrain.cli.experience_output import explain, report, report_receipt
from vaultbrain.experience.assessment import CERTIFIABLE
from vaultbrain.experience.candidates import Lesson
from vaultbrain.experience.scope import GENERAL, exact_scope
from vaultbrain.experience.steps import SECONDS, Bench, assess_candidate
from vaultbrain.experience.views import View
from vaultbrain.store.location import Location
from vaultbrain.store.reader import Reader

app = typer.Typer(help="Certify what provably worked.", no_args_is_help=True)


@app.command()
def certify(
    node: given.NodeArgument,
    subject: given.Subjects,
    strategy: given.Strategy,
    situation: given.Situation,
    problem: given.Problem = None,
    domain: given.Domain = None,
    subsystem: given.Subsystem = GENERAL,
    actor: given.Actor = None,
    outcome: given.Outcome = None,
    supersedes: given.Supersedes = None,
    python: given.Python = None,
    timeout: given.Timeout = SECONDS,
    project: ProjectOption = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a test, and propose what it shows about a strategy."""
    with Reader(located(vault)) as reader:
        bench = Bench(reader, project, timeout)
        scope = exact_scope(domain or bench.place.project, situation, subsystem, actor)
        lesson = Lesson.given(scope, strategy, problem, outcome and outcome.value, supersedes or ())
        ran = bench.test(node, subject, python)
        explain(ran, bench.output)
        drafted = bench.candidate(lesson, [ran["id"]])
        assessed = assess_candidate(reader, drafted["id"])
    steps = {"receipt": ran["id"], "outcome": ran["outcome"], "scope": drafted["scope"]}
    _propose_and_report(reader.location, steps | _steps(assessed), as_json)


@app.command()
def receipt(
    node: given.NodeArgument,
    subject: given.Subjects,
    python: given.Python = None,
    timeout: given.Timeout = SECONDS,
    project: ProjectOption = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run one pytest node, and write a receipt."""
    with Reader(located(vault)) as reader:
        bench = Bench(reader, project, timeout)
        done = bench.test(node, subject, python)
        report_receipt(done, bench.output, as_json)


@app.command()
def action(
    proposal: Annotated[str, typer.Argument(help="Your id for the change, such as release-7.")],
    run: given.Run,
    check: given.Check,
    rollback: given.Rollback = None,
    executor: given.Executor = None,
    observer: given.Observer = None,
    timeout: given.Timeout = SECONDS,
    project: ProjectOption = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a command, check it, roll it back if it failed, and write a receipt."""
    with Reader(located(vault)) as reader:
        bench = Bench(reader, project, timeout)
        done = bench.act(proposal, run, check, rollback, (executor, observer))
        report_receipt(done, bench.output, as_json)


@app.command("rollback")
def roll_back(
    receipt: Annotated[str, typer.Argument(help="The receipt of the action to undo.")],
    run: given.Run,
    check: given.Check,
    executor: given.Executor = None,
    observer: given.Observer = None,
    timeout: given.Timeout = SECONDS,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo an earlier action, which contradicts what it certified."""
    with Reader(located(vault)) as reader:
        bench = Bench.for_evidence(reader, [receipt], seconds=timeout)
        done = bench.roll_back(receipt, run, check, (executor, observer))
        report_receipt(done, bench.output, as_json)


@app.command()
def candidate(
    evidence: given.Evidence,
    strategy: given.Strategy,
    situation: given.Situation,
    problem: given.Problem = None,
    domain: given.Domain = None,
    subsystem: given.Subsystem = GENERAL,
    actor: given.Actor = None,
    outcome: given.Outcome = None,
    supersedes: given.Supersedes = None,
    node: given.BoundNode = None,
    subject: given.OptionalSubjects = None,
    proposal: given.BoundProposal = None,
    project: Annotated[str | None, typer.Option(help="Default: that of the evidence.")] = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write down a claim and the receipts for it. Nothing trusts it yet."""
    with Reader(located(vault)) as reader:
        bench = Bench.for_evidence(reader, evidence, project)
        scope = exact_scope(domain or bench.place.project, situation, subsystem, actor)
        lesson = Lesson.given(scope, strategy, problem, outcome and outcome.value, supersedes or ())
        drafted = bench.candidate(lesson, evidence, bench.subject(node, subject or (), proposal))
    report(drafted, as_json, "id", "claimed_outcome", "scope", "subject")


@app.command()
def assess(
    candidate: given.CandidateArgument,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether a candidate's evidence certifies it, and if not, why."""
    with Reader(located(vault)) as reader:
        assessed = assess_candidate(reader, candidate)
    if assessed["verdict"] == CERTIFIABLE:
        assessed["next"] = f"vaultbrain experience propose {candidate}"
    report(assessed, as_json, "id", "verdict", "outcome", "reasons", "next")
    raise typer.Exit(assessed["verdict"] != CERTIFIABLE)


@app.command()
def propose(
    candidate: given.CandidateArgument, vault: VaultOption = None, as_json: JsonOption = False
) -> None:
    """Assess a candidate, and if it is certifiable, ask for its review."""
    with Reader(located(vault)) as reader:
        assessed = assess_candidate(reader, candidate)
    _propose_and_report(reader.location, _steps(assessed), as_json)


app.add_typer(experience_reading.app)


def _propose_and_report(location: Location, steps: View, as_json: bool) -> None:
    from vaultbrain.operations.certify import ask_for_review  # Loads the forges' clients.

    steps["proposal"] = None
    try:
        if steps["verdict"] != CERTIFIABLE:
            raise typer.Exit(1)
        asked = ask_for_review(location, steps["candidate"])
        steps |= {"proposal": asked.proposal, "next": asked.next_step}
        for warning in asked.warnings:
            warn(warning)
    finally:
        # Even if proposing fails, the ids let the user go on without running the test again.
        report(steps, as_json, *steps)


def _steps(assessed: View) -> View:
    found = {key: assessed[key] for key in ("verdict", "reasons")}
    return {"candidate": assessed["candidate"], "assessment": assessed["id"], **found}
