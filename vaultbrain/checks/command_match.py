"""Whether a command is the one that a `never_run` or `must_run` check names."""

import re
from collections.abc import Iterable
from itertools import pairwise, takewhile

from vaultbrain.checks import shell
from vaultbrain.checks.effects import Effects, Run
from vaultbrain.checks.shell import PACKAGE_MANAGERS, Command, git_words, name_set
from vaultbrain.checks.wrappers import Arguments, PowerShell

_DOES_NOTHING = name_set("--help -help --version --dry-run --collect-only")
_N_IS_DRY_RUN = ("make", "rsync", "git push", "git clean", "git add", "git rm", "git mv")
_ONLY_ASKS = (["-V"], ["-h"], ["help"], ["version"])
_V_IS_VERSION = name_set("npm npx pnpm yarn bun node docker podman git make tsc eslint")
# In these `-rf` is `-r -f`. In others, such as `find` and `go`, it would be one option.
_JOINS_FLAGS = name_set("rm cp mv ln ls chmod chown git docker podman tar sed grep curl rsync pip")
_NO_SUBCOMMANDS = name_set("rm cp mv cat touch mkdir chmod chown kill make gradle gradlew mvn mvnw")
_HAVE_STEPS = ("npm run", "pnpm run", "yarn run", "bun run", "docker compose", "git stash")
# Options that come before a subcommand, with a value that looks like one.
_TAKES_A_NAME = name_set(
    """-C -c -F -n --prefix --cwd --dir --directory --filter --workspace --namespace --context
    --profile --project --region --config --file --loglevel --log-level --registry"""
)
_MAY_TAKE_A_NAME = name_set("-f -p -w")
# Options whose value is no operand: a message may say anything, and a folder be called `main`.
_MESSAGES = "-m --message --grep"
_OWN_VALUE = {"git": _MESSAGES, "git push": shell.PUSH_VALUES, "make": "-C"}
_RUNNERS = name_set(
    """npx pnpx bunx uvx npm pnpm yarn bun uv poetry pipenv pdm hatch bundle python python3 py
    node docker podman docker-compose mise nix turbo nx bash sh pixi coverage"""
)
# These start a tool by its name. Those of the second kind put it in an environment, and a rule
# against the bare program mostly asks for just that.
_LAUNCHERS = (
    *("npx", "pnpx", "bunx", "uvx", "npm exec", "pnpm exec", "pnpm dlx", "yarn dlx", "bun x"),
    *("pipx run", "python -m"),
)
_ENVIRONMENTS = (
    *("uv run", "poetry run", "pipenv run", "pdm run", "pixi run", "bundle exec", "pnpm", "yarn"),
    "exec",  # What is left of `pnpm --filter web exec`.
)
_LAUNCHER_VALUES = "-p --package --from --with --python --group --extra --project --filter -F -C"
_MOST_LAUNCHERS = 4
_FURTHEST_START = 50  # How many of a runner's words may be the program that it starts.
_INSTALLS = name_set("install add remove uninstall update upgrade why show")
# One thing under two names, by the command in which that is so.
_SAME = {
    "git push": {"-f": "--force", "-d": "--delete"},
    "git commit": {"-n": "--no-verify", "-a": "--all"},
    "git add": {"-A": "--all", "-f": "--force"},
    "git clean": {"--force": "-f"},
    "docker compose": {"--volumes": "-v"},
    "rm": {"-R": "-r", "--recursive": "-r", "--force": "-f"},
    "npm": {"i": "install", "add": "install", "-g": "--global", "t": "test"},
    "pnpm": {"i": "install", "-g": "--global"},
}
# Git's commands that only look, with one of these words.
_ONLY_LOOK = {
    "stash": "list show",
    "branch": "-l --list --contains --merged --no-merged --points-at",
    "tag": "-l --list -n --contains --merged --no-merged --points-at",
    "remote": "show get-url",
    "config": "-l --list --get --get-all --get-regexp get list",
    "worktree": "list",
    "submodule": "status",
}
_CHANGES_ALL_THE_SAME = "-d -D -m -u -e --delete --unset --unset-all --edit --set-upstream-to"


def named(text: str) -> Command | None:
    """The one command that a check's text names, if it names just one."""
    is_powershell = re.match(r"[A-Z][a-z]+-[A-Z]|\.\\", text)  # `Remove-Item`, or `.\gradlew`.
    found = shell.commands(PowerShell(text) if is_powershell else text) or []
    if len(found) != 1 or not found[0].words or found[0].outputs:
        return None
    (command,) = found
    if command.wrappers and command.wrappers[-1][0] == "find":  # `find -delete` is about `find`.
        command.words = command.wrappers.pop()
    return command


