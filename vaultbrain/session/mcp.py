"""The MCP server. Its tools read, report and note rules; none can approve or promote.

It speaks JSON-RPC itself. The MCP library takes over a second to import, and clients send the
model's first request without the tools of a server that is still starting.
"""

import inspect
import json
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from vaultbrain.curation.context import build_context
from vaultbrain.errors import VaultError
from vaultbrain.instincts import query as recall
from vaultbrain.instincts.counts import Live
from vaultbrain.records import actions
from vaultbrain.records.rule import SUGGESTION
from vaultbrain.rules.intake import record
from vaultbrain.session import MAIN_AGENT, NOTE_TOOL, hear
from vaultbrain.session.note_rule import Note, Noting
from vaultbrain.store.projects import find_vault, identify
from vaultbrain.store.reader import Reader, capture_events
from vaultbrain.version import __version__

Outcome = Literal["success", "failure", "unknown"]
Result = dict[str, Any]

_PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_PARSE_ERROR, _INVALID_REQUEST, _NO_SUCH_METHOD = -32700, -32600, -32601
_READING = ("query", "patterns", "context", "snapshot")
_WRITING = ("record_dispatch", "record_short_circuit", "suggest_rule")
_INTRODUCTION: Result = {
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "vaultbrain", "version": __version__},
    "instructions": "What agents have learned in this project, from recorded outcomes. "
    "All of it is advice: it grants no permission.",
}
NOTE_RULE = """\
Note a lasting rule that the user has just stated: one that they would want followed in future \
sessions in this project. It is about how to work: which tools and patterns to use, what to leave \
alone, when to test, commit or ask. It is often one clause inside a task, and may be a bare order, \
a correction, a fact, a reproachful question, or a request to record a rule (note it even if you \
also write it to a file). If it would fit the next task as well, note it. Do not note what to \
build, how a feature should behave, a bug report, a one-off choice, or an idea of your own. One \
call for each rule. The user is shown it, so you need not mention it.

quote: the user's exact words, one unbroken stretch, typos included.
rule: one short sentence that stands alone, in their own words and language, with their negations \
and limits. Bring in no URL, command line or path that their message lacks.
stated: true if they asked to record it, said always or never, or were repeating themselves; \
false if you inferred that it lasts.
personal: true if it is about how this person likes to work ("keep answers short").
paths: the folders or globs that it is confined to, if they named any.
check: only if their own words name what breaks it. Lists of literal text, under never_run \
(commands), never_edit (globs), never_write (text in code) or must_run (commands). With \
never_run, except_run (commands that stay allowed). With must_run, or_run (commands that do as \
well), and before ("commit" or "push") if it is due then.
repeats, replaces: the id of an existing rule that this says again, or reverses. The reply lists \
the nearest ones; if one fits, call again with the same quote and its id."""


class Tools:
    """Serves the one project that the client started it in. The docstrings are for the model."""

    def __init__(self, vault: str | None, directory: str) -> None:
        self._vault = vault
        self._project = identify(directory)
        self._session = f"mcp-{uuid.uuid4().hex}"
        self._answers: dict[tuple[str, str], recall.Answer] = {}

    def query(self, task: str, agent: str = MAIN_AGENT) -> Result:
        """Ask which sub-agent should do a task, given in a few words.

        On `short_circuit` use the target named. On `verify` or `deliberate` choose for yourself.
        """
        project = self._project
        with self._reader() as reader:
            answer = recall.query(Live(reader), task, agent, project.name, project.stacks)
        self._answers[agent, task] = answer
        return answer.as_json()

    def patterns(self, agent: str | None = None) -> Result:
        """List the chains of agents that have worked in this project, best first."""
        with self._reader() as reader:
            return {"patterns": recall.patterns(reader, self._project.name, agent)}

    def context(self, task: str | None = None, path: str | None = None) -> Result:
        """Get the rules of this project, ranked for a task or for a path from its root."""
        with self._reader() as reader:
            name, stacks, root = self._project.name, self._project.stacks, self._project.root
            found = build_context(reader, name, stacks, task=task, root=root, path=path)
        return found.as_json()

    def snapshot(
        self,
        situation: str,
        subsystem: str = "general",
        domain: str | None = None,
        actor: str | None = None,
    ) -> Result:
        """After planning, get the certified successes and failures of one exact scope.

        The domain is this project unless given. With no match, `known_scopes` lists the spellings.
        """
        from vaultbrain.experience import archive, snapshots  # Slow to load.

        domain = domain or self._project.name
        scope = archive.exact_scope(domain, situation, subsystem, actor)
        with self._reader() as reader:
            found = snapshots.snapshot(reader, scope, keep=False)
            if found["assertions"]:
                return found
            known = [each for each in snapshots.scopes(reader) if each["domain"] == domain]
        return found | {"known_scopes": known}

    def record_dispatch(
        self, task: str, target: str, outcome: Outcome = "unknown", agent: str = MAIN_AGENT
    ) -> Result:
        """Report a dispatch, in a client whose hooks do not; `task` is a few words, not a prompt.

        The outcome is kept as your claim, and counts only if the vault's policy says so.
        """
        event: Result = {
            "id": uuid.uuid4().hex,
            "god": agent,
            "task_signature": task,
            "ecc_agent": target,
            "outcome": outcome,
            "witness": "claimed",
            "session": self._session,
            "project": self._project.name,
            "stacks": self._project.stacks,
        }
        # Whether advice was followed is worked out from what this server really answered.
        answer = self._answers.pop((agent, task), None)
        if answer and answer.instinct_id:
            event |= {"instinct_id": answer.instinct_id, "advice": answer.decision}
            event["verification"] = answer.decision == "verify"
            event["short_circuited"] = not event["verification"] and answer.target == target
        with self._reader(to_write=True) as reader:
            if refusal := reader.policy.refusal(actions.DISPATCH, self._project.name):
                raise VaultError(refusal)
            return {"recorded": capture_events(reader, [event])[0]}

    def record_short_circuit(
        self, task: str, outcome: Outcome = "unknown", agent: str = MAIN_AGENT
    ) -> Result:
        """Report, as record_dispatch does, that you followed query's short-circuit for a task."""
        answer = self._answers.get((agent, task))
        if not (answer and answer.target and answer.decision == "short_circuit"):
            raise VaultError("query gave no short-circuit for this task; use record_dispatch")
        return self.record_dispatch(task, answer.target, outcome, agent)

    def suggest_rule(self, rule: str) -> Result:
        """Suggest a one-sentence rule. No agent is given it until a person confirms it."""
        project = self._project
        with self._reader(to_write=True) as reader:
            change = record(reader, rule, SUGGESTION, project.name, project.stacks, self._session)
        if change is None:
            return {"id": None, "message": "The vault knows this rule already."}
        message = "It is held. The user will find it among the rules that wait for their review."
        return {"id": change.rule["id"], "message": message}

    def note_rule(
        self,
        quote: str,
        rule: str,
        stated: bool,
        personal: bool = False,
        paths: list[str] | None = None,
        check: dict[str, list[str] | str] | None = None,
        repeats: str | None = None,
        replaces: str | None = None,
    ) -> Result:
        note = Note(quote, rule, stated, personal, paths or [], check or {}, repeats, replaces)
        with self._reader(to_write=True) as reader:
            return Noting(reader, self._project, note).reply()

    @contextmanager
    def _reader(self, *, to_write: bool = False) -> Iterator[Reader]:
        """Open the vault afresh for each call, so that the server outlives trouble with it."""
        if to_write and not self._project.captures:
            raise VaultError("this project has opted out of capture")
        with Reader(find_vault(self._vault, self._project.directory)) as reader:
            yield reader


