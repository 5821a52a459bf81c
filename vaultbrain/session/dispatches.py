"""Join the notes of a session's hooks into dispatches, and append the finished ones to the spool.

No hook sees a whole dispatch, and hooks run side by side. So each only adds a note, and whichever
completes a dispatch joins them. The notes hold no prompt, command or output.
"""

import json
import re
import time
from typing import Any

from vaultbrain.records import actions, clock
from vaultbrain.session import MAIN_AGENT
from vaultbrain.session.state import CAPTURE, Note, Session, attempt, follow_project
from vaultbrain.store import files
from vaultbrain.store.local_state import Notes
from vaultbrain.store.location import open_location

COMPLETED, CRASHED, NO_SUCH_TARGET = "completed", "crashed", "no such target"
# The later the moment, the less news of a dispatch can still come.
NOW, TURN_OVER, SESSION_OVER = range(3)

_LONGEST_TASK = 200
_WRITING = ("write", "add", "create", "reproduce", "repro")
_MENDING = ("fix", "make", "repair", "debug", "implement", "resolve")
_RED = ("failing", "fail", "fails", "red", "reproduce", "reproduces", "reproducing", "repro")


def asked(
    session: Session, call: str, agent: str | None, target: str, task: str, caller: str | None
) -> None:
    """An agent calls the dispatch tool. `caller` is its own id, if it is a sub-agent."""
    from vaultbrain.records.redaction import redact

    follow_project(session)
    so_far = Dispatches(session.log)
    if so_far.prompt.get("refused") or not session.learns:
        return
    identity = f"{session.client}:{session.name}:{call}"
    event = {
        "id": identity,
        "ts": clock.stamp(clock.current()),
        "action": actions.DISPATCH,
        "dispatch_id": identity,
        "session": session.name,
        "god": redact(agent or MAIN_AGENT),
        "ecc_agent": redact(target),
        "task_signature": redact(task[:4000]).strip()[:_LONGEST_TASK] or "(no description)",
        "project": session.project.name,
        "stacks": session.project.stacks,
    }
    facts = {"vault": session.vault(), "transcript": session.transcript}
    advice = None if caller else so_far.unused_advice()
    if advice and (target == advice["target"] or _is_about(task, advice["phrase"])):
        event |= {"instinct_id": advice["instinct_id"], "advice": advice["decision"]}
        facts["advised"] = advice["target"]
    session.note("asked", call=call, caller=caller, event=event, **facts)


def _is_about(task: str, phrase: str) -> bool:
    """Another target answers the advice only if it was given the task that the advice was for."""
    from vaultbrain.records.instinct import parse_phrase
    from vaultbrain.records.words import words

    return parse_phrase(phrase).matches(words(task))


def finished(session: Session, kind: str, **facts: object) -> None:
    """Note what may be the last news of a dispatch, and record it if so."""
    session.note(kind, **facts)
    record_finished(session.log)


def record_finished(log: Notes, moment: int = NOW) -> None:
    """Write what is new. What the vault could not take is tried again by the next hook.

    Two hooks may both write a dispatch. Its event's id is the call's, so it counts once.
    """
    client, dispatches = log.key[0], Dispatches(log)
    for call in dispatches.calls.values():
        if not call.is_due(moment):
            continue
        event = dispatches.event(call)
        if call.recorded:
            kept = ("dispatch_id", "outcome", "witness", "project", "session")
            event = {key: event[key] for key in kept}
            event |= {"action": actions.AMENDMENT, "ts": clock.stamp(clock.current())}
        with attempt(client, CAPTURE, event["project"]):
            files.append_line(open_location(call.asked["vault"]).spool, json.dumps(event).encode())
            recorded = {"call": call.id, "verdict": call.verdict()}
            log.add({"kind": "recorded", "at": time.time(), **recorded})


class Child:
    """One run of a sub-agent."""

    def __init__(self, name: str) -> None:
        self.id = name
        self.start: Note = {}
        self.end: Note | None = None
        self.edits: set[str] = set()  # Of "code" and "tests". No check sees prose.
        self.passed: bool | None = None  # By its own last check.
        self.confirmed: bool | None = None  # By its caller's first check.
        self._tests_fail = False
        self._has_edited_since = False  # Since its last check.

    def edited(self, what: str) -> None:
        self.edits.add(what)
        self.passed = self.confirmed = None  # No check so far has seen the work as it now is.
        self._has_edited_since = True

    def checked(self, note: Note) -> None:
        if note.get("late") and self._has_edited_since:
            return
        self._has_edited_since = False
        if note.get("tests") and note["passed"] is not None:
            self._tests_fail = not note["passed"]
        # A linter's pass does not make up for tests that failed.
        self.passed = None if note["passed"] and self._tests_fail else note["passed"]


