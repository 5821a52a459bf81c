"""Notes that people and agents drop in the inbox. They are committed where they lie."""

import os

from vaultbrain.errors import InvalidInput
from vaultbrain.records import actions, layout, limits
from vaultbrain.records.digest import digest
from vaultbrain.records.events import Event
from vaultbrain.records.note import Note
from vaultbrain.records.problem import Problem
from vaultbrain.records.redaction import find_secrets
from vaultbrain.records.text import decode
from vaultbrain.store.run import Run


def collect(run: Run) -> list[Event]:
    """Read the notes that are new or changed into `run.notes`; return an event for each."""
    repo = run.draft.base.repo
    found: list[Event] = []
    untracked = repo.fields("ls-files", "-z", "--others", "--exclude-standard", "--", layout.INBOX)
    for path in sorted({*untracked, *run.draft.paths(layout.INBOX)}):
        if not path.lower().endswith((".md", ".txt")) or layout.stem(path).lower() == "readme":
            continue
        try:
            data = run.draft.read(path) or _dropped(repo.location.file(path))
            seen = digest(decode(data).splitlines())[:16]
            if run.state.notes.get(path) != seen and data:
                run.notes.append(_readable(path, data))
                run.draft.write(path, data)
                run.state.notes[path] = seen
                found.append(
                    {
                        "action": actions.INBOX_NOTE,
                        "data": {"note": digest(path)[:16], "content": seen},
                    }
                )
        except InvalidInput as error:
            run.warnings.append(str(Problem(path, error.line, str(error))))
    return found


def _dropped(file: str) -> bytes:
    if os.path.islink(file) or not os.path.isfile(file):
        return b""
    limits.check_size(os.path.getsize(file), limits.RECORD_BYTES, "a record")
    with open(file, "rb") as note:
        return note.read()


def _readable(path: str, data: bytes) -> Note:
    if secrets := find_secrets(decode(data)):
        line, kind = secrets[0]
        raise InvalidInput(f"holds a secret ({kind}), so it was left alone; take that out", line)
    return Note.parse(path, data)
