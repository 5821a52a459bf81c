"""The entry of every client hook, and the steps that the clients' adapters take in the same way.

Whatever happens, the agent's work goes on. An answer may stop a call, but never allows one or
changes its input.
"""

from __future__ import annotations

import json
import os
import sys
from typing import TYPE_CHECKING, Any
from zlib import crc32

from vaultbrain.clients import CLIENTS, is_connected, module_of
from vaultbrain.errors import InvalidInput
from vaultbrain.session import CLAUDE_CODE, NOTE_TOOL, OPENCODE, state, steps
from vaultbrain.session.dispatches import Call, Dispatches
from vaultbrain.session.state import Session
from vaultbrain.store import local_state
from vaultbrain.store.location import OFF

if TYPE_CHECKING:
    from vaultbrain.session.tool_call import ToolCall

Payload = dict[str, Any]

_ENDS = ("SubagentStop", "Stop", "SessionEnd")
USUAL_EVENTS = ("SessionStart", "UserPromptSubmit", "SubagentStart", *_ENDS)
FIRST = "first"  # In an answer, the key of JSON lines to print before it, as Copilot takes.
# Claude Code and Codex reject the whole answer to these if it holds context.
_TAKE_NO_CONTEXT = (*_ENDS, "StopFailure")
_WORDS_OF_A_TASK = 10
_UNREADABLE = (
    "the hook's input was not a JSON object with hook_event_name and session_id;"
    " if this repeats, check the client's version and connect it again"
)


def main(client: str, *, is_shared: bool = False) -> None:
    """A shared hook is one that the project has committed."""
    if os.environ.get("VAULTBRAIN_HOOKS", "").lower() in OFF:
        return
    try:
        if answer := respond(client, sys.stdin.buffer.read(), is_shared=is_shared):
            lines = [*answer.pop(FIRST, ()), answer]
            print(*map(json.dumps, lines), sep="\n", flush=True)
    except Exception as error:
        state.note_result(client, state.RUN, trouble=state.cause_of(error))
        if client not in CLIENTS:
            print(error, file=sys.stderr)  # `doctor` would never show it.


@local_state.kept_open()
def respond(client: str, received: bytes, *, is_shared: bool = False) -> Payload:
    """Handle one payload, and return what the client is to tell the model and the user."""
    adapter = module_of(client)
    try:
        payload = json.loads(received.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise InvalidInput(_UNREADABLE)
    if hasattr(adapter, "accepts") and not adapter.accepts(payload):
        return {}
    if not all(isinstance(payload.get(key), str) for key in ("hook_event_name", "session_id")):
        raise InvalidInput(_UNREADABLE)
    directory = payload.get("cwd") or os.getcwd()
    session = Session(client, payload["session_id"], directory, payload.get("transcript_path"))
    session.is_shared = is_shared
    if is_shared and _is_connected(session, by_name=adapter.USER_FILES_ONLY):
        return {}  # The person's own hooks serve this session.
    is_served = is_shared or not adapter.USER_FILES_ONLY or _is_connected(session, by_name=True)
    answer = adapter.respond(session, payload) if is_served else {}
    if session.for_model and answer:
        state.note_result(client, state.INJECT, session.project.name)
    if "tool_name" not in payload:  # Calls are many, and their prompt has shown that hooks run.
        state.note_result(client, state.RUN)
    return answer


def _is_connected(session: Session, *, by_name: bool) -> bool:
    """A connection is kept under the project's name, or else under the checkout's folder."""
    if not by_name:  # The hooks are those of the folder that the session began in.
        roots = (root for root, _ in session.visited.read())
        return is_connected(session.client, next(roots, session.project.root))
    if is_connected(session.client, session.project.name):
        return True
    state.follow_project(session)  # It may have stepped into a submodule.
    return is_connected(session.client, session.project.name)


def usual_step(session: Session, payload: Payload) -> None:
    """The events that most clients name and fill in as Claude Code does."""
    match payload["hook_event_name"]:
        case "SessionStart":
            steps.started(session, payload.get("agent_type"), payload.get("source") or "startup")
        case "PreToolUse":
            before_tool(session, payload, payload.get("agent_id"))
        case "SubagentStart":
            steps.child_started(session, payload["agent_id"], payload["agent_type"])
        case "Stop" | "AfterAgent":
            steps.turn_ends(session, may_continue=not payload.get("stop_hook_active"))
        case "SessionEnd":
            steps.paused(session, for_good=True)


def before_tool(session: Session, payload: Payload, child: str | None) -> None:
    from vaultbrain.session.tool_call import WRITERS, text_of

    if call := call_in(session, payload, child):
        if payload["tool_name"].lower() in WRITERS and call.changes:
            call.overwrites(text_of(call.changes[0].path))
        steps.before_tool(session, call)


def call_in(session: Session, payload: Payload, child: str | None) -> ToolCall | None:
    """None for a tool of no interest. A call of our own tool is empty, and brings its notice."""
    from vaultbrain.session.tool_call import SHELLS, ToolCall, from_input

    tool, directory = payload.get("tool_name") or "", session.project.directory
    if tool.endswith(NOTE_TOOL):
        return ToolCall(directory, child)
    # On Windows the other clients run PowerShell, whatever they call the tool.
    chose_bash = session.client == OPENCODE and "bash" in os.environ.get("SHELL", "")
    if os.name == "nt" and tool.lower() in SHELLS and session.client != CLAUDE_CODE:
        tool = tool if chose_bash else "powershell"
    return from_input(tool, payload.get("tool_input"), directory, child)


def task_name(message: str) -> str:
    """The name of a task that was given none. A whole prompt is never kept."""
    from vaultbrain.records.redaction import redact

    first_line = redact(message[:4000]).strip().partition("\n")[0]
    return " ".join(first_line.split()[:_WORDS_OF_A_TASK])


def new_call_id(session: Session, prompt: str) -> str:
    """In a client that gives its calls no id, a dispatch is known by its prompt's checksum."""
    return f"{len(prompt)}-{_checksum(prompt)}-{len(Dispatches(session.log).calls)}"


def unfinished_calls(session: Session, prompt: str, target: str) -> list[Call]:
    """Oldest first. Hooks may have put text before the prompt."""
    found = []
    for call in Dispatches(session.log).calls.values():
        length, checksum, _ = call.id.split("-")
        is_same = checksum == _checksum(prompt[len(prompt) - int(length) :])
        if is_same and call.named == target and not call.end:
            found.append(call)
    return found


def _checksum(text: str) -> str:
    return f"{crc32(text.encode('utf-8', 'replace')):08x}"


def for_model(session: Session) -> str:
    """A stopped call or turn shows the model only its reason, so that carries the rest."""
    reason = session.denial or session.continuation
    return "\n".join([reason, *session.for_model] if reason else session.for_model)


def usual_answer(session: Session, event: str) -> Payload:
    """The form that Claude Code brought in, and that Codex and the OpenCode plugin read too."""
    answer: Payload = {"systemMessage": "\n".join(session.for_user)} if session.for_user else {}
    text = for_model(session)
    if session.denial:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": text}
        answer["hookSpecificOutput"] = {"hookEventName": event, **denial}
    elif session.continuation:
        answer |= {"decision": "block", "reason": text}
    elif text and event not in _TAKE_NO_CONTEXT:
        answer["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": text}
    return answer
