"""Start pytest on one node."""

import glob
import os
from contextlib import suppress

from vaultbrain.experience.producers import junit
from vaultbrain.experience.producers.interpreter import Interpreter, find_interpreter
from vaultbrain.experience.producers.launch import REPORT, REPORT_NAME, SCRATCH, Launch
from vaultbrain.experience.producers.node import Node
from vaultbrain.experience.producers.workplace import Workplace

# The first would add options that the receipt's command does not show; the others switch
# `assert` off, or move the bytecode that is cleared below.
_DROPPED_VARIABLES = ("PYTEST_ADDOPTS", "PYTHONOPTIMIZE", "PYTHONPYCACHEPREFIX")


def launch(place: Workplace, node: Node, python: str | None) -> Launch:
    interpreter = find_interpreter(place, python)
    target = os.path.relpath(place.root / node.path, place.directory)
    # With a leading dash or at sign, pytest would read the path as an option.
    target = (f"./{target}" if target.startswith(("-", "@")) else target) + node.selector
    # An empty cache keeps a project's --last-failed or --stepwise from choosing the tests, and
    # the report's reader needs tracebacks in the short form.
    options = [f"--junitxml={REPORT}", "-o", f"cache_dir={SCRATCH}/cache", "--tb=short"]
    return Launch(
        framework="pytest",
        version=interpreter.pytest_version,
        found_in=interpreter.environment,
        program=interpreter.executable,
        arguments=["-m", "pytest", *options, target],
        directory=place.directory,
        counts=lambda scratch: junit.counts([scratch / REPORT_NAME], node, by_pytest=True),
        variables=_environment(interpreter),
        shown_as="python",
    )


def clear_bytecode(node: Node) -> None:
    """Python trusts bytecode by size and second, so a quick edit could run the old version."""
    for source in (node.root / file for file in node.files if file.endswith(".py")):
        for cached in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
            with suppress(OSError):
                cached.unlink()


def _environment(interpreter: Interpreter) -> dict[str, str]:
    """As if the environment were activated, so that tests find its programs."""
    variables = {k: v for k, v in os.environ.items() if k not in _DROPPED_VARIABLES}
    programs = os.path.dirname(interpreter.executable)
    path = os.pathsep.join([programs, variables.get("PATH", os.defpath)])
    return variables | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}
