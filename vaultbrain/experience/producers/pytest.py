"""Run one pytest node in the user's project, and write down what happened."""

import glob
import os
import shlex
import tempfile
from contextlib import suppress
from pathlib import Path

from vaultbrain.experience import kinds
from vaultbrain.experience.producers import junit, process
from vaultbrain.experience.producers.interpreter import Interpreter, find_interpreter
from vaultbrain.experience.producers.node import Node
from vaultbrain.experience.producers.workplace import Workplace, stamp_now
from vaultbrain.experience.record import Record, build
from vaultbrain.records.redaction import redact

PRODUCER = "vaultbrain.pytest"
# The first would add options that the receipt's command does not show; the others switch
# `assert` off, or move the bytecode that is cleared below.
_DROPPED_VARIABLES = ("PYTEST_ADDOPTS", "PYTHONOPTIMIZE", "PYTHONPYCACHEPREFIX")


def run_test(place: Workplace, node: Node, python: str | None = None) -> tuple[Record, str]:
    """Return the receipt, and the end of pytest's output, which is not stored."""
    interpreter = find_interpreter(place, python)
    target = os.path.relpath(place.root / node.path, place.directory)
    # With a leading dash or at sign, pytest would read the path as an option.
    target = (f"./{target}" if target.startswith(("-", "@")) else target) + node.selector
    _clear_bytecode(node)
    opening, before = place.begin(PRODUCER), node.hashes()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        command = [interpreter.executable, *_arguments(target, scratch)]
        step = process.run(command, place.directory, place.seconds, _environment(interpreter))
        counts = junit.counts(Path(scratch, "junit.xml"), node)
    fields = {
        "finished_at": stamp_now(),
        "framework": {
            "name": "pytest",
            "version": redact(interpreter.pytest_version),
            "environment": interpreter.environment,
        },
        **step.facts(),
        "counts": counts,
        "node_digest": node.digest,
        "files_before": before,
        "files_after": node.hashes(),
        "text": {
            "node": redact(node.id),
            # Without this machine's paths, which would name its user.
            "command": redact(shlex.join(["python", *_arguments(target, "TMP")])),
        },
    }
    return build(kinds.TEST_RECEIPT, opening | fields), step.tail


def _arguments(target: str, scratch: str) -> list[str]:
    # An empty cache keeps a project's --last-failed or --stepwise from choosing the tests.
    options = [f"--junitxml={scratch}/junit.xml", "-o", f"cache_dir={scratch}/cache"]
    # The report's reader needs tracebacks in this form, whatever the project prefers.
    return ["-m", "pytest", *options, "--tb=short", target]


def _environment(interpreter: Interpreter) -> dict[str, str]:
    """As if the environment were activated, so that tests find its programs."""
    variables = {k: v for k, v in os.environ.items() if k not in _DROPPED_VARIABLES}
    programs = os.path.dirname(interpreter.executable)
    path = os.pathsep.join([programs, variables.get("PATH", os.defpath)])
    return variables | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"}


def _clear_bytecode(node: Node) -> None:
    """Python trusts bytecode by size and second, so a quick edit could run the old version."""
    for source in (node.root / file for file in node.files if file.endswith(".py")):
        for cached in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
            with suppress(OSError):
                cached.unlink()
