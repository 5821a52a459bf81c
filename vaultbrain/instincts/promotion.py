"""Instincts as a subject of review: when one has earned a wider scope, and what approval changes.

A proposal freezes an instinct's words, where it would reach, and the evidence. More evidence does
it no harm, but it lapses if what was frozen no longer holds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.instincts import files
from vaultbrain.instincts.files import name_of
from vaultbrain.records import actions, events
from vaultbrain.records.digest import is_forgotten, shown
from vaultbrain.records.document import Document
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import ADVICE, NO_PROJECT, SCOPES, Instinct
from vaultbrain.records.policy import Policy
from vaultbrain.records.text import count
from vaultbrain.review import approval
from vaultbrain.review.proposals import MUCH_NEW_EVIDENCE, Claim, Outcome, Proposal
from vaultbrain.review.subjects import Brief, Context, Subject, Table
from vaultbrain.store import ledger, state
from vaultbrain.store.scores import Dispatch, Scores, Tally, rounded

KIND, EFFECT = "instinct", "widen_instinct_scope"
MOST_PHRASES = 100  # A reviewer must be able to read them all; weaker ones stay local.
SAMPLE_TASKS = 3
EVENTS_READ = 20  # Each may lie in a ledger segment of its own, and every run looks.
NO_WITNESS = "program"
EXTRAS = {"skill": "Equip the skill", "mcp": "Use the MCP server", "action": "Advice"}
CONTRADICTED = "the instinct has since been contradicted"
EDITED = "the instinct's text was changed after it was proposed"


def _scores(context: Context) -> Scores:
    return (context.run.state if context.run else state.load(context.draft)).scores


def retractions(context: Context) -> int:
    found = context.run.state.withdrawals if context.run else state.withdrawals(context.draft)
    return len(found.retractions)


def is_widespread(tally: Tally, policy: Policy) -> bool:
    """Whether it has succeeded in enough projects to leave them."""
    succeeded = {name for name, counts in tally.evidence.items() if counts["successes"]}
    return len(succeeded - {NO_PROJECT}) >= policy.promote_projects


def phrases_of(instinct: Instinct) -> dict[str, int]:
    """Strongest first. An instinct that has learned none offers those that a person wrote."""
    strengths: Counter[str] = Counter()
    for learned in instinct.learned.values():
        strengths |= Counter(learned)
    ranked = sorted(strengths.items(), key=lambda item: (-item[1], item[0]))
    return dict(ranked[:MOST_PHRASES]) or dict.fromkeys(instinct.written, 1)


def advice_of(instinct: Instinct) -> dict[str, Any]:
    return {"target": instinct.target} | {name: instinct.fields.get(name) for name in ADVICE}


def granted(proposal: Proposal) -> dict[str, Any]:
    """The fields that a promotion sets."""
    claim = proposal.claim
    strengths = zip(claim.text["phrases"], claim.evidence["strengths"], strict=True)
    advice = {name: claim.text[name] for name in ADVICE}
    approved = {
        "phrases": {text: strength for text, strength in strengths if not is_forgotten(text)},
        "advice": {name: text for name, text in advice.items() if text and not is_forgotten(text)},
        "projects": claim.scope.get("projects") or sorted(claim.evidence["projects"]),
        "by": proposal.id,
    }
    stacks = {"stacks": claim.scope["stacks"]} if claim.reach == "stack" else {}
    return {"scope": claim.reach, "approved": approved} | stacks


class TrackRecord:
    """An instinct with the recent dispatches that are credited to it, newest first."""

    def __init__(self, context: Context, instinct: Instinct, scores: Scores) -> None:
        self.context, self.instinct, self.tally = context, instinct, Tally(instinct.fields)
        samples = (dispatch for dispatch in scores.dispatches.values() if dispatch.is_sample)
        credited = (d for d in samples if (d.agent, d.credited) == (instinct.agent, instinct.id))
        self._recent = sorted(credited, key=Dispatch.order, reverse=True)

    @cached_property
    def stacks_by_project(self) -> dict[str, set[str]]:
        successes: defaultdict[str, list[Dispatch]] = defaultdict(list)
        for dispatch in self._recent:
            if dispatch.outcome == events.SUCCESS:
                successes[dispatch.project].append(dispatch)
        return {
            project: {stack for event in self._latest(found) for stack in events.stacks_of(event)}
            for project, found in successes.items()
        }

    def stacks(self) -> list[str]:
        """The stacks that its projects share; failing that, all that it succeeded in."""
        counts = Counter(stack for seen in self.stacks_by_project.values() for stack in seen)
        shared = {stack for stack, projects in counts.items() if projects > 1}
        standing = self.instinct.stacks if self.instinct.scope == "stack" else ()
        return sorted({*(shared or counts or self.instinct.stacks), *standing})

    def claim(self, reach: str) -> Claim:
        instinct, tally, phrases = self.instinct, self.tally, phrases_of(self.instinct)
        scope = {
            "project": {"projects": sorted(instinct.projects)},
            "stack": {"stacks": self.stacks()},
            "global": {},
        }[reach]
        evidence = {
            "effective": rounded(tally.effective(self.context.now, self.context.policy)),
            "penalty": tally.penalty,
            "successes": tally.successes,
            "samples": tally.samples,
            "projects": {
                name: counts | {"witnesses": self._witnesses(name)}
                for name, counts in sorted(tally.evidence.items())
            },
            "strengths": list(phrases.values()),
            "retractions": retractions(self.context),
        }
        text = advice_of(instinct) | {"phrases": list(phrases)}
        samples = {outcome: self._tasks(outcome) for outcome in (events.SUCCESS, events.FAILURE)}
        subject, weight = name_of(instinct), tally.successes
        return Claim(KIND, subject, reach, scope, EFFECT, text, evidence, weight, samples)

    def _witnesses(self, project: str) -> dict[str, int]:
        seen = (each.witness or NO_WITNESS for each in self._recent if each.project == project)
        return dict(sorted(Counter(seen).items()))

    def _tasks(self, outcome: str) -> list[str]:
        latest = self._latest([each for each in self._recent if each.outcome == outcome])
        return list(dict.fromkeys(filter(None, map(events.signature, latest))))[:SAMPLE_TASKS]

    def _latest(self, dispatches: list[Dispatch]) -> list[events.Event]:
        places = [dispatch.place for dispatch in dispatches[:EVENTS_READ]]
        by_place = ledger.events_at(self.context.draft, places)
        return [by_place[place] for place in places]


def _evidence_objection(context: Context, instinct: Instinct, claim: Claim) -> str | None:
    tally, frozen, policy = Tally(instinct.fields), claim.evidence, context.policy
    if tally.samples < frozen["samples"] or retractions(context) != frozen["retractions"]:
        return "evidence was withdrawn after it was proposed"
    if _lost_to_rivals(context, instinct, claim):
        return f"{CONTRADICTED}: its phrases now point to another target"
    if claim.requested:
        return f"{CONTRADICTED} by a failure" if tally.penalty > frozen["penalty"] else None
    if (effective := tally.effective(context.now, policy)) < policy.promote_at:
        has_failed = tally.samples - tally.successes > frozen["samples"] - frozen["successes"]
        cause = CONTRADICTED if has_failed else "the instinct no longer qualifies"
        needs = f"promotion needs {policy.promote_at}"
        return f"{cause}: its effective confidence is {effective:.2f}, and {needs}"
    if claim.reach != "project" and not is_widespread(tally, policy):
        return f"it no longer has successes in {policy.promote_projects} projects"
    return None


def _lost_to_rivals(context: Context, instinct: Instinct, claim: Claim) -> bool:
    """Whether most of the frozen phrases, by strength, now point to another target."""
    siblings = files.every(context.draft, instinct.path.rpartition("/")[0])
    others = (other for other in siblings if other.target != instinct.target)
    rivals = {text for other in others for phrases in other.learned.values() for text in phrases}
    rivals.difference_update(*instinct.learned.values())
    strengths = dict(zip(claim.text["phrases"], claim.evidence["strengths"], strict=True))
    return bool(2 * sum(strengths.get(text, 0) for text in rivals) > sum(strengths.values()))


class InstinctSubject(Subject):
    kind = KIND

    def due(self, context: Context) -> Iterator[Claim]:
        scores, policy = _scores(context), context.policy
        for (agent, name), tally in sorted(scores.tallies.items()):
            if tally.effective(context.now, policy) < policy.promote_at:
                continue
            if not (is_widespread(tally, policy) or policy.short_circuit == "approved"):
                continue
            instinct = files.find_in_tree(context.draft, f"{agent}/{name}")
            if instinct and not _obstacle(instinct):
                record = TrackRecord(context, instinct, scores)
                if reach := _earned(context, record):
                    yield record.claim(reach)

    def claim(self, context: Context, name: str, reach: str | None) -> Claim | None:
        if not (instinct := files.find_in_tree(context.draft, name)):
            return None
        if obstacle := _obstacle(instinct):
            raise VaultError(f"{name} cannot be promoted: {obstacle}")
        record = TrackRecord(context, instinct, _scores(context))
        reach = reach or ("stack" if instinct.scope == "project" and record.stacks() else "global")
        if reach not in SCOPES[SCOPES.index(instinct.scope) :]:
            raise InvalidInput(
                f"{name} has scope {instinct.scope}, so it cannot be promoted to {reach!r}; "
                f"the scopes are {', '.join(SCOPES)}, and `review revoke` narrows"
            )
        if reach == "stack" and not record.stacks():
            raise VaultError(f"{name} has not been seen in any stack; use `--scope global`")
        claim = record.claim(reach)
        if not _adds_anything(instinct, claim):
            raise VaultError(f"{name} is approved for that scope already, with the same words")
        return claim

    def brief(self, claim: Claim) -> Brief:
        text, evidence = claim.text, claim.evidence
        agent, target = claim.subject.partition("/")[0], shown(text["target"])
        phrases = ", ".join(f'"{shown(phrase)}"' for phrase in text["phrases"])
        told = [f"{agent}: send a task to {target} if it holds any of {phrases}"]
        told += [f"{label}: {shown(text[name])}" for name, label in EXTRAS.items() if text[name]]
        where = ", ".join(claim.scope.get("projects", ["every project"]))
        if claim.reach == "stack":
            where = f"every {' or '.join(claim.scope['stacks'])} project"
        why = "a person asked; " if claim.requested else ""
        why += (
            f"{evidence['successes']} of {evidence['samples']} dispatches succeeded, in "
            f"{count(len(evidence['projects']), 'project')}; effective confidence "
            f"{evidence['effective']:.2f}"
        )
        title = f"Let {agent} dispatch to {target} in {where}"
        return Brief(title, told, where, why, _tables(claim))

    def objection(self, context: Context, claim: Claim) -> str | None:
        if not (instinct := files.find_in_tree(context.draft, claim.subject)):
            return "the instinct is gone, or its file cannot be read"
        if any(claim.text[name] != words for name, words in advice_of(instinct).items()):
            return EDITED
        if obstacle := _obstacle(instinct):
            return f"the instinct no longer qualifies: {obstacle}"
        if SCOPES.index(instinct.scope) > SCOPES.index(claim.reach):
            return "the instinct has since been given a wider scope"
        return _evidence_objection(context, instinct, claim)

    def voided_by(self, events: Sequence[Event]) -> dict[str, str]:
        """The instincts that intake found edited. The learner's own rewording is no such event."""
        edits = (e.get("data") or {} for e in events if e["action"] == actions.INSTINCT_EDIT)
        return {f"{edit.get('agent')}/{edit.get('instinct')}": EDITED for edit in edits}

    def apply(self, context: Context, proposal: Proposal, outcome: Outcome) -> None:
        instinct = files.find_in_tree(context.draft, proposal.claim.subject)
        assert instinct
        _write(context, instinct, granted(proposal))

    def revoke(self, context: Context, proposal: Proposal) -> None:
        instinct = files.find_in_tree(context.draft, proposal.claim.subject)
        if not instinct or instinct.fields.get("approved", {}).get("by") != proposal.id:
            return
        fields: dict[str, Any] = {"scope": "project", "approved": {}}
        for earlier in approval.promotions_in_force(context.draft, self.kind):
            claim = earlier.proposal.claim
            is_own = claim.subject == name_of(instinct) and claim.text["target"] == instinct.target
            if is_own and _is_within(claim, instinct):
                fields = granted(earlier.proposal)
        _write(context, instinct, fields)


