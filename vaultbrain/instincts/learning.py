"""The `extract` stage: make instincts, learn their phrases, and credit each dispatch.

A new instinct comes from dispatches, an inbox note or an import, and starts with no confidence. Its
headline is a trigger that the heartbeat chose, and may replace. The vault's state keeps digests of
each instinct's words, which tell a person's from the heartbeat's.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.instincts import counts, mining
from vaultbrain.instincts.counts import PhraseTable
from vaultbrain.records import actions, clock, events, instinct_file, layout
from vaultbrain.records.digest import digest
from vaultbrain.records.document import Document, Note
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import NO_PROJECT, NUMBERS, WORDS, Instinct, parse_phrase
from vaultbrain.records.text import did, inert
from vaultbrain.records.words import words
from vaultbrain.store import feed
from vaultbrain.store.scores import SPENT, Dispatch
from vaultbrain.store.state import Run

_NEVER_IMPORTED = ("approved", "learned", "evidence", "counted_for", "merged_into", "supersedes")


def extract(run: Run) -> list[str | None]:
    before = len(run.instincts.empirical())
    for note in (note for note in run.notes if "trigger" in note.fields):
        try:
            run.relearn.add(_from_note(run, note).agent)
        except InvalidInput as error:
            run.warnings.append(str(Problem(note.path, 1, str(error))))
    for event in (event for event in run.events if event["action"] == actions.INSTINCT_IMPORT):
        try:
            run.relearn.add(_from_import(run, event).agent)
        except (InvalidInput, KeyError, TypeError, AttributeError) as error:
            run.warnings.append(f"the imported instinct {event['id']} was skipped: {error}")
    agents = run.relearn | {dispatch.agent for dispatch in run.scores.fresh.values()}
    retrained = sum(_Learner(run, agent).learn() for agent in sorted(agents))
    made = len(run.instincts.empirical()) - before
    return [did("make", made, "candidate"), did("update the triggers of", retrained, "instinct")]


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
        """Return how many instincts have new phrases."""
        # First by the phrases that queries were using, so that no penalty they saw is lost.
        self._credit(self.fresh, "credited")
        for dispatch in self.fresh:
            if (advised := self._advised(dispatch)) and counts.challenges(dispatch, advised):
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
        holders = self._holders()
        previous = {t: i.learned[project] for t, i in holders.items() if project in i.learned}
        written = {
            target: peoples_phrases(self.run, self.by_target[target])
            for target in {example.target for example in examples}
        }
        mined = mining.mine(examples, previous, written)

        def headline(target: str) -> str | None:
            return next(iter(mined.get(target, ())), None) or mining.headline(examples, target)

        for target in sorted({e.target for e in examples if e.succeeded} - holders.keys()):
            trigger = headline(target)
            seen = [self.events[d.key] for d in dispatches if d.target == target]
            if trigger and (made := _from_dispatches(self.run, trigger, project, seen)):
                holders[target] = made
                self.by_target[target].append(made)
        for target, holder in holders.items():
            if set_phrases(self.run, holder, project, mined.get(target, {})):
                yield holder.id
            trigger = holder.fields.get("trigger") or ""
            learned = {text for phrases in holder.learned.values() for text in phrases}
            outdated = not trigger or (learned and trigger not in learned)
            if outdated and is_headline(self.run, holder, trigger):
                set_headline(self.run, holder, headline(target))

    def _without_evidence(self) -> set[str]:
        """Return the projects whose phrases rest on retracted events alone."""
        instincts = self.run.instincts.empirical(self.agent)
        tallies = [self.run.scores.tallies[self.agent, instinct.id] for instinct in instincts]
        learned = {project for instinct in instincts for project in instinct.learned}
        return learned.difference(*(tally.evidence for tally in tallies))

    def _holders(self) -> dict[str, Instinct]:
        """Pick the one instinct that is to hold each target's learned phrases.

        Best is one that has some, then one that a heartbeat made, then the most credited.
        """
        claimed = Counter(self.claims.values())

        def use(instinct: Instinct) -> tuple[bool, bool, int]:
            return bool(instinct.learned), is_mined(self.run, instinct), claimed[instinct.id]

        holders = {}
        for target, instincts in self.by_target.items():
            used = [i for i in instincts if any(use(i)) and not i.fields.get("merged_into")]
            if target and used:
                holders[target] = max(used, key=lambda i: (use(i), i.id))
        return holders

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


def _from_dispatches(run: Run, trigger: str, project: str, seen: list[Event]) -> Instinct | None:
    agent, target = seen[0]["god"], seen[0]["ecc_agent"]
    if run.instincts.problems and any(
        key[0] == agent and entry["target"] == target and not run.instincts.get(key)
        for key, entry in run.state.words.items()
    ):
        return None  # Its file is unreadable. Its dispatches wait in the window for the repair.
    given: dict[str, Any] = {"trigger": trigger, "projects": [project]}
    for field, reported in (("skill", "skill_equipped"), ("mcp", "mcp_enabled")):
        used = Counter(e.get(reported) for e in seen if e.get("outcome") != events.FAILURE)
        given[field] = max(used, key=used.__getitem__, default=None)
    body = f"{inert(agent)} hands tasks that match these phrases to {inert(target)}."
    instinct = _add(run, agent, target, given, body)
    set_headline(run, instinct, trigger)
    return instinct


def _from_note(run: Run, note: Note) -> Instinct:
    spelled = {"agent": "god", "target": "ecc_agent", "project": "projects", "stack": "stacks"}
    given = {spelled.get(key, key): value for key, value in note.fields.items()}
    fields = _checked(given, layout.EMPIRICAL)
    if "god" not in given or not fields.get("ecc_agent"):
        raise InvalidInput("a note with a trigger needs `agent` and `target` too")
    agent, target = fields["god"], fields["ecc_agent"]
    for project in fields["projects"] or [None]:
        if reason := run.policy.refusal(actions.DISPATCH, project):
            raise InvalidInput(reason)
    phrases = [fields["trigger"], *fields["aliases"]]
    for existing in run.instincts.empirical(agent):
        known = {parse_phrase(text).required for text, *_ in existing.phrases()}
        if existing.target == target and parse_phrase(phrases[0]).required in known:
            added = [text for text in phrases if parse_phrase(text).required not in known]
            run.instincts.update(existing, {"aliases": existing.fields["aliases"] + added})
            return existing
    kept = {key: fields.get(key) for key in (*WORDS, "stacks")}
    kept["projects"] = [run.policy.project(name) for name in fields["projects"]] or [NO_PROJECT]
    return _add(run, agent, target, kept, f"From the note {inert(note.path)}.")


def _from_import(run: Run, event: Event) -> Instinct:
    """The counts that another tool kept become an opening balance."""
    data, text = event["data"], event["text"]
    tier = layout.SEED if data["source"] == "seed" else layout.EMPIRICAL
    given = text["fields"] | {"scope": "project", "projects": [event.get("project", NO_PROJECT)]}
    given = {key: value for key, value in given.items() if key not in _NEVER_IMPORTED}
    fields = _checked(given, tier)
    given["id"] = run.instincts.free_id(fields["god"], fields["id"])
    if run.policy.mode == "team":  # Only the clone that imported it is given it.
        given["imported_as"] = feed.name_mark(text)
    if tier == layout.SEED:
        return run.instincts.add(given, text["body"], tier)
    balance = opening(fields, event["ts"])
    given |= NUMBERS | {"counted_until": covered_until(balance), "created": event["ts"]}
    instinct = run.instincts.add(given, text["body"])
    if balance:
        run.decided(instinct)["opening"] = balance
    return instinct


def opening(fields: dict[str, Any], now: str) -> dict[str, Any]:
    """Return the balance that another tool's counts give; a bare number of samples gives none."""
    if not fields["successes"] + fields["failures"]:
        return {}
    last_used = min(fields["last_used"] or now, now, key=clock.order)
    counts = {name: fields[name] for name in ("successes", "failures", "penalty")}
    return counts | {"last_used": last_used}


