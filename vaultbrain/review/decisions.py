"""What a reviewer decided, read from a sheet before and after their pull request, and signed."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from vaultbrain.errors import InvalidInput, Problem, VaultError
from vaultbrain.records import clock, marked_block
from vaultbrain.records.digest import as_digests, digest
from vaultbrain.records.redaction import redact
from vaultbrain.review import approval, wording
from vaultbrain.review.forges.base import PullRequest
from vaultbrain.review.hosting import Site
from vaultbrain.review.proposals import Claim, Proposal
from vaultbrain.review.sheet import (
    Batch,
    Item,
    Sheet,
    identify,
    items,
    lines_of,
    open_batches,
    put,
    stray_lines,
    texts,
    twin,
)
from vaultbrain.review.subjects import Context
from vaultbrain.review.wording import Answer

NEVER_SHOWN = "its pull request ended before it was shown there"
NOT_UNDERSTOOD = "it could not be understood"
_CONFLICT = "it holds a conflict marker; keep one side, and take the markers out"
CONFLICT_MARKER = re.compile(r"(?:^| )(?:<{7}|={7}|>{7}|\|{7})(?: |$)")
_LINE_HASH = re.compile(r"\bl-[0-9a-f]{24}\b")


class Approved(NamedTuple):
    """What one line approves. `asked` is None if the reviewer wrote or changed it unasked."""

    asked: Proposal | None
    claim: Claim
    item: Item | None = None

    def answer(self, reason: str) -> Answer:
        if self.item and not self.claim.is_revocation:
            return Answer(line=self.item.start + 1, reason=reason)
        return Answer(rule=self.claim.subject, reason=reason)


@dataclass
class Decisions:
    approved: list[Approved] = field(default_factory=list)
    declined: list[Proposal] = field(default_factory=list)
    undecided: list[tuple[Proposal, str]] = field(default_factory=list)
    """To be asked again, each with the reason."""
    answers: list[Answer] = field(default_factory=list)

    def misread(self, item: Item, error: object) -> None:
        self.answers.append(Answer(line=item.start + 1, reason=f"{NOT_UNDERSTOOD}: {error}"))


def proposed(
    context: Context, lines: Sequence[str], known: Mapping[str, str], asked: Iterable[Proposal]
) -> list[str]:
    """Write proposals on a sheet. A rival takes the place of the `known` line that it would end."""
    lines, claims = list(lines), [proposal.claim for proposal in asked]
    displaced = {claim.rival: claim.subject for claim in claims if claim.rival}
    for claim in sorted(claims, key=lambda claim: claim.is_revocation):
        key, text = claim.subject, context.line(claim)
        found = identify(lines, known)
        edits = [(found.get(key) or twin(lines, text), text)]
        if text and (old := found.get(displaced.get(key, ""))):
            edits = [(old, text), (edits[0][0], None)]
        # From the bottom up, so that one edit does not move the place of the other.
        for place, line in sorted(edits, key=lambda edit: -edit[0].start if edit[0] else 0):
            lines = put(lines, key, line, place)
    return lines


def shown_since(batch: Batch, pull: PullRequest) -> dict[str, str]:
    """When it first showed each proposal. If its description was replaced, it showed them all.

    A proposal that was renewed since is still the line that the reviewer sees.
    """
    every = [case.proposal for case in batch.cases]
    if not (noted := wording.shown_in(pull.body)):
        return {proposal.id: "" for proposal in every}
    first = [proposal for proposal in every if proposal.id in noted]
    return {new.id: noted[old.id] for old in first for new in every if new.claim == old.claim}


def read_decisions(
    context: Context,
    batch: Batch,
    asked: Collection[str],
    before: Sequence[str],
    after: Sequence[str],
) -> Decisions:
    """Compare a sheet's lines. Only the proposals that were `asked` there can be declined."""
    sheet, known = batch.sheet, context.lines(batch.sheet)
    shown = [case.proposal for case in batch.latest if case.proposal.id in asked]
    offered = {p.claim.subject: line for p in shown if (line := context.line(p.claim))}
    old = {item.text for item in items(before)}
    # By record: its line before, as the pull request wrote it, and as the reviewer left it.
    was = texts(identify(before, known))
    expected = texts(identify(proposed(context, before, known, shown), known | offered))
    expected |= {key: line for key, line in was.items() if key not in expected}
    found = identify(after, expected, old, by_place=True)
    now = texts(found)

    made, decided = Decisions(), set()
    for proposal in batch.waiting:
        claim, key = proposal.claim, proposal.claim.subject
        line, is_shown = now.get(key), proposal.id in asked
        # In the vault, deleting a changed line declines the change, and the old line comes back.
        # A project's file is what agents read, so there the line is gone for good.
        comes_back = not sheet.file and (claim.rival or key) in offered.keys() - now.keys()
        as_asked = line == context.line(claim) and not comes_back
        if as_asked and (is_shown or line != was.get(key)):
            made.approved.append(Approved(proposal, claim, found.get(key)))
        elif not is_shown:
            made.undecided.append((proposal, NEVER_SHOWN))
            continue
        elif line is None or line == was.get(key) or claim.is_revocation:
            made.declined.append(proposal)
            if not comes_back:
                continue
        else:
            try:
                edited = context.listing.read(claim, _checked_line(line))
                made.approved.append(Approved(proposal, edited, found[key]))
            except InvalidInput as error:
                made.undecided.append((proposal, f"its line could not be understood: {error}"))
                made.misread(found[key], error)
        decided.add(key)
    for case in batch.latest:
        key, line = case.proposal.claim.subject, context.line(case.proposal.claim)
        if not case.outcomes or case.proposal.id not in asked or now.get(key) == was.get(key):
            continue
        # Its proposal ended while it was on show. The rule may have an approved line to edit.
        if key not in was or now.get(key) == line or (key not in now and not sheet.file):
            decided.add(key)
            if key in found and now[key] != known.get(key):
                reason = f"its proposal was {case.state}: {case.outcomes[-1].reason}"
                made.answers.append(Answer(line=found[key].start + 1, reason=reason))
    if sheet.file:
        _add_removals_of_moved_rules(context, sheet, made, now)
    rest = {key: line for key, line in was.items() if key not in decided}
    day = clock.stamp(batch.cases[0].proposal.created if batch.cases else context.now)
    taken = [item for key, item in found.items() if key in decided or key in was]
    read_edits(context, sheet, rest, found, made)
    read_additions(context, sheet, before, after, taken, day, made)
    return made


