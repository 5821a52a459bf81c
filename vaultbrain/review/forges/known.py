"""GitHub and Gitea, which of them a remote has, and the token that may be sent there."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import islice
from typing import ClassVar
from urllib.parse import quote, urlsplit

import httpx

from vaultbrain.errors import VaultError
from vaultbrain.review.forges import Account, ForgeError, Merge, NoToken, split_remote
from vaultbrain.review.forges.base import WRITERS, Fields, Forge, client_for, unreachable

_GH_SECONDS = 20
_MOST_COMMENTS = 5000
_MOST_GITHUB_PULLS = 100  # The summaries of reviews cost a request for each.
_MOST_GITEA_PULLS = 500
_GITEA_BOT = re.compile(r"(^|[-_.])bot$", re.IGNORECASE)
_RULES_ON_COMMITS = {
    "required_signatures": "signed commits",
    "commit_author_email_pattern": "a pattern in the author's address",
    "committer_email_pattern": "a pattern in the committer's address",
    "commit_message_pattern": "a pattern in the commit message",
}


class GitHub(Forge):
    api_path = "/api/v3"
    probe_path = "/meta"
    login_hint = ", or run `gh auth login`"
    merges_by_fast_forward = False  # All three of its methods make a new commit.
    headers: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        # Later versions drop `merge_commit_sha`.
        "X-GitHub-Api-Version": "2022-11-28",
    }
    page_size: ClassVar[Mapping[str, int]] = {"per_page": 100}

    @staticmethod
    def hosted_api(host: str) -> str | None:
        if host in ("github.com", "www.github.com", "ssh.github.com", "api.github.com"):
            return "https://api.github.com"
        return f"https://api.{host.removeprefix('api.')}" if host.endswith(".ghe.com") else None

    @classmethod
    def token_variables(cls, api_host: str) -> list[str]:
        if cls.hosted_api(api_host):
            return ["GH_TOKEN", "GITHUB_TOKEN"]
        return ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]

    @classmethod
    def stored_token(cls, api_host: str) -> str:
        if not (gh := shutil.which("gh")):
            return ""
        host = api_host.removeprefix("api.") if cls.hosted_api(api_host) else api_host
        command = [gh, "auth", "token", "--hostname", host]
        try:
            return subprocess.run(
                command, capture_output=True, text=True, timeout=_GH_SECONDS, check=True
            ).stdout.strip()
        except (OSError, subprocess.SubprocessError):
            return ""

    def _pulls_of_branch(self, branch: str, base: str) -> list[Fields]:
        name = self.transport.repository
        head = f"{name.partition('/')[0]}:{branch}"
        found = list(self._pages("pulls", state="all", head=head, base=base))
        # If that request found a move, it asked with the former owner's name.
        return found if name == self.transport.repository else self._pulls_of_branch(branch, base)

    def _pulls_of_commit(self, commit: str) -> list[Fields]:
        try:
            return list(self._pages(f"commits/{commit}/pulls"))
        except ForgeError as error:
            if error.status == 422:  # a commit that was never pushed
                return []
            raise

    def _review_comments(self) -> Iterator[Fields]:
        latest = partial(self._pages, sort="updated", direction="desc")
        yield from islice(latest("pulls/comments"), _MOST_COMMENTS)
        yield from islice(latest("issues/comments"), _MOST_COMMENTS)
        for pull in islice(latest("pulls", state="all"), _MOST_GITHUB_PULLS):
            yield from self._pages(f"pulls/{pull['number']}/reviews")

    def _is_bot(self, user: Fields) -> bool:
        return bool(user["type"] != "User")

    def obstacles(self, base: str) -> list[str]:
        try:
            kinds = {r.get("type") for r in self._pages(f"rules/branches/{quote(base, safe='')}")}
        except ForgeError:  # Not every plan or server has rulesets.
            return []
        return [name for kind, name in _RULES_ON_COMMITS.items() if kind in kinds]


class Gitea(Forge):
    """Some of its lists have no pages, and some have pages but no Link header to say so."""

    api_path = "/api/v1"
    probe_path = "/version"
    merges_by_fast_forward = True
    headers: ClassVar[Mapping[str, str]] = {"Accept": "application/json"}
    page_size: ClassVar[Mapping[str, int]] = {"limit": 50}

    @classmethod
    def token_variables(cls, api_host: str) -> list[str]:
        return ["GITEA_TOKEN"]

    def _pulls_of_branch(self, branch: str, base: str) -> list[Fields]:
        # The list's `head` filter is silently ignored, so ask by base and head.
        return self._one_or_none(f"pulls/{quote(base, safe='')}/{quote(branch)}")

    def _pulls_of_commit(self, commit: str) -> list[Fields]:
        return self._one_or_none(f"commits/{commit}/pull")

    def _review_comments(self) -> Iterator[Fields]:
        latest = self._pages("pulls", state="all", sort="recentupdate")
        for pull in islice(latest, _MOST_GITEA_PULLS):
            if pull["comments"]:
                yield from self._unpaged(f"issues/{pull['number']}/comments")
            path = f"pulls/{pull['number']}/reviews"
            for review in self._pages(path, until_empty=True):
                yield review
                if review["comments_count"] and review["state"] != "PENDING":
                    yield from self._unpaged(f"{path}/{review['id']}/comments")

    def _is_bot(self, user: Fields) -> bool:
        # Gitea does not mark bots. Its built-in accounts have negative ids.
        return bool(user["id"] < 0 or _GITEA_BOT.search(user["login"]))

    def base_before(self, merge: Merge) -> str | None:
        """From the activity feed, which shows a merge as a push by the merger.

        The pull request's own lists cannot be relied on. A background task keeps them, and if it
        runs during the merge they stay empty, or lack the last push, for good.
        """
        wanted = ("commit_repo", f"refs/heads/{merge.base}", merge.merger and merge.merger.id)
        day = merge.at[:10]  # In the server's time zone, as the feed takes it.
        try:
            for entry in self._pages("activities/feeds", until_empty=True, date=day):
                if (entry["op_type"], entry["ref_name"], entry["act_user_id"]) == wanted:
                    compared = json.loads(entry["content"] or "{}").get("CompareURL", "")
                    if moved := re.search(rf"/([0-9a-f]+)\.\.\.{merge.commit}$", compared):
                        return moved[1]
        except ForgeError as error:
            if error.status not in (403, 404):  # Not every server or token has the feed.
                raise
        return None

    def can_write(self, account: Account) -> bool:
        """Gitea names a permission only to an administrator, and leaves out what a team gives."""
        if account.id not in self._assignable:
            return False
        try:
            return account.id not in self._only_reading or super().can_write(account)
        except ForgeError as error:
            if error.status != 403:
                raise
        raise ForgeError(
            f"A team can only read {self.transport.repository}, and Gitea tells only the "
            "organisation's owners who is in it. Put the token of one in VAULTBRAIN_TOKEN."
        )

    @cached_property
    def _assignable(self) -> set[int]:
        """Those who can write, and the members of any team that can read pull requests."""
        return {user["id"] for user in self._unpaged("assignees")}

    @cached_property
    def _only_reading(self) -> set[int]:
        """Those who are in a team that can only read, and in none that can write."""
        try:
            teams = self._unpaged("teams")
        except ForgeError as error:
            if error.status != 405:  # The owner is no organisation.
                raise
            return set()
        writing = [team for team in teams if _permission(team) in WRITERS]
        return set() if writing == teams else self._members(teams) - self._members(writing)

    def _members(self, teams: list[Fields]) -> set[int]:
        paths = (f"/teams/{team['id']}/members" for team in teams)
        return {user["id"] for path in paths for user in self._pages(path, until_empty=True)}

    def _unpaged(self, path: str) -> list[Fields]:
        return self.transport.page(path)[0]


def _permission(team: Fields) -> object:
    return (team["units_map"] or {}).get("repo.code", team["permission"])


# In the order in which an unknown host is asked what it is.
FORGES: dict[str, type[Forge]] = {"gitea": Gitea, "github": GitHub}


def connect(remote_url: str, kind: str = "auto", api_url: str | None = None) -> Forge | None:
    """The forge behind a remote, or None if it has none that is supported."""
    if kind not in (*FORGES, "auto", "none"):
        raise VaultError(f"{kind!r} is not a known forge; the forges are {', '.join(FORGES)}")
    site, repository = split_remote(remote_url)
    job_api = os.environ.get("GITHUB_API_URL", "")
    # An SSH address says nothing of the web server's port or folder.
    is_ssh = not remote_url.startswith("http")
    if site and is_ssh and urlsplit(job_api).hostname == urlsplit(site).hostname:
        api_url = api_url or job_api
    api_url = api_url or (site and find_api(site, kind))
    if not api_url or kind == "none":
        return None
    if not _is_web_address(api_url := api_url.rstrip("/")):
        cure = "Set `forge_api_url` in vaultbrain.yaml to one such as https://HOST/api/v1."
        raise ForgeError(f"The forge's API address is not a web address. {cure}")
    kind = _kind_at(api_url) if kind == "auto" else kind
    return FORGES[kind](api_url, find_token(kind, api_url), repository)


def find_api(site: str, kind: str) -> str | None:
    if kind == "none":
        return None
    for forge in FORGES.values():
        if hosted := forge.hosted_api(urlsplit(site).hostname or ""):
            return hosted
    job_api = os.environ.get("GITHUB_API_URL", "")
    if urlsplit(job_api).netloc == urlsplit(site).netloc:
        return job_api
    found = _probe(site) if kind == "auto" else kind
    return found and site + FORGES[found].api_path


def find_token(kind: str, api_url: str) -> str:
    """A token meant for this host: one for github.com is never sent to another."""
    host, forge = urlsplit(api_url).netloc, FORGES[kind]
    names = ["VAULTBRAIN_TOKEN", *forge.token_variables(host)]
    if host == urlsplit(os.environ.get("GITHUB_API_URL", "")).netloc:
        names += [name for name in ("GH_TOKEN", "GITHUB_TOKEN") if name not in names]
    token = next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")
    if not (token := token or forge.stored_token(host)):
        raise NoToken(f"No token for {host}. Set {' or '.join(names)}{forge.login_hint}.")
    if not re.fullmatch(r"[!-~]+", token):
        raise ForgeError(f"The token for {host} holds a space or an odd character. Copy it again.")
    return token


def _is_web_address(url: str) -> bool:
    try:
        return urlsplit(url).scheme in ("http", "https") and bool(httpx.URL(url).host)
    except (ValueError, httpx.InvalidURL):
        return False


def _kind_at(api_url: str) -> str:
    for kind, forge in FORGES.items():
        if api_url.endswith(forge.api_path):
            return kind
    if not re.search(r"/api/v\d+$", api_url):
        return "github"  # The only one whose API has no fixed path, as behind a proxy.
    cure = f"Beside `forge_api_url` in vaultbrain.yaml, set `forge` to {' or '.join(FORGES)}."
    raise ForgeError(f"Cannot tell which forge is at {urlsplit(api_url).hostname}. {cure}")


def _probe(site: str) -> str | None:
    """Tell a self-hosted Gitea from GitHub Enterprise. No token is sent."""
    for kind, forge in FORGES.items():
        try:
            with client_for(site) as client:
                response = client.get(forge.api_path + forge.probe_path)
        except httpx.HTTPError as error:
            raise ForgeError(
                f"{unreachable(site, error)} In vaultbrain.yaml, set `forge_api_url` if the API is "
                "elsewhere, or `forge: none` if this remote has no forge."
            ) from None
        if response.is_server_error or response.status_code == 429:
            raise ForgeError(f"{site} answered {response.status_code}. The next run tries again.")
        is_json = "json" in response.headers.get("content-type", "")
        if is_json and response.status_code in (200, 401, 403):
            return kind
    return None
