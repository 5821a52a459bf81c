"""Review's part of a curation run: settle, propose, and after the push, publish.

`settle` and `propose` yield each step once its changes are in the draft, to be one commit.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from vaultbrain.errors import VaultError
from vaultbrain.records import actions
from vaultbrain.records.events import Event
from vaultbrain.records.forgettable import shown
from vaultbrain.records.markdown import inert
from vaultbrain.records.policy import Policy
from vaultbrain.review import body, cases
from vaultbrain.review import propose as proposing
from vaultbrain.review import publish as publishing
from vaultbrain.review import settle as settling
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Outcome, Proposal
from vaultbrain.review.subject import Desk, Subjects
from vaultbrain.store.tree import Tree

ENDINGS = {"decline": settling.declining, "revoke": settling.revoking}
VERBS = {
    "promoted": "Promote",
    "refused": "Refuse",
    "declined": "Decline",
    "expired": "Expire",
    "withdrawn": "Withdraw",
    "revoked": "Revoke",
}

Events = Sequence[Event]


class Step(NamedTuple):
    """A commit's subject and body; or, as a warning, something that changed nothing."""

    subject: str
    body: str = ""
    warning: bool = False


def settle(desk: Desk, events: Events = ()) -> Iterator[Step]:
    for request in _requests(events, *ENDINGS):
        try:
            ending = ENDINGS[request["request"]]
            name = cases.find(desk.draft, request["name"]).proposal.id
            yield conclude(desk, ending(desk, name, request["by"], request["reason"]))
        except VaultError as error:
            yield Step(f"Cannot {request['request']} {request['name']}: {error}", warning=True)
    voided = {name: why for kind in desk.subjects for name, why in kind.voided_by(events).items()}
    for case in cases.open_cases(desk.draft) if voided else ():
        if reason := voided.get(case.proposal.claim.subject):
            yield conclude(desk, Outcome(case.proposal.id, "withdrawn", desk.now, reason))
    with Site(desk.draft.base, desk.policy) as site:
        for name, decide in settling.pending(desk, site):
            try:
                outcome = decide()
            except VaultError as error:
                yield Step(f"{name} stays pending: {error}", warning=True)
                continue
            if outcome:
                yield conclude(desk, outcome)


def propose(desk: Desk, events: Events = ()) -> Iterator[Step]:
    for request in _requests(events, "propose"):
        try:
            claim = desk.subjects.requested_claim(desk, request["name"], request["reach"] or None)
            if not proposing.open_for(desk, claim):
                yield announce(desk, proposing.propose(desk, claim))
        except VaultError as error:
            yield Step(f"Cannot propose {request['name']}: {error}", warning=True)
    yield from (announce(desk, proposal) for proposal in proposing.propose_due(desk))


def publish(tree: Tree, policy: Policy, now: datetime, subjects: Subjects) -> list[Step]:
    """Open, explain and close pull requests. One that is stuck does not hold up the rest."""
    steps = []
    with Site(tree, policy) as site:
        try:
            chores = list(publishing.chores(site, subjects, now))
        except VaultError as error:
            return [Step(str(error), warning=True)]
        for chore in chores:
            try:
                if done := chore():
                    steps.append(Step(done))
            except VaultError as error:
                steps.append(Step(str(error), warning=True))
    return list(dict.fromkeys(steps))


def conclude(desk: Desk, outcome: Outcome) -> Step:
    """Record an outcome with its effect, and word the commit."""
    settling.record(desk, outcome)
    subject = f"{VERBS[outcome.result]} {outcome.proposal}"
    if outcome.result in ("promoted", "revoked"):
        proposal = cases.read(desk.draft, outcome.proposal).proposal
        subject += f": {body.title(desk.subjects.brief(proposal))}"
    elif outcome.result != "declined":  # whose reason is a person's words, which may be forgotten
        subject += f": {body.defused(outcome.reason)}"
    facts = [f"By {inert(outcome.by)}."] if outcome.by else []
    if pull := outcome.pull_request:
        merged = f", merged at {pull['merged_at']}" if "merged_at" in pull else ""
        facts.append(f"Pull request {pull['url']}{merged}.")
    return Step(subject, "\n".join([*facts, f"Recorded in {outcome.path}."]))


def announce(desk: Desk, proposal: Proposal) -> Step:
    return Step(
        f"Propose {proposal.id}: {body.title(desk.subjects.brief(proposal))}",
        f"It has no effect until it is approved, and expires on {proposal.expires:%Y-%m-%d}.",
    )


def _requests(events: Events, *kinds: str) -> Iterator[dict[str, str]]:
    """What team members, who cannot commit to the branch, have asked the curator to do."""
    for event in events:
        data = event.get("data")
        if (
            event["action"] == actions.REVIEW
            and isinstance(data, dict)
            and data.get("request") in kinds
        ):
            fields = {key: str(data.get(key) or "") for key in ("request", "name", "reach", "by")}
            yield fields | {"reason": shown(event.get("text") or "")}
