"""The entry of every client hook. Whatever happens, the agent's work goes on."""

from __future__ import annotations

import os
import sys

from vaultbrain.clients import adapter_for, status
from vaultbrain.clients.session import Session
from vaultbrain.errors import InvalidInput
from vaultbrain.records import quick_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def main(client: str) -> None:
    with status.Step(client, status.RUN):
        if answer := respond(client, sys.stdin.buffer.read()):
            print(quick_json.dumps(answer), flush=True)


def respond(client: str, received: bytes) -> dict[str, Any]:
    """Handle one payload, and return what the client is to tell the model and the user."""
    adapter, payload = adapter_for(client), _parse(received)
    directory = payload.get("cwd") or os.getcwd()
    session = Session(client, payload["session_id"], directory, payload.get("transcript_path"))
    answer = adapter.respond(session, payload)
    if session.for_model:
        status.succeeded(client, status.INJECT)
    return answer


def _parse(received: bytes) -> dict[str, Any]:
    try:
        payload = quick_json.loads(received.decode("utf-8", "replace").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        payload = None
    keys = ("hook_event_name", "session_id")
    if isinstance(payload, dict) and all(isinstance(payload.get(key), str) for key in keys):
        return payload
    raise InvalidInput(
        "the hook's input was not a JSON object with hook_event_name and session_id;"
        " if this repeats, check the client's version and connect it again"
    )
