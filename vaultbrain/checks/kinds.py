"""The kinds of check: how each is written, validated and worded, and what breaks it.

A rule's check holds texts under the key of each kind, as in `{"never_run": ["npm install"]}`.
To add a kind, write its class and give it a row in `KINDS`. Its key is part of the stored format,
so it also goes into `records.rule.CHECK_KINDS` and the rule's schema.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from vaultbrain.checks import globs
from vaultbrain.checks.command_match import cue_word, forbids, has_run, is_run, named
from vaultbrain.checks.effects import Breach, Change, Effects, Run
from vaultbrain.checks.languages import LANGUAGES, comments, is_prose, language_named, suffix_of
from vaultbrain.checks.shell import Command, moment_of
from vaultbrain.errors import InvalidInput
from vaultbrain.records.text import one_line

if TYPE_CHECKING:  # Every guarded call loads this module, and the rule's record is slow to load.
    from vaultbrain.checks.new_matches import Counted
    from vaultbrain.records.rule import Rule

# The places in a call where a cue is looked for.
COMMAND, PATH, TEXT = "command", "path", "text"


class Cue(NamedTuple):
    """Text that a call must hold for a rule to matter. With cues, a hook loads only a few rules."""

    place: str
    text: str


class Kind:
    """One kind of check. Its methods are given the whole rule, for its paths and other keys."""

    key: str
    joiner = "or"  # Between its texts, when it is described.

    def validated(self, text: str) -> str:
        """Return one of its texts as it is stored, or raise `InvalidInput`."""
        return text

    def worded(self, text: Any) -> str:
        """One of its texts, as it is described."""
        return str(text)

    def qualified(self, check: dict[str, list[str]]) -> str:
        """What its qualifiers add when it is described."""
        return ""

    def cues(self, rule: Rule) -> Iterable[Cue]:
        """Every call that has a breach, or moves a debt, must hold one of these."""
        raise NotImplementedError

    def breaches(self, rule: Rule, effects: Effects) -> Iterable[Breach]:
        """Each command and each change that it forbids."""
        return ()

    def breaches_of(self, rules: list[Rule], effects: Effects) -> Iterable[Iterable[Breach]]:
        """The breaches of each rule. A kind that starts a program judges them all at once."""
        return [self.breaches(rule, effects) for rule in rules]

    def texts(self, rule: Rule) -> list[Any]:
        return rule["check"][self.key]


def path_cues(patterns: list[str]) -> Iterator[Cue]:
    """The longest literal piece of each glob. An empty one is found in every path."""
    for glob in globs.included(patterns) or ["*"]:
        pieces = re.split(r"[\\/*?]", glob.partition("[")[0].strip())
        yield Cue(PATH, max((piece for piece in pieces if piece != "."), key=len, default=""))


SECONDS_IN_A_HOOK = 5  # Clients end a hook after ten.
_LONGEST_PATTERN = 10_000  # Characters of JSON.
_PATTERN_KEYS = ("language", "rule", "constraints", "utils")
_DOCS = re.compile(r"(?i)(?:^|/)(?:docs?|documentation)(?:/|$)")
_RULES_FILE = ".agents/instincts.yaml"

# A rule, and all that one call or commit changes.
Case = tuple["Rule", Sequence[Change]]


class ChangeKind(Kind):
    def breaches_of(self, rules: list[Rule], effects: Effects) -> Iterable[Iterable[Breach]]:
        judged = self.judge([(rule, effects.changes) for rule in rules], SECONDS_IN_A_HOOK)
        return [[breach for breach in found if not breach.waived] for found in judged]

    def reads(self, rule: Rule, path: str) -> bool:
        """Whether the text of this file bears on the rule."""
        raise NotImplementedError

    def judge(self, cases: Sequence[Case], seconds: float) -> Iterable[Iterable[Breach]]:
        """The breaches of each case, with the waived ones. Cases are cheaper many at a time."""
        raise NotImplementedError


class NeverEdit(ChangeKind):
    """Broken by writing, moving or deleting a path that its globs match."""

    key = "never_edit"

    def validated(self, text: str) -> str:
        text = text.replace("\\", "/")
        if any(".." in glob.split("/") or glob.startswith("~") for glob in globs.expanded(text)):
            raise InvalidInput(f"{self.key} takes a path inside the project, not {text!r}")
        return text

    def cues(self, rule: Rule) -> Iterable[Cue]:
        return path_cues(self.texts(rule))

    def reads(self, rule: Rule, path: str) -> bool:
        return globs.matches(self.texts(rule), path)

    def judge(self, cases: Sequence[Case], seconds: float) -> Iterable[Iterable[Breach]]:
        return [list(self._edits(rule, changes)) for rule, changes in cases]

    def _edits(self, rule: Rule, changes: Sequence[Change]) -> Iterator[Breach]:
        for change in changes:
            if edited := [path for path in change.paths if self.reads(rule, path)]:
                from vaultbrain.checks.new_matches import waiver_lines

                # A waiver must come with the change, or it would open the file for good.
                waived = any(waiver_lines(rule.get("id", ""), change.path, change.added))
                moved = " -> ".join(change.paths) if change.moved_from else ""
                yield Breach(self.key, edited[-1], text=moved, waived=waived)


class _MatchKind(ChangeKind):
    """Broken by a change that raises the number of matches within the rule's paths."""

    def reads(self, rule: Rule, path: str) -> bool:
        return not rule.get("paths") or globs.matches(rule["paths"], path)

    def judge(self, cases: Sequence[Case], seconds: float) -> Iterable[Iterable[Breach]]:
        # A file counts where it ends up, so one that is moved brings its old matches along.
        read = [
            [each for each in changes if self.reads(rule, each.path)] for rule, changes in cases
        ]
        if not any(read):
            return [[] for _ in cases]
        from vaultbrain.checks.new_matches import changed_parts, is_local, new_matches

        excerpt = cache(changed_parts)  # Each rule asks for the same ones.
        narrowed = [
            (rule, [excerpt(each, is_local(self.texts(rule))) for each in changes])
            for (rule, _), changes in zip(cases, read, strict=True)
        ]
        return [
            new_matches(self.key, rule.get("id", ""), *counted)
            for (rule, _), counted in zip(cases, self._count(narrowed, seconds), strict=True)
        ]

    def _count(self, cases: Sequence[Case], seconds: float) -> Iterator[tuple[list[Counted], int]]:
        """The matches in each case, and by how many they have risen."""
        raise NotImplementedError


