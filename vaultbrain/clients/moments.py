"""Steps that every client's adapter takes in the same way."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vaultbrain.clients.session import Session
    from vaultbrain.clients.tool_call import ToolCall


def call_in(session: Session, payload: dict[str, Any], child: str | None) -> ToolCall | None:
    from vaultbrain.clients.tool_call import from_input

    tool, given = payload.get("tool_name") or "", payload.get("tool_input")
    return from_input(tool, given, session.project.directory, child)


def before_tool(session: Session, payload: dict[str, Any], child: str | None) -> None:
    from vaultbrain.clients.tool_call import WRITERS

    if call := call_in(session, payload, child):
        if payload["tool_name"].lower() in WRITERS:
            call.overwrites()
        session.before_tool(call)


def turn_ends(session: Session, *, may_continue: bool) -> None:
    """A turn is sent back to work at most once."""
    if may_continue:
        session.turn_ending()
    if not session.continuation:
        session.paused(for_good=False)
