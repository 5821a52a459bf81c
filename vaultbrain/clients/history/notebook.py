"""What `learn` remembers of a project from one run to the next."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict

from vaultbrain.clients.history.stored import MISSHAPEN
from vaultbrain.learning.history.offers import Offer
from vaultbrain.records.digest import digest
from vaultbrain.store import files
from vaultbrain.store.location import Location
from vaultbrain.store.machine import state_dir


class Notebook:
    """`done` has the marks, which are hashes, of the prompts read and the rules offered."""

    def __init__(self, location: Location, project: str) -> None:
        self._marks = location.local("history", f"{digest(project)[:16]}.marks")
        # These hold words, so they stay where `forget` looks.
        name = digest([location.root, project])[:16]
        self._answers = os.path.join(state_dir(), "history", f"{name}.jsonl")
        self.done = set((files.read_if_present(self._marks) or b"").decode("latin-1").split())

    def mark_done(self, marks: Iterable[str]) -> None:
        if new := sorted(set(marks) - self.done):
            files.append_line(self._marks, " ".join(new).encode())
            self.done.update(new)

    def keep_answers(self, offers: Iterable[Offer]) -> None:
        """A model's answers cost tokens, so a run that is killed must not lose them."""
        for offer in offers:
            files.append_line(self._answers, json.dumps(asdict(offer), default=sorted).encode())

    def answers(self) -> list[Offer]:
        found = []
        for line in (files.read_if_present(self._answers) or b"").splitlines():
            with suppress(*MISSHAPEN):  # Torn by a kill, or blanked by `forget`.
                fields = json.loads(line)
                for name in ("marks", "sessions", "prompts"):
                    fields[name] = set(fields[name])
                found.append(Offer(**fields))
        return found

    def drop_answers(self) -> None:
        files.remove(self._answers)
