"""Find the project's own Python, and the pytest in it."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.producers import process
from vaultbrain.experience.producers.workplace import Workplace

_PROBE = "import pytest; print(); print(pytest.__version__)"
_PROBE_SECONDS = 120
_ENVIRONMENT_FOLDERS = (".venv", "venv", "env")
_EXECUTABLES = ("bin/python", "Scripts/python.exe", "python.exe")


class Interpreter(NamedTuple):
    """`environment` says how it was found: given, project, active, path or vaultbrain."""

    executable: str
    environment: str
    pytest_version: str


def find_interpreter(place: Workplace, given: str | None = None) -> Interpreter:
    """A project that has an environment is tested there or not at all."""
    chosen = (_named(place, given), "given") if given else next(_environments(place), None)
    options = [chosen] if chosen else list(_loose())
    for executable, environment in options:
        probe = process.run([executable, "-c", _PROBE], place.directory, _PROBE_SECONDS)
        if probe.exit_status == 0 and (printed := probe.tail.split()):
            return Interpreter(executable, environment, printed[-1][:40])
    raise InvalidInput(
        f"{options[0][0]} cannot import pytest; install pytest there, "
        "or name the project's interpreter with --python"
    )


def _named(place: Workplace, given: str) -> str:
    found = _python_in(place.directory / given) or shutil.which(given)
    if found is None:
        raise InvalidInput(f"--python {given} is neither an interpreter nor a virtual environment")
    return os.path.abspath(found)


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


def _loose() -> Iterator[tuple[str, str]]:
    for found in filter(None, map(shutil.which, ("python", "python3"))):
        yield found, "path"
    yield sys.executable, "vaultbrain"


def _python_in(prefix: Path) -> str | None:
    # lexists: an environment whose interpreter is gone is reported, not passed over.
    return next((str(prefix / e) for e in _EXECUTABLES if os.path.lexists(prefix / e)), None)
