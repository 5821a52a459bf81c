"""`check-instincts`: what is wrong with a project's own rules, each with its line and cure."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from vaultbrain.checks import soundness
from vaultbrain.errors import InvalidInput, Problem, VaultError
from vaultbrain.records import clock, foreign, marked_block, schema
from vaultbrain.records.foreign import PROJECT_FILE, Entry, NotInUse, line_of, with_folded_keys
from vaultbrain.records.redaction import find_secrets
from vaultbrain.records.rule import Rule
from vaultbrain.records.text import decode, letters, one_line
from vaultbrain.rules import project_rules
from vaultbrain.rules.instructions import places
from vaultbrain.rules.project_rules import globs_without_a_file
from vaultbrain.store.projects import identify

_IN_COMMENTS = ". To match in a comment, the text must open it, as `// @ts-ignore` does"
_PROSE = re.compile(r"(?i)\.mdc?$|(?:^|[\\/])\.\w+rules$")


def examine(files: list[str]) -> list["Inspection"]:
    """No file, or an instruction file, stands for all the rules of the current folder's project."""
    named = [file for file in files if not _PROSE.search(file)]
    found = {os.path.abspath(file): Inspection(file) for file in named}
    own = os.path.abspath(os.path.join(identify(".").root, PROJECT_FILE))
    if own not in found and (not files or named != files):
        found[own] = Inspection(os.path.relpath(own), is_there=os.path.lexists(own))
    if own in found:
        found[own].read_other_files()
    return list(found.values())


class Inspection:
    """One project's file. A problem fails the check, and a warning does not."""

    def __init__(self, path: str, is_there: bool = True) -> None:
        self.path, self.is_there = path, is_there
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.tried: list[str] = []  # "check", "example" or "quote", once for each.
        folder = os.path.dirname(os.path.abspath(path))
        in_place = os.path.basename(folder) == os.path.dirname(PROJECT_FILE)
        self._root = os.path.dirname(folder) if in_place else identify(".").root
        if is_there:
            with self._trying(1):
                self._read_file()
        self.problems.sort()

    def read_other_files(self) -> None:
        """The marked blocks, and a project's file that lies under the wrong name."""
        found = project_rules.in_checkout(self._root)
        for problem in (each for each in found.problems if each.path != PROJECT_FILE):
            path = os.path.relpath(os.path.join(self._root, problem.path))
            self.problems.append(problem._replace(path=path))
        for rule in found.rules:
            name, _, line = rule["origin"].rpartition(":")
            if name in marked_block.FILES:
                path = os.path.relpath(os.path.join(self._root, name))
                self._warn_of_paths(rule, path, int(line))

    def _fault(self, line: int, message: str) -> None:
        self.problems.append(Problem(self.path, line, message))

    @contextmanager
    def _trying(self, line: int) -> Iterator[None]:
        try:
            yield
        except NotInUse:
            pass
        except InvalidInput as error:
            self._fault(error.line or line, str(error))
        except OSError as error:
            self._fault(line, f"cannot be read: {error.strerror}; check the path")
        except VaultError as error:  # Such as that ast-grep is not installed.
            self.warnings.append(Problem(self.path, line, f"not tried: {error}"))

    def _read_file(self) -> None:
        data, root = foreign.load_with_node(text := decode(foreign.read_limited(self.path)))
        for line, kind in find_secrets(text):
            self._fault(line, f"a secret ({kind}); take it out")
        if not isinstance(data, dict):
            raise InvalidInput(project_rules.NOT_A_PROJECT_FILE)
        refused = set()  # By the schema, such as ("instincts", 3). Those entries are not tried.
        for keys, message in schema.located("project-instincts", data):
            self._fault(line_of(root, *keys), re.sub(r"^instincts\.\d+[.: ]+", "", message))
            refused.add(keys[:2])
        if not isinstance(items := data.get("instincts"), list):
            return
        first_use: dict[str, int] = {}
        nodes = {key: node for key, _, node in foreign.children(data, root)}
        for at, item, node in foreign.children(items, nodes["instincts"]):
            if ("instincts", at) not in refused:
                with self._trying(line_of(node)):
                    self._read_entry(Entry(item, line_of(node), node=node))
            if isinstance(item, dict) and isinstance(name := item.get("id"), str):
                if name in first_use:
                    message = f"id {name!r} is also on line {first_use[name]}; change one"
                    self._fault(line_of(node, "id"), message)
                first_use.setdefault(name, line_of(node, "id"))

    def _read_entry(self, entry: Entry) -> None:
        for name in entry.fields.keys() & {"created", "last_reinforced"}:
            with self._trying(line_of(entry.node, name)):
                clock.parse(entry.fields[name], name)
        rule = project_rules.rule_of(entry)
        self.tried += ["quote"] if "quote" in rule else []
        if "quote" in rule and letters(rule["quote"]) not in self._instructions:
            message = "the quote is in no instruction file; copy its new words, or remove the rule"
            self._fault(line_of(entry.node, "quote"), message)
        self._warn_of_paths(rule, self.path, line_of(entry.node, "paths"))
        if not rule.get("check"):
            return
        for key in () if rule.get("as_exported") else foreign.to_record(entry).get("extra", ()):
            message = f"the key {key!r} has no effect on the check; `paths` says where it holds"
            self.warnings.append(Problem(self.path, line_of(entry.node, key), message))
        with self._trying(line_of(entry.node, "check", "never_match")):
            soundness.require_able_to_fire(rule)
            self.tried.append("check")
            self._try_examples(rule, entry)

    def _try_examples(self, rule: Rule, entry: Entry) -> None:
        given = with_folded_keys(entry.fields).get("examples") or {}
        odd = [key for key in with_folded_keys(given) if key not in ("bad", "good")]
        if odd or not isinstance(given, dict):
            message = "examples are {bad: [...], good: [...]}; move anything else out"
            raise InvalidInput(message, line_of(entry.node, "examples", *odd[:1]))
        hint = _IN_COMMENTS if "never_write" in rule["check"] else ""
        for label, listed in with_folded_keys(given).items():
            for at, example in enumerate(listed if isinstance(listed, list) else [listed]):
                line, text = line_of(entry.node, "examples", label, at), foreign.as_text(example)
                self.tried.append("example")
                shown = f"the {label} example {one_line(text)[:60]!r}"
                if isinstance(example, dict | list) or not text.strip():
                    self._fault(line, f"{shown} is not text; put it in quotes")
                elif label == "bad" and not soundness.breaks(rule, text):
                    self._fault(line, f"{shown} does not match; widen the check, or mend it{hint}")
                elif label == "good" and soundness.breaks(rule, text):
                    self._fault(line, f"{shown} matches; narrow the check, or mend the example")

    def _warn_of_paths(self, rule: Rule, path: str, line: int) -> None:
        for glob in globs_without_a_file(rule, self._root):
            message = f"no file is in {glob!r}; paths run from the project's root"
            self.warnings.append(Problem(path, line, message))

    @cached_property
    def _instructions(self) -> str:
        found = places.with_imports(places.in_project(self._root), self._root)
        return "\n".join(letters(places.text_of(path)) for path in found)
