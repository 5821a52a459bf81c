"""What stands certified for one exact scope, and how that is shown.

Assertions never change, so whether one is stale, superseded or revoked is worked out when read.
"""

import copy
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import certify
from vaultbrain.experience.archive import (
    Archive,
    Kind,
    LiveArchive,
    Record,
    Scope,
    checked,
    describe_scope,
    opened,
    path_of,
)
from vaultbrain.experience.certify import CONTRADICTED, STALE, Chain, whole_chain
from vaultbrain.records import clock, layout
from vaultbrain.records.digest import canonical, digest, is_forgotten, shown
from vaultbrain.records.policy import Policy
from vaultbrain.records.text import for_agents
from vaultbrain.store.reader import Reader

BROKEN, REVOKED = "broken", "revoked"
MOST_ENTRIES = 100
View = dict[str, Any]
VERBS = {"success": "This worked", "failure": "This failed"}
_ADVICE_CHARACTERS = 2500
_ADVICE_OPENING = "Certified experience about a file in this work, approved by a person:"


class AssertionState(NamedTuple):
    """`reason` says why the assertion is out of snapshots, and is None while it is in them."""

    assertion: Record
    chain: Chain | None
    state: str
    reason: str | None = None


def assertion_states(
    archive: Archive, now: datetime, days: int, scope: Scope | None = None
) -> list[AssertionState]:
    """Newest first, so that a bound drops the oldest."""
    assertions = [a for a in archive.every(Kind.ASSERTION) if scope in (None, a["scope"])]
    assertions.sort(key=lambda a: (clock.order(a["validity"]["from"]), a["id"]), reverse=True)
    found = [_own_state(archive, assertion, now, days) for assertion in assertions]
    # What a person replaced stays replaced when its successor ages; only revoking undoes that.
    successors = {
        target: each.assertion["id"]
        for each in found
        if each.state not in (BROKEN, REVOKED)
        for target in each.assertion["supersedes"]
    }
    for at, each in enumerate(found):
        if (newer := successors.get(each.assertion["id"])) and each.state not in (BROKEN, REVOKED):
            found[at] = each._replace(state="superseded", reason=f"{newer} supersedes it")
    return found


def _expiry(assertion: Record, days: int) -> datetime:
    """A shorter setting applies at once; a longer one cannot outlast what was approved."""
    ends = [clock.parse(cited["at"]) + timedelta(days=days) for cited in assertion["evidence"]]
    return min(*ends, clock.parse(assertion["validity"]["until"]))


def _own_state(archive: Archive, assertion: Record, now: datetime, days: int) -> AssertionState:
    try:
        chain = whole_chain(archive, assertion)
    except InvalidInput as error:
        return AssertionState(assertion, None, BROKEN, str(error))
    if archive.tree.read(layout.outcome_path(chain.proposal.id, "revoked")) is not None:
        return AssertionState(assertion, chain, REVOKED, "its promotion was revoked")
    if is_forgotten(assertion["text"]["strategy"]):
        return AssertionState(assertion, chain, "forgotten", "its strategy was forgotten")
    for receipt in (archive.find(cited["id"]) for cited in assertion["evidence"]):
        if archive.is_retracted(receipt):
            return AssertionState(assertion, chain, "retracted", f"{receipt['id']} was retracted")
        if reason := archive.contradiction(receipt):
            return AssertionState(assertion, chain, CONTRADICTED, reason)
    if now > (end := _expiry(assertion, days)):
        return AssertionState(assertion, chain, STALE, f"its evidence ran out on {end:%Y-%m-%d}")
    return AssertionState(assertion, chain, _entry(assertion)["state"])


