"""Claude Code's transcripts."""

import re
from collections.abc import Iterator
from pathlib import Path

from vaultbrain.clients.history import claude_lines
from vaultbrain.clients.history.scan import Record, Scan, client_folder, opening
from vaultbrain.clients.history.stored import Called, Entry, Said, UnknownLine, key_of
from vaultbrain.clients.tool_call import ToolCall, from_input

_BOOKKEEPING = (
    *("summary", "system", "progress", "queue-operation", "file-history-", "last-prompt"),
    *("api-request", "tools-used", "cost-state", "atis-latch", "custom-title", "ai-title"),
    *("agent-", "permission-mode", "mode", "pr-link", "tag"),
)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,3})\n?")
_NEVER_RAN = re.compile(r"The user doesn't|Permission |Claude requested|<tool_use_error|\[Request")


def folder() -> Path:
    return client_folder("CLAUDE_CONFIG_DIR", ".claude")


def stored(scan: Scan) -> Iterator[Path]:
    for path in sorted(folder().glob("projects/*/*.jsonl")):
        places = (record["cwd"] for record in opening(path) if isinstance(record.get("cwd"), str))
        if scan.covers(next(places, None)):
            yield path
            yield from sorted(path.with_suffix("").glob("subagents/**/*.jsonl"))


def recognises(record: Record) -> bool:
    return record.get("type") in ("user", "assistant") and "message" in record


def read(path: Path, scan: Scan) -> Iterator[Entry]:
    transcript = _Transcript(path.stem, scan)
    yield from scan.entries(path, transcript.take)
    yield from transcript.unanswered.values()


class _Transcript:
    def __init__(self, name: str, scan: Scan) -> None:
        self.name, self.scan = name, scan
        self.unanswered: dict[str, Called] = {}
        self.lines = 0

    def take(self, record: Record) -> Iterator[Entry]:
        self.lines += 1
        kind = record["type"]
        if kind not in ("user", "assistant", "attachment"):
            if not kind.startswith(_BOOKKEEPING):
                raise UnknownLine(kind)
            return
        if "cwd" in record and not self.scan.covers(record["cwd"]):
            return
        session, at = str(record.get("sessionId") or self.name), str(record.get("timestamp", ""))
        identity = record.get("uuid") or self.lines
        if text := claude_lines.typed(record) or claude_lines.refusal(record):
            yield Said(session, at, text, key_of(session, identity, at, text))
        for use in claude_lines.blocks(record, "tool_use") if kind == "assistant" else ():
            child = record.get("agentId", "child") if record.get("isSidechain") else None
            if call := from_input(use["name"], use["input"], record.get("cwd", ""), child):
                key = key_of(session, identity, at, use["id"])
                self.unanswered[use["id"]] = Called(session, at, call, key)
        for result in claude_lines.results(record):
            if called := self.unanswered.pop(result.get("tool_use_id", ""), None):
                _finish(called.call, result, record)
                yield called


def _finish(call: ToolCall, result: Record, record: Record) -> None:
    call.output, call.failed = claude_lines.text_of(result), bool(result.get("is_error"))
    if call.command is None:
        return
    facts = record.get("toolUseResult")
    facts = facts if isinstance(facts, dict) else {}
    if not call.failed:
        hidden = ("interrupted", "backgroundTaskId", "returnCodeInterpretation")
        runs_on = call.output.startswith("Command running in background")
        call.exit_code = None if runs_on or any(map(facts.get, hidden)) else 0
    elif code := _EXIT_CODE.match(call.output):
        call.exit_code, call.output = int(code[1]), call.output[code.end() :]
    elif not record.get("toolDenialKind") and not _NEVER_RAN.match(call.output):
        call.exit_code = 1  # Early releases kept the error and not its number.
