"""What a reviewer decided, read from a sheet's lines before and after their change."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.records import clock, marked_block
from vaultbrain.records.redaction import redact
from vaultbrain.review import proposals
from vaultbrain.review import sheet as sheets
from vaultbrain.review.proposals import Claim, Proposal
from vaultbrain.review.sheet import CONFLICT_MARKER, Batch, Item, Sheet, identify, items, texts
from vaultbrain.review.subjects import Context
from vaultbrain.review.wording import Answer

NEVER_SHOWN = "its pull request ended before it was shown there"
_NOT_UNDERSTOOD = "it could not be understood"
_CONFLICT = "it holds a conflict marker; keep one side, and take the markers out"


class Approved(NamedTuple):
    """What one line approves. `asked` is None if the reviewer wrote or changed it unasked."""

    claim: Claim
    item: Item | None = None
    asked: Proposal | None = None

    def answer(self, reason: str) -> Answer:
        if self.item and not self.claim.is_revocation:
            return Answer(line=self.item.start + 1, reason=reason)
        return Answer(rule=self.claim.subject, reason=reason)


class Decisions:
    """What a change to a sheet approves, declines or leaves open, and its lines with no effect.

    Whether its author may decide is for the caller to check. Lines are keyed by their record's id.
    """

    def __init__(self, context: Context, sheet: Sheet) -> None:
        self.context, self.sheet, self.listing = context, sheet, context.listing
        self.in_force = self.listing.approved(context, sheet)
        self.known = {key: self.listing.line(claim) for key, claim in self.in_force.items()}
        self.approved: list[Approved] = []
        self.declined: list[Proposal] = []
        self.undecided: list[tuple[Proposal, str]] = []  # To be asked again, each with the reason.
        self.answers: list[Answer] = []

    def read_batch(self, batch: Batch, body: str, before: list[str], after: list[str]) -> None:
        """Read a batch's pull request. `body` is its description, which says what it showed."""
        context, shown_ids = self.context, batch.shown(body)
        shown = [case for case in batch.latest if case.proposal.id in shown_ids]
        offered = {case.claim.subject: line for case in shown if (line := context.line(case.claim))}
        # Each record's line as it `was`, as the pull request wrote it, and as it is `now`.
        was = texts(identify(before, self.known))
        written = proposed(context, before, self.known, [case.claim for case in shown])
        expected = texts(identify(written, self.known | offered))
        expected |= {key: line for key, line in was.items() if key not in expected}
        found = identify(after, expected, {item.text for item in items(before)}, by_place=True)
        now, decided = texts(found), set()
        # In the vault, deleting a changed line declines the change, and the old line comes back.
        # A project's file is what agents read, so there the line is gone for good.
        undone = set() if self.sheet.file else offered.keys() - now.keys()
        for proposal in batch.waiting:
            claim, key = proposal.claim, proposal.claim.subject
            line, is_shown = now.get(key), proposal.id in shown_ids
            comes_back, is_unchanged = (claim.rival or key) in undone, line == was.get(key)
            if line == context.line(claim) and not comes_back and (is_shown or not is_unchanged):
                self.approved.append(Approved(claim, found.get(key), proposal))
                decided.add(key)
            elif not is_shown:
                self.undecided.append((proposal, NEVER_SHOWN))
            elif line is None or is_unchanged or claim.is_revocation:
                self._decline(proposal, is_deleted=line is None)
                if comes_back:  # Otherwise, what became of its approved line is read as an edit.
                    decided.add(key)
            else:
                self._read_rewording(proposal, found[key])
                decided.add(key)
        for case in (case for case in shown if case.outcomes):  # These ended while on show.
            key, line = case.claim.subject, now.get(case.claim.subject)
            # The record may have an approved line, which the reviewer is free to edit.
            is_edit = key in was and line != context.line(case.claim) and (line or self.sheet.file)
            if line != was.get(key) and not is_edit:
                decided.add(key)
                if line and line != self.known.get(key):
                    reason = f"its proposal was {case.state}: {case.outcomes[-1].reason}"
                    self.answers.append(Answer(line=found[key].start + 1, reason=reason))
        self._read_edits({key: line for key, line in was.items() if key not in decided}, found)
        day = clock.stamp(batch.cases[0].proposal.created if batch.cases else context.now)
        taken = [item for key, item in found.items() if key in decided or key in was]
        self._read_additions(before, after, taken, day)

    def read_commit(self, before: list[str], after: list[str], day: str) -> None:
        """Read a person's commit. It is read again by later runs, and must then undo nothing."""
        was = texts(identify(before, self.known))
        found = identify(after, was, {item.text for item in items(before)}, by_place=True)
        current = {key: line for key, line in was.items() if self.known.get(key, line) == line}
        self._read_edits(current, found)
        taken = [item for key, item in found.items() if key in was]
        taken += [item for item in items(after) if item.text in self.known.values()]
        self._read_additions(before, after, taken, day)

    def read_later_edits(self) -> None:
        """Read how a project's lines have changed since each was approved there."""
        waiting, refused_merges, merged_in = set(), set(), {}
        for case in proposals.all_cases(self.context.draft):
            if case.claim.sheet != self.sheet.fields():
                continue
            if case.state == "open":
                waiting.add(case.claim.subject)
            elif (source := case.outcomes[0].read_from) and case.outcomes[0].result == "refused":
                refused_merges.add(source["commit"])
            elif source:
                merged_in[case.proposal.id] = source["commit"]
        host = self.context.site.of(self.sheet)
        file_at = cache(partial(host.lines_at, path=host.path_of(self.sheet)))

        @cache
        def items_at(commit: str, approved_at: str) -> dict[str, Item]:
            """A line that stood beside a record's own is no rewording of it, however alike."""
            beside = [] if commit == approved_at else items(file_at(approved_at))
            return identify(file_at(commit), self.known, {item.text for item in beside})

        was, now = {}, {}
        for key, claim in self.in_force.items():
            if key in waiting or not (commit := merged_in.get(claim.evidence["changes"][-1])):
                continue
            if item := items_at(host.tree.commit, commit).get(key):
                now[key] = item
            line = item.text if item else None
            merged = texts(items_at(commit, commit)).get(key, self.known[key])
            later = (each for each in refused_merges if host.repo.is_ancestor(commit, each))
            left_by_refused_merges = (texts(items_at(each, commit)).get(key) for each in later)
            if line != merged and line not in left_by_refused_merges:
                was[key] = merged
        self._read_edits(was, now)

    def _read_edits(self, was: Mapping[str, str], found: Mapping[str, Item]) -> None:
        """Read the changes to the lines that `was` has, and their deletions."""
        outdated = self.listing.outdated(self.context, self.sheet, was)
        for key, line in was.items():
            item, claim = found.get(key), self.in_force.get(key)
            if claim and not item:
                self.approved.append(Approved(self.listing.removal(self.context, key)))
            if not item or item.text in (line, outdated.get(key)):
                continue
            if claim is None:
                self._misread(item, "its id is that of no rule approved here; take the id off")
                continue
            try:
                edited = self.listing.read(claim, _checked(item.text))
            except InvalidInput as error:
                self._misread(item, f"{error}; the rule stays as it was approved")
                continue
            if (edited.text, edited.reach, edited.scope) != (claim.text, claim.reach, claim.scope):
                self.approved.append(Approved(edited, item))

    def _decline(self, proposal: Proposal, *, is_deleted: bool) -> None:
        """A record that was approved in the vault goes too, if the project deletes its line."""
        self.declined.append(proposal)
        if is_deleted and self.sheet.file:
            key = proposal.claim.subject
            in_vault = self.listing.approved(self.context, Sheet(self.sheet.project)).get(key)
            if in_vault and in_vault.reach == "project":
                removal = self.listing.removal(self.context, key)
                self.approved.append(Approved(replace(removal, sheet=self.sheet.fields())))

    def _read_rewording(self, proposal: Proposal, item: Item) -> None:
        try:
            edited = self.listing.read(proposal.claim, _checked(item.text))
            self.approved.append(Approved(edited, item, proposal))
        except InvalidInput as error:
            self.undecided.append((proposal, f"its line could not be understood: {error}"))
            self._misread(item, error)

    def _read_additions(
        self, before: list[str], after: list[str], taken: Collection[Item], day: str
    ) -> None:
        """Read the new lines, other than those already `taken` for some record's line."""
        said = {item.text for item in (*items(before), *sheets.stray_lines(before), *taken)}
        block = range(len(after))
        if self.sheet.file:  # A project's file has lists of its own, outside the block.
            block = range(0)
            with suppress(InvalidInput):
                block = range(*marked_block.span(after) or (0, 0))
        for item in (item for item in items(after) if item.text not in said):
            said.add(item.text)
            try:
                if item.start not in block:
                    raise InvalidInput("it is outside the marked block")
                claim = self.listing.added(self.context, self.sheet, _checked(item.text), day)
                if all(claim.subject != each.claim.subject for each in self.approved):
                    self.approved.append(Approved(claim, item))
            except InvalidInput as error:
                self._misread(item, error)
        for item in sheets.stray_lines(after):
            if item.text not in said and item.start in block:
                no_bullet = 'a rule is a list item, which starts with "- "'
                self._misread(item, _CONFLICT if CONFLICT_MARKER.search(item.text) else no_bullet)

    def _misread(self, item: Item, error: object) -> None:
        self.answers.append(Answer(line=item.start + 1, reason=f"{_NOT_UNDERSTOOD}: {error}"))