def take(
    archive: Archive, scope: Scope, now: datetime, policy: Policy, limit: int | None = None
) -> Record:
    """Return a scope's snapshot. It holds no time or commit, so every clone gets the same id."""
    limit = min(policy.snapshot_limit, MOST_ENTRIES) if limit is None else limit
    if type(limit) is not int or not 1 <= limit <= MOST_ENTRIES:
        raise InvalidInput(f"a snapshot's limit must be a whole number from 1 to {MOST_ENTRIES}")
    # An assertion with no chain was never part of the state.
    found = [s for s in assertion_states(archive, now, policy.evidence_days, scope) if s.chain]
    certified = [each.assertion for each in found if each.reason is None]
    fields = {
        "scope": dict(scope),
        "state_hash": digest([scope, [[each.assertion["id"], each.state] for each in found]]),
        "limit": limit,
        "omitted": max(0, len(certified) - limit),
        "advisory_only": True,
        "assertions": [_entry(assertion) for assertion in certified[:limit]],
    }
    return Kind.SNAPSHOT.build(fields)


def listed_assertions(archive: Archive, snapshot: Record) -> list[Record]:
    """Return what a snapshot lists, or raise InvalidInput if any of it was never certified."""
    assertions = [archive.get(Kind.ASSERTION, entry["id"]) for entry in snapshot["assertions"]]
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


def snapshot(reader: Reader, scope: Scope, limit: int | None = None, *, keep: bool = True) -> View:
    """With `keep`, a new snapshot is recorded, so that its id can be looked up later."""
    with opened(reader) as archive:
        taken = take(archive, scope, reader.now, reader.policy, limit)
        if keep:
            listed = listed_assertions(archive, taken)
            project = listed[0]["provenance"]["project"] if listed else scope["domain"]
            archive.keep(str(project), taken)
        return _snapshot_view(archive, taken)


def as_recorded(reader: Reader, given: Mapping[str, Any] | str) -> View:
    """Return the vault's own view of a snapshot, so that an edited copy adds nothing to a plan."""
    named = given.get("id") if isinstance(given, Mapping) else given
    if not isinstance(named, str):
        raise InvalidInput("give a snapshot, or a snapshot's id")
    with opened(reader) as archive:
        if isinstance(given, str) or archive.holds(named):
            return _snapshot_view(archive, archive.get(Kind.SNAPSHOT, named))
        # The policy kept it from being recorded. Its id still vouches for its content.
        try:
            listed = [archive.get(Kind.ASSERTION, each["id"]) for each in given["assertions"]]
            return _snapshot_view(archive, checked({**given, "assertions": [*map(_entry, listed)]}))
        except (KeyError, TypeError, InvalidInput):
            raise InvalidInput("this is no snapshot as the vault gave it; take it again") from None


def assertions(reader: Reader) -> list[View]:
    with opened(reader) as archive:
        return list(map(_assertion_view, assertion_states(archive, reader.now, archive.days)))


def scopes(reader: Reader) -> list[View]:
    """Return the scopes that hold a certified assertion now."""
    found = {canonical(a["scope"]): a["scope"] for a in assertions(reader) if a["reason"] is None}
    return [found[key] for key in sorted(found)]


def current_advice(reader: Reader) -> tuple[list[dict[str, Any]], float]:
    """Return what hooks may give, newest first, and for how many seconds none of it goes stale."""
    advice: dict[tuple[str, str], dict[str, Any]] = {}
    with opened(reader) as archive:
        found = assertion_states(archive, reader.now, archive.days)
        certified = [each.assertion for each in found if each.reason is None]
        for assertion in certified:
            scope, project = assertion["scope"], assertion["provenance"]["project"]
            if (key := (project, digest(scope))) not in advice:
                taken = take(archive, scope, reader.now, reader.policy)
                lines = snapshot_lines(_snapshot_view(archive, taken), _ADVICE_CHARACTERS)
                advice[key] = {"project": project, "scope": key[1], "actor": scope["actor"]}
                advice[key] |= {"text": "\n".join([_ADVICE_OPENING, *lines]), "files": []}
            receipt = archive.find(assertion["evidence"][0]["id"])  # All share one subject.
            advice[key]["files"] += [file["path"] for file in receipt.get("files_before", ())]
    left = (_expiry(assertion, archive.days) - reader.now for assertion in certified)
    return list(advice.values()), min(left, default=timedelta(days=1)).total_seconds()


