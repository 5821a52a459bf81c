"""The kinds of check: how each is written, validated and worded, and what breaks it.

A rule's check holds texts under the key of each kind, as in `{"never_run": ["npm install"]}`.
To add a kind, write its class and give it a row in `KINDS`. Its key is part of the stored format,
so it also goes into `records.rule.CHECK_KINDS` and the rule's schema.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from vaultbrain.checks import globs
from vaultbrain.checks.command_match import cue_word, forbids, has_run, is_run, named
from vaultbrain.checks.effects import COMMAND, PATH, TEXT, Change, Effects, Run, Work
from vaultbrain.checks.shell import Command, moment_of
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.text import one_line

# Hooks load this module. The rule's record is slow to load, and so is a named tuple whose
# annotations are strings, as `from __future__ import annotations` would make them.
if TYPE_CHECKING:
    from vaultbrain.records.rule import Rule
else:
    Rule = dict

Check = dict[str, list[Any]]  # Texts, or under `never_match` mappings.
Debts = dict[str, bool]  # Required commands: True for one that is owed, False once it has run.
Cue = tuple[str, str]  # A place in a call, and text that it must hold for a rule to matter.
Case = tuple[Rule, Work]

LONGEST_TEXT = 200
MOST_TEXTS = 20
SECONDS = 20  # For ast-grep, which gets more for much code.
_MOST_STEPS = 10  # Of a script that is run by hand, one command after another.
_LONGEST_PATTERN = 10_000  # Characters of JSON.
_PATTERN_KEYS = ("language", "rule", "constraints", "utils")


class Breach(NamedTuple):
    rule: Rule
    kind: str
    path: str  # Empty if a command broke the rule.
    line: int | None = None  # In the text that the change leaves. None for a whole file.
    text: str = ""  # What that line reads, or the command.
    waived: bool = False
    commit: str = ""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @property
    def title(self) -> str:
        return f"{self.rule['rule']} ({self.rule['id']})"

    @property
    def is_guarded(self) -> bool:
        return bool(self.rule.get("guard"))


class Kind:
    key: str
    joiner = "or"  # Between its texts, when it is described.
    is_in_diffs = False  # Whether a commit can show its breaches.

    def validated(self, given: object) -> Any:
        """Return one of its texts as it is stored, or raise `InvalidInput`."""
        return _one_line(self.key, given)

    def described(self, check: Check) -> str:
        return _listed(f"{self.key.replace('_', ' ')} ", self.joiner, check[self.key])

    def cues(self, rule: Rule) -> Iterable[Cue]:
        """Every call that has a breach, or moves a debt, must hold one of these."""
        raise NotImplementedError

    def reads(self, rule: Rule, path: str) -> bool:
        """Whether a change to this file bears on the rule."""
        return False

    def breaches(self, rule: Rule, work: Work) -> Iterable[Breach]:
        return ()

    def judge(self, cases: list[Case], seconds: float) -> Iterable[Iterable[Breach]]:
        """The breaches of each case. A kind that starts a program judges them all at once."""
        return (self.breaches(*case) for case in cases)


class _CommandKind(Kind):
    def validated(self, given: object) -> str:
        if not (command := named(text := _one_line(self.key, given))):
            wanted = "one command with closed quotes, and no |, &&, ; or >"
            raise InvalidInput(f"{self.key} takes {wanted}: not {text!r}")
        if command.words[0].startswith("-"):
            cure = f"give {self.key} the whole command, as in 'git commit --no-verify'"
            raise InvalidInput(f"{text!r} names no program, so it would never fire; {cure}")
        return text


class NeverRun(_CommandKind):
    """Broken by a command with that program and those words, unless an exception has them too."""

    key = "never_run"

    def described(self, check: Check) -> str:
        return super().described(check) + _listed(", except ", "or", check.get("except_run"))

    def cues(self, rule: Rule) -> Iterable[Cue]:
        return [(COMMAND, cue_word(command)) for command in _commands(rule["check"], self.key)]

    def breaches(self, rule: Rule, work: Work) -> Iterable[Breach]:
        forbidden, allowed = (_commands(rule["check"], key) for key in (self.key, "except_run"))
        for run in work.runs:
            is_forbidden = forbids(forbidden, allowed, run.command, rule.get("rule", ""))
            if is_forbidden and _concerns(rule, run):
                yield Breach(rule, self.key, "", text=" ".join(run.command.words))


class MustRun(_CommandKind):
    """Broken by editing the rule's paths, and not running the command, or an `or_run`, afterwards.

    It is due when the turn ends, or else at the Git command that `before` names.
    """

    key = "must_run"
    joiner = "and"

    def described(self, check: Check) -> str:
        others = _listed(", or else ", "or", check.get("or_run"))
        when = _listed(", before ", "and", [f"git {at}" for at in check.get("before", ())])
        return super().described(check) + others + when

    def cues(self, rule: Rule) -> Iterable[Cue]:
        for command in _commands(rule["check"], self.key, "or_run"):
            yield COMMAND, cue_word(command, is_required=True)
        yield from _path_cues(rule.get("paths"))

    def moments(self, rule: Rule) -> list[str]:
        """When its commands fall due. With none, that is at the end of a turn."""
        return rule["check"].get("before") or []

    def follow(self, rule: Rule, effects: Effects, owed: Debts) -> tuple[Debts, list[str]]:
        """Return what a call changes in the debts, and what it commits or pushes without.

        A line's commands count in their order: `lint && git commit` is not `git commit && lint`.
        """
        changed: Debts = {}
        skipped, check = [], rule["check"]
        for text in check.get(self.key, ()):
            ways, runs = (text, *check.get("or_run", ())), list[Run]()  # Runs since an edit.
            for step in effects.steps:
                is_due = any(moment_of(run.command) in self.moments(rule) for run in step.runs)
                if is_due and (owed | changed).get(text):
                    skipped.append(text)
                runs += step.runs
                if any(has_run(way, runs[-_MOST_STEPS:], effects) for way in ways):
                    changed[text], runs = False, []
                elif any(self._calls_for_a_run(rule, change) for change in step.changes):
                    changed[text], runs = True, []
        return changed, list(dict.fromkeys(skipped))

    def _calls_for_a_run(self, rule: Rule, change: Change) -> bool:
        if paths := rule.get("paths"):
            return any(globs.matches(paths, path) for path in change.paths)
        # Agents tidy away their scratch files after the last run, and that calls for no other.
        return change.after is not None and not change.is_leftover


class NeverEdit(Kind):
    """Broken by writing, moving or deleting a path that its globs match."""

    key = "never_edit"
    is_in_diffs = True

    def validated(self, given: object) -> str:
        text = _one_line(self.key, given).replace("\\", "/")
        if any(".." in glob.split("/") or glob.startswith("~") for glob in globs.expanded(text)):
            raise InvalidInput(f"{self.key} takes a path inside the project, not {text!r}")
        return text

    def cues(self, rule: Rule) -> Iterable[Cue]:
        return _path_cues(rule["check"][self.key])

    def reads(self, rule: Rule, path: str) -> bool:
        return globs.matches(rule["check"][self.key], path)

    def breaches(self, rule: Rule, work: Work) -> Iterable[Breach]:
        for change in work.changes:
            if edited := [path for path in change.paths if self.reads(rule, path)]:
                from vaultbrain.checks.new_matches import waiver_lines

                # A waiver must come with the change, or it would open the file for good.
                waived = any(waiver_lines(rule.get("id", ""), change.path, change.added))
                moved = " -> ".join(change.paths) if change.moved_from else ""
                yield Breach(rule, self.key, edited[-1], text=moved, waived=waived)


class _MatchKind(Kind):
    """Broken by a change that raises the number of matches within the rule's paths."""

    is_in_diffs = True

    def reads(self, rule: Rule, path: str) -> bool:
        return not rule.get("paths") or globs.matches(rule["paths"], path)

    def changes(self, rule: Rule, work: Work) -> list[Change]:
        """A file counts where it ends up, so one that is moved brings its old matches along."""
        return [change for change in work.changes if self.reads(rule, change.path)]


