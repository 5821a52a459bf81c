"""Claude Code's list of typed prompts, which outlives the transcripts that it deletes."""

from collections.abc import Iterator
from pathlib import Path

from vaultbrain.clients.history import claude_code
from vaultbrain.clients.history.scan import Record, Scan
from vaultbrain.clients.history.stored import Entry, Said, key_of, stamp_of
from vaultbrain.clients.history.wrappers import is_slash_command


def stored(scan: Scan) -> Iterator[Path]:
    yield from claude_code.folder().glob("history.jsonl")


def recognises(record: Record) -> bool:
    return "display" in record and "project" in record


def read(path: Path, scan: Scan) -> Iterator[Entry]:
    transcripts = {transcript.stem for transcript in path.parent.glob("projects/*/*.jsonl")}

    def take(record: Record) -> Iterator[Entry]:
        text, at = record["display"].strip(), stamp_of(record["timestamp"])
        session = str(record.get("sessionId") or at[:10])  # Early releases named none.
        is_prompt = text and not text.startswith("!") and not is_slash_command(text)
        if is_prompt and session not in transcripts and scan.covers(record["project"]):
            yield Said(session, at, text, key_of(session, at, text))

    return scan.entries(path, take)