class NeverWrite(_MatchKind):
    """Broken by adding that text, outside comments and prose."""

    key = "never_write"

    def cues(self, rule: Rule) -> Iterable[Cue]:
        return [Cue(TEXT, max(text.split(), key=len)) for text in self.texts(rule)]

    def reads(self, rule: Rule, path: str) -> bool:
        if not super().reads(rule, path):
            return False
        if not is_prose(path) and not path.endswith(_RULES_FILE):
            return True
        # Writing a rule down is no breach of it. `*.md` and `docs/` name prose; `web/` does not.
        named = globs.included(rule.get("paths") or [])
        return any(
            _DOCS.search(glob) or not globs.matches([glob], f"{path}~")
            for glob in named
            if globs.matches([glob], path)
        )

    def _count(self, cases: Sequence[Case], seconds: float) -> Iterator[tuple[list[Counted], int]]:
        for rule, changes in cases:
            texts = self.texts(rule)
            exact = [_counted(change, texts, loosely=False) for change in changes]
            if _rise(exact) <= 0:
                yield [], 0
                continue
            # A formatter that turns `print (` into `print(`, or changes quotes, has added nothing.
            loose = [_counted(change, texts, loosely=True) for change in changes]
            both = zip(loose, exact, strict=True)
            counted = [(change, old, new) for (change, old, _), (_, _, new) in both]
            yield counted, min(_rise(exact), _rise(loose))


