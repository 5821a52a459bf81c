"""Tell what a person typed from what a client added to a prompt, or made itself.

Claude Code's transcript also holds two things that it tells no hook: the words typed at a
permission prompt, and who wrote a prompt.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from vaultbrain.records.text import MARKER
from vaultbrain.session import CLAUDE_CODE
from vaultbrain.session.state import Session
from vaultbrain.store import files

COMMAND = "instincts"
# Some clients send our reason for going on through the prompt hook. It opens with this.
SENT_BACK = "[vaultbrain, before you finish]"
_AFTER_THE_REQUEST = "\n\nThe line above is the user's request"  # In instincts-command.md.

_ANYWHERE = ("system-reminder", "vaultbrain-context")
_PLAIN_TAGS = ("heartbeat", "image", "skill", "permissions", "instructions")

_GENERATED = ("isMeta", "isSidechain", "isCompactSummary", "isVisibleInTranscriptOnly")
# Older releases mark these by their opening words alone.
_CLIENTS_OWN = (
    *("<command-", "<local-command-", "<task-notification", "[Request interrupted by user"),
    *("This session is being continued from a previous", "Caveat: The messages below"),
    *("Stop hook feedback:", "Implement the following plan:", "Base directory for this skill:"),
)
_REFUSED = ("The user doesn't want to proceed", "Permission for this tool use was denied")
_NOTE = "\n\nNote: The user's next message"

_REFUSAL_CUES = (b'"userFeedback"', b"he user said:")
_SCHEDULERS = ("CronCreate", "ScheduleWakeup")
_SCHEDULE_CUES = (b'"scheduled', b'"promptSource"', b'"isMeta"', *map(str.encode, _SCHEDULERS))
_FIRST_LOOK_BYTES = 1 << 20
# What reading a line raises if it is not yet whole, or of a shape that we do not know.
_MISSHAPEN = (ValueError, KeyError, TypeError, AttributeError)


def unwrapped(text: str) -> str:
    """The text without the client's elements, such as `<ide_selection>…</ide_selection>`."""
    for tag in _ANYWHERE:
        first, *others = text.split(f"<{tag}>")
        text = first + "".join(other.partition(f"</{tag}>")[2] for other in others)
    text, at = text.strip(), 0
    while text.startswith("<", at):
        tag = text[at + 1 : at + 60].partition(">")[0].partition(" ")[0]
        if not ("-" in tag or "_" in tag or tag.lower() in _PLAIN_TAGS):
            break
        if (end := text.find(f"</{tag}>", at)) < 0:
            break
        at = end + len(tag) + 3
        while text[at : at + 1].isspace():
            at += 1
    return text[at:]


def own_words(prompt: str) -> str:
    """What a person typed of a stored prompt. Nothing, if it is a command or ours."""
    text = unwrapped(prompt)
    return "" if SENT_BACK in prompt or is_slash_command(text) else text


def is_slash_command(text: str) -> bool:
    """Such as "/tidy src", but not a prompt that starts with a path."""
    first = text.split(None, 1)[0] if text else ""
    return first.startswith("/") and not {"/", "."} & set(first[1:])


def request_in(prompt: str) -> str | None:
    """What follows /instincts, if the prompt is that command, typed or already expanded."""
    text = prompt.lstrip()
    if text.startswith(MARKER) and _AFTER_THE_REQUEST in text:
        text = text.removeprefix(MARKER).partition(_AFTER_THE_REQUEST)[0]
    name, *rest = text.split(maxsplit=1) or [""]
    return "".join(rest).strip() if name in (f"/{COMMAND}", f"${COMMAND}") else None


