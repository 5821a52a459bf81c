"""Repairs in past sessions: a command failed, and then worked after a small change."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import chain, takewhile

from vaultbrain.checks import shell
from vaultbrain.checks.runs import plain
from vaultbrain.checks.verdicts import CUT_SHORT
from vaultbrain.records.words import stem
from vaultbrain.rules.matching import rivals_of

Words = tuple[str, ...]

_AND = "&&"
_ENDS = 3000  # Characters read at each end of an output.
_LONGEST_LINE = 2000
_PATIENCE = 8  # Commands between a failure and its repair.
_MOST_STEPS = 6
_MOST_WORDS = 40
_MOST_CHANGED = 10
_LONGEST_WORD = 60

# The command itself was at fault, and not the code that it ran.
_COULD_NOT_RUN = re.compile(
    r"command not found|: not found|is not recognized as|no such file or directory|no module named"
    r"|permission denied|(?:unknown|unrecognized|invalid|illegal) (?:option|argument|command|flag)"
    r"|missing script|no rule to make target|externally-managed-environment"
)
_WENT_WRONG = re.compile(
    r"(?<!\b0 )(?:error|\berr[!_]|fatal|failed|\bcannot|can't|couldn't|unable)"
)
_NO_SUCH_THING = re.compile(r"not (?:exist|match|found)|unknown|no such")
_VARYING = re.compile(r"(?<![\w.~-])[\w.~-]*/[\w./~-]+|\b[0-9a-f]{7,}\b|\d+")
_SETTING_UP = ("cd", "pushd", "source", ".", "export", "unset", "nvm", "conda", "")
_SAYS_NOTHING = ("echo", "printf", "true", ":", "sleep", "set")
_ONLY_LOOK = (
    *("ls", "cat", "head", "tail", "grep", "rg", "find", "fd", "pwd", "which", "type", "command"),
    *("wc", "sed", "tree", "stat", "file", "nl", "jq", "ps", "env", "printenv", "test", "["),
    *("git status", "git diff", "git log", "git show", "git branch"),
)
_ASKING = ("--help", "-h", "--version")
_HOME = re.compile(
    r"(?<![\w.])(?:(?:\w:|/\w|/mnt/\w)?[/\\](?:Users|home)[/\\][^/\\]+|/root\b|\$\{?HOME\}?)"
)
# A tool's hidden folder, as in ~/.cargo/bin, is the same for everyone.
_OWN_FOLDER = re.compile(r"~[/\\][^.]|\b(?:cd|pushd) (?:[/~]|\w:)")
# These make a command pass by silencing what stopped it, which is nothing to teach.
_EVASIONS = (
    *("--no-verify", "--force", "--insecure", "--no-check-certificate", "--no-gpg-sign"),
    *("--break-system-packages", "--passWithNoTests", "--dry-run", "--exit-zero", "--deselect"),
    *("-f", "-rf", "-k", "-DskipTests", "HUSKY=0"),
)


@dataclass
class Step:
    """`words` starts with whatever set the step up, as in `cd web && CI=1 npm test`."""

    words: Words
    program: str
    only_looks: bool


@dataclass
class Repair:
    key: str  # Equal for one program, one error and one change.
    failed: Words
    worked: Words

    def shared_with(self, other: "Repair") -> "Repair":
        """The words that two repairs with one key both have."""
        failed = tuple(word for word in self.failed if word in other.failed)
        return Repair(self.key, failed, tuple(word for word in self.worked if word in other.worked))


@dataclass
class _Failure:
    steps: list[Step]
    error: str
    at: int  # How many commands the agent had run.
    since: list[Step] = field(default_factory=list)  # What was run after it, and did something.


class Watcher:
    """Follows one agent's calls, in order."""

    def __init__(self) -> None:
        self._failures: list[_Failure] = []
        self._count = 0

    def edited(self) -> None:
        """From here on, the edit may be what mended a command."""
        self._failures = []

    def ran(self, text: str, directory: str, exit_code: int | None, output: str) -> list[Repair]:
        self._count += 1
        self._failures = [each for each in self._failures if self._count - each.at <= _PATIENCE]
        end = output[-_ENDS:].lower()
        suspect = exit_code or ("|" in text and _COULD_NOT_RUN.search(end))
        if exit_code in CUT_SHORT or len(text) > _LONGEST_LINE or not (suspect or self._failures):
            return []
        steps, hides_status = _steps_of(text, directory)
        if not 0 < len(steps) <= _MOST_STEPS:
            return []
        may_hide = hides_status and not all(step.only_looks for step in steps)
        if exit_code or (may_hide and _COULD_NOT_RUN.search(end)):
            if error := _error_line(output):
                self._failures.append(_Failure(steps, error, self._count))
            return []
        return [] if may_hide and _WENT_WRONG.search(end) else self._worked(steps)

    def _worked(self, steps: list[Step]) -> list[Repair]:
        found, unmended = [], []
        for failure in self._failures:
            pairs = (_repair(*pair, failure.error) for pair in _pairs(failure, steps))
            if repair := next(filter(None, pairs), None):
                found.append(repair)
            elif failure.steps != steps:
                failure.since += [step for step in steps if not step.only_looks]
                unmended.append(failure)
        self._failures = unmended
        return found


def sentence(repair: Repair) -> str:
    """The rule that a repair teaches. It quotes no output."""
    return f"Run `{_joined(repair.worked)}`, not `{_joined(repair.failed)}`"


def _joined(words: Words) -> str:
    """Unlike `shlex.join`, this leaves variables, globs and `~` to the shell."""
    brief = ("…" if len(word) > _LONGEST_WORD else word for word in words)
    return " ".join(f'"{word}"' if re.search(r"\s", word) else word for word in brief)


