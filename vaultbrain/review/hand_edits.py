"""Edits that people make outside our pull requests, and that need no second review."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout
from vaultbrain.review import approval, decisions, hosting, lifecycle, proposals, wording
from vaultbrain.review.forges.base import Merge, PullRequest
from vaultbrain.review.hosting import Site
from vaultbrain.review.lifecycle import Step
from vaultbrain.review.proposals import Claim, Outcome
from vaultbrain.review.sheet import (
    SHEETS,
    Item,
    Sheet,
    identify,
    items,
    lines_of,
    open_batches,
    texts,
)
from vaultbrain.review.subjects import Context
from vaultbrain.review.wording import Answer
from vaultbrain.store.commits import STAGE_TRAILER

_RECENT_COMMITS = 500
_LONGEST_REBASE = 10
_BY_PEOPLE = ("--first-parent", "--reverse", "--invert-grep", f"--grep=^{STAGE_TRAILER}: ")


def in_the_vault(context: Context, site: Site) -> Iterator[Step]:
    """Approve what an approver merged in an ordinary pull request, and answer any other line."""
    if context.policy.mode != "team" or not site.expects_forge:
        return
    if not (edits := _hand_commits(site, context.listing.folder, SHEETS)):
        return
    granted, batch_commits, batch_pulls = set(), set(), set()
    for case in proposals.all_cases(context.draft):
        claim = case.proposal.claim
        for outcome in case.outcomes:
            if not outcome.read_from:
                continue
            granted.add((claim.subject, claim.evidence.get("commit")))
            if case.proposal.batch:
                batch_commits.add(outcome.read_from["commit"])
                if outcome.pull_request and not claim.sheet.get("file"):
                    batch_pulls.add(outcome.pull_request["number"])
    pull_of = cache(partial(_pull_of, site))
    held = {path for _, path in edits} - context.unsettled
    context.unsettled.update(held)  # In case the forge fails.
    for commit, path in edits:
        if commit in batch_commits:
            continue
        made = _asked_by(context, site, commit, path)
        asked = [line for line in made.approved if (line.claim.subject, commit) not in granted]
        is_news = layout.within(path, SHEETS) and not _was_rewritten(site, commit, path)
        if not (asked or (is_news and made.answers)):
            continue
        pull = pull_of(commit)
        if pull and (pull.number in batch_pulls or _is_of_a_batch(context, site, pull)):
            continue
        try:
            merge = _approving_merge(site, pull)
        except InvalidInput as refusal:
            made.answers += [line.answer(str(refusal)) for line in asked]
        else:
            facts = merge.facts(read_from={"file": path, "commit": commit})
            for _, claim, _ in asked:
                claim = replace(claim, evidence={**claim.evidence, "commit": commit})
                yield lifecycle.grant(context, claim, Outcome("", "promoted", context.now, **facts))
        if is_news:
            yield from _answer(site, pull, commit, path, made.answers)
    context.unsettled.difference_update(held)


def _is_of_a_batch(context: Context, site: Site, pull: PullRequest) -> bool:
    """Of one that is not settled yet. A person may have replaced its description."""
    branches = (batch.branch for batch in open_batches(context.draft) if not batch.sheet.file)
    pulls = (site.forge.find(each, site.branch) for each in branches if site.forge)
    return bool(wording.shown_in(pull.body)) or any(p and p.number == pull.number for p in pulls)


def _was_rewritten(site: Site, commit: str, path: str) -> bool:
    by_curator = ("-1", "--first-parent", f"--grep=^{STAGE_TRAILER}: ")
    return bool(
        site.repo.text("rev-list", *by_curator, f"{commit}..{site.tree.commit}", "--", path)
    )


def _answer(
    site: Site, pull: PullRequest | None, commit: str, path: str, found: list[Answer]
) -> Iterator[Step]:
    """Leave out a line that a later commit has mended."""
    lines, now = (site.lines_at(each, path) for each in (commit, site.tree.commit))
    found = [each for each in found if "line" not in each or lines[each["line"] - 1] in now]
    for answer in found:
        yield Step(f"{path} at {commit[:8]}: {wording.told(answer, lines)}", warning=True)
    if found and pull and site.forge:
        site.forge.comment_once(pull.number, wording.on_lines(Sheet(""), found, lines))


def project_sheets(context: Context) -> list[Sheet]:
    if context.policy.review_in != "project" or context.policy.approval_signers:
        return []
    asked = (case.proposal.claim.sheet for case in proposals.ended_cases(context.draft, "promoted"))
    found = {Sheet.of(each) for each in asked if each.get("file") == context.policy.review_file}
    return sorted(found, key=lambda sheet: sheet.project)


def in_a_project(context: Context, site: Site, sheet: Sheet) -> Iterator[Step]:
    """Follow later edits of the lines that were approved there: agents read those already."""
    host, listing = site.of(sheet), context.listing
    path, approved = host.path_of(sheet), listing.approved(context, sheet)
    if not (there := site.lines_on(sheet)):
        return  # The block is gone or was moved, which must not pass for a verdict on each rule.
    for key in listing.outdated(context, sheet, there):
        yield Step(
            f"{sheet.file} in {sheet.project} still has {key} as it was before it was changed or "
            "removed in the vault. The next pull request there mends the line, or you can",
            warning=True,
        )
    made = decisions.Decisions()
    decisions.read_edits(
        context, sheet, *_edited_since_approval(context, host, sheet, approved), made
    )
    source = {"file": path, "commit": host.tree.commit, "project": sheet.project}
    reason = f"it was edited by hand in {sheet.file}"
    outcome = Outcome("", "promoted", context.now, reason, read_from=source)
    for line in made.approved:
        claim = line.claim
        if claim.is_revocation or not listing.needs_approver(approved[claim.subject], claim):
            yield lifecycle.grant(context, claim, outcome)
        else:
            made.answers.append(line.answer("only a reviewed change may alter a guard"))
    for answer in made.answers:
        yield Step(f"{sheet.file} in {sheet.project}: {wording.told(answer)}", warning=True)


def _edited_since_approval(
    context: Context, host: Site, sheet: Sheet, approved: Mapping[str, Claim]
) -> tuple[dict[str, str], dict[str, Item]]:
    """By record: the edited lines as they were approved, and the lines as they are now.

    A line is not counted as edited if a merge that was refused left it so.
    """
    waiting, refused_merges, approved_in = set(), set(), {}
    for case in proposals.all_cases(context.draft):
        if case.proposal.claim.sheet != sheet.fields():
            continue
        if case.state == "open":
            waiting.add(case.proposal.claim.subject)
        elif source := case.outcomes[0].read_from:
            if case.outcomes[0].result == "refused":
                refused_merges.add(source["commit"])
            elif case.outcomes[0].result == "promoted":
                approved_in[case.proposal.id] = source["commit"]
    known = context.lines(sheet)
    file_at = cache(partial(host.lines_at, path=host.path_of(sheet)))

    @cache
    def items_at(commit: str, approved_at: str) -> dict[str, Item]:
        """A line that stood beside a record's own is no rewording of it, however alike they are."""
        beside = [] if commit == approved_at else items(file_at(approved_at))
        return identify(file_at(commit), known, {item.text for item in beside})

    was, now = {}, {}
    for key, claim in approved.items():
        if key in waiting or not (commit := approved_in.get(claim.evidence["changes"][-1])):
            continue
        if item := items_at(host.tree.commit, commit).get(key):
            now[key] = item
        line = item.text if item else None
        if (merged := texts(items_at(commit, commit)).get(key, known[key])) == line:
            continue
        later = (each for each in refused_merges if host.repo.is_ancestor(commit, each))
        if not any(texts(items_at(each, commit)).get(key) == line for each in later):
            was[key] = merged
    return was, now


