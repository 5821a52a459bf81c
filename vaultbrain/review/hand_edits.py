"""Edits that people make outside our pull requests, and that need no second review."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from vaultbrain.errors import InvalidInput
from vaultbrain.records import layout
from vaultbrain.review import proposals, wording
from vaultbrain.review.decisions import Approved, Decisions, vault_sheet
from vaultbrain.review.forges import Merge, PullRequest
from vaultbrain.review.hosting import Site
from vaultbrain.review.lifecycle import Step, grant
from vaultbrain.review.sheet import SHEETS, Batch, Sheet, batches_of, noted_in
from vaultbrain.review.subjects import Context
from vaultbrain.review.wording import Answer
from vaultbrain.store.commits import STAGE_TRAILER

_RECENT_COMMITS = 500
_LONGEST_REBASE = 10
_BY_THE_CURATOR = ("--first-parent", f"--grep=^{STAGE_TRAILER}: ")
_BY_PEOPLE = (*_BY_THE_CURATOR, "--invert-grep", "--reverse")


def in_the_vault(context: Context) -> Iterator[Step]:
    """Approve what an approver merged in an ordinary pull request, and answer any other line."""
    site = context.site
    if context.policy.mode != "team" or not site.expects_forge:
        return
    if not (edits := _hand_commits(site, context.listing.folder, SHEETS)):
        return
    cases = proposals.all_cases(context.draft)
    granted = {(case.claim.subject, case.claim.evidence.get("commit")) for case in cases}
    batches = [batch for batch in batches_of(cases) if not batch.sheet.file]
    settled = {batch.read_from["commit"] for batch in batches if batch.read_from}
    merge_of = cache(partial(_merge_of, site))
    # If the forge fails, these stay unsettled, so that no unread line is written over.
    held = {path for _, path in edits} - context.unsettled
    context.unsettled |= held
    for commit, path in (edit for edit in edits if edit[0] not in settled):
        asked, answers = _read_edit(context, commit, path)
        asked = [line for line in asked if (line.claim.subject, commit) not in granted]
        # An edit of a record's own file gets no answer: it is proposed instead.
        may_answer = layout.within(path, SHEETS) and not _was_rewritten(site, commit, path)
        if not (asked or (may_answer and answers)):
            continue
        if (merge := merge_of(commit)) and _is_ours(site, batches, merge.pull):
            continue
        try:
            facts = _approving(site, merge).facts(read_from={"file": path, "commit": commit})
        except InvalidInput as refusal:
            answers += [line.answer(str(refusal)) for line in asked]
        else:
            for claim, _, _ in asked:
                marked = replace(claim, evidence={**claim.evidence, "commit": commit})
                yield grant(context, marked, **facts)
        if may_answer:
            yield from _answer(site, merge, commit, path, answers)
    context.unsettled -= held


def _answer(
    site: Site, merge: Merge | None, commit: str, path: str, found: list[Answer]
) -> Iterator[Step]:
    """Warn of the lines with no effect, and comment on them, unless they were mended since."""
    lines, now = site.lines_at(commit, path), site.lines_at(site.tree.commit, path)
    found = [each for each in found if "line" not in each or lines[each["line"] - 1] in now]
    for answer in found:
        yield Step(f"{path} at {commit[:8]}: {wording.told(answer, lines)}", warning=True)
    if found and merge:
        site.forge.comment_once(merge.pull.number, wording.on_lines(Sheet(""), found, lines))


def _was_rewritten(site: Site, commit: str, path: str) -> bool:
    """Whether the curator has written the file since, and so has answered this commit."""
    since = f"{commit}..{site.tree.commit}"
    return bool(site.repo.text("rev-list", "-1", *_BY_THE_CURATOR, since, "--", path))


def _hand_commits(site: Site, *folders: str) -> list[tuple[str, str]]:
    """Each recent commit of a person's with each file that it changed there, oldest first."""
    head = site.tree.commit
    oldest = site.repo.resolve(f"{head}~{_RECENT_COMMITS}")
    span = f"{oldest}..{head}" if oldest else head
    modified = ("-m", "--name-only", "--no-renames", "--diff-filter=AM", "--format=%x00%H")
    listed = site.repo.text("log", *_BY_PEOPLE, *modified, span, "--", *folders)
    entries = [entry.split() for entry in listed.split("\0")[1:]]
    return [(commit, path) for commit, *paths in entries for path in paths]


