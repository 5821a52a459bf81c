"""`review`: propose, approve, decline, revoke and settle."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from vaultbrain.commands.common import (
    JsonOption,
    VaultOption,
    located,
    print_json,
    print_table,
    warn,
)
from vaultbrain.curation.kinds import SUBJECTS
from vaultbrain.curation.review_requests import NEXT, ReviewRequests
from vaultbrain.records.text import count, one_line
from vaultbrain.review import lifecycle, proposals, wording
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
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the proposals that wait for a decision."""
    with ReviewRequests(located(vault)).context() as context:
        found = (proposals.all_cases if every else proposals.open_cases)(context.draft)
    if as_json:
        print_json([case.summary() for case in found])
    elif not found:
        print("There are no proposals." if every else "No proposal is open.")
    else:
        rows = [_row(case, context.now) for case in found]
        print_table(("id", "state", "expires", "proposal"), rows)


@app.command()
def show(name: Name, vault: VaultOption = None, as_json: JsonOption = False) -> None:
    """Show what a proposal would tell agents, where and why, and what became of it."""
    case = ReviewRequests(located(vault)).case(name)
    if as_json:
        print_json(case.summary())
        return
    proposal = case.proposal
    brief = SUBJECTS.brief(proposal)
    print(f"{proposal.id}: {one_line(brief.title)}\n\n{brief.heading}:")
    print("".join(f"  {one_line(line)}\n" for line in brief.told))
    print(f"Where:   {one_line(brief.where)}\nWhy:     {one_line(brief.why)}")
    print(f"Effect:  {proposal.claim.effect}\nExpires: {proposal.expires:%Y-%m-%d %H:%M} UTC")
    if hidden := wording.invisible(proposal.claim):
        print(f"Invisible characters: {', '.join(hidden)}")
    for table in brief.tables:
        if table.rows:
            print(f"\n{table.title}")
            print_table(table.columns, table.rows)
    print("\n" + ("\n".join(_endings(case)) or "It is open."))


