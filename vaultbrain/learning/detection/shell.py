"""What shell commands say about a project's tools. Arguments are never kept."""

from vaultbrain.learning.detection.signal import HABIT, REPAIR, Signal

# Programs that do one job, of which a project uses one.
_ALTERNATIVES = (
    ("npm", "pnpm", "yarn", "bun"),
    ("npx", "pnpx", "bunx"),
    ("pip", "pip3", "uv", "poetry", "pipenv", "pdm"),
    ("python", "python3", "py"),
    ("docker", "podman", "docker-compose"),
    ("mvn", "./mvnw", "gradle", "./gradlew"),
    ("make", "gmake", "just", "task"),
    ("terraform", "tofu"),
    ("jest", "vitest", "mocha"),
)
FAMILY = {program: family[0] for family in _ALTERNATIVES for program in family}
# What every agent reaches for unprompted. Seeing it again and again says nothing of the project.
_DEFAULTS = {*FAMILY.values(), "pip3", "python3", "py"}
_RUNNERS = ("uv run", "poetry run", "pipenv run", "pdm run", "bundle exec", "pnpm exec", "npx")
_RUN_BY_RUNNERS = {"pytest", "ruff", "mypy", "rspec", "rake", "rails", "tsc", "eslint", "prettier"}
_SAME_STEP = {"i": "install", "ci": "install", "add": "install", "sync": "install"}
_STEP_PREFIXES = ("run", "pip", "compose")


class Command:
    """A simple command of interest: how it was started, and the rest of its words."""

    __slots__ = ("job", "program", "tool")

    def __init__(self, tool: str, program: str, job: str) -> None:
        self.tool = tool
        """What the rule would name, such as `pnpm` or `uv run`."""
        self.program = program
        self.job = job


def parse(line: str) -> Command | None:
    """Only a lone command's status is its own: a pipe or a list hides which part failed."""
    if line.lstrip().startswith("cd ") and " && " in line:
        line = line.partition(" && ")[2]
    line = " ".join(line.replace("2>&1", "").split(" ")).strip()
    words = line.split()
    while words and "=" in words[0]:
        del words[0]
    if not words or any(mark in line for mark in ("|", ";", "&", "\n", "$(", "`")):
        return None
    if words[-1] in ("--version", "-v", "-V", "--help", "-h", "version"):
        return None
    for runner in _RUNNERS:
        size = runner.count(" ") + 1
        if " ".join(words[:size]) == runner and words[size:] and _is_known(words[size]):
            return Command(runner, words[size], " ".join(words[size + 1 :]))
    return Command(words[0], words[0], " ".join(words[1:])) if _is_known(words[0]) else None


def twin_marks(command: Command) -> dict[str, str]:
    """What a near twin has in common with it: the same job by a rival, or the same program."""
    words = command.job.split()
    if words and words[0] in _STEP_PREFIXES:
        del words[0]
    step = [_SAME_STEP.get(word, word) for word in words[:1]] or ["install"]
    marks = {"program": f"{command.program} {command.job}"}
    if command.tool in FAMILY:
        marks["rival"] = " ".join([FAMILY[command.tool], *step, *words[1:]])
    return marks


def repair(failed_tool: str, worked: Command) -> Signal | None:
    if failed_tool == worked.tool:
        return None  # The same command again: something else was mended.
    if worked.tool == worked.program:
        return Signal(f"Use {worked.tool}, not {failed_tool}", REPAIR)
    return Signal(f"Run {worked.program} through {worked.tool}", REPAIR)


def habit(tool: str) -> Signal | None:
    return None if tool in _DEFAULTS else Signal(f"Use {tool}", HABIT)


def _is_known(program: str) -> bool:
    return program in FAMILY or program in _RUN_BY_RUNNERS
