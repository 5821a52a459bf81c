"""What reading some files turned up."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vaultbrain.errors import InvalidInput
from vaultbrain.records.document import Document
from vaultbrain.records.events import Event


class Place(NamedTuple):
    path: str
    line: int | None = None
    name: str | None = None


class Skipped(NamedTuple):
    """A `fault` is input that was refused, as against something that was never meant for us."""

    place: Place
    reason: str
    fault: bool


class DispatchInstinct(NamedTuple):
    place: Place
    agent: str
    tier: str
    document: Document


class NotInstincts(InvalidInput):
    """A sound file that is about something else."""


@dataclass
class Found:
    rules: list[tuple[Place, dict[str, Any]]] = field(default_factory=list)
    instincts: list[DispatchInstinct] = field(default_factory=list)
    events: list[tuple[Place, Event]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def refuse(self, place: Place, error: InvalidInput, fault: bool = True) -> None:
        where = place._replace(line=error.line or place.line)
        self.skipped.append(Skipped(where, str(error), fault))
