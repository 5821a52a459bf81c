"""Instincts, rules and assertions as the rows of the page's searchable list."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from vaultbrain.records import clock
from vaultbrain.records.counting import count
from vaultbrain.records.instinct import ADOPTION, Instinct
from vaultbrain.records.rule import Rule
from vaultbrain.report import formats
from vaultbrain.report.attention import why
from vaultbrain.report.figures import Fields, shelf
from vaultbrain.report.readiness import Readiness
from vaultbrain.report.stats import subject_name
from vaultbrain.report.timelines import Timeline
from vaultbrain.review import cases
from vaultbrain.review.cases import Case
from vaultbrain.store.tree import Files

GOOD, WARNING, PLAIN, RETIRED = "good", "warning", "plain", "retired"

Approvals = Mapping[tuple[str, str], list[str]]
"""What became of each proposal, by the kind and name of its subject."""


@dataclass
class Row:
    kind: str
    title: str
    about: str
    state: str
    tone: str
    command: str
    facts: dict[str, str | None]
    evidence: list[str]
    approval: list[str]
    confidence: str | None = None
    history: Timeline = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)


def approvals(tree: Files) -> Approvals:
    found = defaultdict(list)
    for case in cases.every(tree):
        found[case.proposal.claim.kind, case.proposal.claim.subject].append(_fate(case))
    return dict(found)


def of_instinct(fields: Fields, near: Readiness | None, past: Timeline, fates: Approvals) -> Row:
    """`near` is None for seeds and the archived."""
    instinct, name = Instinct(fields["path"], fields), subject_name(fields)
    if near:
        tone = GOOD if near.ready else WARNING if fields["penalty"] else PLAIN
        state = near.label
    else:
        state, tone = ("Seed", PLAIN) if shelf(fields) == "seed" else ("Archived", RETIRED)
    adopted = ["Adopted with its scope."] if instinct.approved.get("by") == ADOPTION else []
    strongest = sorted(instinct.phrases(), key=lambda phrase: -phrase[3])
    return Row(
        kind="instinct",
        title=fields.get("trigger") or instinct.id,
        about=f"{instinct.agent} → {instinct.target}" if instinct.target else instinct.agent,
        state=state,
        tone=tone,
        command=why(name),
        facts={
            "Advice": fields.get("action"),
            "Scope": instinct.scope,
            "Projects": ", ".join(instinct.projects),
            "Stacks": ", ".join(instinct.stacks),
            "Skill": fields.get("skill"),
            "MCP server": fields.get("mcp"),
            "Penalty": f"{fields['penalty']:g}" if fields["penalty"] else None,
            "Last used": fields["last_used"] and formats.moment(fields["last_used"]),
        },
        evidence=["Written by a person."] if instinct.is_seed else _outcomes(fields),
        approval=adopted + fates.get(("instinct", name), []),
        confidence=formats.confidence(fields["confidence"]),
        history=past,
        phrases=list(dict.fromkeys(text for text, *_ in strongest)),
    )


def of_rule(rule: Rule, past: Timeline, fates: Approvals) -> Row:
    states = (
        ("archived", "Archived", RETIRED),
        ("held", "Held", WARNING),
        ("flagged", "In conflict", WARNING),
        ("promoted", "Promoted", GOOD),
        ("approved", "Approved", GOOD),
    )
    state, tone = next((shown for key, *shown in states if rule.get(key)), ["Active", PLAIN])
    return Row(
        kind="rule",
        title=rule["rule"],
        about=f"{rule['project']} · {rule['category']}",
        state=state,
        tone=tone,
        command=why(rule["id"]),
        facts={
            "Scope claimed": rule["scope"],
            "Stacks": ", ".join(rule.get("stacks", ())),
            "Paths": ", ".join(rule.get("paths", ())),
            "Tags": ", ".join(rule["tags"]),
        },
        evidence=[
            f"First seen {rule['created'][:10]}, from: {rule['source']}.",
            f"{count(rule['reinforcement_count'], 'reinforcement')}; "
            f"last heard {rule['last_reinforced'][:10]}.",
        ],
        approval=fates.get(("rule", rule["id"]), []),
        confidence=formats.confidence(rule["confidence"]),
        history=past,
    )


def of_assertion(assertion: Fields) -> Row:
    state, approval = assertion["state"], assertion["approval"]
    return Row(
        kind="assertion",
        title=assertion["strategy"],
        about=" · ".join(part for part in assertion["scope"].values() if part),
        state=state.replace("_", " ").capitalize(),
        tone={"certified_success": GOOD, "certified_failure": WARNING}.get(state, RETIRED),
        command=why(assertion["id"]),
        facts={
            "Problem": assertion["problem"],
            "Valid until": formats.moment(assertion["valid_until"]),
            "Left out because": assertion["reason"],
        },
        evidence=[
            f"{cited['id']}: {cited['outcome']} of {cited['subject']}, {cited['at'][:10]}"
            for cited in assertion["evidence"]
        ],
        approval=[f"Approved{_signed(approval['by'], approval['at'], approval['pull_request'])}."]
        if approval
        else [],
    )


def _outcomes(fields: Fields) -> list[str]:
    records = {f"In {project}": counts for project, counts in fields["evidence"].items()}
    if [*records.values()] != [{name: fields[name] for name in ("successes", "failures")}]:
        records = {"In all": fields} | records
    return [
        f"{place}: {n['successes']:,} of {n['successes'] + n['failures']:,} succeeded"
        for place, n in records.items()
    ]


def _fate(case: Case) -> str:
    asked = f"Proposed for {case.proposal.claim.reach} scope on {case.proposal.created:%Y-%m-%d}"
    ends = [o.result + _signed(o.by, clock.stamp(o.at), o.pull_request) for o in case.outcomes]
    return f"{asked}; {'; '.join(ends) or 'open'}."


def _signed(by: str | None, at: str, pull_request: Mapping[str, object] | None) -> str:
    who = f" by {by}" if by else ""
    where = f" in pull request #{pull_request['number']}" if pull_request else ""
    return f"{who} on {at[:10]}{where}"