@app.command()
def propose(
    name: Annotated[str, typer.Argument(metavar="ID", help="An instinct, rule or candidate.")],
    scope: Annotated[
        str | None, typer.Option("--scope", help="The scope to ask for. Default: the next wider.")
    ] = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Ask for a promotion now, whether or not the evidence has earned one."""
    requests = ReviewRequests(located(vault))
    proposal = requests.propose(name, scope)
    _tell(requests, as_json)
    if as_json:
        print_json(requests.case(proposal.id).summary() if proposal else {"state": "requested"})
    elif proposal:
        print(f"Proposed {proposal.id}: {wording.title(SUBJECTS.brief(proposal))}")
        print(f"Read it with: vaultbrain review show {proposal.id}")
    else:
        print(FOR_THE_CURATOR)


@app.command("open")
def open_(
    name: Annotated[str | None, typer.Argument(metavar="[ID]", help="Print just this one.")] = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open the pull requests that are missing, and print the address of each proposal's."""
    requests = ReviewRequests(located(vault))
    urls = requests.open_pull_requests()
    if name:
        wanted = requests.case(name).proposal.id
        with requests.context() as context:
            lifecycle.require_open(context, wanted)
        urls = {wanted: urls[wanted]}
    _tell(requests, as_json)
    if as_json:
        shown = {proposal: None if url in ("", NEXT) else url for proposal, url in urls.items()}
        print_json([{"id": proposal, "url": url} for proposal, url in shown.items()])
    elif urls:
        for url, number in Counter(urls.values()).items():
            print(f"{url or 'No pull request'}  {count(number, 'proposal')}")
    else:
        print("No proposal is open.")
    if not all(urls.values()) or any(report.failed for report in requests.reports):
        raise typer.Exit(1)


@app.command()
def approve(
    name: Name,
    key: Annotated[Path | None, typer.Option("--key", help="Sign with this SSH key.")] = None,
    vault: VaultOption = None,
    as_json: JsonOption = False,
) -> None:
    """Approve with no forge; a project's name approves all its waiting rules. Where only pull
    requests count, --key signs the pull request."""
    requests = ReviewRequests(located(vault))
    if key and (signed := requests.sign_pull_request(name, key)):
        url, lines = signed
        batches = requests.batches(name)
        case = requests.case(batches[0].waiting[0].id if batches else name)
        _conclude(
            requests, case, as_json, "\n".join([*map(one_line, lines), f"Signed. Now merge {url}"])
        )
        return
    first, *others = approved = requests.approve(name, key)
    waiting = "Approved. Run `git push`; the team's next curation run settles it."
    _conclude(requests, first, as_json, waiting)
    if not as_json:
        for case in others:
            print(_endings(case)[-1] if case.outcomes else f"Also approved: {_summary(case)}")
    if any(case.state not in ("open", "promoted") for case in approved):
        raise typer.Exit(1)


@app.command()
def decline(
    name: Name, reason: Reason = "", vault: VaultOption = None, as_json: JsonOption = False
) -> None:
    """Turn a proposal down. The same advice returns only with twice the evidence."""
    requests = ReviewRequests(located(vault))
    _conclude(requests, requests.end("decline", name, reason), as_json, FOR_THE_CURATOR)


@app.command()
def revoke(
    name: Name, reason: Reason = "", vault: VaultOption = None, as_json: JsonOption = False
) -> None:
    """Take a promotion back. In a team this is proposed, and needs approval too."""
    requests = ReviewRequests(located(vault))
    case = requests.end("revoke", name, reason)
    waiting = "It stands until an approver agrees. " + (
        "See `vaultbrain review list`."
        if requests.reports
        else "Run `vaultbrain sync` to ask them."
    )
    _conclude(requests, case, as_json, waiting, unchanged="promoted")


@app.command()
def settle(vault: VaultOption = None, as_json: JsonOption = False) -> None:
    """Curate now: promote or refuse what was approved, and end what was closed or has expired."""
    requests = ReviewRequests(located(vault))
    requests.curate(even_in_a_team=True)
    _tell(requests, as_json)
    [report] = requests.reports
    settled = [commit.subject for commit in report.commits if commit.stage == "settle"]
    if as_json:
        print_json({"settled": settled, "published": report.published, "warnings": report.warnings})
    else:
        print("\n".join(settled) or "Nothing was settled.")
    if report.failed:
        raise typer.Exit(1)


def _row(case: Case, now: datetime) -> tuple[str, ...]:
    proposal = case.proposal
    state = "overdue" if case.state == "open" and now > proposal.expires else case.state
    return proposal.id, state, f"{proposal.expires:%Y-%m-%d}", _summary(case)


def _summary(case: Case) -> str:
    brief = SUBJECTS.brief(case.proposal)
    words = f": {wording.cut(one_line(brief.told[0]), 80)}" if case.proposal.claim.sheet else ""
    return wording.title(brief) + words


def _tell(requests: ReviewRequests, as_json: bool) -> None:
    warn(*requests.warnings)
    if requests.published and not as_json:
        print(*requests.published, sep="\n")


def _conclude(
    requests: ReviewRequests, case: Case, as_json: bool, waiting: str, unchanged: str = "open"
) -> None:
    _tell(requests, as_json)
    if as_json:
        print_json(case.summary())
    else:
        print(waiting if case.state == unchanged else _endings(case)[-1])


def _endings(case: Case) -> list[str]:
    lines = []
    for outcome in case.outcomes:
        by = f" by {outcome.by}" if outcome.by and outcome.result != "refused" else ""
        pull = f" ({outcome.pull_request['url']})" if outcome.pull_request else ""
        reason = f": {outcome.reason}" if outcome.reason else ""
        is_removal = case.proposal.claim.is_revocation and outcome.result == "promoted"
        result = "carried out" if is_removal else outcome.result
        ended = f"{outcome.proposal} was {result}{by} on {outcome.at:%Y-%m-%d}"
        lines.append(one_line(ended + pull + reason))
    return lines
