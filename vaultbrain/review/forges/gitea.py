"""Gitea."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import ClassVar
from urllib.parse import quote

from vaultbrain.review.forges import Account, ForgeError
from vaultbrain.review.forges.base import WRITERS, Fields, Forge

_BOT_NAME = re.compile(r"(^|[-_.])bot$", re.IGNORECASE)
_MOST_PULLS = 500


class Gitea(Forge):
    """Some of its lists have no pages, and some have pages but no Link header to say so."""

    api_path = "/api/v1"
    probe_path = "/version"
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
        for pull in islice(self._pages("pulls", state="all", sort="recentupdate"), _MOST_PULLS):
            if pull["comments"]:
                yield from self._unpaged(f"issues/{pull['number']}/comments")
            path = f"pulls/{pull['number']}/reviews"
            for review in self._pages(path, until_empty=True):
                yield review
                if review["comments_count"] and review["state"] != "PENDING":
                    yield from self._unpaged(f"{path}/{review['id']}/comments")

    def _is_bot(self, user: Fields) -> bool:
        # Gitea does not mark bots. Its built-in accounts have negative ids.
        return bool(user["id"] < 0 or _BOT_NAME.search(user["login"]))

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