def _read_edit(context: Context, commit: str, path: str) -> tuple[list[Approved], list[Answer]]:
    site, parent = context.site, f"{commit}^"
    if not layout.within(path, SHEETS):
        before, after = site.file_at(parent, path), site.file_at(commit, path)
        claim = context.listing.edited(context, path, before, after)
        return [Approved(claim)] if claim else [], []
    if not (sheet := vault_sheet(context, path)):
        return [], []
    made, day = Decisions(context, sheet), site.repo.text("log", "-1", "--format=%as", commit)
    made.read_commit(site.lines_at(parent, path), site.lines_at(commit, path), day)
    return made.approved, made.answers


def _merge_of(site: Site, commit: str) -> Merge | None:
    if not site.has_forge:
        return None
    # Of a rebase, some forges know only the last commit.
    later = site.repo.text("rev-list", *_BY_PEOPLE, f"{commit}..{site.tree.commit}")
    pulls = map(site.forge.merged_with, [commit, *later.split()[:_LONGEST_REBASE]])
    merge = site.landed(pull) if (pull := next(filter(None, pulls), None)) else None
    return merge if merge and commit in site.brought_by(merge) else None


def _is_ours(site: Site, batches: list[Batch], pull: PullRequest) -> bool:
    """Whether it is a batch's. A person may have replaced the description that says so."""
    if noted_in(pull.body) or pull.number in (batch.pull_number for batch in batches):
        return True
    waiting = (site.find(batch.branch) for batch in batches if batch.waiting)
    return any(each and each.number == pull.number for each in waiting)


def _approving(site: Site, merge: Merge | None) -> Merge:
    """Raises InvalidInput, with the reason, unless an approver merged it."""
    if not merge:
        raise InvalidInput("it came by no merged pull request")
    before = site.check_merge(site, merge, lambda path: path != layout.POLICY)
    if before.approval_signers or site.policy.approval_signers:
        raise InvalidInput("approvals must be signed, and an ordinary pull request cannot be")
    return merge


def project_sheets(context: Context) -> list[Sheet]:
    """Those in which the vault follows hand edits."""
    if context.policy.review_in != "project" or context.policy.approval_signers:
        return []
    asked = (case.claim.sheet for case in proposals.ended_cases(context.draft, "promoted"))
    return sorted({Sheet(**on) for on in asked if on.get("file") == context.policy.review_file})


def in_a_project(context: Context, sheet: Sheet) -> Iterator[Step]:
    """Follow later edits of the lines that were approved there: agents read those already."""
    host, listing = context.site.of(sheet), context.listing
    if not (there := context.site.lines_on(sheet)):
        return  # The block is gone or was moved, which must not pass for a verdict on each rule.
    for key in listing.outdated(context, sheet, there):
        yield Step(
            f"{sheet.file} in {sheet.project} still has {key} as it was before it was changed or "
            "removed in the vault. The next pull request there mends the line, or you can",
            warning=True,
        )
    made = Decisions(context, sheet)
    made.read_later_edits()
    source = {"file": host.path_of(sheet), "commit": host.tree.commit, "project": sheet.project}
    reason = f"it was edited by hand in {sheet.file}"
    for line in made.approved:
        claim = line.claim
        if claim.is_revocation or not listing.needs_approver(made.in_force[claim.subject], claim):
            yield grant(context, claim, reason=reason, read_from=source)
        else:
            made.answers.append(line.answer("only a reviewed change may alter a guard"))
    for answer in made.answers:
        yield Step(f"{sheet.file} in {sheet.project}: {wording.told(answer)}", warning=True)
