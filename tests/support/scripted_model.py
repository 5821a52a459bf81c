"""A model on loopback that follows a script, in the wire formats of the agent clients.

A prompt names its script as ``@@name``. A script is a list of steps, each a tool call
``{"tool": ..., "input": ...}``, an answer ``{"text": ...}``, ``"crash"``, or ``"pause"`` to end
the turn and go on only if sent back to work. After the last one
the model says "done".
``LAST_AGENT`` in a step stands for the id of the sub-agent that Codex spawned last.
Run as a program, it serves one client command and saves the requests that it received.
"""

import json
import re
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

INPUT_TOKENS, OUTPUT_TOKENS = 100, 20
TOOL_CALL = re.compile(r'"type": "(?:tool_use|function_call|function)"|"functionCall":')
TOOL_RESULT = re.compile(r'"type": "tool_result"|"functionResponse":')


def conversation(request):
    return request.get("messages") or request.get("input") or request.get("contents") or []


def script_start(request):
    """The last script that the user's side names, and where in the conversation it first does."""
    starts = {}
    for position, item in enumerate(conversation(request)):
        from_user = item.get("role") == "user" or item.get("type") == "agent_message"
        text = json.dumps(item)
        if from_user and not TOOL_RESULT.search(text) and (named := re.search(r"@@(\w+)", text)):
            starts.setdefault(named[1], position)
    return next(reversed(starts.items()), (None, 0))


def script_name(request):
    return script_start(request)[0]


def next_step(request, scripts):
    name, start = script_start(request)
    since = json.dumps(conversation(request)[start:])
    taken = len(TOOL_CALL.findall(since)) + since.count('"Pausing."')
    steps = scripts.get(name, [])
    step = json.dumps(steps[taken] if taken < len(steps) else None)
    if not request.get("tools") and "input" not in request and not step.startswith('{"text"'):
        return None  # a request for a title
    spawned = re.findall(r'agent_id\\":\\"([\w-]+)', since)
    return json.loads(step.replace("LAST_AGENT", spawned[-1]) if spawned else step)


def anthropic_events(step, call_id, words):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": words}
    if step:
        block = {"type": "tool_use", "id": call_id, "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["input"])}
    stop = {"stop_reason": "tool_use" if step else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "model": "mock", "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def chat_events(step, call_id, words):
    delta = {"role": "assistant", "content": words}
    if step:
        function = {"name": step["tool"], "arguments": json.dumps(step["input"])}
        call = {"index": 0, "id": call_id, "type": "function", "function": function}
        delta = {"role": "assistant", "tool_calls": [call]}
    finish = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if step else "stop"}
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    return [
        {"id": call_id, "choices": [{"index": 0, "delta": delta}]},
        {"id": call_id, "choices": [finish], "usage": usage},
    ]


def responses_events(step, call_id, words):
    text = [{"type": "output_text", "text": words}]
    item = {"type": "message", "role": "assistant", "id": f"msg_{call_id}", "content": text}
    if step:
        item = {"type": "function_call", "call_id": call_id, "name": step["tool"]}
        item |= {"arguments": json.dumps(step["input"]), "namespace": step.get("namespace")}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    return [
        {"type": "response.created", "response": {"id": call_id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call_id, "usage": usage}},
    ]


def gemini_events(step, call_id, words):
    part = {"text": words}
    if step:
        part = {"functionCall": {"id": call_id, "name": step["tool"], "args": step["input"]}}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


FORMATS = {
    "streamGenerateContent": gemini_events,
    "/v1/messages": anthropic_events,
    "/v1/chat/completions": chat_events,
    "/v1/responses": responses_events,
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = FORMATS.get(self.path.partition("?")[0].rpartition(":")[2])
        if events is None:
            self.send_error(404)
            return
        self.server.requests.append(request)
        step = next_step(request, self.server.scripts)
        if step == "crash":
            error = {"type": "invalid_request_error", "message": "scripted outage"}
            self.reply(400, "application/json", json.dumps({"type": "error", "error": error}))
            return
        step, words = (None, "Pausing.") if step == "pause" else (step, "done")
        if step and "text" in step:
            step, words = None, step["text"]
        lines = [
            (f"event: {event['type']}\n" if "type" in event else "")
            + f"data: {json.dumps(event)}\n\n"
            for event in events(step, f"call_{uuid.uuid4().hex[:12]}", words)
        ]
        ending = "data: [DONE]\n\n" if events is chat_events else ""
        self.reply(200, "text/event-stream", "".join(lines) + ending)

    def reply(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def serve(plan_file):
    plan = json.loads(plan_file.read_text())
    with ThreadingHTTPServer(("127.0.0.1", plan["port"]), Handler) as server:
        server.scripts, server.requests = plan["scripts"], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            done = subprocess.run(
                plan["command"], env=plan["environment"], stdin=subprocess.DEVNULL, timeout=240
            )
        finally:
            plan_file.with_name("requests.json").write_text(json.dumps(server.requests))
    return done.returncode


if __name__ == "__main__":
    sys.exit(serve(Path(sys.argv[1])))