def typed(record: dict[str, Any]) -> str | None:
    """The prompt in this line, if a person typed it or passed it to `claude -p`."""
    if record.get("type") == "attachment":  # Typed while the agent was at work.
        queued = record.get("attachment") or {}
        is_prompt = queued.get("commandMode", "prompt") == "prompt"
        if queued.get("type") != "queued_command" or not is_prompt or _is_generated(queued):
            return None
        content = queued.get("prompt")
    elif record.get("type") == "user" and not results(record):
        content = record["message"]["content"]
    else:
        return None
    if _is_generated(record):
        return None
    texts = (unwrapped(t) for t in _texts(content) if not t.lstrip().startswith(_CLIENTS_OWN))
    text = "\n".join(filter(None, texts))
    return text if text and not is_slash_command(text) else None


def refusal(record: dict[str, Any]) -> str | None:
    """The words that a person typed at a permission prompt, as they refused a tool call."""
    said = record.get("userFeedback")
    for result in () if said else results(record):
        if result.get("is_error") and (text := text_in(result.get("content"))).startswith(_REFUSED):
            said = text.partition("he user said:")[2].partition(_NOTE)[0]
    said = unwrapped(said) if isinstance(said, str) else ""
    return said if said and not said.startswith("The user wants to clarify") else None


def results(record: dict[str, Any]) -> list[dict[str, Any]]:
    return blocks(record, "tool_result") if record.get("type") == "user" else []


def blocks(record: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    content = record["message"]["content"]
    return [] if isinstance(content, str) else [b for b in content if b.get("type") == kind]


def text_in(content: Any) -> str:
    """A message's content is text, or a list of parts. All clients store it so."""
    return "\n".join(_texts(content))


def _texts(content: Any) -> list[str]:
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or () if "text" in part]


def _is_generated(record: dict[str, Any]) -> bool:
    return (
        any(record.get(mark) for mark in _GENERATED)
        or record.get("promptSource") == "system"
        or record.get("turnOrigin") in ("scheduled", "peer")
        or (record.get("origin") or {}).get("kind", "human") != "human"
    )


def new_refusals(session: Session) -> list[tuple[str, dict[str, Any]]]:
    """The words of each refusal since the last look, and its line."""
    transcript = session.transcript
    if session.client != CLAUDE_CODE or not transcript or not session.project.captures:
        return []
    bookmark = session.notes("transcript")
    size = files.size_of(transcript)  # There is no file at first.
    before = bookmark.last({})
    start = before.get("read", max(0, size - _FIRST_LOOK_BYTES))
    data = (size and files.read_if_present(transcript, start)) or b""
    mark = {"project": session.project.name, "session": session.name, "transcript": transcript}
    if (after := mark | {"read": start + data.rfind(b"\n") + 1}) != before:
        bookmark.replace(after)
    found = []
    for line in data.splitlines():
        if any(cue in line for cue in _REFUSAL_CUES):
            with suppress(*_MISSHAPEN):
                if words := refusal(record := json.loads(line.decode())):
                    found.append((words, record))
    return found


def was_generated(client: str, transcript: str | None, root: str, hashes: str) -> bool:
    """Whether the model scheduled a prompt, or the client made it. See `Fingerprint.typed`."""
    if client != CLAUDE_CODE:
        return False
    from vaultbrain.records.prompts import Fingerprint

    lines = files.json_lines(transcript, *_SCHEDULE_CUES)
    texts = [text for line in lines for text in _generated(line)]
    # Some prompts are scheduled to outlive their session.
    lasting = files.read_if_present(os.path.join(root, ".claude", "scheduled_tasks.json")) or b""
    with suppress(*_MISSHAPEN):
        texts += [str(task["prompt"]) for task in json.loads(lasting.decode())["tasks"]]
    return any(Fingerprint.of(text).typed == hashes for text in texts)


def _generated(record: dict[str, Any]) -> Iterator[str]:
    """A scheduled prompt's own line may be written after the hook, but its order is there."""
    with suppress(*_MISSHAPEN):
        if record["type"] == "assistant":
            calls = blocks(record, "tool_use")
            yield from (str(c["input"]["prompt"]) for c in calls if c["name"] in _SCHEDULERS)
        elif record.get("subtype") == "scheduled_task_fire":
            yield str(record["prompt"])
        elif record["type"] == "user" and typed(record) is None:
            yield text_in(record["message"].get("content"))