def proposed(
    context: Context, lines: Sequence[str], known: Mapping[str, str], claims: Iterable[Claim]
) -> list[str]:
    """Write claims on a sheet. A rival takes the place of the `known` line that it would end."""
    lines, claims = list(lines), sorted(claims, key=lambda claim: claim.is_revocation)
    displaced = {claim.rival: claim.subject for claim in claims if claim.rival}
    for claim in claims:
        key, text, found = claim.subject, context.line(claim), identify(lines, known)
        # `export` writes the same line with no id.
        twin = next((item for item in items(lines) if not item.key and item.text == text), None)
        place = found.get(key) or twin or found.get(displaced.get(key, ""))
        lines = sheets.put(lines, key, text, place)
    return lines


def vault_sheet(context: Context, path: str) -> Sheet | None:
    listed = {Sheet(context.policy.project(name)) for name in context.policy.projects}
    return next((s for s in context.listing.sheets(context) | listed if s.path == path), None)


def misreadings(context: Context, path: str, before: bytes, after: bytes) -> list[Problem]:
    """The lines of one of the vault's sheets that settle would not understand."""
    if not (sheet := vault_sheet(context, path)):
        return [Problem(path, 1, "no project has this list, so its lines would approve nothing")]
    batches = (batch for batch in sheets.open_batches(context.draft) if batch.sheet == sheet)
    cases = [case for batch in batches for case in batch.cases]
    made = Decisions(context, sheet)
    made.read_batch(Batch("", sheet, cases), "", sheets.lines_of(before), sheets.lines_of(after))
    misread = (each for each in made.answers if each["reason"].startswith(_NOT_UNDERSTOOD))
    return [Problem(path, each["line"], each["reason"]) for each in misread]


def _checked(line: str) -> str:
    if CONFLICT_MARKER.search(line):
        raise InvalidInput(_CONFLICT)
    if "<!--" in line or "\ufffd" in line:
        raise InvalidInput("it holds a comment, or is not UTF-8")
    if redact(line) != line:
        raise InvalidInput("it seems to hold a secret")
    return line
