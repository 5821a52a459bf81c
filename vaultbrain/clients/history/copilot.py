"""Copilot CLI's event logs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from vaultbrain.clients.answers import is_our_prompt
from vaultbrain.clients.history.scan import Record, Scan, client_folder, opening
from vaultbrain.clients.history.stored import MISSHAPEN, Called, Entry, Said, key_of
from vaultbrain.clients.history.wrappers import is_slash_command, unwrapped
from vaultbrain.clients.tool_call import from_input

_EXIT_CODE = re.compile(r"\n?<[^<>\n]*with exit code (-?\d{1,4})>\s*\Z")


def stored(scan: Scan) -> Iterator[Path]:
    folder = client_folder("COPILOT_HOME", ".copilot") / "session-state"
    for path in sorted(folder.glob("*/events.jsonl")):
        with suppress(*MISSHAPEN):
            if scan.covers(next(opening(path), {})["data"]["context"]["cwd"]):
                yield path


def recognises(record: Record) -> bool:
    return record.get("type") == "session.start"


def read(path: Path, scan: Scan) -> Iterator[Entry]:
    log = _Log(path.parent.name)
    yield from scan.entries(path, log.take)
    yield from log.unanswered.values()


class _Log:
    def __init__(self, name: str) -> None:
        self.session, self.directory = name, ""
        self.unanswered: dict[str, Called] = {}
        self.sent_back = ""  # A Stop hook's reason, which returns as a prompt.

    def take(self, event: Record) -> Iterator[Entry]:
        kind, data, child = event["type"], event["data"], event.get("agentId")
        at, key = str(event.get("timestamp", "")), key_of(self.session, event["id"])
        if kind == "session.start":
            self.session = data["sessionId"]
            self.directory = (data.get("context") or {}).get("cwd", "")
        elif kind == "hook.end" and data.get("hookType") == "agentStop":
            self.sent_back = ((data.get("output") or {}).get("reason") or "").strip()
        elif kind == "user.message" and not child and data.get("source", "user") == "user":
            text = unwrapped(data["content"])
            is_hooks = is_our_prompt(data["content"]) or (self.sent_back and self.sent_back in text)
            if text and not is_hooks and not is_slash_command(text):
                yield Said(self.session, at, text, key)
        elif kind == "tool.execution_start":
            if call := from_input(data["toolName"], data.get("arguments"), self.directory, child):
                self.unanswered[data["toolCallId"]] = Called(self.session, at, call, key)
        elif kind == "tool.execution_complete" and data["toolCallId"] in self.unanswered:
            called = self.unanswered.pop(data["toolCallId"])
            output = (data.get("result") or {}).get("content", "")
            if code := _EXIT_CODE.search(output[-200:]):
                called.call.exited(int(code[1]))
            called.call.output = output.removesuffix(code[0]) if code else output
            called.call.failed |= not data["success"]
            yield called
