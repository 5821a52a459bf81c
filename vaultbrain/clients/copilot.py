"""Copilot CLI: its hooks, its settings and its stored sessions."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from vaultbrain.clients import Switch, client_folder, hook, stored
from vaultbrain.clients.hook import Payload
from vaultbrain.clients.stored import Entry, Record, Said, Scan
from vaultbrain.session import COPILOT, NOTE_TOOL, steps
from vaultbrain.session.dispatches import COMPLETED, CRASHED, NO_SUCH_TARGET, asked, finished
from vaultbrain.session.state import Session
from vaultbrain.session.transcripts import SENT_BACK, own_words
from vaultbrain.store.files import json_lines
from vaultbrain.store.local_state import Notes

if TYPE_CHECKING:
    from pathlib import Path

    from vaultbrain.clients.settings import Edit
    from vaultbrain.session.tool_call import ToolCall


# Hooks. A sub-agent has a session of its own, and calls have no id.

# A failed command is a success too, and ends "<shellId: 0 completed with exit code 2>".
_LAST_LINE = r"\n?<[^<>\n]*with exit code (-?\d{1,10})>\s*\Z"


def accepts(payload: Payload) -> bool:
    """Also rewrites the payload: in Claude Code's names, and with the main agent's session."""
    if "hookEventName" in payload or "tool_use_id" in payload:
        return False  # VS Code reads these hooks too, and wants other answers.
    if "agentName" in payload:  # The one event that comes in another spelling.
        payload |= {"hook_event_name": "SubagentStart", "session_id": payload.get("sessionId")}
    if parent := payload.get("parent_agent_id"):
        payload["session_id"] = Notes("under", COPILOT, parent).last(parent)
    return True


def respond(session: Session, payload: Payload) -> Payload:
    event, child = payload["hook_event_name"], payload.get("agent_id")
    if event == "SessionStart":
        steps.started(session, None, "resume" if payload.get("source") == "resume" else "startup")
    elif event == "UserPromptSubmit" and child:
        _link(session, payload)
    elif event == "UserPromptSubmit":
        steps.start_if_due(session)
        if prompt := _typed(session, payload["prompt"]):
            steps.prompted(session, prompt, None)
    elif payload.get("tool_name") == "Agent":
        _dispatch(session, payload)
    elif event.startswith("PostToolUse"):
        _after_tool(session, payload)
    elif event in ("SubagentStop", "ErrorOccurred") and child:
        how = COMPLETED if event == "SubagentStop" else CRASHED
        finished(session, "stopped", child=child, how=how)
    elif event == "PreCompact" and not child:
        steps.start_later(session, "compact")
    elif not (child and event in ("Stop", "SessionEnd")):
        if event == "Stop":
            session.note("ending", since=payload.get("timestamp"), transcript=session.transcript)
        hook.usual_step(session, payload)
    return _answer(session)


def _answer(session: Session) -> Payload:
    text = hook.for_model(session)
    answer: Payload = {"additionalContext": text} if text else {}
    if session.denial:
        answer = {"permissionDecision": "deny", "permissionDecisionReason": text}
    elif session.continuation:
        answer = {"decision": "block", "reason": f"{SENT_BACK}\n{text}"}
    if session.for_user:
        answer[hook.FIRST] = [{"type": "progress", "message": x} for x in session.for_user]
    return answer


def _dispatch(session: Session, payload: Payload) -> None:
    given, caller = payload["tool_input"], payload.get("agent_id")
    prompt, target = given.get("prompt") or "", given.get("agent_type") or "general-purpose"
    if payload["hook_event_name"] == "PreToolUse":
        if caller:  # Its children will name only it.
            Notes("under", COPILOT, caller).replace(session.name)
        call, task = hook.new_call_id(session, prompt), given.get("description") or ""
        asked(session, call, payload.get("agent_type"), target, task, caller)
    elif payload["hook_event_name"] == "PostToolUseFailure":
        missing = str(payload.get("error")).startswith("Unknown agent_type")
        for failed in hook.unfinished_calls(session, prompt, target)[:1]:
            if missing or not failed.child:  # One that has started reports its own end.
                how = NO_SUCH_TARGET if missing else CRASHED
                finished(session, "returned", call=failed.id, how=how)


def _link(session: Session, payload: Payload) -> None:
    """A sub-agent's first prompt tells which of the waiting calls it answers."""
    calls = hook.unfinished_calls(session, payload["prompt"], payload["agent_type"])
    for call in [call for call in calls if call.guessed or not call.child][:1]:
        session.note("linked", call=call.id, child=payload["agent_id"])


