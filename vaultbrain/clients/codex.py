"""Codex: its hooks, its settings and its stored sessions."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from vaultbrain.clients import Switch, client_folder, hook, stored, system_folder
from vaultbrain.clients.hook import Payload
from vaultbrain.clients.stored import Called, Entry, Record, Said, Scan
from vaultbrain.session import CODEX, NOTE_TOOL, dispatches, steps
from vaultbrain.session.dispatches import COMPLETED, CRASHED, NO_SUCH_TARGET, finished
from vaultbrain.session.state import Session
from vaultbrain.session.transcripts import text_in, unwrapped
from vaultbrain.store.files import json_lines

if TYPE_CHECKING:
    from pathlib import Path

    from vaultbrain.clients.settings import Edit
    from vaultbrain.session.tool_call import ToolCall


# Hooks. Exit codes, crashes and unknown targets are only in the transcripts.

_RECENT_BYTES = 1 << 18


def respond(session: Session, payload: Payload) -> Payload:
    event, child = payload["hook_event_name"], payload.get("agent_id")
    if event in ("Stop", "SessionEnd"):
        _look_for_silent_ends(session)
    if event == "UserPromptSubmit" and not child:
        steps.prompted(session, payload["prompt"], payload.get("agent_type"))
    elif "ToolUse" in event and payload.get("tool_name", "").endswith("spawn_agent"):
        (_ask if event == "PreToolUse" else _spawned)(session, payload)
    elif event == "PostToolUse" and (call := hook.call_in(session, payload, child)):
        _after_tool(session, payload, call)
    elif event == "SubagentStop":
        _stop(session, payload["agent_id"], payload.get("agent_transcript_path"), COMPLETED)
    else:
        hook.usual_step(session, payload)
    return hook.usual_answer(session, event)


def _after_tool(session: Session, payload: Payload, call: ToolCall) -> None:
    """A patch sent through the shell is announced as a command and as a patch, and ends as one."""
    output = str(payload.get("tool_response") or "")
    if call.command:
        call.exited(_item(session, payload["tool_use_id"]).get("exit_code"), output)
    elif output.startswith("Exit code: ") and not output.startswith("Exit code: 0"):
        call.failed, call.output = True, output
    steps.after_tool(session, call)


def _ask(session: Session, payload: Payload) -> None:
    from vaultbrain.records.redaction import redact

    given, agent, caller = payload["tool_input"], payload.get("agent_type"), payload.get("agent_id")
    name = redact(given.get("task_name") or "")  # First: a token is known by its underscores.
    task = name.replace("_", " ") or hook.task_name(given.get("message") or "")
    target = given.get("agent_type") or "default"
    dispatches.asked(session, payload["tool_use_id"], agent, target, task, caller)


def _spawned(session: Session, payload: Payload) -> None:
    call, response = payload["tool_use_id"], str(payload.get("tool_response"))
    child = json.loads(response).get("agent_id") if response.startswith("{") else None
    child = child or _item(session, call).get("agent_thread_id")
    if child:
        finished(session, "linked", call=call, child=child)
    elif target := payload["tool_input"].get("agent_type"):
        # With no transcript the child is paired by its target, which another hook may have changed.
        session.note("retargeted", call=call, target=target)


def _stop(session: Session, child: str, transcript: str | None, how: str) -> None:
    """Read the checks again: one that outlasted its tool call had no exit code at the time."""
    from vaultbrain.session.outcomes import check_ended_late

    events = _events(transcript, b'"CommandExecution"', b'"token_count"')
    for event in reversed(events):
        item = event.get("item") or {}
        is_own = item.get("type") == "CommandExecution" and event.get("thread_id") == child
        ended = item.get("exit_code"), item.get("aggregated_output") or ""
        if is_own and check_ended_late(session, child, item["command"][-1], *ended):
            break
    tokens = None
    for event in events:
        if used := (event.get("info") or {}).get("total_token_usage"):
            tokens = {"input": used["input_tokens"], "output": used["output_tokens"]}
    finished(session, "stopped", child=child, how=how, tokens=tokens)


def _look_for_silent_ends(session: Session) -> None:
    """No hook fires when a child crashes, or when its target does not exist."""
    for call in dispatches.Dispatches(session.log).calls.values():
        if call.end or call.recorded:
            continue
        if call.child:
            transcript = call.child.start.get("transcript")
            ends = _events(transcript, b'"task_complete"', last_bytes=_RECENT_BYTES)
            if ends and ends[-1].get("error"):
                _stop(session, call.child.id, transcript, CRASHED)
        else:
            events = _events(call.asked["transcript"], call.id.encode())
            if any(str(event.get("output")).startswith("unknown agent_type") for event in events):
                session.note("returned", call=call.id, how=NO_SUCH_TARGET)


def _item(session: Session, call: str) -> Record:
    """What the transcript says of a tool call that has just ended."""
    events = _events(session.transcript, call.encode(), last_bytes=_RECENT_BYTES)
    items = (event.get("item") or {} for event in reversed(events))
    return next((item for item in items if item.get("id") == call), {})


def _events(path: str | None, *cues: bytes, last_bytes: int | None = None) -> list[Record]:
    return [line.get("payload") or {} for line in json_lines(path, *cues, last_bytes=last_bytes)]


# Settings.

PROGRAM = "codex"
USER_FILES_ONLY = True  # Codex skips a project's own files until the project is trusted.
LAST_STEP = "Codex skips hooks silently until you trust them: start codex and run /hooks"

_TOOLS = "Bash|apply_patch|.*spawn_agent"
_HOOKS = {
    **dict.fromkeys(hook.USUAL_EVENTS, ""),
    "PreToolUse": _TOOLS,
    "PostToolUse": f"{_TOOLS}|update_plan|mcp__vaultbrain__{NOTE_TOOL}",
}


def folder() -> Path:
    return client_folder("CODEX_HOME", ".codex")


def edits(root: Path | None) -> list[Edit]:
    from vaultbrain.clients import settings

    entries = settings.hook_entries(CODEX, _HOOKS)
    return [
        settings.JsonEntries(folder() / "hooks.json", f"{len(_HOOKS)} hooks", entries),
        settings.McpTable(folder() / "config.toml", f"the MCP server, and {settings.LEAVE}"),
        settings.skill_file(folder(), "$"),
    ]


def shared_edit(root: Path) -> Edit:
    from vaultbrain.clients import settings

    entries = settings.hook_entries(CODEX, _HOOKS, shared=True)
    return settings.JsonEntries(root / ".codex" / "hooks.json", settings.SHARED, entries)


def switches(root: Path) -> list[Switch]:
    managed = system_folder("/etc/codex", "/etc/codex", "C:/ProgramData/OpenAI/Codex")
    return [
        ("allow_managed_hooks_only", True, [managed / "requirements.toml"]),
        ("features.hooks", False, [root / ".codex" / "config.toml", folder() / "config.toml"]),
    ]


# Stored sessions. The earliest rollouts hold bare items, later ones events, the newest typed items.

_BOOKKEEPING = (
    *("turn_context", "compacted", "world_state", "token_usage_record", "reasoning"),
    "inter_agent_communication_metadata",
)
_PEOPLE = (None, "user")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_RESULTS = ("function_call_output", "custom_tool_call_output")
_CLIENTS_OWN = (
    *("# AGENTS.md instructions", "Generate a file named AGENTS.md", "PLEASE IMPLEMENT THIS PLAN"),
    *("Another language model started to solve", "$instincts"),
)
_REQUEST = r"(?m)^## My request(?: for Codex)?:"  # After an editor's context.
_EXIT_CODE = r"(?m)^(?:Process exited with code|Exit code:) (-?\d{1,4})"


def session_files(scan: Scan) -> Iterator[Path]:
    for path in sorted(folder().glob("*sessions/**/*.jsonl*")):
        try:
            if scan.covers(*_place(path)):
                yield path
        except stored.MISSHAPEN:
            scan.skipped += 1


def _place(path: Path) -> tuple[str | None, str | None]:
    """The folder and the remote. The earliest releases named the folder only to the model."""
    remote = None
    for record in stored.opening(path):
        facts = record.get("payload") or record
        remote = remote or (facts.get("git") or {}).get("repository_url")
        if "cwd" in facts:
            return facts["cwd"], remote
        if named := re.search(r"<cwd>(.*?)</cwd>", _text(facts.get("content"))[:2000]):
            return named[1], remote
    return None, remote


def _is_bare_header(record: Record) -> bool:
    return "type" not in record and "id" in record and "instructions" in record


class Stored(stored.SessionFile):
    at = ""
    introduced = False
    prompts = 0
    forked_from = ""  # The first session of its line.
    last_prompt = ("", "")  # Its shape and its text.

    @staticmethod
    def recognises(record: Record) -> bool:
        is_envelope = record.get("type") in ("session_meta", "response_item", "event_msg")
        return is_envelope or "record_type" in record or _is_bare_header(record)

    def take(self, record: Record) -> Iterator[Entry]:
        self.at = str(record.get("timestamp", self.at))
        kind, facts = record.get("type"), record.get("payload", record)
        if kind == "session_meta" or _is_bare_header(record):
            self._introduce(facts)
        elif kind == "event_msg":
            yield from self._event(facts.get("item") or facts)
        elif kind == "message":
            if facts["role"] == "user":
                yield from self._said(kind, None, _text(facts["content"]))
        elif kind in ("response_item", *_CALLS, *_RESULTS):
            yield from self._item(facts)
        elif kind not in _BOOKKEEPING and "record_type" not in record:
            raise ValueError(f"a line of an unknown kind: {kind}")

    def _introduce(self, facts: Record) -> None:
        """A fork repeats its parent's header after its own."""
        if self.introduced:
            self.forked_from = str(facts.get("id"))
            return
        self.forked_from = str(facts.get("forked_from_id") or "")
        self.introduced = True
        self.session = str(facts.get("parent_thread_id") or facts.get("id") or self.session)
        self.directory = facts.get("cwd", "")
        source = facts.get("source")
        spawned = isinstance(source, dict) and "subagent" in source
        if spawned or facts.get("parent_thread_id") or facts.get("thread_source") not in _PEOPLE:
            self.child = str(facts.get("id"))

    def _event(self, event: Record) -> Iterator[Entry]:
        kind, identity = event["type"], event.get("id") or event.get("call_id", "")
        if kind == "user_message" and event.get("kind", "plain") in ("plain", None):
            yield from self._said(kind, None, event["message"])
        elif kind == "UserMessage":
            yield from self._said(kind, identity, _text(event["content"]))
        elif kind in ("CommandExecution", "exec_command_end"):
            called = self.unanswered.pop(identity, None)
            if called := called or self._called(identity, "shell", event):
                output = event.get("aggregated_output") or event.get("stderr") or ""
                called.call.exited(event.get("exit_code"), output)
                called.call.failed = called.call.exit_code != 0
                yield called
        elif kind == "FileChange":
            self.unanswered.pop(identity, None)
            call = _file_change(event["changes"], self.directory, self.child)
            call.failed = event.get("status") != "completed"
            yield Called(self.session, self.at, call, stored.key_of(self.session, identity))

    def _item(self, item: Record) -> Iterator[Entry]:
        """A user's message here is not trusted: the client's own context has the same shape."""
        identity = item.get("call_id") or item.get("id", "")
        if item["type"] in _CALLS:
            given = item.get("action") or {"input": item.get("input")}
            given = json.loads(item["arguments"]) if item.get("arguments") else given
            if called := self._called(identity, item.get("name", "shell"), given):
                self.unanswered[identity] = called
        elif item["type"] in _RESULTS and identity in self.unanswered:
            output = _text(item["output"])
            if "Process running with session ID" not in output[:200]:
                _finish(self.unanswered[identity].call, output)
                yield self.unanswered.pop(identity)

    def _called(self, identity: str, tool: str, given: Record) -> Called | None:
        import shlex

        if isinstance(words := given.get("command"), list):
            if words[0] == "apply_patch":
                tool, given = "apply_patch", {"input": words[1]}
            else:
                in_shell = len(words) == 3 and words[1].lower() in ("-c", "-lc", "-command")
                given = given | {"command": words[2] if in_shell else shlex.join(words)}
        key = stored.key_of(self.session, identity)
        return self.called(tool.replace("shell_command", "shell"), given, self.at, key)

    def _said(self, shape: str, identity: str | None, text: str) -> Iterator[Entry]:
        text = unwrapped(re.split(_REQUEST, text)[-1])
        if not text or self.child or text.startswith(_CLIENTS_OWN):
            return
        # Some releases wrote each prompt in two shapes.
        is_echo = self.last_prompt[1] == text and self.last_prompt[0] != shape
        self.last_prompt = ("", "") if is_echo else (shape, text)
        if not is_echo:
            self.prompts += 1
            key = stored.key_of(self.forked_from or self.session, identity or self.prompts, text)
            yield Said(self.session, self.at, text, key)


