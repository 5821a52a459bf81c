"""Whether a shell command is a test, build or lint run, and whether its exit code speaks for it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CHECKERS = _names(
    """pytest py.test unittest tox nox mypy pyright flake8 pylint jest vitest mocha ava tsc eslint
    stylelint rspec rubocop phpunit pest phpstan ctest ninja msbuild xcodebuild shellcheck bats
    golangci-lint staticcheck swiftlint ktlint rustc javac hadolint actionlint"""
)
# These check something only when the task that they are given says so.
_TASK_RUNNERS = _names(
    """npm pnpm yarn bun deno cargo go make gmake just task rake rails mvn mvnw gradle gradlew sbt
    dotnet swift mix flutter dart zig stack cabal composer bazel cmake meson ruff biome black
    prettier playwright cypress next vite ng nx turbo terraform docker hatch node manage.py"""
)
_TASKS = _names(
    """test tests check checks lint build compile typecheck tsc clippy vet verify validate analyze
    nextest spec e2e package assemble"""
)
_WRAPPERS = _names(
    """env time timeout nice sudo command npx bunx uvx uv poetry pipenv pdm bundle run exec dlx
    python python3 py coverage xvfb-run bash sh php"""
)
_OTHER_WORK = _names(
    """install i add remove uninstall get init new clean exec dlx update create upgrade
    ls list view info show why explain outdated search help doc"""
)
_NO_CHECK = _names("--help -h --version -V --collect-only --co --dry-run --list --init --exit-zero")
_DOCKER_CHORES = _names("up down start stop restart kill rm rmi logs ps inspect pull push tag")
_NOT_RUN = (126, 127, 130, 137, 143)  # Not found, or ended by a signal.
_CUES = _CHECKERS | _TASK_RUNNERS | {"test", "check", "lint", "build"}


def verdicts(command: str, exit_code: int | None) -> list[bool | None]:
    """For each check in the command: whether it passed, or None if the exit code cannot tell.

    `pytest | tail` and `pytest || true` exit with 0 whatever the tests did.
    """
    if not any(cue in command for cue in _CUES):
        return []
    parts = list(_simple_commands(command))
    honest = {"&&", "|"} if "pipefail" in command else {"&&"}
    found: list[bool | None] = []
    for index, (words, _) in enumerate(parts):
        if _is_check(words):
            *between, last = (operator for _, operator in parts[index:])
            skippable = index > 0 and parts[index - 1][1] == "||"
            speaks = honest.issuperset(between) and last != "&" and not skippable
            ended = exit_code is not None and exit_code not in _NOT_RUN
            found.append(exit_code == 0 if speaks and ended else None)
    return found


def _simple_commands(command: str) -> Iterator[tuple[list[str], str]]:
    """Each command's words, and the operator that follows it."""
    import shlex

    # What follows the start of a here-document is mostly data, and is not looked into.
    script, here_document, _ = command[:8000].replace("\\\n", " ").partition("<<")
    # An apostrophe in a comment opens no quotation.
    script = "\n".join(line for line in script.split("\n") if not line.lstrip().startswith("#"))
    lexer = shlex.shlex(script, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    words: list[str] = []
    try:
        for token in lexer:
            operator = token.strip("()\n")
            if operator in ("&&", "||", "|", "|&", "&", ";") or (not operator and "\n" in token):
                if words:
                    yield words, operator or ";"
                words = []
            elif operator:
                words.append(token)
    except ValueError:  # An unclosed quote: how the command ends is unknown.
        here_document = "<<"
    if words:
        yield words, "&" if here_document or len(command) > 8000 else ""


def _is_check(words: list[str]) -> bool:
    if _NO_CHECK.intersection(words) or words[:2] == ["command", "-v"]:
        return False
    for index, word in enumerate(words):
        if index and words[index - 1] == "--with":  # A package that uv only installs.
            continue
        name = word.replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
        if name in _CHECKERS:
            return name not in ("tsc", "eslint") or words[index + 1 :] != ["-v"]  # Their version.
        if name in _TASK_RUNNERS:
            return _names_a_check(name, words[index + 1 :])
        wraps = name.rstrip("0123456789.") in _WRAPPERS or "=" in word or word[0] in "-0123456789"
        if not wraps:
            is_script = "/" in word or name.endswith((".sh", ".py"))
            return is_script and _is_task(name.partition(".")[0].removeprefix("run"))
    return False


def _names_a_check(runner: str, arguments: list[str]) -> bool:
    tasks = [word for word in arguments if not word.startswith("-") and "=" not in word]
    if runner in ("make", "gmake", "just", "rake") and "-n" in arguments:  # A dry run.
        return False
    if runner == "docker" and (verbs := {"exec", "run"}.intersection(tasks[:2])):
        return _is_check(tasks[min(map(tasks.index, verbs)) + 2 :])  # Past the container's name.
    if runner in ("make", "gmake") and (not tasks or tasks[0] in ("all", "2", ">", ">&")):
        return True
    if tasks[:1] == ["exec"]:
        return _is_check(tasks)
    if runner in ("mvn", "mvnw", "gradle", "gradlew", "make"):
        return any(map(_is_task, tasks))
    if runner == "node" or (runner in ("cargo", "go") and tasks[:1] == ["run"]):
        return "--test" in arguments
    if tasks and tasks[0] in _OTHER_WORK:
        return False
    if runner == "docker" and _DOCKER_CHORES.intersection(tasks[:2]):
        return False
    flagged = {"--check", "--build"}.intersection(arguments)
    return bool(flagged) or any(_is_task(task) or task in _CHECKERS for task in tasks[:3])


def _is_task(name: str) -> bool:
    """Such as `test`, `test:unit`, `:app:build` or `type-check`."""
    if name.startswith("db:"):  # `db:test:prepare` sets up a database.
        return False
    return not _TASKS.isdisjoint(name.replace(":", " ").replace("-", " ").replace("_", " ").split())
