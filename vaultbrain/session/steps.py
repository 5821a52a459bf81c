"""What vaultbrain does at each step of a session. Every client's adapter calls these.

A module that only some steps need is imported there: each hook is a whole process, and the agent
waits for it.
"""

from __future__ import annotations

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from vaultbrain.session import MAIN_AGENT, dispatches, state
from vaultbrain.session.state import READ, Session
from vaultbrain.store import local_state

if TYPE_CHECKING:
    from vaultbrain.session.tool_call import ToolCall


def started(session: Session, agent: str | None, cause: str = "startup") -> None:
    """`cause` is `startup`, `resume`, `compact` or `clear`."""
    from vaultbrain.session import deliver, hear, idle

    local_state.expire()
    state.settle_project(session, cause)
    with suppress(OSError):
        session.turn.take()  # After a compaction the agent knows of no stop.
        session.notes("began").update(lambda times: times or [time.time()])
    if session.learns:
        idle.curate_if_due(session)  # Early, so that it happens even if reading runs out of time.
    is_read = deliver.at_start(session, agent or MAIN_AGENT, cause)
    if session.learns and is_read:
        with session.reader() as reader:
            hear.started(session, reader, cause)
            idle.tell_news(session, reader)
    elif session.learns:
        hear.started(session, None, cause)


def start_later(session: Session, cause: str) -> None:
    """For a hook that cannot give the rules itself: the next one that can makes up for it."""
    session.notes("start").replace(cause)


def start_if_due(session: Session) -> None:
    for cause in session.notes("start").take():
        started(session, None, cause)


def child_started(session: Session, child: str, target: str) -> None:
    from vaultbrain.session import deliver

    state.follow_project(session)
    session.note("started", child=child, target=target, transcript=session.transcript)
    deliver.at_start(session, target, "startup", child)


def prompted(session: Session, prompt: str, agent: str | None) -> None:
    from vaultbrain.session import deliver, hear

    agent = agent or MAIN_AGENT
    local_state.expire()
    state.follow_project(session)
    with session.attempt(READ, whole=False):
        session.turn_debts.take()  # A new turn owes nothing, and is guarded afresh.
        session.turn.take()
    if state.has_just_arrived(session):
        deliver.at_start(session, agent, "moved")
    deliver.at_prompt(session, prompt)
    _show_notices(session)
    if session.learns:
        hear.prompted(session, prompt, agent)


def refused(session: Session, words: str) -> None:
    """The user typed these words when refusing a call."""
    from vaultbrain.session import hear

    if session.learns:
        with session.attempt(READ), session.reader() as reader:
            hear.typed(session, reader, words)


def before_tool(session: Session, call: ToolCall) -> None:
    """The call has not run yet, and `denial` can stop it. On any trouble it goes through."""
    from vaultbrain.session import guard

    with guard.trouble_told(session):
        state.follow_project(session, call)
        guard.before_tool(session, call)


def after_tool(session: Session, call: ToolCall) -> None:
    from vaultbrain.session import deliver

    call.has_run = True
    state.follow_project(session, call)
    if call.command or (call.changes and not call.failed):
        from vaultbrain.session import guard

        with guard.trouble_told(session):
            guard.after_tool(session, call)
    if state.has_just_arrived(session):
        deliver.at_start(session, MAIN_AGENT, "moved", call.child)
    if session.learns and not call.reads:
        from vaultbrain.session import outcomes

        outcomes.after_tool(session, call)
    deliver.after_tool(session, call)
    if not call.child:
        _show_notices(session)


def turn_ends(session: Session, *, may_continue: bool) -> None:
    """The agent means to end its turn, and `continuation` can send it back to work, once."""
    if may_continue and any(note["is_due"] for note in session.turn_debts.read()):
        from vaultbrain.session import guard

        state.follow_project(session)
        with session.attempt(READ, whole=False):
            guard.turn_ending(session)
    if not session.continuation:
        paused(session, for_good=False)


def paused(session: Session, *, for_good: bool) -> None:
    """A turn is over, or `for_good` the whole session."""
    from vaultbrain.session import idle, transcripts

    state.follow_project(session)
    _show_notices(session)
    with suppress(OSError):
        session.turn.take()  # Not every turn begins with a prompt that a hook is told of.
        if for_good:
            session.notes("start").take()
    if not session.learns:
        return
    if refusals := transcripts.new_refusals(session):
        from vaultbrain.session import hear

        with session.attempt(READ), session.reader() as reader:
            hear.refusals(session, reader, refusals)
    if for_good:
        session.notes("ended").replace(time.time())
    moment = dispatches.SESSION_OVER if for_good else dispatches.TURN_OVER
    dispatches.record_finished(session.log, moment)
    idle.curate_if_due(session)


def _show_notices(session: Session) -> None:
    session.show(session.notes("notice"))  # The MCP server leaves these.
    session.show(state.shell_notices())
