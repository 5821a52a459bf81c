"""Review's part of a heartbeat: settle, propose, and after the push, publish.

`settle_all` and `propose_all` yield each step once its changes are in the draft, to be one commit.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import NamedTuple

from vaultbrain.errors import VaultError
from vaultbrain.records import actions
from vaultbrain.records.digest import shown
from vaultbrain.records.events import Event
from vaultbrain.records.policy import Policy
from vaultbrain.review import HELD_UP, hand_edits, lifecycle, proposals, publish, settle
from vaultbrain.review.decisions import CONFLICT_MARKER
from vaultbrain.review.hosting import Site
from vaultbrain.review.lifecycle import Step
from vaultbrain.review.proposals import Claim
from vaultbrain.review.sheet import SHEETS, identify, items, open_batches, put, singles_of
from vaultbrain.review.subjects import Context, Subjects
from vaultbrain.review.wording import defused
from vaultbrain.store.tree import Draft, Tree


class Request(NamedTuple):
    """What a person asks of the curator. It is an event, since members cannot commit to main."""

    verb: str
    name: str
    reach: str
    by: str
    reason: str

    def failed(self, error: VaultError) -> Step:
        return Step(f"Cannot {self.verb} {self.name}: {error}", warning=True)


def settle_all(context: Context, events: Sequence[Event] = ()) -> Iterator[Step]:
    yield from _withdraw_voided(context, events)
    with Site(context.draft.base, context.policy) as site:
        for name, steps in _pending(context, site):
            try:
                yield from steps
            except VaultError as error:
                yield _trouble(site, error, f"{name} stays pending")
    # After the merges, so that a member's request cannot get in ahead of an approver's decision.
    endings = {"decline": lifecycle.declining}
    if context.policy.mode != "team":  # In a team, a revocation is proposed like anything else.
        endings["revoke"] = lifecycle.revoking
    for request in _requests(events, endings):
        try:
            name = proposals.find_case(context.draft, request.name).proposal.id
            outcome = endings[request.verb](context, name, request.by, request.reason)
            yield lifecycle.conclude(context, outcome)
        except VaultError as error:
            yield request.failed(error)


def propose_all(context: Context, events: Sequence[Event] = ()) -> Iterator[Step]:
    opening = frozenset(request.name for request in _requests(events, ["open"]))
    context = replace(context, opening=opening)
    verbs = ["propose", "revoke"] if context.policy.mode == "team" else ["propose"]
    for request in _requests(events, verbs):
        try:
            claim = _requested(context, request)
            if not lifecycle.open_for(context, claim):
                yield lifecycle.announce(context, lifecycle.propose(context, claim))
        except VaultError as error:
            yield request.failed(error)
    for proposal in lifecycle.propose_due(context):
        yield lifecycle.announce(context, proposal)
    yield from _rewrite_sheets(context)


def publish_all(tree: Tree, policy: Policy, now: datetime, subjects: Subjects) -> list[Step]:
    """Open, explain and close pull requests. One that is stuck holds up no other."""
    steps, context = [], Context(Draft(tree), policy, now, subjects)
    with Site(tree, policy) as site:
        try:
            for batch in publish.due(site, now):
                try:
                    if done := publish.publish(context, site, batch):
                        steps.append(Step(done))
                except VaultError as error:
                    steps.append(_trouble(site, error))
        except VaultError as error:
            steps.append(_trouble(site, error))
    return list(dict.fromkeys(steps))


def _withdraw_voided(context: Context, events: Sequence[Event]) -> Iterator[Step]:
    voided: dict[str, str] = {}
    for subject in context.subjects:
        voided |= subject.voided_by(events)
    for case in proposals.open_cases(context.draft):
        claim = case.proposal.claim
        if (reason := voided.get(claim.subject)) and not claim.is_revocation:
            yield lifecycle.end(context, case.proposal, "withdrawn", reason)


def _pending(context: Context, site: Site) -> Iterator[tuple[str, Iterator[Step]]]:
    """All that is undecided: what a warning would call it, and the steps that settle it.

    Each is listed only once those before it are settled, since they may have ended it.
    """
    for name, path in settle.unjudged_approvals(context.draft).items():
        yield name, settle.settle_approval(context, site, name, path)
    for single in singles_of(proposals.open_cases(context.draft)):
        if context.draft.read(single.waiting[0].approval_path) is None:
            yield single.id, settle.settle_batch(context, site, single)
    yield "An edit in the vault", hand_edits.in_the_vault(context, site)
    yield "A reopened pull request", settle.take_up_again(context, site)
    for batch in open_batches(context.draft):
        yield f"The review of {batch.sheet.project}", settle.settle_batch(context, site, batch)
    for sheet in hand_edits.project_sheets(context):
        name = f"Any edit of {sheet.file} in {sheet.project}"
        yield name, hand_edits.in_a_project(context, site, sheet)


def _trouble(site: Site, error: VaultError, what: str = "") -> Step:
    parts = (HELD_UP if site.is_held_up_by(error) else "", what, str(error))
    return Step(": ".join(filter(None, parts)), warning=True)


def _requested(context: Context, request: Request) -> Claim:
    if request.verb == "propose":
        return context.subjects.requested_claim(context, request.name, request.reach or None)
    promoted = proposals.find_case(context.draft, request.name, "promoted").proposal
    return lifecycle.revocation_claim(context, promoted.id, request.reason)


def _requests(events: Sequence[Event], verbs: Collection[str]) -> Iterator[Request]:
    for event in events:
        data = event.get("data")
        if event["action"] == actions.REVIEW and isinstance(data, dict):
            verb, name, reach, by = (
                str(data.get(key) or "") for key in ("request", "name", "reach", "by")
            )
            if verb in verbs:
                yield Request(verb, name, reach, by, reason=shown(event.get("text") or ""))


def _rewrite_sheets(context: Context) -> Iterator[Step]:
    """Make the vault's sheets list what is approved, so that a change shows as a changed line.

    A vault with no forge has no use for them. One that is under review is left alone: a change
    could make its pull request conflict, or erase a merged line before that is read.
    """
    present = set(context.draft.paths(SHEETS))
    batches = {batch.sheet for batch in open_batches(context.draft) if not batch.sheet.file}
    if not present and not (batches and Site(context.draft.base, context.policy).expects_forge):
        return
    sheets = context.listing.sheets(context) | batches
    for sheet in sorted(sheets, key=lambda each: each.project):
        if sheet.path in context.unsettled:
            continue
        content = context.draft.read(sheet.path)
        approved = context.lines(sheet) if content or sheet in batches else {}
        if content is None and not approved:
            continue
        edit = partial(_matching_approvals, approved=approved)
        try:
            rewritten = sheet.edited(content, edit)
        except VaultError:  # It is not UTF-8. All that it should hold is known.
            rewritten = sheet.edited(None, edit)
        if rewritten != content:
            context.draft.write(sheet.path, rewritten)
            yield Step(f"List the approved rules of {defused(sheet.project)}")


def _matching_approvals(lines: list[str], approved: Mapping[str, str]) -> list[str]:
    lines = [line for line in lines if not CONFLICT_MARKER.match(line)]
    found = identify(lines, approved)
    keys = {item: key for key, item in found.items()}
    for item in reversed(items(lines)):
        key = keys.get(item, "")
        if (item.key, item.text) != (key, approved.get(key)):
            lines = put(lines, key, approved.get(key), item)
    for key, line in approved.items():
        if key not in found:
            lines = put(lines, key, line)
    return lines