class NeverMatch(_MatchKind):
    """Broken by a new match of an ast-grep rule."""

    key = "never_match"

    def stored(self, given: object) -> dict[str, Any]:
        """One pattern as it is kept. Only `syntax.compiled` knows whether ast-grep accepts it."""
        if not isinstance(given, dict) or not isinstance(given.get("rule"), dict):
            example = "{language: python, rule: {pattern: print($$$)}}"
            raise InvalidInput(f"{self.key} needs a language and an ast-grep rule, as in {example}")
        if unknown := [key for key in given if key not in _PATTERN_KEYS]:
            keys = ", ".join(_PATTERN_KEYS)
            raise InvalidInput(f"{self.key} has no key {unknown[0]!r}; it has only these: {keys}")
        named = given.get("language")
        if not (language := isinstance(named, str) and language_named(named)):
            raise InvalidInput(f"{self.key} needs one of these languages: {', '.join(LANGUAGES)}")
        return {**json.loads(_bounded_json(given)), "language": language}

    def worded(self, text: Any) -> str:
        return f"{text['language']} {json.dumps(text['rule'], ensure_ascii=False)}"

    def cues(self, rule: Rule) -> Iterable[Cue]:
        return path_cues(rule.get("paths") or [])

    def reads(self, rule: Rule, path: str) -> bool:
        return bool(self._patterns_for(rule, path)) and super().reads(rule, path)

    def _count(self, cases: Sequence[Case], seconds: float) -> Iterator[tuple[list[Counted], int]]:
        from vaultbrain.checks.syntax import Search, matching_lines, search

        def searches(rule: Rule, change: Change) -> list[list[Search]]:
            patterns, texts = self._patterns_for(rule, change.path), (change.before, change.after)
            return [[search(each, change.path, text or "") for each in patterns] for text in texts]

        wanted = [[searches(rule, change) for change in changes] for rule, changes in cases]
        every = (each for files in wanted for old, new in files for each in old + new)
        found = matching_lines(every, seconds)
        for (_, changes), files in zip(cases, wanted, strict=True):
            counted = []
            for change, sides in zip(changes, files, strict=True):
                old, new = ([line for each in side for line in found[each]] for side in sides)
                if len(new) <= len(old) or not _is_only_reformatted(change):
                    counted.append((change, old, new))
            yield counted, _rise(counted)

    def _patterns_for(self, rule: Rule, path: str) -> list[dict[str, Any]]:
        suffix = suffix_of(path)
        return [p for p in self.texts(rule) if suffix in LANGUAGES[p["language"]].suffixes]


def _is_only_reformatted(change: Change) -> bool:
    """A pattern can depend on spacing and on the style of quotes, which a formatter changes."""
    before, after = (text.replace("'", '"') for text in (change.before, change.after or ""))
    if change.path.endswith(".py") and change.before.split() == (change.after or "").split():
        return False  # Indenting a line moves it into another block.
    return re.sub(r"[\s,;]+", "", before) == re.sub(r"[\s,;]+", "", after)


def _rise(counted: list[Counted]) -> int:
    return sum(len(new) - len(old) for _, old, new in counted)


def _counted(change: Change, texts: list[str], loosely: bool) -> Counted:
    old, new = (
        _lines_with(change.path, version, texts, loosely)
        for version in (change.before, change.after or "")
    )
    return change, old, new


def _lines_with(path: str, version: str, texts: list[str], loosely: bool) -> list[int]:
    starts, spans = set(), cache(lambda: comments(path, version))
    for text in texts:
        if not loosely and text.split()[0] not in version:  # Far quicker than making its pattern.
            continue
        found = [match.start() for match in re.finditer(_literal(text, loosely), version)]
        if found and not comments(path, text):
            found = [start for start in found if not _is_inside(spans(), start)]
        starts.update(found)
    lines, line, counted = [], 1, 0
    for start in sorted(starts):
        line, counted = line + version.count("\n", counted, start), start
        lines.append(line)
    return lines


def _is_inside(spans: list[tuple[int, int]], place: int) -> bool:
    after = bisect_right(spans, place, key=lambda span: span[0])
    return after > 0 and place < spans[after - 1][1]