def show(reader: Reader, record_id: str) -> View | None:
    """Return None if the id is not that of an experience record."""
    if Kind.of_id(record_id) is None:
        return None
    with opened(reader) as archive:
        return record_view(archive, archive.find(record_id))


def record_view(archive: LiveArchive, record: Record) -> View:
    """`path` is None until the record is curated."""
    view, kind = copy.deepcopy(record), Kind.of(record)
    view["path"] = path_of(record) if archive.is_filed(record["id"]) else None
    if kind.is_receipt:
        evidence = certify.resolve(archive, record)
        view.update(subject=evidence.subject, outcome=evidence.outcome, reason=evidence.reason)
    elif kind == Kind.ASSESSMENT:
        view["reasons"] = [shown(reason) for reason in view.pop("text")["reasons"]]
    elif kind == Kind.SNAPSHOT:
        view |= _snapshot_view(archive, record)
    elif kind == Kind.ASSERTION:
        found = assertion_states(archive, archive.reader.now, archive.days, record["scope"])
        view |= next(_assertion_view(each) for each in found if each.assertion == record)
    return view


def _snapshot_view(archive: Archive, snapshot: Record) -> View:
    """The stored snapshot holds ids alone; words and evidence come from the assertions."""
    entries = [_advice(each) for each in listed_assertions(archive, snapshot)]
    return copy.deepcopy(snapshot) | {"assertions": entries}


def _assertion_view(standing: AssertionState) -> View:
    assertion, chain = standing.assertion, standing.chain
    approval = chain and {
        "proposal": chain.proposal.id,
        "by": chain.outcome.by,
        "at": clock.stamp(chain.outcome.at),
        "pull_request": copy.deepcopy(chain.review["pull_request"]),
    }
    return _advice(assertion) | {
        "state": standing.state,
        "path": path_of(assertion),
        "reason": standing.reason,
        "scope": dict(assertion["scope"]),
        "supersedes": list(assertion["supersedes"]),
        "approval": approval,
    }


def _advice(assertion: Record) -> View:
    return {
        "id": assertion["id"],
        "state": _entry(assertion)["state"],
        "outcome": assertion["certified_outcome"],
        "strategy": shown(assertion["text"]["strategy"]),
        "problem": problem_of(assertion["scope"], assertion["text"]),
        "valid_until": assertion["validity"]["until"],
        "evidence": [dict(cited) for cited in assertion["evidence"]],
    }


def problem_of(scope: Scope, text: Mapping[str, Any]) -> str:
    """The default is not stored, or forgetting one lesson would blank it in its whole scope."""
    return shown(text.get("problem", scope["situation_class"]))


def snapshot_lines(snapshot: Mapping[str, Any], characters: int | None = None) -> list[str]:
    """With `characters`, entries after the first that do not fit in so many are only counted."""
    lines = [f"Snapshot {snapshot['id']} for {for_agents(describe_scope(snapshot['scope']))}"]
    for number, entry in enumerate(snapshot["assertions"]):
        evidence = ", ".join(cited["id"] for cited in entry["evidence"])
        told = [
            f"- {VERBS[entry['outcome']]}: {for_agents(entry['strategy'])}",
            f"  Problem: {for_agents(entry['problem'])}",
            f"  {entry['id']}, valid until {entry['valid_until'][:10]}; evidence: {evidence}",
        ]
        if characters and number and sum(map(len, lines + told)) > characters:
            left = len(snapshot["assertions"]) - number
            lines.append(f"{left} more: `vaultbrain experience snapshot` lists this scope.")
            break
        lines += told
    if snapshot["omitted"]:
        lines.append(f"{snapshot['omitted']} older ones are over the limit of {snapshot['limit']}.")
    if not snapshot["assertions"]:
        return [*lines, "Nothing is certified for exactly this scope."]
    return [*lines, "Advice only: it approves nothing and does not change the plan's tasks."]