def forbids(
    forbidden: list[Command], excepted: list[Command], command: Command, sentence: str
) -> bool:
    """Whether `command` breaks a `never_run`. `sentence` is the rule's.

    A script or a launcher that the sentence names is the way that the rule asks for, as in "Use
    `npm test`, never `vitest run`". And a project's own scripts may use any program.
    """
    said = {word.strip("`'\".,;:()") for word in sentence.lower().split()}
    start = rf"\b(?:{'|'.join(PACKAGE_MANAGERS)})(?: run)? "
    if any(re.search(rf"{start}{re.escape(name)}(?![\w:-])", sentence) for name in command.scripts):
        return False
    for wanted in forbidden:
        is_bare = len(wanted.words) == 1
        if (is_bare and command.scripts) or _only_looks(wanted, command):
            continue
        through = [] if "".join(command.words[:1]) in said else _launches(command.words, is_bare)
        if is_run(wanted, command, through):
            return not any(is_run(each, command, through) for each in excepted)
    return False


def has_run(text: str, runs: list[Run], effects: Effects) -> bool:
    """Whether some of a call's runs are a required command. A line that is unclear may be."""
    wanted = named(text)
    if wanted is None or wanted.words[0] in effects.unparsed_line:
        return True

    def is_among_runs(each: Command) -> bool:
        return any(is_started(each, run.command) for run in runs)

    if is_among_runs(wanted):
        return True
    if wanted.words[0] not in PACKAGE_MANAGERS or not runs:
        return False
    from vaultbrain.checks.spellings import started_by

    steps, _ = started_by(wanted, effects.root)  # Doing all that a script does is running it.
    return bool(steps) and all(is_among_runs(step) for step in steps if step.words)


def cue_word(wanted: Command, is_required: bool = False) -> str:
    """A word that every spelling of the command has: the longest, where the others vary."""
    program, *rest = _launched(wanted.words) if is_required else wanted.words
    if is_required and _as_a_script([program, *rest])[0] in PACKAGE_MANAGERS:
        return ""  # Any package manager may start a script, and its own commands may be any.
    if program in PACKAGE_MANAGERS:
        return program
    if program == "git":
        rest = git_words(wanted)[:1]
    plain = [word for word in rest if word[:1] != "-" and word.replace("-", "").isalnum()]
    return max([program, *plain], key=len).lower()


def is_run(wanted: Command, command: Command, through: Iterable[list[str]] = ()) -> bool:
    """Whether `command` has the program and the words of `wanted`, among any others.

    `through` are the commands that it launches, which count too.
    """
    layers = [*command.wrappers, command.words, *command.spellings, *through]
    settings = (word for word in wanted.typed if "=" in word and word not in wanted.words)
    return (
        any(_has_words(wanted.words, words) for words in layers)
        and all(any(outer[:1] == words[:1] for words in layers) for outer in wanted.wrappers)
        and all(setting in command.typed for setting in settings)
    )


def is_started(wanted: Command, command: Command) -> bool:
    """As `is_run`, but also through any runner: `docker exec db prisma generate` runs it too."""
    words = command.words
    is_runner = "".join(words[:1]).rstrip("0123456789.") in _RUNNERS
    own = takewhile(lambda word: word not in _INSTALLS, words[1:_FURTHEST_START])
    starts = range(1 + len(list(own)) if is_runner else len(words[:1]))
    tails = [[_package(words[at]), *words[at + 1 :]] for at in starts]
    core = _as_a_script(_launched(wanted.words))
    for at, tail in enumerate(tails):
        if _has_words(core, _as_a_script(tail), anywhere=True):
            return not any(_starts_another_check(core, outer) for outer in tails[: at + 1])
    return False


def _only_looks(wanted: Command, command: Command) -> bool:
    """A rule against `git stash` has nothing against `git stash list`."""
    verb, *rest = git_words(command) or [""]
    if verb not in _ONLY_LOOK or git_words(wanted) != [verb]:
        return False
    given = Arguments(rest, "--sort --format")
    # With no operand these list. So does `git config` with a name and no value.
    lists = verb != "stash" and len(given.operands) <= (verb == "config")
    asks = given.has(_ONLY_LOOK[verb]) or "".join(given.operands[:1]) in _ONLY_LOOK[verb].split()
    return (lists or asks) and not given.has(_CHANGES_ALL_THE_SAME)


def _launches(words: list[str], is_bare: bool = False) -> list[list[str]]:
    """The commands that launchers start, outermost first: `jest -u` for `npx jest@29 -u`."""
    launchers = _LAUNCHERS if is_bare else (*_LAUNCHERS, *_ENVIRONMENTS)
    found: list[list[str]] = []
    while len(found) < _MOST_LAUNCHERS:
        if "-m" in words[:3] and words[0].rstrip("0123456789.") in ("python", "py"):
            words = ["python", *words[words.index("-m") :]]
        at = next((count for count in (2, 1) if " ".join(words[:count]) in launchers), len(words))
        if not (rest := Arguments(words[at:], _LAUNCHER_VALUES, in_order=True).operands):
            break
        found.append(words := [_package(rest[0]), *rest[1:]])
    return found


def _launched(words: list[str]) -> list[str]:
    """What a required command comes down to, however it is started."""
    is_script = words[0] in PACKAGE_MANAGERS and " ".join(words[:2]) not in _LAUNCHERS
    return words if is_script else [words, *_launches(words)][-1]