class NeverWrite(_MatchKind):
    """Broken by adding that text, outside comments and prose."""

    key = "never_write"

    def cues(self, rule: Rule) -> Iterable[Cue]:
        return [(TEXT, max(text.split(), key=len)) for text in rule["check"][self.key]]

    def reads(self, rule: Rule, path: str) -> bool:
        from vaultbrain.checks.languages import is_prose

        if not super().reads(rule, path):
            return False
        # Writing a rule down is no breach of it, so prose counts only where a glob asks for it.
        # `docs/` does, and so does `*.md`, which would miss `a.md~`. `web/` does not.
        return not is_prose(path) or any(
            re.search(r"(?i)(?:^|/)(?:docs?|documentation)(?:/|$)", glob)
            or not globs.matches([glob], f"{path}~")
            for glob in globs.included(rule.get("paths") or [])
            if globs.matches([glob], path)
        )

    def breaches(self, rule: Rule, work: Work) -> Iterable[Breach]:
        from vaultbrain.checks.new_matches import of_texts

        found = of_texts(rule.get("id", ""), rule["check"][self.key], self.changes(rule, work))
        return [Breach(rule, self.key, *match) for match in found]


class NeverMatch(_MatchKind):
    """Broken by a new match of an ast-grep rule."""

    key = "never_match"

    def validated(self, given: object) -> dict[str, Any]:
        """Only `syntax.compiled` knows whether ast-grep accepts it."""
        from vaultbrain.checks.languages import LANGUAGES, language_named

        if not isinstance(given, dict) or not isinstance(given.get("rule"), dict):
            example = "{language: python, rule: {pattern: print($$$)}}"
            raise InvalidInput(f"{self.key} needs a language and an ast-grep rule, as in {example}")
        if unknown := [key for key in given if key not in _PATTERN_KEYS]:
            keys = ", ".join(_PATTERN_KEYS)
            raise InvalidInput(f"{self.key} has no key {unknown[0]!r}; it has only these: {keys}")
        if not (language := language_named(str(given.get("language")))):
            raise InvalidInput(f"{self.key} needs one of these languages: {', '.join(LANGUAGES)}")
        try:
            # A few lines of YAML with aliases can stand for gigabytes, so stop at the limit.
            sizes = accumulate(map(len, json.JSONEncoder().iterencode(given)))
            if all(size <= _LONGEST_PATTERN for size in sizes):
                return {**json.loads(json.dumps(given)), "language": language}
        except (TypeError, ValueError, RecursionError):
            raise InvalidInput(f"{self.key} holds what is not text or a number; quote it") from None
        raise InvalidInput(f"too long: the limit for {self.key} is {_LONGEST_PATTERN:,} characters")

    def described(self, check: Check) -> str:
        patterns = [
            f"{each['language']} {json.dumps(each['rule'], ensure_ascii=False)}"
            for each in check[self.key]
        ]
        return super().described({self.key: patterns})

    def cues(self, rule: Rule) -> Iterable[Cue]:
        return _path_cues(rule.get("paths"))

    def reads(self, rule: Rule, path: str) -> bool:
        from vaultbrain.checks.languages import patterns_for

        return bool(patterns_for(path, rule["check"][self.key])) and super().reads(rule, path)

    def judge(self, cases: list[Case], seconds: float) -> Iterable[Iterable[Breach]]:
        asked = [(r.get("id", ""), patterns_of(r), self.changes(r, work)) for r, work in cases]
        if any(changes for *_, changes in asked):
            from vaultbrain.checks.new_matches import of_patterns

            for (rule, _), found in zip(cases, of_patterns(asked, seconds), strict=True):
                yield [Breach(rule, self.key, *match) for match in found]


