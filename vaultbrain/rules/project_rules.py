"""The rules that a project keeps in its own repository. Reading them needs no vault.

They are the entries of `.agents/instincts.yaml`, and those lines of a marked block that have a
check. `vaultbrain check` and the hooks both read them here, and `ProjectFiles` says whether a
rule's paths name any of the project's files.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from vaultbrain.checks import globs
from vaultbrain.checks.soundness import require_sound
from vaultbrain.errors import InvalidInput, Problem
from vaultbrain.records import foreign, marked_block, spelling
from vaultbrain.records import rule as record
from vaultbrain.records.digest import digest
from vaultbrain.records.foreign import PROJECT_FILE, SYNTAX_CHECK, Entry, line_of, with_folded_keys
from vaultbrain.records.redaction import redact
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import decode, letters, one_line
from vaultbrain.rules import instructions

FILES = (PROJECT_FILE, *marked_block.FILES)
SOURCE = "project file"
UNNAMED = "rule-"  # Starts the id that is made for a rule without one.
NOT_A_PROJECT_FILE = "not a project file; start it with `version: 1`, then a list of `instincts:`"

_MOST_FILES = 50_000  # With more than these to look through, a path is taken to be there.
_MISNAMED = PROJECT_FILE.replace(".yaml", ".yml")
_KEYS_OF_A_CHECK = (*record.CHECK_KEYS, SYNTAX_CHECK)
_KEYS_BESIDE_A_CHECK = ("check", "guard", "paths", "quote", "examples")
_ITEM = re.compile(r"(?:[-*+]|\d+[.)]) (?P<text>.*?) ?(?:<!-- ?(?P<id>[\w-]+) ?-->)?")
_CURLY_QUOTES = re.compile(r"(?m)^(?:- )?[“‘].+[”’]$")
_MEANT_AS_A_NOTE = re.compile(r"(?i)\(guarded\)|\(\w+[ _-]\w+:? `[^`]*`[^()]*\)")


class ProjectRules(NamedTuple):
    """Each rule has an id, and its file and line as `origin`. A faulty check is left out."""

    rules: list[Rule]
    problems: list[Problem]


def in_checkout(root: str) -> ProjectRules:
    return read(partial(_in_folder, root))


def read(load: Callable[[str], bytes | None]) -> ProjectRules:
    """`load` gives the content of a file, from a folder or a commit, or None."""
    found = ProjectRules([], [])
    for name in FILES:
        try:
            content = load(name)
            if name != PROJECT_FILE:
                _read_block(name, (content or b"").decode("utf-8-sig", "replace"), found)
            elif content is not None:
                _read_entries(decode(content), found)
            elif load(_MISNAMED):
                found.problems.append(Problem(_MISNAMED, None, f"rename it to {PROJECT_FILE}"))
        except InvalidInput as error:
            found.problems.append(Problem(name, error.line, str(error)))
        except OSError as error:
            found.problems.append(Problem(name, None, f"cannot be read: {error.strerror}"))
    return found


def to_check(
    from_project: Iterable[Rule], given: Collection[Rule] = (), known: Iterable[Rule] = ()
) -> list[Rule]:
    """The project's checks, then the vault's, each once.

    `given` are the vault's rules that hold here, and `known` include its archived ones. An entry
    that is still as an export left it follows the vault. One that a person wrote stands, under its
    own id, so that a waiver means the same here and in CI.
    """
    in_vault = {name: rule for rule in known if rule.get("archived") for name in names_of(rule)}
    in_vault |= {name: rule for rule in given for name in names_of(rule)}
    found: dict[str, Rule] = {}
    for rule in from_project:
        newer = in_vault.get(rule["id"], rule) if rule.get("as_exported") else rule
        if newer.get("check") and not newer.get("archived"):
            found[rule["id"]] = newer | {"id": rule["id"]}
    own = list(found.values())
    for rule in (rule for rule in given if rule.get("check")):
        twin = next((other for other in own if _covers(other, rule)), None)
        if not twin:
            found.setdefault(rule["id"], rule)
        elif rule.get("guard") and twin["check"] == rule["check"]:
            twin["guard"] = True
    return list(found.values())


def names_of(rule: Rule) -> list[str]:
    """The ids by which a project's file may know a rule of the vault."""
    return [*filter(None, [rule.get("original_id")]), *rule.get("merged", ()), rule["id"]]


