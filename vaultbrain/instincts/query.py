"""Who should do this task? From the instincts that it touches, to a ranked answer and a decision.

Hooks import this, so it takes the standard library alone.
"""

import json
from collections.abc import Iterable
from itertools import chain
from types import SimpleNamespace
from typing import Any

from vaultbrain.instincts.counts import Live, window_lines
from vaultbrain.instincts.visibility import Visibility
from vaultbrain.records import actions, clock, spelling
from vaultbrain.records import instinct as record
from vaultbrain.records.digest import digest
from vaultbrain.records.instinct import APPROVED, LEARNED, NO_PROJECT, Hit, Instinct, parse_phrase
from vaultbrain.records.limits import TASK_CHARACTERS
from vaultbrain.records.words import words
from vaultbrain.store.reader import Reader
from vaultbrain.store.scores import Tally, rounded

_MOST_MATCHES = 10


class Match(SimpleNamespace):
    """An instinct that fits the task in full or in part, and why."""

    instinct_id: str
    target: str | None
    skill: str | None
    mcp: str | None
    action: str | None
    source: str
    scope: str
    phrase: str
    full: bool
    confidence: float
    effective: float
    samples: int
    reason: str
    path: str


class Answer(SimpleNamespace):
    """`decision` is `short_circuit`, `verify` or `deliberate`.

    `target`, `instinct_id`, `skill` and `mcp` are None when it is `deliberate`.
    """

    decision: str
    target: str | None
    instinct_id: str | None
    skill: str | None
    mcp: str | None
    reason: str
    matches: list[Match]
    patterns: list[dict[str, Any]]

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"matches": [dict(vars(match)) for match in self.matches]}


class Candidate:
    """An instinct, with those of its phrases that apply where the question is asked."""

    def __init__(self, instinct: Instinct, tally: Tally, hits: list[Hit], here: Visibility) -> None:
        self.instinct, self.tally, self.here = instinct, tally, here
        self.now, self.policy = here.reader.now, here.reader.policy
        if instinct.is_seed:
            self.confidence = self.effective = float(instinct.fields["confidence"])
        else:
            self.confidence = tally.confidence(self.now, self.policy)
            self.effective = tally.effective(self.now, self.policy)
        self.hits = _informative_hits(here, instinct, here.hits(instinct, hits, self.effective))

    def strengths(self, kind: str) -> list[int]:
        return [hit.strength for hit in self.hits if hit.kind == kind and hit.share == 1]

    def obstacle(self) -> str | None:
        """Say what keeps this instinct from short-circuiting, rivals aside."""
        policy = self.policy
        needed = f"a short-circuit needs {policy.short_circuit_at}"
        if self.instinct.is_seed:
            return "seeds only advise"
        if not any(hit.share == 1 for hit in self.hits):
            return "a partial match only advises"
        if self.effective < policy.short_circuit_at:
            penalty = self.tally.penalty
            return f"a penalty of {penalty:g} applies, and {needed}" if penalty else needed
        if self.strengths(APPROVED):
            return None
        if policy.short_circuit == "approved":
            return "the policy lets only approved phrases short-circuit"
        if not self.strengths(LEARNED):
            return "this project's evidence has not admitted the phrase"
        own = self.tally.effective(self.now, policy, self.here.project)
        if own < policy.short_circuit_at:
            return f"this project's own evidence gives {rounded(own)}, and {needed}"
        return None

    def match(self, obstacle: str | None) -> Match:
        hit = max(self.hits, key=lambda hit: (hit.share, hit.strength, len(hit.text), hit.text))
        fields, tally = self.instinct.fields, self.tally
        advice = self.here.advice(self.instinct)
        fit = "matches" if hit.share == 1 else "partly matches"
        reason = f'{fit} the {hit.kind} phrase "{hit.text}"'
        if not self.instinct.is_seed:
            reason += f"; {tally.successes} of {tally.samples} succeeded"
        return Match(
            instinct_id=self.instinct.id,
            target=self.instinct.target or None,
            skill=advice.get("skill"),
            mcp=advice.get("mcp"),
            action=advice.get("action"),
            source=fields["source"],
            scope=self.instinct.scope,
            phrase=hit.text,
            full=hit.share == 1,
            confidence=rounded(self.confidence),
            effective=rounded(self.effective),
            samples=tally.samples,
            reason=f"{reason}; {obstacle}" if obstacle else reason,
            path=self.instinct.path,
        )

    def rank(self) -> tuple[float, float, str]:
        return -max(hit.share for hit in self.hits), -self.effective, self.instinct.id


