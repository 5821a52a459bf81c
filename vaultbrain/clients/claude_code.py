"""Claude Code: its hooks, its settings and its stored sessions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from vaultbrain.clients import Switch, client_folder, hook, stored, system_folder
from vaultbrain.clients.hook import Payload
from vaultbrain.clients.stored import Entry, Record, Said, Scan
from vaultbrain.session import CLAUDE_CODE, NOTE_TOOL, steps, transcripts
from vaultbrain.session.dispatches import COMPLETED, CRASHED, NO_SUCH_TARGET, asked, finished
from vaultbrain.session.state import Session
from vaultbrain.store.files import json_lines

if TYPE_CHECKING:
    from pathlib import Path

    from vaultbrain.clients.settings import Edit
    from vaultbrain.session.tool_call import ToolCall


# Hooks.

_EXIT_CODE = r"(?:Error: )?Exit code (\d{1,10})\n?"
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def accepts(payload: Payload) -> bool:
    """Copilot CLI, VS Code and Cursor run Claude Code's hooks, and others import them.

    None of them reads these answers, and each would then be served twice once connected itself.
    """
    transcript = str(payload.get("transcript_path")).replace("\\", "/").split("/")
    return not (
        any(key in payload for key in ("sessionId", "hookEventName", "cursor_version"))
        or ("timestamp" in payload and transcript[-3:-2] != ["projects"])
        or transcript[-1].startswith("rollout-")
    )


def respond(session: Session, payload: Payload) -> Payload:
    event, child = payload["hook_event_name"], payload.get("agent_id")
    if event == "UserPromptSubmit":
        _prompt(session, payload)
    elif "ToolUse" in event and payload.get("tool_name") in ("Agent", "Task"):
        (_ask if event == "PreToolUse" else _dispatch_returned)(session, payload)
    elif event.startswith("PostToolUse") and (call := hook.call_in(session, payload, child)):
        _after_tool(session, payload, call)
    elif event == "SubagentStop":
        tokens = _tokens(payload.get("agent_transcript_path"))
        finished(session, "stopped", child=child, how=COMPLETED, tokens=tokens)
    elif event == "StopFailure" and child:
        finished(session, "stopped", child=child, how=CRASHED)
    elif event == "StopFailure":
        steps.paused(session, for_good=False)
    else:
        hook.usual_step(session, payload)
    return hook.usual_answer(session, event)


def _prompt(session: Session, payload: Payload) -> None:
    """A background dispatch reports through this hook too, which is not the user speaking."""
    prompt, *notices = payload["prompt"].split("<task-notification>")
    if not (notices or payload.get("agent_id")):
        steps.prompted(session, prompt, payload.get("agent_type"))
    for notice in notices:
        if _element(notice, "status") in ("failed", "killed", "stopped"):
            finished(session, "stopped", child=_element(notice, "task-id"), how=CRASHED)


def _element(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition("<")[0]


def _ask(session: Session, payload: Payload) -> None:
    given, caller = payload["tool_input"], payload.get("agent_id")
    if caller:
        # The call that started the caller has not returned yet; only this file names it.
        own = (session.transcript or "").removesuffix(".jsonl")
        for about in json_lines(f"{own}/subagents/agent-{caller}.meta.json", b"toolUseId"):
            session.note("linked", call=about["toolUseId"], child=caller)
    target = given.get("subagent_type") or "general-purpose"
    task = given.get("description") or ""
    asked(session, payload["tool_use_id"], payload.get("agent_type"), target, task, caller)


def _dispatch_returned(session: Session, payload: Payload) -> None:
    call, response = payload["tool_use_id"], payload.get("tool_response")
    if not isinstance(response, dict):
        error = str(payload.get("error"))
        missing = error.startswith("Agent type") and "not found" in error
        finished(session, "returned", call=call, how=NO_SUCH_TARGET if missing else CRASHED)
        return
    if child := response.get("agentId"):
        finished(session, "linked", call=call, child=child)
    if response.get("status") == "completed":
        finished(session, "returned", call=call, how=COMPLETED)


def _after_tool(session: Session, payload: Payload, call: ToolCall) -> None:
    response = payload.get("tool_response")
    response = response if isinstance(response, dict) else {}
    if payload["hook_event_name"] == "PostToolUseFailure":
        call.failed, call.output = True, str(payload.get("error") or "")
        if call.command and not payload.get("is_interrupt"):
            _read_exit_code(call)
    elif call.command:
        output = "\n".join(filter(None, (response.get("stdout"), response.get("stderr"))))
        runs_on = payload["tool_input"].get("run_in_background") or response.get("backgroundTaskId")
        # Status 1 from grep, diff or test comes as a success with an explanation.
        code = 1 if response.get("returnCodeInterpretation") or response.get("exitMeaning") else 0
        call.exited(None if runs_on or response.get("interrupted") else code, output)
    else:
        call.overwrites(response.get("originalFile"))
    steps.after_tool(session, call)


def _read_exit_code(call: ToolCall) -> None:
    """A failed command's output opens with it."""
    if code := re.match(_EXIT_CODE, call.output):
        call.exit_code, call.output = int(code[1]), call.output[code.end() :]


