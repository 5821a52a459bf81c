"""The state of each assertion today. Assertions never change, so it is worked out when read."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import kinds
from vaultbrain.experience.assessment import CONTRADICTED, STALE, later_rollback
from vaultbrain.experience.certification import Chain, whole_chain
from vaultbrain.experience.index import Archive
from vaultbrain.experience.record import Record
from vaultbrain.experience.scope import Scope
from vaultbrain.records import clock, layout
from vaultbrain.records.digest import is_forgotten

BROKEN, REVOKED, SUPERSEDED = "broken", "revoked", "superseded"
FORGOTTEN, RETRACTED = "forgotten", "retracted"


@dataclass(frozen=True)
class Standing:
    """`reason` says why the assertion is out of snapshots, and is None while it is in them."""

    assertion: Record
    chain: Chain | None
    state: str
    reason: str | None = None


def standings(
    archive: Archive, now: datetime, days: int, scope: Scope | None = None
) -> list[Standing]:
    """Newest first, so that a bound drops the oldest."""
    assertions = [a for a in archive.every(kinds.ASSERTION) if scope in (None, a["scope"])]
    assertions.sort(key=lambda a: (clock.order(a["validity"]["from"]), a["id"]), reverse=True)
    found = [_on_its_own(archive, assertion, now, days) for assertion in assertions]
    # What a person replaced stays replaced when its successor ages; only revoking undoes that.
    successors = {
        target: each.assertion["id"]
        for each in found
        if each.state not in (BROKEN, REVOKED)
        for target in each.assertion["supersedes"]
    }
    return [_unless_superseded(each, successors.get(each.assertion["id"])) for each in found]


def expiry(assertion: Record, days: int) -> datetime:
    """A shorter setting applies at once; a longer one cannot outlast what was approved."""
    ends = [clock.parse(cited["at"]) + timedelta(days=days) for cited in assertion["evidence"]]
    return min(*ends, clock.parse(assertion["validity"]["until"]))


def _unless_superseded(standing: Standing, successor: str | None) -> Standing:
    if successor is None or standing.state in (BROKEN, REVOKED):
        return standing
    return replace(standing, state=SUPERSEDED, reason=f"{successor} supersedes it")


def _on_its_own(archive: Archive, assertion: Record, now: datetime, days: int) -> Standing:
    try:
        chain = whole_chain(archive, assertion)
    except InvalidInput as error:
        return Standing(assertion, None, BROKEN, str(error))
    if archive.tree.read(layout.outcome_path(chain.proposal.id, "revoked")) is not None:
        return Standing(assertion, chain, REVOKED, "its promotion was revoked")
    if is_forgotten(assertion["text"]["strategy"]):
        return Standing(assertion, chain, FORGOTTEN, "its strategy was forgotten")
    state, reason = _lapse(archive, assertion, now, days) or (
        f"certified_{assertion['certified_outcome']}",
        None,
    )
    return Standing(assertion, chain, state, reason)


def _lapse(archive: Archive, assertion: Record, now: datetime, days: int) -> tuple[str, str] | None:
    for cited in assertion["evidence"]:
        if archive.is_retracted(receipt := archive.find(cited["id"])):
            return RETRACTED, f"{receipt['id']} was retracted"
        if rollback := later_rollback(archive, receipt):
            return CONTRADICTED, f"the execution was later rolled back, by {rollback}"
    if now > (end := expiry(assertion, days)):
        return STALE, f"its evidence ran out on {end:%Y-%m-%d}"
    return None
