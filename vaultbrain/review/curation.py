"""Review's part of a curation run: settle, propose, and after the push, publish.

`settle` and `propose` yield each step once its changes are in the draft, to be one commit.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from vaultbrain.errors import VaultError
from vaultbrain.instincts import promotion as instincts
from vaultbrain.records.forgettable import shown
from vaultbrain.records.markdown import inert
from vaultbrain.records.policy import Policy
from vaultbrain.review import body, cases, registry
from vaultbrain.review import propose as proposing
from vaultbrain.review import publish as publishing
from vaultbrain.review import settle as settling
from vaultbrain.review.hosting import Site
from vaultbrain.review.model import Outcome, Proposal
from vaultbrain.review.subject import Desk
from vaultbrain.store.tree import Tree

REQUEST = "vaultbrain.review"
ENDINGS = {"decline": settling.declining, "revoke": settling.revoking}
VERBS = {
    "promoted": "Promote",
    "refused": "Refuse",
    "declined": "Decline",
    "expired": "Expire",
    "withdrawn": "Withdraw",
    "revoked": "Revoke",
}

Events = Sequence[Mapping[str, Any]]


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
    edited = instincts.edited_in(events)
    for case in cases.open_cases(desk.draft) if edited else ():
        if case.proposal.claim.subject in edited:
            yield conclude(desk, Outcome(case.proposal.id, "withdrawn", desk.now, instincts.EDITED))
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
            claim = registry.requested_claim(desk, request["name"], request["reach"] or None)
            if not proposing.open_for(desk, claim):
                yield announce(proposing.propose(desk, claim))
        except VaultError as error:
            yield Step(f"Cannot propose {request['name']}: {error}", warning=True)
    yield from map(announce, proposing.propose_due(desk))


def publish(tree: Tree, policy: Policy, now: datetime) -> list[Step]:
    """Open, explain and close pull requests. One that is stuck does not hold up the rest."""
    steps = []
    with Site(tree, policy) as site:
        try:
            chores = list(publishing.chores(site, now))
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
        subject += f": {body.title(cases.read(desk.draft, outcome.proposal).proposal)}"
    elif outcome.result != "declined":  # whose reason is a person's words, which may be forgotten
        subject += f": {body.defused(outcome.reason)}"
    facts = [f"By {inert(outcome.by)}."] if outcome.by else []
    if pull := outcome.pull_request:
        merged = f", merged at {pull['merged_at']}" if "merged_at" in pull else ""
        facts.append(f"Pull request {pull['url']}{merged}.")
    return Step(subject, "\n".join([*facts, f"Recorded in {outcome.path}."]))


def announce(proposal: Proposal) -> Step:
    return Step(
        f"Propose {proposal.id}: {body.title(proposal)}",
        f"It has no effect until it is approved, and expires on {proposal.expires:%Y-%m-%d}.",
    )


def _requests(events: Events, *kinds: str) -> Iterator[dict[str, str]]:
    """What team members, who cannot commit to the branch, have asked the curator to do."""
    for event in events:
        data = event.get("data")
        if event["action"] == REQUEST and isinstance(data, dict) and data.get("request") in kinds:
            fields = {key: str(data.get(key) or "") for key in ("request", "name", "reach", "by")}
            yield fields | {"reason": shown(event.get("text") or "")}