def misreadings(context: Context, path: str, before: bytes, after: bytes) -> list[Problem]:
    """The lines of one of the vault's sheets that settle would not understand."""
    if not (sheet := vault_sheet(context, path)):
        return [Problem(path, 1, "no project has this list, so its lines would approve nothing")]
    cases = tuple(c for b in open_batches(context.draft) if b.sheet == sheet for c in b.cases)
    asked = {case.proposal.id for case in cases}
    made = read_decisions(
        context, Batch("", sheet, cases), asked, lines_of(before), lines_of(after)
    )
    misread = (each for each in made.answers if each["reason"].startswith(NOT_UNDERSTOOD))
    return [Problem(path, each["line"], each["reason"]) for each in misread]


def vault_sheet(context: Context, path: str) -> Sheet | None:
    listed = {Sheet(context.policy.project(name)) for name in context.policy.projects}
    return next((s for s in context.listing.sheets(context) | listed if s.path == path), None)


def _add_removals_of_moved_rules(
    context: Context, sheet: Sheet, made: Decisions, now: Mapping[str, str]
) -> None:
    """A rule that was approved in the vault goes too, if its line is deleted in the project."""
    in_vault = context.listing.approved(context, Sheet(sheet.project))
    for key in (proposal.claim.subject for proposal in made.declined):
        if key not in now and key in in_vault and in_vault[key].reach == "project":
            removal = replace(context.listing.removal(context, key), sheet=sheet.fields())
            made.approved.append(Approved(None, removal))


def read_edits(
    context: Context,
    sheet: Sheet,
    was: Mapping[str, str],
    found: Mapping[str, Item],
    made: Decisions,
) -> None:
    """Add what a person asks for by changing or deleting the lines that `was` has."""
    approved = context.listing.approved(context, sheet)
    outdated = context.listing.outdated(context, sheet, was)
    for key, line in was.items():
        item, claim = found.get(key), approved.get(key)
        if item is None:
            if claim:
                made.approved.append(Approved(None, context.listing.removal(context, key)))
        elif item.text in (line, outdated.get(key)):
            continue
        elif claim is None:
            made.misread(item, "its id is that of no rule approved here; take the id off")
        else:
            try:
                edited = context.listing.read(claim, _checked_line(item.text))
            except InvalidInput as error:
                made.misread(item, f"{error}; the rule stays as it was approved")
                continue
            if (edited.text, edited.reach, edited.scope) != (claim.text, claim.reach, claim.scope):
                made.approved.append(Approved(None, edited, item))


