"""What files were before anyone edited them, so that undoing a bad commit is not itself refused.

This reads history, and so is asked only about an edit that would otherwise be a fault.
"""

from functools import cached_property

from vaultbrain.records import layout
from vaultbrain.store.tree import Tree


class Baseline:
    def __init__(self, before: Tree) -> None:
        self._before = before

    def curated(self, path: str) -> bytes | None:
        """Return the file as the last run left it."""
        return self._last_run.read(path)

    def original(self, path: str) -> bytes | None:
        """Return the file as it was first committed."""
        added = self._additions(path)
        return Tree(self._before.repo, added[-1]).read(path) if added else None

    @cached_property
    def _last_run(self) -> Tree:
        return Tree(self._before.repo, next(iter(self._additions(layout.RUNS, "-1")), ""))

    def _additions(self, path: str, *options: str) -> list[str]:
        if not (commit := self._before.commit):
            return []
        asked = ["--no-show-signature", "--no-renames", "--diff-filter=A", "--format=%H", *options]
        return self._before.repo.text("log", *asked, commit, "--", path).split()
