import shutil

import pytest

from tests.support.vaults import git
from vaultbrain.errors import VaultError
from vaultbrain.records.spelling import normalise_project
from vaultbrain.store.location import DEFAULT_ROUTE, set_project_vault
from vaultbrain.store.projects import connected_vault, identify

SHOP = "github.com/acme/shop"


def repository(folder, remote=None):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


@pytest.mark.parametrize(
    "url",
    [
        SHOP,
        "GitHub.com/Acme/Shop.git/",
        "git@github.com:acme/shop.git",
        "github.com:acme/shop",
        "ssh://git@ssh.github.com:443/acme/shop.git",
        "https://me:p@ss/word@github.com/acme/shop",
        " https://www.github.com/acme/shop/?tab=readme ",
    ],
)
def test_every_spelling_of_a_remote_is_one_name(url):
    assert normalise_project(url) == SHOP


def test_azure_clones_are_one_project():
    https = normalise_project("https://acme@dev.azure.com/acme/web/_git/shop")
    assert https == normalise_project("git@ssh.dev.azure.com:v3/acme/web/shop")


@pytest.mark.parametrize("name", ["shop", "My Shop", "next.js", "acme/shop", "店", "C:\\shop"])
def test_a_plain_name_stays(name):
    assert normalise_project(name) == name


def test_ssh_and_https_clones_are_one_project(tmp_path):
    ssh = repository(tmp_path / "a", "git@github.com:acme/shop.git")
    https = repository(tmp_path / "b", "https://me:secret@github.com/acme/shop")
    assert identify(ssh).name == identify(https).name == SHOP


@pytest.mark.parametrize("remote", [None, "git@github.com:acme/shop.git"])
def test_worktrees_and_local_clones_are_one_project(tmp_path, remote):
    main = repository(tmp_path / "mön shop", remote)
    git(main, "worktree", "add", str(tmp_path / "tree"))
    git(tmp_path, "clone", str(main), "copy")
    assert {identify(tmp_path / name).name for name in ["tree", "copy"]} == {identify(main).name}
    assert identify(tmp_path / "tree").root == str(tmp_path / "tree")


def test_two_folders_of_one_name_are_two_projects(tmp_path):
    first, second = (identify(repository(tmp_path / side / "shop")).name for side in "ab")
    assert first != second
    assert first.startswith("shop-")


def test_the_name_can_be_overridden(tmp_path, monkeypatch):
    folder = repository(tmp_path / "a", "git@github.com:me/fork.git")
    git(folder, "config", "vaultbrain.project", 'shop; "two"')
    assert identify(folder).name == 'shop; "two"'
    monkeypatch.setenv("VAULTBRAIN_PROJECT", "other")
    assert identify(folder).name == "other"


def test_a_project_can_opt_out(tmp_path):
    by_config, by_file = repository(tmp_path / "a"), repository(tmp_path / "b")
    assert identify(by_config).captures
    git(by_config, "config", "vaultbrain.capture", "false")
    (by_file / ".vaultbrain-ignore").touch()
    assert not identify(by_config).captures
    assert not identify(by_file).captures


def test_stacks_come_from_manifests_up_to_the_root(tmp_path):
    root = repository(tmp_path / "a")
    (root / "web").mkdir()
    for name in ["Cargo.toml", "web/package.json", "web/App.csproj"]:
        (root / name).touch()
    assert identify(root).stacks == ["rust"]
    assert identify(root / "web").stacks == ["csharp", "javascript", "rust"]


def test_a_project_goes_to_its_own_vault_before_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    shop = repository(tmp_path / "shop", "git@github.com:acme/shop.git")
    assert connected_vault(shop) is None
    set_project_vault(DEFAULT_ROUTE, tmp_path / "solo")
    set_project_vault("https://github.com/acme/shop", tmp_path / "téam = 1")
    assert connected_vault(shop) == str(tmp_path / "téam = 1")
    assert connected_vault(tmp_path) == str(tmp_path / "solo")
    set_project_vault(SHOP, None)
    assert connected_vault(shop) == str(tmp_path / "solo")
    with pytest.raises(VaultError, match="line break"):
        set_project_vault("a\n*", tmp_path)


def test_settings_hold_in_a_repository_that_another_user_owns(tmp_path, monkeypatch):
    folder = repository(tmp_path / "a", "git@github.com:acme/shop.git")
    git(folder, "config", "vaultbrain.capture", "false")
    wrapper = tmp_path / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec "{shutil.which("git")}" "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(wrapper.parent))
    assert (identify(folder).name, identify(folder).captures) == (SHOP, False)


def test_without_git_a_checkout_keeps_its_name_and_captures_nothing(tmp_path, monkeypatch):
    folder = repository(tmp_path / "a", "git@github.com:acme/shop.git")
    assert identify(folder, afresh=True).captures
    git(folder, "config", "user.name", "Changed")
    with monkeypatch.context() as patched:
        patched.setenv("PATH", "")
        assert (identify(folder).name, identify(folder).captures) == (SHOP, False)
    assert identify(folder).captures
