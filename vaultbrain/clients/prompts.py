"""What a user's prompt sets off: a verdict on the last result, new rules, and advice."""

from __future__ import annotations

from vaultbrain.clients import injection, status
from vaultbrain.clients.lessons import learn
from vaultbrain.learning.detection import complaints
from vaultbrain.learning.detection.detect import detect
from vaultbrain.learning.detection.signal import CORRECTION
from vaultbrain.records import actions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vaultbrain.clients.session import Session


def hear(session: Session, prompt: str, agent: str) -> None:
    command = complaints.command_in(prompt)
    signals = detect(prompt) if command is None and session.project.captures else []
    states_rule = any(signal.source == CORRECTION for signal in signals)
    if command == "wrong":
        _mark_wrong(session, this_turn=False)
    elif complaints.rejects_result(prompt, states_rule=states_rule):
        _mark_wrong(session, this_turn=True)

    advice, refused = None, False
    with status.Step(session.client, status.READ), session.reader() as reader:
        refused = bool(reader.policy.refusal(actions.DISPATCH, session.project.name))
        for signal in signals:
            learn(session, reader, signal)
        if command is None:
            advice = injection.give_advice(session, reader, prompt, agent)
    # Also after trouble: the last prompt's advice must not be taken for this one's.
    session.note("prompted", advice=advice, refused=refused)


def _mark_wrong(session: Session, *, this_turn: bool) -> None:
    call = session.dispatches().last_result(this_turn=this_turn)
    if call and not call.corrected:
        session.finished("corrected", call=call.id)
        task = call.asked["event"]["task_signature"]
        session.for_user.append(f"vaultbrain: counted {task!r} as a failure of {call.target!r}.")
