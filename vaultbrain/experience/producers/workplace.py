"""Where a producer runs, and what every receipt says about its run."""

import math
import uuid
from dataclasses import dataclass
from pathlib import Path

import git

from vaultbrain import __version__
from vaultbrain.errors import InvalidInput
from vaultbrain.experience.scope import name
from vaultbrain.records import clock
from vaultbrain.store.projects import identify

_LONGEST_RUN = 7 * 24 * 3600


@dataclass(frozen=True)
class Workplace:
    project: str
    contributor: str
    root: Path
    directory: Path
    seconds: float

    @classmethod
    def at(cls, directory: Path, contributor: str, seconds: float, project: str) -> "Workplace":
        if not (math.isfinite(seconds) and 0 < seconds <= _LONGEST_RUN):
            raise InvalidInput(f"the time limit must be over 0 and at most {_LONGEST_RUN} seconds")
        found = identify(directory)
        named = name("the project", project)
        return cls(named, contributor, Path(found.root), Path(found.directory), seconds)

    def provenance(self) -> dict[str, str]:
        return {"project": self.project, "contributor": self.contributor}

    def begin(self, producer: str) -> dict[str, object]:
        """Return the fields that open a receipt."""
        return {
            **self.provenance(),
            "producer": {"name": producer, "version": __version__},
            "run_id": uuid.uuid4().hex,
            "revision": self._revision(),
            "started_at": stamp_now(),
        }

    def _revision(self) -> str | None:
        """Return the project's commit: None outside Git, or before the first one."""
        try:
            with git.Repo(self.root) as repo:
                return repo.head.commit.hexsha
        except (git.GitError, ValueError):
            return None


def stamp_now() -> str:
    return clock.stamp(clock.current())