def rule_of(entry: Entry) -> Rule:
    """Raise `InvalidInput`, with the line, for an entry or a check that is not sound."""
    try:
        given = foreign.to_record(entry)
    except InvalidInput as error:
        error.line = entry.line
        raise
    rule = _as_rule(given, PROJECT_FILE, entry.line)
    written = with_folded_keys(entry.fields)
    if letters(quote := one_line(foreign.as_text(written.get("quote")))):
        rule["quote"] = quote
    is_unedited = foreign.CHECKSUM in given and given[foreign.CHECKSUM] == foreign.checksum(given)
    # What an export wrote beside the rule's own keys came from another tool, and is no slip.
    for key in given.get("extra", ()) if is_unedited else ():
        written.pop(foreign.folded(key), None)
    if _has_check(written):
        rule |= _check_of(written, rule, entry)
    if is_unedited and SYNTAX_CHECK not in rule.get("check", ()):
        rule["as_exported"] = True
    return rule


def _has_check(entry_fields: Any) -> bool:
    """Also true if one was meant, but stands under a misspelt key or at the wrong depth."""
    written = with_folded_keys(entry_fields)
    is_named = "check" in written or "guard" in written
    return is_named or any(map(_is_check, [written, *written.values()]))


def _is_check(value: Any) -> bool:
    return not with_folded_keys(value).keys().isdisjoint((*record.CHECK_KINDS, SYNTAX_CHECK))


def _covers(rule: Rule, other: Rule) -> bool:
    """Whether it checks all that the other does, in the same paths."""
    same_paths = (rule.get("paths") or []) == (other.get("paths") or [])
    return same_paths and other["check"].items() <= rule.get("check", {}).items()


def _in_folder(root: str, name: str) -> bytes | None:
    path = os.path.join(root, name)
    if name == PROJECT_FILE and os.path.lexists(path) and not os.path.isfile(path):
        raise InvalidInput("not a file, or a link that leads to none; put the rules there")
    return foreign.read_limited(path) if os.path.isfile(path) else None


def _read_entries(text: str, found: ProjectRules) -> None:
    data, node = foreign.load_with_node(text)
    listed, top = list(foreign.entries_in(data, node)), with_folded_keys(data)
    if data and not listed and (not top or any(top[key] for key in top.keys() - {"version"})):
        raise InvalidInput(NOT_A_PROJECT_FILE)
    if spelling.number(top.get("version", 1)) != 1:
        message = "only `version: 1` is known; write that, or upgrade vaultbrain"
        raise InvalidInput(message, line_of(node, "version"))
    first_use: dict[str, int | None] = {}
    for entry in listed:
        try:
            rule = rule_of(entry)
            if rule.get("check") and rule["id"] in first_use:
                message = f"id {rule['id']!r} is also on line {first_use[rule['id']]}; change one"
                raise InvalidInput(message, line_of(entry.node, "id"))
        except InvalidInput as error:
            # `check-instincts` reports the other entries. No check depends on them.
            if _has_check(entry.fields) and not isinstance(error, foreign.NotInUse):
                found.problems.append(Problem(PROJECT_FILE, error.line, str(error)))
            with suppress(InvalidInput):  # Agents are still told its sentence.
                found.rules.append(_as_rule(foreign.to_record(entry), PROJECT_FILE, entry.line))
        else:
            first_use.setdefault(rule["id"], entry.line)
            found.rules.append(rule)


def _as_rule(given: Mapping[str, Any], file: str, line: int | None) -> Rule:
    said = [given.get(name) for name in ("rule", "trigger", "paths", "check")]
    return {
        "id": given.get("id") or UNNAMED + digest(said)[:8],
        "rule": redact(given["rule"]),
        "trigger": redact(given.get("trigger", "")),
        "confidence": given.get("confidence", 0.7),  # Committed, so told as "Follow these".
        "scope": given.get("scope", "project"),
        "category": given.get("category", "convention"),
        "tags": given.get("tags", []),
        "paths": given.get("paths", []),
        "source": instructions.SOURCE if given.get("source") == instructions.SOURCE else SOURCE,
        "origin": f"{file}:{line}",
    }


def _check_of(written: dict[str, Any], rule: Rule, entry: Entry) -> Rule:
    check = with_folded_keys(written.get("check"))
    guard = spelling.flag(written.get("guard") or False)
    for place, message in _slips(written, check, guard):
        raise InvalidInput(message, line_of(entry.node, *place))
    try:
        check = require_sound({"check": check, "guard": guard, "paths": rule["paths"]})
    except InvalidInput as error:
        keys = (*check, "paths", "guard")
        key = next((word for word in re.findall(r"\w+", str(error)) if word in keys), "")
        error.line = line_of(entry.node, *([key] if key in written else ["check", key]))
        raise
    return {"check": check, "guard": guard} if check else {}


