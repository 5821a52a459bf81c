import pytest

from tests.support.gitea import running_gitea
from tests.support.github import GitHubServer
from tests.support.openapi import description
from tests.support.reviews import Curator


@pytest.fixture
def github(tmp_path):
    with GitHubServer(tmp_path) as server:
        yield server


@pytest.fixture(
    params=[
        "github",
        *(pytest.param(kind, marks=pytest.mark.forge) for kind in ("openapi", "gitea")),
    ]
)
def forge(request, tmp_path):
    """The GitHub stand-in; the same held to GitHub's OpenAPI description; a real Gitea."""
    if request.param == "gitea":
        yield request.getfixturevalue("gitea").new_repository()
        return
    with GitHubServer(tmp_path, description() if request.param == "openapi" else None) as server:
        yield server


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as server:
        yield server


@pytest.fixture
def team(vault, forge, monkeypatch):
    return Curator(vault, forge, monkeypatch).ask()


@pytest.fixture
def github_team(vault, github, monkeypatch):
    return Curator(vault, github, monkeypatch).ask()
