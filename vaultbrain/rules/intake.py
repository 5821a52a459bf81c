"""Taking in a statement: a new rule, or a repeat or contradiction of one that is there.

Whoever made it is told what changed, and which rules and instruction lines say something like it.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from vaultbrain.checks import globs
from vaultbrain.checks.guessing import guessed
from vaultbrain.checks.kinds import Check, described
from vaultbrain.checks.soundness import require_sound
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions, clock
from vaultbrain.records import rule as rule_record
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import CORRECTION, HABIT, INFERRED, SUGGESTION, Rule
from vaultbrain.records.text import cut, for_agents, one_line
from vaultbrain.records.words import as_typed
from vaultbrain.rules import matching, reading, visibility, writing
from vaultbrain.rules.book import RuleBook, with_words
from vaultbrain.rules.fold import session_mark
from vaultbrain.rules.instructions import places
from vaultbrain.rules.instructions.overlap import heads_bans, relation_to
from vaultbrain.rules.relevance import folders_of, terms
from vaultbrain.rules.topic_weights import PLAIN
from vaultbrain.rules.writing import NamedRule, Words
from vaultbrain.store import files, local_state
from vaultbrain.store.projects import Project, identify
from vaultbrain.store.reader import Reader

_Given = dict[str, Rule]

_MOST_NEAREST, _LONGEST_NEAREST = 5, 240
_MOST_NOTICES, _LONGEST_QUOTE = 3, 120
# A repeat of a rule changes these, if it gives them. The sentence and the paths stay.
_SET_BY_A_REPEAT = ("scope", "category", "tags")


class Change:
    """What a signal did to the rules. Not a dataclass: hooks cannot afford the import."""

    def __init__(self, kind: str, rule: Rule, against: list[Rule], unseen: Collection[str] = ()):
        self.kind = kind  # added, held, reinforced, contradicted or amended
        self.rule = rule
        self.against = against  # The rules that it weakened.
        self.unseen = unseen  # Teammates' unapproved rules, which an agent must not read.
        self.remarks: list[str] = []

    @property
    def line(self) -> str:
        """What the user is told."""
        rule = self.rule
        details = [f"{rule['confidence']:g}", *(["personal"] if rule.get("personal") else [])]
        if self.kind != "reinforced" and rule.get("paths"):
            details.append(f"in {', '.join(rule['paths'])}")
        if self.kind != "reinforced" and rule.get("check"):
            details.append(f"check: {described(rule['check'])}")
        said = f'"{rule["rule"]}" ({"; ".join(details)})'
        if self.kind == "held":
            confirm = f"vaultbrain rules review --keep {rule['id']}"
            return f"vaultbrain: an agent suggests {said}. Confirm: {confirm}"
        older = ", ".join(map(self._weakened, self.against))
        verb = self.kind if self.kind in ("reinforced", "amended") else "learned"
        news = f"{verb} {said}, against {older}" if older else f"{verb} {said}"
        news = "; ".join([news, *self.remarks])
        return f"vaultbrain: {news}. Undo: vaultbrain rules undo {rule['id']}"

    def announced(self, reader: Reader, root: str) -> str:
        """The `line`, which now also says where an instruction file repeats or opposes the rule."""
        self.remarks = notices(reader, root, self.rule["rule"], self.rule.get("paths"))
        return for_agents(self.line)  # Some clients show the model what they show the user.

    @property
    def reference(self) -> dict[str, str | None]:
        """Enough to find the change again, with none of its words."""
        event = self.rule.get("last_signal", {}).get("event")
        return {"rule": self.rule["id"], "kind": self.kind, "event": event}

    def _weakened(self, rule: Rule) -> str:
        name = f"a teammate's {rule['id']}" if rule["id"] in self.unseen else f'"{rule["rule"]}"'
        if self.rule.get("personal") and not rule.get("personal"):
            return f"{name} (now hidden from your agents)"
        state = "archived" if rule["archived"] else f"{rule['confidence']:g}"
        return f"{name} (now {state})"


def record(
    reader: Reader,
    sentence: str,
    source: str,
    project: str,
    stacks: Collection[str] = (),
    session: str | None = None,
    personal: bool = False,
) -> Change | None:
    """Take in what a hook heard, or an agent suggested. None if nothing changed."""
    words = words_of(sentence, stacks)
    intake = Intake(reader, project, personal, session)
    intake.follow_personal(words)
    try:
        return intake.take(words, source)
    except writing.Forgotten:
        return None


def words_of(text: str, stacks: Collection[str]) -> dict[str, Any]:
    """The fields of a rule that says this, with the check that its wording plainly implies."""
    sentence = rule_record.sentence(redact(text))
    check = guessed(sentence)
    return {"rule": sentence, "stacks": sorted(stacks)} | ({"check": check} if check else {})


class Intake:
    """Where signals go: one project's shared rules, or its personal ones."""

    def __init__(
        self, reader: Reader, project: str, is_personal: bool = False, session: str | None = None
    ) -> None:
        self.reader, self.session, self.is_personal = reader, session, is_personal
        self.project, self.in_team = reader.policy.project(project), reader.policy.mode == "team"
        self.shared = reading.shared_book(reader, self.project)
        self.personal = reading.personal_book(reader)

    @property
    def book(self) -> RuleBook:
        return self.personal if self.is_personal else self.shared

    def follow_personal(self, words: Words) -> None:
        """Keep the statement personal if it repeats or contradicts a personal rule."""
        repeated, against = self._match(self.personal, words, {})
        self.is_personal |= bool(against) or (repeated is not None and not repeated["archived"])

    def take(
        self,
        words: Words,
        source: str = CORRECTION,
        opposing: str | None = None,
        repeating: str | None = None,
        **data: Any,
    ) -> Change | None:
        """None if nothing changed. `opposing` and `repeating` name rules that matching missed.

        `data` goes into the event: `distinct` skips matching, and `everywhere` approves the rule.
        """
        given, distinct = self._given(words), data.get("distinct")
        repeated, against = (None, []) if distinct else self._match(self.book, words, given)
        if source != SUGGESTION and matching.outranked(self.book, source, against):
            return None
        if repeating:
            repeated = self.book.rules[repeating]
        if opposing:
            repeated = None if repeated and repeated["id"] == opposing else repeated
            against = sorted({*against, opposing})
        if repeated and not self._adds_to(repeated, source, against, bool(data.get("everywhere"))):
            return None
        across = [] if distinct else self._opposed_in_other_book(words, source, given)
        opposed = [] if source == SUGGESTION else sorted({*against, *across})
        # A shared event must not name a personal rule.
        named = [name for name in opposed if self.is_personal or name not in across]
        rule = self._submit(words, repeated, source=source, against=named, **data)
        if across and not self.is_personal:  # Or the personal rule would hide the newer one.
            removals = [writing.event("remove", name, self.project) for name in across]
            writing.submit(self.reader, self.personal, removals, True)

        weakened = [self.personal.rules.get(name) or self.shared.rules[name] for name in opposed]
        kind = "held" if rule.get("held") else "contradicted" if weakened else "added"
        change = Change("reinforced" if repeated else kind, rule.copy(), weakened)
        if self.in_team:  # An agent reads the `line`, which names `unseen` rules by id alone.
            change.rule = with_words(rule, given.get(rule["id"], words))
            change.against = [with_words(old, given.get(old["id"], old)) for old in weakened]
            change.unseen = {r["id"] for r in weakened if not r.get("personal")} - given.keys()
        change.rule["personal"] = self.is_personal
        return change

    def nearest(self, words: Words) -> Rule:
        """The rule because of which `take` changed nothing."""
        repeated, against = self._match(self.book, words, self._given(words))
        return repeated or self.book.rules[against[0]]

    def _given(self, words: Words) -> _Given:
        """In a team, the rules that this machine's agents get, in the words that they get."""
        if not self.in_team:
            return {}
        known = [*self.shared.every(), *self.personal.every()]
        rules = visibility.given_rules(self.reader, self.project, words["stacks"], known)
        return {rule["id"]: rule for rule in rules}

    def _match(self, book: RuleBook, words: Words, given: _Given) -> tuple[Rule | None, list[str]]:
        return matching.match(book, words, self.project, self.reader.now, given)

    def _opposed_in_other_book(self, words: Words, source: str, given: _Given) -> list[str]:
        """The shared rules that a personal statement contradicts, or the other way round."""
        if source not in matching.FROM_A_PERSON:
            return []
        other = self.shared if self.is_personal else self.personal
        names = self._match(other, words, given)[1]
        return [n for n in names if self.is_personal or other.rules[n]["project"] == self.project]

    def _submit(self, words: Words, repeated: Rule | None, **data: Any) -> Rule:
        op, name = ("reinforce", repeated["id"]) if repeated else ("add", self._new_id(words))
        said = words
        if repeated:  # Until a team approves the rule, agents here get the words said here.
            said = rule_record.told(words) if self.in_team else {}
        was_live = repeated and not (repeated["archived"] or repeated.get("held"))
        made = writing.event(op, name, self.project, said, session=self.session, **data)
        writing.submit(self.reader, self.book, [made], self.is_personal)
        if data["source"] in (CORRECTION, INFERRED):
            names = [name] if was_live else self._repeated_in_checkout(words["rule"])
            location = self.reader.location
            local_state.note_usage(location, self.project, self.session, actions.RESTATED, names)
        return self.book.rules[name]

    def _repeated_in_checkout(self, sentence: str) -> list[str]:
        """The usage ids of the rules that say the same, and that only the project's files hold."""
        here = identify(".")
        is_here = self.reader.policy.project(here.name) == self.project
        if not (is_here and os.path.exists(os.path.join(here.root, ".agents"))):
            return []
        from vaultbrain.rules.project_rules import in_checkout

        in_vault = {rule["id"] for rule in self.shared.every()}
        own = (rule for rule in in_checkout(here.root).rules if rule["id"] not in in_vault)
        same = (r for r in own if matching.compare(sentence, r["rule"]) == matching.REPEATS)
        return [actions.counted_as(here.name, rule["id"]) for rule in same]

    def _adds_to(self, rule: Rule, source: str, against: list[str], everywhere: bool) -> bool:
        """Whether a repeat would change the rule. A session counts only once."""
        if source == SUGGESTION or (source != CORRECTION and rule.get("removed")):
            return False
        if source == HABIT and not rule["archived"]:
            return False  # A habit that a rule asks for is only the agent obeying it.
        counted = self.session and session_mark(self.session) in rule.get("sessions", ())
        news = set(against) - set(rule.get("overrides", ()))
        first_stated = source == CORRECTION and not rule.get("stated")
        return not counted or bool(rule["archived"] or news or first_stated or everywhere)

    def _new_id(self, words: Words) -> str:
        """Two clones that learn one sentence on one day give it one id."""
        seed = [self.project, words["rule"].casefold(), self.is_personal]
        stamp, taken = clock.stamp(self.reader.now), {*self.personal.rules, *self.shared.rules}
        while True:
            name = rule_record.new_id(stamp, seed, taken)
            if name not in self.book and not self.reader.records("rule", name=name):
                return name
            taken.add(name)


