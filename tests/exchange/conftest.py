import pytest

from tests.support.vaults import git


@pytest.fixture
def checkout(tmp_path):
    """A project's repository."""
    folder = tmp_path / "my shöp"
    (folder / ".agents").mkdir(parents=True)
    git(folder, "init")
    git(folder, "config", "vaultbrain.project", "shop")
    return folder
