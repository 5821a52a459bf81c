"""Finds what `.ci/install-forge` installs."""

import os
import shutil
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
TOOLS = CHECKOUT / ".tools"
OPENAPI = TOOLS / "api.github.com.json"


def missing(what):
    message = f"{what} is missing: run .ci/install-forge"
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


def program(name):
    folders = [TOOLS / "forge" / "bin", Path(sys.executable).parent, os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(map(str, folders))) or missing(name)
