"""What pre-commit, `validate` and `audit` check about reviews."""

from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from functools import partial

from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.records import layout, policy_file
from vaultbrain.records.digest import has_forgotten
from vaultbrain.records.policy import Policy
from vaultbrain.review import approval, forget, proposals
from vaultbrain.review.approval import BrokenChain, Promotion, whole_promotion
from vaultbrain.review.forges import Account
from vaultbrain.review.hosting import Site
from vaultbrain.review.sheet import SHEETS, Sheet, items, lines_of
from vaultbrain.review.subjects import Listing, Subjects
from vaultbrain.store.commits import Files, Tree

PROMOTED, REVOKED = ".promoted.json", ".revoked.json"


def change_problems(before: Files, after: Files, paths: Iterable[str]) -> list[Problem]:
    found = []
    for path in filter(_is_record, paths):
        old, new = before.read(path), after.read(path)
        if old not in (None, new) and not forget.may_change(before, after, path):
            fault = "deleted" if new is None else "changed"
            cure = "restore it, and use `vaultbrain review decline` or `revoke` instead"
            found.append(Problem(path, 1, f"a review record was {fault}; {cure}"))
    return found


def chain_problems(tree: Files, paths: Iterable[str]) -> list[Problem]:
    """Records are well formed, and a whole chain is behind each promotion."""
    return faults(filter(_is_record, paths), partial(_check_file, tree))


def settlement_problems(tree: Tree, paths: list[str], subjects: Subjects) -> list[Problem]:
    """Judge again, by history and policy, the promotions that this commit records."""
    revoked = (path for path in paths if path.endswith(REVOKED) and _is_record(path))
    unreviewed = faults(revoked, partial(_check_revocation, tree))
    return _promotion_faults(tree, paths, partial(_check_settlement, subjects.listing)) + unreviewed


def online_problems(tree: Tree, subjects: Subjects, unchecked: list[str]) -> list[Problem]:
    """Ask the forge about each promotion's merge. What it no longer knows goes in `unchecked`."""
    check = partial(_check_online, subjects.listing, unchecked)
    return _promotion_faults(tree, tree.paths(proposals.OUTCOMES), check)


def faults(paths: Iterable[str], check: Callable[[str], None]) -> list[Problem]:
    found = []
    for path in paths:
        try:
            check(path)
        except (InvalidInput, BrokenChain) as error:
            cure = "undo the edit; only `vaultbrain review` promotes"
            found.append(Problem(path, 1, f"{error}; {cure}"))
    return found


def _is_record(path: str) -> bool:
    folders = (proposals.PROPOSALS, proposals.APPROVALS, proposals.OUTCOMES)
    return any(layout.within(path, f) for f in folders) and not proposals.is_placeholder(path)


def _check_file(tree: Files, path: str) -> None:
    if (content := tree.read(path)) is None:
        return
    if layout.within(path, proposals.PROPOSALS):
        proposals.parse_proposal(path, content)
    elif layout.within(path, proposals.OUTCOMES):
        proposals.parse_outcome(path, content)
    if path.endswith((PROMOTED, REVOKED)):
        whole_promotion(tree, proposals.id_in(path), even_revoked=True)


def _promotion_faults(
    tree: Tree, paths: list[str], check: Callable[[Site, Promotion], None]
) -> list[Problem]:
    if not (promoted := [p for p in paths if p.endswith(PROMOTED) and _is_record(p)]):
        return []
    with closing(Site(tree, policy_file.examine(tree.read(layout.POLICY))[0])) as site:

        def judge(path: str) -> None:
            with suppress(BrokenChain):  # which `chain_problems` reports
                check(site, whole_promotion(tree, proposals.id_in(path), even_revoked=True))

        return faults(promoted, judge)


def _check_revocation(tree: Tree, path: str) -> None:
    """In format 1 a member could revoke alone."""
    policy = policy_file.examine(tree.read(layout.POLICY))[0]
    if policy.mode == "team" and policy.format > 1:
        approved = approval.promotions_in_force(tree, proposals.REVOCATION)
        if all(proposals.id_in(path) not in p.claim.evidence["changes"] for p, _ in approved):
            raise InvalidInput("in a team, a revocation needs an approval, and this has none")


