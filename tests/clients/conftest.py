import os

import pytest

from tests.support.desk import ClaudeSession, Desk
from vaultbrain import Vault
from vaultbrain.store import machine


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
    Vault.init(machine.default_vault_path())
    machine.set_default_vault(machine.default_vault_path())
    return bare_desk


@pytest.fixture
def claude(desk):
    return ClaudeSession(desk)
