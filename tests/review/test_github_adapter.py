"""Every request and reply here is checked against GitHub's OpenAPI description."""

import time
from types import SimpleNamespace

import pytest
from jsonschema import ValidationError

from tests.support.github import LOST_REPLY, GitHubServer
from tests.support.openapi import description
from vaultbrain.review.forges import ForgeError, base
from vaultbrain.review.forges.known import GitHub

pytestmark = pytest.mark.forge


@pytest.fixture
def server(tmp_path):
    with GitHubServer(tmp_path, description()) as running:
        yield running


@pytest.fixture
def waits():
    return []


@pytest.fixture
def github(server, waits, monkeypatch):
    github = GitHub(server.api_url, server.token, "owner/vault")
    monkeypatch.setattr(base, "time", SimpleNamespace(sleep=waits.append, time=time.time))
    yield github
    github.transport.close()


def open_one(github):
    return github.open("vaultbrain/review/p-1", "main", "Title", "Body")


def test_the_checker_rejects_what_github_would():
    pulls = "/repos/owner/vault/pulls"
    with pytest.raises(AssertionError, match="takes no"):
        description().check_request("GET", pulls, {"limit": "50"}, None)
    with pytest.raises(ValidationError):
        description().check_request("POST", pulls, {}, {"title": "no head or base"})
    with pytest.raises(AssertionError, match="does not send"):
        description().reply("GET", pulls, 200, [{"merged_by": None}])


def test_open_find_comment_rewrite_and_close(github, server):
    assert github.find("vaultbrain/review/p-1", "main") is None
    pull = open_one(github)
    assert github.find("vaultbrain/review/p-1", "main") == pull
    assert github.merge(pull.number) is None
    github.comment_once(pull.number, "Expired.")
    github.comment_once(pull.number, "Expired.")
    github.edit(pull.number, body="Blank")
    github.edit(pull.number, state="closed")
    assert server.comments(1) == ["Expired."]
    assert server.pulls()[0]["body"] == "Blank"
    closed = github.find("vaultbrain/review/p-1", "main")
    assert (closed.is_open, closed.is_merged) == (False, False)


@pytest.mark.parametrize(("who", "is_bot"), [("reviewer", False), ("merge-bot", True)])
def test_a_merge_is_read_with_every_page_of_its_files(github, server, who, is_bot):
    open_one(github)
    server.files[1] = [f"file-{n}" for n in range(205)]
    server.mark_merged(1, who, "a" * 40)
    merge = github.merge(1)
    assert list(merge.files) == server.files[1]
    assert (merge.merger.is_bot, merge.commit, merge.was_pushed) == (is_bot, "a" * 40, False)
    assert github.merged_with("a" * 40).number == 1
    assert github.merged_with("b" * 40) is None


def test_a_lost_reply_does_not_open_a_second_pull_request(github, server):
    server.faults.append(("POST", LOST_REPLY))
    assert open_one(github).number == 1
    assert [method for method, _ in server.requests] == ["POST", "GET"]


def test_losing_a_race_to_open_finds_the_winner(github, server):
    assert open_one(github) == open_one(github)
    assert len(server.pulls()) == 1


def test_a_failed_post_is_not_repeated(github, server):
    server.faults.append(("POST", 502, {}, "Bad gateway"))
    with pytest.raises(ForgeError, match="502"):
        open_one(github)
    assert [method for method, _ in server.requests].count("POST") == 1


def test_reads_are_retried(github, server, waits):
    server.faults += [("GET", 502, {}, "Bad gateway"), ("GET", LOST_REPLY)]
    assert github.find("branch", "main") is None
    assert waits == [0.5, 1.0]


def test_retry_after_is_honoured(github, server, waits):
    server.faults.append(("POST", 403, {"Retry-After": "7"}, "secondary rate limit"))
    assert open_one(github).is_open
    assert waits == [7]


def test_a_secondary_rate_limit_with_no_header_is_waited_out(github, server, waits):
    server.faults += [("GET", 403, {}, "You have exceeded a secondary rate limit.")] * 3
    with pytest.raises(ForgeError, match="rate limit is used up"):
        github.find("branch", "main")
    assert waits == [60, 60]


def test_a_long_rate_limit_is_reported_not_slept_through(github, server, waits):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3000)}
    server.faults.append(("GET", 403, headers, "API rate limit exceeded"))
    with pytest.raises(ForgeError, match="rate limit is used up"):
        github.find("branch", "main")
    assert waits == []


def test_the_setting_that_blocks_actions_is_named(github, server):
    message = "GitHub Actions is not permitted to create or approve pull requests."
    server.faults.append(("POST", 403, {}, message))
    with pytest.raises(ForgeError, match='Turn on "Allow GitHub Actions to create and approve'):
        open_one(github)


def test_a_token_that_the_server_echoes_stays_out_of_the_error(server):
    github = GitHub(server.api_url, "wrong-secret", "owner/vault")
    with pytest.raises(ForgeError, match="wrong or has expired") as caught:
        github.find("branch", "main")
    assert "wrong-secret" not in str(caught.value)