def _hand_commits(site: Site, *folders: str) -> list[tuple[str, str]]:
    """Each recent commit of a person's with each file that it changed there, oldest first."""
    head = site.tree.commit
    oldest = site.repo.resolve(f"{head}~{_RECENT_COMMITS}")
    span = f"{oldest}..{head}" if oldest else head
    modified = ("-m", "--name-only", "--no-renames", "--diff-filter=AM", "--format=%x00%H")
    listed = site.repo.text("log", *_BY_PEOPLE, *modified, span, "--", *folders)
    entries = [entry.split() for entry in listed.split("\0")[1:]]
    return [(commit, path) for commit, *paths in entries for path in paths]


def _asked_by(context: Context, site: Site, commit: str, path: str) -> decisions.Decisions:
    listing, made = context.listing, decisions.Decisions()
    before, after = site.file_at(f"{commit}^", path), site.file_at(commit, path)
    if not layout.within(path, SHEETS):
        if claim := listing.edited(context, path, before, after):
            made.approved.append(decisions.Approved(None, claim))
        return made
    if not (sheet := decisions.vault_sheet(context, path)):
        return made
    known, old, new = context.lines(sheet), lines_of(before), lines_of(after)
    was = texts(identify(old, known))
    found = identify(new, was, {item.text for item in items(old)}, by_place=True)
    day = site.repo.text("log", "-1", "--format=%as", commit)
    current = {key: line for key, line in was.items() if known.get(key) == line}
    taken = [item for key, item in found.items() if key in was and key in known]
    taken += [item for item in items(new) if item.text in known.values()]
    decisions.read_edits(context, sheet, current, found, made)
    decisions.read_additions(context, sheet, old, new, taken, day, made)
    return made


def _pull_of(site: Site, commit: str) -> PullRequest | None:
    if not (forge := site.forge):
        return None
    # Of a rebase, some forges know only the last commit.
    later = site.repo.text("rev-list", *_BY_PEOPLE, f"{commit}..{site.tree.commit}")
    pulls = map(forge.merged_with, [commit, *later.split()[:_LONGEST_REBASE]])
    merge = site.landed(pull) if (pull := next(filter(None, pulls), None)) else None
    if not merge:
        return None
    span = f"{hosting.merge_start(site, forge, merge)}..{merge.commit}"
    return pull if commit in site.repo.text("rev-list", "--first-parent", span).split() else None


def _approving_merge(site: Site, pull: PullRequest | None) -> Merge:
    """Raises InvalidInput, with the reason, unless an approver merged it."""
    merge = site.landed(pull) if pull else None
    if not (site.forge and merge) or merge.was_pushed or merge.base != site.branch:
        raise InvalidInput("it came by no merged pull request")
    start = hosting.merge_start(site, site.forge, merge)
    if layout.POLICY in hosting.merged_files(site, merge, start):
        raise InvalidInput(f"the pull request also changed {layout.POLICY}")
    before = site.policy_at(start)
    approval.check_merger(before, merge.merger)
    if before.approval_signers or site.policy.approval_signers:
        raise InvalidInput("approvals must be signed, and an ordinary pull request cannot be")
    return merge
