import gc
import itertools
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings

from tests.support.copied import NAME, copied_fixture
from tests.support.desk import ClaudeSession, Desk
from tests.support.teams import Team
from tests.support.vaults import GIT_CONFIG, START
from vaultbrain import Vault
from vaultbrain.commands.main import SET_BY_CLIENTS
from vaultbrain.store.location import DEFAULT_ROUTE, default_vault_path, set_project_vault

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


_NUMBERS = itertools.count(1)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk through every test and library again.


@pytest.fixture
def test_folder(tmp_path_factory, request):
    """Holds `home` and `tmp_path`. Only a failed test's is kept: a run would leave gigabytes."""
    folder = tmp_path_factory.mktemp(NAME.format(next(_NUMBERS)), numbered=False)
    failures = request.session.testsfailed
    yield folder
    if request.session.testsfailed == failures:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def tmp_path(test_folder):
    (folder := test_folder / "temporary-files").mkdir()
    return folder


@pytest.fixture(autouse=True)
def home(test_folder, monkeypatch):
    """Seal each test off from the machine's own Git and vaultbrain settings."""
    (folder := test_folder / "home").mkdir()
    (folder / ".gitconfig").write_text(GIT_CONFIG)
    for name in list(os.environ):
        if name.startswith(("GIT_", "VAULTBRAIN_", "XDG_", "GITHUB_", "GH_", "GITEA_")):
            monkeypatch.delenv(name)
    for name in ("CLAUDECODE", *SET_BY_CLIENTS):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return folder


@pytest.fixture
def set_clock(monkeypatch):
    return lambda instant: monkeypatch.setenv("VAULTBRAIN_NOW", instant.isoformat())


@copied_fixture
def _new_vault(tmp_path, set_clock):
    set_clock(START)
    return Vault.init(tmp_path / "vault")


@pytest.fixture
def vault(_new_vault):
    """A new solo vault, with the clock fixed at START."""
    with _new_vault:
        yield _new_vault


@copied_fixture
def team(tmp_path, set_clock):
    set_clock(START)
    return Team(tmp_path)


@pytest.fixture
def bare_desk(tmp_path, monkeypatch):
    """A machine that has never seen vaultbrain."""
    for name in list(os.environ):
        if name.startswith(("CLAUDE_", "CODEX_", "OPENCODE_", "COPILOT_", "GEMINI_")):
            monkeypatch.delenv(name)
    desk = Desk(tmp_path)
    monkeypatch.setenv("HOME", str(desk.home))
    monkeypatch.setenv("VAULTBRAIN_IDLE", "off")
    return desk


@copied_fixture
def desk(bare_desk):
    Vault.init(default_vault_path())
    set_project_vault(DEFAULT_ROUTE, default_vault_path())
    return bare_desk


@pytest.fixture
def claude(desk):
    return ClaudeSession(desk)
