import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.teams import assert_audit_passes
from tests.support.vaults import (
    INSTINCT,
    START,
    ask,
    cli,
    cli_json,
    commit,
    dispatch,
    edit,
    fields,
    git,
    ledger_events,
    process,
    set_policy,
    teach,
    write,
)
from vaultbrain import Vault


def test_members_events_meet_at_the_curator(team):
    one, two = team.member("one"), team.member("two")
    teach(one, 20)
    teach(two, 25, first=15)
    team.curate(one, two)
    assert (fields(two)["samples"], ask(one).decision) == (40, "short_circuit")
    assert git(team.remote, "branch") == "* main"
    assert cli_json("sync", vault=one)["events"] == []
    assert_audit_passes(one)


def test_a_dry_run_shows_exactly_what_then_leaves(team):
    one = team.member("one")
    teach(one, 3)
    shown = cli("sync", "--dry-run", vault=one).stdout.splitlines()[:-1]
    assert git(team.remote, "branch") == "* main"
    branch = cli_json("sync", vault=one)["branch"]
    (parcel,) = git(team.remote, "ls-tree", "--name-only", branch).split()
    assert git(team.remote, "show", f"{branch}:{parcel}").splitlines() == shown


def test_events_of_an_unlisted_project_never_leave(team):
    one = team.member("one")
    assert one.capture(dispatch(project="private")) is None
    write(one, "06_Activity_Feed/live.jsonl", json.dumps(dispatch(project="private")) + "\n")
    teach(one, 1, task_signature="delisted meanwhile")
    set_policy(team.curator, projects=["blog"])
    git(team.curator.path, "push")
    assert len(cli_json("sync", vault=one)["set_aside"]) == 2
    team.curate(one)
    assert '"private"' not in team.everything_pushed()
    assert "delisted meanwhile" not in team.everything_pushed()


def test_a_vault_can_share_rules_alone(team):
    set_policy(team.curator, share="rules")
    git(team.curator.path, "push")
    assert team.member("one").capture(dispatch()) is None


def test_words_are_replayed_on_top_of_new_numbers(team):
    one = team.member("one")
    teach(one)
    team.curate(one)
    edit(one, INSTINCT, "samples: 40", "samples: 40 # plenty\nowner: platform")
    commit(one, "Name the owner", verify=True)
    teach(team.curator, 5, first=50)
    team.curate()
    assert cli_json("sync", vault=one)["unpushed_commits"] == 1
    assert "samples: 45 # plenty\nowner: platform" in (one.path / INSTINCT).read_text()
    assert git(one.path, "log", "-1", "--format=%an %s") == "Test Name the owner"
    git(one.path, "push")
    assert_audit_passes(one)


def test_a_clash_of_words_is_reported_and_events_still_travel(team):
    one = team.member("one")
    for vault, title in ((one, "# Mine"), (team.curator, "# Theirs")):
        edit(vault, "README.md", "# A", title)
        commit(vault)
    git(team.curator.path, "push")
    teach(one, 2)
    done = cli("sync", vault=one)
    assert (done.returncode, "README.md was edited both" in done.stderr) == (1, True)
    assert team.curate()["events"] == 2


def test_a_members_own_heartbeat_is_provisional(team):
    one = team.member("one")
    teach(one, 10)
    write(one, "00_Inbox/note.md", "A thought.\n")
    assert cli_json("sync", "--dry-run", vault=one)["unshared_notes"] == ["00_Inbox/note.md"]
    one.heartbeat()
    assert len(cli_json("sync", "--dry-run", vault=one)["events"]) == 11
    teach(team.curator, 5, first=20)
    team.curate()
    team.curate(one)
    assert (fields(one)["samples"], (one.path / "00_Inbox/note.md").exists()) == (15, True)
    assert_audit_passes(one)


def test_a_refused_push_loses_nothing(team):
    one = team.member("one")
    teach(one, 3)
    cli_json("sync", vault=one)
    (hook := team.remote / "hooks/pre-receive").write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    assert "protected" in cli("heartbeat", "--push", vault=team.curator).stderr
    hook.unlink()
    assert team.curate()["events"] == 3


