"""What an export holds of a rule, and what it does to a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vaultbrain.records.rule import PROVENANCE, PUBLIC_FIELDS, Rule
from vaultbrain.store.files import write_atomically

_WHEN_SET = ("trigger", "paths", "stacks", *PROVENANCE)


@dataclass(frozen=True)
class Output:
    """A file as it is and as it should be. Each warning names something that was left alone."""

    path: Path
    old: bytes | None
    new: bytes
    rules: int
    warnings: tuple[str, ...] = ()

    @property
    def stale(self) -> bool:
        return self.old != self.new

    def write(self) -> None:
        """Replace the file in one step, through a link, and keep its permissions."""
        target = self.path.resolve()
        mode = target.stat().st_mode if self.old is not None else None
        write_atomically(str(target), self.new)
        if mode is not None:
            target.chmod(mode)


def exported_fields(rule: Rule) -> dict[str, Any]:
    fields = {name: rule.get(name) for name in PUBLIC_FIELDS}
    fields |= {name: rule.get(name) for name in _WHEN_SET if rule.get(name) not in (None, "", [])}
    fields |= {key: value for key, value in rule.get("extra", {}).items() if key not in fields}
    return fields | ({"body": rule["body"]} if rule.get("body") else {})
