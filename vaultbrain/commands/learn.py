"""`learn`: rules from the sessions that agent clients have stored, or from review comments."""

import copy
import os
import sys
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from vaultbrain.clients.history import headless, learner, survey
from vaultbrain.clients.history.learner import Learner, Result
from vaultbrain.clients.history.reading import History
from vaultbrain.clients.history.survey import Offer, Source
from vaultbrain.commands import flags
from vaultbrain.commands.options import DryRunOption, ProjectOption, located, project_here
from vaultbrain.commands.output import ask, emit, print_table, progress, say, warn
from vaultbrain.errors import VaultError
from vaultbrain.records import actions, policy_file
from vaultbrain.records.policy import Policy
from vaultbrain.records.text import count
from vaultbrain.store import local_state
from vaultbrain.store.location import Location
from vaultbrain.store.projects import Project, identify
from vaultbrain.store.reader import Reader

_CHARACTERS_A_TOKEN = 4
_MOST_FOLDERS = 3
_WITH = f"Have your own client read every prompt or comment: {', '.join(headless.NAMES)}."
_FROM = "Read this file or folder instead, whatever project it names; repeatable."
_REVIEWS = "Read the review comments of the project's pull requests instead."
_DAILY = "From now on do this once a day when a session is idle, or stop doing so."