def covered_until(balance: dict[str, Any]) -> str | None:
    """A bare date covers the whole of that day."""
    return balance["last_used"].replace("T00:00:00Z", "T23:59:59.999999Z") if balance else None


def _checked(given: dict[str, Any], tier: str) -> dict[str, Any]:
    path = instinct_file.path_for("unnamed", "unnamed", tier)
    return instinct_file.read(path, bytes(Document.new(given, ""))).fields


def _add(run: Run, agent: str, target: str, given: dict[str, Any], body: str) -> Instinct:
    fields: dict[str, Any] = {
        "id": run.instincts.free_id(agent, f"{agent}-to-{target}"),
        "god": agent,
        "trigger": None,
        "aliases": [],
        "action": f"Dispatch to {target}",
        "ecc_agent": target,
        "skill": None,
        "mcp": None,
        "scope": "project",
        "projects": [],
        "stacks": [],
        "source": "empirical",
        "immutable": False,
        "created": clock.stamp(run.now),
    }
    written = {key: value for key, value in given.items() if value}
    return run.instincts.add(fields | written | NUMBERS | {"counted_for": target}, body)


def is_mined(run: Run, instinct: Instinct) -> bool:
    """Whether a heartbeat made it from dispatches."""
    return "headline" in _noted(run, instinct)