def _finish(call: ToolCall, output: str) -> None:
    if output.startswith('{"output"'):
        result = json.loads(output)
        code, call.output = result["metadata"]["exit_code"], result["output"]
    else:
        heading, _, call.output = output.removeprefix("Wall time").partition("\nOutput:\n")
        found = re.search(_EXIT_CODE, heading) or re.match(_EXIT_CODE, call.output)
        code = int(found[1]) if found else None
    call.failed = bool(code) or output.endswith("rejected by user")
    call.exit_code = code if call.command is not None else None


def _text(content: Any) -> str:
    return text_in(content.get("content") if isinstance(content, dict) else content)


def _file_change(files: Record, directory: str, child: str | None) -> ToolCall:
    from vaultbrain.session.tool_call import ToolCall, from_hunks

    call = ToolCall(directory, child)
    for path, facts in files.items():
        hunks = re.sub(r"\A--- .*\n\+\+\+ .*\n", "", facts.get("unified_diff", ""))
        change = from_hunks(path, hunks)
        if facts["type"] == "add":
            change = change._replace(after=str(facts["content"]))
        elif facts["type"] == "delete":
            change = change._replace(after=None)
        elif moved_to := facts.get("move_path"):
            change = change._replace(path=str(moved_to), moved_from=path)
        call.changes.append(change)
    return call
