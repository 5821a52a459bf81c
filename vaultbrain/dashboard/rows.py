"""Rules, instincts and assertions as the rows of the page's searchable lists."""

import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from vaultbrain.checks import globs
from vaultbrain.checks.kinds import described
from vaultbrain.dashboard.stats import Facts, lapses, subject_name, trouble
from vaultbrain.dashboard.waiting import Commands
from vaultbrain.experience import snapshots
from vaultbrain.instincts.figures import Fields, shelf
from vaultbrain.instincts.files import pending_edit
from vaultbrain.records import actions, clock, formats
from vaultbrain.records import rule as record
from vaultbrain.records.digest import readable
from vaultbrain.records.instinct import ADOPTION, Instinct
from vaultbrain.records.policy import Policy
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import count
from vaultbrain.review import proposals
from vaultbrain.review.proposals import Case
from vaultbrain.rules import rulebook
from vaultbrain.rules.rulebook import histories, in_approved_words
from vaultbrain.store import ledger
from vaultbrain.store.commits import Files, Tree
from vaultbrain.store.reader import Reader
from vaultbrain.store.scores import Tally, base_confidence

GOOD, WARNING, PLAIN, RETIRED = "good", "warning", "plain", "retired"
_NOT_IN_FORCE = {
    rulebook.UNAPPROVED: ("Not yet approved", WARNING),
    rulebook.HELD: ("Suggested", WARNING),
    rulebook.OVERRIDDEN: ("Overridden", WARNING),
    rulebook.ARCHIVED: ("Archived", RETIRED),
}
_HORIZON = 100_000  # An instinct that needs this many successes is out of reach.
_MOST_POINTS = 90
_LATEST_EVENTS = 8

Timeline = list[tuple[str, float]]  # Days in order, each with the confidence at its end.


class Readiness(NamedTuple):
    """How near an instinct is to short-circuiting."""

    label: str
    ready: bool = False
    needed: int | None = None  # The straight successes to go; None if they alone are not enough.
    effective: float = 0.0  # The confidence that is held against the threshold.


def readiness(instinct: Instinct, now: datetime, policy: Policy) -> Readiness:
    """Judge an empirical instinct where it is nearest: its approved scope, or its best project."""
    if not instinct.target:
        return Readiness("Advises only")
    tally, approved = Tally(instinct.fields), bool(instinct.approved.get("phrases"))
    admitted = [project for project, phrases in instinct.learned.items() if phrases]
    places: list[str | None] = [] if approved else [*(admitted or tally.evidence)]
    to_go = {place: _needed(tally, place, now, policy) for place in places or [None]}
    best = min(to_go, key=to_go.__getitem__)
    needed = to_go[best]
    effective = min(tally.effective(now, policy), tally.effective(now, policy, best))
    if needed == _HORIZON:
        return Readiness("Out of reach", effective=effective)
    if needed:
        return Readiness(f"{count(needed, 'success')} to go", needed=needed, effective=effective)
    if not approved and policy.short_circuit == "approved":
        return Readiness("Needs approval", needed=0, effective=effective)
    if not approved and not admitted:
        return Readiness("No phrase admitted", needed=0, effective=effective)
    return Readiness("Short-circuits", ready=True, needed=0, effective=effective)


def _needed(tally: Tally, project: str | None, now: datetime, policy: Policy) -> int:
    """Both the whole record and the project's own must reach the threshold."""
    if all(tally.effective(now, policy, p) >= policy.short_circuit_at for p in (None, project)):
        return 0
    records = [{"successes": tally.successes, "failures": tally.failures}]
    if project is not None:
        records.append(tally.evidence.get(project, {"successes": 0, "failures": 0}))

    def reaches(more: int) -> bool:  # One use ends the decay, and each success repays.
        base = min(base_confidence(r["successes"] + more, r["failures"], policy) for r in records)
        penalty = max(0, tally.penalty - more * policy.success_repayment)
        return round(base - penalty, 12) >= policy.short_circuit_at

    return bisect.bisect_left(range(_HORIZON), True, lo=1, key=reaches)


