from datetime import timedelta
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from tests.support.reviews import Curator, is_promoted, proposals, refusals, succeed
from tests.support.vaults import START, cli, cli_json, git, set_policy
from vaultbrain.review.forges import base
from vaultbrain.review.forges.known import GitHub


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(base, "_backoff", lambda _: 0)


@pytest.fixture
def proxy(tmp_path_factory):
    """The address of a web server that has no page."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("empty"))
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_forge_that_is_down_loses_nothing(vault, github, monkeypatch):
    github.is_down = True
    team = Curator(vault, github, monkeypatch).ask(fails=True)
    assert github.pulls() == []
    assert cli("review", "open", vault=vault).returncode == 1
    github.is_down = False
    [opened] = cli_json("review", "open", vault=vault)
    assert opened == {"id": team.id, "url": github.pulls()[0]["html_url"]}
    github.merge(1)
    github.is_down = True
    assert "stays pending" in team.curate(fails=True).stderr
    assert (team.case()["state"], is_promoted(vault)) == ("open", False)
    github.is_down = False
    assert "Promote " in succeed("review", "settle", vault=vault).stdout
    assert is_promoted(vault)


def test_a_proxy_that_answers_404_for_its_forge_refuses_nothing(vault, github, monkeypatch, proxy):
    team = Curator(vault, github, monkeypatch).ask()
    github.merge(1)
    git(vault.path, "pull", "--ff-only")
    set_policy(vault, forge_api_url="")
    git(vault.path, "remote", "set-url", "origin", f"{proxy}/team/vault.git")
    assert "stays pending" in " ".join(vault.heartbeat().warnings)
    assert team.case()["state"] == "open"
    set_policy(vault, forge_api_url=github.api_url)
    git(vault.path, "remote", "set-url", "origin", github.url())
    team.curate()
    assert is_promoted(vault)


def test_replies_that_nothing_reads_may_have_any_shape(github_team, monkeypatch):
    github, answer = github_team.forge, github_team.forge.answer

    def with_bare_replies(method, *request):
        status, reply = answer(method, *request)
        return status, reply if method == "GET" else "done"

    monkeypatch.setattr(github, "answer", with_bare_replies)
    succeed("review", "decline", github_team.id, vault=github_team.vault)
    github_team.curate()
    assert (github.pulls()[0]["state"], len(github.comments(1))) == ("closed", 1)


def test_a_branch_left_without_its_pull_request_gets_one(vault, github, monkeypatch):
    message = "GitHub Actions is not permitted to create or approve pull requests."
    github.faults.append(("POST", 403, {}, message))
    team = Curator(vault, github, monkeypatch).ask(fails=True)
    before = git(vault.path, "ls-remote", "origin", team.branch)
    assert (github.pulls(), bool(before)) == ([], True)
    team.curate()
    team.curate()
    assert len(github.pulls()) == 1
    assert git(vault.path, "ls-remote", "origin", team.branch) == before


def test_a_missing_token_leaves_it_pending_and_a_token_is_stored_nowhere(github_team, monkeypatch):
    team = github_team
    team.forge.merge(1)
    monkeypatch.setenv("VAULTBRAIN_TOKEN", "stale-token")
    said = team.curate(fails=True)
    assert "wrong or has expired" in said.stderr
    assert team.case()["state"] == "open"
    monkeypatch.setenv("VAULTBRAIN_TOKEN", team.forge.token)
    team.curate()
    files = b"".join(f.read_bytes() for f in team.vault.path.rglob("*") if f.is_file())
    history = git(team.vault.path, "log", "--all", "-p")
    for token in ("stale-token", team.forge.token):
        assert token not in said.stdout + said.stderr + history
        assert token.encode() not in files


def test_a_push_that_github_shows_as_a_merge_is_refused(github_team):
    team = github_team
    git(team.vault.path, "fetch", "origin", team.branch)
    head = git(team.vault.path, "rev-parse", "FETCH_HEAD")
    git(team.vault.path, "push", "origin", f"{head}:main")
    team.forge.pulls()[0]["head"]["sha"] = head
    team.forge.files[1] = [team.approval]
    team.forge.mark_merged(1, "reviewer", head)
    team.curate()
    assert "pushed straight" in refusals(team.vault)[0]


def test_approvers_may_be_listed_by_id(vault, github, monkeypatch):
    team = Curator(vault, github, monkeypatch, approvers=[12]).ask()
    github.merge(1, who="outsider")
    team.curate()
    assert is_promoted(vault)


def test_online_audit_notices_a_merge_that_the_forge_tells_differently(github_team):
    team = github_team
    team.forge.merge(1)
    team.curate()
    team.forge.mark_merged(1, "outsider", team.forge.pulls()[0]["merge_commit_sha"])
    succeed("audit", vault=team.vault)
    done = cli("audit", "--online", vault=team.vault)
    assert done.returncode == 1
    assert "not merged by the person recorded" in done.stdout + done.stderr


def test_a_member_declines_by_a_request_to_the_curator(github_team):
    team = github_team
    head = git(team.vault.path, "rev-parse", "HEAD")
    done = succeed("review", "decline", team.id, "--reason", "@all closes #1", vault=team.vault)
    assert "vaultbrain sync" in done.stdout
    assert git(team.vault.path, "rev-parse", "HEAD") == head
    team.curate()
    assert team.forge.pulls()[0]["state"] == "closed"
    assert team.forge.comments(1)[0].endswith("declined: `@all closes #1`")
    assert "closes #1" not in git(team.vault.path, "log", "--format=%B")


def test_forgetting_blanks_and_closes_an_open_pull_request(vault, github, monkeypatch):
    team = Curator(vault, github, monkeypatch).ask(task_signature="rotate zanzibar")
    assert "zanzibar" in github.pulls()[0]["body"]
    succeed("forget", "--text", "zanzibar", vault=vault)
    team.curate()
    [pull] = github.pulls()
    assert (pull["state"], "zanzibar" in pull["body"]) == ("closed", False)
    assert git(vault.path, "ls-remote", "origin", team.branch) == ""
    succeed("audit", vault=vault)


def test_a_proposal_that_nobody_was_shown_does_not_expire(vault, github, monkeypatch, set_clock):
    team = Curator(vault, github, monkeypatch)
    monkeypatch.setenv("VAULTBRAIN_TOKEN", "stale-token")
    team.ask(fails=True)
    set_clock(START + timedelta(days=15))
    team.curate(fails=True)
    assert team.case()["state"] == "open"
    monkeypatch.setenv("VAULTBRAIN_TOKEN", github.token)
    team.curate()
    assert [each["state"] for each in proposals(vault)] == ["withdrawn", "open"]
    assert [pull["state"] for pull in github.pulls()] == ["open"]


def test_a_merge_waits_for_a_lagging_api_and_is_explained_with_no_branch(github_team):
    team, [pull] = github_team, github_team.forge.pulls()
    team.forge.deletes_branches, unmerged = True, dict(pull)
    team.forge.merge(1, method="squash")
    merged = dict(pull)
    pull.update(unmerged)
    assert "does not confirm it yet" in team.curate().stderr
    pull.update(merged)
    team.curate()
    assert is_promoted(team.vault)
    assert team.forge.comments(1) == ["Promoted: approved by `reviewer`."]


def test_a_solo_vault_with_no_token_is_only_warned(vault, github, monkeypatch, set_clock):
    team = Curator(vault, github, monkeypatch, mode="solo")
    monkeypatch.delenv("VAULTBRAIN_TOKEN")
    monkeypatch.setattr(GitHub, "stored_token", lambda _: "")
    assert "No token" in team.ask().curate().stderr
    set_clock(START + timedelta(days=15))
    team.curate()
    assert team.case()["state"] == "expired"


def test_a_commit_with_no_author_holds_up_only_its_review(github_team):
    github_team.forge.merge(1, method="rebase")
    github_team.forge.commits[1][0]["commit"]["author"] = None
    assert "stays pending" in github_team.curate(fails=True).stderr
