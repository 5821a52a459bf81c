"""The library's front door. Heavy modules load when a method first needs them."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from vaultbrain.errors import InvalidInput
from vaultbrain.instincts.counts import Live
from vaultbrain.instincts.query import query
from vaultbrain.records import clock
from vaultbrain.store.location import open_location
from vaultbrain.store.projects import find_vault
from vaultbrain.store.reader import Reader, capture_events

if TYPE_CHECKING:
    from vaultbrain.curation.heartbeat import Report
    from vaultbrain.instincts.query import Answer


class Vault:
    """A Git repository of what agents have learned. Threads and processes may share one."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._location = open_location(find_vault(path))
        self._lock = threading.RLock()
        self._reader: Reader | None = None
        self._live: Live | None = None

    @classmethod
    def init(cls, path: str | os.PathLike[str], *, team: bool = False) -> Self:
        """Make a vault, or adopt the Olympus vault at `path`. An existing vault is opened."""
        from vaultbrain.curation.init import create

        create(os.path.expanduser(path), clock.current(), team=team)
        return cls(path)

    @classmethod
    def open(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """With no `path`: `VAULTBRAIN_VAULT`, else the enclosing vault, else the connected one."""
        return cls(path)

    @property
    def path(self) -> Path:
        return Path(self._location.root)

    def capture(self, event: Mapping[str, Any]) -> str | None:
        """Record an event and return its id, or None if the policy leaves its project out."""
        with self._reading() as reader:
            taken = capture_events(reader, [dict(event) if isinstance(event, Mapping) else event])
        return str(taken[0]["id"]) if taken else None

    def query(
        self,
        task: str,
        agent: str,
        project: str | None = None,
        stacks: Iterable[str] | None = None,
        now: datetime | None = None,
    ) -> Answer:
        """Ask who should do a task. Uncurated events count already."""
        with self._reading(now) as reader:
            self._live = self._live or Live(reader)
            self._live.catch_up()
            return query(self._live, task, agent, project, stacks or (), for_agent=False)

    def context(
        self,
        project: str,
        *,
        task: str | None = None,
        stacks: Iterable[str] = (),
        path: str | None = None,
        now: datetime | None = None,
    ) -> dict[str, Any]:
        """Return what an agent is given in a project, as `vaultbrain context --json` prints it."""
        from vaultbrain.curation.context import build_context, checkout_of

        with self._reading(now) as reader:
            root = checkout_of(reader, _named(project))
            given = build_context(reader, project, _keywords(stacks), task, root=root, path=path)
            return given.as_json()

    def add_rule(
        self,
        text: str,
        project: str,
        *,
        paths: Iterable[str] = (),
        check: Mapping[str, str | list[str]] | None = None,
        guard: bool = False,
        personal: bool = False,
        now: datetime | None = None,
    ) -> dict[str, Any]:
        """State a rule, as `vaultbrain rules add` does, and return it as it then stands."""
        from vaultbrain.checks.kinds import validated
        from vaultbrain.records.rule import shown
        from vaultbrain.rules.intake import Intake, add_rule, words_of

        with self._reading(now) as reader:
            change, rule = add_rule(
                Intake(reader, _named(project), personal),
                words_of(text, ()) | {"paths": _listed(paths)},
                check=None if check is None else validated(dict(check)),
                guard=guard or None,
            )
        return {**shown(rule), "change": change.kind if change else "none"}

    def heartbeat(
        self, now: datetime | None = None, *, dry_run: bool = False, force: bool = False
    ) -> Report:
        """Curate what is new, a commit per stage. `force` lets it archive much of the vault."""
        from vaultbrain.curation.heartbeat import Options, heartbeat

        return heartbeat(self._location, Options(clock.current(now), dry_run, force))

    def stats(self, now: datetime | None = None) -> dict[str, Any]:
        """Return what `vaultbrain stats --json` prints."""
        from vaultbrain.dashboard.stats import stats

        with self._reading(now) as reader:
            return stats(reader)

    def snapshot(
        self,
        *,
        domain: str,
        situation: str,
        subsystem: str = "general",
        actor: str | None = None,
        limit: int | None = None,
        now: datetime | None = None,
    ) -> dict[str, Any]:
        """Return the certified experience of one exact scope."""
        from vaultbrain.experience import archive, snapshots

        scope = archive.exact_scope(domain, situation, subsystem, actor)
        with self._reading(now) as reader:
            return snapshots.snapshot(reader, scope, limit)

    def attach(self, plan: Mapping[str, Any], snapshot: Mapping[str, Any] | str) -> dict[str, Any]:
        """Return a new plan that holds a snapshot, or the snapshot with that id, as advice."""
        from vaultbrain.experience import plans, snapshots

        with self._reading() as reader:
            return plans.attached(plan, snapshots.as_recorded(reader, snapshot))

    def close(self) -> None:
        """Let go of the cache's file. The vault opens it again if it is used."""
        with self._lock:
            if self._reader:
                self._reader.cache.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Vault({self._location.root!r})"

    @contextmanager
    def _reading(self, now: datetime | None = None) -> Iterator[Reader]:
        with self._lock:
            if self._reader:
                self._reader.refresh(now)
            else:
                self._reader = Reader(self._location.root, now)
            yield self._reader


def _named(project: str) -> str:
    if not project.strip():
        raise InvalidInput("the project is blank; give its name or its remote's URL")
    return project


def _listed(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _keywords(given: Iterable[str]) -> list[str]:
    return [name.strip().lower() for name in _listed(given)]
