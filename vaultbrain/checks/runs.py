"""Which commands are test, build or lint runs, and which tests a run selects and fails."""

import re

from vaultbrain.checks.shell import Command, name_set, program_name
from vaultbrain.checks.wrappers import Arguments

CHECKERS = name_set(
    """pytest py.test unittest tox nox mypy pyright flake8 pylint jest vitest mocha ava tsc eslint
    stylelint rspec rubocop phpunit pest phpstan ctest ninja msbuild xcodebuild shellcheck bats
    golangci-lint staticcheck swiftlint ktlint rustc javac hadolint actionlint vue-tsc gotestsum"""
)
# These check something only when the task that they are given says so.
_TASK_RUNNERS = name_set(
    """npm pnpm yarn bun deno cargo go make gmake just task rake rails mvn mvnw gradle gradlew sbt
    dotnet swift mix flutter dart zig stack cabal composer bazel cmake meson ruff biome black
    prettier playwright cypress next vite ng nx turbo terraform docker hatch node manage.py"""
)
_TASKS = name_set(
    """test tests check checks lint build compile typecheck tsc clippy vet verify validate analyze
    nextest spec e2e package assemble"""
)
_WRAPPERS = name_set(
    """npx bunx uvx uv poetry pipenv pdm bundle run exec dlx python py coverage xvfb-run bash sh
    php"""
)
# In a task's or a script's name, these outweigh the above: `clean-build`, `seed_test_data.py`.
_CHORES = name_set(
    """clean setup seed create prepare reset install up down start stop serve watch generate gen
    show report"""
)
# What may stand between a task runner and its task, as in `yarn workspace web run test`.
_LEAD_INS = name_set(
    "run run-script run-many affected task xtask compose buildx workspaces foreach"
)
_TAKE_A_NAME = """-C -f -F -p --filter --workspace --prefix --dir --cwd --directory --file --project
    --profile --env-file --manifest-path"""
_NAMES_A_PACKAGE = {"npm": "-w", "yarn": "workspace"}
_NO_CHECK = name_set(
    """--help -h --version -version -V -vV --collect-only --collectonly --co --dry-run --list -list
    --listTests --init --exit-zero --showConfig --print-config --fixtures --markers --fix-only
    --if-present --watch --watchAll --explain --clearCache --clean"""
)
# Given first, these have a checker do something else.
_ASIDES = {"tsc": "-v", "eslint": "-v", "tox": "-l", "nox": "-l", "ctest": "-N", "ninja": "-t"}
_OTHER_COMMANDS = name_set("list version init help clean cache")
_FORMATTERS = name_set("ruff biome black prettier")
_TEST_WORDS = ("test", "spec", "e2e", "jest", "mocha", "tox", "nox", "phpunit")
_ALIASES = {"py.test": "pytest", "vue-tsc": "tsc"}

PYTEST, SCRIPT, GO = "pytest", "script", "go test"

_FAMILIES = {"pytest": PYTEST, "vitest": SCRIPT, "jest": SCRIPT, "go test": GO}
_NAME_FILTERS = "-k -t --testNamePattern -run"
_OTHER_FILTERS = "-m --deselect --ignore --exclude -skip --changed --shard"
_NO_TESTS = ("Test suite failed to run", "Console")
_LAST_CHARACTERS = 60_000
_LONGEST_LINE = 400  # No summary is longer, and this bounds the time that any pattern takes.
_A_PLACE = r"/|\.(?:py|[cm]?[jt]sx?|test|spec)(?:$|::)"
_SCRIPT_FILE = r"\S+\.[cm]?[jt]sx?"


class Check:
    """`runner` is the program that does the checking, as far as the command shows.

    It is `pytest` for `uv run pytest -q`, and `npm` for `npm test`. `arguments` follow it.
    """

    def __init__(self, runner: str, arguments: list[str]) -> None:
        self.runner, self.arguments = _ALIASES.get(runner, runner), arguments
        tasks = [word for word in arguments if not word.startswith("-")][:3]
        is_task = runner in _TASK_RUNNERS and runner not in _FORMATTERS
        named = " ".join([runner, *tasks]) if is_task else runner
        self.runs_tests = any(word in named for word in _TEST_WORDS)
        task = next((word for word in tasks if not word.startswith("+")), "")  # Past `+nightly`.
        if runner in ("go", "cargo") and task in ("test", "build", "check", "clippy", "vet"):
            self.runner += " test" if task == "test" else " build"


def checks_in(line: list[Command]) -> dict[int, Check]:
    """Return each check under its place among the commands of a line."""
    found = {}
    for at, command in enumerate(line):
        # With the program as typed: only its path tells `./test` from the shell's `test`.
        typed = command.typed[-len(command.words) :] if command.words else []
        if _NO_CHECK.isdisjoint(typed) and (check := _check(typed)):
            found[at] = check
    return found


def _check(words: list[str]) -> Check | None:
    for index, word in enumerate(words):
        if index and words[index - 1] in ("--with", "--extra", "--group"):  # Only installed.
            continue
        name, rest = program_name(word), words[index + 1 :]
        if name in CHECKERS:
            is_aside = rest and (rest[0] in _OTHER_COMMANDS or rest[0] == _ASIDES.get(name))
            return None if is_aside else Check(name, rest)
        if name in _TASK_RUNNERS:
            return _task_of(name, rest)
        if not (name.rstrip("0123456789.") in _WRAPPERS or word.startswith("-")):
            is_script = "/" in word or name.endswith((".sh", ".py"))
            checks = is_script and _is_task(name.partition(".")[0].removeprefix("run"))
            return Check(name, rest) if checks else None
    return None


