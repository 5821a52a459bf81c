"""What every reader sees: the committed records, and this clone's uncurated events.

With a fresh cache this takes the standard library alone and starts no process, so hooks use it.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from vaultbrain.errors import Problem
from vaultbrain.records import clock
from vaultbrain.records.policy import Policy
from vaultbrain.store import files
from vaultbrain.store.cache import Cache
from vaultbrain.store.location import JOURNAL, Location, open_location

if TYPE_CHECKING:
    from vaultbrain.records.events import Event
    from vaultbrain.store.commits import Tree
    from vaultbrain.store.feed import Uncurated


class Reader:
    policy: Policy
    now: datetime

    def __init__(
        self, vault: str | os.PathLike[str] | Location, now: datetime | None = None
    ) -> None:
        self.location = vault if isinstance(vault, Location) else open_location(vault)
        self.cache = Cache(self.location)
        self.commit: str | None = None
        self.refresh(now)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cache.close()

    def refresh(self, now: datetime | None = None) -> None:
        """Set the clock, and catch up with new commits."""
        self.now = clock.current(now)
        if os.path.exists(self.location.local(JOURNAL)):  # A command is running, or was killed.
            from vaultbrain.store.landing import recover_if_free

            recover_if_free(self.location)
        head = self.location.head()
        self.cache.follow(head)
        if head != self.commit:
            self.commit = head
            self.policy = Policy(**self.cache.meta("policy"))

    @cached_property
    def _uncurated(self) -> Uncurated:
        from vaultbrain.store.feed import Uncurated  # Most hooks read no events.

        return Uncurated(self.location, self.cache)

    @property
    def contributor(self) -> str:
        return self._uncurated.author

    @property
    def policy_problem(self) -> str | None:
        """What is wrong with the policy file. Until it is mended, the last sound one holds."""
        problem: str | None = self.cache.meta("policy problem")
        return problem

    def records(
        self, kind: str, *, name: str | None = None, shelves: Sequence[str] | None = None
    ) -> list[tuple[str, dict[str, Any]]]:
        """Return the path and fields of the readable records of a kind, in path order.

        An instinct's shelf is `seed`, `empirical`, `archived` or `superseded`. A rule's or a
        pattern's is its project, or `*` once promoted.
        """
        query = "SELECT path, fields FROM records WHERE kind = ? AND problem IS NULL"
        values = [kind]
        if name is not None:
            query, values = f"{query} AND id = ?", [*values, name]
        if shelves is not None:
            query += f" AND shelf IN ({','.join('?' * len(shelves))})"
            values += shelves
        return sorted(self.cache.rows(query, values))

    def has(self, kind: str) -> bool:
        return bool(self.cache.rows("SELECT 1 FROM records WHERE kind = ? LIMIT 1", (kind,)))

    def unreadable(self) -> list[Problem]:
        rows = self.cache.rows("SELECT path, problem FROM records WHERE problem IS NOT NULL")
        return [Problem(*problem) for _, problem in sorted(rows)]

    def pending(self, action: str | None = None) -> list[Event]:
        """Return the uncurated events, each once, as they arrived.

        With no `action`, each call returns the same list, grown, until a seal or a commit.
        """
        found = self._uncurated.read(self.commit, self.policy, clock.stamp(self.now))
        return found if action is None else [e for e in found if e["action"] == action]

    @contextmanager
    def tree(self) -> Iterator[Tree]:
        """Open the commit's files. This starts Git, so it is not for hooks."""
        from vaultbrain.store.commits import Tree
        from vaultbrain.store.repo import Repo

        with Repo(self.location) as repo:
            yield Tree(repo, self.commit or "")

    def identified(self, event: Event) -> Event:
        from vaultbrain.records.events import identified

        return identified(event, clock.stamp(self.now), self.contributor)


def capture_events(reader: Reader, batch: Iterable[object]) -> list[Event]:
    """Check, redact, stamp and append events; return those that the policy takes.

    One bad event raises `InvalidInput` before any is written.
    """
    from vaultbrain.store import feed

    checked = [reader.identified(feed.checked(raw)) for raw in batch]
    taken = [e for e in checked if not reader.policy.refusal(e["action"], e.get("project"))]
    if taken:
        files.append_line(reader.location.spool, feed.dump(taken))
    return taken
