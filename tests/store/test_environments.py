import shutil
import subprocess

import pytest

from tests.support.teams import assert_audit_passes
from tests.support.vaults import (
    INSTINCT,
    START,
    ask,
    cli,
    commit,
    edit,
    fields,
    git,
    process,
    teach,
)
from vaultbrain import Vault, VaultBusy


def learn_and_edit(folder, can_commit=True):
    vault = Vault.init(folder)
    teach(vault)
    vault.heartbeat()
    if can_commit:
        edit(vault, INSTINCT, "aliases: []", "aliases: [trait bound]")
        commit(vault, verify=True)
    teach(vault, 5, first=50)
    vault.heartbeat()
    assert (ask(vault).decision, fields(vault)["samples"]) == ("short_circuit", 45)
    assert git(folder, "status", "--porcelain") == ""
    assert_audit_passes(vault)
    return vault


@pytest.fixture(autouse=True)
def fixed_clock(set_clock):
    set_clock(START)


def test_a_path_with_spaces_quotes_and_other_letters(tmp_path):
    learn_and_edit(tmp_path / "Zoë's $vault 知識")


@pytest.mark.parametrize(
    "setting",
    [
        "init.defaultBranch trunk",
        "core.autocrlf true",
        "index.version 4",
        "core.splitIndex true",
        "log.showSignature true",
    ],
)
@pytest.mark.slow
def test_git_settings(tmp_path, setting):
    git(tmp_path, "config", "--global", *setting.split())
    learn_and_edit(tmp_path / "vault")


def test_sha256_objects_are_refused_by_name(tmp_path):
    git(tmp_path, "init", "--object-format=sha256")
    assert "SHA-256" in cli("init", tmp_path).stderr


def test_no_git_identity(tmp_path, home):
    (home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    learn_and_edit(tmp_path, can_commit=False)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_commits_are_signed_when_git_is_set_to(tmp_path, home):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "key"], check=True)
    for key, value in {
        "gpg.format": "ssh",
        "user.signingkey": home / "key",
        "commit.gpgsign": "true",
        "i18n.commitEncoding": "ISO-8859-1",
    }.items():
        git(home, "config", "--global", key, str(value))
    learn_and_edit(tmp_path)
    assert "SSH SIGNATURE" in git(tmp_path, "cat-file", "commit", "HEAD")
    # Our messages are UTF-8, and must not be labelled as anything else.
    assert set(git(tmp_path, "log", "--author=^vaultbrain ", "--format=[%e]").split()) == {"[]"}


def test_inside_another_repositorys_hook(tmp_path, monkeypatch):
    git(tmp_path, "init", "project")
    other = tmp_path / "project/.git"
    with monkeypatch.context() as inherited:
        inherited.setenv("GIT_DIR", str(other))
        inherited.setenv("GIT_INDEX_FILE", str(other / "index"))
        vault = Vault.init(tmp_path / "vault")
        teach(vault)
        vault.heartbeat()
    assert (fields(vault)["samples"], (other / "index").exists()) == (40, False)


def test_the_users_index_lock_is_respected(vault):
    teach(vault)
    (lock := vault.path / ".git/index.lock").write_text("theirs")
    with pytest.raises(VaultBusy, match="Git is using the vault"):
        vault.heartbeat()
    assert lock.read_text() == "theirs"
    lock.unlink()
    assert vault.heartbeat().events == 40


def test_mistakes_get_a_message_and_the_right_status(vault, tmp_path):
    for arguments, status, cause in [
        (["list", "--vault", tmp_path / "none"], 1, "is not a vault"),
        (["list"], 1, "no vault here"),
        (["--vault", vault.path, "show", "nothing"], 1, "no record is called"),
        (["query", "x"], 2, "--agent"),
        (["hartbeat"], 2, "heartbeat"),
    ]:
        done = process(*arguments, cwd=tmp_path)
        assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (
            status,
            True,
            False,
        )


def test_the_enclosing_vault_is_found(vault):
    assert cli("list", "--json", cwd=vault.path / "00_Inbox").stdout == "[]\n"


def test_init_does_not_turn_a_project_into_a_vault(tmp_path):
    git(tmp_path, "init")
    (tmp_path / "package.json").write_text("{}")
    assert "a repository of its own" in cli("init", cwd=tmp_path).stderr
    assert cli("init", "vault", cwd=tmp_path).returncode == 0
