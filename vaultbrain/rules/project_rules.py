"""The rules in a project's own `.agents/instincts.yaml`, cached so that hooks need no YAML."""

from __future__ import annotations

import json
import os

from vaultbrain.errors import InvalidInput
from vaultbrain.store import files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vaultbrain.records.rule import Rule
    from vaultbrain.store.reader import Reader


def read(reader: Reader, root: str) -> tuple[list[Rule], list[str]]:
    """Return the file's rules, and a warning if it cannot be read."""
    path = os.path.join(root, ".agents", "instincts.yaml")
    if not os.path.isfile(path):
        return [], []
    stat = os.stat(path)
    version = [path, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino]
    cache = reader.location.cache("project-files", f"{stat.st_dev}-{os.stat(root).st_ino}.json")
    try:
        parsed = json.loads(files.read_if_present(cache) or b"{}")
    except ValueError:
        parsed = {}
    if parsed.get("version") != version:
        parsed = _parse(path) | {"version": version}
        try:  # noqa: SIM105 - contextlib is too slow an import for hooks.
            files.write_atomically(cache, json.dumps(parsed).encode())
        except OSError:
            pass  # A read-only vault is only slower.
    return parsed["rules"], parsed["warnings"]


def _parse(path: str) -> dict[str, Any]:
    from vaultbrain.records.project_file import read_project_file
    from vaultbrain.records.redaction import redact

    try:
        records = read_project_file(path)
    except (InvalidInput, OSError) as error:
        return {"rules": [], "warnings": [f"{path}:{getattr(error, 'line', None) or 1}: {error}"]}
    rules = [
        {
            "id": given.get("id", ""),
            "rule": redact(given["rule"]),
            "trigger": redact(given.get("trigger", "")),
            "confidence": given.get("confidence", 0.5),
            "scope": given.get("scope", "project"),
            "category": given.get("category", "convention"),
            "tags": given.get("tags", []),
            "paths": given.get("paths", []),
            "source": "project file",
        }
        for given in records
    ]
    return {"rules": rules, "warnings": []}
