"""Whether the checks in a shell line passed. In doubt, the answer is None.

The exit code decides where it can only be a check's. Elsewhere, as in `pytest | tail`, the
runner's own summary does, provided that what hid the exit code cannot have hidden a failure too.
"""

import re
from typing import NamedTuple

from vaultbrain.checks.runs import Check, plain
from vaultbrain.checks.shell import Command, commands, echoed, git_words

_KEEP_THE_END = ("tail", "tee", "cat")
_SIFT = ("grep", "egrep", "rg")
_READERS = (*_KEEP_THE_END, *_SIFT, "head", "sed", "awk", "less", "more")
_MAY_NOT_RUN_ONCE = ("xargs", "find", "watch", "start-process")
CUT_SHORT = (None, 124, 129, 130, 137, 141, 143)  # Running on, timed out, or ended by a signal.
_NOT_RUN = (125, 126, 127)
_MISUSED = {"pytest": (2, 3, 4, 5), "ruff": (2,), "eslint": (2,), "mypy": (2,)}
_NEVER_FAIL = ("", "echo", "printf", "true", ":", "export", "set")
_SETTING_UP = ("cd", "pushd", "source", ".")
_COMPARERS = ("diff", "cmp", "test", "[", "[[", "false", *_SIFT)
_ONE_LINE_SUMMARY = ("pytest", "mypy")
_SUMMARY_FOR_EACH_PART = ("go test", "cargo test")
_SILENT_ON_SUCCESS = ("tsc", "eslint", "go build")
_THRESHOLDS = ("--max-warnings", "--cov-fail-under")  # These fail a run whose summary is clean.
_OTHER_VERSION = ("checkout", "switch", "bisect", "worktree")
_TRIMMED_LINES = 4  # Blank ones at either end of the output, which are not in the text.


def passed(
    line: list[Command], checks: dict[int, Check], exit_code: int | None, output: str
) -> bool | None:
    """`checks` holds each check under its place in `line`."""
    if exit_code in CUT_SHORT or any(_sets_work_aside(line[:at]) for at in checks):
        return None
    # `python test_cart.py` ends well and in silence if the file was written for pytest.
    runners = {check.runner for check in checks.values() if check.runs_tests} - {"manage.py"}
    if not output.strip() and any(runner.endswith(".py") for runner in runners):
        return None
    if any(map(_traps_the_exit_code, line)):
        return None
    return _Run(line, checks, exit_code, plain(output).strip("\n")).passed()


