"""Gemini CLI's chats. A message is written again each time that it changes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from vaultbrain.clients.answers import is_our_prompt
from vaultbrain.clients.gemini import output_and_exit_code
from vaultbrain.clients.gemini_prompts import FILES_FOLLOW
from vaultbrain.clients.history.scan import Record, Scan
from vaultbrain.clients.history.stored import Called, Entry, Said, key_of
from vaultbrain.clients.history.wrappers import is_slash_command, unwrapped
from vaultbrain.clients.tool_call import from_input

_ENDED = ("success", "error", "cancelled")


def stored(scan: Scan) -> Iterator[Path]:
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    for chats in sorted(home.glob(".gemini/tmp/*/chats")):
        if scan.covers(_directory(chats)):
            yield from sorted(chats.rglob("*.jsonl"))


def recognises(record: Record) -> bool:
    return "projectHash" in record


def read(path: Path, scan: Scan) -> Iterator[Entry]:
    chats = next((folder for folder in path.parents if folder.name == "chats"), path.parent)
    return scan.entries(path, _Chat(path, _directory(chats)).take)


def _directory(chats: Path) -> str:
    with suppress(OSError, ValueError):
        return (chats.parent / ".project_root").read_text("utf-8").strip()
    return ""


class _Chat:
    def __init__(self, path: Path, directory: str) -> None:
        self.session, self.directory = path.parent.name, directory
        self.child: str | None = None

    def take(self, record: Record) -> Iterator[Entry]:
        if record.get("kind") == "subagent":
            self.child = record["sessionId"]  # Its folder has its parent's name.
        elif recognises(record):
            self.session = record["sessionId"]
        elif "$set" in record or "$patch" in record or "$rewindTo" in record:
            return
        elif record["type"] == "user" and not self.child:
            # What was typed is kept beside what a command or a named file made of it.
            given = _text(record.get("displayContent") or record["content"])
            text = unwrapped(given.partition(FILES_FOLLOW)[0])
            if text and not is_slash_command(text) and not is_our_prompt(given):
                key = key_of(self.session, record["id"], text)
                yield Said(self.session, record["timestamp"], text, key)
        for used in record.get("toolCalls", ()):
            call = from_input(used["name"], used["args"], self.directory, self.child)
            if call and used["status"] in _ENDED:
                if call.command and used["status"] == "success":
                    response = used["result"][0]["functionResponse"]["response"]
                    call.output, code = output_and_exit_code(response.get("output", ""))
                    call.exited(code)
                call.failed |= used["status"] != "success"
                key = key_of(self.session, record["id"], used["id"])
                yield Called(self.session, record["timestamp"], call, key)


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)
