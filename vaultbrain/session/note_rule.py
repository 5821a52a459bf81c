"""`note_rule`: the agent words a rule, and the person's own words decide what it is worth."""

import time
from dataclasses import dataclass, field
from glob import iglob
from typing import Any

from vaultbrain.checks.kinds import validated
from vaultbrain.errors import InvalidInput
from vaultbrain.records.digest import digest
from vaultbrain.records.prompts import Fingerprint
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import CORRECTION, INFERRED, SUGGESTION, Rule
from vaultbrain.records.text import for_agents, one_line
from vaultbrain.rules import reading, visibility, writing
from vaultbrain.rules.book import with_words
from vaultbrain.rules.intake import Change, Intake, likeness, nearest_rules, words_of
from vaultbrain.rules.matching import CONTRADICTS, REPEATS, compare
from vaultbrain.session import CLAUDE_CODE, grounding, hear, transcripts
from vaultbrain.session.state import Session
from vaultbrain.store import local_state
from vaultbrain.store.projects import Project
from vaultbrain.store.reader import Reader

Use = dict[str, Any]  # One rule that was made of a prompt: see `hear.uses_of`.

_RULES_A_QUOTE = 3
# Claude Code writes a refusal to its transcript a moment after it has told the model.
_PAUSES_SECONDS = (0, 0.2, 0.4)
_LONGEST_QUOTE, _MOST_PATHS, _LONGEST_PATH = 4000, 10, 200
_SPENT = "that message has grounded as many rules as one may"
_LIFTS_A_GUARD = "it would lift a guard, and the user's own words do not plainly ask for that"
_UNCHANGED = "That has been noted already, or the user has removed it."
_TRY_AGAIN = "If the user did state a rule, call again with it in their own words and language."


@dataclass
class Note:
    quote: str
    rule: str
    stated: bool
    personal: bool = False
    paths: list[str] = field(default_factory=list)
    check: dict[str, Any] = field(default_factory=dict)
    repeats: str | None = None
    replaces: str | None = None


class Evidence:
    """A quote, as found in what the person lately typed, and what was made of it before.

    `said` is the fingerprint of the latest typed prompt that holds it, and empty if none does.
    """

    def __init__(self, reader: Reader, project: Project, quote: str, sentence: str) -> None:
        self.reader, self.quote, self.sentence = reader, quote, sentence
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            may_yet_come = _hear_refusals(reader, project)
            recent = hear.recent_prompts(project.name)
            found = [prompt for prompt in recent if Fingerprint(prompt).span(quote)]
            if found or not may_yet_come:
                break
        self.prompt = next((prompt for prompt in found if _is_typed(prompt, project)), None)
        self.said = Fingerprint(self.prompt) if self.prompt else Fingerprint.of("")
        self.uses = hear.uses_of(self.prompt).read() if self.prompt else []
        self.span = self.said.span(quote) or (0, 0)
        # A call does not say which session made it. With no quote to go by, take the latest.
        self.origin = self.prompt or next(iter(recent), {})
        self._digest = digest(sentence.casefold())[:8]

    def opposes(self, rule: str) -> bool:
        return grounding.opposes(self.said, self.quote, rule)

    def is_spent(self) -> bool:
        """Whether the prompt, or this part of it, has grounded as many rules as it may."""
        live = {use.get("rule"): use for use in self.uses if use.get("kind") != "held"}
        here = sum(1 for use in live.values() if self._overlap(use))
        return len(live) >= grounding.RULES_A_PROMPT or here >= _RULES_A_QUOTE

    def same_statement(self) -> tuple[Use, Rule] | None:
        """What an explicit form, or an earlier call, made of these words."""
        uses = (use for use in reversed(self.uses) if self._overlap(use) and "rule" in use)
        for use in sorted(uses, key=lambda use: use["kind"] == "held"):  # Live ones first.
            if found := reading.find(self.reader, use["rule"]):
                is_reworded = likeness(self.sentence, found[1]["rule"]) > 0.5
                is_within = 2 * self._overlap(use) > self.span[1] - self.span[0]
                # One stretch of words may hold several rules, which only the agent can tell apart.
                is_retry = is_within and (use["by"] != "agent" or use.get("in_doubt"))
                if is_reworded or is_retry or use.get("sentence") == self._digest:
                    return use, found[1]
        return None

    def used_for(self, change: Change, in_doubt: bool) -> None:
        if self.prompt:
            use = {"span": self.span, "by": "agent", "sentence": self._digest, "in_doubt": in_doubt}
            hear.uses_of(self.prompt).add(use | change.reference)
            writing.keep_quote(change.rule["id"], self.quote, self.reader.now)

    def _overlap(self, use: Use) -> int:
        """How many words the two quotes share."""
        start, end = map(int, use["span"])
        return max(0, min(end, self.span[1]) - max(start, self.span[0]))


