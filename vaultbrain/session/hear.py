"""Hear what a person types. It may state a rule, judge the last result, or call for advice.

The hook itself learns only the explicit forms, such as "From now on…". For the rest it asks the
agent to call `note_rule`, and keeps each prompt's fingerprint for a day to check the agent's quote.
"""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING

from vaultbrain.records import actions, clock
from vaultbrain.session import CODEX, dispatches, transcripts
from vaultbrain.session.state import CAPTURE, READ, RUN, Note, Session
from vaultbrain.store.local_state import DAY, Notes
from vaultbrain.store.location import OFF
from vaultbrain.store.projects import Project

if TYPE_CHECKING:
    from vaultbrain.store.reader import Reader

# With the marker around them, these stay within 400 and 200 characters.
START_NOTE = (
    "When the user states something lasting, in any language (a rule, convention or preference to"
    " follow in future sessions here, not a requirement of the task at hand), call the vaultbrain"
    " MCP tool note_rule with their exact words and the rule as one sentence, then carry on."
    " Most messages state none."
)
REMINDER = (
    "If any part of this message says how to work here from now on, not what to build now, call"
    " note_rule with the user's exact words. Most messages do not."
)


def recent_prompts(project: str) -> list[Note]:
    """Newest first. Each has its fingerprint's fields, and `client`, `session` and `transcript`."""
    return Notes("prompt", project).read()[::-1]


def uses_of(prompt: Note) -> Notes:
    """A note for each rule that was made of this prompt, with the span of words that it quotes."""
    return Notes("prompt use", prompt["id"])


def asks_agent(project: Project) -> bool:
    """Whether tokens may be spent here on having the agent note rules."""
    switched_off = os.environ.get("VAULTBRAIN_HEARING", "").lower() in OFF
    return project.captures and project.checkout.hears and not switched_off


def started(session: Session, reader: Reader | None, cause: str) -> None:
    """There is no reader while the vault's cache is still being built."""
    was_told = (session.client, cause) == (CODEX, "resume")  # Codex keeps the earlier copy.
    if asks_agent(session.project) and not was_told and (not reader or _learns(session, reader)):
        session.tell_model(START_NOTE)
    if reader:
        refusals(session, reader, transcripts.new_refusals(session))


def prompted(session: Session, prompt: str, agent: str) -> None:
    request = transcripts.request_in(prompt)
    _judge_last_result(session, prompt, by_command=request == "wrong")
    advised, opted_out = None, False
    with session.attempt(READ), session.reader() as reader:
        opted_out = bool(reader.policy.refusal(actions.DISPATCH, session.project.name))
        with session.attempt(RUN):  # Trouble in hearing must cost no advice.
            refusals(session, reader, transcripts.new_refusals(session))
            if request is None:
                typed(session, reader, prompt)
            elif _is_typed(session, prompt):
                from vaultbrain.session.slash_command import carry_out

                carry_out(session, reader, request)
        if request is None and reader.has("instinct"):
            from vaultbrain.session import advice

            advised = advice.on_delegating(session, reader, prompt, agent)
    # Also after trouble: the last prompt's advice must not be taken for this one's.
    session.note("prompted", advice=advised, refused=opted_out)


def refusals(session: Session, reader: Reader, found: list[tuple[str, Note]]) -> None:
    """Hear what was typed at permission prompts, from `transcripts.new_refusals`."""
    for words, record in found:
        # A resumed session's transcript may be a copy of lines that were heard before.
        line = str(record.get("uuid") or f"{session.name}:{record.get('timestamp')}")
        heard = (prompt["line"] for prompt in recent_prompts(session.project.name))
        age = reader.now - clock.parse(record.get("timestamp") or reader.now)
        if age.total_seconds() < DAY and line not in heard:
            typed(session, reader, words, line)


def typed(session: Session, reader: Reader, text: str, line: str | None = None) -> None:
    """A prompt, or a refusal's words. `line` is the id of the refusal's line in the transcript."""
    from vaultbrain.records.prompts import Fingerprint
    from vaultbrain.rules.explicit import rule_in_prompt
    from vaultbrain.session.gate import may_state_rule

    if not _learns(session, reader):
        return
    said = Fingerprint.of(text)
    origin = {"client": session.client, "session": session.name, "transcript": session.transcript}
    prompt = {"id": os.urandom(8).hex(), "line": line, "at": time.time(), **origin}
    Notes("prompt", session.project.name).add(prompt | said.kept)
    if rule := rule_in_prompt(text):
        if not (line or _is_typed(session, text)):
            return
        use = {"span": said.span(rule) or (0, said.length), "by": "hook"}
        uses_of(prompt).add(use | _learn(session, reader, rule))
    if asks_agent(session.project) and not line and (rule or may_state_rule(text)):
        session.tell_model(REMINDER)


def _learn(session: Session, reader: Reader, sentence: str) -> Note:
    """Return a reference to the change, if there was one."""
    from vaultbrain.records.rule import CORRECTION
    from vaultbrain.rules.explicit import is_personal
    from vaultbrain.rules.intake import record

    project, personal = session.project, is_personal(sentence)
    with session.attempt(CAPTURE):
        name, stacks = project.name, project.stacks
        if change := record(reader, sentence, CORRECTION, name, stacks, session.name, personal):
            session.for_user.append(change.announced(reader, project.root))
            return change.reference
    return {}


def _judge_last_result(session: Session, prompt: str, *, by_command: bool) -> None:
    call = dispatches.Dispatches(session.log).last_result(this_turn=not by_command)
    if call is None or call.corrected:
        return
    from vaultbrain.instincts.complaints import rejects_result

    if (by_command or rejects_result(prompt)) and _is_typed(session, prompt):
        dispatches.finished(session, "corrected", call=call.id)
        task = call.asked["event"]["task_signature"]
        session.for_user.append(f"vaultbrain: counted {task!r} as a failure of {call.target!r}.")


def _is_typed(session: Session, text: str) -> bool:
    from vaultbrain.records.prompts import Fingerprint

    root, hashes = session.project.root, Fingerprint.of(text).typed
    return not transcripts.was_generated(session.client, session.transcript, root, hashes)


def _learns(session: Session, reader: Reader) -> bool:
    project = session.project
    return project.captures and not reader.policy.refusal(actions.RULE, project.name)
