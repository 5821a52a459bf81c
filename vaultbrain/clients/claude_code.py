"""Claude Code's hook payloads."""

from __future__ import annotations

import os

from vaultbrain.clients.dispatches import COMPLETED, CRASHED, NO_SUCH_TARGET
from vaultbrain.clients.session_notes import records_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vaultbrain.clients.session import Session

_DISPATCH_TOOLS = ("Agent", "Task")
_SHELLS = ("Bash", "PowerShell")
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def handle(session: Session, payload: dict[str, Any]) -> None:
    hook, tool = payload["hook_event_name"], payload.get("tool_name")
    child, agent = payload.get("agent_id"), payload.get("agent_type")
    if hook == "SessionStart":
        session.started(agent)
    elif hook == "UserPromptSubmit":
        _prompt(session, payload)
    elif hook == "PreToolUse" and tool in _DISPATCH_TOOLS:
        _ask(session, payload)
    elif hook in ("PostToolUse", "PostToolUseFailure") and tool in _DISPATCH_TOOLS:
        _dispatch_returned(session, payload)
    elif hook in ("PostToolUse", "PostToolUseFailure") and tool in _SHELLS:
        session.ran(payload["tool_input"]["command"], _exit_code(payload), child)
    elif hook == "SubagentStart":
        session.child_started(payload["agent_id"], payload["agent_type"])
    elif hook == "SubagentStop":
        tokens = _tokens(payload.get("agent_transcript_path"))
        session.finished("stopped", child=child, how=COMPLETED, tokens=tokens)
    elif hook == "StopFailure" and child:
        session.finished("stopped", child=child, how=CRASHED)
    elif hook in ("Stop", "StopFailure", "SessionEnd"):
        session.paused(for_good=hook == "SessionEnd")


def _prompt(session: Session, payload: dict[str, Any]) -> None:
    """A background dispatch reports through this hook too, which is not the user speaking."""
    prompt = payload["prompt"]
    if "<task-notification>" not in prompt:
        if not payload.get("agent_id"):
            session.prompted(prompt, payload.get("agent_type"))
        return
    for notice in prompt.split("<task-notification>")[1:]:
        if _element(notice, "status") in ("failed", "killed", "stopped"):
            session.finished("stopped", child=_element(notice, "task-id"), how=CRASHED)


def _element(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition("<")[0]


def _ask(session: Session, payload: dict[str, Any]) -> None:
    given, caller = payload["tool_input"], payload.get("agent_id")
    if caller:
        # The call that started the caller has not returned yet; only this file names it.
        folder = os.path.join(
            payload.get("transcript_path", "").removesuffix(".jsonl"), "subagents"
        )
        for about in records_in(os.path.join(folder, f"agent-{caller}.meta.json"), b"toolUseId"):
            session.note("linked", call=about["toolUseId"], child=caller)
    target = given.get("subagent_type") or "general-purpose"
    task = given.get("description") or ""
    session.asked(payload["tool_use_id"], payload.get("agent_type"), target, task, caller)


def _dispatch_returned(session: Session, payload: dict[str, Any]) -> None:
    call, response = payload["tool_use_id"], payload.get("tool_response")
    if not isinstance(response, dict):
        error = str(payload.get("error"))
        missing = error.startswith("Agent type") and "not found" in error
        session.finished("returned", call=call, how=NO_SUCH_TARGET if missing else CRASHED)
        return
    if child := response.get("agentId"):
        session.finished("linked", call=call, child=child)
    if response.get("status") == "completed":
        session.finished("returned", call=call, how=COMPLETED)


def _exit_code(payload: dict[str, Any]) -> int | None:
    if payload["hook_event_name"] == "PostToolUse":
        response = payload.get("tool_response") or {}
        runs_on = payload["tool_input"].get("run_in_background") or response.get("backgroundTaskId")
        return None if runs_on or response.get("interrupted") else 0
    code = str(payload.get("error")).partition("\n")[0].removeprefix("Exit code ")
    return int(code) if code.isdecimal() and not payload.get("is_interrupt") else None


def _tokens(transcript: str | None) -> dict[str, int] | None:
    """Sum the child's requests: the hook's own total covers only the last."""
    messages = (record.get("message") or {} for record in records_in(transcript, b'"usage"'))
    used = {message.get("id"): message["usage"] for message in messages if "usage" in message}
    if not used:
        return None
    return {
        "input": sum(usage.get(key) or 0 for usage in used.values() for key in _INPUT_TOKENS),
        "output": sum(usage.get("output_tokens") or 0 for usage in used.values()),
    }
