"""Start any runner that writes JUnit XML, by a command that the user gives."""

from dataclasses import dataclass
from pathlib import Path

from vaultbrain.errors import InvalidInput
from vaultbrain.experience.producers import junit
from vaultbrain.experience.producers.command_line import Command
from vaultbrain.experience.producers.launch import REPORT, REPORT_NAME, Counts, Launch
from vaultbrain.experience.producers.node import Node
from vaultbrain.experience.producers.workplace import Workplace

PLACEHOLDER = "{junit}"


@dataclass(frozen=True)
class OwnCommand:
    """`reports` is a file or a folder, for a runner that cannot be told where to write."""

    line: str
    reports: Path | None

    @classmethod
    def given(cls, line: str | None, reports: Path | None) -> "OwnCommand | None":
        if line is None and reports is None:
            return None
        if line is None or (PLACEHOLDER in line) == (reports is not None):
            raise InvalidInput(
                f"say where the JUnit report goes: either put {PLACEHOLDER} in --run, "
                "or give --run with --junit PATH"
            )
        return cls(line, reports)

    def launch(self, place: Workplace, node: Node) -> Launch:
        node.require_file()
        program, *arguments = Command.given(place, "--run", self.line).words
        earlier = self._versions(place)

        def counts(scratch: Path) -> Counts | None:
            # A report that this run did not write is an older run's.
            fresh = [file for file, _ in self._versions(place).items() - earlier.items()]
            return junit.counts(fresh if self.reports else [scratch / REPORT_NAME], node)

        return Launch(
            framework=Path(program).name[:100],
            version="unknown",
            found_in="given",
            program=program,
            arguments=[word.replace(PLACEHOLDER, REPORT) for word in arguments],
            directory=place.directory,
            counts=counts,
        )

    def _versions(self, place: Workplace) -> dict[Path, int]:
        if self.reports is None:
            return {}
        where = place.directory / self.reports
        found = where.rglob("*.xml") if where.is_dir() else [where]
        return {file: file.stat().st_mtime_ns for file in found if file.is_file()}
