"""How one runner is started on one node, and how its results are counted."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Counts = dict[str, int]

SCRATCH = "{scratch}"  # In a word or a variable, it stands for an empty temporary folder.
REPORT_NAME, OUTPUT_NAME = "junit.xml", "output"
REPORT = f"{SCRATCH}/{REPORT_NAME}"


@dataclass(frozen=True)
class Launch:
    """`found_in` says where the runner came from. `counts` is given the temporary folder."""

    framework: str
    version: str
    found_in: str
    program: str
    arguments: Sequence[str]
    directory: Path
    counts: Callable[[Path], Counts | None]
    variables: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))
    # The receipt names the program by this, since its path would name this machine's user.
    shown_as: str | None = None