class Noting:
    """One call of the tool."""

    def __init__(self, reader: Reader, project: Project, note: Note) -> None:
        if len(note.quote) > _LONGEST_QUOTE:
            raise InvalidInput(f"too long: the limit for a quote is {_LONGEST_QUOTE} characters")
        local_state.expire()
        self.reader, self.project, self.note = reader, project, note
        self.source = CORRECTION if note.stated else INFERRED
        self.paths, self.check = _paths(note.paths), validated(note.check)
        self.words: dict[str, Any] = words_of(note.rule, project.stacks) | {"paths": self.paths}
        self.evidence = Evidence(reader, project, note.quote, self.words["rule"])
        self.repeats = self._related(note.repeats, unless=CONTRADICTS)
        self.replaces = self._related(note.replaces, unless=REPEATS)

    def reply(self) -> dict[str, Any]:
        earlier = self.evidence.same_statement()
        is_live = bool(earlier and earlier[0]["kind"] != "held")  # The quote has made its rule.
        objection = self._objection(is_live) or self._guard_at_stake()
        if not objection and (doubt := self._doubt()):
            if earlier and is_live:
                self._keep_words_of(earlier[1])
            else:
                objection = doubt
        in_doubt = objection in grounding.WORTH_REWORDING
        if objection:
            change, status = self._take(SUGGESTION), "held"
            why = for_agents(redact(objection))
            message = f"Held back until a person confirms it, since {why}."
            message += f" {_TRY_AGAIN}" if in_doubt else ""
        elif change := self._amend(*earlier) if earlier else self._take_grounded():
            status, message = "live", "Kept. The user is told."
        else:
            status, message = "unchanged", _UNCHANGED
        if (self.note.repeats and not self.repeats) or (self.note.replaces and not self.replaces):
            message += " `repeats` or `replaces` named no rule that fits, and was left out."
        name = change.rule["id"] if change else earlier[1]["id"] if earlier else None
        reply: dict[str, Any] = {"status": status, "message": message, "id": name}
        if change:
            self.evidence.used_for(change, in_doubt)
            line = change.announced(self.reader, self.project.root)
            if origin := self.evidence.origin:  # That session's next hook shows the line.
                local_state.Notes("notice", origin["client"], origin["session"]).add(line)
        if change and not objection:
            reply |= {"rule": for_agents(change.rule["rule"]), "remarks": change.remarks}
            reply["undo"] = f"vaultbrain rules undo {name}"
        near = nearest_rules(self.reader, self.project, self.words["rule"], leaving_out=name)
        return reply | {"nearest": near}

    def _objection(self, is_live: bool) -> str | None:
        # A path that the project has only narrows the rule, and brings in nothing.
        literals = [path for path in self.paths if not any(iglob(path, root_dir=self.project.root))]
        literals += [text for key, texts in self.check.items() if key != "before" for text in texts]
        evidence = self.evidence
        found = grounding.objection(evidence.said, evidence.quote, evidence.sentence, literals)
        return found or (_SPENT if not is_live and evidence.is_spent() else None)

    def _doubt(self) -> str | None:
        """Why a grounded sentence, or what its check forbids, may not be what the person meant."""
        if any(self.evidence.opposes(f"Never {text}") for text in self.check.get("never_run", ())):
            return grounding.REVERSED
        return grounding.doubt(self.evidence.said, self.note.quote, self.words["rule"])

    def _keep_words_of(self, rule: Rule) -> None:
        """A doubtful note cannot reword the rule that its quote has made, only make it personal."""
        if given := self._named(rule["id"]):
            self.words = words_of(given["rule"], self.project.stacks)
        self.paths, self.check, self.repeats, self.replaces = [], {}, None, None

    def _guard_at_stake(self) -> str | None:
        """Neither an inference nor the agent's wording is enough to take a guard away."""
        for rule in (rule for rule in self._given() if rule.get("guard")):
            is_named = self.replaces and self.replaces["id"] == rule["id"]
            if is_named or compare(self.words["rule"], rule["rule"]) == CONTRADICTS:
                is_said = compare(self.note.quote, rule["rule"]) == CONTRADICTS
                if not (self.note.stated and (is_said or self.evidence.opposes(rule["rule"]))):
                    return _LIFTS_A_GUARD
        return None

    def _amend(self, use: Use, rule: Rule) -> Change | None:
        """The statement counts once, but the agent may say more about it."""
        if rule.get("last_signal", {}).get("event") != use["event"]:
            return None  # Someone has acted on it since, perhaps to undo it.
        name, is_personal = rule["id"], bool(rule.get("personal"))
        if use["kind"] == "held":
            return self._in_place_of_held(name)
        is_new = use["kind"] != "reinforced"
        misplaced = self.note.personal and not is_personal
        if is_new and (misplaced or (self.repeats and self.repeats["id"] != name)):
            writing.NamedRule(self.reader, name).undo()
            return self._take_grounded()
        if self.replaces and self.replaces["id"] != name and not rule.get("overrides"):
            intake = self._intake(is_personal)
            if is_personal or self.replaces["id"] in intake.book:
                change = intake.take(self.words, self.source, self.replaces["id"], name)
                return change and Change("amended", change.rule, change.against, change.unseen)
        return self._with_details(rule, "amended") if is_new else None

    def _in_place_of_held(self, name: str) -> Change | None:
        """The agent has tried again, and this time the note is grounded."""
        change = self._take_grounded()
        if change is None or change.rule["id"] != name:
            writing.NamedRule(self.reader, name).undo()
            return change
        change.kind = "added"
        return self._with_details(change.rule, "added") or change

    def _with_details(self, rule: Rule, kind: str) -> Change | None:
        given = {"paths": self.paths, "check": self.check}
        news = {name: value for name, value in given.items() if value and value != rule.get(name)}
        # The stored words may be a teammate's by now, so only a rule that is given is amended.
        if rule.get("guard") or not (news and self._named(rule["id"])):
            return None
        edited = writing.NamedRule(self.reader, rule["id"]).edit(news)
        return Change(kind, with_words(edited, self._named(rule["id"]) or self.words), [])

    def _take_grounded(self) -> Change | None:
        if self.check:
            self.words["check"] = self.check
        if self.repeats:
            intake = self._intake(bool(self.repeats.get("personal")))
            return intake.take(self.words, self.source, repeating=self.repeats["id"])
        self.note.personal |= bool(self.replaces and self.replaces.get("personal"))
        return self._take(self.source, self.replaces["id"] if self.replaces else None)

    def _take(self, source: str, opposing: str | None = None) -> Change | None:
        intake = self._intake(self.note.personal)
        intake.follow_personal(self.words)
        return intake.take(self.words, source, opposing)

    def _named(self, name: str | None) -> Rule | None:
        """An agent can name only a rule that it may be given."""
        name, rules = (name or "").strip().lower(), self._given() if name else []
        return next((rule for rule in rules if name in (rule["id"], rule["id"][-6:])), None)

    def _related(self, name: str | None, unless: str) -> Rule | None:
        """The named rule, if it is on the note's subject."""
        rule, ours = self._named(name), self.words["rule"]
        fits = rule and likeness(ours, rule["rule"]) and compare(ours, rule["rule"]) != unless
        return rule if fits else None

    def _given(self) -> list[Rule]:
        return visibility.given_rules(self.reader, self.project.name, self.project.stacks)

    def _intake(self, is_personal: bool) -> Intake:
        session = self.evidence.origin.get("session")
        return Intake(self.reader, self.project.name, is_personal, session)


def _paths(given: list[str]) -> list[str]:
    paths = [one_line(path).replace("\\", "/").removeprefix("./") for path in given]
    outside = any(path.startswith(("/", "~")) or ".." in path.split("/") for path in paths)
    if outside or len(paths) > _MOST_PATHS or any(len(path) > _LONGEST_PATH for path in paths):
        raise InvalidInput(f"paths takes up to {_MOST_PATHS} short globs, from the project's root")
    return [path for path in paths if path not in ("", ".")]


def _is_typed(prompt: dict[str, Any], project: Project) -> bool:
    root, hashes = project.root, Fingerprint(prompt).typed
    return not transcripts.was_generated(prompt["client"], prompt["transcript"], root, hashes)


def _hear_refusals(reader: Reader, project: Project) -> bool:
    """No hook need have run since one was typed. Returns whether any session could hold one."""
    bookmarks = [row.value for row in local_state.rows("transcript")]
    followed = [mark for mark in bookmarks if mark.get("project") == project.name]
    for mark in followed:
        session = Session(CLAUDE_CODE, mark["session"], project.directory, mark["transcript"])
        hear.refusals(session, reader, transcripts.new_refusals(session))
        session.notes("notice").add(*session.for_user)
    return bool(followed)