def test_a_stalled_curator_and_a_silent_clone_are_told(team, set_clock):
    one = team.member("one")
    teach(one, 1)
    cli_json("sync", vault=one)
    set_clock(START + timedelta(days=8))
    assert "no sync has finished for 8 days" in cli("doctor", vault=one).stdout
    cli_json("sync", vault=one)
    assert "have waited 8 days" in cli("doctor", vault=one).stdout


def test_two_solo_clones_that_both_curated_agree(vault, tmp_path):
    git(tmp_path, "clone", "--bare", str(vault.path), "remote.git")
    git(vault.path, "remote", "add", "origin", str(tmp_path / "remote.git"))
    laptop = Vault.open(cli_json("join", tmp_path / "remote.git", tmp_path / "laptop")["path"])
    for first, clone in ((0, vault), (50, laptop)):
        teach(clone, 10, first)
        clone.heartbeat()
    for clone in (vault, laptop, vault):
        cli_json("heartbeat", "--push", vault=clone)
    assert fields(vault)["samples"] == fields(laptop)["samples"] == 20
    assert_audit_passes(vault)


def test_joining_what_is_no_vault_leaves_nothing_behind(tmp_path):
    git(tmp_path, "init", "--bare", "empty.git")
    done = cli("join", tmp_path / "empty.git", tmp_path / "clone")
    assert ("holds no vault" in done.stderr, (tmp_path / "clone").exists()) == (True, False)


@pytest.mark.slow
def test_five_clones_syncing_while_two_curators_push(team):
    members = [team.member(f"m{number}") for number in range(5)]
    curators = [team.curator, team.member("rival")]

    def work(vault):
        for turn in range(3):
            if vault in members:
                teach(vault, 10, first=100 * members.index(vault) + 10 * turn)
            done = process(
                *(["sync"] if vault in members else ["heartbeat", "--push"]), "--vault", vault.path
            )
            assert done.returncode == 0, done.stderr

    with ThreadPoolExecutor(7) as pool:
        list(pool.map(work, members + curators))
    team.curate(*members)
    ids = [event["id"] for event in ledger_events(members[0])]
    assert len(ids) == len(set(ids)) == fields(members[0])["samples"] == 150
    assert all(git(member.path, "status", "--porcelain") == "" for member in members)
    assert_audit_passes(members[0])


def test_a_sync_outlasts_a_curator_that_deletes_its_branch_in_mid_push(team):
    one = team.member("one")
    teach(one, 2)
    cli_json("sync", vault=one)
    hook = team.remote / "hooks/update"
    hook.parent.mkdir(exist_ok=True)
    hook.write_bytes(b'#!/bin/sh\n[ -e raced ] || { touch raced; git update-ref -d "$1"; }\n')
    hook.chmod(0o755)
    teach(one, 3, first=2)
    team.curate(one)
    assert (team.remote / "raced").exists()
    assert fields(one)["samples"] == 5


def test_an_outcome_with_no_project_goes_where_its_dispatch_goes(team):
    one = team.member("one")
    one.capture(dispatch(project="private", dispatch_id="hidden"))
    for name in ("hidden", "shared"):
        one.capture({"action": "dispatch_outcome", "dispatch_id": name, "outcome": "failure"})
    assert cli_json("sync", vault=one)["events"] == []
    teach(one, 5)
    one.capture(dispatch(9, dispatch_id="shared"))
    team.curate(one)
    assert (fields(one)["failures"], '"hidden"' in team.everything_pushed()) == (1, False)


def test_the_founders_topic_branch_is_not_taken_for_main(team):
    one = team.member("one")
    teach(one, 3)
    branch = cli_json("sync", vault=one)["branch"]
    git(team.curator.path, "switch", "-c", "topic")
    assert "git switch main" in cli("heartbeat", "--push", vault=team.curator).stderr
    assert git(team.remote, "branch").split() == [branch, "*", "main"]


def test_a_renamed_main_branch_is_followed_and_not_made_again(team):
    one = team.member("one")
    git(team.remote, "branch", "-m", "main", "trunk")
    teach(one, 3)
    assert "git branch -m trunk" in cli("sync", vault=one).stderr
    assert cli("heartbeat", "--push", vault=one).returncode == 1
    git(one.path, "branch", "-m", "trunk")
    assert cli_json("heartbeat", "--push", vault=one)["events"] == 3
    assert git(team.remote, "branch") == "* trunk"


