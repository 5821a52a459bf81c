import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.desk import ClaudeSession, Desk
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


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Seal each test off from the machine's own Git and vaultbrain settings."""
    folder = tmp_path_factory.mktemp("home")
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


@pytest.fixture
def vault(tmp_path, set_clock):
    """A new solo vault, with the clock fixed at START."""
    set_clock(START)
    with Vault.init(tmp_path / "vault") as made:
        yield made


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


@pytest.fixture
def desk(bare_desk):
    Vault.init(default_vault_path())
    set_project_vault(DEFAULT_ROUTE, default_vault_path())
    return bare_desk


@pytest.fixture
def claude(desk):
    return ClaudeSession(desk)
