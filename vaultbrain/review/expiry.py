"""A proposal expires only after a person could have seen it.

A pull request's description ends in a comment that says which proposals it shows, and since when.
It is written only once they are on show, and so costs the vault no commit.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from vaultbrain.records import clock
from vaultbrain.review import steps, verdict
from vaultbrain.review.model import Outcome, Proposal
from vaultbrain.review.steps import Step
from vaultbrain.review.subject import Desk

if TYPE_CHECKING:
    from vaultbrain.review.forges.base import PullRequest

_NOTE = re.compile(r"^<!-- vaultbrain shows (.*) -->\s*$", re.MULTILINE)
_ENTRY = re.compile(r"(p-[0-9a-f]{24})=(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)")


def note(proposals: Iterable[Proposal], earlier_body: str, now: datetime) -> str:
    since, stamp = shown_in(earlier_body), clock.stamp(now.replace(microsecond=0))
    entries = " ".join(f"{each.id}={since.get(each.id, stamp)}" for each in proposals)
    return f"<!-- vaultbrain shows {entries} -->"


def shown_in(body: str) -> dict[str, str]:
    return dict(_ENTRY.findall("".join(_NOTE.findall(body)[-1:])))


def expire_or_renew(desk: Desk, proposal: Proposal, pull: PullRequest | None) -> Iterator[Step]:
    """End a proposal that is past its date. It must have been on show for half of its life."""
    halfway = clock.stamp(proposal.created + (proposal.expires - proposal.created) / 2)
    shown = shown_in(pull.body) if pull else {}
    if pull and (not shown or shown.get(proposal.id, "never") <= halfway):
        lapsed = verdict.lapse(desk, proposal) or ""
        yield steps.conclude(desk, Outcome(proposal.id, "expired", desk.now, lapsed))
    else:
        reason = "it ran out before a reviewer had time to see it"
        yield from steps.ask_again(desk, [(proposal, reason)], batch=proposal.batch)
