"""What a team meets on a real forge: job tokens, moves, deleted accounts and proxies."""

import socket
import threading
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from tests.support.reviews import succeed
from tests.support.rules import PNPM, add, told
from tests.support.sheets import RULES, Crew, open_pull, review
from tests.support.vaults import cli, git, set_policy
from vaultbrain import Vault
from vaultbrain.review.forges import ForgeError, known
from vaultbrain.review.forges.base import client_for


@pytest.mark.forge
def test_gitea_with_a_real_job_token_names_the_missing_step(gitea, tmp_path, monkeypatch):
    repository, founder, member = gitea.new_repository(), tmp_path / "founder", tmp_path / "member"
    assert "write:issue" in succeed("init", founder, "--team", vault=None).stdout
    with Vault.open(founder) as vault:
        set_policy(vault, projects=["shop"], approvers=["reviewer"])
    git(founder, "remote", "add", "origin", repository.url("reviewer"))
    git(founder, "push", "-u", "origin", "main")
    repository.await_first_push()
    add(founder, PNPM)
    succeed("sync", vault=founder)

    def job(token):
        monkeypatch.setenv("VAULTBRAIN_TOKEN", token)
        clone, site = tmp_path / f"job-{token}", gitea.url.replace("://", f"://job:{token}@")
        if not clone.exists():
            git(tmp_path, "clone", f"{site}/{repository.name}.git", clone)
        return cli("heartbeat", "--push", vault=clone)

    stopped = job(repository.job_token())
    assert stopped.returncode == 1
    assert "Secrets, add VAULTBRAIN_TOKEN" in " ".join(stopped.stderr.split())
    token = gitea.workflow_token
    assert job(token).returncode == 0
    review(repository)
    assert job(token).returncode == 0
    succeed("join", repository.url("outsider"), member, vault=None)
    assert told(member) == [PNPM]


@pytest.mark.forge
def test_a_renamed_repository_and_then_a_deleted_approver(vault, gitea, monkeypatch):
    gitea.add_account("leaver")
    repository = gitea.new_repository()
    gitea.api("PUT", f"{repository.root}/collaborators/leaver", {"permission": "write"})
    crew = Crew(vault, repository, monkeypatch, approvers=["leaver"])
    moved = gitea.api("PATCH", repository.root, {"name": "renamed"})["full_name"]
    repository.root = f"/repos/{moved}"
    crew.state(PNPM)
    repository.merge(open_pull(repository)["number"], who="leaver")
    crew.curate()
    assert "approved by `leaver`" in repository.comments(1)[0]
    gitea.api("DELETE", "/admin/users/leaver")
    assert "the account has been deleted" in succeed("audit", "--online", vault=vault).stdout


@pytest.mark.forge
def test_a_token_reaches_the_project_and_no_credential_store(vault, gitea, monkeypatch, tmp_path):
    project, store = gitea.new_repository(), tmp_path / "credentials"
    git(vault.path, "push", project.url(), "HEAD:main")
    project.await_first_push()
    remotes = {"shop": f"{gitea.url}/{project.name}.git"}
    settings = {"review_in": "project", "project_remotes": remotes}
    crew = Crew(vault, gitea.new_repository(), monkeypatch, **settings)
    helper = f"credential.{remotes['shop']}.helper", f"store --file {store.as_posix()}"
    git(tmp_path, "config", "--global", *helper)
    add(vault, RULES[1], "--never-write", "zzzz")
    crew.curate()
    assert "would not have fired" in open_pull(project)["body"]
    assert not store.exists()


@pytest.fixture
def proxy(github):
    """It passes each request on to the stand-in for GitHub, and lists them."""
    seen = []

    class Relay(StreamRequestHandler):
        def handle(self):
            head = [*iter(self.rfile.readline, b"\r\n"), b"\r\n"]
            seen.append(head[0])
            with socket.create_connection(github.server_address) as forge:
                forge.sendall(b"".join(head))
                self.wfile.write(forge.makefile("rb").read())

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}", seen
        server.shutdown()


@pytest.fixture
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("settings", "is_used"),
    [
        ({"HTTP_PROXY": "http://PROXY", "NO_PROXY": "example.test,::1/128"}, True),
        ({"ALL_PROXY": "PROXY"}, True),
        ({"ALL_PROXY": "socks5://PROXY", "NO_PROXY": "localhost, 127.0.0.1"}, False),
    ],
)
def test_proxy_settings_are_followed(github, proxy, no_proxies, monkeypatch, settings, is_used):
    address, seen = proxy
    for name, value in (settings | {"VAULTBRAIN_TOKEN": github.token}).items():
        monkeypatch.setenv(name, value.replace("PROXY", address))
    forge = known.connect(github.url(), api_url=github.api_url)
    assert forge.find("branch", "main") is None
    forge.transport.close()
    assert (bool(seen), len(github.requests)) == (is_used, 1)


@pytest.mark.parametrize(
    ("name", "value"), [("HTTPS_PROXY", "ftp://me:secret@127.0.0.1"), ("SSL_CERT_FILE", "absent")]
)
def test_a_bad_setting_is_named(no_proxies, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ForgeError, match=name) as caught:
        client_for("https://127.0.0.1")
    assert "secret" not in str(caught.value)


def test_an_ssh_remote_finds_the_jobs_api_on_its_port(monkeypatch):
    monkeypatch.setenv("GITHUB_API_URL", "http://127.0.0.1:3000/gitea/api/v1")
    monkeypatch.setenv("VAULTBRAIN_TOKEN", "token")
    monkeypatch.setattr(known, "_probe", pytest.fail)
    with known.connect("git@127.0.0.1:team/vault.git").transport.client as client:
        assert str(client.base_url).endswith(":3000/gitea/api/v1/")


def test_a_renamed_main_branch_is_noticed_and_mended(tmp_path):
    succeed("init", vault := tmp_path / "team", "--team", vault=None)
    assert "main branch" not in cli("doctor", vault=vault).stdout
    git(vault, "branch", "-m", "trunk")
    assert "main branch, trunk" in " ".join(cli("doctor", vault=vault).stdout.split())
    succeed("init", vault, vault=None)
    assert Path(vault, ".github/workflows/curate.yml").read_text().count("trunk") == 2
    assert "main branch" not in cli("doctor", vault=vault).stdout
