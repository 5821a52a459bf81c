import sys
from pathlib import Path

import pytest

from tests.support.shop import make_shop
from vaultbrain.experience.workplace import Workplace


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    monkeypatch.setenv("VAULTBRAIN_NOW", "2026-03-01T12:00:00Z")
    root = make_shop(tmp_path / "the café shop")
    monkeypatch.chdir(root)
    return root


@pytest.fixture
def place(shop):
    return Workplace.at(Path.cwd(), "c-1", 60)
