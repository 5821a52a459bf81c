"""Gitea."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar
from urllib.parse import quote

from vaultbrain.review.forges.base import Forge

BOT_NAME = re.compile(r"(^|[-_.])bot$", re.IGNORECASE)


class Gitea(Forge):
    api_path = "/api/v1"
    probe_path = "/version"
    headers: ClassVar[Mapping[str, str]] = {"Accept": "application/json"}
    page_size: ClassVar[Mapping[str, int]] = {"limit": 50}

    @classmethod
    def token_variables(cls, api_host: str) -> list[str]:
        return ["GITEA_TOKEN"]

    def _pulls_of_branch(self, branch: str, base: str) -> list[Any]:
        # The list's `head` filter is silently ignored, so ask by base and head.
        return self._one_or_none(f"{self._root}/pulls/{quote(base, safe='')}/{quote(branch)}")

    def _pulls_of_commit(self, commit: str) -> list[Any]:
        return self._one_or_none(f"{self._root}/commits/{commit}/pull")

    def _is_bot(self, user: Mapping[str, Any]) -> bool:
        # Gitea does not mark bots. Its built-in accounts have negative ids.
        return bool(user["id"] < 0 or BOT_NAME.search(user["login"]))

    def _was_pushed(self, pull: Mapping[str, Any]) -> bool:
        # Gitea leaves such a pull request open, and a fast-forward is one of its merge methods.
        return False