def test_a_feed_is_never_the_first_branch_of_a_remote(team):
    git(team.remote, "update-ref", "-d", "refs/heads/main")
    teach(team.curator, 2)
    assert "git push -u origin main" in cli("sync", vault=team.curator).stderr
    assert git(team.remote, "branch") == ""
    assert team.curate()["events"] == 2


def test_a_curator_holds_back_what_a_sync_would(team):
    one = team.member("one")
    teach(one, 1, task_signature="delisted meanwhile")
    one.heartbeat()
    one.capture({"action": "dispatch_outcome", "dispatch_id": "late", "outcome": "failure"})
    set_policy(team.curator, projects=["blog"])
    git(team.curator.path, "push")
    assert len(cli_json("heartbeat", "--push", vault=one)["set_aside"]) == 1
    assert "delisted meanwhile" not in team.everything_pushed()
    assert '"late"' not in team.everything_pushed()
    one.capture(dispatch(project="blog", dispatch_id="late"))
    assert cli_json("heartbeat", "--push", vault=one)["events"] == 2


def test_nothing_leaves_for_a_remote_with_no_policy(team):
    one = team.member("one")
    git(team.curator.path, "rm", "vaultbrain.yaml")
    commit(team.curator)
    git(team.curator.path, "push")
    write(one, "06_Activity_Feed/live.jsonl", json.dumps(dispatch(project="private")) + "\n")
    assert "has no vaultbrain.yaml" in cli("sync", vault=one).stderr
    assert '"private"' not in team.everything_pushed()


def test_an_edit_to_an_instinct_of_a_dropped_run_passes_audit(team):
    one = team.member("one")
    teach(one)
    one.heartbeat()
    edit(one, INSTINCT, "aliases: []", "aliases: [trait bound]")
    commit(one, verify=True)
    cli_json("sync", vault=one)
    git(one.path, "push")
    team.curate(one)
    assert (fields(one)["aliases"], fields(one)["samples"]) == (["trait bound"], 40)
    assert_audit_passes(one)


def test_a_file_amended_into_a_pull_merge_is_kept(team):
    one = team.member("one")
    write(one, "first.md", "One.\n")
    commit(one)
    teach(team.curator, 1)
    team.curate()
    git(one.path, "pull", "--no-rebase", "--no-commit")
    write(one, "second.md", "Two.\n")
    commit(one, "Merge")
    teach(team.curator, 1, first=1)
    team.curate()
    cli_json("sync", vault=one)
    assert git(one.path, "diff", "--name-only", "origin/main").split() == ["first.md", "second.md"]


def test_an_executable_keeps_its_mode(team):
    one = team.member("one")
    write(one, "tool.sh", "#!/bin/sh\n")
    git(one.path, "add", "--chmod=+x", "tool.sh")
    git(one.path, "commit", "-m", "Add a tool")
    teach(team.curator, 1)
    team.curate()
    assert cli_json("sync", vault=one)["updated"]
    assert git(one.path, "ls-tree", "HEAD", "tool.sh").startswith("100755")


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_an_uncommitted_edit_does_not_undo_a_teammates_change(team, newline):
    one = team.member("one")
    edit(one, "vaultbrain.yaml", "stale_days: 7", "stale_days: 9")
    policy = one.path / "vaultbrain.yaml"
    policy.write_bytes(policy.read_bytes().replace(b"\n", newline))
    set_policy(team.curator, approvers=["bob"], stale_days=8)
    git(team.curator.path, "push")
    cli_json("sync", vault=one)
    diff = git(one.path, "diff", "-U0", "--ignore-cr-at-eol").splitlines()
    assert diff[-2:] == ["-stale_days: 8", "+stale_days: 9"]
    assert "approvers: [bob]" in policy.read_text()


def test_a_branch_with_a_space_of_another_script_stops_nobody(team):
    git(team.remote, "branch", "topic\u3000one", "main")
    one = team.member("one")
    teach(one, 1)
    assert team.curate(one)["events"] == 1


def test_join_finishes_a_try_that_was_cut_short(team):
    git(team.folder, "init", "half")
    git(team.folder / "half", "remote", "add", "origin", str(team.folder / "elsewhere.git"))
    assert cli_json("join", team.remote, team.folder / "half")["projects"] == ["shop"]