def _check_settlement(listing: Listing, site: Site, promotion: Promotion) -> None:
    """A merge is found by what it did, since purging history changes every hash."""
    proposal, outcome = promotion
    claim, source, path = proposal.claim, outcome.read_from, proposal.approval_path
    if local := approval.check(proposal, site.tree.read(path) or b""):
        return approval.check_local(site.policy, proposal, local)
    if source and "project" in source:
        if claim.reach != "project" or claim.sheet.get("project") != source["project"]:
            raise InvalidInput("a project's file approves rules for that project alone")
        if pull := outcome.pull_request:
            return _check_approver(site.policies_since(pull.get("merged_at", "")), promotion)
        if site.policy.review_in != "project" or site.policy.approval_signers or not claim.changes:
            raise InvalidInput("the policy does not let an edit in the project stand for this")
        return None
    if source:
        path, commit = source["file"], source["commit"]
        fault = InvalidInput(f"no commit put these words in {path}")
        commits = [commit] if site.contains(commit) else site.touching(path)
        merges = (c for c in commits if _holds_words(listing, site, promotion, c))
    else:
        fault = InvalidInput("no commit added the approval and nothing else")
        merges = (c for c in site.landings(path) if len(site.repo.changes(f"{c}^", c)) == 1)
    for merge in merges:
        try:
            return _check_approver([site.policy_at(f"{merge}^")], promotion)
        except InvalidInput as error:
            fault = error
    raise fault


def _check_approver(policies: list[Policy], promotion: Promotion) -> None:
    proposal, outcome = promotion
    merger_id = (outcome.pull_request or {}).get("merger_id") or 0
    for policy in policies:
        approval.check_merger(policy, Account(merger_id, outcome.by or "", is_bot=False))
    covers = [proposal.id]
    if outcome.read_from and policies[-1].approval_signers:
        covers = outcome.read_from.get("signed", [])
        if approval.line_hash(proposal.batch, proposal.claim) not in covers:
            raise InvalidInput(approval.UNSIGNED)
    approval.Signed(covers, outcome.signature).check(policies[-1])


def _check_online(listing: Listing, unchecked: list[str], site: Site, promotion: Promotion) -> None:
    proposal, source = promotion.proposal, promotion.outcome.read_from or {}
    host = site.of(Sheet(source["project"], source["file"])) if "project" in source else site
    if recorded := promotion.outcome.pull_request:
        pull, merge = f"pull request {recorded['number']}", host.forge.merge(recorded["number"])
        if merge is None or merge.was_pushed:
            raise InvalidInput(f"the forge has no merged {pull}")
        if merge.merger and (merge.merger.is_bot or merge.merger.id != recorded.get("merger_id")):
            raise InvalidInput(f"{pull} was not merged by the person recorded")
        gone = f"who merged {merge.pull.url} cannot be checked: the account has been deleted"
        if not merge.merger and gone not in unchecked:
            unchecked.append(gone)
        path = source.get("file", proposal.approval_path)
        is_ordinary = source and not proposal.batch  # A person's own may change other files too.
        files = merge.files or host.changed_by(merge)
        if path not in files or (len(files) > 1 and not is_ordinary):
            raise InvalidInput(f"{pull} did not change just {path}")
        is_there = host.contains(merge.commit)
        if not source or (host is site and not is_there):
            return  # If the vault's history was purged, the offline check has found the words.
        is_other = is_there and source["commit"] != merge.commit
        if is_other and source["commit"] not in host.brought_by(merge):
            raise InvalidInput(f"{pull} was merged as another commit")
    if source and not host.contains(source["commit"]):
        raise InvalidInput(f"the default branch does not have the commit {source['commit'][:12]}")
    if source and not _holds_words(listing, host, promotion, source["commit"]):
        raise InvalidInput(f"{source['file']} was not merged with these words")


def _holds_words(listing: Listing, host: Site, promotion: Promotion, commit: str) -> bool:
    """Whether the file that the words were read from has them at this commit."""
    claim, source = promotion.proposal.claim, promotion.outcome.read_from or {}
    if has_forgotten(claim.text):
        return True
    content = host.file_at(commit, path := source["file"])
    if "project" not in source and not layout.within(path, SHEETS):
        return listing.shows(claim, path, content)
    found = items(lines_of(content))
    if claim.is_revocation:
        return all(item.key != claim.subject for item in found)
    return any(i.text == listing.line(claim) or listing.grants(i.text, claim) for i in found)