def _tokens(transcript: str | None) -> dict[str, int] | None:
    """Sum the child's requests: the hook's own total covers only the last."""
    messages = (record.get("message") or {} for record in json_lines(transcript, b'"usage"'))
    used = {message.get("id"): message["usage"] for message in messages if "usage" in message}
    if not used:
        return None
    return {
        "input": sum(usage.get(key) or 0 for usage in used.values() for key in _INPUT_TOKENS),
        "output": sum(usage.get("output_tokens") or 0 for usage in used.values()),
    }


# Settings.

PROGRAM = "claude"
USER_FILES_ONLY = False
LAST_STEP = None

_NOTE = f"mcp__vaultbrain__{NOTE_TOOL}"
# Each hook is a process, and nothing is done before a read or a plan.
_TOOLS = "Agent|Task|Bash|PowerShell|Monitor|Write|Edit|MultiEdit|NotebookEdit"
_HOOKS = {
    **dict.fromkeys(hook.USUAL_EVENTS, ""),
    "PreToolUse": _TOOLS,
    "PostToolUse": f"{_TOOLS}|Read|TodoWrite|TaskCreate|ExitPlanMode|{_NOTE}",
    "PostToolUseFailure": _TOOLS,
    "StopFailure": "*",
}


def folder() -> Path:
    return client_folder("CLAUDE_CONFIG_DIR", ".claude")


def edits(root: Path | None) -> list[Edit]:
    from vaultbrain.clients import settings

    home = root / ".claude" if root else folder()
    hooks = home / ("settings.local.json" if root else "settings.json")
    entries = settings.hook_entries(CLAUDE_CODE, _HOOKS)
    entries.append((("permissions", "allow"), None, _NOTE))
    project = ("projects", settings.main_checkout(root).as_posix()) if root else ()
    server = ((*project, "mcpServers"), "vaultbrain", {"type": "stdio", **settings.SERVER})
    state = client_folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
    return [
        settings.JsonEntries(hooks, f"{len(_HOOKS)} hooks, and {settings.LEAVE}", entries),
        settings.JsonEntries(state, "the MCP server", [server]),
        settings.command_file(home, "disable-model-invocation: true"),
    ]


def shared_edit(root: Path) -> Edit:
    from vaultbrain.clients import settings

    entries = settings.hook_entries(CLAUDE_CODE, _HOOKS, shared=True)
    return settings.JsonEntries(root / ".claude" / "settings.json", settings.SHARED, entries)


