"""Gemini CLI: its hooks, its settings and its stored sessions."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from vaultbrain.clients import Switch, client_folder, hook, stored
from vaultbrain.clients.hook import Payload
from vaultbrain.clients.stored import Entry, Record, Said, Scan
from vaultbrain.session import GEMINI, NOTE_TOOL, steps
from vaultbrain.session.dispatches import COMPLETED, CRASHED, Call, Dispatches, asked, finished
from vaultbrain.session.state import Session
from vaultbrain.session.transcripts import COMMAND, SENT_BACK, own_words, request_in, text_in
from vaultbrain.store.files import read_if_present

if TYPE_CHECKING:
    from pathlib import Path

    from vaultbrain.clients.settings import Edit
    from vaultbrain.session.tool_call import ToolCall


# Hooks. They do not say which agent makes a call.

_AFTER_THE_OUTPUT = ("Exit Code", "Signal", "Background PIDs", "Process Group PGID")


def respond(session: Session, payload: Payload) -> Payload:
    event = payload["hook_event_name"]
    if event == "SessionStart":
        session.note("opened")
        # Headless, text given here goes before the prompt, and a /command is then no command.
        steps.start_later(session, payload.get("source") or "startup")
    elif event == "BeforeAgent":
        steps.start_if_due(session)
        if prompt := _typed(session, payload["prompt"]):
            steps.prompted(session, prompt, None)
    elif payload.get("tool_name") == "invoke_agent":
        _dispatch(session, payload)
    elif event == "BeforeTool":
        running = _running(session)
        hook.before_tool(session, payload, running.id if running else None)
    elif event == "AfterTool":
        _after_tool(session, payload)
    elif event == "PreCompress" and payload.get("trigger") == "manual":
        steps.start_later(session, "compact")
    else:
        hook.usual_step(session, payload)
    answer = hook.usual_answer(session, event)
    if session.denial or session.continuation:
        answer.pop("hookSpecificOutput", None)
        opening = "" if session.denial else f"{SENT_BACK}\n"
        answer |= {"decision": "deny", "reason": opening + hook.for_model(session)}
    return answer


def _running(session: Session) -> Call | None:
    """The main agent waits for a sub-agent, so while just one is at work the calls are its."""
    dispatches = Dispatches(session.log)
    running = [c for c in dispatches.calls.values() if c.turn == dispatches.turn and not c.end]
    return running[0] if len(running) == 1 else None


def _dispatch(session: Session, payload: Payload) -> None:
    prompt, target = payload["tool_input"].get("prompt") or "", payload["tool_input"]["agent_name"]
    if payload["hook_event_name"] == "BeforeTool":
        call = hook.new_call_id(session, prompt)
        asked(session, call, None, target, hook.task_name(prompt), None)
        return
    content = payload["tool_response"].get("llmContent")
    text = content[0].get("text", "") if content and isinstance(content, list) else str(content)
    how = COMPLETED if text.split("\n", 2)[1:2] == ["Termination Reason: GOAL"] else CRASHED
    for ended in hook.unfinished_calls(session, prompt, target)[:1]:
        if ended.child:
            session.note("stopped", child=ended.id, how=how)
        finished(session, "returned", call=ended.id, how=how)


def _after_tool(session: Session, payload: Payload) -> None:
    running, response = _running(session), payload["tool_response"]
    child = running.id if running else None
    if running is None:
        steps.start_if_due(session)
    elif not running.child:  # No hook fires as it starts, so the rules come with its first result.
        session.note("linked", call=running.id, child=running.id)
        steps.child_started(session, running.id, running.target)
    if not (call := hook.call_in(session, payload, child)):
        return
    text, shown = str(response.get("llmContent") or ""), response.get("returnDisplay")
    if call.command:
        _read_result(call, text)
    elif isinstance(shown, dict):
        call.overwrites(shown.get("originalContent"))
    if response.get("error"):
        call.failed, call.output = True, call.output or text
    steps.after_tool(session, call)


def _read_result(call: ToolCall, text: str) -> None:
    """From "Output: ..." and the lines after it, where only a failure has an exit code."""
    text = text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    lines, facts = text.split("\n"), {}
    for name in reversed(_AFTER_THE_OUTPUT):
        if len(lines) > 1 and lines[-1].startswith(f"{name}: "):
            facts[name] = lines.pop().removeprefix(f"{name}: ")
    output, code = "\n".join(lines).removeprefix("Output: "), facts.get("Exit Code", "0")
    has_ended = "Process Group PGID" in facts and "Signal" not in facts and code.isdecimal()
    call.exited(int(code) if has_ended else None, "" if output == "(empty)" else output)


# What the person typed. The prompt hook also gets expanded commands, files and other hooks' text.

_FILES_FOLLOW = "--- Content from referenced files ---"
_FILLED_IN = r"\{\{args\}\}|[!@]\{[^}]*\}+"
_FEWEST_CHARACTERS = 8


def _typed(session: Session, prompt: str) -> str | None:
    if SENT_BACK in prompt:
        return None
    if prompt.startswith("<hook_context>"):
        prompt = prompt.partition("</hook_context>")[2]
    prompt = prompt.partition(_FILES_FOLLOW)[0].strip()
    kinds = [note["kind"] for note in session.logged("opened", "prompted")]
    is_first = kinds[-1:] == ["opened"]
    if logged := _last_logged(session):
        if prompt.startswith(logged.partition("@")[0]):
            return prompt
        if not is_first:  # Else a script may have resumed what a person began.
            return logged if logged.startswith("/") else None
    elif "opened" in kinds and not is_first and os.path.isfile(session.transcript or ""):
        return None  # A headless run has one prompt.
    is_ours = request_in(prompt) is not None
    return prompt if is_ours else _command_of(prompt, session.project.directory) or prompt


def _last_logged(session: Session) -> str | None:
    """The prompt box keeps its history beside the folder of transcripts."""
    if not session.transcript:
        return None
    path = os.path.join(os.path.dirname(os.path.dirname(session.transcript)), "logs.json")
    with suppress(ValueError):
        entries = json.loads((read_if_present(path) or b"[]").decode())
        mine = (entry for entry in reversed(entries) if entry.get("sessionId") == session.name)
        return next((str(entry["message"]) for entry in mine), None)
    return None


def _command_of(prompt: str, directory: str) -> str | None:
    """The name of the user's command that a prompt was made from, if it was."""
    from pathlib import Path

    tops = (Path(directory, ".gemini"), folder())
    paths = (path for top in tops for path in top.glob("commands/**/*.toml"))
    for path in (path for path in paths if path.stem != COMMAND):
        import tomllib  # It is slow to load, and most people have no command of their own.

        with suppress(OSError, ValueError):
            template = str(tomllib.loads(path.read_text("utf-8-sig")).get("prompt"))
            fixed = max(map(str.strip, re.split(_FILLED_IN, template)), key=len)
            if len(fixed) >= _FEWEST_CHARACTERS and fixed in prompt:
                return f"/{path.stem}"
    return None


