"""GitHub and GitHub Enterprise."""

from collections.abc import Mapping
from typing import Any, ClassVar

from vaultbrain.review.forges.base import Forge
from vaultbrain.review.forges.transport import ForgeError


class GitHub(Forge):
    headers: ClassVar[Mapping[str, str]] = {
        "Accept": "application/vnd.github+json",
        # Later versions drop `merge_commit_sha`.
        "X-GitHub-Api-Version": "2022-11-28",
    }
    page_size: ClassVar[Mapping[str, int]] = {"per_page": 100}

    def _pulls_of_branch(self, branch: str, base: str) -> list[Any]:
        owner = self.repository.partition("/")[0]
        return self._pages(f"{self._root}/pulls", state="all", head=f"{owner}:{branch}", base=base)

    def _pulls_of_commit(self, commit: str) -> list[Any]:
        try:
            return self._pages(f"{self._root}/commits/{commit}/pulls")
        except ForgeError as error:
            if error.status == 422:  # a commit that was never pushed
                return []
            raise

    def _is_bot(self, user: Mapping[str, Any]) -> bool:
        return bool(user["type"] != "User")

    def _was_pushed(self, pull: Mapping[str, Any]) -> bool:
        # All three of GitHub's merge methods make a new commit.
        return bool(pull["merge_commit_sha"] == pull["head"]["sha"])
