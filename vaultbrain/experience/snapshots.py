"""What stands certified for one exact scope."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import kinds
from vaultbrain.experience.certification import whole_chain
from vaultbrain.experience.index import Archive
from vaultbrain.experience.record import Record, build
from vaultbrain.experience.scope import Scope
from vaultbrain.experience.validity import Standing, standings
from vaultbrain.records.digest import digest
from vaultbrain.records.policy import Policy

MOST_ENTRIES = 100


def take(
    archive: Archive, scope: Scope, now: datetime, policy: Policy, limit: int | None = None
) -> Record:
    return of_standings(standings(archive, now, policy.evidence_days, scope), scope, policy, limit)


def of_standings(
    known: Iterable[Standing], scope: Scope, policy: Policy, limit: int | None = None
) -> Record:
    """No time, commit or other scope enters it, so one state gives one id on any clone."""
    limit = min(policy.snapshot_limit, MOST_ENTRIES) if limit is None else limit
    if type(limit) is not int or not 1 <= limit <= MOST_ENTRIES:
        raise InvalidInput(
            f"the limit of a snapshot must be a whole number from 1 to {MOST_ENTRIES}"
        )
    # An assertion with no chain was never part of the state.
    found = [each for each in known if each.chain and each.assertion["scope"] == scope]
    certified = [each.assertion for each in found if each.reason is None]
    fields = {
        "scope": dict(scope),
        "state_hash": digest([scope, [[each.assertion["id"], each.state] for each in found]]),
        "limit": limit,
        "omitted": max(0, len(certified) - limit),
        "advisory_only": True,
        "assertions": [_entry(assertion) for assertion in certified[:limit]],
    }
    return build(kinds.SNAPSHOT, fields)


def listed_assertions(archive: Archive, snapshot: Record) -> list[Record]:
    """Return what a snapshot lists, or raise InvalidInput if any of it was never certified."""
    assertions = [archive.get(kinds.ASSERTION, entry["id"]) for entry in snapshot["assertions"]]
    for entry, assertion in zip(snapshot["assertions"], assertions, strict=True):
        whole_chain(archive, assertion)
        if entry != _entry(assertion) or assertion["scope"] != snapshot["scope"]:
            raise InvalidInput(f"the snapshot misstates {assertion['id']}")
    return assertions


def _entry(assertion: Record) -> dict[str, Any]:
    return {
        "id": assertion["id"],
        "state": f"certified_{assertion['certified_outcome']}",
        "evidence": [cited["id"] for cited in assertion["evidence"]],
    }
