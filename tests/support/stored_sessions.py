"""Session files in the shapes that the clients store."""

import json
import re
import uuid

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected. "


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
    return path


def user(content, **marks):
    message = {"role": "user", "content": content}
    return {"type": "user", "message": message, "uuid": str(uuid.uuid4()), **marks}


def tool(name, given, output="", *, error=False, **marks):
    call = f"toolu_{uuid.uuid4().hex}"
    use = {"type": "tool_use", "id": call, "name": name, "input": given}
    result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": error}
    return [user([use]) | {"type": "assistant"}, user([result], **marks)]


def ran(command, error=None):
    output = "fine" if error is None else f"Exit code 1\n{error}"
    return tool("Bash", {"command": command}, output, error=error is not None)


def claude_session(home, directory, *parts, at="2026-07-01T10:00:00Z"):
    """Each part is a typed prompt, a record, or a list of records."""
    name = str(uuid.uuid4())
    parts = [user(part) if isinstance(part, str) else part for part in parts]
    records = [each for part in parts for each in (part if isinstance(part, list) else [part])]
    basics = {"sessionId": name, "cwd": str(directory), "timestamp": at}
    folder = home / ".claude" / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(directory))
    return write_lines(folder / f"{name}.jsonl", [basics | record for record in records])