def read_additions(
    context: Context,
    sheet: Sheet,
    before: Sequence[str],
    after: Sequence[str],
    taken: Collection[Item],
    day: str,
    made: Decisions,
) -> None:
    """Add what a person asks for by writing lines. Those `taken` are some record's."""
    said = {item.text for item in (*items(before), *stray_lines(before), *taken)}
    block = _block(sheet, after)
    for item in items(after):
        if item.text in said:
            continue
        said.add(item.text)
        try:
            if item.start not in block:
                raise InvalidInput("it is outside the marked block")
            claim = context.listing.added(context, sheet, _checked_line(item.text), day)
        except InvalidInput as error:
            made.misread(item, error)
            continue
        if all(claim.subject != each.claim.subject for each in made.approved):
            made.approved.append(Approved(None, claim, item))
    for item in stray_lines(after):
        if item.text in said or item.start not in block:
            continue
        no_bullet = 'a rule is a list item, which starts with "- "'
        made.misread(item, _CONFLICT if CONFLICT_MARKER.search(item.text) else no_bullet)


def _block(sheet: Sheet, lines: Sequence[str]) -> range:
    """A project's file has lists of its own, outside the block."""
    if not sheet.file:
        return range(len(lines))
    try:
        return range(*marked_block.span(list(lines)) or (0, 0))
    except InvalidInput:
        return range(0)


def _checked_line(line: str) -> str:
    if CONFLICT_MARKER.search(line):
        raise InvalidInput(_CONFLICT)
    if "<!--" in line or "\ufffd" in line:
        raise InvalidInput("it holds a comment, or is not UTF-8")
    if redact(line) != line:
        raise InvalidInput("it seems to hold a secret")
    return line


class Signed(NamedTuple):
    """A signature over a hash for each line, so that a later edit voids only that line."""

    hashes: list[str]
    signature: str

    def is_valid(self, signers: Sequence[str]) -> bool:
        return approval.is_signed(" ".join(self.hashes), self.signature, signers)


def line_hash(batch: str, claim: Claim) -> str:
    """The hash of all that one line approves. It stays the same if the words are forgotten."""
    what = [batch, claim.kind, claim.subject, claim.reach, claim.scope, as_digests(claim.text)]
    return "l-" + digest(what)[:24]


def sign_pull_request(
    context: Context, site: Site, batch: Batch, key: Path
) -> tuple[str, list[str]]:
    """Sign what a merge would approve now. Return the address, and those lines."""
    host = site.of(batch.sheet)
    forge, head = host.forge, host.fetch(batch.branch)
    if not (forge and head and (pull := forge.find(batch.branch, host.branch))):
        raise VaultError(f"{batch.id} has no pull request; run `vaultbrain review open`")
    if missing := sorted(wording.shown_in(pull.body).keys() - {c.proposal.id for c in batch.cases}):
        raise VaultError(f"this clone does not have {missing[0]} yet; run `vaultbrain sync` first")
    path = host.path_of(batch.sheet)
    fork = host.repo.text("merge-base", head, host.tree.commit)
    before, after = host.lines_at(fork, path), host.lines_at(head, path)
    decided = read_decisions(context, batch, shown_since(batch, pull), before, after)
    claims = [line.claim for line in decided.approved]
    hashes = sorted(line_hash(batch.id, claim) for claim in claims)
    signed = Signed(hashes, approval.sign(" ".join(hashes), key))
    if context.policy.approval_signers and not signed.is_valid(context.policy.approval_signers):
        raise VaultError(approval.UNSIGNED)
    block = "\n".join([*hashes, signed.signature])
    forge.comment_once(pull.number, f"Signed approval, a hash for each line:\n\n```\n{block}\n```")
    line = context.listing.line
    return pull.url, [f"{'-' if claim.is_revocation else '+'} {line(claim)}" for claim in claims]


def signatures_by_line(comments: Iterable[str], signers: Sequence[str]) -> dict[str, Signed]:
    """For each line's hash, a listed key's signature that covers it."""
    found: dict[str, Signed] = {}
    for comment in comments:
        if signature := approval.SIGNATURE.search(comment):
            signed = Signed(_LINE_HASH.findall(comment), signature[0])
            if signed.is_valid(signers):
                found |= dict.fromkeys(signed.hashes, signed)
    return found