MUST_RUN = MustRun()
KINDS: dict[str, Kind] = {
    kind.key: kind for kind in (NeverRun(), NeverEdit(), NeverWrite(), NeverMatch(), MUST_RUN)
}


def kinds_in(check: Check) -> list[Kind]:
    return [kind for key, kind in KINDS.items() if check.get(key)]


def patterns_of(rule: Rule) -> list[Any]:
    return rule["check"].get(NeverMatch.key, [])


def is_in_diffs(rule: Rule) -> bool:
    return any(kind.is_in_diffs for kind in kinds_in(rule.get("check", {})))


def cues(rule: Rule) -> set[Cue]:
    """With these, a hook loads only a few rules. `Effects.cue_places` has where to look."""
    return {cue for kind in kinds_in(rule["check"]) for cue in kind.cues(rule)}


def judge(
    rules: Sequence[Rule], works: Sequence[Work], seconds: float = SECONDS
) -> tuple[list[list[Breach]], dict[str, VaultError]]:
    """The breaches in each piece of work, waived or not, and by id why a rule was not checked.

    Hooks, `rules test` and `check` all come here. Debts are not judged: see `MustRun.follow`.
    """
    found: list[list[Breach]] = [[] for _ in works]
    unchecked = {}
    for key, kind in KINDS.items():
        ours = [rule for rule in rules if rule["check"].get(key)]
        cases = [(rule, work) for work in works for rule in ours]
        try:
            for at, breaches in enumerate(kind.judge(cases, seconds)):
                found[at // len(ours)] += breaches
        except VaultError as error:
            for rule, work in cases:
                if any(kind.reads(rule, change.path) for change in work.changes):
                    unchecked[rule["id"]] = error
    return found, unchecked


def validated(value: object) -> Check:
    """Return a check as it is stored, or say what is wrong with it. Nothing gives no check."""
    from vaultbrain.records.rule import MOMENTS, QUALIFIERS

    if not value:
        return {}
    if not isinstance(value, dict) or not value.keys() <= {*KINDS, *QUALIFIERS}:
        raise InvalidInput(f"a check has only these keys: {', '.join([*KINDS, *QUALIFIERS])}")
    check: Check = {}
    for key, given in value.items():
        if given is None or given == []:
            continue
        texts, kind = given if isinstance(given, list) else [given], QUALIFIERS.get(key) or key
        if len(texts) > MOST_TEXTS:
            raise InvalidInput(f"too many: the limit for {key} is {MOST_TEXTS} texts")
        if kind != key and not value.get(kind):
            raise InvalidInput(f"{key} says more about {kind}; give {kind} too")
        if key == "before":
            stored = [_one_line(key, text).lower().removeprefix("git ") for text in texts]
            if wrong := [moment for moment in stored if moment not in MOMENTS]:
                raise InvalidInput(f"before takes {' or '.join(MOMENTS)}, not {wrong[0]!r}")
        else:
            stored = list(map(KINDS[kind].validated, texts))
        check[key] = [text for at, text in enumerate(stored) if text not in stored[:at]]
    for forbidden in _commands(check, "never_run"):
        if any(is_run(excepted, forbidden) for excepted in _commands(check, "except_run")):
            cause = f"except_run covers all of {' '.join(forbidden.typed)!r}"
            raise InvalidInput(f"{cause}, so it would never fire; give the exception more words")
    return check


def described(check: Check, guard: bool = False) -> str:
    """Such as ``never run `npm` or `yarn` (guarded)``."""
    said = "; ".join(kind.described(check) for kind in kinds_in(check))
    return f"{said} (guarded)" if guard and said else said


def _one_line(key: str, given: object) -> str:
    if isinstance(given, str) and len(given) > LONGEST_TEXT:
        raise InvalidInput(f"too long: the limit for {key} is {LONGEST_TEXT} characters")
    if not isinstance(given, str) or len(given.strip().splitlines()) > 1 or not one_line(given):
        raise InvalidInput(f"{key} needs one line of text; put a number or a colon in quotes")
    return one_line(given)


def _listed(opening: str, joiner: str, texts: list[str] | None) -> str:
    return opening + f" {joiner} ".join(f"`{text}`" for text in texts) if texts else ""


def _commands(check: Check, *keys: str) -> list[Command]:
    return [command for key in keys for text in check.get(key, ()) if (command := named(text))]


def _path_cues(patterns: list[str] | None) -> Iterator[Cue]:
    """The longest literal piece of each glob. An empty one is found in every path."""
    for glob in globs.included(patterns or ["*"]):
        pieces = re.split(r"[\\/*?]", glob.partition("[")[0].strip())
        yield PATH, max((piece for piece in pieces if piece != "."), key=len, default="")


def _concerns(rule: Rule, run: Run) -> bool:
    """A rule for some folders is about the commands that run in them, or name them."""
    folders = []
    for fixed in map(globs.fixed_folder, globs.included(rule.get("paths") or [])):
        parent, _, name = fixed.rpartition("/")
        folders.append(parent if "." in name[1:] else fixed)  # `web` for `web/package.json`.
    if not folders or not all(folders):
        return True
    if run.folder is None:
        return False
    mentioned = [f"{run.folder}/{word.rpartition('=')[2]}" for word in run.command.words[1:]]
    patterns = [f"{folder}/" for folder in folders]
    return any(globs.matches(patterns, path) for path in (run.folder, *mentioned))