def _package(word: str) -> str:
    return shell.program_name(word).partition("@")[0]


def _as_a_script(words: list[str]) -> list[str]:
    """`pnpm run build` is `pnpm build`, and any package manager runs the same script."""
    program, *rest = words
    if rest[:1] in (["run"], ["run-script"], ["--run"]) and rest[1:]:
        program, rest = "npm" if program in ("node", "turbo") else program, rest[1:]
    is_script = program in PACKAGE_MANAGERS and _INSTALLS.isdisjoint(rest)
    return ["npm" if is_script else program, *rest]


def _starts_another_check(wanted: list[str], words: list[str]) -> bool:
    """In `npm test -- lint` and `uv run pytest -k mypy`, the last word is only an argument.

    What is no check itself may well start the wanted one, as in `pnpm dotenv -- lint`.
    """
    from vaultbrain.checks.runs import CHECKERS, checking_task

    program, *rest = _Parsed(inner := _launched(words)).words
    if program in PACKAGE_MANAGERS:
        return checking_task(program, rest) not in ("", *_Parsed(wanted).words)
    runs_others = program in ("tox", "nox")
    return inner != words and program in CHECKERS and not runs_others and program not in wanted


class _Parsed:
    """A command's flags and operands, each under one name: `npm i -g` is `npm install --global`."""

    def __init__(self, words: list[str]) -> None:
        self.program, self.words = words[0], list(words)
        first = "".join(_subcommands(words)[:1])
        self.step = f"{self.program} {first}"
        same = _SAME.get(self.step) or _SAME.get(self.program, {})
        if first in same and first in words:
            self.words[words.index(first)] = same[first]
        self.subcommands = _subcommands(self.words)

        rest = [word for word in self.words[1:] if not word.startswith("-uno")]  # It holds no `-n`.
        valued = _OWN_VALUE.get(self.step) or _OWN_VALUE.get(self.program, "")
        leading = []
        if self.program == "git":
            before_the_verb = Arguments(rest, shell.GIT_VALUES, in_order=True)
            leading, rest = before_the_verb.options, before_the_verb.operands
        given = Arguments(rest, valued, joined=self.program in _JOINS_FLAGS)
        self.flags = {same.get(name, name) for name, _ in (*leading, *given.options)}
        # `-C web` is one flag, and `web` no operand. A message in a check is a mere example.
        owned = [*leading, *(each for each in given.options if each[0] in valued.split())]
        exact = [(name, value) for name, value in owned if value and name not in _MESSAGES.split()]
        self.flags |= {f"{name} {_plain(value)}" for name, value in exact}
        values = [value for name, value in given.options if value and (name, value) not in owned]
        self.operands = set(map(_plain, given.operands + values))


def _plain(word: str) -> str:
    return word.removeprefix("./").rstrip("/") or word[:1]


def _has_words(check: list[str], words: list[str], *, anywhere: bool = False) -> bool:
    if check[:1] != words[:1]:
        return False
    wanted, given = _Parsed(check), _Parsed(words)
    if not (wanted.flags <= given.flags and wanted.operands <= given.operands):
        return False
    if given.words != wanted.words and _does_nothing(given, wanted):
        return False
    # `git push` is not in `git stash push`.
    first = "" if anywhere or wanted.program in _NO_SUBCOMMANDS else "".join(wanted.words[1:2])
    if first[:1].isalpha() and not _is_value(first) and first not in given.subcommands:
        return False
    # Nor is `gh pr merge` in `gh pr list --search merge`.
    has_steps = wanted.program == "gh" or f"{wanted.program} {first}" in _HAVE_STEPS
    if first in given.words and has_steps:
        second, rest = "".join(wanted.words[2:3]), given.words[given.words.index(first) :]
        return not second[:1].isalpha() or second in _subcommands(rest)
    return True


def _does_nothing(given: _Parsed, wanted: _Parsed) -> bool:
    """Whether the command only asks for help or a version, or is a dry run."""
    (program, *arguments), flags = given.words, given.flags - wanted.flags
    return bool(
        arguments in _ONLY_ASKS
        or flags & _DOES_NOTHING
        or (arguments == ["-v"] and program in _V_IS_VERSION)
        or (arguments[-1:] == ["-h"] and wanted.operands and program not in _NO_SUBCOMMANDS)
        or ("-n" in flags and (program in _N_IS_DRY_RUN or given.step in _N_IS_DRY_RUN))
    )


def _subcommands(words: list[str]) -> list[str]:
    """The words that could be the subcommand, since an option before it may take a value."""
    found = []
    for before, word in pairwise(words):
        is_name = before in _TAKES_A_NAME or (words[0], before) == ("npm", "-w")
        if is_name or word.startswith(("-", "+")):
            continue
        found.append(word.rstrip("/"))
        if not (before in _MAY_TAKE_A_NAME or (before.startswith("-") and _is_value(word))):
            break
    return found


def _is_value(word: str) -> bool:
    return any(mark in word for mark in "/.=@")
