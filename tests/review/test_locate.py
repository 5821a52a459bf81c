import os

import pytest

from vaultbrain.errors import VaultError
from vaultbrain.records import schema
from vaultbrain.review.forges import ForgeError, known, split_remote
from vaultbrain.review.forges.known import FORGES


@pytest.fixture(autouse=True)
def no_tokens(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.endswith("_TOKEN") or name == "GITHUB_API_URL":
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", str(tmp_path))


@pytest.mark.parametrize(
    ("remote", "site"),
    [
        ("git@github.com:team/vault.git", "https://github.com"),
        ("ssh://git@code.example.test:2222/team/vault", "https://code.example.test"),
        ("https://user:secret@GitHub.com/team/vault.git/", "https://github.com"),
        ("http://example.test:3000/gitea/team/vault.git", "http://example.test:3000/gitea"),
        ("/srv/team/vault.git", None),
        ("C:\\repos\\team\\vault", None),
        ("file:///srv/team/vault.git", None),
    ],
)
def test_split_remote(remote, site):
    assert split_remote(remote) == (site, "team/vault")


@pytest.mark.parametrize(
    ("site", "kind", "api"),
    [
        ("https://github.com", "auto", "https://api.github.com"),
        ("https://acme.ghe.com", "auto", "https://api.acme.ghe.com"),
        ("https://code.example.test", "github", "https://code.example.test/api/v3"),
        ("https://code.example.test", "gitea", "https://code.example.test/api/v1"),
        ("https://github.com", "none", None),
    ],
)
def test_find_api(site, kind, api):
    assert known.find_api(site, kind) == api


def test_a_folder_has_no_forge():
    assert known.connect("/srv/team/vault.git") is None


@pytest.mark.parametrize("kind", ["github", "gitea"])
def test_a_github_token_is_not_offered_to_another_host(monkeypatch, kind):
    monkeypatch.setenv("GITHUB_TOKEN", "for-github")
    api = "https://code.example.test/api/v3"
    assert known.find_token("github", "https://api.github.com") == "for-github"
    with pytest.raises(ForgeError, match="Set VAULTBRAIN_TOKEN"):
        known.find_token(kind, api)
    monkeypatch.setenv("GITHUB_API_URL", api)
    assert known.find_token(kind, api) == "for-github"


def test_a_malformed_token_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("VAULTBRAIN_TOKEN", "half\nsecret")
    with pytest.raises(ForgeError, match="Copy it again") as caught:
        known.find_token("gitea", "https://code.example.test/api/v1")
    assert "secret" not in str(caught.value)


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for gh is a shell script")
def test_gh_is_asked_for_the_right_host(tmp_path):
    gh = tmp_path / "gh"
    gh.write_text('#!/bin/sh\necho "$1-$2-$4"\n')
    gh.chmod(0o755)
    assert known.find_token("github", "https://api.github.com") == "auth-token-github.com"


@pytest.mark.parametrize(
    "address", ["http://127.0.0.1:port/api/v1", "http://[::1", "localhost/api"]
)
def test_a_mistyped_api_address_names_its_setting(address):
    with pytest.raises(ForgeError, match="forge_api_url"):
        known.connect("/srv/team/vault.git", api_url=address)


def test_the_policy_offers_just_the_forges_in_the_table():
    assert set(schema.load("policy")["properties"]["forge"]["enum"]) == {*FORGES, "auto", "none"}


def test_an_unknown_forge_is_an_error_and_never_taken_for_another():
    with pytest.raises(VaultError, match="not a known forge"):
        known.connect("git@github.com:team/vault.git", "gitlab")
    with pytest.raises(ForgeError, match="Cannot tell which forge"):
        known.connect("/srv/team/vault.git", api_url="https://code.example.test/api/v4")
