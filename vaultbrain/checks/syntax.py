"""Matching syntax with ast-grep.

It is only ever shown copies, under made-up names in a folder of their own. So it reads none of a
project's settings, which can load native code, and none of its ignore files.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from vaultbrain.checks.languages import LANGUAGES, suffix_of
from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records.text import one_line

_SECONDS_PER_CHARACTER = 3e-6  # On top of the caller's limit. Several times what it needs.
_SECONDS_TO_COMPILE = 10
_PROGRAM = "ast-grep.exe" if os.name == "nt" else "ast-grep"
# Its JSON quotes each match and its lines, which for a minified file runs to gigabytes.
_MATCH = re.compile(r"^::warning file=\S*?(\d+)\.\w+,line=(\d+),endLine=\d+,title=(\d+)::", re.M)
_CAUSE = re.compile(r"^(?:╰▻|error:) (?:error: line \d+ column \d+: )?(.+)", re.M)


class Unavailable(VaultError):
    """ast-grep is not installed."""


class Search(NamedTuple):
    """One pattern, as JSON, to be looked for in the text of a file with that suffix."""

    pattern: str
    suffix: str
    text: str


def search(pattern: object, path: str, text: str) -> Search:
    return Search(json.dumps(pattern), suffix_of(path), text)


def matching_lines(searches: Iterable[Search], seconds: float) -> dict[Search, list[int]]:
    """The line on which each match starts, for each search. One process serves them all."""
    found: dict[Search, list[int]] = {each: [] for each in searches}
    todo = [each for each in found if each.text.strip()]
    try:
        return found | _scan({each: _grammar(each.pattern, each.suffix) for each in todo}, seconds)
    except InvalidInput:
        # JSX is an error in the grammar for `.ts`, and `<T>x` in the one for `.tsx`.
        return found | _scan({each: _accepted(each.pattern, each.suffix) for each in todo}, seconds)


def compiled(pattern: dict[str, object]) -> None:
    """Raise `InvalidInput`, with ast-grep's complaint, unless it accepts the pattern."""
    _accepted(json.dumps(pattern), LANGUAGES[str(pattern["language"])].suffixes[0])


@cache
def _grammar(pattern: str, suffix: str) -> str:
    return "tsx" if suffix == "tsx" else str(json.loads(pattern)["language"])


@cache
def _accepted(pattern: str, suffix: str) -> str:
    """The grammar in which to read such files for this pattern."""
    own = _grammar(pattern, suffix)
    complaints = []
    for grammar in (own, *({"typescript", "tsx"} - {own} if "ts" in suffix else ())):
        try:
            _scan({Search(pattern, suffix, "\n"): grammar}, _SECONDS_TO_COMPILE)
            return grammar
        except InvalidInput as complaint:
            complaints.append(complaint)
    raise complaints[0]


def _scan(grammars: dict[Search, str], seconds: float) -> dict[Search, list[int]]:
    if not grammars:
        return {}
    # Each distinct file and each distinct rule goes by a number.
    files: dict[tuple[str, str], int] = {}
    rules: dict[tuple[str, str], int] = {}
    for each, grammar in grammars.items():
        files.setdefault((each.text, grammar), len(files))
        rules.setdefault((each.pattern, grammar), len(rules))
    documents = [
        json.loads(pattern) | {"id": str(number), "language": grammar, "severity": "warning"}
        for (pattern, grammar), number in rules.items()
    ]
    with tempfile.TemporaryDirectory(prefix="vaultbrain-") as folder:
        os.mkdir(os.path.join(folder, "code"))
        for (text, grammar), number in files.items():
            # A comment with these words would hide the match that follows it.
            shown = text.replace("ast-grep-ignore", "ast-grep_ignore")
            _write(folder, f"code/{number}.{LANGUAGES[grammar].suffixes[0]}", shown)
        written = (json.dumps(each, ensure_ascii=False) for each in documents)
        _write(folder, "rules.yml", "\n---\n".join(written))
        size = sum(len(text) for text, _ in files)
        output = _run(folder, seconds + size * _SECONDS_PER_CHARACTER)
    lines = defaultdict(list)
    for file, line, rule in _MATCH.findall(output):
        lines[int(file), int(rule)].append(int(line))
    return {
        each: lines[files[each.text, grammar], rules[each.pattern, grammar]]
        for each, grammar in grammars.items()
    }


def _write(folder: str, name: str, text: str) -> None:
    with open(os.path.join(folder, name), "wb") as file:
        file.write(text.encode("utf-8", "replace"))


def _run(folder: str, seconds: float) -> str:
    _write(folder, "sgconfig.yml", "ruleDirs: []")  # Or it would look for one in the folders above.
    ignores = [f"--no-ignore={kind}" for kind in ("dot", "exclude", "global", "parent", "vcs")]
    options = ["--config=sgconfig.yml", "--rule=rules.yml", "--format=github", "--color=never"]
    try:
        done = subprocess.run(
            [_program(), "scan", *options, *ignores, "code"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        cure = "simplify the pattern, or leave generated files out of the rule's paths"
        raise VaultError(f"never_match was given up after {seconds:.0f} seconds; {cure}") from None
    if done.returncode:
        causes = _CAUSE.findall(done.stderr)
        said = causes[-1] if causes else f"exit code {done.returncode} {done.stderr}"
        raise InvalidInput(f"ast-grep refuses the never_match: {one_line(said)[:300]}")
    return done.stdout


@cache
def _program() -> str:
    """The copy that was installed with this package, which need not be on PATH, else any."""
    schemes = (sysconfig.get_default_scheme(), sysconfig.get_preferred_scheme("user"))
    # A hook runs with -S, which hides a virtual environment from sysconfig.
    folders = [os.path.dirname(sys.executable)]
    folders += [sysconfig.get_path("scripts", scheme) for scheme in schemes]
    # A relative entry of PATH would find a program in the repository that is being checked.
    folders += filter(os.path.isabs, os.get_exec_path())
    for folder in folders:
        if found := shutil.which(os.path.join(folder, _PROGRAM)):
            return found
    raise Unavailable("never_match needs ast-grep; install it (https://ast-grep.github.io) on PATH")