@dataclass
class Row:
    kind: str
    name: str
    title: str
    about: str
    state: str
    tone: str
    facts: dict[str, str | None]
    evidence: list[str]
    approval: list[str]
    confidence: str | None = None
    history: Timeline = field(default_factory=list)
    phrases: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)  # The filter's choices under which it shows.
    order: dict[str, list[int]] = field(default_factory=dict)  # The greatest is sorted first.
    globs: list[str] = field(default_factory=list)  # The files that a rule is about, from the root.
    usage: dict[str, int] = field(default_factory=dict)
    daily: list[list[int]] = field(default_factory=list)
    command: str = ""


class Catalogue:
    """The page's two lists, `rules` and `others`, and the instincts `nearest` to being ready."""

    def __init__(
        self, reader: Reader, tree: Tree, facts: Facts, days: Sequence[str], run: Commands
    ) -> None:
        self._book, self._usage, self._days = facts.rulebook, facts.usage, days
        self._by_id = {rule["id"]: rule for rule in self._book.rules}
        self._stories = histories(reader, tree) if facts.rules else {}
        self._confidences = _confidence_by_day(tree)
        self._fates = defaultdict(list)  # What became of each proposal, by its subject's name.
        for case in proposals.all_cases(tree):
            self._fates[case.proposal.claim.subject].append(_fate(case))

        self.nearest, self.others = [], []
        for each in sorted(facts.instincts, key=lambda each: -each["samples"]):
            instinct, is_empirical = Instinct(each["path"], each), shelf(each) == "empirical"
            near = readiness(instinct, facts.now, facts.policy) if is_empirical else None
            self.others.append(self._of_instinct(instinct, near))
            if near and near.needed is not None:
                self.nearest.append((each, near))
        # Those on their way come first; those that have arrived follow.
        self.nearest.sort(key=lambda pair: (pair[1].ready, pair[1].needed, -pair[1].effective))
        self.others += map(_of_assertion, snapshots.assertions(reader))
        self.others.sort(key=lambda row: row.tone == RETIRED)
        rules = [*map(self._of_rule, self._book.rules)]
        rules.sort(key=lambda row: rulebook.IN_FORCE not in row.groups)
        for row in (*rules, *self.others):
            row.command = run.vaultbrain("why", row.name)
        self.rules = [*map(self._of_project_rule, facts.project_rules), *rules]

    def _timeline(self, name: str, confidence: float) -> Timeline:
        """Thin the days evenly, and end at the confidence today."""
        today = self._days[-1]
        past = sorted(point for point in self._confidences[name].items() if point[0] < today)
        return [*past[:: len(past) // _MOST_POINTS + 1], (today, confidence)]

    def _of_instinct(self, instinct: Instinct, near: Readiness | None) -> Row:
        """`near` is None for seeds and the archived."""
        fields, name = instinct.fields, subject_name(instinct.fields)
        if near:
            tone = GOOD if near.ready else WARNING if fields["penalty"] else PLAIN
            state = near.label
        else:
            state, tone = ("Seed", PLAIN) if shelf(fields) == "seed" else ("Archived", RETIRED)
        adopted = ["Adopted with its scope."] if instinct.approved.get("by") == ADOPTION else []
        advice = instinct.approved_advice
        strongest = sorted(instinct.phrases(), key=lambda phrase: -phrase[3])
        return Row(
            kind="instinct",
            title=fields.get("trigger") or instinct.id,
            about=f"{instinct.agent} → {instinct.target}" if instinct.target else instinct.agent,
            state=state,
            tone=tone,
            name=name,
            facts={
                "Advice": advice.get("action"),
                "Scope": instinct.scope,
                "Approved for": ", ".join(instinct.approved.get("phrases", ())),
                "Projects": ", ".join(instinct.projects),
                "Stacks": ", ".join(instinct.stacks),
                "Skill": advice.get("skill"),
                "MCP server": advice.get("mcp"),
                "Penalty": f"{fields['penalty']:g}" if fields["penalty"] else None,
                "Last used": fields["last_used"] and formats.moment(fields["last_used"]),
            },
            evidence=["Written by a person."] if instinct.is_seed else _outcomes(fields),
            approval=adopted + self._fates[name],
            confidence=formats.confidence(fields["confidence"]),
            history=self._timeline(name, fields["confidence"]),
            phrases=list(dict.fromkeys(text for text, *_ in strongest)),
            notices=[*filter(None, [pending_edit(instinct)])],
            groups=["instinct"],
        )

    def _of_rule(self, latest: Rule) -> Row:
        """The row has the words that were approved. Any edit since is shown as pending."""
        rule, standing = in_approved_words(latest), self._book.standing(latest)
        state, tone = _NOT_IN_FORCE.get(standing) or _state_in_force(rule)
        holds_in = self._book.holds_in.get(rule["id"], [])
        lines = (line for name in _names(rule) for line in self._stories.get(name, ()))
        story = sorted(lines, key=lambda line: line[:10])
        if (earlier := len(story) - _LATEST_EVENTS) > 0:
            story[:earlier] = [f"{earlier:,} earlier events"]
        row = self._of_project_rule(rule)
        groups = [standing] if standing == rulebook.ARCHIVED else [standing, "living"]
        return replace(
            row,
            state=state,
            tone=tone,
            facts={
                "Holds in": ", ".join(holds_in),
                "Learned in": rule["project"],
                **row.facts,
                "Source": rule["source"],
                "Last said": rule["last_reinforced"][:10],
            },
            evidence=story,
            approval=self._fates[rule["id"]] or _approval_by_its_owner(rule),
            confidence=formats.confidence(rule["confidence"]),
            history=self._timeline(rule["id"], latest["confidence"]),
            notices=[*self._pending(rule, latest), *self._rivals(rule)],
            projects=sorted({*holds_in, rule["project"]}),
            groups=[*groups, *row.groups] if standing == rulebook.IN_FORCE else groups,
            order=row.order | {"newest": [int(clock.parse(rule["created"]).timestamp())]},
        )

    def _of_project_rule(self, rule: Rule) -> Row:
        """The row of a rule from the project's own files, and the base of a vault rule's row."""
        counts = self._usage.of(rule)
        given = counts[actions.GIVEN]
        return Row(
            kind="rule",
            name=rule["id"],
            title=rule["rule"],
            about=" · ".join(filter(None, [self._short(_where(rule)), *_limits(rule)])),
            state="In the project",
            tone=PLAIN,
            facts={
                "Category": rule["category"],
                "Tags": ", ".join(rule["tags"]),
                "From": rule.get("origin"),
            },
            evidence=["The project's Git history has it."],
            approval=["It is reviewed with the project's code."],
            projects=[rule["project"]],
            groups=["living", *lapses(rule, counts)],
            order={
                "broken": trouble(counts),
                "unchecked": [not rule.get("check"), given],
                "given": [given],
                "neverGiven": [not rule.get("quote"), -given],
                "newest": [0],
            },
            globs=_globs(rule),
            usage=counts,
            daily=self._daily(rule) if any(counts.values()) else [],
        )

    def _short(self, project: str) -> str:
        return self._book.short_names.get(project, project)

    def _pending(self, approved: Rule, latest: Rule) -> list[str]:
        found = ["Its removal waits for approval."] if latest.get("removal_asked") else []
        if record.told(approved) != record.told(latest):
            words = " · ".join([f"“{latest['rule']}”", *_limits(latest)])
            home = f"agents in {self._short(latest['project'])}"
            who = "its editor's agents" if self._book.is_team else home
            found.append(f"Edit pending: {words}. Until it is approved, only {who} are given it.")
        return found

    def _rivals(self, rule: Rule) -> list[str]:
        rivals = filter(None, map(self._by_id.get, rule.get("conflicts_with", ())))
        return [f"Rival: “{in_approved_words(rival)['rule']}”" for rival in rivals]

    def _daily(self, rule: Rule) -> list[list[int]]:
        """For each day, how often it was given, and how often an agent went against it."""
        found = []
        for day in self._days:
            parts = [self._usage.days.get(day, {}).get(name, {}) for name in _names(rule)]
            given, broken, stopped = (
                sum(part.get(count, 0) for part in parts)
                for count in (actions.GIVEN, actions.BROKEN, actions.STOPPED)
            )
            found.append([given, broken + stopped])
        return found


def _confidence_by_day(tree: Files) -> defaultdict[str, dict[str, float]]:
    """What the heartbeats recorded of each rule and instinct, by its name."""
    days: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for manifest in ledger.manifests(tree):
        day = manifest["clock"][:10]
        for name, confidence in manifest["decisions"].get("rule_confidence", {}).items():
            days[name][day] = confidence
        for agent, by_id in manifest["decisions"].get("instincts", {}).items():
            for name, decided in by_id.items():
                if "confidence" in decided:
                    days[f"{agent}/{name}"][day] = decided["confidence"]
    return days


def _of_assertion(assertion: Fields) -> Row:
    state, approval = assertion["state"], assertion["approval"]
    return Row(
        kind="assertion",
        title=assertion["strategy"],
        about=" · ".join(part for part in assertion["scope"].values() if part),
        state=state.replace("_", " ").capitalize(),
        tone={"certified_success": GOOD, "certified_failure": WARNING}.get(state, RETIRED),
        name=assertion["id"],
        groups=["assertion"],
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
    claim = case.proposal.claim
    what = "removal" if claim.is_revocation else f"{claim.reach} scope"
    asked = f"Proposed for {what} on {case.proposal.created:%Y-%m-%d}"
    ends = [o.result + _signed(o.by, clock.stamp(o.at), o.pull_request) for o in case.outcomes]
    words = readable(claim.text).get("rule") if case.outcome("promoted") else None
    return f"{asked}; {'; '.join(ends) or 'open'}" + (f": “{words}”" if words else ".")


def _signed(by: str | None, at: str, pull_request: Mapping[str, object] | None) -> str:
    who = f" by {by}" if by else ""
    where = f" in pull request #{pull_request['number']}" if pull_request else ""
    return f"{who} on {at[:10]}{where}"


def _names(rule: Rule) -> tuple[str, ...]:
    """Its id, and those of the twins that it took in."""
    return rule["id"], *rule.get("merged", ())


def _state_in_force(rule: Rule) -> tuple[str, str]:
    if rule.get("promoted"):
        return "Promoted", GOOD
    return ("Approved", GOOD) if rule.get("approved") else ("In force", PLAIN)


def _where(rule: Rule) -> str:
    approved = rule.get("approved") or {}
    if approved.get("reach") == "domain":
        return f"projects with {' or '.join(approved['stacks'])}"
    return "every project" if approved.get("reach") == "universal" else rule["project"]


def _limits(rule: Rule) -> list[str]:
    check = described(rule.get("check", {}), rule.get("guard", False)).replace("`", '"')
    return [*filter(None, [rule.get("trigger"), ", ".join(rule.get("paths", ())), check])]


def _globs(rule: Rule) -> list[str]:
    paths = [*rule.get("paths", ()), *rule.get("check", {}).get("never_edit", ())]
    spared = (glob for path in paths if path.startswith("!") for glob in globs.expanded(path[1:]))
    return [
        *(whole for glob in globs.included(paths) for whole in globs.spelled_out(glob)),
        *(f"!{whole}" for glob in spared for whole in globs.spelled_out(glob)),
    ]


def _approval_by_its_owner(rule: Rule) -> list[str]:
    approved = rule.get("approved")
    return [f"Approved for {_where(rule)} on {approved['at'][:10]}."] if approved else []
