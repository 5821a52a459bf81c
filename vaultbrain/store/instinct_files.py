"""The instincts during a run: read from the cache, rewritten in the draft."""

from collections.abc import Iterator, Mapping
from typing import Any

from vaultbrain.learning.instincts.books import Key
from vaultbrain.records import instinct_file, layout
from vaultbrain.records.document import Document
from vaultbrain.records.instinct import Instinct, moved
from vaultbrain.records.names import slug
from vaultbrain.records.problem import Problem
from vaultbrain.store.reader import Reader
from vaultbrain.store.tree import Draft


class InstinctFiles:
    def __init__(self, draft: Draft, reader: Reader) -> None:
        self._draft = draft
        self._documents: dict[str, Document] = {}
        self._by_agent: dict[str, dict[str, Instinct]] = {}
        self.problems = reader.unreadable()
        for path, fields in reader.records("instinct"):
            instinct = Instinct(path, fields)
            first = self._by_agent.setdefault(instinct.agent, {}).setdefault(instinct.id, instinct)
            if first is not instinct:
                self.problems.append(Problem(path, 1, f"{first.path} has the same id; change one"))

    def __iter__(self) -> Iterator[Instinct]:
        return (instinct for by_id in self._by_agent.values() for instinct in by_id.values())

    def get(self, key: Key) -> Instinct | None:
        return self._by_agent.get(key[0], {}).get(key[1])

    def empirical(self, agent: str | None = None) -> list[Instinct]:
        """Return what stages may change, archived ones included: everything but the seeds."""
        instincts = self if agent is None else self._by_agent.get(agent, {}).values()
        return [instinct for instinct in instincts if not instinct.is_seed]

    def free_id(self, agent: str, wanted: str) -> str:
        name, number = slug(wanted), 1
        while self.get((agent, name)) or any(
            self._draft.read(instinct_file.path_for(agent, name, tier)) is not None
            for tier in (layout.EMPIRICAL, layout.ARCHIVE)
        ):
            number += 1
            name = slug(f"{slug(wanted)[:40]}-{number}")
        return name

    def add(self, fields: Mapping[str, Any], body: str, tier: str = layout.EMPIRICAL) -> Instinct:
        path = instinct_file.path_for(fields["god"], fields["id"], tier)
        document = self._documents[path] = Document.new(fields, body)
        self._draft.write(path, bytes(document))
        instinct = Instinct(path, instinct_file.fields_of(path, document))
        self._by_agent.setdefault(instinct.agent, {})[instinct.id] = instinct
        return instinct

    def update(self, instinct: Instinct, values: Mapping[str, Any]) -> bool:
        """Write the fields that differ; return whether any did."""
        changes = {key: value for key, value in values.items() if instinct.fields.get(key) != value}
        if changes:
            path = instinct.path
            document = self._documents.get(path) or Document.parse(self._draft.read(path) or b"")
            self._documents[path] = document.with_fields(changes)
            self._draft.write(path, bytes(self._documents[path]))
            instinct.fields.update(changes)
        return bool(changes)

    def move(self, instinct: Instinct, folder: str) -> bool:
        """Move a file to another of its agent's folders, unless its name is taken there."""
        if self._draft.read(path := moved(instinct.path, folder)) is not None:
            return False
        self._draft.move(instinct.path, path)
        self._documents.pop(instinct.path, None)
        instinct.path = path
        return True
