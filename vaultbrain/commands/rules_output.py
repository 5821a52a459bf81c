"""How the `rules` commands print rules."""

import sys
from collections.abc import Iterator

from vaultbrain.checks import kinds
from vaultbrain.commands import flags
from vaultbrain.commands.options import project_here
from vaultbrain.commands.output import emit, print_table, say, warn
from vaultbrain.curation import context
from vaultbrain.records import rule as record
from vaultbrain.records.rule import Rule, as_approved
from vaultbrain.records.text import one_line
from vaultbrain.rules import reading
from vaultbrain.rules.book import approved_words
from vaultbrain.rules.instructions import SOURCE
from vaultbrain.rules.intake import Change, notices
from vaultbrain.rules.project_rules import globs_without_a_file
from vaultbrain.rules.usage import Usage, in_words
from vaultbrain.store.reader import Reader

_STATES = ("archived", "held", "flagged", "personal", "removal_asked")


def described(rule: Rule) -> str:
    details = ", ".join([f"{rule['confidence']:g}", *_states(rule)])
    return one_line(f"{rule['id']} ({details}) in {rule['project']}: {rule['rule']}")


def report(verb: str, rule: Rule) -> None:
    emit(record.shown(rule))
    say(*in_lines(verb, rule))


def in_lines(verb: str, rule: Rule) -> Iterator[str]:
    yield f"{verb} {described(rule)}"
    if check := rule.get("check"):
        yield f"  Check: {one_line(kinds.described(check, rule.get('guard', False)))}"


def report_change(change: Change | None, rule: Rule) -> None:
    kind, against = (change.kind, change.against) if change else ("none", [])
    emit({**record.shown(rule), "change": kind, "against": [*map(record.shown, against)]})
    verb = {"none": "Nothing changed, given", "reinforced": "Reinforced"}.get(kind, "Added")
    say(*in_lines(verb, rule), *(f"It contradicts {described(older)}" for older in against))
    if rule.get("held") or rule["flagged"]:
        say("Settle it with `vaultbrain rules review`.")


def report_notices(reader: Reader, rule: Rule) -> None:
    """Name the lines of the project's instruction files that a rule repeats or opposes."""
    if root := context.checkout_of(reader, rule["project"]):
        for glob in globs_without_a_file(rule, root):
            warn(f"no file of this project is in {glob!r}")
        for notice in notices(reader, root, rule["rule"], rule.get("paths", ())):
            remark(f"Note: {notice}")


def remark(text: str) -> None:
    """As `say`, but with --json it goes to standard error, so that it is still seen."""
    if text:
        print(one_line(text), file=sys.stderr if flags.as_json else sys.stdout)


def report_list(rules: list[Rule], usage: Usage, if_none: str = "") -> None:
    emit([listed(rule, usage) for rule in rules])
    rows = [row for rule in rules for row in _rows(rule, in_words(usage.of(rule)))]
    print_table(("id", "confidence", "project", "state", "usage", "rule"), rows)
    if not rules:
        say(if_none)


def rules_in(
    reader: Reader, project: str | None, stacks: list[str] | None, archived: bool
) -> list[Rule]:
    """What `list` and `rules list` show: one project's rules, or with no project, all."""
    name, known_stacks = project_here(project, stacks)
    if project is None:
        rules = reading.all_rules(reader, archived)
    else:
        rules = reading.rules_of(reader, name, known_stacks, archived)
    for checkout in context.imported_files(reader, project and name):
        rules += [p.rule for p in checkout.passages() if archived or not p.rule["archived"]]
    return rules


def listed(rule: Rule, usage: Usage) -> dict[str, object]:
    return {**record.shown(rule), "edit_pending": _is_edited(rule), "usage": usage.of(rule)}


def _rows(rule: Rule, usage: str) -> Iterator[tuple[str, ...]]:
    """What was approved has the rule's own row, and a later edit has one below it."""
    edited = _is_edited(rule)
    first = as_approved(rule) if edited else rule
    states = ", ".join(_states(first))
    yield rule["id"], f"{rule['confidence']:.2f}", rule["project"], states, usage, _words(first)
    if edited:
        yield rule["id"], "", "", "edit pending", "", _words(rule)


def _words(rule: Rule) -> str:
    check = kinds.described(rule.get("check", {}), rule.get("guard", False))
    notes = filter(None, [rule.get("trigger"), ", ".join(rule.get("paths", ())), check])
    place = [f"({rule['origin']})"] if rule.get("source") == SOURCE and rule.get("body") else []
    return " ".join([rule["rule"], *(f"[{note}]" for note in notes), *place])


def _states(rule: Rule) -> list[str]:
    states = [state.replace("_", " ") for state in _STATES if rule.get(state)]
    if _is_edited(rule):
        return [*states, "edit pending"]
    if rule.get("promoted"):
        return [*states, "promoted"]
    return [*states, "approved"] if rule.get("approved") else states


def _is_edited(rule: Rule) -> bool:
    """Whether its words have changed since they were approved."""
    return approved_words(rule) not in ({}, record.told(rule))