SUBJECT = InstinctSubject()


def _tables(claim: Claim) -> list[Table]:
    results = []
    for project, counts in claim.evidence["projects"].items():
        witnesses = ", ".join(f"{name} {seen}" for name, seen in counts["witnesses"].items())
        results.append((project, counts["successes"], counts["failures"], witnesses or "-"))
    outcomes = (events.FAILURE, events.SUCCESS)
    tasks = [(shown(task), outcome) for outcome in outcomes for task in claim.samples[outcome]]
    return [
        Table("Outcomes", ("project", "succeeded", "failed", "recent witnesses"), results),
        Table("Samples", ("task", "outcome"), tasks),
    ]


def _write(context: Context, instinct: Instinct, fields: dict[str, Any]) -> None:
    document = Document.parse(context.draft.read(instinct.path) or b"")
    context.draft.write(instinct.path, bytes(document.with_fields(fields)))


def _obstacle(instinct: Instinct) -> str | None:
    if instinct.is_seed:
        return "it is a seed, which has the scope that its author wrote"
    if instinct.archived:
        return "it is archived"
    if not instinct.target or not phrases_of(instinct):
        return "it has no target or no phrases"
    return None if instinct.scope in SCOPES else "its scope is not one of " + ", ".join(SCOPES)


def _is_within(claim: Claim, instinct: Instinct) -> bool:
    """Whether a claim reaches no further than the instinct does now."""
    if claim.reach == instinct.scope == "stack":
        return set(claim.scope["stacks"]) <= set(instinct.stacks)
    return SCOPES.index(claim.reach) <= SCOPES.index(instinct.scope)


