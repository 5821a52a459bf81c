"""What a person may not change in an instinct: its numbers, its reach, or a seed.

Reach comes from an approved proposal, so an instinct may claim no more than that granted.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.instincts import files
from vaultbrain.instincts.promotion import granted
from vaultbrain.records import instinct_file, layout
from vaultbrain.records.digest import as_digests
from vaultbrain.records.document import Document
from vaultbrain.records.instinct import ADOPTION, DERIVED, NUMBERS, SCOPES, Instinct
from vaultbrain.review import approval, audit, proposals
from vaultbrain.review.proposals import Proposal
from vaultbrain.store.commits import Files, Tree

_PROPOSE = (
    "only an approved proposal widens reach: undo this and run `vaultbrain review propose {}`"
)
_SUPERSEDE = "a committed seed never changes: undo this and add a new seed with `supersedes: {}`"


class Baseline:
    """What files were before anyone edited them, so that undoing a bad commit is not refused.

    This reads history, and so is asked only about an edit that would otherwise be a fault.
    """

    def __init__(self, before: Tree) -> None:
        self._before = before

    def curated(self, path: str) -> bytes | None:
        """Return the file as the last run left it."""
        return self.last_run.read(path)

    def original(self, path: str) -> bytes | None:
        """Return the file as it was first committed."""
        added = self._additions(path)
        return Tree(self._before.repo, added[-1]).read(path) if added else None

    @cached_property
    def last_run(self) -> Tree:
        return Tree(self._before.repo, next(iter(self._additions(layout.RUNS, "-1")), ""))

    def _additions(self, path: str, *options: str) -> list[str]:
        if not (commit := self._before.commit):
            return []
        asked = ["--no-show-signature", "--no-renames", "--diff-filter=A", "--format=%H", *options]
        return self._before.repo.text("log", *asked, commit, "--", path).split()


class Version(NamedTuple):
    """An instinct with the file that it was read from, so that a fault can name its line."""

    instinct: Instinct
    document: Document

    @property
    def key(self) -> tuple[str, str]:
        return self.instinct.agent, self.instinct.id

    def fault(self, field: str, message: str) -> Problem:
        return Problem(self.instinct.path, self.document.line_of(field), message)


def examine(path: str, data: bytes) -> tuple[Version | None, list[Problem]]:
    """Return the instinct if it is sound, and otherwise why not."""
    try:
        document = Document.parse(data)
    except InvalidInput as error:
        return None, [Problem(path, error.line, str(error))]
    instinct, problems = instinct_file.examine(path, document)
    return None if problems else Version(instinct, document), problems


def removal_problems(old: Version) -> Iterator[Problem]:
    instinct = old.instinct
    if instinct.is_seed:
        yield old.fault("", f"the seed was removed; {_SUPERSEDE.format(instinct.id)}")
    elif instinct.fields["last_used"] or instinct.learned or instinct.approved:
        cure = f"put it back under its id, and move it to {layout.ARCHIVE}/ if it is not wanted"
        yield old.fault("", f"{instinct.id} was removed, and it has a record; {cure}")


def edit_problems(
    old: Version | None, new: Version, baseline: Baseline, *, reviewed: bool
) -> Iterator[Problem]:
    """`reviewed` says that a review's outcome comes with the edit, and answers for its reach."""
    instinct = new.instinct
    if old and old.instinct.is_seed:
        yield from _seed_problems(old, new, baseline)
        return
    if instinct.scope not in SCOPES and not (old and old.instinct.scope == instinct.scope):
        yield new.fault("scope", f"scope is {instinct.scope!r}; use project, stack or global")
    if instinct.is_seed:
        if old:
            yield new.fault("source", "an empirical instinct became a seed; give the seed a new id")
        elif not instinct.written:
            yield new.fault("trigger", "a seed with no trigger matches nothing; write one")
        return
    if old and _changed(old.instinct.fields, instinct.fields):
        curated = files.load(baseline.last_run, old.instinct.path) or old.instinct
        yield from _edited_numbers(curated.fields, new)
    elif not old:
        for field in _changed(NUMBERS, instinct.fields):
            cure = "leave it out of a new instinct, or write a seed"
            yield new.fault(field, f"{field} comes from the ledger; {cure}")
    if not reviewed:
        for field in _widened(old.instinct if old else None, instinct):
            yield new.fault(field, f"{field} was widened; {_PROPOSE.format(instinct.id)}")