def contradict(named: NamedRule, text: str, project: str | None, session: str | None) -> Change:
    """State a rule against one that matching may not see it contradicts."""
    named.must_be_living()
    rule = named.rule
    words = words_of(text, rule.get("stacks", ()))
    words["paths"] = rule.get("paths", [])
    if as_typed(words["rule"]) == as_typed(rule["rule"]):
        raise VaultError(f"that is what {named.id} says; give the rule that should replace it")
    intake = Intake(named.reader, project or rule["project"], named.is_personal, session)
    if named.id not in intake.book:
        raise VaultError(f"{named.id} is a rule of {rule['project']} alone; leave out --project")
    if (change := intake.take(words, opposing=named.id)) is None:
        raise VaultError(f"this session has contradicted {named.id} so already")
    return change


class NoCheckToGuard(InvalidInput):
    """A guard was asked for on a rule that has no check."""


def add_rule(
    intake: Intake, words: Words, *, check: Check | None, guard: bool | None, **details: Any
) -> tuple[Change | None, Rule]:
    """Return what changed, and the rule as it then stands. `details` go to `Intake.take`.

    A `check` or `guard` of None is left as it is, and an empty `check` removes the check.
    """
    guessed = words.get("check", {})
    words = {**words, **check_changes(words, guessed if check is None else check, guard)}
    require_sound(words)
    change = intake.take(words, **details)
    # Read back, since an approval or a wider claim shows only there.
    named = NamedRule(intake.reader, (change.rule if change else intake.nearest(words))["id"])
    wanted = {name: words[name] for name in _SET_BY_A_REPEAT if name in words}
    if check is not None:
        wanted |= check_changes(named.rule, check, guard)
    elif guard is not None:
        wanted |= check_changes(named.rule, named.rule.get("check") or guessed, guard)
    if change and any(named.rule.get(name) != value for name, value in wanted.items()):
        named.edit(wanted)
    return change, named.rule