def _slips(
    written: dict[str, Any], check: dict[str, Any], guard: object
) -> Iterator[tuple[list[str], str]]:
    """Slips that would quietly change what is checked, each with the keys that lead to it."""
    for key in (key for key in written if key not in _KEYS_BESIDE_A_CHECK):
        near = get_close_matches(key, _KEYS_BESIDE_A_CHECK, 1, 0.8)
        if key in _KEYS_OF_A_CHECK:
            yield [key], f"{key} belongs under `check:`; indent it there"
        elif meant := ["check"] if _is_check(written[key]) else near:
            yield [key], f"unknown key {key!r}; write `{meant[0]}`"
    for key, value in check.items():
        if key not in _KEYS_OF_A_CHECK:
            yield ["check", key], f"a check has no key {key!r}; {_cure(key)}"
        elif value in (None, []):
            yield ["check", key], f"{key} is empty; give it a text, in quotes if that starts with #"
        elif _CURLY_QUOTES.search(foreign.as_text(value)):
            yield ["check", key], f"{key} has curly quotes, which YAML keeps; use straight ones"
    if "check" in written and not check:
        yield ["check"], "write a check as in `check: {never_run: npm install}`"
    paths = written.get("paths")
    if isinstance(paths, dict) or _CURLY_QUOTES.search(foreign.as_text(paths)):
        yield ["paths"], 'write paths as a list with straight quotes, such as [src/, "!*.test.ts"]'
    if not isinstance(guard, bool):
        yield ["guard"], f"guard is {one_line(guard)[:40]!r}; write true or false"


def _cure(key: str) -> str:
    if key in _KEYS_BESIDE_A_CHECK:
        return "move it out, beside `check`"
    if meant := get_close_matches(key, _KEYS_OF_A_CHECK, 1):
        return f"write `{meant[0]}`"
    return f"it has only these: {', '.join(_KEYS_OF_A_CHECK)}"


def _read_block(name: str, text: str, found: ProjectRules) -> None:
    begin, end = marked_block.span(lines := text.split("\n")) or (0, 0)
    for number, line in enumerate(marked_block.unwrapped(lines[begin + 1 : end]), begin + 2):
        if not (item := _ITEM.fullmatch(one_line(line))):
            continue
        try:
            words = _words_in(item["text"])
            check = require_sound(words)
        except InvalidInput as error:
            found.problems.append(Problem(name, number, str(error)))
            continue
        if check:
            rule = _as_rule(words | {"id": item["id"]}, name, number)
            rule |= {"check": check, "guard": bool(words.get("guard")), "quote": words["rule"]}
            _add_line(rule, found.rules)


def _words_in(line: str) -> dict[str, Any]:
    """A bracket that is no note may be part of the sentence, as in "(never run it as root)"."""
    try:
        return marked_block.read_line(line, {"rule": record.FORGOTTEN}).words
    except InvalidInput:
        with suppress(InvalidInput):
            # What was in a line before an edit is taken for words, so give it all as that.
            words = marked_block.read_line(line, {"rule": f"{line} as it was"}).words
            if not _MEANT_AS_A_NOTE.search(words["rule"]):
                return words
        if _MEANT_AS_A_NOTE.search(line):
            raise
        return {}


def _add_line(rule: Rule, rules: list[Rule]) -> None:
    """An export writes a rule both to the project's file and to the block. It counts once."""
    for at, other in enumerate(rules):
        if _covers(other, rule):
            if rule["guard"] and not other.get("guard"):
                rules[at] = other | {"guard": True, "as_exported": False}
            return
    if any(other["id"] == rule["id"] for other in rules):
        rule["id"] = UNNAMED + digest([rule["check"], rule["paths"]])[:8]
    rules.append(rule)


class ProjectFiles:
    """Tells whether paths name any file in a checkout. Each folder is walked once."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._under: dict[str, list[str]] = {}

    def has_any(self, paths: list[str]) -> bool:
        for glob in (glob for path in paths for glob in globs.expanded(path)):
            at_any_depth = "." in glob and "/" not in glob  # As `.env` may be.
            folder = "" if at_any_depth else globs.fixed_folder(glob)
            if folder not in self._under:
                self._under[folder] = list(islice(self._walk(folder), _MOST_FILES))
            files = self._under[folder]
            if len(files) == _MOST_FILES or any(globs.matches(paths, file) for file in files):
                return True
        return False

    def _walk(self, start: str) -> Iterator[str]:
        if os.path.lexists(os.path.join(self._root, start)):
            yield start
        for folder, folders, names in os.walk(os.path.join(self._root, start)):
            inside = os.path.relpath(folder, self._root)
            yield from (os.path.join(inside, name) for name in (*names, *folders))
            folders[:] = [name for name in folders if name not in (".git", "node_modules")]


def globs_without_a_file(rule: Rule, root: str) -> list[str]:
    files = ProjectFiles(root)
    paths = [*rule.get("paths", ()), *rule.get("check", {}).get("never_edit", ())]
    return [glob for glob in paths if glob[:1] != "!" and not files.has_any([glob])]