def _after_tool(session: Session, payload: Payload) -> None:
    child = payload.get("agent_id")
    if not child:
        steps.start_if_due(session)
    if not (call := hook.call_in(session, payload, child)):
        return
    if payload["hook_event_name"] == "PostToolUseFailure":
        if call.command:
            return  # It never ran, as when the user refused it.
        call.failed, call.output = True, str(payload.get("error") or "")
    elif call.command:
        _read_result(call, payload["tool_result"].get("text_result_for_llm") or "")
    steps.after_tool(session, call)


def _read_result(call: ToolCall, text: str) -> None:
    code = re.search(_LAST_LINE, text[-200:])
    call.exited(int(code[1]) if code else None, text.removesuffix(code[0]) if code else text)


# What the person typed, of all that reaches the prompt hook.

_SKILL = 'The user explicitly invoked the "'
_GENERATED = (
    "<system_notification>",
    "[Scheduled prompt #",
    "[Message from ",
    "You have not yet marked the task as complete",
)
_RECENT_BYTES = 1 << 18
_TRANSCRIPT_WAIT_SECONDS = 2


def _typed(session: Session, prompt: str) -> str | None:
    prompt = prompt.strip().removeprefix("[[PLAN]] ")
    if prompt.startswith(_GENERATED) or SENT_BACK in prompt:
        return None
    if prompt.startswith(_SKILL):
        name = prompt.removeprefix(_SKILL).partition('"')[0]
        _, has_any, arguments = prompt.removesuffix("</skill-context>").rpartition("\nARGUMENTS: ")
        return f"{name} {arguments.strip()}" if has_any else name
    return None if _is_a_stop_reason(session, prompt) else prompt


def _is_a_stop_reason(session: Session, prompt: str) -> bool:
    """The reason that any tool's Stop hook gives comes back as a prompt."""
    turns = session.logged("ending", "prompted")
    if not turns or not (turns[-1].get("since") and turns[-1]["transcript"]):
        return False
    reasons = ((end.get("output") or {}).get("reason") for end in _stop_hook_ends(turns[-1]))
    return any(reason and reason.strip() in prompt for reason in reasons)


def _stop_hook_ends(ending: Record) -> list[Record]:
    """The transcript is written a moment late: after a short first turn it is not yet there."""
    deadline = time.monotonic() + _TRANSCRIPT_WAIT_SECONDS
    while True:
        events = json_lines(ending["transcript"], b'"hook.', last_bytes=_RECENT_BYTES)
        ends = [
            event["data"]
            for event in events
            if (event["type"], event["data"].get("hookType")) == ("hook.end", "agentStop")
            and event["timestamp"] >= ending["since"]
        ]
        if ends or time.monotonic() > deadline:
            return ends
        time.sleep(0.05)


# Settings.

PROGRAM = "copilot"
USER_FILES_ONLY = True  # A project's hooks are committed, and run by cloud agents too.
LAST_STEP = None

_TOOLS = "Agent|Bash|Write|Edit"
# With names spelled like this, Copilot sends payloads much like Claude Code's.
_HOOKS = {
    **dict.fromkeys([*hook.USUAL_EVENTS, "PreCompact", "ErrorOccurred"], ""),
    "PreToolUse": _TOOLS,
    "PostToolUse": f"{_TOOLS}|Read|TodoWrite|vaultbrain-{NOTE_TOOL}",
    "PostToolUseFailure": _TOOLS,
}


def folder() -> Path:
    return client_folder("COPILOT_HOME", ".copilot")