def _literal(text: str, loosely: bool) -> str:
    """`print(` is not in `pprint(`. Only ASCII counts: some scripts have no word ends."""
    pieces = re.findall(r"\w+|\S", text) if loosely else text.split()
    first, *rest = ("[\"']" if loosely and p in "\"'" else re.escape(p) for p in pieces)
    if re.match(r"\w", text[0], re.ASCII):
        # Looking back from the end of the first piece lets the search skip ahead to that piece.
        first += rf"(?<![A-Za-z0-9_]{first})"
    end = "(?![A-Za-z0-9_])" if re.match(r"\w", text[-1], re.ASCII) else ""
    return (r"\s*+" if loosely else r"[ \t]++").join([first, *rest]) + end


def _bounded_json(pattern: object) -> str:
    """A few lines of YAML with aliases can stand for gigabytes, so stop at the limit."""
    text = ""
    try:
        for piece in json.JSONEncoder().iterencode(pattern):
            text += piece
            if len(text) > _LONGEST_PATTERN:
                break
        else:
            return text
    except (TypeError, ValueError, RecursionError):
        raise InvalidInput("never_match holds what is not text or a number; quote it") from None
    raise InvalidInput(f"too long: the limit for never_match is {_LONGEST_PATTERN:,} characters")


Check = dict[str, list[Any]]  # Texts, or under `never_match` mappings.
Debts = dict[str, bool]  # Required commands: True for one that is owed, False once it has run.

LONGEST_TEXT = 200
MOST_TEXTS = 20
_MOST_STEPS = 10  # Of a script that is run by hand, one command after another.


class _CommandKind(Kind):
    def validated(self, text: str) -> str:
        if not (command := named(text)):
            raise InvalidInput(
                f"{self.key} takes one command with closed quotes, and no |, &&, ; or >: "
                f"not {text!r}"
            )
        if command.words[0].startswith("-"):
            raise InvalidInput(
                f"{text!r} names no program, so it would never fire; give {self.key} the whole "
                "command, as in 'git commit --no-verify'"
            )
        return text


class NeverRun(_CommandKind):
    """Broken by a command with that program and those words, unless an exception has them too."""

    key = "never_run"

    def qualified(self, check: Check) -> str:
        return _listed(", except ", "or", check.get("except_run"))

    def cues(self, rule: Rule) -> Iterable[Cue]:
        return [Cue(COMMAND, cue_word(command)) for command in _commands(rule["check"], self.key)]

    def breaches(self, rule: Rule, effects: Effects) -> Iterable[Breach]:
        forbidden, excepted = (_commands(rule["check"], key) for key in (self.key, "except_run"))
        sentence = rule.get("rule", "")
        for run in effects.runs:
            if forbids(forbidden, excepted, run.command, sentence) and _concerns(rule, run):
                yield Breach(self.key, " ".join(run.command.words))


class MustRun(_CommandKind):
    """Broken by editing the rule's paths, and not running the command, or an `or_run`, afterwards.

    It is due when the turn ends, or else at the Git command that `before` names.
    """

    key = "must_run"
    joiner = "and"

    def qualified(self, check: Check) -> str:
        others = _listed(", or else ", "or", check.get("or_run"))
        return others + _listed(", before ", "and", [f"git {at}" for at in check.get("before", ())])

    def cues(self, rule: Rule) -> Iterable[Cue]:
        for command in _commands(rule["check"], self.key, "or_run"):
            yield Cue(COMMAND, cue_word(command, is_required=True))
        yield from path_cues(rule.get("paths") or ["*"])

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
            ways, runs = (text, *check.get("or_run", ())), list[Run]()  # Those since an edit.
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


MUST_RUN = MustRun()
KINDS: dict[str, Kind] = {
    kind.key: kind for kind in (NeverRun(), NeverEdit(), NeverWrite(), NeverMatch(), MUST_RUN)
}


def cues(rule: Rule) -> set[Cue]:
    return {cue for kind, _ in parts(rule["check"]) for cue in kind.cues(rule)}


def cue_places(effects: Effects) -> dict[str, str]:
    """The text in which to look for the cues of each place. A place with none is left out."""
    found = (run.command for run in effects.runs)
    layers = (words for each in found for words in (each.typed, each.words, *each.wrappers))
    places = {
        COMMAND: effects.unparsed_line or " ".join(map(" ".join, layers)).lower(),
        PATH: "\n".join(path for change in effects.changes for path in change.paths),
        TEXT: "\n".join(change.added for change in effects.changes),
    }
    return {place: text for place, text in places.items() if text.strip()}