def check_changes(before: Words, check: Check, guard: bool | None) -> dict[str, Any]:
    """Return the fields to set so that a rule has this check. A guard goes when its check does."""
    if guard and not check:
        raise NoCheckToGuard("a guard needs a check, such as {'never_run': 'npm install'}")
    if guard is None:
        guard = bool(check and before.get("guard"))
    changes: dict[str, Any] = {}
    if check != (before.get("check") or {}):
        changes["check"] = check
    if guard != bool(before.get("guard")):
        changes["guard"] = guard
    return changes


def nearest_rules(
    reader: Reader, project: Project, sentence: str, leaving_out: str | None = None
) -> list[dict[str, str]]:
    """The rules (by `id`) and instruction lines (`at` a place) that are most like a sentence."""
    given = visibility.given_rules(reader, project.name, project.stacks)
    known = [("id", rule["id"], rule["rule"]) for rule in given if rule["id"] != leaving_out]
    known += [("at", f"{li.path}:{li.line}", li.text) for li in lines_in(reader, project.root)]
    scores = {text: likeness(sentence, text) for _, _, text in known}
    known.sort(key=lambda each: (-scores[each[2]], len(each[2])))
    return [
        {key: for_agents(name), "rule": for_agents(text)[:_LONGEST_NEAREST]}
        for key, name, text in known[:_MOST_NEAREST]
        if scores[text]
    ]


