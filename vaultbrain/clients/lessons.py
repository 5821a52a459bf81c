"""Turn a signal into a rule, and tell the user so."""

from __future__ import annotations

import os

from vaultbrain.clients import status
from vaultbrain.records import actions
from vaultbrain.store.machine import state_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vaultbrain.clients.session import Session
    from vaultbrain.learning.detection.signal import Signal
    from vaultbrain.store.reader import Reader


def learn(session: Session, reader: Reader, signal: Signal) -> None:
    from vaultbrain.rules.intake import record

    project = session.project
    if reader.policy.refusal(actions.RULE, project.name):
        return
    with status.Step(session.client, status.CAPTURE):
        change = record(
            reader, signal, project=project.name, stacks=project.stacks, session=session.name
        )
        if change:
            session.for_user.append(change.line)


def learn_from_command(session: Session, command: str, succeeded: bool) -> None:
    from vaultbrain.rules.shell_habits import watch_command

    folder = os.path.join(state_dir(), "commands")
    if signal := watch_command(folder, session.project.name, session.name, command, succeeded):
        with status.Step(session.client, status.READ), session.reader() as reader:
            learn(session, reader, signal)