class Call:
    """One call of a client's dispatch tool."""

    def __init__(self, asked: Note, turn: int) -> None:
        self.asked, self.turn = asked, turn
        self.id: str = asked["call"]
        self.named: str = asked["event"]["ecc_agent"]
        self.child: Child | None = None
        self.guessed = False  # The child was paired by order alone; the client has not said so.
        # Who has edited since it began, where None is the main agent, and in which checkout.
        self.editors: set[tuple[str | None, str | None]] = set()
        self.own_end: Note | None = None
        self.corrected = False
        self.recorded: list[str | None] | None = None

    @property
    def target(self) -> str:
        """Who really ran: another hook may have changed the target since it was asked for."""
        return (self.child and self.child.start.get("target")) or self.named

    @property
    def end(self) -> Note | None:
        return self.own_end or (self.child.end if self.child else None)

    def verdict(self) -> list[str | None]:
        """The outcome and its witness."""
        how = self.end["how"] if self.end else None
        if self.corrected:
            return ["failure", "user"]
        if how == NO_SUCH_TARGET:
            return ["failure", "client"]
        if how != COMPLETED:
            return ["unknown", None]
        checks = {self.child.passed, self.child.confirmed} if self.child else set()
        if False in checks and not self._may_fail_on_purpose():
            return ["failure", "check"]
        if True in checks and False not in checks:
            return ["success", "check"]
        return ["unknown", "completion"]

    def is_due(self, moment: int) -> bool:
        """Whether it is to be recorded, or its record amended."""
        if self.recorded:
            return self.verdict() != self.recorded and self.verdict()[0] != "unknown"
        is_sure = self.own_end or not self.guessed or moment == TURN_OVER
        return moment == SESSION_OVER or bool(self.end and is_sure)

    def caller_checked(self, note: Note) -> None:
        """A sub-agent may have a worktree of its own, which its caller's check does not see."""
        child = self.child
        edited_alone = child and child.edits and self.editors == {(child.id, note.get("root"))}
        if child and edited_alone and self.end and child.confirmed is None:
            child.confirmed = note["passed"]

    def _may_fail_on_purpose(self) -> bool:
        """A test may be written to fail first: the task says so, or only tests were edited."""
        words = re.findall(r"[^\W_]+", self.asked["event"]["task_signature"].lower())
        verb = next((word for word in words if word in (*_WRITING, *_MENDING)), None)
        asks_for_red = verb in _WRITING and not set(_RED).isdisjoint(words)
        return asks_for_red or bool(self.child and self.child.edits == {"tests"})


class Dispatches:
    """The state of a session, folded from its log."""

    def __init__(self, log: Notes) -> None:
        self.calls: dict[str, Call] = {}
        self.prompt: Note = {}
        self.turn = 0
        self._children: dict[str, Child] = {}
        for note in log.read():
            self._fold(note)

    def unused_advice(self) -> Note | None:
        """What the agent was told at this prompt, until a dispatch has answered it."""
        this_turn = (call for call in self.calls.values() if call.turn == self.turn)
        used = any("instinct_id" in call.asked["event"] for call in this_turn)
        return None if used else self.prompt.get("advice")

    def last_result(self, *, this_turn: bool) -> Call | None:
        """The top-level dispatch that completed last: the one a user's complaint is about."""
        since = self.prompt.get("at", 0) if this_turn else 0
        done = [
            (call.end["at"], call.id)
            for call in self.calls.values()
            if call.end and call.end["how"] == COMPLETED and not call.asked["caller"]
        ]
        return self.calls[max(done)[1]] if done and max(done)[0] >= since else None

    def event(self, call: Call) -> dict[str, Any]:
        outcome, witness = call.verdict()
        event = call.asked["event"] | {"ecc_agent": call.target}
        event |= {"outcome": outcome, "witness": witness}
        if "instinct_id" in event:
            followed = call.target == call.asked["advised"]
            event["short_circuited"] = followed and event["advice"] == "short_circuit"
            event["verification"] = event["advice"] == "verify"
        if parent := self._call_of(call.asked["caller"]):
            event["parent"] = parent.asked["event"]["dispatch_id"]
        if call.end:
            event["duration_ms"] = max(0, round((call.end["at"] - call.asked["at"]) * 1000))
        if call.child and call.child.end:
            event["tokens_used"] = call.child.end.get("tokens")
        return {key: value for key, value in event.items() if value is not None}

    def _fold(self, note: Note) -> None:
        call, name = self.calls.get(note.get("call", "")), note.get("child")
        child = self._children.setdefault(name, Child(name)) if name else None
        match note["kind"]:
            case "prompted":
                self.prompt, self.turn = note, self.turn + 1
            case "asked" if not call:
                self.calls[note["call"]] = Call(note, self.turn)
            case "retargeted" if call:
                call.named = note["target"]
            case "started" if child:
                child.start = note
                self._guess_call(child)
            case "linked" if call and child:
                self._link(call, child)
            case "edited":
                for each in self.calls.values():
                    each.editors.add((name, note.get("root")))
                if child and note["what"] != "prose":
                    child.edited(note["what"])
            case "checked":
                if child:
                    child.checked(note)
                for each in self.calls.values():
                    if each.asked["caller"] == name:
                        each.caller_checked(note)
            case "stopped" if child:
                child.end = note
            case "returned" if call:
                # A child's own end says more, and is renewed if the child is sent back to work.
                if not (call.child and call.child.end and call.child.end["how"] == note["how"]):
                    call.own_end = note
            case "corrected" if call:
                call.corrected = True
            case "recorded" if call:
                call.recorded = note["verdict"]

    def _guess_call(self, child: Child) -> None:
        waiting = (c for c in self.calls.values() if not (c.child or c.own_end or c.recorded))
        call = next((c for c in waiting if c.target == child.start["target"]), None)
        if call and not self._call_of(child.id):
            call.child, call.guessed = child, True

    def _link(self, call: Call, child: Child) -> None:
        earlier = self._call_of(child.id)
        if earlier and earlier is not call:
            if earlier.guessed:
                earlier.child = None
            else:  # A sub-agent that is given a new task starts afresh.
                child = self._children[child.id] = Child(child.id)
        call.child, call.guessed = child, False

    def _call_of(self, name: str | None) -> Call | None:
        latest_first = reversed(self.calls.values())
        return next((call for call in latest_first if call.child and call.child.id == name), None)
