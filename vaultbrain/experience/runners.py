"""Run one test node with pytest, vitest, jest, go or the user's command, and write its receipt."""

import glob
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from vaultbrain.errors import InvalidInput
from vaultbrain.experience import nodes
from vaultbrain.experience.archive import Kind, Record
from vaultbrain.experience.nodes import Counts, Node
from vaultbrain.experience.programs import Command, Workplace, run_program
from vaultbrain.records import clock
from vaultbrain.records.redaction import redact

SCRATCH = "{scratch}"  # In a word or a variable, it stands for an empty temporary folder.
REPORT_NAME = "junit.xml"
REPORT = f"{SCRATCH}/{REPORT_NAME}"
PLACEHOLDER = "{junit}"
_NOT_FOR_PYTEST = (".rs", ".java", ".kt", ".cs", ".rb", ".php", ".swift", ".c", ".cpp", ".exs")
# The first would add options that the receipt's command does not show; the others switch
# `assert` off, or move the bytecode that is cleared below.
_DROPPED_VARIABLES = ("PYTEST_ADDOPTS", "PYTHONOPTIMIZE", "PYTHONPYCACHEPREFIX")
_PROBE = "import pytest; print(); print(pytest.__version__)"
_PROBE_SECONDS = 120
_ENVIRONMENT_FOLDERS = (".venv", "venv", "env")
_EXECUTABLES = ("bin/python", "Scripts/python.exe", "python.exe")
_SCRIPT_RUNNERS = ("vitest", "jest")
_SCRIPT_VARIABLES = {
    "CI": "true",  # With this, neither runner passes a test by writing its missing snapshot.
    # So that jest's report names files and tests as vitest's does.
    "JEST_JUNIT_OUTPUT_FILE": REPORT,
    "JEST_JUNIT_CLASSNAME": "{filepath}",
    "JEST_JUNIT_TITLE": "{classname} > {title}",
    "JEST_JUNIT_ANCESTOR_SEPARATOR": " > ",
    "JEST_JUNIT_REPORT_TEST_SUITE_ERRORS": "true",
}
_GO_RESULTS = {"pass": "passed", "fail": "failed", "skip": "skipped"}


@dataclass
class Launch:
    """How to start a runner. `found_in` is where it came from, such as `project` or `path`."""

    framework: str
    version: str
    found_in: str
    program: str
    arguments: Sequence[str]
    directory: Path
    variables: Mapping[str, str] = field(default_factory=dict)  # On top of the environment's.
    # Reads the results, given the file of output, for a runner that does not write `REPORT`.
    counts: Callable[[Path], Counts | None] | None = None


def run_test(
    place: Workplace,
    node: Node,
    python: str | None = None,
    run: str | None = None,
    junit: Path | None = None,
) -> tuple[Record, str]:
    """Return the receipt, and the end of the runner's output, which is not stored."""
    is_own = run is not None or junit is not None
    launch = _launch_own(place, node, run, junit) if is_own else _known_runner(place, node, python)
    by_pytest = launch.framework == "pytest" and not is_own
    inherited = {k: v for k, v in os.environ.items() if not (by_pytest and k in _DROPPED_VARIABLES)}
    _clear_bytecode(node)
    opening, before = place.begin(f"vaultbrain.{launch.framework}"), node.hashes()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        words = [launch.program, *(word.replace(SCRATCH, scratch) for word in launch.arguments)]
        variables = {k: v.replace(SCRATCH, scratch) for k, v in launch.variables.items()}
        output, report = Path(scratch, "output"), Path(scratch, REPORT_NAME)
        step = run_program(words, launch.directory, place.seconds, inherited | variables, output)
        read = launch.counts
        counts = read(output) if read else nodes.counts([report], node, by_pytest=by_pytest)
    # Not the program's path, which would name this machine's user.
    shown = shlex.join(["python" if by_pytest else launch.framework, *launch.arguments])
    fields = {
        "finished_at": clock.stamp(clock.current()),
        "framework": {
            "name": redact(launch.framework),
            "version": redact(launch.version),
            "environment": launch.found_in,
        },
        **step.facts(),
        "counts": counts,
        "node_digest": node.digest,
        "files_before": before,
        "files_after": node.hashes(),
        "text": {"node": redact(node.id), "command": redact(shown.replace(SCRATCH, "TMP"))},
    }
    return Kind.TEST_RECEIPT.build(opening | fields), step.tail