def learn(
    client: Annotated[str | None, typer.Option("--with", metavar="CLIENT", help=_WITH)] = None,
    paths: Annotated[list[str] | None, typer.Option("--from", metavar="PATH", help=_FROM)] = None,
    reviews: Annotated[bool, typer.Option("--reviews", help=_REVIEWS)] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most texts to send in one run.")] = 200,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Send without asking.")] = False,
    daily: Annotated[bool | None, typer.Option("--daily/--no-daily", help=_DAILY)] = None,
    project: ProjectOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Find rules in this project's past sessions or reviews, and hold them for `rules review`.

    Alone it uses no model and sends nothing. --with spends your client's tokens, and asks first.
    """
    client = client and client.strip().lower()
    if client is not None and client not in headless.NAMES:
        raise typer.BadParameter(f"choose from {', '.join(headless.NAMES)}", param_hint="--with")
    if daily is not None and (paths or project or dry_run):
        raise typer.BadParameter("not with --from, --project or --dry-run", param_hint="--daily")
    if reviews and (paths or project or daily is not None):
        raise typer.BadParameter("not with --from, --project or --daily", param_hint="--reviews")
    if daily is False:
        subject = _subject(project)
        was_on = learner.cancel_daily(located(), subject)
        emit({"daily": False})
        say(f"{'Stopped the' if was_on else 'There is no'} daily `learn` for {subject.name}.")
        return
    with ExitStack() as stack:
        if dry_run:
            stack.enter_context(local_state.untouched())
        elif client:
            headless.program_of(client)
        subject = _subject(project)
        location, policy = _vault_for(subject, dry_run)
        if location and not dry_run:
            stack.enter_context(learner.alone_in(location))
        source = _read(subject, policy, paths or [], reviews)
        say(f"{source.summary}.")
        if location is None:
            _report(source, Result(held=survey.merged(source.offers)), client, dry_run)
            return
        run = Learner(location, source)
        if client:
            _consult(run, client, limit, daily, asks=not yes, dry_run=dry_run)
        run.hold(dry_run=dry_run)
        _report(source, run.result, client, dry_run)
        if run.result.failures:
            raise VaultError(f"some {source.noun}s were not read; run the same command again")
        if daily:
            learner.schedule_daily(location, subject, client, limit)
            _aside("This will be done once a day. To stop it: vaultbrain learn --no-daily")


def _subject(named: str | None) -> Project:
    """The project to learn about. One that is named, and not checked out here, has no folder."""
    name, here = project_here(named)[0], identify(".")
    if name == here.name:
        return here
    elsewhere = copy.copy(here)
    elsewhere.name, elsewhere.captures = name, True
    elsewhere.root = elsewhere.directory = os.devnull
    return elsewhere


def _vault_for(project: Project, dry_run: bool) -> tuple[Location | None, Policy]:
    """A dry run needs no vault, so that anyone can see first what there is to learn."""
    if not project.captures:
        raise VaultError(f"{project.name} has opted out of capture, so its sessions are not read")
    try:
        location = located()
    except VaultError:
        if dry_run and not flags.vault:
            return None, policy_file.load(b"")
        raise
    with Reader(location) as reader:
        if refusal := reader.policy.refusal(actions.RULE, project.name):
            raise VaultError(refusal)
        return location, reader.policy


def _read(project: Project, policy: Policy, paths: list[str], reviews: bool) -> Source:
    with progress() as doing:
        if reviews:
            return survey.of_reviews(project, policy, doing)
        source = survey.of_sessions(history := History(project, paths, doing))
    warn(*history.warnings)
    # Whether a removed folder was this project's worktree, only the person knows.
    beside, name = os.path.split(project.root)
    if gone := sorted(history.passed_over, key=lambda each: (name not in each, beside not in each)):
        named = ", ".join(gone[:_MOST_FOLDERS]) + (", …" if gone[_MOST_FOLDERS:] else "")
        warn(
            f"passed over the sessions of {count(len(gone), 'removed folder')}: {named}. "
            "If one was a worktree of this project: vaultbrain learn --from FOLDER"
        )
    return source


def _consult(
    run: Learner, client: str, limit: int, daily: bool | None, *, asks: bool, dry_run: bool
) -> None:
    chosen, known = run.next_batches(limit), run.known()
    if not (chosen or daily):
        return
    size = sum(len(learner.question(run.source.kind, batch, known)) for batch in chosen)
    _aside(
        f"To send to {client}: {count(sum(map(len, chosen)), run.source.noun)}, redacted, in"
        f" {count(len(chosen), 'batch')} (about {size // _CHARACTERS_A_TOKEN:,} tokens)."
        + (f" After today, up to {limit:,} a day." if daily else "")
    )
    if dry_run:
        return
    if asks and ask("Send them? [y/N]").lower() not in ("y", "yes"):
        raise VaultError("nothing was sent; pass --yes to send without being asked")
    run.consult(client, chosen, _aside)
    warn(*run.result.failures)


def _aside(text: str) -> None:
    """On standard error, so that --json stays JSON."""
    sys.stdout.flush()
    print(text, file=sys.stderr)


def _report(source: Source, result: Result, client: str | None, dry_run: bool) -> None:
    held, reviews = result.held, source.kind == survey.COMMENTED
    unread = sum(1 for _ in source.unread(result.done))
    facts: dict[str, Any] = {
        "read": result.read,
        "unread": unread,
        "dropped": result.dropped,
        "rules": [{"id": None if dry_run else o.held_as or None} | _fields(o) for o in held],
    }
    if reviews:
        facts["written"] = [{"at": place} | _fields(offer) for place, offer in result.written]
    if dry_run and flags.as_json:
        facts["candidates"] = [o for each in source.unread(result.done) for o in each.occasions]
    emit(source.totals | facts)
    if held:
        say("")
        print_table(["found", "rule"], [(offer.origin, offer.rule) for offer in held])
        say("")
    for place, offer in result.written:
        say(f"Written down at {place}, and still {offer.origin}: {offer.rule}")
        say(*(f"  {link}" for link in offer.links.values()))
    if result.written:
        say("A check would catch such a breach before review: vaultbrain check --guide")
    if result.dropped:
        say(f"Left out {count(result.dropped, 'answer')} that no {source.noun} bears out.")
    if held and not dry_run:
        say(f"Held {count(len(held), 'rule')}. To keep or drop each: vaultbrain rules review")
    elif client or not reviews:
        say(f"Would hold {count(len(held), 'rule')}." if held else "No new rule.")
    if unread and not result.failures:
        command = "vaultbrain learn --reviews" if reviews else "vaultbrain learn"
        client = client or (*headless.installed(), "CLIENT")[0]
        say(f"A model may find more in {count(unread, source.noun)}: {command} --with {client}")


def _fields(offer: Offer) -> dict[str, Any]:
    links = {"links": list(offer.links.values())} if offer.links else {}
    return {"rule": offer.rule, "count": offer.count, "origin": offer.origin} | links
