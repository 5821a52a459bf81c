"""Whether a check can do what its author meant. Every way of writing a check asks here."""

import os
import re
from collections.abc import Mapping
from typing import Any

from vaultbrain.checks import globs, kinds
from vaultbrain.checks.effects import Change, Effects
from vaultbrain.checks.languages import LANGUAGES, suffix_of
from vaultbrain.errors import InvalidInput
from vaultbrain.records.rule import Rule, as_rule

_ANY_CODE = ("html", "unknown")  # Between them, these have the usual marks of a comment.


def require_sound(words: Mapping[str, Any]) -> kinds.Check:
    """Return the check as it is stored. Refuse one that is malformed or can never fire."""
    check = kinds.validated(words.get("check"))
    if words.get("guard") and not check:
        raise InvalidInput("a guard needs a check; give the rule one, or take the guard out")
    if check and (paths := words.get("paths")):
        _require_a_path("paths", paths)
    if paths := check.get("never_edit"):
        _require_a_path("never_edit", paths)
    return check


def _require_a_path(key: str, patterns: list[str]) -> None:
    excluded = [pattern[1:] for pattern in patterns if pattern.startswith("!")]
    included = globs.included(patterns) or ["**"]
    inside = [glob for glob in included if ".." not in glob.split("/") and glob[:2] != "~/"]
    if not inside:
        raise InvalidInput(f"{key}: the check can never fire; name a path inside the project")
    if inside[0].startswith("^"):
        raise InvalidInput(f"{key}: the check can never fire; write a glob, not a regex")
    if excluded and all(_is_within(glob, excluded) for glob in inside):
        why = "all that is named is also excluded; narrow what follows the `!`"
        raise InvalidInput(f"{key}: the check can never fire, since {why}")


def _is_within(glob: str, others: list[str]) -> bool:
    """The glob is taken for a path, once with no folder for each `**` and once with two."""
    whole = globs.spelled_out(glob)[0]
    paths = (whole.replace("**/", ""), whole.replace("**", "*/*"))
    return all(globs.matches(others, path) for path in paths)


def breaks(rule: Rule, example: str) -> bool:
    """An example is a command, a path or some code, as the kinds in the check require."""
    from vaultbrain.checks.new_matches import of_texts

    check, named = rule["check"], _named_suffixes(rule)
    root = os.path.abspath("project")
    anywhere, command = as_rule({**rule, "paths": []}), Effects(root, root, example)
    if kinds.kinds_in(check) == [kinds.MUST_RUN]:
        return not kinds.MUST_RUN.follow(anywhere, command, {})[0]

    files = [f"example.{suffix}" for suffix in named or _ANY_CODE]
    written = (of_texts("", check.get("never_write", []), [Change(f, "", example)]) for f in files)
    return (
        any(kinds.NeverRun().breaches(anywhere, command))
        or globs.matches(check.get("never_edit", ()), example)
        or all(written)
        or any(_matches(pattern, example, named) for pattern in kinds.patterns_of(rule))
    )


def require_able_to_fire(rule: Rule) -> None:
    """Only ast-grep can tell this of a `never_match`, so it is not asked at every commit."""
    from vaultbrain.checks import syntax  # Hooks load this module, and that one is slow to load.

    named = _named_suffixes(rule)
    for pattern in kinds.patterns_of(rule):
        syntax.compiled(pattern)
        language, code = pattern["language"], pattern["rule"].get("pattern")
        if named and set(named).isdisjoint(LANGUAGES[language].suffixes):
            cause = f"`paths` names no {language} file"
            raise InvalidInput(f"the check can never fire, since {cause}; change one")
        is_go_call = language == "go" and re.fullmatch(r"\w+\.\w+\(.*\)", str(code))
        alone = {"language": language, "rule": {"pattern": code}}
        if is_go_call and not _matches(alone, re.sub(r"\$+[A-Z_0-9]*", "x", code), named):
            cause = "Go reads this pattern as a type's conversion"
            cure = "use `kind: call_expression` with `has: {field: function, regex: ...}`"
            raise InvalidInput(f"the check can never fire, since {cause}; {cure}")


def _matches(pattern: dict[str, Any], code: str, named: list[str]) -> bool:
    from vaultbrain.checks import syntax

    if pattern["language"] == "go" and not re.search(r"(?m)^(?:package|import|func)\b", code):
        code = f"func example() {{\n{code}\n}}"  # Outside a function, a call is read otherwise.
    own = LANGUAGES[pattern["language"]].suffixes
    suffixes = [suffix for suffix in named if suffix in own] or own
    searches = [syntax.search(pattern, f"example.{suffix}", f"{code}\n") for suffix in suffixes]
    return any(syntax.matching_lines(searches, kinds.SECONDS).values())


def _named_suffixes(rule: Rule) -> list[str]:
    """Those of the rule's paths, if each is sure to name files, as `src/**/*.ts` is."""
    included = globs.included(rule.get("paths") or [])
    sure = all(re.search(r"\*[^/]*\.\w+$", glob) for glob in included)
    return sorted({suffix_of(glob) for glob in included}) if sure else []
