"""`check-instincts`: what is wrong with a project's own rules, each with its line and cure."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import yaml

from vaultbrain.checks import soundness
from vaultbrain.errors import InvalidInput, Problem, VaultError
from vaultbrain.records import clock, marked_block, schema
from vaultbrain.records.foreign import (
    PROJECT_FILE,
    Entry,
    NotInUse,
    as_text,
    children,
    line_of,
    load_with_node,
    read_limited,
    to_record,
    with_folded_keys,
)
from vaultbrain.records.redaction import find_secrets
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import decode, letters, one_line
from vaultbrain.rules import project_rules
from vaultbrain.rules.instructions import places
from vaultbrain.rules.rulebook import globs_without_a_file
from vaultbrain.store.projects import identify

_Fault = tuple[int, str]  # A line, and what is wrong on it.
_IN_COMMENTS = ". To match in a comment, the text must open it, as `// @ts-ignore` does"
_PROSE = re.compile(r"(?i)\.mdc?$|(?:^|[\\/])\.\w+rules$")


def examine(files: list[str]) -> list["Inspection"]:
    """No file, or an instruction file, stands for all the rules of the current folder's project."""
    named = [file for file in files if not _PROSE.search(file)]
    found = {os.path.abspath(file): Inspection(file) for file in named}
    own = os.path.abspath(os.path.join(root := identify(".").root, PROJECT_FILE))
    if len(named) < len(files) or not files:
        found.setdefault(own, Inspection(os.path.relpath(own), may_be_missing=True))
    for path, inspection in found.items():
        inspection.read_file()
        if path == own:
            inspection.read_other_files(root)
    return list(found.values())


class Inspection:
    """One project's file. A problem fails the check, and a warning does not."""

    def __init__(self, path: str, may_be_missing: bool = False) -> None:
        self.path, self.is_there = path, not may_be_missing or os.path.lexists(path)
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.tried: list[str] = []  # "check", "example" or "quote", once for each.
        folder = os.path.dirname(os.path.abspath(path))
        in_place = os.path.basename(folder) == os.path.dirname(PROJECT_FILE)
        self._root = os.path.dirname(folder) if in_place else identify(".").root

    def read_file(self) -> None:
        if not self.is_there:
            return
        try:
            text = decode(read_limited(self.path))
            data, node = load_with_node(text)
        except InvalidInput as error:
            faults = [(error.line or 1, str(error))]
        except OSError as error:
            faults = [(1, f"cannot be read: {error.strerror}; check the path")]
        else:
            faults = [
                (line, f"a secret ({kind}); take it out") for line, kind in find_secrets(text)
            ]
            faults += self._faults(data, node)
        self.problems += [Problem(self.path, line, message) for line, message in sorted(faults)]

    def read_other_files(self, root: str) -> None:
        """The marked blocks, and a project's file that lies under the wrong name."""
        found = project_rules.in_checkout(root)
        for problem in (each for each in found.problems if each.path != PROJECT_FILE):
            path = os.path.relpath(os.path.join(root, problem.path))
            self.problems.append(problem._replace(path=path))
        for rule in found.rules:
            name, _, line = rule["origin"].rpartition(":")
            if name in marked_block.FILES:
                self._warn_of_paths(rule, os.path.relpath(os.path.join(root, name)), int(line))

    def _faults(self, data: Any, node: yaml.Node | None) -> Iterator[_Fault]:
        if not isinstance(data, dict):
            yield 1, project_rules.NOT_A_PROJECT_FILE
            return
        items = data.get("instincts")
        # Entries are checked one by one, so that each fault gets its own line.
        frame = data | {"instincts": []} if isinstance(items, list) else data
        for violation in schema.problems("project-instincts", frame):
            yield line_of(node, violation.key), violation.message
        first_use: dict[str, int] = {}
        listed = next((child for key, _, child in children(data, node) if key == "instincts"), None)
        for _, item, where in children(items if isinstance(items, list) else [], listed):
            entry = Entry(item, line_of(where), node=where)
            yield from list(_spelling_faults(entry)) or self._rule_faults(entry)
            if isinstance(item, dict) and isinstance(name := item.get("id"), str):
                line = line_of(where, "id")
                if name in first_use:
                    yield line, f"id {name!r} is also on line {first_use[name]}; change one"
                first_use.setdefault(name, line)

    def _rule_faults(self, entry: Entry) -> Iterator[_Fault]:
        try:
            rule = project_rules.rule_of(entry)
        except NotInUse:
            return
        except InvalidInput as error:
            yield error.line or 1, str(error)
            return
        self.tried += ["quote"] if "quote" in rule else []
        if "quote" in rule and letters(rule["quote"]) not in self._instructions:
            message = "the quote is in no instruction file; copy its new words, or remove the rule"
            yield line_of(entry.node, "quote"), message
        self._warn_of_paths(rule, self.path, line_of(entry.node, "paths"))
        if not rule.get("check"):
            return
        for key in () if rule.get("as_exported") else to_record(entry).get("extra", ()):
            message = f"the key {key!r} has no effect on the check; `paths` says where it holds"
            self.warnings.append(Problem(self.path, line_of(entry.node, key), message))
        try:
            soundness.require_able_to_fire(rule)
            self.tried.append("check")
            yield from _example_faults(rule, entry, self.tried)
        except InvalidInput as error:
            yield line_of(entry.node, "check", "never_match"), str(error)
        except VaultError as error:  # Such as that ast-grep is not installed.
            self.warnings.append(Problem(self.path, entry.line, f"not tried: {error}"))

    def _warn_of_paths(self, rule: Rule, path: str, line: int) -> None:
        for glob in globs_without_a_file(rule, self._root):
            message = f"no file is in {glob!r}; paths run from the project's root"
            self.warnings.append(Problem(path, line, message))

    @cached_property
    def _instructions(self) -> str:
        found = places.with_folders(places.in_project(self._root), self._root)
        return "\n".join(letters(places.text_of(path)) for path in found)


