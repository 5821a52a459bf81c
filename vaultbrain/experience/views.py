"""Records as readers get them: plain JSON that is theirs to change."""

import copy
from collections.abc import Mapping
from typing import Any

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import adapters, kinds
from vaultbrain.experience.index import Archive
from vaultbrain.experience.plain_lines import problem_of
from vaultbrain.experience.record import Record, checked, kind_of, path_of
from vaultbrain.experience.snapshots import listed_assertions
from vaultbrain.experience.validity import Standing
from vaultbrain.records import clock
from vaultbrain.records.forgettable import shown

View = dict[str, Any]


def of_record(archive: Archive, record: Record) -> View:
    """`path` is None until the record is curated."""
    view = copy.deepcopy(record)
    view["path"] = path_of(record) if archive.is_filed(record["id"]) else None
    if kind_of(record) in (kinds.TEST_RECEIPT, kinds.ACTION_RECEIPT):
        evidence = adapters.resolve(archive, record)
        view |= {
            "subject": evidence.subject,
            "outcome": evidence.outcome,
            "reason": evidence.reason,
        }
    elif kind_of(record) == kinds.ASSESSMENT:
        view["reasons"] = [shown(reason) for reason in view.pop("text")["reasons"]]
    elif kind_of(record) == kinds.SNAPSHOT:
        view |= of_snapshot(archive, record)
    return view


def of_snapshot(archive: Archive, snapshot: Record) -> View:
    """The stored snapshot holds ids alone; words and evidence come from the assertions."""
    pairs = zip(snapshot["assertions"], listed_assertions(archive, snapshot), strict=True)
    entries = [_advice(assertion, entry["state"]) for entry, assertion in pairs]
    return copy.deepcopy(snapshot) | {"assertions": entries}


def snapshot_in(view: Mapping[str, Any]) -> Record:
    """Undo `of_snapshot`, and check the result against its id."""
    try:
        entries = [
            {"id": e["id"], "state": e["state"], "evidence": [c["id"] for c in e["evidence"]]}
            for e in view["assertions"]
        ]
        return checked({**view, "assertions": entries})
    except (KeyError, TypeError, InvalidInput):
        raise InvalidInput("this is not a snapshot as the vault gave it; take it again") from None


def of_standing(standing: Standing) -> View:
    assertion, chain = standing.assertion, standing.chain
    approval = chain and {
        "proposal": chain.proposal.id,
        "by": chain.outcome.by,
        "at": clock.stamp(chain.outcome.at),
        "pull_request": copy.deepcopy(chain.review["pull_request"]),
    }
    return _advice(assertion, standing.state) | {
        "path": path_of(assertion),
        "reason": standing.reason,
        "scope": dict(assertion["scope"]),
        "supersedes": list(assertion["supersedes"]),
        "approval": approval,
    }


def _advice(assertion: Record, state: str) -> View:
    return {
        "id": assertion["id"],
        "state": state,
        "outcome": assertion["certified_outcome"],
        "strategy": shown(assertion["text"]["strategy"]),
        "problem": problem_of(assertion["scope"], assertion["text"]),
        "valid_until": assertion["validity"]["until"],
        "evidence": [dict(cited) for cited in assertion["evidence"]],
    }
