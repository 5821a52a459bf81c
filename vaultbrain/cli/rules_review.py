"""`rules review`, `promote` and `prune`: the commands that go over many rules."""

import sys
from typing import Annotated

import typer

from vaultbrain.cli import common
from vaultbrain.cli.rules_output import described, report_list
from vaultbrain.errors import VaultError
from vaultbrain.records import rule as record
from vaultbrain.records.rule import Rule
from vaultbrain.rules import reading
from vaultbrain.rules.editing import NamedRule, needing_review, remove_all
from vaultbrain.store.reader import Reader

OnlyProject = Annotated[str | None, typer.Option("--project", help="Default: every project.")]
Ids = list[str] | None

_QUESTIONS = {
    "conflict": "Keep this one (k), remove it (r), keep both (b), skip (s) or quit (q)?",
    "suggested": "An agent suggests this. Keep (k), remove (r), skip (s) or quit (q)?",
    "weak": "This rule is weak. Keep (k), remove (r), skip (s) or quit (q)?",
}
_DONE = {
    "k": "Kept {}, and removed any rivals.",
    "r": "Removed {}.",
    "b": "Kept {} and its rivals.",
}
_ANSWERS = {"k": NamedRule.keep, "r": NamedRule.remove, "b": NamedRule.keep_both}


def review(
    project: OnlyProject = None,
    keep: Annotated[
        Ids, typer.Option(metavar="ID", help="Confirm a rule, and remove its rivals.")
    ] = None,
    drop: Annotated[Ids, typer.Option("--remove", metavar="ID", help="Remove a rule.")] = None,
    keep_both: Annotated[
        Ids, typer.Option(metavar="ID", help="Say that its conflict is none.")
    ] = None,
    ask: Annotated[
        bool | None, typer.Option("--ask/--list", help="Default: ask at a terminal, else list.")
    ] = None,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Go through conflicts, agents' suggestions and weak rules; then list what is left."""
    given = {"k": keep or [], "r": drop or [], "b": keep_both or []}
    with Reader(common.located(vault)) as reader:
        decisions = [(key, NamedRule(reader, name).id) for key in given for name in given[key]]
        if len({name for _, name in decisions}) < len(set(decisions)):
            raise typer.BadParameter("a rule is named under two different options; choose one")
        for key, name in decisions:
            _ANSWERS[key](NamedRule(reader, name))
            if not as_json:
                print(_DONE[key].format(name))
        if ask or (ask is None and sys.stdin.isatty() and not (decisions or as_json)):
            _walk(reader, project)
        left = _waiting(reader, project)
    if as_json:
        common.print_json([record.shown(rule) | {"reason": reason} for reason, rule in left])
    else:
        report_list([rule for _, rule in left], False, "Nothing waits for review.")


def promote(
    rule_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Default: all that have earned it.")
    ] = None,
    scope: Annotated[
        str | None, typer.Option("--scope", "--to", help="project, domain or universal.")
    ] = None,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Propose a rule for a wider reach. Nothing spreads until the proposal is approved."""
    from vaultbrain.operations.review import Clerk
    from vaultbrain.review import cases

    clerk = Clerk(common.located(vault))
    if rule_id is None:
        clerk.curate()
        with clerk.desk() as desk:
            waiting = [case.proposal for case in cases.open_cases(desk.draft)]
        proposals = [proposal for proposal in waiting if proposal.claim.kind == "rule"]
        if_none = "No rule has an open proposal. Name one to ask for it."
    else:
        with Reader(clerk.location) as reader:
            rule = NamedRule(reader, rule_id).rule
        if rule.get("personal"):
            raise VaultError(f"{rule['id']} is personal; remove it, and add it without --personal")
        # The curator checks a rule that only this clone has yet.
        made = clerk.propose(rule["id"], scope and scope.lower(), checked="path" not in rule)
        proposals = [made] if made else []
        if_none = "Asked. The curator makes the proposal after `vaultbrain sync`."
    for warning in (warning for run in clerk.reports for warning in run.warnings):
        common.warn(warning)
    if as_json:
        listed = [proposal.to_dict() for proposal in proposals]
        common.print_json(listed if rule_id is None else listed[0] if listed else {"id": None})
        return
    for each in proposals:
        print(f"Proposed {each.claim.subject} at {each.claim.reach} scope, as {each.id}.")
    print("Next: `vaultbrain review show ID`." if proposals else if_none)


def prune(
    project: OnlyProject = None,
    below: Annotated[
        float, typer.Option(min=0, max=1, help="Also remove the rules under this confidence.")
    ] = 0,
    dry_run: common.DryRunOption = False,
    vault: common.VaultOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Archive the rules that have faded, and list them."""
    from vaultbrain.team.curator import curate_here

    with Reader(common.located(vault)) as reader:
        rules = _of(reader, project, archived=True)
        weak = [r for r in rules if not r["archived"] and r["confidence"] < below]
        faded = [r for r in rules if r["archived"] and not r.get("removed") and _unfiled(r)]
        if not dry_run:
            remove_all(reader, weak)
    if (weak or faded) and not dry_run:
        curate_here(reader.location, reader.now)
    report_list([rule | {"archived": True} for rule in faded + weak], as_json, "Nothing to prune.")


def _unfiled(rule: Rule) -> bool:
    return not rule.get("personal") and not record.in_archive(rule.get("path", ""))


def _of(reader: Reader, project: str | None, archived: bool = False) -> list[Rule]:
    rules = reading.all_rules(reader, archived)
    name = reader.policy.project(project) if project else None
    return [rule for rule in rules if name in (None, rule["project"])]


def _waiting(reader: Reader, project: str | None) -> list[tuple[str, Rule]]:
    return needing_review(_of(reader, project), reader.policy.rule_start_approved)


def _walk(reader: Reader, project: str | None) -> None:
    """An answer may settle other rules too, so look again after each."""
    seen: set[str] = set()
    while waiting := [each for each in _waiting(reader, project) if each[1]["id"] not in seen]:
        reason, rule = waiting[0]
        print(f"\n{described(rule)}")
        for other in rule["conflicts_with"]:
            print(f"  against {described(NamedRule(reader, other).rule)}")
        answer = "?"
        while f"({answer})" not in _QUESTIONS[reason]:
            answer = typer.prompt(_QUESTIONS[reason], "s", prompt_suffix=" ").strip().lower()[:1]
        if answer == "q":
            return
        seen |= {rule["id"], *(rule["conflicts_with"] if answer == "s" else ())}
        if answer in _ANSWERS:
            _ANSWERS[answer](NamedRule(reader, rule["id"]))
