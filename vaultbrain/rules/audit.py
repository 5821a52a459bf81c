"""Checks on rule files: their schema, a person's edits, and each number against the ledger."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from vaultbrain.checks.soundness import require_sound
from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.records import layout, schema
from vaultbrain.records import rule as record
from vaultbrain.records.digest import as_digests
from vaultbrain.records.document import Document
from vaultbrain.records.rule import Rule
from vaultbrain.review.approval import BrokenChain, whole_promotion
from vaultbrain.rules import files as rule_files
from vaultbrain.rules.book import RuleBook, differs
from vaultbrain.rules.fold import replay
from vaultbrain.rules.promotion import approval
from vaultbrain.store.commits import Tree
from vaultbrain.store.ledger import PastRun

_LEDGERS = "comes from the ledger; undo the edit, and use the `vaultbrain rules` commands"
_REVIEWS = "changes only by review; undo the edit, and use `rules promote` or `review revoke`"
_NOT_BY_HAND = dict.fromkeys(record.DERIVED, _LEDGERS)
_NOT_BY_HAND |= dict.fromkeys(("promoted", "approved"), _REVIEWS)


def file_problems(path: str, data: bytes) -> list[Problem]:
    try:
        document = Document.parse(data)
    except InvalidInput as error:
        return [Problem(path, error.line, str(error))]
    fields = record.typed_words(document.fields)
    faults = [tuple(fault) for fault in schema.problems("rule", fields)]
    if not faults and fields["id"] != layout.stem(path):
        faults.append(("id", f"the id is not the file's name; name it {fields['id']}.md"))
    if not faults and rule_files.parse(path, data) is None:
        faults.append(("anchor", "a time in it is not a date; undo the change"))
    return [Problem(path, document.line_of(key), message) for key, message in faults]


def change_problems(path: str, old: bytes | None, new: bytes | None) -> list[Problem]:
    """What is wrong with a person's change. The words are theirs; the rest is not."""
    before = rule_files.parse(path, old) if old is not None else None
    if new is None:
        cure = f"put it back, and run `vaultbrain rules remove {layout.stem(path)}`"
        return [Problem(path, 1, f"a rule's file was deleted or moved; {cure}")] if before else []
    if faults := file_problems(path, new):
        return faults
    if old is None:
        return [Problem(path, 1, "a rule starts as an event; use `vaultbrain rules add` instead")]
    if before is None or (after := rule_files.parse(path, new)) is None:
        return []  # A repair: the recount answers for its numbers.
    line_of = Document.parse(new).line_of
    changed = differs(before, after, _NOT_BY_HAND)
    return [Problem(path, line_of(name), f"{name} {_NOT_BY_HAND[name]}") for name in changed]


def slips(path: str, data: bytes) -> list[Problem]:
    """What would leave a rule without the effect that it seems to have. History may hold these."""
    if (rule := rule_files.parse(path, data)) is None:
        return []
    document, found = Document.parse(data), []
    for name in document.fields.keys() - schema.load("rule")["properties"].keys():
        for meant in get_close_matches(str(name).lower(), record.TOLD, 1, cutoff=0.75):
            found.append((name, f"{name} is no field of a rule, and has no effect; write {meant}"))
        if name in record.CHECK_KEYS:
            found.append((name, f"{name} has no effect here; indent it under `check:`"))
    try:
        require_sound(rule)
    except InvalidInput as error:
        found.append(("check" if rule.get("check") else "guard", str(error)))
    return [Problem(path, document.line_of(name), message) for name, message in found]


class Recount:
    """Every rule's numbers, from the ledger and the manifests alone."""

    def __init__(self) -> None:
        self._book: RuleBook | None = None
        self._unchecked: PastRun | None = None
        self._checked: dict[str, Rule] = {}

    def post(self, run: PastRun) -> None:
        self._book = self._book or RuleBook((), run.policy)
        replay(self._book, run)
        self._unchecked = run

    def problems(self, tree: Tree, paths: Iterable[str]) -> list[Problem]:
        """Compare these files, and those that the last run had to change, with the recount."""
        rules, paths, found = self._book.rules if self._book else {}, set(paths), []
        if self._book and self._unchecked:
            self._book.refresh(self._unchecked.now)
            moved = [name for name, rule in rules.items() if rule != self._checked.get(name)]
            self._checked |= {name: rules[name].copy() for name in moved}
            for name in moved:
                places = [record.path_of(name, archived) for archived in (False, True)]
                paths.update(places)
                if not any(place in tree.blobs for place in places):
                    missing = "the ledger holds this rule, but no file does"
                    found.append(Problem(places[0], 1, missing))
            self._unchecked = None
        for path in sorted(paths):
            if stored := rule_files.read(tree, path):
                wrong = _number_faults(stored, rules.get(stored["id"]))
                for name, message in (*wrong, *_chain_faults(tree, stored)):
                    line = Document.parse(tree.read(path) or b"").line_of(name)
                    found.append(Problem(path, line, message))
        return found


def _number_faults(stored: Rule, expected: Rule | None) -> Iterator[tuple[str, str]]:
    if expected is None:
        if stored.get("removed") != "retracted":
            yield "id", "no event in the ledger adds this rule"
        return
    for name in differs(stored, expected, record.DERIVED):
        yield name, f"{name} is {stored.get(name)}, and the ledger gives {expected.get(name)}"


def _chain_faults(tree: Tree, rule: Rule) -> Iterator[tuple[str, str]]:
    approved = rule.get("approved") or {}
    if bool(rule.get("promoted")) != (approved.get("reach", "project") != "project"):
        yield "promoted", "promoted does not agree with the rule's approval"
    if not approved:
        return
    try:
        whole = whole_promotion(tree, str(approved.get("by")))
    except BrokenChain as error:
        yield "approved", str(error)
        return
    expected, claim = approval(whole.proposal, whole.outcome), whole.proposal.claim
    if rule["rule"] == record.FORGOTTEN:
        expected["words"] = {}
    elif as_digests(approved["words"]) == as_digests(expected["words"]):
        # Forgetting another rule with the same sentence leaves the proposal only its digest.
        expected["words"] = approved["words"]
    if approved != expected or (claim.kind, claim.subject) != ("rule", rule["id"]):
        yield "approved", f"this is not what {whole.proposal.id} approved"