def _adds_anything(instinct: Instinct, claim: Claim) -> bool:
    approved = instinct.approved
    return not (
        _is_within(claim, instinct)
        and instinct.advice == instinct.approved_advice
        and set(claim.text["phrases"]) <= set(approved.get("phrases", ()))
        and set(claim.scope.get("projects", ())) <= set(approved.get("projects", ()))
    )


def _earned(context: Context, record: TrackRecord) -> str | None:
    """Stack before global. At the same scope, new phrases wait for much new evidence."""
    instinct = record.instinct
    approved_by = str(instinct.approved.get("by"))
    try:
        last = approval.whole_promotion(context.draft, approved_by).proposal.claim
    except approval.BrokenChain:
        last = None
    if last and not _is_within(last, instinct):
        return None  # A person narrowed it by hand.
    if is_widespread(record.tally, context.policy):
        if instinct.scope == "project":
            return "stack" if record.stacks() else "global"
        elsewhere = (s and s.isdisjoint(instinct.stacks) for s in record.stacks_by_project.values())
        if instinct.scope == "stack" and any(elsewhere):
            return "global"
    if last is None:
        return "project" if instinct.scope == "project" else None
    has_grown = record.tally.successes >= MUCH_NEW_EVIDENCE * last.weight
    is_due = has_grown and _adds_anything(instinct, record.claim(instinct.scope))
    return instinct.scope if is_due else None