def _decide(candidates: list[Candidate], *, verify: bool) -> Answer:
    ranked = sorted((candidate for candidate in candidates if candidate.hits), key=Candidate.rank)
    target = _favourite(ranked)
    obstacles = {candidate: candidate.obstacle() for candidate in ranked}
    for candidate in ranked:
        if not obstacles[candidate] and candidate.instinct.target != target:
            obstacles[candidate] = "the phrases that match do not single out its target"
    ranked.sort(key=lambda candidate: obstacles[candidate] is not None)
    matches = [each.match(obstacles[each]) for each in ranked[:_MOST_MATCHES]]
    answer = Answer(decision="deliberate", target=None, instinct_id=None, skill=None, mcp=None)
    answer.reason = matches[0].reason if matches else "no instinct matches this task"
    answer.matches, answer.patterns = matches, []
    if ranked and not obstacles[ranked[0]]:
        best = matches[0]
        answer.decision = "verify" if verify else "short_circuit"
        answer.target, answer.instinct_id = best.target, best.instinct_id
        answer.skill, answer.mcp = best.skill, best.mcp
    return answer


def _favourite(candidates: list[Candidate]) -> str | None:
    """Settle between targets. What a project learned for itself outranks a frozen approval."""
    for kind in (LEARNED, APPROVED):
        strengths: dict[str, list[int]] = {}
        for candidate in candidates:
            if candidate.instinct.target and (found := candidate.strengths(kind)):
                strengths.setdefault(candidate.instinct.target, []).extend(found)
        # A weak phrase with no rival settles nothing, and must not stand in an approval's way.
        if (target := record.winner(strengths)) or len(strengths) > 1:
            return target
    return None


def _informative_hits(here: Visibility, instinct: Instinct, hits: list[Hit]) -> list[Hit]:
    """Leave out the learned phrases of an agent that has only ever used one target.

    The words that its tasks share look like reasons for that target, though any task would have
    gone there. A program may really have just the one target, so for it only the phrases go that
    repeat the target's name, as `explore` does for `Explore`.
    """
    name = words(instinct.target)

    def needs_a_choice(hit: Hit) -> bool:
        # By its text, since the strongest learned phrase is also written out as the trigger.
        learned = hit.kind != APPROVED and any(hit.text in own for own in instinct.learned.values())
        repeats_name = bool(name) and name <= parse_phrase(hit.text).required
        return learned and (here.for_agent or repeats_name)

    kept = [hit for hit in hits if not needs_a_choice(hit)]
    return hits if len(kept) == len(hits) or _has_had_a_choice(here.reader, instinct) else kept


def _has_had_a_choice(reader: Reader, instinct: Instinct) -> bool:
    agent, target = instinct.agent, instinct.target
    rivals = reader.cache.rows(
        "SELECT 1 FROM records WHERE kind = 'instinct' AND agent = ? "
        "AND json_extract(fields, '$.ecc_agent') NOT IN ('', ?) LIMIT 1",
        [agent, target],
    )
    pending = (e["ecc_agent"] for e in reader.pending(actions.DISPATCH) if e["god"] == agent)
    curated = (json.loads(line).get("target") for line in window_lines(reader, agent))
    return bool(rivals) or any(used != target for used in chain(pending, curated))


def query(
    live: Live,
    task: str,
    agent: str,
    project: str | None,
    stacks: Iterable[str] = (),
    *,
    for_agent: bool = True,
) -> Answer:
    reader, lookup = live.reader, live.lookup
    task = task[:TASK_CHARACTERS]
    task_words = words(task)
    name = reader.policy.project(project) if project else NO_PROJECT
    given = spelling.texts(stacks if isinstance(stacks, str) else list(stacks))
    here = Visibility(reader, name, {stack.lower() for stack in given}, for_agent=for_agent)
    touched = lookup.partial(agent, name, task_words) | lookup.full(agent, name, task_words)
    candidates = []
    for path, hits in touched.items():
        stored = lookup.instinct(path)
        if not stored.archived and (told := here.instinct(stored)):
            candidates.append(Candidate(told, live.tally(stored), hits, here))
    # Drawn by hash. The count and the minute move on, so a repeated task is drawn afresh.
    ticket = digest([task, live.dispatches(agent), clock.stamp(reader.now)[:16]])
    answer = _decide(candidates, verify=int(ticket, 16) % reader.policy.verify_one_in == 0)
    kind = record.task_kind(task_words)
    answer.patterns = [p for p in _patterns(here, agent) if p["kind"] == kind]
    return answer


def patterns(reader: Reader, project: str, agent: str | None = None) -> list[dict[str, Any]]:
    """Return the chains of agents that work in a project, best first."""
    return _patterns(Visibility(reader, reader.policy.project(project)), agent)


def _patterns(here: Visibility, agent: str | None) -> list[dict[str, Any]]:
    found = [
        {key: value for key, value in fields.items() if key != "body"} | {"path": path}
        for path, fields in here.reader.records("pattern", shelves=[here.project])
        if fields.get("holds")
        and agent in (None, fields["chain"][0])
        and all(map(here.may_name, fields["chain"]))
    ]
    return sorted(found, key=lambda pattern: (-pattern["success_rate"], -pattern["samples"]))