class _Run:
    """A line that has ended. `at` is a command's place in it."""

    def __init__(
        self, line: list[Command], checks: dict[int, Check], exit_code: int | None, text: str
    ) -> None:
        self.line, self.checks, self.exit_code, self.text = line, checks, exit_code, text
        self.programs = ["".join(command.words[:1]) for command in line]
        self.summaries = {at: _Summary(check.runner, text) for at, check in checks.items()}
        self.carriers = ("&&", "|") if _has_pipefail(line) else ("&&",)  # Of a failure.
        # Whether the exit code is the last command's: not in the background, an `if`, or after `!`.
        self.ends_plainly = not (line[-1].operator or line[-1].negated)
        ends_early = "exit" in self.programs or _has_errexit(line)
        # The commands that an exit code other than 0 may have come from.
        self.suspects = [at for at in range(len(line)) if ends_early or self._gates(at, -1)]

    def passed(self) -> bool | None:
        if any(each.is_void() for each in self.summaries.values()):
            return None
        if self.exit_code and self._only_a_check_can_have_failed():
            return False
        each = {at: self._verdict(at) for at in self.checks}
        if False in each.values():
            return False
        last = max(each)
        known = all(each[at] or self._gates(at, last) for at in each)
        compared = self.exit_code and any(map(self._compares, self.suspects))
        return True if each[last] and known and not compared else None

    def _verdict(self, at: int) -> bool | None:
        summary, command = self.summaries[at], self.line[at]
        repeats = command.in_a_loop or any(w[0] in _MAY_NOT_RUN_ONCE for w in command.wrappers)
        if self.exit_code == 0 and self._zero_speaks_for(at):
            return None if summary.failed or (repeats and not summary.passes) else True
        if self._shows_an_older_file() or self._echoes_a_summary():
            return None
        if summary.failures:
            return False if summary.failed else None
        if repeats:
            return None  # One round's summary says nothing of another's.
        return True if self._summary_shows_pass(at) or self._silence_shows_pass(at) else None

    def _gates(self, first: int, later: int) -> bool:
        """Whether a failure of the first command is carried as far as the later one."""
        return all(c.operator in self.carriers and not c.negated for c in self.line[first:later])

    def _zero_speaks_for(self, at: int) -> bool:
        """Whether the line can exit with 0 only if this command ran and passed."""
        may_be_skipped = any(
            (command.operator == "||" and then not in ("true", ":", "exit"))
            or command.words in (["exit"], ["exit", "0"])
            for command, then in zip(self.line[:at], self.programs[1:], strict=False)
        )
        return self._gates(at, -1) and self.ends_plainly and not may_be_skipped

    def _only_a_check_can_have_failed(self) -> bool:
        runners = [self.checks[at].runner for at in self.suspects if at in self.checks]
        misused = (code for runner in runners for code in _MISUSED.get(runner, ()))
        if not (runners and self.ends_plainly) or self.exit_code in (*_NOT_RUN, *misused):
            return False
        # A `cd` that fails says so. A runner whose summary is known needs no such guess.
        trusts_setup = self.text and not all(runner in _SIGNS for runner in runners)
        harmless = (*_NEVER_FAIL, *(_SETTING_UP if trusts_setup else ()))
        return all(
            at in self.checks
            or (self.programs[at] in harmless and not self.line[at].outputs)
            or (self.programs[at] in _KEEP_THE_END and self._is_piped_into(at))
            for at in self.suspects
        )

    def _is_piped_into(self, at: int) -> bool:
        return at > 0 and self.line[at - 1].operator == "|"

    def _compares(self, at: int) -> bool:
        """`git diff --exit-code` after a check is a check as well, and may be what failed."""
        is_diff = self.programs[at] == "git" and "diff" in self.line[at].words
        return is_diff or (self.programs[at] in _COMPARERS and not self._is_piped_into(at))

    def _shows_an_older_file(self) -> bool:
        """Whether it prints a file, other than one that it has written since its first check."""
        since = min(self.checks)
        written = {path for command in self.line[since:] for path in command.outputs}
        written.update(*(each.words[1:] for each in self.line if each.words[:1] == ["tee"]))
        return any(
            at < since or written.isdisjoint(command.words[1:])
            for at, command in enumerate(self.line)
            if self.programs[at] in _READERS and not (self._is_piped_into(at) or command.outputs)
        )

    def _echoes_a_summary(self) -> bool:
        text = "\n".join(map(echoed, self.line)).replace("\\n", "\n")
        summaries = (_Summary(check.runner, text) for check in self.checks.values())
        return any(each.passes or each.failures for each in summaries)

    def _readers(self, at: int) -> list[list[str]]:
        """The words of the later commands that a command's output may pass through."""
        return [
            self.line[each].words or [""]
            for each in range(at + 1, len(self.line))
            if self._is_piped_into(each) or self.programs[each] in _READERS
        ]

    def _summary_shows_pass(self, at: int) -> bool:
        check, summary, readers = self.checks[at], self.summaries[at], self._readers(at)
        is_known = check.runner in _SIGNS
        # Each check that might have printed such a summary needs one of its own.
        alike = sum(
            other.runner == check.runner if is_known else not self._gates(place, at)
            for place, other in self.checks.items()
            if place != at
        )
        if len(summary.passes) <= alike or any(w.startswith(_THRESHOLDS) for w in check.arguments):
            return False
        limits = [words for words in self.line[at].wrappers if words[0] == "timeout"]
        # Asked to stop by some signals, a runner sums up what it had finished.
        if any(words[1].startswith(("-s", "--s")) for words in limits):
            return False
        is_head = len(readers) == 1 and readers[0][0] == "head"
        if is_head and self.text.count("\n") + _TRIMMED_LINES <= _lines_kept(readers[0]):
            readers = []  # It cut nothing.
        if any(each.operator == "&" for each in self.line[at:]) or not all(map(_is_plain, readers)):
            return False
        if check.runner in _ONE_LINE_SUMMARY:
            return True
        # Of the others the very end is needed, with no line taken out.
        unread = set(self.line[at].outputs).difference(*readers)
        cut_by_client = "truncated" in self.text or "<persisted-output>" in self.text
        if unread or cut_by_client or any(words[0] in _SIFT for words in readers):
            return False
        if is_known and check.runner not in _SUMMARY_FOR_EACH_PART:
            return True
        # Parts that passed say nothing of a part that the time limit ended, or of a later step.
        return not limits and (is_known or summary.ends_with_pass())

    def _silence_shows_pass(self, at: int) -> bool:
        return (
            self.checks[at].runner in _SILENT_ON_SUCCESS
            and not (self.text or self.exit_code or self.line[at].wrappers)
            and not any(command.outputs for command in self.line)
            and all(program in ("", *_SETTING_UP) for program in self.programs[:at])
            and all(command.operator == "|" for command in self.line[at:-1])
            and self.ends_plainly
            and all(_lines_kept(words) >= _TRIMMED_LINES for words in self._readers(at))
        )