def _task_of(runner: str, arguments: list[str]) -> Check | None:
    tasks = _operands(runner, arguments)
    if runner == "docker" and (verbs := {"exec", "run"}.intersection(tasks[:2])):
        return _check(tasks[min(map(tasks.index, verbs)) + 2 :])  # Past the container's name.
    if tasks[:1] == ["exec"]:
        return _check(arguments[arguments.index("exec") + 1 :])
    if runner in ("pnpm", "yarn") and tasks and tasks[0] in CHECKERS:
        return _check(arguments[arguments.index(tasks[0]) :])
    return Check(runner, arguments) if _names_a_check(runner, arguments, tasks) else None


def _operands(runner: str, arguments: list[str]) -> list[str]:
    """Without options, or the folders and packages that they name."""
    words = ["--workspace" if word == _NAMES_A_PACKAGE.get(runner) else word for word in arguments]
    given = Arguments([word for word in words if word != "--"], _TAKE_A_NAME, joined=False)
    return [word for word in given.operands if word[:1] != "+" and "=" not in word]


def _names_a_check(runner: str, arguments: list[str], tasks: list[str]) -> bool:
    if runner in ("make", "gmake", "just", "rake") and "-n" in arguments:  # A dry run.
        return False
    if runner in ("make", "gmake") and tasks[:1] in ([], ["all"]):
        return True
    if runner in ("mvn", "mvnw", "gradle", "gradlew", "make", "sbt"):
        return any(map(_is_task, tasks))
    if runner == "node" or (runner in ("cargo", "go") and tasks[:1] == ["run"]):
        return "--test" in arguments
    if "--check" in arguments or (runner == "cmake" and "--build" in arguments):
        return True
    if runner in _FORMATTERS:  # Their other words are paths, which may well be `tests`.
        return tasks[:1] in (["check"], ["lint"]) and runner in ("ruff", "biome")
    task = checking_task(runner, arguments)
    return bool(task) and (runner, task) != ("swift", "package")


def checking_task(runner: str, arguments: list[str]) -> str:
    """`test` for `yarn workspace web test lint`. Empty for `pnpm add vitest`, which is no check."""
    task = next((word for word in _operands(runner, arguments) if word not in _LEAD_INS), "")
    return task if _is_task(task) or task in CHECKERS else ""


def _is_task(name: str) -> bool:
    """Such as `test`, `test:unit`, `:app:build` or `type-check`."""
    words = name.rpartition("/")[2].replace(":", " ").replace("-", " ").replace("_", " ").split()
    is_for_a_database = name.startswith("db:")  # As `db:test:load` is.
    return not _TASKS.isdisjoint(words) and _CHORES.isdisjoint(words) and not is_for_a_database


def plain(output: str) -> str:
    """The end of the output, without colours."""
    text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", output[-_LAST_CHARACTERS:])
    return "\n".join(line[:_LONGEST_LINE].rstrip() for line in text.splitlines())


def failed_tests(check: Check, output: str) -> list[list[str]]:
    """Return the family, place and name of each. The place is a file, or for Go a package."""
    text = plain(output)
    found = [
        [PYTEST, *each]
        for each in re.findall(r"(?m)^FAILED (\S+\.py)::([^\s\[]+(?:\[.*?\](?= - |$))?)", text)
    ]
    vitest = rf"(?m)^ FAIL +(?:\|.*?\| +)?({_SCRIPT_FILE}) > (.+)$"
    found += [[SCRIPT, *each] for each in re.findall(vitest, text)]
    file, waiting = "", []
    for line in text.split("\n"):
        if jest := re.match(rf"FAIL ({_SCRIPT_FILE})\b", line):
            file = jest[1]
        elif file and line.startswith("  ● ") and line[4:] not in _NO_TESTS:
            found.append([SCRIPT, file, line[4:].replace(" › ", " > ")])
        elif line.startswith("--- FAIL: "):
            waiting.append(line.split()[2])
        elif line.startswith("FAIL\t"):
            found += [[GO, line.split()[1], name] for name in waiting]
            waiting = []
    nodes = [word.split("::", 1) for word in check.arguments if ".py::" in word]
    if not found and len(nodes) == 1 and re.search(r"\b1 failed\b", text):
        found = [[PYTEST, *nodes[0]]]  # Cut down to its summary.
    return [list(each) for each in dict.fromkeys(map(tuple, found))]


def takes_in(check: Check, test: list[str]) -> bool:
    """Whether a run includes the test, going by the files and names that it selects."""
    family, place, name = test
    if not check.runs_tests or _FAMILIES.get(check.runner, family) != family:
        return False
    words = [word for word in check.arguments if word != "--"]
    given = Arguments(words, _NAME_FILTERS, joined=False)
    chosen = (each.strip("^$") for each in given.values(_NAME_FILTERS))
    if given.has(_OTHER_FILTERS) or not all(each in name.replace(" > ", " ") for each in chosen):
        return False
    selectors = [word for word in given.operands if re.search(_A_PLACE, word)]
    return not selectors or any(_selects(each, f"{place}::{name}") for each in selectors)


def _selects(selector: str, node: str) -> bool:
    part = selector.removeprefix("./").removesuffix("...").rstrip("/")
    # An absolute path ends with the node's own.
    return selector.endswith((node, node.partition("::")[0])) or bool(
        re.search(rf"(?:^|/){re.escape(part)}(?:$|[/.:\[])", node) or not part
    )