def _steps_of(text: str, directory: str) -> tuple[list[Step], bool]:
    """The steps that do a line's work, and whether it hides their status, as `make | tail` does."""
    steps: list[Step] = []
    setting_up: list[str] = []
    hidden, previous = False, ""
    for command in shell.commands(text) or ():
        if command.operator == shell.CAPTURED:
            continue
        words = [_relative(word, directory) for word in command.typed]
        program = command.words[0] if command.words else ""
        if previous == "|" or program in _SAYS_NOTHING:
            hidden |= previous != _AND and bool(steps)
        elif program in _SETTING_UP:
            setting_up += [] if words in ([], ["cd", "."]) else [*words, _AND]
        elif not command.input:
            hidden |= previous != _AND and bool(steps)
            looks = program in _ONLY_LOOK or " ".join(command.words[:2]) in _ONLY_LOOK
            steps.append(Step((*setting_up, *words), program, looks or words[-1] in _ASKING))
        previous = command.operator
    return steps, hidden or previous == "&"


def _relative(word: str, directory: str) -> str:
    """A rule must not name anyone's home folder, or the place of their clone."""
    for folder, short in ((directory, "."), (os.path.expanduser("~"), "~")):
        if len(folder) > 1 and f"{folder}/" in f"{word}/":
            word = word.replace(folder, short)
    return _HOME.sub("~", word)


def _error_line(output: str) -> str:
    """The line that best says why the command failed, in lower case."""
    ends = output if len(output) < 2 * _ENDS else f"{output[:_ENDS]}\n{output[-_ENDS:]}"
    text = plain(ends).lower()
    lines = [line.strip()[:300] for line in text.splitlines() if line]
    if "traceback (most recent call last)" in text:
        lines.reverse()
    telling = chain(filter(_COULD_NOT_RUN.search, lines), filter(_WENT_WRONG.search, lines))
    return next(telling, lines[0] if lines else "")


def _pairs(failure: _Failure, after: list[Step]) -> Iterator[tuple[Step, Words]]:
    """Each step that may have failed, with what may have taken its place."""
    before = failure.steps
    gone = [step for step in before if step not in after]
    new = [step for step in after if step not in before]
    named = [step for step in gone if len(before) == 1 or step.program in failure.error]
    for step in gone if len(gone) == 1 else named:
        for other in new:
            if step.only_looks or not other.only_looks:
                yield step, other.words
    if len(before) == 1 and not gone:  # The same again, after one other command.
        first = [*failure.since, *(s for s in after[: after.index(before[0])] if not s.only_looks)]
        if len(first) == 1:
            yield before[0], (*first[0].words, _AND, *before[0].words)


def _repair(failed: Step, worked: Words, error: str) -> Repair | None:
    before = failed.words
    if max(len(before), len(worked)) > _MOST_WORDS:
        return None
    codes = SequenceMatcher(None, before, worked, autojunk=False).get_opcodes()
    # Each change under the place where it starts: the words that went, and those that came.
    changes = {a: (before[a:b], worked[c:d]) for kind, a, b, c, d in codes if kind != "equal"}
    kept = [word for kind, a, b, _, _ in codes if kind == "equal" for word in before[a:b]]
    removed = [word for old, _ in changes.values() for word in old]
    added = [word for _, new in changes.values() for word in new]
    own = list(takewhile(lambda word: word != _AND, reversed(kept)))  # Not those that set it up.
    is_respelled = len(removed) == len(added) == 1 and _alike(removed[0], added[0])
    if not (0 < len(changes) <= 2 and (own or is_respelled)):
        return None
    if len(added) > _MOST_CHANGED or len(removed) > max(2, len(own)):
        return None
    if any(word in _EVASIONS or len(word) > _LONGEST_WORD for word in added):
        return None
    if _OWN_FOLDER.search(" ".join((*before, *worked))):
        return None
    program_at = next((at for at, word in enumerate(before) if word.endswith(failed.program)), 0)
    for start, (old, new) in changes.items():
        if not _keeps_the_job(failed, error, old, new, start <= program_at):
            return None
    # The error without what differs from one time to the next. Each shell has its own "not found".
    operands = {word.lower() for word in own if not word.endswith(failed.program)}
    words = (word for word in error.split() if word.strip("'\"`:,.") not in operands)
    kind = _VARYING.sub("#", " ".join(words))
    kind = "not found" if re.search(r"command not found|: not found", kind) else kind
    return Repair(repr((failed.program, list(changes.values()), kind)), before, worked)


def _keeps_the_job(failed: Step, error: str, old: Words, new: Words, is_at_start: bool) -> bool:
    """Whether a change does the same thing another way, and is not pointed at something else."""
    if all(word[:1] == "-" or "=" in word for word in (*old[:1], *new[:1])):
        return True
    is_respelled = any(a in b or _alike(a, b) for a in old for b in new)
    if not is_at_start:
        is_unknown = _COULD_NOT_RUN.search(error) or _NO_SUCH_THING.search(error)
        is_missed = bool(is_unknown) and any(word.lower() in error for word in old)
        return is_respelled and is_missed and not failed.only_looks
    swaps_program = any(word.endswith(failed.program) for word in old)
    is_rival = not rivals_of([stem(failed.program)]).isdisjoint(map(stem, new))
    return not swaps_program or is_respelled or is_rival or failed.only_looks


def _alike(one: str, other: str) -> bool:
    return SequenceMatcher(None, one, other).ratio() >= 0.6
