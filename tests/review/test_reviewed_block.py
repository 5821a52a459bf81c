"""The block that a merged pull request leaves in a project, as a real client loads it."""

import pytest

from tests.support.desk import Desk
from tests.support.github import GitHubServer
from tests.support.real_clients import Codex
from tests.support.rules import add
from tests.support.sheets import RULES, review, reworded
from tests.support.vaults import cli, git, set_policy
from vaultbrain import Vault

pytestmark = pytest.mark.clients


def test_a_client_has_the_rules_with_nothing_installed_and_once_if_connected(tmp_path, monkeypatch):
    desk = Desk(tmp_path)
    monkeypatch.setenv("HOME", str(desk.home))
    monkeypatch.setenv("VAULTBRAIN_IDLE", "off")
    vault, checkout = Vault.init(tmp_path / "vault"), desk.project
    with GitHubServer(tmp_path) as project:
        git(checkout, "config", "vaultbrain.project", "shop")
        git(checkout, "config", "remote.origin.url", project.url())
        git(checkout, "commit", "--allow-empty", "-m", "Start")
        git(checkout, "push", "origin", "HEAD:refs/heads/main")
        monkeypatch.setenv("VAULTBRAIN_TOKEN", project.token)
        set_policy(vault, review_in="project", forge_api_url=project.api_url)
        for text in RULES[:2]:
            add(vault, text)
        assert cli("review", "open", vault=vault, cwd=checkout).returncode == 0
        review(project, reworded(RULES[1], "Write dates in UTC"), path="AGENTS.md")
        vault.heartbeat()
        git(checkout, "pull", "origin", "main")
    client = Codex(desk.home, checkout)

    def times_sent():
        sent = client.run("go @@main").sent_to("main")
        return [sent.count(text) for text in (RULES[0], "Write dates in UTC", *RULES[1:3])]

    add(vault, RULES[2])
    assert times_sent() == [1, 1, 0, 0]
    desk.run("connect", client.name, "--vault", str(vault.path))
    assert times_sent() == [1, 1, 0, 1]