def _lines_kept(words: list[str]) -> int:
    """How many lines `head` or `tail` lets through from a pipe; 0 if that is unclear."""
    found = re.fullmatch(r"(?:head|tail)-?n?(\d{0,9})", "".join(words))
    return int(found[1] or 10) if found else 0


def _is_plain(reader: list[str]) -> bool:
    options = "".join(word for word in reader[1:] if word.startswith("-"))
    return reader[0] in _KEEP_THE_END or (reader[0] in _SIFT and set("vom").isdisjoint(options))


def _shells(command: Command) -> list[list[str]]:
    return [words for words in command.wrappers if words[0].endswith("sh")]


def _has_pipefail(line: list[Command]) -> bool:
    """Only where one shell runs the whole line, and has it on from before the first pipe."""
    shells = _shells(line[0])
    if any(_shells(command) != shells or "+o" in command.words for command in line):
        return False
    for command in line:
        if command.words[:1] == ["set"] and "pipefail" in command.words:
            return True
        if command.operator == "|":
            break
    return bool(shells) and "pipefail" in shells[-1]


def _has_errexit(line: list[Command]) -> bool:
    settings = [command.words for command in line if command.words[:1] == ["set"]]
    words = (word for each in (*settings, *_shells(line[-1])) for word in each)
    return any(word == "errexit" or (word.startswith("-") and "e" in word) for word in words)


def _sets_work_aside(before: list[Command]) -> bool:
    """After `git stash` or `git checkout main`, a check is of other code than the work."""
    stashed = False
    for command in before:
        verb, *rest = git_words(command) or [""]
        if verb == "stash" and rest[:1] not in (["list"], ["show"], ["drop"]):
            stashed = rest[:1] not in (["pop"], ["apply"])
        elif verb in _OTHER_VERSION and rest[:1] not in (["-b"], ["-c"]):
            return True
    return stashed


def _traps_the_exit_code(command: Command) -> bool:
    """`trap 'exit 0' EXIT` puts its own code in place of the check's. A mere clean-up does not."""
    signals = {word.upper() for word in command.words[2:]}
    if command.words[:1] != ["trap"] or signals.isdisjoint(("EXIT", "0", "ERR")):
        return False
    action = commands(command.words[1])
    return action is None or any(each.words[:1] == ["exit"] for each in action)


# What test runners, compilers and linters print about how a run went.


class _Signs(NamedTuple):
    """Patterns for the start of a line. `idle` says that there was nothing to check."""

    passed: str
    failed: str
    idle: str = ""