def _launch_own(place: Workplace, node: Node, line: str | None, reports: Path | None) -> Launch:
    """`reports` is a file or a folder, for a runner that cannot be told where to write."""
    if line is None or (PLACEHOLDER in line) == (reports is not None):
        raise InvalidInput(
            f"say where the JUnit report goes: either put {PLACEHOLDER} in --run, "
            "or give --run with --junit PATH"
        )
    node.require_file()
    program, *words = Command.given(place, "--run", line).words
    arguments = [word.replace(PLACEHOLDER, REPORT) for word in words]
    framework = Path(program).name[:100]
    launch = Launch(framework, "unknown", "given", program, arguments, place.directory)
    if reports is not None:
        where = place.directory / reports
        earlier = _reports_in(where)  # A report that this run does not write is an older run's.
        launch.counts = lambda _: nodes.counts([f for f, _ in _reports_in(where) - earlier], node)
    return launch


def _reports_in(where: Path) -> set[tuple[Path, int]]:
    found = where.rglob("*.xml") if where.is_dir() else [where]
    return {(file, file.stat().st_mtime_ns) for file in found if file.is_file()}


def _version(command: Sequence[str], directory: Path) -> str:
    found = re.search(r"\d+\.\d+[\w.-]{0,30}", run_program(command, directory, _PROBE_SECONDS).tail)
    return found[0] if found else "unknown"


def _known_runner(place: Workplace, node: Node, python: str | None) -> Launch:
    suffix = PurePosixPath(node.path).suffix.lower()
    if suffix in _NOT_FOR_PYTEST:
        raise InvalidInput(
            f"no runner is built in for {suffix} files; give one that writes JUnit XML with --run"
        )
    if suffix == ".go":
        return _launch_go(node)
    if suffix in nodes.SCRIPT_SUFFIXES:
        return _launch_javascript(node)
    return _launch_pytest(place, node, python)