def validated(value: object) -> Check:
    """Return a check as it is stored, or say what is wrong with it. Nothing gives no check."""
    from vaultbrain.records.rule import QUALIFIERS

    if not value:
        return {}
    if not isinstance(value, dict) or not value.keys() <= {*KINDS, *QUALIFIERS}:
        raise InvalidInput(f"a check has only these keys: {', '.join([*KINDS, *QUALIFIERS])}")
    check: Check = {}
    for key, given in value.items():
        if given is None or given == []:
            continue
        texts = given if isinstance(given, list) else [given]
        if len(texts) > MOST_TEXTS:
            raise InvalidInput(f"too many: the limit for {key} is {MOST_TEXTS} texts")
        if key == NeverMatch.key:
            check[key] = list(map(NeverMatch().stored, texts))
            continue
        kind = QUALIFIERS.get(key) or key
        if not value.get(kind):
            raise InvalidInput(f"{key} says more about {kind}; give {kind} too")
        read = _moment if key == "before" else KINDS[kind].validated
        stored = (read(_one_line(key, text)) for text in texts)
        check[key] = list(dict.fromkeys(stored))
    for forbidden in _commands(check, "never_run"):
        if any(is_run(excepted, forbidden) for excepted in _commands(check, "except_run")):
            raise InvalidInput(
                f"except_run covers all of {' '.join(forbidden.typed)!r}, so it would never fire; "
                "give the exception more words"
            )
    return check


def described(check: Check, guard: bool = False) -> str:
    """Such as ``never run `npm` or `yarn` (guarded)``."""
    said = []
    for kind, texts in parts(check):
        label = kind.key.replace("_", " ")
        said.append(
            _listed(f"{label} ", kind.joiner, list(map(kind.worded, texts))) + kind.qualified(check)
        )
    return "; ".join(said) + (" (guarded)" if guard and said else "")


def parts(check: Check) -> list[tuple[Kind, list[str]]]:
    """Each kind that a check has, with its texts."""
    return [(kind, check[key]) for key, kind in KINDS.items() if check.get(key)]


def _one_line(key: str, given: object) -> str:
    if isinstance(given, str) and len(given) > LONGEST_TEXT:
        raise InvalidInput(f"too long: the limit for {key} is {LONGEST_TEXT} characters")
    if not isinstance(given, str) or len(given.strip().splitlines()) > 1 or not one_line(given):
        raise InvalidInput(f"{key} needs one line of text; put a number or a colon in quotes")
    return one_line(given)


def _listed(opening: str, joiner: str, texts: list[str] | None) -> str:
    return opening + f" {joiner} ".join(f"`{text}`" for text in texts) if texts else ""


def _moment(text: str) -> str:
    from vaultbrain.records.rule import MOMENTS

    if (moment := text.lower().removeprefix("git ")) not in MOMENTS:
        raise InvalidInput(f"before takes {' or '.join(MOMENTS)}, not {text!r}")
    return moment


def _commands(check: Check, *keys: str) -> list[Command]:
    return [command for key in keys for text in check.get(key, ()) if (command := named(text))]


def _concerns(rule: Rule, run: Run) -> bool:
    """A rule for some folders is about the commands that run in them, or name them."""
    folders = [_folder_of(glob) for glob in globs.included(rule.get("paths") or [])]
    if not folders or not all(folders):
        return True
    if run.folder is None:
        return False
    mentioned = [f"{run.folder}/{word.rpartition('=')[2]}" for word in run.command.words[1:]]
    patterns = [f"{folder}/" for folder in folders]
    return any(globs.matches(patterns, path) for path in (run.folder, *mentioned))


def _folder_of(glob: str) -> str:
    """`web` for both `web/**/*.ts` and `web/package.json`."""
    fixed = globs.fixed_folder(glob)
    parent, _, name = fixed.rpartition("/")
    return parent if "." in name[1:] else fixed
