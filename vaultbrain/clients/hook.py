"""The entry of every client hook. Whatever happens, the agent's work goes on."""

from __future__ import annotations

import json
import os
import sys

from vaultbrain.clients import CLAUDE_CODE, CODEX, status
from vaultbrain.clients.session import Session
from vaultbrain.errors import InvalidInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(client: str) -> None:
    with status.Step(client, status.RUN):
        if answer := respond(client, sys.stdin.buffer.read()):
            print(json.dumps(answer), flush=True)


def respond(client: str, received: bytes) -> dict[str, Any]:
    """Handle one payload, and return what the client is to tell the model and the user."""
    payload = _parse(received)
    session = Session(client, payload["session_id"], payload.get("cwd") or os.getcwd())
    if client == CLAUDE_CODE:
        from vaultbrain.clients.claude_code import handle
    elif client == CODEX:
        from vaultbrain.clients.codex import handle
    else:
        from vaultbrain.clients.opencode import handle
    handle(session, payload)

    # These two are all that a hook ever sends: never a decision, a permission or a changed input.
    answer: dict[str, Any] = {}
    if session.for_model:
        answer["hookSpecificOutput"] = {
            "hookEventName": payload["hook_event_name"],
            "additionalContext": "\n".join(session.for_model),
        }
        status.succeeded(client, status.INJECT)
    if session.for_user:
        answer["systemMessage"] = "\n".join(session.for_user)
    return answer


def _parse(received: bytes) -> dict[str, Any]:
    try:
        payload = json.loads(received.decode("utf-8", "replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        payload = None
    keys = ("hook_event_name", "session_id")
    if isinstance(payload, dict) and all(isinstance(payload.get(key), str) for key in keys):
        return payload
    raise InvalidInput(
        "the hook's input was not a JSON object with hook_event_name and session_id;"
        " if this repeats, check the client's version and connect it again"
    )
