import pytest

from tests.support.certifying import NINE_LINKS, User
from tests.support.gitea import running_gitea
from tests.support.reviews import Curator
from tests.support.shop import BOTCH, FAILING, PASSING
from tests.support.vaults import git, set_policy
from vaultbrain import Vault


def joined(user, url, folder):
    user.ok("join", url, folder)
    return User(Vault.open(folder))


@pytest.mark.slow
def test_a_member_proposes_without_writing_to_main(user, tmp_path):
    set_policy(user.vault, mode="team", projects=["shop"], local_approval=True)
    git(tmp_path, "clone", "--bare", user.vault.path, "shared.git")
    git(user.vault.path, "remote", "add", "origin", tmp_path / "shared.git")
    member = joined(user, tmp_path / "shared.git", tmp_path / "member")
    main = git(tmp_path / "shared.git", "rev-parse", "HEAD")
    steps = member.certify()
    assert (steps["proposal"], git(tmp_path / "shared.git", "rev-parse", "HEAD")) == (None, main)
    assert member.certify()["candidate"] == steps["candidate"]
    user.ok("heartbeat", "--push")
    assert len(user.json("review", "list")) == 1
    user.ok("review", "approve", steps["candidate"])
    user.ok("heartbeat", "--push")
    member.ok("sync")
    assert member.snapshot() == user.snapshot()
    assert member.snapshot()["assertions"][0]["evidence"][0]["id"] == steps["receipt"]
    member.ok("audit")


@pytest.mark.forge
def test_merged_pull_requests_certify_and_a_closed_one_does_not(user, tmp_path, monkeypatch):
    monkeypatch.delenv("VAULTBRAIN_NOW")  # The forge dates a merge by the real clock.
    with running_gitea() as gitea:
        forge = gitea.new_repository()
        curator = Curator(user.vault, forge, monkeypatch)
        forge.protect("main")
        member = joined(user, forge.url("outsider"), tmp_path / "member")
        candidates = [
            member.certify(PASSING)["candidate"],
            member.certify(FAILING, "Leave the tax out")["candidate"],
            member.proposed(member.act(BOTCH, "release-6"), strategy="Deploy on Friday"),
            member.proposed(member.act()),
        ]
        declined = member.certify(PASSING, "Trust to luck")["candidate"]
        curator.curate()
        pulls = forge.pulls()
        assert len(pulls) == 5
        for pull in pulls:
            assert "persist_advisory_experiential_assertion_only" in pull["body"]
            (forge.close if "Trust to luck" in pull["body"] else forge.merge)(pull["number"])
        curator.curate()
        member.ok("sync")
        states = [member.json("why", candidate)["state"] for candidate in [*candidates, declined]]
        success, failure = "certified_success", "certified_failure"
        assert states == [success, failure, failure, success, "declined"]
        assert len(member.listed()) == 4
        assert member.snapshot() == user.snapshot()
        for assertion in member.listed():
            links = member.links(assertion)
            assert [name for name, link in links.items() if link["commit"]] == NINE_LINKS
            assert "reviewer approved by merging pull request" in links["approval"]["summary"]
        member.ok("audit", "--online")
