"""Take an assessed candidate to review, from a solo vault or a team member's clone."""

from dataclasses import dataclass, field

from vaultbrain.errors import VaultError
from vaultbrain.operations.review import Clerk
from vaultbrain.store.location import Location
from vaultbrain.team.sync import sync


@dataclass
class Asked:
    """`proposal` is None while the request waits for the team's curator."""

    proposal: str | None
    next_step: str
    warnings: list[str] = field(default_factory=list)


def ask_for_review(location: Location, candidate_id: str) -> Asked:
    clerk = Clerk(location)
    if (proposal := clerk.propose(candidate_id, None, checked=True)) is None:
        return _send_to_curator(clerk)
    published = [line for report in clerk.reports for line in report.published]
    warnings = dict.fromkeys(warning for report in clerk.reports for warning in report.warnings)
    step = "; ".join([*published, f"read it with `vaultbrain review show {proposal.id}`"])
    if not published:
        step += ", then `review approve` or `review decline` it"
    return Asked(proposal.id, step, list(warnings))


def _send_to_curator(clerk: Clerk) -> Asked:
    try:
        sync(clerk.location, clerk.now)
    except VaultError as error:
        later = "run `vaultbrain sync`; the curator then opens the pull request"
        return Asked(None, later, [f"recorded, but not sent: {error}"])
    return Asked(None, "sent to the team's curator, whose next run opens the pull request")