def _spelling_faults(entry: Entry) -> Iterator[_Fault]:
    violations = schema.problems("project-instincts", {"version": 1, "instincts": [entry.fields]})
    for violation in violations:
        message = violation.message.removeprefix("instincts.0").lstrip(".: ")
        yield line_of(entry.node, message.partition(":")[0].partition(".")[0]), message
    for name in () if violations else entry.fields.keys() & {"created", "last_reinforced"}:
        try:
            clock.parse(entry.fields[name], name)
        except InvalidInput as error:
            yield line_of(entry.node, name), str(error)


def _example_faults(rule: Rule, entry: Entry, tried: list[str]) -> Iterator[_Fault]:
    given = with_folded_keys(entry.fields).get("examples") or {}
    lists = with_folded_keys(given)
    odd = [key for key in lists if key not in ("bad", "good")]
    if odd or not isinstance(given, dict):
        message = "examples are {bad: [...], good: [...]}; move anything else out"
        yield line_of(entry.node, "examples", *odd[:1]), message
        return
    for label, listed in lists.items():
        for at, example in enumerate(listed if isinstance(listed, list) else [listed]):
            line, text = line_of(entry.node, "examples", label, at), as_text(example)
            tried.append("example")
            shown = f"the {label} example {one_line(text)[:60]!r}"
            if isinstance(example, dict | list) or not text.strip():
                yield line, f"{shown} is not text; put it in quotes"
            elif label == "bad" and not soundness.breaks(rule, text):
                hint = _IN_COMMENTS if "never_write" in rule["check"] else ""
                yield line, f"{shown} does not match; widen the check, or mend the example{hint}"
            elif label == "good" and soundness.breaks(rule, text):
                yield line, f"{shown} matches; narrow the check, or mend the example"
