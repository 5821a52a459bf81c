"""The `extract` stage: make candidates, learn their triggers, and credit each dispatch."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from vaultbrain.instincts import candidates, counts, mining
from vaultbrain.instincts.counts import PhraseTable
from vaultbrain.records import events
from vaultbrain.records.digest import digest
from vaultbrain.records.instinct import Instinct
from vaultbrain.records.text import did
from vaultbrain.records.words import words
from vaultbrain.store.run import Run
from vaultbrain.store.scores import SPENT, Dispatch


def extract(run: Run) -> list[str | None]:
    before = len(run.instincts.empirical())
    run.relearn |= candidates.from_notes(run) | candidates.from_imports(run)
    agents = run.relearn | {dispatch.agent for dispatch in run.scores.fresh.values()}
    retrained = sum(_Learner(run, agent).learn() for agent in sorted(agents))
    made = len(run.instincts.empirical()) - before
    return [did("make", made, "candidate"), did("update the triggers of", retrained, "instinct")]


def set_phrases(run: Run, instinct: Instinct, project: str, phrases: dict[str, int]) -> bool:
    """Replace a project's learned phrases. The manifest knows a phrase by its digest alone."""
    before = instinct.learned.get(project, {})
    after = dict.fromkeys(before, 0) | phrases
    changes = {text: strength for text, strength in after.items() if before.get(text) != strength}
    if changes:
        recorded = run.decided(instinct).setdefault("phrases", {}).setdefault(project, {})
        recorded |= {phrase_digest(text): strength for text, strength in changes.items()}
        learned = sorted((instinct.learned | {project: phrases}).items())
        run.instincts.update(instinct, {"learned": {name: own for name, own in learned if own}})
    return bool(changes)


def phrase_digest(text: str) -> str:
    return digest(text)[:10]


class _Learner:
    """One agent's part of the stage."""

    def __init__(self, run: Run, agent: str) -> None:
        self.run, self.agent = run, agent
        self.window = run.windows[agent]
        self.fresh = [dispatch for dispatch in run.scores.fresh.values() if dispatch.agent == agent]
        self.seen = {dispatch.key: dispatch for dispatch in self.window + self.fresh}
        self.events = dict(zip(self.seen, run.events_of(self.seen.values()), strict=True))
        self.claims = {key: dispatch.credited for key, dispatch in self.seen.items()}
        self.by_target: defaultdict[str, list[Instinct]] = defaultdict(list)
        for instinct in run.instincts.empirical(agent):
            self.by_target[instinct.target].append(instinct)

    def learn(self) -> int:
        # First by the phrases that queries were using, so that no penalty they saw is lost.
        self._credit(self.fresh, "credited")
        for dispatch in self.fresh:
            if counts.challenges(dispatch, advised := self._advised(dispatch)) and advised:
                self.run.decided(advised).setdefault("challenged", []).append(dispatch.key)
        everywhere = self.agent in self.run.relearn
        projects = {dispatch.project for dispatch in (self.window if everywhere else self.fresh)}
        if self.run.retracted:
            projects |= self._without_evidence()
        retrained = {name for project in sorted(projects) for name in self._mine(project)}
        self._credit(self.seen.values(), "backfilled")
        return len(retrained)

    def _mine(self, project: str) -> Iterator[str]:
        samples = (d for d in self.window if d.is_sample and d.credited != SPENT)
        dispatches = [dispatch for dispatch in samples if dispatch.project == project]
        examples = [
            mining.Example(text, dispatch.target, dispatch.outcome == events.SUCCESS)
            for dispatch in dispatches
            if (text := events.signature(self.events[dispatch.key]))
        ]
        pools = self._pools()
        previous = {t: i.learned[project] for t, i in pools.items() if project in i.learned}
        written = {
            target: candidates.peoples_phrases(self.run, self.by_target[target])
            for target in {example.target for example in examples}
        }
        mined = mining.mine(examples, previous, written)

        def headline(target: str) -> str | None:
            return next(iter(mined.get(target, ())), None) or mining.headline(examples, target)

        for target in sorted({e.target for e in examples if e.succeeded} - pools.keys()):
            trigger = headline(target)
            seen = [self.events[d.key] for d in dispatches if d.target == target]
            if trigger and (made := candidates.from_dispatches(self.run, trigger, project, seen)):
                pools[target] = made
                self.by_target[target].append(made)
        for target, pool in pools.items():
            if set_phrases(self.run, pool, project, mined.get(target, {})):
                yield pool.id
            if candidates.lacks_headline(self.run, pool):
                candidates.set_headline(self.run, pool, headline(target))

    def _without_evidence(self) -> set[str]:
        """Return the projects whose phrases rest on retracted events alone."""
        instincts = self.run.instincts.empirical(self.agent)
        tallies = [self.run.scores.tallies[self.agent, instinct.id] for instinct in instincts]
        learned = {project for instinct in instincts for project in instinct.learned}
        return learned.difference(*(tally.evidence for tally in tallies))

    def _pools(self) -> dict[str, Instinct]:
        """Return the instinct that holds each target's learned phrases; an existing one will do."""
        claimed = Counter(self.claims.values())

        def use(instinct: Instinct) -> tuple[bool, bool, int]:
            mined = candidates.is_mined(self.run, instinct)
            return bool(instinct.learned), mined, claimed[instinct.id]

        pools = {}
        for target, instincts in self.by_target.items():
            used = [i for i in instincts if any(use(i)) and not i.fields.get("merged_into")]
            if target and used:
                pools[target] = max(used, key=lambda i: (use(i), i.id))
        return pools

    def _advised(self, dispatch: Dispatch) -> Instinct | None:
        advised = self.run.instincts.get((self.agent, dispatch.advised or ""))
        if advised and (kept := advised.fields.get("merged_into")):
            return self.run.instincts.get((self.agent, kept))
        return advised

    def _credit(self, dispatches: Iterable[Dispatch], kind: str) -> None:
        unclaimed = [dispatch for dispatch in dispatches if not self.claims[dispatch.key]]
        targets = {dispatch.target for dispatch in unclaimed}
        tables = {target: PhraseTable(self.by_target[target]) for target in targets}
        for dispatch in unclaimed:
            task = words(events.signature(self.events[dispatch.key]))
            matched = tables[dispatch.target].matching(task)
            if instinct := counts.claimant(dispatch, self._advised(dispatch), matched):
                self.claims[dispatch.key] = instinct.id
                self.run.credits[self.agent, instinct.id].append(dispatch)
                self.run.decided(instinct).setdefault(kind, []).append(dispatch.key)