def edits(root: Path | None) -> list[Edit]:
    from vaultbrain.clients import settings

    text = _hooks_file(shared=False)
    servers = (("mcpServers",), "vaultbrain", {"type": "local", **settings.SERVER, "tools": ["*"]})
    edits = [
        settings.WholeFile(folder() / "hooks" / "vaultbrain.json", f"{len(_HOOKS)} hooks", text),
        settings.JsoncEntries(folder() / "mcp-config.json", "the MCP server", [servers]),
        settings.skill_file(folder(), "/", "disable-model-invocation: true"),
    ]
    if root:  # Copilot keeps approvals only by repository, so none can be given for all of them.
        location = str(settings.main_checkout(root))
        approval = {"kind": "mcp", "serverName": "vaultbrain", "toolName": NOTE_TOOL}
        entry = (("locations", location, "tool_approvals"), None, approval)
        path = folder() / "permissions-config.json"
        edits.append(settings.JsoncEntries(path, settings.LEAVE, [entry], owner=location))
    return edits


def shared_edit(root: Path) -> Edit:
    from vaultbrain.clients import settings

    path = root / ".github" / "hooks" / "vaultbrain.json"
    return settings.WholeFile(path, settings.SHARED, _hooks_file(shared=True))


def _hooks_file(*, shared: bool) -> str:
    from vaultbrain.clients import settings

    hooks = {}
    for event, tools in _HOOKS.items():
        line = settings.shared_line(COPILOT, event) if shared else settings.shell_line(COPILOT)
        entry = {"type": "command", "command": line, "timeoutSec": settings.TIMEOUT_SECONDS}
        hooks[event] = [entry | {"matcher": tools} if tools else entry]
    if shared:  # Copilot shows no `systemMessage`, but warns with the error of a hook that exits 2.
        warn = f"echo '{settings.MISSING}' >&2; exit 2"
        hooks["SessionStart"][0]["bash"] = f"vaultbrain hook {COPILOT} 2>/dev/null || {{ {warn}; }}"
    return json.dumps({"version": 1, "hooks": hooks}, indent=2, ensure_ascii=False) + "\n"


def switches(root: Path) -> list[Switch]:
    names = ("settings.local.json", "settings.json")
    paths = [root / place / name for place in (".github/copilot", ".claude") for name in names]
    paths += [folder() / "settings.json", folder() / "config.json"]
    return [("disableAllHooks", True, paths)]


# Stored sessions: one log of events each.


def session_files(scan: Scan) -> Iterator[Path]:
    for path in sorted(folder().glob("session-state/*/events.jsonl")):
        with suppress(*stored.MISSHAPEN):
            if scan.covers(next(stored.opening(path), {})["data"]["context"]["cwd"]):
                yield path


class Stored(stored.SessionFile):
    sent_back = ""  # A Stop hook's reason, which returns as a prompt.

    @staticmethod
    def recognises(record: Record) -> bool:
        return record.get("type") == "session.start"

    def take(self, event: Record) -> Iterator[Entry]:
        kind, data, self.child = event["type"], event["data"], event.get("agentId")
        at, key = str(event.get("timestamp", "")), stored.key_of(self.session, event["id"])
        if kind == "session.start":
            self.session = data["sessionId"]
            self.directory = (data.get("context") or {}).get("cwd", "")
        elif kind == "hook.end" and data.get("hookType") == "agentStop":
            self.sent_back = ((data.get("output") or {}).get("reason") or "").strip()
        elif kind == "user.message" and not self.child and data.get("source", "user") == "user":
            text = own_words(data["content"])
            if text and not (self.sent_back and self.sent_back in text):
                yield Said(self.session, at, text, key)
        elif kind == "tool.execution_start":
            if called := self.called(data["toolName"], data.get("arguments"), at, key):
                self.unanswered[data["toolCallId"]] = called
        elif kind == "tool.execution_complete" and data["toolCallId"] in self.unanswered:
            called = self.unanswered.pop(data["toolCallId"])
            _read_result(called.call, (data.get("result") or {}).get("content", ""))
            called.call.failed |= not data["success"]
            yield called
