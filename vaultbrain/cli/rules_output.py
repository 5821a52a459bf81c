"""How the `rules` commands print rules."""

from vaultbrain.cli import common
from vaultbrain.records import rule as record
from vaultbrain.records.markdown import one_line
from vaultbrain.records.rule import Rule
from vaultbrain.rules.intake import Change

_STATES = ("archived", "held", "flagged", "personal", "promoted")


def described(rule: Rule) -> str:
    details = ", ".join([f"{rule['confidence']:g}", *_states(rule)])
    return one_line(f"{rule['id']} ({details}) in {rule['project']}: {rule['rule']}")


def report(verb: str, rule: Rule, as_json: bool) -> None:
    if as_json:
        common.print_json(record.shown(rule))
    else:
        print(f"{verb} {described(rule)}")


def report_change(change: Change | None, rule: Rule, as_json: bool) -> None:
    against = change.against if change else []
    if as_json:
        extra = {"change": change.kind if change else "none"}
        common.print_json(record.shown(rule) | extra | {"against": [*map(record.shown, against)]})
        return
    verb = "Reinforced" if change and change.kind == "reinforced" else "Added"
    report(verb if change else "Nothing changed, given", rule, False)
    for older in against:
        report("It contradicts", older, False)
    if rule.get("held") or rule["flagged"]:
        print("Settle it with `vaultbrain rules review`.")


def report_list(rules: list[Rule], as_json: bool, if_none: str) -> None:
    if as_json:
        common.print_json([record.shown(rule) for rule in rules])
    elif not rules:
        print(if_none)
    else:
        rows = [
            (r["id"], f"{r['confidence']:.2f}", r["project"], ", ".join(_states(r)), r["rule"])
            for r in rules
        ]
        common.print_table(("id", "confidence", "project", "state", "rule"), rows)


def _states(rule: Rule) -> list[str]:
    shared = bool(rule.get("approved")) and not rule.get("promoted")
    return [state for state in _STATES if rule.get(state)] + ["approved"] * shared