def likeness(one: str, other: str) -> float:
    """How much of what the shorter text is about, the other is about too, from 0 to 1."""
    fewer, more = sorted((_subjects(one), _subjects(other)), key=len)
    return len(fewer & more) / len(fewer)


def _subjects(sentence: str) -> set[str]:
    """What a rule is about. Rivals, such as npm and yarn, are about the same thing."""
    found = terms(sentence)
    return (found - PLAIN | matching.rivals_of(found)) or found or {sentence}


class Line(NamedTuple):
    """A statement in an instruction file. `path` is the file's; `paths` are what it is for."""

    path: str
    line: int
    text: str
    paths: list[str]


def lines_in(reader: Reader, root: str | None) -> list[Line]:
    if not root or not (found := places.with_folders(places.in_project(root), root)):
        return []
    name, version = f"instructions {root}", [[path, files.stamp(path)] for path in found]
    if (lines := reader.cache.recall(name, version)) is None:
        lines = [line for path, folder in found.items() for line in _lines_of(path, folder, root)]
        reader.cache.remember(name, version, lines)
    return [Line(*line) for line in lines]


def notices(
    reader: Reader, root: str | None, sentence: str, paths: Sequence[str] | None = ()
) -> list[str]:
    """Such as `it opposes AGENTS.md:12: "Use npm"`, for each line that bears on the same paths."""
    found, folders = [], folders_of(paths or ())
    for line in lines_in(reader, root):
        if paths and line.paths and not any(globs.reaches(line.paths, at) for at in folders):
            continue
        if kind := relation_to(sentence, line.text):
            quote = cut(line.text, _LONGEST_QUOTE)
            verb = "repeats" if kind == matching.REPEATS else "opposes"
            found.append(for_agents(f'it {verb} {line.path}:{line.line}: "{quote}"'))
    return sorted(found, key=lambda notice: not notice.startswith("it opposes"))[:_MOST_NOTICES]


def _lines_of(path: str, folder: str, root: str) -> Iterator[Line]:
    from vaultbrain.records.markdown_blocks import blocks
    from vaultbrain.rules.instructions import sections

    try:
        read = sections.read(path, folder)
    except (InvalidInput, OSError):
        return  # `import` says what is wrong with it.
    name = os.path.relpath(path, root).replace(os.sep, "/")
    for section in read.sections:
        lead = ""  # An item under "Don't" says the opposite without it.
        for block in blocks(sections.without_comments(section.text)):
            text = one_line(block.text.replace("**", ""))
            if block.kind == "heading" or text.endswith(":"):
                lead = f"{text.rstrip(':')}: " if heads_bans(text) else ""
            elif block.kind != "code":
                yield Line(name, section.line + block.start, lead + text, read.condition.paths)
