"""What the stages of one heartbeat share."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from vaultbrain.errors import VaultError
from vaultbrain.learning.instincts.books import Books
from vaultbrain.learning.instincts.dispatch import Dispatch
from vaultbrain.records import clock, layout
from vaultbrain.records.events import Event
from vaultbrain.records.instinct import Instinct
from vaultbrain.records.note import Note
from vaultbrain.records.policy import Policy
from vaultbrain.store import checkout, commits, ledger, state
from vaultbrain.store.instinct_files import InstinctFiles
from vaultbrain.store.reader import Reader
from vaultbrain.store.tree import Draft


@dataclass
class Run:
    reader: Reader
    """Shows the commit that the run starts from."""
    draft: Draft
    policy: Policy
    now: datetime
    state: state.State
    instincts: InstinctFiles
    offered: list[Event]
    """What waits for the curator, repeats included."""
    force: bool = False

    segments: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    """What intake added to the ledger, in fold order, less what is retracted."""
    notes: list[Note] = field(default_factory=list)
    """The inbox notes that are new or changed."""
    retracted: bool = False
    """Whether this run took in a retraction, so that numbers must be folded afresh."""
    forgotten: list[Event] = field(default_factory=list)
    """The events whose text this run blanked, as they were."""
    relearn: set[str] = field(default_factory=set)
    """The agents whose triggers must be mined even with no new dispatch."""
    credits: defaultdict[tuple[str, str], list[Dispatch]] = field(
        default_factory=lambda: defaultdict(list)
    )
    decisions: dict[str, Any] = field(default_factory=dict)
    """Goes into the manifest. No free text."""
    warnings: list[str] = field(default_factory=list)
    _texts: dict[str, Event] = field(default_factory=dict)

    @property
    def books(self) -> Books:
        return self.state.books

    @cached_property
    def windows(self) -> defaultdict[str, list[Dispatch]]:
        return state.windows(self.books, self.policy)

    @cached_property
    def edited(self) -> set[str]:
        """The records with uncommitted edits, which must not be moved from under their editor."""
        return checkout.edited_paths(self.draft.base.repo, layout.LEARNING)

    def guard_archiving(self, fading: int, active: int, kind: str) -> None:
        """Stop a run that would archive much of a large vault, since the clock may be wrong."""
        large = active >= self.policy.archive_guard_size
        if large and fading > self.policy.archive_guard_share * active and not self.force:
            raise VaultError(
                f"this run would archive {fading} of {active} {kind}, so nothing was changed. "
                f"The clock says {clock.stamp(self.now)}; if that is right, run it with --force."
            )

    def commit(self, stage: str, subject: str, body: str = "") -> None:
        """Make one commit of what the stage has changed, if it has changed anything."""
        trailers = {commits.STAGE_TRAILER: stage, commits.RUN_TRAILER: str(self.state.run + 1)}
        self.draft.checkpoint(subject, body, trailers)

    def decided(self, instinct: Instinct) -> dict[str, Any]:
        """Return the manifest's entry for an instinct."""
        by_id = self.decisions.setdefault("instincts", {}).setdefault(instinct.agent, {})
        entry: dict[str, Any] = by_id.setdefault(instinct.id, {})
        return entry

    def events_of(self, dispatches: Iterable[Dispatch]) -> list[Event]:
        places = [dispatch.place for dispatch in dispatches]
        self._texts |= ledger.events_at(self.draft, set(places) - self._texts.keys())
        return [self._texts[place] for place in places]