# Settings.

PROGRAM = "gemini"
USER_FILES_ONLY = True  # A project has one settings file, which teams commit.
LAST_STEP = None

_TOOLS = "invoke_agent|run_shell_command|write_file|replace"
_HOOKS = {
    **dict.fromkeys(["SessionStart", "BeforeAgent", "AfterAgent", "SessionEnd"], ""),
    "BeforeTool": f"^({_TOOLS})$",
    "AfterTool": f"^({_TOOLS}|read_file|write_todos|mcp_vaultbrain_{NOTE_TOOL})$",
    "PreCompress": "manual",  # As "auto" it fires before every request, compressed or not.
}
_POLICY = f"""\
# Written by `vaultbrain connect gemini`. A rule of your own with a higher priority wins.
[[rule]]
mcpName = "vaultbrain"
toolName = "{NOTE_TOOL}"
decision = "allow"
priority = 0
"""


def folder() -> Path:
    return client_folder("GEMINI_CLI_HOME", "") / ".gemini"


def edits(root: Path | None) -> list[Edit]:
    from vaultbrain.clients import settings

    entries = settings.hook_entries(GEMINI, _HOOKS)
    entries.append((("mcpServers",), "vaultbrain", settings.SERVER))
    what = f"{len(_HOOKS)} hooks, and the MCP server"
    return [
        settings.JsoncEntries(folder() / "settings.json", what, entries),
        settings.WholeFile(folder() / "policies" / "vaultbrain.toml", settings.LEAVE, _POLICY),
        settings.toml_command_file(folder()),
    ]


def shared_edit(root: Path) -> Edit:
    from vaultbrain.clients import settings

    entries = settings.hook_entries(GEMINI, _HOOKS, shared=True)
    return settings.JsoncEntries(root / ".gemini" / "settings.json", settings.SHARED, entries)


def switches(root: Path) -> list[Switch]:
    paths = [root / ".gemini" / "settings.json", folder() / "settings.json"]
    return [("hooksConfig.disabled", "vaultbrain", paths), ("hooksConfig.enabled", False, paths)]


# Stored sessions. A chat's message is written again each time that it changes.


def session_files(scan: Scan) -> Iterator[Path]:
    for chats in sorted(folder().glob("tmp/*/chats")):
        if scan.covers(_directory(chats)):
            yield from sorted(chats.rglob("*.jsonl"))


def _directory(chats: Path) -> str:
    with suppress(OSError, ValueError):
        return (chats.parent / ".project_root").read_text("utf-8").strip()
    return ""


class Stored(stored.SessionFile):
    def __init__(self, path: Path, scan: Scan) -> None:
        super().__init__(path, scan)
        chats = next((above for above in path.parents if above.name == "chats"), path.parent)
        self.session, self.directory = path.parent.name, _directory(chats)

    @staticmethod
    def recognises(record: Record) -> bool:
        return "projectHash" in record

    def take(self, record: Record) -> Iterator[Entry]:
        if record.get("kind") == "subagent":
            self.child = record["sessionId"]  # Its folder has its parent's name.
        elif self.recognises(record):
            self.session = record["sessionId"]
        elif "$set" in record or "$patch" in record or "$rewindTo" in record:
            return
        elif record["type"] == "user" and not self.child:
            # What was typed is kept beside what a command or a named file made of it.
            given = text_in(record.get("displayContent") or record["content"])
            if text := own_words(given.partition(_FILES_FOLLOW)[0]):
                key = stored.key_of(self.session, record["id"], text)
                yield Said(self.session, record["timestamp"], text, key)
        for used in record.get("toolCalls", ()):
            key = stored.key_of(self.session, record["id"], used["id"])
            called = self.called(used["name"], used["args"], record["timestamp"], key)
            if called and used["status"] in ("success", "error", "cancelled"):
                _finish(called.call, used)
                yield called


def _finish(call: ToolCall, used: Record) -> None:
    if call.command and used["status"] == "success":
        _read_result(call, used["result"][0]["functionResponse"]["response"].get("output", ""))
    elif isinstance(shown := used.get("resultDisplay"), dict):
        stored.note_original(call, shown.get("originalContent"), shown.get("isNewFile") is False)
    call.failed |= used["status"] != "success"
