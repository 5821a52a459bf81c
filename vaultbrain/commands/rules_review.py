"""`rules review`, `promote` and `prune`: the commands that go over many rules."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from vaultbrain.commands import flags
from vaultbrain.commands.heartbeat import curate_now
from vaultbrain.commands.options import DryRunOption, located, open_vault, option
from vaultbrain.commands.output import emit, print_table, say, warn
from vaultbrain.commands.rules_output import described, in_lines, listed, report_list
from vaultbrain.curation.review_requests import ReviewRequests
from vaultbrain.records import rule as record
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import one_line
from vaultbrain.review.proposals import open_cases
from vaultbrain.rules import reading, rulebook, usage
from vaultbrain.rules.visibility import is_screened
from vaultbrain.rules.writing import NamedRule, remove_all
from vaultbrain.store.projects import identify
from vaultbrain.store.reader import Reader

OnlyProject = Annotated[str | None, typer.Option("--project", help="Default: every project.")]
Ids = list[str] | None


def _guard(named: NamedRule) -> Rule:
    named.edit({"guard": True})
    return named.keep()


# By the letter that a person answers with.
_DONE = {
    "d": "Dropped your words in {}.",
    "p": "Kept your words in {} as a personal rule.",
    "k": "Kept {}, in place of any rivals.",
    "r": "Removed {}.",
    "b": "Kept {} and its rivals.",
}
_ANSWERS: dict[str, Callable[[NamedRule], Rule]] = {
    "k": NamedRule.keep,
    "r": NamedRule.remove,
    "b": NamedRule.keep_both,
    "g": _guard,
    "d": partial(rulebook.give_up_words, as_personal=False),
    "p": partial(rulebook.give_up_words, as_personal=True),
}


def review(
    project: OnlyProject = None,
    keep: Annotated[Ids, option("ID", "Confirm a rule, and remove its rivals.")] = None,
    remove: Annotated[Ids, option("ID", "Remove a rule.")] = None,
    keep_both: Annotated[Ids, option("ID", "Say that its conflict is none.")] = None,
    drop: Annotated[Ids, option("ID", "Give up your words, declined or reworded.")] = None,
    personal: Annotated[Ids, option("ID", "Keep those words as a personal rule.")] = None,
    ask: Annotated[
        bool | None, typer.Option("--ask/--list", help="Default: ask at a terminal, else list.")
    ] = None,
) -> None:
    """Go through conflicts, suggestions, and rules that are often broken, stale or weak."""
    given = {"k": keep or [], "r": remove or [], "b": keep_both or []}
    given |= {"d": drop or [], "p": personal or []}
    with open_vault() as reader:
        decisions = [(key, NamedRule(reader, name).id) for key in given for name in given[key]]
        if len({name for _, name in decisions}) < len(set(decisions)):
            raise typer.BadParameter("a rule is named under two different options; choose one")
        for key, name in decisions:
            _ANSWERS[key](NamedRule(reader, name))
            say(_DONE[key].format(name))
        if ask or (ask is None and sys.stdin.isatty() and not (decisions or flags.as_json)):
            _walk(reader, project)
        left, counts = _concerns(reader, project), usage.current(reader)
    emit([listed(rule, counts) | {"reason": reason} for reason, _, rule in left])
    if not left:
        say("Nothing waits for review.")
    rows = [(r["id"], f"{r['confidence']:.2f}", r["project"], why, r["rule"]) for _, why, r in left]
    print_table(("id", "confidence", "project", "why", "rule"), rows)
    for _, _, rule in left:
        if links := record.comment_links(rule):
            say("", f"{rule['id']} was asked for in:", *(f"  {link}" for link in links))


def promote(
    rule_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Default: all that have earned it.")
    ] = None,
    scope: Annotated[
        str | None, typer.Option("--scope", "--to", help="project, domain or universal.")
    ] = None,
) -> None:
    """Propose a rule for a wider reach. Nothing spreads until the proposal is approved."""
    requests = ReviewRequests(located())
    if rule_id is None:
        requests.curate()
        with requests.context() as context:
            waiting = [case.proposal for case in open_cases(context.draft)]
        proposals = [proposal for proposal in waiting if proposal.claim.kind == "rule"]
        if_none = "No rule has an open proposal. Name one to ask for it."
    else:
        with Reader(requests.location) as reader:
            rule = NamedRule(reader, rule_id)
        made = requests.propose(rule.id, scope)
        proposals = [made] if made else []
        if_none = "Asked. The curator makes the proposal after `vaultbrain sync`."
    warn(*requests.warnings)
    shown = [{"id": each.id} if is_screened() else each.to_dict() for each in proposals]
    emit(shown if rule_id is None else shown[0] if shown else {"id": None})
    for each in proposals:
        say(f"Proposed {each.claim.subject} at {each.claim.reach} scope, as {each.id}.")
    say("Next: `vaultbrain review show ID`." if proposals else if_none)


def prune(
    project: OnlyProject = None,
    below: Annotated[
        float, typer.Option(min=0, max=1, help="Also remove the rules under this confidence.")
    ] = 0,
    dry_run: DryRunOption = False,
) -> None:
    """Archive the rules that have faded, and list them."""
    with open_vault() as reader:
        rules = _rules_of(reader, project, archived=True)
        weak = [r for r in rules if not r["archived"] and r["confidence"] < below]
        weak = [rule for rule in weak if not _is_a_teammates(reader, rule)]
        faded = [r for r in rules if r["archived"] and not (r.get("removed") or r.get("personal"))]
        faded = [rule for rule in faded if not record.in_archive(rule.get("path", ""))]
        if not dry_run:
            remove_all(reader, weak)
        counts = usage.current(reader)
    if (weak or faded) and not dry_run:
        curate_now(reader)
    pruned: list[Rule] = [rule | {"archived": True} for rule in faded + weak]
    report_list(pruned, counts, "Nothing to prune.")


def _rules_of(reader: Reader, project: str | None, archived: bool = False) -> list[Rule]:
    rules = reading.all_rules(reader, archived)
    name = reader.policy.project(project) if project else None
    return [rule for rule in rules if name in (None, rule["project"])]


def _concerns(reader: Reader, project: str | None) -> list[rulebook.Concern]:
    here = identify(".", afresh=True)
    return rulebook.concerns(reader, _rules_of(reader, project), usage.current(reader), here)


def _walk(reader: Reader, project: str | None) -> None:
    """An answer may settle other rules too, so look again after each."""
    seen: set[str] = set()
    while waiting := [each for each in _concerns(reader, project) if each.rule["id"] not in seen]:
        reason, detail, rule = waiting[0]
        print("", *in_lines("Review", rule), sep="\n")
        if reason != "conflict":
            print(f"  Why: {one_line(detail)}")
        for link in record.comment_links(rule):
            print(f"  {link}")
        for other in rule["conflicts_with"]:
            print(f"  against {described(NamedRule(reader, other).rule)}")
        question = f"{_choices(reason, rule)}, skip (s) or quit (q)?"
        answer = "?"
        while f"({answer})" not in question:
            answer = typer.prompt(question, "s", prompt_suffix=" ").strip().lower()[:1]
        if answer == "q":
            return
        seen |= {rule["id"], *(rule["conflicts_with"] if answer == "s" else ())}
        if answer in _ANSWERS:
            _ANSWERS[answer](NamedRule(reader, rule["id"]))


def _choices(reason: str, rule: Rule) -> str:
    if reason in (rulebook.DECLINED, rulebook.REWORDED):
        return "Drop your words (d), keep them as personal (p)"
    if reason == "conflict":
        return "Keep this one (k), remove it (r), keep both (b)"
    if reason in ("broken", "restated") and rule.get("check") and not rule.get("guard"):
        return "Guard it (g), keep it as it is (k), remove it (r)"
    return "Keep (k), remove (r)"


def _is_a_teammates(reader: Reader, rule: Rule) -> bool:
    is_waiting = reader.policy.mode == "team" and not (rule.get("approved") or rule.get("personal"))
    return is_waiting and reader.contributor not in rule.get("authors", ())
