"""Fixtures that are built once in a process, and copied for each later test.

Most of a test's time goes on starting Git. Every test has a folder of its own, and all have names
of one length, so a copy is moved by replacing that name, in SQLite files too.
"""

import copyreg
import functools
import inspect
import os
import pickle
from pathlib import Path

import pytest

from vaultbrain import Vault

NAME = "test-folder-{:05}"
_ANY = NAME.format(0)

copyreg.pickle(Vault, lambda vault: (Vault, (vault.path,)))


def copied_fixture(build):
    """`build` may write in the test's folder and set variables, and must return what pickles.

    A copy is used only where the folder and the variables are as they were before it was built.
    """
    needs, copies = list(inspect.signature(build).parameters), {}

    @functools.wraps(build)
    def fixture(**given):
        folder = given["test_folder"]
        files, variables = before = _files(folder), _variables(folder)
        if before not in copies:
            value = build(**{name: given[name] for name in needs})
            pickled = pickle.dumps(value).replace(folder.name.encode(), _ANY.encode())
            copies[before] = _files(folder), _variables(folder) - variables, pickled
            return value
        wanted, changed, pickled = copies[before]
        _replace_files(folder, files, wanted)
        for name, text in changed:
            given["monkeypatch"].setenv(name, text.replace(_ANY, folder.name))
        return pickle.loads(pickled.replace(_ANY.encode(), folder.name.encode()))

    names = dict.fromkeys([*needs, "test_folder", "monkeypatch"])
    keywords = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    fixture.__signature__ = inspect.Signature(keywords)
    return pytest.fixture(fixture)


def _variables(folder):
    named = os.environ.items() - {("PYTEST_CURRENT_TEST", os.environ["PYTEST_CURRENT_TEST"])}
    return frozenset((name, text.replace(folder.name, _ANY)) for name, text in named)


def _files(folder):
    """Each path with its mode and content; a folder has neither."""
    found, start = set(), len(str(folder)) + 1
    for parent, _, names in os.walk(folder):
        found.add((parent[start:], None, None))
        for name in names:
            with open(os.path.join(parent, name), "rb") as file:
                content = file.read().replace(folder.name.encode(), _ANY.encode())
                found.add((file.name[start:], os.stat(file.name).st_mode, content))
    return frozenset(found)


def _replace_files(folder, present, wanted):
    for name, mode, _ in sorted(present - wanted, reverse=True):
        (Path.unlink if mode else Path.rmdir)(folder / name)
    for name, mode, content in sorted(wanted - present):
        path = folder / name
        if mode:
            path.write_bytes(content.replace(_ANY.encode(), folder.name.encode()))
            path.chmod(mode)
        else:
            path.mkdir()
