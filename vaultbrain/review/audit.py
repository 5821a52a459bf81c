"""What pre-commit, `validate` and `audit` check about reviews."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import layout, policy_file
from vaultbrain.records.problem import Problem
from vaultbrain.review import approval, cases, chain, forget, model, verdict
from vaultbrain.review.chain import BrokenChain, Promotion
from vaultbrain.review.forges.account import Account
from vaultbrain.review.hosting import Site
from vaultbrain.review.sheets import audit as sheets
from vaultbrain.review.subject import Subjects
from vaultbrain.store.tree import Files, Tree

PROMOTED, REVOKED = ".promoted.json", ".revoked.json"


def change_problems(before: Files, after: Files, paths: Iterable[str]) -> list[Problem]:
    """Review records are written once. After that only `forget` may touch them."""
    found = []
    for path in filter(_is_record, paths):
        old, new = before.read(path), after.read(path)
        if old is not None and old != new and not _may_change(before, after, path):
            fault = "deleted" if new is None else "changed"
            cure = "restore it, and use `vaultbrain review decline` or `revoke` instead"
            found.append(Problem(path, 1, f"a review record was {fault}; {cure}"))
    return found


def chain_problems(tree: Files, paths: Iterable[str]) -> list[Problem]:
    """Records are well formed, and a whole chain is behind each promotion."""
    return faults(paths, lambda path: _check_file(tree, path))


def settlement_problems(tree: Tree, paths: Iterable[str], subjects: Subjects) -> list[Problem]:
    """Judge again, by history and policy, the promotions that this commit records."""
    paths = list(paths)
    revoked = (path for path in paths if path.endswith(REVOKED) and _is_record(path))
    unreviewed = faults(revoked, partial(_check_revocation, tree))
    return _judged(tree, paths, partial(_check_settlement, subjects)) + unreviewed


def online_problems(tree: Tree, subjects: Subjects) -> list[Problem]:
    """Ask the forge whether each promotion's pull request was merged as recorded."""
    return _judged(tree, tree.paths(model.OUTCOMES), partial(_check_online, subjects))


def _is_record(path: str) -> bool:
    folders = (model.PROPOSALS, model.APPROVALS, model.OUTCOMES)
    return any(layout.within(path, f) for f in folders) and not model.is_furniture(path)


def faults(paths: Iterable[str], check: Callable[[str], None]) -> list[Problem]:
    found = []
    for path in paths:
        try:
            check(path)
        except (InvalidInput, BrokenChain) as error:
            cure = "undo the edit; only `vaultbrain review` promotes"
            found.append(Problem(path, 1, f"{error}; {cure}"))
    return found


def _may_change(before: Files, after: Files, path: str) -> bool:
    if layout.within(path, model.APPROVALS):
        return _approval_may_change(before, after, path)
    parse = model.parse_proposal if layout.within(path, model.PROPOSALS) else model.parse_outcome
    try:
        old = parse(path, before.read(path) or b"")
    except InvalidInput:
        return True  # Damage is being mended or removed.
    with suppress(InvalidInput):
        new = parse(path, after.read(path) or b"")
        # A proposal that still parses has the same id, so at most its text was blanked.
        return isinstance(old, model.Proposal) or new in (
            old,
            replace(old, reason=model.FORGOTTEN_REASON),
        )
    return False


def _approval_may_change(before: Files, after: Files, path: str) -> bool:
    name = model.id_in(path)
    if before.read(layout.outcome_path(name, "promoted")) is not None:
        with suppress(BrokenChain):
            return bool(chain.promotion(after, name, even_revoked=True))
        return False
    if before.read(layout.outcome_path(name, "refused")) is None:
        return True  # Not a record yet. If it was edited, settle refuses it and says so.
    with suppress(InvalidInput):
        approval.check(cases.read(after, name).proposal, after.read(path) or b"")
        return True
    return after.read(path) == forget.BLANK_APPROVAL


def _check_file(tree: Files, path: str) -> None:
    if _is_record(path) and (content := tree.read(path)) is not None:
        if layout.within(path, model.PROPOSALS):
            model.parse_proposal(path, content)
        elif layout.within(path, model.OUTCOMES):
            model.parse_outcome(path, content)
        if path.endswith((PROMOTED, REVOKED)):
            chain.promotion(tree, model.id_in(path), even_revoked=True)


def _judged(
    tree: Tree, paths: Iterable[str], check: Callable[[Site, Promotion], None]
) -> list[Problem]:
    promoted = [p for p in paths if p.endswith(PROMOTED) and _is_record(p) and tree.read(p)]
    if not promoted:
        return []
    with Site(tree, policy_file.examine(tree.read(layout.POLICY))[0]) as site:

        def judge(path: str) -> None:
            with suppress(BrokenChain):  # which `chain_problems` reports
                check(site, chain.promotion(tree, model.id_in(path), even_revoked=True))

        return faults(promoted, judge)


def _check_revocation(tree: Tree, path: str) -> None:
    """In format 1 a member could revoke alone."""
    policy = policy_file.examine(tree.read(layout.POLICY))[0]
    if policy.mode == "team" and policy.format > 1:
        approved = (each.proposal.claim for each in chain.standing(tree, model.REVOCATION))
        if not any(model.id_in(path) in claim.evidence["changes"] for claim in approved):
            raise InvalidInput("in a team, a revocation needs an approval, and this has none")


def _check_settlement(subjects: Subjects, site: Site, promotion: Promotion) -> None:
    proposal, outcome = promotion.proposal, promotion.outcome
    if local := approval.check(proposal, site.tree.read(proposal.approval_path) or b""):
        verdict.check_local(site.policy, proposal, local)
        return None
    if outcome.read_from:
        return sheets.check_offline(site, subjects, promotion)
    # The merge is found by what it did, since purging history changes every hash.
    merger_id = (outcome.pull_request or {}).get("merger_id") or 0
    fault = InvalidInput("no commit added the approval and nothing else")
    for commit in site.landings(proposal.approval_path):
        if site.changed_by(commit) == [proposal.approval_path]:
            try:
                before = site.policy_at(f"{commit}^")
                verdict.check_merger(before, Account(merger_id, outcome.by or "", False))
                return verdict.check_signature(before, proposal, outcome.signature)
            except InvalidInput as error:
                fault = error
    raise fault


def _check_online(subjects: Subjects, site: Site, promotion: Promotion) -> None:
    recorded, is_read = promotion.outcome.pull_request, promotion.outcome.read_from
    venue = sheets.venue_of(site, promotion)
    if not recorded:
        return sheets.check_online(venue, subjects, promotion, None) if is_read else None
    if (forge := venue.forge) is None:
        raise VaultError("there is no forge to ask; check the remote, and `forge` in the policy")
    number = recorded["number"]
    merge = forge.merge(number)
    if merge is None or merge.was_pushed:
        raise InvalidInput(f"the forge has no merged pull request {number}")
    if not merge.merger or merge.merger.is_bot or merge.merger.id != recorded.get("merger_id"):
        raise InvalidInput(f"pull request {number} was not merged by the person recorded")
    if is_read:
        return sheets.check_online(venue, subjects, promotion, (forge, merge))
    if merge.files != (promotion.proposal.approval_path,):
        raise InvalidInput(f"pull request {number} did not add just this approval")
    return None