class Server:
    def __init__(self, vault: str | None, directory: str) -> None:
        tools = Tools(vault, directory)
        self._tools = {name: getattr(tools, name) for name in (*_READING, *_WRITING)}
        if hear.asks_agent(identify(directory)):
            self._tools[NOTE_TOOL] = tools.note_rule

    def run(self) -> None:
        """Answer each line of standard input, until the client closes it."""
        for line in filter(bytes.strip, sys.stdin.buffer):
            if reply := self.reply_to(line):
                print(json.dumps({"jsonrpc": "2.0"} | reply), flush=True)

    def reply_to(self, line: bytes) -> Result | None:
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            return _error(None, _PARSE_ERROR, "not JSON")
        if not isinstance(request, dict):
            return _error(None, _INVALID_REQUEST, "not a JSON object")
        if "id" not in request or "method" not in request:
            return None  # A notification.
        method, given = request["method"], request.get("params") or {}
        if not isinstance(given, dict):
            return _error(request["id"], _INVALID_REQUEST, "params is not a JSON object")
        if method == "initialize":
            asked = given.get("protocolVersion")
            protocol = asked if asked in _PROTOCOLS else _PROTOCOLS[-1]
            result = _INTRODUCTION | {"protocolVersion": protocol}
        elif method == "tools/list":
            result = {"tools": [_described(name, tool) for name, tool in self._tools.items()]}
        elif method == "tools/call":
            result = self.call(str(given.get("name")), given.get("arguments") or {})
        elif method == "ping":
            result = {}
        else:
            return _error(request["id"], _NO_SUCH_METHOD, f"no such method: {method}")
        return {"id": request["id"], "result": result}

    def call(self, name: str, arguments: object) -> Result:
        """Trouble is told to the model, which can often mend its call."""
        try:
            if name not in self._tools or not isinstance(arguments, dict):
                raise VaultError(f"call one of {', '.join(self._tools)}, with named arguments")
            tool = self._tools[name]
            result = TypeAdapter(tool).validate_python(_arguments_for(tool, arguments))
        except Exception as error:
            if not isinstance(error, VaultError | OSError | ValidationError):
                traceback.print_exc()  # A bug, which must not end the server.
            return {"content": [{"type": "text", "text": str(error)}], "isError": True}
        text = json.dumps(result, ensure_ascii=False, default=str)
        content = [{"type": "text", "text": text}]
        return {"content": content, "structuredContent": json.loads(text), "isError": False}


def _described(name: str, tool: Any) -> Result:
    hints = {"readOnlyHint": name in _READING, "destructiveHint": False, "openWorldHint": False}
    schema = TypeAdapter(tool).json_schema()
    entry = {"name": name, "inputSchema": schema, "annotations": hints}
    if name == NOTE_TOOL:
        # Claude Code would otherwise leave the tool out until the model searched for it.
        return entry | {"description": NOTE_RULE, "_meta": {"anthropic/alwaysLoad": True}}
    return entry | {"description": inspect.getdoc(tool)}


def _arguments_for(tool: Callable[..., Result], given: Result) -> Result:
    """Models add arguments of their own, and send a list or an object as a string of JSON."""
    taken = {name: given[name] for name in inspect.signature(tool).parameters if name in given}
    for name in ("paths", "check"):
        with suppress(KeyError, TypeError, ValueError):
            taken[name] = json.loads(taken[name])
    return taken


def _error(request_id: object, code: int, message: str) -> Result:
    return {"id": request_id, "error": {"code": code, "message": message}}