def repair_problems(new: Version, baseline: Baseline) -> Iterator[Problem]:
    """Check a mended file's numbers. If the last run could not read it, the next counts it."""
    if (curated := files.load(baseline.last_run, new.instinct.path)) and not curated.is_seed:
        yield from _edited_numbers(curated.fields, new)


def _seed_problems(old: Version, new: Version, baseline: Baseline) -> Iterator[Problem]:
    before, after = (bytes(v.document).decode("utf-8-sig").splitlines() for v in (old, new))
    is_changed = before != after or old.instinct.path != new.instinct.path
    if is_changed and bytes(new.document) != baseline.original(new.instinct.path):
        pairs = enumerate(zip(before, after, strict=False), 1)
        line = next((n for n, (a, b) in pairs if a != b), min(len(before) + 1, len(after)))
        cure = _SUPERSEDE.format(old.instinct.id)
        yield Problem(new.instinct.path, line, f"the seed was changed; {cure}")


def _changed(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [name for name in DERIVED if (before.get(name) or None) != (after.get(name) or None)]


def _edited_numbers(counted: dict[str, Any], new: Version) -> Iterator[Problem]:
    for field in _changed(counted, new.instinct.fields):
        cure = "put your own phrases under aliases" if field == "learned" else "put it back"
        if field in NUMBERS and not isinstance(was := counted.get(field), dict):
            cure += f" to {was or 0}"
        yield new.fault(field, f"{field} was edited, and the ledger owns it; {cure}")


def _widened(old: Instinct | None, new: Instinct) -> Iterator[str]:
    """Yield the fields by which an edit reaches further. SCOPES runs from narrow to wide."""
    was, now = (SCOPES.index(i.scope) if i and i.scope in SCOPES else 0 for i in (old, new))
    if now > was:
        yield "scope"
    if new.fields.get("approved") not in (None, {}, old and old.fields.get("approved")):
        yield "approved"
    if old and not set(new.projects) <= set(old.projects):
        yield "projects"
    if old and was and now:  # Both are wider than a project.
        everywhere = old.scope == "global" and not old.stacks
        unbounded = new.scope == "global" and not new.stacks
        if not everywhere and (unbounded or not set(new.stacks) <= set(old.stacks)):
            yield "stacks"


def approval_problems(tree: Files, paths: Iterable[str]) -> list[Problem]:
    """Check the approvals of the instincts at `paths`, and of those revoked by a file there."""

    def check_file(path: str) -> None:
        instinct = files.load(tree, path)
        if layout.within(path, proposals.OUTCOMES) and path.endswith(audit.REVOKED):
            with suppress(approval.BrokenChain):  # which review's own check reports
                revoked = approval.whole_promotion(tree, proposals.id_in(path), even_revoked=True)
                instinct = files.find_in_tree(tree, revoked.proposal.claim.subject)
        if instinct:
            check_approval(tree, instinct)

    return audit.faults(paths, check_file)


def check_approval(tree: Files, instinct: Instinct) -> None:
    approved = instinct.approved
    if instinct.is_seed or instinct.retargeted or approved.get("by") == ADOPTION:
        return
    if not approved:
        if instinct.scope in SCOPES[1:]:
            raise InvalidInput(f"scope {instinct.scope} has no approval behind it")
        return
    proposal = approval.whole_promotion(tree, str(approved.get("by"))).proposal
    claim = proposal.claim
    if (claim.kind, claim.subject) != ("instinct", files.name_of(instinct)):
        raise InvalidInput(f"{proposal.id} approved something else, {claim.subject}")
    if excess := next(_beyond(instinct, proposal), None):
        raise InvalidInput(f"{proposal.id} did not approve this {excess}")


def _beyond(instinct: Instinct, proposal: Proposal) -> Iterator[str]:
    """The ways in which an instinct claims more than was granted. Less is always allowed."""
    grant, approved = granted(proposal), instinct.approved
    if instinct.scope in SCOPES[SCOPES.index(grant["scope"]) + 1 :]:
        yield "scope"
    if instinct.scope == grant["scope"] == "stack" and set(instinct.stacks) - set(grant["stacks"]):
        yield "stack"
    if set(approved.get("projects", ())) - set(grant["approved"]["projects"]):
        yield "project"
    if approved.get("phrases", {}).items() - grant["approved"]["phrases"].items():
        yield "phrase"
    if instinct.approved_advice.items() - grant["approved"]["advice"].items():
        yield "advice"
    if as_digests(instinct.target) != as_digests(proposal.claim.text["target"]):
        yield "target"