_COUNT, _TOOK = r"\d+ [a-z ]+", r" in [\d.]+s"
_SIGNS = {
    "pytest": _Signs(
        rf"(?:=+ )?\d+ passed(?:, (?!\d+ (?:error|failed)){_COUNT})*{_TOOK}",
        rf"(?:=+ )?(?:{_COUNT}, )*\d+ (?:failed|errors?)(?:, {_COUNT})*{_TOOK}"
        r"|FAILED \S+::|=+ FAILURES =+$|FAIL Required test coverage",
        rf"(?:=+ )?(?:no tests ran|\d+ (?:skipped|deselected|xfailed)(?:, {_COUNT})*){_TOOK}",
    ),
    "unittest": _Signs(
        r"Ran [1-9]\d* tests? in .*\n\nOK$", r"FAILED \((?:failures|errors)=", "Ran 0 tests|OK \\("
    ),
    "vitest": _Signs(
        r" *Test Files +\d+ passed.*\n +Tests +\d+ passed",
        r" *(?:Test Files|Tests) +\d+ failed| +Errors +\d+ error| FAIL  |ERROR: Coverage for",
        r" *Tests +\d+ (?:skipped|todo)|No test files found",
    ),
    "jest": _Signs(
        r"Test Suites: (?:\d+ skipped, )?\d+ passed.*\nTests: +(?:\d+ \w+, )*\d+ passed",
        r"(?:Test Suites|Tests): +\d+ failed|FAIL \S+\.[cm]?[jt]sx?\b|Jest: .*threshold",
        r"Tests: +\d+ (?:skipped|todo)|No tests found",
    ),
    "go test": _Signs(
        r"ok\s{2,}\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])",
        r"FAIL(?:$|\t|  )|--- FAIL: ",
        r".*\[no test(?:s to run| files)\]$",
    ),
    "go build": _Signs("", r"(?:vet: )?\S+\.go:\d+:\d+: "),
    "cargo test": _Signs(
        r"test result: ok\. [1-9]",
        r"test result: FAILED|error: (?:(?:doc)?test failed|could not compile|\d+ targets? fail)"
        r"|error\[E\d+\]",
        r"test result: ok\. 0 passed",
    ),
    "cargo build": _Signs(
        r" +Finished .* target\(s\) in", r"error: could not compile|error\[E\d+\]"
    ),
    "tsc": _Signs(
        "",
        r"\S.*(?:\(\d+,\d+\):|:\d+:\d+ -) error TS\d+|Found [1-9]\d* errors? in ",
        r"error TS(?:50\d\d|18003|6053)|tsc: The TypeScript Compiler|This is not the tsc command",
    ),
    "ruff": _Signs(
        r"All checks passed!|Found \d+ errors? \(\d+ fixed, 0 remaining|\d+ files? already format",
        r"Found \d+ errors?(?:\.$| \(\d+ fixed, [1-9])|\d+ files? would be reformatted",
    ),
    "mypy": _Signs("Success: no issues found", r"Found \d+ errors? in \d+ files?|\S+:\d+: error: "),
    "eslint": _Signs(
        r"✖ \d+ problems? \(0 errors",
        r"✖ \d+ problems? \([1-9]|ESLint found too many warnings| +\d+:\d+ +error  ",
    ),
}
# For a task runner such as `make` or `npm`, which may run any of the above.
_TASK = _Signs(
    "",
    r"make(?:\[\d+\])?: \*\*\* \[|.?ELIFECYCLE|npm (?:error|ERR!) (?:Lifecycle|code ELIFECYCLE)"
    r"|error Command failed|\[ERROR\] Tests run: ",
    r"make: (?:\*\*\* No (?:rule|targets)|Nothing to be done)|.*(?:[Mm]issing script|ENOENT)"
    r"|.*Command \S+ not found|.*no tests? (?:specified|yet)",
)
_NOT_STARTED = (
    r"\S*python[\d.]*: No module named|.*: (?:command )?not found$|.*: No such file or directory$"
    r"|error: (?:Failed to spawn|could not find `Cargo.toml`|no such command|unexpected argument)"
    r"|npm (?:error|ERR!) (?:could not determine|npx canceled|No workspaces)|.*ERR_PNPM_NO_"
    r"|Error response from daemon|service \S+ is not running| *× (?:No solution|Failed to download)"
    r"|.*connect to the Docker|Command not found|(?:Poetry c|C)ould not find|.*JAVA_HOME is"
    r"|.*there is no POM|.*can't open file|stat .*: directory not found|.*Could not resolve host"
    r"|.*(?:[Uu]nknown|[Uu]nrecognized) (?:option|argument)|flag provided but not defined"
    r"|error: (?:package ID spec|no \w+ target named|failed to (?:get|download))"
)
# Whatever else the output says, the check was cut short or ran in the wrong place.
_VOID = (
    r"!+ (?:KeyboardInterrupt|_pytest\.outcomes\.Exit)|(?:\S+: )?(?:line )?(?:\d+: )?cd: "
    r"|\S+:cd:\d+: |FAIL\t\./.*\[setup failed\]|go: (?:go\.mod file not|cannot find main)"
    r"|warning: No Python files found|signal: (?:killed|interrupt|terminated)|Terminated|Killed"
    r"|make\S*: (?:\*\*\* )?\[.*\] (?:Interrupt|Terminated|Killed|Error (?:12[4-7]|\d+ \(ignored))"
    r"|(?:\S+ )?E902 "
)
_CLOSING = (
    r"\s*(?:Start at|Duration|Snapshots:|Time:|Ran all|Done in|make.*Leaving dir|(?i:exit)|$)"
)


class _Summary:
    """What `text`, as `plain` gives it, says of a runner's run."""

    def __init__(self, runner: str, text: str) -> None:
        self._text = text
        self._signs = [_SIGNS[runner]] if runner in _SIGNS else [*_SIGNS.values(), _TASK]
        self.passes = self._ends(*(signs.passed for signs in self._signs))
        self.failures = self._ends(*(signs.failed for signs in self._signs))
        # A pass after a failure may be a second run, or a test that prints a summary.
        self.failed = max(self.failures, default=0) > max(self.passes, default=0)

    def is_void(self) -> bool:
        """Whether no check ran to its end."""
        if self._ends(_VOID):
            return True
        # A task runner says that its task failed even if the task could not be started.
        if self.passes or set(self.failures).difference(self._ends(_TASK.failed)):
            return False
        return bool(self._ends(_NOT_STARTED, *(signs.idle for signs in self._signs)))

    def ends_with_pass(self) -> bool:
        rest = self._text[self.passes[-1] :].split("\n")[1:]
        return all(re.match(_CLOSING, line) for line in rest)

    def _ends(self, *patterns: str) -> list[int]:
        if not (self._text and any(patterns)):
            return []
        either = "|".join(filter(None, patterns))
        return [found.end() for found in re.finditer(f"(?m)^(?:{either})", self._text)]
