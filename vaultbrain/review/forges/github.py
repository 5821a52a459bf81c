"""GitHub and GitHub Enterprise."""

import shutil
import subprocess
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import ClassVar
from urllib.parse import quote

from vaultbrain.review.forges import ForgeError
from vaultbrain.review.forges.base import TIMEOUT_SECONDS, Fields, Forge

_MOST_COMMENTS = 5000
_MOST_PULLS = 100  # The summaries of reviews cost a request for each.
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
                command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=True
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
        for pull in islice(latest("pulls", state="all"), _MOST_PULLS):
            yield from self._pages(f"pulls/{pull['number']}/reviews")

    def _is_bot(self, user: Fields) -> bool:
        return bool(user["type"] != "User")

    def _was_pushed(self, pull: Fields) -> bool:
        # All three of GitHub's merge methods make a new commit.
        return bool(pull["merge_commit_sha"] == pull["head"]["sha"])

    def obstacles(self, base: str) -> list[str]:
        try:
            kinds = {r.get("type") for r in self._pages(f"rules/branches/{quote(base, safe='')}")}
        except ForgeError:  # Not every plan or server has rulesets.
            return []
        return [name for kind, name in _RULES_ON_COMMITS.items() if kind in kinds]