def switches(root: Path) -> list[Switch]:
    paths = [root / ".claude" / name for name in ("settings.local.json", "settings.json")]
    others = ("/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
    managed = system_folder("/etc/claude-code", *others) / "managed-settings.json"
    every = [managed, *paths, folder() / "settings.json"]
    return [("allowManagedHooksOnly", True, [managed]), ("disableAllHooks", True, every)]


# Stored sessions: transcripts, and the list of typed prompts, which outlives them.

_BOOKKEEPING = (
    *("summary", "system", "progress", "queue-operation", "file-history-", "last-prompt"),
    *("api-request", "tools-used", "cost-state", "atis-latch", "custom-title", "ai-title"),
    *("agent-", "permission-mode", "mode", "pr-link", "tag"),
)
_NEVER_RAN = r"The user doesn't|Permission |Claude requested|<tool_use_error|\[Request"


def session_files(scan: Scan) -> Iterator[Path]:
    yield from transcript_files(scan)
    yield from folder().glob("history.jsonl")


def transcript_files(scan: Scan) -> Iterator[Path]:
    for path in sorted(folder().glob("projects/*/*.jsonl")):
        places = (record.get("cwd") for record in stored.opening(path))
        if scan.covers(next((place for place in places if isinstance(place, str)), None)):
            yield path
            yield from sorted(path.with_suffix("").glob("subagents/**/*.jsonl"))


def _is_listed_prompt(record: Record) -> bool:
    return "display" in record and "project" in record


class Stored(stored.SessionFile):
    def __init__(self, path: Path, scan: Scan) -> None:
        super().__init__(path, scan)
        # For the list of prompts: the sessions that still have a transcript, which says more.
        self.transcribed = {each.stem for each in path.parent.glob("projects/*/*.jsonl")}

    @staticmethod
    def recognises(record: Record) -> bool:
        is_message = record.get("type") in ("user", "assistant") and "message" in record
        return is_message or _is_listed_prompt(record)

    def take(self, record: Record) -> Iterator[Entry]:
        if _is_listed_prompt(record):
            yield from self._listed_prompt(record)
            return
        kind = record["type"]
        if kind not in ("user", "assistant", "attachment"):
            if not kind.startswith(_BOOKKEEPING):
                raise ValueError(f"a line of an unknown kind: {kind}")
            return
        if "cwd" in record and not self.scan.covers(record["cwd"]):
            return
        self.session = str(record.get("sessionId") or self.path.stem)
        self.directory = record.get("cwd", "")
        self.child = record.get("agentId", "child") if record.get("isSidechain") else None
        identity, at = record.get("uuid") or self.line_number, str(record.get("timestamp", ""))
        if text := transcripts.typed(record) or transcripts.refusal(record):
            yield Said(self.session, at, text, stored.key_of(self.session, identity, at, text))
        for use in transcripts.blocks(record, "tool_use") if kind == "assistant" else ():
            key = stored.key_of(self.session, identity, at, use["id"])
            if called := self.called(use["name"], use["input"], at, key):
                self.unanswered[use["id"]] = called
        for result in transcripts.results(record):
            if called := self.unanswered.pop(result.get("tool_use_id", ""), None):
                _finish(called.call, result, record)
                yield called

    def _listed_prompt(self, record: Record) -> Iterator[Entry]:
        text, at = record["display"].strip(), stored.stamp_of(record["timestamp"])
        session = str(record.get("sessionId") or at[:10])  # Early releases named none.
        is_prompt = text and not text.startswith("!") and not transcripts.is_slash_command(text)
        if is_prompt and session not in self.transcribed and self.scan.covers(record["project"]):
            yield Said(session, at, text, stored.key_of(session, at, text))


def _finish(call: ToolCall, result: Record, record: Record) -> None:
    call.output = transcripts.text_in(result.get("content"))
    call.failed = bool(result.get("is_error"))
    facts = record.get("toolUseResult")
    facts = facts if isinstance(facts, dict) else {}
    if call.command is None:
        stored.note_original(call, facts.get("originalFile"), facts.get("type") == "update")
    elif not call.failed:
        hidden = ("interrupted", "backgroundTaskId", "returnCodeInterpretation")
        runs_on = call.output.startswith("Command running in background")
        call.exit_code = None if runs_on or any(map(facts.get, hidden)) else 0
    elif not record.get("toolDenialKind") and not re.match(_NEVER_RAN, call.output):
        call.exit_code = 1  # Early releases kept the error and not its number.
        _read_exit_code(call)