def is_headline(run: Run, instinct: Instinct, text: str) -> bool:
    return _noted(run, instinct).get("headline") == _mark(text)


def set_headline(run: Run, instinct: Instinct, trigger: str | None) -> None:
    run.instincts.update(instinct, {"trigger": trigger})
    _note(run, instinct, headline=_mark(trigger or ""))


def peoples_phrases(run: Run, instincts: list[Instinct]) -> list[str]:
    return [text for i in instincts for text in i.written if not is_headline(run, i, text)]


def is_mined_alias(run: Run, instinct: Instinct, text: str) -> bool:
    """Whether `compact` took this alias from the learned phrases, so that `forget` may drop it."""
    return _noted(run, instinct).get("alias") == _mark(text)


def note_mined_alias(run: Run, instinct: Instinct, text: str) -> None:
    _note(run, instinct, alias=_mark(text))


def hand_edits(run: Run) -> list[Event]:
    """Return an event for each instinct whose words a person has changed since the last run."""
    found: list[Event] = []
    for key, entry in run.state.words.items():
        if not run.instincts.get(key):
            entry["digest"] = ""  # Unreadable. Its repair is an edit, which credits what it missed.
    for instinct in run.instincts.empirical():
        before = run.state.words.get((instinct.agent, instinct.id))
        if before and before["digest"] == _digest(instinct):
            continue
        data = {"agent": instinct.agent, "instinct": instinct.id, "run": run.state.run + 1}
        retargeted = before is not None and before["target"] != instinct.target
        found.append({"action": actions.INSTINCT_EDIT, "data": data | {"retargeted": retargeted}})
        run.relearn.add(instinct.agent)
    return found


def restart_retargeted(run: Run, edits: list[Event]) -> None:
    """Neither the counts, the learned phrases nor an approval were about the new target."""
    for data in (event["data"] for event in edits if event["data"]["retargeted"]):
        key = (data["agent"], data["instinct"])
        instinct = run.instincts.get(key)
        assert instinct
        run.scores.reset(key)
        run.decided(instinct)["reset"] = True
        run.state.words[key].pop("headline", None)
        afresh: dict[str, Any] = {k: {} for k in ("learned", "approved") if instinct.fields.get(k)}
        afresh |= {"counted_for": instinct.target, "counted_until": None, "scope": "project"}
        run.instincts.update(instinct, afresh)


def remember_words(run: Run) -> None:
    """Note each instinct's words as the run leaves them."""
    for instinct in run.instincts.empirical():
        _note(run, instinct, target=instinct.target, digest=_digest(instinct))


def _noted(run: Run, instinct: Instinct) -> dict[str, Any]:
    return run.state.words.get((instinct.agent, instinct.id), {})


def _note(run: Run, instinct: Instinct, **entries: str) -> None:
    key = instinct.agent, instinct.id
    run.state.words.setdefault(key, {"target": instinct.target}).update(entries)


def _mark(value: object) -> str:
    return digest(value)[:12]


def _digest(instinct: Instinct) -> str:
    return _mark([instinct.fields.get(name) for name in WORDS])