def _launch_pytest(place: Workplace, node: Node, python: str | None) -> Launch:
    interpreter, found_in, version = _find_interpreter(place, python)
    # As if the environment were activated, so that tests find its programs.
    path = os.pathsep.join([os.path.dirname(interpreter), os.environ.get("PATH", os.defpath)])
    target = os.path.relpath(place.root / node.path, place.directory)
    # With a leading dash or at sign, pytest would read the path as an option.
    target = (f"./{target}" if target.startswith(("-", "@")) else target) + node.selector
    # An empty cache keeps a project's --last-failed or --stepwise from choosing the tests, and
    # the report's reader needs tracebacks in the short form.
    options = [f"--junitxml={REPORT}", "-o", f"cache_dir={SCRATCH}/cache", "--tb=short"]
    arguments = ["-m", "pytest", *options, target]
    variables = {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
    return Launch("pytest", version, found_in, interpreter, arguments, place.directory, variables)


def _clear_bytecode(node: Node) -> None:
    """Python trusts bytecode by size and second, so a quick edit could run the old version."""
    for source in (node.root / file for file in node.files if file.endswith(".py")):
        for cached in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
            with suppress(OSError):
                cached.unlink()


def _find_interpreter(place: Workplace, given: str | None) -> tuple[str, str, str]:
    """Return the interpreter, how it was found, and the version of its pytest."""
    if given:
        if not (found := _python_in(place.directory / given) or shutil.which(given)):
            cause = "is neither an interpreter nor a virtual environment"
            raise InvalidInput(f"--python {given} {cause}")
        options = [(os.path.abspath(found), "given")]
    elif environment := next(_environments(place), None):
        options = [environment]  # A project that has an environment is tested there or not at all.
    else:
        options = [(each, "path") for each in map(shutil.which, ("python", "python3")) if each]
        options.append((sys.executable, "vaultbrain"))
    for executable, found_in in options:
        probe = run_program([executable, "-c", _PROBE], place.directory, _PROBE_SECONDS)
        if probe.exit_status == 0 and (printed := probe.tail.split()):
            return executable, found_in, printed[-1][:40]
    raise InvalidInput(
        f"{options[0][0]} cannot import pytest; install pytest there, "
        "or name the project's interpreter with --python"
    )


def _environments(place: Workplace) -> Iterator[tuple[str, str]]:
    # The project's comes first: the active one may be only where vaultbrain is installed.
    for folder in (place.directory, *place.directory.parents):
        if folder.is_relative_to(place.root):
            for name in _ENVIRONMENT_FOLDERS:
                if found := _python_in(folder / name):
                    yield found, "project"
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if (prefix := os.environ.get(variable)) and (found := _python_in(Path(prefix))):
            yield found, "active"


def _python_in(prefix: Path) -> str | None:
    # lexists: an environment whose interpreter is gone is reported, not passed over.
    return next((str(prefix / e) for e in _EXECUTABLES if os.path.lexists(prefix / e)), None)


def _launch_javascript(node: Node) -> Launch:
    node.require_file()
    file = node.root / node.path
    folders = [folder for folder in file.parents if folder.is_relative_to(node.root)]
    package = next((each for each in folders if (each / "package.json").is_file()), node.root)
    runner, program, found_in = _find_script_runner(folders)
    target = f"./{file.relative_to(package).as_posix()}"
    if runner == "vitest":
        arguments = ["run", target, "--reporter=junit", f"--outputFile={REPORT}"]
        arguments.append("--coverage.enabled=false")
    elif any((folder / "node_modules/jest-junit").is_dir() for folder in folders):
        arguments = ["--runTestsByPath", target, "--reporters=jest-junit", "--coverage=false"]
    else:
        raise InvalidInput("jest writes no JUnit report by itself; add jest-junit to the project")
    if node.names:
        escaped = (re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", name) for name in node.names)
        arguments.append(f"--testNamePattern=^ ?{'( >)? '.join(escaped)}$")
    version = _version([program, "--version"], package)
    return Launch(runner, version, found_in, program, arguments, package, _SCRIPT_VARIABLES)


def _find_script_runner(folders: Sequence[Path]) -> tuple[str, str, str]:
    """A monorepo may hold both, so the nearest package that names one decides."""
    manifests = (folder / "package.json" for folder in folders)
    texts = (manifest.read_bytes() for manifest in manifests if manifest.is_file())
    named = [name for text in texts for name in _SCRIPT_RUNNERS if f'"{name}'.encode() in text]
    own = os.pathsep.join(str(folder / "node_modules" / ".bin") for folder in folders)
    runners = named[:1] or _SCRIPT_RUNNERS
    for runner in runners:
        for path, found_in in ((own, "project"), (None, "path")):
            if program := shutil.which(runner, path=path):
                return runner, program, found_in
    raise InvalidInput(
        f"{' or '.join(runners)} is not installed in this project; install its "
        "packages, or give another runner with --run"
    )


def _launch_go(node: Node) -> Launch:
    """Go writes no JUnit, but its own JSON events say the same."""
    node.require_file()
    if not (program := shutil.which("go")):
        raise InvalidInput("go is not on PATH; install it, or give another runner with --run")
    file = node.root / node.path
    # Go runs a package, so only this ties the test to the file that the receipt hashes.
    own = re.findall(r"(?m)^func ((?:Test|Example)\w*)\(", file.read_text("utf-8", "replace"))
    test, *subtests = "/".join(node.names).replace(" ", "_").split("/")
    if test and test not in own:
        raise InvalidInput(f"{node.path} has no test called {test}")
    levels = [test or f"({'|'.join(own)})", *map(re.escape, subtests)]
    wanted = "/".join(f"^{level}$" for level in levels)
    arguments = ["test", "-json", "-count=1", f"-run={wanted}", "."]
    version = _version([program, "version"], file.parent)
    launch = Launch("go", version, "path", program, arguments, file.parent)
    launch.counts = lambda output: nodes.tally(_go_results(output, len(subtests)))
    return launch


def _go_results(output: Path, depth: int) -> Iterator[str]:
    """A test passes even if none of its subtests matched, so only the level asked for counts."""
    running, failed = set(), False
    for line in output.read_bytes().splitlines():
        with suppress(ValueError, KeyError, TypeError):  # A compiler's message is not an event.
            event = json.loads(line)
            action, test = event["Action"], event.get("Test")
            if test is None and action == "fail" and not failed:
                yield "errors"  # The build failed, or the package's own set-up did.
            elif test is None or test.count("/") != depth:
                continue
            elif action == "run":
                running.add(test)
            elif action in _GO_RESULTS:
                running.discard(test)
                failed |= action == "fail"
                yield _GO_RESULTS[action]
    yield from ("errors" for _ in running)
