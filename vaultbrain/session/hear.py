"""Hear what a person types. It may state a rule, judge the last result, or call for advice.

The hook itself learns only the explicit forms, such as "From now on…". For the rest it asks the
agent to call `note_rule`, and keeps each prompt's fingerprint for a day to check the agent's quote.

It also carries out `/instincts add` and the like. A hook runs outside the client's sandbox, from
which a shell command could not write to the vault.
"""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING

from vaultbrain.errors import InvalidInput, VaultError
from vaultbrain.records import actions, clock, layout
from vaultbrain.records.text import for_agents
from vaultbrain.session import CODEX, dispatches, transcripts
from vaultbrain.session.state import CAPTURE, READ, RUN, Note, Session
from vaultbrain.store.local_state import DAY, Notes
from vaultbrain.store.location import OFF
from vaultbrain.store.projects import Project

if TYPE_CHECKING:
    from vaultbrain.rules.intake import Change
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
_DEALT_WITH = "A hook has dealt with this request, so run nothing. Tell the user its result:"
_QUOTE_MARKS = ('""', "''", "“”", "‘’", "„“", "«»")
_TERMINAL_ONLY = ("--path", "--guard", "--everywhere", "--never-", "--must-run", "--distinct")


def recent_prompts(project: str) -> list[Note]:
    """Newest first. Each has its fingerprint's fields, and `client`, `session` and `transcript`."""
    return Notes("prompt", project).read()[::-1]


def uses_of(prompt: Note) -> Notes:
    """Which rules it has grounded."""
    return Notes("prompt use", prompt["id"])


def asks_agent(project: Project) -> bool:
    """Whether tokens may be spent here on having the agent note rules."""
    switched_off = os.environ.get("VAULTBRAIN_HEARING", "").lower() in OFF
    return project.captures and project.checkout.hears and not switched_off


def started(session: Session, reader: Reader | None, cause: str) -> None:
    """There is no reader while the vault's cache is still being built."""
    has_it = (session.client, cause) == (CODEX, "resume")  # Codex keeps the earlier copy.
    if asks_agent(session.project) and not has_it and (not reader or _learns(session, reader)):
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
                _carry_out(session, reader, request)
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


def announced(change: Change, reader: Reader, root: str) -> str:
    """The user's line, which also says where an instruction file repeats or opposes the rule."""
    from vaultbrain.rules.intake import notices

    change.remarks = notices(reader, root, change.rule["rule"], change.rule.get("paths"))
    return for_agents(change.line)  # Some clients show the model what they show the user.


def _learn(session: Session, reader: Reader, sentence: str) -> Note:
    """Return a reference to the change, if there was one."""
    from vaultbrain.records.rule import CORRECTION
    from vaultbrain.rules.explicit import is_personal
    from vaultbrain.rules.intake import record

    project, change = session.project, None
    with session.attempt(CAPTURE):
        personal = is_personal(sentence)
        change = record(
            reader, sentence, CORRECTION, project.name, project.stacks, session.name, personal
        )
        if change:
            session.for_user.append(announced(change, reader, project.root))
    return change.reference if change else {}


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

    root, said = session.project.root, Fingerprint.of(text)
    return not transcripts.was_generated(session.client, session.transcript, root, said)


def _learns(session: Session, reader: Reader) -> bool:
    project = session.project
    return project.captures and not reader.policy.refusal(actions.RULE, project.name)


def _carry_out(session: Session, reader: Reader, request: str) -> None:
    """`request` is what follows `/instincts`. The agent deals with those that change nothing."""
    verb, *rest = request.split(maxsplit=1) or ["list"]
    verb, text = verb.lower().removesuffix(":"), "".join(rest)
    if verb == "checks":
        session.tell_model(f"Follow this guide.\n\n{layout.hook_text('check-guide.md')}")
    elif verb in ("add", "undo", "remove"):
        try:
            line = _add(session, reader, text) if verb == "add" else _take_back(reader, verb, text)
        except VaultError as error:
            line = f"vaultbrain: {error}"
        session.for_user.append(for_agents(line))
        session.tell_model(f"{_DEALT_WITH}\n{for_agents(line)}")


def _add(session: Session, reader: Reader, text: str) -> str:
    from vaultbrain.rules.intake import Intake, words_of

    project, said = session.project, text.split()
    sentence = " ".join(word for word in said if word != "--personal")
    marks, inside = sentence[:1] + sentence[-1:], sentence[1:-1]
    if marks in _QUOTE_MARKS and marks[0] not in inside:
        sentence = inside
    elif option := next((word for word in said if word.startswith(_TERMINAL_ONLY)), None):
        raise InvalidInput(
            f"nothing was added: for {option}, run `vaultbrain rules add` at a terminal."
            " If it is a word of the rule, put the whole rule in quotes"
        )
    intake = Intake(reader, project.name, "--personal" in said, session.name)
    if change := intake.take(words_of(sentence, project.stacks)):
        return announced(change, reader, project.root)
    return "vaultbrain: nothing changed, since this session has stated that rule already."


def _take_back(reader: Reader, verb: str, name: str) -> str:
    from vaultbrain.rules.writing import NamedRule

    if not name:
        raise InvalidInput(f"{verb} needs the rule's id, which its notice and /instincts list show")
    named = NamedRule(reader, name)
    if verb == "undo":
        named.undo()
        return f"vaultbrain: undid the last change to {named.id}."
    if named.remove().get("removal_asked"):
        return f"vaultbrain: your agents no longer get {named.id}, and the team will be asked."
    return f"vaultbrain: removed {named.id}. Undo: vaultbrain rules restore {named.id}"
