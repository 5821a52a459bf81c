"""A checkout's rules follow it, or its user is told where they are."""

import json
import shlex
import shutil
import subprocess
import uuid

import pytest

from tests.support.desk import PROJECT, denial, told_model
from tests.support.quick_session import QuickSession
from tests.support.teams import Team
from tests.support.vaults import cli, cli_json, git
from vaultbrain import Vault
from vaultbrain.store import local_state, projects
from vaultbrain.store.checkouts import local_name
from vaultbrain.store.location import set_project_vault
from vaultbrain.store.projects import identify

PNPM = "Use pnpm, not npm"


def repository(folder, remote=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def teach(folder, *options, text=PNPM):
    return cli_json("rules", "add", text, *options, cwd=folder)


def start(folder):
    """Whether a new session there is given the rule, and what its user is told."""
    answer = QuickSession(folder, uuid.uuid4().hex).start()
    return PNPM in told_model(answer), answer.get("systemMessage", "")


def run_cure(notice, folder):
    done = cli(*shlex.split(notice.rpartition("run: ")[2])[1:], cwd=folder)
    assert done.returncode == 0, done.stderr


def follows_the_cure(folder):
    given, notice = start(folder)
    assert not given
    assert notice.rpartition("run: ")[2] in cli("project", "show", cwd=folder).stderr
    run_cure(notice, folder)
    return start(folder) == (True, "")


def forget_checkouts():
    local_state.erase(local_state.rows("checkout"))


def test_rules_follow_a_move_a_first_remote_and_a_fork(desk, tmp_path):
    teach(repository(tmp_path / "draft"))
    folder = (tmp_path / "draft").rename(tmp_path / "blog")
    assert start(folder) == (True, "")
    git(folder, "remote", "add", "origin", "git@example.test:dev/site.git")
    assert start(folder) == (True, "")
    run_cure(cli("project", "show", cwd=folder).stdout, folder)
    assert start(repository(tmp_path / "again", "https://example.test/dev/site")) == (True, "")

    teach(desk.project)
    desk.git("remote", "rename", "origin", "upstream")
    desk.git("remote", "add", "origin", "git@github.com:me/fork.git")
    assert start(desk.project) == (True, "")


def test_a_remote_that_points_elsewhere_is_asked_about(desk, tmp_path):
    with Vault.init(tmp_path / "own") as own:
        set_project_vault(PROJECT, own.path)
    teach(desk.project)
    cli_json("heartbeat", cwd=desk.project)
    desk.git("remote", "set-url", "origin", "git@github.com:other/store.git")
    assert PROJECT in cli("doctor", cwd=desk.project).stdout
    assert follows_the_cure(desk.project)
    assert "already" in desk.run("project", "join", PROJECT)
    assert "knows no project" in desk.run("project", "join", "nothing", code=1)
    assert PNPM in desk.run("context")
    desk.run("audit")


def test_a_new_project_in_an_old_place_inherits_nothing(desk, tmp_path):
    teach(desk.project)
    desk.git("remote", "remove", "origin")
    assert start(desk.project) == (True, "")
    desk.git("remote", "add", "origin", "git@github.com:me/made-from-it.git")
    assert not start(desk.project)[0]

    teach(folder := repository(tmp_path / "scratch"))
    shutil.rmtree(folder)
    assert not start(repository(folder, "git@github.com:me/unrelated.git"))[0]


def test_a_hook_does_not_wait_for_a_large_vault_to_name_the_project(desk, monkeypatch):
    teach(desk.project, "--project", local := local_name(str(desk.project)))
    monkeypatch.setattr(projects, "_SMALL_BYTES", 0)
    assert identify(desk.project, afresh=True, hurried=True).name == PROJECT
    assert identify(desk.project, afresh=True).name == local
    assert identify(desk.project, afresh=True, hurried=True).name == local


def test_the_question_is_not_asked_for_ever(desk):
    teach(desk.project)
    desk.git("remote", "set-url", "origin", "git@github.com:other/store.git")
    assert [bool(start(desk.project)[1]) for _ in range(4)] == [True, True, True, False]
    assert json.loads(desk.run("project", "show", "--json"))["may_also_be"] == [PROJECT]
    desk.git("config", "vaultbrain.project", "github.com/other/store")
    assert json.loads(desk.run("project", "show", "--json"))["may_also_be"] == []


@pytest.mark.parametrize("moved_to", ["renamed", "elsewhere/draft"])
def test_a_move_that_this_machine_did_not_see_is_asked_about(desk, tmp_path, moved_to):
    teach(repository(tmp_path / "draft"))
    assert start(repository(tmp_path / "twin/draft")) == (False, "")
    forget_checkouts()
    (tmp_path / "elsewhere").mkdir()
    assert follows_the_cure((tmp_path / "draft").rename(tmp_path / moved_to))


def test_a_team_member_joins_their_own_clone(desk, tmp_path):
    Team(tmp_path, [PROJECT]).member("one")
    teach(desk.project)
    desk.git("remote", "set-url", "origin", "git@github.com:other/store.git")
    assert follows_the_cure(desk.project)
    assert git(tmp_path / "one", "status", "--porcelain", "--branch").count("ahead") == 0


@pytest.mark.parametrize(
    ("url", "older_name"),
    [
        ("git@github.com-work:acme/shop.git", "github.com-work/acme/shop"),
        ("work:acme/shop.git", "work:acme/shop.git"),
        ("ssh://git@work/acme/shop", "work/acme/shop"),
        ("gh:acme/shop", "gh:acme/shop"),
    ],
)
def test_aliases_are_resolved_and_older_names_kept(desk, tmp_path, url, older_name):
    (desk.home / ".ssh").mkdir()
    (desk.home / ".ssh/config").write_text(
        "Host other\n HostName a.test\nMatch all\nInclude more*\n"
    )
    (desk.home / ".ssh/more").write_text("host work *-work # mine\r\n\tHostname=github.com\r\n")
    git(tmp_path, "config", "--global", "url.git@work:.insteadOf", "gh:")
    assert identify(seen_early := repository(tmp_path / "early", url)).name == PROJECT
    teach(tmp_path, "--project", older_name)
    assert start(folder := repository(tmp_path / "clone", url)) == (True, "")
    assert older_name in start(seen_early)[1]
    teach(desk.project, text="Sort imports")
    assert follows_the_cure(folder)


def test_a_clone_by_the_full_url_keeps_rules_stored_under_a_shorthand(desk, tmp_path):
    git(tmp_path, "config", "--global", "url.git@github.com:.insteadOf", "gh:")
    teach(tmp_path, "--project", "gh:acme/shop")
    assert start(repository(tmp_path / "clone", "git@github.com:acme/shop")) == (True, "")


def test_a_mirror_does_not_rename_a_project(desk):
    desk.git("config", "url.https://mirror.example.test/gh/.insteadOf", "git@github.com:")
    assert identify(desk.project).name == PROJECT


def test_git_resolves_its_own_configuration_once(desk, monkeypatch):
    condition = f"includeIf.gitdir:{desk.project}/.path"
    git(desk.home, "config", "--global", condition, "work.config")
    assert identify(desk.project).captures
    with monkeypatch.context() as patched:
        patched.setattr(subprocess, "run", None)
        assert identify(desk.project).name == PROJECT
    (desk.home / "work.config").write_text("[vaultbrain]\n\tcapture = off\n")
    assert not identify(desk.project).captures
    assert identify(desk.home).captures


def test_a_submodule_is_part_of_its_superproject_until_it_has_rules(desk, tmp_path):
    library = repository(tmp_path / "library", "git@github.com:acme/library.git")
    git(library, "commit", "--allow-empty", "-m", "Start")
    desk.git("-c", "protocol.file.allow=always", "submodule", "add", str(library), "vendor/lib")
    inside = desk.project / "vendor/lib"
    teach(desk.project, "--guard")
    assert start(inside) == (True, "")
    assert not start(repository(desk.project / "nested"))[0]

    teach(library, text="Sort imports")
    assert identify(inside, afresh=True).name == "github.com/acme/library"
    agent = QuickSession(desk.project)
    agent.start()
    agent.folder = inside
    assert PNPM in agent.stopped("npm install")


def test_a_folder_outside_git_keeps_its_sub_folders(desk, tmp_path):
    deep = tmp_path / "notes/src/deep"
    deep.mkdir(parents=True)
    (tmp_path / "other").mkdir()
    assert start(deep) == (False, "")
    teach(tmp_path / "notes")
    assert start(deep) == (True, "")
    assert start(tmp_path / "other") == (False, "")
    (tmp_path / "notes/.vaultbrain-ignore").touch()
    assert not identify(deep).captures
    teach(tmp_path, "--project", local_name(str(deep)), text="Sort imports")
    assert identify(deep, afresh=True).root == str(deep)


def test_folders_under_a_dotfiles_repository_are_not_one_project(desk):
    one, two, tracked = (desk.home / name for name in ("one", "two", ".vim"))
    for folder in (one, two, tracked):
        folder.mkdir()
    (tracked / "vimrc").touch()
    git(repository(desk.home, "git@github.com:me/dotfiles.git"), "add", ".vim")
    teach(one)
    assert [start(folder)[0] for folder in (one, two, desk.home)] == [True, False, False]
    assert identify(tracked).name == identify(desk.home).name == "github.com/me/dotfiles"


@pytest.mark.parametrize("way", ["shell", "command", "file"])
def test_a_session_above_the_repository_gets_its_rules_on_entering(desk, tmp_path, way):
    teach(desk.project, "--guard")
    agent = QuickSession(tmp_path)
    answer = agent.start()
    assert PNPM not in told_model(answer)
    assert "my shop" in answer["systemMessage"]
    assert agent.told("ls") == agent.stopped("npm install") == ""
    if way == "shell":
        agent.folder = desk.project
    enter = {
        "shell": lambda: agent.told("ls"),
        "command": lambda: agent.told("cd 'my shop' && ls"),
        "file": lambda: agent.wrote("my shop/a.txt"),
    }[way]
    assert PNPM in enter()
    assert enter() == ""
    assert PNPM in denial(agent.before("Bash", command="cd 'my shop' && npm install"))
    agent.prompt("Use tabs, not spaces.")
    assert {rule["project"] for rule in cli_json("rules", "list", cwd=tmp_path)} == {PROJECT}
