"""`review`: propose, approve, decline, revoke and settle."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from vaultbrain.commands.options import located
from vaultbrain.commands.output import emit, print_table, say, warn
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.review_requests import NEXT, ReviewRequests
from vaultbrain.records.text import count, cut, one_line
from vaultbrain.review import proposals, wording
from vaultbrain.review.proposals import Case

app = typer.Typer(help="Propose, approve, settle and revoke promotions.", no_args_is_help=True)

Name = Annotated[
    str, typer.Argument(metavar="ID", help="A proposal's id or its start, or its subject's id.")
]
Reason = Annotated[str, typer.Option("--reason", help="Why, for the record.")]
FOR_THE_CURATOR = "Recorded. Run `vaultbrain sync`; the team's next curation run carries it out."


@app.command("list")
def list_(
    every: Annotated[bool, typer.Option("--all", help="Include those that have ended.")] = False,
) -> None:
    """List the proposals that wait for a decision."""
    with ReviewRequests(located()).context() as context:
        found = (proposals.all_cases if every else proposals.open_cases)(context.draft)
    emit([case.summary() for case in found])
    print_table(("id", "state", "expires", "proposal"), [_row(c, context.now) for c in found])
    if not found:
        say("There are no proposals." if every else "No proposal is open.")


@app.command()
def show(name: Name) -> None:
    """Show what a proposal would tell agents, where and why, and what became of it."""
    case = ReviewRequests(located()).case(name)
    proposal, brief = case.proposal, SUBJECTS.brief(case.proposal)
    emit(case.summary())
    say(f"{proposal.id}: {brief.title}", "", f"{brief.heading}:")
    say(*(f"  {line}" for line in brief.told), "")
    say(f"Where: {brief.where}", f"Why: {brief.why}", f"Effect: {case.claim.effect}")
    say(f"Expires: {proposal.expires:%Y-%m-%d %H:%M} UTC")
    if hidden := wording.invisible(case.claim):
        say(f"Invisible characters: {', '.join(hidden)}")
    for table in brief.tables:
        print_table(table.columns, table.rows, table.title)
    say("", *(_endings(case) or ["It is open."]))


@app.command()
def propose(
    name: Annotated[str, typer.Argument(metavar="ID", help="An instinct, rule or candidate.")],
    scope: Annotated[
        str | None, typer.Option("--scope", help="The scope to ask for. Default: the next wider.")
    ] = None,
) -> None:
    """Ask for a promotion now, whether or not the evidence has earned one."""
    requests = ReviewRequests(located())
    if proposal := requests.propose(name, scope):
        made = f"Proposed {proposal.id}: {wording.title(SUBJECTS.brief(proposal))}"
        read = f"Read it with: vaultbrain review show {proposal.id}"
        _report(requests, requests.case(proposal.id).summary(), made, read)
    else:
        _report(requests, {"state": "requested"}, FOR_THE_CURATOR)


@app.command("open")
def open_(
    name: Annotated[str | None, typer.Argument(metavar="[ID]", help="Print just this one.")] = None,
) -> None:
    """Open the pull requests that are missing, and print the address of each proposal's."""
    requests = ReviewRequests(located())
    urls = requests.open_pull_requests()
    if name:
        case = requests.case(name)
        case.require_open()
        urls = {case.proposal.id: urls[case.proposal.id]}
    _report(requests, [{"id": i, "url": None if u in ("", NEXT) else u} for i, u in urls.items()])
    for url, number in Counter(urls.values()).items():
        if not any(line.startswith(f"Opened {url}: ") for line in requests.published):
            say(f"{url or 'No pull request'} ({count(number, 'proposal')})")
    if not urls:
        say("No proposal is open.")
    if not all(urls.values()) or any(report.failed for report in requests.reports):
        raise typer.Exit(1)


@app.command()
def approve(
    name: Name,
    key: Annotated[Path | None, typer.Option("--key", help="Sign with this SSH key.")] = None,
) -> None:
    """Approve with no forge; a project's name approves all its waiting rules. Where only pull
    requests count, --key signs the pull request."""
    requests = ReviewRequests(located())
    if key and (signed := requests.sign_pull_request(name, key)):
        case, lines = signed
        _report(requests, case.summary(), *lines)
        return
    first, *others = approved = requests.approve(name, key)
    waiting = "Approved. Run `git push`; the team's next curation run settles it."
    _report(requests, first.summary(), _ending(first, waiting))
    say(*(_ending(case, f"Also approved: {_summary(case)}") for case in others))
    if any(case.state not in ("open", "promoted") for case in approved):
        raise typer.Exit(1)


@app.command()
def decline(name: Name, reason: Reason = "") -> None:
    """Turn a proposal down. The same advice returns only with twice the evidence."""
    requests = ReviewRequests(located())
    case = requests.end("decline", name, reason)
    _report(requests, case.summary(), _ending(case, FOR_THE_CURATOR))


@app.command()
def revoke(name: Name, reason: Reason = "") -> None:
    """Take a promotion back. In a team this is proposed, and needs approval too."""
    requests = ReviewRequests(located())
    case = requests.end("revoke", name, reason)
    waiting = "It stands until an approver agrees. Run `vaultbrain sync` to ask them."
    if requests.reports:  # This clone is the curator, and has asked them.
        waiting = "It stands until an approver agrees. See `vaultbrain review list`."
    _report(requests, case.summary(), waiting if case.state == "promoted" else _endings(case)[-1])


@app.command()
def settle() -> None:
    """Curate now: promote or refuse what was approved, and end what was closed or has expired."""
    requests = ReviewRequests(located())
    requests.curate(even_in_a_team=True)
    [report] = requests.reports
    settled = [commit.subject for commit in report.commits if commit.stage == "settle"]
    result = {"settled": settled, "published": report.published, "warnings": report.warnings}
    _report(requests, result, *(settled or ["Nothing was settled."]))
    if report.failed:
        raise typer.Exit(1)


def _report(requests: ReviewRequests, result: object, *lines: str) -> None:
    warn(*requests.warnings)
    emit(result)
    say(*requests.published, *lines)


def _row(case: Case, now: datetime) -> tuple[str, ...]:
    proposal = case.proposal
    state = "overdue" if case.state == "open" and now > proposal.expires else case.state
    return proposal.id, state, f"{proposal.expires:%Y-%m-%d}", _summary(case)


def _summary(case: Case) -> str:
    brief = SUBJECTS.brief(case.proposal)
    words = f": {cut(one_line(brief.told[0]), 80)}" if case.claim.sheet else ""
    return wording.title(brief) + words


def _ending(case: Case, if_open: str) -> str:
    return _endings(case)[-1] if case.outcomes else if_open


def _endings(case: Case) -> list[str]:
    lines = []
    for outcome in case.outcomes:
        is_removal = case.claim.is_revocation and outcome.result == "promoted"
        result = "carried out" if is_removal else outcome.result
        by = f" by {outcome.by}" if outcome.by and outcome.result != "refused" else ""
        pull = f" ({outcome.pull_request['url']})" if outcome.pull_request else ""
        reason = f": {outcome.reason}" if outcome.reason else ""
        lines.append(f"{outcome.proposal} was {result}{by} on {outcome.at:%Y-%m-%d}{pull}{reason}")
    return lines
