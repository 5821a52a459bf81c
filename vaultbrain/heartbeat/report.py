"""What a heartbeat returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from vaultbrain.review import HELD_UP


@dataclass(frozen=True)
class StageCommit:
    stage: str
    subject: str
    commit: str


@dataclass
class Report:
    """`run` is None, and `commits` empty, when there was nothing new."""

    run: int | None = None
    events: int = 0
    commits: list[StageCommit] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    published: list[str] = field(default_factory=list)
    diff: str | None = None
    """Of a dry run, which lands none of its commits."""

    @property
    def failed(self) -> bool:
        """Whether the forge could not be reached or used. All else was done, and is kept."""
        return any(warning.startswith(HELD_UP) for warning in self.warnings)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)
